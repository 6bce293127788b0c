//! One lot at its agent. Its state is a fold over its log, so a restart rebuilds it by replaying the log.

use super::results::Excess;
use super::spans::Spans;
use crate::age::Age;
use crate::decision::{Estimate, Estimator, Needs};
use crate::journal::{self, Damaged, Entries};
use crate::locks::Claimant;
use crate::traffic::Aim;
use crate::tst::OnLeaseLoss;
use crate::tst::internal::run::{Cause, Outcome, Run, Step};
use crate::tst::internal::{Kind, NodeId, Split, Tree, time};
use crate::wire::{clip, to_point, to_position};
use crate::write::Write;
use crate::{Name, Platforms, Point, State};
use agent_tk_proto::wire::{Ending, Event, EventKind, Phase, Progress, Settled, Want};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::{cmp::Reverse, sync::Arc, time::Duration};
use uuid::Uuid;

/// One award of one lot. A plain requester's has epoch 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct LotId {
    pub mission: Uuid,
    pub lot: u32,
    pub epoch: u64,
}

/// The order of every queue. All agents agree on it, so waiting cannot form a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Rank {
    pub priority: Reverse<i32>,
    pub stamp: u64,
    /// A mission that passes another has that one's stamp, and a greater lead.
    #[serde(default, skip_serializing_if = "has_no_lead")]
    pub lead: Reverse<u64>,
    pub mission: Uuid,
    pub order: u32,
}

impl Rank {
    /// Behind every lot, and with another priority, behind every lot of that.
    pub const LAST: Self =
        Self { priority: Reverse(i32::MIN), stamp: u64::MAX, lead: Reverse(0), mission: Uuid::max(), order: u32::MAX };
}

fn has_no_lead(lead: &Reverse<u64>) -> bool {
    lead.0 == 0
}

/// What an award fixes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub id: LotId,
    pub requester: Name,
    pub path: String,
    pub tree: Arc<Tree>,
    pub rank: Rank,
    /// The mission's place among its requester's; 0 if the requester does not say.
    #[serde(default)]
    pub number: u64,
    pub round: u32,
    pub settled: Vec<Settled>,
    pub via: Vec<String>,
    /// `None` if its mission is the first of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<crate::family::Family>,
    /// The mission's age at the award.
    pub age: Duration,
    pub estimate: Estimate,
    /// The age before which the plan does not start it.
    pub planned: Duration,
    /// These five are as in the award.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub carries: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passes: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub locked: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tied: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps: bool,
}

/// One journal entry: the first holds the spec, and each holds the events since the last.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<Spec>,
    /// With the spec. The log is replayed on these, whatever adapters the agent has by then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    passed_down: Vec<NodeId>,
    events: Vec<Event>,
}

/// Where a leaf that the interpreter has started stands.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Stage {
    /// It waits for its resources, or for the lot to go on.
    #[default]
    Pending,
    /// It acts, since this age of the mission.
    Acting(Duration),
    /// It was acting at a crash or shutdown, and its adapter has yet to say what became of it.
    Interrupted { asked: bool },
    /// Its outcome is unknown, since this event of the log.
    Doubted(u32),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Active {
    pub stage: Stage,
    /// The interpreter wants it stopped.
    pub stop: bool,
    /// The adapter has it.
    pub live: bool,
    /// When the adapter was told to stop.
    pub told: Option<Duration>,
    /// How long it may act, and when that runs out.
    pub watchdog: Option<(Duration, Duration)>,
    pub hung: bool,
    /// It was passed down, and the team's mission is in doubt.
    pub doubted_below: bool,
    pub progress: Option<f64>,
    pub unswept: Option<[f64; 2]>,
    /// What acts is not yet the leaf, but the journey back to this place, where it is to happen.
    pub returning: Option<Point>,
    /// It waits for a vehicle that stays with another mission.
    pub is_held_up: bool,
    /// The charger that it has asked for, and whether it has been let in.
    pub charger: Option<(usize, bool)>,
    /// Where it waits to be taken by traffic, and what holds it up.
    pub aim: Option<Aim>,
    pub hindrance: Option<String>,
    /// Why its outcome is unknown, if not for a restart.
    pub unknown: Option<String>,
    /// Its result if it succeeds, and the finding that it has to fail for.
    pub result: Option<Result<crate::tst::Json, Excess>>,
    pub excess: Option<Excess>,
}

