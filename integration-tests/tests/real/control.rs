//! What operators do to missions and agents.

use crate::crew::*;
use agent_tk_integration_tests::{Process, Relay, Signal, Site, until};
use serde_json::json;

on_both_brokers!(
    a_cancel_runs_the_clean_up,
    a_slow_stop_keeps_the_next_task_waiting,
    a_cancel_reaches_an_agent_that_was_offline,
    a_paused_mission_starts_no_further_leaf,
    an_operator_resolves_a_leaf_in_doubt,
    a_drain_moves_queued_work_at_once,
    signals_stop_work_in_order,
);

async fn a_cancel_runs_the_clean_up(site: Site) {
    let _running = server_and_worker(&site).await;
    let id = site.accept(tree("finally", &["hold", "mark"])).await;
    noted(&site, &id, &["a started"]).await;
    site.cli(&["cancel", &id[..8]]).await.expect(0, &[&id]);
    let record = site.reaches(&id, "cancelled").await;
    assert_eq!(column(&record["leaves"], "state"), json!(["cancelled", "succeeded"]));
    assert_eq!(notes(&site, &id), ["a started", "a stopped", "a marked"]);
    site.cli(&["cancel", &id]).await.expect(1, &["already ended"]);
}

async fn a_slow_stop_keeps_the_next_task_waiting(site: Site) {
    let _running = server_and_worker(&site).await;
    let slow = site.accept(leaf("brake")).await;
    noted(&site, &slow, &["a started"]).await;
    let next = site.accept(leaf("mark")).await;
    assert_eq!(site.call("cancel", json!({"id": slow})).await["state"], "stopping");
    noted(&site, &slow, &["a started", "a stopping"]).await;
    // A whole auction later, nothing has moved.
    site.call("delegate", json!({"task_description": leaf("mark"), "dry_run": true})).await;
    assert_eq!(site.status(&slow).await["state"], "stopping");
    assert!(notes(&site, &next).is_empty());
    release(&site, &slow);
    site.reaches(&slow, "cancelled").await;
    site.reaches(&next, "succeeded").await;
}

async fn a_cancel_reaches_an_agent_that_was_offline(site: Site) {
    let (_server, relay) =
        (site.server(&[&WINDOW[..], &["--lease", "6s"]].concat()).await, Relay::to(site.address()).await);
    let _agent =
        Process::spawn(site.fleet_command("a", &worker("a")).env("AGENT_TK_BROKER", relay.broker().to_string()));
    site.online(&["a"]).await;
    let id = site.accept(tree("seq", &["hold", "mark"])).await;
    noted(&site, &id, &["a started"]).await;
    relay.cut();
    assert_eq!(site.call("cancel", json!({"id": id})).await["state"], "stopping");
    assert_eq!(notes(&site, &id), ["a started"]);
    relay.mend();
    site.reaches(&id, "cancelled").await;
    assert_eq!(notes(&site, &id), ["a started", "a stopped"]);
}

async fn a_paused_mission_starts_no_further_leaf(site: Site) {
    let _running = server_and_worker(&site).await;
    let id = site.accept(tree("seq", &["hold", "mark"])).await;
    noted(&site, &id, &["a started"]).await;
    site.cli(&["pause", &id]).await.expect(0, &["paused"]);
    // The agent has had the order by the time that it answers a later call.
    site.call("delegate", json!({"task_description": leaf("mark"), "dry_run": true})).await;
    release(&site, &id);
    let record =
        until("the first leaf", async || site.status(&id).await, |it| it["leaves"][0]["state"] == "succeeded").await;
    assert_eq!((&record["state"], &record["leaves"][1]["state"]), (&json!("paused"), &json!("pending")));
    assert_eq!(site.cli(&["resume", &id, "--json"]).await.expect(0, &[]).json()["id"], id);
    site.reaches(&id, "succeeded").await;
    assert_eq!(notes(&site, &id), ["a started", "a done", "a marked"]);
}

