//! The invariants. The checkers see only what really happened: messages sent and leaves that acted.

use super::workload::ACTIONS;
use crate::world::{Act, Happening, Pid};
use agent_tk::delegation::{LeafId, LeafResult};
use agent_tk::{MissionRecord, MissionState, Uuid};
use agent_tk_proto::Message;
use agent_tk_proto::wire::Want;
use std::collections::{BTreeMap, BTreeSet};

/// A promise of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Invariant {
    /// A leaf that is not repeatable starts at most once without a `resolve`.
    AtMostOnce,
    /// A leaf starts only under its lot's latest grant, unless its policy is `finish` or it is a clean-up.
    OneGrant,
    /// A leaf starts only after those before it have succeeded, on whichever agent.
    Order,
    /// No resource of an agent has two holders.
    Resources,
    /// No shared lock has two holders.
    SharedLocks,
    /// An acknowledged mission is never lost.
    NeverLost,
    /// A mission ends once, its end is true to what happened, and a failure has a reason.
    Truthful,
    /// Once faults stop, every mission ends or is in doubt with a reason, and nothing is left in any journal.
    Converges,
}

/// A broken invariant.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// Which.
    pub invariant: Invariant,
    /// How.
    pub detail: String,
}

#[derive(Default)]
pub(super) struct Checkers {
    pub violations: Vec<Violation>,
    pub marks: BTreeMap<&'static str, u64>,
    /// For each mission, by the prefix of its labels, how often the operator has sent a `resolve`.
    pub resolves: BTreeMap<String, u32>,
    starts_by_key: BTreeMap<String, (u32, Pid)>,
    starts_by_label: BTreeMap<(String, String), u32>,
    grants: BTreeMap<(Uuid, u32), BTreeSet<u64>>,
    acting: BTreeMap<(Pid, LeafId), Act>,
    succeeded: BTreeSet<String>,
    states: BTreeMap<Uuid, MissionRecord>,
}

/// An action's repeatability, resources and need of the lift. A vehicle's leaves all take the default resource.
fn traits(act: &Act) -> (bool, &'static [&'static str], bool) {
    let name = act.execution.leaf.name();
    let known = ACTIONS
        .iter()
        .find(|(other, ..)| *other == name)
        .map(|&(_, repeatable, resources, lift)| (repeatable, resources, lift));
    known.unwrap_or((!matches!(name, "pick-up" | "drop-off"), &["default"], false))
}

fn label(act: &Act) -> &str {
    act.execution.leaf.label().unwrap_or_default()
}

impl Checkers {
    pub fn mark(&mut self, what: &'static str) {
        *self.marks.entry(what).or_default() += 1;
    }

    pub fn require(&mut self, holds: bool, invariant: Invariant, detail: impl FnOnce() -> String) {
        if !holds {
            self.violations.push(Violation { invariant, detail: detail() });
        }
    }

    fn resolves_of(&self, label: &str) -> u32 {
        label.split('-').next().and_then(|mission| self.resolves.get(mission)).copied().unwrap_or(0)
    }

    pub fn observe(&mut self, pid: Pid, happening: &Happening) {
        match happening {
            Happening::Sent(envelope) => self.sent(&envelope.message),
            Happening::Started(act) if act.execution.leaf.kind().is_action() => self.started(pid, act),
            Happening::Ended(act, result) => {
                self.acting.remove(&(pid, act.execution.id));
                if *result == Some(LeafResult::Succeeded) && act.execution.leaf.name() != "pick-up" {
                    self.succeeded.insert(label(act).into());
                }
            }
            Happening::Event(record) => self.told(record),
            Happening::Exited(Err(cause)) => {
                self.require(false, Invariant::Converges, || format!("process {pid} gave up: {cause}"))
            }
            _ => {}
        }
    }

    fn sent(&mut self, message: &Message) {
        match message {
            Message::Orders(orders) => {
                for order in orders.lots.iter().filter(|order| order.want() == Want::Run) {
                    self.grants
                        .entry((order.mission.parse().unwrap_or_default(), order.lot))
                        .or_default()
                        .insert(order.epoch);
                }
            }
            Message::Confirmation(answer) if answer.receipt.as_ref().is_some_and(|it| it.cost.is_some()) => {
                self.mark("award over its ceiling")
            }
            Message::Cancel(_) => self.mark("award withdrawn"),
            Message::Decline(decline) if decline.busy => self.mark("queue full"),
            _ => {}
        }
    }

