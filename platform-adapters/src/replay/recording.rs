//! A CSV file's readings, in the order of their times.

use super::dates;
use super::numbers::{Cell, proven_mark};
use super::table::{Table, column_named, name_and_unit};
use serde_json::Value;
use std::{path::Path, sync::Arc};

const MAX_BYTES: usize = 64 << 20;
const MAX_COLUMNS: usize = 256;
/// Empty ones count, since each takes memory.
const MAX_CELLS: usize = 32 << 20;
/// Columns that say which sensor a row is from.
const SOURCES: [&str; 12] = [
    "entity_id",
    "sensor",
    "sensor_id",
    "device",
    "device_id",
    "location",
    "room",
    "station",
    "agent",
    "subject",
    "relation",
    "quantity",
];

/// What a file cannot say of itself. The default suits most.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Layout {
    /// The columns to read, by their headings. With none, every column of numbers or of on and off is read.
    pub columns: Vec<String>,
    /// The heading of the times, if they are not the first times in a row.
    pub time_column: Option<String>,
    /// A `strftime` format, `seconds` (since 1970), or `spreadsheet` (days since 1900).
    pub time_format: Option<String>,
    /// The decimal mark, `.` or `,`.
    pub decimal: Option<char>,
    /// Keeps only the rows that have this cell, in a file with rows from several sensors.
    pub only: Option<String>,
}

/// Why a file is no recording.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
#[non_exhaustive]
pub struct RecordingError {
    /// Its line, from 1, if it has one.
    pub line: Option<usize>,
    /// The cause.
    pub message: String,
}

impl RecordingError {
    pub(super) fn new(line: Option<usize>, message: impl ToString) -> Self {
        Self { line, message: message.to_string() }
    }
}

/// Readings with their times. Clones share them.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    times: Arc<[f64]>,
    columns: Arc<Vec<Column>>,
}

/// One quantity of a [`Recording`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Column {
    /// Its heading in lower case, with `_` between the words, and without the unit.
    pub name: String,
    /// What its heading has in brackets, or its cells have after the number.
    pub unit: String,
    /// A value for each time, with NaN for a gap.
    pub values: Vec<f64>,
    /// Whether its values, 1 and 0, stand for true and false.
    pub is_flag: bool,
}

impl Column {
    pub(super) fn value(&self, row: usize) -> Option<Value> {
        let number = self.values.get(row).copied().filter(|number| !number.is_nan())?;
        Some(if self.is_flag { (number != 0.0).into() } else { number.into() })
    }
}

impl Recording {
    /// Reads a CSV file of up to 64 MiB.
    pub fn open(path: &Path, layout: &Layout) -> Result<Self, RecordingError> {
        let text = agent_tk::internal::files::text(path, MAX_BYTES);
        Self::parse(&text.map_err(|cause| RecordingError::new(None, cause))?, layout)
    }

    /// Reads a CSV file's text. What could be read in two ways is an error that says which setting settles it.
    pub fn parse(text: &str, layout: &Layout) -> Result<Self, RecordingError> {
        let (mut table, format) = (Table::read(text, layout)?, layout.time_format.as_deref());
        if table.header.len() > MAX_COLUMNS {
            return Err(RecordingError::new(None, format!("it has more than the limit of {MAX_COLUMNS} columns")));
        }
        match &layout.only {
            Some(only) => table.rows.retain(|row| row.cells().any(|cell| cell.eq_ignore_ascii_case(only))),
            None => check_one_source(&table)?,
        }
        let chosen: Vec<usize> = if layout.columns.is_empty() {
            (0..table.header.len()).filter(|column| holds_readings(&table, *column)).collect()
        } else {
            layout.columns.iter().map(|name| column_named(&table.header, name)).collect::<Result<_, _>>()?
        };
        if table.rows.is_empty() || chosen.is_empty() {
            return Err(RecordingError::new(
                None,
                "it has no row of readings; check `only` and `time_column`, if they are set",
            ));
        }
        if table.rows.len() * chosen.len() > MAX_CELLS {
            let cause = format!("its rows times its readings pass the limit of {MAX_CELLS}; list fewer `readings`");
            return Err(RecordingError::new(None, cause));
        }
        let times = table.times(format)?;
        let mut order: Vec<usize> = (0..times.len()).collect();
        order.sort_by(|a, b| times[*a].total_cmp(&times[*b]));

        let usual_mark = proven_mark(chosen.iter().flat_map(|column| cells(&table, *column)));
        let mut columns: Vec<Column> = Vec::new();
        for index in chosen {
            let mut column = read_column(&table, index, layout.decimal, usual_mark)?;
            if layout.columns.is_empty() && columns.iter().any(|other| other.name == column.name) {
                return Err(RecordingError::new(
                    None,
                    format!("two columns are named {}; list the `readings`", column.name),
                ));
            }
            column.values = order.iter().map(|row| column.values[*row]).collect();
            columns.push(column);
        }
        Ok(Self { times: order.iter().map(|row| times[*row]).collect(), columns: columns.into() })
    }

