//! What users ask of a requester.

use super::lot::Change;
use super::mission::{Head, Mission, Until};
use super::{Requester, amending, doubts, live, loads, progress, questions};
use crate::age::Age;
use crate::delegation::{Answer, Batch, Effect, Request, SAFE_RESERVE, Source, Submission, Ticket};
use crate::{AgentRecord, Error, Name};
use agent_tk_proto::Message;
use agent_tk_proto::wire::Unload;
use std::collections::BTreeSet;
use std::time::Duration;
use uuid::Uuid;

const MAX_PAGE: usize = 1000;
const MAX_WAITERS: usize = 256;

impl Requester {
    pub fn request(&mut self, ticket: Ticket, request: Request, batch: &mut Batch, now: Duration) {
        self.listen(batch, now);
        let answer = match request {
            Request::Delegate(submission) => return self.submit(ticket, *submission, batch, now),
            Request::Status(id) => self.find(&id).map(|id| match self.missions.get(&id) {
                Some(mission) => Some(live(mission.record(true, now))),
                None => self.stored(id),
            }),
            Request::Finished(id) => self.find(&id).and_then(|id| self.await_mission(id, ticket, Until::Finished)),
            Request::List { offset, limit } => Ok(Some(self.list(offset, limit.min(MAX_PAGE), now))),
            Request::Select(selection) => Ok(Some(self.select(&selection, now))),
            Request::Recorded(recorded) => return self.request(ticket, recorded.1, batch, now),
            Request::Site(_) => Err(Error::Refused("a requester runs no traffic".into())),
            Request::Agents => Ok(Some(Answer::Agents(self.agents(now)))),
            Request::Drain(agent, drain) => self.drain(&agent, drain, batch, now).map(Answer::Done).map(Some),
            Request::Unload(agent) => self.unload(&agent, batch).map(Answer::Done).map(Some),
            Request::Unlock(lock) => self.keeper.unlock(&lock, now).map(Answer::Done).map(Some),
            Request::Cancel(id) => self.change(&id, ticket, now, |mission| {
                mission.cancel("", now);
                Ok(())
            }),
            Request::Pause(id, paused) => self.change(&id, ticket, now, |mission| {
                if mission.status.cancelled {
                    return Err(Error::Refused(format!("mission {} is cancelled and stopping", mission.head.id)));
                }
                mission.status.paused = paused;
                Ok(())
            }),
            Request::Confirm(id, said) => self.change(&id, ticket, now, |it| questions::confirm(it, said, now)),
            Request::Amend(id, addition) => self.find(&id).and_then(|id| {
                let (site, wall) = (self.site.clone(), self.wall(now));
                let until = self.with_market(id, batch, now, |mission, market| {
                    amending::amend(mission, addition, (site.as_deref(), wall), market)
                });
                self.await_mission(id, ticket, until.ok_or(Error::Ended(id))??)
            }),
            Request::Resolve(id, word, path, load_at) => {
                let (mut found, site) = (Vec::new(), self.site.clone());
                let answer = self.change(&id, ticket, now, |mission| {
                    let load_at = load_at.map(|place| loads::waypoint(place, site.as_deref())).transpose()?;
                    let carried = doubts::resolve(mission, (word, path.as_deref(), load_at), now)?;
                    found.extend(carried.into_iter().map(|(agent, node)| (agent, mission.head.id, node as u32)));
                    Ok(())
                });
                for (agent, mission, node) in found {
                    let order = Unload { mission: mission.to_string(), node, epoch: self.counters.last(), through: 0 };
                    self.directory.order_unload(&agent, order, batch);
                    self.call_on(&agent, batch);
                }
                answer
            }
        };
        if let Some(answer) = answer.unwrap_or_else(|cause| Some(Answer::Refused(cause))) {
            batch.act(Effect::Answer(ticket, answer));
        }
    }

