//! The arguments that replace the model, or force symbols to be enabled or disabled.

use crate::base::{Name, decode_source, is_word_byte};
use crate::cli::Common;
use crate::kconfig::UserConstraints;
use crate::kconfig::undertaker::UndertakerModel;
use crate::tree::{Profile, Tree};
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub(crate) struct ConstraintArguments {
    /// Take implication conditions in undertaker's format, in place of the Kconfig files
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Force the options listed in FILE, one on each line, to be enabled
    #[arg(long, value_name = "FILE")]
    whitelist: Option<PathBuf>,
    /// Force the options listed in FILE to be disabled
    #[arg(long, value_name = "FILE")]
    blacklist: Option<PathBuf>,
}

impl ConstraintArguments {
    pub(crate) fn apply(&self, common: &Common, mut tree: Tree) -> Result<(Tree, UserConstraints)> {
        let read = |file: &PathBuf| {
            std::fs::read(common.resolve_path(file))
                .with_context(|| format!("cannot read {}", file.display()))
        };
        let mut constraints = UserConstraints::default();
        if let Some(file) = &self.model {
            let model =
                UndertakerModel::parse(file.to_string_lossy().as_ref().into(), &read(file)?)?;
            let profile = Profile {
                prefix: model.prefix.into(),
                has_architectures: false,
                ..Profile::clone(&tree.dialect)
            };
            (tree, constraints.undertaker_model) = (tree.with_profile(profile), Some(model.into()));
        }
        for (file, is_on) in [(&self.whitelist, true), (&self.blacklist, false)]
            .into_iter()
            .filter_map(|(file, is_on)| Some((file.as_ref()?, is_on)))
        {
            for (line, number) in decode_source(&read(file)?)
                .lines()
                .map(str::trim)
                .zip(1..)
                .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            {
                ensure!(
                    line.bytes().all(is_word_byte),
                    "{}:{number}: '{line}' is not the name of one option",
                    file.display()
                );
                constraints.forced_symbols.push((
                    Name::from(line.strip_prefix(tree.dialect.prefix).unwrap_or(line)),
                    is_on,
                ));
            }
        }
        Ok((tree, constraints))
    }
}
