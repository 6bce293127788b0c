//! The `[agent.home]` table, as it is written.

use crate::function::{Policy, Rate};
use crate::speech::Speech;
use agent_tk::{Parameter, tst::internal::time};
use serde::Deserialize;
use std::time::Duration;

/// The `[agent.home]` table of a fleet file. [`Home::configure`](crate::Home::configure) checks it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [agent.home]")]
pub struct Settings {
    pub(crate) time_zone: Option<String>,
    pub(crate) quiet_hours: Option<String>,
    pub(crate) rounds: Option<usize>,
    pub(crate) notify: Option<String>,
    pub(crate) wake_words: Option<Vec<String>>,
    pub(crate) room: Vec<Room>,
    pub(crate) function: Vec<FunctionEntry>,
    pub(crate) watch: Vec<Watch>,
    pub(crate) entity: Vec<Entity>,
    pub(crate) model: Vec<ModelEntry>,
    pub(crate) speech: Speech,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Room {
    pub name: String,
    pub floor: Option<String>,
    #[serde(default)]
    pub aliases: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FunctionEntry {
    pub action: String,
    pub policy: Option<Policy>,
    pub quiet: Option<Policy>,
    pub rate: Option<Rate>,
    #[serde(default, deserialize_with = "time::deserialize")]
    pub expires: Option<Duration>,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    pub description: Option<String>,
    pub kind: Option<String>,
    #[serde(default)]
    pub aliases: Vec<String>,
}

/// Fixed bounds on a reading, which need no history.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Watch {
    pub sensor: Option<String>,
    pub quantity: String,
    pub above: Option<f64>,
    pub below: Option<f64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entity {
    pub name: String,
    pub character: String,
    /// Sensors, quantities or rooms. With none, it sees everything.
    #[serde(default)]
    pub sensors: Vec<String>,
    pub model: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelEntry {
    pub name: String,
    pub url: String,
    pub key_env: Option<String>,
    #[serde(default, deserialize_with = "time::deserialize")]
    pub timeout: Option<Duration>,
    pub retries: Option<u8>,
    pub calls_per_day: Option<u32>,
    pub max_tokens: Option<u32>,
}