impl Active {
    /// Starts its time limit afresh, or suspends it while the leaf waits for others.
    pub fn watch(&mut self, runs: bool, now: Duration) {
        self.watchdog = self.watchdog.map(|(limit, _)| (limit, if runs { now + limit } else { Duration::MAX }));
    }
}

#[derive(Debug)]
pub(crate) struct Lot {
    pub spec: Spec,
    pub needs: Needs,
    /// The actions in it that are not repeatable.
    pub once: BTreeSet<String>,
    pub policy: OnLeaseLoss,
    pub age: Age,
    pub log: Vec<Event>,
    pub want: Want,
    pub serial: u64,
    pub lease_until: Duration,
    /// When it was reserved. A grant that answers an earlier tick belongs to an earlier life of this award.
    pub reserved_at: Duration,
    /// No order has come since the agent restarted, so even `finish` waits.
    pub unconfirmed: bool,
    pub ready: bool,
    /// As in its last order.
    pub is_stalled: bool,
    /// Where its mission has left the vehicle, if it has moved it.
    pub place: Option<Point>,
    /// It is the charging of an idle vehicle: it has no requester, and is not stored.
    pub(super) is_own: bool,
    /// The mission whose time limits it is too long to go before.
    pub(super) behind: Option<Uuid>,
    /// It only waits, and has given up its resources.
    pub(super) is_dormant: bool,
    /// The more urgent lot that it leaves its vehicle to.
    pub(super) gives_way: Option<super::precedence::Rival>,
    /// It takes its resources back without waiting for its next leaf, having lost them to a rival or in a restart.
    pub(super) reclaims: bool,
    /// As in its report.
    pub was_passed: bool,
    /// How much of the log the requester has stored, and how much has been sent.
    pub acked: usize,
    pub sent: usize,
    /// Its note in the last report, if that had it waiting for its turn.
    pub waited: Option<String>,
    /// Until when its last estimate is waited for.
    pub(super) checking: Option<Duration>,
    pub(super) paused: bool,
    /// The subtrees that go to the agent's team.
    pub(super) passed_down: Vec<NodeId>,
    /// The leaves that are named tasks.
    pub(super) named: Vec<NodeId>,
    pub(super) run: Option<Run>,
    pub(super) leaves: BTreeMap<NodeId, Active>,
    /// The leaf that has finished last, and how many vehicle leaves have.
    pub(super) finished: Option<NodeId>,
    pub(super) legs_done: usize,
    /// The state in which the vehicle leaf that acts now set off.
    pub(super) set_off: Option<State>,
    pub(super) spans: Spans,
    /// The cluster of shared locks that it is in the middle of.
    pub(super) engaged: Option<usize>,
    /// A leaf that is not repeatable has started, so the lot cannot be handed back.
    pub(super) committed: bool,
    /// It is a timed run that goes beside an equal one, and takes over that one's claims.
    pub(super) joined: bool,
    /// The outputs that another mission has made safe, and that not even its clean-up may switch on.
    pub(super) barred: BTreeSet<String>,
    /// The bytes of the results and findings in its log.
    pub(super) logged_bytes: usize,
    halt: Option<Event>,
    /// The adapters have been told of the halt.
    pub(super) halt_told: bool,
    /// How each row of safe states has gone so far, by its last leaf that has ended.
    put_off: BTreeMap<NodeId, Outcome>,
    entries: u32,
    stored: usize,
}

