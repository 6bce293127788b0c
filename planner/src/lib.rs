//! Shares jobs out over workers. One planner serves routes and job shops.
//!
//! [`plan`] is a pure function: it has no clock and is bounded by iterations, so one seed gives one plan.
//! Times are seconds from now and places are metres in one Cartesian frame.
//!
//! This crate serves `agent-tk`, and may change in any release.
#![doc(hidden)]

mod annealing;
mod budget;
mod insertion;
mod model;
mod obstacle;
mod problem;
mod progress;
mod ruin;
mod schedule;
mod search;
mod shop;
mod splice;

pub use problem::*;
pub use schedule::evaluate;
pub use search::plan;
