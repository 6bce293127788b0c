//! Data folders, the protocol, task files and the `agent-tk` crate.
