//! The backend that keeps facts in this process, and in the data folder if there is one.

use super::history::History;
use super::{Backend, Change, Fact, FactId, Gauge, Pattern, Period, Sample, Statement, Summary, Term, Update};
use crate::Error;
use crate::delegation::Write;
use crate::runtime::{Shelf, wall_clock};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use tokio::sync::RwLock;

const MAX_FACTS: usize = 100_000;
const MAX_FACT_BYTES: usize = 64 << 10;
/// The end of the year 9999, in seconds since 1970.
const LAST_TIME: f64 = 253_402_300_799.0;

#[derive(Default)]
pub(crate) struct Local {
    facts: RwLock<Facts>,
    shelf: Option<Shelf>,
}

#[derive(Default)]
struct Facts {
    by_id: BTreeMap<FactId, Fact>,
    by_key: BTreeSet<(String, String, FactId)>,
    history: History,
    /// The readings that are newer here than on the disk.
    unsaved: BTreeSet<FactId>,
    last_id: u64,
}

impl Local {
    pub fn open(shelf: Shelf) -> Result<Self, Error> {
        let mut facts = Facts { history: History::open(&shelf)?, ..Facts::default() };
        for mut fact in shelf.read_all::<Fact>("fact/")? {
            // The clock cannot say how long the agent was away: a Pi has none that runs without power.
            fact.stale = fact.gauge.as_ref().map(|_| "it has not been read since the agent started".into());
            facts.insert(fact);
        }
        facts.last_id = shelf.read_all("last-fact")?.pop().unwrap_or(0);
        Ok(Self { facts: RwLock::new(facts), shelf: Some(shelf) })
    }
}

#[async_trait::async_trait]
impl Backend for Local {
    async fn apply(&self, changes: Vec<Change>) -> Result<Vec<Update>, Error> {
        let mut facts = self.facts.write().await;
        facts.admit(&changes).map_err(Error::Refused)?;
        let (mut updates, mut writes, now) = (Vec::new(), Vec::new(), wall_clock().as_secs_f64());
        for change in changes {
            match change {
                Change::Set(statement) => {
                    let id = facts.latest(&statement);
                    updates.push(facts.write(id, statement, None, now, &mut writes));
                }
                Change::Add(statement) => updates.push(facts.write(None, statement, None, now, &mut writes)),
                Change::Remove(id) => facts.remove(id, &mut updates, &mut writes),
                Change::Measure(statement, gauge, at) => {
                    let id = facts.latest(&statement);
                    updates.push(facts.write(id, statement, Some(gauge), at.unwrap_or(now), &mut writes));
                }
                Change::Stale(key, gauge, cause) => {
                    updates.push(facts.spoil(Statement::of(&key, Value::Null), gauge, cause, now, &mut writes));
                }
            }
        }
        // Queue the commit under the lock, so that batches reach the disk in the order in which they were applied.
        let stored = self.shelf.as_ref().filter(|_| !writes.is_empty()).map(|shelf| shelf.commit(writes));
        drop(facts);
        if let Some(stored) = stored {
            stored.await?;
        }
        Ok(updates)
    }

    async fn query(&self, pattern: &Pattern) -> Result<Vec<Fact>, Error> {
        let facts = self.facts.read().await;
        let candidates: Vec<&Fact> = match &pattern.subject {
            Some(subject) => facts.with_key(subject, pattern.relation.as_deref()).collect(),
            None => facts.by_key.iter().map(|(.., id)| &facts.by_id[id]).collect(),
        };
        Ok(candidates.into_iter().filter(|fact| pattern.matches(fact)).cloned().collect())
    }

    async fn history(&self, fact: FactId) -> Result<Vec<Sample>, Error> {
        Ok(self.facts.read().await.history.samples(fact))
    }

    async fn summaries(&self, fact: FactId, period: Period) -> Result<Vec<Summary>, Error> {
        self.facts.read().await.history.summaries(fact, period)
    }

