//! Properties that hold for any input.

use crate::host::{engine, pursue, seeded};
use agent_tk_chunks::{Chunk, Document, Effect};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use std::collections::BTreeMap;

const TOKENS: &str =
    "a b rule { { } } } ; , , => ! ? ?x * \" \"s\" \\ # ~ 1 -1e3 true é 2031-01-02 x://y#z @do @id @ \n \r";
const PROPERTIES: &str = "a b @id @type @module @context @task @tag @to @from @on @priority @kindof @gt @status @for \
                          @push @pop @shift @all @any @failed @message @compile @uncompile @map min @do @do @do @do";
const VALUES: &str = "a g facts 0 2 -1 ?x ?y * ! !a !?x a,b ?x,?x ?y,* 2031-01-02 get put patch delete next properties \
                      task done fail timer queue clear";

fn word(words: &'static str) -> impl Strategy<Value = &'static str> {
    select(words.split(' ').collect::<Vec<_>>())
}

fn clause(most: usize) -> impl Strategy<Value = String> {
    let property = (word(PROPERTIES), word(VALUES)).prop_map(|(name, value)| format!("{name} {value};"));
    (word("g g a *"), vec(property, 0..most))
        .prop_map(|(kind, properties)| format!("{kind} {{{}}}", properties.concat()))
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_refused_at_a_place_or_read_and_written_back(tokens in vec((word(TOKENS), any::<bool>()), 0..12)) {
        let text: String = tokens.iter().flat_map(|(token, space)| [*token, if *space { " " } else { "" }]).collect();
        for text in [format!("t {{{text}}}"), format!("t {{p {text}}}"), text] {
            match text.parse::<Document>().map(|document| document.to_string()) {
                Ok(written) => prop_assert_eq!(written.parse::<Document>().unwrap().to_string(), written),
                Err(problem) => prop_assert!(problem.position.unwrap().0 <= text.split(['\n', '\r']).count()),
            }
        }
    }

    #[test]
    fn any_value_from_outside_stays_one_value(text in prop_oneof![".*", "[-+0-9a:/;{}@?!*\"e. ]{0,8}"], number in -1e300..1e300) {
        let chunk = Chunk::new("t").with("text", text.as_str()).with("number", number);
        let again: Chunk = chunk.to_string().parse().unwrap();
        prop_assert_eq!(again.get("text"), Some(text.into()));
        prop_assert_eq!(again, chunk);
    }

    #[test]
    fn whatever_the_rules_do_a_task_ends_once(rules in vec((clause(2), vec(clause(4), 1..5)), 1..5)) {
        let rules = rules.iter().map(|(condition, actions)| format!("g {{a ?x}}, {condition} => {}\n", actions.join(",")));
        let text: String = rules.filter(|rule| rule.parse::<Document>().is_ok()).collect();
        let mut settings = seeded(0);
        (settings.learn, settings.trace) = (true, true);
        let mut engine = engine(&format!("{text}a a {{b a}}\ng kindof a"), settings);
        let task = engine.start("g {a 1, 2; b a}".parse().unwrap()).unwrap();
        for _ in 0..8 {
            engine.step();
            engine.advance(engine.next_timer().unwrap_or_default());
        }
        engine.cancel(task);
        let effects = std::iter::from_fn(|| engine.next_effect());
        prop_assert_eq!(effects.filter(|it| matches!(it, Effect::Ended { task: ended, .. } if *ended == task)).count(), 1);
    }
}

#[test]
fn the_indexes_find_what_a_scan_would() {
    let rules = "set {id ?id; v ?v} => x {@module facts; @do clear}, t {@module facts; @do put; @id ?id; v ?v}
        drop {v ?v} => t {@module facts; @do delete; v ?v}
        find {v ?v} => t {@module facts; @do clear}, t {@module facts; @do next; v ?v}, each {}
        each {}, t {@module facts; @id ?id; @more true} => x {@do is; id ?id}, t {@module facts; @do next}
        each {}, t {@module facts; @id ?id; @more false} => x {@do is; id ?id}";
    let (mut engine, mut model, mut random) = (engine(rules, seeded(0)), BTreeMap::new(), fastrand::Rng::with_seed(1));
    for round in 0..5000 {
        let (id, value) = (random.u8(..40), random.u8(..12));
        if random.u8(..5) == 0 {
            pursue(&mut engine, &format!("drop {{v {value}}}"));
            model.retain(|_, (_, held)| *held != value);
        } else {
            pursue(&mut engine, &format!("set {{id c{id}; v {value}}}"));
            model.entry(id).or_insert((round, value)).1 = value;
        }
        let wanted = random.u8(..12);
        let found = model.iter().filter(|(_, (_, value))| *value == wanted);
        let by_age: BTreeMap<_, _> = found.map(|(id, (since, _))| (since, format!("is {{id c{id}}}"))).collect();
        assert_eq!(pursue(&mut engine, &format!("find {{v {wanted}}}")), by_age.into_values().collect::<Vec<_>>());
    }
}