impl Lot {
    pub fn new(spec: Spec, platforms: &Platforms, leads: bool, now: Duration) -> Self {
        let tree = &spec.tree;
        let names = tree.leaves(0).filter(|&leaf| tree[leaf].kind.is_action()).map(|leaf| tree[leaf].name.as_str());
        let names: BTreeSet<&str> = names.collect();
        let actions = || names.iter().filter_map(|name| platforms.action(name));
        let once = names.iter().filter(|name| platforms.action(name).is_none_or(|action| !action.repeatable));
        let once: BTreeSet<String> = once.map(|name| name.to_string()).collect();
        let of_task = tree.subtree(0).filter_map(|node| tree[node].on_lease_loss).max();
        let by_default = if once.is_empty() { OnLeaseLoss::Hold } else { OnLeaseLoss::Finish };
        let passed_down = if leads { Estimator::foreign_parts(platforms, tree) } else { Vec::new() };
        let needs = Needs::of_tree(tree, platforms);
        Self {
            spans: if spec.locked { Spans::default() } else { Spans::of(tree, &needs, platforms, &passed_down) },
            needs,
            policy: of_task.or_else(|| actions().filter_map(|action| action.on_lease_loss).max()).unwrap_or(by_default),
            once,
            age: Age::new(spec.age, now),
            log: Vec::new(),
            want: if spec.id.epoch == 0 { Want::Run } else { Want::Wait },
            serial: 0,
            lease_until: if spec.id.epoch == 0 { Duration::MAX } else { Duration::ZERO },
            reserved_at: now,
            unconfirmed: false,
            ready: false,
            is_stalled: false,
            place: None,
            is_own: false,
            behind: None,
            is_dormant: false,
            gives_way: None,
            reclaims: false,
            was_passed: false,
            finished: None,
            legs_done: 0,
            set_off: None,
            engaged: None,
            acked: 0,
            sent: 0,
            waited: None,
            checking: None,
            paused: false,
            passed_down,
            named: Estimator::named_tasks(platforms, tree),
            run: None,
            leaves: BTreeMap::new(),
            committed: false,
            joined: false,
            barred: BTreeSet::new(),
            logged_bytes: 0,
            halt: None,
            halt_told: false,
            put_off: BTreeMap::new(),
            entries: 0,
            stored: 0,
            spec,
        }
    }

    /// Rebuilds a lot from its journal entries, in order.
    pub fn restore(entries: &Entries, platforms: &Platforms, leads: bool) -> Result<Self, Damaged> {
        let (mut read, now) = (journal::read::<Entry>(entries, "")?, Duration::ZERO);
        let damaged = |cause: &str| Damaged::new(&entries[0].0, cause);
        let mut spec = read[0].spec.take().ok_or_else(|| damaged("its first entry is missing"))?;
        spec.estimate
            .course
            .iter_mut()
            .for_each(|course| Arc::make_mut(course).restore(&spec.tree, platforms.travel().as_deref()));
        let mut lot = Self::new(spec, platforms, false, now);
        if leads {
            lot.passed_down = std::mem::take(&mut read[0].passed_down);
            lot.spans = if lot.spec.locked {
                lot.spans
            } else {
                Spans::of(&lot.spec.tree, &lot.needs, platforms, &lot.passed_down)
            };
        }
        for event in read.into_iter().flat_map(|entry| entry.events) {
            lot.spec.tree.get(event.node as usize).ok_or_else(|| damaged("an event names no node"))?;
            lot.age = Age::new(time::seconds(event.at), now);
            lot.apply(event);
        }
        for (&node, leaf) in &mut lot.leaves {
            if matches!(leaf.stage, Stage::Acting(_))
                && !matches!(lot.spec.tree[node].kind, Kind::Wait(_) | Kind::Ask(..))
            {
                leaf.stage = Stage::Interrupted { asked: false };
            }
        }
        (lot.entries, lot.stored, lot.unconfirmed) = (entries.len() as u32, lot.log.len(), !lot.is_plain());
        Ok(lot)
    }

