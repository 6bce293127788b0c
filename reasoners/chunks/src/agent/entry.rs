//! The `rules` entry of a fleet file.

use super::Reasoner;
use crate::{Document, Problem, Settings};
use agent_tk::{Action, tst};
use serde::Deserialize;
use serde::de::{self, Deserializer, value::MapAccessDeserializer};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The value of `rules` in a fleet file: the path of a rule file, or a table.
#[derive(Debug)]
pub struct Entry(Table);

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    file: PathBuf,
    facts: Option<PathBuf>,
    goal: Option<String>,
    seed: Option<u64>,
    #[serde(default)]
    learn: bool,
    #[serde(default)]
    forget: bool,
    #[serde(default)]
    strict_updates: bool,
    #[serde(default)]
    trace: bool,
    offer: Option<Vec<Offer>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Offer {
    action: String,
    #[serde(default, deserialize_with = "tst::internal::time::deserialize")]
    duration: Option<Duration>,
    #[serde(default, deserialize_with = "tst::internal::time::deserialize")]
    timeout: Option<Duration>,
    #[serde(default)]
    repeatable: bool,
    #[serde(default)]
    resources: Vec<String>,
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = Table;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("the path of one rule file, or one table with `file`")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<Table, E> {
                Ok(Table { file: path.into(), ..Table::default() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Table, A::Error> {
                Table::deserialize(MapAccessDeserializer::new(map))
            }
        }
        input.deserialize_any(Either).map(Self)
    }
}

impl Reasoner {
    /// The reasoner of a fleet file's entry. Paths start from `folder`, and `actions` are those of the agent's adapters.
    pub fn configure(Entry(table): Entry, folder: &Path, actions: &[Action]) -> Result<Self, String> {
        let Table { file, facts, goal, seed, learn, forget, strict_updates, trace, offer } = table;
        let settings = Settings { seed: seed.unwrap_or_else(super::random), learn, forget, strict_updates, trace };
        let (rules, known) = (read(folder, &file)?, actions.iter().map(|action| action.name.as_str()));
        let mut reasoner = Self::new(&rules, settings).map_err(|problem| within(&file, &problem))?;
        let warnings = Self::check(&rules, known.clone());
        reasoner.warnings = warnings.iter().map(|warning| within(&file, warning)).collect();
        if let Some(path) = &facts {
            reasoner = reasoner.facts(&read(folder, path)?).map_err(|problem| within(path, &problem))?;
        }
        reasoner.goal = goal.map(|goal| goal.parse()).transpose().map_err(|problem| format!("`goal`: {problem}"))?;
        let mut taken: Vec<String> = known.chain(tst::internal::BUILT_IN).map(String::from).collect();
        let Some(offers) = offer else {
            reasoner.offers.retain(|task| !taken.contains(&task.name));
            return Ok(reasoner);
        };
        let offers: Vec<Action> = offers.into_iter().map(Offer::build).collect();
        for Action { name, .. } in &offers {
            if taken.contains(name) {
                return Err(format!("it cannot offer `{name}`: the agent already has an action of that name"));
            } else if !reasoner.types.iter().any(|kind| kind == "*" || tst::internal::node_name(kind) == *name) {
                return Err(format!("it cannot offer `{name}`: no condition in {} has that type", file.display()));
            }
            taken.push(name.clone());
        }
        Ok(reasoner.offers(offers))
    }

    /// The [warnings](Document::warnings) for rules in an agent whose adapters have these actions.
    pub fn check<'a>(rules: &Document, actions: impl IntoIterator<Item = &'a str>) -> Vec<Problem> {
        let everyones = ["log", "noop", "wait", "check", "wait-for", "set-fact"];
        rules.warnings(&actions.into_iter().chain(everyones).collect::<Vec<_>>())
    }

    /// What [`configure`](Self::configure) found that is likely to be a mistake, each with its file and line.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Offer {
    fn build(self) -> Action {
        let mut action = Action::new(&self.action).repeatable(self.repeatable).resources(self.resources);
        (action.duration, action.time_limit) = (self.duration.unwrap_or(action.duration), self.timeout);
        action
    }
}

fn within(path: &Path, problem: &Problem) -> String {
    format!("{}, {problem}", path.display())
}

fn read(folder: &Path, path: &Path) -> Result<Document, String> {
    let text = agent_tk::internal::files::text(&folder.join(path), tst::MAX_BYTES);
    text.map_err(|cause| format!("{}: {cause}", path.display()))?.parse().map_err(|problem| within(path, &problem))
}
