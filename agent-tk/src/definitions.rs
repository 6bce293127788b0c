//! What an agent is and can do. Agents announce their definitions to requesters.

use crate::Name;
use crate::tst::internal::{
    invalid::{figure, same_word},
    nearest, time,
};
use crate::tst::{Leaf, OnLeaseLoss};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{collections::BTreeSet, time::Duration};

/// The resource that an action takes if it names none.
pub const DEFAULT_RESOURCE: &str = "default";

/// An agent's static description.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Definitions {
    /// Its name.
    pub name: Name,
    /// What its adapters can do.
    pub actions: Vec<Action>,
    /// The most missions that it queues.
    pub max_queue: usize,
    /// The team whose calls it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
    /// The team to which it subcontracts what it cannot do itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leads: Option<Name>,
    /// What it is, for the tasks that `require` it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<String>,
    /// Its top speed in metres a second, if it travels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_speed: Option<f64>,
    /// Metres from its centre to its furthest corner, if it is a vehicle that follows a site.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub radius: Option<f64>,
    /// The site's graph that it keeps to, if it names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph: Option<String>,
}

impl Definitions {
    /// Those of the same agent with these adapters.
    pub(crate) fn with(self, platforms: &crate::Platforms) -> Self {
        let max_speed = platforms.travel().map(|travel| travel.max_speed);
        let chassis = platforms.steering().map(|steering| steering.chassis());
        let (radius, graph) = chassis.map_or((None, None), |chassis| (Some(chassis.radius), chassis.graph));
        Self { actions: platforms.actions().cloned().collect(), max_speed, radius, graph, ..self }
    }

    /// The first of `tags` that it lacks. A leader may have them in its team.
    pub fn lacks<'a>(&self, mut tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        tags.find(|tag| !self.tags.contains(*tag)).filter(|_| self.leads.is_none())
    }

    /// The action of this name.
    pub fn action(&self, name: &str) -> Option<&Action> {
        self.actions.iter().find(|action| action.name == name)
    }
}

/// Something that an adapter can do.
///
/// ```
/// use agent_tk::{Action, Parameter};
/// use std::time::Duration;
///
/// let water = Action::new("water")
///     .duration(Duration::from_secs(20))
///     .resources(["valve"])
///     .parameter(Parameter::new("litres").range(0.0, 10.0).required());
/// assert!(!water.repeatable);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Action {
    /// The name that tasks use, in lower case. It cannot be that of a built-in node, or start with `tk.`.
    pub name: String,
    /// The estimate, unless the adapter makes its own.
    #[serde(with = "seconds")]
    pub duration: Duration,
    /// Whether it is safe to run again when its outcome is unknown.
    pub repeatable: bool,
    /// The agent's own resources that it takes.
    pub resources: Vec<String>,
    /// The locks that it needs which are shared between agents, such as a lift.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared_locks: Vec<String>,
    /// The parameters that are checked before the agent bids. Others pass unchecked, unless one looks like a slip for
    /// an absent one of these.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "announced")]
    pub parameters: Vec<Parameter>,
    /// What to do when the lease is lost, unless the task says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_lease_loss: Option<OnLeaseLoss>,
    /// Where the device is, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<String>,
    /// Sentences by which people ask for it, such as "good night".
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phrases: Vec<String>,
    /// If it is an output: the parameters of its safe state, such as `{"state": "off"}`. See [`safe`](Self::safe).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub safe: Option<Map<String, Value>>,
    /// Whether it only pretends. See [`simulated`](Self::simulated).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    /// How long it may run before it counts as hung. The default is ten times its estimate, plus ten minutes.
    #[serde(skip)]
    pub time_limit: Option<Duration>,
    /// How long it may take to stop before it is in doubt.
    #[serde(skip)]
    pub stop_limit: Duration,
    /// If it is a [named task](crate::NamedTask): its document.
    #[doc(hidden)]
    #[serde(skip)]
    pub task: Option<crate::tst::Json>,
}

