//! An MQTT client that knows nothing of agent-tk but topics.

use crate::PATIENCE;
use agent_tk::mqtt::{Connection, Publication, Subscription};
use agent_tk::{Broker, Uuid};
use serde_json::Value;

/// A connection with one subscription.
#[derive(Debug)]
pub struct Listener {
    /// The connection.
    pub connection: Connection,
    messages: Subscription,
    /// A topic of its own, in the form that the shipped access rules allow for replies.
    inbox: String,
    replies: Subscription,
}

impl Listener {
    /// Connects and subscribes. What it publishes from now on reaches the broker after the subscription.
    pub async fn on(broker: &Broker, filters: &[&str]) -> Self {
        let connection = Connection::open(broker).await.expect("a broker");
        let inbox = format!("delegation_server/test/response/{}", Uuid::new_v4().simple());
        let messages = connection.subscribe(filters, false).expect("valid filters");
        let replies = connection.subscribe(&[&inbox], true).expect("a valid filter");
        Self { connection, messages, inbox, replies }
    }

    /// Waits until the broker has taken the subscription and all that was published, by a round trip to the server.
    pub async fn settled(mut self) -> Self {
        self.request("status", r#"{"limit": 0}"#).await;
        self
    }

    /// Publishes at QoS 0.
    pub fn send(&self, topic: &str, payload: impl ToString) {
        self.publish(Publication::new(topic, payload.to_string()));
    }

    /// Publishes.
    pub fn publish(&self, message: Publication) {
        self.connection.publish(message).expect("a connection");
    }

    /// Sends any bytes to a service, and returns the reply.
    pub async fn request(&mut self, service: &str, payload: impl Into<Vec<u8>>) -> Value {
        let mut request = Publication::new(format!("delegation_server/{service}"), payload);
        let token = Uuid::new_v4().as_bytes().to_vec();
        (request.response_topic, request.correlation) = (Some(self.inbox.clone()), Some(token.clone()));
        self.publish(request);
        let reply = next(&mut self.replies).await;
        assert_eq!(reply.correlation, Some(token), "a reply echoes the Correlation Data");
        serde_json::from_slice(&reply.payload).expect("a reply is JSON")
    }

    /// The next message.
    pub async fn next(&mut self) -> Publication {
        next(&mut self.messages).await
    }

    /// Passes over messages until one comes on `topic`, and returns it.
    pub async fn next_on(&mut self, topic: &str) -> Publication {
        let wanted = async {
            loop {
                match self.next().await {
                    message if message.topic == topic => return message,
                    _ => {}
                }
            }
        };
        tokio::time::timeout(PATIENCE, wanted).await.unwrap_or_else(|_| panic!("nothing came on {topic}"))
    }

    /// The JSON of the next message on `topic`.
    pub async fn json_on(&mut self, topic: &str) -> Value {
        serde_json::from_slice(&self.next_on(topic).await.payload).expect("JSON")
    }
}

async fn next(messages: &mut Subscription) -> Publication {
    tokio::time::timeout(PATIENCE, messages.next()).await.ok().flatten().expect("a message")
}
