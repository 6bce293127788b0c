//! Agents whose actions are shell scripts that write down what they do, in one file for each mission.

use agent_tk::Uuid;
use agent_tk_integration_tests::{Process, Site, until};
use serde_json::{Value, json};

/// Long enough that no agent misses an auction on a loaded machine.
pub const WINDOW: [&str; 2] = ["--offer-window", "5s"];

const NOTE: &str = r#"note() { echo "$AGENT_TK_AGENT $1" >> $AGENT_TK_MISSION.log; }"#;
/// A shell runs a trap only between commands, and a signal can miss one that is just starting.
pub const FOREVER: &str = "while :; do sleep 0.05; done";
const UNTIL_RELEASED: &str = "until [ -e $AGENT_TK_MISSION.go ]; do sleep 0.05; done";

/// One `[[agent.command]]` table. Its script can call `note`.
pub fn command(action: &str, script: &str, extra: &str) -> String {
    format!("[[agent.command]]\naction = '{action}'\nrun = ['/bin/sh', '-c', '''{NOTE}; {script}''']\n{extra}\n")
}

/// An agent with these actions:
///
/// - `mark` ends at once, and `break` fails.
/// - `hold` runs until it is [`release`]d, and so does `patrol`, which is repeatable.
/// - `brake` runs until it is told to stop, and then takes until it is released.
pub fn worker(name: &str) -> String {
    let hold = format!("trap 'note stopped; exit 1' TERM; note started; {UNTIL_RELEASED}; note done");
    let brake = format!("trap 'note stopping; {UNTIL_RELEASED}; note stopped; exit 1' TERM; note started; {FOREVER}");
    let commands = [
        command("mark", "note marked", ""),
        command("break", "echo the tank is empty >&2; exit 3", ""),
        command("hold", &hold, "duration = 60"),
        command("patrol", &hold, "duration = 60\nrepeatable = true"),
        command("brake", &brake, "grace = 120"),
    ];
    format!("[[agent]]\nname = '{name}'\n{}", commands.concat())
}

/// A server, and the worker `a` in a process of its own.
pub async fn server_and_worker(site: &Site) -> (Process, Process) {
    (site.server(&WINDOW).await, site.fleet("a", &worker("a")).await)
}

pub fn leaf(name: &str) -> Value {
    json!({"name": name})
}

pub fn tree(control: &str, leaves: &[&str]) -> Value {
    json!({"name": control, "children": leaves.iter().copied().map(leaf).collect::<Vec<_>>()})
}

/// `task`, for this agent only.
pub fn pinned(mut task: Value, agent: &str) -> Value {
    task["common_params"] = json!({"execunit": format!("/{agent}")});
    task
}

pub fn fresh_id() -> String {
    Uuid::new_v4().to_string()
}

/// What the scripts have noted for a mission.
pub fn notes(site: &Site, id: &str) -> Vec<String> {
    site.lines(&format!("{id}.log"))
}

pub async fn noted(site: &Site, id: &str, expected: &[&str]) {
    until(&format!("the notes {expected:?}"), async || notes(site, id), |notes| notes == expected).await;
}

pub fn release(site: &Site, id: &str) {
    site.write(&format!("{id}.go"), "");
}

/// Asserts that a reply is a refusal whose message holds `text`.
#[track_caller]
pub fn refused(reply: &Value, text: &str) {
    let says = reply["message"].as_str().is_some_and(|message| message.contains(text));
    assert!(reply["success"] == false && says, "expected a refusal with {text:?}, got {:.1000}", reply.to_string());
}

/// One field of each element of a list.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().into_iter().flatten().map(|element| element[field].clone()).collect()
}
