//! Fixtures that the fast and the kernel tests of `reduction` share.

use crate::support::*;
use std::path::Path;

/// Runs `reduce` with the shell `script` as its test. In it, `has X` matches the line `CONFIG_X…`.
pub(crate) fn run_reduce(tree: &Path, config: &str, script: &str) -> Run {
    let script = format!("has() {{ grep -q \"^CONFIG_$1\" \"$KCONFIG_CONFIG\"; }}; {script}");
    coroner(tree, &["reduce", "--config", config, "--format=json", "--", "sh", "-c", &script])
}
