//! Runs one task of a job array on its node.

use super::{SPOOL_POLL_INTERVAL, VISIBILITY_TIMEOUT};
use crate::build::{BuildJob, BuildResult, BuildSettings, Builder};
use crate::campaign::revision::InputRevision;
use crate::kconfig::Kconfig;
use crate::tree::Tree;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// The file, in an array's directory, with the inputs that its tasks must find.
const REVISION_FILE: &str = "revision";

#[derive(Serialize, Deserialize)]
pub(crate) struct SlurmTask {
    pub(crate) root: PathBuf,
    #[serde(rename = "procedure")]
    pub(crate) settings: BuildSettings,
    pub(crate) job: BuildJob,
    pub(crate) result: PathBuf,
}

/// The content of a result file. The error says why the task has no valid build.
pub(crate) type TaskResult = Result<BuildResult, String>;

/// Writes and syncs the content before the rename, so that a crash of the host leaves no partial file.
pub(crate) fn write_synced(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn write_revision(directory: &Path, revision: &InputRevision) -> Result<()> {
    write_synced(&directory.join(REVISION_FILE), &postcard::to_vec(revision)?)
}

/// Reads a file of the submitter, which may not be visible on this node yet.
fn read_when_visible(path: &Path) -> Result<Vec<u8>> {
    let start = Instant::now();
    loop {
        match std::fs::read(path) {
            Err(error)
                if error.kind() == ErrorKind::NotFound && start.elapsed() < VISIBILITY_TIMEOUT =>
            {
                std::thread::sleep(SPOOL_POLL_INTERVAL);
            }
            result => return result.with_context(|| format!("cannot read {}", path.display())),
        }
    }
}

impl SlurmTask {
    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        crate::base::write_atomically(path, serde_json::to_vec(self)?)
    }

    fn build(&self, revision_path: &Path) -> Result<BuildResult> {
        let tree = Tree::open(&self.root)
            .with_context(|| format!("this node cannot read {}", self.root.display()))?;
        let submitted: InputRevision = postcard::from_bytes(&read_when_visible(revision_path)?)?;
        let revision = submitted.recapture_on_node(&tree, &self.settings)?;
        let kconfig = Kconfig::load(&tree);
        let architecture = self.settings.toolchain.architecture;
        let spec =
            kconfig.specs.iter().nth(architecture.index()).context("the tree has changed")?;
        let builder = Builder::open(&tree, spec, &self.settings)?;
        let result = builder.run_job(&self.job, rayon::current_num_threads())?;
        revision.verify(&tree)?;
        Ok(result)
    }
}

pub(crate) fn run_task(task_path: &Path) -> Result<()> {
    let task: SlurmTask = serde_json::from_slice(&read_when_visible(task_path)?)?;
    let build_result = task.build(&task_path.with_file_name(REVISION_FILE));
    let result: TaskResult = build_result.map_err(|error| format!("{error:#}"));
    write_synced(&task.result, &serde_json::to_vec(&result)?)?;
    result.map_err(anyhow::Error::msg)?;
    Ok(())
}
