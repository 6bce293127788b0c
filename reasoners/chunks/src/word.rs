//! Names and strings, in the form in which they are quickest to compare.

use std::hash::{Hash, Hasher};
use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

/// A key holds this many bytes of its text.
const IN_KEY: usize = 7;

/// Shared text with a key: its length and its last bytes. Most comparisons need only the keys.
#[derive(Clone)]
pub(crate) struct Word {
    key: u64,
    text: Arc<str>,
}

#[inline]
fn key(text: &str) -> u64 {
    let length = text.len().min(usize::from(u8::MAX)) as u64;
    text.bytes().rev().take(IN_KEY).fold(0, |key, byte| key << 8 | u64::from(byte)) << 8 | length
}

impl Word {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self { key: key(text), text: text.into() }
    }
}

impl From<&Word> for Word {
    fn from(word: &Word) -> Self {
        word.clone()
    }
}

impl From<String> for Word {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        word.as_str().into()
    }
}

impl Default for Word {
    fn default() -> Self {
        "".into()
    }
}

impl PartialEq for Word {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
            && (self.len() <= IN_KEY || Arc::ptr_eq(&self.text, &other.text) || self.text == other.text)
    }
}

impl Eq for Word {}

impl PartialEq<str> for Word {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Word {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl Ord for Word {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.text.cmp(&other.text)
    }
}

impl PartialOrd for Word {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Word {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Deref for Word {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Borrow<str> for Word {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[test]
fn words_are_equal_only_if_their_texts_are() {
    let long = "x".repeat(300);
    let texts = ["", "\0", "a", "\0a", "ab", "ba", "1234567", "01234567", "11234567", &long, &long[1..]];
    for (one, other) in texts.iter().flat_map(|one| texts.iter().map(move |other| (*one, *other))) {
        let words = [one, other].map(Word::from);
        assert_eq!(words[0] == words[1], one == other, "{one:?} {other:?}");
    }
}
