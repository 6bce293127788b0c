//! A leaf that names no place happens where its mission has left the vehicle.
//!
//! Two things see to that. While such a leaf is next, the vehicle stays: other missions that would move it wait. And if
//! it has been moved all the same, by a restart, by traffic or by work that could not wait, it first goes back.

use super::line::Position;
use super::lot::{Lot, LotId, Rank, Stage};
use crate::Point;
use crate::decision::relies_on_place;
use crate::tst::{self, Leaf};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use uuid::Uuid;

/// A vehicle this close to its place is there.
const NEAR: f64 = 0.1;

/// Where a mission has left the vehicle, which no leaf has moved since.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stand {
    pub mission: Uuid,
    pub place: Point,
    pub since: Duration,
    /// Traffic has moved it out of another's way.
    pub has_made_way: bool,
}

impl Stand {
    pub fn new(mission: Uuid, place: Point, since: Duration) -> Self {
        Self { mission, place, since, has_made_way: false }
    }

    /// Whether the vehicle has stood at this place all along.
    pub fn is_at(&self, place: Option<Point>) -> bool {
        Some(self.place) == place && !self.has_made_way
    }

    /// The rank of its mission, if that keeps the vehicle there. `begun` spares a walk through all of a long mission.
    pub fn held(&self, lots: &BTreeMap<LotId, Lot>, begun: &BTreeSet<Position>, now: Duration) -> Option<Rank> {
        let (first, last) = (
            LotId { mission: self.mission, lot: 0, epoch: 0 },
            LotId { mission: self.mission, lot: u32::MAX, epoch: u64::MAX },
        );
        // A goal's lots run in any order, so the one under way need not be the first.
        let begun = begun.iter().filter(|(_, id)| id.mission == self.mission).filter_map(|(_, id)| lots.get(id));
        let under_way = begun.filter_map(reliance).find(|(_, relies)| *relies);
        let (lot, relies) = under_way.or_else(|| lots.range(first..=last).find_map(|(_, lot)| reliance(lot)))?;
        // Nobody knows how long an operator or a silent requester will take. And the agent that a stalled mission waits
        // for may have no room until this vehicle has done other work.
        let is_in_doubt = lot.leaves.values().any(|leaf| matches!(leaf.stage, Stage::Doubted(_)));
        (relies && !is_in_doubt && !lot.is_stalled && now < lot.lease_until).then_some(lot.spec.rank)
    }
}

/// A lot that has a leaf left for which the place matters, and whether the first such relies on where the vehicle stands.
fn reliance(lot: &Lot) -> Option<(&Lot, bool)> {
    let next = lot.leaves.keys().next().copied().unwrap_or(lot.finished.map_or(0, |last| last + 1));
    let relies = relies_on_place(&lot.spec.tree, next..lot.spec.tree.len()).filter(|_| !lot.has_ended())?;
    Some((lot, relies))
}

/// Whether a lot that moves the vehicle has to wait for the mission of rank `holder`.
///
/// Waiting must not form a cycle. So a lot passes if others may be waiting for it: for its shared locks, or for another
/// vehicle that its own, earlier, mission keeps in place. And the holder itself waits for its named tasks.
pub(super) fn waits_for(lot: &Lot, holder: Rank, has_locks: bool) -> bool {
    let passes = (lot.spec.passes && lot.spec.rank < holder) || lot.spec.locked || has_locks || lot.is_halted();
    let is_called = || crate::named::callers(&lot.spec.via).any(|caller| caller == holder.mission);
    lot.needs.moves && lot.spec.id.mission != holder.mission && !passes && !is_called()
}

/// Whether a vehicle has to go back to `place`. One that has not moved does not, however its position is measured.
pub(super) fn is_away(place: Point, stand: Option<Stand>, position: Option<Point>, is_moving: bool) -> bool {
    let metres = position.and_then(|position| position.distance(&place));
    stand.is_none_or(|stand| !stand.is_at(Some(place))) && (is_moving || metres.is_some_and(|metres| metres > NEAR))
}

pub(super) fn way_back(place: Point) -> Option<Leaf> {
    tst::move_to(place).build().ok()?.leaves().next()
}