    async fn flush(&self) -> Result<(), Error> {
        let Some(shelf) = &self.shelf else { return Ok(()) };
        let (mut facts, mut writes) = (self.facts.write().await, Vec::new());
        std::mem::take(&mut facts.unsaved).into_iter().for_each(|id| facts.save(id, &mut writes));
        let saved = facts.history.save_summaries(&mut writes);
        if writes.is_empty() {
            return Ok(());
        }
        // Readings go on while the disk works.
        let stored = shelf.commit(writes);
        drop(facts);
        stored.await?;
        self.facts.write().await.history.release(&saved);
        Ok(())
    }
}

impl Facts {
    /// Checks a whole batch first, so that applying it cannot fail halfway.
    fn admit(&self, changes: &[Change]) -> Result<(), String> {
        let mut count = self.by_id.len();
        let removes = changes.iter().any(|change| matches!(change, Change::Remove(_)));
        for change in changes {
            let statement = match change {
                Change::Measure(_, _, Some(at)) if !(0.0..=LAST_TIME).contains(at) => {
                    return Err(format!("a reading's time is from 1970 to 9999, not {at} s after 1970"));
                }
                Change::Set(statement) | Change::Add(statement) | Change::Measure(statement, ..) => statement,
                Change::Stale(key, _, cause) => &Statement::of(key, cause.as_str()),
                Change::Remove(_) => continue,
            };
            let replaces = !matches!(change, Change::Add(_)) && self.latest(statement).is_some();
            count += usize::from(!replaces);
            let size = statement.subject.to_value().to_string().len()
                + statement.relation.len()
                + statement.value.to_value().to_string().len();
            for term in [&statement.subject, &statement.value] {
                match term {
                    Term::Fact(id) if !self.by_id.contains_key(id) => return Err(format!("there is no fact {}", id.0)),
                    Term::Fact(_) if removes => {
                        return Err("one batch cannot both remove facts and point to one".into());
                    }
                    _ => {}
                }
            }
            if matches!(statement.subject, Term::Literal(_)) {
                return Err("a literal cannot be a subject".into());
            } else if size > MAX_FACT_BYTES {
                return Err("the fact is larger than the limit of 64 KiB".into());
            } else if count > MAX_FACTS {
                return Err(format!("the knowledge base is at its limit of {MAX_FACTS} facts"));
            }
        }
        Ok(())
    }

