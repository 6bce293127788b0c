//! What a vehicle does for one leaf, stage by stage. Estimating and executing both follow it.

use super::Vehicle;
use agent_tk::tst::Errand;
use agent_tk::tst::internal::time;
use agent_tk::{Leaf, Point, State};
use std::time::Duration;

/// Sums of fractional loads and distances may be off by this much.
const ROUNDING: f64 = 1e-6;

/// A stretch of time in which the state changes evenly.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// The state and time at its start.
    pub start: State,
    /// The state and time at its end.
    pub end: State,
}

impl Stage {
    /// The state at `time`, which counts from the mission's submission; `None` if there are no stages.
    pub fn state_at(stages: &[Self], time: Duration) -> Option<State> {
        let Some(Self { start, end }) = stages.get(stages.partition_point(|stage| stage.end.time <= time)) else {
            return stages.last().map(|last| last.end);
        };
        let length = end.time - start.time;
        let fraction = if length.is_zero() { 0.0 } else { time.saturating_sub(start.time).div_duration_f64(length) };
        let (mix, mut state) = (|a: f64, b: f64| a + (b - a) * fraction, *start);
        if let Some((from, to)) = start.position.zip(end.position).filter(|_| !length.is_zero()) {
            state.position = Some(from.toward(&to, fraction));
            state.velocity = from.offset_to(&to).map(|metres| metres / length.as_secs_f64());
        }
        state.battery = start.battery.zip(end.battery).map(|(a, b)| mix(a, b));
        (state.odometer, state.time) = (mix(start.odometer, end.odometer), time);
        Some(state)
    }
}

struct Trip<'a> {
    vehicle: &'a Vehicle,
    speed: f64,
    state: State,
    stages: Vec<Stage>,
}

impl Vehicle {
    /// The stages of `leaf` from `state`, or why it cannot be done. Arriving up to `tolerance` after `latest` counts
    /// as on time.
    #[doc(hidden)]
    pub fn itinerary(&self, leaf: &Leaf, mut state: State, tolerance: Duration) -> Result<Vec<Stage>, String> {
        let motion = leaf.motion().ok_or("it is no vehicle leaf")?;
        let here = *state.position.get_or_insert(self.start);
        if let Some(point) = motion.points().first().filter(|point| point.is_geo() != here.is_geo()) {
            return Err(format!("the point is {}, and the vehicle's position is {}", point.frame(), here.frame()));
        }
        if !(self.travel.max_speed > 0.0 && self.time_scale > 0.0) {
            return Err("its `max_speed` and `time_scale` must be above 0".into());
        }
        state.velocity = [0.0; 3];
        let mut trip = Trip { vehicle: self, speed: motion.speed.on(self.travel.max_speed), state, stages: Vec::new() };
        let waypoints = match &motion.errand {
            Errand::SearchArea(area) => area.sweep(self.travel.sweep_width, &here)?,
            Errand::Charge(level) => trip.charger_for(*level)?.into_iter().collect(),
            Errand::GoHome(None) => self.travel.home.into_iter().collect(),
            _ => motion.points().to_vec(),
        };
        if waypoints.first().is_some_and(|point| point.is_geo() != here.is_geo()) {
            return Err(format!("its home is not {}, as its position is", here.frame()));
        }
        let (arrival, onward) = waypoints.split_at(waypoints.len().min(1));
        arrival.iter().try_for_each(|point| trip.go(point))?;
        if let Some(latest) = motion.stay.latest.filter(|latest| trip.state.time > *latest + tolerance) {
            return Err(format!(
                "it would arrive at {}, after `latest` at {}",
                time::show(trip.state.time),
                time::show(latest)
            ));
        }
        trip.pass(motion.stay.earliest.unwrap_or_default().saturating_sub(trip.state.time), |_| {});
        onward.iter().try_for_each(|point| trip.go(point))?;
        if let Errand::Charge(level) = motion.errand {
            trip.fill(level);
        }
        let load = match motion.errand {
            Errand::PickUp(_, load) => trip.state.load + load,
            Errand::DropOff(_, load) => (trip.state.load - load).max(0.0),
            _ => trip.state.load,
        };
        if let Some(capacity) = self.travel.capacity.filter(|capacity| load > capacity + ROUNDING) {
            return Err(format!("a load of {load} is above its capacity of {capacity}"));
        }
        trip.pass(self.scaled(motion.stay.duration.as_secs_f64()), |state| state.load = load);
        Ok(trip.stages)
    }

