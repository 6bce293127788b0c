//! A trigger's `when` and `until`: reads them, tests them against the network, and stores its [`Latch`].

use super::Scene;
use super::latch::{Latch, Phase, Rule};
use super::patterns::Pending;
use super::trigger::{OnStale, Trigger, digest};
use agent_tk::knowledge::{CARRIED_OVER, Element, Graph, Transaction, Verdict};
use agent_tk::tst::internal::{Condition, invalid::same_word, time};
use agent_tk::{Error, FactKey};
use serde::Deserialize;
use serde_json::{Value, json};

/// What the keys of the latches' notes start with.
pub(super) const NOTES: &str = "latch/";
const MAX_CONDITIONS: usize = 64;
/// The seconds from the start in which sensors get to say whether their stored values count.
const STARTING: f64 = 5.0;
/// The seconds after which people are told of a reading that has not come.
const OVERDUE: f64 = 60.0;
/// The seconds within which a jump of the wall clock is noticed.
const RECHECK: f64 = 10.0;

pub(super) struct Conditions {
    /// Those of `when`, then those of `until`, each with its JSON pointer in the trigger.
    pub all: Vec<(String, Condition)>,
    pub rule: Rule,
    pub latch: Latch,
    digest: u32,
    /// For each that is unknown, when people are told; infinite once they have been.
    doubts: Vec<Option<f64>>,
}

/// What a look at the conditions has found.
pub(super) struct Finding {
    /// If it has just become active: the value of its first condition that has a fact.
    pub fires: Option<Value>,
    /// It waits for its sensors' first word.
    pub is_undecided: bool,
    pub next: Option<f64>,
}

/// One condition or a list, each with how long it must have held.
fn read(key: &str, written: &Value) -> Result<Vec<(String, Condition, f64)>, Error> {
    let mistake = |cause: String| Error::Setup(format!("in `{key}`: {cause}"));
    let listed = match written {
        Value::Array(list) if (1..=MAX_CONDITIONS).contains(&list.len()) => {
            list.iter().enumerate().map(|(index, it)| (format!("/{key}/{index}"), it)).collect()
        }
        Value::Array(_) => return Err(mistake(format!("a list has 1 to {MAX_CONDITIONS} conditions"))),
        one => vec![(format!("/{key}"), one)],
    };
    let read = |(pointer, written): (String, &Value)| {
        let example = || mistake("a condition is a table, such as { subject = \"door\", equals = \"open\" }".into());
        let mut params = written.as_object().ok_or_else(example)?.clone();
        let wait = params.keys().find(|key| same_word(key, "for")).cloned().and_then(|key| params.remove(&key));
        let wait =
            wait.map(|it| time::duration(&it)).transpose().map_err(|cause| mistake(format!("`for`: {cause}")))?;
        let condition = Condition::parse(&params.into()).map_err(|invalid| {
            mistake(Vec::from_iter(invalid.problems().iter().map(|problem| problem.message.as_str())).join("; "))
        })?;
        Ok((pointer, condition, wait.unwrap_or_default().as_secs_f64()))
    };
    listed.into_iter().map(read).collect()
}

/// A restart alone makes no reading stale.
pub(super) fn truth(verdict: &Verdict) -> Option<bool> {
    if verdict.stale.as_deref() == Some(CARRIED_OVER) { verdict.held } else { verdict.holds }
}

/// How a condition stood before the commits that are yet to be followed, so that no press of a button is missed.
pub(super) fn evaluate(network: &Transaction<'_>, condition: &Condition, pending: Pending<'_>, wall: f64) -> Verdict {
    let Some(key) = condition.fact().filter(|_| condition.is_plain()) else { return network.evaluate(condition, wall) };
    let fact = pending.fact(network, key);
    let verdict = Verdict::of(condition, fact.as_ref(), wall);
    match fact {
        Some(fact) if fact.gauge.is_some() && fact.current().is_some_and(|value| value == "") => {
            Verdict { holds: Some(false), ..verdict }
        }
        _ => verdict,
    }
}

impl Conditions {
    pub fn of(trigger: &Trigger) -> Result<Self, Error> {
        let when = read("when", trigger.when.as_ref().unwrap_or(&Value::Null))?;
        let until = trigger.until.as_ref().map(|it| read("until", it)).transpose()?.unwrap_or_default();
        let delay = trigger.delay.as_ref().map(time::duration).transpose();
        let rule = Rule {
            when: when.iter().map(|it| it.2).collect(),
            until: until.iter().map(|it| it.2).collect(),
            delay: delay.map_err(|cause| Error::Setup(format!("`for`: {cause}")))?.unwrap_or_default().as_secs_f64(),
            ends_when_stale: trigger.keep.is_some() && trigger.on_stale != Some(OnStale::Hold),
        };
        let all = Vec::from_iter(when.into_iter().chain(until).map(|(pointer, condition, _)| (pointer, condition)));
        let digest = digest(&(&trigger.when, &trigger.until, trigger.keep.is_some()));
        Ok(Self { doubts: vec![None; all.len()], all, rule, latch: Latch::default(), digest })
    }

