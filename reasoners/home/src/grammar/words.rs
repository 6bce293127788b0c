//! Cuts a sentence into lower-case words, and reads numbers, whether in digits or spelled out.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Word {
    pub text: String,
    /// Where it stands in the sentence, so that free text keeps its spelling.
    pub place: Range<usize>,
}

pub(crate) fn split(sentence: &str) -> Vec<Word> {
    let letters: Vec<(usize, char)> = sentence.char_indices().collect();
    let is = |at: usize, test: fn(char) -> bool| letters.get(at).is_some_and(|(_, letter)| test(*letter));
    let (digit, mut words, mut at) = (|c: char| c.is_ascii_digit(), Vec::<Word>::new(), 0);
    while let Some(&(start, letter)) = letters.get(at) {
        let after_word = at > 0 && is(at - 1, char::is_alphanumeric);
        let is_number = digit(letter) || (letter == '.' && !after_word && is(at + 1, digit));
        at += 1;
        if is_number {
            while is(at, digit) || (is(at, |c| ".:/,".contains(c)) && is(at + 1, digit)) {
                at += 1;
            }
        } else if letter.is_alphabetic() {
            while is(at, char::is_alphabetic) || (is(at, |c| "'’".contains(c)) && is(at + 1, char::is_alphabetic)) {
                at += 1;
            }
        }
        let place = start..letters.get(at).map_or(sentence.len(), |(end, _)| *end);
        let text = match letter {
            '%' => "percent".into(),
            '°' => "degrees".into(),
            '+' => "plus".into(),
            '-' | '−' if !after_word && is(at, digit) => "minus".into(),
            _ if is_number || letter.is_alphanumeric() => sentence[place.clone()].to_lowercase().replace('’', "'"),
            _ => continue,
        };
        let mut push = |text: &str| words.push(Word { text: text.into(), place: place.clone() });
        match text.strip_suffix("'s").or((text == "whats").then_some("what")) {
            Some(stem @ ("what" | "how" | "where" | "who" | "it")) => [stem, "is"].into_iter().for_each(push),
            Some(owner) => push(owner),
            None => push(&text),
        }
    }
    words
}

/// The words alone, as a name is compared.
pub(crate) fn key(text: &str) -> Vec<String> {
    split(text).into_iter().map(|word| word.text).collect()
}

/// The length of the longest of `phrases`, separated by `|`, that `words` start with.
pub(crate) fn starts(words: &[Word], phrases: &str) -> Option<usize> {
    let length = |phrase: &str| {
        let same = |(at, part): (usize, &str)| words.get(at).is_some_and(|word| word.text == part);
        phrase.split(' ').enumerate().all(same).then(|| phrase.split(' ').count())
    };
    phrases.split('|').filter_map(length).max()
}

/// What follows one of `phrases`.
pub(crate) fn after<'a>(words: &'a [Word], phrases: &str) -> Option<&'a [Word]> {
    starts(words, phrases).map(|length| &words[length..])
}

/// Like [`after`], for a phrase that may be missing.
pub(crate) fn skip<'a>(words: &'a [Word], phrases: &str) -> &'a [Word] {
    after(words, phrases).unwrap_or(words)
}

/// What comes before one of `phrases`, which ends `words`.
pub(crate) fn before<'a>(words: &'a [Word], phrases: &str) -> Option<&'a [Word]> {
    (0..words.len()).find(|at| after(&words[*at..], phrases).is_some_and(<[_]>::is_empty)).map(|at| &words[..at])
}

/// These words as they were written.
pub(crate) fn quote<'a>(sentence: &'a str, words: &[Word]) -> Option<&'a str> {
    sentence.get(words.first()?.place.start..words.last()?.place.end)
}

/// The number that `words` start with, and the rest.
pub(crate) fn number(words: &[Word]) -> Option<(f64, &[Word])> {
    if let Some(rest) = after(words, "minus") {
        return unsigned(rest).map(|(number, rest)| (-number, rest));
    }
    unsigned(words)
}

fn unsigned(words: &[Word]) -> Option<(f64, &[Word])> {
    let (first, rest) = words.split_first()?;
    if first.text.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        // A comma groups thousands before three digits, and is a decimal point otherwise.
        let groups = first.text.split(',').skip(1).all(|group| group.len() == 3);
        let number = match first.text.split_once('/') {
            Some((above, below)) => above.parse::<f64>().ok()? / below.parse::<f64>().ok()?,
            None => first.text.replace(',', if groups { "" } else { "." }).parse().ok()?,
        };
        return (number < 1e9).then_some((number, rest));
    }
    let (mut total, mut rest) = match after(words, "a") {
        Some(rest) if starts(rest, "hundred|thousand").is_some() => (1.0, rest),
        _ => below_hundred(words)?,
    };
    for (word, scale) in [("thousand", 1000.0), ("hundred", 100.0)] {
        let Some(tail) = after(rest, word) else { continue };
        let (more, tail) = below_hundred(skip(tail, "and")).unwrap_or((0.0, tail));
        let thousands = (total / 1000.0).floor() * 1000.0;
        (total, rest) = (thousands + (total - thousands) * scale + more, tail);
    }
    match after(rest, "point").and_then(below_hundred) {
        Some((tenths, rest)) if tenths < 10.0 => Some((total + tenths / 10.0, rest)),
        _ => Some((total, rest)),
    }
}

fn below_hundred(words: &[Word]) -> Option<(f64, &[Word])> {
    const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
                         fifteen sixteen seventeen eighteen nineteen";
    const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
    let find = |list: &str, at: usize| list.split(' ').position(|it| words.get(at).is_some_and(|word| word.text == it));
    match (find(TENS, 0), find(SMALL, 1)) {
        (Some(tens), Some(ones @ 1..10)) => Some(((20 + tens * 10 + ones) as f64, &words[2..])),
        (Some(tens), _) => Some(((20 + tens * 10) as f64, &words[1..])),
        (None, _) => find(SMALL, 0).map(|small| (small as f64, &words[1..])),
    }
}
