//! `agent-tk check` on a CSV file: what a `replay` sensor would make of it.

use crate::files::{self, InvalidFile};
use crate::output;
use crate::readings::{date, rounded};
use agent_tk_platform_adapters::replay::{Column, Layout, Recording};
use serde_json::json;
use std::path::Path;

pub(crate) fn is_one(path: &Path) -> bool {
    let ends_in = |known: &str| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(known));
    // Loggers name their files .txt, and so does Notepad a task.
    ends_in("csv") || ends_in("tsv") || (ends_in("txt") && Recording::open(path, &Layout::default()).is_ok())
}

pub(crate) fn check(path: &Path, as_json: bool) -> anyhow::Result<bool> {
    let recording = Recording::open(path, &Layout::default()).map_err(|error| {
        InvalidFile::new(path, &files::text(path).unwrap_or_default(), [(error.line, error.message)])
    })?;
    let (times, columns) = (recording.times(), recording.columns());
    let [from, to] = [times.first(), times.last()].map(|at| at.copied().map(date).unwrap_or_default());
    let summary = format!("a valid recording of {} rows, from {from} to {to}", times.len());
    if as_json {
        let describe = |column: &Column| {
            let ([min, mean, max], gaps) = figures(column);
            json!({"name": column.name, "unit": column.unit, "min": min, "mean": mean, "max": max, "gaps": gaps})
        };
        let readings: Vec<_> = columns.iter().map(describe).collect();
        output::json(&json!({
            "success": true, "message": summary, "kind": "recording", "rows": times.len(), "from": from, "to": to, "readings": readings,
        }));
    } else {
        let rows = columns.iter().map(|column| {
            let (figures, gaps) = figures(column);
            let [min, mean, max] = figures.map(rounded);
            [column.name.clone(), column.unit.clone(), min, mean, max, gaps.to_string()]
        });
        output::line(format!("{}: {summary}", path.display()));
        output::line(output::table(["READING", "UNIT", "MIN", "MEAN", "MAX", "GAPS"], rows));
    }
    Ok(true)
}

/// The least, mean and greatest value, and the number of gaps.
fn figures(column: &Column) -> ([f64; 3], usize) {
    let values = || column.values.iter().copied().filter(|value| !value.is_nan());
    let (count, [min, max]) = (values().count(), [f64::min, f64::max].map(|pick| values().fold(f64::NAN, pick)));
    ([min, values().sum::<f64>() / count as f64, max], column.values.len() - count)
}
