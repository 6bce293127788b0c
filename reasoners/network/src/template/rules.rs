//! If-then rules: `if => nrel_implication: then`, between two structures that share variables.

use super::{Filler, Limits, Search, Template, UNBOUND};
use crate::vocabulary::{Look, describe};
use agent_tk::Error;
use agent_tk::knowledge::{Element, Graph, Kind, Transaction};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

const IMPLICATION: &str = "nrel_implication";
const MAX_ROUNDS: usize = 1000;
const MAX_NEW_ELEMENTS: usize = 200_000;
const MAX_MATCHES: usize = 1_000_000;
const MAX_TIME: Duration = Duration::from_secs(10);
/// The most levels and steps of one answer to why.
const MAX_EXPLANATION: (usize, usize) = (32, 2000);

struct Rule {
    arc: Element,
    condition: Template,
    conclusion: Template,
    /// The variables of both: a place in the conclusion, and that in the condition.
    shared: Vec<(usize, usize)>,
}

/// Applies every rule until none adds anything, and returns how many elements are new. Past its limits it fails, and
/// names the rule that was at work.
pub fn infer(network: &mut Transaction<'_>) -> Result<usize, Error> {
    infer_from(network, None)
}

/// With `news`, the rules are known to have been satisfied before those connectors and links were written.
pub(crate) fn infer_from(network: &mut Transaction<'_>, mut news: Option<Vec<Element>>) -> Result<usize, Error> {
    let implications = network.memberships(IMPLICATION).filter_map(|it| network.connector(it.target));
    let rules: Vec<Rule> = implications
        .filter(|it| it.states(Kind::Arc))
        .filter_map(|it| Rule::read(network, it.id, it.source, it.target).transpose())
        .collect::<Result<_, _>>()?;
    let is_part_of_rule = |element: &Element| {
        let source = network.connector(*element).map(|it| it.source);
        network.is_variable(*element) || source.is_some_and(|it| network.name(it) == Some(IMPLICATION))
    };
    news = news.filter(|news| !news.iter().any(is_part_of_rule));
    let (before, deadline) = (network.len(), Instant::now() + MAX_TIME);
    for round in 1.. {
        let mut made = Vec::new();
        for rule in &rules {
            let (known, room) = (made.len(), before + MAX_NEW_ELEMENTS);
            let applied = rule.apply(network, news.as_deref(), &mut made, room, deadline).and_then(|()| {
                let rests = round < MAX_ROUNDS || made.len() == known;
                rests.then_some(()).ok_or(Error::Refused(format!("it still adds facts after {MAX_ROUNDS} rounds")))
            });
            applied
                .map_err(|it| Error::Refused(format!("stopped at the rule {}: {it}", describe(network, rule.arc))))?;
        }
        if made.is_empty() {
            break;
        }
        news = Some(made);
    }
    Ok(network.len() - before)
}

impl Rule {
    /// `None` for an implication between things that are no templates, which is knowledge of another kind.
    fn read(graph: &Graph, arc: Element, condition: Element, conclusion: Element) -> Result<Option<Self>, Error> {
        let has_variables = |structure| graph.outgoing(structure).any(|arc| graph.is_variable(arc.target));
        if !has_variables(condition) || !has_variables(conclusion) {
            return Ok(None);
        }
        let [condition, conclusion] = [condition, conclusion].map(|it| Template::from_structure(graph, it));
        let (condition, conclusion) = (condition?, conclusion?);
        let open = conclusion.places.iter().enumerate().filter(|(_, place)| matches!(place.filler, Filler::Open(..)));
        let shared = open
            .filter_map(|(to, place)| Some((to, condition.places.iter().position(|it| it.origin == place.origin)?)))
            .collect();
        Ok(Some(Self { arc, condition, conclusion, shared }))
    }

