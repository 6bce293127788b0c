//! What the workspace's other crates use of this one. It may change in any release.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::definitions::{DEFAULT_RESOURCE, tags};
pub use crate::platform::{
    Chassis, DEFAULT_OUTDOOR_RADIUS, DEFAULT_RADIUS, Platforms, Recording, Steering, VehicleNews,
};
pub use crate::platform::{Gravity, Inventory, Provided, Slip, flaw_of_name};
pub use crate::runtime::switchboard::{Switchboard, Switching};
#[cfg(feature = "tls")]
pub use crate::runtime::tls::Connector as TlsConnector;
pub use crate::runtime::{MAX_PACKET, Notes, Notices, Receipt, Undelivered, calls, health, line, services, tracking};
pub use crate::runtime::{count_packets, is_checking_a_store, is_in_use};
pub use crate::traffic::{ClosureRecord, SiteRecord, VehicleRecord};

pub use agent_tk_files as files;
pub use agent_tk_site as site;

pub mod delegation {
    pub use crate::delegation::*;
}

pub mod sun {
    pub use crate::sun::*;
}

/// The name under which `agent-tk-delegation-server` delegates.
pub const SERVER_NAME: &str = "agent-tk-delegation-server";

/// The agent's own variables, which no program that it starts may see.
pub const SECRETS: [&str; 4] =
    ["AGENT_TK_PASSWORD", "AGENT_TK_LLM_KEY", "AGENT_TK_HTTP_TOKEN", "AGENT_TK_HTTP_READ_TOKEN"];

/// Locks data that is whole after every step, so that a panic elsewhere does not spoil it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The radius of a vehicle on this site that names none.
pub fn default_radius(site: &site::Site) -> f64 {
    if site.layout().origin.is_some() { DEFAULT_OUTDOOR_RADIUS } else { DEFAULT_RADIUS }
}