    /// Opens a mission, or finds the one that has its id.
    pub fn submit(&mut self, ticket: Ticket, submission: Submission, batch: &mut Batch, now: Duration) {
        if let Err(cause) = submission.about.check() {
            return batch.act(Effect::Answer(ticket, Answer::Refused(cause)));
        }
        let Submission {
            id,
            task,
            submitted,
            about,
            until_finished,
            dry_run,
            simulated,
            for_traffic,
            expired,
            team,
            via,
            family,
        } = submission;
        let (number, fingerprint, max_open) = (self.counters.next(), task.fingerprint(), self.settings.max_open);
        // A dry run must not be taken for the mission that may follow it under the same id.
        let id = if dry_run { Uuid::new_v5(&id, &number.to_be_bytes()) } else { id };
        let known =
            self.missions.get(&id).map(|mission| mission.head.fingerprint).or_else(|| Some(self.archive.get(id)?.1));
        let is_safe = || self.directory.peers().values().any(|peer| peer.is_only_made_safe_by(task.tree()));
        let opened = match (known, expired) {
            (Some(other), _) if other != fingerprint => {
                Err(Error::Refused(format!("the id {id} belongs to another task; use a fresh id")))
            }
            (Some(_), _) => Ok(()),
            (None, Some(invalid)) => Err(invalid.into()),
            (None, None)
                if !for_traffic
                    && self
                        .missions
                        .len()
                        .checked_sub(max_open)
                        .is_some_and(|over| over >= SAFE_RESERVE || !is_safe()) =>
            {
                Err(Error::Busy(format!("the limit of {max_open} open missions is reached; try again later")))
            }
            (None, None) => {
                let head = Head {
                    id,
                    number,
                    fingerprint,
                    tree: task.tree().clone(),
                    goal: task.goal().cloned(),
                    submitted,
                    about: about.naming(task.tree(), task.goal().is_some()),
                    team,
                    via,
                    family,
                    simulated: simulated || self.me.simulated,
                    amendments: Vec::new(),
                };
                self.missions
                    .insert(id, Box::new(Mission { dry_run, ..Mission::new(head, Age::new(Duration::ZERO, now)) }));
                Ok(())
            }
        };
        let until = if until_finished { Until::Finished } else { Until::Accepted };
        if let Some(answer) = opened
            .and_then(|()| self.await_mission(id, ticket, until))
            .unwrap_or_else(|cause| Some(Answer::Refused(cause)))
        {
            batch.act(Effect::Answer(ticket, answer));
        }
    }

    pub fn is_open(&self, id: Uuid) -> bool {
        self.missions.contains_key(&id)
    }

    /// See [`Status::abandoned`](super::mission::Status::abandoned).
    pub fn abandon(&mut self, id: Uuid) {
        self.missions.get_mut(&id).into_iter().for_each(|mission| mission.status.abandoned = true);
        self.agenda.touched.insert(id);
    }

    /// Cancels an open mission that nobody has asked to have cancelled.
    pub fn call_off(&mut self, id: Uuid, why: &str, now: Duration) {
        self.missions.get_mut(&id).into_iter().for_each(|mission| mission.cancel(why, now));
        self.touch(id, now);
    }

    pub fn withdraw(&mut self, tickets: &BTreeSet<Ticket>) {
        for mission in self.missions.values_mut().take_while(|_| !tickets.is_empty()) {
            mission.waiters.retain(|(ticket, _)| !tickets.contains(ticket));
        }
    }

    fn await_mission(&mut self, id: Uuid, ticket: Ticket, until: Until) -> Result<Option<Answer>, Error> {
        let Some(mission) = self.missions.get_mut(&id) else { return Ok(self.stored(id)) };
        if mission.waiters.len() >= MAX_WAITERS && until != Until::Now {
            return Err(Error::Busy(format!(
                "mission {id} has its limit of {MAX_WAITERS} waiting requests; ask for its status instead"
            )));
        }
        mission.waiters.push((ticket, until));
        self.agenda.touched.insert(id);
        Ok(None)
    }

    fn stored(&self, id: Uuid) -> Option<Answer> {
        self.archive.get(id).map(|(source, _)| Answer::Mission(Box::new(source)))
    }

    /// Changes an open mission, and answers with its record once the change is stored.
    fn change(
        &mut self,
        id: &str,
        ticket: Ticket,
        now: Duration,
        change: impl FnOnce(&mut Mission) -> Result<(), Error>,
    ) -> Result<Option<Answer>, Error> {
        let id = self.find(id)?;
        change(self.missions.get_mut(&id).ok_or(Error::Ended(id))?)?;
        self.touch(id, now);
        self.await_mission(id, ticket, Until::Now)
    }

