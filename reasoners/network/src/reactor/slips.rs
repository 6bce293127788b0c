//! Compares a fleet file's triggers and schedules with its own sensors and actions.

use super::keeper::agree;
use super::keeps::is_safe;
use super::trigger::{Keep, Source, Trigger};
use crate::schedule::{Job, NO_SKY};
use crate::{Document, Schedule};
use agent_tk::internal::{Gravity, Inventory, Provided, Slip};
use agent_tk::tst::internal::{Kind, nearest};
use agent_tk::{FactKey, Leaf, Task};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

struct Checker<'a> {
    inventory: &'a Inventory<'a>,
    /// The relations of each subject that the file has facts of.
    facts: BTreeMap<String, BTreeSet<String>>,
    /// The names in its SCs.
    names: BTreeSet<&'a str>,
    /// The trigger or schedule that is being checked: its pointer, and what to call it.
    place: (String, String),
    slips: Vec<Slip>,
}

/// `zone3` is more likely another than a slip for `zone2`.
fn near<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let known = Vec::from_iter(known);
    let same_letters = known.iter().copied().find(|it| it.eq_ignore_ascii_case(word));
    same_letters.or_else(|| nearest(word, known.into_iter().filter(|it| letters(it) != letters(word))))
}

pub(crate) fn find(
    triggers: &[Trigger],
    schedules: &[Schedule],
    documents: &[Document],
    inventory: &Inventory<'_>,
) -> Vec<Slip> {
    let scheduled = schedules.iter().map(|it| if let Job::Task(task) = &it.job { Some(task) } else { None });
    let tasks = triggers.iter().map(|it| it.task.as_ref()).chain(scheduled.clone()).flatten();
    let leaves = Vec::from_iter(
        tasks.filter_map(|it| Task::try_from(it.clone()).ok()).flat_map(|it| Vec::from_iter(it.leaves())),
    );
    let stated =
        leaves.iter().filter_map(|leaf| if let Kind::SetFact(key, _) = leaf.kind() { Some(key) } else { None });
    let mut facts = BTreeMap::<_, BTreeSet<_>>::new();
    for key in inventory.facts.iter().chain(stated) {
        facts.entry(key.subject.clone()).or_default().insert(key.relation.clone());
    }
    let names = documents.iter().flat_map(|it| &it.items).filter_map(|item| item.name.as_deref()).collect();
    let mut checker = Checker { inventory, facts, names, place: Default::default(), slips: Vec::new() };
    let mut kept = BTreeMap::new();
    for (index, trigger) in triggers.iter().enumerate() {
        checker.place = (format!("/trigger/{index}"), format!("the trigger {}", trigger.name));
        checker.trigger(trigger);
        if let Some(keep) = &trigger.keep {
            checker.keep(keep, *kept.entry(keep.output()).or_insert((trigger.name.as_str(), keep)));
        }
    }
    for (index, (schedule, task)) in schedules.iter().zip(scheduled).enumerate() {
        checker.place = (format!("/schedule/{index}"), format!("the schedule {}", schedule.name));
        task.into_iter().for_each(|task| checker.task(task));
        if schedule.follows_the_sun() && !inventory.facts.contains(&FactKey::new("sun", "up")) {
            checker.add("/at", Gravity::Mistake, NO_SKY.into());
        }
    }
    checker.slips
}

