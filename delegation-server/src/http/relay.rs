//! Passes requests on to agents' own services, `agent-tk/SERVICE/AGENT`, such as `readings`.
//!
//! It has a connection of its own, so that neither large replies nor positions queue in front of an offer.

use super::access::Access;
use super::{Refusal, Server, Shared, api, reply};
use crate::lock;
use agent_tk::runtime::{Connection, Publication};
use agent_tk::{Agent, Broker, Error, Name, Uuid};
use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::{http::StatusCode, response::Response};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{OnceCell, mpsc};
use tokio::time::{Instant, timeout_at};

/// The agents' services that change nothing, and so are open to the read-only token.
const READING: &[&str] = &["home", "kb-query", "readings"];
/// Topics under `agent-tk/` that are not services.
const RESERVED: [&str; 3] = ["response", "track", "home-assistant"];

/// How long one agent has to answer, and how long all of them have.
const PATIENCE: (Duration, Duration) = (Duration::from_secs(10), Duration::from_millis(500));
const MAX_CALLS: usize = 32;
/// The most replies to one request, and their size together.
const MAX_REPLIES: (usize, usize) = (1024, 16 << 20);

type Calls = Arc<Mutex<HashMap<Vec<u8>, mpsc::Sender<Bytes>>>>;

pub(super) struct Relay {
    broker: Broker,
    connection: OnceCell<Connection>,
    inbox: String,
    calls: Calls,
}

impl Relay {
    pub fn new(agent: &Agent) -> Self {
        let inbox = format!("agent-tk/response/dashboard/{}", Uuid::new_v4().simple());
        Self {
            broker: agent.connection().broker().clone(),
            connection: OnceCell::new(),
            inbox,
            calls: Calls::default(),
        }
    }

    /// Connects on first use.
    pub async fn connection(&self) -> Result<&Connection, Error> {
        let open = async || {
            let connection = Connection::open(&self.broker).await?;
            let (mut replies, calls) = (connection.subscribe(&[&self.inbox], false)?, self.calls.clone());
            tokio::spawn(async move {
                while let Some(reply) = replies.next().await {
                    if let Some(caller) = lock(&calls).get(&reply.correlation.unwrap_or_default()) {
                        let _ = caller.try_send(reply.payload);
                    }
                }
            });
            Ok(connection)
        };
        self.connection.get_or_try_init(open).await
    }

    async fn send(&self, topic: String, request: Bytes) -> Result<mpsc::Receiver<Bytes>, Refusal> {
        let unavailable = |cause: String| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, cause);
        let connection = self.connection().await.map_err(|cause| unavailable(cause.to_string()))?;
        let (token, (caller, replies)) = (Uuid::new_v4().as_bytes().to_vec(), mpsc::channel(MAX_REPLIES.0));
        let mut calls = lock(&self.calls);
        calls.retain(|_, caller| !caller.is_closed());
        if calls.len() >= MAX_CALLS {
            return Err(unavailable(format!(
                "the limit of {MAX_CALLS} requests to agents at once is reached; try again"
            )));
        }
        calls.insert(token.clone(), caller);
        let mut message = Publication::new(topic, request);
        (message.response_topic, message.correlation) = (Some(self.inbox.clone()), Some(token));
        message.content_type = Some("application/json".into());
        connection.publish(message).map(|()| replies).map_err(|cause| unavailable(cause.to_string()))
    }
}

async fn ask(
    server: &Server,
    access: Access,
    service: &str,
    agent: Option<&Name>,
    body: Body,
) -> Result<mpsc::Receiver<Bytes>, Refusal> {
    let is_word = service.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || b"-_".contains(&c));
    if !is_word || !(1..=64).contains(&service.len()) || RESERVED.contains(&service) {
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            format!("{service:.64} cannot be the name of an agent's service"),
        ));
    }
    access.admit(service, READING)?;
    let (request, _place) = api::receive(server, body).await?;
    let to = agent.map(|name| format!("/{name}")).unwrap_or_default();
    server.relay.send(format!("agent-tk/{service}{to}"), request).await
}

pub(super) async fn ask_one(
    State(server): Shared,
    Extension(access): Extension<Access>,
    Path((agent, service)): Path<(String, String)>,
    body: Body,
) -> Result<Response, Refusal> {
    #[derive(Deserialize)]
    struct Verdict {
        success: bool,
    }
    let agent = agent.parse::<Name>().map_err(|cause| Refusal::new(StatusCode::NOT_FOUND, cause.to_string()))?;
    let mut replies = ask(&server, access, &service, Some(&agent), body).await?;
    let answer = tokio::time::timeout(PATIENCE.0, replies.recv()).await.ok().flatten().ok_or_else(|| {
        let message =
            format!("{agent} did not answer within {:?}; it is offline, or has no service {service}", PATIENCE.0);
        Refusal::new(StatusCode::GATEWAY_TIMEOUT, message)
    })?;
    let Verdict { success } = serde_json::from_slice(&answer).map_err(|cause| {
        Refusal::new(StatusCode::BAD_GATEWAY, format!("the reply of {agent} is not JSON with `success`: {cause}"))
    })?;
    Ok(reply(success, answer.into()))
}

pub(super) async fn ask_all(
    State(server): Shared,
    Extension(access): Extension<Access>,
    Path(service): Path<String>,
    body: Body,
) -> Result<Response, Refusal> {
    #[derive(serde::Serialize)]
    struct Gathered {
        success: bool,
        message: &'static str,
        replies: Vec<Box<RawValue>>,
    }
    let mut answers = ask(&server, access, &service, None, body).await?;
    let (mut all, mut bytes) = (Gathered { success: true, message: "", replies: Vec::new() }, 0);
    let deadline = Instant::now() + PATIENCE.1;
    while let Ok(Some(answer)) = timeout_at(deadline, answers.recv()).await {
        bytes += answer.len();
        if all.replies.len() >= MAX_REPLIES.0 || bytes > MAX_REPLIES.1 {
            all.message = "replies past the limit of 1024, or of 16 MiB, are left out; ask the agents one by one";
            break;
        }
        all.replies.extend(serde_json::from_slice(&answer).ok());
    }
    Ok(reply(true, serde_json::to_vec(&all).unwrap_or_default()))
}
