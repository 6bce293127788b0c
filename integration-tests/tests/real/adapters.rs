//! The command adapter and the programs that it runs.

use crate::crew::*;
use agent_tk_integration_tests::{Process, Site, until};
use serde_json::json;

async fn agent_with(commands: &[String]) -> (Site, Process, Process) {
    let site = crate::site().await;
    let server = site.server(&WINDOW).await;
    let agent = site.fleet("a", &format!("[[agent]]\nname = 'a'\n{}", commands.concat())).await;
    (site, server, agent)
}

/// Starts a grandchild that ignores SIGTERM and writes down its process id.
const STUBBORN: &str = r#"trap "" TERM; sleep 600 & echo $! > pid; note started; wait"#;

async fn grandchild_ends(site: &Site) {
    let stat = format!("/proc/{}/stat", site.lines("pid")[0]);
    let is_gone = |stat: &Option<String>| stat.as_ref().is_none_or(|stat| stat.contains(") Z "));
    until("the grandchild's end", async || std::fs::read_to_string(&stat).ok(), is_gone).await;
}

#[tokio::test]
async fn a_command_gets_none_of_the_agents_secrets() {
    let site = crate::site().await;
    let _server = site.server(&WINDOW).await;
    let mut run = site.fleet_command("a", &format!("[[agent]]\nname = 'a'\n{}", command("look", "env > seen", "")));
    let secrets = ["AGENT_TK_LLM_KEY", "AGENT_TK_HTTP_TOKEN", "AGENT_TK_HTTP_READ_TOKEN"].map(|name| (name, "hush"));
    let _agent = Process::spawn(run.envs(secrets).env("GARDEN", "north"));
    site.online(&["a"]).await;
    site.finish(json!({"name": "look"})).await;
    let seen = site.lines("seen").join("\n");
    assert!(seen.contains("GARDEN=north") && !seen.contains("hush"));
}

#[tokio::test]
async fn a_command_gets_its_params_as_data_and_a_key_for_each_round() {
    let (site, _server, _agent) = agent_with(&[command("echo", "cat > params; note $AGENT_TK_KEY", "")]).await;
    let params = json!({"text": "$(touch oops); 'é'\n"});
    let task = json!({"name": "repeat", "params": {"times": 2}, "children": [{"name": "echo", "params": params}]});
    let keys = notes(&site, site.finish(task).await["id"].as_str().unwrap());
    assert!(keys.len() == 2 && keys[0] != keys[1], "{keys:?}");
    assert_eq!(site.lines("params"), [params.to_string()]);
}

#[tokio::test]
async fn only_the_end_of_a_commands_output_is_kept() {
    let script = "head -c 20000000 /dev/zero >&2; echo last words >&2; exit 1";
    let (site, _server, _agent) = agent_with(&[command("shout", script, "")]).await;
    let record = site.finish(leaf("shout")).await;
    refused(&record, "last words");
    assert!(record.to_string().len() < 4000);
}

#[tokio::test]
async fn a_killed_agent_leaves_no_command_running() {
    let (site, _server, mut agent) = agent_with(&[command("stay", STUBBORN, "")]).await;
    noted(&site, &site.accept(leaf("stay")).await, &["a started"]).await;
    agent.kill();
    grandchild_ends(&site).await;
}

#[tokio::test]
async fn the_command_of_a_killed_agent_can_print_while_it_makes_things_safe() {
    let script = format!("trap 'echo closing; echo closing >&2; note safe; exit' TERM; note started; {FOREVER}");
    let (site, _server, mut agent) = agent_with(&[command("pour", &script, "")]).await;
    let id = site.accept(leaf("pour")).await;
    noted(&site, &id, &["a started"]).await;
    agent.kill();
    noted(&site, &id, &["a started", "a safe"]).await;
}

#[tokio::test]
async fn a_command_that_ignores_sigterm_is_killed_after_its_grace_time() {
    let (site, _server, _agent) = agent_with(&[command("stay", STUBBORN, "grace = '200ms'")]).await;
    let id = site.accept(leaf("stay")).await;
    noted(&site, &id, &["a started"]).await;
    site.call("cancel", json!({"id": id})).await;
    site.reaches(&id, "cancelled").await;
    grandchild_ends(&site).await;
}

#[tokio::test]
async fn a_program_behind_a_wrapper_script_gets_the_grace_time() {
    let wrapper = format!("(trap 'sleep 0.3; note safe; exit' TERM; note started; {FOREVER}); true");
    let (site, _server, _agent) = agent_with(&[command("wrapped", &wrapper, "grace = 50")]).await;
    let id = site.accept(leaf("wrapped")).await;
    noted(&site, &id, &["a started"]).await;
    site.call("cancel", json!({"id": id})).await;
    site.reaches(&id, "cancelled").await;
    assert_eq!(notes(&site, &id), ["a started", "a safe"]);
}
