//! Tasks, timers, delegation and cancelling.

use crate::host::{effects, engine, run, seeded, settle};
use agent_tk_chunks::{Chunk, Effect};
use std::time::Duration;

const WORK: &str = "good {} => x {@do done}\nbad {} => x {@do fail}
                    all {} => x {@do all}\nany {} => x {@do any}\nfailed {} => x {@do failed}";
const JOINS: &str = "all {@all ?a, ?b}, any {@any ?a, ?b}, failed {@failed ?a, ?b}";

#[test]
fn each_join_fires_at_most_once_whether_it_comes_before_the_outcomes_or_after() {
    let cases = [
        ("good", "good", ["all {}", "any {}"].as_slice()),
        ("bad", "good", &["any {}", "failed {}"]),
        ("good", "bad", &["any {}", "failed {}"]),
        ("bad", "bad", &["failed {}"]),
    ];
    for (first, second, expected) in cases {
        for joins in [JOINS.into(), format!("late {{@do timer; a ?a; b ?b}}\nlate {{a ?a; b ?b}} => {JOINS}")] {
            let start = format!("g {{}} => {first} {{@do task; @task ?a}}, {second} {{@do task; @task ?b}}, {joins}");
            let mut said = run(&format!("{start}\n{WORK}"), "g {}");
            said.sort();
            assert_eq!(said, expected, "{start}");
        }
    }
}

#[test]
fn a_task_follows_its_goals_through_timers_lists_and_subtasks() {
    let rules = "job {} => part {@for a}\npart {} => rested {@do timer}
                 rested {} => sub {@do task; @task ?s}, over {@all ?s}\nsub {} => x {@do done}
                 over {} => x {@do fail; reason \"too late\"}";
    let mut engine = engine(rules, seeded(0));
    let task = engine.start(Chunk::new("job")).unwrap();
    assert_eq!(settle(&mut engine).0, [format!("Ended {{ task: {task:?}, outcome: Err(\"too late\") }}")]);
}

#[test]
fn a_task_that_no_rule_takes_fails_with_the_reason() {
    let mut engine = engine("job {size small} => x {@do done}", seeded(0));
    engine.start(Chunk::new("job").with("size", "big")).unwrap();
    let said = settle(&mut engine).0;
    assert!(
        said[0].starts_with("Ended") && said[0].contains("`size` was `big`, which does not match `small`"),
        "{said:?}"
    );
}

#[test]
fn a_timer_rings_between_its_bounds() {
    let due = |seed| {
        let mut engine = engine("g {} => ring {@do timer; min 2; max 3}", seeded(seed));
        engine.advance(Duration::from_secs(10));
        engine.push(Chunk::new("g")).unwrap();
        engine.step();
        engine.next_timer().unwrap().as_secs_f64()
    };
    let (least, most) =
        (0..100).map(due).fold((f64::MAX, 0.0_f64), |(least, most), due| (least.min(due), most.max(due)));
    assert!((12.0..12.1).contains(&least) && (12.9..=13.0).contains(&most), "{least} {most}");
}

#[test]
fn failing_a_delegated_task_cancels_it_and_its_late_success_is_ignored() {
    let rules = "g {} => job {@do task; @on *; @task ?t; n 1}, late {@do timer; of ?t}, ok {@all ?t}, bad {@failed ?t}
                 late {of ?t} => x {@do fail; @task ?t; reason timeout}
                 ok {} => x {@do ok}\nbad {reason ?r} => x {@do bad; reason ?r}";
    let mut engine = engine(rules, seeded(0));
    engine.push(Chunk::new("g")).unwrap();
    engine.step();
    let Some(Effect::Delegate { task, agent: None, chunk, .. }) = engine.next_effect() else { panic!("no auction") };
    assert_eq!((chunk.kind(), chunk.get("n")), ("job", Some(1.into())));
    assert_eq!(settle(&mut engine).0, [format!("Cancel({task:?})"), "bad {reason \"timeout\"}".into()]);
    engine.end(task, Ok(()));
    assert_eq!(settle(&mut engine).0, [""; 0]);
}

#[test]
fn cancelling_a_task_stops_what_it_started_and_nothing_else() {
    let rules =
        "job {} => sub {@do task; @task ?s}, ring {@failed ?s}\nsub {} => ring {@do timer}, far {@do task; @on other}
                 own {} => bell {@do timer}\nring {} => x {@do ring}\nbell {} => x {@do bell}
                 cancelled {task ?t} => x {@do clean; task ?t}";
    let mut engine = engine(rules, seeded(0));
    let task = engine.start(Chunk::new("job")).unwrap();
    engine.start(Chunk::new("own")).unwrap();
    while engine.step() {}
    effects(&mut engine);
    engine.cancel(task);
    let said = settle(&mut engine).0;
    assert_eq!(said.iter().filter(|line| line.starts_with("Cancel")).count(), 3, "{said:?}");
    assert_eq!(said[4..], ["clean {task task1}", "bell {}"]);
}

#[test]
fn tasks_that_never_end_do_not_pile_up() {
    let mut engine = engine("job {} => x {@do clear}", seeded(0));
    let mut start = || (engine.start(Chunk::new("job")).unwrap(), settle(&mut engine).0);
    let (first, _) = start();
    assert!((1..10_000).all(|_| start().1.is_empty()));
    let said = start().1;
    assert!(
        said[0].contains("limit of 10000 open tasks")
            && said[2].starts_with(&format!("Ended {{ task: {first:?}, outcome: Err")),
        "{said:?}"
    );
}

#[test]
fn a_timeout_or_a_cancel_stops_what_an_ended_subtask_left_going() {
    let rules = "job {@task ?t} => sub {@do task}, late {@do timer; of ?t; min 1; max 1}, ring {@do timer; min 9; max 9}
                 sub {} => wet {@do water}, far {@do task; @on other}, x {@do done}
                 late {of ?t} => x {@do fail; @task ?t}, x {@do tidy}\nring {} => x {@do ring}\ncancelled {} => x {@do tidy}";
    for is_cancelled in [false, true] {
        let mut engine = engine(rules, seeded(0));
        let task = engine.start(Chunk::new("job")).unwrap();
        while engine.step() {}
        let [Some(Effect::Call(water)), Some(Effect::Delegate { task: far, .. })] =
            [(); 2].map(|()| engine.next_effect())
        else {
            panic!("no action and delegation")
        };
        if is_cancelled {
            engine.cancel(task);
        }
        let said = settle(&mut engine).0;
        assert_eq!(said[..3], [task, water.task().unwrap(), far].map(|task| format!("Cancel({task:?})")));
        assert!(said[3].starts_with("Ended") && said[4..] == ["tidy {}"], "{said:?}");
    }
}

#[test]
fn a_subtask_that_starts_itself_again_still_stops_with_its_parent() {
    let rules = "job {} => first {@do task; @task sub}\nfirst {} => second {@do task; @task sub}
                 second {} => ring {@do timer; min 9; max 9}\nring {} => x {@do ring}";
    let mut engine = engine(rules, seeded(0));
    let task = engine.start(Chunk::new("job")).unwrap();
    while engine.step() {}
    assert!(engine.next_timer().is_some());
    engine.cancel(task);
    assert_eq!(engine.next_timer(), None);
}
