//! The examples do what they say.

#[path = "../../examples/bottling/line.rs"]
mod line;

use crate::host::{engine, pursue, seeded};

#[test]
fn the_bottling_line_fills_its_order_whatever_jams() {
    let lines: Vec<_> = (0..100).map(|seed| line::run(seed, |_, _| {}).unwrap()).collect();
    assert!(lines.iter().all(|line| line.shipped == [3, 3]), "{lines:?}");
    assert!(lines.iter().any(|line| line.binned > 1));
}

/// The share of the last 50 lifts that used suction, and whether its rule ends up the stronger.
fn suction(seed: u64, learn: bool) -> (f64, bool) {
    let mut settings = seeded(seed);
    settings.learn = learn;
    let mut engine = engine(include_str!("../../../../examples/rules/learning.chk"), settings);
    let lifts = pursue(&mut engine, "start {}");
    let strengths: Vec<f64> = engine.strengths().map(|(_, strength)| strength).collect();
    (lifts.iter().rev().take(50).filter(|it| it.contains("suction")).count() as f64 / 50.0, strengths[0] > strengths[1])
}

#[test]
fn the_better_rule_comes_to_win() {
    let [learned, unlearned] = [true, false].map(|learn| (0..100).map(|seed| suction(seed, learn)).collect::<Vec<_>>());
    let share = |runs: &[(f64, bool)]| runs.iter().map(|(share, _)| share).sum::<f64>() / 100.0;
    let wins = learned.iter().filter(|(_, stronger)| *stronger).count();
    println!(
        "suction: {:.3} with learning, {:.3} without; stronger in {wins} of 100",
        share(&learned),
        share(&unlearned)
    );
    assert!(share(&learned) > 0.9 && (0.45..0.55).contains(&share(&unlearned)) && wins >= 95);
}
