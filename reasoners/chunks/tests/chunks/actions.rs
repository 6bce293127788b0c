//! The built-in actions, other than those of tasks.

use crate::host::{engine, facts_after, pursue, run, seeded, settle};
use agent_tk_chunks::{Chunk, Effect, Engine};

#[test]
fn an_update_to_another_type_keeps_the_properties_unless_it_is_strict() {
    let rules = "g {} => h {b !; c 3}\nh {a 1; b !; c 3} => x {@do kept}\nh {a !; c 3; @task t} => x {@do blank}";
    let mut strict = seeded(0);
    strict.strict_updates = true;
    assert_eq!(run(rules, "g {a 1; b 2; @task t}"), ["kept {}"]);
    assert_eq!(pursue(&mut engine(rules, strict), "g {a 1; b 2; @task t}"), ["blank {}"]);
}

#[test]
fn the_queue_goes_by_priority_then_by_arrival() {
    let rules = "g {} => q {@do queue; n 1}, q {@do queue; n 2; @priority 1}, q {@do queue; n 3}, q {@do queue; n 4; @priority 9}
                 q {n ?n} => x {@do n; is ?n}";
    assert_eq!(run(rules, "g {}"), ["n {is 4}", "n {is 1}", "n {is 3}", "n {is 2}"]);
}

#[test]
fn a_full_queue_refuses_and_loses_nothing_that_it_took() {
    let mut engine = engine("g {} => x {@do one}", seeded(0));
    let taken = (0..20_000).take_while(|_| engine.push(Chunk::new("g")).is_ok()).count();
    assert_eq!((taken, settle(&mut engine).1), (10_001, 10_001));
}

#[test]
fn get_gives_the_tag_and_the_status() {
    let rules = "t one {a 1}
        g {a ?a} => t {@module facts; @do get; a ?a; @tag q}, h {}
        h {}, t {@module facts; @tag q; @id ?id; @status ?s} => x {@do found; id ?id; status ?s}
        h {}, !t {@module facts; @status ?s} => x {@do missed; status ?s}";
    assert_eq!(run(rules, "g {a 1}"), ["found {id one; status okay}"]);
    assert_eq!(run(rules, "g {a 2}"), ["missed {status nomatch}"]);
}

#[test]
fn put_patch_and_delete_change_the_graph() {
    let after = |actions: &str| {
        let actions = actions.replace('{', "{@module facts; ");
        facts_after(&format!("t one {{a 1; b 1}}\nt two {{a 2; b 1}}\ng {{}} => {actions}"), "g {}").join(" ")
    };
    assert_eq!(after("t {@do put; @id one; a 5; b !}"), "t one {a 5} t two {a 2; b 1}");
    assert_eq!(after("u {@do put; c 1}, u {@do put; c 1}"), "t one {a 1; b 1} t two {a 2; b 1} u {c 1}");
    assert_eq!(
        after("u {c 1}, u {@do put; @id new; @context k}"),
        "t one {a 1; b 1} t two {a 2; b 1} u new {c 1; @context k}"
    );
    assert_eq!(after("t {@do get; a 2}, t {b 7}"), "t one {a 1; b 1} t two {a 2; b 1}");
    assert_eq!(after("t {@do next; a 2}, t {b 7}, t {@do patch}"), "t one {a 1; b 1} t two {a 2; b 7}");
    assert_eq!(after("t {@do delete; a !1}"), "t one {a 1; b 1}");
    assert_eq!(after("* {@do delete}"), "");
}

#[test]
fn a_date_is_a_chunk_that_cannot_be_written() {
    let rules = "g {d ?d} => d {@module facts; @do get; @id ?d}, d {@module facts; @do put; @id ?d}, h {}
        h {}, iso8601 {@module facts; year ?y; month ?m; hour ?h; offset ?o; @status ?s} => x {@do d; is ?y, ?m, ?h, ?o, ?s}";
    assert_eq!(run(rules, "g {d 2031-11-25T08:30+01:00}"), ["d {is 2031, 11, 8, 60, forbidden}"]);
}

#[test]
fn next_passes_over_what_is_deleted_meanwhile() {
    let rules = "t a {}\nt b {}\nt c {}
        g {} => t {@module facts; @do next}, t {@module facts; @do delete; @id b}, h {}
        h {}, t {@module facts; @id ?id; @more true} => x {@do see; id ?id}, t {@module facts; @do next}
        h {}, t {@module facts; @id ?id; @more false} => x {@do last; id ?id}";
    assert_eq!(run(rules, "g {}"), ["see {id a}", "last {id c}"]);
}

