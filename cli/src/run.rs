//! `agent-tk run`.

use crate::files;
use agent_tk::{Agent, Broker, Error, Host};
use agent_tk_delegation_server::internal::{BrokerOptions, termination};
use agent_tk_platform_adapters::{Board, Fleet};
use std::path::{Path, PathBuf};
use tokio::task::JoinSet;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The fleet file
    #[arg(value_name = "FLEET.toml")]
    fleet: PathBuf,
    /// Where the agents keep their journals and facts [default: agent-tk-data/FLEET.fleet beside the file, or with
    /// --simulate FLEET.simulated]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Replace pins and sensors with simulated ones. Never give it a real run's --data-dir: its queue would go on there
    #[arg(long)]
    simulate: bool,
    #[command(flatten)]
    broker: BrokerOptions,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<bool> {
    let terminated = termination()?;
    let (fleet, broker) = (files::fleet(&options.fleet)?, options.broker.broker()?);
    let data_dir = options.data_dir.map_or_else(|| default_folder(&options.fleet, options.simulate), Ok)?;
    let board = if options.simulate { Board::simulated() } else { Board::real() };
    // Taking the pins makes them safe, which must not happen to those of a fleet that is running.
    let host = agent_tk::internal::is_in_use(&data_dir).then(|| Host::open(&data_dir)).transpose()?;
    let agents = start(&fleet, &board, || host.map_or_else(|| Host::open(&data_dir), Ok), &broker).await?;
    let names: Vec<&str> = fleet.names().take(8).collect();
    let more = Some(agents.len() - names.len())
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"))
        .unwrap_or_default();
    tracing::info!("running {}{more} on {broker}; data is kept in {}", names.join(", "), data_dir.display());
    let mut ends: JoinSet<_> = agents.iter().cloned().map(|agent| async move { agent.stopped().await }).collect();
    let failure = tokio::select! {
        () = terminated => Ok(()),
        Some(Ok(end)) = ends.join_next() => end,
    };
    tracing::info!("stopping in order; interrupt again to stop at once");
    let stopped = stop(agents).await;
    Ok(failure.and(stopped).map(|()| true)?)
}

/// It is beside the file, so that a fleet finds its journal wherever it is started from, and no other fleet does. A
/// simulated run has its own, so that neither its readings nor its queue reach real hardware.
fn default_folder(fleet: &Path, simulate: bool) -> Result<PathBuf, Error> {
    let name = fleet.file_name().filter(|_| fleet != "-");
    let name = name.ok_or_else(|| Error::Setup("a fleet that is read from stdin needs --data-dir".into()))?;
    Ok(fleet.with_file_name("agent-tk-data").join(name).with_extension(if simulate { "simulated" } else { "fleet" }))
}

/// Starts every agent of `fleet` on one host, which is opened only once the adapters are known to work.
pub(crate) async fn start(
    fleet: &Fleet,
    board: &Board,
    host: impl FnOnce() -> Result<Host, Error>,
    broker: &Broker,
) -> Result<Vec<Agent>, Error> {
    let (builders, host) = (fleet.agents(board)?, host()?);
    let mut agents = Vec::new();
    for builder in builders {
        match builder.host(&host).start(broker).await {
            Ok(agent) => agents.push(agent),
            Err(cause) => return (stop(agents).await, Err(cause)).1,
        }
    }
    Ok(agents)
}

pub(crate) async fn stop(agents: Vec<Agent>) -> Result<(), Error> {
    let stopping: JoinSet<_> = agents.into_iter().map(|agent| async move { agent.shut_down().await }).collect();
    stopping.join_all().await.into_iter().collect()
}
