//! Gives a mission's tree the values that come while it runs: lists to its `for-each`s, items and findings to its
//! slots, and parameters to its late lots.
//!
//! A late lot rests as [`Life::Over`] until its turn comes. It is then opened as the next round of a loop is, gets its
//! parameters, and is auctioned. So an agent only ever sees plain lots.

use super::directory::Directory;
use super::items::{Anchor, Done, MAX_KEPT_BYTES, MAX_LISTED_BYTES, Note, keeper_of};
use super::lot::{Cue, Life, Lot};
use super::mission::{Call, Mission, Trace};
use super::progress::{conclude, failure_of, interpret};
use super::{auction, loads};
use crate::tst::internal::{Kind, NodeId, Places, Tree};
use crate::tst::{Invalid, Json, MAX_ITEMS, MAX_STARTS};
use crate::wire::clip;
use crate::{LeafState, MissionState};
use agent_tk_proto::wire::Ending;
use agent_tk_site::Site;
use std::collections::{BTreeMap, BTreeSet};
use std::{sync::Arc, time::Duration};

/// What is in hand for a mission's late lots. None of it has to outlive a restart.
#[derive(Default)]
pub(super) struct Late {
    /// Those whose turn has just come.
    pub cued: Vec<usize>,
    /// One is open that no auction has offered yet.
    pub is_eager: bool,
    /// Those that have failed an auction together, and each get one of their own.
    pub alone: BTreeSet<usize>,
    /// Those that wait for an agent that is away, with the age at which their patience runs out.
    gives_up: BTreeMap<usize, Duration>,
    /// Each of them has some known agent with its actions.
    pub is_vetted: bool,
    /// At least the bytes of the results in the traces.
    result_bytes: Option<usize>,
}

impl Mission {
    /// Lays to rest the late lots from `first` on, which are new.
    pub fn rest_late_lots(&mut self, first: usize) {
        for index in (first..self.lots.len()).filter(|_| self.split.reacts) {
            let is_late = self.split.lots[index].is_late;
            if is_late || matches!(self.lots[index].life(), Life::Over) {
                self.lots[index] = Lot::with(if is_late { Life::Over } else { Life::Open });
            }
        }
    }

    /// Whether it is new, and has yet to be checked against the known agents.
    pub fn needs_vetting(&self) -> bool {
        self.split.reacts && self.run.is_none() && !self.late.is_vetted
    }

    fn bind(&mut self, node: NodeId, params: Json) -> Result<(), Invalid> {
        Arc::make_mut(&mut self.head.tree).bind(node, params.clone())?;
        self.changes.bound.push((node, params));
        Ok(())
    }

    fn note_item(&mut self, note: Note) {
        self.items.note(note, &self.head.tree);
    }

    fn result_of(&self, leaf: NodeId) -> Option<Json> {
        self.traces.get(&leaf).filter(|trace| trace.state == LeafState::Succeeded)?.result.clone()
    }

    /// Keeps a leaf's result, unless the mission has its limit of them.
    pub fn keep_result(&mut self, leaf: NodeId, result: Json) {
        let count = || self.traces.values().filter_map(|trace| Some(trace.result.as_ref()?.text().len())).sum();
        let size = result.text().len();
        let kept = self.late.result_bytes.filter(|kept| kept + size <= MAX_KEPT_BYTES).unwrap_or_else(count);
        if kept + size > MAX_KEPT_BYTES {
            self.trace(leaf).message = not_kept();
        } else {
            self.late.result_bytes = Some(kept + size);
            self.trace(leaf).result = Some(result);
        }
    }

    /// Takes in a leaf's finding, unless it is known already.
    pub fn take_finding(&mut self, leaf: NodeId, finding: Json) {
        let keeper = keeper_of(&self.head.tree, leaf);
        if self.items.has_seen(keeper, &finding) {
            return;
        } else if self.items.has_room_for(&finding) {
            self.changes.leaves.insert(leaf);
            return self.note_item(Note::Found(leaf, finding));
        }
        let (what, mebibytes) = (self.describe_node(leaf), MAX_KEPT_BYTES >> 20);
        let why = format!("{what} has found more than a mission's limit of {MAX_ITEMS} findings or {mebibytes} MiB");
        if keeper != leaf {
            self.trace(keeper).message = why;
        } else if self.status.late.is_empty() {
            self.status.late = why;
        }
    }
}

