//! Each bridge's topics and payloads. Above this file a command and a report are both a map of parameters.

use agent_tk::mqtt::{Connection, Publication};
use agent_tk::{Broker, Error};
use serde_json::{Map, Value, json};

pub(super) type Params = Map<String, Value>;

/// Where a device is, and how it speaks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Endpoint {
    /// Its broker, if not the agent's.
    pub broker: Option<Broker>,
    /// The topics that say `online` or `offline`. It is offline if any of them says so.
    pub availability: Vec<String>,
    dialect: Dialect,
}

#[derive(Clone, Debug)]
enum Dialect {
    Zigbee {
        topic: String,
    },
    /// The prefix (`cmnd`, `stat` or `tele`) goes between `before` and `after`. `power` is `POWER`, `POWER2`, ….
    Tasmota {
        before: String,
        after: String,
        power: String,
    },
    Esphome {
        entity: String,
        light: bool,
    },
    Generic {
        topic: String,
        template: Template,
    },
}

/// The payloads of a device of no known kind.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Template {
    /// What is sent. A string that is wholly `{name}`, at any depth, is replaced by that parameter.
    pub payload: Value,
    /// What stands for on, in commands and in reports.
    pub on: Value,
    /// What stands for off.
    pub off: Value,
    /// Where the device reports. Without it an action ends once the command is sent.
    pub state_topic: Option<String>,
    /// The JSON pointer to the state in a report; empty for the whole payload.
    pub pointer: String,
}

impl Default for Template {
    fn default() -> Self {
        Self {
            payload: "{state}".into(),
            on: "ON".into(),
            off: "OFF".into(),
            state_topic: None,
            pointer: String::new(),
        }
    }
}

impl Endpoint {
    /// A Zigbee2MQTT device, by its whole topic, such as `zigbee2mqtt/hall/light`.
    pub fn zigbee2mqtt(topic: &str) -> Result<Self, Error> {
        let topic = topic.trim_end_matches('/').trim_end_matches("/set");
        let (base, _) = topic.split_once('/').ok_or_else(|| wrong(topic, "it is BASE/NAME, as in zigbee2mqtt/lamp"))?;
        let availability = vec![format!("{base}/bridge/state"), format!("{topic}/availability")];
        Self::checked(Dialect::Zigbee { topic: topic.into() }, availability)
    }

    /// A Tasmota device, by its Topic, such as `plug`, or by any of its whole topics, such as `plug/cmnd/POWER2`.
    pub fn tasmota(topic: &str) -> Result<Self, Error> {
        let mut levels: Vec<&str> = topic.trim_end_matches('/').split('/').collect();
        let last = levels.last().filter(|_| levels.len() > 1).map(|last| last.to_uppercase()).unwrap_or_default();
        let is_power = last.strip_prefix("POWER").is_some_and(|relay| relay.bytes().all(|c| c.is_ascii_digit()));
        if is_power || ["SENSOR", "STATE", "RESULT"].contains(&last.as_str()) {
            levels.pop();
        }
        let prefix = levels.iter().position(|level| ["cmnd", "stat", "tele", "%prefix%"].contains(level));
        let (before, after) = prefix.map_or((&[][..], &levels[..]), |at| (&levels[..at], &levels[at + 1..]));
        let before: String = before.iter().map(|level| format!("{level}/")).collect();
        let after: String = after.iter().map(|level| format!("/{level}")).collect();
        let (availability, power) = (format!("{before}tele{after}/LWT"), if is_power { last } else { "POWER".into() });
        Self::checked(Dialect::Tasmota { before, after, power }, vec![availability])
    }

    /// An ESPHome entity, by `PREFIX/TYPE/ID`, such as `den/switch/fan`.
    pub fn esphome(topic: &str) -> Result<Self, Error> {
        let mut levels: Vec<&str> = topic.trim_end_matches('/').split('/').collect();
        if levels.len() > 3 {
            levels.pop_if(|last| ["state", "command"].contains(last));
        }
        let [prefix @ .., kind, _] = levels.as_slice() else { return Err(wrong(topic, "it is PREFIX/TYPE/ID")) };
        if prefix.is_empty() {
            return Err(wrong(topic, "it is PREFIX/TYPE/ID, as in den/switch/fan"));
        }
        let dialect = Dialect::Esphome { entity: levels.join("/"), light: *kind == "light" };
        Self::checked(dialect, vec![format!("{}/status", prefix.join("/"))])
    }

