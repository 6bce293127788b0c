//! Memory and disk while many missions pass through one server.

use crate::load::{self, WINDOW, agents, flood, to_the_end};
use crate::report::Report;
use crate::usage::{disk_mb, resident_mb};
use agent_tk_integration_tests::{BrokerKind, Programs, Site};
use std::time::Instant;

const READINGS: u32 = 20;
/// Each measure, with how much it may grow and still count as level. A store's size swings with its compaction.
const MEASURES: [(&str, f64); 4] =
    [("server memory", 1.1), ("server disk", 1.25), ("agents' memory", 1.1), ("agents' disk", 1.25)];

pub async fn run(programs: &Programs, count: u32, report: &mut Report) {
    // For a million, this is the server's default.
    let kept = (count / 10).to_string();
    report.heading(format_args!("{count} noop missions on Mosquitto, 5 agents, with the last {kept} kept"));
    let site = Site::new(programs.clone(), BrokerKind::Mosquitto).await;
    let server = site.server(&["--max-ended", &kept]).await;
    let fleet = site.fleet("five", &agents("a", 5, "")).await;

    println!("  {:>10}{:>10}{}", "missions", "a second", MEASURES.map(|(name, _)| format!("{name:>17}")).concat());
    let (mut readings, mut finished, mut last, step) = (Vec::new(), 0, Instant::now(), count / READINGS);
    let read = |_: &serde_json::Value| {
        finished += 1;
        if finished % step == 0 {
            let rate = f64::from(step) / std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
            let [at_server, at_fleet] = ["server", "five"].map(|folder| disk_mb(&site.path(folder)));
            let reading = [resident_mb(server.id()), at_server, resident_mb(fleet.id()), at_fleet];
            println!("  {finished:>10}{rate:>10.0}{}", reading.map(|size| format!("{size:>14.1} MB")).concat());
            readings.push(reading);
        }
    };
    let faults = flood(&load::client(&site).await, &to_the_end("noop"), count, WINDOW, read).await;
    report.none_of("refused or unanswered", &faults);
    if !faults.is_empty() {
        return;
    }
    for (column, (name, allowed)) in MEASURES.into_iter().enumerate() {
        let (early, late) = peaks(&readings.iter().map(|reading| reading[column]).collect::<Vec<_>>());
        let figure = format!("{early:.1} MB, then {late:.1} MB");
        report.judge(
            &format!("{name}, peak of each half"),
            figure,
            format!("grows at most {allowed} x"),
            late <= early * allowed,
        );
    }
}

/// The greatest reading in the first half and in the second. Steady growth doubles it.
fn peaks(readings: &[f64]) -> (f64, f64) {
    let (early, late) = readings.split_at(readings.len() / 2);
    let peak = |half: &[f64]| half.iter().copied().fold(0.0, f64::max);
    (peak(early), peak(late))
}
