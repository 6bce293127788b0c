//! Triggers, which are written in the network: on a pattern or an event, make a request.

use super::events::{self, EventKind};
use super::handlers::Handlers;
use super::loops::{self, Pace};
use super::patterns::{self, Pattern, Pending};
use super::{complain, initiate};
use crate::schedule::Job;
use crate::vocabulary::{ERROR, Edit, Look, document, text};
use agent_tk::knowledge::{Cause, Commit, Element, Event, Graph, Kind, Transaction};
use agent_tk::tst::internal::nearest;
use agent_tk::{Error, Task};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub(super) const SET: &str = "trigger";
/// Each is the relation `nrel_` and this, from the trigger's node.
const KEYS: [&str; 7] = ["when", "where", "event", "element", "task", "command", "arguments"];
const MAX_TRIGGERS: usize = 1000;
/// After a larger change it is quicker to search afresh.
const MAX_SEEDS: usize = 20_000;

/// When to make a request, and which. In JSON and TOML it has the keys of `[[agent.network.trigger]]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Trigger", extend("required" = ["name"])))]
#[must_use]
pub struct Trigger {
    /// Its node in the network.
    pub(crate) name: String,
    /// A pattern in SCs. The trigger fires for each new match.
    when: Option<String>,
    /// For some of the pattern's variables, the tests of a condition, or a value to equal.
    #[serde(rename = "where")]
    tests: Option<Map<String, Value>>,
    /// Instead of `when`: what happens to `element`.
    event: Option<EventKind>,
    /// The name of the element that `event` is about.
    element: Option<String>,
    /// A task or goal to delegate. A string that is exactly a variable becomes its value.
    task: Option<Value>,
    /// Instead of `task`: the class of a request.
    command: Option<String>,
    /// The request's arguments; by default one, the object of all variables.
    arguments: Option<Vec<Value>>,
}

impl Trigger {
    /// Asks for `job` whenever `pattern` has a new match. A string in the job that is a variable becomes its value.
    pub fn when(name: impl Into<String>, pattern: impl Into<String>, job: Job) -> Self {
        Self { when: Some(pattern.into()), ..Self::of(name.into(), job) }
    }

    /// Asks for `job` at each such event of the element with this name. `"_value"` in the job is the event's value.
    pub fn on(name: impl Into<String>, event: EventKind, element: impl Into<String>, job: Job) -> Self {
        Self { event: Some(event), element: Some(element.into()), ..Self::of(name.into(), job) }
    }

    /// Keeps to the matches in which `variable` passes the comparisons of a `check`, such as `{"below": 30}`.
    pub fn only(mut self, variable: impl Into<String>, comparisons: Value) -> Self {
        self.tests.get_or_insert_default().insert(variable.into(), comparisons);
        self
    }

