//! `agent-tk`.

fn main() -> std::process::ExitCode {
    agent_tk_cli::main()
}
