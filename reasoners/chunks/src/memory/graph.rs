//! A module's stored chunks, indexed by id, by type, by each property's value, and by the names that they mention.

use super::activation::{Activation, FRESH, THRESHOLD};
use crate::chunk::Chunk;
use crate::rule::{Bindings, Pattern, Taxonomy};
use crate::value::Value;
use crate::word::Word;
use fastrand::Rng;
use foldhash::HashMap;
use std::collections::{BTreeSet, hash_map};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

/// The most chunks in one graph.
const MAX_CHUNKS: usize = 1_000_000;
/// A boost spreads no further once it is this small.
const FAINTEST: f64 = 0.01;

/// A chunk's place in the order of insertion. It holds until the next removal.
pub(crate) type Slot = u32;

/// The chunks that have one key. Most keys have one.
enum Slots {
    One(Slot),
    #[allow(clippy::box_collection, reason = "it halves the size of the index")]
    Many(Box<BTreeSet<Slot>>),
}

impl Slots {
    fn len(&self) -> usize {
        if let Self::Many(slots) = self { slots.len() } else { 1 }
    }

    fn iter(&self) -> impl Iterator<Item = Slot> {
        let (one, many) = match self {
            Self::One(slot) => (Some(*slot), None),
            Self::Many(slots) => (None, Some(slots.iter().copied())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}

/// Slots by the hash of a key. A collision adds a candidate, which then fails its test.
#[derive(Default)]
struct Index(HashMap<u64, Slots>);

impl Index {
    fn get(&self, key: impl Hash) -> Option<&Slots> {
        self.0.get(&self.0.hasher().hash_one(key))
    }

    fn file(&mut self, key: impl Hash, slot: Slot, present: bool) {
        match self.0.entry(self.0.hasher().hash_one(key)) {
            hash_map::Entry::Vacant(entry) if present => drop(entry.insert(Slots::One(slot))),
            hash_map::Entry::Vacant(_) => {}
            hash_map::Entry::Occupied(mut entry) => match (entry.get_mut(), present) {
                (Slots::Many(slots), true) => drop(slots.insert(slot)),
                (Slots::Many(slots), false) if slots.len() > 1 => drop(slots.remove(&slot)),
                (&mut Slots::One(other), true) => drop(entry.insert(Slots::Many(Box::new([other, slot].into())))),
                (last, false) if last.iter().eq([slot]) => drop(entry.remove()),
                _ => {}
            },
        }
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    entries: Vec<Option<(Arc<Chunk>, Activation)>>,
    ids: HashMap<Word, Slot>,
    types: Index,
    values: Index,
    mentions: Index,
    /// No chunk was last used before this time.
    oldest_use: f64,
}

impl Graph {
    pub fn slot(&self, id: &str) -> Option<Slot> {
        self.ids.get(id).copied()
    }

    pub fn chunk(&self, slot: Slot) -> Option<&Arc<Chunk>> {
        self.entries.get(slot as usize)?.as_ref().map(|(chunk, _)| chunk)
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Chunk>> {
        self.chunk(self.slot(id)?)
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.entries.iter().flatten().map(|(chunk, _)| &**chunk)
    }

    /// Adds a chunk, which has an id. One that it replaces gives it its place, and its activation unless that is given.
    pub fn store(&mut self, chunk: Arc<Chunk>, activation: Option<Activation>, now: f64) -> Result<Slot, String> {
        let id = chunk.id.clone().unwrap_or_default();
        let slot = match self.slot(&id) {
            Some(slot) => slot,
            None if self.ids.len() >= MAX_CHUNKS => return Err(format!("a module holds at most {MAX_CHUNKS} chunks")),
            None => {
                self.entries.push(None);
                *self.ids.entry(id).or_insert(self.entries.len() as Slot - 1)
            }
        };
        let old = self.entries[slot as usize].take().inspect(|(old, _)| self.file(old, slot, false));
        let activation = activation.or(old.map(|(_, activation)| activation)).unwrap_or(Activation::new(now));
        self.file(&chunk, slot, true);
        self.oldest_use = self.oldest_use.min(activation.used_at);
        self.entries[slot as usize] = Some((chunk, activation));
        Ok(slot)
    }

    pub fn remove(&mut self, id: &str) -> Option<Arc<Chunk>> {
        let slot = self.ids.remove(id)?;
        let (chunk, _) = self.entries[slot as usize].take()?;
        self.file(&chunk, slot, false);
        if self.entries.len() > 2 * self.ids.len() + 64 {
            for (chunk, activation) in std::mem::take(self).entries.into_iter().flatten() {
                // They fitted before.
                let _ = self.store(chunk, Some(activation), 0.0);
            }
        }
        Some(chunk)
    }

    fn file(&mut self, chunk: &Chunk, slot: Slot, present: bool) {
        self.types.file(&chunk.kind, slot, present);
        chunk.properties.iter().for_each(|(name, value)| self.values.file((name.as_str(), value), slot, present));
        mentioned(chunk).for_each(|name| self.mentions.file(name, slot, present));
    }

    /// The chunks that match, in the order of insertion. Only the shortest list in the indexes is read.
    pub fn matches<'a>(
        &'a self,
        pattern: &'a Pattern,
        bindings: &'a Bindings,
        taxonomy: Taxonomy<'a>,
    ) -> impl Iterator<Item = Slot> {
        let by_value = pattern.exact(bindings).map(|(name, value)| self.values.get((name.as_str(), value)));
        let by_type = pattern.kind.iter().map(|kind| self.types.get(kind));
        let shortest = by_value.chain(by_type).min_by_key(|slots| slots.map_or(0, Slots::len));
        let unindexed = 0..if shortest.is_none() { self.entries.len() as Slot } else { 0 };
        let candidates = shortest.flatten().into_iter().flat_map(Slots::iter).chain(unindexed);
        candidates.filter(move |slot| self.chunk(*slot).is_some_and(|it| pattern.matches(it, bindings, taxonomy)))
    }

    fn score(&self, slot: Slot, now: f64, random: &mut Rng) -> f64 {
        self.entries[slot as usize].as_ref().map_or(0.0, |(_, activation)| activation.score(now, random))
    }

    /// The one that scores highest, and the first of equals, unless all are too weak.
    pub fn best(&self, mut slots: impl Iterator<Item = Slot>, now: f64, random: &mut Rng) -> Option<Slot> {
        if now - self.oldest_use <= FRESH {
            return slots.next();
        }
        let scored = slots.map(|slot| (self.score(slot, now, random), slot)).filter(|(score, _)| *score >= THRESHOLD);
        scored.reduce(|best, other| if other.0 > best.0 { other } else { best }).map(|(_, slot)| slot)
    }

    /// Whether an iteration finds the chunk, which gets two draws.
    pub fn comes_to_mind(&self, slot: Slot, now: f64, random: &mut Rng) -> bool {
        (0..2).any(|_| self.score(slot, now, random) >= THRESHOLD)
    }

    /// Strengthens a chunk that is used, and through it its neighbours.
    pub fn rehearse(&mut self, slot: Slot, now: f64) {
        if let Some((_, activation)) = &mut self.entries[slot as usize] {
            let boost = activation.rehearse(now);
            self.spread(slot, boost);
        }
    }

    /// Each step passes on a quarter at most, so the recursion is at most four deep.
    fn spread(&mut self, slot: Slot, boost: f64) {
        let Some(chunk) = self.chunk(slot).filter(|_| boost > FAINTEST) else { return };
        let naming = chunk.id.as_ref().and_then(|id| self.mentions.get(id));
        let mut neighbours = Vec::new();
        for other in mentioned(chunk).filter_map(|name| self.slot(name)).chain(naming.into_iter().flat_map(Slots::iter))
        {
            if other != slot && !neighbours.contains(&other) {
                neighbours.push(other);
            }
            if boost / 2.0 <= FAINTEST * neighbours.len() as f64 {
                return;
            }
        }
        let share = boost / (4 * neighbours.len().max(1)) as f64;
        for other in neighbours {
            self.entries[other as usize].iter_mut().for_each(|(_, activation)| activation.strength += share);
            self.spread(other, share);
        }
    }

    /// What `kind` is a `kindof`, in the default context.
    pub fn parents<'a>(&'a self, kind: &'a Value) -> impl Iterator<Item = &'a Value> {
        let links =
            self.values.get(("@subject", kind)).into_iter().flat_map(Slots::iter).filter_map(|it| self.chunk(it));
        let links = links.filter(move |link| link.kind == "kindof" && link.value("@subject") == Some(kind));
        links
            .filter(|link| link.value("@context").is_none())
            .filter_map(|link| link.value("@object"))
            .flat_map(Value::items)
    }
}

/// The chunk's type, and the names among its values.
fn mentioned(chunk: &Chunk) -> impl Iterator<Item = &Word> {
    chunk.properties.iter().flat_map(|(_, value)| value.items()).filter_map(Value::name).chain([&chunk.kind])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strengths_after_recalling_the_first(chunks: impl IntoIterator<Item = String>) -> Vec<f64> {
        let mut graph = Graph::default();
        for text in chunks {
            graph.store(Arc::new(text.parse().unwrap()), None, 0.0).unwrap();
        }
        graph.rehearse(0, 0.0);
        graph.entries.iter().flatten().map(|(_, activation)| activation.strength).collect()
    }

    #[test]
    fn a_boost_spreads_along_names_in_both_directions() {
        let chunks = ["t a {sees b}", "t b {}", "t c {sees a}", "t d {}"].map(String::from);
        // b and c get 1/8 each, and return 1/32 each to a, which is too faint to be shared out a second time over two.
        assert_eq!(strengths_after_recalling_the_first(chunks), [2.0625, 1.125, 1.125, 1.0]);
    }

    #[test]
    fn a_boost_is_lost_among_fifty_neighbours() {
        let star = |rays| (0..=rays).map(|number| format!("t n{number} {{sees n0}}"));
        assert_eq!(strengths_after_recalling_the_first(star(49))[1], 1.0 + 1.0 / 196.0);
        assert_eq!(strengths_after_recalling_the_first(star(50))[1], 1.0);
    }
}