impl Default for Action {
    fn default() -> Self {
        Self::new("")
    }
}

impl Action {
    /// An action that takes a second and the default resource, and is not repeatable.
    pub fn new(name: &str) -> Self {
        Self {
            name: crate::tst::internal::node_name(name),
            duration: Duration::from_secs(1),
            repeatable: false,
            resources: vec![DEFAULT_RESOURCE.into()],
            shared_locks: Vec::new(),
            parameters: Vec::new(),
            on_lease_loss: None,
            room: None,
            phrases: Vec::new(),
            safe: None,
            simulated: false,
            time_limit: None,
            stop_limit: Duration::from_secs(30),
            task: None,
        }
    }

    /// Sets the estimate.
    #[must_use]
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Says whether it is safe to run again when its outcome is unknown.
    #[must_use]
    pub fn repeatable(self, repeatable: bool) -> Self {
        Self { repeatable, ..self }
    }

    /// Names the resources that it takes instead of the default one. With none, it keeps the default.
    #[must_use]
    pub fn resources(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let resources: Vec<String> = names.into_iter().map(Into::into).collect();
        if resources.is_empty() { self } else { Self { resources, ..self } }
    }

    /// Names locks that it shares with other agents.
    #[must_use]
    pub fn shared_locks(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { shared_locks: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Declares a parameter.
    #[must_use]
    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
        self
    }

    /// Says whether it only pretends, as a simulated vehicle's actions do. Such an action gets work only if that is
    /// pinned to its agent or no known agent can really do it, and the mission's record says `simulated`.
    #[must_use]
    pub fn simulated(self, simulated: bool) -> Self {
        Self { simulated, ..self }
    }

    /// Says where the device is.
    #[must_use]
    pub fn room(self, room: impl Into<String>) -> Self {
        Self { room: Some(room.into()), ..self }
    }

    /// Sets the sentences by which people ask for it.
    #[must_use]
    pub fn phrases(self, phrases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { phrases: phrases.into_iter().map(Into::into).collect(), ..self }
    }

    /// Makes it an output, which is safe when `parameter` has `value`.
    ///
    /// A leaf that asks for that, with no `duration`, passes the queue and the locks, and cancels the missions that
    /// keep the output on or wait to switch it on. So the adapter gets it while a leaf that was told to stop is still
    /// ending. Equal leaves with a `duration` run side by side, and the output is to stay on until the last has ended.
    #[must_use]
    pub fn safe(mut self, parameter: &str, value: impl Into<Value>) -> Self {
        self.safe.get_or_insert_default().insert(parameter.into(), value.into());
        self
    }

    /// Whether `leaf` asks for the safe state, and for nothing after it.
    #[doc(hidden)]
    pub fn is_made_safe_by(&self, leaf: &Leaf) -> bool {
        self.is_kept_safe_by(leaf) && leaf.scalar("duration").is_none()
    }

    /// Whether `leaf` asks for the safe state, if only for a time.
    #[doc(hidden)]
    pub fn is_kept_safe_by(&self, leaf: &Leaf) -> bool {
        let leaf = &self.typed(leaf);
        let is_asked = |(name, safe): (&String, &Value)| match (leaf.param::<Value>(name), safe) {
            (Ok(Value::String(asked)), Value::String(safe)) => asked.eq_ignore_ascii_case(safe),
            (Ok(Value::Number(asked)), Value::Number(safe)) => asked.as_f64() == safe.as_f64(),
            (asked, safe) => {
                asked.is_ok_and(|it| it == *safe)
                    && leaf.written_params().whole().entries().any(|(key, _)| same_word(&key, name))
            }
        };
        self.safe.as_ref().is_some_and(|safe| safe.iter().all(is_asked))
    }

    /// Whether `leaf` takes it out of its safe state for no fixed time.
    #[doc(hidden)]
    pub fn is_left_on_by(&self, leaf: &Leaf) -> bool {
        !self.is_kept_safe_by(leaf) && !matches!(leaf.duration("duration"), Ok(Some(_)))
    }

    /// Sets how long it may run before it counts as hung.
    #[must_use]
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Sets how long it may take to stop.
    #[must_use]
    pub fn stop_limit(self, stop_limit: Duration) -> Self {
        Self { stop_limit, ..self }
    }

    /// Sets what to do when the lease is lost.
    #[must_use]
    pub fn on_lease_loss(self, policy: OnLeaseLoss) -> Self {
        Self { on_lease_loss: Some(policy), ..self }
    }

    /// `leaf` as its adapter gets it: what is known to be a number is one, even if the task has it in quotes.
    pub(crate) fn typed(&self, leaf: &Leaf) -> Leaf {
        let is_number = |it: &&Parameter| it.one_of.is_empty() && it.min.or(it.max).is_some();
        let declared = self.parameters.iter().filter(is_number).map(|it| it.name.as_str());
        leaf.with_numbers(declared.chain(["load", "level"].into_iter().filter(|_| leaf.motion().is_some())))
    }

    /// Checks `leaf` against its parameters.
    #[doc(hidden)]
    pub fn admit(&self, leaf: &Leaf) -> Result<(), String> {
        let leaf = &self.typed(leaf);
        // `liters: 50` must not slip past the limit on `litres`. Among short names, a neighbour is no slip.
        let is_open = |it: &&Parameter| it.name.len() > 3 && leaf.scalar(&it.name).is_none();
        let given = leaf.written_params().whole().entries();
        for (key, _) in given.clone().filter(|(key, _)| !self.parameters.iter().any(|it| same_word(key, &it.name))) {
            let is_near = |name: &&str| key.len().abs_diff(name.len()) <= 1 && key.get(..2) == name.get(..2);
            let open = self.parameters.iter().filter(is_open).map(|it| it.name.as_str());
            if let Some(near) = nearest(&key, open.filter(is_near)) {
                return Err(format!("has no parameter `{key}`; did you mean `{near}`?"));
            }
        }
        let safe = self.safe.as_ref().filter(|_| self.is_made_safe_by(leaf));
        let has_empty_duration = || given.clone().any(|(key, value)| same_word(&key, "duration") && value.is_null());
        if self.safe.is_some() && safe.is_none() && has_empty_duration() {
            return Err("its `duration` is empty; give one, or leave the key out to have it stay on".into());
        }
        for parameter in &self.parameters {
            // Only the first would be checked, and the adapter might read the other.
            if given.clone().filter(|(key, value)| same_word(key, &parameter.name) && !value.is_null()).count() > 1 {
                return Err(format!("its `{}` is given twice, spelled in two ways", parameter.name));
            }
            let value = leaf.scalar(&parameter.name);
            // No limit stands between an output and its safe state.
            if !safe.is_some_and(|safe| value.is_none() || safe.keys().any(|key| same_word(key, &parameter.name))) {
                parameter.admit(value)?;
            }
        }
        Ok(())
    }

    /// Declares a parameter anew, with narrower limits.
    pub(crate) fn narrow(&mut self, limit: &Parameter) {
        let Some(own) = self.parameters.iter_mut().find(|own| same_word(&own.name, &limit.name)) else {
            return self.parameters.push(limit.clone());
        };
        own.clone_from(limit);
    }
}

/// A parameter of an action, and its limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Parameter {
    /// Its key in `params`.
    pub name: String,
    /// Whether a task must give it.
    pub required: bool,
    /// The least number allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    /// The greatest number allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// The only words allowed, in any letter case.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub one_of: Vec<String>,
}

