//! Schedules: requests that are put into `command_initiated` at their time.

mod cron;
mod timing;

pub(crate) use timing::{Clock, Timetable};

use agent_tk::knowledge::{Graph, Transaction};
use agent_tk::tst::internal::time;
use agent_tk::{Error, Knowledge, Task};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::Duration;
use timing::Record;

/// What the keys of the schedules' notes start with.
const NOTES: &str = "schedule/";
const MAX_SCHEDULES: usize = 10_000;
const MIN_INTERVAL: Duration = Duration::from_millis(100);

/// When a schedule runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum When {
    /// Once: at the next `"22:00"`, at `"2030-05-01 22:00"`, or at an RFC 3339 time.
    At(String),
    /// Once, after this long.
    After(Duration),
    /// At this interval, starting one interval from now.
    Every(Duration),
    /// By a cron line of five fields.
    Cron(String),
}

/// What a schedule or a trigger asks for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Job {
    /// A tree or goal to delegate.
    Task(Value),
    /// A request for the handler of a class.
    Command {
        /// The class.
        class: String,
        /// The arguments, from `rrel_1` on.
        arguments: Vec<Value>,
    },
}

impl Job {
    /// A request of this class.
    pub fn command(class: impl Into<String>, arguments: impl IntoIterator<Item = Value>) -> Self {
        Self::Command { class: class.into(), arguments: arguments.into_iter().collect() }
    }
}

/// What becomes of runs that are more than a minute late, as after an outage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Missed {
    /// One late run stands for all of them.
    #[default]
    Once,
    /// They are dropped.
    Skip,
}

/// A job and its times. In JSON and TOML it has the keys of `[[agent.network.schedule]]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
#[non_exhaustive]
#[must_use]
pub struct Schedule {
    /// Its name.
    pub id: String,
    /// When it runs.
    pub when: When,
    /// What it asks for.
    pub job: Job,
    /// The IANA time zone of its times; `None` is the machine's.
    pub zone: Option<String>,
    /// What becomes of missed runs.
    pub missed: Missed,
}

impl Schedule {
    /// A schedule in the machine's time zone.
    pub fn new(id: impl Into<String>, when: When, job: Job) -> Self {
        Self { id: id.into(), when, job, zone: None, missed: Missed::default() }
    }

    /// Reads its times in this zone, such as `Europe/Stockholm`.
    pub fn zone(self, zone: impl Into<String>) -> Self {
        Self { zone: Some(zone.into()), ..self }
    }

    /// Sets what becomes of missed runs.
    pub fn missed(self, missed: Missed) -> Self {
        Self { missed, ..self }
    }

    /// Finds every mistake that does not depend on the present time.
    fn check(&self) -> Result<(), String> {
        match (&self.when, &self.job) {
            _ if !(1..=200).contains(&self.id.len()) => return Err("a schedule's id is 1 to 200 bytes long".into()),
            (When::Every(interval), _) if *interval < MIN_INTERVAL => {
                return Err("an interval is at least 100 ms".into());
            }
            (When::Every(span) | When::After(span), _) if *span > time::MAX_DURATION => {
                return Err("longer than the limit of ten years".into());
            }
            (_, Job::Task(task)) => drop(Task::try_from(task.clone()).map_err(|cause| format!("the task: {cause}"))?),
            (_, Job::Command { class, arguments }) => crate::reactor::check_request(class, arguments)?,
        }
        timing::first_run(self, Timestamp::UNIX_EPOCH).map(drop)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    every: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cron: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<String>,
    missed: Missed,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    arguments: Vec<Value>,
}

impl TryFrom<Written> for Schedule {
    type Error = String;

