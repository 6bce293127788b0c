//! One mission at its requester.

use super::auction::Auction;
use super::backlog::Held;
use super::leases::Notice;
use super::lot::{Change, Lot};
use super::outline::Outline;
use super::waiting::Wait;
use crate::age::Age;
use crate::delegation::Ticket;
use crate::tst::Point;
use crate::tst::internal::run::Run;
use crate::tst::internal::time::MAX_DURATION;
use crate::tst::internal::{Goal, NodeId, Split, Tree};
use crate::{Decline, LeafState, MissionState, Name, Offer};
use agent_tk_proto::wire::{Ending, Settled};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::{cmp::Reverse, sync::Arc, time::Duration};
use uuid::Uuid;

/// What is fixed at submission. Only the tree changes: a goal's searches are cut, its journeys home and amendments added, a
/// search shrinks to what a lost agent has left of it, and a pick-up moves to where an operator says that its load is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Head {
    pub id: Uuid,
    /// Orders missions by submission.
    pub number: u64,
    pub fingerprint: Uuid,
    pub tree: Arc<Tree>,
    pub goal: Option<Goal>,
    /// The time since 1970.
    pub submitted: Duration,
    #[serde(default)]
    pub about: crate::origin::About,
    pub team: Option<Name>,
    pub via: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<crate::family::Family>,
    /// Only simulated agents may take it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    /// The digests of the amendments that it has taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub amendments: Vec<Uuid>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    /// It is stored, and will be seen through.
    pub accepted: bool,
    pub stamp: Option<u64>,
    /// If it has passed a mission: how far it is ahead of that one, whose stamp it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead: Option<u64>,
    /// Work of a higher priority has gone ahead of it, so a deadline that it cannot keep counts as a due time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_passed: bool,
    pub paused: bool,
    pub cancelled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub orders: Vec<crate::OrderRecord>,
    /// The request for a safe state that cancelled it, if one did.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub overruled: String,
    /// While it waits for an agent that is away: the age at which its patience runs out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gives_up: Option<Duration>,
    /// It has been in the backlog instead of a queue, and so waits for a lost agent as queued work does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_held: bool,
    /// It is a team's part of which nobody above will hear again, so its doubts count as failures.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
    /// Some leaf has started.
    pub started: bool,
    pub searches_cut: bool,
    /// Why some lot has no agent.
    pub waiting: String,
    /// The first limit that was passed while it ran.
    pub late: String,
    pub offers: Vec<Offer>,
    pub declines: Vec<Decline>,
    /// Where each agent was when a goal that returns first used it.
    pub homes: BTreeMap<Name, Option<Point>>,
    pub next_order: u32,
    /// How many questions it has asked of people.
    #[serde(skip_serializing_if = "crate::mission::is_zero")]
    pub questions: u32,
    /// The amendment that is being planned, and the first node of one whose searches have yet to be cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<super::amending::Trial>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncut_from: Option<NodeId>,
    /// The shared locks that it has asked for itself, by the node that spans agents.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub locks: BTreeMap<NodeId, BTreeSet<String>>,
}

/// What is known of one leaf.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trace {
    pub state: LeafState,
    pub start: Option<f64>,
    pub end: Option<f64>,
    pub message: String,
    /// If it is not repeatable: its rounds that have run, as first, last and whether they succeeded.
    pub ran: Vec<(u32, u32, bool)>,
    /// An operator has said that every other round is done.
    pub done: bool,
    /// Who started it. Its lot may have gone to another agent since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Name>,
    /// Where it left the vehicle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Point>,
    /// For a search: the band that is left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unswept: Option<[f64; 2]>,
    /// The epoch of the last award whose agent has had the area before it shrank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shrunk_after: Option<u64>,
    /// If another agent has done part of it: who and what, and for a search the whole area.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<(String, Vec<Point>)>,
    /// For a pick-up: an operator has taken its load off the vehicle.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unloaded: bool,
    /// For a leaf that waits for a person: its question, and the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Box<super::questions::Asked>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<crate::tst::Json>,
    /// For a control node inside a lot: what its agent has said of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<LeafState>,
    #[serde(skip)]
    pub progress: Option<f64>,
}

/// A call to the mission's interpreter, with the mission's age. Replaying them restores it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Call {
    Start(Duration),
    Finish(NodeId, Ending, Duration),
    Wake(Duration),
    Stop(Duration),
}

