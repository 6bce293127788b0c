//! A team's leader passes down the parts of a lot that it cannot do, as missions of its own. Any agent does the
//! same with a leaf that is a [named task](crate::named).
//!
//! Each part's mission id follows from the part's key, so asking again after a crash finds the same mission.

use super::contractor::{Call, Contractor};
use super::requester::Requester;
use super::siting::Siting;
use super::{Answer, Batch, Command, Effect, LeafId, LeafResult, Request, Source, Submission, Ticket};
use crate::decision::part;
use crate::decision::{Estimator, Quotes};
use crate::execution::{Part, Verdict, Work};
use crate::family::Family;
use crate::origin::{About, Origin, OriginKind};
use crate::tst::Json;
use crate::tst::internal::time;
use crate::tst::{Task, TaskType};
use crate::{MissionRecord, MissionState, Name, Resolution, named};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use uuid::Uuid;

/// The most leaders that a task passes through.
const MAX_DEPTH: usize = 4;
/// The most different parts that the team is asked about for one call.
const MAX_PARTS: usize = 256;
/// Tickets from here up are the node's own.
const OWN_TICKETS: u64 = 1 << 63;

enum Asked {
    Quote { call: u64, part: String },
    Part(LeafId),
    Nothing,
}

pub(super) struct Subcontracts {
    me: Name,
    /// The team that the agent leads, and the one whose calls it answers.
    leads: Option<Name>,
    team: Option<Name>,
    tickets: BTreeMap<Ticket, Asked>,
    next: u64,
    /// Calls that wait for quotes: the call, the quotes so far, and how many are to come.
    calls: BTreeMap<u64, (Call, Quotes, usize)>,
    /// The missions that run as parts.
    parts: BTreeMap<Uuid, LeafId>,
    /// Those of them that are named tasks.
    named: BTreeSet<Uuid>,
}

impl Subcontracts {
    pub fn new(me: Name, leads: Option<Name>, team: Option<Name>) -> Self {
        let (tickets, calls, parts, named) = Default::default();
        Self { me, leads, team, tickets, next: OWN_TICKETS, calls, parts, named }
    }

    fn led(&self) -> &str {
        self.leads.as_deref().unwrap_or_default()
    }

