//! `agent-tk-delegation-server`, built for the tests.

fn main() -> std::process::ExitCode {
    agent_tk_delegation_server::internal::main()
}
