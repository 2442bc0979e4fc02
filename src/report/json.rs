//! The JSON format, schema 1. `docs/output.md` describes each field.

use super::Report;
use crate::base::{InputDiagnostic, Location, Name};
use crate::finding::{Cause, ChangeStatus, Evidence, Finding, Status};
use crate::kconfig::ast::Type;
use crate::kconfig::dotconfig::parse_value;
use anyhow::Result;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

#[derive(Serialize)]
struct JsonReport<'a> {
    schema: u32,
    findings: Vec<JsonFinding<'a>>,
    refuted: usize,
    problems: Vec<JsonDiagnostic<'a>>,
    checked: Checked<'a>,
    not_checked: NotChecked<'a>,
}

#[derive(Serialize)]
struct Checked<'a> {
    commit_count: usize,
    file_count: usize,
    skipped_file_count: usize,
    compilation_count: usize,
    /// Present if `build-regression` ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    compiled: Option<Compiled<'a>>,
}

#[derive(Serialize)]
struct Compiled<'a> {
    files: &'a BTreeSet<Name>,
    arches: &'a BTreeSet<Name>,
    config_count: usize,
    unsampled_file_count: usize,
}

/// What is in scope but does not affect the exit status.
#[derive(Serialize)]
struct NotChecked<'a> {
    unsupported_language_file_count: usize,
    host_program_file_count: usize,
    unresolved_file_count: usize,
    rules: &'a [&'static str],
}

#[derive(Serialize)]
struct JsonDiagnostic<'a> {
    #[serde(flatten)]
    at: crate::base::Location,
    message: &'a str,
}

#[derive(Serialize)]
struct JsonFinding<'a> {
    rule: &'static str,
    class: &'static str,
    cause: Cause,
    #[serde(flatten)]
    at: Location,
    symbols: &'a [Name],
    #[serde(skip_serializing_if = "Option::is_none")]
    identifier: Option<Name>,
    arches: Vec<&'static str>,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    confirmed_on: Option<Name>,
    evidence: Option<Evidence>,
    observed: Option<&'a str>,
    change: Option<ChangeStatus>,
    caused_by: Option<JsonNote<'a>>,
    commit: Option<&'a str>,
    mended_by: Option<&'a str>,
    fingerprint: &'a str,
    config: BTreeMap<Name, Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base_config: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config_file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commands: Option<&'a [String]>,
    message: &'a str,
    chain: Vec<JsonNote<'a>>,
    help: Option<&'a str>,
}

#[derive(Serialize)]
struct JsonNote<'a> {
    #[serde(flatten)]
    at: Option<Location>,
    message: &'a str,
}

fn create_entry<'a>(report: &Report, finding: &'a Finding) -> JsonFinding<'a> {
    let (reason, confirmed_on, evidence, observed) = match &finding.confirmation.status {
        Status::Confirmed { architecture, evidence, observed } => {
            (None, Some(*architecture), Some(*evidence), Some(&**observed))
        }
        Status::Unconfirmed { reason } | Status::Refuted { observed: reason } => {
            (Some(&**reason), None, None, None)
        }
    };
    let unquoted = |(name, value): &(Name, String)| {
        (*name, parse_value(value, Type::String).unwrap_or(Name::from(value)))
    };
    JsonFinding {
        rule: finding.rule.name,
        class: finding.class(),
        cause: finding.cause,
        at: finding.location,
        symbols: &finding.symbols,
        identifier: finding.identifier,
        arches: report.list_architecture_names(finding),
        status: if finding.is_confirmed() { "confirmed" } else { "unconfirmed" },
        reason,
        confirmed_on,
        evidence,
        observed,
        change: finding.change.as_ref().map(|change| change.status),
        caused_by: finding
            .caused_by()
            .map(|reason| JsonNote { at: reason.location, message: &reason.text }),
        commit: finding.change.as_ref().and_then(|change| change.commit.as_deref()),
        mended_by: finding.fixed_by(),
        fingerprint: &finding.fingerprint.id,
        config: finding.config.iter().map(unquoted).collect(),
        base_config: finding.base_config(),
        config_file: finding
            .confirmation
            .reproduction
            .as_ref()
            .and_then(|reproduction| reproduction.config_path.as_deref()),
        commands: finding
            .confirmation
            .reproduction
            .as_ref()
            .map(|reproduction| &reproduction.commands[..]),
        message: &finding.message,
        chain: finding
            .notes
            .iter()
            .map(|reason| JsonNote { at: reason.location, message: &reason.text })
            .collect(),
        help: finding.help.as_deref(),
    }
}

pub(crate) fn value(report: &Report, finding: &Finding) -> Result<serde_json::Value> {
    Ok(serde_json::to_value(create_entry(report, finding))?)
}

pub(crate) fn write(report: &Report, output: &mut impl Write) -> Result<()> {
    let findings = report.findings.iter().map(|finding| create_entry(report, finding)).collect();
    let unread = report
        .problems
        .iter()
        .map(|InputDiagnostic { location: at, message, .. }| JsonDiagnostic { at: *at, message });
    let summary = report.summary.cloned().unwrap_or_default();
    let document = JsonReport {
        schema: 1,
        findings,
        refuted: report.refuted,
        problems: unread.collect(),
        checked: Checked {
            commit_count: summary.commit_count.unwrap_or(0),
            file_count: summary.files.checked,
            skipped_file_count: summary.files.skipped,
            compilation_count: summary.compilation_count,
            compiled: summary.coverage.as_ref().map(|coverage| Compiled {
                files: &coverage.compiled_units,
                arches: &coverage.architectures,
                config_count: coverage.config_count,
                unsampled_file_count: coverage.unsampled_file_count,
            }),
        },
        not_checked: NotChecked {
            unsupported_language_file_count: summary.files.unsupported_language,
            host_program_file_count: summary.files.host_program,
            unresolved_file_count: summary.files.unresolved,
            rules: &summary.inapplicable_rules,
        },
    };
    writeln!(output, "{}", serde_json::to_string_pretty(&document)?)?;
    Ok(())
}
