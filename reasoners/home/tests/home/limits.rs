use crate::scripted::{Endpoint, requesting};
use crate::{Bench, HOUR, NOON, column, example, items, model};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

async fn fate(bench: &Bench, sentence: &str) -> String {
    let act = &bench.say(sentence).await["acts"][0];
    format!("{} {}", act["status"].as_str().unwrap(), act["reason"].as_str().unwrap_or_default()).trim().into()
}

#[tokio::test]
async fn a_value_outside_its_range_is_refused_and_recorded() {
    let bench = Bench::new(&example(""));
    assert_eq!(fate(&bench, "set the thermostat to 28").await, "dry_run");
    assert_eq!(
        fate(&bench, "set the thermostat to 28.01").await,
        "refused temperature must be from 16 to 28, not 28.01"
    );
    assert_eq!(bench.status().await["acts"][0]["params"], json!({"temperature": 28.01}));
    assert_eq!(fate(&bench, "unlock the front door").await, "refused it is forbidden");
    let unlisted = Bench::new("[[agent]]\nname = 'a'\ngpio = [{action = 'heater plug', pin = 4}]\n[agent.home]");
    assert_eq!(fate(&unlisted, "heater plug on").await, "refused it is forbidden");
}

#[tokio::test]
async fn quiet_hours_follow_the_homes_clock() {
    // New York is five hours behind in early March.
    let bench = Bench::new(&example("").replace("'UTC'", "'America/New_York'"));
    for (second, wanted) in
        [(15 * HOUR - 1, "dry_run"), (15 * HOUR, "awaiting"), (24 * HOUR - 1, "awaiting"), (24 * HOUR, "dry_run")]
    {
        assert!(fate(bench.at(NOON + second), "desk lamp on").await.starts_with(wanted), "{second}");
    }
    assert_eq!(fate(bench.at(NOON + 16 * HOUR), "kitchen light on").await, "dry_run");
    assert_eq!(fate(&bench, "open the garden tap").await, "refused it is forbidden in quiet hours");
    assert_eq!(fate(&bench, "close the garden tap").await, "dry_run");
    let latest = async |text| bench.say(text).await["task"]["common_params"]["latest"].as_u64();
    assert_eq!((latest("kitchen light off").await, latest("close the garden tap").await), (Some(300), None));
    let misspelt = crate::read(&example("").replace("safe = { state", "safe = { stat"));
    assert!(misspelt.is_err_and(|cause| cause.contains("`safe`: it has no parameter")));
}

#[tokio::test]
async fn a_rate_counts_runs_in_a_sliding_window() {
    let bench = Bench::new(&example(""));
    for minute in 0..6 {
        assert_eq!(fate(bench.at(NOON + minute * 60), "office fan on").await, "dry_run");
    }
    for second in [HOUR - 1, -600] {
        assert_eq!(
            fate(bench.at(NOON + second), "office fan on").await,
            "refused it has reached its limit of 6 runs in 3600 s"
        );
    }
    assert!(fate(bench.at(12 * HOUR), "office fan on").await.contains("clock has not been set"));
    assert_eq!(fate(bench.at(NOON + HOUR), "office fan on").await, "dry_run");
    assert!(fate(&bench, "office fan on").await.starts_with("refused"));
}

#[tokio::test]
async fn an_approval_is_used_once_expires_and_lifts_no_limit() {
    let bench = Bench::new(&example(""));
    let ask = async |second| bench.at(NOON + second).say("open the garden tap").await["acts"][0]["id"].clone();
    let decide =
        async |second, call: &str, id: &Value| bench.at(NOON + second).call(json!({"call": call, "id": id})).await;
    let id = ask(0).await;
    assert_eq!(ask(1).await, id);
    assert_eq!(decide(2, "approve", &json!("")).await["success"], false);
    assert_eq!(decide(899, "approve", &id).await["act"]["status"], "dry_run");
    assert_eq!(decide(899, "approve", &id).await["success"], false);
    assert_eq!(decide(1900, "approve", &ask(1000).await).await["success"], false);
    assert_eq!(decide(2001, "deny", &ask(2000).await).await["success"], true);
    let late = decide(10 * HOUR + 1, "approve", &ask(10 * HOUR - 1).await).await;
    assert_eq!(late["act"]["reason"], "it is forbidden in quiet hours");
    assert_eq!(column(&bench.status().await["acts"], "status"), ["refused", "denied", "expired", "dry_run"]);
}

