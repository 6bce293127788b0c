//! Results go to stdout. Text from the network is stripped of control characters first, so it stays text.

use comfy_table::{Table, presets::NOTHING};
use serde_json::Value;
use std::io::Write;

pub(crate) fn line(text: impl AsRef<str>) {
    // A reader that has seen enough, such as `head`, is no error.
    if writeln!(std::io::stdout(), "{}", text.as_ref()).is_err() {
        std::process::exit(0);
    }
}

pub(crate) fn json(value: &impl serde::Serialize) {
    line(serde_json::to_string(value).unwrap_or_default());
}

pub(crate) fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Aligned columns. One that is empty in every row is left out.
pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let used: Vec<usize> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(used.iter().map(|&column| header[column]));
    table.add_rows(rows.iter().map(|row| used.iter().map(|&column| plain(&row[column]))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// A table for spreadsheets.
pub(crate) fn csv(header: &[&str], rows: impl Iterator<Item = Vec<Value>>) -> anyhow::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header)?;
    for row in rows {
        writer.write_record(row.iter().map(|cell| match cell {
            Value::Null => String::new(),
            // A spreadsheet would run text that starts as a formula does.
            Value::String(text) if plain(text).trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{}", plain(text))
            }
            Value::String(text) => plain(text),
            other => other.to_string(),
        }))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Seconds, as precise as their size makes useful.
pub(crate) fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.9995 => format!("{:.0} ms", seconds * 1000.0),
        ..600.0 => format!("{seconds:.1} s"),
        ..36_000.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