    fn of(name: String, job: Job) -> Self {
        match job {
            Job::Task(task) => Self { name, task: Some(task), ..Self::default() },
            Job::Command { class, arguments } => {
                let arguments = Some(arguments).filter(|it| !it.is_empty());
                Self { name, command: Some(class), arguments, ..Self::default() }
            }
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.compile().map(drop).map_err(|cause| Error::Setup(format!("the trigger {:.80}: {cause}", self.name)))
    }

    fn compile(&self) -> Result<Option<Pattern>, Error> {
        let mistake = |cause: &str| Err(Error::Setup(cause.into()));
        let pattern = match (&self.when, self.event, &self.element) {
            _ if !(1..=200).contains(&self.name.len()) => return mistake("a trigger's name is 1 to 200 bytes long"),
            (Some(text), None, None) => Some(Pattern::new(text, &self.tests.clone().unwrap_or_default())?),
            (None, Some(_), Some(_)) if self.tests.is_none() => None,
            _ => return mistake("it needs `when`, perhaps with `where`, or else `event` and `element`"),
        };
        let variables: Vec<&str> = pattern.as_ref().map_or(vec!["_value"], |it| it.variables().collect());
        self.task.iter().chain(self.arguments.iter().flatten()).try_for_each(|it| check_spelling(it, &variables))?;
        let blanks = variables.into_iter().map(|name| (name.to_owned(), Value::Null)).collect();
        match (&self.task, &self.command) {
            // A task that has variables can be checked only once it has their values.
            (Some(task), None) if self.arguments.is_none() && fill(task, &blanks) != *task => {}
            (Some(task), None) if self.arguments.is_none() => drop(Task::try_from(task.clone())?),
            (None, Some(class)) => {
                super::check_request(class, self.arguments.as_deref().unwrap_or_default()).map_err(Error::Setup)?
            }
            _ => return mistake("it needs a `task`, or else a `command` and perhaps `arguments`"),
        }
        Ok(pattern)
    }

    pub(crate) fn write(&self, network: &mut Transaction<'_>) -> Result<(), Error> {
        self.check()?;
        crate::format::claim(network)?;
        let (node, fields) = (network.node(&self.name)?, json!(self));
        for key in KEYS {
            network.set_property(node, &format!("nrel_{key}"), Some(fields[key].clone()).filter(|it| !it.is_null()))?;
        }
        network.put(SET, node)
    }

    pub(crate) fn erase(network: &mut Transaction<'_>, name: &str) -> Result<(), Error> {
        let Some(node) = network.find(name).filter(|node| network.take_out(SET, *node)) else { return Ok(()) };
        KEYS.iter().chain(&["error"]).try_for_each(|key| network.set_property(node, &format!("nrel_{key}"), None))
    }

    fn read(graph: &Graph, node: Element, name: &str) -> Result<Self, Error> {
        let mut fields = json!({"name": name});
        for (key, value) in KEYS.iter().filter_map(|key| Some((*key, graph.property(node, &format!("nrel_{key}"))?))) {
            fields[key] =
                if ["where", "task", "arguments"].contains(&key) { document(value)? } else { text(&value).into() };
        }
        serde_json::from_value(fields).map_err(|cause| Error::Setup(cause.to_string()))
    }

    /// A command with no arguments of its own gets one: the object of all values.
    fn job(&self, values: &Map<String, Value>) -> Job {
        match (&self.task, &self.arguments) {
            (Some(task), _) => Job::Task(fill(task, values)),
            (None, Some(them)) => {
                Job::command(self.command.clone().unwrap_or_default(), them.iter().map(|it| fill(it, values)))
            }
            (None, None) => Job::command(self.command.clone().unwrap_or_default(), [values.clone().into()]),
        }
    }
}

/// Only a whole string is replaced, and by a value, so text from the network cannot add to a task.
fn fill(template: &Value, values: &Map<String, Value>) -> Value {
    match template {
        Value::String(text) => values.get(text).unwrap_or(template).clone(),
        Value::Array(items) => items.iter().map(|item| fill(item, values)).collect(),
        Value::Object(fields) => {
            Value::Object(fields.iter().map(|(key, it)| (key.clone(), fill(it, values))).collect())
        }
        other => other.clone(),
    }
}

/// A misspelt variable would reach a device as text.
fn check_spelling(template: &Value, variables: &[&str]) -> Result<(), Error> {
    match template {
        Value::String(text) if text.starts_with('_') && !variables.contains(&text.as_str()) => {
            let same_letters = variables.iter().copied().find(|it| it.eq_ignore_ascii_case(text));
            same_letters.or_else(|| nearest(text, variables.iter().copied())).map_or(Ok(()), |near| {
                Err(Error::Setup(format!("it has no variable `{text}`; did you mean `{near}`?")))
            })
        }
        Value::Array(items) => items.iter().try_for_each(|item| check_spelling(item, variables)),
        Value::Object(fields) => fields.values().try_for_each(|field| check_spelling(field, variables)),
        _ => Ok(()),
    }
}

struct Active {
    trigger: Trigger,
    pattern: Option<Pattern>,
    /// Whether its pattern has to be searched in full.
    unsure: bool,
    /// The element that had its name when the last commit was made. The network may be ahead, and have lost it since.
    watched: Option<Element>,
}

#[derive(Default)]
pub(super) struct Triggers {
    /// `None` for one that has a mistake.
    by_node: BTreeMap<Element, Option<Active>>,
    pace: Pace,
}

impl Triggers {
    /// Acts on one commit, or with `None` on whatever may have been missed. Those named in `held` do nothing.
    pub fn follow(
        &mut self,
        network: &mut Transaction<'_>,
        commit: Option<&Commit>,
        pending: Pending<'_>,
        held: &BTreeSet<String>,
        handlers: &mut Handlers,
    ) -> Result<(), Error> {
        if commit.is_none_or(|commit| commit.events.iter().any(|event| self.is_about_one(network, event))) {
            self.reload(network)?;
        }
        let (events, cause) = commit.map_or((&[][..], Cause::default()), |it| (&it.events, it.cause.clone()));
        for (node, active) in &mut self.by_node {
            let Some(Active { trigger, pattern, unsure, watched }) =
                active.as_mut().filter(|it| !held.contains(&it.trigger.name))
            else {
                continue;
            };
            let firings = if let Some(pattern) = pattern {
                let is_enough = !std::mem::take(unsure) && commit.is_some() && events.len() <= MAX_SEEDS;
                match pattern.follow(network, *node, is_enough.then_some(events), pending) {
                    Ok(matches) => matches,
                    Err(cause) => complain(network, &trigger.name, &cause.to_string()).map(|()| Vec::new())?,
                }
            } else {
                let name = trigger.element.as_deref().unwrap_or_default();
                let erased = events::names(events).find(|it| it.1 == name).map(|it| it.0);
                let (before, now) = (watched.filter(|_| commit.is_some()), network.find(name));
                *watched = before.filter(|_| erased.is_none()).or(now);
                let mut elements = [before, erased, now];
                elements.sort_unstable();
                let elements = elements.chunk_by(|a, b| a == b).filter_map(|same| trigger.event.zip(same[0]));
                let notices = elements.flat_map(|(kind, it)| events::notices(network, events, kind, it));
                notices.map(|it| (Vec::from_iter(it.other), Map::from_iter([("_value".into(), it.value)]))).collect()
            };
            for (mut subjects, values) in firings {
                subjects.retain(|element| network.name(*element).is_some());
                let Ok(cause) = loops::follow(network, &cause, &trigger.name)? else { break };
                if trigger.task.is_none() || self.pace.allows(network, &trigger.name, subjects)? {
                    match network
                        .attempt(|it| initiate(it, &trigger.job(&values), &format!("trigger {}", trigger.name)))
                    {
                        Ok(request) => drop(handlers.causes.insert(request, cause)),
                        Err(cause) => complain(network, &trigger.name, &cause.to_string())?,
                    }
                }
            }
        }
        Ok(())
    }

