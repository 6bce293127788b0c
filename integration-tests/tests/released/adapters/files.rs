//! Fleet files, recordings and scenarios.

use super::{SAMPLES, starts_as};
use crate::covers;
use agent_tk::AgentBuilder;
use agent_tk_platform_adapters::{Board, Fleet};
use serde_json::{Map, Value, json};

/// What `agent` is, with the actions that `then` names.
fn describe(agent: &AgentBuilder, then: &Value) -> Value {
    let (config, state) = agent.config().unwrap();
    let platforms = config.platforms.unwrap();
    let actions = then["actions"].as_object().unwrap().keys().filter_map(|name| {
        let mut action = json!(platforms.action(name)?);
        action["timeout"] = json!(platforms.action(name)?.time_limit.map(|limit| limit.as_secs_f64()));
        Some((name.clone(), action))
    });
    let travel = platforms.travel().map(|it| {
        json!({
            "max_speed": it.max_speed, "capacity": it.capacity, "range": it.range, "sweep_width": it.sweep_width,
            "chargers": it.chargers, "charge_time": it.charge_time.as_secs_f64(), "home": it.home,
        })
    });
    let facts = agent.first_facts().iter().map(|(key, value)| json!([key.subject, key.relation, value]));
    json!({
        "name": config.name, "max_queue": config.max_queue, "team": config.team, "leads": config.leads,
        "lock_keeper": config.lock_keeper, "position": state.position, "battery": state.battery, "travel": travel,
        "facts": Vec::from_iter(facts), "actions": Map::from_iter(actions),
    })
}

#[test]
fn a_fleet_file_with_every_key_means_what_it_did() {
    let (board, then) = (Board::simulated(), SAMPLES.json("fleet.json"));
    let agents = Fleet::parse(&SAMPLES.text("fleet.toml"), &SAMPLES.path("")).unwrap().agents(&board).unwrap();
    covers(&agents.iter().enumerate().map(|(index, agent)| describe(agent, &then[index])).collect(), &then);
    for (pin, safe) in [(17, 1.0), (18, 1.0), (22, 0.075)] {
        assert!((board.simulated_output(pin).unwrap() - safe).abs() < 1e-9, "GPIO {pin}");
    }
}

#[tokio::test]
async fn a_recording_reads_as_it_did() {
    covers(&SAMPLES.site().await.cli(&["check", "log.csv", "--json"]).await.json(), &SAMPLES.json("log.json"));
}

/// A better planner changes a run's figures, so most are pinned only as being numbers.
fn fields(report: &Value) -> Value {
    match report {
        Value::Number(_) => 0.into(),
        Value::Array(items) => items.iter().map(fields).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), fields(value))).collect(),
        other => other.clone(),
    }
}

#[tokio::test]
async fn scenarios_with_every_key_run_and_their_reports_keep_their_fields() {
    let (site, then) = (SAMPLES.site().await, SAMPLES.json("report.json"));
    let report = site.cli(&["sim", "scenario.yaml", "--seed", "3", "--json"]).await.expect(0, &[]).json();
    covers(&report, &then["values"]);
    covers(&fields(&report), &then["fields"]);

    let seeds = ["sim", "scenario.yaml", "--seeds", "2", "--json", "--seeds-csv", "s.csv", "--agents-csv", "a.csv"];
    covers(&fields(&site.cli(&seeds).await.json()), &then["seeds"]);
    starts_as(&site.lines("s.csv")[0], &then["seeds_csv"]);
    starts_as(&site.lines("a.csv")[0], &then["agents_csv"]);
    covers(&site.cli(&["sim", "--config", "matks.yaml", "--duration", "59", "--json"]).await.json(), &then["matks"]);
}
