//! What a requester tells its users about missions and agents. The JSON of these types is that of the services.

use crate::tst::Point;
use crate::tst::internal::invalid::figure;
use crate::{Action, Name, OrderRecord, Origin};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;
use uuid::Uuid;

/// How a mission stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MissionState {
    /// It is waiting for an agent.
    #[default]
    Pending,
    /// It has its agents and has not started. With a plain bidder, which reports nothing, it ends here.
    Assigned,
    /// It has started.
    Running,
    /// It starts no further leaf until it is resumed.
    Paused,
    /// It is waiting for leaves to stop.
    Stopping,
    /// Nobody knows whether some leaf was done. It waits for the agent, or for `resolve`.
    InDoubt,
    /// It is done.
    Succeeded,
    /// It failed.
    Failed,
    /// It was cancelled, and has stopped.
    Cancelled,
    /// Nobody could do it, and nothing ran.
    Rejected,
}

/// How a leaf stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeafState {
    /// It has not started.
    #[default]
    Pending,
    /// It has started.
    Running,
    /// Nobody knows whether it was done.
    InDoubt,
    /// It is done.
    Succeeded,
    /// It failed.
    Failed,
    /// It was stopped.
    Cancelled,
    /// The mission ended without starting it.
    Skipped,
}

/// An operator's word on leaves in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Resolution {
    /// They were done.
    Done,
    /// They were not done, and should run.
    Retry,
    /// They count as failed.
    Fail,
}

macro_rules! display_as_in_json {
    ($($type:ty),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_in_json!(MissionState, LeafState, Resolution);

/// A mission as its requester knows it. Times are seconds from submission.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct MissionRecord {
    /// Its id.
    pub id: Uuid,
    /// The label that it was given, or its root's. Otherwise its trigger's or schedule's name, or its first steps.
    pub name: String,
    /// What delegated it.
    pub origin: Origin,
    /// The agent or server that sees it through, and has this record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<Name>,
    /// Who asked for it, by their own word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The asker's own reference, such as an order number. In JSON it is `ref`.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The orders that it has taken, oldest first, up to the latest 64.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub orders: Vec<OrderRecord>,
    /// How it stands.
    pub state: MissionState,
    /// Whether it will change no more.
    pub ended: bool,
    /// Why it was refused, failed or is waiting, or which mission cancelled it; empty otherwise.
    pub message: String,
    /// Whether it is open and has been paused, which the state `in_doubt` would hide.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The same for a cancel.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
    /// An order that is stored, and that some agent is not known to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<Unconfirmed>,
    /// The share of its planned time that is behind it, while it is open and all of it has a plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<f64>,
    /// By how much that share grows in a second, if it grows with no event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_per_s: Option<f64>,
    /// Whether another mission's request for a safe state, or a change of the site, has cancelled it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overruled: bool,
    /// What it has picked up and not put down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loads: Vec<LoadRecord>,
    /// What it waits for people to confirm.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<crate::Question>,
    /// A digest of each amendment that its goal has taken. In an event or a list, none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub amendments: Vec<Uuid>,
    /// Whether a simulation delegated it or a simulated agent has part of it, so that what it says did not really happen.
    pub simulated: bool,
    /// The agents that hold it or did it.
    pub agents: Vec<Name>,
    /// The offers of its last auction, best first.
    pub offers: Vec<Offer>,
    /// Why the other agents made none.
    pub declines: Vec<Decline>,
    /// Its leaves in the order of the tree. In an event, only those that changed; in a list, none.
    pub leaves: Vec<LeafRecord>,
    /// The control nodes above those leaves, in the order of the tree. In an event or a list, none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Branch>,
    /// When it was submitted, in seconds since 1970 by the requester's clock.
    pub submitted_at: f64,
    /// The time from then until this record, or until its end.
    pub elapsed_s: f64,
    /// Its earliest `due`, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<f64>,
    /// With that: the most by which any leaf is late so far, or 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late_s: Option<f64>,
    /// The tree as it is run, in a dry run and in the status of an open mission.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<Value>,
    /// The same as text, in place of `tree`, for a server that only passes it on. A value is many times as large.
    #[doc(hidden)]
    #[serde(rename = "tree", skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub written_tree: Option<crate::tst::Json>,
}

impl MissionRecord {
    /// The record as a [report](crate::filter::Selection::for_report) has it.
    pub(crate) fn for_report(mut self) -> Self {
        self.leaves.retain(|leaf| leaf.result.is_some() || !leaf.findings.is_empty());
        Self { offers: Vec::new(), declines: Vec::new(), branches: Vec::new(), amendments: Vec::new(), ..self }
    }

    /// A stored record as a list has it.
    pub(crate) fn for_list(self) -> Self {
        Self { leaves: Vec::new(), branches: Vec::new(), amendments: Vec::new(), ..self }
    }

    /// The record as a program expects it: with `tree`.
    #[doc(hidden)]
    pub fn unpacked(mut self) -> Self {
        self.tree = self.written_tree.take().map(Into::into).or(self.tree);
        self
    }
}

/// A control node of a mission's tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Branch {
    /// Its JSON pointer.
    pub path: String,
    /// Its name, such as `seq`.
    pub name: String,
    /// Its label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// How its latest round stands, if the agent that runs it has said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<LeafState>,
}