    fn is_about_one(&self, graph: &Graph, event: &Event) -> bool {
        match event {
            Event::Added(arc) | Event::Removed(arc) if arc.kind == Kind::Arc => self.by_node.contains_key(&arc.source),
            Event::Added(arc) => graph.name(arc.source) == Some(SET),
            Event::Removed(arc) => self.by_node.contains_key(&arc.target),
            Event::Written { link, .. } => graph.incoming(*link).any(|arc| self.by_node.contains_key(&arc.source)),
            _ => false,
        }
    }

    fn reload(&mut self, network: &mut Transaction<'_>) -> Result<(), Error> {
        let mut known = std::mem::take(&mut self.by_node);
        for node in network.memberships(SET).map(|arc| arc.target).collect::<BTreeSet<_>>() {
            let Some(name) = network.name(node).map(str::to_owned) else {
                network.set_property(node, ERROR, Some("a trigger needs a name".into()))?;
                continue;
            };
            let active = Trigger::read(network, node, &name).and_then(|trigger| match known.remove(&node).flatten() {
                _ if self.by_node.len() >= MAX_TRIGGERS => {
                    Err(Error::Refused(format!("the limit of {MAX_TRIGGERS} triggers is reached")))
                }
                Some(same) if same.trigger == trigger => Ok(same),
                _ => {
                    let pattern = trigger.compile()?;
                    network.set_property(node, ERROR, None).map(|()| Active {
                        trigger,
                        pattern,
                        unsure: true,
                        watched: None,
                    })
                }
            });
            let active =
                active.map_or_else(|it| complain(network, &name, &it.to_string()).map(|()| None), |it| Ok(Some(it)))?;
            self.by_node.insert(node, active);
        }
        let owner = |key: &str| Some(Element(key.split('/').nth(1)?.parse().ok()?));
        let keys = network.notes(patterns::NOTES).map(|(key, _)| key);
        let orphans: Vec<String> =
            keys.filter(|it| owner(it).is_none_or(|it| !self.by_node.contains_key(&it))).map(Into::into).collect();
        orphans.iter().for_each(|key| network.set_note(key, None));
        Ok(())
    }
}

#[test]
fn a_misspelt_variable_is_refused_and_other_text_is_not() {
    let check =
        |word| Trigger::when("dry", "flower_bed -> _bed", Job::command("water", [json!({"at": [word]})])).check();
    for wrong in ["_bde", "_Bed", "_beds"] {
        assert!(check(wrong).is_err_and(|cause| cause.to_string().contains("did you mean `_bed`?")), "{wrong}");
    }
    assert!(["_bed", "bed", "_private"].into_iter().all(|word| check(word).is_ok()));
}