    /// The one mission whose id starts with `prefix`.
    fn find(&self, prefix: &str) -> Result<Uuid, Error> {
        let digits: String = prefix.trim().chars().filter(|c| *c != '-').take(33).collect();
        let bound =
            |fill: char| Uuid::try_parse(&digits.chars().chain(std::iter::repeat(fill)).take(32).collect::<String>());
        let (Ok(first), Ok(last), 1..=32) = (bound('0'), bound('f'), digits.len()) else {
            return Err(Error::Refused(format!("{digits:?} is neither a mission's id nor the start of one")));
        };
        let open = self.missions.range(first..=last).filter(|(_, mission)| !mission.dry_run).map(|(id, _)| *id);
        match open.chain(self.archive.within(first..=last)).take(2).collect::<Vec<_>>()[..] {
            [id] => Ok(id),
            [] => Err(Error::NoMission(prefix.trim().into())),
            _ => Err(Error::Ambiguous(prefix.trim().into())),
        }
    }

    fn list(&self, offset: usize, limit: usize, now: Duration) -> Answer {
        let mut open: Vec<&Mission> =
            self.missions.values().map(|mission| &**mission).filter(|mission| !mission.dry_run).collect();
        open.sort_unstable_by_key(|mission| std::cmp::Reverse(mission.head.number));
        let live = open.iter().skip(offset).map(|mission| Source::Live(mission.entry(now)));
        let ended = self.archive.newest_first(offset.saturating_sub(open.len()));
        Answer::Missions(live.chain(ended).take(limit).collect(), open.len() + self.archive.len())
    }

    fn agents(&self, now: Duration) -> Vec<AgentRecord> {
        let record = |name: &Name| {
            let (record, ours) =
                (self.directory.record(name, now)?, BTreeSet::from_iter(self.leases.held_by(name).map(|it| it.0)));
            Some(AgentRecord { queued: record.queued.max(ours.len()), locks: self.keeper.held_by(name), ..record })
        };
        self.directory.peers().keys().filter_map(record).collect()
    }

    /// Sends an agent the orders that it has yet to confirm.
    fn call_on(&self, agent: &Name, batch: &mut Batch) {
        batch.send(self.me.inbox(agent), Message::RollCall(self.directory.roll_call(agent, self.settings.lease)));
    }

    fn drain(&mut self, agent: &Name, drain: bool, batch: &mut Batch, now: Duration) -> Result<String, Error> {
        let held: Vec<_> = self.leases.held_by(agent).collect();
        if self.directory.peer(agent).is_none() && held.is_empty() && !self.directory.is_drained(agent) {
            return Err(Error::Refused(format!("no agent is named {agent}")));
        }
        self.directory.order_drain(agent, drain, batch);
        self.call_on(agent, batch);
        if !drain {
            return Ok(format!("{agent} is back in service"));
        }
        // A granted lot moves only if the agent itself hands it back, since it may be starting in this instant.
        for lots in held.chunk_by(|a, b| a.0 == b.0) {
            let Some(mission) = self.missions.get_mut(&lots[0].0) else { continue };
            let loaded = loads::loaded_groups(mission, agent);
            for &(_, lot) in lots {
                if mission.lots[lot].is_reserved() && !loaded.contains(&mission.group(lot)) {
                    progress::reopen(mission, lot, Change::Withdrawn, &format!("{agent} is drained"), now);
                }
            }
            self.touch(lots[0].0, now);
        }
        Ok(format!("{agent} takes no more work; it finishes what has started, and the rest moves"))
    }

    fn unload(&mut self, agent: &Name, batch: &mut Batch) -> Result<String, Error> {
        let peer = self.directory.peer(agent).ok_or_else(|| Error::Refused(format!("no agent is named {agent}")))?;
        let (loads, newest) = (self.directory.loads(agent), peer.presence.loads.iter().map(|load| load.number).max());
        let Some(through) = newest.filter(|_| !loads.is_empty()) else {
            let unheard =
                if peer.presence.tick.is_none() { "; it has not been heard since the server started" } else { "" };
            return Ok(format!("{agent} carries no load that is known{unheard}"));
        };
        self.directory.order_unload(agent, Unload { through, ..Unload::default() }, batch);
        for id in BTreeSet::from_iter(loads.iter().map(|load| load.mission)) {
            let Some(mission) = self.missions.get_mut(&id) else { continue };
            let taken_off = loads::aboard(mission).into_iter().filter(|load| load.agent == *agent);
            taken_off.for_each(|load| mission.trace(load.node).unloaded = true);
            self.agenda.touched.insert(id);
        }
        self.call_on(agent, batch);
        let more = if loads.len() > 1 { format!(" and {} more", loads.len() - 1) } else { String::new() };
        Ok(format!("{agent} no longer carries {}{more}", loads[0]))
    }
}
