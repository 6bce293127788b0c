//! Answers [`Call`]s over MQTT. Replies go only under `agent-tk/response/`, so a call cannot command a device.

use crate::service::Call;
use agent_tk::internal::calls::{Asker, Requests};
use agent_tk::{Agent, Error};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet, spawn_blocking};

const QUERY: &str = "agent-tk/kb-query";
const CHANGE: &str = "agent-tk/kb-change";
/// The most calls that are open at once, watches included, and the most that are being worked on.
const MAX_OPEN: usize = 64;
const MAX_WORKING: usize = 2;
/// How long a watch lasts unless it is sent again, and the least time between two of its replies.
const WATCH: (Duration, Duration) = (Duration::from_secs(60), Duration::from_millis(100));
/// How long a call waits for its request to finish.
const REQUEST_PATIENCE: Duration = Duration::from_secs(600);

impl Call {
    /// The topic on which `agent` takes this call. With `None`, every agent takes it, if it changes nothing.
    pub fn topic(&self, agent: Option<&str>) -> String {
        let root = if self.changes() { CHANGE } else { QUERY };
        agent.map_or(root.into(), |agent| format!("{root}/{agent}"))
    }
}

#[derive(Clone)]
struct Session {
    agent: Agent,
    asker: Asker,
    workers: Arc<Semaphore>,
}

pub(crate) async fn serve(agent: &Agent, allows_changes: bool) -> Result<(), Error> {
    let topics = [QUERY.to_owned(), format!("{QUERY}/{}", agent.name()), format!("{CHANGE}/{}", agent.name())];
    let (mut messages, workers) = (Requests::to(agent, &topics)?, Arc::new(Semaphore::new(MAX_WORKING)));
    let (mut open, mut watches) = (JoinSet::new(), HashMap::<String, AbortHandle>::new());
    while let Some((request, asker)) = messages.next().await {
        while open.try_join_next().is_some() {}
        watches.retain(|_, watch| !watch.is_finished());
        let session = Session { agent: agent.clone(), asker, workers: workers.clone() };
        match admit(&request.payload, request.topic.starts_with(CHANGE), allows_changes) {
            Err(cause) => session.reply(Err(cause)),
            Ok(_) if open.len() >= MAX_OPEN => {
                session.reply(Err(Error::Refused(format!("the limit of {MAX_OPEN} open calls is reached; try again"))));
            }
            Ok(call @ Call::Watch { .. }) => {
                let topic = session.asker.topic().to_owned();
                let watch = open.spawn(async move { drop(tokio::time::timeout(WATCH.0, session.watch(call)).await) });
                watches.insert(topic, watch).inspect(AbortHandle::abort);
            }
            Ok(call) => drop(open.spawn(async move { session.reply(session.answer(call).await) })),
        }
    }
    Ok(())
}

fn admit(payload: &[u8], on_change_topic: bool, allows_changes: bool) -> Result<Call, Error> {
    let call = match payload.trim_ascii() {
        b"" | b"{}" => Call::Summary {},
        json => serde_json::from_slice(json)
            .map_err(|cause| Error::Setup(format!("not a call: {:.400}", cause.to_string())))?,
    };
    match call.changes() {
        true if !on_change_topic => {
            Err(Error::Refused(format!("a call that changes the network goes to {CHANGE}/AGENT")))
        }
        true if !allows_changes => Err(Error::Refused(
            "this agent takes no changes over MQTT; set `remote_changes = true` in [agent.network]".into(),
        )),
        _ => Ok(call),
    }
}

impl Session {
    /// A search may take seconds, so it gets a thread.
    async fn answer(&self, call: Call) -> Result<Value, Error> {
        let (knowledge, runtime) = (self.agent.knowledge().clone(), Handle::current());
        if matches!(call, Call::Request { .. }) {
            let late = |_| Error::Refused("the request has not finished within ten minutes, and goes on".into());
            return tokio::time::timeout(REQUEST_PATIENCE, call.answer(&knowledge)).await.map_err(late)?;
        }
        let turn = self.workers.clone().acquire_owned().await;
        let answer = spawn_blocking(move || (runtime.block_on(call.answer(&knowledge)), turn).0);
        answer.await.unwrap_or_else(|_| Err(Error::Stopped("the agent failed to answer".into())))
    }

    async fn watch(&self, call: Call) {
        let (Ok(mut commits), mut last) = (self.agent.knowledge().commits(), None) else { return };
        loop {
            let started = tokio::time::Instant::now();
            match self.answer(call.clone()).await {
                Err(cause) => return self.reply(Err(cause)),
                Ok(rows) if last.as_ref() != Some(&rows) => self.reply(Ok(last.insert(rows).clone())),
                Ok(_) => {}
            }
            // Writers wait for a search, so a slow one runs seldom.
            tokio::time::sleep(WATCH.1.max(started.elapsed() * 10)).await;
            let _ = commits.recv().await;
            commits = commits.resubscribe();
        }
    }

    fn reply(&self, answer: Result<Value, Error>) {
        let mut reply = json!({"success": true, "message": "", "agent": self.agent.name()});
        let fields = answer.unwrap_or_else(|cause| {
                json!({"success": false, "message": cause.to_string(), "invalid": matches!(cause, Error::Setup(_))})
            });
        if let (Value::Object(reply), Value::Object(fields)) = (&mut reply, fields) {
            reply.extend(fields);
        }
        self.asker.reply(reply.to_string());
    }
}
