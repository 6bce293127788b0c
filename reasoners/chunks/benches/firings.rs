//! Firings a second of processor time, as facts and rules grow. It fails if a case misses its target.
//!
//! ```text
//! cargo bench -p agent-tk-chunks --bench firings
//! ```
//!
//! The rules count: each firing matches two buffers, updates the goal, recalls a fact and calls the host. The goal is
//! parsed anew for each count, and facts are stored in a shuffled order.

use agent_tk_chunks::{Effect, Engine, Problem, Settings};
use std::fmt::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// Facts, rules, and the least firings a second.
const CASES: [(usize, usize, f64); 5] =
    [(9, 3, 885e3), (1000, 3, 410e3), (100_000, 3, 205e3), (1000, 1000, 205e3), (100_000, 1000, 205e3)];

/// Three rules that count. All copies wait for the same types, and differ only in the value of `by`.
fn counter(by: usize) -> String {
    format!(
        "tally {{by {by}; phase new; at ?n}} =>
           tally {{phase going}}, step {{@module facts; @do get; from ?n}}, out {{@do show; value ?n}}
         tally {{by {by}; phase going; at ?n; until !?n}}, step {{@module facts; from ?n; to ?next}} =>
           tally {{at ?next}}, step {{@module facts; @do get; from ?next}}, out {{@do show; value ?next}}
         tally {{by {by}; phase going; at ?n; until ?n}} => tally {{phase over}}\n"
    )
}

fn engine(facts: usize, counters: usize) -> Result<Engine, Problem> {
    let (mut engine, mut numbers) = (Engine::new(Settings::default()), (1..=facts).collect::<Vec<_>>());
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    let facts: String = numbers.iter().map(|number| format!("step {{from {number}; to {}}}\n", number + 1)).collect();
    engine.load(&(facts + &(0..counters).map(counter).collect::<String>()).parse()?)?;
    Ok(engine)
}

/// The seconds for which this thread has run, so that other work on the machine does not count. It needs Linux.
fn processor_time() -> f64 {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").expect("Linux's /proc");
    statistics.split(' ').next().and_then(|it| it.parse::<f64>().ok()).expect("nanoseconds") / 1e9
}

/// Counts through all the facts again and again for a second. Like a logging host, it writes each call out as text.
fn rate(engine: &mut Engine, facts: usize, counters: usize) -> Result<f64, Problem> {
    let (start, used, mut firings, mut text) = (Instant::now(), processor_time(), 0, String::new());
    for by in (0..counters).cycle().take_while(|_| start.elapsed() < Duration::from_secs(1)) {
        engine.push(format!("tally {{by {by}; phase new; at 1; until {}}}", facts + 1).parse()?)?;
        let before = firings;
        while engine.step() {
            firings += 1;
            while let Some(Effect::Call(call)) = engine.next_effect() {
                text.clear();
                let _ = write!(text, "{call}");
                engine.dismiss(call);
            }
        }
        assert_eq!((firings - before, &text), (facts + 2, &format!("show {{value {}}}", facts + 1)));
    }
    Ok(firings as f64 / (processor_time() - used))
}

fn main() -> Result<ExitCode, Problem> {
    let mut met = true;
    for (facts, rules, target) in CASES {
        let counters = rules.div_ceil(3);
        let mut engine = engine(facts, counters)?;
        let mut rates = (0..5).map(|_| rate(&mut engine, facts, counters)).collect::<Result<Vec<_>, _>>()?;
        rates.sort_by(f64::total_cmp);
        let (median, verdict) = (rates[2], if rates[2] >= target { "" } else { "  MISSED" });
        println!(
            "{facts:>6} facts, {:>4} rules: {median:>9.0} firings a second (target {target}){verdict}",
            counters * 3
        );
        met &= median >= target;
    }
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
