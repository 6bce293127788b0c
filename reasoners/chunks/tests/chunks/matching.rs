//! Conditions, and the cycle.

use crate::host::{engine, pursue, run, seeded};

#[test]
fn each_operator_passes_and_fails() {
    let goal = r#"robin r {a 1; b 2; same 1; l x, y; s "x"; n x; yes true; d 2031-11-25}"#;
    let cases = [
        ("robin {a 1}", "robin {a 2}"),
        ("robin {a *; b 2}", "robin {a *; b 9}"),
        ("robin {a !!}", "robin {c *}"),
        ("robin {c !; b 2}", "robin {c !; b 9}"),
        ("robin {a !2}", "robin {c !2}"),
        ("robin {a !!1}", "robin {a !!2}"),
        ("robin {a ?v; same ?v}", "robin {a ?v; b ?v}"),
        ("robin {b !?v; a ?v}", "robin {same !?v; a ?v}"),
        ("robin {l *, !x}", "robin {l *, !y}"),
        ("robin {l ?v, y; n ?v}", "robin {l ?v, y, *}"),
        ("robin {s \"x\"}", "robin {s x}"),
        ("robin {@id r, q}", "robin {@id p, q}"),
        ("robin {@id !q}", "robin {@id !q, !r}"),
        ("* {@type ?t}, * {@type ?t}", "* {@type wren}"),
        ("* {@kindof animal}", "* {@kindof fish}"),
        ("* {@kindof !fish}", "* {@kindof !robin}"),
        ("robin {@gt ?b, ?a; a ?a; b ?b}", "robin {a ?a; @gt ?a, 1}"),
        ("robin {a ?a; @lteq ?a, 1}", "robin {n ?n; @lteq ?n, 1}"),
        ("robin {a ?a; s ?s; yes ?y; @number ?a; @string ?s; @boolean ?y}", "robin {n ?n; @string ?n}"),
        ("robin {d ?d; l ?l; @date ?d; @name ?l}", "robin {d ?d; @name ?d}"),
        ("robin {}, !robin {a 2}", "robin {}, !robin {a 1}"),
        ("robin {}, !robin {a ?v; b ?v}", "robin {}, !robin {a ?v; same ?v}"),
        ("robin {}, !t {@module facts}", "robin {}, !t {@module facts}, robin {b 9}"),
        ("robin {@status okay}", "robin {}, !t {@module facts; @status nomatch}"),
        ("robin {@context !}", "robin {@context tale}"),
    ];
    let links = "robin kindof bird\nbird kindof animal\nanimal kindof bird";
    let fires = |conditions| run(&format!("{links}\n{conditions} => x {{@do yes}}"), goal);
    for (passes, fails) in cases {
        assert_eq!(fires(passes), ["yes {}"], "{passes}");
        assert_eq!(fires(fails), [""; 0], "{fails}");
    }
}

#[test]
fn a_chunk_in_a_context_is_seen_only_there() {
    let rules = "g {} => x {@do plain}\ng {@context ?c} => x {@do within; c ?c}";
    assert_eq!(run(rules, "g {@context tale}"), ["within {c tale}"]);
}

#[test]
fn both_forms_of_rule_mean_the_same() {
    let long = "rule r {@condition c, !d; @action a}\ng c {n ?n}\ng d {n 2}\nx a {@do show; n ?n}";
    assert_eq!((run(long, "g {n 1}"), run(long, "g {n 2}")), (vec!["show {n 1}".into()], vec![]));
}

#[test]
fn a_rule_that_needs_no_goal_fires_once_for_each_write() {
    assert_eq!(run("t {@module facts} => x {@do seen}", "t {@module facts}"), ["seen {}"]);
}

#[test]
fn a_goal_is_never_left_blocking_the_queue() {
    let rules = "g {} => t {@module facts}, later {@do queue}, h {}
                 h {}, t {@module facts} => t {@module facts; @do clear}
                 later {} => x {@do reached}";
    assert_eq!(run(rules, "g {}"), ["reached {}"]);
}

#[test]
fn the_choice_is_even_and_a_seed_repeats_it() {
    let rules = "g {} => x {@do a}\ng {n 1} => x {@do b}\n* {} => x {@do c}";
    let choices = |seed| {
        let mut engine = engine(rules, seeded(seed));
        (0..900).flat_map(|_| pursue(&mut engine, "g {n 1}")).collect::<Vec<_>>()
    };
    assert!(choices(1) == choices(1) && choices(1) != choices(2));
    for action in ["a {}", "b {}", "c {}"] {
        assert!((250..350).contains(&choices(1).iter().filter(|it| *it == action).count()), "{action}");
    }
}