    pub fn is_plain(&self) -> bool {
        self.spec.id.epoch == 0
    }

    pub(super) fn position(&self) -> (Rank, LotId) {
        (self.spec.rank, self.spec.id)
    }

    /// Its name to a lock keeper.
    pub(super) fn claimant(&self, charger: bool) -> Claimant {
        let LotId { mission, lot, epoch } = self.spec.id;
        Claimant { mission, lot, epoch, charger }
    }

    pub(super) fn needs_locks(&self) -> bool {
        !self.spans.is_empty()
    }

    pub fn has_begun(&self) -> bool {
        self.run.is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.log.last().is_some_and(|event| event.kind() == EventKind::Ended)
    }

    /// Whether a requester has given an order for it in this life.
    pub fn is_at_work(&self) -> bool {
        self.serial > 0
    }

    pub fn is_halted(&self) -> bool {
        self.halt.is_some()
    }

    pub fn phase(&self) -> Phase {
        match self.want {
            _ if self.has_ended() => Phase::Ended,
            _ if self.is_halted() || self.leaves.values().any(|leaf| leaf.stop) => Phase::Stopping,
            Want::Run | Want::Pause => Phase::Granted,
            _ if self.ready => Phase::Ready,
            _ => Phase::Queued,
        }
    }

    pub fn progress(&self) -> Vec<Progress> {
        let told = self.leaves.iter().filter(|(_, leaf)| leaf.progress.is_some() || leaf.unswept.is_some());
        let progress = |(&node, leaf): (&NodeId, &Active)| Progress {
            node: node as u32,
            fraction: leaf.progress.unwrap_or(0.0),
            unswept: leaf.unswept.into_iter().flatten().collect(),
        };
        told.map(progress).collect()
    }

    /// The same on every attempt at this round of the leaf, on any agent.
    pub fn key(&self, node: NodeId) -> String {
        let Spec { id, path, tree, round, .. } = &self.spec;
        let key = format!("{}{path}{}", id.mission, tree.path(node));
        match (*round, self.round(node)) {
            (0, 0) => key,
            (outer, inner) => format!("{key}#{outer}.{inner}"),
        }
    }

    pub(super) fn round(&self, node: NodeId) -> u32 {
        self.run.as_ref().map_or(0, |run| run.round(node))
    }

    pub(super) fn is_once(&self, node: NodeId) -> bool {
        self.passed_down.contains(&node) || self.once.contains(&self.spec.tree[node].name)
    }

    /// Whether a node runs as a mission of its own.
    pub(super) fn is_part(&self, node: NodeId) -> bool {
        self.passed_down.contains(&node) || self.named.contains(&node)
    }

    /// Whether the lot can do nothing but wait while this leaf runs.
    pub(super) fn is_others_turn(&self, node: NodeId) -> bool {
        self.is_part(node) || matches!(self.spec.tree[node].kind, Kind::WaitFor(..) | Kind::Ask(..))
    }

    /// Stops the lot. `ending` is how it then ends: stopped on orders, or returned if the agent gives up.
    pub fn halt(&mut self, ending: Ending, why: &str, now: Duration) {
        if !self.has_ended() && !self.is_halted() {
            self.record(if self.has_begun() { EventKind::Halted } else { EventKind::Ended }, 0, ending, why, now);
        }
    }

    /// Ends a lot that has not acted in this life, with no clean-up.
    pub fn disown(&mut self, now: Duration) {
        if self.unconfirmed && !self.has_ended() && !self.leaves.values().any(|leaf| leaf.live) {
            self.record(EventKind::Ended, 0, Ending::Stopped, "", now);
            self.leaves.clear();
        }
    }

