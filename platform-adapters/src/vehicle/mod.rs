//! A simulated vehicle that travels in straight lines at constant speed.

mod itinerary;

pub use itinerary::Stage;

use agent_tk::tst::{Errand, Motion};
use agent_tk::{Action, Context, Failure, Leaf, Platform, Point, State, Travel, async_trait};
use std::time::{Duration, Instant};

/// How often a moving vehicle updates its state.
const TICK: Duration = Duration::from_millis(100);

/// A simulated vehicle: `move-to`, `move-path`, `search-area`, `pick-up`, `drop-off`, `go-home` and `charge`.
///
/// ```
/// use agent_tk::{Agent, Point, Travel};
/// use agent_tk_platform_adapters::Vehicle;
///
/// let drone = Agent::builder("uav-1").platform(Vehicle::new(Point::geo(57.76, 16.68), Travel::new(10.0)));
/// ```
#[derive(Clone, Debug)]
pub struct Vehicle {
    start: Point,
    travel: Travel,
    battery: f64,
    time_scale: f64,
}

impl Vehicle {
    /// A vehicle at `start`, which is also its home unless `travel` names one.
    pub fn new(start: Point, mut travel: Travel) -> Self {
        travel.home.get_or_insert(start);
        Self { start, travel, battery: 1.0, time_scale: 1.0 }
    }

    /// The share of a full battery that it starts with.
    #[must_use]
    pub fn battery(self, battery: f64) -> Self {
        Self { battery, ..self }
    }

    /// Travels, works and charges this many times faster than it would in reality. Its estimates follow.
    #[must_use]
    pub fn time_scale(self, time_scale: f64) -> Self {
        Self { time_scale, ..self }
    }
}

#[async_trait]
impl Platform for Vehicle {
    fn actions(&self) -> Vec<Action> {
        // Doing a journey twice is harmless; moving a load twice is not.
        Motion::NAMES.map(|name| Action::new(name).repeatable(!matches!(name, "pick-up" | "drop-off"))).into()
    }

    fn initial_state(&self, state: &mut State) {
        state.position.get_or_insert(self.start);
        state.battery = self.travel.range.map(|_| self.battery);
    }

    fn travel(&self) -> Option<Travel> {
        let mut travel = self.travel.clone();
        travel.max_speed *= self.time_scale;
        travel.charge_time = self.scaled(travel.charge_time.as_secs_f64());
        Some(travel)
    }

    fn estimates_quickly(&self, leaf: &Leaf) -> bool {
        leaf.motion()
            .is_none_or(|motion| !matches!(motion.errand, Errand::SearchArea(_)) && motion.points().len() <= 32)
    }

    fn estimate(&self, leaf: &Leaf, state: &mut State) -> Result<Option<Duration>, Failure> {
        let (start, stages) = (state.time, self.itinerary(leaf, *state, Duration::from_millis(1))?);
        *state = stages.last().map_or(*state, |last| last.end);
        Ok(Some(state.time.saturating_sub(start)))
    }

    async fn execute(&self, leaf: &Leaf, context: &Context) -> Result<(), Failure> {
        let mut from = context.state().get();
        from.time = context.mission_time();
        let stages = self.itinerary(leaf, from, agent_tk::tst::internal::run::TOLERANCE)?;
        let total = stages.last().map_or(Duration::ZERO, |last| last.end.time - from.time);
        let (mut done, mut last) = (Duration::ZERO, Instant::now());
        while done < total {
            let stopped = context.sleep(TICK.min(total - done)).await;
            let passed = std::mem::replace(&mut last, Instant::now()).elapsed();
            let moving = !context.is_paused();
            done = (done + if moving { passed } else { Duration::ZERO }).min(total);
            let mut now = Stage::state_at(&stages, from.time + done).unwrap_or(from);
            if stopped.is_err() || !moving {
                now.velocity = [0.0; 3];
            }
            context.state().update(|state| *state = now);
            context.progress(done.div_duration_f64(total));
            // A load that has changed hands has done so, even if the stop came in the same instant.
            stopped.or_else(|cause| if done == total { Ok(()) } else { Err(cause) })?;
        }
        if let Some(last) = stages.last() {
            context.state().update(|state| *state = last.end);
        }
        Ok(())
    }
}
