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
//!         context.sleep(Duration::try_from_secs_f64(leaf.param("litres")?)?).await
//!     }
//! }
//!
//! # async fn example() -> Result<(), agent_tk::Error> {
//! let agent = Agent::builder("garden").platform(Valve).data_dir("garden-data").connect(&Broker::default()).await?;
//! let mission = agent.delegate(tst::seq([tst::action("water").param("litres", 2.0), tst::noop()])).await?;
//! println!("{}", mission.finished().await?.state);
//! # Ok(()) }
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Drive your own hardware | [`Platform`], [`Action`] and [`Context`] |
//! | Run an agent, or many in one process | [`Agent::builder`] and [`Host`] |
//! | Hand out work and follow it | [`Agent::delegate`], [`tst`] and [`MissionRecord`] |
//! | Keep facts and readings | [`Knowledge`] |
//! | Choose among offers in your own way | [`policy`] |
//!
//! The feature `tls`, which is on by default, adds `mqtts://`. What these pages show keeps working in every later
//! release; what they leave out, such as the modules named `internal`, may change.

mod age;
mod decision;
mod definitions;
mod delegation;
mod error;
mod execution;
mod family;
mod filter;
#[doc(hidden)]
pub mod internal;
mod journal;
pub mod knowledge;
mod locks;
mod mission;
mod named;
mod origin;
mod platform;
pub mod policy;
mod question;
mod resources;
mod runtime;
mod state;
mod sun;
mod traffic;
mod wire;
mod write;

pub mod mqtt {
    //! The broker, for adapters whose devices speak MQTT. An adapter finds its agent's [`Connection`] in its
    //! [`Surroundings`](crate::Surroundings).
    //!
    //! ```no_run
    //! use agent_tk::mqtt::{Connection, Publication};
    //!
    //! # async fn example(connection: &Connection) -> Result<(), agent_tk::Error> {
    //! let mut states = connection.subscribe(&["pump/state"], false)?;
    //! connection.publish(Publication::new("pump/set", "on"))?;
    //! while states.next().await.is_some_and(|state| state.payload != "on") {}
    //! # Ok(()) }
    //! ```

    pub use crate::runtime::{Connection, Publication, Subscription};
}

#[doc(inline)]
pub use agent_tk_proto::{BadName, Name};
#[doc(inline)]
pub use agent_tk_site::Travel;
#[doc(inline)]
pub use agent_tk_tst as tst;
#[doc(no_inline)]
pub use async_trait::async_trait;
pub use definitions::{Action, Parameter};
pub use delegation::Settings;
pub use error::Error;
pub use filter::MissionFilter;
pub use knowledge::Knowledge;
pub use mission::{
    AgentRecord, Branch, Decline, LeafRecord, LeafState, LoadRecord, MissionPage, MissionRecord, MissionState, Offer,
    Resolution, Unconfirmed,
};
pub use named::NamedTask;
pub use origin::{OrderRecord, Origin, OriginKind};
pub use platform::{Context, Failure, OutcomeUnknown, Platform, Recovery, Surroundings, Unavailable};
pub use question::{Answered, Confirmation, Question};
pub use runtime::{Agent, AgentBuilder, Broker, Delegation, Host, Mission, Notify};
pub use state::{Level, LiveState, State};
#[doc(no_inline)]
pub use tst::{FactKey, Leaf, Point, Task};
#[doc(no_inline)]
pub use uuid::Uuid;

use definitions::Definitions;
use internal::{Platforms, SERVER_NAME};

#[cfg(doctest)]
#[doc = include_str!("../../docs/adapters.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/missions.md")]
struct Missions;
