//! Triggers that hold through faults, with played devices and the real programs; and the manual's recipes.

use agent_tk_integration_tests::{Process, Relay, Relays, Signal, Site, Year, until};
use serde_json::{Value, json};

const FROST: &str = "[[agent.network.trigger]]
name = 'frost'
when = {subject = 'air', relation = 'temperature', below = 2}
until = {subject = 'air', relation = 'temperature', above = 4}
keep = {name = 'heater', params = {state = 'on'}}
";
const PIN: &str = "[[agent.gpio]]\naction = 'heater'\npin = 17\n";
const TELL: &str = "[[agent.command]]\naction = 'tell'\nrun = ['sh', '-c', 'cat >> told; echo >> told']\n";

fn air(more: &str) -> String {
    format!(
        "[[agent.sensor]]\nname = 'air'\nkind = 'zigbee2mqtt'\ntopic = 'z/air'\nreadings = ['temperature']\n{more}\n"
    )
}

fn switch(name: &str, state: &str) -> Value {
    json!({"name": name, "params": {"state": state}})
}

struct House {
    site: Site,
    relays: Relays,
    fleet: String,
    agent: Process,
    _server: Process,
}

impl House {
    async fn with(tables: &[&str]) -> Self {
        let head = format!("[[agent]]\nname = 'house'\nnotify = {{action = 'tell'}}\n{TELL}");
        Self::of(head + &tables.concat()).await
    }

    async fn of(fleet: String) -> Self {
        let site = crate::site().await;
        let (_server, relays) = (site.server(&[]).await, Relays::on(&site.broker()).await);
        Self { agent: Self::run(&site, &fleet).await, site, relays, fleet, _server }
    }

    /// Pins are simulated.
    async fn run(site: &Site, fleet: &str) -> Process {
        let mut command = site.fleet_command("house", fleet);
        let agent = Process::spawn(
            command.args(fleet.contains("gpio").then_some(["--simulate", "--real", "tell"]).into_iter().flatten()),
        );
        agent.logs("running ").await;
        until("the automations", async || site.cli(&["why"]).await.code, |code| *code == Some(0)).await;
        site.online(&["house"]).await;
        agent
    }

    async fn crash(&mut self) {
        self.agent.kill();
        self.agent = Self::run(&self.site, &self.fleet).await;
    }

    async fn fact(&self, subject: &str) -> Value {
        let outcome = self.site.cli(&["readings", subject, "--json", "--agent", "house"]).await;
        serde_json::from_str::<Value>(&outcome.stdout).unwrap_or_default()["readings"][0].clone()
    }

    async fn shows(&self, subject: &str, value: Value) {
        let is_so = |it: &Value| it["value"] == value && it["stale"].is_null();
        until(&format!("{subject} to be {value}"), async || self.fact(subject).await, is_so).await;
    }

    /// Has a sensor report, and waits until the agent has heard.
    async fn reads(&self, sensor: &str, quantity: &str, value: impl Into<Value>) {
        let value = value.into();
        let say = async || {
            self.relays.say(sensor, &json!({quantity: value}).to_string());
            self.fact(sensor).await["value"].clone()
        };
        until("the reading", say, |it| *it == value || it.as_f64().is_some_and(|it| Some(it) == value.as_f64())).await;
    }

    async fn why(&self, name: &str) -> Value {
        let outcome = self.site.cli(&["why", name, "--json", "--agent", "house"]).await;
        outcome.expect(0, &[]).json()["automations"][0].clone()
    }

    async fn is(&self, name: &str, state: &str) -> Value {
        until(&format!("{name} to be {state}"), async || self.why(name).await, |it| it["state"] == state).await
    }

    async fn has_fired(&self, name: &str, state: &str) -> Value {
        let is_so = |it: &Value| it["firings"][0]["state"] == state;
        until(&format!("a firing of {name} that is {state}"), async || self.why(name).await, is_so).await
    }

    async fn tells(&self, words: &[&str]) {
        let has_all = |line: &String| words.iter().all(|word| line.contains(word));
        until(&format!("a notice of {words:?}"), async || self.site.lines("told"), |lines| lines.iter().any(has_all))
            .await;
    }
}

