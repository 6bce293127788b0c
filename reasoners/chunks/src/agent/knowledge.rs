//! The agent's knowledge base as a module, and as the place where strengths are kept.
//!
//! A subject is a chunk's id, and its relations are the chunk's properties. Rules read a copy in the engine, which
//! follows every change, and what they write goes to the knowledge base before the next rule fires.

use super::Rules;
use crate::Engine;
use crate::chunk::{Chunk, is_lasting};
use crate::value::{MAX_LIST, Value};
use agent_tk::knowledge::{Change, Fact, FactId, Pattern, Statement, Term, Update};
use agent_tk::{Agent, Error, FactKey, Failure, Knowledge, Uuid};
use serde_json::Value as Json;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{sync::Arc, time::Duration};
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio::time::Instant;

const MODULE: &str = "knowledge";
/// The relation that holds a chunk's type. Without it, the type is the subject.
const TYPE: &str = "chunk_type";
/// The relation of a rule's strength.
const STRENGTH: &str = "rule_strength";
/// The version of what rules store, and the fact that holds it.
const FORMAT: u64 = 1;
const FORMAT_KEY: [&str; 2] = ["rule_memory", "rule_format"];
/// How long changed strengths are held back, to spare an SD card.
const STORE_INTERVAL: Duration = Duration::from_secs(30);

/// If the rules store anything, marks it with this version's format. Refuses what a newer version wrote.
pub(super) async fn claim(rules: &Rules, knowledge: &Knowledge) -> Result<(), Failure> {
    let key = FactKey::new(FORMAT_KEY[0], FORMAT_KEY[1]);
    match knowledge.value(&key).await? {
        Some(newer) if newer.as_u64().is_none_or(|it| it > FORMAT) => Err(format!(
            "the rules' memory has format {newer}, and this version reads up to {FORMAT}; upgrade agent-tk"
        ))?,
        None if rules.learns || rules.modules.contains(MODULE) => Ok(knowledge.set(&key, FORMAT).await?),
        _ => Ok(()),
    }
}

pub(super) struct Mirror {
    knowledge: Knowledge,
    /// `None` if the rules neither use the module nor wait for `changed`.
    updates: Option<Receiver<Arc<Update>>>,
    copies: bool,
    /// Each fact's last value, if the rules wait for `changed`.
    values: Option<HashMap<FactId, (FactKey, Json)>>,
}

impl Mirror {
    pub async fn new(reasoner: &Rules, engine: &mut Engine, agent: &Agent) -> Result<Self, Failure> {
        let (copies, listens) = (reasoner.modules.contains(MODULE), reasoner.types.contains("changed"));
        let knowledge = agent.knowledge().clone();
        let mut mirror =
            Self { updates: (copies || listens).then(|| knowledge.watch()), knowledge, copies, values: None };
        if copies || listens {
            let facts = mirror.knowledge.query(&Pattern::default()).await?;
            let values = facts.iter().filter_map(|fact| Some((fact.id, (fact.key()?, fact.current()?))));
            mirror.values = listens.then(|| values.collect());
            engine.mirror(MODULE)?;
            mirror.copy(&facts, BTreeSet::new(), engine)?;
        }
        Ok(mirror)
    }

    /// The next change, or `Some(None)` if some were missed.
    pub async fn next(&mut self) -> Option<Option<Arc<Update>>> {
        match self.updates.as_mut()?.recv().await {
            Ok(update) => Some(Some(update)),
            Err(RecvError::Lagged(_)) => Some(None),
            Err(RecvError::Closed) => None,
        }
    }

    pub async fn hear(&mut self, update: Option<Arc<Update>>, engine: &mut Engine) -> Result<(), String> {
        let (fact, value) = match update.as_deref() {
            Some(Update::Written(fact)) => (fact, fact.current()),
            Some(Update::Removed(fact)) => (fact, None),
            _ => return self.catch_up(engine).await,
        };
        let Some(key) = fact.key() else { return Ok(()) };
        self.refresh(&key.subject, engine).await?;
        self.announce(fact.id, key, value, engine)
    }

