//! Templates: parts of a network with variables, to search for or to generate.

mod rules;
mod search;

pub(crate) use rules::infer_from;
pub use rules::{Explanation, explain, infer};
pub(crate) use search::{Search, UNBOUND};

use crate::scs::Document;
use crate::vocabulary::{describe, value};
use agent_tk::Error;
use agent_tk::knowledge::{Element, Graph, Kind, Transaction};
use serde_json::{Map, Value};
use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

const MAX_TRIPLES: usize = 128;
const MAX_TEXT_BYTES: usize = 64 << 10;

/// What may stand in one place of a template.
#[derive(Clone, Debug)]
pub(crate) enum Filler {
    Named(Box<str>),
    Fixed(Element),
    /// Any constant of this kind, where `Node` stands for every kind; a link may need this content.
    Open(Kind, Option<Value>),
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub filler: Filler,
    pub variable: Option<Box<str>>,
    /// The element of a structure that it was read from.
    origin: Option<Element>,
}

/// Connectors between constants and variables.
#[derive(Clone, Debug)]
pub struct Template {
    pub(crate) places: Vec<Place>,
    /// The places of each source, connector and target, a connector after those that are its ends.
    pub(crate) triples: Vec<[usize; 3]>,
}

/// The bounds of one search.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// It stops after this many rows; 10,000 by default.
    pub rows: usize,
    /// It fails after this long; 2 s by default.
    pub time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { rows: 10_000, time: Duration::from_secs(2) }
    }
}

/// What a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Matches {
    /// The named variables, in the order in which they were first written.
    pub variables: Vec<String>,
    /// Their elements. No two rows are the same.
    pub rows: Vec<Vec<Element>>,
    /// Whether there are more rows than the limit.
    pub truncated: bool,
}

impl Matches {
    /// Each row as an object of variables and their [values](crate::value).
    pub fn to_values(&self, graph: &Graph) -> Vec<Map<String, Value>> {
        let object =
            |row: &Vec<Element>| self.variables.iter().cloned().zip(row.iter().map(|it| value(graph, *it))).collect();
        self.rows.iter().map(object).collect()
    }
}