#[tokio::test]
async fn a_keep_outlasts_an_offline_device_a_hand_and_a_crash() {
    let mut house = House::with(&[&Relays::table("heater", "timeout = '2s'"), &air(""), FROST]).await;
    house.relays.bridge(true);
    house.reads("air", "temperature", 1).await;
    house.relays.are("heater").await;
    let why = house.has_fired("frost", "succeeded").await;
    assert_eq!(
        (&why["state"], &why["conditions"][0]["holds"], &why["trouble"]),
        (&json!("keeping"), &json!(true), &json!(false))
    );
    let mission = house.site.status(why["firings"][0]["mission"].as_str().unwrap()).await;
    assert_eq!(mission["origin"], json!({"kind": "trigger", "name": "frost"}));

    house.reads("air", "temperature", 3).await;
    house.relays.turn("heater", false);
    house.relays.are("heater").await;
    // Between the thresholds, and with no word from the sensor, only what was stored can switch it on again.
    house.agent.kill();
    house.relays.turn("heater", false);
    house.crash().await;
    house.relays.are("heater").await;

    house.relays.deafen(true);
    house.reads("air", "temperature", 30).await;
    house.tells(&["The trigger frost failed", "owed"]).await;
    house.relays.deafen(false);
    house.relays.are("").await;

    house.relays.deafen(true);
    house.reads("air", "temperature", 0).await;
    until("a second try", async || house.why("frost").await, |it| it["firings"][1]["what"] == "heater state on").await;
    house.relays.deafen(false);
    house.has_fired("frost", "succeeded").await;
    house.relays.are("heater").await;
    house.agent.terminate().await.expect(0, &[]);
    house.relays.are("").await;
}

#[tokio::test]
async fn a_dead_sensor_makes_a_keep_safe_unless_it_holds_and_a_person_is_told() {
    let holding = FROST.replace("frost", "guard").replace("heater", "cable") + "on_stale = 'hold'\n";
    let pattern = "[[agent.network.trigger]]\nname = 'null'\nwhen = 'air => nrel_temperature: [^\"json: null\"];;'\ntask = {name = 'noop'}\n";
    let tables =
        [Relays::table("heater", ""), Relays::table("cable", ""), air("availability = ['z/air/availability']")];
    let mut house = House::with(&[&tables.concat(), FROST, &holding, pattern]).await;
    house.reads("air", "temperature", 1).await;
    house.relays.are("cable heater").await;
    house.relays.say("air/availability", "offline");
    house.relays.are("cable").await;
    house.tells(&["air temperature", "stale", "offline"]).await;
    assert!(house.is("frost", "stale").await["conditions"][0]["stale"].to_string().contains("offline"));
    assert_eq!(house.why("null").await["firings"], json!([]));

    house.relays.say("air/availability", "online");
    house.reads("air", "temperature", 0).await;
    house.relays.are("cable heater").await;
    // The stored value is then past its `stale_after`, or soon is.
    house.fleet = house.fleet.replace("availability = ['z/air/availability']", "stale_after = '1s'");
    house.crash().await;
    let is_silent = |it: &Value| it["summary"].to_string().contains("has sent no temperature");
    until("its silence to tell", async || house.why("frost").await, is_silent).await;
    house.relays.are("cable").await;
}

#[tokio::test]
async fn off_and_max_on_suspend_a_keep_until_when_is_true_anew() {
    let short = FROST.replace("frost", "short").replace("heater", "cable");
    let tables = [Relays::table("heater", ""), Relays::table("cable", "max_on = '1s'"), air("")];
    let mut house = House::with(&[&tables.concat(), FROST, &short]).await;
    house.reads("air", "temperature", 1).await;
    house.tells(&["short is suspended", "max_on"]).await;
    house.relays.are("heater").await;
    assert_eq!(house.site.finish(switch("heater", "off")).await["state"], "succeeded");
    house.tells(&["frost is suspended"]).await;
    house.crash().await;
    house.reads("air", "temperature", 0).await;
    house.is("frost", "suspended").await;
    let ons = |name| house.relays.commands(name).iter().filter(|it| it.1["state"] == "ON").count();
    assert_eq!(ons("heater"), 1);

    house.reads("air", "temperature", 3).await;
    house.reads("air", "temperature", 1).await;
    until(
        "both to go on",
        async || house.relays.history(),
        |all| all.iter().rev().take(3).any(|it| it.contains("cable")),
    )
    .await;
    house.relays.are("heater").await;
}

