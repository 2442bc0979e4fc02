//! The files that users name on the command line.

use crate::base::{FileId, Name, format_count, path};
use crate::cli::commands::config::input::{ConfigFile, NotAConfiguration};
use crate::kconfig::dotconfig::Answers;
use crate::tree::Tree;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

/// `FILE`, `FILE:LINE`, or `FILE:LINE:COLUMN` as a compiler prints it.
pub(crate) fn split_line(text: &str) -> Result<(PathBuf, Option<u32>)> {
    let Some((file, position)) = text.split_once(':') else { return Ok((text.into(), None)) };
    let line =
        position.split(':').next().and_then(|line| line.parse().ok()).filter(|line| *line > 0);
    Ok((
        file.into(),
        Some(
            line.with_context(|| {
                format!("'{position}' is no line number; write FILE or FILE:LINE")
            })?,
        ),
    ))
}

/// Returns the id of the source `file`. Fails if it has no line `line`.
pub(crate) fn find_source(tree: &Tree, file: &str, line: Option<u32>) -> Result<FileId> {
    let id = tree.find_file(file).filter(|_| path::is_c_source(file));
    let id = id.with_context(|| format!("'{file}' is not a .c, .h or .S file of the tree"))?;
    let lines = tree.read_text(file)?.lines().count();
    ensure!(
        line.is_none_or(|line| line as usize <= lines),
        "{file} has only {}",
        format_count(lines, "line")
    );
    Ok(id)
}

/// The settings of a configuration file, and the value of `ARCH` that it was made for.
pub(crate) fn read_config(file: &Path, tree: &Tree) -> Result<(Answers, Option<Name>)> {
    let config = ConfigFile::read(file, tree)?;
    config.describe_ignored_lines().iter().for_each(|line| crate::report::print_to_stderr(line));
    Ok((config.answers, config.architecture))
}

/// Configurations with their files' names, and the value of `ARCH` that they state.
pub(crate) type Configs = (Vec<(String, Answers)>, Option<Name>);

/// A directory stands for its configuration files, in order.
pub(crate) fn read_configs(paths: impl Iterator<Item = PathBuf>, tree: &Tree) -> Result<Configs> {
    let mut configs = Vec::new();
    let mut architecture: Option<Name> = None;
    for path in paths {
        let previous_count = configs.len();
        for entry in walkdir::WalkDir::new(&path).max_depth(1).sort_by_file_name() {
            let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
            let file = entry.path();
            if !file.is_file() {
                continue;
            }
            let name = file.file_name().unwrap_or_default().display().to_string();
            let must_be_config = entry.depth() == 0 || name.ends_with("config");
            let (answers, stated) = match read_config(file, tree) {
                Err(error) if !must_be_config && error.is::<NotAConfiguration>() => continue,
                result => result?,
            };
            if !must_be_config && answers.settings().next().is_none() {
                continue;
            }
            if let (Some(first), Some(stated)) = (architecture, stated) {
                ensure!(
                    tree.dialect.find_architecture(&first)?
                        == tree.dialect.find_architecture(&stated)?,
                    "{} was made for {stated}, and an earlier configuration for {first}",
                    file.display()
                );
            }
            architecture = architecture.or(stated);
            configs.push((name, answers));
        }
        ensure!(configs.len() > previous_count, "{} contains no configuration", path.display());
    }
    Ok((configs, architecture))
}
