//! The `[agent.facts]` table: facts that an agent starts with.

use agent_tk::{Action, Context, FactKey, Failure, Leaf, Platform, Surroundings, async_trait};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// `door = "closed"`, or with a relation, `soil.moisture = 40`.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Facts(BTreeMap<String, Value>);

impl Facts {
    fn all(&self) -> impl Iterator<Item = (FactKey, &Value)> {
        self.0.iter().flat_map(|(subject, value)| match value.as_object() {
            Some(relations) => {
                relations.iter().map(|(relation, value)| (FactKey::new(subject, relation), value)).collect()
            }
            None => vec![(FactKey::new(subject, FactKey::DEFAULT_RELATION), value)],
        })
    }
}

#[async_trait]
impl Platform for Facts {
    fn actions(&self) -> Vec<Action> {
        Vec::new()
    }

    fn facts(&self) -> Vec<FactKey> {
        self.all().map(|(key, _)| key).collect()
    }

    async fn serve(&self, agent: Surroundings) -> Result<(), Failure> {
        for (key, value) in self.all().collect::<Vec<_>>() {
            // A value that a mission has set since outlives a restart.
            if agent.knowledge().get(&key).await?.is_none() {
                agent.knowledge().set(&key, value.clone()).await?;
            }
        }
        Ok(())
    }

    async fn execute(&self, leaf: &Leaf, _context: &Context) -> Result<(), Failure> {
        Err(format!("has no action {}", leaf.name()).into())
    }
}
