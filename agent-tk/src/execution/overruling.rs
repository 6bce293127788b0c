//! Off always wins: a request for an output's safe state cancels the missions that would undo it.
//!
//! Those are the mission whose run it ends, and every earlier one that has yet to switch the output on, whether it is
//! in this queue already or still waits at its requester. A mission that makes safe what it switched on itself only
//! tidies up, and overrules nobody. A [family](crate::family) counts as one mission. An agent looks inside its own
//! named tasks, so that their callers stop at once. Other agents' are turned down when they get here.

use super::lot::{Lot, LotId, Stage};
use crate::age::Age;
use crate::decision::{Needs, is_first};
use crate::family::Family;
use crate::tst::Leaf;
use crate::tst::internal::{NodeId, Tree};
use crate::write::Write;
use crate::{Action, Name, Platforms, named};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::{sync::Arc, time::Duration};
use uuid::Uuid;

/// How much a mission's age may be understated by the delay of the message that gave it.
const TRANSIT: Duration = Duration::from_secs(5);

/// Where a mission comes from, and when.
pub(crate) struct Origin {
    pub family: Family,
    /// Its own age.
    pub age: Duration,
}

impl Origin {
    fn age_of_first(&self) -> Duration {
        self.age + self.family.older_by
    }
}

/// The latest request for one output's safe state.
#[derive(Serialize, Deserialize)]
pub(crate) struct SafeRequest {
    output: String,
    mission: Uuid,
    requester: Name,
    number: u64,
    /// For the records of the missions that it cancels.
    why: String,
    /// Its mission's age, which a restart loses.
    #[serde(skip)]
    age: Option<Age>,
    /// When it was carried out; the agent's start, if that was before.
    #[serde(skip)]
    done: Duration,
}

impl SafeRequest {
    /// Whether `other` was submitted first. Numbers are exact, and ages are all that two requesters have in common.
    fn follows(&self, other: &Origin, now: Duration) -> bool {
        let (family, age) = (&other.family, other.age_of_first());
        if family.first == self.mission {
            false
        } else if family.requester == self.requester && family.number.min(self.number) > 0 {
            // A requester that has lost its data counts from the beginning again.
            family.number < self.number && age + TRANSIT >= now.saturating_sub(self.done)
        } else {
            self.age.is_some_and(|own| age > own.at(now))
        }
    }
}

/// What an agent remembers of who switched its outputs.
pub(crate) struct Overruling {
    agent: Name,
    /// The mission that last switched each output on, and whether it has left it so.
    users: BTreeMap<String, (Uuid, bool)>,
    requests: BTreeMap<String, SafeRequest>,
}

impl Overruling {
    pub fn restore(agent: Name, requests: Vec<SafeRequest>) -> Self {
        let requests = requests.into_iter().map(|it| (it.output.clone(), it)).collect();
        Self { agent, users: BTreeMap::new(), requests }
    }

    /// Why a mission may no longer do `tree`, which has these `needs`.
    pub fn bars(
        &self,
        origin: &Origin,
        (tree, needs): (&Arc<Tree>, &Needs),
        platforms: &Platforms,
        now: Duration,
    ) -> Option<&str> {
        let is_undone = |output: &Action| {
            let leaves = tree.leaves(0).map(|node| Leaf::new(tree.clone(), node));
            (needs.switches.contains(&output.name) && Needs::switching_on(tree, output).next().is_some())
                || named::switches_on(leaves, output, &self.agent, platforms)
        };
        let mut later = self.requests.values().filter(|it| it.follows(origin, now));
        later.find(|it| platforms.action(&it.output).is_some_and(is_undone)).map(|it| it.why.as_str())
    }

