//! What the workspace's other crates use of this one. It may change in any release.

pub use crate::agent::schema;
