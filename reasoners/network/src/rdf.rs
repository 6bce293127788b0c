//! The network as RDF, in N-Triples.

use crate::vocabulary::Look;
use agent_tk::knowledge::{Connector, Element, Graph, Kind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

pub(crate) const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

pub(crate) fn iri(name: &str) -> String {
    format!("<urn:agent-tk:{}>", utf8_percent_encode(name, ESCAPED))
}

/// Every escape in a JSON string means the same in N-Triples and SPARQL. SPARQL may expand `\u` before it reads
/// anything else, so a `u` after one of the text's own backslashes is escaped too.
fn quoted(text: &str) -> String {
    let part = |part: &str| {
        let (first, rest) = part.split_at(usize::from(part.starts_with(['u', 'U'])));
        (first.bytes().map(|letter| format!("\\u{letter:04X}")).collect::<String>(), Value::from(rest).to_string())
    };
    let (head, tail) = text.split_once('\\').unzip();
    let mut quoted = Value::from(head.unwrap_or(text)).to_string();
    for (letter, rest) in tail.into_iter().flat_map(|tail| tail.split('\\')).map(part) {
        quoted.pop();
        quoted += &format!("\\\\{letter}{}", &rest[1..]);
    }
    quoted
}

pub(crate) fn literal(content: &Value) -> String {
    match content {
        Value::String(text) => quoted(text),
        Value::Bool(_) => format!("\"{content}\"^^<{XSD}boolean>"),
        Value::Number(number) => format!("\"{number}\"^^<{XSD}{}>", if number.is_f64() { "double" } else { "integer" }),
        _ => format!("{}^^<{RDF}JSON>", quoted(&content.to_string())),
    }
}

/// The network's constants as N-Triples. `a -> b` is `b rdf:type a`, and `a => r: b` is `a r b`.
pub fn export_rdf(graph: &Graph) -> String {
    let mut elements: Vec<Element> = graph.elements().filter(|element| !graph.is_variable(*element)).collect();
    elements.sort_unstable();
    let mut text = String::new();
    let mut put = |subject: &str, predicate: &str, object: &str| text += &format!("{subject} {predicate} {object} .\n");
    let rdf = |word: &str| format!("<{RDF}{word}>");
    let resource = |element: Element| graph.name(element).map_or_else(|| format!("_:e{}", element.0), iri);
    // A link that is only the value of one connector is a literal.
    let as_literal = |link: Element| {
        let is_value = graph.degree(link) == 1 && graph.incoming(link).any(|arc| arc.states(Kind::Arc));
        graph.content(link).filter(|_| is_value && graph.name(link).is_none())
    };
    let is_attribute = |it: &Connector| {
        let is_relation =
            graph.name(it.source).is_some_and(|name| name.starts_with("nrel_") || name.starts_with("rrel_"));
        it.states(Kind::Member) && is_relation && graph.connector(it.target).is_some()
    };
    for element in elements {
        if let Some(content) = graph.content(element).filter(|_| as_literal(element).is_none()) {
            put(&resource(element), &rdf("value"), &literal(content));
        }
        let is_stated =
            |it: &Connector| !graph.is_variable(it.source) && !graph.is_variable(it.target) && !is_attribute(it);
        let Some(connector) = graph.connector(element).filter(is_stated) else { continue };
        let source = resource(connector.source);
        let target = as_literal(connector.target).map_or_else(|| resource(connector.target), literal);
        let relations: Vec<String> =
            graph.incoming(element).filter(is_attribute).map(|it| resource(it.source)).collect();
        let own = |word: &str| vec![[source.clone(), format!("<urn:agent-tk:kind:{word}>"), target.clone()]];
        let named = relations.iter().map(|relation| [source.clone(), relation.clone(), target.clone()]);
        let triples: Vec<[String; 3]> = match connector.kind {
            Kind::Member => [[target.clone(), rdf("type"), source.clone()]].into_iter().chain(named).collect(),
            Kind::Arc | Kind::Edge if !relations.is_empty() => named.collect(),
            Kind::Edge => own("edge"),
            Kind::Temporary => own("temporary"),
            Kind::Negative => own("negative"),
            Kind::Fuzzy => own("fuzzy"),
            _ => own("arc"),
        };
        triples.iter().for_each(|[subject, predicate, object]| put(subject, predicate, object));
        if graph.degree(element) > relations.len() {
            for (word, term) in ["subject", "predicate", "object"].into_iter().zip(&triples[0]) {
                put(&resource(element), &rdf(word), term);
            }
        }
    }
    text
}