impl Parameter {
    /// An optional parameter with no limits.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A task must give it.
    #[must_use]
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// It is a number from `min` to `max`.
    #[must_use]
    pub fn range(self, min: f64, max: f64) -> Self {
        Self { min: Some(min).filter(|n| n.is_finite()), max: Some(max).filter(|n| n.is_finite()), ..self }
    }

    /// It is one of these words.
    #[must_use]
    pub fn one_of(self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { one_of: words.into_iter().map(Into::into).collect(), ..self }
    }

    /// Checks a value, or its absence, against these limits.
    #[doc(hidden)]
    pub fn admit(&self, value: Option<Value>) -> Result<(), String> {
        let name = &self.name;
        let Some(value) = value else {
            return if self.required { Err(format!("parameter `{name}` is missing")) } else { Ok(()) };
        };
        let is_word = |word: &String| value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(word));
        if !self.one_of.is_empty() && !self.one_of.iter().any(is_word) {
            return Err(format!("parameter `{name}` is one of {}", self.one_of.join(", ")));
        }
        let seconds = || time::duration(&value).ok().filter(|_| same_word(name, "duration"));
        match (value.as_f64().or_else(|| Some(seconds()?.as_secs_f64())), self.min, self.max) {
            (None, Some(_), _) | (None, _, Some(_)) => Err(format!("parameter `{name}` is a number")),
            (Some(number), Some(min), _) if number < min => {
                Err(format!("parameter `{name}` is at least {}, not {}", figure(min), figure(number)))
            }
            (Some(number), _, Some(max)) if number > max => {
                Err(format!("parameter `{name}` is at most {}, not {}", figure(max), figure(number)))
            }
            _ => Ok(()),
        }
    }
}

