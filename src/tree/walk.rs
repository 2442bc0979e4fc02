//! Lists the source files of a directory, without build output and version control files.

use super::build_output::{is_build_directory, is_configuration_header};
use super::profile::Profile;
use crate::base::{InputDiagnostic, Location, Name, Set, path};
use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use std::ffi::OsStr;
use std::io;
use std::path::Path;

const OUTPUT_SUFFIXES: [&str; 8] =
    [".o", ".a", ".ko", ".mod", ".mod.c", ".order", ".o.d", ".symvers"];

pub(crate) const NOT_UTF8: &str = "its name is not valid UTF-8; rename it";

#[derive(Default)]
pub(crate) struct SourceListing {
    /// Sorted.
    pub(crate) files: Vec<Name>,
    /// The symbolic links that were found, including those that were not followed.
    pub(crate) links: Vec<Name>,
    pub(crate) diagnostics: Vec<InputDiagnostic>,
}

/// The entries of one directory, as paths in the tree.
#[derive(Default)]
struct DirectoryEntries {
    files: Vec<String>,
    directories: Vec<String>,
    links: Vec<Name>,
    diagnostics: Vec<InputDiagnostic>,
}

struct SourceWalker<'a> {
    root: &'a Path,
    profile: &'a Profile,
}

pub(crate) fn list_sources(root: &Path, profile: &Profile) -> Result<SourceListing> {
    std::fs::read_dir(root).with_context(|| format!("cannot list {}", root.display()))?;
    let mut listing = SourceWalker { root, profile }.list_directory("");
    listing.diagnostics.sort();
    Ok(listing)
}

impl SourceWalker<'_> {
    /// The limit on the length of a path bounds the recursion.
    fn list_directory(&self, directory: &str) -> SourceListing {
        let mut entries = DirectoryEntries::default();
        if let Err(error) = self.read_entries(directory, &mut entries) {
            let message = format!("cannot list this directory: {error}");
            entries.diagnostics.push(create_diagnostic(directory, message));
        }
        let DirectoryEntries { files, mut directories, mut links, mut diagnostics } = entries;
        let has_config = files.iter().any(|file| path::file_name(file) == ".config");
        let has_source_link = links.iter().any(|link| path::file_name(link) == "source");
        if !directory.is_empty()
            && (has_config || has_source_link)
            && is_build_directory(&self.root.join(directory))
        {
            return SourceListing::default();
        }

        let command_targets: Set<&str> =
            files.iter().filter_map(|file| get_command_target(file)).collect();
        let is_source = |file: &&String| {
            let name = path::file_name(file);
            let may_be_generated =
                name == "autoconf.h" || has_config && path::SourceKind::Header.matches(name);
            !is_output_file(file)
                && !command_targets.contains(name)
                && !(may_be_generated && is_configuration_header(self.root, file))
        };
        let own_files = files.iter().filter(is_source).sorted_unstable();
        let mut own_files = own_files.map(|file| Name::from(file)).peekable();
        directories.retain(|path| !is_hidden(path) && !is_output_directory(path, self.profile));
        directories.sort_by_cached_key(|path| format!("{path}/"));
        let list_nested = |path: &String| crate::base::ensure_stack(|| self.list_directory(path));
        let mut all_files = Vec::new();
        for nested in directories.par_iter().map(list_nested).collect::<Vec<_>>() {
            let is_before = |file: &Name| nested.files.first().is_some_and(|first| file < first);
            all_files.extend(own_files.peeking_take_while(is_before));
            all_files.extend(nested.files);
            links.extend(nested.links);
            diagnostics.extend(nested.diagnostics);
        }
        all_files.extend(own_files);
        SourceListing { files: all_files, links, diagnostics }
    }

    fn read_entries(&self, directory: &str, entries: &mut DirectoryEntries) -> io::Result<()> {
        let absolute_directory = self.root.join(directory);
        let mut is_empty = true;
        for entry in std::fs::read_dir(&absolute_directory)? {
            let entry = entry?;
            is_empty = false;
            let name = entry.file_name();
            let Some(path) = path::join(directory, &name.to_string_lossy()) else { continue };
            let kind = entry.file_type()?;
            if name.to_str().is_none() {
                if !is_hidden(&path) && self.contains_source(&entry.path()) {
                    entries.diagnostics.push(create_diagnostic(&path, NOT_UTF8.into()));
                }
                continue;
            }
            if kind.is_symlink() {
                entries.links.push(Name::from(&path));
            }
            if kind.is_file() || kind.is_symlink() && entry.path().is_file() {
                entries.files.push(path);
            } else if kind.is_dir()
                || kind.is_symlink() && leaves_tree(self.root, &absolute_directory, &entry.path())
            {
                entries.directories.push(path);
            // Emacs locks `name.c` with the dangling link `.#name.c`.
            } else if !is_hidden(&path)
                && self.profile.is_build_input(&path)
                && !entry.path().is_dir()
            {
                entries.diagnostics.push(match entry.path().read_link() {
                    Ok(target) => create_link_diagnostic(Name::from(&path), &target),
                    Err(_) => create_diagnostic(&path, "it is not a regular file".into()),
                });
            }
        }
        if is_empty && self.is_submodule(directory) {
            let message = "this submodule is not checked out; run `git submodule update --init`";
            entries.diagnostics.push(create_diagnostic(directory, message.into()));
        }
        Ok(())
    }

    fn contains_source(&self, path: &Path) -> bool {
        let is_source = |name: &OsStr| self.profile.is_build_input(&name.to_string_lossy());
        walkdir::WalkDir::new(path).into_iter().flatten().any(|entry| is_source(entry.file_name()))
    }

    fn is_submodule(&self, directory: &str) -> bool {
        let is_foreign = self.profile.foreign.iter().any(|other| path::is_within(directory, other));
        let names_directory = |line: &str| {
            line.split_once('=')
                .is_some_and(|(key, value)| key.trim() == "path" && value.trim() == directory)
        };
        !is_foreign
            && std::fs::read_to_string(self.root.join(".gitmodules"))
                .is_ok_and(|text| text.lines().any(names_directory))
    }
}

