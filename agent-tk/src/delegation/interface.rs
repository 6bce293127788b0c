//! What goes into a node, and what comes out.

use super::contractor::{Appraisal, Reckoning};
use super::requester::Planned;
use crate::decision::{Estimate, Refusal};
use crate::execution::{Command, LeafId, LeafNews, LeafResult, LotId};
use crate::filter::Selection;
use crate::origin::{About, OrderRecord};
use crate::tst::{FactKey, Task};
use crate::{AgentRecord, Error, MissionPage, MissionRecord, Name, Recovery, Resolution, State};
pub use agent_tk_proto::Envelope;
use std::{fmt, time::Duration};
use uuid::Uuid;

/// Something that happened.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "most are messages")]
pub enum Input {
    /// The broker is reachable and every subscription is in place.
    Connected,
    /// The broker is not reachable.
    Disconnected,
    /// The broker takes no packet of more bytes than this.
    PacketLimit(usize),
    /// The machine's clock has been set, and the time since 1970 is now this.
    ClockSet(Duration),
    /// A message arrived.
    Message(Envelope),
    /// A user asks something; the [`Effect::Answer`] has the same ticket.
    Request(Ticket, Request),
    /// Nobody waits for the answers to these any more.
    Withdrawn(std::collections::BTreeSet<Ticket>),
    /// A [`Job`] is done.
    Worked(Worked),
    /// An [`Command::Execute`] has ended.
    LeafEnded(LeafId, LeafResult),
    /// An [`Command::Recover`] has its answer.
    Recovered(LeafId, Recovery),
    /// A leaf that runs has something to say.
    News(LeafId, LeafNews),
    /// A finding of the running leaf that has this key, or with none of the running search.
    Found(Option<String>, crate::tst::Json),
    /// The platform's state is now this.
    Observed(State),
    /// The vehicle has done this many of traffic's steps.
    Drove(u64),
    /// A real vehicle has something else to say to traffic.
    Vehicle(crate::platform::VehicleNews),
    /// The same adapters now have these actions, and this travel.
    Learnt(std::sync::Arc<crate::Platforms>),
    /// A device that was away is back.
    Available,
    /// This fact now has a value.
    FactKnown(FactKey),
    /// It has been removed.
    FactGone(FactKey),
    /// The facts that are stored, at the start.
    FactsKnown(Vec<FactKey>),
    /// Stop in order, and end with [`Effect::Exit`].
    ShutDown,
}

/// Something for the driver to do.
#[derive(Debug)]
pub enum Effect {
    /// Publish this. It may be lost.
    Send(Envelope),
    /// Hand this back as an [`Input::Message`], as the broker would if it were there.
    Loop(Envelope),
    /// Subscribe to these filters from now on.
    Subscribe(Vec<String>),
    /// Run this away from the event loop.
    Work(Job),
    /// Have the adapters do this.
    Platform(Command),
    /// Answer a request.
    Answer(Ticket, Answer),
    /// A mission has changed. The record has only the leaves that did.
    Event(MissionRecord),
    /// The node is done: in order, or for this reason.
    Exit(Result<(), String>),
}

/// Pairs a request with its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// What a user can ask. A mission is named by its id or a unique prefix of it.
#[derive(Clone, Debug)]
pub enum Request {
    /// Delegates a task.
    Delegate(Box<Submission>),
    /// A mission's record.
    Status(String),
    /// A mission's record, once it has ended or is in doubt.
    Finished(String),
    /// A page of missions.
    List {
        /// How many to pass over.
        offset: usize,
        /// The most to return.
        limit: usize,
    },
    /// A page of the open missions that a filter admits.
    Select(Box<Selection>),
    /// An order, and what its mission's record is to say of it if it is taken.
    Recorded(Box<(OrderRecord, Request)>),
    /// Cancels a mission.
    Cancel(String),
    /// Pauses a mission, or resumes it.
    Pause(String, bool),
    /// Settles leaves in doubt: all, or those at or below a JSON pointer. With a place, their loads are there now.
    Resolve(String, Resolution, Option<String>, Option<crate::tst::Location>),
    /// Answers a question that a mission asks.
    Confirm(String, crate::Confirmation),
    /// Adds the work of a goal to that of a mission. The durations in it count from now.
    Amend(String, Task),
    /// Says that an agent's loads were taken off by hand.
    Unload(Name),
    /// Frees a suspect shared lock.
    Unlock(String),
    /// Takes an agent out of service, or puts it back.
    Drain(Name, bool),
    /// The known agents.
    Agents,
    /// Something of the site, at the server.
    Site(SiteRequest),
}

impl Request {
    /// If it is an order to a mission: its service's name, and what else it says.
    pub fn as_order(&self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::Cancel(_) => ("cancel", String::new()),
            Self::Pause(_, paused) => (if *paused { "pause" } else { "resume" }, String::new()),
            Self::Resolve(_, word, path, load_at) => {
                let path = path.as_ref().map(|path| format!(" at {path}")).unwrap_or_default();
                let load = load_at.as_ref().map(|place| format!(", with the load at {}", serde_json::json!(place)));
                ("resolve", format!("{word}{path}{}", load.unwrap_or_default()))
            }
            Self::Confirm(_, said) => {
                let question = said.question.map(|number| format!(" to question {number}")).unwrap_or_default();
                ("confirm", format!("{}{question}", if said.is_denied { "no" } else { "yes" }))
            }
            Self::Amend(_, goal) => ("amend", crate::origin::outline(goal.tree(), true).unwrap_or_default()),
            Self::Delegate(_) | Self::Status(_) | Self::Finished(_) | Self::List { .. } | Self::Select(_) => {
                return None;
            }
            Self::Recorded(_) | Self::Unload(_) | Self::Unlock(_) | Self::Drain(..) => return None,
            Self::Agents | Self::Site(_) => return None,
        })
    }
}

