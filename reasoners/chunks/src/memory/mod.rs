//! Modules: each has a buffer that rules see, a queue behind it, and a graph of stored chunks.

mod activation;
mod graph;

pub(crate) use activation::Activation;
pub(crate) use graph::{Graph, Slot};

use crate::chunk::Chunk;
use crate::value::Value;
use crate::word::Word;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// The numbers of the two modules that always exist.
pub(crate) const GOAL: usize = 0;
pub(crate) const FACTS: usize = 1;
/// The most chunks that wait for one buffer.
pub(crate) const MAX_QUEUE: usize = 10_000;

/// How a module's last request went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Status {
    #[default]
    Okay,
    Pending,
    NoMatch,
    Failed,
    Forbidden,
}

impl Status {
    pub fn value(self) -> Value {
        Value::Name(Word::from(match self {
            Self::Okay => "okay",
            Self::Pending => "pending",
            Self::NoMatch => "nomatch",
            Self::Failed => "failed",
            Self::Forbidden => "forbidden",
        }))
    }
}

/// From 1 to 10; the highest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Priority(u8);

impl Priority {
    pub const NORMAL: Self = Self(5);
    pub const HIGHEST: Self = Self(10);

    /// The priority that a `@priority` property gives, if there is one.
    pub fn of(value: Option<Value>) -> Result<Self, String> {
        match value.map(|value| value.number().filter(|number| (1.0..=10.0).contains(number))) {
            None => Ok(Self::NORMAL),
            Some(Some(number)) => Ok(Self(number as u8)),
            Some(None) => Err("`@priority` is a number from 1 to 10".into()),
        }
    }
}

/// What is left of an iteration.
#[derive(Default)]
pub(crate) struct Cursor {
    pub items: VecDeque<Arc<Chunk>>,
    /// Whether the items are in the graph, where they may change or go before their turn.
    pub stored: bool,
}

#[derive(Default)]
pub(crate) struct Module {
    pub name: Word,
    pub graph: Graph,
    pub status: Status,
    pub cursor: Cursor,
    /// Whether the host is told of what rules store and delete here.
    pub reported: bool,
    /// Set when the buffer is written or emptied.
    pub changed: bool,
    /// Set when a chunk enters the buffer.
    pub filled: bool,
    buffer: Option<Arc<Chunk>>,
    queue: BTreeMap<(Reverse<Priority>, u64), Arc<Chunk>>,
    arrivals: u64,
}

impl Module {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn buffer(&self) -> Option<&Chunk> {
        self.buffer.as_deref()
    }

    /// The buffer's chunk, to change in place. An empty buffer first gets a blank one of type `kind`.
    pub fn edit(&mut self, kind: &str) -> &mut Chunk {
        Arc::make_mut(self.buffer.get_or_insert_with(|| Arc::new(Chunk::new(kind))))
    }

    pub fn write(&mut self, chunk: Arc<Chunk>) {
        self.buffer = Some(chunk);
        self.note_write();
    }

    pub fn note_write(&mut self) {
        (self.changed, self.filled) = (true, true);
        if self.status == Status::NoMatch {
            self.status = Status::Okay;
        }
    }

    /// Empties the buffer, and moves the head of the queue into it.
    pub fn clear(&mut self) {
        self.changed |= self.buffer.take().is_some();
        if let Some((_, next)) = self.queue.pop_first() {
            self.write(next);
        }
    }

    /// Fills an empty buffer, or else joins the queue.
    pub fn push(&mut self, chunk: Chunk, priority: Priority) -> Result<(), String> {
        if self.buffer.is_none() {
            self.write(Arc::new(chunk));
        } else if self.queue.len() < MAX_QUEUE {
            self.arrivals += 1;
            self.queue.insert((Reverse(priority), self.arrivals), Arc::new(chunk));
        } else {
            let (module, kind) = (&self.name, crate::problem::quote(&chunk.kind));
            return Err(format!("the {module} queue is at its limit of {MAX_QUEUE} chunks, so {kind} is dropped"));
        }
        Ok(())
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Takes some chunks out of the queue and the buffer.
    pub fn withdraw(&mut self, doomed: impl Fn(&Chunk) -> bool) {
        self.queue.retain(|_, chunk| !doomed(chunk));
        if self.buffer().is_some_and(doomed) {
            self.clear();
        }
    }
}
