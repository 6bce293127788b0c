//! Data folders, the protocol, task files and the `agent-tk` crate.

mod messages;
mod program;
mod stores;
mod tasks;

const SAMPLES: crate::Samples = crate::Samples("library");
