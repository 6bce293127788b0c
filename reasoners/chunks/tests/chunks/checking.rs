//! Warnings, the trace, and why a rule did not fire.

use crate::host::{engine, pursue, seeded};
use agent_tk_chunks::Document;

fn warnings(text: &str) -> Vec<String> {
    text.parse::<Document>().unwrap().warnings(&["water"]).into_iter().map(|it| it.message).collect()
}

#[test]
fn likely_mistakes_are_named() {
    let cases = [
        ("g {a ?a} => h {b ?b}", "no condition binds `?b`"),
        ("g {a !?a} => h {}", "no condition binds `?a`"),
        ("g {@gt ?a, 1} => h {}", "no condition binds `?a`"),
        ("g {}, !t {a ?a} => h {a ?a}", "no condition binds `?a`"),
        ("g {} => h {@all ?t}, j {@do task; @task ?t}", "no condition binds `?t`"),
        ("g {} => h {@do watr}, h {@do watr}", "unknown action `watr`; did you mean `water`?"),
        ("g {} => h {@do GET}", "unknown action `GET`; did you mean `get`?"),
        ("g {@modul facts} => h {}", "unknown property `@modul`; did you mean `@module`?"),
        ("g {@do get} => h {}", "`@do` belongs in an action, after `=>`"),
        ("g {} => h {@invoke get}", "`@invoke` is retired, and is ignored; write `@do`"),
        ("t a {}\nt a {}", "this chunk has the id of the one on line 1, and replaces it"),
    ];
    for (text, warning) in cases {
        assert_eq!(warnings(text), [warning], "{text}");
    }
}

#[test]
fn sound_rules_draw_no_warning() {
    let text = "g {b !?a; l ?a, *}, !t {@module facts; c ?c; @status ?s} =>
        j {@do task; @task ?t; @on *}, h {@all ?t; s ?s}, g {@pop l; @to ?i}, x {@do water; i ?i}, x {@do fly; @on uav}";
    assert_eq!(warnings(text), [""; 0]);
}

#[test]
fn tasks_are_the_goals_from_which_rules_reach_an_outcome() {
    let text = "start {} => wash {@do task}, wash {@do task; @on *}, step {@do task}, watch {@do timer}
                step {} => x {@do done}\nwash {} => rinsed {@do rinse}\nrinsed {} => dry {}
                dry {n 1} => dry {n 2}\ndry {n 2} => x {@do done}\nrefuse {} => x {@do fail}\nhello {} => x {@do log}
                watch {} => x {@do fail; @task t}";
    assert_eq!(text.parse::<Document>().unwrap().tasks(), ["refuse", "wash"]);
}

#[test]
fn the_trace_shows_firings_and_dropped_goals() {
    let mut settings = seeded(0);
    settings.trace = true;
    let said = pursue(&mut engine("g {n ?n} => h {}\nh {n 2} => i {}", settings), "g {n 1}");
    let dropped = "no rule takes `h {n 1}`; for the rule on line 2, the condition `h {n 2}` failed: \
                   `n` was `1`, which does not match `2`";
    assert_eq!(said, ["the rule on line 1 fires on `g {n 1}` with `?n = 1`", dropped]);
}

#[test]
fn a_watched_rule_gets_its_nearest_miss() {
    let cases = [
        ("h {} => x {@do y}", "fired once"),
        ("k {} => x {}", "the goal buffer held `h {n 1}`"),
        ("h {}, t {@module facts} => x {}", "the facts buffer was empty, with status nomatch"),
        ("h {m *} => x {}", "`h {n 1}` had no `m`"),
        ("h {n ?n; @gt ?n, 5} => x {}", "`@gt 1, 5` did not hold"),
        ("h {}, !h {n 1} => x {}", "the condition `!h {n 1}` failed"),
        (
            "rule weak {@condition c; @action c; @strength 0}\ng c {}",
            "matched once, but the rule on line 1 matched too",
        ),
    ];
    for (rule, words) in cases {
        let mut engine = engine(&format!("g {{}} => t {{@module facts; @do get}}, h {{}}\n{rule}"), seeded(0));
        engine.watch("2").unwrap();
        pursue(&mut engine, "g {n 1}");
        let explanation = engine.explanation().unwrap();
        assert!(explanation.contains(words), "{explanation}");
        assert!(engine.watch("9").is_err());
    }
}
