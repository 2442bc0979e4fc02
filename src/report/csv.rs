//! One row for each finding, with the fields of the JSON format.

use super::Report;
use anyhow::Result;
use serde_json::Value;
use std::io::Write;

const COLUMNS: [&str; 17] = [
    "rule",
    "class",
    "cause",
    "path",
    "line",
    "symbols",
    "arches",
    "status",
    "confirmed_on",
    "evidence",
    "change",
    "config",
    "message",
    "reason",
    "commit",
    "fingerprint",
    "identifier",
];

fn format_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(format_cell)).join(" "),
        Value::Object(fields) => Vec::from_iter(
            fields.iter().map(|(name, value)| format!("{name}={}", format_cell(value))),
        )
        .join(" "),
        other => other.to_string(),
    }
}

/// Prefixes a cell that starts like a formula with `'`, so that a spreadsheet does not evaluate it.
pub(crate) fn escape_cell(text: String) -> String {
    let text = super::sanitize_text(&text);
    if text.starts_with(['=', '+', '-', '@', '\t']) { format!("'{text}") } else { text }
}

pub(crate) fn write(report: &Report, output: &mut impl Write) -> Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(COLUMNS)?;
    for finding in report.findings {
        let entry = super::json::value(report, finding)?;
        table.write_record(COLUMNS.map(|column| escape_cell(format_cell(&entry[column]))))?;
    }
    Ok(output.write_all(&table.into_inner()?)?)
}
