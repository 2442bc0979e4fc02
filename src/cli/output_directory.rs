//! The output directory of `cover` or `mutate`. Only the files that its manifest lists are replaced.

use crate::base::write_atomically;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

fn format_manifest_line(name: &str, content: &[u8]) -> String {
    format!("{:016x} {name}", xxh3_64(content))
}

/// Writes `contents` to numbered files, and returns their names. An earlier output that the user
/// has edited is kept.
pub(crate) fn write_files(
    directory: &Path,
    suffix: &str,
    contents: &[impl AsRef<[u8]>],
) -> Result<Vec<PathBuf>> {
    let manifest_name = if suffix == "config" { ".coroner-cover" } else { ".coroner-mutate" };
    let manifest_path = directory.join(manifest_name);
    std::fs::create_dir_all(directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    for line in std::fs::read_to_string(&manifest_path).unwrap_or_default().lines() {
        if let Some((_, name)) = line.split_once(' ')
            && !name.contains('/')
            && let Ok(content) = std::fs::read(directory.join(name))
            && format_manifest_line(name, &content) == line
        {
            std::fs::remove_file(directory.join(name))?;
        }
    }

    let names: Vec<String> = (1..)
        .map(|number| format!("{number:03}.{suffix}"))
        .filter(|name| directory.join(name).symlink_metadata().is_err())
        .take(contents.len())
        .collect();
    let mut manifest = String::new();
    for (name, content) in names.iter().zip(contents) {
        manifest += &(format_manifest_line(name, content.as_ref()) + "\n");
    }
    write_atomically(&manifest_path, manifest)?;
    for (name, content) in names.iter().zip(contents) {
        write_atomically(&directory.join(name), content)?;
    }
    Ok(names.into_iter().map(PathBuf::from).collect())
}
