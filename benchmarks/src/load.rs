//! The fleets and the requests that the parts share.

use agent_tk_delegation_server::Client;
use agent_tk_integration_tests::Site;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::{sync::Arc, time::Duration};
use tokio::task::JoinSet;

/// How many requests a steady load keeps under way.
pub const WINDOW: u32 = 200;
/// The last of a burst waits for all the others.
const PATIENCE: Duration = Duration::from_secs(180);

/// A fleet file of `count` equal agents, named `prefix0` and so on, each with these tables.
pub fn agents(prefix: &str, count: usize, tables: &str) -> String {
    (0..count).map(|number| format!("[[agent]]\nname = '{prefix}{number}'\n{tables}\n")).collect()
}

/// An action whose program adds the value of `variable` to the file named as the action, and then takes `seconds`.
/// The file, not the server's word, says what really ran.
pub fn logging_action(action: &str, variable: &str, seconds: f64, repeatable: bool) -> String {
    let rest = if seconds > 0.0 { format!("; exec sleep {seconds}") } else { String::new() };
    format!(
        "[[agent.command]]\naction = '{action}'\nrun = ['sh', '-c', 'echo \"${variable}\" >> {action}{rest}']
duration = {}\nrepeatable = {repeatable}\n",
        seconds.max(0.01)
    )
}

/// How often each line is in an action's file.
pub fn runs(site: &Site, action: &str) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    site.lines(action).into_iter().for_each(|line| *counts.entry(line).or_default() += 1);
    counts
}

/// A client that tasks can share.
pub async fn client(site: &Site) -> Arc<Client> {
    Arc::new(Client::connect(&site.broker()).await.expect("a server that has started"))
}

/// A request that is answered when its one leaf has ended.
pub fn to_the_end(action: &str) -> Value {
    json!({"task_type": "tst", "task_description": {"name": action}, "wait": "finished"})
}

/// Sends `request` to `delegate` `count` times, with `window` under way at once, and shows each reply to `heard`.
/// Returns what went wrong. It sends no more after a fault, so that a dead server costs one wait.
pub async fn flood(
    client: &Arc<Client>,
    request: &Value,
    count: u32,
    window: u32,
    mut heard: impl FnMut(&Value),
) -> Vec<String> {
    let (request, mut calls, mut sent, mut faults) = (Arc::new(request.clone()), JoinSet::new(), 0, Vec::new());
    loop {
        while sent < count && calls.len() < window as usize && faults.is_empty() {
            let (client, request) = (client.clone(), request.clone());
            calls.spawn(async move { client.call("delegate", &request, PATIENCE).await });
            sent += 1;
        }
        match calls.join_next().await.map(|call| call.expect("a call does not panic")) {
            None => return faults,
            Some(Ok(reply)) if reply["success"] == true => heard(&reply),
            Some(Ok(reply)) => faults.push(reply.to_string()),
            Some(Err(cause)) => faults.push(cause.to_string()),
        }
    }
}