    /// The rows' times, in seconds since 1970, from the oldest.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The columns, in the order of [`Layout::columns`] or else of the file.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Gives a column another name, and another unit.
    pub fn rename(&mut self, column: usize, name: &str, unit: Option<&str>) {
        if let Some(column) = Arc::make_mut(&mut self.columns).get_mut(column) {
            (column.name, column.unit) = (name.into(), unit.unwrap_or(&column.unit).into());
        }
    }
}

fn cells(table: &Table, column: usize) -> impl Iterator<Item = Cell<'_>> + Clone {
    table.rows.iter().map(move |row| Cell::read(row.cell(column)))
}

/// Whether most of what a named column holds starts as a value does. A few odd cells are then errors, not a reason
/// to leave the column out.
fn holds_readings(table: &Table, column: usize) -> bool {
    let vote = |cell: &str| match Cell::read(cell) {
        Cell::Gap => 0,
        Cell::Text if dates::is_clock(cell) || dates::is_time(cell, None) => -1,
        Cell::Text if !cell.chars().find(|c| c.is_alphanumeric()).is_some_and(char::is_numeric) => -1,
        _ => 1,
    };
    let votes: Vec<i64> = table.rows.iter().map(|row| vote(row.cell(column))).collect();
    let is_named = !name_and_unit(&table.header[column]).0.is_empty();
    is_named && column != table.time.0 && votes.contains(&1) && votes.iter().sum::<i64>() >= 0
}

/// Rows from several sensors would be played as one that jumps about.
fn check_one_source(table: &Table) -> Result<(), RecordingError> {
    let sources = table.header.iter().enumerate().filter(|(_, it)| SOURCES.contains(&name_and_unit(it).0.as_str()));
    for ((column, heading), first) in sources.zip(table.rows.first().into_iter().cycle()) {
        let (first, is_name) = (first.cell(column), heading.to_lowercase().ends_with("id"));
        let other = table.rows.iter().find(|row| !row.cell(column).eq_ignore_ascii_case(first));
        if let Some(other) = other.filter(|_| is_name || Cell::read(first) == Cell::Text) {
            let message =
                format!("{heading} is {:.60?} here and {first:.60?} above; choose one with `only`", other.cell(column));
            return Err(RecordingError::new(Some(other.line), message));
        }
    }
    Ok(())
}

