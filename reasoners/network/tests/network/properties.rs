//! Seeded property tests.

use crate::{assert_round_trip, network, rows, shape};
use agent_tk::knowledge::{Element, Kind, Transaction};
use agent_tk::{Error, Knowledge};
use agent_tk_network::{Document, add};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;
use std::collections::BTreeSet;

const WORDS: [&str; 34] = [
    "a", "b", "_x", "..l", "...", "@p", "=", "->", "<-", "_=>", "<=>", ":", "::", ";", ";;", ";;", "(", ")", "(*",
    "*)", "[*", "*]", "{", "}", "<", ">", "[t]", "_[]", "`", "\"", "\\", "|", "#", "é",
];
const KINDS: [Kind; 6] = [Kind::Member, Kind::Arc, Kind::Edge, Kind::Temporary, Kind::Negative, Kind::Fuzzy];

/// What to do, to which two elements, and with what text.
type Step = (u8, usize, usize, String);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let chars = select(Vec::from_iter("ab_.-@`\\[]*^\":; \n\r\0é/>".chars()));
    vec((0..12_u8, 0..99_usize, 0..99_usize, vec(chars, 0..5).prop_map(String::from_iter)), 0..40)
}

fn play(network: &mut Transaction<'_>, steps: &[Step]) -> Result<(), Error> {
    for (action, first, second, text) in steps {
        let mut all: Vec<Element> = network.elements().collect();
        all.sort();
        let variable = second % 5 == 0;
        let pick = |index: &usize| all.get(index % all.len().max(1)).copied().unwrap_or(Element(0));
        // A refusal, as of a name that is taken, is part of the game.
        let _ = match action {
            0 | 1 => network.add_node((first % 3 > 0).then_some(text), variable).map(drop),
            2 => network.add_link(json!(text), variable).map(drop),
            3 => network.set_content(
                pick(first),
                [json!([text]), json!(0.1), json!(u64::MAX), json!(null)][second % 4].clone(),
            ),
            4 => network.set_name(pick(first), text),
            5 => {
                network.erase(pick(first));
                Ok(())
            }
            _ => network
                .add_connector(pick(first), KINDS[text.len() % 3 * (second % 6) / 2], pick(second), variable)
                .map(drop),
        };
    }
    Ok(())
}

fn run(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(test);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_words_are_read_or_refused_at_a_place(words in vec(select(&WORDS[..]), 0..12), spaced: bool) {
        let text = words.join(if spaced { " " } else { "" });
        run(async {
            match Document::parse(&text) {
                Err(mistake) => assert!(mistake.line == 1 && mistake.column <= text.chars().count() + 1),
                Ok(document) => {
                    let knowledge = Knowledge::in_memory();
                    add(&knowledge, vec![document]).await.unwrap();
                    assert_round_trip(&knowledge).await;
                }
            }
        });
    }

    #[test]
    fn any_network_comes_back_from_its_export(steps in steps()) {
        run(async {
            let knowledge = Knowledge::in_memory();
            knowledge.change(|network| play(network, &steps)).await.unwrap();
            assert_round_trip(&knowledge).await;
        });
    }

    #[test]
    fn a_change_that_fails_leaves_no_trace(kept in steps(), undone in steps(), later in steps()) {
        run(async {
            let (knowledge, twin) = (Knowledge::in_memory(), Knowledge::in_memory());
            knowledge.change(|network| play(network, &kept)).await.unwrap();
            let failing = knowledge.change(|network| play(network, &undone).and(Err::<(), _>(Error::Refused("no".into()))));
            assert!(failing.await.is_err());
            knowledge.change(|network| play(network, &later)).await.unwrap();
            twin.change(|network| play(network, &kept).and_then(|()| play(network, &later))).await.unwrap();
            assert_eq!(shape(&knowledge).await, shape(&twin).await);
            assert_eq!(knowledge.read(|it| it.len()).await.unwrap(), shape(&twin).await.len());
        });
    }

    /// Ends below 4 are constants, and the rest variables.
    #[test]
    fn a_search_finds_what_trying_everything_finds(arcs in vec((0..4_usize, 0..4_usize), 1..9), pattern in vec((0..7_usize, 0..7_usize), 1..4)) {
        let word = |end: usize| format!("{}{end}", if end < 4 { "n" } else { "_v" });
        let text = |pairs: &[(usize, usize)]| pairs.iter().map(|(a, b)| format!("{} -> {};;", word(*a), word(*b))).collect::<String>();
        let mut variables: Vec<usize> = Vec::new();
        for end in pattern.iter().flat_map(|(a, b)| [*a, *b]).filter(|end| *end >= 4) {
            variables.extend((!variables.contains(&end)).then_some(end));
        }
        let expected: BTreeSet<String> = (0..64_usize).filter_map(|choice| {
            let (node, mut unused) = (|end: usize| if end < 4 { end } else { choice >> (2 * (end - 4)) & 3 }, arcs.clone());
            for (a, b) in &pattern {
                unused.remove(unused.iter().position(|arc| *arc == (node(*a), node(*b)))?);
            }
            Some(variables.iter().map(|end| word(node(*end))).collect::<Vec<_>>().join(" "))
        }).collect();
        run(async { assert_eq!(rows(&network(&text(&arcs)).await, &text(&pattern)).await, Vec::from_iter(expected)) });
    }
}
