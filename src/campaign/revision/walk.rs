//! Lists each file in a tree that a build or a test can read. Unlike [`Tree::files`], that includes
//! hidden directories, prebuilt libraries and names that are not UTF-8.

use super::snapshot::{FileState, InputSnapshot, SnapshotIndex};
use crate::cache::find_user_directory;
use crate::tree::Tree;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

/// Version control data, and bytecode that Python derives from its sources.
const IGNORED_NAMES: [&str; 5] = [".git", ".hg", ".svn", ".jj", "__pycache__"];

/// Logs, SQLite's journals and editors' swap files.
const IGNORED_SUFFIXES: [&str; 5] = [".log", "nohup.out", "-journal", ".swp", "~"];

/// What one run reads or writes besides the inputs of its builds. All paths are canonical.
#[derive(Serialize, Deserialize)]
pub(crate) struct Exclusions {
    paths: Vec<OsString>,
    config_directory: Option<OsString>,
}

impl Exclusions {
    pub(crate) fn new(database: &Path, config_directory: Option<&Path>) -> Self {
        let own_paths = [
            Some(database.into()),
            find_user_directory("XDG_CACHE_HOME", ".cache"),
            find_user_directory("XDG_STATE_HOME", ".local/state"),
            Some("/dev/stdout".into()),
            Some("/dev/stderr".into()),
        ];
        let canonicalize = |path: PathBuf| path.canonicalize().unwrap_or(path).into_os_string();
        Exclusions {
            paths: own_paths.into_iter().flatten().map(canonicalize).collect(),
            config_directory: config_directory.map(|path| canonicalize(path.into())),
        }
    }
}

struct InputWalker<'a> {
    tree: &'a Tree,
    previous: SnapshotIndex<'a>,
    /// These paths are relative to the root.
    excluded_paths: Vec<&'a Path>,
    config_directory: Option<&'a Path>,
}

/// Digests of unchanged files are taken from `previous`.
pub(crate) fn capture_tree<'a>(
    tree: &'a Tree,
    exclusions: &'a Exclusions,
    previous: &'a InputSnapshot,
) -> InputSnapshot {
    let make_relative = |path: &'a OsString| Path::new(path).strip_prefix(tree.root()).ok();
    let mut excluded_paths = Vec::from_iter(exclusions.paths.iter().filter_map(make_relative));
    // Each build gets its own copy of these.
    excluded_paths.extend([".config", ".config.old"].map(Path::new));
    if let Some(build) = &tree.settings.build {
        excluded_paths.extend([&build.config, &build.header].map(Path::new));
    }
    let walker = InputWalker {
        tree,
        previous: previous.index(),
        excluded_paths,
        config_directory: exclusions.config_directory.as_ref().and_then(make_relative),
    };
    let mut states = walker.capture_directory(Path::new(""));
    // The walk follows no link to a directory, and the tree lists the files behind those that leave it.
    for file in tree.symbolic_links().iter().flat_map(|link| tree.files_below(link)) {
        let path = PathBuf::from(tree.files()[file].as_str());
        if let Ok(metadata) = tree.root().join(&path).symlink_metadata() {
            states.push(walker.previous.capture_file(tree.root(), path, metadata));
        }
    }
    InputSnapshot(states)
}

impl InputWalker<'_> {
    /// The recursion is bounded by `PATH_MAX`, beyond which `read_dir` fails.
    fn capture_directory(&self, directory: &Path) -> Vec<FileState> {
        let Ok(entries) = self.tree.root().join(directory).read_dir() else { return Vec::new() };
        let mut entries: Vec<(OsString, DirEntry)> =
            entries.flatten().map(|entry| (entry.file_name(), entry)).collect();
        entries.sort_unstable_by(|(first, _), (second, _)| first.cmp(second));
        let contains = |expected: &str| entries.iter().any(|(name, _)| name == expected);
        let is_root = directory.as_os_str().is_empty();
        let is_build_directory =
            contains(".config") && contains("source") || contains("coroner-scratch.lock");
        if !is_root && is_build_directory {
            return Vec::new();
        }
        // kbuild records the command of each file that it makes in `.FILE.cmd`.
        let has_kbuild_output = entries.iter().any(|(name, _)| {
            let name = name.as_encoded_bytes();
            name.starts_with(b".") && name.ends_with(b".cmd")
        });
        let has_samples =
            !is_root && (self.config_directory == Some(directory) || contains(".coroner-cover"));
        let mut states = Vec::with_capacity(entries.len());
        let mut subdirectories = Vec::new();
        for (name, entry) in entries {
            let path = directory.join(&name);
            let name = name.to_string_lossy();
            if self.is_excluded(&path, &name) {
                continue;
            }
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                if !self.is_output_directory(&path) {
                    subdirectories.push(path);
                }
                continue;
            }
            let is_output = has_kbuild_output && !self.tree.contains_file(&path.to_string_lossy())
                || has_samples && !self.tree.dialect.is_build_input(&name);
            if !is_output && let Ok(metadata) = entry.metadata() {
                states.push(self.previous.capture_file(self.tree.root(), path, metadata));
            }
        }
        let nested: Vec<Vec<FileState>> =
            subdirectories.par_iter().map(|path| self.capture_directory(path)).collect();
        states.extend(nested.into_iter().flatten());
        states
    }

    fn is_excluded(&self, path: &Path, name: &str) -> bool {
        IGNORED_NAMES.contains(&name)
            || IGNORED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            || name.starts_with("slurm-") && name.ends_with(".out")
            || self.excluded_paths.iter().any(|excluded| excluded.as_os_str() == path.as_os_str())
    }

    /// Whether kbuild generated the directory, or it is the Slurm spool of a database.
    fn is_output_directory(&self, path: &Path) -> bool {
        if path.extension().is_some_and(|extension| extension == "slurm") {
            return self.tree.root().join(path.with_extension("")).is_file();
        }
        self.tree.dialect.kbuild.is_some()
            && (path.ends_with("include/generated") || path == Path::new("include/config"))
            && self.tree.paths_below(&path.to_string_lossy()).is_empty()
    }
}
