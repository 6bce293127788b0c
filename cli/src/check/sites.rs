//! The part of `agent-tk check` that knows sites: maps, scenarios, and tasks and fleets on a site.

use super::{Verdict, has_extension, is_fleet, refuse};
use crate::files::{self, InvalidFile};
use crate::maps;
use agent_tk::internal::{delegation::on_site, site::Site};
use agent_tk_platform_adapters::Fleet;
use agent_tk_simulator::internal::{Fit, check_fleet, is_scenario};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const FILE: &str = "A task, goal or scenario (JSON, YAML or GeoJSON), a fleet or site file (.toml), a map, rules (.chk), \
                    knowledge (.scs) or a recording (.csv); - is stdin";

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.help(FILE)))]
pub(crate) struct Options {
    /// Check a task, goal, fleet file or scenario against this site file or map
    #[arg(long, value_name = "FILE")]
    site: Option<PathBuf>,
    /// For a site: whether so many vehicles have room to rest
    #[arg(long, value_name = "N")]
    vehicles: Option<u32>,
    #[command(flatten)]
    chassis: maps::Chassis,
    #[command(flatten)]
    plain: super::Options,
}

impl Options {
    pub fn check(&self) -> anyhow::Result<bool> {
        let has_vehicles = self.vehicles.is_some() || self.chassis.is_given();
        let refuse_vehicles = || refuse(has_vehicles, "--vehicles, --graph and --radius are for a site file or a map");
        let refuse_site = || refuse(self.site.is_some(), "--site is for a task, a goal, a fleet file or a scenario");
        let path = &self.plain.file;
        if crate::recording::is_one(path) || has_extension(path, "scs") || crate::think::is_rule_file(path) {
            refuse_vehicles().and(refuse_site())?;
            return self.plain.check();
        }
        let text = files::text(path).or_else(|error| maps::large_text(path).ok_or(error))?;
        if agent_tk_maps::Format::of(path, &text).is_some() {
            refuse_site()?;
            return maps::check(path, &text, &self.chassis, self.vehicles.map(|it| it as usize), self.plain.json);
        }
        refuse_vehicles()?;
        let site = self.site.as_deref().map(agent_tk_maps::read).transpose().map_err(InvalidFile::from)?;
        let mut verdict = if is_fleet(path, &text) {
            fleet(path, &text, site.as_ref())?
        } else if is_scenario(&text) {
            crate::sim::read(path, &text, false, site)?;
            Verdict::of((json!({"kind": "scenario"}), "a valid scenario".into()))
        } else {
            self.task(path, &text, site.as_deref())?
        };
        if self.site.is_some() {
            verdict.report["warnings"] = json!([]);
        }
        self.plain.print(verdict)
    }

    fn task(&self, path: &Path, text: &str, site: Option<&Site>) -> Result<Verdict, InvalidFile> {
        let mut task = self.plain.inputs.task(path, text, true)?;
        if site.is_some() {
            task = on_site(task, site).map_err(|invalid| InvalidFile::of_document(path, text, &invalid))?;
        }
        let warnings = site.map(|site| maps::astray(site, task.tree())).unwrap_or_default();
        Ok(Verdict { warnings, ..Verdict::of_task(&task, self.plain.json) })
    }
}

fn fleet(path: &Path, text: &str, site: Option<&Arc<Site>>) -> anyhow::Result<Verdict> {
    let fleet = super::fleet(path, text)?;
    let warnings = site.map(|site| fit(&fleet, path, site)).transpose()?.unwrap_or_default();
    let mut verdict = Verdict::of_fleet(&fleet);
    verdict.warnings.splice(..0, warnings);
    Ok(verdict)
}

/// Refuses the fleet from `path` if its vehicles do not fit the site. Returns the warnings.
pub(crate) fn fit(fleet: &Fleet, path: &Path, site: &Arc<Site>) -> anyhow::Result<Vec<String>> {
    let Fit { mistakes, warnings } = check_fleet(fleet, site)?;
    anyhow::ensure!(mistakes.is_empty(), InvalidFile::new(path, "", mistakes.into_iter().map(|it| (None, it))));
    Ok(warnings)
}
