//! The options of all commands, and the tree and architecture that they select.

use super::paths;
use crate::base::{ArchitectureId, DiagnosticKind, Name};
use crate::cache::Cache;
use crate::kconfig::Kconfig;
use crate::model::{Probes, UserConfig};
use crate::project::{Project, SpellingSuggester};
use crate::sample::ConfigSpace;
use crate::tree::{Tree, locate_tree};
use anyhow::{Context, Result, bail};
use clap::{Args, ColorChoice};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Args)]
#[command(next_help_heading = "Options of all commands")]
pub(crate) struct Common {
    /// The tree; later paths are relative to it [default: found upward]
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub(crate) directory: Option<PathBuf>,
    /// Restrict to these architectures: directories under arch/, or aliases such as x86_64
    #[arg(long, global = true, value_delimiter = ',', value_name = "A,…")]
    pub(crate) arch: Vec<String>,
    /// Do not read or write the cache
    #[arg(long, global = true)]
    no_cache: bool,
    /// Number of threads and build jobs [default: all cores]
    #[arg(short, long, global = true, value_name = "N")]
    pub(crate) jobs: Option<NonZeroUsize>,
    /// When to color the output
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub(crate) color: ColorChoice,
    /// Print each stage with its duration on stderr
    #[arg(short, long, global = true)]
    pub(crate) verbose: bool,
    /// Print no progress bar, and no summary after the findings
    #[arg(short, long, global = true)]
    pub(crate) quiet: bool,
    /// Set if the command used a model with a skipped Kconfig file or a dependency loop.
    #[arg(skip)]
    has_incomplete_model: AtomicBool,
}

impl Common {
    /// Returns the tree's root, and `paths` relative to it.
    pub(crate) fn locate_tree(&self, paths: &[PathBuf]) -> Result<(PathBuf, Vec<String>)> {
        locate_tree(self.directory.as_deref(), paths)
    }

    /// Returns the tree, and `paths` relative to its root.
    pub(crate) fn open_tree(&self, paths: &[PathBuf]) -> Result<(Tree, Vec<String>)> {
        let (root, paths) = self.locate_tree(paths)?;
        Ok((Tree::open(&root)?, paths))
    }

    /// Resolves an argument against `-C`, if that was given.
    pub(crate) fn resolve_path(&self, path: &Path) -> PathBuf {
        self.directory.as_deref().map_or(path.to_owned(), |directory| directory.join(path))
    }

    /// Returns the architectures that a report is restricted to. Empty means all.
    pub(crate) fn list_architectures<'a>(&'a self, tree: &'a Tree) -> &'a [String] {
        match &tree.settings.arch {
            Some(names) if self.arch.is_empty() => names,
            _ => &self.arch,
        }
    }

