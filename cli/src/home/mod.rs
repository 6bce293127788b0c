//! `agent-tk home` and `agent-tk council`, and how every command of the home reaches its house.

mod reach;
mod report;
pub(crate) mod voice;

pub(crate) use reach::configure;

use crate::files::{self, InvalidFile};
use crate::output::{self, plain};
use agent_tk::tst::internal::{document, time};
use reach::{Place, Trial};
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(mut_args = |argument| argument.global(true))]
pub(crate) struct Options {
    #[command(subcommand)]
    call: Option<Call>,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand, serde::Serialize)]
#[serde(tag = "call", rename_all = "snake_case")]
enum Call {
    /// Show what waits for approval, what is planned, and what has happened (the default)
    Status,
    /// Let a request run, if it is still within the limits
    Approve {
        /// Its id, or a unique start of that
        id: String,
    },
    /// Turn a request down
    Deny {
        /// Its id, or a unique start of that
        id: String,
    },
    /// Take a to-do off the list, or cancel a timer, reminder or later command
    Done {
        /// Its id, or a unique start of that
        id: String,
    },
    /// Run an observer now
    Observe {
        /// Which observer
        #[arg(value_parser = ["five-minutes", "hourly", "daily", "weekly", "monthly", "insights", "experiments"])]
        chain: String,
    },
    /// Start an experiment, which compares a reading before and after a change that you make
    Experiment {
        /// The sensor's name
        sensor: String,
        /// What it measures, such as temperature
        quantity: String,
        /// What you change
        text: String,
        /// How long it runs, in whole days
        #[arg(long = "duration", value_name = "DURATION", default_value = "7days", value_parser = whole_days)]
        days: u32,
    },
}

fn whole_days(text: &str) -> Result<u32, String> {
    let days = time::duration(&text.into())?.as_secs_f64() / 86_400.0;
    if days.fract() == 0.0 { Ok(days as u32) } else { Err("it is whole days, such as 5days or 2weeks".into()) }
}

#[derive(clap::Args)]
pub(crate) struct CouncilOptions {
    /// What has happened, in JSON or YAML; - is stdin
    #[arg(long, value_name = "FILE")]
    event: PathBuf,
    #[command(flatten)]
    trial: Trial,
    #[command(flatten)]
    place: Place,
}

pub(crate) async fn run(Options { call, place }: Options) -> anyhow::Result<bool> {
    let call = call.unwrap_or(Call::Status);
    let reply = place.open(&Trial::default())?.call(json!(call)).await?;
    let text = match call {
        Call::Status => report::status(&reply),
        Call::Observe { .. } => report::observation(&reply),
        _ => plain(reply["message"].as_str().unwrap_or_default()),
    };
    Ok(show(&place, &reply, &text))
}

pub(crate) async fn council(CouncilOptions { event, trial, place }: CouncilOptions) -> anyhow::Result<bool> {
    let (mut house, text) = (place.open(&trial)?, files::text(&event)?);
    let event = document::parse(&text).map_err(|invalid| InvalidFile::of_document(&event, &text, &invalid))?;
    let reply = house.call(json!({"call": "council", "event": event})).await?;
    Ok(show(&place, &reply, &report::council(&reply)))
}

/// Prints the reply or its `text`, and returns whether it is a success.
fn show(place: &Place, reply: &Value, text: &str) -> bool {
    let message = plain(reply["message"].as_str().unwrap_or_default());
    if place.json {
        output::json(reply);
    } else if !text.is_empty() {
        output::line(text);
    }
    if reply["success"] != true && !text.contains(&message) {
        output::note(format!("error: {message}"));
    }
    reply["success"] == true
}