/// An agent's tags as they are compared.
pub fn tags(written: &[String]) -> Result<BTreeSet<String>, String> {
    const MAX_TAGS: usize = 64;
    if written.len() > MAX_TAGS {
        return Err(format!("an agent has at most {MAX_TAGS} tags, found {}", written.len()));
    }
    written.iter().map(|it| crate::tst::internal::tag(it)).collect()
}

/// A file may have no unknown key in a parameter, but a newer agent may announce one.
fn announced<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<Parameter>, D::Error> {
    #[derive(Deserialize)]
    struct Announced {
        #[serde(flatten)]
        known: Parameter,
    }
    Ok(Vec::<Announced>::deserialize(input)?.into_iter().map(|parameter| parameter.known).collect())
}

/// A duration as a number of seconds.
pub(crate) mod seconds {
    pub use crate::tst::internal::time::deserialize;

    pub fn serialize<S: serde::Serializer>(duration: &std::time::Duration, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_f64(duration.as_secs_f64())
    }
}

#[test]
fn a_slip_does_not_get_past_a_parameter_s_limit() {
    let water =
        Action::new("water").parameter(Parameter::new("litres").range(0.0, 10.0)).parameter(Parameter::new("x"));
    let admit = |params: &str| {
        let task = crate::Task::parse(&format!("{{name: water, params: {params}}}")).map_err(|it| it.to_string())?;
        task.leaves().try_for_each(|leaf| water.admit(&leaf))
    };
    assert_eq!(admit("{liters: 50}"), Err("has no parameter `liters`; did you mean `litres`?".into()));
    assert_eq!(admit("{Litres: 50}"), Err("parameter `litres` is at most 10, not 50".into()));
    assert_eq!(admit("{Litres: 1, litres: 50}"), Err("its `litres` is given twice, spelled in two ways".into()));
    assert_eq!(admit("{litres: 1e308}"), Err("parameter `litres` is at most 10, not 1e308".into()));
    assert_eq!(admit("{litres: '50'}"), Err("parameter `litres` is at most 10, not 50".into()));
    assert_eq!(admit("{litres: nan}"), Err("parameter `litres` is a number".into()));
    for others in ["{litres: '2'}", "{litres: 2, liters: 50}", "{y: 1, metres: 3, bed: 4}"] {
        assert_eq!(admit(others), Ok(()), "{others}");
    }
}