    /// The pointer of a condition of `until` that holds at once whenever `when` does, and so lets nothing start.
    pub fn forestalling(&self) -> Option<&str> {
        let (when, until) = self.all.split_at(self.rule.when.len());
        let mut at_once = until.iter().zip(&self.rule.until).filter(|(_, wait)| **wait == 0.0).map(|(it, _)| it);
        at_once.find(|(_, end)| when.iter().any(|(_, start)| start.implies(end))).map(|(pointer, _)| pointer.as_str())
    }

    pub fn facts(&self) -> impl Iterator<Item = &FactKey> {
        self.all.iter().filter_map(|(_, condition)| condition.fact())
    }

    /// Takes up what was stored, unless the conditions have been edited since. Its times are the wall clock's.
    pub fn restore(&mut self, graph: &Graph, node: Element, shift: f64) {
        let note = graph.note(&format!("{NOTES}{}", node.0)).filter(|note| note["digest"] == self.digest);
        self.latch = note.and_then(|note| Latch::deserialize(&note["latch"]).ok()).unwrap_or_default().shifted(shift);
    }

    /// The readings go to the disk with it, so that a crash cannot bring back a value from before it changed.
    pub fn store(&self, network: &mut Transaction<'_>, node: Element, scene: &Scene<'_>) {
        let note = json!({"digest": self.digest, "latch": self.latch.shifted(scene.time.wall - scene.time.now)});
        network.set_note(&format!("{NOTES}{}", node.0), Some(note));
    }

    pub fn look(
        &mut self,
        network: &mut Transaction<'_>,
        node: Element,
        trigger: &Trigger,
        scene: &Scene<'_>,
    ) -> Finding {
        let (now, wall) = (scene.time.now, scene.time.wall);
        let verdicts = Vec::from_iter(self.all.iter().map(|(_, it)| evaluate(network, it, scene.pending, wall)));
        let needed = if trigger.keep.is_some() { verdicts.len() } else { self.rule.when.len() };
        let is_unheard = |it: &Verdict| it.is_awaited() && it.stale.as_deref() != Some(CARRIED_OVER);
        if now < scene.time.started + STARTING && verdicts.iter().take(needed).any(is_unheard) {
            return Finding { fires: None, is_undecided: true, next: Some(scene.time.started + STARTING) };
        }
        let before = self.latch.clone();
        let next = self.latch.step(&self.rule, &Vec::from_iter(verdicts.iter().map(truth)), now);
        if self.latch != before {
            self.store(network, node, scene);
        }
        self.tell_of_doubts(&verdicts, trigger, scene);
        let changes = verdicts.iter().filter_map(|it| Some(now + it.changes_in?.as_secs_f64().min(RECHECK)));
        let doubts = self.doubts.iter().flatten().copied().filter(|time| time.is_finite());
        let next = changes.chain(doubts).chain(next).reduce(f64::min);
        let first = self.all.iter().zip(verdicts).find(|((_, condition), _)| condition.fact().is_some());
        let fires = (self.latch.phase == Phase::Active && before.phase != Phase::Active)
            .then(|| first.and_then(|(_, verdict)| verdict.value).unwrap_or_default());
        Finding { fires, is_undecided: false, next }
    }

    fn tell_of_doubts(&mut self, verdicts: &[Verdict], trigger: &Trigger, scene: &Scene<'_>) {
        let now = scene.time.now;
        for (((_, condition), verdict), doubt) in self.all.iter().zip(verdicts).zip(&mut self.doubts) {
            // A task may well wait for a fact that nobody has stated yet.
            let is_wanted = trigger.keep.is_some() || verdict.stale.is_some() || verdict.lack.is_some();
            if truth(verdict).is_some() || verdict.stale.as_deref() == Some(CARRIED_OVER) || !is_wanted {
                *doubt = None;
                continue;
            }
            let due = *doubt.get_or_insert(now + OVERDUE);
            if due <= now || (due.is_finite() && verdict.stale.is_some() && !verdict.is_awaited()) {
                *doubt = Some(f64::INFINITY);
                let effect = match &trigger.keep {
                    Some(keep) if self.rule.ends_when_stale => format!("leaves {} in its safe state", keep.output()),
                    Some(keep) => format!("leaves {} as it is", keep.output()),
                    None => "cannot fire".into(),
                };
                let what = condition.fact().map_or("the time".into(), FactKey::to_string);
                super::notices::unknown(scene.agent, &trigger.name, &effect, &what, &verdict.to_string());
            }
        }
    }

    /// Whether it is active; `None` if it is, but may have ended unseen.
    pub fn stands(&self) -> Option<bool> {
        let is_active = self.latch.phase == Phase::Active;
        (!is_active || !self.latch.has_unknown()).then_some(is_active)
    }
}
