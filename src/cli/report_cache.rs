//! The output of `check`. It depends only on the tree, the arguments and the tools, so it is cached.

use super::Exit;
use super::output::print;
use crate::base::InputDiagnostic;
use crate::build::{compute_selection_key, has_machine_failed};
use crate::cache::{Cache, compute_digest};
use crate::report::{print_diagnostics, print_to_stderr};
use crate::tree::Tree;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use std::path::PathBuf;

#[derive(Serialize, Deserialize)]
pub(crate) struct RenderedReport {
    pub(crate) report: String,
    /// What a run prints that reuses the results of the builds. `None` if nothing was to be built.
    pub(crate) reused_report: Option<String>,
    /// The lines for stderr about refuted candidates.
    pub(crate) refutations: Vec<String>,
    /// The `.config` files that the report names.
    pub(crate) saved_files: Vec<PathBuf>,
    pub(crate) problems: Vec<InputDiagnostic>,
    pub(crate) exit: Exit,
}

fn create_key(tree: &Tree, arguments: impl Hash) -> impl Hash {
    let settings = format!("{:?} {:?}", tree.settings, tree.dialect.profile);
    (tree.root(), arguments, settings, super::output::is_colored())
}

impl RenderedReport {
    /// For a check without builds. `arguments` are all inputs of `compute` besides the tree's files
    /// and settings.
    pub(crate) fn get_or_compute(
        tree: &Tree,
        cache: &Cache,
        arguments: impl Hash,
        compute: impl FnOnce() -> Result<RenderedReport>,
    ) -> Result<RenderedReport> {
        if cache.is_enabled() {
            // The stamps are taken first, so that an edit during the check invalidates the entry.
            tree.compute_tree_stamp();
        }
        let key = create_key(tree, arguments);
        cache.get_or_compute(("verdict", key), |_| tree.compute_tree_stamp(), compute)
    }

    /// Like `get_or_compute`, for a check that may build. One that builds nothing is not stored,
    /// and pays for no digest.
    pub(crate) fn get_or_build(
        tree: &Tree,
        cache: &Cache,
        arguments: impl Hash,
        compute: impl FnOnce() -> Result<RenderedReport>,
    ) -> Result<RenderedReport> {
        let compute_stamp = |report: &RenderedReport| {
            let has_files = report.saved_files.iter().all(|file| file.is_file());
            if report.reused_report.is_none() || !has_files || has_machine_failed() {
                return None;
            }
            let contents = tree.digest_contents(&tree.files().raw, "tree", cache)?;
            let listing = format!("{:?} {:?}", tree.diagnostics(), tree.symbolic_links());
            Some(compute_digest(&(contents, listing, compute_selection_key(tree))))
        };
        let mut is_reused = true;
        let mut rendered =
            cache.get_or_compute(("built", create_key(tree, arguments)), compute_stamp, || {
                is_reused = false;
                compute()
            })?;
        if is_reused {
            rendered.report = rendered.reused_report.take().unwrap_or_default();
        }
        Ok(rendered)
    }

    pub(crate) fn show(self) -> Result<Exit> {
        for line in &self.refutations {
            print_to_stderr(line);
        }
        print_diagnostics(&self.problems);
        print(self.report.as_bytes()).map(|()| self.exit)
    }
}
