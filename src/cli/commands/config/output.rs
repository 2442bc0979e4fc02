//! The output files of `config`: `FILE`, and `FILE.2`, `FILE.3`… for further configurations.

use crate::base::atomic_write::{is_stream, write_with_backup};
use crate::base::write_atomically;
use crate::cli::Common;
use anyhow::{Result, ensure};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

/// Writes the first of `contents` to `output`, and each other one to the next numbered file that is
/// free or holds what an earlier run wrote. Returns the paths, relative like `output`.
pub(crate) fn write_configurations(
    common: &Common,
    output: &Path,
    contents: &[Vec<u8>],
) -> Result<Vec<PathBuf>> {
    let Some((first, others)) = contents.split_first() else { return Ok(Vec::new()) };
    ensure!(
        others.is_empty() || !is_stream(&common.resolve_path(output)),
        "the change needs {} configurations, so -o must name a regular file, not {}",
        contents.len(),
        output.display()
    );
    write_with_backup(&common.resolve_path(output), first)?;
    let mut files = vec![output.to_owned()];
    let numbered = (2_u64..).map(|number| output.with_added_extension(number.to_string()));
    let available = numbered.filter(|file| is_available(&common.resolve_path(file)));
    for (content, file) in others.iter().zip(available) {
        let path = common.resolve_path(&file);
        write_atomically(&path, content)?;
        // Without the record, the next run only takes another number.
        drop(record_checksum(&path, content));
        files.push(file);
    }
    Ok(files)
}

fn is_available(file: &Path) -> bool {
    let Ok(metadata) = file.symlink_metadata() else { return true };
    let recorded = get_record_path(file).and_then(|record| std::fs::read_to_string(record).ok());
    metadata.is_file()
        && recorded.is_some()
        && recorded == std::fs::read(file).ok().map(|content| format_checksum(&content))
}

/// The record is in the user's state directory, so that `file` stays as `conf` would write it.
fn get_record_path(file: &Path) -> Option<PathBuf> {
    let directory = crate::cache::find_user_directory("XDG_STATE_HOME", ".local/state")?;
    let name = format_checksum(file.canonicalize().ok()?.as_os_str().as_bytes());
    Some(directory.join("outputs").join(name))
}

fn record_checksum(file: &Path, content: &[u8]) -> Result<()> {
    let Some(record) = get_record_path(file) else { return Ok(()) };
    record.parent().map(std::fs::create_dir_all).transpose()?;
    write_atomically(&record, format_checksum(content))
}

fn format_checksum(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}
