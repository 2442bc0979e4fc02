//! Compiles translation units of one tree in one configuration, and collects their diagnostics.

use super::ChangedLines;
use super::config_values::ConfigValues;
use super::diagnostic::{Diagnostic, Stage, find_tree_path, parse_compiler_log};
use super::{linkage, module_info, section_mismatch};
use crate::base::{ArchitectureId, FileId, IndexVec, Location, Name};
use crate::build::{
    BuildCache, BuildContext, BuildDirectory, BuildDriver, BuildStep, BuildTrace, CompileCommand,
    CompiledObject, ConfigTarget, ElfObject, ExitReason, FailureKind, SourceMode, Toolchain,
    TraceRequest, load_or_evaluate_probes, parse_failures, run_jobs,
};
use crate::model::Probes;
use crate::project::Project;
use crate::tree::Scope;
use anyhow::{Result, anyhow};
use std::sync::{Arc, OnceLock};

/// The builds of one version of the tree. Nothing is set up before the first one.
pub(super) struct TreeBuilder<'a> {
    pub(super) project: &'a Project,
    cache: &'a Arc<BuildCache>,
    /// The installed compilers of each architecture, best first.
    pub(super) toolchains: IndexVec<ArchitectureId, Vec<InstalledToolchain>>,
    context: OnceLock<Result<BuildContext, String>>,
}

pub(super) struct InstalledToolchain {
    pub(super) toolchain: Toolchain,
    probes: OnceLock<Result<Probes, String>>,
}

/// A configuration, and the toolchain that builds it.
#[derive(Clone)]
pub(super) struct BuildConfig {
    pub(super) toolchain: Toolchain,
    pub(super) target: ConfigTarget,
}

impl BuildConfig {
    pub(super) fn is_same(&self, other: &BuildConfig) -> bool {
        self.toolchain == other.toolchain
            && self.target.compute_cache_key() == other.target.compute_cache_key()
    }

    /// Returns the architecture, the compiler and the configuration, for the log.
    pub(super) fn describe(&self) -> String {
        let mut words = vec![self.toolchain.alias.to_string(), self.toolchain.compiler.clone()];
        match self.target {
            ConfigTarget::Minimal(_) => words.push("allnoconfig".into()),
            _ => words.push(self.target.describe().into()),
        }
        words.extend(self.list_settings().iter().map(|(name, value)| format!("{name}={value}")));
        words.join(" ")
    }

    /// Returns the user values of a minimal configuration.
    pub(super) fn list_settings(&self) -> Vec<(Name, String)> {
        let ConfigTarget::Minimal(answers) = &self.target else { return Vec::new() };
        answers.settings().map(|setting| (setting.name, setting.value.clone())).collect()
    }
}

pub(super) struct UnitResult {
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) is_module: bool,
    /// The files of the tree that the compiler read.
    pub(super) dependencies: Vec<FileId>,
    pub(super) values: Arc<ConfigValues>,
    /// The shell commands that compile the unit, and those that also link it.
    pub(super) compile_commands: Vec<String>,
    pub(super) link_commands: Vec<String>,
}

impl UnitResult {
    pub(super) fn find_compiler_error(&self) -> Option<&Diagnostic> {
        let mut diagnostics = self.diagnostics.iter();
        diagnostics.find(|diagnostic| diagnostic.is_error && diagnostic.stage == Stage::Compiler)
    }
}

/// Why a unit has no result.
#[derive(Clone)]
pub(super) enum Omission {
    /// The configuration does not build it.
    NotBuilt,
    Failed(String),
}

/// A configured build directory.
pub(super) struct ConfiguredBuild<'a> {
    pub(super) project: &'a Project,
    pub(super) changes: &'a ChangedLines<'a>,
    pub(super) driver: &'a dyn BuildDriver,
    pub(super) directory: &'a BuildDirectory<'a>,
    pub(super) architecture: ArchitectureId,
    pub(super) values: Arc<ConfigValues>,
}

/// A translation unit that compiled.
pub(super) struct BuiltUnit {
    pub(super) file: FileId,
    pub(super) object: ElfObject,
    pub(super) is_module: bool,
}

