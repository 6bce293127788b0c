//! A mission as users see it.

use super::loads;
use super::lot::{Doubt, Halt, Life, Lot};
use super::mission::{Mission, Trace};
use crate::tst::internal::{Kind, NodeId};
use crate::{Branch, LeafRecord, LeafState, MissionRecord, MissionState, Name, Unconfirmed};
use std::{collections::BTreeSet, time::Duration};

/// Seconds to the microsecond, so that JSON shows no arithmetic's noise.
pub(super) fn rounded(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

/// Sorts leaves as they stand in the tree, with a search's findings after it.
fn order_of(path: &str) -> Vec<u64> {
    path.split('/').filter_map(|step| if step == "on_found" { Some(u64::MAX) } else { step.parse().ok() }).collect()
}

impl Mission {
    pub fn state(&self) -> MissionState {
        let any = |test: fn(&Lot) -> bool| self.lots.iter().any(test);
        let stalled = any(Lot::is_open) && !any(Lot::is_granted);
        let is_stopping =
            |lot: &Lot| matches!(lot.life(), Life::Granted(it, halt) if *halt == Halt::Asked || it.news.is_stopping);
        match &self.end {
            Some((state, _)) => *state,
            None if any(Lot::is_in_doubt) => MissionState::InDoubt,
            None if self.status.cancelled || any(is_stopping) => MissionState::Stopping,
            None if self.status.paused => MissionState::Paused,
            None if self.run.is_none() || (stalled && !(self.status.started && self.status.waiting.is_empty())) => {
                MissionState::Pending
            }
            None if self.status.started => MissionState::Running,
            None => MissionState::Assigned,
        }
    }

    /// What a lot is waiting for.
    pub fn note(&self, lot: usize) -> &str {
        let locker = self.outline.locker_of(&self.head.tree, self.split.lots[lot].node);
        let for_locks = locker.and_then(|node| self.lock_notes.get(&node)?.as_deref()).filter(|note| !note.is_empty());
        for_locks.or(self.lots[lot].holder().map(|holder| holder.news.note.as_str())).unwrap_or_default()
    }

    /// The message, with what an operator has to know of the loads aboard.
    fn with_loads(&self, message: String, loads: &[loads::Aboard]) -> String {
        let is_stranded = |load: &&loads::Aboard| {
            let is_held = |lot: &Lot| lot.lessee().is_some_and(|holder| holder.agent == load.agent);
            match self.end {
                Some(_) => !load.is_off(self),
                None => !self.lots.iter().any(is_held) && self.lots.iter().any(|it| it.is_open() || it.is_in_doubt()),
            }
        };
        let Some(load) = loads.iter().take(8).find(is_stranded) else { return message };
        let (agent, load_at) = (&load.agent, "`resolve ID retry --load-at PLACE` says where it is");
        let fate = match self.end {
            Some(_) => format!("was left aboard {agent}: `agent-tk unload {agent}` says that it has been taken off"),
            None if load.is_off(self) => format!("was taken off {agent} by hand: {load_at}"),
            None => format!("is still aboard {agent}: it waits for that vehicle, unless {load_at}"),
        };
        let (joint, more) =
            (if message.is_empty() { "" } else { "; " }, if loads.len() > 1 { ", among others," } else { "" });
        format!("{message}{joint}{}{more} {fate}", load.record(self))
    }

    /// The latest pause, resume or cancel, while some agent that is at work has not said that it has it.
    fn unconfirmed(&self) -> Option<Unconfirmed> {
        let (is_cancelled, is_paused) = (self.status.cancelled, self.status.paused);
        let lacks_it = |lot: &&Lot| match (lot.holder().filter(|_| lot.is_out()), lot.halt()) {
            (Some(holder), Halt::No) => holder.news.paused_at.is_some() != is_paused,
            (Some(holder), Halt::Asked) => is_cancelled && !holder.news.is_stopping,
            _ => false,
        };
        let agents = BTreeSet::from_iter(self.lots.iter().filter(lacks_it).filter_map(|lot| lot.agent.clone()));
        let order = match (is_cancelled, is_paused) {
            (true, _) => "cancel",
            (_, true) => "pause",
            _ => "resume",
        };
        (!agents.is_empty() && self.end.is_none())
            .then(|| Unconfirmed { order: order.into(), agents: agents.into_iter().collect() })
    }

    /// The cause of its state, and what that state hides of an operator's order.
    fn message(&self, state: MissionState, unconfirmed: Option<&Unconfirmed>) -> String {
        let held = match state {
            MissionState::InDoubt if self.status.cancelled => "it is cancelled, and ends once that is settled",
            MissionState::InDoubt if self.status.paused => "it is paused",
            _ => "",
        };
        let unconfirmed = unconfirmed.map(|it| it.to_string()).unwrap_or_default();
        let cause = self.cause();
        let parts = [cause.as_str(), held, &unconfirmed];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ")
    }

    /// Whether a leaf of a lost lot is in doubt.
    pub fn is_doubted(&self, leaf: NodeId, doubt: &Doubt) -> bool {
        doubt.leaves.contains(&leaf) || self.traces.get(&leaf).is_some_and(|it| it.state == LeafState::Running)
    }

    fn cause(&self) -> String {
        let doubt = self.lots.iter().find(|lot| lot.is_in_doubt()).map(|lot| &lot.message);
        let waiting = self.lots.iter().any(|lot| lot.is_open()).then_some(&self.status.waiting);
        let silence = || {
            let agent = &self.lots.iter().filter_map(Lot::holder).find(|holder| holder.news.is_silent)?.agent;
            Some(format!("no word from {agent}, which keeps its work until its lease has run out"))
        };
        let overruled = Some(&self.status.overruled).filter(|why| !why.is_empty());
        let told = self.end.as_ref().map(|(_, message)| message).or(doubt).or(overruled).or(waiting);
        told.cloned().or_else(silence).unwrap_or_else(|| self.status.late.clone())
    }

    /// The lots that an agent holds or has done.
    fn involved(&self) -> impl Iterator<Item = &Lot> {
        self.lots.iter().filter(|lot| lot.ran || lot.holder().is_some() || self.dry_run)
    }

    pub fn agents(&self) -> Vec<Name> {
        let loaded = self.outline.handling.iter().filter_map(|leaf| self.traces.get(leaf)?.agent.as_ref());
        BTreeSet::from_iter(
            self.involved().filter_map(|lot| lot.agent.as_ref()).chain(loaded).chain(&self.items.agents),
        )
        .into_iter()
        .cloned()
        .collect()
    }

    /// The record without its leaves.
    pub fn summary(&self, now: Duration) -> MissionRecord {
        let root = &self.head.tree[0];
        let about = &self.head.about;
        let label = about.label.as_deref().or(root.label.as_deref());
        let name = label.unwrap_or(if self.head.goal.is_some() { "goal" } else { &root.name });
        let loads = loads::aboard(self);
        let (state, unconfirmed) = (self.state(), self.unconfirmed());
        let progress = self.progress(self.age.at(now).as_secs_f64());
        MissionRecord {
            id: self.head.id,
            name: name.into(),
            origin: about.origin.clone(),
            requester: None,
            by: about.by.clone(),
            reference: about.reference.clone(),
            orders: self.status.orders.clone(),
            state,
            ended: self.end.is_some(),
            message: self.with_loads(self.message(state, unconfirmed.as_ref()), &loads),
            paused: self.status.paused && self.end.is_none(),
            cancelled: self.status.cancelled && self.end.is_none(),
            unconfirmed,
            progress: progress.map(|(share, _)| rounded(share)),
            progress_per_s: progress.map(|(_, pace)| pace).filter(|pace| *pace > 0.0),
            overruled: !self.status.overruled.is_empty(),
            loads: loads.iter().filter(|load| !load.is_off(self)).map(|load| load.record(self)).collect(),
            questions: self.questions(now),
            amendments: Vec::new(),
            simulated: self.head.simulated || self.items.simulated || self.involved().any(|lot| lot.simulated),
            agents: self.agents(),
            offers: self.status.offers.clone(),
            declines: self.status.declines.clone(),
            leaves: Vec::new(),
            branches: Vec::new(),
            submitted_at: self.head.submitted.as_secs_f64(),
            elapsed_s: rounded(self.age.at(now).as_secs_f64()),
            due: self.due().map(|due| due.as_secs_f64()),
            late_s: self.late(self.age.at(now)).map(rounded),
            tree: None,
            written_tree: None,
        }
    }

    /// The record for a list. That has no leaves, so its message says what a running one waits for.
    pub fn entry(&self, now: Duration) -> MissionRecord {
        let mut entry = self.summary(now);
        let wait = |(index, lot): (usize, &Lot)| {
            let note = Some(self.note(index)).filter(|note| lot.is_granted() && !note.is_empty())?;
            Some(format!("{}: {note}", lot.agent.as_ref()?))
        };
        if entry.message.is_empty() && entry.state == MissionState::Running {
            entry.message = self.lots.iter().enumerate().find_map(wait).unwrap_or_default();
        }
        entry
    }

    pub fn record(&self, with_tree: bool, now: Duration) -> MissionRecord {
        let leaves = self.head.tree.leaves(0).filter_map(|leaf| self.whole_leaf(leaf, now));
        let mut leaves = Vec::from_iter(self.items.done_since(0).cloned().chain(leaves));
        if self.split.reacts {
            leaves.sort_by_cached_key(|leaf| order_of(&leaf.path));
        }
        let tree = &self.head.tree;
        let states = self.branch_states();
        let branch = |at: NodeId| Branch {
            path: tree.path(at),
            name: tree[at].name.clone(),
            label: tree[at].label.clone(),
            state: states[at],
        };
        let is_shown = |node| !matches!(tree[node].kind, Kind::Watch | Kind::Slot(_)) && !tree.is_vacant(node);
        // Only a goal whose searches count as cut can have had an amendment refused.
        let is_kept = |node| {
            let lots = &self.lots[self.split.lots_under(tree, node)];
            let around = self.lot_of(node).filter(|_| lots.is_empty()).map(|lot| &self.lots[lot]);
            !self.status.searches_cut || !lots.iter().chain(around).all(|lot| matches!(lot.life(), Life::Waived))
        };
        let branches = tree
            .subtree(0)
            .filter(|&node| !tree[node].kind.is_leaf() && is_shown(node) && is_kept(node))
            .map(branch)
            .collect();
        let amendments = self.head.amendments.clone();
        MissionRecord {
            leaves,
            branches,
            amendments,
            written_tree: with_tree.then(|| tree.to_value(0)),
            ..self.summary(now)
        }
    }

    /// What has changed since the last event, if anything has.
    pub fn event(&mut self, now: Duration) -> Option<MissionRecord> {
        let mut event = self.summary(now);
        let mut changed = std::mem::take(&mut self.changes.leaves);
        if event.ended {
            let unfinished = |leaf: &NodeId| self.traces.get(leaf).is_none_or(|trace| trace.end.is_none());
            changed.extend(self.head.tree.leaves(0).filter(unfinished));
        }
        let done = self.items.done_since(std::mem::replace(&mut self.changes.told_notes, self.items.notes.len()));
        event.leaves = done.cloned().chain(changed.into_iter().filter_map(|leaf| self.leaf(leaf, now))).collect();
        let told = Some((event.state, event.message.clone(), event.agents.clone()));
        (std::mem::replace(&mut self.changes.told, told) != self.changes.told || !event.leaves.is_empty())
            .then_some(event)
    }

    /// A leaf with its findings, which events leave out.
    pub fn whole_leaf(&self, node: NodeId, now: Duration) -> Option<LeafRecord> {
        let findings = self.items.findings.get(&node).into_iter().flatten().map(|it| it.clone().into()).collect();
        Some(LeafRecord { findings, ..self.leaf(node, now)? })
    }

    fn leaf(&self, node: NodeId, now: Duration) -> Option<LeafRecord> {
        let (tree, blank) = (&self.head.tree, Trace::default());
        let index = self.lot_of(node).filter(|_| !(self.split.reacts && tree.is_vacant(node)))?;
        let is_to_come = || self.split.lots[index].is_late && self.run.as_ref().is_none_or(|run| run.is_ahead(node));
        let (lot, trace) = (&self.lots[index], self.traces.get(&node).unwrap_or(&blank));
        let handed_over =
            self.end.as_ref().is_some_and(|(state, _)| matches!(state, MissionState::Assigned | MissionState::Pending));
        let (state, message) = match trace.state {
            _ if lot.doubt().is_some_and(|doubt| self.is_doubted(node, doubt)) => {
                (LeafState::InDoubt, lot.message.as_str())
            }
            LeafState::Pending if self.end.is_none() && matches!(lot.life(), Life::Over) && is_to_come() => {
                (LeafState::Pending, "")
            }
            LeafState::Pending if (self.end.is_some() || matches!(lot.life(), Life::Over)) && !handed_over => {
                (LeafState::Skipped, trace.message.as_str())
            }
            // Its agent was given up, and it will run again.
            LeafState::Running if lot.can_move() => (LeafState::Pending, self.note(index)),
            state @ (LeafState::Pending | LeafState::Running) => (state, self.note(index)),
            state => (state, trace.message.as_str()),
        };
        let is_paused = lot.holder().is_some_and(|holder| holder.news.paused_at.is_some());
        let earlier = trace.earlier.as_ref();
        let named = tree[node].motion().map(|motion| motion.points()).unwrap_or_default();
        let holder = || lot.agent.clone().filter(|_| lot.ran || lot.holder().is_some() || self.dry_run);
        (!matches!(lot.life(), Life::Waived) && !self.is_on_trial(index)).then(|| LeafRecord {
            path: tree.path(node),
            name: tree[node].name.clone(),
            label: tree[node].label.clone(),
            agent: trace.agent.clone().filter(|_| state != LeafState::Pending).or_else(holder),
            state,
            start_s: trace.start.map(rounded),
            end_s: trace.end.map(rounded),
            due: tree[node].limits.due.filter(|_| !self.is_return(index)).map(|due| due.as_secs_f64()),
            late_s: self.late_at(node, self.age.at(now)).map(rounded),
            planned_s: lot.planned.map(|span| span.map(rounded)),
            places: earlier.filter(|_| trace.shrunk_after.is_some()).map_or(named, |(_, whole)| whole).to_vec(),
            place: tree.place_name(node).map(|place| place.to_string()),
            findings: Vec::new(),
            found: self.items.findings.get(&node).map_or(0, Vec::len),
            paused: is_paused && state == LeafState::Running && tree[node].motion().is_some(),
            item: tree.item_of(node).map(Into::into),
            answered: trace.asked.as_ref().and_then(|asked| asked.answered()),
            result: trace.result.clone().map(Into::into),
            progress: trace.progress.filter(|_| state == LeafState::Running),
            message: earlier.filter(|_| message.is_empty()).map_or(message, |(said, _)| said).into(),
        })
    }
}
