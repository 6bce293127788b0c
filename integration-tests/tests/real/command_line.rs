//! What the commands print, and how they exit. Those that control missions are in `control`.

use crate::crew::*;
use agent_tk_integration_tests::{Process, Site, until};
use serde_json::{Value, json};

on_both_brokers!(delegate_and_look, watch_follows_missions);

async fn delegate_and_look(site: Site) {
    let _server = site.server(&["--offer-window", "2s"]).await;
    site.cli(&["agents"]).await.expect(0, &["no agents yet"]);
    site.cli(&["status"]).await.expect(0, &["no missions yet"]);
    let _agent = site.fleet("a", &worker("a")).await;
    site.write("good.yaml", "\u{feff}name: seq\r\nchildren:\r\n  - name: mark\r\n    label: \"first\\e[2J\"\r\n");
    site.write("breaks.json", leaf("break").to_string());
    site.write("odd.json", leaf("juggle").to_string());

    site.cli(&["delegate", "good.yaml", "--dry-run"]).await.expect(0, &["OFFER", "chosen"]);
    assert_eq!(site.cli(&["status", "--json"]).await.json()["total"], 0);
    let shown = site.cli(&["delegate", "good.yaml", "--wait"]).await.expect(0, &["succeeded on a"]);
    assert!(shown.stderr.contains("a: mark first") && !shown.stderr.contains("succeeded on a"), "{shown:?}");
    assert!(!(shown.stdout + &shown.stderr).contains('\u{1b}'));

    let id = fresh_id();
    let mut piped = site.cli_command(&["delegate", "-", "--wait", "--json", "--id", &id]);
    piped.stdin(std::fs::File::open(site.path("good.yaml")).unwrap());
    let record = Process::spawn(&mut piped).ended().await.expect(0, &[]).json();
    assert_eq!((&record["success"], &record["id"], &record["state"]), (&json!(true), &json!(id), &json!("succeeded")));
    site.cli(&["delegate", "good.yaml", "--id", &id]).await.expect(0, &["succeeded"]);
    assert_eq!(notes(&site, &id), ["a marked"]);

    refused(&site.cli(&["delegate", "breaks.json", "--wait", "--json"]).await.expect(1, &[]).json(), "tank is empty");
    site.cli(&["delegate", "odd.json"]).await.expect(1, &["rejected", "has no action juggle"]);
    site.cli(&["status"]).await.expect(0, &[&id[..8], "failed", "rejected"]);
    site.cli(&["status", "--limit", "1"]).await.expect(0, &["and 3 more"]);
    assert_eq!(
        site.cli(&["status", &id[..8], "--json"]).await.expect(0, &[]).json()["leaves"][0]["state"],
        "succeeded"
    );
    refused(&site.cli(&["status", &fresh_id(), "--json"]).await.expect(1, &[]).json(), "no mission");
    assert_eq!(column(&site.cli(&["agents", "--json"]).await.expect(0, &[]).json()["agents"], "name"), json!(["a"]));

    // With an id it may be a repeat of a mission that was in time, so the server is asked.
    site.write("old.yaml", "{name: mark, common_params: {deadline: 2001-01-01T00:00:00Z}}");
    site.cli(&["delegate", "old.yaml"]).await.expect(2, &["has already passed"]);
    site.cli(&["delegate", "old.yaml", "--id", &id]).await.expect(1, &["belongs to another task"]);
    site.cli(&["delegate", "old.yaml", "--id", &fresh_id()]).await.expect(1, &["has already passed"]);
}

