//! A mission, and those that agents make for its named tasks and for the parts that leaders pass down.
//!
//! The members are submitted one after another, but the work was asked for once. So against a request for a safe state
//! each of them stands where the first does.

use crate::Name;
use crate::tst::internal::time;
use crate::wire::{Dropped, mission_id};
use agent_tk_proto::wire;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use uuid::Uuid;

/// The first mission of a family, as a member sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Family {
    pub(crate) first: Uuid,
    pub(crate) requester: Name,
    /// Its place among its requester's missions; 0 if the requester does not say.
    pub(crate) number: u64,
    /// How much older it is than the member.
    pub(crate) older_by: Duration,
    /// The member stands for what the first begins with.
    pub(crate) is_prompt: bool,
}

impl Family {
    /// That of a mission which is the first itself.
    pub(crate) fn of(first: Uuid, requester: Name, number: u64) -> Self {
        Self { first, requester, number, older_by: Duration::ZERO, is_prompt: true }
    }

    /// As the mission sees it that a member of this `age` makes for one of its leaves.
    pub(crate) fn extended(self, age: Duration, is_prompt: bool) -> Self {
        Self { older_by: self.older_by + age, is_prompt: self.is_prompt && is_prompt, ..self }
    }

    pub(crate) fn read(said: &wire::Family) -> Result<Self, Dropped> {
        Ok(Self {
            first: mission_id(&said.first)?,
            requester: said.requester.parse()?,
            number: said.number,
            older_by: time::seconds(said.older_by),
            is_prompt: said.prompt,
        })
    }

    pub(crate) fn written(&self) -> wire::Family {
        wire::Family {
            first: self.first.to_string(),
            requester: self.requester.to_string(),
            number: self.number,
            older_by: self.older_by.as_secs_f64(),
            prompt: self.is_prompt,
        }
    }
}
