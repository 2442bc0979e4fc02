//! SARIF 2.1.0, within the subset that GitHub code scanning supports.

mod line_hash;

use super::Report;
use crate::base::{DiagnosticKind, Location, Map, Name, Set};
use crate::check::Rule;
use crate::export::{escape_json_controls, percent_encode};
use crate::finding::{Finding, Severity};
use crate::rules::RULES;
use crate::tree::{Git, Tree};
use anyhow::Result;
use serde_json::{Value, json};
use std::io::Write;

/// GitHub's limit for `fullDescription.text`.
const MAX_DESCRIPTION_LENGTH: usize = 1024;

fn level(level: Severity) -> &'static str {
    if level == Severity::Error { "error" } else { "warning" }
}

/// In SARIF, braces mark a placeholder and square brackets a link.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace("](", "]\\(") })
}

struct Locator<'a> {
    tree: &'a Tree,
    /// The path of the tree within its repository: empty, or with a final `/`.
    prefix: String,
}

impl Locator<'_> {
    /// GitHub resolves a URI from the repository root, and follows no symbolic link.
    fn format_uri(&self, path: &str) -> String {
        let root = self.tree.root();
        let real_path = root.join(path).canonicalize().unwrap_or_default();
        let resolved = real_path.strip_prefix(root).ok().and_then(|relative| relative.to_str());
        percent_encode(&format!("{}{}", self.prefix, resolved.unwrap_or(path)), |character| {
            !character.is_ascii_alphanumeric() && !"/-._~".contains(character)
        })
    }

    fn format_location(&self, location: Location) -> Value {
        let mut uri = self.format_uri(&location.path);
        if uri.is_empty() {
            uri.push('.');
        }
        // Line 0 denotes the whole file.
        let line = location.line.max(1);
        json!({ "physicalLocation": {
            "artifactLocation": { "uri": uri, "uriBaseId": "SRCROOT" },
            "region": { "startLine": line, "endLine": line },
        } })
    }
}

/// Returns the paragraphs of `manual` before its first example.
fn extract_description(manual: &str) -> String {
    let paragraphs = manual.split("\n\n").take_while(|paragraph| !paragraph.starts_with("    "));
    let words = Vec::from_iter(paragraphs.flat_map(str::split_whitespace));
    words.join(" ").chars().take(MAX_DESCRIPTION_LENGTH).collect()
}

fn rule(rule: &&Rule) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": { "text": rule.manual.lines().next() },
        "fullDescription": { "text": extract_description(rule.manual) },
        "help": { "text": rule.manual, "markdown": rule.manual },
        "defaultConfiguration": { "level": level(rule.severity), "enabled": rule.is_default },
    })
}

fn format_result(
    report: &Report,
    locator: &Locator,
    finding: &Finding,
    line_hash: &str,
) -> Result<Value> {
    let reasons = finding
        .caused_by()
        .into_iter()
        .chain(&finding.notes)
        .filter_map(|reason| Some((reason.location?, &reason.text)));
    let related = reasons.zip(1..).map(|((location, text), id)| {
        let mut related = locator.format_location(location);
        (related["id"], related["message"]) = (json!(id), message(text));
        related
    });
    let entry = super::json::value(report, finding)?;
    let kept = [
        "class",
        "cause",
        "symbols",
        "identifier",
        "arches",
        "status",
        "reason",
        "confirmed_on",
        "evidence",
        "config",
        "commit",
    ];
    let properties = kept
        .into_iter()
        .filter(|field| !entry[field].is_null())
        .map(|field| (field.into(), entry[field].clone()));
    let mut result = json!({
        "ruleId": finding.rule.name,
        "ruleIndex": RULES.iter().position(|rule| rule.name == finding.rule.name),
        "level": level(finding.severity()),
        "message": message(&finding.message),
        "locations": [locator.format_location(finding.location)],
        "relatedLocations": Vec::from_iter(related),
        "partialFingerprints": {
            "coroner/v1": finding.fingerprint.id,
            "primaryLocationLineHash": line_hash,
        },
        "properties": Value::Object(properties.collect()),
    });
    if finding.change.is_some() {
        result["baselineState"] = json!("new");
    }
    Ok(result)
}

/// GitHub opens an alert for every result, so fixed findings are omitted.
fn format_results(report: &Report, locator: &Locator) -> Result<Vec<Value>> {
    let mut line_hashes = Map::<Name, Vec<String>>::default();
    let mut reported_lines = Set::default();
    let mut results = Vec::new();
    for finding in report.findings.iter().filter(|finding| !finding.is_fixed()) {
        let Location { path, line } = finding.location;
        let hashes = line_hashes.entry(path).or_insert_with(|| {
            line_hash::hash_lines(&String::from_utf8_lossy(
                &report.tree.read(&path).unwrap_or_default(),
            ))
        });
        let line_index = line.saturating_sub(1) as usize;
        // GitHub would merge two results of one rule that have equal hashes.
        let is_first_on_line = reported_lines.insert((finding.rule.name, path, line_index));
        let line_hash = match hashes.get(line_index) {
            Some(hash) if is_first_on_line => hash,
            _ => &finding.fingerprint.id,
        };
        results.push(format_result(report, locator, finding, line_hash)?);
    }
    Ok(results)
}

pub(crate) fn write(report: &Report, output: &mut impl Write) -> Result<()> {
    let prefix = Git(report.tree.root()).read_path_prefix().unwrap_or_default();
    let locator = Locator { tree: report.tree, prefix };
    let results = format_results(report, &locator)?;
    let driver = json!({ "name": "coroner", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(RULES.iter().map(rule)) });
    // Syntax errors are results.
    let skipped =
        report.problems.iter().filter(|diagnostic| diagnostic.kind == DiagnosticKind::Skipped);
    let notifications = Vec::from_iter(skipped.map(|diagnostic| {
        json!({
            "level": "warning",
            "message": message(&diagnostic.message),
            "locations": [locator.format_location(diagnostic.location)],
        })
    }));
    let invocation =
        json!({ "executionSuccessful": true, "toolExecutionNotifications": notifications });
    let log = json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "invocations": [invocation], "results": results }],
    });
    Ok(writeln!(output, "{}", escape_json_controls(serde_json::to_string_pretty(&log)?))?)
}
