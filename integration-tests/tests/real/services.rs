//! The server's services.

use agent_tk_integration_tests::Site;
use serde_json::json;

on_both_brokers!(a_task_is_done);

async fn a_task_is_done(site: Site) {
    let _server = site.server(&[]).await;
    let _fleet = site.fleet("yard", "[[agent]]\nname = 'a'").await;
    let record = site.finish(json!({"name": "noop"})).await;
    assert_eq!((&record["state"], &record["agents"]), (&json!("succeeded"), &json!(["a"])));
}
