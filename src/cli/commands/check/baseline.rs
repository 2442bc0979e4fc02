//! Reads the baseline of a check. A change cannot accept its own findings by editing it.

use crate::base::Name;
use crate::report::{Baseline, print_to_stderr};
use crate::tree::{Git, Tree};
use crate::vcs::PatchSeries;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// Reads `file`, as it was before `series` if that changes it.
pub(crate) fn read(file: &Path, series: Option<&PatchSeries>) -> Result<Baseline> {
    let context = || format!("cannot read the baseline {}", file.display());
    let Some((series, path)) = series.and_then(|series| Some((series, find_change(file, series)?)))
    else {
        return Baseline::parse(&std::fs::read(file).with_context(context)?).with_context(context);
    };
    print_to_stderr(&format!(
        "{path}: note: the change edits the baseline, so its previous version applies"
    ));
    if series.start.contains_file(&path) {
        Baseline::parse(&series.start.read(&path)?).with_context(context)
    } else {
        Ok(Baseline::default())
    }
}

/// Returns the path of `file` in the tree, if a step of `series` changes it.
fn find_change(file: &Path, series: &PatchSeries) -> Option<Name> {
    let absolute_path = file.canonicalize().or_else(|_| std::path::absolute(file)).ok()?;
    let path = Name::from(absolute_path.strip_prefix(series.start.root()).ok()?.to_str()?);
    series.steps.iter().any(|step| step.changes.contains_key(&path)).then_some(path)
}

/// Returns the directory of `file` if that is in the repository of `tree`, but not in `tree`.
pub(crate) fn find_directory_outside_tree(file: &Path, tree: &Tree) -> Option<PathBuf> {
    let directory = file.canonicalize().ok()?.parent()?.to_owned();
    if directory.starts_with(tree.root()) {
        return None;
    }
    let depth = Git(tree.root()).read_path_prefix().ok()?.matches('/').count();
    let repository_root = tree.root().ancestors().nth(depth)?;
    directory.starts_with(repository_root).then_some(directory)
}