    /// Carries requests from the contractor to the requester, and answers back. Returns whether there were any.
    pub fn relay(
        &mut self,
        contractor: &mut Contractor,
        (requester, siting): (&mut Requester, &mut Siting),
        batch: &mut Batch,
        now: Duration,
    ) -> bool {
        let calls = std::mem::take(&mut contractor.unquoted);
        let (parts, resolutions) = (std::mem::take(&mut batch.parts), std::mem::take(&mut batch.resolutions));
        let mut relayed = !(calls.is_empty() && parts.is_empty() && resolutions.is_empty());
        if !relayed && self.tickets.is_empty() && self.parts.is_empty() {
            return false;
        }
        self.named.retain(|id| self.parts.contains_key(id));
        calls.into_iter().for_each(|call| self.ask_for_quotes(call, contractor, requester, batch, now));
        for (leaf, key, ending) in resolutions {
            let word = crate::wire::resolution_of(ending);
            self.parts.retain(|_, other| *other != leaf);
            let id = mission_of(&key);
            requester.request(
                self.ticket(Asked::Nothing),
                Request::Resolve(id.to_string(), word, None, None),
                batch,
                now,
            );
            // The word was on the whole part, so the rest of it must not go on unwatched.
            if word != Resolution::Retry {
                requester.request(self.ticket(Asked::Nothing), Request::Cancel(id.to_string()), batch, now);
                requester.abandon(id);
            }
        }
        for Part { id, key, work, via, family, paused } in parts {
            self.parts.insert(mission_of(&key), id);
            let ticket = self.ticket(Asked::Part(id));
            match work {
                Work::PassedDown(task) => {
                    self.submit(ticket, (mission_of(&key), task, false), (via, Some(family)), requester, batch, now)
                }
                Work::Named(leaf, priority) => {
                    let (mission, platforms) = (mission_of(&key), &contractor.estimator.platforms);
                    self.named.insert(mission);
                    // Its file may have changed since it began.
                    if requester.is_open(mission) {
                        requester.request(ticket, Request::Status(mission.to_string()), batch, now);
                    } else {
                        match self.named_task((id, mission), (&leaf, priority), &via, platforms, requester.wall(now)) {
                            Ok(submission) => {
                                let submission = Box::new(Submission { family: Some(family), ..submission });
                                siting.delegate((ticket, submission), requester, batch, now)
                            }
                            Err(why) => batch.act(Effect::Answer(ticket, Answer::Refused(crate::Error::Refused(why)))),
                        }
                    }
                }
            }
            // A part that is taken up again may have missed a pause or its end.
            requester.request(
                self.ticket(Asked::Nothing),
                Request::Pause(mission_of(&key).to_string(), paused),
                batch,
                now,
            );
        }
        for effect in std::mem::take(&mut batch.effects) {
            match effect {
                Effect::Answer(ticket, answer) if ticket.0 >= OWN_TICKETS => {
                    relayed = true;
                    self.answered(ticket, answer, contractor, batch);
                }
                Effect::Platform(Command::Stop(leaf) | Command::Pause(leaf, _))
                    if self.parts.values().any(|other| *other == leaf) =>
                {
                    relayed = true;
                    let id =
                        self.parts.iter().find(|(_, other)| **other == leaf).map(|(id, _)| *id).unwrap_or_default();
                    let request = if let Effect::Platform(Command::Pause(_, paused)) = effect {
                        Request::Pause(id.to_string(), paused)
                    } else if let Some(ticket) = siting.withdraw(id) {
                        self.tickets.remove(&ticket);
                        self.parts.remove(&id);
                        contractor.queue.hear(leaf, Verdict::Ended(LeafResult::Stopped));
                        continue;
                    } else {
                        Request::Cancel(id.to_string())
                    };
                    requester.request(self.ticket(Asked::Nothing), request, batch, now);
                }
                Effect::Event(record) => {
                    relayed |=
                        self.parts.get(&record.id).copied().is_some_and(|leaf| self.follow(leaf, &record, contractor));
                    batch.effects.push(Effect::Event(record));
                }
                other => batch.effects.push(other),
            }
        }
        relayed
    }

    fn ticket(&mut self, asked: Asked) -> Ticket {
        self.next += 1;
        self.tickets.insert(Ticket(self.next), asked);
        Ticket(self.next)
    }

    /// The mission `id` for the leaf of a named task.
    fn named_task(
        &self,
        (caller, id): (LeafId, Uuid),
        (leaf, priority): (&crate::Leaf, i32),
        via: &[String],
        platforms: &crate::Platforms,
        submitted: Duration,
    ) -> Result<Submission, String> {
        let name = leaf.name();
        let action = platforms.action(name).ok_or_else(|| format!("the agent no longer has the action {name}"))?;
        let via = named::call(via, caller.mission(), &self.me, name)?;
        let document = named::document_for(action, &action.typed(leaf), priority)?;
        let task = Task::read(TaskType::of(&document), document, submitted)?;
        let about = About::from(Origin::named(OriginKind::Task, name));
        Ok(Submission { about, team: self.team.clone(), via, ..Submission::new(id, task, submitted) })
    }

    fn submit(
        &self,
        ticket: Ticket,
        (id, task, dry_run): (Uuid, Json, bool),
        (via, family): (Vec<String>, Option<Family>),
        requester: &mut Requester,
        batch: &mut Batch,
        now: Duration,
    ) {
        let submitted = requester.wall(now);
        let about = About::from(Origin::named(OriginKind::Team, self.led()));
        match Task::of_stored(task, submitted) {
            Ok(_) if via.iter().filter(|entry| !named::is_caller(entry)).count() > MAX_DEPTH => {
                batch.act(Effect::Answer(
                    ticket,
                    Answer::Refused(crate::Error::Refused(format!("it is past the limit of {MAX_DEPTH} subcontracts"))),
                ))
            }
            Ok(task) => requester.submit(
                ticket,
                Submission {
                    dry_run,
                    about,
                    team: self.leads.clone(),
                    via,
                    family,
                    ..Submission::new(id, task, submitted)
                },
                batch,
                now,
            ),
            Err(invalid) => batch.act(Effect::Answer(ticket, Answer::Refused(invalid.into()))),
        }
    }