    fn apply(
        &self,
        network: &mut Transaction<'_>,
        news: Option<&[Element]>,
        made: &mut Vec<Element>,
        room: usize,
        deadline: Instant,
    ) -> Result<(), Error> {
        let (mut rows, search) = (Vec::new(), Search::new(&self.condition, network, deadline));
        let mut visit = |row: &[Element]| (rows.push(row.to_vec()), rows.len() <= MAX_MATCHES).1;
        match news {
            Some(news) => search.around(news, &mut visit)?,
            None => search.all(&mut visit)?,
        }
        let limit = |what: String| Err(Error::Refused(format!("it passed the limit of {what}")));
        if rows.len() > MAX_MATCHES {
            return limit(format!("{MAX_MATCHES} matches"));
        }
        for row in rows {
            let (mut holds, search) = (false, Search::new(&self.conclusion, network, deadline));
            let search = self.shared.iter().fold(search, |search, (to, from)| search.with(*to, row[*from]));
            search.all(&mut |_| (holds = true, false).1)?;
            if !holds {
                let mut new = vec![UNBOUND; self.conclusion.places.len()];
                self.shared.iter().for_each(|(to, from)| new[*to] = row[*from]);
                let premises = self.condition.triples.iter().map(|triple| row[triple[1]]);
                let reason: Vec<Element> = [self.arc].into_iter().chain(premises).collect();
                for connector in self.conclusion.complete(network, &mut new)? {
                    network.set_reason(connector, &reason)?;
                    made.push(connector);
                }
            }
            if network.len() > room {
                return limit(format!("{MAX_NEW_ELEMENTS} new elements"));
            } else if Instant::now() > deadline {
                return limit(format!("{} s", MAX_TIME.as_secs()));
            }
        }
        Ok(())
    }
}

/// Why a connector is in the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The connector, in SCs.
    pub fact: String,
    /// The rule that made it; `None` if it was given.
    pub rule: Option<String>,
    /// What met the rule's condition. It is empty past 32 levels or 2,000 steps.
    pub because: Vec<Explanation>,
}

/// Explains the connectors of every match of `template`.
pub fn explain(graph: &Graph, template: &Template) -> Result<Vec<Explanation>, Error> {
    let rows = template.embeddings(graph, Limits { rows: 100, ..Limits::default() })?;
    let mut steps = MAX_EXPLANATION.1;
    let of_row = |row: &Vec<Element>| {
        explain_all(graph, &template.triples.iter().map(|it| row[it[1]]).collect::<Vec<_>>(), 0, &mut steps)
    };
    Ok(rows.iter().flat_map(of_row).collect())
}

fn explain_all(graph: &Graph, connectors: &[Element], depth: usize, steps: &mut usize) -> Vec<Explanation> {
    let attribute =
        |id: &Element| graph.connector(*id).filter(|it| it.kind == Kind::Member && connectors.contains(&it.target));
    let bare = |element| describe(graph, element).trim_start_matches('(').trim_end_matches(')').to_owned();
    let explain_one = |&id: &Element| {
        *steps = steps.saturating_sub(1);
        let fact = graph.connector(id).map_or("(erased since)".into(), |it| {
            let attributes = connectors.iter().filter_map(attribute).filter(|attribute| attribute.target == id);
            let attributes: String = attributes.map(|it| describe(graph, it.source) + ": ").collect();
            let [source, target] = [it.source, it.target].map(|end| describe(graph, end));
            format!("{source} {} {attributes}{target}", crate::scs::symbol(it.kind))
        });
        let (rule, premises) = graph.reason(id).split_first().unzip();
        let premises = premises.filter(|_| depth < MAX_EXPLANATION.0 && *steps > 0).unwrap_or_default();
        Explanation {
            fact,
            rule: rule.map(|rule| bare(*rule)),
            because: explain_all(graph, premises, depth + 1, steps),
        }
    };
    connectors.iter().filter(|id| attribute(id).is_none()).map(explain_one).collect()
}