    /// Stores what a rule changed, and nothing else of the chunk, since another may have been quicker. A reading is its
    /// sensor's alone: the rule's copy of it may be old.
    pub async fn write(
        &self,
        old: Option<Box<Chunk>>,
        new: Option<Box<Chunk>>,
        engine: &mut Engine,
    ) -> Result<(), String> {
        let Some(subject) = old.iter().chain(&new).find_map(|chunk| chunk.id.clone()) else { return Ok(()) };
        let (before, after) = (old.as_deref().map(relations).unwrap_or_default(), new.as_deref().map(relations));
        let written = async {
            let facts = self.about(&subject).await?;
            let is_changed = |name: &str| after.as_ref().is_none_or(|after| before.get(name) != after.get(name));
            let readings: Vec<&str> = facts.iter().filter(|it| it.gauge.is_some()).map(|it| &*it.relation).collect();
            let differs = |name: &str| is_changed(name) && !readings.contains(&name);
            let mut kept = BTreeSet::new();
            // `Set` replaces the latest fact of a relation, which so keeps its history. The others have to go.
            let is_reused = |fact: &&Fact| after.as_ref().is_some_and(|it| it.contains_key(&*fact.relation));
            let doomed = facts.iter().rev().filter(|fact| differs(&fact.relation));
            let doomed = doomed.filter(|fact| !(is_reused(fact) && kept.insert(&fact.relation)));
            let mut changes: Vec<Change> = doomed.map(|fact| Change::Remove(fact.id)).collect();
            for (name, term) in after.iter().flatten().filter(|(name, _)| differs(name)) {
                changes.push(Change::Set(Statement::new(Term::Name(subject.to_string()), *name, term.clone())));
            }
            if !changes.is_empty() {
                self.knowledge.apply(changes).await?;
            }
            Ok::<_, Error>(!readings.into_iter().any(is_changed))
        };
        let is_whole = written.await;
        if !matches!(is_whole, Ok(true)) {
            self.refresh(&subject, engine).await?;
        }
        let refused =
            |cause| format!("the knowledge base refused a change to {}: {cause}", crate::problem::quote(&subject));
        is_whole.map(drop).map_err(refused)
    }

    async fn about(&self, subject: &str) -> Result<Vec<Fact>, Error> {
        let mut pattern = Pattern::default();
        pattern.subject = Some(Term::Name(subject.into()));
        self.knowledge.query(&pattern).await
    }

    /// Asks again, because an update may be older than what the rules have written since.
    async fn refresh(&self, subject: &str, engine: &mut Engine) -> Result<(), String> {
        if !self.copies {
            return Ok(());
        }
        self.copy(&self.about(subject).await.map_err(|cause| cause.to_string())?, [subject.into()].into(), engine)
    }

    async fn catch_up(&mut self, engine: &mut Engine) -> Result<(), String> {
        self.updates = Some(self.knowledge.watch());
        let facts = self.knowledge.query(&Pattern::default()).await.map_err(|cause| cause.to_string())?;
        let held = engine.chunks(MODULE).filter_map(|chunk| Some(chunk.id.as_ref()?.to_string())).collect();
        self.copy(&facts, held, engine)?;
        let known = self.values.iter().flatten().map(|(id, (key, _))| (*id, (key.clone(), None)));
        let now = facts.iter().filter_map(|fact| Some((fact.id, (fact.key()?, fact.current()))));
        let latest: BTreeMap<_, _> = known.chain(now).collect();
        latest.into_iter().map(|(id, (key, value))| self.announce(id, key, value, engine)).fold(Ok(()), Result::and)
    }

    /// Makes chunks of `facts`, and removes those among `held` that have no facts left.
    fn copy(&self, facts: &[Fact], mut held: BTreeSet<String>, engine: &mut Engine) -> Result<(), String> {
        let mut subjects = BTreeMap::<&str, Vec<&Fact>>::new();
        for fact in
            facts.iter().filter(|fact| self.copies && is_lasting(&fact.relation) && fact.relation != FORMAT_KEY[1])
        {
            if let Term::Name(subject) = &fact.subject {
                subjects.entry(subject).or_default().push(fact);
            }
        }
        for (subject, facts) in subjects {
            held.remove(subject);
            engine.store(MODULE, chunk_of(subject, &facts)).map_err(|problem| problem.message)?;
        }
        held.iter().for_each(|id| engine.remove(MODULE, id));
        Ok(())
    }

