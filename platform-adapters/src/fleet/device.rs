//! The `[[agent.device]]` and `[agent.home_assistant]` tables, and how any table names another broker.

use crate::home_assistant::HomeAssistant;
use crate::mqtt::{Device, Endpoint, Template};
use agent_tk::mqtt::Connection;
use agent_tk::tst::OnLeaseLoss;
use agent_tk::tst::internal::time;
use agent_tk::{Action, Broker, Parameter, Platform};
use serde::Deserialize;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::{sync::Arc, time::Duration};
use toml::Spanned;

pub(super) const KINDS: [&str; 4] = ["zigbee2mqtt", "tasmota", "esphome", "mqtt"];

/// The agent's own login is never sent to another broker.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { url = \"mqtt://hub\" }")]
pub(super) struct BrokerEntry {
    url: String,
    username: Option<String>,
    password_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
}

impl BrokerEntry {
    fn build(&self, folder: &Path) -> Result<Broker, String> {
        let broker: Broker = self.url.parse().map_err(|cause: agent_tk::Error| cause.to_string())?;
        let broker = self.ca_file.iter().map(|file| folder.join(file)).fold(broker, Broker::ca_file);
        match (&self.username, &self.password_file) {
            (None, None) => Ok(broker),
            (Some(user), Some(file)) => match agent_tk::internal::files::secret(&folder.join(file)) {
                Ok(password) => Ok(broker.credentials(user, password)),
                Err(cause) => Err(format!("cannot read {}: {cause}", file.display())),
            },
            _ => Err("a broker's `username` and `password_file` go together".into()),
        }
    }
}

/// The keys that devices and sensors share.
pub(super) struct Place<'a> {
    pub kind: &'a str,
    pub topic: &'a str,
    pub broker: &'a Option<BrokerEntry>,
    pub availability: &'a Option<Vec<String>>,
}

impl Place<'_> {
    pub fn endpoint(&self, template: Template, folder: &Path) -> Result<Endpoint, String> {
        let endpoint = match self.kind {
            "zigbee2mqtt" => Endpoint::zigbee2mqtt(self.topic),
            "tasmota" => Endpoint::tasmota(self.topic),
            "esphome" => Endpoint::esphome(self.topic),
            _ => Endpoint::generic(self.topic, template),
        };
        let mut endpoint = endpoint.map_err(|cause| cause.to_string())?;
        endpoint.broker = self.broker.as_ref().map(|broker| broker.build(folder)).transpose()?;
        endpoint.availability = self.availability.clone().unwrap_or(endpoint.availability);
        endpoint.check().map(|()| endpoint).map_err(|cause| cause.to_string())
    }
}

/// `kind` as one of `known`, in any letter case.
pub(super) fn kind_among<'a>(kind: &str, known: &[&'a str]) -> Result<&'a str, String> {
    let plain = |word: &str| word.to_lowercase().replace(['-', '_'], "");
    let found = known.iter().find(|it| plain(it) == plain(kind) || (**it == "mqtt" && plain(kind) == "generic"));
    found.copied().ok_or_else(|| match agent_tk::tst::internal::nearest(&kind.to_lowercase(), known.iter().copied()) {
        Some(near) => format!("unknown kind `{kind}`; did you mean `{near}`?"),
        None => format!("unknown kind `{kind}`; the known ones are {}", known.join(", ")),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeviceEntry {
    pub action: Spanned<String>,
    kind: String,
    topic: String,
    broker: Option<BrokerEntry>,
    availability: Option<Vec<String>>,
    #[serde(default, deserialize_with = "time::deserialize")]
    timeout: Option<Duration>,
    payload: Option<Value>,
    on: Option<Value>,
    off: Option<Value>,
    state_topic: Option<String>,
    pointer: Option<String>,
    #[serde(default)]
    parameters: Vec<Parameter>,
    #[serde(default)]
    repeatable: bool,
    #[serde(default)]
    resources: Vec<String>,
    #[serde(default)]
    shared_locks: Vec<String>,
    on_lease_loss: Option<OnLeaseLoss>,
    room: Option<String>,
}

impl DeviceEntry {
    pub fn build(&self, folder: &Path) -> Result<Device, String> {
        let kind = kind_among(&self.kind, &KINDS)?;
        let has_values = [&self.payload, &self.on, &self.off].iter().any(|it| it.is_some());
        if kind != "mqtt" && (has_values || self.state_topic.is_some() || self.pointer.is_some()) {
            return Err("`payload`, `on`, `off`, `state_topic` and `pointer` need kind = \"mqtt\"".into());
        } else if self.state_topic.as_ref() == Some(&self.topic) {
            return Err("`state_topic` is the same as `topic`, so the command would confirm itself".into());
        } else if self.pointer.is_some() && self.state_topic.is_none() {
            return Err("`pointer` needs a `state_topic`".into());
        } else if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err("`timeout` is above 0".into());
        } else if self
            .payload
            .as_ref()
            .and_then(Value::as_str)
            .is_some_and(|it| it != "{state}" && it.contains("{state}"))
        {
            return Err(
                "a parameter is a whole value, never part of a text; write `payload` as a table, or set `on` and `off`"
                    .into(),
            );
        }
        self.parameters.iter().try_for_each(super::command::check_parameter)?;
        let usual = Template::default();
        let template = Template {
            payload: self.payload.clone().unwrap_or(usual.payload),
            on: self.on.clone().unwrap_or(usual.on),
            off: self.off.clone().unwrap_or(usual.off),
            state_topic: self.state_topic.clone(),
            pointer: self.pointer.clone().unwrap_or_default(),
        };
        let place = Place { kind, topic: &self.topic, broker: &self.broker, availability: &self.availability };
        let mut action = Action::new(self.action.get_ref()).repeatable(self.repeatable).resources(&self.resources);
        (action.shared_locks, action.on_lease_loss) = (self.shared_locks.clone(), self.on_lease_loss);
        (action.parameters, action.room) = (self.parameters.clone(), self.room.clone());
        let mut device = Device::new(action, place.endpoint(template, folder)?);
        device.timeout = self.timeout.unwrap_or(device.timeout);
        Ok(device)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, [agent.home_assistant]")]
pub(super) struct HomeAssistantEntry {
    prefix: Option<String>,
    broker: Option<BrokerEntry>,
    room: Option<String>,
}

impl HomeAssistantEntry {
    pub fn build(&self, adapters: &[Arc<dyn Platform>], folder: &Path) -> Result<HomeAssistant, String> {
        let mut bridge = HomeAssistant::new(adapters);
        bridge.prefix = self.prefix.as_ref().map_or(bridge.prefix.clone(), |it| it.trim_end_matches('/').into());
        bridge.broker = self.broker.as_ref().map(|broker| broker.build(folder)).transpose()?;
        bridge.room.clone_from(&self.room);
        Connection::is_publishable(&bridge.prefix).then_some(bridge).ok_or("`prefix` is a topic, with no + or #".into())
    }
}
