//! `agent-tk`, built for the tests.

fn main() -> std::process::ExitCode {
    agent_tk_cli::main()
}