/// An order to a mission that has yet to reach some of its agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unconfirmed {
    /// `pause`, `resume` or `cancel`.
    pub order: String,
    /// The agents that are at work on it, and have not said that they have the order.
    pub agents: Vec<Name>,
}

impl fmt::Display for Unconfirmed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the order to {} is not yet confirmed by ", self.order)?;
        match &self.agents[..] {
            [agent] => write!(f, "{agent}"),
            [first, second] => write!(f, "{first} and {second}"),
            all => write!(f, "{} agents", all.len()),
        }
    }
}

/// An agent's offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Offer {
    /// The agent.
    pub agent: Name,
    /// Seconds until it would finish, its queue included. For a split mission, the part that the plan gives it, or if
    /// that is none, all the parts that it can do, without the travel between them.
    pub cost: f64,
    /// The metres that the plan has it travel, if it has a part in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metres: Option<f64>,
}

/// Why an agent made no offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decline {
    /// The agent.
    pub agent: Name,
    /// The cause.
    pub reason: String,
}

/// One leaf of a mission. In a loop, its latest round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LeafRecord {
    /// Its JSON pointer.
    pub path: String,
    /// Its name.
    pub name: String,
    /// Its label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The agent that holds it or did it.
    pub agent: Option<Name>,
    /// How it stands.
    pub state: LeafState,
    /// When it started.
    pub start_s: Option<f64>,
    /// When it ended.
    pub end_s: Option<f64>,
    /// When it should have ended, if it has a `due`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<f64>,
    /// With that: how long after it ended or is still undone, or 0. A branch that was not taken has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late_s: Option<f64>,
    /// When the plan starts and ends the lot that it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_s: Option<[f64; 2]>,
    /// The places that a vehicle leaf names: its waypoints, or the corners of its area.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<Point>,
    /// The name of its one place, if the task gave that by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// How far it has come, from 0 to 1, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<f64>,
    /// If it has asked a person: which question was answered, and how.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered: Option<crate::question::Answered>,
    /// The item of a `for-each`, or the finding, that it runs for, if that is at most 256 bytes of JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<Value>,
    /// What it was the first to find. In an event, none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Value>,
    /// How many findings it has, also in an event.
    #[serde(skip_serializing_if = "is_zero")]
    pub found: usize,
    /// Whether it is a running vehicle leaf whose agent has confirmed a pause.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// What it has handed back, once it has succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// Why it failed, is in doubt or is waiting.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

pub(crate) fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}

/// An agent as a requester knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentRecord {
    /// Its name.
    pub name: Name,
    /// Whether it has been heard within a lease.
    pub online: bool,
    /// Whether it has been taken out of service.
    pub drained: bool,
    /// Whether it only pretends.
    #[serde(default)]
    pub simulated: bool,
    /// The names of its actions.
    pub actions: Vec<String>,
    /// Where it was at its last heartbeat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Point>,
    /// The level that it was on then: as it said, or else by its height on a site with several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    /// Which way it faced: radians anticlockwise from east.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<f64>,
    /// The share of a full battery that it had then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub battery: Option<f64>,
    /// The missions in its queue, running ones included.
    pub queued: usize,
    /// Its team.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
    /// Its tags, which a task may require.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// The loads aboard it, up to the newest 64.
    #[serde(default)]
    pub loads: Vec<LoadRecord>,
    /// The shared locks and chargers that it has from this requester as their keeper. While it is not online the locks
    /// are suspect, and nobody else gets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<String>,
    /// Its actions in full.
    #[serde(default)]
    pub definitions: Vec<Action>,
}

/// A load aboard a vehicle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoadRecord {
    /// The label of its pick-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// How much it is.
    pub load: f64,
    /// The mission that picked it up.
    pub mission: Uuid,
    /// The vehicle.
    pub agent: Name,
}

impl fmt::Display for LoadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.label, self.load > 0.0) {
            (Some(label), true) => write!(f, "the load \"{label}\" of {}", figure(self.load)),
            (Some(label), false) => write!(f, "the load \"{label}\""),
            (None, true) => write!(f, "a load of {}", figure(self.load)),
            (None, false) => write!(f, "a load"),
        }
    }
}

impl LoadRecord {
    /// For a refusal that these loads are the cause of.
    pub(crate) fn in_the_way(loads: &[Self]) -> Option<String> {
        let load @ Self { agent, mission, .. } = loads.iter().max_by(|a, b| a.load.total_cmp(&b.load))?;
        let more = if loads.len() > 1 { ", among others" } else { "" };
        Some(format!(
            "{agent} still carries {load} of mission {mission}{more}; `agent-tk unload {agent}` says that it is empty"
        ))
    }
}

/// A page of missions: open ones first, then ended ones, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MissionPage {
    /// The missions, without their leaves.
    pub missions: Vec<MissionRecord>,
    /// How many there are on all pages.
    pub total: usize,
}