fn not_kept() -> String {
    format!("its result is not kept: the mission has its limit of {} MiB", MAX_KEPT_BYTES >> 20)
}

/// Answers all that the mission's interpreter waits for. Returns whether a lot that is on offer has become another.
pub(super) fn serve(mission: &mut Mission, site: Option<&Site>, now: Duration) -> bool {
    let (mut is_stale, bound) = (false, mission.changes.bound.len());
    while mission.split.reacts && mission.end.is_none() {
        let calls = mission.calls.len();
        for lot in std::mem::take(&mut mission.late.cued) {
            is_stale |= mission.auction.as_ref().is_some_and(|auction| auction.covers(lot));
            if mission.lots[lot].is_open() && mission.lots[lot].cue == Cue::Now {
                prepare(mission, lot, site, now);
            }
        }
        // An item that has just ended is stopped, or passed over, before its slot takes the next.
        interpret(mission, now);
        for index in 0..mission.outline.asking.len() {
            let node = mission.outline.asking[index];
            if let Some(ending) = answer(mission, node, now) {
                mission.call(Call::Finish(node, ending, mission.age.at(now)));
                interpret(mission, now);
            }
        }
        if mission.calls.len() == calls && mission.late.cued.is_empty() {
            break;
        }
    }
    if mission.changes.bound.len() > bound {
        mission.outline = super::outline::Outline::of(&mission.head.tree, &mission.split);
    }
    is_stale
}

/// Gives a lot its parameters, or ends it if it needs no agent or cannot have them.
fn prepare(mission: &mut Mission, index: usize, site: Option<&Site>, now: Duration) {
    let root = mission.split.lots[index].node;
    if mission.head.tree.tests_value(root) {
        return match mission.head.tree.test_value(root, &|leaf| mission.result_of(leaf)) {
            Ok(None) => end(mission, (index, root), Ending::Succeeded, "", now),
            Ok(Some(why)) => end(mission, (index, root), Ending::Unmet, &why, now),
            Err(cause) => end(mission, (index, root), Ending::Failed, &cause.to_string(), now),
        };
    }
    for node in mission.split.lots[index].nodes(&mission.head.tree) {
        let (head, site) = (&mission.head, site.map(|site| site as &dyn Places));
        if head.tree[node].template.is_none() {
            continue;
        }
        let params = head.tree.params_for(node, &|leaf| mission.result_of(leaf), site, head.submitted);
        let bound = params.map_err(|it| it.to_string()).and_then(|it| mission.bind(node, it).map_err(String::from));
        if let Err(why) = bound {
            return end(mission, (index, node), Ending::Failed, &why, now);
        }
    }
    mission.late.is_eager = true;
    mission.late.gives_up.remove(&index);
}

/// Ends a lot that no agent has had, at `node`.
fn end(mission: &mut Mission, (index, node): (usize, NodeId), ending: Ending, why: &str, now: Duration) {
    let (age, why) = (Some(mission.age.at(now).as_secs_f64()), clip(why));
    let state = if ending == Ending::Succeeded { LeafState::Succeeded } else { LeafState::Failed };
    *mission.trace(node) = Trace { state, start: age, end: age, message: why.clone(), ..Trace::default() };
    let message = if why.is_empty() { why } else { format!("{} failed: {why}", mission.describe_node(node)) };
    conclude(mission, index, ending, message, now);
}

