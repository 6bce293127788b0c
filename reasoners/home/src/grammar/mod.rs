//! Understands English commands and questions, with no model. Intents and slots have Home Assistant's names.

mod devices;
mod lexicon;
mod timers;
mod times;
mod vocabulary;
pub(crate) mod words;

pub use lexicon::Lexicon;
pub(crate) use times::{Length, When};
pub(crate) use vocabulary::{Kind, Verb};

use serde_json::{Map, Value};

/// The longest sentence that is read, in bytes.
pub(crate) const MAX_SENTENCE: usize = 1000;

const OPENINGS: &str = "please|kindly|hey|hi|ok|okay|now|just|can you|could you|would you|will you|i want you to|\
                        i would like you to|i'd like you to|i want to|i would like to|i'd like to|go ahead and";
const CLOSINGS: &str = "please|thanks|thank you|for me|now|right now";

/// The things that a sentence is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Target {
    /// The name and domain of each thing that has the name that was said.
    pub things: Vec<(String, String)>,
    pub kind: Option<Kind>,
    pub area: Option<String>,
    pub floor: Option<String>,
    pub plural: bool,
    pub all: bool,
    pub here: bool,
    pub everywhere: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Setting {
    /// Empty if it was not said.
    pub attribute: String,
    pub value: Value,
    pub percent: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Timer {
    pub length: Option<Length>,
    pub name: Option<String>,
    pub area: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Intent {
    Switch {
        target: Target,
        verb: Verb,
        on: bool,
    },
    Set {
        target: Target,
        setting: Setting,
    },
    Ask {
        target: Target,
        state: Option<&'static str>,
        quantity: Option<String>,
    },
    /// A `Switch` or a `Set`, and its words.
    Later {
        when: When,
        command: Box<Intent>,
        text: String,
    },
    StartTimer(Timer),
    CancelTimer {
        timer: Timer,
        all: bool,
    },
    /// Without a time, it is a to-do.
    Remind {
        text: String,
        when: Option<When>,
    },
    Agenda,
}

impl Lexicon {
    /// The intent and slots of `sentence`, if it is understood.
    ///
    /// ```
    /// let mut lexicon = agent_tk_home::internal::Lexicon::default();
    /// lexicon.area("kitchen", "kitchen");
    /// let (intent, slots) = lexicon.understand("Turn the kitchen lights off, please.").unwrap();
    /// assert_eq!((intent, &slots["area"]), ("HassTurnOff", &"kitchen".into()));
    /// assert_eq!(lexicon.understand("don't turn off the kitchen lights"), None);
    /// ```
    pub fn understand(&self, sentence: &str) -> Option<(&'static str, Map<String, Value>)> {
        self.parse(sentence).map(|intent| intent.describe())
    }

    pub(crate) fn parse(&self, sentence: &str) -> Option<Intent> {
        let all = (sentence.len() <= MAX_SENTENCE).then(|| words::split(sentence))?;
        let mut words = &all[..];
        while let Some(rest) = words::after(words, OPENINGS).or_else(|| words::before(words, CLOSINGS)) {
            words = rest;
        }
        let asks = sentence.trim_end().ends_with('?');
        let later = || {
            times::around(words).find_map(|(when, rest)| {
                let command = devices::parse(words::skip(rest, OPENINGS), self, asks)?;
                let text = words::quote(sentence, rest)?.into();
                (!matches!(command, Intent::Ask { .. })).then(|| Intent::Later { when, command: command.into(), text })
            })
        };
        timers::reminder(sentence, words)
            .or_else(|| devices::parse(words, self, asks))
            .or_else(|| timers::timer(sentence, words, self))
            .or_else(later)
    }
}

impl Target {
    /// The domain of the kind, or of all the things.
    fn domain(&self) -> Option<&str> {
        let first = self.things.first().map(|(_, domain)| domain.as_str());
        self.kind.map(|kind| kind.domain).or(first.filter(|first| self.things.iter().all(|(_, it)| it == first)))
    }

    /// Keeps what has a suitable domain, and fails if that is nothing.
    fn keep(&mut self, suits: impl Fn(&str) -> bool) -> Option<()> {
        self.things.retain(|(_, domain)| suits(domain));
        (!self.things.is_empty() || self.kind.is_some_and(|kind| suits(kind.domain))).then_some(())
    }

    fn doors_are_locks(&mut self) {
        if self.kind.is_some_and(|kind| kind.class == Some("door")) {
            self.kind = Some(Kind { domain: "lock", class: None });
        }
    }
}

#[derive(Default)]
struct Slots(Map<String, Value>);

impl Slots {
    fn put(&mut self, name: &str, value: Option<impl Into<Value>>) {
        self.0.extend(value.map(|value| (name.to_owned(), value.into())));
    }

    fn target(&mut self, target: &Target) {
        self.put("name", target.things.first().map(|(name, _)| name.as_str()));
        self.put("area", target.area.as_deref());
        self.put("floor", target.floor.as_deref());
        self.put("device_class", target.kind.filter(|kind| kind.domain == "cover").and_then(|kind| kind.class));
    }

    fn length(&mut self, prefix: &str, length: Length) {
        for (unit, amount) in ["hours", "minutes", "seconds"].into_iter().zip(length.0) {
            self.put(&format!("{prefix}{unit}"), (amount > 0).then_some(amount));
        }
    }

    fn timer(&mut self, prefix: &str, timer: &Timer) {
        self.length(prefix, timer.length.unwrap_or_default());
        self.put("name", timer.name.as_deref());
        self.put("area", timer.area.as_deref());
    }

    fn when(&mut self, when: When) {
        match when {
            When::In(length) => self.length("", length),
            When::At { hour, minute, .. } => self.put("at", Some(format!("{hour:02}:{minute:02}"))),
        }
    }
}

impl Intent {
    pub fn describe(&self) -> (&'static str, Map<String, Value>) {
        let mut slots = Slots::default();
        let name = match self {
            Self::Switch { target, on, .. } => {
                slots.target(target);
                slots.put("domain", target.kind.map(|kind| kind.domain));
                if *on { "HassTurnOn" } else { "HassTurnOff" }
            }
            Self::Set { target, setting } => {
                let (name, slot) = match setting.attribute.as_str() {
                    "color_temperature" => ("HassLightSet", "temperature"),
                    slot @ ("brightness" | "color") => ("HassLightSet", slot),
                    "temperature" => ("HassClimateSetTemperature", "temperature"),
                    "" => ("SetValue", "value"),
                    slot => ("SetValue", slot),
                };
                slots.target(target);
                slots.put(slot, Some(setting.value.clone()));
                name
            }
            Self::Ask { target, state, quantity } => {
                slots.target(target);
                slots.put("state", *state);
                if quantity.as_deref() == Some("temperature") && target.domain().is_none_or(|it| it == "climate") {
                    "HassClimateGetTemperature"
                } else {
                    slots.put("device_class", quantity.as_deref().filter(|_| target.things.is_empty()));
                    "HassGetState"
                }
            }
            Self::Later { when, text, .. } => {
                slots.when(*when);
                slots.put("conversation_command", Some(text.as_str()));
                "HassStartTimer"
            }
            Self::StartTimer(timer) => (slots.timer("", timer), "HassStartTimer").1,
            Self::CancelTimer { timer, all } => {
                (slots.timer("start_", timer), if *all { "HassCancelAllTimers" } else { "HassCancelTimer" }).1
            }
            Self::Remind { text, when } => {
                slots.put("text", Some(text.as_str()));
                when.map_or("AddTodo", |when| (slots.when(when), "AddReminder").1)
            }
            Self::Agenda => "HassTimerStatus",
        };
        (name, slots.0)
    }
}
