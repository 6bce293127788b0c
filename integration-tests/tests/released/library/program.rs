//! A program written against `agent-tk` 0.1. It has to compile, unchanged, in every later release; it is not run.
#![allow(dead_code, clippy::unneeded_wildcard_pattern, clippy::wildcard_in_or_patterns)]

use agent_tk::knowledge::{
    Backend, Change, Connector, Element, Event, Fact, FactId, Gauge, Graph, Kind, Pattern, Period, Sample, Statement,
    Summary, Term, Transaction, Update,
};
use agent_tk::mqtt::{Connection, Publication, Subscription};
use agent_tk::policy::{AppendToQueue, Candidate, NearestIdle, Policy, Soonest};
use agent_tk::tst::{self, Area, Builder, Errand, Invalid, Motion, OnLeaseLoss, Problem, Speed, Stay, TaskType};
use agent_tk::{
    Action, Agent, AgentBuilder, AgentRecord, BadName, Branch, Broker, Context, Decline, Delegation, Error, FactKey,
    Failure, Host, Knowledge, Leaf, LeafRecord, LeafState, LiveState, Mission, MissionPage, MissionRecord,
    MissionState, Name, Offer, Parameter, Platform, Point, Recovery, Resolution, Settings, State, Surroundings, Task,
    Travel, Uuid, async_trait,
};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};

const SECOND: Duration = Duration::from_secs(1);

struct Least;

#[async_trait]
impl Platform for Least {
    fn actions(&self) -> Vec<Action> {
        Vec::new()
    }

    async fn execute(&self, _: &Leaf, _: &Context) -> Result<(), Failure> {
        Err("no".into())
    }
}

struct Most;

#[async_trait]
impl Platform for Most {
    fn actions(&self) -> Vec<Action> {
        let parameter = Parameter::new("a").required().range(0.0, 1.0).one_of(["x"]);
        let Parameter { name: _, required: _, min: _, max: _, one_of: _, .. } = parameter;
        let action = Action::new("a").duration(SECOND).repeatable(true).resources(["r"]).shared_locks(["l"]).room("r");
        let it = action.parameter(parameter).time_limit(SECOND).stop_limit(SECOND).on_lease_loss(OnLeaseLoss::Abort);
        let _ = (&it.name, it.duration, it.repeatable, &it.resources, &it.shared_locks, &it.parameters, &it.room);
        let _ = (it.on_lease_loss, it.time_limit, it.stop_limit, OnLeaseLoss::Hold, OnLeaseLoss::Finish);
        vec![it]
    }

    async fn execute(&self, leaf: &Leaf, context: &Context) -> Result<(), Failure> {
        let _: (&str, Option<&str>, Option<&Value>) = (leaf.name(), leaf.label(), leaf.params().get("a"));
        let _: (f64, Option<Duration>) = (leaf.param("a")?, leaf.duration("b")?);
        let _: (Uuid, &str, Duration, bool) =
            (context.mission(), context.key(), context.mission_time(), context.is_paused());
        context.progress(0.5);
        context.unless_stopped(context.stopped()).await?;
        context.knowledge().flush().await?;
        context.sleep(SECOND).await
    }

    fn estimate(&self, leaf: &Leaf, state: &mut State) -> Result<Option<Duration>, Failure> {
        let motion: &Motion = leaf.motion().ok_or("no")?;
        let (Speed { share: _, limit: _, .. }, Stay { duration, earliest: _, latest: _, .. }) =
            (motion.speed, motion.stay);
        let _: (&[Point], f64) = (motion.points(), Speed::STANDARD.on(1.0));
        state.position = match &motion.errand {
            Errand::MoveTo(point) => Some(*point),
            Errand::MovePath(points) => points.last().copied(),
            Errand::SearchArea(area) => area.sweep(1.0, &area.centre())?.pop(),
            Errand::PickUp(place, 1.0) | Errand::DropOff(place, 1.0) | Errand::GoHome(place) => *place,
            Errand::Charge(1.0) | _ => None,
        };
        (state.velocity, state.battery, state.load, state.odometer) = ([0.0; 3], Some(1.0), 0.0, 0.0);
        Ok(Some(duration + state.time))
    }

