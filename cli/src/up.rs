//! `agent-tk up`: the server's program and `agent-tk run` in one process, on the folders that they would use apart.

use crate::{data_folder::DataFolder, files::InvalidFile, run};
use agent_tk::{Error, internal::site::Site};
use agent_tk_delegation_server::internal::Serving;
use agent_tk_platform_adapters::Fleet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const DASHBOARD_PORT: u16 = 8080;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("fleet", |fleet| fleet.required(false).default_value("fleet.toml")))]
pub(crate) struct Options {
    /// Where missions are kept [default: agent-tk-data/server beside the file, or with --simulate server.simulated]
    #[arg(long, value_name = "DIR")]
    server_data_dir: Option<PathBuf>,
    #[command(flatten)]
    fleet: run::Options,
    #[command(flatten)]
    serving: Serving,
}

pub(crate) async fn run(Options { server_data_dir, mut fleet, mut serving }: Options) -> anyhow::Result<bool> {
    let file = &fleet.fleet;
    if !file.is_file() {
        let cause =
            format!("there is no fleet file {}; name one, or make a project with `agent-tk init`", file.display());
        return Err(Error::Setup(cause).into());
    }
    let site = file.with_file_name("site.toml");
    if site.exists() {
        serving.or_site(site);
    }
    // A dashboard with no token would let every user of this machine past the broker's login.
    if !fleet.broker.has_login() {
        serving.or_dashboard(DASHBOARD_PORT);
    }
    let folder = if fleet.simulate { "server.simulated" } else { "server" };
    let data = server_data_dir.unwrap_or_else(|| DataFolder::root(file).join(folder));
    let (fleet_file, site_file) = (file.clone(), serving.site_file());
    let server = serving.start(&data, &fleet.broker).await?;
    let site = site_file.zip(server.known_site().await);
    let vet = |fleet: &Fleet| site.iter().try_for_each(|(file, site)| vet(fleet, &fleet_file, site, file));
    fleet.broker.broker = Some(server.connection().broker().to_string());
    // The fleet stops first: its devices get their safe states through the broker, and the server hears of its last leaves.
    let outcome = run::run(fleet, Some(&server), &vet).await;
    let stopped = server.shut_down().await;
    outcome.and_then(|has_succeeded| Ok(stopped.map(|()| has_succeeded)?))
}

/// A reload must not seem to have put a changed site in force, and vehicles must fit the one that is.
fn vet(fleet: &Fleet, fleet_file: &Path, site: &Arc<Site>, site_file: &Path) -> anyhow::Result<()> {
    if agent_tk_maps::read(site_file).map_err(InvalidFile::from)?.text() != site.text() {
        let cause = format!("{} has changed, and is in force only after a restart", site_file.display());
        return Err(Error::Setup(cause).into());
    }
    crate::check::sites::fit(fleet, fleet_file, site).map(drop)
}