    fn ask_for_quotes(
        &mut self,
        call: Call,
        contractor: &mut Contractor,
        requester: &mut Requester,
        batch: &mut Batch,
        now: Duration,
    ) {
        let foreign = |tree: &crate::tst::internal::Tree| {
            Estimator::foreign_parts(&contractor.estimator.platforms, tree)
                .into_iter()
                .map(|node| part(tree, node, None))
                .collect::<Vec<_>>()
        };
        let parts = call.lots().into_iter().flatten().flat_map(|lot| foreign(&lot.tree));
        let parts: BTreeMap<String, Json> = parts.map(|part| (part.to_string(), part)).take(MAX_PARTS).collect();
        if parts.is_empty() {
            return contractor.appraise(call, batch);
        }
        let via: Vec<String> =
            call.terms.iter().flat_map(|terms| terms.via.clone()).chain([call.requester.to_string()]).collect();
        let (number, mission) = (self.next, call.mission);
        self.calls.insert(number, (call, Quotes::new(), parts.len()));
        for (part, task) in parts {
            let ticket = self.ticket(Asked::Quote { call: number, part });
            self.submit(ticket, (mission, task, true), (via.clone(), None), requester, batch, now);
        }
    }

    fn answered(&mut self, ticket: Ticket, answer: Answer, contractor: &mut Contractor, batch: &mut Batch) {
        let record = match answer {
            Answer::Mission(source) => match *source {
                Source::Live(record) => Ok(record),
                // A part's end and its leaf's are stored together, so an ended part is one from an earlier award.
                Source::Stored(_) => Err("its mission has already ended, under an earlier award".into()),
            },
            Answer::Refused(why) => Err(why.to_string()),
            _ => return,
        };
        match (self.tickets.remove(&ticket), record) {
            (Some(Asked::Part(leaf)), Ok(record)) => drop(self.follow(leaf, &record, contractor)),
            (Some(Asked::Part(leaf)), Err(why)) => {
                self.parts.retain(|_, other| *other != leaf);
                contractor.queue.hear(leaf, Verdict::Ended(LeafResult::Failed(why)));
            }
            (Some(Asked::Quote { call, part }), record) => {
                let quote = record.and_then(|record| {
                    let end = record.leaves.iter().filter_map(|leaf| Some(leaf.planned_s?[1])).reduce(f64::max);
                    end.map(time::seconds).ok_or(record.message)
                });
                let quote = quote.map_err(|why| format!("in its team {}, {why}", self.led()));
                let Some((_, quotes, left)) = self.calls.get_mut(&call) else { return };
                quotes.insert(part, quote);
                *left -= 1;
                if let Some((call, quotes, _)) = (*left == 0).then(|| self.calls.remove(&call)).flatten() {
                    contractor.note_quotes(quotes);
                    contractor.appraise(call, batch);
                }
            }
            _ => {}
        }
    }

    /// Tells the lot what has become of a part. Returns whether that is news.
    fn follow(&mut self, leaf: LeafId, record: &MissionRecord, contractor: &mut Contractor) -> bool {
        // A part of several leaves is one event, which has room for no more than one result.
        let is_named = self.named.contains(&record.id);
        let mut results = record.leaves.iter().filter(|it| is_named || it.path.is_empty());
        if let Some(result) = results.rfind(|it| it.result.is_some()).and_then(|it| it.result.as_ref()) {
            contractor.queue.note(leaf, super::LeafNews::Result(result.into()));
        }
        let verdict = match record.state {
            MissionState::Succeeded => Verdict::Ended(LeafResult::Succeeded),
            MissionState::Cancelled if record.overruled => Verdict::Overruled(record.message.clone()),
            MissionState::Cancelled => Verdict::Ended(LeafResult::Stopped),
            MissionState::InDoubt => Verdict::Doubted(record.message.clone()),
            _ if record.ended && is_named => Verdict::Ended(LeafResult::Failed(record.message.clone())),
            _ if record.ended => {
                Verdict::Ended(LeafResult::Failed(format!("in the team {}, {}", self.led(), record.message)))
            }
            _ => return false,
        };
        contractor.queue.hear(leaf, verdict);
        record.ended && self.parts.remove(&record.id).is_some()
    }
}

fn mission_of(key: &str) -> Uuid {
    Uuid::new_v5(&Uuid::nil(), key.as_bytes())
}