    fn estimates_quickly(&self, _: &Leaf) -> bool {
        true
    }

    fn initial_state(&self, state: &mut State) {
        *state = State::at(Point::local(0.0, 0.0));
    }

    fn travel(&self) -> Option<Travel> {
        let mut it = Travel::new(1.0);
        (it.max_speed, it.sweep_width, it.capacity, it.range) = (1.0, 1.0, Some(1.0), Some(1.0));
        (it.chargers, it.charge_time, it.home) = (vec![Point::geo(0.0, 0.0)], SECOND, None);
        Some(it)
    }

    fn facts(&self) -> Vec<FactKey> {
        vec![FactKey::new("a", "b")]
    }

    async fn recover(&self, _: &Leaf, _: &Context) -> Recovery {
        let [first, ..] = [Recovery::Unknown, Recovery::NotStarted, Recovery::Succeeded, Recovery::Failed("a".into())];
        first
    }

    async fn serve(&self, agent: Surroundings) -> Result<(), Failure> {
        let (_, state, _): (&Name, &LiveState, &Agent) = (agent.name(), agent.state(), agent.agent());
        state.update(|it| *it = State::default());
        let _: (State, Duration) = (state.get(), state.age());
        let own = Connection::open(agent.connection().broker()).await?;
        let mut messages: Subscription = own.subscribe(&["a/#"], true)?;
        let (mut out, heard) = (Publication::new("a", "b"), messages.next().await.ok_or("no")?);
        (out.topic, out.payload, out.retain, out.acknowledged) = (heard.topic, heard.payload, own.is_connected(), true);
        (out.response_topic, out.correlation, out.content_type) = (Some("a".into()), Some(vec![1]), Some("a".into()));
        own.publish(out)?;
        own.connected_after(0).await;
        own.close().await;
        Ok(())
    }

    fn halt(&self, _: Option<Uuid>) {}

    async fn shut_down(&self) {}
}

fn tasks() -> Result<Task, Failure> {
    let (here, there) =
        (Point::Local { x: 0.0, y: 0.0, z: 0.0 }, Point::Geo { latitude: 0.0, longitude: 0.0, altitude: 0.0 });
    let _: (Option<f64>, bool, [f64; 3]) = (here.distance(&there), here.is_geo(), here.coordinates());
    let area = Area::new(vec![here.toward(&there, 0.5), here.moved_by(here.offset_to(&there))])?;
    let _: (&[Point], bool, f64) = (area.corners(), area.contains(&here), area.square_metres());
    let check = || tst::check("a", "b").param("below", 1);
    let leaves = [tst::noop(), tst::wait(SECOND), tst::go_home(), tst::set_fact("a", "b", 1), tst::action("a")];
    let moves = [tst::move_to(here), tst::move_path([here]), tst::search_area([here]), tst::wait_for(check(), SECOND)];
    let loops = tst::retry(1, tst::repeat(1, tst::timeout(SECOND, tst::when(check(), tst::seq(leaves), None))));
    let root: Builder = tst::finally(tst::fallback([loops]), tst::conc(moves)).label("a").execunit("*").priority(1);
    root.earliest(SECOND).latest(SECOND).deadline(SECOND).on_lease_loss(OnLeaseLoss::Hold).build()?;
    let invalid: Invalid = Task::try_from(json!({})).unwrap_err();
    let (Problem { pointer: _, message: _, position: _, .. }, _) = (&invalid.problems()[0], invalid.more());
    let task = Task::parse("a")?;
    let _: (TaskType, &Value, Option<Uuid>, Option<Leaf>) =
        (task.task_type(), task.source(), task.uuid(), task.leaves().next());
    let _ = (TaskType::Tst.as_str(), TaskType::Goal, tst::MAX_NODES + tst::MAX_DEPTH + tst::MAX_BYTES, tst::MAX_STARTS);
    Ok(task)
}

#[derive(Debug)]
struct Choosy;

impl Policy for Choosy {
    fn bid(&self, it: &Candidate<'_>) -> Option<f64> {
        let _: (&Name, f64, f64, u32) = (it.agent, it.free_in, it.work, it.queued);
        Soonest.bid(it).or(NearestIdle.bid(it)).or(AppendToQueue.bid(it))
    }

