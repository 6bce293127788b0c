//! Runs agents for real, on tokio, an MQTT broker and a sled store.
//!
//! The protocol and the connections of all agents on a [`Host`] share one thread, and one more writes to the disk.
//! Adapters run on the caller's tokio runtime, so one that blocks cannot delay a lease.

mod agent;
mod backup;
mod broker;
mod builder;
mod connection;
mod driver;
mod executor;
mod folder;
mod host;
mod seal;
mod store;
#[cfg(feature = "tls")]
mod tls;
#[doc(hidden)]
pub mod tracking;

pub use agent::{Agent, Delegation, Mission};
pub use broker::Broker;
pub use builder::AgentBuilder;
pub use connection::{Connection, MAX_PACKET, Publication, Subscription};
pub use host::Host;
pub(crate) use store::Shelf;

use std::time::{Duration, SystemTime};

/// The time since 1970 by this machine's clock. It labels records; no lease or order depends on it.
pub(crate) fn wall_clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