    fn started(&mut self, pid: Pid, act: &Act) {
        let (leaf, id, name) = (&act.execution.leaf, act.execution.id, label(act));
        let ((repeatable, resources, lift), resolves, (lot, epoch)) = (traits(act), self.resolves_of(name), id.award());

        let (by_key, first) = self.starts_by_key.entry(act.execution.key.clone()).or_insert((0, pid));
        let by_label = self.starts_by_label.entry((name.into(), leaf.name().into())).or_default();
        (*by_key, *by_label) = (*by_key + 1, *by_label + 1);
        let (by_key, by_label, moved) = (*by_key, *by_label, *first != pid);
        let within = by_key <= 1 + resolves && by_label <= leaf.param::<u32>("rounds").unwrap_or(1) * (1 + resolves);
        self.require(repeatable || within, Invariant::AtMostOnce, || {
            format!("{name} started {by_key} times in one round, {by_label} in all")
        });
        if by_key > 1 {
            self.mark(if moved { "leaf run again elsewhere" } else { "leaf run again in place" });
        }

        let grants = self.grants.get(&(id.mission(), lot)).cloned().unwrap_or_default();
        let may_overrun = leaf.param("overruns").unwrap_or(false) || resolves > 0;
        self.require(grants.contains(&epoch), Invariant::OneGrant, || format!("{name} started with no grant"));
        self.require(grants.last() <= Some(&epoch) || may_overrun, Invariant::OneGrant, || {
            format!("{name} started after a later grant")
        });

        let mut before: Vec<String> = leaf.param("after").unwrap_or_default();
        before.retain(|other| !self.succeeded.contains(other));
        let picked_up =
            leaf.name() != "drop-off" || self.starts_by_label.contains_key(&(name.into(), "pick-up".into()));
        self.require(resolves > 0 || (before.is_empty() && picked_up), Invariant::Order, || {
            format!("{name} started before {before:?}")
        });

        for ((other_pid, _), other) in self.acting.clone() {
            let ((_, taken, in_lift), other_name) = (traits(&other), label(&other));
            let clash = other_pid == pid && taken.iter().any(|resource| resources.contains(resource));
            self.require(!clash, Invariant::Resources, || format!("{name} and {other_name} hold one resource"));
            let excused = self.resolves_of(other_name) + resolves > 0;
            self.require(!(lift && in_lift) || excused, Invariant::SharedLocks, || {
                format!("{name} and {other_name} are both in the lift")
            });
        }
        if leaf.name() == "dig" {
            self.mark("leaf subcontracted");
        }
        self.acting.insert((pid, id), act.clone());
    }

    fn told(&mut self, record: &MissionRecord) {
        let Some(old) = self.states.insert(record.id, record.clone()) else { return };
        self.require(
            !old.ended || old.state == MissionState::Rejected || old.state == record.state,
            Invariant::Truthful,
            || format!("mission {} was {} and is now {}", record.id, old.state, record.state),
        );
        match (old.state, record.state) {
            (old, new) if old == new => {}
            (_, MissionState::InDoubt) => self.mark("in doubt"),
            (MissionState::InDoubt, MissionState::Running) => self.mark("running again after doubt"),
            (_, MissionState::Stopping) => self.mark("stopping"),
            _ => {}
        }
        if record.message.contains("handed back") {
            self.mark("lot handed back");
        }
        if record.leaves.iter().any(|leaf| leaf.message.contains("shared lock")) {
            self.mark("waited for a shared lock");
        }
    }

    pub fn in_doubt(&self) -> impl Iterator<Item = Uuid> {
        self.states.values().filter(|record| record.state == MissionState::InDoubt).map(|record| record.id)
    }

    /// Checks a mission's last record against what really happened. `needed` are the leaves that success takes.
    pub fn ended(&mut self, record: &MissionRecord, needed: &[String]) {
        let missing: Vec<&String> =
            needed.iter().filter(|label| !self.succeeded.contains(*label) && self.resolves_of(label) == 0).collect();
        let (id, state) = (record.id, record.state);
        self.require(state != MissionState::Succeeded || missing.is_empty(), Invariant::Truthful, || {
            format!("mission {id} succeeded without {missing:?}")
        });
        self.require(state != MissionState::Failed || !record.message.is_empty(), Invariant::Truthful, || {
            format!("mission {id} failed with no reason")
        });
        self.mark(match state {
            MissionState::Succeeded if record.agents.len() > 1 => "succeeded on several agents",
            MissionState::Succeeded => "succeeded on one agent",
            MissionState::Cancelled => "cancelled",
            MissionState::Rejected => "rejected",
            _ => "failed",
        });
    }
}