    fn plans(&self) -> bool {
        true
    }
}

async fn agents() -> Result<(), Failure> {
    let mut it = Settings::default();
    (it.lease, it.offer_window, it.retention, it.policy) = (SECOND, SECOND, SECOND, Arc::new(Choosy));
    (it.max_ended, it.max_open, it.max_agents, it.effort, it.seed, it.open_auction_limit) = (1, 1, 1, 1.0, 1, 1);
    let broker = "a".parse::<Broker>()?.credentials("a", "b").ca_file("a").client_certificate("a", "b");
    let (host, name) = (Host::open("a").or(Host::temporary())?, "a".parse::<Name>().map_err(|it: BadName| it)?);
    let _: (usize, usize) = (Host::backup("a", Vec::new())?, Host::restore("a", &b""[..]).await?);
    let (_, knowledge): (Vec<Name>, Knowledge) = (host.stored_agents()?, host.stored_knowledge(&name).await?);
    let builder: AgentBuilder = Agent::builder("a").platform(Least).platforms([Arc::new(Most) as Arc<dyn Platform>]);
    let builder = builder.position(Point::local(0.0, 0.0)).data_dir("a").host(&host).knowledge(knowledge).settings(it);
    builder.fact(FactKey::new("a", "b"), 1).max_queue(1).team("a").leads("b").lock_keeper("c").start(&broker).await?;
    let agent = Agent::builder("a").requester_only().connect(&Broker::default()).await?;
    let _: (&Name, &LiveState, &Knowledge, &Connection) =
        (agent.name(), agent.state(), agent.knowledge(), agent.connection());
    let mission: Mission = match agent.delegate(tst::noop()).await {
        Err(Error::Invalid(_) | Error::Rejected(_) | Error::Refused(_) | Error::NoMission(_) | Error::Setup(_)) => {
            return Ok(());
        }
        Err(Error::Stopped(cause) | Error::Broker { broker: _, cause, .. } | Error::Store { path: _, cause, .. }) => {
            Err(cause)?
        }
        Err(Error::Busy(_) | Error::Ended(_)) => return Ok(()),
        other => other?,
    };
    agent.submit(Delegation::new(tasks()?)?.id(mission.id()).until_finished(true).dry_run(true)).await?;
    let _ = [mission.status().await?, mission.finished().await?, mission.cancel().await?, mission.accepted().clone()];
    let _ = [agent.status("a").await?, agent.finished("a").await?, agent.cancel("a").await?, agent.pause("a").await?];
    let _ = [agent.resume("a").await?, agent.resolve("a", Resolution::Done, Some("")).await?];
    let _: (String, [Resolution; 2]) = (agent.drain("a", true).await?, [Resolution::Retry, Resolution::Fail]);
    let MissionPage { missions: _, total: _, .. } = agent.missions(0, 1).await?;
    let it: AgentRecord = agent.agents().await?.remove(0);
    let _ = (
        it.name,
        it.online,
        it.drained,
        it.actions,
        it.position,
        it.battery,
        it.queued,
        it.team,
        it.locks,
        it.definitions,
    );
    let it: Arc<MissionRecord> = agent.events().recv().await?;
    let _ = (it.id, &it.name, it.ended, &it.message, &it.agents, it.submitted_at, it.elapsed_s, &it.tree);
    let (Offer { agent: _, cost: _, .. }, Decline { agent: _, reason: _, .. }) = (&it.offers[0], &it.declines[0]);
    let (Branch { path: _, name: _, label: _, .. }, leaf): (_, &LeafRecord) = (&it.branches[0], &it.leaves[0]);
    let _ = (&leaf.path, &leaf.name, &leaf.label, &leaf.agent, leaf.start_s, leaf.end_s, leaf.planned_s, &leaf.places);
    let _ = (leaf.progress, &leaf.message);
    {
        use MissionState::*;
        let _ =
            [it.state, Pending, Assigned, Running, Paused, Stopping, InDoubt, Succeeded, Failed, Cancelled, Rejected];
    }
    {
        use LeafState::*;
        let _ = [leaf.state, Pending, Running, InDoubt, Succeeded, Failed, Cancelled, Skipped];
    }
    Ok(agent.shut_down().await.and(agent.stopped().await)?)
}

