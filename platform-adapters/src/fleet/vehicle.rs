//! The `[agent.vehicle]` table.

use super::reading::Mistakes;
use super::values::{Spanned, Time};
use crate::Vehicle;
use agent_tk::{Point, Travel};
use serde::Deserialize;
use std::{ops::Range, time::Duration};

const DEFAULT_SPEED: f64 = 10.0;
const DEFAULT_CHARGE_TIME: Duration = Duration::from_secs(1800);
const MAX_CHARGERS: usize = 64;

/// A simulated vehicle, which travels in straight lines.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct VehicleEntry {
    /// Metres a second; 10 by default.
    max_speed: Option<Spanned<f64>>,
    /// The most that it carries.
    capacity: Option<Spanned<f64>>,
    /// Metres on a full battery.
    range: Option<Spanned<f64>>,
    /// Metres covered across a search lane; 20 by default.
    sweep_width: Option<Spanned<f64>>,
    /// It travels, works and charges this many times as fast.
    time_scale: Option<Spanned<f64>>,
    /// The share of a full battery that it starts with.
    battery: Option<Spanned<f64>>,
    /// Where it can charge.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<super::schema::Point>"))]
    chargers: Vec<Point>,
    /// From empty to full; 30 minutes by default.
    charge_time: Option<Time>,
    /// Where `go-home` goes; its position by default.
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Point>"))]
    home: Option<Point>,
    /// Multiplies `time_scale`.
    #[serde(skip)]
    pub speed_up: Option<f64>,
}

impl VehicleEntry {
    pub fn check(&self, start: Point, span: Range<usize>, mistakes: &mut Mistakes<'_>) {
        let positive = [
            ("max_speed", &self.max_speed),
            ("range", &self.range),
            ("sweep_width", &self.sweep_width),
            ("time_scale", &self.time_scale),
        ];
        positive
            .into_iter()
            .for_each(|(name, value)| mistakes.number(name, value.as_ref(), "a number above 0", |n| n > 0.0));
        mistakes.number("capacity", self.capacity.as_ref(), "a number from 0", |n| n >= 0.0);
        mistakes.number("battery", self.battery.as_ref(), "a share from 0 to 1", |n| (0.0..=1.0).contains(&n));
        if self.range.is_none() && (self.battery.is_some() || !self.chargers.is_empty()) {
            mistakes.add(span.clone(), "`battery` and `chargers` need a `range`: the metres on a full battery");
        }
        if self.chargers.len() > MAX_CHARGERS {
            mistakes.add(span.clone(), format!("a vehicle has at most {MAX_CHARGERS} chargers"));
        }
        if let Some(odd) = self.chargers.iter().chain(&self.home).find(|point| point.is_geo() != start.is_geo()) {
            mistakes.add(
                span,
                format!("a charger or the home is {}, but the agent's position is {}", odd.frame(), start.frame()),
            );
        }
    }

    pub fn build(&self, start: Point) -> Vehicle {
        let get = |value: &Option<Spanned<f64>>| value.as_ref().map(|value| *value.get_ref());
        let mut travel = Travel::new(get(&self.max_speed).unwrap_or(DEFAULT_SPEED));
        travel.sweep_width = get(&self.sweep_width).unwrap_or(travel.sweep_width);
        (travel.capacity, travel.range, travel.home) = (get(&self.capacity), get(&self.range), self.home);
        (travel.chargers, travel.charge_time) =
            (self.chargers.clone(), self.charge_time.map_or(DEFAULT_CHARGE_TIME, Time::get));
        Vehicle::new(start, travel)
            .battery(get(&self.battery).unwrap_or(1.0))
            .time_scale(get(&self.time_scale).unwrap_or(1.0) * self.speed_up.unwrap_or(1.0))
    }
}
