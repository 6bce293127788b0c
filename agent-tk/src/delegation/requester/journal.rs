//! An open mission on disk: a chain of differences, so that a step of a large mission writes little.

use super::mission::{Call, Head, LotState, Mission, Status, Trace};
use crate::delegation::node::read;
use crate::delegation::{Age, Batch};
use crate::tst::internal::NodeId;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A gap longer than this between the stored and the present date is taken for a clock that was set, not for time
/// that passed: a Raspberry Pi starts in 1970.
pub(super) const LONGEST_OUTAGE: Duration = Duration::from_secs(366 * 86_400);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    age: Duration,
    #[serde(skip_serializing_if = "Option::is_none")]
    head: Option<Head>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    lots: Vec<(usize, LotState)>,
    traces: Vec<(NodeId, Trace)>,
    calls: Vec<Call>,
}

impl Mission {
    pub fn restore(entries: &[(String, Vec<u8>)], wall: Duration) -> Result<Self, String> {
        let damaged = |what: &str| format!("the entry {} is damaged: {what}", entries[0].0);
        let mut chain = entries.iter().map(|(key, bytes)| read::<Entry>(key, bytes)).collect::<Result<Vec<_>, _>>()?;
        let head =
            chain.iter_mut().rev().find_map(|entry| entry.head.take()).ok_or_else(|| damaged("it has no task"))?;
        let stored_age = chain.last().map_or(Duration::ZERO, |entry| entry.age);
        let by_the_date = wall.checked_sub(head.submitted).filter(|age| *age < stored_age + LONGEST_OUTAGE);
        let mut mission = Self::new(head, Age::new(stored_age.max(by_the_date.unwrap_or_default()), Duration::ZERO));
        for entry in chain {
            mission.status = entry.status.unwrap_or(mission.status);
            for (index, lot) in entry.lots {
                *mission.lots.get_mut(index).ok_or_else(|| damaged("it names no lot"))? = lot;
            }
            if entry.traces.iter().any(|(node, _)| *node >= mission.head.tree.len()) {
                return Err(damaged("it names no node"));
            }
            mission.traces.extend(entry.traces);
            entry.calls.into_iter().for_each(|call| mission.call(call));
        }
        // What the interpreter asked for is in the lots' stored states.
        while mission.run.as_mut().and_then(|run| run.step()).is_some() {}
        let changes = &mut mission.changes;
        (changes.head, changes.entries) = (false, entries.len() as u32);
        (changes.stored_status, changes.stored_calls) = (Some(mission.status.clone()), mission.calls.len());
        mission.event(Duration::ZERO);
        Ok(mission)
    }

    pub fn store(&mut self, batch: &mut Batch, now: Duration) {
        // A mission that is paused or moved again and again would grow without bound, so start its chain afresh.
        if self.changes.entries as usize > 64 + 8 * self.head.tree.len() {
            self.erase(batch);
            let changes = &mut self.changes;
            (changes.head, changes.entries, changes.stored_status, changes.stored_calls) = (true, 0, None, 0);
            (changes.lots, changes.traces) = ((0..self.lots.len()).collect(), self.traces.keys().copied().collect());
        }
        let changes = &mut self.changes;
        let entry = Entry {
            age: self.age.at(now),
            head: std::mem::take(&mut changes.head).then(|| self.head.clone()),
            status: (changes.stored_status.as_ref() != Some(&self.status)).then(|| self.status.clone()),
            lots: std::mem::take(&mut changes.lots)
                .into_iter()
                .filter_map(|index| Some((index, self.lots.get(index)?.clone())))
                .collect(),
            traces: std::mem::take(&mut changes.traces)
                .into_iter()
                .filter_map(|node| Some((node, self.traces.get(&node)?.clone())))
                .collect(),
            calls: self.calls[changes.stored_calls..].to_vec(),
        };
        if entry.head.is_some()
            || entry.status.is_some()
            || !(entry.lots.is_empty() && entry.traces.is_empty() && entry.calls.is_empty())
        {
            batch.put(self.entry_key(self.changes.entries), &entry);
            let changes = &mut self.changes;
            (changes.entries, changes.stored_calls) = (changes.entries + 1, self.calls.len());
            changes.stored_status = entry.status.or(changes.stored_status.take());
        }
    }

    pub fn erase(&self, batch: &mut Batch) {
        (0..self.changes.entries).for_each(|entry| batch.delete(self.entry_key(entry)));
    }

    fn entry_key(&self, entry: u32) -> String {
        format!("mission/{:016x}/{entry:06x}", self.head.number)
    }
}
