//! How one vehicle stands. Its driver's feed, its leaves and its pilot share this, and wait for its changes.

use super::feed::off;
use super::placing::{Misplaced, Placed, Plan};
use super::simulated::Simulated;
use super::{Abilities, Driver, Nature};
use agent_tk::internal::site::{Base, Layout, Network, Site, Ways};
use agent_tk::tst::{Motion, internal::time};
use agent_tk::{Action, Point};
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, time::Instant};

/// A vehicle that reports no velocity stands once it has kept its place for this long.
const STILL_FOR: Duration = Duration::from_millis(400);
/// One that does stands at less than this many tolerances a second.
const STILL_SPEED: f64 = 0.15;
/// The share of its tolerance by which the position of a vehicle that stands may waver.
const WAVERING: f64 = 0.25;

/// A vehicle that belongs to one agent.
#[derive(Debug)]
pub(super) struct Body {
    pub plan: Plan,
    pub driver: Arc<dyn Driver>,
    pub nature: Nature,
    pub status: watch::Sender<Status>,
    pub born: Instant,
}

/// Why nobody knows where a vehicle is.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Trouble {
    #[error("it has not yet said where it is")]
    Unheard,
    #[error("it has been silent for more than {}", time::show(*.0))]
    Silent(Duration),
    #[error("it reports {0}")]
    Nonsense(String),
    #[error("its position has jumped from {0} to {1}")]
    Jump(Point, Point),
    #[error("{0}")]
    Told(String),
}

/// Who commands the driver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Holder {
    Pilot,
    Leaf,
}

#[derive(Debug)]
pub(super) struct Status {
    pub site: Option<Arc<Site>>,
    pub abilities: Abilities,
    pub placed: Result<Arc<Placed>, Misplaced>,
    /// When the driver last spoke, and the last position that was no nonsense.
    pub heard: Option<Instant>,
    pub claimed: Option<(Point, Instant)>,
    /// The last that was believed.
    pub position: Option<Point>,
    pub rest: Rest,
    pub is_landed: bool,
    /// On a site: the place where it counts as being, and whether it has left that with no command.
    pub anchor: Option<Point>,
    pub was_moved: bool,
    pub trouble: Option<Trouble>,
    /// Why its driver says that it is unavailable.
    pub away: Option<String>,
    /// How many faults it has had, and the cause of the last.
    pub faults: (u64, String),
    /// It has not been confirmed to stand since the last fault.
    pub is_adrift: bool,
    /// It may still hold a command. Nobody takes the helm until the pilot has stopped it.
    pub must_stop: bool,
    /// That stop ends its steps, and those of an earlier life.
    pub must_renew: bool,
    /// It makes way for nobody until then.
    pub rests_until: Option<Instant>,
    pub holder: Option<Holder>,
    /// How many wait for the helm.
    pub wishes: u32,
    pub is_driving: bool,
    pub is_paused: bool,
    /// Traffic's steps, the leg of a leaf that has no site, and where the next step of either begins.
    pub base: Base,
    pub leg: Base,
    pub origin: Option<Point>,
    /// That of the vehicle leaf that runs.
    pub key: Option<String>,
}

/// Where a vehicle has last been seen to stay.
#[derive(Debug, Default)]
pub(super) struct Rest {
    place: Option<Point>,
    since: Option<Instant>,
    pub is_still: bool,
}

/// What one report adds to a vehicle's state.
pub(super) struct Movement {
    pub metres: f64,
    pub velocity: Option<[f64; 3]>,
}

impl Body {
    pub fn new(plan: Plan) -> Self {
        let is_real = plan.driver.is_some();
        let driver = plan.driver.clone().unwrap_or_else(|| Arc::new(Simulated::new(&plan.travel)));
        let (mut nature, abilities) = (driver.nature(), driver.abilities().sound());
        nature.tolerance = plan.tolerance.unwrap_or(nature.tolerance);
        nature.silent_after = plan.silent_after.unwrap_or(nature.silent_after);
        let status = Status {
            site: None,
            placed: plan.place(None, &abilities).map(Arc::new),
            abilities,
            heard: None,
            claimed: None,
            position: None,
            rest: Rest::default(),
            is_landed: false,
            anchor: None,
            was_moved: false,
            trouble: is_real.then_some(Trouble::Unheard),
            away: None,
            faults: Default::default(),
            is_adrift: false,
            must_stop: is_real,
            must_renew: is_real,
            rests_until: None,
            holder: None,
            wishes: 0,
            is_driving: false,
            is_paused: false,
            base: Base::default(),
            leg: Base::default(),
            origin: None,
            key: None,
        };
        Self { plan, driver, nature, status: watch::Sender::new(status), born: Instant::now() }
    }

    pub fn is_real(&self) -> bool {
        self.plan.driver.is_some()
    }

    pub async fn until(&self, holds: impl FnMut(&Status) -> bool) {
        // It has the sender, so the channel stays open.
        let _ = self.status.subscribe().wait_for(holds).await;
    }

