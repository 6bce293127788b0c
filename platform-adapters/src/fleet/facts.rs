//! The `[agent.facts]` table: facts that an agent starts with.

use agent_tk::FactKey;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// `door = "closed"`, or with a relation, `soil.moisture = 40`.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Facts(BTreeMap<String, Value>);

impl Facts {
    pub fn all(&self) -> impl Iterator<Item = (FactKey, &Value)> {
        self.0.iter().flat_map(|(subject, value)| match value.as_object() {
            Some(relations) => {
                relations.iter().map(|(relation, value)| (FactKey::new(subject, relation), value)).collect()
            }
            None => vec![(FactKey::new(subject, FactKey::DEFAULT_RELATION), value)],
        })
    }
}