/// What a `for-each` or a slot is told, if it asks and there is an answer yet.
fn answer(mission: &mut Mission, node: NodeId, now: Duration) -> Option<Ending> {
    let run = mission.run.as_ref().filter(|run| run.asks(node) && mission.end.is_none())?;
    let (is_stopping, failure) = (run.is_stopping(node), run.failure_in(node));
    let Kind::Slot(item) = mission.head.tree[node].kind else {
        return Some(match mission.head.tree.items(node, &|leaf| mission.result_of(leaf)) {
            _ if is_stopping => Ending::Stopped,
            Ok(items) if !mission.items.has_room_for_list(&items) => {
                let why = format!("the mission has had its limit of {} MiB of lists", MAX_LISTED_BYTES >> 20);
                fail(mission, (node, node), &why)
            }
            Ok(items) => {
                mission.note_item(Note::Listed(node, items));
                Ending::Succeeded
            }
            Err(cause) => fail(mission, (node, node), &cause.to_string()),
        });
    };
    let keeper = mission.head.tree[node].parent?;
    if item.is_some() {
        let is_first = mission.traces.get(&keeper).is_none_or(|trace| trace.message.is_empty());
        if let Some(why) = failure.filter(|_| is_first).and_then(|outcome| failure_of(mission, outcome)) {
            mission.trace(keeper).message = why;
        }
        vacate(mission, node, now);
    }
    let (tree, run) = (&mission.head.tree, mission.run.as_ref()?);
    let searches = tree[keeper].children.iter().take_while(|&&child| tree[child].kind.is_leaf());
    match mission.items.next(keeper) {
        _ if is_stopping => Some(Ending::Stopped),
        Some(_) if mission.items.taken >= MAX_ITEMS || mission.items.done_leaves as u64 >= MAX_STARTS => {
            let why = format!("the mission has had its limit of {MAX_ITEMS} items, or of {MAX_STARTS} leaves for them");
            Some(fail(mission, (node, keeper), &why))
        }
        Some(item) => {
            mission.note_item(Note::Took(keeper));
            if let Err(cause) = mission.bind(node, Tree::slot_params(Some(item))) {
                return Some(fail(mission, (node, keeper), &format!("an item is {cause}")));
            }
            mission.changes.leaves.extend(mission.head.tree.leaves(node));
            Some(Ending::Succeeded)
        }
        None if searches.clone().any(|&search| run.is_active(search)) => None,
        None if mission.traces.get(&keeper).is_none_or(|trace| trace.message.is_empty()) => Some(Ending::Unmet),
        None => {
            mission.trace(node).message = std::mem::take(&mut mission.trace(keeper).message);
            Some(Ending::Failed)
        }
    }
}

/// Fails `node`, for a cause that is told of `blamed`.
fn fail(mission: &mut Mission, (node, blamed): (NodeId, NodeId), why: &str) -> Ending {
    mission.trace(node).message = clip(&format!("{} failed: {why}", mission.describe_node(blamed)));
    Ending::Failed
}

/// Keeps what became of a slot's item, and clears the slot for the next.
fn vacate(mission: &mut Mission, slot: NodeId, now: Duration) {
    let (nodes, lots) = (mission.head.tree.subtree(slot), mission.split.lots_under(&mission.head.tree, slot));
    let is_own = |group: usize| mission.split.roots[group].is_some_and(|root| nodes.contains(&root));
    let (mut leaves, mut bytes) = (Vec::new(), 0);
    for (node, mut leaf) in mission.head.tree.leaves(slot).filter_map(|it| Some((it, mission.whole_leaf(it, now)?))) {
        let size = mission.result_of(node).map_or(0, |result| result.text().len());
        if size > 0 && mission.items.done_bytes + bytes + size > MAX_KEPT_BYTES {
            leaf.result = None;
            leaf.message = not_kept();
        } else {
            bytes += size;
        }
        leaf.state = if leaf.state == LeafState::Pending { LeafState::Skipped } else { leaf.state };
        leaves.push(leaf);
    }
    let anchor = |index: usize| {
        let (lot, group) = (&mission.lots[index], mission.group(index));
        let traces = || mission.traces.range(mission.split.lots[index].nodes(&mission.head.tree)).map(|it| it.1);
        let is_firm = traces().any(|trace| !trace.ran.is_empty() || trace.done);
        let place = traces().rev().find_map(|trace| trace.end.zip(trace.place));
        let agent = lot.agent.clone().filter(|_| lot.ran);
        if is_own(group) { Some((group, None)) } else { Some((group, Some(Anchor { agent: agent?, is_firm, place }))) }
    };
    let mut handled = Vec::from_iter(loads::handled(mission).filter(|it| nodes.contains(&it.node)));
    handled.iter_mut().for_each(|it| it.group = it.group.filter(|&group| !is_own(group)));
    let net: f64 = handled.iter().map(|it| if it.is_drop { -it.amount } else { it.amount }).sum();
    if net.abs() < 1e-6 && handled.iter().filter(|it| it.is_drop).count() * 2 == handled.len() {
        handled.clear();
    }
    let simulated = mission.lots[lots.clone()].iter().any(|lot| lot.ran && lot.simulated);
    let anchors = lots.clone().filter_map(anchor).collect();
    mission.note_item(Note::Done(Box::new(Done { slot, leaves, bytes, simulated, handled, anchors })));
    for index in lots {
        debug_assert!(
            matches!(mission.lots[index].life(), Life::Over),
            "a slot is cleared while one of its lots lives"
        );
        *mission.lot(index) = Lot::with(Life::Over);
    }
    for node in nodes {
        if mission.traces.contains_key(&node) {
            *mission.trace(node) = Trace::default();
        }
        if matches!(mission.head.tree[node].kind, Kind::Slot(Some(_))) {
            // No parameters are always fit.
            let _ = mission.bind(node, Tree::slot_params(None));
        }
    }
}

