//! Experiments: a model may propose one, people start it, and code compares the days before and after.

use super::Digest;
use super::statistics::{Comparison, DAY, between, mean, means};
use crate::House;
use crate::function::Policy;
use crate::opinion::{catalogue, schema};
use crate::records::{EXPERIMENTS, fresh_id};
use agent_tk::FactKey;
use agent_tk::knowledge::Period;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

const MAX_RUNNING: usize = 5;

#[derive(Serialize, Deserialize)]
struct Experiment {
    id: String,
    text: String,
    sensor: String,
    quantity: String,
    started: Timestamp,
    days: u32,
    /// In words, once it has ended.
    result: Option<String>,
    comparison: Option<Comparison>,
}

impl House {
    /// The caller has the turn.
    pub(crate) async fn begin_experiment(
        &self,
        id: &str,
        text: String,
        sensor: &str,
        quantity: &str,
        days: u32,
    ) -> Result<(), String> {
        let readings = self.readings().await?;
        let reading = readings
            .into_iter()
            .find(|it| it.sensor.eq_ignore_ascii_case(sensor) && it.quantity.eq_ignore_ascii_case(quantity));
        let reading = reading.ok_or_else(|| format!("there is no reading `{sensor} {quantity}`"))?;
        if self.running_experiments().await?.len() >= MAX_RUNNING {
            return Err(format!("{MAX_RUNNING} experiments are already running"));
        }
        let (sensor, quantity, started) = (reading.sensor, reading.quantity, self.now());
        let experiment =
            Experiment { id: id.into(), text, sensor, quantity, started, days, result: None, comparison: None };
        self.put(EXPERIMENTS, id, &experiment).await
    }

    async fn running_experiments(&self) -> Result<Vec<Experiment>, String> {
        Ok(self.list::<Experiment>(EXPERIMENTS).await?.into_iter().filter(|it| it.result.is_none()).collect())
    }

    /// Ends the experiments whose days are over and, if none is left, asks for a new one.
    pub(super) async fn run_experiments(&self, digests: &[Digest]) -> Result<(), String> {
        let mut is_idle = true;
        for experiment in self.running_experiments().await? {
            if self.now().duration_since(experiment.started).as_secs() >= i64::from(experiment.days) * DAY {
                self.conclude(experiment).await?;
            } else {
                is_idle = false;
            }
        }
        if is_idle { self.propose(digests).await } else { Ok(()) }
    }

    async fn conclude(&self, mut experiment: Experiment) -> Result<(), String> {
        let key = FactKey::new(&experiment.sensor, &experiment.quantity);
        let hours = self.knowledge.summaries(&key, Period::Hour).await.map_err(|cause| cause.to_string())?;
        let (start, days) = (experiment.started.as_second(), i64::from(experiment.days));
        // Whole days from the start, so that each holds every time of day. One with long gaps is left out.
        let daily = |range: std::ops::Range<i64>| -> Vec<f64> {
            let days = range.map(|day| between(&hours, start + day * DAY, start + (day + 1) * DAY));
            days.filter(|hours| hours.len() >= 18).filter_map(|hours| mean(&means(hours))).collect()
        };
        experiment.comparison = Comparison::of(&daily(-days.max(7)..0), &daily(0..days));
        let Experiment { text, sensor, quantity, .. } = &experiment;
        let result = match experiment.comparison {
            None => format!("{sensor} {quantity} has too few readings to compare"),
            Some(Comparison { before, after, beyond_chance, .. }) => {
                let verdict = if beyond_chance { "more than" } else { "within" };
                format!(
                    "{sensor} {quantity} went from a mean of {before} to {after}, {verdict} its day-to-day variation"
                )
            }
        };
        let notice = format!("Experiment ended: {result}. It was: {text}");
        experiment.result = Some(result);
        self.set(&EXPERIMENTS.key(&experiment.id), &experiment).await?;
        self.learn(&fresh_id(), &notice, "experiment").await?;
        self.notify(&notice).await
    }

    async fn propose(&self, digests: &[Digest]) -> Result<(), String> {
        let function = self.home.function("experiment").filter(|it| it.policy != Policy::Forbidden);
        let Some((model, function)) = self.home.models.first().zip(function) else { return Ok(()) };
        let insights = self.unread_insights("proposed").await?;
        if insights.is_empty() {
            return Ok(());
        }
        let earlier = self.list::<Experiment>(EXPERIMENTS).await?;
        let earlier: Vec<_> =
            earlier.iter().rev().take(5).map(|it| json!({"text": it.text, "result": it.result})).collect();
        let data =
            json!({"findings": insights, "readings": digests.iter().take(60).collect::<Vec<_>>(), "earlier": earlier});
        let role = format!(
            "You may propose one small experiment that people can try in their home.\n{}",
            catalogue(&[function])
        );
        let Ok(opinion) = self.consult(model, &role, &data, &schema(&[function], false)).await else { return Ok(()) };
        if let Some(wish) = opinion.wishes.into_iter().find(|wish| wish.request.function == function.name) {
            self.request(self.act(wish.request, "experiments", None), false).await?;
        }
        Ok(())
    }
}
