//! Tells whether the built-in broker still passes messages.

use super::embedded::STARTING;
use agent_tk::mqtt::{Connection, Publication, Subscription};
use agent_tk::{Broker, Error};
use std::time::{Duration, Instant};

const TOPIC: &str = "delegation_server/broker/probe";
const INTERVAL: Duration = Duration::from_millis(500);

/// One connection for all probes, since rumqttd remembers every client that it has ever seen.
pub(super) struct Probe {
    connection: Connection,
    echo: Subscription,
}

impl Probe {
    /// Waits until a broker that is starting passes a message.
    pub async fn connect(broker: &Broker) -> Result<Self, Error> {
        let patience = Instant::now() + STARTING;
        let connection = loop {
            match Connection::open(broker).await {
                Err(_) if Instant::now() < patience => tokio::time::sleep(Duration::from_millis(10)).await,
                outcome => break outcome?,
            }
        };
        let mut probe = Self { echo: connection.subscribe(&[TOPIC], false)?, connection };
        let deaf = || broker.error("it passes no messages");
        probe.answers(STARTING).await.then_some(probe).ok_or_else(deaf)
    }

    /// Whether a message makes the round trip within `patience`. It counts attempts instead of reading the clock, so
    /// that a stall of this process is not blamed on the broker.
    pub async fn answers(&mut self, patience: Duration) -> bool {
        // Echoes of earlier attempts say nothing about now.
        while let Ok(Some(_)) = tokio::time::timeout(Duration::ZERO, self.echo.next()).await {}
        for _ in 0..patience.as_millis() / INTERVAL.as_millis() {
            let _ = self.connection.publish(Publication::new(TOPIC, "probe"));
            if let Ok(Some(_)) = tokio::time::timeout(INTERVAL, self.echo.next()).await {
                return true;
            }
        }
        false
    }
}
