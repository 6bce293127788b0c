//! What the workspace's other crates use of this one. It may change in any release.

pub use crate::grammar::Lexicon;
pub use crate::service::{CHANGE_TOPIC, QUERY_TOPIC, is_query};

/// The schema of `[agent.home]`.
#[cfg(feature = "schema")]
pub fn schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    generator.subschema_for::<crate::Settings>()
}