struct Elsewhere;

#[async_trait]
impl Backend for Elsewhere {
    async fn apply(&self, _: Vec<Change>) -> Result<Vec<Update>, Error> {
        let fact = Fact::new(FactId(1), Statement::new(Term::Name("a".into()), "b", Term::Fact(FactId(2))), 0.0);
        Ok(vec![Update::Written(fact.clone()), Update::Removed(fact)])
    }

    async fn query(&self, it: &Pattern) -> Result<Vec<Fact>, Error> {
        let _: (&Option<Term>, &Option<String>, &Option<Term>) = (&it.subject, &it.relation, &it.value);
        Err(Error::Refused("no".into()))
    }

    async fn history(&self, _: FactId) -> Result<Vec<Sample>, Error> {
        Ok(vec![Sample::new(0.0, Term::Literal(1.into()).to_value())])
    }

    async fn summaries(&self, _: FactId, _: Period) -> Result<Vec<Summary>, Error> {
        Ok(vec![Summary::new(0, 0.0, 0.0, 0.0, 1)])
    }

    async fn flush(&self) -> Result<(), Error> {
        Ok(())
    }
}

async fn knowledge() -> Result<(), Failure> {
    let (base, key, gauge) = (Knowledge::new(Elsewhere), FactKey::new("a", "b"), || Gauge::new("%", None));
    let says = || Statement::of(&key, 1);
    let (stale, measured) = (Change::Stale(key.clone(), gauge(), "a".into()), Change::Measure(says(), gauge(), None));
    base.apply(vec![Change::Set(says()), Change::Add(says()), Change::Remove(FactId(1)), stale, measured]).await?;
    base.set(&key, &*key.subject).await?;
    let (it, other) = (base.query(&Pattern::of(&key)).await?.remove(0), base.get(&key).await?.ok_or(&*key.relation)?);
    let _: Vec<Fact> = base.readings().await?;
    let _ = (it.current(), it.order(&other), it.key(), Pattern::default().matches(&it), base.value(&key).await?);
    let _ = (it.id, it.subject, it.relation, it.value, it.at, it.gauge.map(|it| (it.unit, it.room)), it.stale);
    let Sample { at: _, value: _, .. } = base.history(&key).await?.remove(0);
    let Summary { at: _, min: _, mean: _, max: _, count: _, .. } = base.summaries(&key, Period::Hour).await?[0];
    let _: (Arc<Update>, Period) = (base.watch().recv().await?, Period::Day);

    let base = Knowledge::in_memory();
    let write = |it: &mut Transaction<'_>| {
        let (a, b, link) = (it.node("a")?, it.add_node(None, true)?, it.add_link(1.into(), false)?);
        it.attempt(|it| it.connect(a, Kind::Member, b).and(it.add_connector(a, Kind::Arc, b, true)))?;
        it.set_content(link, 2.into()).and(it.set_name(b, "b"))?;
        it.erase(b);
        Ok::<Element, Error>(a)
    };
    let a = base.change(write).await?;
    let look = |it: &Graph| {
        let _ = (it.len(), it.is_empty(), it.elements().count(), it.find("a"), it.links_with(&1.into()).count());
        let _ = (it.kind(a), it.is_variable(a), it.name(a), it.content(a), it.is_stale(a), it.between(a, a).count());
        it.connector(Element(a.0)).or(it.outgoing(a).next()).or(it.incoming(a).next())
    };
    let it: Connector = base.read(look).await?.ok_or("no")?;
    let _ = (it.id, it.kind.is_connector(), it.variable, it.source, it.target, it.states(Kind::Edge));
    let _ = [Kind::Node, Kind::Link, Kind::Temporary, Kind::Negative, Kind::Fuzzy];
    match &base.commits()?.recv().await?.events[0] {
        Event::Added(_) | Event::Removed(_) | Event::Erased { element: _, name: _, .. } => Ok(()),
        Event::Written { link: _, before: _, after: _, .. } | _ => Ok(()),
    }
}
