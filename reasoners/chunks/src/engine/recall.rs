//! The actions on a module's graph: `get`, `put`, `patch`, `delete` and `next`.

use super::actions::Firing;
use super::{Effect, Engine};
use crate::chunk::{Chunk, is_lasting};
use crate::memory::{Cursor, FACTS, Module, Slot, Status};
use crate::value::{self, Value};
use crate::word::Word;
use std::sync::Arc;

impl Engine {
    pub(super) fn get(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let (id, now) = (exact_id(firing), self.memory_time());
        let slot = match &id {
            Some(id) => self.modules[firing.action.module].graph.slot(id),
            None => self.best_match(firing),
        };
        let module = &mut self.modules[firing.action.module];
        slot.into_iter().for_each(|slot| module.graph.rehearse(slot, now));
        match slot.and_then(|slot| module.graph.chunk(slot).cloned()).or_else(|| date_chunk(&id?)) {
            Some(chunk) => reply(module, chunk, firing),
            None => {
                module.status = Status::NoMatch;
                module.clear();
            }
        }
        Ok(())
    }

    /// Merges the buffer and then the action into the chunk `@id`, or the best match, or a new chunk.
    pub(super) fn put(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let id = exact_id(firing).or_else(|| {
            let slot = self.best_match(firing)?;
            self.modules[firing.action.module].graph.chunk(slot)?.id.clone()
        });
        let id = id.unwrap_or_else(|| self.fresh_id(firing.action.module));
        self.merge(id, firing)
    }

    /// Like `put`, into a chunk that exists: `@id`, or the one that the buffer is a copy of.
    pub(super) fn patch(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let module = &self.modules[firing.action.module];
        let id = exact_id(firing).or_else(|| module.buffer()?.id.clone());
        let stored = id.filter(|id| module.graph.slot(id).is_some() || value::date(id).is_some());
        self.merge(stored.ok_or("no stored chunk has that id")?, firing)
    }

    fn merge(&mut self, id: Word, firing: &Firing<'_>) -> Result<(), String> {
        let module = &mut self.modules[firing.action.module];
        if value::date(&id).is_some() {
            module.status = Status::Forbidden;
            return Ok(());
        }
        let old = module.graph.get(&id).cloned();
        let mut chunk = Chunk::clone(old.as_deref().or(module.buffer()).unwrap_or(&Chunk::new("chunk")));
        let copied = module.buffer().iter().flat_map(|buffer| &buffer.properties).cloned().collect::<Vec<_>>();
        copied.into_iter().for_each(|(name, value)| chunk.set(&name, value));
        firing.action.apply(&mut chunk, firing.bindings)?;
        chunk
            .properties
            .retain(|(name, _)| is_lasting(name) || old.as_ref().is_some_and(|it| it.value(name).is_some()));
        chunk.id = Some(id);
        if let Some(old) = &old {
            chunk.kind = old.kind.clone();
        }
        self.save(firing.action.module, chunk)
    }

