//! Trees and goals mean what they meant.

use super::SAMPLES;
use crate::covers;
use agent_tk::Task;
use serde_json::{Value, json};

#[tokio::test]
async fn a_tree_with_every_kind_of_node_runs_as_it_did() {
    let site = crate::site().await;
    site.write("fleet.toml", SAMPLES.text("fleet.toml").replace("time_scale = 100", ""));
    site.write("tree.yaml", SAMPLES.text("tree.yaml"));
    let mut record = site.cli(&["sim", "--fleet", "fleet.toml", "--mission", "tree.yaml", "--json"]).await.json();
    for leaf in record["leaves"].as_array_mut().unwrap() {
        for key in ["start_s", "end_s"] {
            leaf[key] = json!(leaf[key].as_f64().map(|seconds| (seconds * 10.0).round() / 10.0));
        }
    }
    covers(&record, &SAMPLES.json("tree.outcome.json"));
}

/// The task's id, and each leaf with what an adapter gets of it.
fn leaves(file: &str) -> Value {
    let task = Task::parse(&SAMPLES.text(file)).unwrap();
    let leaves = task.leaves().map(|leaf| {
        let motion = leaf.motion().unwrap();
        let points = Vec::from_iter(motion.points().iter().map(|point| point.coordinates()));
        let times = [Some(motion.stay.duration), motion.stay.earliest, motion.stay.latest];
        json!([leaf.name(), leaf.label(), points, motion.speed.on(10.0), times.map(|time| Some(time?.as_secs()))])
    });
    json!({"id": task.uuid(), "type": task.task_type().as_str(), "leaves": Value::from_iter(leaves)})
}

#[test]
fn goals_geojson_and_other_dialects_are_read_as_they_were() {
    let none = json!([0, null, null]);
    covers(
        &leaves("goal.json"),
        &json!({"id": "00000000-0000-4000-8000-000000000002", "type": "goal", "leaves": [
            ["move-to", "gate", [[16.68, 57.76, 30]], 10, [30, 5, 600]],
            ["pick-up", "box", [[16.68, 57.761, 0]], 10, none],
            ["drop-off", "box", [[16.68, 57.762, 2]], 10, [0, null, 900]],
            ["search-area", "field", [[16.68, 57.76, 0], [16.69, 57.76, 0], [16.69, 57.77, 0]], 10, none],
        ]}),
    );
    covers(
        &leaves("goal.geojson"),
        &json!({"id": null, "type": "goal", "leaves": [
            ["move-to", "mast", [[16.682, 57.761, 30]], 8, [20, null, null]],
            ["move-to", "mast (2)", [[16.683, 57.761, 0]], 8, [20, null, null]],
            ["search-area", "field", [[16.682, 57.762, 0], [16.684, 57.762, 0], [16.684, 57.763, 0]], 8, none],
        ]}),
    );
    covers(
        &leaves("dialect.json"),
        &json!({"id": "00000000-0000-4000-8000-000000000003", "type": "tst", "leaves": [
            ["move-to", null, [[16.68, 57.76, 40]], 8, none],
            ["charge", null, [], 8, none],
        ]}),
    );
}