    /// Any other device, by the topic of its commands, or any other sensor, by the topic of its readings.
    pub fn generic(topic: &str, template: Template) -> Result<Self, Error> {
        super::field::check_pointer(&template.pointer).map_err(Error::Setup)?;
        Self::checked(Dialect::Generic { topic: topic.into(), template }, Vec::new())
    }

    fn checked(dialect: Dialect, availability: Vec<String>) -> Result<Self, Error> {
        let endpoint = Self { broker: None, availability, dialect };
        endpoint.check().map(|()| endpoint)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let topics = [vec![self.sensor_topic()], self.state_topics(), self.availability.clone()].concat();
        let odd = topics.iter().find(|topic| !Connection::is_publishable(topic));
        odd.map_or(Ok(()), |odd| Err(wrong(odd, "it has no + or #, and starts with an ASCII character other than $")))
    }

    pub(super) fn sensor_topic(&self) -> String {
        match &self.dialect {
            Dialect::Zigbee { topic } | Dialect::Generic { topic, .. } => topic.clone(),
            Dialect::Tasmota { before, after, .. } => format!("{before}tele{after}/SENSOR"),
            Dialect::Esphome { entity, .. } => format!("{entity}/state"),
        }
    }

    pub(super) fn state_topics(&self) -> Vec<String> {
        match &self.dialect {
            Dialect::Zigbee { .. } | Dialect::Esphome { .. } => vec![self.sensor_topic()],
            Dialect::Tasmota { before, after, power } => {
                let names = relay_names(power).into_iter().chain(["RESULT"]);
                names
                    .map(|name| format!("{before}stat{after}/{name}"))
                    .chain([format!("{before}tele{after}/STATE")])
                    .collect()
            }
            Dialect::Generic { template, .. } => template.state_topic.iter().cloned().collect(),
        }
    }

    /// The parameters that a command needs. The first is what the device reports.
    pub(super) fn needs(&self) -> Vec<String> {
        let Dialect::Generic { template, .. } = &self.dialect else { return vec!["state".into()] };
        let mut names = Vec::new();
        fill(&template.payload, &mut |name| {
            names.push(name.to_lowercase());
            Value::Null
        });
        names.sort_by_key(|name| (name != "state", name.clone()));
        names.dedup();
        names
    }

    /// Whether it stays silent when told to be as it already is.
    pub(super) fn reports_only_changes(&self) -> bool {
        matches!(self.dialect, Dialect::Esphome { light: false, .. })
    }

    /// Whether a command can only set a state, and so does no harm twice.
    pub(super) fn is_known_kind(&self) -> bool {
        !matches!(self.dialect, Dialect::Generic { .. })
    }