fn request() -> impl Strategy<Value = (String, Value)> {
    let value = prop_oneof![
        (10.0..34.0).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "on|off|ON|toggle|22|1e9".prop_map(Value::from),
        Just(json!([22])),
        Just(json!({"value": 99})),
        Just(Value::Null),
    ];
    let params =
        prop::collection::btree_map("state|temperature|Temperature|level|duration|override_conflicts", value, 0..3);
    let names = "thermostat|Thermostat|office-fan|office-light|garden-tap|front-door|set-fact|seq";
    prop_oneof![
        (names, params.prop_map(|it| json!(it))),
        ("thermostat", (0.0..44.0).prop_map(|it: f64| json!({"temperature": it}))),
        ("office-fan|office-fan|garden-tap|front-door", Just(json!({"state": "on"}))),
        ("office-light", (-1.0..2.0).prop_map(|it: f64| json!({"level": it}))),
    ]
}

/// The example's limits, said again without the gate.
fn is_allowed(act: &Value, hour: i64) -> bool {
    let params = act["params"].as_object().unwrap();
    let within = |name: &str, min: f64, max: f64| {
        params.get(name).and_then(Value::as_f64).is_some_and(|it| min <= it && it <= max)
    };
    params.len() == 1
        && match act["function"].as_str().unwrap() {
            "thermostat" => within("temperature", 16.0, 28.0),
            "office-light" => within("level", 0.0, 1.0) && (7..22).contains(&hour),
            "office-fan" => params.get("state").is_some_and(|it| it == "on" || it == "off"),
            "garden-tap" => params.get("state").is_some_and(|it| it == "off"),
            _ => false,
        }
}

#[test]
fn no_reply_passes_a_limit() {
    let (reply, runtime) = (Arc::new(Mutex::new(requesting(&[]))), tokio::runtime::Runtime::new().unwrap());
    let (next, counts) = (reply.clone(), Mutex::new([0, 0]));
    let endpoint = Endpoint::start(move |_| next.lock().unwrap().clone());
    let file = example(&model(&endpoint.url, "")).replace("quiet_hours", "rounds = 1\nquiet_hours");
    let config = Config { cases: 24, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let replies = prop::collection::vec((any::<bool>(), prop::collection::vec(request(), 1..10)), 8);
    let outcome = TestRunner::new(config).run(&(0..24i64, replies), |(hour, replies)| {
        let (bench, mut fan_runs) = (Bench::new(&file), 0);
        bench.at(NOON + (hour - 12) * HOUR);
        for (is_spoken, requests) in replies {
            *reply.lock().unwrap() =
                requesting(&requests.iter().map(|(name, params)| (&**name, params.clone())).collect::<Vec<_>>());
            let acts = match is_spoken {
                true => runtime.block_on(bench.say("do your worst"))["acts"].clone(),
                false => runtime.block_on(bench.council())["executed_functions"].clone(),
            };
            for act in items(&acts).iter().filter(|act| !is_spoken || act["status"] == "dry_run") {
                prop_assert!(is_allowed(act, hour), "{act}");
                let was_asked =
                    |params: &Value| act["params"].as_object().unwrap().iter().all(|(key, it)| params[key] == *it);
                prop_assert!(requests.iter().any(|(_, params)| was_asked(params)), "changed on its way: {act}");
                fan_runs += usize::from(act["function"] == "office-fan");
                counts.lock().unwrap()[0] += 1;
            }
        }
        prop_assert!(fan_runs <= 6);
        counts.lock().unwrap()[1] += usize::from(fan_runs == 6);
        Ok(())
    });
    outcome.unwrap();
    let [ran, at_the_rate] = *counts.lock().unwrap();
    assert!(ran > 100 && at_the_rate > 0, "the cases must reach the limits: {ran} ran, {at_the_rate} at the rate");
}
