//! The role that takes work: it bids, reserves on an award, runs on a grant, and reports until it is released.

mod awards;
mod bidding;
mod orders;
mod plain;

pub(crate) use awards::Reckoning;
pub(crate) use bidding::{Appraisal, Call};

use super::node::{Config, LEASES, Me, groups, read};
use super::{Batch, to_wire};
use crate::decision::{Estimator, Quotes, Refusal};
use crate::execution::{Lot, Queue, Rank};
use crate::tst::FactKey;
use crate::tst::internal::{Tree, time};
use crate::{Definitions, Name, State};
use agent_tk_proto::wire::{LotReport, Presence, RollCall};
use agent_tk_proto::{Encoding, Envelope, Form, Message};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::{cmp::Reverse, sync::Arc, time::Duration};
use uuid::Uuid;

/// The most lots that an agent holds, results that await their release included.
const MAX_LOTS: usize = 20_000;
/// The most requesters whose last epoch is remembered.
const MAX_REQUESTERS: usize = 1024;
const OUT_OF_SERVICE_KEY: &str = "out-of-service";

/// How a question came, and so how its answer goes.
#[derive(Clone, Debug)]
pub(super) struct Route {
    pub form: Form,
    pub encoding: Encoding,
    pub correlation: Option<Vec<u8>>,
}

impl Route {
    fn answer(&self, requester: &Name, message: Message) -> Envelope {
        let form = match self.form {
            Form::Addressed(_) => Form::Addressed(requester.clone()),
            Form::Peer(_) => Form::Peer(Some(requester.clone())),
            _ => Form::Open,
        };
        Envelope { form, message, encoding: self.encoding, correlation: self.correlation.clone() }
    }
}

pub(super) struct Contractor {
    me: Me,
    definitions: Definitions,
    /// The definitions' JSON and its digest.
    announced: (String, String),
    lock_keeper: Name,
    pub estimator: Estimator,
    pub queue: Queue,
    pub state: State,
    /// The shortest lease that any requester has named.
    pub lease: Option<Duration>,
    /// A heartbeat should go out now.
    pub announce: bool,
    drained: bool,
    closing: bool,
    /// Calls being estimated off the event loop.
    appraising: BTreeSet<(Uuid, u64)>,
    /// For a team's leader: calls whose parts the team has yet to be asked about.
    pub unquoted: Vec<bidding::Call>,
    /// Awards are estimated one at a time, so that each allows for the last.
    awards: VecDeque<awards::Pending>,
    reckoning: Option<(u64, Duration)>,
    reckonings: u64,
    /// Reservations made in this batch. They are confirmed once the queue has said whether they are ready.
    confirming: Vec<awards::Pending>,
    /// The highest epoch answered, for each requester.
    seen: BTreeMap<Name, u64>,
    plain: plain::Book,
    /// Lots that a requester asked about and this agent does not hold.
    unknown: BTreeMap<Name, Vec<LotReport>>,
    next_report: Option<Duration>,
}

impl Contractor {
    pub fn start(config: &Config, me: Me, entries: &[(String, Vec<u8>)]) -> Result<Option<Self>, String> {
        let (Some(platforms), Some(definitions)) = (&config.platforms, config.definitions()) else { return Ok(None) };
        let mut queue = Queue::default();
        for group in groups(entries, "lot/") {
            let values: Vec<&[u8]> = group.iter().map(|(_, bytes)| bytes.as_slice()).collect();
            let lot = Lot::restore(&values, platforms, config.leads.is_some(), Duration::ZERO);
            queue.insert(lot.map_err(|cause| format!("the entry {} is damaged: {cause}", group[0].0))?);
        }
        let json = serde_json::to_string(&definitions).map_err(|cause| cause.to_string())?;
        let digest = Uuid::new_v5(&Uuid::nil(), json.as_bytes()).simple().to_string()[..12].to_owned();
        let drained = entries.iter().find(|(key, _)| key == OUT_OF_SERVICE_KEY).map(|(key, bytes)| read(key, bytes));
        let (facts, quotes) = (Arc::new(platforms.facts().collect()), config.leads.as_ref().map(|_| Arc::default()));
        Ok(Some(Self {
            me,
            definitions,
            announced: (json, digest),
            lock_keeper: config.lock_keeper.clone(),
            estimator: Estimator { platforms: platforms.clone(), facts, quotes },
            queue,
            state: State::default(),
            lease: None,
            announce: false,
            drained: drained.transpose()?.unwrap_or(false),
            closing: false,
            appraising: BTreeSet::new(),
            unquoted: Vec::new(),
            awards: VecDeque::new(),
            reckoning: None,
            reckonings: 0,
            confirming: Vec::new(),
            seen: BTreeMap::new(),
            plain: plain::Book::restore(entries)?,
            unknown: BTreeMap::new(),
            next_report: None,
        }))
    }

    pub fn learn(&mut self, fact: FactKey) {
        if !self.estimator.facts.contains(&fact) {
            Arc::make_mut(&mut self.estimator.facts).insert(fact);
        }
    }

