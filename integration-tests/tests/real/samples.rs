//! What users bring: the first adapter, files from auKsys agent-tk, and tasks that cannot be done.

use agent_tk::Task;
use agent_tk_integration_tests::Process;
use agent_tk_proto::{Encoding, Envelope};
use serde_json::Value;

#[tokio::test]
async fn the_first_adapter_waters() {
    let site = crate::site().await;
    let _server = site.server(&[]).await;
    let outcome = Process::spawn(&mut site.command(env!("CARGO_BIN_EXE_tested_first_adapter"))).ended().await;
    assert_eq!(outcome.stdout, "valve open for 2 litres\nvalve closed\nmission succeeded\n", "{}", outcome.stderr);
    assert_eq!(outcome.code, Some(0));
}

#[test]
#[ignore = "needs messages captured from auKsys agent-tk, in the folder AGENT_TK_PEER_DATA"]
fn every_task_and_message_of_the_peer_is_read() {
    let (folder, mut tasks, mut messages) = (std::env::var("AGENT_TK_PEER_DATA").unwrap(), 0, 0);
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "json")) {
        let text = std::fs::read_to_string(&path).unwrap();
        let capture: Value = serde_json::from_str(&text).unwrap();
        let topic = capture["topic"].as_str();
        if let Some(topic) = topic.filter(|topic| topic.starts_with("delegation/")) {
            let payload = capture["payload_raw"].as_str().unwrap().as_bytes();
            let envelope = Envelope::decode(topic, payload, Encoding::Json, None);
            assert_eq!(envelope.map(|it| it.topic()).map_err(|it| it.to_string()), Ok(topic.into()), "{path:?}");
            messages += 1;
        }
        if let Some(task) = topic.map_or(Some(text.as_str()), |_| capture["payload"]["task_description"].as_str()) {
            assert_eq!(Task::parse(task).err(), None, "{path:?}");
            tasks += 1;
        }
    }
    assert!(tasks > 0 && messages > 0, "{tasks} tasks and {messages} messages");
}

#[tokio::test]
async fn a_team_mission_that_cannot_be_done_is_refused_with_the_place_and_the_cause() {
    let site = crate::site().await;
    let _server = site.server(&[]).await;
    let _fleet = site.fleet("one", "[[agent]]\nname = 'cart'\n[agent.vehicle]\ncapacity = 5").await;
    let cases = [
        ("name: seq\nchildren: [{name: noop, common_params: {execunit: /ghost}}]", ["/children/0", "ghost"]),
        (
            "name: conc\nchildren: [{name: noop, common_params: {execunit: A}}, {name: noop, common_params: {execunit: B}}]",
            ["/children/", "alias"],
        ),
        (
            "search: {bow: {area: [{x: 0, y: 0}, {x: 9, y: 9}, {x: 9, y: 0}, {x: 0, y: 9}]}}",
            ["/search/bow/area", "crosses itself"],
        ),
        ("deliver: {piano: {from: {x: 0, y: 0}, to: {x: 1, y: 1}, load: 6}}", ["piano", "capacity"]),
        ("visit: {gate: {x: 0, y: 0, earliest: 9, latest: 2}}", ["/visit/gate/latest", "before it starts"]),
        ("visit: {a: {x: 0, y: 0}, b: {lat: 57, lon: 16}}", ["/visit/b", "cannot mix"]),
        ("visit: {quay: {lat: 57, lon: 16}}", ["quay", "geographic"]),
    ];
    for (task, words) in cases {
        let reply = site.finish(agent_tk::tst::internal::document::parse(task).unwrap()).await;
        let message = reply["message"].as_str().unwrap();
        assert!(reply["success"] == false && words.iter().all(|word| message.contains(word)), "{task}: {reply}");
    }
}
