//! Detects that a program was installed or replaced.

use super::toolchain::{find_rustup_home, get_environment_variable, list_search_directories};
use crate::cache::{compute_digest, get_metadata_stamp};
use itertools::Itertools;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(super) fn stamp_path(path: &Path) -> Option<[i64; 6]> {
    path.metadata().ok().map(|metadata| get_metadata_stamp(&metadata))
}

/// Returns a digest of the names and the metadata of the programs in `directories`.
pub(super) fn stamp_directories(directories: impl Iterator<Item = PathBuf>) -> u128 {
    let mut stamps = Vec::new();
    for directory in directories.filter_map(|path| path.canonicalize().ok()).unique() {
        let entries = directory.read_dir().into_iter().flatten().flatten();
        for path in entries.map(|entry| entry.path()).sorted() {
            if let Ok(metadata) = path.metadata()
                && metadata.is_file()
                && metadata.permissions().mode() & 0o111 != 0
            {
                stamps.push((path, get_metadata_stamp(&metadata)));
            }
        }
    }
    compute_digest(&stamps)
}

/// Returns a key that changes when a program or a library is installed or replaced. It also changes
/// daily, for the files that a tool reads from elsewhere.
pub(crate) fn get_installation_stamp() -> u128 {
    static STAMP: OnceLock<u128> = OnceLock::new();
    *STAMP.get_or_init(|| {
        let rustup_settings = find_rustup_home().unwrap_or_default().join("settings.toml");
        let files = [rustup_settings, "/usr/include".into()].map(|path| stamp_path(&path));
        let day = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() / 86_400);
        let variables = ["RUSTUP_TOOLCHAIN", "LD_LIBRARY_PATH"].map(get_environment_variable);
        compute_digest(&(stamp_directories(list_search_directories()), files, day, variables))
    })
}