/// Rejects a new mission with a late lot that no known agent could do, before anything of it has run.
pub(super) fn vet(mission: &mut Mission, directory: &Directory) {
    mission.late.is_vetted = true;
    let (tree, split) = (&mission.head.tree, &mission.split);
    let lacks_agent = |&lot: &usize| {
        let (node, pin) = (split.lots[lot].node, auction::required_agent(mission, mission.group(lot), directory));
        let mut peers = directory.peers().iter().filter(|(name, _)| pin.is_none_or(|pin| ***name == *pin));
        let needs_one = split.lots[lot].is_late && !tree.is_copy(node) && !tree.tests_value(node);
        needs_one && !peers.any(|(_, peer)| peer.is_in_team_of(mission) && peer.may_do(mission, lot))
    };
    let Some(lot) = (0..mission.lots.len()).find(lacks_agent).filter(|_| !mission.status.accepted) else { return };
    let tags = mission.tags_of(lot).map(|tag| format!("the tag {tag}"));
    let actions =
        Vec::from_iter(BTreeSet::from_iter(mission.actions_of(lot).map(String::from).chain(tags))).join(" and ");
    let cause = match auction::required_agent(mission, mission.group(lot), directory) {
        Some(name) if directory.peer(name).is_none() => format!("it is pinned to {name}, but no agent has that name"),
        Some(name) => format!("it is pinned to {name}, which lacks {actions}"),
        None if actions.is_empty() => "none is known".into(),
        None => format!("none that is known has {actions}"),
    };
    mission.end = Some((MissionState::Rejected, format!("no agent can take {}: {cause}", mission.describe(lot))));
}

/// What an auction of `lots` that has found no agent means for the late ones. Like a new mission, each fails at once
/// if nobody could ever do it, and after its patience if only an agent that `is_away` could.
pub(super) fn refused(mission: &mut Mission, lots: &[usize], is_away: bool, why: &str, now: Duration) {
    let (age, tree) = (mission.age.at(now), mission.head.tree.clone());
    let is_new = |&index: &usize| {
        let (lot, nodes) = (&mission.lots[index], mission.split.lots[index].nodes(&tree));
        let is_owed = mission.cleans_up(index) && nodes.clone().all(|node| tree[node].template.is_none());
        let has_begun = lot.former.is_some() || mission.traces.range(nodes).any(|(_, it)| it.start.is_some());
        mission.split.lots[index].is_late && lot.is_open() && !is_owed && !has_begun
    };
    let mut hopeless = Vec::from_iter(lots.iter().copied().filter(is_new));
    hopeless.retain(|&lot| !is_away || *mission.late.gives_up.entry(lot).or_insert(age + tree.patience()) <= age);
    match hopeless[..] {
        [lot] if lots.len() == 1 => {
            let first = mission.leaves_of(lot).next().unwrap_or(mission.split.lots[lot].node);
            mission.status.waiting.clear();
            mission.late.is_eager = true;
            end(mission, (lot, first), Ending::Failed, why, now);
        }
        _ => mission.late.alone.extend(hopeless),
    }
}