impl Template {
    /// Reads SCs. Names that start with `_` are variables, and so is every connector and nameless element.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error::Setup("the pattern is longer than the limit of 64 KiB".into()));
        }
        let (mut places, mut triples) = (Vec::new(), Vec::new());
        for (index, item) in Document::parse(text)?.items.into_iter().enumerate() {
            if item.kind.is_connector() {
                triples.push([item.ends[0] as usize, index, item.ends[1] as usize]);
            }
            let (filler, variable) = match item.name {
                Some(name) if !item.variable => (Filler::Named(name), None),
                name => (open(item.kind, item.variable, item.content.as_deref()), name),
            };
            places.push(Place { filler, variable, origin: None });
        }
        Self::checked(places, triples)
    }

    /// The template that a structure's variable connectors make. A nameless link in it matches by its content.
    pub fn from_structure(graph: &Graph, structure: Element) -> Result<Self, Error> {
        let members = graph.outgoing(structure).filter(|arc| arc.states(Kind::Member));
        let mut pending: Vec<Element> = members.map(|arc| arc.target).filter(|it| graph.is_variable(*it)).collect();
        let mut elements = BTreeSet::new();
        while let Some(element) = pending.pop().filter(|_| elements.len() <= 4 * MAX_TRIPLES) {
            if elements.insert(element) {
                pending.extend(
                    graph.connector(element).iter().filter(|it| it.variable).flat_map(|it| [it.source, it.target]),
                );
            }
        }
        let elements = Vec::from_iter(elements);
        let connectors = elements.iter().filter_map(|it| graph.connector(*it)).filter(|it| it.variable);
        let triple = |ends: [Element; 3]| ends.map(|end| elements.binary_search(&end).unwrap_or_default());
        let triples = connectors.map(|it| triple([it.source, it.id, it.target])).collect();
        let places = elements.iter().map(|&element| {
            let (variable, name, content) = (graph.is_variable(element), graph.name(element), graph.content(element));
            let filler = match graph.kind(element).filter(|_| variable || (content.is_some() && name.is_none())) {
                Some(kind) => open(kind, variable, content),
                None => Filler::Fixed(element),
            };
            Place { filler, variable: name.filter(|_| variable).map(Into::into), origin: Some(element) }
        });
        Self::checked(places.collect(), triples)
            .map_err(|it| Error::Setup(format!("{}: {it}", describe(graph, structure))))
    }

    fn checked(places: Vec<Place>, triples: Vec<[usize; 3]>) -> Result<Self, Error> {
        if triples.len() > MAX_TRIPLES || places.len() > 3 * MAX_TRIPLES {
            return Err(Error::Setup(format!("the pattern has more than the limit of {MAX_TRIPLES} connectors")));
        }
        let is_loose = |index: &usize| !triples.as_flattened().contains(index);
        match (0..places.len())
            .filter(is_loose)
            .map(|index| &places[index])
            .find(|it| matches!(it.filler, Filler::Open(..)))
        {
            Some(place) => {
                let name = place.variable.as_deref().unwrap_or("a nameless element");
                Err(Error::Setup(format!("{name} has no connector, so it would match everything")))
            }
            None if places.is_empty() => Err(Error::Setup("the pattern is empty; try `fruit _-> _x;;`".into())),
            None => Ok(Self { places, triples }),
        }
    }

    /// Fixes a variable to one element.
    pub fn bind(mut self, variable: &str, element: Element) -> Result<Self, Error> {
        let place = self.place_of(variable)?;
        self.places[place].filler = Filler::Fixed(element);
        Ok(self)
    }

    /// Finds where the template fits. Two of its connectors never match the same one.
    pub fn search(&self, graph: &Graph, limits: Limits) -> Result<Matches, Error> {
        let (columns, variables): (Vec<usize>, Vec<String>) = self.variables().map(|(at, it)| (at, it.into())).unzip();
        let (mut rows, mut seen, mut truncated) = (Vec::new(), HashSet::new(), false);
        Search::new(self, graph, Instant::now() + limits.time).all(&mut |found| {
            let row: Vec<Element> = columns.iter().map(|column| found[*column]).collect();
            if seen.insert(row.clone()) {
                truncated = rows.len() == limits.rows;
                rows.extend((!truncated).then_some(row));
            }
            !truncated && !columns.is_empty()
        })?;
        Ok(Matches { variables, rows, truncated })
    }

    /// Creates an element for each variable that is not bound, and returns the one match that this makes.
    pub fn generate(&self, network: &mut Transaction<'_>) -> Result<Matches, Error> {
        let mut row = vec![UNBOUND; self.places.len()];
        self.complete(network, &mut row)?;
        let (row, variables) = self.variables().map(|(at, name)| (row[at], name.to_owned())).unzip();
        Ok(Matches { variables, rows: vec![row], truncated: false })
    }

    /// Every match, with all of its places. More than the limit is an error.
    pub(crate) fn embeddings(&self, graph: &Graph, limits: Limits) -> Result<Vec<Vec<Element>>, Error> {
        let mut rows = Vec::new();
        Search::new(self, graph, Instant::now() + limits.time).all(&mut |row| {
            rows.push(row.to_vec());
            rows.len() <= limits.rows
        })?;
        let too_many = || Error::Refused(format!("the pattern has more than the limit of {} matches", limits.rows));
        (rows.len() <= limits.rows).then_some(rows).ok_or_else(too_many)
    }

    /// Fills the unbound places of `row`, and returns the connectors that are new. A membership is not made twice.
    fn complete(&self, network: &mut Transaction<'_>, row: &mut [Element]) -> Result<Vec<Element>, Error> {
        for (place, element) in self.places.iter().zip(&mut *row).filter(|(_, element)| **element == UNBOUND) {
            *element = match &place.filler {
                Filler::Named(name) => network.node(name)?,
                Filler::Fixed(element) => *element,
                Filler::Open(Kind::Node, _) => network.add_node(None, false)?,
                Filler::Open(Kind::Link, content) => network.add_link(content.clone().unwrap_or("".into()), false)?,
                Filler::Open(..) => UNBOUND,
            };
        }
        let mut made = Vec::new();
        for &[source, place, target] in &self.triples {
            let (Filler::Open(kind, _), UNBOUND) = (&self.places[place].filler, row[place]) else { continue };
            let is_spare = |it: &_| *kind == Kind::Member && !row.contains(it);
            let known = network.between(row[source], row[target]).find(|it| it.states(*kind) && is_spare(&it.id));
            row[place] = known.map_or_else(|| network.connect(row[source], *kind, row[target]), |it| Ok(it.id))?;
            made.extend(known.is_none().then_some(row[place]));
        }
        Ok(made)
    }

    /// The named variables, each with its place.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (usize, &str)> {
        self.places.iter().enumerate().filter_map(|(index, place)| Some((index, place.variable.as_deref()?)))
    }

    pub(crate) fn place_of(&self, variable: &str) -> Result<usize, Error> {
        let place = self.variables().find(|(_, name)| *name == variable).map(|(place, _)| place);
        place.ok_or_else(|| Error::Setup(format!("the pattern has no variable {variable:.40}")))
    }
}

/// An empty variable link, `_[]`, matches any link.
fn open(kind: Kind, variable: bool, content: Option<&Value>) -> Filler {
    Filler::Open(kind, content.filter(|content| !variable || *content != "").cloned())
}
