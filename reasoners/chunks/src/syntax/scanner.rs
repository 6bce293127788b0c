//! Splits text into words, strings and punctuation.

use crate::problem::{Position, Problem, quote};
use crate::value::{self, Value};
use crate::word::Word;

#[derive(Clone)]
pub(super) struct Scanner<'a> {
    rest: &'a str,
    pub position: Position,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text.trim_start_matches('\u{feff}'), position: (1, 1) }
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn bump(&mut self) {
        let Some(c) = self.peek() else { return };
        self.rest = &self.rest[c.len_utf8()..];
        let ends_line = c == '\n' || (c == '\r' && !self.rest.starts_with('\n'));
        self.position = if ends_line { (self.position.0 + 1, 1) } else { (self.position.0, self.position.1 + 1) };
    }

    /// `wanted` never takes a line break.
    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let mut length = 0;
        for c in self.rest.chars().take_while(|c| wanted(*c)) {
            length += c.len_utf8();
            self.position.1 += 1;
        }
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            token.chars().for_each(|_| self.bump());
        }
        found
    }

    /// Skips spaces and a comment, up to the end of the line.
    pub fn skip_spaces(&mut self) {
        self.take_while(|c| c.is_whitespace() && !is_break(c));
        if self.peek() == Some('#') {
            self.take_while(|c| !is_break(c));
        }
    }

    pub fn skip_lines(&mut self) {
        self.skip_spaces();
        while self.peek().is_some_and(is_break) {
            self.bump();
            self.skip_spaces();
        }
    }

    pub fn at_line_end(&self) -> bool {
        self.peek().is_none_or(is_break)
    }

    /// Takes any number of `!`, and returns how many.
    pub fn negations(&mut self) -> usize {
        self.take_while(|c| c == '!').len()
    }

    fn token(&mut self) -> &'a str {
        self.take_while(|c| !c.is_whitespace() && !matches!(c, ';' | ',' | '{' | '}' | '='))
    }

    /// An error at the next token, which is not the `wanted` one.
    pub fn unexpected(&self, wanted: &str) -> Problem {
        let token = self.clone().token();
        let found = match self.peek() {
            None => "the end of the text".into(),
            Some(c) if is_break(c) => "the end of the line".into(),
            Some(_) if self.rest.starts_with("=>") => quote("=>"),
            Some(c) if token.is_empty() => quote(c),
            Some(_) => quote(token),
        };
        let hint = match self.peek() {
            Some('~') => "; `~` is retired: write `!` instead",
            Some('\'' | '“' | '‘') => "; a string goes in straight double quotes",
            Some('[') => "; a list has commas and no brackets",
            _ if self.rest.starts_with("->") => "; the arrow of a rule is `=>`",
            _ if self.rest.starts_with("//") => "; a comment starts with `#`",
            _ => "",
        };
        Problem::at(self.position, format!("expected {wanted}, found {found}{hint}"))
    }

    /// A type, an id or a property's name. It may start with `@`, and be spelled like a number.
    pub fn name(&mut self, wanted: &str) -> Result<Word, Problem> {
        let before = self.clone();
        let token = self.token();
        let bare = token.strip_prefix('@').unwrap_or(token);
        let is_spelled = !bare.is_empty() && (bare.chars().all(value::is_name_character) || value::is_name(token));
        if is_spelled && !token.starts_with("//") { Ok(token.into()) } else { Err(before.unexpected(wanted)) }
    }

    /// Anything that can be an item of a list, short of a negation.
    pub fn atom(&mut self) -> Result<Value, Problem> {
        if self.peek() == Some('"') {
            return self.string();
        }
        let before = self.clone();
        let token = self.token();
        let after = |sign| token.strip_prefix(sign).filter(|name| !name.is_empty());
        let after = |sign| after(sign).filter(|name| name.chars().all(value::is_name_character));
        match (token, value::number(token), after('?')) {
            ("*", ..) => Ok(Value::Any),
            ("true" | "false", ..) => Ok(Value::Boolean(token == "true")),
            (_, Some(number), _) if number.is_finite() => Ok(Value::Number(number)),
            (_, Some(_), _) => Err(Problem::at(before.position, format!("the number {} is too large", quote(token)))),
            (.., Some(name)) => Ok(Value::Variable(name.into())),
            _ if value::is_name(token) || after('@').is_some() => Ok(Value::Name(token.into())),
            _ => Err(before.unexpected("a value")),
        }
    }

    fn string(&mut self) -> Result<Value, Problem> {
        let (start, position, mut escaped) = (self.rest, self.position, false);
        self.bump();
        self.take_while(|c| {
            let inside = !is_break(c) && (escaped || c != '"');
            escaped = !escaped && c == '\\';
            inside
        });
        if !self.eat("\"") {
            return Err(Problem::at(position, "this string has no closing `\"` on its line"));
        }
        let text = serde_json::from_str::<String>(&start[..start.len() - self.rest.len()]);
        let bad = |_| Problem::at(position, "this string has a control character, or an escape that JSON lacks");
        text.map(|text| Value::String(text.into())).map_err(bad)
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r')
}