/// When a request is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Until {
    Now,
    Accepted,
    /// The amendment on trial is taken or refused.
    Amended,
    Finished,
}

/// A mission's place in any line at the requester.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    priority: Reverse<i32>,
    number: u64,
    pub id: Uuid,
}

impl Turn {
    pub fn priority(&self) -> i32 {
        self.priority.0
    }
}

/// What has changed since the mission was last stored and told of.
#[derive(Default)]
pub(super) struct Changes {
    pub head: bool,
    pub lots: BTreeSet<usize>,
    pub traces: BTreeSet<NodeId>,
    /// Leaves to put in the next event.
    pub leaves: BTreeSet<NodeId>,
    pub stored_status: Option<Status>,
    pub stored_calls: usize,
    /// The parameters that nodes have been given.
    pub bound: Vec<(NodeId, crate::tst::Json)>,
    /// How many notes on items are stored, and how many were in an event.
    pub stored_notes: usize,
    pub told_notes: usize,
    pub entries: u32,
    pub told: Option<(MissionState, String, Vec<Name>)>,
}

pub(super) struct Mission {
    pub head: Head,
    pub status: Status,
    pub split: Arc<Split>,
    pub outline: Outline,
    pub lots: Vec<Lot>,
    pub traces: BTreeMap<NodeId, Trace>,
    pub calls: Vec<Call>,
    pub items: super::items::Items,
    pub late: super::reacting::Late,
    /// Present from the moment that every lot has first had a confirmed agent.
    pub run: Option<Run>,
    pub age: Age,
    pub end: Option<(MissionState, String)>,
    pub dry_run: bool,
    pub auction: Option<Auction>,
    /// The next auction covers the reserved lots too.
    pub replan: bool,
    /// When it gets its next auction even if nothing changes, and what else it waits for.
    pub retry_at: Duration,
    pub wait: Option<Arc<Wait>>,
    /// Some agent that it was refused by has made room during its auction.
    pub has_missed_room: bool,
    pub retry_delay: Duration,
    /// Present while it is in the backlog, and during the auction that may take it from there.
    pub held: Option<Held>,
    /// For a single goal: the agents that have its actions and cannot do it, and the one that its next auction is for.
    pub unable: BTreeSet<Name>,
    pub called: Option<Name>,
    /// A later tree must not pass it, so it is not to be held.
    pub keeps_turn: bool,
    /// When its queued lots may next be offered to others, and how long it waits after that.
    pub review: (Duration, Duration),
    /// Something has happened that the last settling has not allowed for.
    pub is_unsettled: bool,
    /// For each node that locks across lots: what it waits for, or `None` once it has its locks.
    pub lock_notes: BTreeMap<NodeId, Option<String>>,
    /// What the leases have yet to hear.
    pub notices: Vec<Notice>,
    pub waiters: Vec<(Ticket, Until)>,
    pub changes: Changes,
}

/// A value for [`Lot::planned`], within what can be stored.
pub(super) fn span(start: f64, end: f64) -> Option<[f64; 2]> {
    Some([start, end].map(|time| time.max(0.0).min(MAX_DURATION.as_secs_f64())))
}

impl Mission {
    pub fn new(head: Head, age: Age) -> Self {
        let split = Arc::new(Split::of(&head.tree, head.goal.is_some()));
        let changes = Changes { head: true, leaves: head.tree.leaves(0).collect(), ..Changes::default() };
        let mut mission = Self {
            items: Default::default(),
            late: Default::default(),
            status: Status::default(),
            outline: Outline::of(&head.tree, &split),
            lots: vec![Lot::default(); split.lots.len()],
            head,
            split,
            traces: BTreeMap::new(),
            calls: Vec::new(),
            run: None,
            age,
            end: None,
            dry_run: false,
            auction: None,
            replan: false,
            retry_at: Duration::ZERO,
            wait: None,
            has_missed_room: false,
            retry_delay: Duration::ZERO,
            held: None,
            unable: BTreeSet::new(),
            called: None,
            keeps_turn: false,
            review: (Duration::ZERO, Duration::ZERO),
            is_unsettled: false,
            lock_notes: BTreeMap::new(),
            notices: Vec::new(),
            waiters: Vec::new(),
            changes,
        };
        mission.rest_late_lots(0);
        mission
    }