    /// Reads the configuration `file`, for the architecture that it states.
    pub(crate) fn read_user_config<'a>(
        &self,
        project: &'a Project,
        file: &Path,
    ) -> Result<UserConfig<'a>> {
        let (answers, stated) = paths::read_config(&self.resolve_path(file), &project.tree)?;
        let (architecture, alias) = self.select_architecture(&project.tree, stated)?;
        self.validate_model(&project.kconfig, architecture)?;
        let spec = &project.kconfig.specs[architecture];
        Ok(UserConfig::new(file.display().to_string(), architecture, spec, alias, answers))
    }

    /// Returns the configurations of an architecture, with the toolchain that make would select.
    pub(crate) fn create_config_space<'a>(
        &self,
        project: &'a Project,
        (architecture, alias): (ArchitectureId, Name),
    ) -> Result<ConfigSpace<'a>> {
        self.validate_model(&project.kconfig, architecture)?;
        let probes =
            self.evaluate_probes(&project.tree, &project.kconfig, (architecture, alias))?;
        Ok(ConfigSpace::new(project, architecture, alias, probes))
    }

    pub(crate) fn evaluate_probes(
        &self,
        tree: &Tree,
        kconfig: &Kconfig,
        (architecture, alias): (ArchitectureId, Name),
    ) -> Result<Probes> {
        let spec = &kconfig.specs[architecture];
        crate::build::load_probes(tree, spec, architecture, alias, &self.open_cache())
            .context("cannot evaluate Kconfig's compiler probes")
    }

    /// Fails if `conf` rejects the Kconfig files of `architecture`. If a part of the model is
    /// unknown, the command goes on, but does not exit 0.
    pub(crate) fn validate_model(
        &self,
        kconfig: &Kconfig,
        architecture: ArchitectureId,
    ) -> Result<()> {
        for diagnostic in &kconfig.diagnostics {
            if !kconfig.find_architectures_with_diagnostic(diagnostic).contains(&architecture) {
                continue;
            }
            anyhow::ensure!(
                diagnostic.kind == DiagnosticKind::Skipped,
                "conf rejects {}, so the tree has no valid configuration; fix that line first",
                diagnostic.location
            );
            self.has_incomplete_model.store(true, Ordering::Relaxed);
        }
        if let Some((name, location)) = kconfig.specs[architecture].loops.iter().flatten().next() {
            crate::report::print_to_stderr(&format!(
                "{location}: warning: {name} is in a dependency loop"
            ));
            self.has_incomplete_model.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(crate) fn has_used_incomplete_model(&self) -> bool {
        self.has_incomplete_model.load(Ordering::Relaxed)
    }

    /// Loads the whole tree. It is never freed, since that would take as long as a small command.
    pub(crate) fn load_project(&self, tree: Tree) -> &'static Project {
        let project = Box::leak(Box::new(Project::load(tree, &self.open_cache())));
        crate::report::print_diagnostics(&project.collect_diagnostics());
        project
    }

    pub(crate) fn open_cache(&self) -> Cache {
        if self.no_cache { Cache::default() } else { Cache::open_user_cache() }
    }

    /// Returns the one architecture of a command, with its value of `ARCH`. `stated` is the
    /// architecture that the input configuration was made for. Fails if the user selects another
    /// one, which would drop most of its settings.
    pub(crate) fn select_architecture(
        &self,
        tree: &Tree,
        stated: Option<Name>,
    ) -> Result<(ArchitectureId, Name)> {
        let dialect = &tree.dialect;
        anyhow::ensure!(self.arch.len() <= 1, "this command works on one architecture at a time");
        let from_environment = std::env::var("ARCH")
            .ok()
            .filter(|name| !name.is_empty() && dialect.architectures.len() > 1);
        let host = dialect.architectures[dialect.find_host_architecture().unwrap_or_default()].name;
        let requested =
            self.arch.first().or(from_environment.as_ref()).map(|name| Name::from(name));
        let name = requested.or(stated).unwrap_or(host);
        let architecture = dialect.find_architecture(&name)?;
        let Some(stated) = stated else { return Ok((architecture, name)) };
        // The name of the directory covers its aliases, but `i386` contradicts `x86_64`.
        let directory = dialect.architectures[architecture].name;
        let is_compatible = dialect.find_architecture(&stated)? == architecture
            && (name == stated || name == directory || stated == directory);
        anyhow::ensure!(
            is_compatible,
            "the configuration was made for {stated}, but {}{name} asks for another architecture\n\
             to convert it, use a copy without the header that is outside arch/*/configs/",
            if self.arch.is_empty() { "ARCH=" } else { "--arch " }
        );
        Ok((architecture, if name == directory { stated } else { name }))
    }
}

/// Returns the symbol that `argument` names, with or without its prefix.
pub(crate) fn find_symbol(tree: &Tree, kconfig: &Kconfig, argument: &str) -> Result<Name> {
    let name = argument.strip_prefix(tree.dialect.prefix).unwrap_or(argument);
    for candidate in [name, argument].map(Name::from) {
        if kconfig.definitions().contains_key(&candidate) {
            return Ok(candidate);
        }
    }
    match SpellingSuggester::new(kconfig).find_nearest_symbol(name) {
        Some(suggestion) => bail!("no Kconfig file defines {name}; did you mean {suggestion}?"),
        None => bail!("no Kconfig file defines {name}"),
    }
}