#[test]
fn lists_and_properties_are_iterated_with_the_actions_variables() {
    let show = "i {@more true; k ?k; value ?v} => x {@do see; is ?k, ?v}, i {@do next}
                i {@more false; k ?k; value ?v} => x {@do last; is ?k, ?v}";
    let of = |action| run(&format!("g {{k ?k; l ?l}} => {action}\n{show}"), "g {k 7; l a, b, c, d}");
    assert_eq!(of("i {@for ?l; @from 1; @to 2; k ?k}"), ["see {is 7, b}", "last {is 7, c}"]);
    assert_eq!(of("i {@for ?k; k ?k}"), ["last {is 7, 7}"]);
    assert_eq!(of("i {@for ?l; @from 9; k ?k}"), [""; 0]);
    assert_eq!(of("i {@do properties; k ?k}"), ["see {is 7, 7}", "last {is 7, a, b, c, d}"]);
}

#[test]
fn both_ends_of_a_list_are_edited() {
    let rules =
        "g {} => h {l b}, h {@push c, d; @to l}, h {@unshift a; @to l}, h {@pop l; @to last}, h {@shift l; @to ?first},
                         h {@pop l}, h {first ?first}
                 h {l b; first ?f; last ?l} => x {@do ends; are ?f, ?l}";
    assert_eq!(run(rules, "g {}"), ["ends {are a, d}"]);
}

#[test]
fn a_list_that_doubles_stops_at_its_limit() {
    let said = run("g {l ?l} => g {l ?l, ?l}", "g {l 1}");
    assert!(said.len() == 1 && said[0].contains("limit of 4096 items"), "{said:?}");
}

#[test]
fn a_variable_can_name_the_action() {
    let rules = "g {op ?op} => h {@do ?op; n 1}\nh {} => x {@do queued}";
    assert_eq!([run(rules, "g {op beep}"), run(rules, "g {op queue}")], [["beep {n 1}"], ["queued {}"]]);
}

#[test]
fn a_result_comes_back_as_a_chunk_while_the_rules_go_on() {
    let rules = "g {} => weighed {@do weigh; item box}, meanwhile {}
        meanwhile {@status ?s} => x {@do status; is ?s}
        weighed {item ?i; outcome done; grams ?g} => x {@do got; is ?i, ?g}
        weighed {outcome failed; reason ?r; @status failed} => x {@do sorry; is ?r}";
    let reply = Chunk::new("scale").with("grams", 5);
    for (result, said) in [(Ok(Some(reply)), "got {is box, 5}"), (Err("jam".into()), "sorry {is \"jam\"}")] {
        let mut engine = engine(rules, seeded(0));
        engine.push(Chunk::new("g")).unwrap();
        engine.step();
        let Some(Effect::Call(call)) = engine.next_effect() else { panic!("no call") };
        assert_eq!(settle(&mut engine).0, ["status {is pending}"]);
        engine.finish(call, result);
        assert_eq!(settle(&mut engine).0, [said]);
    }
}

#[test]
fn messages_name_their_receivers_and_keep_their_priority() {
    let said = run("g {n ?n} => hi {@message a, b; n ?n; @priority 9}, news {@topic t}, x {@subscribe u}", "g {n 1}");
    assert_eq!(said, ["a <- hi {n 1; @priority 9}", "b <- hi {n 1; @priority 9}", "t <- news {}", "Subscribe(\"u\")"]);
}

#[test]
fn facts_become_rules_and_rules_facts() {
    let facts =
        "@map m {when @condition; then @action; act @do}\nrule r {when c; then a}\nping c {n ?n}\nx a {act pong; n ?n}";
    let rules = "learn {} => x {@compile r; @map m}\nrecite {} => x {@uncompile own; @unmap m}
                 rule own {@condition p, !q; @action s}\nu p {}\nu q {v 1}\nx s {@do own}";
    let mut engine: Engine = engine(rules, seeded(0));
    engine.load_facts(&facts.parse().unwrap()).unwrap();
    let said = ["ping {n 1}", "learn {}", "learn {}", "ping {n 2}", "recite {}"].map(|goal| pursue(&mut engine, goal));
    assert_eq!((said.concat(), engine.strengths().count()), (vec!["pong {n 2}".to_owned()], 4));
    let recited: Vec<String> = engine.chunks("facts").skip(4).map(ToString::to_string).collect();
    assert_eq!(recited, ["rule own {when p, !q; then s}", "u p {}", "u q {v 1}", "x s {act own}"]);
}

#[test]
fn an_action_that_cannot_be_done_says_why_and_the_next_one_runs() {
    let cases = [
        ("x {@do queue; @priority 11}", "from 1 to 10"),
        ("x {@do timer; min 3; max 1}", "less than"),
        ("x {@do timer; max -1}", "number of seconds"),
        ("x {@push a}", "needs `@to`"),
        ("x {@for ?nothing}", "no value"),
        ("x {@do patch; @id nobody}", "no stored chunk"),
        ("x {@compile nobody}", "no stored chunk"),
    ];
    for (action, words) in cases {
        let said = run(&format!("\ng {{}} => {action}, x {{@do on}}"), "g {}");
        assert!(said[0].contains(words) && said[0].contains("line 2") && said[1] == "on {}", "{said:?}");
    }
}
