//! A sensor that publishes its readings.

use super::listener::{Listener, News};
use super::{Endpoint, Field};
use crate::reporter::Reporter;
use agent_tk::tst::internal::time::show;
use agent_tk::{Action, Context, FactKey, Failure, Leaf, Platform, Surroundings, async_trait};
use std::time::{Duration, Instant};

/// Battery sensors report at least hourly, even when nothing changes.
const USUAL_SILENCE: Duration = Duration::from_secs(2 * 3600);
/// The pause before a device's own broker is tried again.
pub(super) const RETRY: Duration = Duration::from_secs(2);

/// Readings from an MQTT topic. They are stale while the sensor is offline, silent or sends nonsense.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sensor {
    /// How long a reading holds. By default one with a unit holds for two hours, and a state until it changes.
    pub stale_after: Option<Duration>,
    /// Where it is, for people.
    pub room: Option<String>,
    name: String,
    endpoint: Endpoint,
    fields: Vec<Field>,
}

impl Sensor {
    /// A sensor whose facts have the subject `name`.
    pub fn new(name: &str, endpoint: Endpoint, fields: Vec<Field>) -> Self {
        Self { stale_after: None, room: None, name: name.into(), endpoint, fields }
    }
}

#[async_trait]
impl Platform for Sensor {
    fn actions(&self) -> Vec<Action> {
        Vec::new()
    }

    fn facts(&self) -> Vec<FactKey> {
        self.fields.iter().map(|field| FactKey::new(&self.name, &field.name)).collect()
    }

    async fn serve(&self, agent: Surroundings) -> Result<(), Failure> {
        self.fields.iter().try_for_each(Field::check).map_err(|cause| format!("{}: {cause}", self.name))?;
        let readings = self.fields.iter().map(|field| (field.name.as_str(), field.unit.as_str())).collect();
        let mut reporter = Reporter::start(&agent, &self.name, &self.room, readings).await;
        let mut listener = loop {
            match Listener::open(&self.endpoint, &[self.endpoint.sensor_topic()], &agent).await {
                Ok(listener) => break listener,
                Err(cause) => reporter.report_all(Err(cause.to_string())).await,
            }
            tokio::time::sleep(RETRY).await;
        };
        let mut heard: Vec<Option<Instant>> = vec![None; self.fields.len()];
        while let Some(news) = listener.next().await {
            let fields = self.fields.iter().zip(&mut heard).enumerate();
            let outcomes = fields.filter_map(|(index, (field, heard))| {
                let outcome = match &news {
                    News::Message { payload: Ok(payload), topic, .. } => match field.read(payload) {
                        None if heard.is_none() => Err(format!("the messages on {topic} have no {}", field.name)),
                        outcome => outcome.inspect(|_| *heard = Some(Instant::now()))?,
                    },
                    News::Message { payload: Err(cause), .. } | News::Offline(cause) => Err(cause.clone()),
                    News::Online => return None,
                    News::Tick => {
                        let limit = self.stale_after.or((!field.unit.is_empty()).then_some(USUAL_SILENCE))?;
                        heard.filter(|heard| heard.elapsed() > limit)?;
                        Err(format!("it has sent no {} for {}", field.name, show(limit)))
                    }
                };
                Some((index, outcome))
            });
            reporter.report(outcomes.collect(), None).await;
        }
        Ok(())
    }

    async fn execute(&self, leaf: &Leaf, _context: &Context) -> Result<(), Failure> {
        Err(format!("has no action {}", leaf.name()).into())
    }
}
