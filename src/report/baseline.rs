//! The baseline file: findings that have been accepted. `docs/output.md` describes format 1.

use crate::base::{Name, decode_source};
use crate::finding::{Finding, FindingKey, SubjectKind, fingerprint};
use crate::rules::RULES;
use crate::tree::Tree;
use anyhow::{Context, Result, bail};

const HEADER_PREFIX: &str = "# coroner baseline ";

#[derive(Default)]
pub(crate) struct Baseline(Vec<FindingKey>);

fn sanitize_field(field: &str) -> String {
    field.replace(char::is_control, " ")
}

fn format_entry(key: &FindingKey) -> String {
    let path = key.path.unwrap_or("*".into());
    let class = if key.is_symbolic { "symbolic" } else { "logic" };
    let context_hash = format!("{:08x}", key.context_hash);
    let fields = [path.as_str(), &key.rule, class, &key.subject, &context_hash];
    fields.map(sanitize_field).join("\t") + "\n"
}

/// Parses one entry, and replaces a former rule name by the current one. An entry of an unknown
/// rule is valid, and matches no finding.
fn parse_entry(line: &str) -> Option<FindingKey> {
    let fields: Vec<&str> = line.trim_end().split('\t').collect();
    let [path, rule_name, class, subject, context_hash] = fields[..] else { return None };
    let rule =
        RULES.iter().find(|rule| rule.name == rule_name || rule.former_name == Some(rule_name));
    Some(FindingKey {
        path: (path != "*").then(|| Name::from(path)),
        rule: rule.map_or(rule_name, |rule| rule.name).into(),
        subject: subject.into(),
        context_hash: u32::from_str_radix(context_hash, 16).ok()?,
        is_symbolic: class == "symbolic",
        subject_kind: rule.map_or(SubjectKind::Opaque, |rule| rule.subject_kind),
    })
}

impl Baseline {
    /// Returns the text of a baseline file that accepts `findings`, except the fixed ones.
    pub(crate) fn format_findings(findings: &[Finding]) -> String {
        let unfixed = findings.iter().filter(|finding| !finding.is_fixed());
        let mut lines: Vec<String> =
            unfixed.map(|finding| format_entry(&finding.to_key())).collect();
        lines.sort();
        format!("{HEADER_PREFIX}1\n{}", lines.concat())
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Baseline> {
        let text = decode_source(bytes);
        match text.lines().next().and_then(|line| line.strip_prefix(HEADER_PREFIX)).map(str::trim) {
            Some("1") => {}
            Some(version) => bail!("it has format {version}, which requires a newer coroner"),
            None => bail!("line 1 is not '{HEADER_PREFIX}1'"),
        }
        let mut keys = Vec::new();
        for (line, line_number) in text.lines().zip(1..) {
            if line.trim().is_empty() || line.starts_with('#') {
                continue;
            }
            keys.push(parse_entry(line).with_context(|| {
                format!("line {line_number} is not five fields separated by tabs")
            })?);
        }
        Ok(Baseline(keys))
    }

    /// Removes the accepted elements of `findings`. An entry whose file is not in `tree` matches
    /// any path.
    pub(crate) fn remove_accepted(&self, tree: &Tree, findings: &mut Vec<Finding>) {
        let mut accepted_keys = self.0.clone();
        for key in &mut accepted_keys {
            key.path = key.path.filter(|path| tree.contains_file(path));
        }
        let mut current_keys = Vec::from_iter(findings.iter().map(|finding| finding.to_key()));
        for key in &mut current_keys {
            key.subject = sanitize_field(&key.subject);
        }
        let (_, is_accepted) = fingerprint::mark_paired_keys(&accepted_keys, &current_keys);
        let mut is_accepted = is_accepted.into_iter();
        findings.retain(|_| is_accepted.next() == Some(false));
    }
}
