//! Activation as rules see it, and the RDF mapping.

use crate::host::{engine, pursue, seeded};
use agent_tk_chunks::{Document, to_rdf};
use std::time::Duration;

const RECALL: &str =
    "g {} => t {@module facts; @do get}, h {}\nh {}, t {@module facts; @id ?id} => x {@do got; id ?id}";
const DAY: Duration = Duration::from_secs(86_400);

/// In how many of 200 seeds the chunk `a` is recalled after `wait`.
fn recalls(facts: &str, forget: bool, wait: Duration) -> usize {
    let is_recalled = |seed: &u64| {
        let mut settings = seeded(*seed);
        settings.forget = forget;
        let mut engine = engine(&format!("{facts}\n{RECALL}"), settings);
        engine.advance(wait);
        pursue(&mut engine, "g {}") == ["got {id a}"]
    };
    (0..200).filter(is_recalled).count()
}

#[test]
fn the_strongest_match_is_recalled_and_a_weak_one_is_not() {
    assert_eq!(recalls("t a {}\nt b {}", false, Duration::ZERO), 200);
    assert_eq!(recalls("t b {@ago 3600}\nt a {@strength 3; @ago 3600}", false, Duration::ZERO), 200);
    assert_eq!(recalls("t a {@strength 0.001; @ago 3600}", false, Duration::ZERO), 0);
    assert!((80..120).contains(&recalls("t a {@ago 86400}\nt b {@ago 86400}", false, Duration::ZERO)));
}

#[test]
fn chunks_fade_only_when_asked_to() {
    assert_eq!(recalls("t a {}", false, DAY * 100), 200);
    assert_eq!(recalls("t a {}", true, DAY * 100), 0);
    // After 17 days the strength is at the threshold, so the noise decides.
    assert!((80..120).contains(&recalls("t a {}", true, DAY * 17)));
    assert!(recalls("t a {@use 10}", true, DAY * 17) > 180);
}

#[test]
fn names_map_to_iris() {
    let text = r#"
        @prefix p {ex: http://example.org/ns#}
        @rdfmap {@base http://old.example/; robin http://old.example/robin}
        @rdfmap {@base http://example.org/; @prefix p; robin ex:Robin}
        robin r {legs 2; says "tw\"eet"; born 2031-04-01; eats worm, 0.5}
        r likes ex:ivy
        wren {@context tale}"#;
    let rdf = to_rdf(text.parse::<Document>().unwrap().facts());
    let short = rdf.replace("http://www.w3.org/1999/02/22-rdf-syntax-ns#", "rdf:").replace("http://example.org/", "");
    let expected = r#"<r> <rdf:type> <ns#Robin> .
<r> <legs> "2"^^<xsd:integer> .
<r> <says> "tw\"eet" .
<r> <born> "2031-04-01"^^<xsd:date> .
_:b1 <rdf:first> "0.5"^^<xsd:double> .
_:b1 <rdf:rest> <rdf:nil> .
_:b2 <rdf:first> <worm> .
_:b2 <rdf:rest> _:b1 .
<r> <eats> _:b2 .
<r> <likes> <ns#ivy> .
_:b3 <rdf:type> <wren> <tale> .
"#;
    assert_eq!(short.replace("http://www.w3.org/2001/XMLSchema#", "xsd:"), expected);
}
