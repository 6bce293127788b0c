//! Which facts are readings. A network may have millions that are not, so they are looked through only once.

use agent_tk::knowledge::{Fact, Pattern, Update};
use agent_tk::{Error, FactKey, Knowledge};
use std::{collections::BTreeSet, sync::Arc};
use tokio::sync::broadcast::{Receiver, error::TryRecvError};

#[derive(Default)]
pub(super) struct Index {
    keys: BTreeSet<FactKey>,
    /// The changes since `keys` was right. There are none before the first query, or once some have been missed.
    updates: Option<Receiver<Arc<Update>>>,
}

impl Index {
    /// Waits for one change, and takes it in. It returns `false` at once if there are none to follow.
    pub async fn follow(&mut self) -> bool {
        let Some(updates) = &mut self.updates else { return false };
        match updates.recv().await {
            Ok(update) => self.note(&update),
            Err(_) => self.updates = None,
        }
        true
    }

    /// The key of every reading, and perhaps of some that are gone.
    pub async fn keys(&mut self, knowledge: &Knowledge) -> Result<&BTreeSet<FactKey>, Error> {
        loop {
            match self.updates.as_mut().map(Receiver::try_recv) {
                Some(Ok(update)) => self.note(&update),
                Some(Err(TryRecvError::Empty)) => return Ok(&self.keys),
                _ => break,
            }
        }
        self.updates = None;
        let updates = knowledge.watch();
        self.keys = knowledge.query(&Pattern::default()).await?.iter().filter_map(key_of).collect();
        self.updates = Some(updates);
        Ok(&self.keys)
    }

    fn note(&mut self, update: &Update) {
        if let Update::Written(fact) = update {
            self.keys.extend(key_of(fact));
        }
    }
}

fn key_of(fact: &Fact) -> Option<FactKey> {
    fact.gauge.as_ref().and_then(|_| fact.key())
}

#[tokio::test]
async fn a_later_reading_is_found_even_if_its_news_was_missed() {
    use agent_tk::knowledge::{Change, Gauge, Statement};
    let (knowledge, mut index) = (Knowledge::in_memory(), Index::default());
    let keys = ["a", "b", "c"].map(|subject| FactKey::new(subject, "level"));
    for (count, noise) in [(1, 0), (2, 1), (3, 2000)] {
        let reading = Change::Measure(Statement::of(&keys[count - 1], 1), Gauge::new("m", None), None);
        knowledge.apply(vec![reading]).await.unwrap();
        for value in 0..noise {
            knowledge.set(&FactKey::new("no", "reading"), value).await.unwrap();
        }
        assert!(index.keys(&knowledge).await.unwrap().iter().eq(&keys[..count]));
    }
}
