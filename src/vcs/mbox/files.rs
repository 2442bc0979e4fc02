//! Lists and reads the files that `--patch` names.

use anyhow::{Context, Result, bail, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The limit for all files together, after decompression. A release of Linux is a tenth of this.
const MAX_BYTES: usize = 512 << 20;

/// The name of the file in which quilt lists its patches.
const SERIES_FILE_NAME: &str = "series";

#[derive(Default)]
pub(crate) struct PatchFile {
    pub(crate) path: PathBuf,
    /// Whether the file must contain a patch or a mail.
    pub(crate) is_patch: bool,
    pub(crate) is_in_series_file: bool,
    pub(crate) strip_count: Option<usize>,
    pub(crate) is_reversed: bool,
}

/// Whether `path` is a directory of patches or a quilt series file.
pub(crate) fn is_collection(path: &Path) -> bool {
    path.is_dir()
        || path.ends_with(SERIES_FILE_NAME)
            && std::fs::read_to_string(path).is_ok_and(|text| !text.contains("\n@@ -"))
}

pub(crate) fn get_display_name(path: &Path) -> String {
    if path == "-" { "<stdin>".into() } else { path.display().to_string() }
}

/// Whether `name` is like `fix.patch` or `fix.diff.xz`.
pub(crate) fn has_patch_extension(name: &str) -> bool {
    name.split('.').skip(1).any(|part| ["patch", "diff", "mbox", "mbx", "eml"].contains(&part))
}

/// Lists a collection in the order of its series file, or else of the file names.
pub(crate) fn list(path: &Path) -> Result<Vec<PatchFile>> {
    let series_file = if path.is_dir() { path.join(SERIES_FILE_NAME) } else { path.into() };
    if series_file.is_file() {
        return parse_series_file(&series_file);
    }
    let is_visible = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_backup = ["~", ".orig", ".rej", ".bak"].iter().any(|end| name.ends_with(end));
        entry.depth() == 0 || !name.starts_with('.') && !is_backup
    };
    let mut entries = Vec::new();
    for entry in
        walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible)
    {
        let entry = entry?;
        let is_patch = has_patch_extension(&entry.file_name().to_string_lossy());
        // The messages of a maildir have no extension, and are at depth 2.
        let may_be_mail = entry.depth() <= 2 && entry.path().is_file();
        if may_be_mail || is_patch && !entry.path().is_dir() {
            entries.push(PatchFile { path: entry.into_path(), is_patch, ..PatchFile::default() });
        }
    }
    Ok(entries)
}

/// Parses lines of the form `FILE [-pN] [-R] [# comment]`.
fn parse_series_file(series_file: &Path) -> Result<Vec<PatchFile>> {
    let bytes = read(series_file, 0)?;
    let mut entries = Vec::new();
    for (line, line_number) in crate::base::decode_source(&bytes).lines().zip(1..) {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let Some(name) = words.next() else { continue };
        let mut entry = PatchFile {
            path: series_file.parent().unwrap_or(series_file).join(name),
            is_patch: true,
            is_in_series_file: true,
            ..PatchFile::default()
        };
        for option in words {
            if option == "-R" {
                entry.is_reversed = true;
            } else if let Some(Ok(count)) = option.strip_prefix("-p").map(str::parse) {
                entry.strip_count = Some(count);
            } else {
                bail!("{}:{line_number}: unknown option `{option}`", series_file.display());
            }
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// Reads a file, or standard input for `-`. `previous_byte_count` counts towards the limit.
pub(crate) fn read(path: &Path, previous_byte_count: usize) -> Result<Vec<u8>> {
    let limit = MAX_BYTES.saturating_sub(previous_byte_count);
    let read_and_decompress = || {
        let bytes = if path == "-" {
            read_limited(std::io::stdin(), limit)?
        } else {
            read_limited(std::fs::File::open(path)?, limit)?
        };
        decompress(bytes, limit)
    };
    read_and_decompress().with_context(|| format!("cannot read {}", get_display_name(path)))
}

/// Returns `bytes` unchanged unless they are gzip data.
pub(crate) fn decompress(bytes: Vec<u8>, limit: usize) -> Result<Vec<u8>> {
    if bytes.starts_with(b"\x1f\x8b") {
        return read_limited(flate2::read::MultiGzDecoder::new(&bytes[..]), limit);
    }
    Ok(bytes)
}

fn read_limited(source: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "the input exceeds the limit of {} MiB", limit.div_ceil(1 << 20));
    Ok(bytes)
}