impl<'a> TreeBuilder<'a> {
    pub(super) fn new(project: &'a Project, scope: &Scope, cache: &'a Arc<BuildCache>) -> Self {
        // It cannot be loaded from parallel code.
        project.index();
        let keep_compilers = |toolchains: Vec<Toolchain>| {
            let compilers = toolchains.into_iter().filter(|tools| {
                !tools.is_preprocessor_only && tools.find_programs().next().is_some()
            });
            let install = |toolchain| InstalledToolchain { toolchain, probes: OnceLock::new() };
            compilers.map(install).collect()
        };
        let table = crate::confirm::find_toolchains(&project.tree, scope);
        let toolchains = table.into_iter().map(keep_compilers).collect();
        TreeBuilder { project, cache, toolchains, context: OnceLock::new() }
    }

    fn get_context(&self) -> Result<&BuildContext> {
        let open_context = || {
            let installed = self.toolchains.iter().flatten();
            let toolchains = Vec::from_iter(installed.map(|installed| &installed.toolchain));
            let mode = SourceMode::Instrumented { markers: Default::default(), cache: self.cache };
            BuildContext::open(&self.project.tree, mode, &toolchains, None)
                .map_err(|error| format!("{error:#}"))
        };
        self.context.get_or_init(open_context).as_ref().map_err(|error| anyhow!("{error}"))
    }

    pub(super) fn compilation_count(&self) -> usize {
        let context = self.context.get().and_then(|context| context.as_ref().ok());
        context.map_or(0, BuildContext::compilation_count)
    }

    pub(super) fn load_probes<'t>(
        &self,
        installed: &'t InstalledToolchain,
    ) -> Result<&'t Probes, &'t String> {
        let toolchain = &installed.toolchain;
        let spec = &self.project.kconfig.specs[toolchain.architecture];
        let evaluate = || {
            let context = self.get_context()?;
            context.with_build_directory(spec, toolchain, |directory| {
                context.driver.evaluate_probes(directory)
            })
        };
        let load = || {
            load_or_evaluate_probes(
                &self.project.tree,
                spec,
                toolchain,
                self.cache.storage(),
                evaluate,
            )
            .map_err(|error| format!("{error:#}"))
        };
        installed.probes.get_or_init(load).as_ref()
    }

    pub(super) fn compile_unit(
        &self,
        config: &BuildConfig,
        unit: Name,
        changes: &ChangedLines,
    ) -> Result<UnitResult, Omission> {
        self.compile_units(config, &[unit], changes).remove(0)
    }

    /// Returns one result for each of `units`, which are paths.
    #[tracing::instrument(skip_all)]
    pub(super) fn compile_units(
        &self,
        config: &BuildConfig,
        units: &[Name],
        changes: &ChangedLines,
    ) -> Vec<Result<UnitResult, Omission>> {
        let project = self.project;
        let run_build = || {
            let context = self.get_context()?;
            let architecture = project.tree.dialect.find_architecture(&config.toolchain.alias)?;
            let spec = &project.kconfig.specs[architecture];
            context.with_build_directory(spec, &config.toolchain, |directory| {
                let driver = context.driver;
                let answers = driver.configure_for_build(directory, &config.target)?.values;
                let values =
                    Arc::new(ConfigValues { answers, architecture: spec.architecture.name });
                ConfiguredBuild { project, changes, driver, directory, architecture, values }
                    .analyze_units(units)
            })
        };
        run_build().unwrap_or_else(|error| {
            units.iter().map(|_| Err(Omission::Failed(format!("{error:#}")))).collect()
        })
    }
}