    /// Why it cannot take on the action of this name for now.
    pub fn hindrance(&self, status: &Status, action: &str) -> Option<String> {
        if !self.is_real() || self.nature.hand_back == Some(action) {
            return None;
        }
        let is_known = self.offers(status, action) || status.abilities.actions.iter().any(|it| it.name == action);
        self.indisposition(status).or_else(|| (!is_known).then(|| format!("it has not said that it can do {action}")))
    }

    /// Why a real one can take on no work for now.
    pub fn indisposition(&self, status: &Status) -> Option<String> {
        let unconfirmed = match (status.is_adrift, status.base.stand) {
            (true, _) => Some(format!("it is not confirmed to stand since {}", status.faults.1)),
            (_, 0) => Some("it has not yet confirmed that it stands".into()),
            _ => None,
        };
        let why = status.away.clone().or_else(|| status.trouble.as_ref().map(Trouble::to_string)).or(unconfirmed);
        why.filter(|_| self.is_real())
    }

    /// Whether this is a vehicle leaf that it does.
    fn offers(&self, status: &Status, name: &str) -> bool {
        let has_range = !self.is_real() || self.plan.travel.range.or(status.abilities.range).is_some();
        Motion::NAMES.contains(&name) && !status.abilities.lacks.contains(&name) && (has_range || name != "charge")
    }

    pub fn actions(&self) -> Vec<Action> {
        let status = self.status.borrow();
        let leaves = Motion::NAMES.into_iter().filter(|name| self.offers(&status, name));
        // Doing a journey twice is harmless; moving a load twice is not.
        let leaves = leaves.map(|name| Action::new(name).repeatable(!matches!(name, "pick-up" | "drop-off")));
        leaves.chain(status.abilities.actions.iter().cloned()).map(|action| action.simulated(!self.is_real())).collect()
    }
}

impl Status {
    /// Fails the leaf that moves the vehicle, and has the vehicle stopped.
    pub fn fault(&mut self, cause: String) {
        self.faults = (self.faults.0 + 1, cause);
        self.is_adrift = true;
        self.must_stop = true;
        self.must_renew = true;
    }

    pub fn max_speed(&self) -> Option<f64> {
        self.placed.as_ref().ok().map(|placed| placed.travel.max_speed)
    }

    pub fn steps(&self, traffics: bool) -> &Base {
        if traffics { &self.base } else { &self.leg }
    }

    /// The corners of the way that it has been told to take, from where that begins.
    pub fn course(&self) -> Option<impl Iterator<Item = Point>> {
        let steps = self.steps(self.site.is_some()).steps.iter().map(|step| step.to);
        self.origin.map(|origin| [origin].into_iter().chain(steps))
    }

    pub fn lanes(&self) -> Option<(&Layout, &Network)> {
        let footing = self.placed.as_ref().ok()?.travel.footing.as_ref()?;
        if let Ways::Lanes(network) = &footing.ways { Some((footing.site.layout(), network)) } else { None }
    }

    /// How far it is from a line, if anyone knows. Off the lanes, a point with no height is at the vehicle's own.
    pub fn metres_from(&self, line: impl IntoIterator<Item = Point>) -> f64 {
        let Some(position) = self.position.filter(|_| self.trouble.is_none()) else { return f64::INFINITY };
        let is_free = |point: &Point| self.lanes().is_none() && point.coordinates()[2] == 0.0;
        off(
            position,
            line.into_iter().map(|it| if is_free(&it) { at_height(it, position.coordinates()[2]) } else { it }),
        )
    }
}

impl Rest {
    /// Only reports from now on can show that it stands.
    pub fn forget(&mut self) {
        self.since = None;
        self.is_still = false;
    }

    pub fn note(&mut self, position: Point, velocity: Option<[f64; 3]>, tolerance: f64, now: Instant) -> Movement {
        let from = *self.place.get_or_insert(position);
        let passed = now - *self.since.get_or_insert(now);
        let metres = from.distance(&position).unwrap_or(f64::INFINITY);
        let has_moved = metres > tolerance * WAVERING;
        if has_moved {
            self.place = Some(position);
            self.since = Some(now);
        }
        self.is_still = match velocity {
            Some([east, north, up]) => east.hypot(north).hypot(up) < tolerance * STILL_SPEED,
            None => !has_moved && passed >= STILL_FOR,
        };
        let has_travelled = has_moved && metres.is_finite();
        let seen = match (has_travelled && passed >= STILL_FOR / 20, self.is_still) {
            (true, _) => Some(from.offset_to(&position).map(|part| part / passed.as_secs_f64())),
            (_, is_still) => is_still.then_some([0.0; 3]),
        };
        Movement { metres: if has_travelled { metres } else { 0.0 }, velocity: velocity.or(seen) }
    }
}

pub(super) fn at_height(point: Point, height: f64) -> Point {
    let [east, north, _] = point.coordinates();
    point.with_coordinates([east, north, height])
}

/// The metres between two points, heights apart.
pub(super) fn across(a: Point, b: Point) -> f64 {
    at_height(a, 0.0).distance(&at_height(b, 0.0)).unwrap_or(f64::INFINITY)
}
