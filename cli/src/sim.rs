//! `agent-tk sim`.

use crate::{files, output, tables};
use agent_tk::{MissionState, Settings};
use agent_tk_delegation_server::process::parse_effort;
use agent_tk_platform_adapters::fleet::Hardware;
use std::{path::PathBuf, time::SystemTime};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The fleet file
    #[arg(long, value_name = "FLEET.toml")]
    fleet: PathBuf,
    /// The task or goal
    #[arg(long, value_name = "FILE")]
    mission: PathBuf,
    /// Seeds the planner; one seed gives one result
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Scales the planner's work: 0 takes the first plan that fits, and 10 searches ten times as long
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = parse_effort)]
    effort: f64,
    /// Write each agent's route to this GeoJSON file
    #[arg(long, value_name = "FILE")]
    geojson: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<bool> {
    let (fleet, task) = (files::fleet(&options.fleet)?, files::task(&options.mission)?);
    let mut settings = Settings::default();
    (settings.seed, settings.effort) = (options.seed, options.effort);
    let mut record = agent_tk_simulator::run_mission(
        &fleet.agents(Hardware::Simulated)?,
        task,
        SystemTime::UNIX_EPOCH.elapsed()?,
        settings,
    )?;
    let succeeded = record.state == MissionState::Succeeded;
    if let Some(path) = &options.geojson {
        crate::geojson::write(&record, path)?;
    }
    if options.json {
        let mut reply = serde_json::to_value(&record)?;
        reply["success"] = succeeded.into();
        output::json(&reply);
    } else {
        record.leaves.sort_by(|a, b| {
            a.agent.cmp(&b.agent).then(a.start_s.unwrap_or(f64::MAX).total_cmp(&b.start_s.unwrap_or(f64::MAX)))
        });
        output::line(format!("{}\n\n{} of virtual time", tables::mission(&record), output::seconds(record.elapsed_s)));
    }
    Ok(succeeded)
}
