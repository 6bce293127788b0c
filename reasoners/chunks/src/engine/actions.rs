//! Fires a rule: runs its actions in order.

use super::{Call, Effect, Engine};
use crate::chunk::Chunk;
use crate::memory::{GOAL, Priority, Status};
use crate::problem::quote;
use crate::rule::{Action, Bindings, Operation, Term};
use crate::value::Value;
use crate::word::Word;
use std::{sync::Arc, time::Duration};

const MAX_TIMERS: usize = 10_000;
const MAX_DELAY: f64 = 1e9;

/// One action of a rule that is firing.
pub(super) struct Firing<'a> {
    pub rule: usize,
    pub action: &'a Action,
    pub bindings: &'a mut Bindings,
    /// The `@task` that the goal had when the rule was chosen.
    pub goal_task: Option<&'a Value>,
}

impl Firing<'_> {
    pub fn option(&self, name: &str) -> Option<Value> {
        self.action.option(name, self.bindings)
    }

    pub fn priority(&self) -> Result<Priority, String> {
        Priority::of(self.option("@priority"))
    }

    pub fn make(&self) -> Result<Chunk, String> {
        self.action.make(self.bindings)
    }

    /// The action's chunk as it is to come back later, as part of the same task.
    pub fn sequel(&self) -> Result<Chunk, String> {
        let mut chunk = self.make()?;
        if let Some(task) = self.goal_task.filter(|_| self.action.term("@task").is_none()) {
            chunk.set("@task", task.clone());
        }
        Ok(chunk)
    }

    pub fn operand(&self) -> Result<Value, String> {
        self.action.operand.value(self.bindings).ok_or_else(|| "a variable that it needs has no value".into())
    }

    /// The operand as a list of names.
    pub fn names(&self) -> Result<Vec<Word>, String> {
        let name = |item: &Value| item.word().ok_or_else(|| format!("{} is not a name", quote(item)));
        self.operand()?.items().iter().map(name).collect()
    }

    /// The value of `@on`: a name, or `*`.
    pub fn on(&self) -> Result<Option<Word>, String> {
        match self.action.term("@on") {
            None => Ok(None),
            Some(Term::Any) => Ok(Some("*".into())),
            Some(term) => {
                Ok(Some(term.exact(self.bindings).and_then(Value::word).ok_or("`@on` takes one name, or `*`")?))
            }
        }
    }
}

impl Engine {
    pub(super) fn fire(&mut self, number: usize, bindings: &mut Bindings) {
        let rule = self.rules.all[number].clone();
        let goal_task = self.modules[GOAL].buffer().and_then(|goal| goal.value("@task")).cloned();
        goal_task.iter().for_each(|task| self.tasks.credit(task, number));
        rule.conditions.iter().for_each(|condition| self.modules[condition.module].changed = false);
        for (action, clause) in rule.actions.iter().zip(&rule.text.actions) {
            let mut firing = Firing { rule: number, action, bindings, goal_task: goal_task.as_ref() };
            if let Err(cause) = self.perform(action.operation, &mut firing) {
                self.modules[action.module].status = Status::Failed;
                self.effects.push_back(Effect::Fault(format!("{}, at {}: {cause}", rule.text.label(), quote(clause))));
            }
        }
        // This is how an event is consumed.
        if !rule.conditions.iter().any(|condition| self.modules[condition.module].changed) {
            self.modules[GOAL].clear();
        }
    }