#[tokio::test]
async fn the_safe_state_wins_between_keeps_and_an_interlock_binds_them() {
    let guard =
        "[[agent.network.trigger]]\nname = 'cold-snap'\nwhen = {subject = 'air', relation = 'temperature', below = -10}
        keep = {name = 'heater', params = {state = 'off'}}\n[[agent.interlock]]\nat_most_one = ['heater', 'vent']\n";
    let house = House::with(&[&Relays::table("heater", ""), &Relays::table("vent", ""), &air(""), FROST, guard]).await;
    house.site.cli(&["check", "house.toml"]).await.expect(0, &["warning: line", "frost keeps heater in another state"]);
    assert_eq!(house.site.finish(switch("vent", "on")).await["state"], "succeeded");
    house.reads("air", "temperature", 1).await;
    house.tells(&["frost failed", "vent is on"]).await;
    house.site.finish(switch("vent", "off")).await;
    house.relays.are("heater").await;
    assert_eq!(house.relays.history(), ["vent", "", "heater"]);

    house.reads("air", "temperature", -20).await;
    house.relays.are("").await;
    assert!(house.is("frost", "waiting").await["summary"].to_string().contains("cold-snap"));
    house.relays.turn("heater", true);
    house.relays.are("").await;
    house.reads("air", "temperature", -5).await;
    house.relays.are("heater").await;
}

#[tokio::test]
async fn a_reload_disturbs_no_keep_that_it_leaves_and_ends_one_that_it_removes() {
    let other = FROST.replace("frost", "pipes").replace("heater", "cable");
    let tables = [Relays::table("heater", ""), Relays::table("cable", ""), air("")];
    let mut house = House::with(&[&tables.concat(), FROST, &other]).await;
    house.reads("air", "temperature", 1).await;
    house.relays.are("cable heater").await;
    house.reads("air", "temperature", 3).await;
    house.site.write("house.toml", house.fleet.replace(&other, ""));
    house.agent.signal(Signal::HUP);
    house.relays.are("heater").await;
    house.is("frost", "keeping").await;
    assert_eq!(house.relays.commands("heater").len(), 1);
}

const PATTERN: &str = "[[agent.network.trigger]]\nname = 'frost'\nwhen = 'air => nrel_temperature: _t;;'
    where = {_t = {below = 2}}\ntask = {name = 'seq', children = [
        {name = 'heater', params = {state = 'on'}}, {name = 'tell', params = {text = 'Frost at _t degrees'}}]}\n";

#[tokio::test]
async fn a_restart_puts_back_the_pin_of_a_match_that_holds_and_repeats_nothing_else() {
    let mut house = House::with(&[PIN, &air(""), PATTERN]).await;
    house.reads("air", "temperature", 1).await;
    house.has_fired("frost", "succeeded").await;
    house.agent.terminate().await.expect(0, &[]);
    house.agent = House::run(&house.site, &house.fleet).await;
    house.reads("air", "temperature", -4).await;
    house.shows("heater", json!("on")).await;
    house.has_fired("frost", "succeeded").await;
    assert_eq!(house.site.lines("told").iter().filter(|line| line.contains("Frost at 1")).count(), 1);

    // Whoever has switched it off since has the last word.
    house.site.finish(switch("heater", "off")).await;
    house.crash().await;
    house.reads("air", "temperature", -5).await;
    house.site.finish(json!({"name": "wait", "params": {"duration": 2}})).await;
    assert_eq!(house.why("frost").await["firings"].as_array().unwrap().len(), 2);
    house.shows("heater", json!("off")).await;
}

