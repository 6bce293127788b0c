//! `agent-tk-delegation-server`.

fn main() -> std::process::ExitCode {
    agent_tk_delegation_server::internal::main()
}
