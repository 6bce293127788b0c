//! A process's platform and facts. Each action takes the time of its estimate and leaves the state that it predicts.

use super::{Happening, Occurrence, Pid, World};
use agent_tk::internal::delegation::{Execution, Input, LeafId, LeafResult};
use agent_tk::tst::internal::run::TOLERANCE;
use agent_tk::tst::internal::{Condition, Kind, time};
use agent_tk::{FactKey, State};
use serde_json::Value;
use std::{collections::BTreeMap, time::Duration};

/// A leaf that acts.
#[derive(Clone, Debug)]
pub struct Act {
    /// What the node asked for.
    pub execution: Execution,
    /// When it began, by the world's clock.
    pub since: Duration,
    /// The state before it.
    pub before: State,
    /// How long its adapter expects it to take.
    pub estimate: Duration,
}

/// How an action goes.
#[derive(Clone, Debug)]
pub struct Conduct {
    /// How long it takes.
    pub takes: Duration,
    /// How it ends.
    pub result: LeafResult,
    /// How long it takes to stop when told to.
    pub stops_in: Duration,
}

impl Conduct {
    /// It succeeds in the time of its estimate, and stops at once.
    pub fn as_estimated(act: &Act) -> Self {
        Self { takes: act.estimate, result: LeafResult::Succeeded, stops_in: Duration::ZERO }
    }
}

struct Acting {
    act: Act,
    conduct: Conduct,
    /// The state when it is done, if it changes any.
    after: Option<State>,
    due: (Duration, u64),
}

pub(super) struct Body {
    pub state: State,
    facts: BTreeMap<FactKey, Value>,
    acting: BTreeMap<LeafId, Acting>,
}

impl Body {
    pub fn new(state: State) -> Self {
        Self { state, facts: BTreeMap::new(), acting: BTreeMap::new() }
    }

    pub fn facts(&self) -> impl Iterator<Item = FactKey> {
        self.facts.keys().cloned()
    }

    /// A fact that has only a source, such as a sensor, has no value here. As in an estimate, the condition holds.
    fn holds(&self, condition: &Condition) -> bool {
        self.facts.get(&condition.fact).is_none_or(|value| condition.holds(value))
    }
}

impl World {
    /// The leaves that a process is doing now.
    pub fn acts(&self, pid: Pid) -> impl Iterator<Item = &Act> {
        self.processes[pid].body.acting.values().map(|acting| &acting.act)
    }

    /// Gives a process's fact a value, as a sensor would.
    pub fn set_fact(&mut self, pid: Pid, key: FactKey, value: Value) {
        let body = &mut self.processes[pid].body;
        body.facts.insert(key.clone(), value);
        let met = |acting: &Acting| matches!(acting.act.execution.leaf.kind(), Kind::WaitFor(condition, _) if condition.fact == key && body.holds(condition));
        for id in body.acting.iter().filter(|(_, acting)| met(acting)).map(|(id, _)| *id).collect::<Vec<_>>() {
            self.hasten(pid, id, Duration::ZERO, LeafResult::Succeeded);
        }
        self.input(pid, Input::FactKnown(key));
    }

