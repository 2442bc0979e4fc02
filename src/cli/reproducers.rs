//! Saves the configuration of each build that failed, with the commands that repeat the failure.

use crate::cache;
use crate::finding::Finding;
use crate::kconfig::dotconfig;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// Past this size, the oldest files that coroner saved in the default directory are removed.
const MAX_BYTES: u64 = 64 << 20;

/// Returns `requested`, or else the default directory.
pub(crate) fn find_directory(requested: Option<PathBuf>) -> Option<PathBuf> {
    requested.or_else(|| cache::find_user_directory("XDG_STATE_HOME", ".local/state"))
}

/// Returns the saved files. An error in the default directory costs only the files, since each
/// finding has its settings as well.
pub(crate) fn save(findings: &mut [Finding], requested: Option<PathBuf>) -> Result<Vec<PathBuf>> {
    if let Some(directory) = requested {
        save_in(findings, &directory)?;
    } else if let Some(directory) = find_directory(None) {
        let _ = save_in(findings, &directory).and_then(|()| trim_configs(&directory));
    }
    let reproductions = findings.iter().flat_map(|finding| &finding.confirmation.reproduction);
    Ok(reproductions.flat_map(|saved| &saved.config_path).map(PathBuf::from).collect())
}

/// A saved file's name contains the digest of its text, which distinguishes it from the user's files.
fn trim_configs(directory: &Path) -> Result<()> {
    let parse_digest = |name: &str| cache::parse_name_digest(name.strip_suffix(".config")?, 8);
    let has_own_content = |name: &str, bytes: &[u8]| {
        parse_digest(name) == Some(hash_text(&dotconfig::decode(bytes)).into())
    };
    Ok(cache::trim_directory(
        directory,
        MAX_BYTES,
        |name| parse_digest(name).is_some(),
        has_own_content,
    )?)
}

fn hash_text(text: &str) -> u32 {
    cache::compute_digest(&text) as u32
}

fn save_in(findings: &mut [Finding], directory: &Path) -> Result<()> {
    for Finding { candidate, confirmation, .. } in findings {
        let Some(reproduction) = &mut confirmation.reproduction else { continue };
        let commands = reproduction
            .commands
            .iter()
            .map(|command| format!("#   {}\n", command.replace('\n', "\n#   ")));
        let heading = format!(
            "# {}\n# With FILE set to this file, in the tree:\n{}",
            candidate.message.replace(['\n', '\r'], " "),
            String::from_iter(commands)
        );
        let text = heading + &reproduction.config;
        let file =
            directory.join(format!("{}-{:08x}.config", candidate.rule.name, hash_text(&text)));
        std::fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        crate::base::write_atomically(&file, dotconfig::encode(&text))?;
        reproduction.config_path = Some(file.display().to_string());
    }
    Ok(())
}
