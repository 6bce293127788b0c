//! Tasks: named threads of behaviour, and the chunks that wait for their outcomes.

use super::actions::Firing;
use super::{Effect, Engine};
use crate::chunk::Chunk;
use crate::memory::{GOAL, Priority};
use crate::problem::{Problem, quote};
use crate::rule::Join;
use crate::value::Value;
use crate::word::Word;
use foldhash::HashMap;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// The most open tasks, the most outcomes that are remembered, and the most chunks that wait for outcomes.
const MAX_TASKS: usize = 10_000;
const CANCELLED: &str = "it was cancelled";

/// Names one task for the host. Unlike the name that rules see, it is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Rule,
    /// A rule started it, and another agent does it.
    Delegated,
    Host,
}

struct Task {
    name: Word,
    origin: Origin,
    /// The nearest open task of those that led to it.
    parent: Option<TaskId>,
    is_parent: bool,
    /// The rule that started it, and those that fired on its goals.
    rules: BTreeSet<usize>,
}

/// A chunk that waits for some tasks.
struct Waiter {
    join: Join,
    /// Those that have not ended.
    tasks: Vec<Word>,
    module: usize,
    chunk: Chunk,
    priority: Priority,
}

#[derive(Default)]
pub(super) struct Tasks {
    open: BTreeMap<TaskId, Task>,
    /// The latest task of each name, and its outcome if it has ended.
    names: HashMap<Word, (TaskId, Option<Result<(), String>>)>,
    ended: VecDeque<(Word, TaskId)>,
    waiters: Vec<Waiter>,
    /// For each task with calls that the host has not answered: how many, and the open task whose cancel stops them.
    calls: BTreeMap<TaskId, (usize, Option<TaskId>)>,
    started: u64,
    named: u64,
}

impl Tasks {
    pub fn open_id(&self, name: &Value) -> Option<TaskId> {
        self.names.get(&name.word()?).filter(|(_, outcome)| outcome.is_none()).map(|(id, _)| *id)
    }

    pub fn credit(&mut self, name: &Value, rule: usize) {
        if let Some(task) = self.open_id(name).and_then(|id| self.open.get_mut(&id)) {
            task.rules.insert(rule);
        }
    }

    pub fn call_begun(&mut self, task: TaskId) {
        if self.calls.len() < MAX_TASKS {
            self.calls.entry(task).or_insert((0, Some(task))).0 += 1;
        }
    }

    pub fn call_ended(&mut self, task: Option<TaskId>) {
        if let Some(Entry::Occupied(mut calls)) = task.map(|task| self.calls.entry(task)) {
            calls.get_mut().0 -= 1;
            if calls.get().0 == 0 {
                calls.remove();
            }
        }
    }

    /// What the task has started, and is still going on, passes to its parent.
    fn remove(&mut self, id: TaskId) -> Option<Task> {
        let task = self.open.remove(&id)?;
        if task.is_parent {
            let parents = self.open.range_mut(id..).map(|(_, child)| &mut child.parent);
            let heirs = self.calls.range_mut(id..).map(|(_, (_, heir))| heir);
            parents.chain(heirs).filter(|it| **it == Some(id)).for_each(|it| *it = task.parent);
        } else if let Some((_, heir)) = self.calls.get_mut(&id) {
            *heir = task.parent;
        }
        Some(task)
    }

    fn fresh_name(&mut self) -> Value {
        loop {
            self.named += 1;
            let name = Word::from(format!("task{}", self.named));
            if !self.names.contains_key(&name) {
                return Value::Name(name);
            }
        }
    }

    fn close(&mut self, id: TaskId, outcome: &Result<(), String>) -> Option<Task> {
        let task = self.remove(id)?;
        self.names.insert(task.name.clone(), (id, Some(outcome.clone())));
        self.ended.push_back((task.name.clone(), id));
        if self.ended.len() > MAX_TASKS
            && let Some((name, old)) = self.ended.pop_front()
            && self.names.get(&name).is_some_and(|(latest, _)| *latest == old)
        {
            self.names.remove(&name);
        }
        Some(task)
    }
}