    /// The message that asks it to report its state.
    pub(super) fn question(&self) -> Option<Publication> {
        match &self.dialect {
            Dialect::Zigbee { topic } => Some(Publication::new(format!("{topic}/get"), r#"{"state":""}"#)),
            Dialect::Tasmota { before, after, power } => {
                Some(Publication::new(format!("{before}cmnd{after}/{power}"), ""))
            }
            _ => None,
        }
    }

    /// `params` has lower-case keys, and a lower-case `state`.
    pub(super) fn command(&self, params: &Params) -> Result<Publication, String> {
        let only = |names: &[String]| match params.keys().find(|key| !names.contains(key)) {
            Some(odd) => Err(format!("it has no parameter {odd:.40?}")),
            None => Ok(()),
        };
        let mut whole = params.clone();
        let state = params.get("state").and_then(Value::as_str).map(str::to_uppercase);
        whole.extend(state.clone().map(|state| ("state".into(), state.into())));
        let (topic, payload) = match &self.dialect {
            Dialect::Zigbee { topic } => (format!("{topic}/set"), whole.into()),
            Dialect::Esphome { entity, light: true } => (format!("{entity}/command"), whole.into()),
            Dialect::Esphome { entity, .. } => {
                (format!("{entity}/command"), only(&self.needs()).map(|()| state)?.into())
            }
            Dialect::Tasmota { before, after, power } => {
                (format!("{before}cmnd{after}/{power}"), only(&self.needs()).map(|()| state)?.into())
            }
            Dialect::Generic { topic, template } => {
                only(&self.needs())?;
                let mut value_of = |name: &str| match (name.to_lowercase().as_str(), state.as_deref()) {
                    ("state", Some("ON")) => template.on.clone(),
                    ("state", Some("OFF")) => template.off.clone(),
                    (name, _) => params.get(name).cloned().unwrap_or_default(),
                };
                (topic.clone(), fill(&template.payload, &mut value_of))
            }
        };
        let mut command = Publication::new(topic, text(&payload));
        command.acknowledged = true;
        Ok(command)
    }

    /// What a message on a state topic says of this device. One about something else says nothing.
    pub(super) fn report(&self, topic: &str, payload: Value) -> Result<Params, String> {
        let of_state = |state: Option<&Value>| state.map(|state| ("state".into(), state.clone())).into_iter().collect();
        let mut report: Params = match (&self.dialect, payload) {
            (Dialect::Tasmota { power, .. }, Value::Object(map)) => {
                of_state(relay_names(power).into_iter().find_map(|name| map.get(name)))
            }
            (Dialect::Zigbee { .. } | Dialect::Esphome { light: true, .. }, Value::Object(map)) => map,
            (Dialect::Tasmota { .. }, word @ Value::String(_)) if topic.contains("/POWER") => of_state(Some(&word)),
            (Dialect::Esphome { light: false, .. }, word @ Value::String(_)) => of_state(Some(&word)),
            (Dialect::Generic { template, .. }, payload) => {
                let found = payload.pointer(&template.pointer);
                let found =
                    found.ok_or_else(|| format!("{:.80} has nothing at {}", text(&payload), template.pointer))?;
                let name = self.needs().into_iter().next().unwrap_or_else(|| "state".into());
                let is = |word: &Value| name == "state" && text(word).eq_ignore_ascii_case(&text(found));
                let value = if is(&template.on) {
                    json!("on")
                } else if is(&template.off) {
                    json!("off")
                } else {
                    found.clone()
                };
                [(name, value)].into_iter().collect()
            }
            (_, other) => return Err(format!("{:.80?} on {topic} is no state of this kind of device", text(&other))),
        };
        if let Some(Value::String(state)) = report.get_mut("state") {
            *state = state.to_lowercase();
        }
        Ok(report)
    }
}

/// A device with one relay says `POWER`, and one with several says `POWER1`, whichever it was asked.
fn relay_names(power: &str) -> Vec<&str> {
    if ["POWER", "POWER1"].contains(&power) { vec!["POWER", "POWER1"] } else { vec![power] }
}

fn fill(template: &Value, value_of: &mut impl FnMut(&str) -> Value) -> Value {
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    match template {
        Value::String(word) => {
            let name = word.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(is_name);
            name.map_or_else(|| template.clone(), value_of)
        }
        Value::Array(items) => items.iter().map(|item| fill(item, value_of)).collect(),
        Value::Object(map) => Value::Object(map.iter().map(|(key, it)| (key.clone(), fill(it, value_of))).collect()),
        other => other.clone(),
    }
}

/// A string as it is, and anything else as JSON.
pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn wrong(topic: &str, rule: &str) -> Error {
    Error::Setup(format!("the topic {topic:.80?} cannot be used: {rule}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(endpoint: &Endpoint, params: Value) -> (String, String) {
        let command = endpoint.command(params.as_object().unwrap()).unwrap();
        (command.topic, String::from_utf8_lossy(&command.payload).into())
    }

    #[test]
    fn tasmota_is_named_by_any_of_its_topics() {
        for (given, command, will) in [
            ("plug", "cmnd/plug/POWER", "tele/plug/LWT"),
            ("tele/plug/SENSOR", "cmnd/plug/POWER", "tele/plug/LWT"),
            ("home/plug/cmnd/Power2", "home/plug/cmnd/POWER2", "home/plug/tele/LWT"),
        ] {
            let plug = Endpoint::tasmota(given).unwrap();
            assert_eq!(sent(&plug, json!({"state": "on"})), (command.into(), "ON".into()));
            assert_eq!(plug.availability, [will]);
        }
        let second = Endpoint::tasmota("cmnd/plug/POWER2").unwrap();
        assert!(second.report("stat/plug/RESULT", json!({"POWER1": "ON"})).unwrap().is_empty());
        assert_eq!(second.report("stat/plug/RESULT", json!({"POWER2": "ON"})).unwrap()["state"], "on");
    }

    #[test]
    fn a_parameter_stays_one_value_in_a_template() {
        let template =
            Template { payload: json!({"say": "{text}", "on": "{state}"}), on: true.into(), ..Template::default() };
        let sign = Endpoint::generic("sign/set", template).unwrap();
        assert_eq!(sign.needs(), ["state", "text"]);
        let (_, payload) = sent(&sign, json!({"state": "on", "text": "\",\"on\":\"{state}"}));
        assert_eq!(serde_json::from_str::<Value>(&payload).unwrap(), json!({"on": true, "say": "\",\"on\":\"{state}"}));
    }
}
