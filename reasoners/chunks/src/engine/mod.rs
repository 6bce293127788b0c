//! The cycle of matching, choosing and firing, and the host's side of it.

mod actions;
mod compile;
mod effect;
mod explain;
mod lists;
mod recall;
mod rulebook;
mod tasks;

pub use effect::{Call, Effect};
pub use tasks::TaskId;

use crate::chunk::{Chunk, GENERATED};
use crate::memory::{Activation, FACTS, GOAL, Module, Priority, Status};
use crate::problem::Problem;
use crate::syntax::{Clause, Document};
use crate::value::Value;
use crate::word::Word;
use rulebook::Rulebook;
use std::collections::{BTreeMap, VecDeque};
use std::{sync::Arc, time::Duration};

const MAX_MODULES: usize = 64;

/// How an engine behaves. Everything is off by default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// Seeds the choice among rules, the noise of recall, and timers.
    pub seed: u64,
    /// The end of a task changes the strength of the rules that it used.
    pub learn: bool,
    /// Stored chunks fade as time passes. Otherwise only their `@ago` ages them.
    pub forget: bool,
    /// An update to another type starts from a blank chunk, as in the specification, and keeps only `@task`.
    /// Otherwise it keeps every property, as existing rule files expect.
    pub strict_updates: bool,
    /// Each firing, and each goal that no rule takes, is an [`Effect::Trace`].
    pub trace: bool,
}

/// Rules, modules, tasks and timers. One seed and one sequence of calls give one result.
pub struct Engine {
    settings: Settings,
    random: fastrand::Rng,
    now: Duration,
    modules: Vec<Module>,
    rules: Rulebook,
    tasks: tasks::Tasks,
    timers: BTreeMap<(Duration, u64), (usize, Chunk, Priority)>,
    effects: VecDeque<Effect>,
    watch: Option<explain::Watch>,
    /// Numbers ids and timers.
    serial: u64,
    /// Kept between cycles, to save allocating it.
    bindings: Vec<Option<Value>>,
}

impl Engine {
    /// An engine with no rules or facts, at time zero.
    pub fn new(settings: Settings) -> Self {
        Self {
            random: fastrand::Rng::with_seed(settings.seed),
            settings,
            now: Duration::ZERO,
            modules: vec![Module::new("goal"), Module::new("facts")],
            rules: Rulebook::default(),
            tasks: tasks::Tasks::default(),
            timers: BTreeMap::new(),
            effects: VecDeque::new(),
            watch: None,
            serial: 0,
            bindings: Vec::new(),
        }
    }

    /// Adds a document's rules, and stores its other chunks in `facts`.
    pub fn load(&mut self, document: &Document) -> Result<(), Problem> {
        self.load_some(document, true)
    }

    /// Like [`load`](Self::load), but rules in the long form are stored as facts, and wait for `@compile`.
    pub fn load_facts(&mut self, document: &Document) -> Result<(), Problem> {
        self.load_some(document, false)
    }

    fn load_some(&mut self, document: &Document, long_rules: bool) -> Result<(), Problem> {
        for (rule, _) in document.rules.iter().filter(|(_, long)| long_rules || !long) {
            self.add_rule(rule.clone()).map_err(|cause| Problem::at(rule.position, cause))?;
        }
        for (Clause { chunk, position, .. }, _) in document.chunks.iter().filter(|(_, cited)| !(long_rules && *cited)) {
            self.remember(FACTS, Chunk::clone(chunk)).map_err(|cause| Problem::at(*position, cause))?;
        }
        Ok(())
    }

    /// Stores a chunk in a module's graph, replacing any with its id.
    pub fn store(&mut self, module: &str, chunk: Chunk) -> Result<(), Problem> {
        let module = module_number(&mut self.modules, module)?;
        Ok(self.remember(module, chunk)?)
    }

    /// Takes a chunk out of a module's graph.
    pub fn remove(&mut self, module: &str, id: &str) {
        self.modules.iter_mut().filter(|it| it.name == module).for_each(|it| drop(it.graph.remove(id)));
    }

    /// A module's stored chunks, oldest first.
    pub fn chunks(&self, module: &str) -> impl Iterator<Item = &Chunk> {
        self.modules.iter().filter(move |it| it.name == module).flat_map(|it| it.graph.chunks())
    }

    /// From now on, what rules store in this module or delete from it is an [`Effect::Stored`].
    #[doc(hidden)]
    pub fn mirror(&mut self, module: &str) -> Result<(), Problem> {
        let module = module_number(&mut self.modules, module)?;
        self.modules[module].reported = true;
        Ok(())
    }

    /// Queues a chunk for the buffer that its `@module` names, at its `@priority`: by default `goal` and 5.
    /// It fails if the queue is full.
    pub fn push(&mut self, mut chunk: Chunk) -> Result<(), Problem> {
        let (module, priority) = (chunk.remove("@module"), Priority::of(chunk.remove("@priority"))?);
        let module = module_number(&mut self.modules, module.as_ref().and_then(Value::name).map_or("goal", |it| it))?;
        Ok(self.enqueue(module, chunk, priority)?)
    }