    /// Keeps a team's quotes for the call and the award that need them.
    pub fn note_quotes(&mut self, new: Quotes) {
        if let Some(quotes) = self.estimator.quotes.as_mut().map(Arc::make_mut) {
            if quotes.len() > 4096 {
                quotes.clear();
            }
            quotes.extend(new);
        }
    }

    pub fn close(&mut self, now: Duration) {
        self.closing = true;
        self.queue.close(now);
    }

    pub fn roll_call(&mut self, call: &RollCall, addressed: bool, batch: &mut Batch, now: Duration) {
        self.hear_lease(call.lease);
        if let Some(drain) = call.drain.filter(|drain| addressed && *drain != self.drained) {
            self.drained = drain;
            batch.put(OUT_OF_SERVICE_KEY.into(), &drain);
            if drain {
                self.queue.hand_back("is drained", now);
            }
        }
        self.announce = true;
        self.report_soon(now);
    }

    pub fn presence(&self, with_definitions: bool, now: Duration) -> Presence {
        let all: BTreeSet<&String> = self.definitions.actions.iter().flat_map(|action| &action.resources).collect();
        let last = Rank { priority: Reverse(i32::MIN), stamp: u64::MAX, mission: Uuid::max(), order: 0 };
        let end = self.queue.openings(last, &all.into_iter().cloned().collect::<Vec<_>>(), self.state, now).pop();
        Presence {
            digest: self.announced.1.clone(),
            definitions: if with_definitions { self.announced.0.clone() } else { String::new() },
            queued: self.queue.missions() as u32,
            free_in: end.as_ref().map_or(0.0, |end| end.from.as_secs_f64()),
            position: self.state.position.map(to_wire),
            destination: end
                .and_then(|end| end.state.position)
                .filter(|end| Some(*end) != self.state.position)
                .map(to_wire),
            battery: self.state.battery,
            drained: self.drained,
            ..Presence::default()
        }
    }

    pub fn advance(&mut self, batch: &mut Batch, now: Duration) {
        self.reckon_next(batch, now);
        self.queue.schedule(&self.estimator, self.state, batch, now);
    }

    pub fn next_timer(&self) -> Option<Duration> {
        [self.queue.next_timer(), self.next_report, self.reckoning.map(|(_, due)| due)].into_iter().flatten().min()
    }

    /// Takes in a requester's lease, and returns it within bounds. A message that names none has 0.
    fn hear_lease(&mut self, seconds: f64) -> Duration {
        if seconds <= 0.0 {
            return self.lease.unwrap_or(super::node::DEFAULT_LEASE);
        }
        let lease = time::seconds(seconds).clamp(LEASES.0, LEASES.1);
        if self.lease.is_none_or(|known| lease < known) {
            (self.lease, self.announce) = (Some(lease), true);
        }
        lease
    }

    /// Why the agent takes no work at all from this chain of requesters.
    fn open_to(&self, via: &[String], requester: &Name) -> Result<(), String> {
        match via.iter().position(|name| **name == *self.me.name) {
            _ if self.closing => Err("is shutting down".into()),
            _ if self.drained => Err("is drained".into()),
            Some(first) => Err(format!(
                "would close a loop of subcontracts: {} > {requester} > {}",
                via[first..].join(" > "),
                self.me.name
            )),
            None => Ok(()),
        }
    }

    fn has_room(&self, mission: Uuid, lots: usize) -> Result<(), Refusal> {
        let max_queue = self.definitions.max_queue;
        if self.queue.missions() >= max_queue && !self.queue.has_mission(mission) {
            Err(Refusal::busy(format!("its queue is at its limit of {max_queue} missions")))
        } else if self.queue.len() + lots > MAX_LOTS {
            Err(Refusal::busy(format!("it would hold more than its limit of {MAX_LOTS} lots")))
        } else {
            Ok(())
        }
    }

    /// The resources of the actions in `trees`.
    fn resources<'a>(&self, trees: impl IntoIterator<Item = &'a Tree>) -> Vec<String> {
        let names: BTreeSet<&str> =
            trees.into_iter().flat_map(|tree| tree.leaves(0).map(|leaf| tree[leaf].name.as_str())).collect();
        let actions = names.into_iter().filter_map(|name| self.estimator.platforms.action(name));
        actions.flat_map(|action| action.resources.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// The shared locks that the actions in `tree` need.
fn shared_locks<'a>(estimator: &'a Estimator, tree: &Tree) -> BTreeSet<&'a String> {
    tree.leaves(0)
        .filter_map(|leaf| estimator.platforms.action(&tree[leaf].name))
        .flat_map(|action| &action.shared_locks)
        .collect()
}

/// Two requesters could both grant one lock, so only the keeper may hire an action that needs one.
fn may_hire(estimator: &Estimator, tree: &Tree, is_keeper: bool, keeper: &Name) -> Result<(), String> {
    match shared_locks(estimator, tree).first() {
        Some(lock) if !is_keeper => Err(format!("needs the shared lock {lock}, which only {keeper} can grant")),
        _ => Ok(()),
    }
}

fn mission_id(text: &str) -> Result<Uuid, String> {
    text.parse().map_err(|_| format!("{text:?} is no UUID"))
}

fn name(text: &str) -> Result<Name, String> {
    text.parse().map_err(|cause: agent_tk_proto::BadName| cause.to_string())
}
