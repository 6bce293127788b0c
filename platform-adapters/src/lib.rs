//! Platform adapters for agent-tk, each behind a feature, and the fleet file that configures them.

#[cfg(feature = "command")]
mod command;
#[cfg(feature = "fleet")]
pub mod fleet;
#[cfg(feature = "vehicle")]
pub mod vehicle;

#[cfg(feature = "command")]
pub use command::Command;
#[cfg(feature = "fleet")]
pub use fleet::Fleet;
#[cfg(feature = "vehicle")]
pub use vehicle::Vehicle;