    /// Stops the lot, and has its requester cancel the rest of its mission.
    pub fn overrule(&mut self, why: &str, now: Duration) {
        let logged = self.log.len();
        self.halt(Ending::Stopped, why, now);
        self.log[logged..].iter_mut().for_each(|event| event.overruled = true);
    }

    pub(super) fn record(&mut self, kind: EventKind, node: NodeId, ending: Ending, message: &str, now: Duration) {
        self.record_at(kind, (node, ending, message), None, now);
    }

    /// The same, with where the vehicle is for the mission.
    pub(super) fn record_at(
        &mut self,
        kind: EventKind,
        what: (NodeId, Ending, &str),
        place: Option<Point>,
        now: Duration,
    ) {
        self.record_with(kind, what, place, "", now);
    }

    /// The same, with a result or a finding as JSON.
    pub(super) fn record_with(
        &mut self,
        kind: EventKind,
        what: (NodeId, Ending, &str),
        place: Option<Point>,
        result: &str,
        now: Duration,
    ) {
        let (node, ending, message) = what;
        let (at, round) = (self.age.at(now).as_secs_f64(), self.round(node));
        self.apply(Event {
            kind: kind.into(),
            at,
            node: node as u32,
            round,
            ending: ending.into(),
            message: clip(message),
            result: result.into(),
            overruled: false,
            place: place.map(to_position),
            goes_on: kind == EventKind::Finished
                && matches!(ending, Ending::Succeeded | Ending::Failed)
                && self.has_safe_sequel(node),
        });
    }

    /// Whether a leaf and the next in its `seq` both ask for safe states. One device's silence must not leave the others on.
    fn has_safe_sequel(&self, node: NodeId) -> bool {
        let (tree, is_safe) = (&self.spec.tree, |node: NodeId| self.needs.secures.contains(&self.spec.tree[node].name));
        let next = || {
            let seq = tree[node].parent.filter(|&parent| matches!(tree[parent].kind, Kind::Seq))?;
            tree[seq].children.get(tree[node].index + 1).copied()
        };
        is_safe(node) && next().is_some_and(is_safe)
    }

    fn apply(&mut self, event: Event) {
        let (node, at) = (event.node as NodeId, time::seconds(event.at));
        let mut stage = None;
        self.logged_bytes += event.result.len();
        self.place = event.place.as_ref().and_then(to_point).or(self.place);
        match (event.kind(), &mut self.run) {
            (EventKind::Began, run) => {
                *run = Some(Run::start(self.spec.tree.clone(), Split::at(&self.passed_down), at))
            }
            (EventKind::Started, _) => {
                self.committed |= self.is_once(node);
                let gives_up = self.is_others_turn(node) && self.leaves.len() == 1;
                self.engaged = self.spans.needed_by(node).or(self.engaged.filter(|_| !gives_up));
                stage = Some(Stage::Acting(at));
            }
            (EventKind::Doubted, _) => stage = Some(Stage::Doubted(self.log.len() as u32)),
            (EventKind::Reset, _) => stage = Some(Stage::Pending),
            (EventKind::Finished, Some(run)) => {
                self.leaves.remove(&node);
                self.finished = Some(node);
                self.legs_done += usize::from(self.spec.tree[node].motion().is_some());
                let own = outcome(event.ending(), node);
                let earlier = node.checked_sub(1).and_then(|before| self.put_off.remove(&before));
                let worst = earlier.filter(|it| *it != Outcome::Succeeded && own != Outcome::Stopped).unwrap_or(own);
                if event.goes_on {
                    self.put_off.insert(node, worst);
                }
                run.finish(node, if event.goes_on { Outcome::Succeeded } else { worst }, at);
            }
            (EventKind::Woke, Some(run)) => run.wake(at.max(run.next_timer().unwrap_or_default())),
            (EventKind::Halted, Some(run)) => {
                run.stop(at);
                self.halt = Some(event.clone());
            }
            _ => {}
        }
        if let (Some(stage), Some(leaf)) = (stage, self.leaves.get_mut(&node)) {
            leaf.stage = stage;
        }
        self.log.push(event);
        while let Some(step) = self.run.as_mut().and_then(Run::step) {
            match step {
                Step::Start(node) => drop(self.leaves.insert(node, Active::default())),
                Step::Stop(node) => self.leaves.get_mut(&node).into_iter().for_each(|leaf| leaf.stop = true),
                Step::Skip(_) => {}
            }
        }
    }

