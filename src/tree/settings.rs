//! `coroner.toml`, at the root of a tree or in the user's configuration directory.

use super::Tree;
use anyhow::{Context, Result};
use globset::{Glob, GlobSet};
use serde::Deserialize;
use toml::Spanned;

pub(crate) const FILE_NAME: &str = "coroner.toml";

/// The content of `coroner.toml`. No key affects the sandbox, and an unknown key is an error.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) rules: Option<Vec<String>>,
    #[serde(alias = "arches", alias = "architectures")]
    pub(crate) arch: Option<Vec<String>>,
    /// Files, directories or globs on which nothing is reported.
    pub(crate) ignore: Option<Vec<String>>,
    pub(crate) build: Option<CustomBuild>,
    pub(super) dialect: Option<super::profile::DialectSetting>,
}

/// How to build a tree that has no `conf` of its own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CustomBuild {
    /// Run by `sh` at the root of a source overlay of the tree.
    pub(crate) command: String,
    /// Where the build expects the configuration.
    #[serde(default = "get_default_config")]
    pub(crate) config: String,
    /// Where the build expects the configuration's `#define`s.
    #[serde(default = "get_default_header")]
    pub(crate) header: String,
    /// The file whose size a campaign records.
    pub(crate) image: Option<String>,
}

fn get_default_config() -> String {
    ".config".into()
}

fn get_default_header() -> String {
    "include/generated/autoconf.h".into()
}

/// The keys of [`Settings`] whose values are validated after parsing, with their locations.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SpannedNames {
    rules: Vec<Spanned<String>>,
    #[serde(alias = "arches", alias = "architectures")]
    arch: Vec<Spanned<String>>,
    ignore: Vec<Spanned<String>>,
}

/// Parses `content`. Returns the defaults if the file does not exist.
fn parse_settings(content: std::io::Result<Vec<u8>>, file_name: &str) -> Result<Settings> {
    let context = || format!("cannot read {file_name}");
    match content {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Settings::default()),
        content => toml::from_str(&crate::base::decode_source(&content.with_context(context)?))
            .with_context(context),
    }
}

impl Settings {
    /// Returns the tree's settings, with the user's value for each key that they omit.
    pub(super) fn load(tree: &Tree) -> Result<Settings> {
        parse_settings(tree.read(FILE_NAME), FILE_NAME)
            .and_then(|tree_settings| Settings::merge_user_settings(tree_settings, tree))
    }

    /// Like [`Settings::load`], but ignores the keys of the tree's file that filter a report.
    pub(crate) fn load_without_filters(tree: &Tree) -> Result<Settings> {
        let tree_settings = parse_settings(tree.read(FILE_NAME), FILE_NAME)?;
        Settings::merge_user_settings(
            Settings { rules: None, arch: None, ignore: None, ..tree_settings },
            tree,
        )
    }

    /// Checks the rules, architectures and globs of the tree's file, which must parse.
    pub(crate) fn validate_names(
        tree: &Tree,
        validate_rule: impl Fn(&str) -> Result<()>,
    ) -> Result<()> {
        let Ok(text) = tree.read_text(FILE_NAME) else { return Ok(()) };
        let names: SpannedNames = toml::from_str(&text)?;
        let validate_all = |values: &[Spanned<String>], validate: &dyn Fn(&str) -> Result<()>| {
            values.iter().try_for_each(|value| {
                let line = 1 + text[..value.span().start].matches('\n').count();
                validate(value.get_ref()).with_context(|| format!("{FILE_NAME}:{line}"))
            })
        };
        validate_all(&names.rules, &validate_rule)?;
        validate_all(&names.arch, &|name| tree.dialect.find_architecture(name).map(drop))?;
        validate_all(&names.ignore, &|pattern| Ok(Glob::new(pattern).map(drop)?))
    }

    fn merge_user_settings(tree_settings: Settings, tree: &Tree) -> Result<Settings> {
        let file = crate::cache::find_user_directory("XDG_CONFIG_HOME", ".config")
            .map(|directory| directory.join(FILE_NAME));
        let mut user = match file {
            Some(file) if file.is_file() => {
                parse_settings(std::fs::read(&file), &file.to_string_lossy())?
            }
            _ => Settings::default(),
        };
        // The user's `arch` is meant for kernels; other trees have no such architectures.
        if tree.dialect.architectures.len() <= 1 {
            user.arch = None;
        }
        if tree.dialect.kbuild.is_some() {
            user.build = None;
        }
        Ok(Settings {
            rules: tree_settings.rules.or(user.rules),
            arch: tree_settings.arch.or(user.arch),
            ignore: tree_settings.ignore.or(user.ignore),
            build: tree_settings.build.or(user.build),
            dialect: tree_settings.dialect,
        })
    }

    pub(crate) fn compile_ignore_globs(&self) -> Result<GlobSet> {
        let patterns = self
            .ignore
            .iter()
            .flatten()
            .map(|pattern| pattern.trim_start_matches("./").trim_matches('/'));
        let globs =
            patterns.flat_map(|pattern| [Glob::new(pattern), Glob::new(&format!("{pattern}/**"))]);
        let globs = globs
            .collect::<Result<Vec<_>, _>>()
            .with_context(|| format!("cannot read `ignore` of {FILE_NAME}"))?;
        Ok(GlobSet::new(globs)?)
    }
}
