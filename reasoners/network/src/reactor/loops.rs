//! Stops handlers and triggers that keep setting each other off.

use super::complain;
use agent_tk::Error;
use agent_tk::knowledge::{Cause, Element, Transaction};
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

/// How often one handler may occur in one chain of causes.
const MAX_TURNS: usize = 16;
/// How many tasks one trigger may delegate for one match, and within what time.
const MAX_TASKS: (usize, Duration) = (60, Duration::from_secs(60));

/// The cause of what `name` does next. If that would be one turn too many, the loop is reported and returned.
pub(super) fn follow(network: &mut Transaction<'_>, cause: &Cause, name: &str) -> Result<Result<Cause, String>, Error> {
    let chain = cause.chain();
    if chain.iter().filter(|it| ***it == *name).count() < MAX_TURNS {
        return Ok(Ok(cause.then(name)));
    }
    let circle = &chain[chain.iter().rposition(|it| **it == *name).unwrap_or_default()..];
    let report = format!("a loop was stopped after {MAX_TURNS} turns: {} → {name}", circle.join(" → "));
    complain(network, name, &report).map(|()| Err(report))
}

/// A task may be done by any agent, so what it writes carries no cause. A loop through tasks shows by its pace.
#[derive(Default)]
pub(super) struct Pace {
    since: Option<Instant>,
    tasks: HashMap<(String, Vec<Element>), usize>,
}

impl Pace {
    /// Counts a task of `trigger` for `subjects`, and returns whether it may be delegated.
    pub fn allows(
        &mut self,
        network: &mut Transaction<'_>,
        trigger: &str,
        subjects: Vec<Element>,
    ) -> Result<bool, Error> {
        if self.since.is_none_or(|since| since.elapsed() > MAX_TASKS.1) {
            *self = Self { since: Some(Instant::now()), tasks: HashMap::new() };
        }
        let count = self.tasks.entry((trigger.into(), subjects)).or_default();
        *count += 1;
        if *count <= MAX_TASKS.0 {
            return Ok(true);
        }
        let busy: BTreeSet<&str> = self.tasks.iter().filter(|it| *it.1 > MAX_TASKS.0 / 2).map(|it| &*it.0.0).collect();
        let names = Vec::from_iter(busy).join(", ");
        let report = format!("a loop was stopped after {} tasks in a minute; it involves {names}", MAX_TASKS.0);
        complain(network, trigger, &report).map(|()| false)
    }
}
