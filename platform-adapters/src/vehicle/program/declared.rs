//! A program's hello, checked.

use super::wire::{self, Hello, Skill, VERSION, Vehicle};
use crate::internal::declaration::flaws_of_parameters;
use crate::vehicle::text::shown;
use agent_tk::internal::DEFAULT_RESOURCE;
use agent_tk::internal::flaw_of_name;
use agent_tk::tst::Motion;
use agent_tk::tst::internal::{invalid::figure, time};
use agent_tk::{Action, FactKey, Point};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

/// The most actions, and the most readings.
const MAX_ENTRIES: usize = 128;
const NAMES: RangeInclusive<usize> = 1..=256;
const DEFAULT_STOP_LIMIT: Duration = Duration::from_secs(20);
const STOP_LIMITS: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(600);
/// A program that does not stop is ended, and its leaf is asked about, before the agent gives up on that leaf.
const STOP_MARGIN: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub(super) struct Declared {
    pub stop_limit: Duration,
    pub vehicle: Option<Vehicle>,
    pub home: Option<Point>,
    pub actions: Vec<Action>,
    /// The names of those whose estimates are the program's.
    estimated: BTreeSet<String>,
    pub gauges: Vec<Gauge>,
}

#[derive(Clone, Debug)]
pub(super) struct Gauge {
    pub fact: FactKey,
    pub unit: String,
    pub room: Option<String>,
    pub stale_after: Option<Duration>,
}

impl Declared {
    /// The error says what is wrong with it.
    pub fn of(hello: Hello) -> Result<Self, String> {
        if hello.protocol != VERSION {
            return Err(format!("it speaks version {} of the line protocol, and the agent {VERSION}", hello.protocol));
        } else if hello.actions.len().max(hello.readings.len()) > MAX_ENTRIES {
            return Err(format!("a program has at most {MAX_ENTRIES} actions and as many readings"));
        }
        let stop_limit = duration("stop_limit", hello.stop_limit)?.unwrap_or(DEFAULT_STOP_LIMIT);
        if !STOP_LIMITS.contains(&stop_limit) {
            return Err("`stop_limit` is from 0.1 s to 10 minutes".into());
        }
        let home = hello.vehicle.as_ref().map(check_vehicle).transpose()?.flatten();
        let (mut actions, mut estimated) = (Vec::<Action>::new(), BTreeSet::new());
        for entry in hello.actions {
            let (name, estimates) = (entry.name.clone(), entry.estimates);
            let action = action(entry, &actions).map_err(|cause| format!("the action `{name}`: {cause}"))?;
            estimated.extend(estimates.then(|| action.name.clone()));
            actions.push(action.stop_limit(stop_limit + STOP_MARGIN));
        }
        let mut gauges = Vec::<Gauge>::new();
        for wire::Gauge { subject, relation, unit, room, stale_after } in hello.readings {
            let fact = fact(subject, relation);
            if !(NAMES.contains(&fact.subject.len()) && NAMES.contains(&fact.relation.len())) {
                return Err("a reading's `subject` and `relation` are 1 to 256 bytes long".into());
            } else if gauges.iter().any(|other| other.fact == fact) {
                return Err(format!("the reading `{}` of `{}` is declared twice", fact.relation, fact.subject));
            }
            let (unit, room) = (shown(&unit), room.as_deref().map(shown));
            gauges.push(Gauge { fact, unit, room, stale_after: duration("stale_after", stale_after)? });
        }
        Ok(Self { stop_limit, vehicle: hello.vehicle, home, actions, estimated, gauges })
    }

    pub fn does(&self, skill: Skill) -> bool {
        self.vehicle.as_ref().is_some_and(|vehicle| vehicle.does.contains(&skill))
    }

    pub fn action(&self, name: &str) -> Option<&Action> {
        self.actions.iter().find(|action| action.name == name)
    }

    pub fn estimates(&self, action: &str) -> bool {
        self.estimated.contains(action)
    }

    /// Whether work of this name has the whole machine. A `stop` for any other would cut short what runs beside it.
    pub fn is_exclusive(&self, name: &str) -> bool {
        self.action(name).is_none_or(|action| action.resources.iter().any(|it| it == DEFAULT_RESOURCE))
    }
}

pub(super) fn fact(subject: String, relation: Option<String>) -> FactKey {
    FactKey::new(subject, relation.unwrap_or(FactKey::DEFAULT_RELATION.into()))
}

fn duration(key: &str, value: Option<Value>) -> Result<Option<Duration>, String> {
    value.map(|value| time::duration(&value)).transpose().map_err(|cause| format!("`{key}`: {cause}"))
}

/// Returns its home.
fn check_vehicle(vehicle: &Vehicle) -> Result<Option<Point>, String> {
    let Vehicle { max_speed, range, radius, capacity, home, .. } = vehicle;
    for (key, value, most) in [("max_speed", max_speed, 1e3), ("range", range, 1e9), ("radius", radius, 1e3)] {
        if value.is_some_and(|it| it <= 0.0 || it > most) {
            return Err(format!("`{key}` is a number above 0, up to {}", figure(most)));
        }
    }
    if capacity.is_some_and(|it| it < 0.0) {
        return Err("`capacity` is a number from 0".into());
    }
    home.clone().map(Point::deserialize).transpose().map_err(|cause| format!("`home`: {cause}"))
}

fn action(entry: wire::Action, others: &[Action]) -> Result<Action, String> {
    let action = Action::new(&entry.name).repeatable(entry.repeatable);
    let mut action = action.resources(entry.resources).shared_locks(entry.shared_locks);
    action.duration = duration("duration", entry.duration)?.unwrap_or(action.duration);
    action.time_limit = duration("timeout", entry.timeout)?;
    action.parameters = entry.parameters;
    let name = action.name.as_str();
    if let Some(cause) = flaw_of_name(name) {
        Err(cause)
    } else if Motion::NAMES.contains(&name) {
        Err("that name is built in; give it another".into())
    } else if others.iter().any(|other| other.name == name) {
        Err("it is declared twice".into())
    } else if action.time_limit.is_some_and(|limit| limit.is_zero()) {
        Err("a `timeout` of 0 would stop it at once".into())
    } else if let Some((_, cause)) = flaws_of_parameters(&action.parameters).into_iter().next() {
        Err(cause)
    } else {
        Ok(action)
    }
}
