//! The arguments that name a change.

use super::common::Common;
use crate::vcs::{ChangeSource, PatchSeries};
use anyhow::Result;
use clap::Args;
use std::path::{Path, PathBuf};

#[derive(Args)]
#[group(multiple = false)]
pub(crate) struct ChangeArguments {
    /// A patch, an mbox or a directory with a series; - for standard input
    #[arg(long, value_name = "FILE")]
    pub(crate) patch: Option<PathBuf>,
    /// A commit, or each commit of a range
    #[arg(long, value_name = "REV|A..B")]
    git: Option<String>,
    /// The changes in the git index
    #[arg(long)]
    staged: bool,
    /// The working tree against HEAD, with the untracked files that git does not ignore
    #[arg(long)]
    uncommitted: bool,
}

impl ChangeArguments {
    /// Returns whether the change consists of commits or patches.
    pub(crate) fn is_committed(&self) -> bool {
        self.patch.is_some() || self.git.is_some()
    }

    /// Reads the whole change. Fails if only a part of it could be read or applied.
    pub(crate) fn read_series(&self, common: &Common, root: &Path) -> Result<Option<PatchSeries>> {
        match self.read_partial_series(common, root)? {
            Some(PatchSeries { error: Some(error), .. }) => Err(error),
            series => Ok(series),
        }
    }

    /// Reads the steps up to the first one that fails, with the cause in [`PatchSeries::error`].
    pub(crate) fn read_partial_series(
        &self,
        common: &Common,
        root: &Path,
    ) -> Result<Option<PatchSeries>> {
        let patch_file;
        let source = match (&self.patch, &self.git) {
            (Some(file), _) if file == Path::new("-") => ChangeSource::Patch(file),
            (Some(file), _) => {
                patch_file = common.resolve_path(file);
                ChangeSource::Patch(&patch_file)
            }
            (None, Some(range)) => ChangeSource::Git(range),
            (None, None) if self.staged => ChangeSource::Staged,
            (None, None) if self.uncommitted => ChangeSource::Uncommitted,
            (None, None) => return Ok(None),
        };
        PatchSeries::read(root, source, |name| crate::rules::find_rule(name).map(drop)).map(Some)
    }
}
