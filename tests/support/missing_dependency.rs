//! Fixtures that the fast and the kernel tests of `missing-dependency` share.

use crate::support::*;
use serde_json::Value;
use std::path::Path;

pub(crate) const RULE: &str = "--rule=missing-dependency";

/// Adds the Kconfig line that `finding` suggests to `tree`, and returns "SYMBOL: LINE". Returns
/// `None` if the finding suggests no Kconfig line.
fn apply_suggested_fix(tree: &Path, finding: &Value) -> Option<String> {
    let line = finding["help"].as_str()?.strip_prefix("add `")?.split('`').next()?;
    let symbol = finding["symbols"][0].as_str()?;
    let definition_note = finding["chain"].as_array()?.last()?;
    let header = format!("config {symbol}\n");
    replace(tree, definition_note["path"].as_str()?, &header, &format!("{header}\t{line}\n"));
    Some(format!("{symbol}: {line}"))
}

/// Applies the suggestion of each of `findings`, and returns the added lines.
pub(crate) fn apply_suggested_fixes(tree: &Path, findings: &[Value]) -> Vec<String> {
    findings.iter().filter_map(|finding| apply_suggested_fix(tree, finding)).collect()
}