    fn with_key<'a>(&'a self, subject: &Term, relation: Option<&'a str>) -> impl Iterator<Item = &'a Fact> + use<'a> {
        let subject = spelled(subject);
        let from = (subject.clone(), relation.unwrap_or_default().to_owned(), FactId(0));
        let matching = self
            .by_key
            .range(from..)
            .take_while(move |key| key.0 == subject && relation.is_none_or(|relation| key.1 == relation));
        matching.map(|(.., id)| &self.by_id[id])
    }

    fn insert(&mut self, fact: Fact) {
        self.by_key.insert((spelled(&fact.subject), fact.relation.clone(), fact.id));
        self.by_id.insert(fact.id, fact);
    }

    fn latest(&self, statement: &Statement) -> Option<FactId> {
        self.with_key(&statement.subject, Some(&statement.relation)).last().map(|fact| fact.id)
    }

    fn fresh_id(&mut self, writes: &mut Vec<Write>) -> FactId {
        self.last_id += 1;
        writes.push(Write::put("last-fact".into(), &self.last_id));
        FactId(self.last_id)
    }

    fn write(
        &mut self,
        known: Option<FactId>,
        Statement { subject, relation, value }: Statement,
        gauge: Option<Gauge>,
        at: f64,
        writes: &mut Vec<Write>,
    ) -> Update {
        let id = known.unwrap_or_else(|| self.fresh_id(writes));
        let fact = Fact { id, subject, relation, value, at, gauge, stale: None };
        self.history.add(id, Sample { at, value: fact.value.to_value() }, fact.gauge.is_some());
        self.insert(fact.clone());
        // A new reading is stored at once, since another fact may come to point to it.
        if fact.gauge.is_some() && known.is_some() {
            self.unsaved.insert(id);
        } else {
            self.save(id, writes);
        }
        Update::Written(fact)
    }

    /// Staleness needs no write: every reading is stale after a restart.
    fn spoil(&mut self, blank: Statement, gauge: Gauge, cause: String, at: f64, writes: &mut Vec<Write>) -> Update {
        let (gauge, stale) = (Some(gauge), Some(cause));
        if let Some(fact) = self.latest(&blank).and_then(|id| self.by_id.get_mut(&id)) {
            (fact.gauge, fact.stale) = (gauge, stale);
            return Update::Written(fact.clone());
        }
        let Statement { subject, relation, value } = blank;
        let fact = Fact { id: self.fresh_id(writes), subject, relation, value, at, gauge, stale };
        self.insert(fact.clone());
        self.save(fact.id, writes);
        Update::Written(fact)
    }

    fn save(&mut self, id: FactId, writes: &mut Vec<Write>) {
        writes.extend(self.by_id.get(&id).map(|fact| Write::put(fact_key(id), fact)));
        self.history.save_samples(id, writes);
    }

    fn remove(&mut self, id: FactId, updates: &mut Vec<Update>, writes: &mut Vec<Write>) {
        let mut doomed = vec![id];
        while let Some(id) = doomed.pop() {
            let Some(fact) = self.by_id.remove(&id) else { continue };
            self.by_key.remove(&(spelled(&fact.subject), fact.relation.clone(), id));
            writes.push(Write::delete(fact_key(id)));
            self.history.remove(id, writes);
            doomed.extend(
                self.by_id
                    .values()
                    .filter(|other| [&other.subject, &other.value].contains(&&Term::Fact(id)))
                    .map(|other| other.id),
            );
            updates.push(Update::Removed(fact));
        }
    }
}

/// A subject as an index key. The first character keeps names and ids apart.
fn spelled(subject: &Term) -> String {
    match subject {
        Term::Name(name) => format!("n{name}"),
        other => format!("f{}", other.to_value()),
    }
}

fn fact_key(id: FactId) -> String {
    format!("fact/{:012x}", id.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FactKey, Knowledge};

    fn measure(key: &FactKey, value: f64, at: f64) -> Vec<Change> {
        vec![Change::Measure(Statement::of(key, value), Gauge::new("°C", None), Some(at))]
    }

    #[tokio::test]
    async fn a_stale_reading_has_no_value_and_keeps_its_last() {
        let (knowledge, key) = (Knowledge::in_memory(), FactKey::new("air", "temperature"));
        knowledge.apply(measure(&key, 21.5, 60.0)).await.unwrap();
        knowledge.apply(vec![Change::Stale(key.clone(), Gauge::default(), "unplugged".into())]).await.unwrap();
        assert_eq!(knowledge.value(&key).await.unwrap(), None);
        let fact = knowledge.get(&key).await.unwrap().unwrap();
        assert_eq!((fact.value.to_value(), fact.at, fact.stale.as_deref()), (21.5.into(), 60.0, Some("unplugged")));
    }

    #[tokio::test]
    async fn history_is_bounded_and_a_clock_set_back_erases_no_summary() {
        let (knowledge, key) = (Knowledge::in_memory(), FactKey::new("air", "temperature"));
        for hour in 0..100 * 24 {
            knowledge.apply(measure(&key, f64::from(hour % 24), f64::from(hour) * 3600.0)).await.unwrap();
        }
        knowledge.apply(measure(&key, 11.5, 0.0)).await.unwrap();
        assert_eq!(knowledge.history(&key).await.unwrap().len(), 256);
        let hours = knowledge.summaries(&key, Period::Hour).await.unwrap();
        assert_eq!((hours.len(), hours[0].at), (92 * 24, 8 * 86_400));
        let days = knowledge.summaries(&key, Period::Day).await.unwrap();
        assert_eq!((days.len(), days[1].min, days[1].max, days[1].count), (100, 0.0, 23.0, 24));
        assert!((days[1].mean - 11.5).abs() < 1e-9);
    }
}
