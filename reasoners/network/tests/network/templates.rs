//! Search, generation and rules.

use crate::{export, network, rows};
use agent_tk::Error;
use agent_tk_network::internal::Call;
use agent_tk_network::{Limits, Template, explain, infer};
use std::time::Duration;

const HOME: &str = "lamp -> desk; hall; porch;; device_enabled -> hall; tap;; desk <=> hall;;
    desk => nrel_room: study;; hall => nrel_room: lobby; => nrel_watts: [^\"double: 9\"];;
    lit = [* lamp _-> _x;; device_enabled _-> _x;; *];;";

#[tokio::test]
async fn a_search_joins_on_variables_attributes_and_content() {
    let home = network(HOME).await;
    for (pattern, expected) in [
        ("lamp _-> _x;;", &["desk", "hall", "porch"][..]),
        ("lamp _-> _x;; device_enabled _-> _x;;", &["hall"]),
        ("_x _=> nrel_room:: _room", &["desk study", "hall lobby"]),
        ("_x => _r: [9]", &["hall nrel_watts"]),
        ("hall => nrel_watts: _[]", &[""]),
        ("_a <=> _b", &["desk hall", "hall desk"]),
        ("device_enabled -> _a; _b", &["hall tap", "tap hall"]),
        ("_e = (desk _=> _x)", &["study (desk => study)"]),
        ("lamp -> tap", &[]),
        ("unheard_of -> _x", &[]),
    ] {
        assert_eq!(rows(&home, pattern).await, expected, "{pattern}");
    }
    let stored = home.read(|graph| {
        let template = Template::from_structure(graph, graph.find("lit").unwrap()).unwrap();
        template.search(graph, Limits::default()).unwrap().to_values(graph)
    });
    assert_eq!(serde_json::json!(stored.await.unwrap()), serde_json::json!([{"_x": "hall"}]));
}

#[tokio::test]
async fn a_search_keeps_to_its_limits() {
    let knowledge = network(&(0..200).map(|n| format!("s -> m{n};;")).collect::<String>()).await;
    let search = async |pattern: &str, rows, time| {
        let (template, mut limits) = (Template::parse(pattern)?, Limits::default());
        (limits.rows, limits.time) = (rows, time);
        knowledge.read(|graph| template.search(graph, limits).map(|it| (it.rows.len(), it.truncated))).await?
    };
    assert_eq!(search("s -> _x", 200, Duration::from_secs(60)).await.unwrap(), (200, false));
    assert_eq!(search("s -> _x", 199, Duration::from_secs(60)).await.unwrap(), (199, true));
    for (pattern, cause) in [("s -> _a; _b; _c; _d; _e", "time limit"), ("_x", "_x has no connector"), ("", "empty")] {
        let error = search(pattern, usize::MAX, Duration::ZERO).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn generation_creates_what_is_not_bound() {
    let home = network(HOME).await;
    let generated = home.change(|network| {
        let template = Template::parse("_x <- lamp; => nrel_switch: _s;; _s => nrel_state: [off]")?;
        Ok::<_, Error>(template.bind("_x", network.node("porch")?)?.generate(network)?.variables)
    });
    assert_eq!(generated.await.unwrap(), ["_x", "_s"]);
    assert_eq!(rows(&home, "_x => nrel_switch: ... (* => nrel_state: _v *)").await, ["porch off"]);
    assert_eq!(rows(&home, "_e = (lamp _-> porch)").await.len(), 1);
}

#[tokio::test]
async fn erasing_takes_the_connectors_along() {
    let home = network("a => r: b; [1];; c -> (a -> d)").await;
    Call::Erase { pattern: "a => r: _[]".into() }.answer(&home).await.unwrap();
    assert_eq!(export(&home).await, "a => r: b;;\na -> c: d;;\n");
    Call::Erase { pattern: "a".into() }.answer(&home).await.unwrap();
    assert_eq!(export(&home).await, "r;;\nb;;\nc;;\nd;;\n");
}

#[tokio::test]
async fn rules_reach_a_fixed_point_and_say_why() {
    let chain: String = (0..12).map(|n| format!("p{n} => nrel_in: p{};;", n + 1)).collect();
    let rule = "twice = [* _a _=> nrel_in:: _b;; _b _=> nrel_in:: _c *];; once = [* _a _=> nrel_in:: _c *];;
        twice => nrel_implication: once;;";
    let knowledge = network(&(chain + rule)).await;
    assert_eq!(knowledge.change(infer).await.unwrap(), 2 * (13 * 12 / 2 - 12));
    assert_eq!(knowledge.change(infer).await.unwrap(), 0);
    let template = Template::parse("p0 => nrel_in: p2").unwrap();
    let why = knowledge.read(|graph| explain(graph, &template)).await.unwrap().unwrap();
    assert_eq!((why.len(), &*why[0].fact, why[0].rule.as_deref()), (1, "p0 => nrel_in: p2", Some("twice => once")));
    let premises: Vec<_> = why[0].because.iter().map(|it| (&*it.fact, it.rule.is_none())).collect();
    assert_eq!(premises, [("p0 => nrel_in: p1", true), ("p1 => nrel_in: p2", true)]);
}

#[tokio::test]
async fn a_rule_that_never_rests_is_named_and_adds_nothing() {
    let knowledge = network(
        "person -> eve;; any = [* person _-> _p *];; parent = [* _p _=> nrel_parent:: _q;; person _-> _q *];;
        any => nrel_implication: parent",
    )
    .await;
    let before = export(&knowledge).await;
    let error = knowledge.change(infer).await.unwrap_err().to_string();
    assert!(error.contains("the rule (any => parent)"), "{error}");
    assert_eq!(export(&knowledge).await, before);
}