async fn watch_follows_missions(site: Site) {
    let (mut server, _agent) = server_and_worker(&site).await;
    let all = Process::spawn(&mut site.cli_command(&["watch", "--json"]));
    let printed =
        until("an event", async || (site.finish(leaf("mark")).await, all.printed()).1, |it| it.contains('\n')).await;
    assert!(serde_json::from_str::<Value>(printed.lines().next().unwrap()).unwrap()["ended"].is_boolean());

    // It misses the mission's last event, and still ends.
    let id = site.accept(leaf("hold")).await;
    let mut one = Process::spawn(&mut site.cli_command(&["watch", &id[..8]]));
    one.logs("watching").await;
    noted(&site, &id, &["a started"]).await;
    one.signal(agent_tk_integration_tests::Signal::STOP);
    server.kill();
    release(&site, &id);
    let _server = site.server(&WINDOW).await;
    site.reaches(&id, "succeeded").await;
    one.signal(agent_tk_integration_tests::Signal::CONT);
    let shown = one.ended().await.expect(0, &["succeeded"]);
    assert!(shown.stdout.lines().all(|line| line.starts_with(&id[..8])), "{shown:?}");
}

#[tokio::test]
async fn wrong_usage_and_invalid_files_exit_with_2() {
    let site = crate::site().await;
    site.write("good.json", leaf("noop").to_string());
    site.write("bad.json", tree("seq", &["noop", "move-to"]).to_string());
    site.write("good.toml", worker("a"));
    site.write("bad.toml", "[[agent]]\nname = 'a'\npositon = { x = 0, y = 0 }");
    site.cli(&["check", "good.json"]).await.expect(0, &[]);
    assert_eq!(site.cli(&["check", "good.toml", "--json"]).await.expect(0, &[]).json()["success"], true);
    assert_eq!(site.cli(&["check", "bad.json", "--json"]).await.expect(2, &["/children/1"]).json()["success"], false);
    for (arguments, text) in [
        (&["delegate", "bad.json"][..], "/children/1"),
        (&["delegate", "missing.json"], "missing.json"),
        (&["run", "bad.toml"], "position"),
        (&["resolve", "0", "maybe"], "retry"),
        (&["agents", "--broker", &format!("http://{}", site.address())], "mqtt://"),
        (&["dance"], "dance"),
    ] {
        site.cli(arguments).await.expect(2, &[text]);
    }
    for (arguments, text) in [(["--lease", "soon"], "--lease"), (["--protect", "a/#/b"], "topic filter")] {
        Process::spawn(&mut site.server_command(&arguments)).ended().await.expect(2, &[text]);
    }
}

#[tokio::test]
async fn with_no_broker_or_no_server_a_command_says_what_to_start() {
    let site = crate::site().await;
    site.write("task.json", leaf("noop").to_string());
    for arguments in [&["agents"][..], &["status"], &["watch"], &["cancel", "0"], &["delegate", "task.json"]] {
        site.cli(arguments).await.expect(1, &["cannot reach", "start `agent-tk-delegation-server`"]);
    }
    let broker = agent_tk_delegation_server::broker::start_in_process().await.unwrap().to_string();
    let reply = site.cli(&["delegate", "task.json", "--json", "--broker", &broker]).await.expect(1, &[]).json();
    refused(&reply, "no delegation server answers");

    // An agent waits for its broker instead.
    let agent = Process::spawn(&mut site.fleet_command("a", &worker("a")));
    agent.logs("trying again").await;
    let _server = site.server(&[]).await;
    site.online(&["a"]).await;
    let second = Process::spawn(&mut site.server_command(&["--data-dir", "other"])).ended().await;
    second.expect(1, &["cannot listen", "--broker"]);
}

#[tokio::test]
async fn the_demo_finishes_its_mission() {
    let site = crate::site().await;
    let mut kept = Process::spawn(&mut site.cli_command(&["demo", "--keep"]));
    assert_eq!(site.cli(&["demo", "--json"]).await.expect(0, &["OFFER"]).json()["state"], "succeeded");
    let printed = until("its address", async || kept.printed(), |text| text.contains("agent-tk agents")).await;
    let broker = printed.split("AGENT_TK_BROKER=").nth(1).unwrap().lines().next().unwrap();
    site.cli(&["agents", "--broker", broker]).await.expect(0, &["uav-1"]);
    kept.terminate().await.expect(0, &[]);
}

