//! Prints the code that differs between two configurations.

use super::sanitize_text;
use crate::base::format_count;
use crate::query::code_diff::CodeDifference;
use anyhow::Result;
use itertools::Itertools;
use std::io::Write;

pub(crate) fn write_differences(
    differences: &[CodeDifference],
    as_json: bool,
    output: &mut impl Write,
) -> Result<()> {
    if as_json {
        let document = serde_json::json!({ "schema": 1, "differences": differences });
        return Ok(writeln!(output, "{document:#}")?);
    }
    for difference in differences {
        write_difference(difference, output)?;
    }
    let counts = differences.iter().counts_by(get_kind);
    let mut totals = ["added", "removed", "replaced"]
        .into_iter()
        .map(|kind| format!("{} {kind}", counts.get(kind).unwrap_or(&0)));
    Ok(writeln!(
        output,
        "{}: {}",
        format_count(differences.len(), "difference"),
        totals.join(", ")
    )?)
}

fn get_kind(difference: &CodeDifference) -> &'static str {
    match (&difference.a, &difference.b) {
        (Some(_), Some(_)) => "replaced",
        (Some(_), None) => "removed",
        (None, _) => "added",
    }
}

fn write_difference(difference: &CodeDifference, output: &mut impl Write) -> Result<()> {
    let mut line = get_kind(difference).to_owned();
    for (sign, region) in [('-', &difference.a), ('+', &difference.b)] {
        if let Some(region) = region {
            line += &format!(" {sign}{}", region.location.to_short_string());
        }
    }
    let mut symbols =
        difference.symbols.iter().map(|(name, [old, new])| format!("{name} {old}→{new}"));
    writeln!(output, "{}", sanitize_text(&format!("{line}  ({})", symbols.join(", "))))?;
    for (heading, names) in [
        ("on both sides", &difference.paired),
        ("only in the first", &difference.only_a),
        ("only in the second", &difference.only_b),
    ] {
        if !names.is_empty() {
            writeln!(output, "    {heading}: {}", names.iter().join(" "))?;
        }
    }
    Ok(())
}