#[tokio::test]
async fn a_firing_that_a_device_missed_is_made_good_and_a_person_is_told() {
    let leak = "[[agent.network.trigger]]\nname = 'hot'\nwhen = 'air => nrel_temperature: _t;;'\nwhere = {_t = {above = 25}}
        task = {name = 'seq', children = [{name = 'heater', params = {state = 'off'}}, {name = 'tell', params = {text = 'Hot'}}]}\n";
    let house = House::with(&[&Relays::table("heater", "timeout = '1s'"), &air(""), PATTERN, leak]).await;
    house.relays.deafen(true);
    house.reads("air", "temperature", 1).await;
    house.tells(&["The trigger frost failed"]).await;
    house.relays.deafen(false);
    house.relays.are("heater").await;
    house.tells(&["Frost at 1"]).await;

    house.relays.deafen(true);
    house.reads("air", "temperature", 30).await;
    house.tells(&["The trigger hot failed", "owed"]).await;
    house.relays.deafen(false);
    house.relays.are("").await;
}

#[tokio::test]
async fn an_agent_does_its_own_work_without_the_broker_and_that_of_others_once_it_is_back() {
    let site = crate::site().await;
    let _server = site.server(&[]).await;
    let _other = site.fleet("other", &format!("[[agent]]\nname = 'other'\n{}", TELL.replace("tell", "far"))).await;
    let link = Relay::to(site.address()).await;
    link.cut();
    let trigger = |name: &str| {
        let task = format!("{{name = '{name}', params = {{text = '{name}'}}}}");
        format!(
            "[[agent.network.trigger]]\nname = '{name}'\nwhen = {{subject = 'door', equals = 'open'}}\ntask = {task}\n"
        )
    };
    let fleet =
        format!("[[agent]]\nname = 'house'\nfacts = {{door = 'open'}}\n{TELL}{}{}", trigger("far"), trigger("tell"));
    let house = Process::spawn(site.fleet_command("house", &fleet).env("AGENT_TK_BROKER", link.broker().to_string()));
    let told = async || site.lines("told").concat();
    until("its own action", told, |told| told.contains("tell")).await;
    house.logs("The trigger far failed").await;
    link.mend();
    until("the other's action", told, |told| told.contains("far")).await;
    assert_eq!(told().await.matches("tell").count(), 1);
}

#[tokio::test]
async fn check_names_each_slip_with_its_line() {
    let site = crate::site().await;
    let head = format!("[[agent]]\nname = 'house'\n{PIN}{TELL}{}", air(""));
    let check = async |trigger: String, code, line: usize, words: &str| {
        site.write("house.toml", format!("{head}{trigger}"));
        let (outcome, line) =
            (site.cli(&["check", "house.toml"]).await.expect(code, &[words]), head.lines().count() + line);
        let said = outcome.stdout.clone() + &outcome.stderr;
        assert!(
            said.contains(&format!("house.toml:{line}")) || said.contains(&format!("line {line}")),
            "{line}: {said}"
        );
    };
    for (trigger, right, wrong, code, line, words) in [
        (FROST, "when = {subject = 'air'", "when = {subject = 'aor'", 2, 3, "`aor`; did you mean `air`?"),
        (FROST, "'temperature', above", "'temprature', above", 2, 4, "did you mean `temperature`?"),
        (FROST, "relation = 'temperature', above", "above", 2, 4, "only temperature"),
        (FROST, "when = {subject = 'air'", "when = {subject = 'cellar'", 0, 3, "cellar temperature"),
        (FROST, "'temperature', above", "'temperature', below", 2, 4, "can never start"),
        (FROST, "'heater'", "'heeter'", 2, 5, "did you mean `heater`?"),
        (FROST, "'heater'", "'tell'", 2, 5, "no safe state"),
        (FROST, "'on'", "'onn'", 2, 5, "onn"),
        (FROST, "'on'", "'on', duration = 5", 2, 1, "`keep` has no `duration`"),
        (FROST, "below", "belov", 2, 1, "below"),
        (PATTERN, "'air =>", "'aor =>", 2, 3, "did you mean `air`?"),
        (PATTERN, "'air => nrel_temperature", "'_it => nrel_temprature", 2, 3, "did you mean `temperature`?"),
        (PATTERN, "'heater'", "'heeter'", 2, 6, "did you mean `heater`?"),
        (PATTERN, "'heater'", "'sauna'", 0, 6, "no agent of this file has the action `sauna`"),
        (PATTERN, "below = 2", "stale = true", 2, 1, "write `when` as a condition"),
        (PATTERN, "where", "for = '5m'\nwhere", 2, 1, "need a `when` of conditions"),
    ] {
        check(trigger.replace(right, wrong), code, line, words).await;
    }
    let pulse = |params| {
        format!(
            "[[agent.network.schedule]]\nname = 's'\nevery = '1h'\ntask = {{name = 'heater', params = {{{params}}}}}\n"
        )
    };
    check(pulse("state = 'on', duraton = '1m'"), 2, 4, "duraton").await;
    check(pulse("state = 'on', duration = '1 moment'"), 2, 4, "moment").await;
    let second = FROST.replace("below", "belov");
    check(format!("{}\n{second}", FROST.trim_end()), 2, FROST.trim_end().lines().count() + 1, "below").await;
}

