//! Timers, reminders and later commands, which wait in the scheduler, and the to-do list.

use crate::House;
use crate::acting::{Act, FRESH};
use crate::function::Builtin;
use crate::gate::Request;
use crate::records::{TODOS, fresh_id};
use agent_tk_network::{Job, Schedule, Scheduler, When};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::Duration;

/// The class of the command that a due item becomes.
pub(crate) const DUE: &str = "home_due";
const MAX_ITEMS: usize = 100;

/// Something that is due later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub id: String,
    pub due: Timestamp,
    pub text: String,
    #[serde(flatten)]
    pub matter: Matter,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Matter {
    Reminder,
    Timer {
        seconds: u64,
        name: Option<String>,
        room: Option<String>,
    },
    /// These pass the gate when they are due.
    Command {
        requests: Vec<Request>,
    },
}

impl House {
    /// Runs a built-in function that has passed the gate. The caller has the turn.
    pub(crate) async fn perform(&self, builtin: Builtin, act: &Act) -> Result<(), String> {
        let params = &act.request.params;
        let word = |name| params.get(name).map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        let amount = |name| params.get(name).and_then(Value::as_f64).unwrap_or_default();
        let text = word("text").unwrap_or_default();
        let due = |seconds: f64| {
            act.timestamp.checked_add(agent_tk::tst::internal::time::seconds(seconds)).map_err(|it| it.to_string())
        };
        match builtin {
            Builtin::Remind => self.plan(due(amount("minutes") * 60.0)?, text, Matter::Reminder).await,
            Builtin::Timer => {
                let (seconds, name) = (amount("seconds") as u64, word("name"));
                let text = format!(
                    "the {}",
                    name.as_ref().map_or(format!("timer for {}", length(seconds)), |it| format!("{it} timer"))
                );
                self.plan(due(seconds as f64)?, text, Matter::Timer { seconds, name, room: word("room") }).await
            }
            Builtin::Todo => match self.list::<Value>(TODOS).await? {
                todos if todos.iter().any(|todo| todo["text"] == text) => Ok(()),
                todos if todos.len() >= TODOS.most => Err(format!("the list is at its limit of {}", TODOS.most)),
                _ => {
                    self.put(
                        TODOS,
                        &act.id,
                        &json!({"id": act.id, "at": act.timestamp, "text": text, "by": act.requested_by}),
                    )
                    .await
                }
            },
            Builtin::Experiment => {
                let [sensor, quantity] = ["sensor", "quantity"].map(|name| word(name).unwrap_or_default());
                self.begin_experiment(&act.id, text, &sensor, &quantity, amount("days") as u32).await
            }
        }
    }

    pub(crate) async fn plan(&self, due: Timestamp, text: String, matter: Matter) -> Result<(), String> {
        if self.agenda().await?.len() >= MAX_ITEMS {
            return Err(format!("{MAX_ITEMS} timers, reminders and later commands are already waiting"));
        }
        let item = Item { id: fresh_id(), due, text, matter };
        let delay =
            Duration::try_from(due.duration_since(self.now())).unwrap_or_default().max(Duration::from_millis(1));
        let schedule = Schedule::new(schedule_name(&item.id), When::After(delay), Job::command(DUE, [json!(item)]));
        Scheduler::new(&self.knowledge).add(schedule).await.map(drop).map_err(|cause| cause.to_string())
    }

    /// Soonest first.
    pub(crate) async fn agenda(&self) -> Result<Vec<Item>, String> {
        let entries = Scheduler::new(&self.knowledge).list().await.map_err(|cause| cause.to_string())?;
        let item = |job: Job| match job {
            Job::Command { class, mut arguments, .. } if class == DUE => serde_json::from_value(arguments.pop()?).ok(),
            _ => None,
        };
        Ok(entries.into_iter().filter_map(|entry| item(entry.schedule.job)).collect())
    }

    pub(crate) async fn cancel(&self, item: &Item) -> Result<(), String> {
        Scheduler::new(&self.knowledge)
            .cancel(&schedule_name(&item.id))
            .await
            .map(drop)
            .map_err(|cause| cause.to_string())
    }

    /// Takes a to-do off the list, or cancels an item.
    pub(crate) async fn strike(&self, id: &str) -> Result<String, String> {
        let (_alone, id) = (self.turn.lock().await, &id.to_lowercase());
        let mut items = self.agenda().await?;
        items.retain(|item| !id.is_empty() && item.id.starts_with(id));
        let todos = self.list::<Value>(TODOS).await?;
        let todos = todos.iter().filter(|todo| todo["id"].as_str().is_some_and(|it| it.starts_with(id))).count();
        match (&items[..], todos) {
            ([item], 0) => self.cancel(item).await.map(|()| format!("Cancelled: {}.", item.text)),
            ([], 1) if self.take(TODOS, id).await?.is_some() => Ok("It is off the to-do list.".into()),
            _ => Err(format!("{id:.40?} is not the id of one to-do, timer, reminder or later command")),
        }
    }

    pub(crate) async fn fall_due(&self, item: Item) -> Result<(), String> {
        let is_late = self.now().duration_since(item.due).unsigned_abs() > FRESH;
        let due = item.due.to_zoned(self.home.zone.clone()).strftime("%a %H:%M").to_string();
        let note = if is_late { format!(" It was due on {due}.") } else { String::new() };
        match item.matter {
            Matter::Reminder => self.notify(&format!("Reminder: {}.{note}", item.text)).await,
            Matter::Timer { .. } => self.notify(&format!("Time is up: {}.{note}", item.text)).await,
            Matter::Command { .. } if is_late => self.notify(&format!("Too late to {}.{note}", item.text)).await,
            Matter::Command { requests } => {
                for request in requests {
                    let act = self.request(self.act(request, "user", None), false).await?;
                    if !act.status.is_good() {
                        self.notify(&self.tell(&act)).await?;
                    }
                }
                Ok(())
            }
        }
    }
}

fn schedule_name(item: &str) -> String {
    format!("home-{item}")
}

/// Such as "1 hour 5 minutes".
pub(crate) fn length(seconds: u64) -> String {
    let parts = [(seconds / 3600, "hour"), (seconds / 60 % 60, "minute"), (seconds % 60, "second")];
    let said = parts.iter().filter(|(count, unit)| *count > 0 || (seconds == 0 && *unit == "second"));
    said.map(|(count, unit)| format!("{count} {unit}{}", if *count == 1 { "" } else { "s" }))
        .collect::<Vec<_>>()
        .join(" ")
}