    fn perform(&mut self, operation: Operation, firing: &mut Firing<'_>) -> Result<(), String> {
        match operation {
            Operation::Update => self.update(firing),
            Operation::Clear => {
                self.modules[firing.action.module].clear();
                Ok(())
            }
            Operation::Queue => self.enqueue(firing.action.module, firing.make()?, firing.priority()?),
            Operation::Get => self.get(firing),
            Operation::Put => self.put(firing),
            Operation::Patch => self.patch(firing),
            Operation::Delete => self.delete(firing),
            Operation::Next => self.next(firing),
            Operation::Properties => self.iterate_properties(firing),
            Operation::For => self.iterate_list(firing),
            Operation::Add(end) => self.add_items(end, firing),
            Operation::Take(end) => self.take_item(end, firing),
            Operation::Task => self.start_task(firing),
            Operation::Done => self.end_task(true, firing),
            Operation::Fail => self.end_task(false, firing),
            Operation::Join(join) => self.await_tasks(join, firing),
            Operation::Timer => self.set_timer(firing),
            Operation::Message => self.send(|agent, chunk| Effect::Message { agent, chunk }, firing),
            Operation::Topic => self.send(|topic, chunk| Effect::Publish { topic, chunk }, firing),
            Operation::Subscribe => self.send(|topic, _| Effect::Subscribe(topic), firing),
            Operation::Unsubscribe => self.send(|topic, _| Effect::Unsubscribe(topic), firing),
            Operation::Compile => self.compile(firing),
            Operation::Uncompile => self.uncompile(firing),
            Operation::Call => {
                let name = firing.action.operand.exact(firing.bindings).and_then(Value::word);
                let name = name.ok_or("`@do` takes one name")?;
                match (&firing.action.operand, Operation::named(&name)) {
                    (Term::Constant(_), _) | (_, Operation::Call) => self.call(name, firing),
                    (_, built_in) => self.perform(built_in, firing),
                }
            }
        }
    }

    fn update(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let number = firing.action.module;
        let Some(old) = self.modules[number].buffer() else {
            let mut chunk = firing.make()?;
            self.identify(number, &mut chunk);
            self.modules[number].write(Arc::new(chunk));
            return Ok(());
        };
        let starts_blank = self.settings.strict_updates && firing.make()?.kind != old.kind;
        let chunk = self.modules[number].edit("");
        if starts_blank && (firing.action.pattern.kind.is_some() || firing.action.term("@type").is_some()) {
            chunk.properties.retain(|(name, _)| name == "@task");
        }
        firing.action.apply(chunk, firing.bindings)?;
        if chunk.id.is_none() {
            self.modules[number].edit("").id = Some(self.fresh_id(number));
        }
        self.modules[number].note_write();
        Ok(())
    }

    fn call(&mut self, action: Word, firing: &Firing<'_>) -> Result<(), String> {
        let (chunk, module) = (firing.sequel()?, firing.action.module);
        let task = chunk.value("@task").and_then(|name| self.tasks.open_id(name));
        task.into_iter().for_each(|task| self.tasks.call_begun(task));
        let call = Call { action, chunk, on: firing.on()?, task, module, priority: firing.priority()? };
        self.modules[module].status = Status::Pending;
        self.effects.push_back(Effect::Call(call));
        Ok(())
    }

    fn set_timer(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let chunk = firing.sequel()?;
        let seconds = |name: &str, default: f64| match chunk.value(name).map(Value::number) {
            None => Ok(default),
            Some(Some(seconds)) if (0.0..=MAX_DELAY).contains(&seconds) => Ok(seconds),
            Some(_) => Err(format!("`{name}` is a number of seconds from 0 to {MAX_DELAY}")),
        };
        let least = seconds("min", 0.0)?;
        let most = seconds("max", least.max(5.0))?;
        if most < least {
            return Err("`max` is less than `min`".into());
        } else if self.timers.len() == MAX_TIMERS {
            return Err(format!("the limit of {MAX_TIMERS} timers is reached"));
        }
        let due = self.now.saturating_add(Duration::from_secs_f64(least + (most - least) * self.random.f64()));
        self.serial += 1;
        self.timers.insert((due, self.serial), (firing.action.module, chunk, firing.priority()?));
        Ok(())
    }

    /// One effect for each agent or topic that the action names.
    fn send(&mut self, effect: fn(String, Chunk) -> Effect, firing: &Firing<'_>) -> Result<(), String> {
        let mut chunk = firing.make()?;
        firing.priority()?;
        chunk.assign("@priority", firing.option("@priority"));
        self.effects.extend(firing.names()?.into_iter().map(|name| effect(name.into(), chunk.clone())));
        Ok(())
    }
}
