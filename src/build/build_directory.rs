//! The directory in which one job configures and builds a tree.

use super::cache::LayerSource;
use super::process::ProcessOutput;
use super::sandbox::Sandbox;
use super::sandbox::directory::Directory;
use super::snapshot::Snapshot;
use super::source_overlay::FileOverrides;
use super::toolchain::Toolchain;
use crate::kconfig::Spec;
use crate::tree::Tree;
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

const REPLACED_DIRECTORY: &str = "a build replaced its own build directory";

/// The state that all build directories of a tree share.
pub(crate) struct BuildEnvironment {
    pub(crate) tree: Tree,
    pub(crate) sandbox: Sandbox,
    pub(crate) overrides: FileOverrides,
    /// The source overlay, or the root of the tree if it needs no overlay.
    pub(crate) shared_source_directory: PathBuf,
    /// The installed copy of `driver/cc_wrapper.sh`.
    pub(crate) compiler_wrapper: PathBuf,
    /// The installed copy of `driver/single_target.mk`, for `MAKEFILES`.
    pub(crate) single_target_makefile: PathBuf,
    /// `None` unless the tree is an instrumented Linux.
    pub(super) layers: Option<LayerSource>,
    /// The modification time of the files of a layer.
    pub(super) restoration_time: SystemTime,
    /// The number of compiler runs on translation units.
    pub(crate) compilation_count: AtomicUsize,
}

/// A directory that one job uses exclusively.
pub(crate) struct BuildDirectory<'a> {
    pub(crate) environment: &'a BuildEnvironment,
    pub(crate) toolchain: &'a Toolchain,
    pub(crate) spec: &'a Spec,
    pub(crate) path: PathBuf,
    /// Whether the generated headers are up to date with the configuration and the sources.
    pub(super) is_prepared: AtomicBool,
}

impl<'a> BuildDirectory<'a> {
    /// Creates the directory `path` unless it exists.
    pub(crate) fn create(
        environment: &'a BuildEnvironment,
        toolchain: &'a Toolchain,
        spec: &'a Spec,
        path: PathBuf,
    ) -> Result<Self> {
        Directory::create(&path).context(REPLACED_DIRECTORY)?;
        Ok(BuildDirectory {
            environment,
            toolchain,
            spec,
            path,
            is_prepared: AtomicBool::new(false),
        })
    }

    pub(crate) fn tree(&self) -> &'a Tree {
        &self.environment.tree
    }

    /// Returns a sandboxed command that runs in this directory.
    pub(crate) fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        self.create_command_in(program, &self.path)
    }

    pub(crate) fn create_command_in(
        &self,
        program: impl AsRef<OsStr>,
        working_directory: &Path,
    ) -> Command {
        self.environment.sandbox.create_command(program, working_directory)
    }

    pub(crate) fn run_command(&self, command: &mut Command) -> Result<ProcessOutput> {
        self.environment.sandbox.run(command)
    }

    /// Replaces the entry `name` with an empty directory. Follows no symbolic link.
    pub(crate) fn recreate_subdirectory(&self, name: &str) -> Result<PathBuf> {
        let parent = Directory::open(&self.path).context(REPLACED_DIRECTORY)?;
        parent.remove_entry(name.as_ref())?;
        parent.create_subdirectory(name)?;
        Ok(self.path.join(name))
    }

    /// Makes `layers` the only contents of the directory.
    pub(super) fn restore(&self, layers: &[&Snapshot]) -> Result<()> {
        self.is_prepared.store(false, Relaxed);
        Snapshot::restore(layers, self, self.environment.restoration_time)
    }

    /// Returns whether a Makefile of an architecture differs from that which built the layers.
    pub(super) fn has_modified_makefile(&self) -> bool {
        let mut files = self.environment.layers.iter().flat_map(|layers| &layers.modified_files);
        files.any(|file| file.starts_with("arch/") && file.contains("/Makefile"))
    }

    /// Returns the previous count, which no other call returns.
    pub(crate) fn count_compilations(&self, count: usize) -> usize {
        self.environment.compilation_count.fetch_add(count, Relaxed)
    }
}