impl Waiter {
    /// Hears of one of its tasks. `Some` ends the wait, and says whether the chunk is to be queued.
    fn hear(&mut self, name: &Word, outcome: &Result<(), String>) -> Option<bool> {
        self.tasks.retain(|task| task != name);
        match (self.join, outcome) {
            (Join::All, Err(_)) => Some(false),
            (Join::Any, Ok(())) => Some(true),
            (Join::Failed, Err(reason)) => {
                if !reason.is_empty() && self.chunk.value("reason").is_none() {
                    self.chunk.set("reason", Value::String(reason.as_str().into()));
                }
                Some(true)
            }
            _ => self.tasks.is_empty().then_some(self.join == Join::All),
        }
    }
}

impl Engine {
    /// Queues a goal as a new task, whose outcome will be an [`Effect::Ended`]. It fails if no rule takes the goal.
    pub fn start(&mut self, mut goal: Chunk) -> Result<TaskId, Problem> {
        let name = self.tasks.fresh_name();
        goal.set("@task", name.clone());
        self.push(goal)?;
        Ok(self.open(Task {
            name: name.word().unwrap_or_default(),
            origin: Origin::Host,
            parent: None,
            is_parent: false,
            rules: [].into(),
        }))
    }

    /// Gives the outcome of an [`Effect::Delegate`].
    pub fn end(&mut self, task: TaskId, outcome: Result<(), String>) {
        self.conclude(task, outcome, self.settings.learn);
    }

    /// Stops a task and those that it started: their goals and timers go, and each is an [`Effect::Cancel`].
    /// Then `cancelled {task NAME}` is queued at the highest priority, so that rules can clean up.
    pub fn cancel(&mut self, task: TaskId) {
        let Some(name) = self.withdraw(task) else { return };
        self.conclude(task, Err(CANCELLED.into()), false);
        self.deliver(GOAL, Chunk::new("cancelled").with("task", name.as_str()), Priority::HIGHEST);
    }

    /// Stops all that an open task has started, and returns its name.
    fn withdraw(&mut self, task: TaskId) -> Option<Word> {
        let name = self.tasks.open.get(&task)?.name.clone();
        let mut doomed = BTreeMap::from([(task, name.clone())]);
        // A task is younger than its parent, so one pass finds every descendant.
        for (id, other) in self.tasks.open.range(task..) {
            if other.parent.is_some_and(|parent| doomed.contains_key(&parent)) {
                doomed.insert(*id, other.name.clone());
            }
        }
        let names: BTreeSet<&Word> = doomed.values().collect();
        let belongs = |chunk: &Chunk| chunk.value("@task").and_then(Value::word).is_some_and(|it| names.contains(&it));
        self.timers.retain(|_, (_, chunk, _)| !belongs(chunk));
        self.tasks.waiters.retain(|waiter| !belongs(&waiter.chunk));
        self.modules.iter_mut().for_each(|module| module.withdraw(belongs));
        let inherited =
            self.tasks.calls.iter().filter(|(_, (_, heir))| heir.is_some_and(|it| doomed.contains_key(&it)));
        let stopped: BTreeSet<TaskId> = inherited.map(|(id, _)| id).chain(doomed.keys()).copied().collect();
        self.effects.extend(stopped.into_iter().map(Effect::Cancel));
        doomed.into_keys().skip(1).rev().for_each(|id| self.conclude(id, Err(CANCELLED.into()), false));
        Some(name)
    }

    pub(super) fn start_task(&mut self, firing: &mut Firing<'_>) -> Result<(), String> {
        let name = firing.option("@task").unwrap_or_else(|| self.tasks.fresh_name());
        let word = name.word().ok_or("`@task` takes one name")?;
        firing.action.term("@task").into_iter().for_each(|term| _ = term.bind(Some(&name), firing.bindings));
        let (mut chunk, on, priority) = (firing.make()?, firing.on()?, firing.priority()?);
        let mut parent = firing.goal_task.and_then(|parent| self.tasks.open_id(parent));
        // A name that is given again starts afresh, unless somebody outside still knows the old task by it.
        if let Some(old) = self.tasks.open_id(&name) {
            if self.tasks.open.get(&old).is_some_and(|old| old.origin != Origin::Rule) {
                return Err(format!("the task {} is still running", quote(word)));
            }
            let grandparent = self.tasks.remove(old).and_then(|old| old.parent);
            if parent == Some(old) {
                parent = grandparent;
            }
        }
        let origin = if on.is_some() { Origin::Delegated } else { Origin::Rule };
        parent.and_then(|parent| self.tasks.open.get_mut(&parent)).into_iter().for_each(|it| it.is_parent = true);
        let id = self.open(Task { name: word, origin, parent, is_parent: false, rules: [firing.rule].into() });
        if let Some(agent) = on {
            self.effects.push_back(Effect::Delegate { task: id, agent: (agent != "*").then(|| agent.into()), chunk });
            return Ok(());
        }
        chunk.set("@task", name);
        self.enqueue(firing.action.module, chunk, priority).inspect_err(|it| self.conclude(id, Err(it.clone()), false))
    }