fn create_diagnostic(path: &str, message: String) -> InputDiagnostic {
    InputDiagnostic::skipped(Location { path: path.into(), line: 0 }, message)
}

pub(crate) fn create_link_diagnostic(link: Name, target: &Path) -> InputDiagnostic {
    create_diagnostic(&link, format!("cannot follow the symbolic link to {}", target.display()))
}

/// A link to a directory is followed only out of the tree: a link within it would list files
/// twice, and one to a directory that is being listed would never end.
fn leaves_tree(root: &Path, parent: &Path, link: &Path) -> bool {
    link.canonicalize().is_ok_and(|target| {
        let mut entered = parent.ancestors().filter_map(|ancestor| ancestor.canonicalize().ok());
        target.is_dir()
            && !target.starts_with(root)
            && !entered.any(|ancestor| ancestor.starts_with(&target))
    })
}

/// Kbuild records the command that made `x` in `.x.cmd`.
fn get_command_target(file: &str) -> Option<&str> {
    path::file_name(file).strip_prefix('.')?.strip_suffix(".cmd")
}

/// Returns whether the listing has `file` if it exists, as far as its path decides that.
pub(crate) fn is_listed(file: &str, profile: &Profile) -> bool {
    !is_output(file, profile) && !path::ancestors(file).any(is_hidden)
}

/// Returns whether a build must not see `file`, even if git tracks it. That excludes sources in hidden
/// directories, but not other files there, such as a baseline.
pub(crate) fn is_output(file: &str, profile: &Profile) -> bool {
    is_output_file(file)
        || path::ancestors(file).any(|directory| is_output_directory(directory, profile))
        || path::ancestors(file).any(is_hidden) && profile.is_build_input(file)
}

fn is_output_file(file: &str) -> bool {
    let name = path::file_name(file);
    OUTPUT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || [".config", ".config.old", ".git", "vmlinux"].contains(&name)
        || name.starts_with(".tmp_")
        || get_command_target(file).is_some()
        || name == "autoconf.h" && file.ends_with("include/generated/autoconf.h")
}

fn is_hidden(path: &str) -> bool {
    path::file_name(path).starts_with('.') || path == "lost+found"
}

/// Other build systems than Kbuild do not reserve these names.
fn is_output_directory(directory: &str, profile: &Profile) -> bool {
    profile.kbuild.is_some()
        && (directory == "include/config"
            || directory == "include/generated"
            || directory.starts_with("arch/") && directory.ends_with("/include/generated"))
}
