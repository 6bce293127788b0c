//! The wire form of agent-tk's delegation protocol: its messages, their topics, and JSON and protobuf codecs.
//!
//! The messages are generated from `schema/delegation.proto`. An [`Envelope`] pairs one with its route, and turns
//! into a topic and a payload and back.
//!
//! The schema is kept from release to release. These Rust types are not: they serve `agent-tk`, and gain fields.
#![doc(hidden)]

mod envelope;
mod json;
mod name;
pub mod topic;

/// The messages.
pub mod wire {
    include!(concat!(env!("OUT_DIR"), "/agent_tk.delegation.rs"));
}

pub use envelope::{Encoding, Envelope, Form, Malformed, Message};
pub use name::{BadName, Name};