impl Checker<'_> {
    fn add(&mut self, pointer: &str, gravity: Gravity, message: String) {
        let (pointer, message) = (format!("{}{pointer}", self.place.0), format!("{}: {message}", self.place.1));
        self.slips.push(Slip { pointer, message, gravity });
    }

    /// A program may bring what the file does not have.
    fn lack(&mut self, pointer: &str, gravity: Gravity, message: String) {
        self.add(pointer, if self.inventory.has_program { Gravity::Warning } else { gravity }, message);
    }

    fn trigger(&mut self, trigger: &Trigger) {
        match trigger.compile() {
            Ok(Source::Conditions(conditions)) => {
                for (pointer, key) in conditions.all.iter().filter_map(|(at, it)| Some((at, it.fact()?))) {
                    self.fact(pointer, key, Gravity::Mistake);
                }
                if let Some(pointer) = conditions.forestalling() {
                    self.add(
                        pointer,
                        Gravity::Likely,
                        "it can never start, since `until` holds whenever `when` does".into(),
                    );
                }
            }
            Ok(Source::Pattern(pattern)) => {
                for (subject, relation) in pattern.relations() {
                    self.relation(subject, relation);
                }
            }
            Ok(Source::Event) => {
                _ = self.subject("/element", trigger.element.as_deref().unwrap_or_default(), Gravity::Likely)
            }
            Err(_) => {}
        }
        trigger.task.iter().for_each(|task| self.task(task));
    }

    /// Returns whether it is a slip.
    fn subject(&mut self, pointer: &str, subject: &str, gravity: Gravity) -> bool {
        let is_known = self.facts.contains_key(subject) || self.names.contains(subject);
        let Some(near) = near(subject, self.facts.keys().map(String::as_str)).filter(|_| !is_known) else {
            return false;
        };
        self.lack(pointer, gravity, format!("this agent has no sensor or fact `{subject}`; did you mean `{near}`?"));
        true
    }

    fn fact(&mut self, pointer: &str, key @ FactKey { subject, relation, .. }: &FactKey, gravity: Gravity) {
        let is_stated = self.names.contains(&**subject) && self.names.contains(&*format!("nrel_{relation}"));
        let relations = self.facts.get(subject).cloned().unwrap_or_default();
        if is_stated || relations.contains(relation) || self.subject(pointer, subject, gravity) {
            return;
        }
        let known = Vec::from_iter(relations.iter().map(String::as_str));
        match near(relation, known.iter().copied()) {
            Some(near) => {
                self.lack(pointer, gravity, format!("`{subject}` has no `{relation}`; did you mean `{near}`?"))
            }
            None if known.is_empty() => {
                self.add(pointer, Gravity::Warning, format!("nothing in this agent's table gives the fact `{key}`"))
            }
            None => {
                let gravity = if gravity == Gravity::Mistake { Gravity::Likely } else { Gravity::Warning };
                self.lack(pointer, gravity, format!("`{subject}` has no `{relation}`, only {}", known.join(", ")));
            }
        }
    }

    /// A relation in a pattern, which is often about what is added while the agent runs.
    fn relation(&mut self, subject: Option<&str>, relation: &str) {
        if let Some(subject) = subject {
            return self.fact("/when", &FactKey::new(subject, relation), Gravity::Likely);
        }
        let known = BTreeSet::from_iter(self.facts.values().flatten().map(String::as_str));
        let is_known = known.contains(relation) || self.names.contains(&*format!("nrel_{relation}"));
        if let Some(near) = near(relation, known.into_iter()).filter(|_| !is_known) {
            self.lack("/when", Gravity::Likely, format!("no sensor has `{relation}`; did you mean `{near}`?"));
        }
    }

    fn task(&mut self, written: &Value) {
        let Ok(task) = Task::try_from(written.clone()) else { return };
        let tree = task.tree();
        for node in tree.leaves(0).filter(|&node| matches!(tree[node].kind, Kind::Action) && !tree.is_copy(node)) {
            let (leaf, pointer) = (Leaf::new(tree.clone(), node), format!("/task{}", tree.path(node)));
            let is_pinned =
                tree.lineage(node).any(|it| tree[it].execunit.as_deref().is_some_and(|it| it.starts_with('/')));
            if is_pinned || leaf.name().starts_with('_') || agent_tk::tst::Motion::NAMES.contains(&leaf.name()) {
                continue;
            }
            let Some(actions) = self.inventory.actions.get(leaf.name()) else {
                self.unknown_action(&pointer, leaf.name(), (Gravity::Likely, Gravity::Warning));
                continue;
            };
            let has_values = ["\"_", "${"].iter().any(|mark| leaf.written_params().text().contains(mark));
            let refusals: Option<Vec<String>> = actions.iter().map(|it| it.admit(&leaf).err()).collect();
            if let Some(refusal) = refusals.and_then(|mut all| all.pop()).filter(|_| !has_values) {
                self.add(&pointer, Gravity::Likely, format!("{}: {refusal}", leaf.name()));
            }
        }
    }

    /// `gravity` is that of a near miss, and that of any other name.
    fn unknown_action(&mut self, pointer: &str, name: &str, gravity: (Gravity, Gravity)) {
        let lack = format!("no agent of this file has the action `{name}`");
        match near(name, self.inventory.actions.keys().map(String::as_str)) {
            Some(near) => self.lack(pointer, gravity.0, format!("{lack}; did you mean `{near}`?")),
            None => self.lack(pointer, gravity.1, lack),
        }
    }

    /// `first` is the first trigger that keeps this output.
    fn keep(&mut self, keep: &Keep, first: (&str, &Keep)) {
        let (output, inventory) = (keep.output(), self.inventory);
        let Some(actions) = inventory.actions.get(&output) else {
            return self.unknown_action("/keep", &output, (Gravity::Mistake, Gravity::Mistake));
        };
        let Some(own @ Provided { action, .. }) = actions.iter().find(|it| it.agent == inventory.agent) else {
            let owner = actions.first().map_or("", |it| &it.agent);
            let cause = format!(
                "{output} is an action of {owner}; put the trigger there, since only an output's own agent can keep it"
            );
            return self.lack("/keep", Gravity::Mistake, cause);
        };
        if action.safe.is_none() {
            self.add(
                "/keep",
                Gravity::Mistake,
                format!("{output} has no safe state to end in; name one with `safe`, or use `task`"),
            );
        } else if let Some(Err(refusal)) = keep.leaf().ok().map(|leaf| own.admit(&leaf)) {
            self.add("/keep", Gravity::Mistake, format!("{output}: {refusal}"));
        } else if !(agree(&keep.params, &first.1.params) || (is_safe(keep, action) && is_safe(first.1, action))) {
            let cause =
                format!("{} keeps {output} in another state; while both hold, it is in its safe state", first.0);
            self.add("/keep", Gravity::Warning, cause);
        }
    }
}
