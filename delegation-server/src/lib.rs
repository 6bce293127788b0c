//! MQTT services that delegate tasks to agent-tk agents, a client for them, a dashboard, and a broker to embed.
//!
//! The server is an agent that only delegates, with [`serve`] in front of it.

pub mod broker;
mod client;
#[doc(hidden)]
pub mod http;
pub mod process;
mod program;
mod responder;
mod services;
mod shards;

pub use client::{Client, ClientError};
pub use program::main;
pub use responder::{Protected, serve};

/// Every service's topic starts with this.
pub const TOPIC_ROOT: &str = "delegation_server/";
/// The topic of the events.
pub const EVENTS_TOPIC: &str = "delegation_server/events";

/// The maps behind these locks are whole after every step, so a panic elsewhere does not spoil them.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
