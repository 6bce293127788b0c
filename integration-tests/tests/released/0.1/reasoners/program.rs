//! A program of release 0.1 that uses every public item of the three reasoners. It need only compile.

use agent_tk::knowledge::{Element, Graph};
use agent_tk::{Action, Agent, Broker, Error, Failure, Knowledge};
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
fn is_shared<T: Clone + std::fmt::Debug + Send + Sync>() {}
macro_rules! is_data {
    ($($kind:ty),*) => {$(
        let _ = |it: $kind| (is_shared::<$kind>(), serde_json::from_value::<$kind>(json!(it)).is_ok_and(|back| back == it));
    )*};
}

async fn knowledge(knowledge: &Knowledge, element: Element) -> Result<(), Failure> {
    use agent_tk_network::{Document, Explanation, FileError, Limits, Matches, Mistake, Sparql, Template};
    use agent_tk_network::{add, explain, export, export_rdf, infer, read_files, value};

    let _ = (is_error::<Mistake>, is_error::<FileError>, is_shared::<Document>, is_shared::<Template>);
    is_data!(Explanation);
    let document = Document::parse("a -> b").map_err(Error::from)?;
    let _: Option<(usize, usize, &String)> = document.warnings().first().map(|it| (it.line, it.column, &it.message));
    let _: Vec<Element> = knowledge.change(|network| document.write(network)).await?;
    let files: Result<Vec<(PathBuf, Document)>, FileError> = read_files(&["a.scs"]);
    let _: Option<(PathBuf, Option<(usize, String)>, String)> = files.err().map(|it| (it.path, it.line, it.message));
    let _: usize = add(knowledge, vec![document, Document::default()]).await? + knowledge.change(infer).await?;
    let (template, mut limits) = (Template::parse("a -> _x")?.bind("_x", element)?, Limits::default());
    (limits.rows, limits.time) = (5_usize, Duration::from_secs(1));
    let Matches { variables, rows, truncated, .. } = knowledge.change(|network| template.generate(network)).await?;
    let _: (Vec<String>, Vec<Vec<Element>>, bool) = (variables, rows, truncated);
    let look = |graph: &Graph| {
        let _: Vec<Map<String, Value>> =
            Template::from_structure(graph, element)?.search(graph, limits)?.to_values(graph);
        let _: (String, String, Value) = (export(graph), export_rdf(graph), value(graph, element));
        explain(graph, &template)
    };
    for Explanation { fact, rule, because, .. } in knowledge.read(look).await?? {
        let _: (String, Option<String>, Vec<Explanation>) = (fact, rule, because);
    }
    let _ = Knowledge::new(Sparql::connect("query", "update", "name").await?);
    Ok(())
}

async fn reactor(element: Element) -> Result<(), Failure> {
    use agent_tk_network::{Answer, EventKind, Job, Missed, Network, Notice, Outcome, Reactor, Request, Schedule};
    use agent_tk_network::{Scheduled, Scheduler, Settings, Status, Trigger, When, request};

    is_data!(Trigger, Schedule, Scheduled, Outcome, Status, EventKind, Missed);
    let _ = (is_shared::<Reactor>, is_shared::<Scheduler>, is_shared::<Notice>);
    let _: Result<Network, String> = Network::configure(serde_json::from_value::<Settings>(json!({}))?, Path::new("."));
    let _ = Network::configure(Settings::default(), Path::new("."));
    let agent =
        Agent::builder("a").platform(Network::default().remote_changes(true)).connect(&Broker::default()).await?;
    let (reactor, job) = (Reactor::of(&agent)?, Job::command("c", [json!(1)]));
    reactor.on_command("c", async |Request { element, class, arguments, .. }| {
        let _: (Element, Vec<Value>) = (element, arguments);
        Ok([Answer::Done, Answer::No, Answer::Value(json!(1)), Answer::Scs(class)][0].clone())
    });
    let listen = async |Notice { event, element, connector, other, value, .. }| {
        let _: (EventKind, Element, Option<Element>, Option<Element>, Value) =
            (event, element, connector, other, value);
        Ok(())
    };
    reactor.on_event("e", EventKind::OutgoingAdded, element, listen).await?;
    for event in [EventKind::OutgoingRemoved, EventKind::IncomingAdded, EventKind::IncomingRemoved, EventKind::Erased] {
        reactor.add(&Trigger::on("t", event, "a", job.clone())).await?;
    }
    reactor.add(&Trigger::when("t", "a -> _x", Job::Task(json!({}))).only("_x", json!({"below": 1}))).await?;
    reactor.remove("t").await?;
    reactor.infer();
    reactor.settle().await?;
    let Outcome { status, message, result, .. } = request(agent.knowledge(), &job).await?;
    let _: (bool, String, Vec<Value>) = ([Status::Ok, Status::No, Status::Error].contains(&status), message, result);
    let _ = (EventKind::ContentChanged, Missed::Once, When::At("22:00".into()), When::Cron("@daily".into()));
    let (scheduler, _) = (Scheduler::new(agent.knowledge()), When::After(Duration::ZERO));
    let schedule = Schedule::new("s", When::Every(Duration::ZERO), job).time_zone("UTC").missed(Missed::Skip);
    let _: SystemTime = scheduler.add(schedule).await?.next_run();
    for Scheduled { schedule: Schedule { name, when, job, time_zone, missed, .. }, .. } in scheduler.list().await? {
        let _: (bool, When, Option<String>, Missed) = (scheduler.cancel(&name).await?, when, time_zone, missed);
        if let Job::Command { class, arguments, .. } = job {
            let _: (String, Vec<Value>) = (class, arguments);
        }
    }
    Ok(())
}

