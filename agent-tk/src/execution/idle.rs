//! A vehicle that has no work goes to charge if its battery is low, and home if it hovers, as a lot of its own. Any work
//! for it stops that, and so does a vehicle with work that comes to the same charger.

use super::lot::{LotId, Rank, Spec};
use crate::decision::Estimate;
use crate::{Name, Platforms, State, tst};
use std::time::Duration;
use uuid::Uuid;

/// How long a vehicle is idle before it goes, so that it does not set off between two missions.
const DELAY: Duration = Duration::from_secs(5);
/// How long it waits before it tries again, if it has not got there.
const RETRY: Duration = Duration::from_secs(60);

/// Why a vehicle with no work should not stay where it is.
#[derive(Clone, Copy)]
pub(super) struct Urge {
    is_low: bool,
    /// It is in the air, and may wait there for this long.
    hovers_for: Option<Duration>,
}

impl Urge {
    /// One that is not `in_service` does not charge, but has to land all the same.
    pub fn of(platforms: &Platforms, state: &State, in_service: bool) -> Option<Self> {
        let travel = platforms.travel().filter(|it| !it.chargers.is_empty() && platforms.action("charge").is_some());
        let is_low = in_service && travel.zip(state.battery).is_some_and(|(it, battery)| battery < it.charge_below);
        let hovers_for = platforms.steering().and_then(|steering| steering.hovers_for());
        (is_low || hovers_for.is_some()).then_some(Self { is_low, hovers_for })
    }

    fn delay(self) -> Duration {
        self.hovers_for.filter(|limit| !self.is_low || *limit < DELAY).unwrap_or(DELAY)
    }

    fn task(self) -> tst::Builder {
        match (self.is_low, self.hovers_for) {
            (true, None) => tst::action("charge"),
            (true, Some(_)) => tst::fallback([tst::action("charge"), tst::go_home()]),
            (false, _) => tst::go_home(),
        }
    }
}

pub(super) struct Idling {
    name: Name,
    /// When it goes, if it stays idle.
    pub due: Option<Duration>,
    /// The lot with which it has gone.
    pub lot: Option<LotId>,
    last_went: Option<Duration>,
}

impl Idling {
    pub fn new(name: Name) -> Self {
        Self { name, due: None, lot: None, last_went: None }
    }

    /// The lot to run now, if the vehicle has been idle with an urge for long enough.
    pub fn advance(&mut self, urge: Option<Urge>, now: Duration) -> Option<Spec> {
        let urge = urge.filter(|_| self.lot.is_none());
        let again = self.last_went.map_or(now, |went| went + RETRY);
        self.due = urge.map(|urge| self.due.unwrap_or(again.max(now + urge.delay())));
        self.due.take_if(|due| *due <= now)?;
        let id = LotId { mission: Uuid::nil(), lot: now.as_secs() as u32, epoch: 0 };
        self.lot = Some(id);
        self.last_went = Some(now);
        Some(Spec {
            id,
            requester: self.name.clone(),
            path: String::new(),
            tree: urge?.task().build().ok()?.tree().clone(),
            rank: Rank { stamp: 0, mission: id.mission, order: 0, ..Rank::LAST },
            number: 0,
            round: id.lot,
            settled: Vec::new(),
            via: Vec::new(),
            family: None,
            age: Duration::ZERO,
            estimate: Estimate::default(),
            planned: Duration::ZERO,
            carries: false,
            passes: false,
            locked: false,
            tied: false,
            keeps: false,
        })
    }
}
