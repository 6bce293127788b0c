//! Calls the services from Rust.

use crate::{EVENTS_TOPIC, TOPIC_ROOT, lock};
use agent_tk::runtime::{Connection, Publication, Subscription};
use agent_tk::{Broker, Uuid};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

/// How often, and for how long each time, a new client asks whether a server is there.
const GREETINGS: (u32, Duration) = (5, Duration::from_millis(500));

/// Why a service gave no reply.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The broker cannot be used.
    #[error(transparent)]
    Broker(#[from] agent_tk::Error),
    /// Nothing answers.
    #[error("no delegation server answers on {0}; start `agent-tk-delegation-server --broker {0}`")]
    NoServer(String),
    /// Of several servers, the one that has the mission is down.
    #[error("{0}")]
    Unavailable(String),
}

type Waiting = Arc<Mutex<HashMap<Vec<u8>, oneshot::Sender<Value>>>>;

/// A connection to the services. Any number of calls may be under way at once.
pub struct Client {
    connection: Connection,
    inbox: String,
    waiting: Waiting,
    reader: AbortHandle,
}

impl Client {
    /// Connects, and fails within a few seconds if there is no broker or no server.
    pub async fn connect(broker: &Broker) -> Result<Self, ClientError> {
        let connection = Connection::open(broker).await?;
        let inbox = format!("{TOPIC_ROOT}client/response/{}", Uuid::new_v4().simple());
        let (mut replies, waiting) = (connection.subscribe(&[&inbox], true)?, Waiting::default());
        let callers = waiting.clone();
        let reader = tokio::spawn(async move {
            while let Some(reply) = replies.next().await {
                let caller = lock(&callers).remove(&reply.correlation.unwrap_or_default());
                caller
                    .into_iter()
                    .zip(serde_json::from_slice(&reply.payload).ok())
                    .for_each(|(caller, reply)| drop(caller.send(reply)));
            }
        });
        let client = Self { connection, inbox, waiting, reader: reader.abort_handle() };
        for _ in 0..GREETINGS.0 {
            if client.call("status", &json!({"limit": 0}), GREETINGS.1).await.is_ok() {
                return Ok(client);
            }
        }
        Err(ClientError::NoServer(broker.to_string()))
    }

    /// Sends `request` to a service once, and returns the reply, which may have `success: false`.
    pub async fn call(&self, service: &str, request: &Value, patience: Duration) -> Result<Value, ClientError> {
        let (token, (caller, reply)) = (Uuid::new_v4().as_bytes().to_vec(), oneshot::channel());
        let mut message = Publication::new(format!("{TOPIC_ROOT}{service}"), request.to_string());
        (message.acknowledged, message.response_topic, message.correlation) =
            (true, Some(self.inbox.clone()), Some(token.clone()));
        lock(&self.waiting).insert(token.clone(), caller);
        let reply = async {
            self.connection.publish(message)?;
            let reply = tokio::time::timeout(patience, reply).await.ok().and_then(Result::ok);
            reply.ok_or_else(|| ClientError::NoServer(self.connection.broker().to_string()))
        };
        let reply = reply.await;
        lock(&self.waiting).remove(&token);
        match reply? {
            reply if reply["unavailable"] == true => {
                Err(ClientError::Unavailable(reply["message"].as_str().unwrap_or_default().into()))
            }
            reply => Ok(reply),
        }
    }

    /// The server's events from now on.
    pub fn events(&self) -> Result<Subscription, ClientError> {
        Ok(self.connection.subscribe(&[EVENTS_TOPIC], false)?)
    }

    /// The connection, for other topics.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.reader.abort();
    }
}