    /// Takes in that a leaf of an output has started. Returns the output if that overrules others.
    pub(super) fn started<'a>(
        &mut self,
        (id, node): (LotId, NodeId),
        lots: &mut BTreeMap<LotId, Lot>,
        platforms: &'a Platforms,
        writes: &mut Vec<Write>,
        now: Duration,
    ) -> Option<&'a str> {
        let lot = lots.get(&id)?;
        let (leaf, mission) = (Leaf::new(lot.spec.tree.clone(), node), lot.first_mission());
        let (output, user) = (platforms.action(leaf.name())?, self.users.get_mut(leaf.name()));
        if !output.is_kept_safe_by(&leaf) {
            self.users.insert(output.name.clone(), (mission, output.is_left_on_by(&leaf)));
            return None;
        }
        let user = user.map(|(mission, is_on)| (*mission, std::mem::take(is_on)));
        if !lot.needs.secures.contains(&output.name) || user.is_some_and(|(user, _)| user == mission) {
            return None;
        }
        let label = leaf.label().or(lot.spec.tree[0].label.as_deref());
        let label = label.map(|label| format!(" \"{label}\"")).unwrap_or_default();
        let (requester, origin) = (&lot.spec.requester, lot.origin(now));
        let why = format!("{} was put in its safe state by mission {}{label} of {requester}", output.name, id.mission);
        // A guard such as "when it leaks, close" speaks when it fires, not when it was set up.
        let is_prompt = origin.family.is_prompt && {
            let tree = &lot.spec.tree;
            is_first(tree, node) || tree.leaves(0).all(|it| it > node || lot.needs.secures.contains(&tree[it].name))
        };
        let (number, age) = if is_prompt { (origin.family.number, origin.age_of_first()) } else { (0, Duration::ZERO) };
        let (requester, age) = (origin.family.requester.clone(), Some(Age::new(age, now)));
        let request = SafeRequest { output: output.name.clone(), mission, requester, number, why, age, done: now };
        let is_latest = !is_prompt || self.requests.get(&output.name).is_none_or(|last| !last.follows(&origin, now));

        for other in lots.values_mut().filter(|other| other.first_mission() != mission && !other.has_ended()) {
            let is_earlier = request.follows(&other.origin(now), now);
            let undoes = |node: NodeId| match &other.run {
                Some(run) if is_earlier => run.is_ahead(node),
                _ => is_earlier || other.leaves.get(&node).is_some_and(|leaf| leaf.stage != Stage::Pending),
            };
            let uses_it = other.needs.switches.contains(&output.name);
            if user == Some((other.first_mission(), true))
                || (uses_it && Needs::switching_on(&other.spec.tree, output).any(undoes))
                || (is_earlier && named::switches_on(other.calls_after(&request, now), output, &self.agent, platforms))
            {
                other.barred.insert(output.name.clone());
                other.overrule(&request.why, now);
            }
        }
        // The missions of their named tasks go on until the cancel reaches them.
        let barred = lots.values().filter(|lot| lot.barred.contains(&output.name));
        let barred = BTreeSet::from_iter(barred.map(|lot| lot.spec.id.mission));
        for called in lots.values_mut().filter(|lot| named::callers(&lot.spec.via).any(|it| barred.contains(&it))) {
            called.barred.insert(output.name.clone());
        }
        if is_latest {
            writes.push(Write::put(format!("{}{}", crate::journal::SECURED, output.name), &request));
            self.requests.insert(output.name.clone(), request);
        }
        Some(&output.name)
    }
}

impl Lot {
    pub(super) fn family(&self) -> Family {
        let spec = &self.spec;
        spec.family.clone().unwrap_or_else(|| Family::of(spec.id.mission, spec.requester.clone(), spec.number))
    }

    fn first_mission(&self) -> Uuid {
        self.spec.family.as_ref().map_or(self.spec.id.mission, |family| family.first)
    }

    /// Its named tasks whose missions may be submitted after `request`. Earlier ones are overruled like any other.
    fn calls_after(&self, request: &SafeRequest, now: Duration) -> Vec<Leaf> {
        let tree = &self.spec.tree;
        let asked_ago = request.age.map_or(Duration::ZERO, |age| age.at(now));
        let may_follow = |node: NodeId| match self.leaves.get(&node).map(|leaf| leaf.stage) {
            Some(Stage::Acting(since)) if !tree.is_looped(node) => {
                self.age.at(now).saturating_sub(since) <= asked_ago + TRANSIT
            }
            _ => self.run.as_ref().is_none_or(|run| run.is_ahead(node)),
        };
        let calls = self.named.iter().copied().filter(|&node| may_follow(node));
        Vec::from_iter(calls.map(|node| Leaf::new(tree.clone(), node)))
    }

    pub fn origin(&self, now: Duration) -> Origin {
        Origin { family: self.family(), age: self.age.at(now) }
    }
}