#[tokio::test]
async fn each_fleet_file_has_its_own_data_beside_it() {
    let site = crate::site().await;
    for folder in ["yard", "barn"] {
        std::fs::create_dir(site.path(folder)).unwrap();
        site.write(&format!("{folder}/fleet.toml"), worker(folder));
    }
    let runs = [
        (&["run", "yard/fleet.toml"][..], "yard/agent-tk-data/fleet.fleet"),
        (&["run", "barn/fleet.toml"], "barn/agent-tk-data/fleet.fleet"),
        (&["run", "barn/fleet.toml", "--simulate"], "barn/agent-tk-data/fleet.simulated"),
    ];
    for (fleet, folder) in &runs.map(|(arguments, folder)| (Process::spawn(&mut site.cli_command(arguments)), folder)) {
        fleet.logs(&format!("data is kept in {folder}")).await;
        assert!(site.path(folder).join("format").exists());
    }
    let mut piped = site.cli_command(&["run", "-"]);
    piped.stdin(std::fs::File::open(site.path("yard/fleet.toml")).unwrap());
    Process::spawn(&mut piped).ended().await.expect(2, &["needs --data-dir"]);
}

#[tokio::test]
async fn a_full_disk_fails_a_command_and_a_file_name_need_not_be_unicode() {
    let site = crate::site().await;
    let name = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"caf\xe9.json");
    std::fs::write(site.path(name), leaf("noop").to_string()).unwrap();
    let mut check = site.cli_command(&["check"]);
    Process::spawn(check.arg(name)).ended().await.expect(0, &["a valid task"]);
    let full = check.stdout(std::fs::File::options().write(true).open("/dev/full").unwrap());
    assert_eq!(full.status().unwrap().code(), Some(1));
}

#[tokio::test]
async fn both_programs_have_completions_and_man_pages() {
    let site = crate::site().await;
    site.cli(&["completions", "bash"]).await.expect(0, &["complete -F", "--dry-run"]);
    site.cli(&["completions", "zsh", "--server"]).await.expect(0, &["#compdef agent-tk-delegation-server", "--lease"]);
    site.cli(&["manpages", "man/man1"]).await.expect(0, &[]);
    for (page, text) in [("agent-tk-kb-query", "PATTERN"), ("agent-tk-delegation-server", "lease")] {
        assert!(site.lines(&format!("man/man1/{page}.1")).concat().contains(text), "{page}");
    }
}

#[tokio::test]
async fn a_reader_that_has_gone_changes_no_status_and_no_file() {
    let site = crate::site().await;
    site.write("bad.json", "{");
    for (arguments, code) in [("check bad.json --json", 2), ("sim --duration 1s --report page.html", 0)] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = site.cli_command(&arguments.split(' ').collect::<Vec<_>>());
        assert_eq!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code(), Some(code));
    }
    assert!(site.path("page.html").exists());
}

#[tokio::test]
async fn a_plan_with_nowhere_to_go_is_refused_before_anything_runs() {
    let site = crate::site().await;
    site.write("task.yaml", "name: noop");
    site.cli(&["delegate", "task.yaml", "--geojson", "missing/plan.geojson"]).await.expect(2, &["folder that exists"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_closed_terminal_stops_a_program_in_order_except_under_nohup() {
    use rustix::process::Signal;
    let site = crate::site().await;
    for (wrapper, goes_on) in [(&["env", "--default-signal=HUP"][..], false), (&["nohup"], true)] {
        let (plain, mut command) = (site.server_command(&[]), site.command(wrapper[0]));
        let mut server = Process::spawn(command.args(&wrapper[1..]).arg(plain.get_program()).args(plain.get_args()));
        server.logs("taking tasks").await;
        server.signal(Signal::HUP);
        if goes_on {
            site.cli(&["agents"]).await.expect(0, &[]);
            server.signal(Signal::TERM);
        }
        server.ended().await.expect(0, &[]);
    }
}
