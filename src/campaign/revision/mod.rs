//! Identifies the inputs of a campaign, so that a result is reused only for equal inputs.

mod dependencies;
mod snapshot;
mod walk;

use crate::build::BuildSettings;
use crate::cache;
use crate::cache::Cache;
use crate::tree::{Git, Tree};
use anyhow::{Result, bail, ensure};
use dependencies::Dependencies;
use serde::{Deserialize, Serialize};
use snapshot::InputSnapshot;
use std::cell::RefCell;
use std::path::Path;
use walk::Exclusions;

/// The state of the tree, the programs and the test's inputs at the start of a run.
#[derive(Serialize, Deserialize)]
pub(crate) struct InputRevision {
    commit: Option<String>,
    /// The compiler's version line and make's variables.
    pub(crate) toolchain: String,
    exclusions: Exclusions,
    files: InputSnapshot,
    programs: InputSnapshot,
    /// The test may also write these, so [`Self::verify`] ignores them.
    argument_files: InputSnapshot,
    environment_digest: u128,
    /// The latest state of `files`, whose digests the next verification reuses.
    #[serde(skip)]
    latest_files: RefCell<Option<InputSnapshot>>,
}

impl InputRevision {
    /// `database` and the configurations in `config_directory` may lie in the tree, and are not inputs.
    #[tracing::instrument(skip_all, name = "capture_revision")]
    pub(crate) fn capture(
        tree: &Tree,
        settings: &BuildSettings,
        database: &Path,
        config_directory: Option<&Path>,
        cache: &Cache,
    ) -> InputRevision {
        let cached: [InputSnapshot; 3] = cache.load("inputs", &tree.root()).unwrap_or_default();
        let [cached_files, cached_programs, cached_arguments] = &cached;
        let exclusions = Exclusions::new(database, config_directory);
        let dependencies = Dependencies::find(tree, settings);
        let snapshots = [
            walk::capture_tree(tree, &exclusions, cached_files),
            InputSnapshot::capture(dependencies.programs, cached_programs),
            InputSnapshot::capture(dependencies.argument_files, cached_arguments),
        ];
        if snapshots != cached {
            cache.store("inputs", &tree.root(), &snapshots);
        }
        let [files, programs, argument_files] = snapshots;
        let is_repository = tree.root().join(".git").exists();
        InputRevision {
            commit: is_repository.then(|| Git(tree.root()).resolve_object("HEAD")).flatten(),
            toolchain: settings.toolchain.query_description(),
            exclusions,
            files,
            programs,
            argument_files,
            environment_digest: cache::compute_digest(&dependencies.environment),
            latest_files: RefCell::default(),
        }
    }

    /// The commit, if there is one, and a digest of all inputs.
    pub(crate) fn id(&self) -> String {
        self.id_without(&[])
    }

    /// The id that this revision had before `absent_programs` were installed.
    pub(crate) fn id_without(&self, absent_programs: &[&str]) -> String {
        let is_absent = |path: &Path| absent_programs.iter().any(|name| path.ends_with(name));
        // A program's directory is irrelevant, so a change of PATH alone invalidates nothing.
        let programs = self.programs.digests().filter(|(path, _)| !is_absent(path));
        let programs = Vec::from_iter(programs.map(|(path, digest)| (path.file_name(), digest)));
        let digest = cache::compute_digest(&(
            Vec::from_iter(self.files.digests().map(|(path, digest)| (path.as_os_str(), digest))),
            programs,
            Vec::from_iter(self.argument_files.digests()),
            self.environment_digest,
        )) as u64;
        match &self.commit {
            Some(commit) => format!("{commit}+{digest:016x}"),
            None => format!("{digest:016x}"),
        }
    }

    /// Fails if an input was written since the capture, even if its content was then restored.
    pub(crate) fn verify(&self, tree: &Tree) -> Result<()> {
        let latest = self.latest_files.take();
        let files =
            walk::capture_tree(tree, &self.exclusions, latest.as_ref().unwrap_or(&self.files));
        let programs = self.programs.recapture();
        let changed = find_changed_input(tree, &self.files, &files)
            .or_else(|| self.files.find_rewritten(&files))
            .or_else(|| self.programs.iter_changed(&programs).next());
        if let Some(path) = changed {
            bail!("{}", describe_change(path));
        }
        self.latest_files.replace(Some(files));
        Ok(())
    }

    /// Captures the same inputs on a Slurm node, and fails if their content differs.
    pub(crate) fn recapture_on_node(
        self,
        tree: &Tree,
        settings: &BuildSettings,
    ) -> Result<InputRevision> {
        let toolchain = settings.toolchain.query_description();
        ensure!(
            toolchain == self.toolchain,
            "the node's compiler is '{toolchain}', and the campaign's is '{}'",
            self.toolchain
        );
        let files = walk::capture_tree(tree, &self.exclusions, &self.files);
        let programs = self.programs.recapture();
        // Each node has its own system programs.
        let is_shared = |path: &&Path| !dependencies::is_system_file(path);
        let changed = find_changed_input(tree, &self.files, &files)
            .or_else(|| self.programs.iter_changed(&programs).find(is_shared));
        if let Some(path) = changed {
            bail!("{}", describe_change(path));
        }
        Ok(InputRevision { files, programs, ..self })
    }
}

/// An added file counts only if it is a source, a Makefile or a script, so that the user or the
/// test can save output in the tree during a run.
fn find_changed_input<'a>(
    tree: &Tree,
    old: &'a InputSnapshot,
    new: &'a InputSnapshot,
) -> Option<&'a Path> {
    let is_source = |path: &&Path| tree.dialect.is_build_input(&path.to_string_lossy());
    old.iter_changed(new).next().or_else(|| new.iter_changed(old).find(is_source))
}

fn describe_change(path: &Path) -> String {
    format!(
        "{} changed during the run, so the unfinished builds are discarded; run again to continue",
        path.display()
    )
}
