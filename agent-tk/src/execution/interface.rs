//! What execution asks of the platform, and what it hears back.

use super::LotId;
use crate::Recovery;
use crate::decision::{Estimate, Refusal};
use crate::tst::Leaf;
use crate::tst::internal::NodeId;
use crate::write::Write;
use agent_tk_proto::wire::Ending;
use agent_tk_site::{Base, Destination};
use std::time::Duration;
use uuid::Uuid;

/// Something for the adapters to do.
#[derive(Debug)]
pub enum Command {
    /// Run a leaf, or test an `if`'s condition.
    Execute(Execution),
    /// Ask the adapter what became of an interrupted leaf.
    Recover(Execution),
    /// Tell a leaf to stop; it still ends with a [`LeafResult`].
    Stop(LeafId),
    /// Tell a leaf that its mission is paused, or no longer is.
    Pause(LeafId, bool),
    /// Tell a leaf that the charger which it has asked for is free for it, or that its vehicle is at its destination, or
    /// why it cannot get there.
    Admit(LeafId, Result<(), String>),
    /// Tell the vehicle which steps it may take.
    Drive(Base),
    /// The site says that the agent starts here.
    Position(crate::Point),
    /// Drop a leaf that will not stop. Nothing more is heard of it.
    Abandon(LeafId),
    /// Tell the adapters that this mission is being stopped here, before its clean-up runs.
    Halt(Uuid),
    /// Have the output made safe that this leaf of this mission switched on, since the leaf for that will not run.
    Secure(Uuid, Leaf),
    /// The vehicle's load is this, which its adapter cannot know.
    Load(f64),
}

/// One leaf of one award.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LeafId {
    pub(crate) lot: LotId,
    pub(crate) node: NodeId,
}

impl LeafId {
    /// The mission that the leaf is part of; nil for the charging that an idle vehicle does by itself.
    pub fn mission(&self) -> Uuid {
        self.lot.mission
    }

    /// The lot that the leaf is part of, and the epoch of its award.
    pub fn award(&self) -> (u32, u64) {
        (self.lot.lot, self.lot.epoch)
    }
}

/// A leaf to run.
#[derive(Clone, Debug)]
pub struct Execution {
    /// Names it in later inputs and effects.
    pub id: LeafId,
    /// What to do.
    pub leaf: Leaf,
    /// The same on every attempt at it.
    pub key: String,
    /// The time since its mission's submission.
    pub mission_time: Duration,
}

/// What a leaf says while it runs.
#[derive(Clone, Debug)]
pub enum LeafNews {
    /// This is its result, if it succeeds.
    Result(crate::tst::Json),
    /// It has found this.
    Found(crate::tst::Json),
    /// It has come this far, from 0 to 1.
    Progress(f64),
    /// Only this band of its search is left.
    Unswept([f64; 2]),
    /// It waits for a place at the charger of this index, or with `None` has left it.
    Charger(Option<usize>),
    /// It waits until traffic has taken its vehicle there.
    Destination(Destination),
}

/// How a leaf ended.
#[derive(Clone, Debug, PartialEq)]
pub enum LeafResult {
    /// It did its job.
    Succeeded,
    /// It failed, for this reason.
    Failed(String),
    /// It may or may not have had its effect, for this reason.
    Unknown(String),
    /// Its condition does not hold.
    Unmet(String),
    /// It stopped when told to.
    Stopped,
}

/// What has become of a leaf that was handed out.
#[derive(Clone, Debug)]
pub(crate) enum Verdict {
    Ended(LeafResult),
    Recovered(Recovery),
    /// The team that has it does not know.
    Doubted(String),
    /// The team's mission was cancelled by a request for a safe state.
    Overruled(String),
}

/// A part of a lot that goes to the agent's team, or a leaf that is a named task.
#[derive(Debug)]
pub(crate) struct Part {
    pub id: LeafId,
    pub key: String,
    pub work: Work,
    pub via: Vec<String>,
    pub family: crate::family::Family,
    pub paused: bool,
}

/// What a [`Part`] asks for.
#[derive(Debug)]
pub(crate) enum Work {
    /// This tree, of the team.
    PassedDown(crate::tst::Json),
    /// The named task of this leaf, whose mission has this priority.
    Named(crate::Leaf, i32),
}

/// The estimate just before a lot begins, which may be slow.
pub(crate) struct Check {
    pub lot: LotId,
    pub is_quick: bool,
    pub run: Box<dyn FnOnce() -> Result<Estimate, Refusal> + Send>,
}

/// What the queue wants done. No command may be given before the writes, and the lots' logs, are on the disk.
#[derive(Default)]
pub(crate) struct Outbox {
    pub writes: Vec<Write>,
    pub commands: Vec<Command>,
    pub checks: Vec<Check>,
    pub parts: Vec<Part>,
    /// An operator's word on a part, with the part's key.
    pub resolutions: Vec<(LeafId, String, Ending)>,
}
