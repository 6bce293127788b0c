//! Scenarios: a fleet, and operators who keep it at work.
//!
//! ```
//! use agent_tk_simulator::scenario::Scenario;
//!
//! let mut scenario = Scenario::read("{\"scale\": 1, \"duration\": \"5m\"}", ".".as_ref())?;
//! scenario.settings.policy = std::sync::Arc::new(agent_tk::policy::NearestIdle);
//! let report = scenario.run(7, &mut |_| {})?;
//! assert_eq!((report.agents, report.missions.submitted), (20, 40));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrivals;
mod cast;
mod charts;
mod page;
mod reading;
mod report;
mod simulation;
mod sources;
mod summary;
mod tally;
mod targets;

#[doc(hidden)]
pub use arrivals::Arrivals;
pub use report::{AgentUse, Figure, Messages, Missions, Report, Spread, Targets};
pub use summary::Mean;
#[doc(hidden)]
pub use tally::Tally;

use agent_tk::tst::Problem;
use agent_tk::{Point, Settings, Task};
use agent_tk_platform_adapters::Fleet;
use std::time::Duration;

/// A scenario's text with every key at its default, and comments.
pub const DEFAULT: &str = include_str!("default.yaml");

/// A valid scenario.
pub struct Scenario {
    /// How long it runs.
    pub duration: Duration,
    /// How the operators' one requester delegates.
    pub settings: Settings,
    /// Adds random faults, and checks the protocol's invariants.
    pub faults: bool,
    /// Keeps the vehicles' tracks, for [`Report::page`].
    pub tracks: bool,
    warnings: Vec<Problem>,
    live_warnings: Vec<Problem>,
    frame: Duration,
    speed: f64,
    origin: Point,
    breeds: [Breed; 3],
    spawn_distance: f64,
    chargers: Vec<Point>,
    charge_time: Duration,
    sweep_width: f64,
    max_queue: usize,
    fleet: Option<Fleet>,
    operators: Operators,
    missions: Vec<Recurring>,
    poisson: bool,
    targets_per_area: f64,
    radio: (f64, Duration),
    failures: Vec<Failure>,
}

/// The counted vehicles of one kind.
struct Breed {
    prefix: &'static str,
    count: usize,
    speed: f64,
    range: Option<f64>,
}

struct Operators {
    count: usize,
    initial: usize,
    period: Duration,
    /// Of journeys, searches and deliveries.
    weights: [f64; 3],
    degrees: f64,
    /// Metres along a search area's side.
    side: f64,
    places: Vec<Point>,
}

/// A mission that is submitted `count` times, or until the end.
struct Recurring {
    task: Task,
    at: Duration,
    every: Option<Duration>,
    count: Option<usize>,
}

struct Failure {
    at: Duration,
    lasts: Option<Duration>,
    victim: Victim,
}

enum Victim {
    Broker,
    /// A process, by its place after the server.
    Crash(usize),
    CutOff(usize),
}

impl Scenario {
    /// The keys that have no effect in virtual time, or in a `live` run.
    pub fn warnings(&self, live: bool) -> impl Iterator<Item = &Problem> {
        self.warnings.iter().chain(self.live_warnings.iter().filter(move |_| live))
    }

    /// The time between two messages on `matks/positions`.
    #[doc(hidden)]
    pub fn frame(&self) -> Duration {
        self.frame
    }
}