    fn try_from(it: Written) -> Result<Self, String> {
        let when = match (it.at, it.after, it.every, it.cron) {
            (Some(at), None, None, None) => When::At(at),
            (None, Some(after), None, None) => When::After(time::duration(&after)?),
            (None, None, Some(every), None) => When::Every(time::duration(&every)?),
            (None, None, None, Some(line)) => When::Cron(line),
            _ => return Err("a schedule has one of `at`, `after`, `every` and `cron`".into()),
        };
        let job = match (it.task, it.command) {
            (Some(task), None) if it.arguments.is_empty() => Job::Task(task),
            (None, Some(class)) => Job::Command { class, arguments: it.arguments },
            _ => return Err("a schedule has a `task`, or a `command` with its `arguments`".into()),
        };
        let schedule = Self { id: it.id, when, job, zone: it.zone, missed: it.missed };
        schedule.check().map(|()| schedule)
    }
}

impl From<Schedule> for Written {
    fn from(Schedule { id, when, job, zone, missed }: Schedule) -> Self {
        let mut it = Self { id, zone, missed, ..Self::default() };
        let seconds = |span: Duration| {
            Some(if span.subsec_nanos() == 0 { span.as_secs().into() } else { span.as_secs_f64().into() })
        };
        match when {
            When::At(at) => it.at = Some(at),
            When::After(span) => it.after = seconds(span),
            When::Every(span) => it.every = seconds(span),
            When::Cron(line) => it.cron = Some(line),
        }
        match job {
            Job::Task(task) => it.task = Some(task),
            Job::Command { class, arguments } => (it.command, it.arguments) = (Some(class), arguments),
        }
        it
    }
}

/// A schedule and its next run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The schedule.
    pub schedule: Schedule,
    /// When it runs next.
    pub next: Timestamp,
}

/// The schedules in a knowledge base. The agent's [`Reactor`](crate::Reactor) runs them.
#[derive(Clone, Debug)]
pub struct Scheduler(Knowledge);

impl Scheduler {
    /// The schedules in `knowledge`.
    pub fn new(knowledge: &Knowledge) -> Self {
        Self(knowledge.clone())
    }

    /// Stores a schedule, in place of any with its id. One that is there already keeps its next run.
    pub async fn add(&self, schedule: Schedule) -> Result<Entry, Error> {
        self.0.change(|network| add(network, schedule, Clock::now())).await
    }

    /// Every schedule, the soonest first.
    pub async fn list(&self) -> Result<Vec<Entry>, Error> {
        let mut entries: Vec<Entry> = self.0.read(|graph| records(graph).map(|it| it.entry).collect()).await?;
        entries.sort_by_key(|entry| entry.next);
        Ok(entries)
    }

    /// Removes a schedule, and returns whether there was one. A run that has begun goes on.
    pub async fn cancel(&self, id: &str) -> Result<bool, Error> {
        self.0.change(|network| Ok(cancel(network, id))).await
    }
}

pub(crate) fn add(network: &mut Transaction<'_>, schedule: Schedule, clock: Clock) -> Result<Entry, Error> {
    let id = schedule.id.clone();
    let mistake = |cause| Error::Setup(format!("the schedule {id:.80}: {cause}"));
    schedule.check().map_err(mistake)?;
    match network.note(&format!("{NOTES}{id}")).map(Record::deserialize) {
        Some(Ok(known)) if known.entry.schedule == schedule => return Ok(known.entry),
        None if network.notes(NOTES).count() >= MAX_SCHEDULES => {
            return Err(Error::Refused(format!("the limit of {MAX_SCHEDULES} schedules is reached")));
        }
        _ => {}
    }
    let record = Record::first(schedule, clock).map_err(mistake)?;
    record.save(network);
    Ok(record.entry)
}

pub(crate) fn cancel(network: &mut Transaction<'_>, id: &str) -> bool {
    let key = format!("{NOTES}{id}");
    let existed = network.note(&key).is_some();
    network.set_note(&key, None);
    existed
}

fn records(graph: &Graph) -> impl Iterator<Item = Record> {
    graph.notes(NOTES).filter_map(|(key, note)| {
        Record::deserialize(note).inspect_err(|cause| tracing::error!("{key} cannot run: {cause}")).ok()
    })
}
