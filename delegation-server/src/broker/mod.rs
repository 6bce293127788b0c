//! The built-in broker: rumqttd, for trying things out and for one machine.
//!
//! Ordinary clients can stop rumqttd's router while its process lives on, and it has no way to shut down. So the
//! server runs it as a child process, probes it with real messages, and replaces it when it stops answering.

mod embedded;
mod probe;
mod supervisor;

pub use embedded::start_in_process;
pub(crate) use supervisor::{Supervisor, run_if_child};
