//! The reader of the configuration files that users name, for all commands.

use crate::base::{
    ArchitectureId, BARE_RETURNS_MESSAGE, MAX_NESTING, Name, has_bare_returns, truncate_line,
};
use crate::kconfig::dotconfig::{Answers, ConfigLine};
use crate::kconfig::{ConfBehavior, dotconfig};
use crate::tree::Tree;
use anyhow::{Context, Result, bail, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The limit for a file after decompression, with all that it includes. Linux's stay below 1 MiB.
const MAX_BYTES: u64 = 64 << 20;

/// The error for a file of another kind, such as a C source or an executable.
#[derive(Debug)]
pub(crate) struct NotAConfiguration(String);

impl std::fmt::Display for NotAConfiguration {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for NotAConfiguration {}

pub(crate) struct MalformedLine {
    file: PathBuf,
    line: u32,
    text: String,
}

#[derive(Default)]
pub(crate) struct ConfigFile {
    path: PathBuf,
    pub(crate) answers: Answers,
    /// The value of `ARCH` that its header or its path states.
    pub(crate) architecture: Option<Name>,
    /// The lines that `conf` ignores, and that are no comments.
    pub(crate) malformed_lines: Vec<MalformedLine>,
}

impl ConfigFile {
    pub(crate) fn read(file: &Path, tree: &Tree) -> Result<ConfigFile> {
        let mut reader = Reader {
            tree,
            semantics: ConfBehavior::detect(tree),
            expands_includes: tree.file_contains("scripts/kconfig/Makefile", "$(CPP)"),
            remaining_bytes: MAX_BYTES,
            remaining_includes: MAX_NESTING,
            config: ConfigFile { path: file.into(), ..ConfigFile::default() },
        };
        let text = reader.read_text(file)?;
        reader.parse(file, &text, None)?;
        let mut config = reader.config;
        let prefix = tree.dialect.prefix;
        // A line that starts like a setting is a typing error, and no sign of another kind of file.
        let is_unrelated = |malformed: &&MalformedLine| {
            prefix.is_empty()
                || !malformed.text.trim_start_matches(['#', ' ', '\t']).starts_with(prefix)
        };
        let unrelated: Vec<_> = config.malformed_lines.iter().filter(is_unrelated).collect();
        if unrelated.len() > config.answers.all_settings().len() {
            let MalformedLine { line, text, .. } = unrelated[0];
            bail!(NotAConfiguration(format!(
                "{} is not a configuration: line {line} is '{text}', not {prefix}NAME=VALUE",
                file.display()
            )));
        }
        config.architecture = find_architecture_in_header(file, &text, tree)?
            .or_else(|| find_architecture_in_path(file, tree));
        Ok(config)
    }

    /// One message for each malformed line, and for each value that a later line overrides.
    pub(crate) fn describe_ignored_lines(&self) -> Vec<String> {
        let mut messages = Vec::new();
        for MalformedLine { file, line, text } in &self.malformed_lines {
            messages.push(format!("{}:{line}: ignored, as by conf: '{text}'", file.display()));
        }
        let settings = self.answers.all_settings();
        for setting in settings {
            let Some(last) = self.answers.get_rank(setting.name).map(|index| &settings[index])
            else {
                continue;
            };
            if last.value != setting.value {
                messages.push(format!(
                    "{}:{}: {}={} is overridden by line {}",
                    self.path.display(),
                    setting.line,
                    setting.name,
                    setting.value,
                    last.line
                ));
            }
        }
        messages
    }
}

struct Reader<'a> {
    tree: &'a Tree,
    semantics: ConfBehavior,
    /// Whether make runs the C preprocessor on a defconfig, as U-Boot's does.
    expands_includes: bool,
    remaining_bytes: u64,
    /// Also bounds the recursion of [`Reader::parse`].
    remaining_includes: usize,
    config: ConfigFile,
}

impl Reader<'_> {
    fn read_text(&mut self, file: &Path) -> Result<String> {
        let name = file.display();
        let read = || -> std::io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            std::fs::File::open(file)?.take(self.remaining_bytes + 1).read_to_end(&mut bytes)?;
            if !bytes.starts_with(b"\x1f\x8b") {
                return Ok(bytes);
            }
            let mut decompressed = Vec::new();
            let decoder = flate2::read::MultiGzDecoder::new(&bytes[..]);
            decoder.take(self.remaining_bytes + 1).read_to_end(&mut decompressed)?;
            Ok(decompressed)
        };
        let bytes = read().with_context(|| format!("cannot read {name}"))?;
        ensure!(
            !bytes.starts_with(b"\xff\xfe") && !bytes.starts_with(b"\xfe\xff"),
            "{name} is not a configuration: it is UTF-16, which conf cannot read; save it as UTF-8"
        );
        if bytes.contains(&0) {
            bail!(NotAConfiguration(format!(
                "{name} is not a configuration: it has NUL bytes; only text and gzip are read"
            )));
        }
        let Some(remaining_bytes) = self.remaining_bytes.checked_sub(bytes.len() as u64) else {
            bail!(NotAConfiguration(format!(
                "{name} is not a configuration: it exceeds the limit of {} MiB",
                MAX_BYTES >> 20
            )));
        };
        self.remaining_bytes = remaining_bytes;
        ensure!(!has_bare_returns(&bytes), "{name}:1: {BARE_RETURNS_MESSAGE}");
        Ok(dotconfig::decode(&bytes))
    }

    /// The settings of an included file get `include_line`, its line in the outermost file.
    fn parse(&mut self, file: &Path, text: &str, include_line: Option<u32>) -> Result<()> {
        let prefix = self.tree.dialect.prefix;
        for (text, line) in text.lines().zip(1..) {
            let outer_line = include_line.unwrap_or(line);
            let included = parse_include(text);
            if let Some(name) = included
                && self.expands_includes
                && !name.ends_with(".h")
            {
                self.include(file, name, outer_line)
                    .with_context(|| format!("{}:{line}", file.display()))?;
                continue;
            }
            match ConfigLine::parse(text, outer_line, prefix, Some(&self.semantics)) {
                ConfigLine::Setting(setting) => self.config.answers.push(setting),
                ConfigLine::Comment if included.is_none() && !text.starts_with("#define ") => {}
                ConfigLine::Comment | ConfigLine::Malformed => {
                    let text = truncate_line(&text);
                    self.config.malformed_lines.push(MalformedLine {
                        file: file.into(),
                        line,
                        text,
                    });
                }
            }
        }
        Ok(())
    }

    /// Searches beside `includer` first, and then at the root of the tree.
    fn include(&mut self, includer: &Path, name: &str, line: u32) -> Result<()> {
        self.remaining_includes = self
            .remaining_includes
            .checked_sub(1)
            .with_context(|| format!("more than {MAX_NESTING} files are included"))?;
        let sibling = includer.with_file_name(name);
        let file = if sibling.is_file() { sibling } else { self.tree.root().join(name) };
        let text = self.read_text(&file)?;
        self.parse(&file, &text, Some(line))
    }
}

