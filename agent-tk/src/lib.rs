//! Robots and IoT devices that share out work over MQTT v5.
//!
//! An [`Agent`] bids for the tasks that its [`Platform`] adapters can do, runs those it wins, and can delegate tasks
//! to the others, with or without `agent-tk-delegation-server`.
//!
//! ```no_run
//! use agent_tk::{Action, Agent, Broker, Context, Failure, Leaf, Platform, async_trait, tst};
//! use std::time::Duration;
//!
//! struct Valve;
//!
//! #[async_trait]
//! impl Platform for Valve {
//!     fn actions(&self) -> Vec<Action> {
//!         vec![Action::new("water").duration(Duration::from_secs(2))]
//!     }
//!
//!     async fn execute(&self, leaf: &Leaf, context: &Context) -> Result<(), Failure> {
//!         context.sleep(Duration::from_secs_f64(leaf.param("litres")?)).await
//!     }
//! }
//!
//! # async fn example() -> Result<(), agent_tk::Error> {
//! let agent = Agent::builder("garden").platform(Valve).data_dir("garden-data").connect(&Broker::default()).await?;
//! let mission = agent.delegate(tst::seq([tst::action("water").param("litres", 2.0), tst::noop()])).await?;
//! println!("{}", mission.finished().await?.state);
//! # Ok(()) }
//! ```

mod decision;
pub mod definitions;
#[doc(hidden)]
pub mod delegation;
mod error;
mod execution;
pub mod knowledge;
mod mission;
pub mod platform;
pub mod policy;
mod resources;
pub mod runtime;
pub mod state;

pub use agent_tk_proto::Name;
pub use agent_tk_tst as tst;
pub use async_trait::async_trait;
pub use definitions::{Action, Definitions, Parameter};
pub use delegation::Settings;
pub use error::Error;
pub use knowledge::Knowledge;
pub use mission::*;
pub use platform::{Context, Failure, Platform, Platforms, Recovery, Surroundings, Travel};
pub use runtime::{Agent, AgentBuilder, Broker, Delegation, Host, Mission};
pub use state::{LiveState, State};
pub use tst::{FactKey, Leaf, Point, Task};
pub use uuid::Uuid;

/// The name under which `agent-tk-delegation-server` delegates.
pub const SERVER_NAME: &str = "agent-tk-delegation-server";

#[cfg(doctest)]
#[doc = include_str!("../../docs/adapters.md")]
struct Manual;
