//! The words of SCs: names, connectors, bracketed text, and the space and comments between them.

use super::{Mistake, SYMBOLS};
use agent_tk::knowledge::Kind;
use std::borrow::Cow;

/// Older names for kinds of node, with today's.
const RENAMED: [(&str, &str); 3] = [
    ("sc_node_struct", "sc_node_structure"),
    ("sc_node_norole_relation", "sc_node_non_role_relation"),
    ("sc_node_not_relation", "sc_node_class"),
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Name<'a> {
    pub text: Cow<'a, str>,
    pub variable: bool,
    /// Whether it means something only in this text.
    pub local: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Arrow {
    pub kind: Kind,
    pub variable: bool,
    pub reversed: bool,
}

/// It always stands at the start of a word, or at the end.
pub(super) struct Scanner<'a> {
    text: &'a str,
    pub at: usize,
    /// Where the word before ended.
    pub after: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut scanner = Self { text: text.trim_start_matches('\u{feff}'), at: 0, after: 0 };
        scanner.advance(0);
        scanner
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn sees(&self, word: &str) -> bool {
        self.rest().starts_with(word)
    }

    pub fn eat(&mut self, word: &str) -> bool {
        self.sees(word).then(|| self.advance(word.len())).is_some()
    }

    /// A comment that is never closed is left standing, for `expected` to name.
    fn advance(&mut self, bytes: usize) {
        self.after = self.at + bytes;
        let mut rest = self.text[self.after..].trim_start();
        while let Some(next) = match rest.get(..2) {
            Some("//") => Some(rest.find(['\n', '\r']).map_or("", |end| &rest[end..])),
            Some("/*") => rest[2..].split_once("*/").map(|(_, next)| next),
            _ => None,
        } {
            rest = next.trim_start();
        }
        self.at = self.text.len() - rest.len();
    }

    pub fn mistake(&self, at: usize, message: impl Into<String>) -> Mistake {
        let before = &self.text[..at];
        let column = 1 + before.rsplit('\n').next().unwrap_or_default().chars().count();
        Mistake { line: 1 + before.matches('\n').count(), column, message: message.into() }
    }

    pub fn expected(&self, what: &str) -> Mistake {
        match self.rest().split_whitespace().next() {
            None => self.mistake(self.after, format!("expected {what}, found the end")),
            Some(_) if self.sees("/*") => self.mistake(self.at, "this comment is never closed with `*/`"),
            Some(word) => self.mistake(self.at, format!("expected {what}, found `{word:.24}`")),
        }
    }

    pub fn expect(&mut self, word: &str) -> Result<(), Mistake> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    pub fn arrow(&mut self) -> Option<Arrow> {
        let (marked, rest) = self.rest().strip_prefix('_').map_or((false, self.rest()), |rest| (true, rest));
        let symbols = SYMBOLS.iter().flat_map(|(kind, forward, back)| [(*kind, *forward, false), (*kind, *back, true)]);
        let (kind, symbol, reversed) = symbols.into_iter().find(|(_, symbol, _)| rest.starts_with(symbol))?;
        let marked_after = reversed && !marked && rest[symbol.len()..].starts_with('_');
        let variable = marked || marked_after;
        self.advance(symbol.len() + usize::from(variable));
        Some(Arrow { kind, variable, reversed })
    }

    pub fn name(&mut self) -> Result<Option<Name<'a>>, Mistake> {
        if self.sees("`") || self.sees("_`") {
            let variable = self.sees("_");
            let raw = self.enclosed(1 + usize::from(variable), '`', "this name is never closed with a backtick")?;
            return Ok(Some(Name { text: unescape(raw, "`\\").into(), variable, local: false }));
        }
        let start = usize::from(self.sees("@"));
        let length = word_length(&self.rest()[start..]);
        let word = &self.rest()[..start + length];
        Ok((length > 0).then(|| {
            self.advance(word.len());
            let text = RENAMED.iter().find(|(old, _)| *old == word).map_or(word, |(_, new)| new).into();
            Name { text, variable: is_variable(word), local: word.starts_with('@') || is_local(word) }
        }))
    }

    /// The text from `skip` bytes on until an unescaped `end`, as it stands.
    pub fn enclosed(&mut self, skip: usize, end: char, unclosed: &str) -> Result<&'a str, Mistake> {
        let (body, mut escaped) = (&self.rest()[skip..], false);
        for (index, c) in body.char_indices() {
            match c {
                _ if escaped => escaped = false,
                '\\' => escaped = true,
                _ if c == end => {
                    self.advance(skip + index + 1);
                    return Ok(&body[..index]);
                }
                '[' if end == ']' => break,
                '\n' if end == '"' => break,
                _ => {}
            }
        }
        Err(self.mistake(self.at, unclosed))
    }
}

fn word_length(text: &str) -> usize {
    let ends = |&(index, c): &(usize, char)| match c {
        // `...>` is a nameless node that ends an ordered tuple.
        '.' => text[index..].starts_with("..>") && !matches!(&text[..index], "." | "_."),
        '-' => index == 0 || !text[index + 1..].starts_with(char::is_alphanumeric),
        _ => c != '_' && !c.is_alphanumeric(),
    };
    text.char_indices().find(ends).map_or(text.len(), |(index, _)| index)
}

fn is_variable(word: &str) -> bool {
    word.trim_start_matches('.').starts_with('_')
}

fn is_local(word: &str) -> bool {
    word.starts_with("..") || word == "_..."
}

/// Whether a name can be written without backticks.
pub(super) fn is_plain(name: &str, variable: bool) -> bool {
    let special = name.is_empty() || is_local(name) || RENAMED.iter().any(|(old, _)| *old == name);
    !special && word_length(name) == name.len() && is_variable(name) == variable
}

/// Drops the backslash before each of `specials`. Any other backslash is itself.
pub(super) fn unescape(raw: &str, specials: &str) -> String {
    let (mut text, mut chars) = (String::with_capacity(raw.len()), raw.chars().peekable());
    while let Some(c) = chars.next() {
        text.push(chars.next_if(|next| c == '\\' && specials.contains(*next)).unwrap_or(c));
    }
    text
}

pub(super) fn escape(text: &str, specials: &str) -> String {
    text.chars().flat_map(|c| specials.contains(c).then_some('\\').into_iter().chain([c])).collect()
}
