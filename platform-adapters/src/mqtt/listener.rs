//! Follows one device's topics, and whether it can be reached.

use super::Endpoint;
use super::dialect::text;
use agent_tk::mqtt::{Connection, Subscription};
use agent_tk::{Failure, Surroundings};
use serde_json::Value;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Interval, MissedTickBehavior};

const MAX_PAYLOAD: usize = 64 << 10;
const TICK: Duration = Duration::from_secs(1);

pub(super) enum News {
    /// A payload that is not JSON is a string.
    Message {
        topic: String,
        payload: Result<Value, String>,
        retained: bool,
    },
    Offline(String),
    Online,
    /// A second has passed.
    Tick,
}

pub(super) struct Listener {
    pub connection: Connection,
    messages: Subscription,
    availability: Vec<String>,
    /// The availability topics that last said `offline`.
    down: BTreeSet<String>,
    /// The count of connections to the broker, and whether the last one still holds.
    link: (u64, bool),
    offline: Option<String>,
    ticks: Interval,
}

impl Listener {
    /// Fails only if the device's own broker cannot be reached, or a topic is no topic.
    pub async fn open(endpoint: &Endpoint, topics: &[String], agent: &Surroundings) -> Result<Self, Failure> {
        let connection = match &endpoint.broker {
            Some(broker) => Connection::open(broker).await?,
            None => agent.connection().clone(),
        };
        // Availability comes first, so that the retained state of a device that is offline is known for old.
        let messages = connection.subscribe(&[&endpoint.availability, topics].concat(), true)?;
        let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (availability, down) = (endpoint.availability.clone(), BTreeSet::new());
        Ok(Self { connection, messages, availability, down, link: (0, false), offline: None, ticks })
    }

    /// `None` once the connection is closed.
    pub async fn next(&mut self) -> Option<News> {
        loop {
            let mut reconnected = false;
            tokio::select! {
                biased;
                count = self.connection.connected_after(self.link.0) => {
                    // The broker sends again what it retains, and a restarted one may retain nothing.
                    self.down.clear();
                    (self.link, reconnected) = ((count, true), true);
                }
                _ = self.ticks.tick() => {
                    if self.connection.is_connected() || (self.offline.is_some() && !self.link.1) {
                        return Some(News::Tick);
                    }
                    self.link.1 = false;
                }
                message = self.messages.next() => {
                    let message = message?;
                    let payload = read(&message.payload).map_err(|cause| format!("the message on {} {cause}", message.topic));
                    if self.availability.contains(&message.topic) {
                        let word = payload.map(|it| text(it.get("state").unwrap_or(&it)).to_lowercase());
                        if word.is_ok_and(|word| ["offline", "false", "0"].contains(&word.as_str())) {
                            self.down.insert(message.topic);
                        } else {
                            self.down.remove(&message.topic);
                        }
                    // An empty message only deletes a retained one.
                    } else if !(message.payload.is_empty() || (message.retain && self.offline.is_some())) {
                        return Some(News::Message { topic: message.topic, payload, retained: message.retain });
                    }
                }
            }
            let offline = match self.down.first() {
                _ if !self.link.1 => Some(format!("its broker {} cannot be reached", self.connection.broker())),
                topic => topic.map(|topic| format!("it is offline, says {topic}")),
            };
            if reconnected || offline != self.offline {
                self.offline.clone_from(&offline);
                return Some(offline.map_or(News::Online, News::Offline));
            }
        }
    }
}

fn read(payload: &[u8]) -> Result<Value, &'static str> {
    if payload.len() > MAX_PAYLOAD {
        return Err("is larger than the limit of 64 KiB");
    }
    let text = std::str::from_utf8(payload).map_err(|_| "is not text")?.trim();
    serde_json::from_str(text).or_else(|_| if text.starts_with('{') { Err("is broken JSON") } else { Ok(text.into()) })
}