/// The manual's house and its recipes, with minutes as seconds.
fn recipes() -> String {
    let page = include_str!("../../../docs/automations.md").split_once("## Recipes").unwrap().1;
    let blocks = Vec::from_iter(page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()));
    assert!(blocks.len() == 7 && blocks[1..].iter().all(|block| block.lines().count() <= 12));
    let fleet = blocks.concat().replace(r#"["logger"]"#, r#"["sh", "-c", "cat >> told; echo >> told"]"#);
    fleet.replace("\"5m\"", "\"1s\"").replace("\"10m\"", "\"1s\"").replace("\"15m\"", "\"1s\"")
}

#[tokio::test]
async fn the_recipes_do_what_the_manual_says() {
    let house = House::of(recipes()).await;
    assert!(!house.site.cli(&["check", "house.toml"]).await.expect(0, &[]).stdout.contains("warning"));
    house.reads("hall", "occupancy", true).await;
    house.relays.are("lamp").await;
    house.reads("hall", "occupancy", false).await;
    house.relays.are("").await;
    let commands = house.relays.commands("lamp");
    assert!((commands[1].0 - commands[0].0).as_secs_f64() >= 1.0);

    house.reads("window", "contact", true).await;
    house.reads("room", "temperature", 19).await;
    house.relays.are("boiler").await;
    house.reads("window", "contact", false).await;
    house.relays.are("").await;

    house.relays.turn("mains", true);
    house.reads("floor", "water_leak", true).await;
    house.relays.are("").await;
    house.tells(&["Water on the floor"]).await;

    house.reads("hall", "occupancy", true).await;
    house.relays.are("lamp").await;
    assert_eq!(house.site.finish(json!({"name": "good-night"})).await["state"], "succeeded");
    house.relays.are("").await;
    house.is("hall-light", "suspended").await;

    assert!(house.is("irrigate", "scheduled").await["summary"].to_string().contains("sunrise"));
    house.relays.say("room/availability", "offline");
    house.tells(&["The thermometer is silent; it last said 19"]).await;
}

#[tokio::test]
async fn the_irrigation_recipe_waters_unless_it_has_rained() {
    let house = House::of(recipes().replace(r#"at = "sunrise""#, r#"every = "2s""#)).await;
    house.tells(&["The schedule irrigate failed", "garden rain"]).await;
    house.reads("garden", "rain", 0).await;
    until("a watering", async || house.relays.history(), |all| all.len() >= 2).await;
    house.reads("garden", "rain", 5).await;
    let rained = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let has_run_since = |time: f64| {
        move |it: &Value| it["firings"][0]["at"].as_f64() > Some(time) && it["firings"][0]["state"] == "succeeded"
    };
    let first = until("a run", async || house.why("irrigate").await, has_run_since(rained)).await;
    let waterings = house.relays.history();
    until("another", async || house.why("irrigate").await, has_run_since(first["firings"][0]["at"].as_f64().unwrap()))
        .await;
    assert_eq!(house.relays.history(), waterings);
}

#[test]
fn a_played_house_is_never_wrong_for_long_unless_its_restarts_forget() {
    let year = Year::play(1, 3, false);
    assert!(year.worst.0 <= 30 && year.faults > 10 && year.losses > 0 && year.switchings > 100, "{year:?}");
    assert!(Year::play(1, 3, true).worst.0 > 30);
}
