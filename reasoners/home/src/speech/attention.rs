//! Decides from its words alone whether an utterance concerns the house.

use crate::Home;
use crate::grammar::words::{self, after, before, quote, skip};

#[derive(Debug, PartialEq)]
pub(crate) enum Attention<'a> {
    Addressed,
    /// Someone wonders aloud, about this.
    Wondering(&'a str),
    None,
}

const WONDERING: &str = "i wonder|i'm wondering|i am wondering|i was wondering|does anyone know|does anybody know|\
                         anyone know|i can't remember|i don't remember";

impl Home {
    /// Whether overheard words are addressed to the house, or are something that it could help with.
    pub fn heeds(&self, text: &str) -> bool {
        self.attention(text) != Attention::None
    }

    pub(crate) fn attention<'a>(&self, text: &'a str) -> Attention<'a> {
        let words = words::split(text);
        match (0..words.len()).find_map(|at| after(&words[at..], WONDERING)).and_then(|rest| quote(text, rest)) {
            _ if self.without_wake_word(text).is_some() => Attention::Addressed,
            Some(question) => Attention::Wondering(question),
            None => Attention::None,
        }
    }

    /// The sentence without the wake word that opens it, or that ends it after a comma.
    pub(crate) fn without_wake_word<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (words, wake) = (words::split(text), self.wake_words.join("|"));
        if let Some(rest) = after(skip(&words, "hey|hi|hello|ok|okay"), &wake) {
            return text.get(rest.first()?.place.start..);
        }
        let end = before(&words, &wake)?.last()?.place.end;
        text.get(end..)?.starts_with(',').then(|| &text[..end])
    }
}
