//! The observers on real recordings from offices, at the times of their schedules, with a council of three.

use crate::scripted::{Endpoint, requesting};
use crate::{Bench, DAY, HOUR, data, example, items, model};
use serde_json::Value;

struct Tally {
    /// The time of each observation that raised an alarm.
    alarms: Vec<i64>,
    calls: usize,
    days: f64,
}

fn second(text: &str) -> i64 {
    text.trim_matches('"').parse::<jiff::civil::DateTime>().unwrap().in_tz("UTC").unwrap().timestamp().as_second()
}

/// Each row's time and numbers, from the column `first` on.
fn rows(files: &[&str], first: usize) -> Vec<(i64, Vec<f64>)> {
    let text: Vec<String> = files.iter().map(|file| std::fs::read_to_string(data(file)).unwrap()).collect();
    let row = |line: &str| {
        let mut cells = line.split(',').skip(first);
        (second(cells.next().unwrap()), cells.map(|cell| cell.parse().unwrap()).collect())
    };
    text.iter().flat_map(|text| text.lines().skip(1)).map(row).collect()
}

async fn replay(rows: &[(i64, Vec<f64>)], quantities: &[(&str, &str)]) -> Tally {
    let endpoint = Endpoint::start(|_| requesting(&[]));
    // Without the example's fixed limit, so that only the statistics speak.
    let file = example(&model(&endpoint.url, "")).replace("above = 27", "above = 1e9");
    let (bench, mut alarms) = (Bench::new(&file), Vec::new());
    // A stretch of five minutes with no sample gives its observer nothing to judge, and is passed over.
    for batch in rows.chunk_by(|one, next| one.0 / 300 == next.0 / 300) {
        for (at, values) in batch {
            for ((quantity, unit), value) in quantities.iter().zip(values) {
                bench.at(*at).measure("recording", quantity, *value, unit).await;
            }
        }
        let tick = batch[0].0 / 300 * 300;
        let (day, is_morning) =
            (jiff::Timestamp::from_second(tick).unwrap().in_tz("UTC").unwrap(), tick % DAY == 8 * HOUR);
        let chains = [
            ("five-minutes", true),
            ("hourly", tick % HOUR == 0),
            ("daily", is_morning),
            ("weekly", is_morning && day.weekday() == jiff::civil::Weekday::Monday),
            ("monthly", is_morning && day.day() == 1),
            ("insights", is_morning),
            ("experiments", is_morning),
        ];
        for (chain, _) in chains.into_iter().filter(|(_, is_due)| *is_due) {
            let report = bench.at(tick + 299).observe(chain).await;
            if report.get("council").is_some() {
                println!("  {day} {chain}: {}", report["findings"][0]["text"]);
                alarms.push(tick);
            }
        }
    }
    let hours = rows.chunk_by(|one, next| one.0 / HOUR == next.0 / HOUR).count();
    // The first week only teaches, so it is left out of the days.
    Tally { alarms, calls: endpoint.asked().len(), days: hours as f64 / 24.0 - 7.0 }
}

impl Tally {
    fn report(&self, name: &str, false_alarms: usize) -> (f64, f64) {
        let (alarms, calls) = (false_alarms as f64 / self.days, self.calls as f64 / self.days);
        println!(
            "{name}: {:.0} days, {} alarms, {alarms:.2} false alarms a day, {calls:.2} model calls a day",
            self.days,
            self.alarms.len()
        );
        (alarms, calls)
    }
}

#[tokio::test]
#[ignore = "needs sensors/nab under AGENT_TK_HOME_DATA"]
async fn both_labelled_failures_of_the_numenta_recording_are_found() {
    let tally =
        replay(&rows(&["sensors/nab/ambient_temperature_system_failure.csv"], 0), &[("temperature", "°F")]).await;
    let labels: Value = serde_json::from_slice(&std::fs::read(data("sensors/nab/labels.json")).unwrap()).unwrap();
    let window = |it: &Value| second(it[0].as_str().unwrap())..=second(it[1].as_str().unwrap());
    let windows: Vec<_> = items(&labels["windows"]).iter().map(window).collect();
    let found = windows.iter().filter(|window| tally.alarms.iter().any(|at| window.contains(at))).count();
    println!("{found} of {} labelled failures found", windows.len());
    let outside = tally.alarms.iter().filter(|at| !windows.iter().any(|window| window.contains(at))).count();
    let (false_alarms, calls) = tally.report("nab", outside);
    assert!(found == windows.len() && false_alarms < 0.5 && calls < 3.0);
}

/// It has no labelled anomalies, so every alarm counts as false.
#[tokio::test]
#[ignore = "needs sensors/occupancy under AGENT_TK_HOME_DATA"]
async fn an_ordinary_office_raises_few_alarms() {
    let files =
        ["sensors/occupancy/datatest.txt", "sensors/occupancy/datatraining.txt", "sensors/occupancy/datatest2.txt"];
    let tally =
        replay(&rows(&files, 1), &[("temperature", "°C"), ("humidity", "%"), ("light", "lx"), ("co2", "ppm")]).await;
    let (false_alarms, calls) = tally.report("occupancy", tally.alarms.len());
    assert!(false_alarms < 2.0 && calls < 10.0);
}
