//! Runs many seeds of the fault simulator, or replays one.
//!
//! ```text
//! cargo bench -p agent-tk-simulator --bench faults -- 0 100000    the first seed, and how many
//! cargo bench -p agent-tk-simulator --bench faults -- 4711        everything that happens in one seed
//! ```

use agent_tk_simulator::internal::faults;
use std::{collections::BTreeMap, process::ExitCode, time::Instant};

fn main() -> ExitCode {
    let numbers: Vec<u64> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let (first, count) = match numbers[..] {
        [seed] => {
            let report = faults::replay(seed, &mut |line| println!("{line}"));
            println!("{:#?}", report.violations);
            return ExitCode::from(u8::from(!report.violations.is_empty()));
        }
        [first, count] => (first, count),
        _ => (0, 100),
    };
    let (began, mut marks, mut failed) = (Instant::now(), BTreeMap::<&str, u64>::new(), 0);
    for seed in first..first + count {
        let Ok(report) = std::panic::catch_unwind(|| faults::run(seed, None)) else {
            println!("seed {seed}: panicked");
            failed += 1;
            continue;
        };
        report.marks.into_iter().for_each(|(mark, times)| *marks.entry(mark).or_default() += times);
        if let Some(violation) = report.violations.first() {
            println!("seed {seed}: {:?}: {}", violation.invariant, violation.detail);
            failed += 1;
        }
    }
    marks.iter().for_each(|(mark, times)| println!("{times:>10}  {mark}"));
    println!("{count} seeds from {first} in {:.0?}: {failed} broke an invariant", began.elapsed());
    ExitCode::from(u8::from(failed > 0))
}
