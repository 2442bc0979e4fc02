//! Finds the root of a tree from the working directory and the path arguments.

use super::build_output::read_source_directory;
use super::{profile, settings};
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};

/// Returns the root of the tree, and `paths` relative to it. `directory` is the value of `-C`.
pub fn locate_tree(directory: Option<&Path>, paths: &[PathBuf]) -> Result<(PathBuf, Vec<String>)> {
    let base = directory.unwrap_or(Path::new("."));
    let base = canonicalize_path(base)?;
    let start = match paths.first() {
        Some(path) if directory.is_none() => map_to_source_tree(base.join(path))?,
        _ => {
            let mapped = map_to_source_tree(base.clone())?;
            // Some directories of a build have no counterpart among the sources.
            mapped.ancestors().find(|path| path.exists()).unwrap_or(&base).to_owned()
        }
    };
    let start = canonicalize_path(&start)?;
    let root = find_root_above(&start, directory.is_some())?;
    let make_relative = |path: &PathBuf| {
        let mapped_path = map_to_source_tree(base.join(path))?;
        let real_path = canonicalize_path(&mapped_path)?;
        // A symbolic link inside the tree may point to a directory outside it.
        let relative = real_path.strip_prefix(&root).or(mapped_path.strip_prefix(&root));
        let relative = relative.with_context(|| {
            format!("{} is outside the tree {}", path.display(), root.display())
        })?;
        Ok(relative.to_string_lossy().into_owned())
    };
    let paths = paths.iter().map(make_relative).collect::<Result<_>>()?;
    Ok((root, paths))
}

/// Maps a path in the directory of a `make O=` build to the same path in its source tree.
fn map_to_source_tree(path: PathBuf) -> Result<PathBuf> {
    let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
    for directory in real_path.ancestors() {
        if let Some(source) = read_source_directory(directory) {
            let source = source.canonicalize().with_context(|| {
                format!(
                    "cannot open {}, the source tree of the build directory {}",
                    source.display(),
                    directory.display()
                )
            })?;
            return Ok(source.join(real_path.strip_prefix(directory)?));
        }
        if directory.join(".git").exists() || profile::detect_project(directory).is_some() {
            break;
        }
    }
    Ok(path)
}

fn canonicalize_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot open {}", path.display()))
}

/// Returns the root of the tree that contains `start`. `is_explicit` is true if `-C` was given.
fn find_root_above(start: &Path, is_explicit: bool) -> Result<PathBuf> {
    let has_kconfig = |directory: &Path| directory.join("Kconfig").is_file();
    let is_project_root = |directory: &&Path| {
        profile::detect_project(directory).is_some()
            || directory.join(settings::FILE_NAME).is_file()
    };
    if let Some(root) = start.ancestors().find(is_project_root) {
        return Ok(root.to_owned());
    }
    if is_explicit && has_kconfig(start) {
        return Ok(start.to_owned());
    }
    // The outermost Kconfig of the same repository is the one that sources the others.
    let mut outermost = None;
    let mut repository = None;
    for directory in start.ancestors() {
        if has_kconfig(directory) {
            outermost = Some(directory);
        }
        if directory.join(".git").exists() {
            repository = Some(directory);
            break;
        }
    }
    let directory = if start.is_file() { start.parent().unwrap_or(start) } else { start };
    let fallback = if is_explicit { directory } else { repository.unwrap_or(directory) };
    match outermost.or_else(|| contains_c_sources(fallback).then_some(fallback)) {
        Some(root) => Ok(root.to_owned()),
        None => bail!(
            "{} is not in a tree: looked there and above for a known project's root, a {} or a \
             Kconfig file, and below for C files\nName the tree with -C DIR.",
            start.display(),
            settings::FILE_NAME
        ),
    }
}

/// Returns whether `directory` has a C source within two levels. The depth limit keeps a home
/// directory from being detected as a project.
fn contains_c_sources(directory: &Path) -> bool {
    let mut entries = walkdir::WalkDir::new(directory).max_depth(2).into_iter().flatten();
    entries.any(|entry| crate::base::path::is_c_source(&entry.file_name().to_string_lossy()))
}
