//! One seed's run: the storm, the healing, and the settling of doubts.

use super::checkers::{Checkers, Invariant};
use super::{Report, Sabotage, workload};
use crate::World;
use crate::world::{Conditions, Conduct, Happening, Pid, Reply};
use agent_tk::delegation::{Input, LeafResult, Request, Submission, Ticket};
use agent_tk::{Agent, Error, FactKey, MissionRecord, MissionState, Resolution, SERVER_NAME, Settings};
use agent_tk_proto::Message;
use fastrand::Rng;
use std::{fmt::Arguments, time::Duration};

const SERVER: Pid = 0;
const LEASE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(250);
const STORM_TICKS: u32 = 80;
/// How long missions get to end once nothing fails any more.
const CALM: Duration = Duration::from_secs(400);

struct Client {
    submission: Submission,
    needed: Vec<String>,
    /// Its requests so far. It asks again under the same id until one is answered.
    tickets: Vec<Ticket>,
    acknowledged: bool,
}

struct Storm<'a> {
    world: World,
    random: Rng,
    checkers: Checkers,
    processes: usize,
    clients: Vec<Client>,
    narrator: &'a mut dyn FnMut(Arguments<'_>),
}

pub(super) fn run(seed: u64, sabotage: Option<Sabotage>, narrator: &mut dyn FnMut(Arguments<'_>)) -> Report {
    let mut random = Rng::with_seed(seed);
    let world = World::new(random.u64(..));
    let mut storm = Storm { world, random, checkers: Checkers::default(), processes: 0, clients: Vec::new(), narrator };
    if let Err(cause) = storm.play(sabotage) {
        storm.checkers.require(false, Invariant::Converges, || format!("the run could not be set up: {cause}"));
    }
    Report { violations: storm.checkers.violations, marks: storm.checkers.marks }
}

impl Storm<'_> {
    fn play(&mut self, sabotage: Option<Sabotage>) -> Result<(), Error> {
        let fleet = self.set_up(sabotage)?;
        // Each seed has its own weather, from calm to wild, since a constant gale would drown the rarer paths.
        let (fault_rate, arrival_rate) = (self.random.f64().powi(2) * 0.6, 0.04 + self.random.f64() * 0.1);
        for tick in 0..STORM_TICKS {
            if tick == 2 || self.random.f64() < arrival_rate {
                let (task, needed) = workload::mission(&mut self.random, &fleet, self.clients.len())?;
                let submission = self.world.submission(task);
                (self.narrator)(format_args!(
                    "mission {} is m{}: {}",
                    submission.id,
                    self.clients.len(),
                    submission.task.source()
                ));
                self.clients.push(Client { submission, needed, tickets: Vec::new(), acknowledged: false });
            }
            if self.random.f64() < fault_rate {
                self.strike();
            }
            self.mend(0.12);
            if self.random.u8(..16) == 0 {
                self.interfere();
            }
            self.submit(tick % 12 == 0);
            let jitter = TICK.mul_f64(self.random.f64() * 2.0);
            self.pass(jitter);
        }
        self.heal();
        let open = self.converge(|record| record.state == MissionState::InDoubt && !record.message.is_empty());
        if open.is_empty() {
            self.converge(|_| false);
        }
        self.audit();
        Ok(())
    }

    fn set_up(&mut self, sabotage: Option<Sabotage>) -> Result<workload::Fleet, Error> {
        let (world, random) = (&mut self.world, &mut self.random);
        let mut settings = Settings::default();
        (settings.lease, settings.effort) = (LEASE, 0.0);
        settings.open_auction_limit = if random.u8(..4) == 0 { 1 } else { settings.open_auction_limit };
        let mut chance = |most: f64| if random.bool() { most * random.f64() } else { 0.0 };
        let millis = |most: f64| Duration::from_secs_f64(most / 1000.0);
        world.conditions = Conditions {
            loss: chance(0.3),
            repeats: chance(0.2),
            stragglers: chance(0.1),
            straggle: LEASE * 3,
            delay: millis(1.0 + chance(100.0)),
            sync: millis(1.0 + chance(150.0)),
            thinking: millis(chance(300.0)),
        };
        world.tap = true;
        let mut luck = random.fork();
        world.conduct = Box::new(move |act| {
            let result = if luck.u8(..12) == 0 { LeafResult::Failed("bad luck".into()) } else { LeafResult::Succeeded };
            let stuck = luck.u8(..25) == 0;
            let takes =
                act.estimate.mul_f64(0.5 + luck.f64()) + if stuck { workload::STOP_LIMIT * 2 } else { Duration::ZERO };
            Conduct { takes, result, stops_in: if stuck { takes } else { Duration::from_millis(luck.u64(..800)) } }
        });
        if let Some(sabotage) = sabotage {
            sabotage.apply(world);
        }
        world.add(&Agent::builder(SERVER_NAME).requester_only().settings(settings.clone()))?;
        let mut fleet = workload::fleet(random, sabotage);
        for agent in std::mem::take(&mut fleet.agents) {
            let pid = world.add(&agent.settings(settings.clone()))?;
            world.set_fact(pid, FactKey::new("door", "open"), random.bool().into());
            self.processes = pid + 1;
        }
        Ok(fleet)
    }

    fn say(&mut self, what: &'static str, pid: Pid) {
        (self.narrator)(format_args!("{:9.3} {}: *** {what}", self.world.now().as_secs_f64(), self.world.name(pid)));
        self.checkers.mark(what);
    }

    fn strike(&mut self) {
        let (pid, kind) = (self.random.usize(..self.processes), self.random.u8(..20));
        let what = match kind {
            0..=3 => (self.world.crash(pid), "crash").1,
            4..=10 => (self.world.crash_after(pid, Some(self.random.u32(..12))), "crash between two effects").1,
            11..=15 => {
                (
                    self.world.cut_off(pid, true, self.random.bool().then(|| LEASE.mul_f64(self.random.f64() * 2.0))),
                    "partition",
                )
                    .1
            }
            16 => (self.world.stop_broker(true), "broker outage").1,
            // Without a journal, a leader cannot know what its team was told, and a server what it has promised.
            17 if pid > 1 => (self.world.replace_disk(pid), "disk replaced").1,
            _ => (self.world.input(pid, Input::ShutDown), "orderly shutdown").1,
        };
        self.say(what, pid);
    }

    /// Each thing that is broken comes back with this chance.
    fn mend(&mut self, chance: f64) {
        for pid in 0..self.processes {
            if !self.world.is_up(pid) && self.random.f64() < chance {
                // It may boot in 1970 or with a date that is hours off, and its clock runs up to 5% wrong.
                let wall = [0, 1_799_990_000, 1_800_000_000, 1_800_000_000, 1_800_000_020][self.random.usize(..5)];
                self.world.set_clock(pid, 0.95 + self.random.f64() / 10.0, Duration::from_secs(wall));
                self.say("restart", pid);
                self.world.restart(pid);
            }
            if self.random.f64() < chance {
                self.world.cut_off(pid, false, None);
            }
        }
        if self.random.f64() < chance {
            self.world.stop_broker(false);
        }
    }

    fn interfere(&mut self) {
        let (Some(number), pid) = (self.random.choice(0..self.clients.len()), self.random.usize(1..self.processes))
        else {
            return;
        };
        let (id, doubted) =
            (self.clients[number].submission.id.to_string(), self.checkers.in_doubt().collect::<Vec<_>>());
        let request =
            match (self.random.u8(..8), self.clients.iter().position(|client| doubted.contains(&client.submission.id)))
            {
                (0..=3, Some(number)) => return self.resolve(number),
                (0..=1, _) => Request::Cancel(id),
                (2..=5, _) => Request::Pause(id, self.random.bool()),
                _ => Request::Drain(self.world.name(pid).clone(), self.random.bool()),
            };
        self.order(request);
    }

    fn resolve(&mut self, number: usize) {
        *self.checkers.resolves.entry(format!("m{number}")).or_default() += 1;
        let word = [Resolution::Done, Resolution::Retry, Resolution::Fail][self.random.usize(..3)];
        self.checkers.mark("resolve");
        self.order(Request::Resolve(self.clients[number].submission.id.to_string(), word, None));
    }

    fn order(&mut self, request: Request) {
        (self.narrator)(format_args!("{:9.3} the operator: {request:?}", self.world.now().as_secs_f64()));
        self.world.request(SERVER, request);
    }

    fn submit(&mut self, again: bool) {
        for client in &mut self.clients {
            client.acknowledged |=
                client.tickets.iter().any(|ticket| matches!(self.world.replies.get(ticket), Some(Reply::Mission(_))));
            if !client.acknowledged && (again || client.tickets.is_empty()) {
                client.tickets.push(self.world.request(SERVER, client.submission.clone().into()));
            }
        }
    }

    fn pass(&mut self, duration: Duration) {
        self.world.run_for(duration);
        for (time, pid, happening) in std::mem::take(&mut self.world.happenings) {
            let mut say = |what: Arguments<'_>| {
                (self.narrator)(format_args!("{:9.3} {}: {what}", time.as_secs_f64(), self.world.name(pid)))
            };
            match &happening {
                Happening::Sent(envelope) if matches!(envelope.message, Message::Presence(_)) => {}
                Happening::Sent(envelope) => say(format_args!("{}", Wire(envelope))),
                Happening::Started(act) => say(format_args!(
                    "starts {} {:?} {}",
                    act.execution.leaf.name(),
                    act.execution.leaf.label(),
                    act.execution.key
                )),
                Happening::Ended(act, result) => say(format_args!(
                    "ends {} {:?} as {result:?}",
                    act.execution.leaf.name(),
                    act.execution.leaf.label()
                )),
                Happening::Event(record) => {
                    say(format_args!("mission {} is {} {}", record.id, record.state, record.message))
                }
                Happening::Exited(outcome) => say(format_args!("exits with {outcome:?}")),
            }
            self.checkers.observe(pid, &happening);
        }
    }

    fn heal(&mut self) {
        self.say("healed", SERVER);
        self.world.conditions =
            Conditions { delay: Duration::from_millis(5), sync: Duration::from_millis(2), ..Conditions::default() };
        (0..self.processes).for_each(|pid| self.world.crash_after(pid, None));
        self.mend(1.0);
        // Stragglers arrive, and a shutdown that has begun ends.
        self.pass(LEASE * 3);
        self.mend(1.0);
        self.pass(TICK);
    }

    /// Runs until every mission has ended or is `excused`, and returns those that are neither. The operator undoes
    /// pauses and drains, and resolves the doubts that are not excused.
    fn converge(&mut self, excused: impl Fn(&MissionRecord) -> bool) -> Vec<MissionRecord> {
        let (end, mut open) = (self.world.now() + CALM, Vec::new());
        while self.world.now() < end {
            self.mend(1.0);
            self.submit(true);
            if let Some(Reply::Agents(agents)) = self.world.ask(SERVER, Request::Agents, LEASE) {
                agents
                    .into_iter()
                    .filter(|agent| agent.drained)
                    .for_each(|agent| self.order(Request::Drain(agent.name, false)));
            }
            let Some(Reply::Missions(page)) = self.world.ask(SERVER, Request::List { offset: 0, limit: 100 }, LEASE)
            else {
                continue;
            };
            let any_excused = page.missions.iter().any(&excused);
            open = page.missions.into_iter().filter(|record| !record.ended && !excused(record)).collect();
            for record in open.clone() {
                match (record.state, self.clients.iter().position(|client| client.submission.id == record.id)) {
                    (MissionState::InDoubt, Some(number)) => self.resolve(number),
                    (MissionState::Paused, _) => self.order(Request::Pause(record.id.to_string(), false)),
                    _ => {}
                }
            }
            self.pass(LEASE);
            // A mission in doubt keeps its locks, so others may rightly wait for it until it is resolved.
            let waited_long = any_excused && self.world.now() + CALM > end + LEASE * 20;
            if waited_long || (open.is_empty() && self.clients.iter().all(|client| client.acknowledged)) {
                return Vec::new();
            }
        }
        for record in &open {
            self.checkers.require(false, Invariant::Converges, || {
                format!("mission {} is still {}: {}", record.id, record.state, record.message)
            });
        }
        open
    }

    fn audit(&mut self) {
        for Client { submission, needed, acknowledged, .. } in std::mem::take(&mut self.clients) {
            let (id, record) = (submission.id, self.world.status(SERVER, submission.id));
            self.checkers.require(acknowledged, Invariant::Converges, || format!("mission {id} was never answered"));
            self.checkers
                .require(record.is_some() || !acknowledged, Invariant::NeverLost, || format!("mission {id} is gone"));
            record.into_iter().for_each(|record| self.checkers.ended(&record, &needed));
        }
        let left = |world: &World, pid: Pid| {
            world.stored_keys(pid).into_iter().find(|key| key.starts_with("lot/") || key.starts_with("mission/"))
        };
        let end = self.world.now() + CALM / 4;
        while self.world.now() < end && (0..self.processes).any(|pid| left(&self.world, pid).is_some()) {
            self.pass(LEASE);
        }
        self.pass(Duration::ZERO);
        for pid in 0..self.processes {
            let key = left(&self.world, pid);
            self.checkers.require(key.is_none(), Invariant::Converges, || {
                format!("{} still holds {}", self.world.name(pid), key.unwrap_or_default())
            });
        }
    }
}

/// A message as it would be on the wire. It is written out only if someone reads it.
struct Wire<'a>(&'a agent_tk_proto::Envelope);

impl std::fmt::Display for Wire<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.0.topic(), String::from_utf8_lossy(&self.0.payload()))
    }
}
