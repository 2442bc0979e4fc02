//! Prints findings as a compiler prints errors, with their notes on the source lines.

use super::excerpts::Excerpts;
use super::{Report, sanitize_text};
use crate::base::{InputDiagnostic, format_count, format_list};
use crate::finding::{Finding, Severity, Status};
use anyhow::Result;
use codespan_reporting::diagnostic::{Diagnostic, Label, LabelStyle};
use codespan_reporting::term::termcolor::WriteColor;
use itertools::Itertools;
use std::collections::BTreeMap;

/// The maximum number of quoted notes of a finding. JSON has them all.
const MAX_NOTES: usize = 8;

pub(crate) fn write(report: &Report, output: &mut impl WriteColor) -> Result<()> {
    let mut excerpts = Excerpts::new(report.tree);
    let (fixed, present): (Vec<&Finding>, Vec<&Finding>) =
        report.findings.iter().partition(|finding| finding.is_fixed());
    for finding in &present {
        let diagnostic = create_diagnostic(report, finding, &mut excerpts);
        excerpts.emit(&diagnostic, output)?;
    }
    for finding in &fixed {
        let line =
            format!("fixed[{}]: {}: {}", finding.rule.name, finding.location, finding.message);
        writeln!(output, "{}", sanitize_text(&line))?;
    }
    if !report.is_quiet {
        write_table(&present, output)?;
        write_totals(report, &present, fixed.len(), output)?;
    }
    Ok(())
}

fn create_diagnostic(
    report: &Report,
    finding: &Finding,
    excerpts: &mut Excerpts,
) -> Diagnostic<usize> {
    let mut notes = Vec::new();
    let mut labels = create_labels(finding, excerpts, &mut notes);
    if let Some(change) = &finding.change {
        notes.push(format!("new in {}", change.commit.as_deref().unwrap_or("this change")));
    }
    if let Some(commit) = finding.fixed_by() {
        // The line numbers refer to an earlier tree than `report.tree`.
        labels.clear();
        notes.push(format!(
            "at {}; fixed by {commit}, but it breaks bisection until then",
            finding.location
        ));
    }

    let architectures = report.list_architecture_names(finding);
    match report.tree.dialect.architectures.len() {
        1 => {}
        count if count == architectures.len() => {
            notes.push(format!("on all {count} architectures"))
        }
        _ => notes.push(format!("on {}", format_list(architectures))),
    }
    notes.push(describe_status(finding));
    if let Some(reproduction) = &finding.confirmation.reproduction
        && let Some(file) = &reproduction.config_path
    {
        notes.push(format!("to reproduce: see the top of {file}"));
    }
    if let Some(help) = &finding.help {
        notes.push(format!("help: {help}"));
    }

    let diagnostic = match finding.severity() {
        Severity::Error => Diagnostic::error(),
        Severity::Warning => Diagnostic::warning(),
    };
    diagnostic
        .with_code(finding.rule.name)
        .with_message(sanitize_text(&finding.message))
        .with_labels(labels)
        .with_notes(notes.iter().map(|note| note.lines().map(sanitize_text).join("\n")).collect())
}

/// Returns the source lines to quote. What cannot be quoted is added to `notes`.
fn create_labels(
    finding: &Finding,
    excerpts: &mut Excerpts,
    notes: &mut Vec<String>,
) -> Vec<Label<usize>> {
    let mut labels = Vec::new();
    labels.extend(excerpts.label(LabelStyle::Primary, finding.location, &finding.label));
    let mut note_count = 0;
    for note in &finding.notes {
        if let Some(location) = note.location
            && location != finding.location
        {
            note_count += 1;
            if note_count <= MAX_NOTES {
                labels.extend(excerpts.label(LabelStyle::Secondary, location, &note.text));
            }
        }
    }
    if note_count > MAX_NOTES {
        notes.push(format!("and {}", format_count(note_count - MAX_NOTES, "more line")));
    }
    if let Some(cause) = finding.caused_by()
        && let Some(location) = cause.location
    {
        match excerpts.label(LabelStyle::Secondary, location, &cause.text) {
            Some(label) => labels.push(label),
            None => notes.push(format!("{location}: {}", cause.text)),
        }
    }
    labels
}

fn describe_status(finding: &Finding) -> String {
    match &finding.confirmation.status {
        Status::Confirmed { observed, .. } if finding.config.is_empty() => {
            let name = finding.base_config().unwrap_or("allnoconfig");
            format!("confirmed: {observed}\nconfiguration: {name}")
        }
        Status::Confirmed { observed, .. } => {
            let mut settings = finding.config.iter().map(|(name, value)| format!("{name}={value}"));
            format!("confirmed: {observed}\nconfiguration: {}", settings.join(" "))
        }
        Status::Unconfirmed { reason } | Status::Refuted { observed: reason } => {
            format!("unconfirmed: {reason}")
        }
    }
}

/// Writes one row for each rule and class.
fn write_table(findings: &[&Finding], output: &mut impl WriteColor) -> Result<()> {
    let mut groups: BTreeMap<(&str, &str), Vec<&Finding>> = BTreeMap::new();
    for finding in findings {
        groups.entry((finding.rule.name, finding.class())).or_default().push(finding);
    }
    if !groups.is_empty() {
        writeln!(output, "{:<24}{:<10}{:>10}{:>13}", "rule", "class", "confirmed", "unconfirmed")?;
    }
    for ((rule, class), group) in &groups {
        let confirmed = count_confirmed(group);
        writeln!(output, "{rule:<24}{class:<10}{confirmed:>10}{:>13}", group.len() - confirmed)?;
    }
    Ok(())
}

fn count_confirmed(findings: &[&Finding]) -> usize {
    findings.iter().filter(|finding| finding.is_confirmed()).count()
}

fn write_totals(
    report: &Report,
    findings: &[&Finding],
    fixed_count: usize,
    output: &mut impl WriteColor,
) -> Result<()> {
    if let Some(summary) = report.summary {
        writeln!(output, "{}", summary.describe())?;
    }
    let mut clauses = Vec::new();
    let total = findings.len();
    if total > 0 {
        let symbolic = findings.iter().filter(|finding| finding.class() == "symbolic").count();
        let confirmed = count_confirmed(findings);
        let count = format_count(total, "finding");
        clauses.push(format!("{count}: {symbolic} symbolic, {} logic", total - symbolic));
        clauses.push(format!("{confirmed} confirmed, {} unconfirmed", total - confirmed));
    } else if report.summary.is_some_and(|summary| summary.files.skipped > 0) {
        clauses.push("incomplete check: nothing was found in the input that could be read".into());
    } else {
        clauses.push("no findings".into());
    }
    if fixed_count > 0 {
        clauses.push(format!("{fixed_count} fixed"));
    }
    if report.refuted > 0 {
        clauses.push(format!("{} refuted by a build", format_count(report.refuted, "candidate")));
    }
    Ok(writeln!(output, "{}", clauses.join("; "))?)
}

/// Prints each of `diagnostics` as a warning on stderr.
pub(crate) fn print_diagnostics(diagnostics: &[InputDiagnostic]) {
    for diagnostic in diagnostics {
        let location = diagnostic.location.to_short_string();
        super::print_to_stderr(&format!("{location}: warning: {}", diagnostic.message));
    }
}