    /// Queues `changed` if the fact's value is not what it was.
    fn announce(&mut self, id: FactId, key: FactKey, value: Option<Json>, engine: &mut Engine) -> Result<(), String> {
        let Some(values) = self.values.as_mut().filter(|_| ![TYPE, STRENGTH].contains(&&*key.relation)) else {
            return Ok(());
        };
        let was = match &value {
            Some(value) => values.insert(id, (key.clone(), value.clone())),
            None => values.remove(&id),
        };
        let was = was.map(|(_, was)| was);
        if was == value {
            return Ok(());
        }
        let event = Chunk::new("changed").with("subject", key.subject).with("relation", key.relation);
        engine.push(event.with("value", value).with("was", was)).map_err(|problem| problem.message)
    }
}

/// A relation with several values is a list, and a stale reading is absent.
fn chunk_of(subject: &str, facts: &[&Fact]) -> Chunk {
    let mut relations = BTreeMap::<&str, Vec<Json>>::new();
    facts.iter().for_each(|fact| relations.entry(&fact.relation).or_default().extend(fact.current()));
    let kind = relations.remove(TYPE).and_then(|mut kinds| kinds.pop());
    let blank =
        Chunk { id: Some(subject.into()), ..Chunk::new(kind.as_ref().and_then(Json::as_str).unwrap_or(subject)) };
    relations.into_iter().fold(blank, |chunk, (name, mut values)| {
        values.truncate(MAX_LIST);
        chunk.with(name, if values.len() == 1 { values.remove(0) } else { values.into() })
    })
}

fn relations(chunk: &Chunk) -> BTreeMap<&str, Term> {
    let term =
        |value: &Value| value.name().map_or_else(|| Term::Literal(value.to_json()), |it| Term::Name(it.to_string()));
    let properties = chunk.properties.iter().map(|(name, value)| (name.as_str(), term(value)));
    let has_own_type = chunk.id.as_ref() != Some(&chunk.kind) || chunk.properties.is_empty();
    properties.chain(has_own_type.then(|| (TYPE, Term::Literal(chunk.kind().into())))).collect()
}

/// The rules' strengths as they are in the knowledge base.
pub(super) struct Strengths {
    knowledge: Knowledge,
    stored: HashMap<String, f64>,
    due: Instant,
}

impl Strengths {
    pub async fn restore(engine: &mut Engine, agent: &Agent) -> Result<Self, Error> {
        let (knowledge, mut pattern) = (agent.knowledge().clone(), Pattern::default());
        pattern.relation = Some(STRENGTH.into());
        let facts = knowledge.query(&pattern).await?;
        let found: BTreeMap<FactKey, f64> =
            facts.iter().filter_map(|fact| Some((fact.key()?, fact.current()?.as_f64()?))).collect();
        engine.restore_strengths(|rule| found.get(&key_of(rule)).copied());
        Ok(Self { knowledge, stored: engine.strengths().collect(), due: Instant::now() + STORE_INTERVAL })
    }

    pub async fn store(&mut self, engine: &mut Engine, at_once: bool) -> Result<(), String> {
        if !at_once && Instant::now() < self.due {
            return Ok(());
        }
        self.due = Instant::now() + STORE_INTERVAL;
        let changed: Vec<_> = engine.strengths().filter(|(rule, it)| self.stored.get(rule) != Some(it)).collect();
        if !changed.is_empty() {
            let changes = changed.iter().map(|(rule, strength)| Change::Set(Statement::of(&key_of(rule), *strength)));
            self.knowledge
                .apply(changes.collect())
                .await
                .map_err(|cause| format!("cannot store strengths: {cause}"))?;
        }
        self.stored.extend(changed);
        Ok(())
    }
}

/// A rule with no id is known by a hash of its text.
fn key_of(rule: &str) -> FactKey {
    let hash = || Uuid::new_v5(&Uuid::NAMESPACE_OID, rule.as_bytes()).simple().to_string();
    FactKey::new(format!("rule_{}", if rule.contains(' ') { hash() } else { rule.into() }), STRENGTH)
}