/// What an operator can ask of traffic.
#[derive(Clone, Debug)]
pub enum SiteRequest {
    /// How the site stands.
    Show,
    /// The site alone, from any participant that has it.
    Copy,
    /// Closes a lane or a place.
    Close(String),
    /// Opens it again.
    Open(String),
    /// Says that a lost vehicle has been taken away.
    Clear(Name),
}

/// A task to delegate.
#[derive(Clone, Debug)]
pub struct Submission {
    /// The mission's id.
    pub id: Uuid,
    /// The task, with its dates counted from `submitted`.
    pub task: Task,
    /// The time since 1970.
    pub submitted: Duration,
    /// Its name, who asked, and by which way.
    pub about: About,
    /// Answer at the mission's end instead of once it is accepted.
    pub until_finished: bool,
    /// Collect offers and plan, but award nothing.
    pub dry_run: bool,
    /// Only simulated agents may take it.
    pub simulated: bool,
    /// It calls a door or a lift. Open missions wait for it, so their limit does not refuse it.
    pub for_traffic: bool,
    /// Why this mission cannot be opened: it is too late, or a place is unknown. One that exists is still found.
    pub expired: Option<crate::tst::Invalid>,
    /// Only this team is called.
    pub team: Option<crate::Name>,
    /// The leaders and named tasks through which it has come.
    pub via: Vec<String>,
    /// The mission from which it stems that way.
    pub family: Option<crate::family::Family>,
}

impl Submission {
    /// A real mission that is answered once it is accepted.
    pub fn new(id: Uuid, task: Task, submitted: Duration) -> Self {
        Self {
            id,
            task,
            submitted,
            about: About::default(),
            until_finished: false,
            dry_run: false,
            simulated: false,
            for_traffic: false,
            expired: None,
            team: None,
            via: Vec::new(),
            family: None,
        }
    }
}

/// The answer to a [`Request`].
#[derive(Clone, Debug)]
pub enum Answer {
    /// One mission.
    Mission(Box<Source>),
    /// A page of missions, and how many there are.
    Missions(Vec<Source>, usize),
    /// The known agents.
    Agents(Vec<AgentRecord>),
    /// The site.
    Site(Box<crate::traffic::SiteRecord>),
    /// It is done.
    Done(String),
    /// It is refused, for this reason.
    Refused(Error),
}

/// A mission's record, or where it is. Ended missions are kept on disk only.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "it lives only until it is read")]
pub enum Source {
    /// The record.
    Live(MissionRecord),
    /// Its key in the journal.
    Stored(String),
}

impl Source {
    /// The record, read with `load` if need be.
    pub fn read(self, load: impl Fn(&str) -> Result<Option<Vec<u8>>, Error>) -> Result<Option<MissionRecord>, Error> {
        match self {
            Self::Live(record) => Ok(Some(record)),
            Self::Stored(key) => {
                let damaged = |cause| Error::Refused(format!("the record {key} is damaged: {cause}"));
                load(&key)?.map(|bytes| serde_json::from_slice(&bytes).map_err(damaged)).transpose()
            }
        }
    }

    /// The same, where a record that has expired in this instant is an error.
    pub fn found(self, load: impl Fn(&str) -> Result<Option<Vec<u8>>, Error>) -> Result<MissionRecord, Error> {
        self.read(load)?.ok_or_else(|| Error::Refused("the mission's record has expired".into()))
    }

    /// A page of these records. Stored ones lose their leaves.
    pub fn page(
        sources: Vec<Self>,
        total: usize,
        load: impl Fn(&str) -> Result<Option<Vec<u8>>, Error>,
    ) -> Result<MissionPage, Error> {
        let entry = |source| match source {
            Self::Live(record) => Ok(Some(record)),
            stored => stored.read(&load).map(|record| record.map(MissionRecord::for_list)),
        };
        let missions = sources.into_iter().filter_map(|source| entry(source).transpose()).collect::<Result<_, _>>()?;
        Ok(MissionPage { missions, total })
    }
}

/// An estimate or a plan. It is pure, but may be slow.
pub struct Job {
    pub(crate) quick: bool,
    work: Box<dyn FnOnce() -> Finding + Send>,
}

impl Job {
    pub(crate) fn new(quick: bool, work: impl FnOnce() -> Finding + Send + 'static) -> Self {
        Self { quick, work: Box::new(work) }
    }

    /// Does the work.
    pub fn run(self) -> Worked {
        Worked((self.work)())
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Job")
    }
}

/// What a [`Job`] found.
#[derive(Debug)]
pub struct Worked(pub(crate) Finding);

#[derive(Debug)]
pub(crate) enum Finding {
    Appraised(Box<Appraisal>),
    Reckoned(Box<Reckoning>),
    Checked(LotId, Result<Estimate, Refusal>),
    Planned(Planned),
}

impl From<Submission> for Request {
    fn from(submission: Submission) -> Self {
        Self::Delegate(Box::new(submission))
    }
}
