//! `agent-tk kb` and `[agent.network]`, with real processes.

use agent_tk_integration_tests::{Process, Site, until};
use serde_json::{Value, json};

on_both_brokers!(the_cottage_does_what_its_page_says);

async fn kb(site: &Site, arguments: &[&str]) -> String {
    site.cli(&[&["kb"], arguments].concat()).await.expect(0, &[]).stdout
}

/// Waits for a match on a running agent, and returns all rows.
async fn finds(site: &Site, agent: &str, pattern: &str) -> Value {
    let ask = async || {
        let outcome = site.cli(&["kb", "query", pattern, "--json", "--agent", agent]).await;
        serde_json::from_str(&outcome.stdout).unwrap_or_default()
    };
    until(pattern, ask, |rows: &Value| rows.get(0).is_some()).await
}

async fn the_cottage_does_what_its_page_says(site: Site) {
    let _server = site.server(&[]).await;
    let fleet = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/cottage/fleet.toml");
    let _fleet = Process::spawn(&mut site.cli_command(&["run", fleet, "--simulate", "--data-dir", "data"]));
    finds(&site, "cottage", "lamp => nrel_part_of: cottage").await;
    let watch = Process::spawn(&mut site.cli_command(&["kb", "watch", "device_enabled -> _x"]));

    kb(&site, &["add", "device_enabled -> lamp; tap;;"]).await;
    finds(&site, "cottage", "lamp => nrel_state: [on];; tap => nrel_state: [on]").await;
    until("the watch", async || watch.printed(), |text| text.contains("+ _x=tap")).await;
    kb(&site, &["erase", "device_enabled -> tap;;"]).await;
    finds(&site, "cottage", "lamp => nrel_state: [on];; tap => nrel_state: [off]").await;
    until("the watch", async || watch.printed(), |text| text.contains("- _x=tap")).await;

    assert!(kb(&site, &["schedules"]).await.contains("22:00:00"));
    kb(
        &site,
        &["schedule", "soon", "--after", "200ms", "--command", "command_remove_from_set", "device_enabled", "lamp"],
    )
    .await;
    finds(&site, "cottage", "lamp => nrel_state: [off]").await;
    assert!(kb(&site, &["why", "lamp => nrel_part_of: cottage"]).await.contains("  lamp => nrel_room: hall  (given)"));

    finds(&site, "cottage", "bed => nrel_moisture: [47]").await;
    let watered = "_r => nrel_origin: [trigger dry-soil]; => nrel_mission: _id";
    finds(&site, "cottage", &format!("{watered}; => nrel_result: ... (* <- sc_result_ok *)")).await;
    let missions = finds(&site, "cottage", watered).await;
    assert_eq!(missions.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_triggers_task_runs_once_across_crashes() {
    let site = crate::site().await;
    let _server = site.server(&[]).await;
    let water = "run = ['sh', '-c', 'echo >> watered; until [ -e enough ]; do sleep 0.05; done']";
    let _robot =
        site.fleet("robot", &format!("[[agent]]\nname = 'robot'\n[[agent.command]]\naction = 'water'\n{water}")).await;
    let toml = "[[agent]]\nname = 'home'\nfacts.bed.moisture = 20\n[agent.network]\ntrigger = [{ name = 'dry', \
        when = 'bed => nrel_moisture: _m', where._m.below = 30, task.name = 'water' }]";
    let mut home = site.fleet("home", toml).await;
    until("the watering", async || site.lines("watered"), |lines| !lines.is_empty()).await;
    let mission = finds(&site, "home", "command_in_progress -> _r;; _r => nrel_mission: _id").await;
    for _ in 0..2 {
        home.kill();
        home = site.fleet("home", toml).await;
        site.write("enough", "");
        finds(&site, "home", "_r => nrel_result: ... (* <- sc_result_ok *)").await;
        assert_eq!(finds(&site, "home", "command_delegate -> _r;; _r => nrel_mission: _id").await, mission);
    }
    assert_eq!(site.lines("watered").len(), 1);
}

#[tokio::test]
async fn a_fleet_file_brings_programs_and_files_and_takes_them_away() {
    let site = crate::site().await;
    let _server = site.server(&[]).await;
    let network = "[[agent]]\nname = 'home'\n[agent.network]\nload = ['home.scs']\n";
    let toml = format!(
        "{network}remote_changes = true
        trigger = [{{ name = 'new', when = 'guest -> _who', command = 'greet' }}]
        schedule = [{{ name = 'later', every = '1h', task.name = 'noop' }}]
        handler = [
            {{ command = 'greet', run = ['sh', '-c', 'cat >> greeted; echo \"door -> opened;;\"'] }},
            {{ command = 'hang', run = ['sleep', '600'], timeout = '100ms' }},
            {{ command = 'fail', run = ['sh', '-c', 'echo no milk >&2; exit 3'] }},
        ]"
    );
    site.write("home.scs", "guest -> `$(ann)`;; room -> [old];;");
    let mut home = site.fleet("home", &toml).await;
    finds(&site, "home", "door -> opened").await;
    assert_eq!(site.lines("greeted"), [json!({"arguments": [{"_who": "$(ann)"}], "command": "greet"}).to_string()]);
    site.cli(&["kb", "request", "hang"]).await.expect(1, &["killed after 100ms"]);
    site.cli(&["kb", "request", "fail"]).await.expect(1, &["no milk"]);
    site.cli(&["kb", "query", "a -> ;;"]).await.expect(2, &["line 1, column 6"]);
    site.write("more.scs", "room -> \"file://greeted\";;");
    kb(&site, &["load", "more.scs"]).await;
    home.terminate().await;

    site.write("home.scs", "room -> [new];;");
    let _home = site.fleet("home", network).await;
    let rooms = finds(&site, "home", "room -> _x").await;
    assert!(
        rooms[0]["_x"].to_string().contains("$(ann)") && rooms[1]["_x"] == "new" && rooms.get(2).is_none(),
        "{rooms}"
    );
    assert_eq!(
        kb(&site, &["query", "trigger -> _x"]).await + &kb(&site, &["schedules"]).await,
        "no match\nno schedules\n"
    );
    site.cli(&["kb", "add", "a -> b"]).await.expect(1, &["remote_changes"]);
}

#[tokio::test]
async fn a_home_runs_nothing_of_a_network_table_that_has_left_the_file() {
    let site = crate::site().await;
    let _server = site.server(&[]).await;
    let home = "[[agent]]\nname = 'home'\n[agent.home]\n";
    let network = "[agent.network]\nschedule = [{ name = 'often', every = '100ms', command = 'tick' }]
        trigger = [{ name = 'new', when = 'guest -> _who', command = 'greet' }]";
    let mut fleet = site.fleet("home", &format!("{home}{network}")).await;
    finds(&site, "home", "tick -> _r").await;
    fleet.terminate().await;
    let offline = async |arguments: &[&str]| kb(&site, &[arguments, &["--data-dir", "home"]].concat()).await;
    let ticks = offline(&["query", "tick -> _r"]).await;
    offline(&["add", "guest -> ann"]).await;
    site.write("own.yaml", "name: noop");
    offline(&["schedule", "own", "--after", "200ms", "--task", "own.yaml"]).await;

    let mut fleet = Process::spawn(site.fleet_command("home", home).env("AGENT_TK_LOG", "debug"));
    fleet.logs("schedule own: done").await;
    fleet.terminate().await;
    assert_eq!(offline(&["query", "tick -> _r"]).await, ticks);
    assert_eq!(offline(&["query", "greet -> _r"]).await, "no match\n");
    let _fleet = site.fleet("home", &format!("{home}{network}")).await;
    finds(&site, "home", "greet -> _r").await;
}

#[tokio::test]
async fn an_imported_request_that_was_in_progress_is_not_run_again() {
    let site = crate::site().await;
    let _server = site.server(&[]).await;
    let request = "q <- command_delegate; <- command_in_progress; -> rrel_1: [{name: noop}];
        => nrel_mission: [5eed0000-0000-4000-8000-000000000000]";
    kb(&site, &["add", request, "--data-dir", "home", "--agent", "home"]).await;
    let _fleet = site.fleet("home", "[[agent]]\nname = 'home'\n[agent.network]").await;
    let ended = finds(&site, "home", "q => nrel_result: ... (* => nrel_error: _e *)").await;
    assert!(ended[0]["_e"].to_string().contains("may or may not be done"), "{ended}");
}

#[tokio::test]
async fn a_data_folder_is_loaded_whole_or_not_at_all() {
    let site = crate::site().await;
    site.write("good.scs", "\u{feff}fruit -> apple; pineapple;;\r\napple => nrel_image: \"file://apple.png\";;\r\n");
    site.write("bad.scs", "fruit -> pear;;\nfruit -> ;;\n");
    let both = site.cli(&["kb", "load", "good.scs", "bad.scs", "--data-dir", "one"]).await;
    both.expect(2, &["bad.scs:2: expected an element", "2 | fruit -> ;;"]);
    site.cli(&["check", "bad.scs"]).await.expect(2, &["bad.scs:2"]);
    let fruit = async |folder| kb(&site, &["query", "fruit _-> _x;;", "--json", "--data-dir", folder]).await;
    site.cli(&["kb", "query", "fruit -> _x", "--data-dir", "one"]).await.expect(2, &["there is no data folder one"]);

    site.cli(&["kb", "load", "good.scs", "--data-dir", "one"])
        .await
        .expect(0, &["good.scs:2: there is no file apple.png"]);
    kb(&site, &["export", "all.scs", "--data-dir", "one"]).await;
    let exported = kb(&site, &["export", "copy.scs", "--json", "--data-dir", "one"]).await;
    assert_eq!(exported.parse::<Value>().unwrap(), json!({"success": true, "message": "", "file": "copy.scs"}));
    kb(&site, &["--data-dir", "two", "import", "all.scs"]).await;
    assert_eq!(fruit("two").await, "[{\"_x\":\"apple\"},{\"_x\":\"pineapple\"}]\n");
    assert_eq!(kb(&site, &["export", "--data-dir", "two"]).await.lines().collect::<Vec<_>>(), site.lines("all.scs"));
    kb(&site, &["add", "a -> b", "--data-dir", "two", "--agent", "other"]).await;
    site.cli(&["kb", "export", "--data-dir", "two"]).await.expect(2, &["--agent: default, other"]);
}
