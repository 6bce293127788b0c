//! Times `agent-tk sim --fleet` on generated missions at the default effort, and fails if one misses its target.
//!
//! ```text
//! cargo bench -p agent-tk-cli --bench planning
//! ```

use anyhow::{Context, ensure};
use serde_json::{Map, Value, json};
use std::fs::{self, File};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

/// Places, agents, and the most seconds allowed.
const CASES: [(usize, usize, f64); 2] = [(200, 10, 2.0), (2000, 50, 20.0)];
const MAX_MEGABYTES: f64 = 200.0;

fn main() -> anyhow::Result<ExitCode> {
    let mut met = true;
    for (places, agents, allowed) in CASES {
        for scattered in [false, true] {
            let (seconds, megabytes, mission) = run(places, agents, scattered)?;
            let missed = seconds > allowed || megabytes.is_some_and(|peak| peak > MAX_MEGABYTES);
            println!(
                "{places} places, {agents} agents {}: {seconds:.2} s, {} MB, a mission of {mission:.0} s{}",
                if scattered { "scattered" } else { "at one depot" },
                megabytes.map_or("unknown".into(), |peak| format!("{peak:.0}")),
                if missed { format!(": MISSED {allowed} s and {MAX_MEGABYTES} MB") } else { String::new() },
            );
            met &= !missed;
        }
    }
    Ok(ExitCode::from(u8::from(!met)))
}

/// The wall time, the peak memory, and the virtual time of the mission.
fn run(places: usize, agents: usize, scattered: bool) -> anyhow::Result<(f64, Option<f64>, f64)> {
    let (folder, mut rng) = (tempfile::tempdir()?, fastrand::Rng::with_seed(1));
    let mut point = || (rng.f64() * 1000.0, rng.f64() * 1000.0);
    let visit: Map<_, _> = (0..places)
        .map(|index| (format!("p{index}"), point()))
        .map(|(k, (x, y))| (k, json!({"x": x, "y": y})))
        .collect();
    let agent = |index| {
        let (x, y) = if scattered { point() } else { (500.0, 500.0) };
        format!("[[agent]]\nname = 'v{index}'\nposition = {{ x = {x:?}, y = {y:?} }}\nvehicle.max_speed = 10.0\n")
    };
    let path = |name| folder.path().join(name);
    fs::write(path("fleet.toml"), (0..agents).map(agent).collect::<String>())?;
    fs::write(path("mission.json"), json!({"visit": visit, "return": true, "speed": "fast"}).to_string())?;

    let (began, mut peak) = (Instant::now(), None);
    let mut child = Command::new(std::env::var_os("CARGO_BIN_EXE_agent-tk").context("run this with `cargo bench`")?)
        .args(["sim", "--fleet", "fleet.toml", "--mission", "mission.json", "--json"])
        .current_dir(&folder)
        .stdout(File::create(path("record.json"))?)
        .spawn()?;
    while child.try_wait()?.is_none() {
        peak = peak_megabytes(child.id()).or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    let seconds = began.elapsed().as_secs_f64();
    let record: Value = serde_json::from_slice(&fs::read(path("record.json"))?)?;
    ensure!(record["success"] == true, "the mission ended as {}", record["state"]);
    Ok((seconds, peak, record["elapsed_s"].as_f64().context("the record has no time")?))
}

/// The most memory that a process has had resident. Only Linux tells.
fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}