    /// Ends the task that the action names, or else the one that the rule is working on.
    pub(super) fn end_task(&mut self, succeeded: bool, firing: &Firing<'_>) -> Result<(), String> {
        let in_buffer = self.modules[firing.action.module].buffer().and_then(|chunk| chunk.value("@task"));
        let current = if firing.action.module == GOAL { firing.goal_task.or(in_buffer) } else { in_buffer };
        let name = firing.option("@task").or_else(|| current.or(firing.goal_task).cloned());
        // A timeout that comes after the task's end finds nothing to do, and neither does a goal that is no task.
        let Some(id) = name.and_then(|name| self.tasks.open_id(&name)) else { return Ok(()) };
        // A rule that fails its own task may just have asked for a clean-up. One that names a task is a timeout.
        if (!succeeded && firing.option("@task").is_some())
            || self.tasks.open.get(&id).is_some_and(|task| task.origin == Origin::Delegated)
        {
            self.withdraw(id);
        }
        let reason = firing.option("reason").map(|it| it.word().map_or_else(|| it.to_string(), String::from));
        self.end(id, if succeeded { Ok(()) } else { Err(reason.unwrap_or_default()) });
        Ok(())
    }

    pub(super) fn await_tasks(&mut self, join: Join, firing: &Firing<'_>) -> Result<(), String> {
        let (tasks, module) = (firing.names()?, firing.action.module);
        let mut waiter =
            Waiter { join, tasks: tasks.clone(), module, chunk: firing.sequel()?, priority: firing.priority()? };
        let outcome = |name| self.tasks.names.get(name)?.1.as_ref();
        match tasks.iter().find_map(|name| waiter.hear(name, outcome(name)?)) {
            Some(true) => return self.enqueue(module, waiter.chunk, waiter.priority),
            Some(false) => {}
            None if self.tasks.waiters.len() < MAX_TASKS => self.tasks.waiters.push(waiter),
            None => return Err(format!("the limit of {MAX_TASKS} chunks that wait for tasks is reached")),
        }
        Ok(())
    }

    /// The host would otherwise wait in vain for a task whose first goal is being dropped.
    pub(super) fn fail_if_untouched(&mut self) {
        let Some(goal) = self.modules[GOAL].buffer() else { return };
        let id = goal.value("@task").and_then(|name| self.tasks.open_id(name));
        if let Some(id) = id.filter(|id| self.tasks.open.get(id).is_some_and(|task| task.rules.is_empty())) {
            self.conclude(id, Err(self.unwanted(goal)), false);
        }
    }

    fn open(&mut self, task: Task) -> TaskId {
        if self.tasks.open.len() >= MAX_TASKS
            && let Some((&oldest, Task { name, .. })) = self.tasks.open.first_key_value()
        {
            let cause =
                format!("the limit of {MAX_TASKS} open tasks is reached, so the oldest, {}, fails", quote(name));
            self.effects.extend([Effect::Fault(cause.clone()), Effect::Cancel(oldest)]);
            self.conclude(oldest, Err(cause), false);
        }
        self.tasks.started += 1;
        let id = TaskId(self.tasks.started);
        self.tasks.names.insert(task.name.clone(), (id, None));
        self.tasks.open.insert(id, task);
        id
    }

    fn conclude(&mut self, id: TaskId, outcome: Result<(), String>, learn: bool) {
        let Some(task) = self.tasks.close(id, &outcome) else { return };
        task.rules.iter().filter(|_| learn).for_each(|rule| self.rules.reinforce(*rule, outcome.is_ok()));
        for mut waiter in std::mem::take(&mut self.tasks.waiters) {
            match waiter.tasks.contains(&task.name).then(|| waiter.hear(&task.name, &outcome)).flatten() {
                Some(true) => self.deliver(waiter.module, waiter.chunk, waiter.priority),
                Some(false) => {}
                None => self.tasks.waiters.push(waiter),
            }
        }
        if task.origin == Origin::Host {
            self.effects.push_back(Effect::Ended { task: id, outcome });
        }
    }
}
