//! A house that thinks: observers find what is unusual, a council of language models debates it, and people can talk
//! to it. All of them only make requests. One gate holds each request to the owner's limits, and what passes is
//! delegated as an ordinary task.
//!
//! ```
//! use agent_tk::{Action, Knowledge, Parameter};
//! use agent_tk_home::{Home, House};
//! use serde_json::json;
//!
//! let thermostat = Action::new("thermostat").parameter(Parameter::new("temperature").range(5.0, 35.0));
//! let limits = json!({"function": [{"action": "thermostat", "parameters": [{"name": "temperature", "max": 28}]}]});
//! let home = Home::configure(serde_json::from_value(limits)?, &[thermostat])?;
//! let house = House::offline(home, "house", Knowledge::in_memory());
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let turn = house.call(json!({"call": "say", "text": "set the thermostat to 30"})).await;
//! assert_eq!(turn["acts"][0]["reason"], "temperature must be from 5 to 28, not 30");
//! # }); Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod acting;
mod agenda;
mod council;
mod dialogue;
mod function;
mod gate;
mod grammar;
mod home;
mod house;
#[doc(hidden)]
pub mod internal;
mod model;
mod observers;
mod opinion;
mod records;
mod service;
mod settings;
mod speech;

pub use home::Home;
pub use house::House;
pub use settings::Settings;
pub use speech::{Audio, Speech, SpeechError, Utterances};
