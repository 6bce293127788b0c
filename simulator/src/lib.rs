//! Runs agent-tk's production state machines in virtual time.
//!
//! A [`World`] is the second driver of the protocol's core: it has a network, disks and clocks that can all fail, and
//! replaces every adapter by its estimate. One seed gives one run. [`run_mission`] tries one mission on a fleet, a
//! [`scenario`] keeps a fleet at work for hours, and [`faults`] throws random faults at random missions while it checks
//! the protocol's invariants.

pub mod faults;
mod mission;
pub mod scenario;
mod trial;
#[doc(hidden)]
pub mod world;

pub use mission::run_mission;
#[doc(hidden)]
pub use world::World;
