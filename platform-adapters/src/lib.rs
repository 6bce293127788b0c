//! Platform adapters for agent-tk, each behind a feature, and the fleet file that configures them.

#[cfg(any(feature = "pins", feature = "sensors"))]
mod board;
#[cfg(feature = "command")]
mod command;
#[cfg(feature = "fleet")]
pub mod fleet;
#[cfg(feature = "home-assistant")]
pub mod home_assistant;
#[cfg(feature = "mqtt-devices")]
pub mod mqtt;
#[cfg(feature = "pins")]
pub mod pins;
#[cfg(feature = "readings")]
pub mod readings;
#[cfg(feature = "replay")]
pub mod replay;
#[cfg(any(feature = "pins", feature = "sensors", feature = "mqtt-devices", feature = "replay"))]
mod reporter;
#[cfg(feature = "sensors")]
pub mod sensors;
#[cfg(feature = "vehicle")]
pub mod vehicle;

#[cfg(any(feature = "pins", feature = "sensors"))]
pub use board::Board;
#[cfg(feature = "command")]
pub use command::Command;
#[cfg(feature = "fleet")]
pub use fleet::Fleet;
#[cfg(feature = "vehicle")]
pub use vehicle::Vehicle;