    pub(super) fn start_leaf(&mut self, pid: Pid, execution: Execution) {
        let (process, leaf, id) = (&self.processes[pid], execution.leaf.clone(), execution.id);
        let before = State::clone(&process.body.state);
        let mut act = Act { before, since: self.now, estimate: Duration::ZERO, execution };
        act.before.time = act.execution.mission_time;
        let (mut conduct, mut after) = (Conduct::as_estimated(&act), None);
        match (leaf.kind(), &process.config.platforms) {
            (Kind::SetFact(key, value), _) => self.set_fact(pid, key.clone(), value.clone()),
            (Kind::WaitFor(condition, limit), _) if !process.body.holds(condition) => {
                (conduct.takes, conduct.result) = (
                    *limit,
                    LeafResult::Failed(format!("`{condition}` did not come true within {}", time::show(*limit))),
                );
            }
            (Kind::If(condition) | Kind::Check(condition), _) if !process.body.holds(condition) => {
                conduct.result = LeafResult::Unmet(format!("`{condition}` does not hold"));
            }
            (kind, Some(platforms)) if kind.is_action() => {
                let from = |early: Duration| {
                    let mut state = act.before;
                    state.time = state.time.saturating_sub(early);
                    platforms.estimate(&leaf, &mut state).map(|duration| (duration, state))
                };
                // A real execution may be a little late for its window.
                match from(Duration::ZERO).or_else(|_| from(TOLERANCE)) {
                    Ok((duration, state)) => {
                        (act.estimate, after) = (duration, leaf.motion().map(|_| state));
                        conduct = (self.conduct)(&act);
                    }
                    Err(refusal) => conduct.result = LeafResult::Failed(refusal),
                }
            }
            _ => {}
        }
        self.note(pid, Happening::Started(Box::new(act.clone())));
        let due = self.schedule(pid, conduct.takes, Occurrence::LeafDue(id, self.scheduled + 1));
        self.processes[pid].body.acting.insert(id, Acting { act, conduct, after, due });
    }

    pub(super) fn stop_leaf(&mut self, pid: Pid, id: LeafId) {
        if let Some(stops_in) = self.processes[pid].body.acting.get(&id).map(|acting| acting.conduct.stops_in) {
            self.hasten(pid, id, stops_in, LeafResult::Stopped);
        }
    }

    /// Ends a leaf after `delay` with `result`, unless it ends sooner by itself.
    fn hasten(&mut self, pid: Pid, id: LeafId, delay: Duration, result: LeafResult) {
        let Some(old) =
            self.processes[pid].body.acting.get(&id).map(|acting| acting.due).filter(|due| self.now + delay < due.0)
        else {
            return;
        };
        self.agenda.remove(&old);
        let due = self.schedule(pid, delay, Occurrence::LeafDue(id, self.scheduled + 1));
        if let Some(acting) = self.processes[pid].body.acting.get_mut(&id) {
            (acting.due, acting.conduct.result) = (due, result);
        }
    }

    pub(super) fn leaf_due(&mut self, pid: Pid, id: LeafId, number: u64) -> Option<Input> {
        let result =
            self.processes[pid].body.acting.get(&id).filter(|acting| acting.due.1 == number)?.conduct.result.clone();
        self.end_leaf(pid, id, Some(result.clone()));
        Some(Input::LeafEnded(id, result))
    }

    pub(super) fn cut_leaf(&mut self, pid: Pid, id: LeafId) {
        self.end_leaf(pid, id, None);
    }

    pub(super) fn cut_leaves(&mut self, pid: Pid) {
        while let Some(&id) = self.processes[pid].body.acting.keys().next() {
            self.cut_leaf(pid, id);
        }
    }

    fn end_leaf(&mut self, pid: Pid, id: LeafId, result: Option<LeafResult>) {
        let body = &mut self.processes[pid].body;
        let Some(Acting { act, conduct, after, .. }) = body.acting.remove(&id) else { return };
        match after {
            Some(after) if result == Some(LeafResult::Succeeded) => body.state = after,
            // One that is cut short has come a part of the straight way, and moved no load.
            Some(after) if !conduct.takes.is_zero() => {
                let part = (self.now - act.since).div_duration_f64(conduct.takes).min(1.0);
                body.state.position = act.before.position.zip(after.position).map(|(from, to)| from.toward(&to, part));
                body.state.battery = act.before.battery.zip(after.battery).map(|(from, to)| from + (to - from) * part);
                body.state.odometer += (after.odometer - act.before.odometer) * part;
            }
            _ => {}
        }
        self.note(pid, Happening::Ended(Box::new(act), result));
    }
}
