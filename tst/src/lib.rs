//! The task language of agent-tk: Task Specification Trees (TSTs) and goals.
//!
//! This crate reads, validates and builds tasks, and holds the one interpreter that running, estimating and
//! coordinating all use. It does no I/O and has no clock.
//!
//! ```
//! use agent_tk_tst::{self as tst, Point, Task};
//! use std::time::Duration;
//!
//! let built = tst::seq([tst::move_to(Point::local(10.0, 0.0)), tst::wait(Duration::from_secs(2))]).build()?;
//! let read = Task::parse("
//! name: seq
//! children:
//!   - {name: move-to, params: {waypoint: {x: 10, y: 0}}}
//!   - {name: wait, params: {duration: 2s}}
//! ")?;
//! assert_eq!(built.tree().len(), read.tree().len());
//! # Ok::<(), tst::Invalid>(())
//! ```

mod area;
mod builder;
mod condition;
pub mod document;
mod geojson;
mod goal;
#[doc(hidden)]
pub mod invalid;
mod leaf;
mod motion;
mod point;
mod read;
pub mod run;
mod split;
mod task;
pub mod time;
mod tree;

pub use area::Area;
pub use builder::*;
pub use condition::{Condition, FactKey};
pub use goal::{Goal, Minimize};
pub use invalid::{Invalid, Problem, nearest};
pub use leaf::Leaf;
pub use motion::{Errand, Motion, Speed, Stay};
pub use point::Point;
pub use read::{BUILT_IN, node_name};
pub use split::{Binding, Lot, Split};
pub use task::{Task, TaskType};
pub use tree::{Kind, Limits, Node, NodeId, OnLeaseLoss, Tree};

/// The most nodes in one task.
pub const MAX_NODES: usize = 10_000;
/// The most levels in one tree, the root included.
pub const MAX_DEPTH: usize = 32;
/// The most node starts in one task, with every round of `repeat` and `retry` counted.
pub const MAX_STARTS: u64 = 100_000;
/// The most bytes in one task or request.
pub const MAX_BYTES: usize = 4 << 20;
