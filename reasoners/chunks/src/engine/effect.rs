//! What the engine asks of its host.

use super::TaskId;
use crate::chunk::{Chunk, write_properties};
use crate::memory::Priority;
use crate::word::Word;
use std::fmt;

/// Something for the host to do or to know.
#[derive(Debug)]
#[non_exhaustive]
pub enum Effect {
    /// An action that is not built in. Answer with [`finish`](super::Engine::finish) or
    /// [`dismiss`](super::Engine::dismiss).
    Call(Call),
    /// A task for another agent. Answer with [`end`](super::Engine::end).
    #[non_exhaustive]
    Delegate {
        /// The task.
        task: TaskId,
        /// The agent's name, or `None` for the winner of an auction.
        agent: Option<String>,
        /// What is to be done.
        chunk: Chunk,
    },
    /// Whatever the host is doing for this task is no longer wanted.
    Cancel(TaskId),
    /// A task that the host [started](super::Engine::start) has ended.
    #[non_exhaustive]
    Ended {
        /// The task.
        task: TaskId,
        /// Whether it is done, or why it failed.
        outcome: Result<(), String>,
    },
    /// A chunk for one agent.
    #[non_exhaustive]
    Message {
        /// Its name.
        agent: String,
        /// The message.
        chunk: Chunk,
    },
    /// A chunk for the subscribers of a topic.
    #[non_exhaustive]
    Publish {
        /// The topic.
        topic: String,
        /// The message.
        chunk: Chunk,
    },
    /// The rules want the chunks of this topic.
    Subscribe(String),
    /// They no longer do.
    Unsubscribe(String),
    /// A rule changed a module that the host [mirrors](super::Engine::mirror): the chunk before, and after.
    #[doc(hidden)]
    Stored(Option<Box<Chunk>>, Option<Box<Chunk>>),
    /// A line of the trace, if that is switched on.
    Trace(String),
    /// An action could not be done, or a limit was reached. The engine goes on.
    Fault(String),
}

/// One use of an action that the host provides. `Display` writes its name and properties.
#[derive(Debug)]
pub struct Call {
    pub(super) action: Word,
    pub(super) chunk: Chunk,
    pub(super) on: Option<Word>,
    pub(super) task: Option<TaskId>,
    pub(super) module: usize,
    pub(super) priority: Priority,
}

impl Call {
    /// The value of `@do`.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// The action's type and properties, with the variables filled in.
    pub fn chunk(&self) -> &Chunk {
        &self.chunk
    }

    /// The value of `@on`: an agent's name, or `*`.
    pub fn on(&self) -> Option<&str> {
        self.on.as_deref()
    }

    /// The task that it is part of.
    pub fn task(&self) -> Option<TaskId> {
        self.task
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.action)?;
        write_properties(self.chunk.plain(), f)
    }
}