fn read_column(
    table: &Table,
    index: usize,
    decimal: Option<char>,
    usual_mark: Option<usize>,
) -> Result<Column, RecordingError> {
    let (heading, cells) = (&table.header[index], cells(table, index));
    let given = decimal.map(|mark| usize::from(mark == ','));
    let mark = given.or_else(|| proven_mark(cells.clone())).or(usual_mark);
    let mut suffix = None;
    let values = cells.clone().zip(&table.rows).map(|(cell, row)| {
        let text = row.cell(index);
        let value = match cell {
            Cell::Gap => Ok(f64::NAN),
            Cell::Flag(flag) => Ok(flag.into()),
            Cell::Text => Err("is not a number"),
            Cell::Number(_, unit) if !unit.is_empty() && *suffix.get_or_insert(unit) != unit => {
                Err("has another unit than the rows above")
            }
            Cell::Number(values, _) => match (values, mark) {
                (_, Some(mark)) => values[mark].ok_or("has another decimal mark than expected"),
                ([Some(point), Some(comma)], _) if point == comma => Ok(point),
                // Nobody who separates cells with commas groups thousands with points.
                ([Some(point), Some(_)], _) if table.separator == b',' && text.contains('.') => Ok(point),
                ([Some(_), Some(_)], _) => Err("is ambiguous; set `decimal` to \".\" or \",\""),
                ([point, comma], _) => point.or(comma).ok_or("is not a number"),
            },
        };
        value.map_err(|why| {
            RecordingError::new(Some(row.line), format!("{text:.60?} in the column {heading:.60} {why}"))
        })
    });
    let values = values.collect::<Result<_, _>>()?;
    let ((name, unit), is_flag) =
        (name_and_unit(heading), cells.clone().all(|it| matches!(it, Cell::Gap | Cell::Flag(_))));
    Ok(Column { name, unit: suffix.unwrap_or(unit).into(), values, is_flag })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn read(text: &str) -> Result<Recording, RecordingError> {
        Recording::parse(text, &Layout::default())
    }

    #[test]
    fn a_file_as_people_save_it_reads_as_the_clean_one() {
        let clean = read("time,co2\n2026-03-01 08:00:00,1234.5\n2026-03-14 20:30:00,-2\n").unwrap();
        assert_eq!(
            (clean.times(), &clean.columns()[0].values[..]),
            (&[1_772_352_000.0, 1_773_520_200.0][..], &[1234.5, -2.0][..])
        );
        for text in [
            "sep=;\r\nOffice, north;\r\n\r\nTIME;CO2;\r\n01.03.2026 08:00;1.234,5;\r\n;;\r\n14.03.2026 20:30;−2;\r\nTotal;1232,5;\r\n",
            "Date\tTime\tCO2\n3/1/2026\t8:00 AM\t\"1,234.5\"\n3/14/2026\t8:30 PM\t-2\n",
            "time|co2\n14/03/2026 20:30|-2\n01/03/2026 08:00|1 234,5\n",
            "\"date\",\"co2\"\n\"1\",2026-03-01T09:00:00+01:00,1234.5\n\"2\",2026-03-14T20:30:00Z,-2\n",
            "time, co2\n,ppm\n\"Sunday, March 1st, 2026 08:00\", 1.2345e3\n14-Mar-26 20:30, -2.0\n",
            "date,co2,spare\n1,2026-03-01 08:00,1234.5,\n2,2026-03-14 20:30,-2,\n",
            "co2,time\n1234.5,1772352000\n-2,1773520200000\n",
        ] {
            assert_eq!(read(text).as_ref(), Ok(&clean), "{text}");
        }
    }

    #[test]
    fn empty_cells_count_towards_the_limit() {
        let columns: Vec<String> = (1..MAX_COLUMNS).map(|column| format!("c{column}")).collect();
        let text = format!("time,{}\n{}", columns.join(","), "2026-03-01,1\n".repeat(MAX_CELLS / columns.len() + 1));
        let refusal = Recording::parse(&text, &Layout { columns, ..Layout::default() }).err().unwrap();
        assert!(refusal.message.contains("list fewer `readings`"), "{refusal}");
    }

    #[test]
    fn what_is_ambiguous_or_wrong_is_refused_at_its_line() {
        for (text, said) in [
            ("t,v\r\n\r\n01/02/2026,1\r\n", "line 3: \"01/02/2026\" is ambiguous"),
            ("t;v\n2026-01-01;1.234\n", "line 2: \"1.234\" in the column v is ambiguous; set `decimal`"),
            ("t,v\n2026-01-01,1\n2026-01-02,1,5\n", "line 3: it has 3 cells"),
            ("t,v\n2026-01-01,1\n2026-01-02,1O.5\n", "line 3: \"1O.5\" in the column v is not a number"),
            ("t,v\n2026-01-01,1\n2026-02-30,1\n", "line 3: \"2026-02-30\" is no date"),
            ("t,v\n2026-01-01,1 °C\n2026-01-02,34 °F\n", "line 3: \"34 °F\" in the column v has another unit"),
            ("entity_id,state,t\na.x,1,2026-01-01\na.y,2,2026-01-01\n", "line 3: entity_id is \"a.y\" here"),
            ("t,quantity,v\n2026-01-01,co2,1\n2026-01-01,lux,2\n", "line 3: quantity is \"lux\" here"),
            ("2026-01-01,1\n2026-01-02,2\n", "it needs a row of column names"),
        ] {
            let refusal = read(text).unwrap_err().to_string();
            assert!(refusal.contains(said), "{refusal}");
        }
    }

    #[test]
    fn a_gap_is_never_zero() {
        let recording = read("t,Air (°C),door\n2026-01-01,NA,on\n2026-01-02,0,\n").unwrap();
        let [air, door] = recording.columns() else { panic!("{recording:?}") };
        assert_eq!((&*air.name, &*air.unit, air.value(0), air.value(1)), ("air", "°C", None, Some(0.0.into())));
        assert_eq!((door.value(0), door.value(1)), (Some(true.into()), None));
        let sheet = read("v,t\n1,2026-01-01\n#DIV/0!,2026-01-02\n# a note\n#N/A,2026-01-03\n").unwrap();
        assert_eq!(sheet.columns()[0].values.iter().map(|it| it.is_nan()).collect::<Vec<_>>(), [false, true, true]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_refused_or_gives_a_value_for_each_time(rest in "([0-9]{1,4}|[-,;.:/\" \né−]|2026-01-0[12]|pm|mar){0,30}") {
            if let Ok(recording) = read(&format!("t,v\n2026-01-01,1\n{rest}")) {
                prop_assert!(recording.times().is_sorted());
                prop_assert!(recording.columns().iter().all(|column| column.values.len() == recording.times().len()));
            }
        }
    }
}
