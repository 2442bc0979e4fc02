//! One page that needs no other file. The data is embedded as JSON, and `page.js` draws it.

use super::Report;
use super::summary::RunSummary;
use crate::base::{Location, Map, Name, truncate_line};
use crate::stats::RevisionStats;
use anyhow::Result;
use serde_json::{Value, json};
use std::io::Write;

/// How many lines are quoted after a finding's own.
const CONTEXT: u32 = 3;

pub(crate) fn write(
    report: &Report,
    revisions: &[RevisionStats],
    output: &mut impl Write,
) -> Result<()> {
    let mut findings = Vec::new();
    let mut lines = serde_json::Map::new();
    let mut texts: Map<Name, Vec<String>> = Map::default();
    for finding in report.findings {
        findings.push(super::json::value(report, finding)?);
        // The lines of a fixed finding are not in `report.tree`.
        if finding.is_fixed() || finding.fixed_by().is_some() {
            continue;
        }
        let own = (0..=CONTEXT)
            .map(|more| Location { line: finding.location.line + more, ..finding.location });
        for location in own.chain(
            finding.notes.iter().chain(finding.caused_by()).filter_map(|reason| reason.location),
        ) {
            let text = texts.entry(location.path).or_insert_with(|| {
                report
                    .tree
                    .read_text(&location.path)
                    .unwrap_or_default()
                    .lines()
                    .map(String::from)
                    .collect()
            });
            lines.extend(
                text.get((location.line as usize).wrapping_sub(1))
                    .map(|line| (location.to_string(), Value::from(truncate_line(line)))),
            );
        }
    }
    let name = report.tree.root().file_name().map(|name| name.to_string_lossy());
    let problems = report.problems.iter();
    let problems: Vec<String> = problems
        .map(|diagnostic| {
            format!("{}: {}", diagnostic.location.to_short_string(), diagnostic.message)
        })
        .collect();
    let data = json!({
        "name": name,
        "findings": findings,
        "lines": lines,
        "refuted": report.refuted,
        "censuses": revisions,
        "checked": report.summary.map(RunSummary::describe),
        "problems": problems,
    });
    // Without a `<`, no text can end the script element.
    let data = data.to_string().replace('<', "\\u003c");
    let page = include_str!("page.html")
        .replace("/* page.js */", include_str!("page.js"))
        .replace("/* page.css */", include_str!("page.css"));
    Ok(output.write_all(page.replacen("/* data */", &data, 1).as_bytes())?)
}