impl ConfiguredBuild<'_> {
    pub(super) fn trace_units(&self, units: &[FileId]) -> Result<BuildTrace> {
        let request = TraceRequest::from_units(self.project, units);
        self.driver
            .trace_build(self.directory, &TraceRequest { has_extra_warnings: true, ..request })
    }

    /// Returns the objects of those `units` that the configuration builds and that compile.
    pub(super) fn build_objects(&self, units: &[FileId]) -> Result<Vec<BuiltUnit>> {
        if units.is_empty() {
            return Ok(Vec::new());
        }
        let trace = self.trace_units(units)?;
        let build_object = |&file: &FileId| {
            let (_, command) = trace.find_commands(self.project.path(file)).next()?;
            let object = command.compile(self.directory).ok()?.object.ok()?;
            Some(BuiltUnit { file, object, is_module: command.module_names().is_some() })
        };
        Ok(run_jobs(units, build_object).into_iter().flatten().collect())
    }

    fn analyze_units(&self, units: &[Name]) -> Result<Vec<Result<UnitResult, Omission>>> {
        let project = self.project;
        let files = Vec::from_iter(units.iter().filter_map(|unit| project.tree.find_file(unit)));
        let trace = self.trace_units(&files)?;
        let compile_unit = |&unit: &Name| {
            let file = project.tree.find_file(&unit).ok_or(Omission::NotBuilt)?;
            let command = self.find_command(&trace, file)?;
            let compiled = command.compile(self.directory);
            Ok((file, command, compiled.map_err(|error| Omission::Failed(format!("{error:#}")))?))
        };
        // The later checks run make in this directory, so they run one at a time.
        let analyze_unit = |compilation: Result<_, Omission>| {
            let (file, command, compiled) = compilation?;
            self.analyze_object(&trace, file, command, compiled)
                .map_err(|error| Omission::Failed(format!("{error:#}")))
        };
        Ok(run_jobs(units, compile_unit).into_iter().map(analyze_unit).collect())
    }

    fn find_command<'t>(
        &self,
        trace: &'t BuildTrace,
        file: FileId,
    ) -> Result<&'t CompileCommand, Omission> {
        let command = trace.find_commands(self.project.path(file)).next();
        match (command, &trace.error) {
            (Some((_, command)), error) if error.is_none() || trace.is_complete_build => {
                Ok(command)
            }
            (_, Some(error)) => Err(Omission::Failed(format!("the build stops early: {error}"))),
            _ if trace.builds_unit(self.project, file) => {
                Err(Omission::Failed("make fails on one of its prerequisites".into()))
            }
            _ => Err(Omission::NotBuilt),
        }
    }

    fn analyze_object(
        &self,
        trace: &BuildTrace,
        file: FileId,
        command: &CompileCommand,
        compiled: CompiledObject,
    ) -> Result<UnitResult> {
        let tree = &self.project.tree;
        let path = self.project.path(file);
        let sources = self.driver.get_source_directory(self.directory);
        let CompiledObject { output, object, dependencies } = compiled;
        let mut diagnostics = parse_compiler_log(tree, &sources, path, &output.stderr);
        if !output.succeeded {
            anyhow::ensure!(
                !output.is_machine_failure && diagnostics.iter().any(|found| found.is_error),
                "{}",
                output.first_error_line()
            );
        }
        let is_module = command.module_names().is_some();
        if trace.is_complete_build {
            diagnostics.extend(self.find_link_errors_in_log(trace, file, object.ok().as_ref()));
        } else if output.succeeded && tree.dialect.links {
            // With link-time optimization, the object is not ELF.
            if let Ok(object) = object {
                let unit = BuiltUnit { file, object, is_module };
                diagnostics.extend(linkage::find_unresolved_symbols(self, &unit)?);
                diagnostics.extend(module_info::check_module(self, &unit)?);
                diagnostics.extend(section_mismatch::find_mismatches(self, trace, &unit)?);
            }
        }
        let find_file = |path: &String| tree.find_file(&find_tree_path(tree, &sources, path)?);
        let object_path = format!("{}o", path.trim_end_matches(['c', 'S']));
        Ok(UnitResult {
            diagnostics,
            is_module,
            dependencies: dependencies.iter().filter_map(find_file).collect(),
            values: self.values.clone(),
            compile_commands: self
                .driver
                .format_user_commands(self.directory, &["W=1", &object_path]),
            link_commands: self.driver.format_user_commands(self.directory, &["W=1", "all"]),
        })
    }

    /// Returns the errors of a build that also linked, if they name a symbol of `object`.
    fn find_link_errors_in_log(
        &self,
        trace: &BuildTrace,
        file: FileId,
        object: Option<&ElfObject>,
    ) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        if trace.error.is_none() {
            return diagnostics;
        }
        for failure in
            parse_failures(self.project, BuildStep::Build, ExitReason::Exit(2), &trace.log)
        {
            if failure.kind == FailureKind::Link
                && let Some((identifier, object)) = failure.identifier.zip(object)
                && (object.requires_symbol(identifier, true) || object.defines_symbol(identifier))
            {
                diagnostics.push(Diagnostic {
                    stage: Stage::Linker,
                    is_error: true,
                    location: self.locate_word(file, &identifier),
                    identifier: Some(identifier),
                    observed: format!("the build says \"{}\"", failure.message),
                    message: failure.message,
                });
            }
        }
        diagnostics
    }

    /// Returns the last changed line of `file` that contains `word`, else the last such line, else
    /// the first line.
    pub(super) fn locate_word(&self, file: FileId, word: &str) -> Location {
        let path = self.project.path(file);
        let lines = self.project.find_lines_with_word(file, word);
        let changed = lines.iter().rfind(|&&line| self.changes.has_line(Location { path, line }));
        Location { path, line: changed.or(lines.last()).copied().unwrap_or(1) }
    }
}
