//! Compares allocation policies on one scenario, with the same tasks and seeds for each.
//!
//! ```text
//! cargo run --release --example policies [SCENARIO.yaml]
//! ```

use agent_tk::policy::{AppendToQueue, Candidate, NearestIdle, Policy, Soonest};
use agent_tk_simulator::{Mean, Scenario};
use std::{path::PathBuf, sync::Arc};

/// A policy of your own is one method.
#[derive(Debug)]
struct ShortestQueue;

impl Policy for ShortestQueue {
    fn bid(&self, candidate: &Candidate<'_>) -> Option<f64> {
        Some(candidate.queued.into())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args().nth(1).unwrap_or("examples/scenarios/mixed.yaml".into()));
    let mut scenario = Scenario::parse(&std::fs::read_to_string(&path)?, path.parent().unwrap_or(&path))?;
    let figures = ["succeeded", "completion_mean_s", "completion_p90_s", "distance_m"];
    println!("{:<16}{}", "", figures.map(|name| format!("{name:>20}")).concat());
    let policies: [Arc<dyn Policy>; 4] =
        [Arc::new(Soonest), Arc::new(AppendToQueue), Arc::new(NearestIdle), Arc::new(ShortestQueue)];
    for policy in policies {
        scenario.settings.policy = policy.clone();
        let means = Mean::of(&scenario.run_seeds(0..20, |_| {})?);
        let cell = |name| {
            let mean = means.iter().find(|mean| mean.name == name);
            format!("{:>20}", mean.map_or("-".into(), |it| format!("{:.1} ± {:.1}", it.mean, it.margin.unwrap_or(0.0))))
        };
        println!("{:<16}{}", format!("{policy:?}"), figures.map(cell).concat());
    }
    Ok(())
}
