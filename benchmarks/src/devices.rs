//! What sensors cost an agent, and how soon an input starts a task. The pins and chips are the simulated ones.

use crate::report::Report;
use crate::usage::{anonymous_mb, disk_mb, processor_seconds, resident_mb};
use agent_tk::knowledge::{Change, Gauge, Period, Statement};
use agent_tk::{Agent, FactKey, Host, tst};
use agent_tk_integration_tests::{BrokerKind, PATIENCE, Process, Programs, Site, until};
use agent_tk_platform_adapters::{Board, Fleet};
use std::time::{Duration, Instant};

const SENSORS: usize = 20;
const IDLE: Duration = Duration::from_secs(60);
const EDGES: usize = 200;
const DAY: u32 = 24 * 60;

pub async fn run(programs: &Programs, report: &mut Report) {
    report.heading(format_args!("Devices: {SENSORS} simulated sensors, on Mosquitto"));
    let site = Site::new(programs.clone(), BrokerKind::Mosquitto).await;
    let _server = site.server(&[]).await;
    let idle = idle_agent(&site).await;
    let (began, before) = (Instant::now(), processor_seconds(idle.id()));
    // The idle agent is measured by its processor time, so the other two can run meanwhile.
    edges(&site, report).await;
    year(&site, report).await;
    tokio::time::sleep(IDLE.saturating_sub(began.elapsed())).await;
    let share = (processor_seconds(idle.id()) - before) / began.elapsed().as_secs_f64() * 100.0;
    let megabytes = resident_mb(idle.id());
    report.judge("memory of an idle agent", format!("{megabytes:.1} MB"), "under 15 MB", megabytes < 15.0);
    report.figure("of that, its data and not its code", format!("{:.1} MB", anonymous_mb(idle.id())));
    report.judge("its share of a core", format!("{share:.2}%"), "under 1%", share < 1.0);
}

/// Every kind of chip, each at its usual interval.
async fn idle_agent(site: &Site) -> Process {
    let kinds = ["bme280", "bme680", "sht4x", "bh1750", "tsl2591", "vl53l0x", "mh-z19b", "gps"];
    let sensors = kinds.iter().cycle().take(SENSORS).enumerate().map(|(number, kind)| {
        let place =
            if ["mh-z19b", "gps"].contains(kind) { format!("port = 'tty{number}'") } else { format!("bus = {number}") };
        format!("[[agent.sensor]]\nname = 's{number}'\nkind = '{kind}'\n{place}\n")
    });
    let fleet = format!("[[agent]]\nname = 'idle'\n{}", sensors.collect::<String>());
    let agent = Process::spawn(site.fleet_command("idle", &fleet).arg("--simulate"));
    site.online(&["idle"]).await;
    let readings = async || site.cli(&["readings", "--agent", "idle"]).await;
    until("every sensor's reading", readings, |it| it.code == Some(0) && !it.stdout.contains("stale")).await;
    agent
}

/// From the edge on an input to the level on an output, with the journal's sync between them.
async fn edges(site: &Site, report: &mut Report) {
    let fleet = "[[agent]]\nname = 'porch'\ninput = [{name = 'bell', pin = 5}]\ngpio = [{action = 'lamp', pin = 6}]";
    let (fleet, board) = (Fleet::parse(fleet, ".".as_ref()).expect("a valid fleet"), Board::simulated());
    let builder = fleet.agents(&board).expect("simulated pins").remove(0);
    let agent = builder.data_dir(site.path("porch")).connect(&site.broker()).await.expect("an agent");
    let mut delays = Vec::new();
    for _ in 0..EDGES {
        let pressed = tst::wait_for(tst::check("bell", "pressed").param("equals", true), PATIENCE);
        let lamp = |state| tst::action("lamp").param("state", state);
        let mission =
            agent.delegate(tst::seq([pressed, lamp("on"), tst::wait(Duration::from_millis(35)), lamp("off")]));
        let mission = mission.await.expect("an accepted mission");
        tokio::time::sleep(Duration::from_millis(40)).await;
        let pins = board.clone();
        let press = move || {
            let began = Instant::now();
            pins.simulate_input(5, false);
            while pins.simulated_output(6) != Some(1.0) && began.elapsed() < PATIENCE {
                std::thread::sleep(Duration::from_micros(20));
            }
            (began.elapsed(), pins.simulate_input(5, true)).0
        };
        delays.push(tokio::task::spawn_blocking(press).await.expect("a press").as_secs_f64() * 1000.0);
        mission.finished().await.expect("a finished mission");
    }
    agent.shut_down().await.expect("an orderly stop");
    delays.sort_by(f64::total_cmp);
    let (median, high) = (delays[EDGES / 2], delays[EDGES * 99 / 100 - 1]);
    let figure = format!("p50 {median:.1} ms, p99 {high:.1} ms");
    report.judge("from an input's edge to a waiting task's output", figure, "p99 within 10 ms", high <= 10.0);
}

/// A year at an agent's own pace is 105,000 syncs, so only the last week is stored every five minutes, and the rest daily.
async fn year(site: &Site, report: &mut Report) {
    let (folder, mut noise) = (site.path("year"), fastrand::Rng::with_seed(1));
    let host = Host::open(&folder).expect("a data folder");
    let agent = Agent::builder("year").host(&host).connect(&site.broker()).await.expect("an agent");
    let keys: Vec<FactKey> = (0..SENSORS).map(|number| FactKey::new(format!("s{number}"), "temperature")).collect();
    let (knowledge, mut largest) = (agent.knowledge(), 0.0_f64);
    for minute in 0..365 * DAY {
        let at = Some(f64::from(minute) * 60.0 + 1_767_225_600.0);
        let measure = |key| {
            Change::Measure(Statement::of(key, f64::from(noise.u16(1000..3000)) / 100.0), Gauge::new("°C", None), at)
        };
        knowledge.apply(keys.iter().map(measure).collect()).await.expect("stored readings");
        if (minute + 1) % if minute < 358 * DAY { DAY } else { 5 } == 0 {
            knowledge.flush().await.expect("stored readings");
            largest = largest.max(disk_mb(&folder));
        }
    }
    report.judge(
        "disk for a year of readings by the minute",
        format!("{largest:.1} MB at most"),
        "under 100 MB",
        largest < 100.0,
    );
    let (began, mut counted) = (Instant::now(), 0);
    for key in &keys {
        counted +=
            knowledge.summaries(key, Period::Day).await.expect("summaries").iter().map(|day| day.count).sum::<u64>();
    }
    report.figure("reading every day's summary", format!("{:.0} ms", began.elapsed().as_secs_f64() * 1000.0));
    let wanted = u64::from(365 * DAY) * SENSORS as u64;
    report.judge("readings that the summaries count", counted, wanted, counted == wanted);
    agent.shut_down().await.expect("an orderly stop");
}
