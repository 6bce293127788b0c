//! Named tasks: actions whose work is a task.
//!
//! The leaf's agent delegates the task as a mission of its own, the way a leader passes a part down to its team. That
//! mission's `via` has a *caller* for each leaf above it, by which every agent knows who waits for it.

use crate::decision::Needs;
use crate::tst::internal::invalid::same_word;
use crate::tst::internal::{NodeId, document, with_inputs};
use crate::tst::{Invalid, Json, TaskType};
use crate::{Action, Context, Failure, Leaf, Name, Parameter, Platform, Platforms, State, Task};
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use std::time::Duration;
use uuid::Uuid;

/// The most named tasks inside one another.
const MAX_DEPTH: usize = 8;
/// The most sets of inputs that [`switches_on`] reads named tasks with. Past that, it reads each task only once more.
const MAX_READ: usize = 64;

/// An adapter with one action, whose work is a tree or a goal. The task's `inputs` are the action's parameters.
///
/// ```
/// use agent_tk::{Action, Agent, NamedTask};
///
/// let night = "{inputs: {level: {default: 5}}, name: lamp, params: {state: 'on', brightness: '${level}'}}";
/// let house = Agent::builder("house").platform(NamedTask::new(Action::new("good-night"), night)?);
/// # Ok::<(), agent_tk::tst::Invalid>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct NamedTask(Action);

impl NamedTask {
    /// `text` is the task, in YAML or JSON. It takes no resource of `action`, since its own leaves take theirs.
    pub fn new(mut action: Action, text: &str) -> Result<Self, Invalid> {
        let written = document::read(text)?;
        let declared = written.as_object().into_iter().flatten().find(|(key, _)| same_word(key, "inputs"));
        let mut lacking = Map::new();
        for (name, input) in declared.and_then(|(_, inputs)| inputs.as_object()).into_iter().flatten() {
            let mut keys = input.as_object().into_iter().flatten();
            let is_required = !keys.any(|(key, value)| same_word(key, "default") && !value.is_null());
            if !action.parameters.iter().any(|it| same_word(&it.name, name)) {
                action.parameters.push(Parameter::new(name));
            }
            let parameters = action.parameters.iter_mut().filter(|it| same_word(&it.name, name));
            parameters.for_each(|it| (it.name, it.required) = (name.clone(), it.required || is_required));
            lacking.extend(is_required.then(|| (name.clone(), 1.into())));
        }
        check(&written, &lacking)?;
        let forever = crate::tst::internal::time::MAX_DURATION;
        action.resources.clear();
        action.shared_locks.clear();
        action.task = Some(written);
        // Its mission has limits of its own, and passes its doubts on.
        Ok(Self(action.time_limit(forever).stop_limit(forever)))
    }
}

/// Finds the mistakes that do not come from the stand-ins for inputs that have no default.
fn check(written: &Json, stand_ins: &Map<String, Value>) -> Result<(), Invalid> {
    let Err(found) = read(written, stand_ins, Duration::ZERO) else { return Ok(()) };
    let mut invalid = Invalid::default();
    for problem in found.problems() {
        let mut above = std::iter::successors(Some(&*problem.pointer), |it| Some(it.rsplit_once('/')?.0));
        let place = above.find_map(|pointer| written.pointer(pointer)).map(Value::to_string).unwrap_or_default();
        if !stand_ins.keys().any(|name| place.contains(&format!("${{{name}")))
            || problem.message.contains("unknown key")
        {
            invalid.add(&problem.pointer, problem.message.clone());
        }
    }
    invalid.or(())
}

fn read(written: &Json, inputs: &Map<String, Value>, submitted: Duration) -> Result<Task, Invalid> {
    let filled = with_inputs(written.clone(), inputs)?;
    Task::read(TaskType::of(&filled), filled, submitted)
}