    /// Changes a lot's life, and notes what the leases and the next event need to know of that.
    pub fn apply(&mut self, index: usize, change: Change) {
        let (id, lot) = (self.head.id, &mut self.lots[index]);
        let (was, lessee) = (lot.life().name(), lot.lessee().map(|holder| (holder.link(), holder.epoch)));
        // A release could stop an agent that comes back in time to keep the lot.
        let is_released = !matches!(change, Change::Silenced(_) | Change::Restarted(_));
        if let Err(impossible) = lot.apply(change) {
            debug_assert!(false, "{impossible}");
            return tracing::error!(mission = %id, lot = index, "{impossible}");
        }
        tracing::debug!(mission = %id, lot = index, agent = lot.agent.as_deref(), "{was} to {}", lot.life().name());
        let (node, now) = (self.split.lots[index].node, lot.lessee());
        if lessee != now.map(|holder| (holder.link(), holder.epoch)) {
            let ended = lessee.map(|(link, epoch)| Notice::Ended {
                lot: index,
                link,
                release: is_released.then_some((node, epoch)),
            });
            self.notices.extend(ended);
            self.notices.extend(now.map(|holder| Notice::Began {
                lot: index,
                link: holder.link(),
                lease: holder.lease,
            }));
            self.retell(index);
        }
        self.changes.lots.insert(index);
        self.is_unsettled = true;
    }

    /// Sends a lot's holder its order with the next batch.
    pub fn tell(&mut self, lot: usize) {
        self.notices.extend(self.lots[lot].lessee().map(|holder| Notice::Tell { lot, link: holder.link() }));
    }

    pub fn turn(&self) -> Turn {
        Turn { priority: Reverse(self.head.tree.priority()), number: self.head.number, id: self.head.id }
    }

    /// Whether the planner shares it out. Otherwise the best single offer wins.
    pub fn is_planned(&self) -> bool {
        let needs_planner = |goal: &Goal| goal.returns || goal.minimize != Default::default() || self.has_searches();
        self.lots.len() > 1 || self.split.reacts || self.head.goal.as_ref().is_some_and(needs_planner)
    }

    pub fn has_searches(&self) -> bool {
        self.head.goal.is_some() && self.split.lots.iter().any(|lot| self.is_search(lot.node))
    }

    /// Whether a node of a goal's tree is one of its searches, and not part of a `do` or an `on_found`.
    pub fn is_search(&self, node: NodeId) -> bool {
        let tree = &self.head.tree;
        tree[node].name == "search-area" && tree[super::items::keeper_of(tree, node)].parent == Some(0)
    }

    /// Whether a lot is a goal's journey home, which follows the plan instead of being part of it.
    pub fn is_return(&self, lot: usize) -> bool {
        let root = &self.head.tree[self.split.lots[lot].node];
        self.head.goal.is_some() && root.name == "go-home" && root.parent == Some(0)
    }

    /// Takes a new tree. Once the mission runs, it has the same nodes, and only a goal's may have more at its end.
    pub fn replace_tree(&mut self, tree: Tree, now: Duration) {
        debug_assert!(self.run.is_none() || tree.len() >= self.head.tree.len());
        self.head.tree = Arc::new(tree);
        self.split = Arc::new(Split::of(&self.head.tree, self.head.goal.is_some()));
        self.outline = Outline::of(&self.head.tree, &self.split);
        // Before the run, cutting a search moves the lots behind it.
        let first_new = if self.run.is_some() { self.lots.len() } else { 0 };
        self.lots.resize(self.split.lots.len(), Lot::default());
        self.rest_late_lots(first_new);
        self.changes.lots.extend((first_new..self.lots.len()).filter(|_| self.split.reacts));
        self.changes.head = true;
        self.changes.leaves = self.head.tree.leaves(0).collect();
        if let Some(run) = self.run.as_mut().filter(|_| self.head.goal.is_some()) {
            run.grow(self.head.tree.clone(), Some(self.split.clone()), self.age.at(now));
        }
    }

    /// A lot whose stored state is about to change.
    pub fn lot(&mut self, lot: usize) -> &mut Lot {
        self.changes.lots.insert(lot);
        &mut self.lots[lot]
    }

    /// The lot that a leaf is part of.
    pub fn lot_of(&self, leaf: NodeId) -> Option<usize> {
        self.split.lots.partition_point(|lot| lot.node <= leaf).checked_sub(1)
    }

    pub fn group(&self, lot: usize) -> usize {
        self.split.lots[lot].group
    }

