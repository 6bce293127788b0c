//! How soon a killed server with many open missions answers again.

use crate::load::{self, WINDOW, agents, flood};
use crate::report::Report;
use agent_tk_integration_tests::{BrokerKind, PATIENCE, Process, Programs, Site};
use serde_json::json;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

/// A request that comes before the server has subscribed is lost, so one is sent this often.
const ASK_EVERY: Duration = Duration::from_millis(10);

pub async fn run(programs: &Programs, count: u32, report: &mut Report) {
    report.heading(format_args!("A restart with {count} open missions, on Mosquitto, 5 agents"));
    let site = Site::new(programs.clone(), BrokerKind::Mosquitto).await;
    // Opening the missions is not what is measured, so a slow machine gets time for it.
    let mut server = site.server(&["--offer-window", "20s"]).await;
    let _fleet = site.fleet("five", &agents("a", 5, "[agent.vehicle]\nmax_speed = 1")).await;
    // Each journey takes hours, so the queues fill and the other missions wait.
    let journey = json!({"task_description": {"name": "move-to", "params": {"waypoint": {"x": 20_000, "y": 0}}}});
    let (client, began, mut ids) = (load::client(&site).await, Instant::now(), Vec::new());
    let faults = flood(&client, &journey, count, WINDOW, |reply| ids.push(reply["id"].clone())).await;
    report.figure(&format!("time to open {}", ids.len()), format!("{:.1} s", began.elapsed().as_secs_f64()));
    report.none_of("refused or unanswered", &faults);
    let Some(last) = ids.last() else { return };

    server.kill();
    let (began, mut calls) = (Instant::now(), JoinSet::new());
    let _server = Process::spawn(&mut site.server_command(&[]));
    let answer = loop {
        let (client, request) = (client.clone(), json!({"id": last}));
        calls.spawn(async move { client.call("status", &request, PATIENCE).await });
        if let Ok(Some(call)) = tokio::time::timeout(ASK_EVERY, calls.join_next()).await {
            break call.expect("a call does not panic");
        }
    };
    let seconds = began.elapsed().as_secs_f64();
    let met = seconds <= 2.0 && answer.is_ok_and(|record| record["success"] == true);
    report.judge("from its start to the status of a mission", format!("{seconds:.2} s"), "within 2 s", met);

    let mut gone = Vec::new();
    for id in &ids {
        let record = site.ask("status", json!({"id": id})).await;
        gone.extend((record["success"] != true || record["ended"] == true).then_some(record));
    }
    report.none_of("missions that are no longer open", &gone);
}