async fn an_operator_resolves_a_leaf_in_doubt(site: Site) {
    let _server = site.server(&WINDOW).await;
    let fleet = ["a", "b", "c"].map(worker).concat();
    let (mut agents, mut ids) = (site.fleet("yard", &fleet).await, Vec::new());
    for name in ["a", "b", "c"] {
        let id = site.accept(pinned(tree("seq", &["hold", "mark"]), name)).await;
        noted(&site, &id, &[&format!("{name} started")]).await;
        ids.push(id);
    }
    site.cli(&["resolve", &ids[0], "done"]).await.expect(1, &["no leaf in doubt"]);
    agents.kill();
    let _agents = site.fleet("yard", &fleet).await;
    let cases: [(_, _, &[&str]); 3] = [
        ("done", "succeeded", &["a started", "a stopped", "a marked"]),
        ("retry", "succeeded", &["b started", "b stopped", "b started", "b done", "b marked"]),
        ("fail", "failed", &["c started", "c stopped"]),
    ];
    for (id, (word, state, expected)) in ids.iter().zip(cases) {
        site.reaches(id, "in_doubt").await;
        site.cli(&["status", id]).await.expect(0, &["agent-tk resolve"]);
        release(&site, id);
        site.cli(&["resolve", id, word, "--path", "/children/0"]).await.expect(0, &[]);
        site.reaches(id, state).await;
        assert_eq!(notes(&site, id), expected);
    }
}

async fn a_drain_moves_queued_work_at_once(site: Site) {
    let _running = server_and_worker(&site).await;
    let running = site.accept(leaf("hold")).await;
    noted(&site, &running, &["a started"]).await;
    let queued = site.accept(leaf("mark")).await;
    site.cli(&["drain", "a"]).await.expect(0, &["takes no more work"]);
    // It leaves the queue although nobody else can take it yet.
    let waiting = site.reaches(&queued, "pending").await;
    assert!(waiting["message"].as_str().unwrap().contains("drained"), "{waiting}");
    let mut other = site.fleet("b", &worker("b")).await;
    noted(&site, &queued, &["b marked"]).await;
    release(&site, &running);
    assert_eq!(site.reaches(&running, "succeeded").await["agents"], json!(["a"]));
    site.cli(&["agents"]).await.expect(0, &["online, drained"]);

    other.terminate().await.expect(0, &[]);
    site.cli(&["drain", "nobody"]).await.expect(1, &["no agent is named nobody"]);
    assert_eq!(site.cli(&["drain", "a", "--resume", "--json"]).await.expect(0, &[]).json()["success"], true);
    assert_eq!(site.finish(leaf("mark")).await["agents"], json!(["a"]));
}

async fn signals_stop_work_in_order(site: Site) {
    let mut server = site.server(&WINDOW).await;
    let mut handed_back = Vec::new();
    for signal in [Signal::INT, Signal::TERM] {
        let mut agent = site.fleet("a", &worker("a")).await;
        let running = site.accept(tree("finally", &["hold", "mark"])).await;
        noted(&site, &running, &["a started"]).await;
        let queued = site.accept(leaf("mark")).await;
        agent.signal(signal);
        agent.ended().await.expect(0, &["stopping in order"]);
        assert_eq!(notes(&site, &running), ["a started", "a stopped", "a marked"]);
        assert!(site.reaches(&running, "failed").await["message"].as_str().unwrap().contains("shut down"));
        site.reaches(&queued, "pending").await;
        handed_back.push(queued);
    }
    let mut agent = site.fleet("a", &worker("a")).await;
    for id in handed_back {
        site.reaches(&id, "succeeded").await;
        assert_eq!(notes(&site, &id), ["a marked"]);
    }

    let slow = site.accept(leaf("brake")).await;
    noted(&site, &slow, &["a started"]).await;
    agent.signal(Signal::INT);
    noted(&site, &slow, &["a started", "a stopping"]).await;
    agent.signal(Signal::INT);
    agent.ended().await.expect(1, &["stopping at once"]);
    server.signal(Signal::INT);
    server.ended().await.expect(0, &[]);
}
