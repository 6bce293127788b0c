//! The community group's demos and test suite, with the results of its own engine.

use crate::host::{seeded, settle};
use agent_tk_chunks::{Document, Effect, Engine, Settings};
use serde_json::Value;
use std::{collections::BTreeMap, path::PathBuf};

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("AGENT_TK_CHUNKS_DATA").unwrap()).join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

fn json(name: &str) -> Value {
    serde_json::from_str(&read(name)).unwrap()
}

fn text<'a>(case: &'a Value, key: &str) -> &'a str {
    case[key].as_str().unwrap_or_default()
}

fn started(rules: &str, facts: &str, goal: &str, settings: Settings) -> Engine {
    let mut engine = Engine::new(settings);
    engine.load(&rules.parse().unwrap()).unwrap();
    engine.load_facts(&facts.parse().unwrap()).unwrap();
    engine.push(goal.parse().unwrap()).unwrap();
    engine
}

#[test]
#[ignore = "needs the community group's demos, in the folder AGENT_TK_CHUNKS_DATA"]
fn every_file_is_read_whole() {
    let counts = json("parse-counts.json");
    for (name, expected) in counts.as_object().unwrap() {
        let document: Document = read(name).parse().unwrap_or_else(|problem| panic!("{name}: {problem}"));
        let found = serde_json::json!({"chunks": document.chunk_count(), "rules": document.rule_count()});
        assert_eq!(found, *expected, "{name}");
    }
    assert!(counts.as_object().unwrap().len() > 30);
}

#[test]
#[ignore = "needs the community group's demos, in the folder AGENT_TK_CHUNKS_DATA"]
fn every_demo_of_one_agent_gives_the_same_output_in_as_many_firings() {
    let names = std::fs::read_dir(path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut cases = 0;
    for demo in names.filter(|name| ["rules.chk", "expected.json"].iter().all(|file| path(name).join(file).exists())) {
        let [rules, facts, expected] =
            ["rules.chk", "facts.chk", "expected.json"].map(|it| read(&format!("{demo}/{it}")));
        for case in serde_json::from_str::<Vec<Value>>(&expected).unwrap() {
            for seed in 0..20 {
                let facts = format!("{facts}\n{}", text(&case, "extra_facts"));
                let mut engine = started(&rules, &facts, text(&case, "goal"), seeded(seed));
                let (mut output, firings) = settle(&mut engine);
                // A demo's own `list` prints the stored chunks of one type.
                if output.pop_if(|last| last == "list {}").is_some() {
                    output.extend(
                        engine.chunks("facts").filter(|it| it.kind() == "cluster").map(|it| format!("list {it}")),
                    );
                }
                assert_eq!(
                    (&Value::from(output), &firings.into()),
                    (&case["output"], &case["firings"]),
                    "{demo}: {case}"
                );
            }
            cases += 1;
        }
    }
    assert!(cases >= 48, "{cases}");
}

#[test]
#[ignore = "needs the community group's demos, in the folder AGENT_TK_CHUNKS_DATA"]
fn every_probe_goes_as_the_specification_says() {
    for probe in json("probes/expected.json").as_array().unwrap() {
        let (rules, says) = (text(probe, "rules"), text(probe, "spec_says"));
        if says == "syntax error" {
            assert!(rules.parse::<Document>().is_err());
            continue;
        }
        let mut settings = seeded(1);
        settings.strict_updates = text(probe, "name").starts_with("update to another type");
        let (output, _) = settle(&mut started(rules, text(probe, "facts"), text(probe, "goal"), settings));
        let logged: Vec<&str> =
            output.iter().map(|it| it.trim_start_matches("log {message ").trim_end_matches('}')).collect();
        let expected = says.strip_prefix("logs ").unwrap_or(if says.starts_with("no firing") { "" } else { "yes" });
        assert_eq!(logged.join(", "), expected, "{}", probe["name"]);
    }
}

#[test]
#[ignore = "needs the community group's demos, in the folder AGENT_TK_CHUNKS_DATA"]
fn the_swarm_demo_gives_the_same_events() {
    let rules = |agent| read(&format!("swarm/rules{}.chk", agent + 1));
    let mut agents: Vec<Engine> = (0..3).map(|agent| started(&rules(agent), "", "start {}", seeded(agent))).collect();
    let (mut events, mut firings, mut subscribers, mut hired) = (Vec::new(), 0, Vec::new(), BTreeMap::new());
    let (name, number) = (|agent| format!("agent{}", agent + 1), |name: &str| name[5..].parse::<usize>().unwrap() - 1);
    for (round, agent) in (0..200).flat_map(|round| (0..3).map(move |agent| (round, agent))) {
        agents[agent].advance(std::time::Duration::from_millis(round * 100));
        firings += usize::from(agents[agent].step());
        while let Some(effect) = agents[agent].next_effect() {
            let (receivers, chunk) = match effect {
                Effect::Message { agent: to, chunk, .. } => (vec![number(&to)], chunk),
                Effect::Publish { topic, chunk, .. } => (subscribers.clone(), chunk.with("@topic", topic)),
                other => {
                    match other {
                        Effect::Call(call) => events.push(format!("{}: {call}", name(agent))),
                        Effect::Subscribe(_) => subscribers.push(agent),
                        Effect::Delegate { task, agent: Some(to), chunk, .. } => {
                            events.push(format!("{} delegates task{} to {to}", name(agent), hired.len() + 2));
                            let theirs = agents[number(&to)].start(chunk).unwrap();
                            hired.insert((number(&to), theirs), (agent, task, hired.len() + 2));
                        }
                        Effect::Ended { task: theirs, outcome: Ok(()), .. } => {
                            let (requester, task, count) = hired[&(agent, theirs)];
                            events.push(format!("{} reports task{count} done to {}", name(agent), name(requester)));
                            agents[requester].end(task, Ok(()));
                        }
                        other => panic!("{other:?}"),
                    }
                    continue;
                }
            };
            for to in receivers {
                let chunk = chunk.clone().with("@from", name(agent));
                events.push(format!("{} receives {chunk}", name(to)));
                agents[to].push(chunk).unwrap();
            }
        }
    }
    // The order of a chunk's properties means nothing.
    let words = |line: &str| line.split([' ', '{', '}', ';']).filter(|it| !it.is_empty()).map(String::from).collect();
    let bags = |lines: Vec<&str>| {
        lines.into_iter().map(words).collect::<std::collections::BTreeSet<std::collections::BTreeSet<_>>>()
    };
    let expected = &json("swarm/expected.json")[0];
    let output = expected["output"].as_array().unwrap();
    assert_eq!(
        bags(events.iter().map(String::as_str).collect()),
        bags(output.iter().filter_map(Value::as_str).collect())
    );
    assert_eq!((events.len(), &Value::from(firings)), (output.len(), &expected["firings"]));
}