async fn chunks() -> Result<(), Failure> {
    use agent_tk_chunks::{Call, Chunk, Document, Effect, Engine, FleetEntry, Inbox, Problem, Rules, Settings, TaskId};

    let _ = (is_error::<Problem>, is_shared::<Chunk>, is_shared::<Document>, is_shared::<Inbox>, is_shared::<TaskId>);
    let (document, chunk): (Document, Chunk) = ("a {} => b {}".parse()?, "a {}".parse()?);
    let _: (usize, Vec<&str>, String) =
        (document.rule_count(), document.tasks(), agent_tk_chunks::to_rdf(document.facts()));
    for Problem { position, message, .. } in document.warnings(&["water"]) {
        let _: (Option<(usize, usize)>, Problem) = (position, Problem::from(message));
    }
    let other = Chunk::new("a").with("b", 1);
    let _: (&str, Option<Value>, Map<String, Value>) = (other.kind(), other.get("b"), other.parameters());
    let _: (Vec<(&str, Value)>, bool, String) =
        (other.properties().collect(), other == chunk, format!("{chunk}{document}"));
    let mut settings = Settings::default();
    (settings.seed, settings.learn, settings.forget) = (1_u64, true, true);
    (settings.strict_updates, settings.trace) = (true, true);
    let mut engine = Engine::new(settings.clone());
    engine.load(&document)?;
    engine.load_facts(&document)?;
    engine.store("facts", chunk.clone())?;
    engine.remove("facts", "id");
    engine.push(chunk.clone())?;
    engine.watch("1")?;
    engine.restore_strengths(|_: &str| Some(0.5));
    engine.advance(engine.next_timer().unwrap_or(Duration::ZERO));
    let task: TaskId = engine.start(chunk.clone())?;
    engine.cancel(task);
    let _: (bool, Option<String>) = (engine.step(), engine.explanation());
    let _: (Vec<(String, f64)>, Vec<&Chunk>) = (engine.strengths().collect(), engine.chunks("facts").collect());
    let is_local =
        |call: &Call| call.on().is_none() && call.task() == Some(task) && call.chunk().kind() == call.action();
    match engine.next_effect() {
        Some(Effect::Call(call)) if is_local(&call) => engine.finish(call, Ok(Some(chunk.clone()))),
        Some(Effect::Call(call)) if call.to_string().is_empty() => engine.dismiss(call),
        Some(Effect::Delegate { task, agent: Some(agent), chunk, .. }) => engine.end(task, Err(agent + chunk.kind())),
        Some(Effect::Cancel(task)) => engine.cancel(task),
        Some(Effect::Ended { task, outcome, .. }) => engine.end(task, outcome),
        Some(Effect::Message { agent: to, chunk, .. } | Effect::Publish { topic: to, chunk, .. }) => {
            engine.store(&to, chunk)?
        }
        Some(Effect::Subscribe(it) | Effect::Unsubscribe(it) | Effect::Trace(it) | Effect::Fault(it)) => {
            engine.watch(&it)?
        }
        _ => {}
    }
    let _: Result<Rules, String> =
        Rules::configure(serde_json::from_value::<FleetEntry>(json!("a.chk"))?, Path::new("."), &[]);
    let rules = Rules::new(&document, settings)?.facts(&document)?.goal(chunk.clone()).offers([Action::new("a")]);
    let inbox: Inbox = rules.inbox();
    let rules = rules.action("weigh", async |chunk: Chunk| Ok(Some(chunk)));
    Agent::builder(Rules::random_name()).platform(rules).connect(&Broker::default()).await?;
    Ok(inbox.push(chunk).await?)
}

async fn home() -> Result<(), Failure> {
    use agent_tk_home::{Audio, Home, House, Settings, Speech, SpeechError, Utterances};

    let _ = (is_error::<SpeechError>, is_shared::<Home>, is_shared::<Speech>, is_shared::<Audio>, Settings::default());
    let home: Result<Home, String> =
        Home::configure(serde_json::from_value::<Settings>(json!({}))?, &[Action::new("a")]);
    let (home, speech) = (home?, serde_json::from_value::<Speech>(json!({})).unwrap_or_default());
    let utterances: Utterances = home.speech().listen(std::io::empty(), Some(16_000))?;
    for audio in utterances.chain([Audio::read(std::io::empty(), None)?]) {
        let words: String = speech.transcribe(&audio)?;
        let _: (bool, Vec<u8>) = (home.heeds(&words), speech.synthesize(&words)?.to_wav()?);
    }
    let house = House::offline(home.clone(), "house", Knowledge::in_memory()).clock(SystemTime::now);
    let _: Value = tokio::spawn(async move { house.call(json!({"call": "ping"})).await }).await?;
    Agent::builder("house").platform(home).connect(&Broker::default()).await?;
    Ok(())
}