/// The document of the named task `action`, with `leaf`'s parameters as its inputs and no less than `priority`.
pub(crate) fn document_for(action: &Action, leaf: &Leaf, priority: i32) -> Result<Json, String> {
    let mut written = action.task.clone().ok_or_else(|| format!("{} is no longer a named task", action.name))?;
    let is_goal = TaskType::of(&written) == TaskType::Goal;
    let name = |key: &str| action.parameters.iter().find(|it| same_word(&it.name, key)).map(|it| it.name.clone());
    let given = leaf.written_params().whole().entries();
    let inputs = Map::from_iter(given.map(|(key, it)| (name(&key).unwrap_or(key.into()), Json::from(it).into())));
    let own = read(&written, &inputs, Duration::ZERO)?.tree().priority();
    if priority > own {
        let mut raised = Value::from(written.clone());
        let common = if is_goal { Some(&mut raised) } else { entry(&mut raised, "common_params") };
        common.and_then(|common| entry(common, "priority")).into_iter().for_each(|it| *it = priority.into());
        // Other systems' formats have no place for one.
        let raised = Json::from(raised);
        written = if read(&raised, &inputs, Duration::ZERO).is_ok() { raised } else { written };
    }
    Ok(with_inputs(written, &inputs)?)
}

/// Whether one of `leaves` is a named task of `agent` that may switch its `output` on, itself or through its others.
pub(crate) fn switches_on(
    leaves: impl IntoIterator<Item = Leaf>,
    output: &Action,
    agent: &Name,
    platforms: &Platforms,
) -> bool {
    let mut calls = Vec::from_iter(leaves);
    let mut seen = BTreeSet::new();
    while let Some(call) = calls.pop() {
        let Some(action) = platforms.action(call.name()).filter(|it| it.task.is_some()) else { continue };
        let inputs = if seen.len() < MAX_READ { call.written_params().text() } else { "" };
        if !seen.insert((action.name.as_str(), inputs.to_owned())) {
            continue;
        }
        // A task that cannot be read does nothing.
        let Ok(written) = document_for(action, &action.typed(&call), i32::MIN) else { continue };
        let Ok(task) = Task::read(TaskType::of(&written), written, Duration::ZERO) else { continue };
        let tree = task.tree();
        let may_run_here = |node: NodeId| {
            let unit = tree.lineage(node).find_map(|above| tree[above].execunit.as_deref());
            unit.and_then(|unit| unit.strip_prefix('/')).is_none_or(|pin| *pin == **agent)
        };
        if Needs::switching_on(tree, output).any(may_run_here) {
            return true;
        }
        calls.extend(tree.leaves(0).filter(|&node| may_run_here(node)).map(|node| Leaf::new(tree.clone(), node)));
    }
    false
}

/// The value of `key` in any spelling, which is made if there is none.
fn entry<'a>(object: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    if object.is_null() {
        *object = Map::new().into();
    }
    let object = object.as_object_mut()?;
    let key = object.keys().find(|it| same_word(it, key)).cloned().unwrap_or(key.into());
    Some(object.entry(key).or_insert(Value::Null))
}

#[async_trait::async_trait]
impl Platform for NamedTask {
    fn actions(&self) -> Vec<Action> {
        vec![self.0.clone()]
    }

    fn estimate(&self, leaf: &Leaf, _state: &mut State) -> Result<Option<Duration>, Failure> {
        Ok(document_for(&self.0, leaf, 0).map(|_| None)?)
    }

    async fn execute(&self, leaf: &Leaf, _context: &Context) -> Result<(), Failure> {
        Err(format!("{} became a named task while this mission waited; ask again", leaf.name()).into())
    }
}

/// A caller is `MISSION/AGENT/ACTION`, which no agent's name can be.
pub(crate) fn is_caller(entry: &str) -> bool {
    entry.contains('/')
}

/// The `via` of the mission that `agent` makes for the leaf `action` of `mission`, which came `via` these.
pub(crate) fn call(via: &[String], mission: Uuid, agent: &Name, action: &str) -> Result<Vec<String>, String> {
    let own = format!("{agent}/{action}");
    let callers = Vec::from_iter(via.iter().filter_map(|entry| Some(entry.split_once('/')?.1)));
    match callers.iter().position(|caller| *caller == own) {
        Some(first) => {
            Err(format!("named tasks would call each other for ever: {} > {own}", callers[first..].join(" > ")))
        }
        None if callers.len() >= MAX_DEPTH => {
            Err(format!("it is past the limit of {MAX_DEPTH} named tasks in one another"))
        }
        None => Ok(via.iter().cloned().chain([format!("{mission}/{own}")]).collect()),
    }
}

/// The missions whose named tasks led to one with this `via`, from the first.
pub(crate) fn callers(via: &[String]) -> impl Iterator<Item = Uuid> {
    via.iter().filter_map(|entry| entry.split_once('/')?.0.parse().ok())
}