    /// How many chunks wait for the goal buffer.
    #[doc(hidden)]
    pub fn backlog(&self) -> usize {
        self.modules[GOAL].queued()
    }

    /// Fires one rule, dropping the goals that no rule takes. `false` means that it is at rest until the next chunk.
    pub fn step(&mut self) -> bool {
        let mut bindings = std::mem::take(&mut self.bindings);
        let mut chosen = None;
        while chosen.is_none() && self.wake() {
            chosen = self.rules.choose(&self.modules, &mut bindings, &mut self.random);
            self.observe(chosen, &bindings);
            match chosen {
                Some(rule) => self.fire(rule, &mut bindings),
                None => self.drop_goal(),
            }
        }
        self.bindings = bindings;
        chosen.is_some()
    }

    /// The oldest effect that the host has not taken. Take them all after each call that changes the engine.
    pub fn next_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// Ends a call, and queues its result: the action's own chunk with `outcome done` and the properties of `result`,
    /// or with `outcome failed` and a `reason`.
    pub fn finish(&mut self, call: Call, result: Result<Option<Chunk>, String>) {
        self.tasks.call_ended(call.task);
        let (Call { mut chunk, module, priority, .. }, done) = (call, result.is_ok());
        match result {
            Ok(reply) => reply.iter().flat_map(Chunk::plain).for_each(|(name, value)| chunk.set(name, value.clone())),
            Err(reason) => chunk.set("reason", Value::String(reason.into())),
        }
        chunk.set("outcome", Value::Name(if done { "done" } else { "failed" }.into()));
        self.modules[module].status = if done { Status::Okay } else { Status::Failed };
        self.deliver(module, chunk, priority);
    }

    /// Ends a call that has no result.
    pub fn dismiss(&mut self, call: Call) {
        self.tasks.call_ended(call.task);
        let status = &mut self.modules[call.module].status;
        if *status == Status::Pending {
            *status = Status::Okay;
        }
    }

    /// When the next timer is due.
    pub fn next_timer(&self) -> Option<Duration> {
        self.timers.first_key_value().map(|((due, _), _)| *due)
    }

    /// Moves the clock forward to `now`, and queues the chunks of the timers that are due.
    pub fn advance(&mut self, now: Duration) {
        self.now = self.now.max(now);
        while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= self.now) {
            let (module, chunk, priority) = timer.remove();
            self.deliver(module, chunk, priority);
        }
    }

    /// A cycle runs when a chunk has entered a buffer, so a rule that needs no goal does not fire for ever.
    /// It also runs while a goal is left, which would otherwise block the queue.
    fn wake(&mut self) -> bool {
        let has_goal = self.modules[GOAL].buffer().is_some();
        self.modules.iter_mut().fold(has_goal, |awake, module| std::mem::take(&mut module.filled) || awake)
    }

    fn drop_goal(&mut self) {
        self.fail_if_untouched();
        self.modules[GOAL].clear();
    }

    fn enqueue(&mut self, module: usize, mut chunk: Chunk, priority: Priority) -> Result<(), String> {
        self.identify(module, &mut chunk);
        self.modules[module].push(chunk, priority)
    }

    /// Queues a chunk for which no action is waiting to hear of a failure.
    fn deliver(&mut self, module: usize, chunk: Chunk, priority: Priority) {
        if let Err(cause) = self.enqueue(module, chunk, priority) {
            self.effects.push_back(Effect::Fault(cause));
        }
    }

    fn remember(&mut self, module: usize, mut chunk: Chunk) -> Result<(), String> {
        let now = self.memory_time();
        let activation = Activation::taken_from(&mut chunk, now)?;
        self.identify(module, &mut chunk);
        self.modules[module].graph.store(Arc::new(chunk), Some(activation), now).map(drop)
    }

    fn identify(&mut self, module: usize, chunk: &mut Chunk) {
        if chunk.id.is_none() {
            chunk.id = Some(self.fresh_id(module));
        }
    }

    fn fresh_id(&mut self, module: usize) -> Word {
        loop {
            self.serial += 1;
            let id = Word::from(format!("{GENERATED}{}", self.serial));
            if self.modules[module].graph.slot(&id).is_none() {
                return id;
            }
        }
    }

    fn memory_time(&self) -> f64 {
        if self.settings.forget { self.now.as_secs_f64() } else { 0.0 }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.modules.iter().map(|it| (&it.name, it.buffer().map(Chunk::to_string)))).finish()
    }
}

/// A module exists from when it is first named.
fn module_number(modules: &mut Vec<Module>, name: &str) -> Result<usize, String> {
    if let Some(number) = modules.iter().position(|module| module.name == name) {
        return Ok(number);
    } else if modules.len() == MAX_MODULES {
        return Err(format!("there are at most {MAX_MODULES} modules"));
    }
    modules.push(Module::new(name));
    Ok(modules.len() - 1)
}
