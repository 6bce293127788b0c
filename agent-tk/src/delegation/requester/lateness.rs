//! How late a mission is, and what becomes of accepted lots whose time limits pass before they can start.

use super::lot::{Cue, Life};
use super::mission::Mission;
use super::progress::conclude;
use crate::MissionState;
use crate::tst::internal::NodeId;
use crate::tst::internal::run::TOLERANCE;
use crate::tst::internal::time::show;
use agent_tk_proto::wire::Ending;
use std::{sync::Arc, time::Duration};

impl Mission {
    /// Its earliest due time.
    pub fn due(&self) -> Option<Duration> {
        self.outline.dues.first().map(|(due, _)| *due)
    }

    /// The seconds by which its latest leaf is late, if it has a due time.
    pub fn late(&self, age: Duration) -> Option<f64> {
        let dues = self.outline.dues.iter().take_while(|(due, _)| *due < age);
        self.due().map(|_| dues.filter_map(|(_, leaf)| self.late_at(*leaf, age)).fold(self.items.late, f64::max))
    }

    /// The seconds by which a leaf has ended after its due time, or by which it is still undone. A branch that was not
    /// taken has none, and nor has a goal's journey home.
    pub fn late_at(&self, leaf: NodeId, age: Duration) -> Option<f64> {
        let due = self.head.tree[leaf].limits.due?;
        let lot = self.lot_of(leaf).filter(|&lot| !self.is_return(lot) && !self.head.tree.is_vacant(leaf))?;
        let is_owed = match &self.end {
            Some((state, _)) => matches!(state, MissionState::Failed | MissionState::Cancelled),
            None => !matches!(self.lots[lot].life(), Life::Over),
        };
        let end = self.traces.get(&leaf).and_then(|trace| trace.end).or(is_owed.then_some(age.as_secs_f64()))?;
        Some((end - due.as_secs_f64()).max(0.0))
    }

    /// Turns the deadlines of a mission that has been passed into due times. Returns whether it had any.
    pub fn soften(&mut self, now: Duration) -> bool {
        let softens = self.status.was_passed && self.head.tree.has_deadline();
        if softens {
            self.replace_tree(self.head.tree.softened(), now);
        }
        softens
    }

    /// The age past which a lot cannot start, and the name of that limit. A clean-up's window at its place is left to
    /// its adapter.
    fn last_start(&self, lot: usize) -> Option<(Duration, &'static str)> {
        // Every event asks this of every lot.
        if !self.outline.has_limits {
            return None;
        }
        let (tree, node) = (&self.head.tree, self.split.lots[lot].node);
        let window = tree.leaves(node).next().and_then(|leaf| tree[leaf].motion()?.stay.latest);
        let limits = [
            (tree[node].limits.latest, "`latest`"),
            (window.filter(|_| !self.cleans_up(lot)), "`latest`"),
            (tree[node].limits.deadline, "deadline"),
        ];
        limits.into_iter().filter_map(|(limit, name)| Some((limit?, name))).min()
    }

    pub fn cleans_up(&self, lot: usize) -> bool {
        let tree = &self.head.tree;
        let mut lineage = tree.lineage(self.split.lots[lot].node);
        lineage.any(|node| tree[node].parent.is_some_and(|above| tree[above].name == "finally" && node > above + 1))
    }

    /// Whether it is too late for a lot of an accepted mission to start.
    pub fn is_overdue(&self, lot: usize, age: Duration) -> bool {
        self.status.accepted && self.last_start(lot).is_some_and(|(limit, _)| age >= limit + TOLERANCE)
    }
}

/// Fails the overdue lots whose turn has come. Returns the age at which the next lot becomes overdue.
pub(super) fn expire(mission: &mut Mission, now: Duration) -> Option<Duration> {
    let (age, mut next) = (mission.age.at(now), None);
    for index in 0..mission.lots.len() {
        if !mission.lots[index].can_move() || !mission.status.accepted || mission.end.is_some() {
            continue;
        }
        let Some((limit, name)) = mission.last_start(index) else { continue };
        if !mission.is_overdue(index, age) {
            next = next.into_iter().chain([limit + TOLERANCE]).min();
            continue;
        }
        if mission.soften(now) {
            return expire(mission, now);
        }
        let cause = [mission.note(index), &mission.status.waiting].into_iter().find(|text| !text.is_empty());
        let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
        let message =
            format!("{} could not start before its {name} at {}{cause}", mission.describe(index), show(limit));
        if mission.run.is_none() {
            mission.end = Some((MissionState::Failed, message));
        } else if mission.cleans_up(index) {
            // A clean-up is owed however late it is, so no agent may decline it for that.
            mission.head.tree = Arc::new(mission.head.tree.unbounded(mission.split.lots[index].node));
            mission.changes.head = true;
            if mission.status.late.is_empty() {
                mission.status.late = message;
            }
        } else if mission.lots[index].cue != Cue::Later {
            conclude(mission, index, Ending::Failed, message, now);
        }
    }
    next
}

/// Fails a mission whose patience has run out. Returns the age at which it will.
pub(super) fn lose_patience(mission: &mut Mission, age: Duration) -> Option<Duration> {
    let gives_up = mission.status.gives_up.filter(|_| mission.end.is_none())?;
    if age >= gives_up {
        let message =
            format!("its patience of {} ran out, {}", show(mission.head.tree.patience()), mission.status.waiting);
        mission.end = Some((MissionState::Failed, message));
    }
    Some(gives_up)
}
