//! Creates a source overlay: real directories, symbolic links to the tree's files, and copies of
//! the modified files. `make O=` accepts it even if the tree itself contains build output.

use super::process::without_forks;
use super::sandbox::directory::Directory;
use crate::base::{Map, Name, path};
use crate::tree::Tree;
use rayon::prelude::*;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// The size limit of a file that is read from a build directory.
const MAX_OUTPUT_FILE_BYTES: u64 = 1 << 30;

/// The contents of the files that an overlay replaces or adds, by path.
pub(crate) type FileOverrides = Map<Name, Vec<u8>>;

/// Returns whether `make O=` can build `tree` without an overlay.
pub(crate) fn is_clean_source_tree(tree: &Tree) -> bool {
    let architectures = tree.dialect.architectures.iter();
    let mut output_paths = architectures
        .map(|architecture| format!("arch/{}/include/generated", architecture.name))
        .chain([".config", "include/config", "include/generated"].map(String::from));
    tree.overlay_files().next().is_none()
        && !output_paths.any(|path| tree.root().join(path).exists())
}

/// Creates an overlay with all files, and with the symbolic links to directories, which
/// [`Tree::files`] omits.
pub(crate) fn create_full_overlay(tree: &Tree, overlay: &Path) -> io::Result<()> {
    populate_overlay(tree, &FileOverrides::default(), overlay, |_| true)?;
    for link in tree.symbolic_links().iter().map(Name::as_str) {
        let original = tree.root().join(link);
        let copy = overlay.join(link);
        if original.is_dir() && !copy.exists() {
            if let Some(parent) = copy.parent() {
                std::fs::create_dir_all(parent)?;
            }
            std::os::unix::fs::symlink(original.read_link()?, copy)?;
        }
    }
    Ok(())
}

/// Returns the build inputs outside the tree that its symbolic links resolve to. Other link targets
/// are omitted, because they may be secrets.
pub(crate) fn find_external_sources(tree: &Tree) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for link in tree.symbolic_links() {
        for file in tree.find_file(link).into_iter().chain(tree.files_below(link)) {
            if let Ok(target) = tree.root().join(tree.files()[file].as_str()).canonicalize()
                && !target.starts_with(tree.root())
                && target.to_str().is_some_and(|target| tree.dialect.is_build_input(target))
            {
                sources.push(target);
            }
        }
    }
    sources
}

/// Creates an overlay with `overrides`, and with the files that confirmation builds read.
pub(crate) fn create_overlay(
    tree: &Tree,
    overrides: &FileOverrides,
    overlay: &Path,
) -> io::Result<()> {
    populate_overlay(tree, overrides, overlay, |file| is_read_by_compilation(tree, file))
}

/// Returns the files of `tree` that a build of single objects can read.
pub(crate) fn list_compiled_inputs(tree: &Tree) -> Vec<Name> {
    tree.files().iter().copied().filter(|file| is_read_by_compilation(tree, file)).collect()
}

fn is_read_by_compilation(tree: &Tree, file: &str) -> bool {
    // These directories have a sixth of Linux's files.
    let is_skipped = file.starts_with("Documentation/")
        || file.starts_with("tools/testing/")
        || file.contains("/boot/dts/");
    !(tree.dialect.is_linux() && is_skipped)
        || file.contains("Kconfig")
        || file.ends_with("Makefile")
}

fn populate_overlay(
    tree: &Tree,
    overrides: &FileOverrides,
    overlay: &Path,
    is_required: impl Fn(&&Name) -> bool,
) -> io::Result<()> {
    let patched_files = tree.overlay_files().map(|(file, content)| (file, content.to_vec()));
    let overrides: FileOverrides = patched_files.chain(overrides.clone()).collect();
    let linked_files =
        tree.files().iter().filter(is_required).filter(|file| !overrides.contains_key(file));
    let mut files_by_directory: Map<&str, Vec<&Name>> = Map::default();
    for file in linked_files.chain(overrides.keys()) {
        files_by_directory.entry(path::parent_directory(file)).or_default().push(file);
    }
    let root = Directory::create(overlay)?;
    files_by_directory.par_iter().try_for_each(|(directory, files)| {
        let directory = root.create_subdirectory(directory)?;
        for file in files {
            let name = path::file_name(file);
            match overrides.get(file) {
                // A modified script must stay executable.
                Some(bytes) => directory.create_file(name, 0o755)?.write_all(bytes)?,
                None => rustix::fs::symlinkat(tree.root().join(file.as_str()), &directory, name)?,
            }
        }
        Ok(())
    })
}

/// Replaces the file `path` in a directory that a build can modify. Follows no symbolic link.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_file_with_mode(path, bytes, 0o666)
}

/// Like [`replace_file`], but creates an executable.
pub(crate) fn write_script(path: &Path, text: &str) -> io::Result<()> {
    // A concurrent fork would inherit the writable descriptor, and `exec` would fail with ETXTBSY.
    without_forks(|| replace_file_with_mode(path, text.as_bytes(), 0o755))
}

fn replace_file_with_mode(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let (directory, name) = Directory::open_parent(path)?;
    directory.remove_entry(name)?;
    directory.create_file(name, mode)?.write_all(bytes)
}

/// Reads the file `path` from a directory that a build can modify. Follows no symbolic link.
pub(crate) fn read_regular_file(path: &Path) -> io::Result<Vec<u8>> {
    let (directory, name) = Directory::open_parent(path)?;
    let file = directory.open_regular_file(name)?;
    let size = file.metadata()?.len();
    if size > MAX_OUTPUT_FILE_BYTES {
        return Err(io::Error::other(format!("{} is larger than 1 GiB", name.display())));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}
