//! `agent-tk why`: how the running agents' triggers and schedules stand.

use crate::output::{self, plain, seconds};
use agent_tk::Name;
use agent_tk::internal::calls::{Caller, UNNAMED};
use agent_tk::mqtt::Connection;
use agent_tk::tst::internal::nearest;
use agent_tk_console::BrokerOptions;
use agent_tk_network::internal::{Automation, Call, Firing, Standing};
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::Instant;

/// How long the first agent may take to answer, how long others get once there is an answer to show, and how long without.
const PATIENCE: (Duration, Duration, Duration) =
    (Duration::from_secs(8), Duration::from_millis(500), Duration::from_secs(2));

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A trigger or schedule [default: list them all]
    name: Option<String>,
    /// Ask only this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<Name>,
    #[command(flatten)]
    broker: BrokerOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    success: bool,
    message: String,
    agent: String,
    automations: Vec<Automation>,
}

#[derive(Serialize)]
struct Found {
    agent: String,
    #[serde(flatten)]
    automation: Automation,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<bool> {
    let caller = Caller::of_agents(&Connection::open(&options.broker.broker()?).await?)?;
    let found = ask(&caller, options.agent.as_deref(), options.name.clone()).await?;
    if let Some(name) = options.name.as_ref().filter(|_| found.is_empty()) {
        let all = ask(&caller, options.agent.as_deref(), None).await?;
        let near = nearest(name, all.iter().map(|it| it.automation.name.as_str()));
        let hint = near.map_or("`agent-tk why` lists them".into(), |near| format!("did you mean {}?", plain(near)));
        anyhow::bail!("there is no trigger or schedule {}; {hint}", plain(name));
    } else if options.json {
        output::json(&json!({"success": true, "message": "", "automations": found}));
    } else if options.name.is_some() {
        output::line(Vec::from_iter(found.iter().map(explain)).join("\n\n"));
    } else if found.is_empty() {
        output::note("there is no trigger or schedule");
    } else {
        let row = |Found { agent, automation: it }: &Found| {
            let last = it.firings.first().map(|last| format!("{} {}", local(last.at), last.state));
            [it.name.clone(), agent.clone(), it.state.clone(), last.unwrap_or_default(), summary(it)]
        };
        output::line(output::table(["NAME", "AGENT", "STATE", "LAST FIRED", "WHY"], found.iter().map(row)));
    }
    Ok(true)
}

async fn ask(caller: &Caller, agent: Option<&str>, name: Option<String>) -> anyhow::Result<Vec<Found>> {
    let call = Call::Automations { name };
    // An agent that has just started may not have been listening the first time.
    for patience in [PATIENCE.2, PATIENCE.0] {
        if let Some(found) = ask_once(caller, agent, &call, patience).await? {
            return Ok(found);
        }
    }
    anyhow::bail!(
        "no agent with [agent.network] answers on {}; is `agent-tk run` running?",
        caller.connection().broker()
    )
}

/// `None` if nobody answers within `patience`.
async fn ask_once(
    caller: &Caller,
    agent: Option<&str>,
    call: &Call,
    patience: Duration,
) -> anyhow::Result<Option<Vec<Found>>> {
    let mut replies = caller.call(call.topic(agent), serde_json::to_vec(call)?)?;
    let (began, mut is_answered, mut found) = (Instant::now(), false, Vec::new());
    let (mut deadline, mut latest) = (began + patience, began + PATIENCE.0);
    while let Some(message) = replies.next_by(deadline).await {
        let Ok(reply) = serde_json::from_slice::<Reply>(&message) else { continue };
        if !reply.success {
            output::note(format!("warning: {}: {}", plain(&reply.agent), plain(&reply.message)));
        }
        is_answered = true;
        found.extend(reply.automations.into_iter().map(|automation| Found { agent: reply.agent.clone(), automation }));
        if agent.is_some() {
            break;
        }
        latest = latest.min(Instant::now() + if found.is_empty() { PATIENCE.2 } else { PATIENCE.1 });
        deadline = latest;
    }
    replies.refusal()?;
    if replies.has_unnamed() {
        output::note(format!("warning: {UNNAMED} with --agent"));
    }
    found.sort_by(|a, b| (&a.automation.name, &a.agent).cmp(&(&b.automation.name, &b.agent)));
    Ok(is_answered.then_some(found))
}

/// Seconds since 1970 by this machine's clock on the wall.
fn local(at: f64) -> String {
    let time = Timestamp::from_second(at as i64).map(|it| it.to_zoned(TimeZone::system()));
    time.map(|it| it.strftime("%Y-%m-%d %H:%M:%S").to_string()).unwrap_or_default()
}

fn summary(it: &Automation) -> String {
    let next = it.next.as_ref().and_then(|next| next.parse::<Timestamp>().ok());
    next.map_or(it.summary.clone(), |next| format!("{}; next at {}", it.summary, local(next.as_second() as f64)))
}

fn explain(Found { agent, automation: it }: &Found) -> String {
    let verb = if it.kind == "keep" { "keeps" } else { "does" };
    let head = [format!("{} of {agent} is {}: {}", it.name, it.state, summary(it)), format!("{verb}: {}", it.does)];
    let mut parts = vec![head.map(|line| plain(&line)).join("\n")];
    let condition = |it: &Standing| {
        let holds = it.holds.map_or("unknown", |holds| if holds { "yes" } else { "no" }).into();
        let value = match &it.value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => format!("{} {}", other.as_f64().map_or(other.to_string(), crate::readings::rounded), it.unit),
        };
        let stale = it.stale.as_ref().map(|cause| format!("stale: {cause}")).unwrap_or_default();
        [format!("{} {}", it.part, it.text), holds, value, it.age_s.map(seconds).unwrap_or_default(), stale]
    };
    if !it.conditions.is_empty() {
        parts.push(output::table(["CONDITION", "HOLDS", "VALUE", "AGE", "NOTE"], it.conditions.iter().map(condition)));
    }
    let firing = |it: &Firing| {
        let mission = format!("{:.8}", it.mission.as_deref().unwrap_or_default());
        [local(it.at), it.what.clone(), mission, it.state.to_string(), it.message.clone()]
    };
    parts.push(match it.firings.is_empty() {
        true => "It has not fired.".into(),
        false => output::table(["FIRED", "FOR", "MISSION", "STATE", "MESSAGE"], it.firings.iter().map(firing)),
    });
    parts.join("\n\n")
}
