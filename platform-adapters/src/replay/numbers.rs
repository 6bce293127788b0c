//! Numbers as people write them: with a decimal point or comma, groups of thousands, and a unit.

const GAPS: [&str; 14] =
    ["", "-", "--", "–", "—", "?", "na", "n/a", "nan", "null", "none", "unknown", "unavailable", "missing"];
/// What a spreadsheet shows for a formula that has no value.
const ERRORS: [&str; 7] = ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"];

/// One cell of a column of readings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell<'a> {
    Gap,
    Flag(bool),
    /// Its value if the decimal mark is a point and if it is a comma, and the unit after it.
    Number([Option<f64>; 2], &'a str),
    Text,
}

impl<'a> Cell<'a> {
    pub fn read(cell: &'a str) -> Self {
        let is = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
        let digits = cell.trim_end_matches(|c: char| c.is_alphabetic() || " \u{a0}\u{202f}%°/²³".contains(c));
        match [number(digits, '.', ','), number(digits, ',', '.')] {
            _ if is(&GAPS) || is(&ERRORS) => Self::Gap,
            _ if is(&["true", "on", "yes", "y"]) => Self::Flag(true),
            _ if is(&["false", "off", "no", "n"]) => Self::Flag(false),
            [None, None] => Self::Text,
            values => Self::Number(values, cell[digits.len()..].trim()),
        }
    }

    pub fn is_value(self) -> bool {
        matches!(self, Self::Flag(_) | Self::Number(..))
    }
}

/// The one decimal mark that the cells prove, as an index into a [`Cell::Number`]'s values.
pub(super) fn proven_mark<'a>(cells: impl Iterator<Item = Cell<'a>>) -> Option<usize> {
    let mut marks = cells.filter_map(|cell| match cell {
        Cell::Number([Some(_), None], _) => Some(0),
        Cell::Number([None, Some(_)], _) => Some(1),
        _ => None,
    });
    marks.next().filter(|first| marks.all(|mark| mark == *first))
}

fn number(text: &str, mark: char, group: char) -> Option<f64> {
    let (sign, text) = text.strip_prefix(['-', '−']).map_or((1.0, text.trim_start_matches('+')), |rest| (-1.0, rest));
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let groups: Vec<&str> = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let (first, rest) = groups.split_first()?;
    let is_three = |group: &&str| group.len() == 3 && group.bytes().all(|c| c.is_ascii_digit());
    let grouped = (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.iter().all(is_three);
    let plain = if text.contains(mark) { format!("{}.{fraction}", groups.concat()) } else { groups.concat() };
    let value = plain.parse::<f64>().ok().filter(|_| (rest.is_empty() || grouped) && !plain.starts_with(['-', '+']))?;
    value.is_finite().then_some(sign * value)
}
