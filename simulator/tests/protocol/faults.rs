//! The fault simulator: a fixed range of seeds, and proof that its checkers can fail.

use agent_tk_simulator::Invariant;
use agent_tk_simulator::internal::faults::{self, Sabotage};
use std::collections::BTreeSet;

#[test]
fn no_seed_breaks_an_invariant_and_the_rare_branches_are_reached() {
    let mut reached = BTreeSet::new();
    for seed in 0..300 {
        let report = faults::run(seed, None);
        assert_eq!(report.violations, [], "replay with: cargo bench -p agent-tk-simulator --bench faults -- {seed}");
        reached.extend(report.marks.into_keys());
    }
    let rare = [
        "award withdrawn",
        "cancelled",
        "disk replaced",
        "in doubt",
        "leaf run again elsewhere",
        "leaf run again in place",
        "leaf subcontracted",
        "lot handed back",
        "queue full",
        "resolve",
        "running again after doubt",
        "succeeded on several agents",
        "waited for a shared lock",
    ];
    assert_eq!(rare.iter().filter(|mark| !reached.contains(*mark)).collect::<Vec<_>>(), Vec::<&&str>::new());
}

#[test]
fn the_seeds_that_reach_the_rarest_races_break_none() {
    for seed in [1476, 3793, 5982, 8351, 14038, 48145] {
        assert_eq!(faults::run(seed, None).violations, [], "seed {seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let story = |seed| {
        let mut lines = Vec::new();
        faults::replay(seed, &mut |line| lines.push(line.to_string()));
        lines
    };
    assert!(story(3) == story(3) && story(3) != story(4));
}

#[test]
fn each_broken_rule_is_caught_by_its_checker() {
    let caught = |&(sabotage, invariant): &(Sabotage, Invariant)| {
        let seed = (0..1000)
            .find(|&seed| faults::run(seed, Some(sabotage)).violations.iter().any(|it| it.invariant == invariant));
        println!("{sabotage:?}: first caught by seed {seed:?}");
        seed.is_some()
    };
    assert_eq!(
        Sabotage::ALL.iter().filter(|pair| !caught(pair)).collect::<Vec<_>>(),
        Vec::<&(Sabotage, Invariant)>::new()
    );
}
