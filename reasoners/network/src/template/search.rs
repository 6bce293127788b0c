//! The join. Each step takes the triple that has the fewest candidates, given what is bound so far.

use super::{Filler, Template};
use agent_tk::Error;
use agent_tk::knowledge::{Connector, Element, Graph, Kind};
use std::time::Instant;

/// No element has this id.
pub(crate) const UNBOUND: Element = Element(0);
/// Links with one content are counted only this far.
const MANY: usize = 256;

/// Gets each match, and returns whether to go on.
type Visit<'v> = &'v mut dyn FnMut(&[Element]) -> bool;

/// Whether to go on.
type Step = Result<bool, Error>;

pub(crate) struct Search<'a> {
    template: &'a Template,
    graph: &'a Graph,
    row: Vec<Element>,
    /// The triples that are still to be matched, one bit each.
    open: u128,
    /// Whether a constant is missing from the network.
    hopeless: bool,
    deadline: Instant,
    steps: u32,
}

impl<'a> Search<'a> {
    pub fn new(template: &'a Template, graph: &'a Graph, deadline: Instant) -> Self {
        let mut hopeless = false;
        let row = template.places.iter().map(|place| {
            let constant = match &place.filler {
                Filler::Named(name) => graph.find(name),
                Filler::Fixed(element) => graph.kind(*element).map(|_| *element),
                Filler::Open(..) => Some(UNBOUND),
            };
            hopeless |= constant.is_none();
            constant.unwrap_or(UNBOUND)
        });
        let (row, open) = (row.collect(), u128::MAX.checked_shr(128 - template.triples.len() as u32).unwrap_or(0));
        Self { template, graph, row, open, hopeless, deadline, steps: 0 }
    }

    /// Keeps to the matches that have `element` in `place`.
    pub fn with(mut self, place: usize, element: Element) -> Self {
        self.hopeless |= !self.unify(place, element);
        self
    }

    pub fn all(mut self, visit: Visit<'_>) -> Result<(), Error> {
        if self.hopeless { Ok(()) } else { self.step(visit).map(drop) }
    }

    /// Visits the matches that include one of `seeds`, some of them more than once.
    pub fn around(mut self, seeds: &[Element], visit: Visit<'_>) -> Result<(), Error> {
        for &seed in seeds.iter().filter(|_| !self.hopeless).collect::<Vec<_>>() {
            let is_connector = self.graph.connector(seed).is_some();
            for place in 0..self.row.len() {
                let is_triple = self.template.triples.iter().any(|triple| triple[1] == place);
                if is_triple == is_connector && !self.assuming(place, seed, visit)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn assuming(&mut self, place: usize, element: Element, visit: Visit<'_>) -> Step {
        let before = self.row[place];
        let go_on = if self.unify(place, element) { self.step(visit) } else { self.count().map(|()| true) };
        self.row[place] = before;
        go_on
    }

    fn step(&mut self, visit: Visit<'_>) -> Step {
        let (template, graph) = (self.template, self.graph);
        let open = (0..template.triples.len()).filter(|triple| self.open >> triple & 1 == 1);
        let Some((cost, triple)) = open.map(|triple| (self.cost(triple), triple)).min() else {
            return Ok(visit(&self.row));
        };
        for (place, it) in template.places.iter().enumerate().filter(|_| cost > 4) {
            if let (Filler::Open(_, Some(content)), UNBOUND) = (&it.filler, self.row[place])
                && (cost >= graph.len() || graph.links_with(content).nth(cost.min(MANY)).is_none())
            {
                return each(graph.links_with(content), |link| self.assuming(place, link, visit));
            }
        }
        let [source, connector, target] = template.triples[triple].map(|place| self.row[place]);
        self.open ^= 1 << triple;
        let mut go_on = self.follow(triple, [source, connector, target], false, visit);
        if self.is_edge(triple) && matches!(go_on, Ok(true)) {
            go_on = self.follow(triple, [target, connector, source], true, visit);
        }
        self.open ^= 1 << triple;
        go_on
    }

    fn follow(&mut self, triple: usize, known: [Element; 3], flipped: bool, visit: Visit<'_>) -> Step {
        let graph = self.graph;
        let attempt = |connector| self.attempt(triple, connector, flipped, visit);
        match known {
            [UNBOUND, UNBOUND, UNBOUND] => each(graph.elements().filter_map(|it| graph.connector(it)), attempt),
            [source, UNBOUND, UNBOUND] => each(graph.outgoing(source), attempt),
            [UNBOUND, UNBOUND, target] => each(graph.incoming(target), attempt),
            [source, UNBOUND, target] => each(graph.between(source, target), attempt),
            [_, connector, _] => each(graph.connector(connector).into_iter(), attempt),
        }
    }

    fn attempt(&mut self, triple: usize, connector: Connector, flipped: bool, visit: Visit<'_>) -> Step {
        self.count()?;
        let (triples, Connector { id, source, target, .. }) = (&self.template.triples, connector);
        let (places, found) = (triples[triple], if flipped { [target, id, source] } else { [source, id, target] });
        let before = places.map(|place| self.row[place]);
        let is_taken = triples.iter().any(|other| other[1] != places[1] && self.row[other[1]] == id);
        let is_repeat = flipped && source == target;
        let fits = !is_taken && !is_repeat && [1, 0, 2].into_iter().all(|at| self.unify(places[at], found[at]));
        let go_on = if fits { self.step(visit) } else { Ok(true) };
        places.into_iter().zip(before).for_each(|(place, element)| self.row[place] = element);
        go_on
    }

    fn unify(&mut self, place: usize, element: Element) -> bool {
        let (Filler::Open(kind, content), UNBOUND) = (&self.template.places[place].filler, self.row[place]) else {
            return self.row[place] == element;
        };
        let graph = self.graph;
        let fits = graph.kind(element).is_some_and(|it| it == *kind || *kind == Kind::Node)
            && !graph.is_variable(element)
            && content.as_ref().is_none_or(|content| graph.has_content(element, content) && !graph.is_stale(element));
        if fits {
            self.row[place] = element;
        }
        fits
    }

    /// How many connectors matching `triple` would look at.
    fn cost(&self, triple: usize) -> usize {
        let (graph, [source, connector, target]) = (self.graph, self.template.triples[triple].map(|it| self.row[it]));
        let one_way = |source, target| {
            let out = if source == UNBOUND { graph.len() } else { graph.outgoing(source).len() };
            out.min(if target == UNBOUND { graph.len() } else { graph.incoming(target).len() })
        };
        match connector {
            UNBOUND if self.is_edge(triple) => one_way(source, target) + one_way(target, source),
            // With both ends bound it is a test, which can only leave fewer rows.
            UNBOUND if source != UNBOUND && target != UNBOUND => one_way(source, target) / 8,
            UNBOUND => one_way(source, target),
            _ => 0,
        }
    }

    fn is_edge(&self, triple: usize) -> bool {
        matches!(self.template.places[self.template.triples[triple][1]].filler, Filler::Open(Kind::Edge, _))
    }

    fn count(&mut self) -> Result<(), Error> {
        self.steps = self.steps.wrapping_add(1);
        if self.steps.is_multiple_of(4096) && Instant::now() > self.deadline {
            return Err(Error::Refused(
                "the search passed its time limit; tie each variable to a named element".into(),
            ));
        }
        Ok(())
    }
}

fn each<T>(candidates: impl Iterator<Item = T>, attempt: impl FnMut(T) -> Step) -> Step {
    candidates.map(attempt).find(|step| !matches!(step, Ok(true))).unwrap_or(Ok(true))
}