    /// Ends the lot if its tree has ended, and returns whether it did.
    pub(super) fn conclude(&mut self, now: Duration) -> bool {
        let Some(outcome) = self.run.as_ref().and_then(Run::outcome).filter(|_| !self.has_ended()) else {
            return false;
        };
        let (ending, message) = match (outcome, &self.halt) {
            (Outcome::Succeeded, _) => (Ending::Succeeded, String::new()),
            (Outcome::Failed(node, cause), _) => {
                let last =
                    self.log.iter().rfind(|event| event.kind() == EventKind::Finished && event.node as NodeId == node);
                let message =
                    explain(&self.spec.tree, &self.spec.path, node, cause, last.map_or("", |event| &event.message));
                (if cause == Cause::Unmet { Ending::Unmet } else { Ending::Failed }, message)
            }
            (Outcome::Stopped, Some(halt)) if halt.ending() == Ending::Returned && self.committed => {
                (Ending::Failed, halt.message.clone())
            }
            (Outcome::Stopped, Some(halt)) => (halt.ending(), halt.message.clone()),
            (Outcome::Stopped, None) => (Ending::Failed, "a leaf stopped without being told to".into()),
        };
        self.record(EventKind::Ended, 0, ending, &message, now);
        true
    }

    /// Adds what is new to the journal.
    pub fn store(&mut self, writes: &mut Vec<Write>) {
        if self.entries == 0 || self.stored < self.log.len() {
            let entry = Entry {
                spec: (self.entries == 0).then(|| self.spec.clone()),
                passed_down: if self.entries == 0 { self.passed_down.clone() } else { Vec::new() },
                events: self.log[self.stored..].to_vec(),
            };
            writes.push(Write::put(self.entry_key(self.entries), &entry));
            (self.entries, self.stored) = (self.entries + 1, self.log.len());
        }
    }

    pub fn erase(&self, writes: &mut Vec<Write>) {
        writes.extend((0..self.entries).map(|entry| Write::delete(self.entry_key(entry))));
    }

    /// The stamp comes first so that new entries are neighbours in the store.
    fn entry_key(&self, entry: u32) -> String {
        let LotId { mission, lot, epoch } = self.spec.id;
        format!("{}{:012x}.{}.{lot}.{epoch:x}/{entry:06x}", journal::LOTS, self.spec.rank.stamp, mission.simple())
    }
}

/// An ending on the wire as the interpreter's outcome for `node`.
pub(crate) fn outcome(ending: Ending, node: NodeId) -> Outcome {
    match ending {
        Ending::Succeeded => Outcome::Succeeded,
        Ending::Stopped => Outcome::Stopped,
        Ending::Unmet => Outcome::Failed(node, Cause::Unmet),
        Ending::Failed | Ending::None | Ending::Returned => Outcome::Failed(node, Cause::Leaf),
    }
}

/// Why a tree failed, given what its failed leaf said.
pub(crate) fn explain(tree: &Tree, prefix: &str, node: NodeId, cause: Cause, said: &str) -> String {
    let what = tree.describe(node, prefix);
    match (cause, &tree[node].kind) {
        (Cause::TimedOut, Kind::Timeout(limit)) => format!("{what} ran out after {}", time::show(*limit)),
        (Cause::TooLate, _) => {
            format!("{what} missed its `latest` start at {}", time::show(tree[node].limits.latest.unwrap_or_default()))
        }
        _ if said.is_empty() => format!("{what} failed"),
        _ => format!("{what} failed: {said}"),
    }
}