    pub(super) fn scaled(&self, seconds: f64) -> Duration {
        time::seconds(seconds / self.time_scale)
    }
}

impl Trip<'_> {
    fn pass(&mut self, duration: Duration, change: impl FnOnce(&mut State)) {
        let start = self.state;
        self.state.time += duration;
        change(&mut self.state);
        if self.state != start {
            self.stages.push(Stage { start, end: self.state });
        }
    }

    fn metres_to(&self, point: &Point) -> f64 {
        self.state.position.and_then(|here| here.distance(point)).unwrap_or(f64::INFINITY)
    }

    fn range_left(&self) -> f64 {
        self.vehicle.travel.range.map_or(f64::INFINITY, |range| range * self.state.battery.unwrap_or(1.0) + ROUNDING)
    }

    /// Goes to `target`, by way of a charger if it could not otherwise get there and on to the nearest one.
    fn go(&mut self, target: &Point) -> Result<(), String> {
        let travel = &self.vehicle.travel;
        let onward = |charger: &Point| charger.distance(target).unwrap_or(f64::INFINITY);
        let reserve = travel.chargers.iter().map(onward).reduce(f64::min).unwrap_or(0.0);
        let (needed, left) = (self.metres_to(target) + reserve, self.range_left());
        if let Some(range) = travel.range.filter(|_| needed > left) {
            let usable = travel
                .chargers
                .iter()
                .filter(|it| self.metres_to(it) <= left && onward(it) + reserve <= range + ROUNDING);
            let best =
                usable.min_by(|a, b| (self.metres_to(a) + onward(a)).total_cmp(&(self.metres_to(b) + onward(b))));
            let charger =
                best.ok_or_else(|| format!("its battery has {left:.0} m of range left, and it needs {needed:.0} m"))?;
            self.drive(charger);
            self.fill(1.0);
        }
        self.drive(target);
        Ok(())
    }

    fn drive(&mut self, target: &Point) {
        let (metres, range) = (self.metres_to(target), self.vehicle.travel.range);
        self.pass(self.vehicle.scaled(metres / self.speed), |state| {
            (state.position, state.odometer) = (Some(*target), state.odometer + metres);
            state.battery = range.map(|range| (state.battery.unwrap_or(1.0) - metres / range).max(0.0));
        });
    }

    /// The nearest charger, or home if the vehicle has none; `None` if the battery is at `level` already.
    fn charger_for(&self, level: f64) -> Result<Option<Point>, String> {
        let travel = &self.vehicle.travel;
        if self.state.battery.is_none_or(|battery| battery >= level) {
            return Ok(None);
        }
        let nearest = travel.chargers.iter().min_by(|a, b| self.metres_to(a).total_cmp(&self.metres_to(b)));
        let reached = nearest.or(travel.home.as_ref()).filter(|it| self.metres_to(it) <= self.range_left());
        Ok(Some(*reached.ok_or("no charger is within its battery's range")?))
    }

    fn fill(&mut self, level: f64) {
        let Some(missing) = self.state.battery.map(|battery| level - battery).filter(|missing| *missing > 0.0) else {
            return;
        };
        self.pass(self.vehicle.scaled(self.vehicle.travel.charge_time.as_secs_f64() * missing), |state| {
            state.battery = Some(level)
        });
    }
}
