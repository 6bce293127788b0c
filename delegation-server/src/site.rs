//! The server's site: the option that names it, what the log says of it, and the services `site` and `site-change`.

use crate::services::{Reply, Request, then, write};
use crate::shards::Shard;
use agent_tk::internal::delegation::{SiteChoice, SiteRequest};
use agent_tk::internal::site::Site;
use agent_tk::internal::{SiteRecord, default_radius, files};
use agent_tk::mqtt::Connection;
use agent_tk::{Agent, Error};
use serde::Serialize;
use serde_json::{json, value::RawValue};
use std::ffi::OsStr;

/// The fields of `site-change`, of which a request has one.
pub(crate) const CHANGES: [&str; 3] = ["close", "open", "clear"];
/// The most bytes of the site's message besides its layout: the topic, the properties and the other fields.
const ENVELOPE: usize = 512;

/// The file that `--site` names. Only the first shard has a say; the others get the site from it.
pub(crate) fn file(option: Option<&OsStr>, shard: Shard) -> Option<&OsStr> {
    option.filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("none") && shard.index == 0)
}

/// Reads what `--site` names.
pub(crate) fn choose(option: Option<&OsStr>, shard: Shard) -> Result<SiteChoice, Error> {
    match option.filter(|it| !it.is_empty()) {
        None => Ok(SiteChoice::Stored),
        Some(_) if shard.index > 0 => {
            tracing::warn!("--site is not read here: the site is that of --shard 0/{}", shard.count);
            Ok(SiteChoice::Stored)
        }
        Some(_) if file(option, shard).is_none() => Ok(SiteChoice::Removed),
        Some(path) => {
            let reading = agent_tk_maps::inspect(path.as_ref(), &files::bytes);
            let reading = reading.map_err(|cause| Error::Setup(cause.to_string()))?;
            reading.notes.iter().for_each(|note| tracing::info!("the site's map: {note}"));
            Ok(SiteChoice::Given(reading.site))
        }
    }
}

/// Logs which site the first shard runs, and what `check` finds in it.
pub(crate) async fn announce(agent: &Agent, choice: &SiteChoice) {
    let Some(site) = agent.known_site().await else {
        if matches!(choice, SiteChoice::Removed) {
            tracing::info!("there is no site, so vehicles go in straight lines and do not keep apart");
        }
        return;
    };
    let summary = agent_tk_maps::summary(&site);
    match choice {
        SiteChoice::Stored => tracing::info!(
            "keeping the site in the data folder, which has {summary}; --site FILE replaces it, and --site none removes it"
        ),
        _ => tracing::info!("the site has {summary}"),
    }
    agent_tk_maps::findings(&site, default_radius(&site))
        .iter()
        .for_each(|finding| tracing::warn!("the site: {finding}"));
    let connection = agent.connection().clone();
    tokio::spawn(async move {
        let mut count = 0;
        loop {
            count = connection.connected_after(count).await;
            misfit(&site, &connection).into_iter().for_each(|cause| tracing::error!("{cause}"));
        }
    });
}

/// Why the site cannot reach the agents, if it cannot.
fn misfit(site: &Site, connection: &Connection) -> Option<String> {
    let escapes = site.text().bytes().filter(|byte| matches!(byte, b'"' | b'\\')).count();
    let (bytes, limit) = (site.text().len() + escapes + ENVELOPE, connection.max_packet());
    (bytes > limit).then(|| {
        format!(
            "the site needs a packet of {bytes} bytes, and the broker's limit is {limit}, so a vehicle that lacks it \
             cannot work; raise the limit, which in Mosquitto is `max_packet_size`"
        )
    })
}

#[derive(Serialize)]
struct Shown<'a> {
    message: String,
    digest: &'a str,
    #[serde(flatten)]
    record: &'a SiteRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    layout: Option<&'a RawValue>,
}

/// The service `site`.
pub(crate) fn show(agent: &Agent, request: &Request<'_>) -> Result<Reply, String> {
    let (with_layout, connection) = (request.optional("layout")?.unwrap_or(false), agent.connection().clone());
    Ok(then(agent.site(), move |record| {
        let message = misfit(&record.site, &connection).unwrap_or_default();
        let layout = with_layout.then(|| serde_json::from_str(record.site.text()).ok()).flatten();
        write(true, Shown { message, digest: record.site.digest(), record: &record, layout })
    }))
}

/// The service `site-change`.
pub(crate) fn change(agent: &Agent, request: &Request<'_>) -> Result<Reply, String> {
    let change = match CHANGES.map(|field| request.has(field)) {
        [true, false, false] => SiteRequest::Close(request.required("close")?),
        [false, true, false] => SiteRequest::Open(request.required("open")?),
        [false, false, true] => SiteRequest::Clear(request.agent("clear")?),
        _ => return Err("give one of `close` or `open`, with a lane or a place, or `clear`, with a vehicle".into()),
    };
    Ok(then(agent.change_site(change), |message| {
        tracing::info!("an operator's order is applied: {message}");
        write(true, json!({"message": message}))
    }))
}
