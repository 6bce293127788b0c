//! The version of what this crate stores beside the graph: schedules, matches, devices, requests and applied settings.

use agent_tk::Error;
use agent_tk::knowledge::{Graph, Transaction};

const FORMAT: u64 = 1;
const NOTE: &str = "format";

/// Refuses what a newer version wrote.
pub(crate) fn check(graph: &Graph) -> Result<(), Error> {
    match graph.note(NOTE) {
        Some(newer) if newer.as_u64().is_none_or(|it| it > FORMAT) => Err(Error::Refused(format!(
            "the triggers and schedules have format {newer}, and this version reads up to {FORMAT}; upgrade agent-tk"
        ))),
        _ => Ok(()),
    }
}

/// Like [`check`], before a write.
pub(crate) fn claim(network: &mut Transaction<'_>) -> Result<(), Error> {
    check(network)?;
    if network.note(NOTE).is_none() {
        network.set_note(NOTE, Some(FORMAT.into()));
    }
    Ok(())
}