    /// Stores a chunk, which has an id, on behalf of a rule.
    pub(super) fn save(&mut self, module: usize, chunk: Chunk) -> Result<(), String> {
        let (now, chunk) = (self.memory_time(), Arc::new(chunk));
        let module = &mut self.modules[module];
        let old = chunk.id.as_ref().and_then(|id| module.graph.get(id)).cloned();
        let slot = module.graph.store(chunk.clone(), None, now)?;
        if old.is_some() {
            module.graph.rehearse(slot, now);
        }
        module.status = Status::Okay;
        if module.reported {
            self.effects.push_back(Effect::Stored(old.map(copy), Some(copy(chunk))));
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let graph = &self.modules[firing.action.module].graph;
        let ids: Vec<Word> = match exact_id(firing) {
            Some(id) => vec![id],
            None => matches(&self.modules, firing).filter_map(|slot| graph.chunk(slot)?.id.clone()).collect(),
        };
        let module = &mut self.modules[firing.action.module];
        module.status = Status::Okay;
        for id in ids {
            if let Some(old) = module.graph.remove(&id).filter(|_| module.reported) {
                self.effects.push_back(Effect::Stored(Some(copy(old)), None));
            }
        }
        Ok(())
    }

    /// Goes on with the iteration if its next item matches the action, and otherwise starts one over the graph.
    pub(super) fn next(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let (number, now) = (firing.action.module, self.memory_time());
        refresh(&mut self.modules[number]);
        let (module, facts) = (&self.modules[number], &self.modules[FACTS].graph);
        let fits = |item: &Arc<Chunk>| firing.action.pattern.matches(item, firing.bindings, [&module.graph, facts]);
        if !module.cursor.items.front().is_some_and(fits) {
            let slots =
                matches(&self.modules, firing).filter(|it| module.graph.comes_to_mind(*it, now, &mut self.random));
            let items = slots.filter_map(|slot| module.graph.chunk(slot).cloned()).collect();
            self.modules[number].cursor = Cursor { items, stored: true };
        }
        self.advance_cursor(number, firing);
        Ok(())
    }

    /// Writes the cursor's next item. With none, the buffer stays as it is.
    pub(super) fn advance_cursor(&mut self, number: usize, firing: &Firing<'_>) {
        let Some(item) = self.modules[number].cursor.items.pop_front() else {
            self.modules[number].status = Status::NoMatch;
            return;
        };
        let (mut item, now) = (Arc::unwrap_or_clone(item), self.memory_time());
        self.identify(number, &mut item);
        let module = &mut self.modules[number];
        if let Some(slot) = item.id.as_ref().filter(|_| module.cursor.stored).and_then(|id| module.graph.slot(id)) {
            module.graph.rehearse(slot, now);
        }
        refresh(module);
        item.set("@more", Value::Boolean(!module.cursor.items.is_empty()));
        reply(module, Arc::new(item), firing);
    }

    fn best_match(&mut self, firing: &Firing<'_>) -> Option<Slot> {
        let now = self.memory_time();
        self.modules[firing.action.module].graph.best(matches(&self.modules, firing), now, &mut self.random)
    }
}

fn matches<'a>(modules: &'a [Module], firing: &'a Firing<'_>) -> impl Iterator<Item = Slot> {
    let graph = &modules[firing.action.module].graph;
    graph.matches(&firing.action.pattern, firing.bindings, [graph, &modules[FACTS].graph])
}

/// The one chunk that the action names. Its type and properties then select nothing.
fn exact_id(firing: &Firing<'_>) -> Option<Word> {
    firing.action.term("@id")?.exact(firing.bindings)?.word()
}

fn reply(module: &mut Module, mut chunk: Arc<Chunk>, firing: &Firing<'_>) {
    if let Some(tag) = firing.option("@tag") {
        Arc::make_mut(&mut chunk).set("@tag", tag);
    }
    module.write(chunk);
    module.status = Status::Okay;
}

/// Brings the cursor's next item up to date, passing over those that have been deleted.
fn refresh(Module { cursor, graph, .. }: &mut Module) {
    while let Some(item) = cursor.items.front_mut().filter(|_| cursor.stored) {
        if let Some(current) = item.id.as_ref().and_then(|id| graph.get(id)) {
            *item = current.clone();
            return;
        }
        cursor.items.pop_front();
    }
}

fn copy(chunk: Arc<Chunk>) -> Box<Chunk> {
    Box::new(Arc::unwrap_or_clone(chunk))
}

/// The read-only chunk that a date stands for.
fn date_chunk(id: &Word) -> Option<Arc<Chunk>> {
    let pieces = value::date(id)?;
    let date = pieces.date();
    let mut chunk = Chunk::new("iso8601").with("year", date.year()).with("month", date.month()).with("day", date.day());
    if let Some(time) = pieces.time() {
        chunk = chunk.with("hour", time.hour()).with("minute", time.minute()).with("second", time.second());
    }
    chunk = chunk.with("offset", pieces.to_numeric_offset().map(|offset| offset.seconds() / 60));
    Some(Arc::new(Chunk { id: Some(id.clone()), ..chunk }))
}