/// The file name of `#include <name>` or `#include "name"`.
fn parse_include(line: &str) -> Option<&str> {
    let name = line.strip_prefix("#include")?.trim_start().strip_prefix(['<', '"'])?;
    Some(name.split_once(['>', '"'])?.0)
}

/// Reads `arm64` from a comment such as `# Linux/arm64 6.12.0 Kernel Configuration`.
fn find_architecture_in_header(file: &Path, text: &str, tree: &Tree) -> Result<Option<Name>> {
    let has_architectures = tree.dialect.architectures[ArchitectureId::default()].name != "default";
    for line in text.lines().filter(|line| line.starts_with("# ")) {
        let title = line.split_whitespace().nth(1).and_then(|word| word.split_once('/'));
        let Some((project, name)) = title else { continue };
        let is_header = line.trim_end().ends_with("Configuration");
        match tree.dialect.find_architecture(name) {
            Ok(_) if is_header || project == "Linux" => return Ok(Some(name.into())),
            Err(error)
                if is_header && project == "Linux" && has_architectures && !name.is_empty() =>
            {
                return Err(error.context(format!("{} was made for {name}", file.display())));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// Reads `arm64` from a path such as `arch/arm64/configs/defconfig`, also through a link.
fn find_architecture_in_path(file: &Path, tree: &Tree) -> Option<Name> {
    let path = file.canonicalize().ok()?;
    let components: Vec<&str> = path.iter().map(|part| part.to_str().unwrap_or_default()).collect();
    components.array_windows().rev().find_map(|&[parent, name, child]| {
        let is_known = tree.dialect.find_architecture(name).is_ok();
        (parent == "arch" && child == "configs" && is_known).then(|| name.into())
    })
}