    /// How long to wait before the next auction: not at all the first time, then longer and longer.
    pub fn back_off(&mut self, settings: &super::Settings) -> Duration {
        let longer = (self.retry_delay * 2).max(settings.offer_window).min(settings.lease.max(settings.offer_window));
        std::mem::replace(&mut self.retry_delay, longer)
    }

    pub fn trace(&mut self, node: NodeId) -> &mut Trace {
        self.changes.traces.insert(node);
        self.changes.leaves.extend(self.head.tree[node].kind.is_leaf().then_some(node));
        self.traces.entry(node).or_default()
    }

    /// Whether it has claimed shared locks or has a load aboard, for which others may be waiting.
    pub fn holds_others_up(&self) -> bool {
        !self.status.locks.is_empty() || !super::loads::aboard(self).is_empty()
    }

    pub fn leaves_of(&self, lot: usize) -> impl Iterator<Item = NodeId> + '_ {
        self.split.lots[lot].nodes(&self.head.tree).filter(|&node| self.head.tree[node].kind.is_leaf())
    }

    /// The names of a lot's actions.
    pub fn actions_of(&self, lot: usize) -> impl Iterator<Item = &str> {
        let tree = &self.head.tree;
        self.leaves_of(lot).filter(|&leaf| tree[leaf].kind.is_action()).map(|leaf| tree[leaf].name.as_str())
    }

    /// The tags that a lot's agent must have. One may come more than once.
    pub fn tags_of(&self, lot: usize) -> impl Iterator<Item = &str> {
        let (tree, lot) = (&self.head.tree, &self.split.lots[lot]);
        tree.lineage(lot.node).skip(1).chain(lot.nodes(tree)).flat_map(|node| &tree[node].requires).map(String::as_str)
    }

    /// Puts a lot's leaves that have not ended in the next event.
    pub fn retell(&mut self, lot: usize) {
        let is_open = |leaf: &NodeId| self.traces.get(leaf).is_none_or(|trace| trace.end.is_none());
        let leaves: Vec<NodeId> = self.leaves_of(lot).filter(is_open).collect();
        self.changes.leaves.extend(leaves);
    }

    pub fn describe(&self, lot: usize) -> String {
        self.describe_node(self.split.lots[lot].node)
    }

    /// A goal's author wrote no tree, so its leaves go by their labels alone.
    pub fn describe_node(&self, node: NodeId) -> String {
        match &self.head.tree[node].label {
            Some(label) if self.head.goal.is_some() && !self.head.tree.is_in_slot(node) => {
                format!("{} \"{label}\"", self.head.tree[node].name)
            }
            _ => self.head.tree.describe(node, ""),
        }
    }

    /// The runs of a lot's leaves that a new holder must not repeat.
    pub fn settled(&self, lot: usize) -> Vec<Settled> {
        let nodes = self.split.lots[lot].nodes(&self.head.tree);
        let of_leaf = |(&node, trace): (&NodeId, &Trace)| {
            let node = (node - nodes.start) as u32;
            let rounds = trace
                .ran
                .iter()
                .flat_map(|&(first, last, succeeded)| (first..=last).map(move |round| (Some(round), succeeded)));
            rounds
                .chain(trace.done.then_some((None, true)))
                .map(|(round, succeeded)| Settled { node, round, succeeded })
                .collect::<Vec<_>>()
        };
        self.traces.range(nodes.clone()).flat_map(of_leaf).collect()
    }

    /// Stops it, unless it is stopping already. `overruled` is empty if an operator asks.
    pub fn cancel(&mut self, overruled: &str, now: Duration) {
        if !std::mem::replace(&mut self.status.cancelled, true) {
            self.status.overruled = overruled.into();
            if self.run.is_some() {
                self.call(Call::Stop(self.age.at(now)));
            }
        }
        // Its clean-up has to run.
        self.status.paused = false;
    }

    pub fn call(&mut self, call: Call) {
        self.calls.push(call);
        match (call, &mut self.run) {
            (Call::Start(age), run) => *run = Some(Run::start(self.head.tree.clone(), Some(self.split.clone()), age)),
            (Call::Finish(node, ending, age), Some(run)) => {
                run.finish(node, crate::execution::outcome(ending, node), age)
            }
            (Call::Wake(age), Some(run)) => run.wake(age),
            (Call::Stop(age), Some(run)) => run.stop(age),
            (_, None) => {}
        }
    }
}
