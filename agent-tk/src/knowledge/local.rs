//! The backend that keeps facts in this process, and in the data folder if there is one.

use super::{Backend, Change, Fact, FactId, Pattern, Sample, Statement, Term, Update};
use crate::Error;
use crate::delegation::Write;
use crate::runtime::{Shelf, wall_clock};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use tokio::sync::RwLock;

const MAX_FACTS: usize = 100_000;
const MAX_FACT_BYTES: usize = 64 << 10;
const MAX_SAMPLES: usize = 256;

#[derive(Default)]
pub(crate) struct Local {
    facts: RwLock<Facts>,
    shelf: Option<Shelf>,
}

#[derive(Default)]
struct Facts {
    by_id: BTreeMap<FactId, Fact>,
    by_key: BTreeSet<(String, String, FactId)>,
    /// Each fact's recent values, with their numbers.
    history: BTreeMap<FactId, VecDeque<(u64, Sample)>>,
    last_id: u64,
}

impl Local {
    pub fn open(shelf: Shelf) -> Result<Self, Error> {
        let mut facts = Facts::default();
        for fact in shelf.read_all::<Fact>("fact/")? {
            facts.insert(fact);
        }
        for (id, number, sample) in shelf.read_all::<(FactId, u64, Sample)>("history/")? {
            facts.history.entry(id).or_default().push_back((number, sample));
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
        let (mut updates, mut writes, at) = (Vec::new(), Vec::new(), wall_clock().as_secs_f64());
        for change in changes {
            match change {
                Change::Set(statement) => {
                    let id = facts.with_key(&statement.subject, Some(&statement.relation)).last().map(|fact| fact.id);
                    updates.push(facts.write(id, statement, at, &mut writes));
                }
                Change::Add(statement) => updates.push(facts.write(None, statement, at, &mut writes)),
                Change::Remove(id) => facts.remove(id, &mut updates, &mut writes),
            }
        }
        // Queue the commit under the lock, so that batches reach the disk in the order in which they were applied.
        let stored = self.shelf.as_ref().map(|shelf| shelf.commit(writes));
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
        Ok(self.facts.read().await.history.get(&fact).into_iter().flatten().map(|(_, sample)| sample.clone()).collect())
    }
}

impl Facts {
    /// Checks a whole batch first, so that applying it cannot fail halfway.
    fn admit(&self, changes: &[Change]) -> Result<(), String> {
        let mut count = self.by_id.len();
        let removes = changes.iter().any(|change| matches!(change, Change::Remove(_)));
        for change in changes {
            let (Change::Set(statement) | Change::Add(statement)) = change else { continue };
            let replaces = matches!(change, Change::Set(_))
                && self.with_key(&statement.subject, Some(&statement.relation)).next().is_some();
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

    fn write(&mut self, id: Option<FactId>, statement: Statement, at: f64, writes: &mut Vec<Write>) -> Update {
        let id = id.unwrap_or_else(|| {
            self.last_id += 1;
            writes.push(Write::put("last-fact".into(), &self.last_id));
            FactId(self.last_id)
        });
        let fact = Fact { id, subject: statement.subject, relation: statement.relation, value: statement.value, at };
        let (history, sample) = (self.history.entry(id).or_default(), Sample { at, value: fact.value.to_value() });
        let number = history.back().map_or(0, |(number, _)| number + 1);
        writes.extend([Write::put(fact_key(id), &fact), Write::put(sample_key(id, number), &(id, number, &sample))]);
        history.push_back((number, sample));
        if history.len() > MAX_SAMPLES {
            writes.extend(history.pop_front().map(|(oldest, _)| Write::delete(sample_key(id, oldest))));
        }
        self.insert(fact.clone());
        Update::Written(fact)
    }

    fn remove(&mut self, id: FactId, updates: &mut Vec<Update>, writes: &mut Vec<Write>) {
        let mut doomed = vec![id];
        while let Some(id) = doomed.pop() {
            let Some(fact) = self.by_id.remove(&id) else { continue };
            self.by_key.remove(&(spelled(&fact.subject), fact.relation.clone(), id));
            writes.push(Write::delete(fact_key(id)));
            writes.extend(
                self.history.remove(&id).into_iter().flatten().map(|(number, _)| Write::delete(sample_key(id, number))),
            );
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

fn sample_key(id: FactId, number: u64) -> String {
    format!("history/{:012x}/{number:012x}", id.0)
}
