//! Chunks & Rules, the rule language of the W3C Cognitive AI Community Group.
//!
//! An [`Engine`] holds no socket, clock or thread. Its host gives it chunks and the time, and carries out its
//! [`Effect`]s. With the feature `agent`, `Rules` is such a host inside an agent.
//!
//! ```
//! use agent_tk_chunks::{Document, Effect, Engine, Settings};
//!
//! let rules: Document = "greet {name ?name} => console {@do say; words hello, ?name}".parse()?;
//! let mut engine = Engine::new(Settings::default());
//! engine.load(&rules)?;
//! engine.push("greet {name Ada}".parse()?)?;
//! let mut said = Vec::new();
//! while engine.step() {
//!     while let Some(effect) = engine.next_effect() {
//!         if let Effect::Call(call) = effect {
//!             said.push(call.to_string());
//!             engine.dismiss(call);
//!         }
//!     }
//! }
//! assert_eq!(said, ["say {words hello, Ada}"]);
//! # Ok::<(), agent_tk_chunks::Problem>(())
//! ```

#[cfg(feature = "agent")]
mod agent;
mod check;
mod chunk;
mod engine;
#[cfg(feature = "schema")]
#[doc(hidden)]
pub mod internal;
mod memory;
mod problem;
mod rdf;
mod rule;
mod syntax;
mod value;
mod word;

#[cfg(feature = "agent")]
pub use agent::{FleetEntry, Inbox, Rules};
pub use chunk::Chunk;
pub use engine::{Call, Effect, Engine, Settings, TaskId};
pub use problem::Problem;
pub use rdf::to_rdf;
pub use syntax::Document;
