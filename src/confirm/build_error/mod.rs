//! Verifies a predicted compile or link error in one configuration, without linking a kernel.
//!
//! The check does not use the definition index that produced the finding. It compiles every file
//! that contains the identifier and that make builds, and reads the ELF symbols of its object.

mod candidates;
mod diagnostics;
mod linker_script;

pub(crate) use candidates::DefinitionCandidates;

use super::observation::Observation;
use crate::base::path::{self, SourceKind};
use crate::base::{Location, Map, Name, deduplicate, split_words};
use crate::build::{
    BuildDirectory, BuildTrace, CompileCommand, CompiledObject, ElfObject, ErrorLine,
    LocatedMessage, MessageLevel, TraceRequest,
};
use crate::c::{GPL_COMPATIBLE_LICENSES, compute_token_key, matches_module};
use crate::finding::{ErrorSite, Evidence};
use crate::kbuild::Linkage;
use crate::kconfig::dotconfig::Answers;
use crate::project::Project;
use crate::sema::BuildErrorKind;
use anyhow::{Result, bail, ensure};
use diagnostics::{WARNING_FLAGS, find_diagnostic};
use itertools::Itertools;
use linker_script::{is_linker_script, keeps_exit_code};
use std::rc::Rc;

/// Returns the make target whose build fails at `site`.
pub(crate) fn get_make_target(project: &Project, site: &ErrorSite) -> String {
    match site.kind {
        kind if kind.is_link_error() => "all".into(),
        _ => format!("{}.o", project.path(site.unit).trim_end_matches(".c")),
    }
}

/// Requests the translation units of `sites`, and those that may define their identifiers.
pub(crate) fn create_trace_request(
    project: &Project,
    candidates: &DefinitionCandidates,
    sites: &[&ErrorSite],
) -> TraceRequest {
    let referencing_units = sites.iter().map(|site| site.unit);
    let candidate_units = sites.iter().flat_map(|site| candidates.get_files(site)).copied();
    TraceRequest::from_units(project, &deduplicate(referencing_units.chain(candidate_units)))
}

/// Verifies error sites against one traced build.
pub(crate) struct BuildErrorVerifier<'a> {
    project: &'a Project,
    directory: &'a BuildDirectory<'a>,
    trace: &'a BuildTrace,
    candidates: &'a DefinitionCandidates,
    eliminates_dead_code: bool,
    /// The compiler's results, by index into `trace.compile_commands`.
    compiled_units: Map<usize, Rc<CompiledObject>>,
}

impl<'a> BuildErrorVerifier<'a> {
    pub(crate) fn new(
        project: &'a Project,
        directory: &'a BuildDirectory<'a>,
        values: &Answers,
        trace: &'a BuildTrace,
        candidates: &'a DefinitionCandidates,
    ) -> Self {
        let elimination = values.get_raw_value("LD_DEAD_CODE_DATA_ELIMINATION".into());
        BuildErrorVerifier {
            project,
            directory,
            trace,
            candidates,
            eliminates_dead_code: elimination == Some("y"),
            compiled_units: Map::default(),
        }
    }

    /// Returns the first confirmation with its site. Without one, returns the minimum observation,
    /// which is a refutation only if all `sites` are refuted.
    pub(crate) fn verify_sites<'s>(
        &mut self,
        sites: &[&'s ErrorSite],
    ) -> (Observation, Option<&'s ErrorSite>) {
        let mut minimum = Observation::Refutes(String::new());
        for (index, &site) in sites.iter().enumerate() {
            let observation =
                self.verify_site(site).unwrap_or_else(|error| Observation::from_error(&error));
            if matches!(observation, Observation::Confirms(..)) {
                return (observation, Some(site));
            }
            if index == 0 || observation < minimum {
                minimum = observation;
            }
        }
        (minimum, None)
    }

    /// An error means that the build is inconclusive.
    fn verify_site(&mut self, site: &ErrorSite) -> Result<Observation> {
        let path = self.project.path(site.unit);
        let identifier = site.identifier;
        let trace = self.trace;
        let Some((command_index, command)) = trace.find_commands(path).next() else {
            bail!("make did not compile {path}{}", trace.format_error_suffix());
        };
        if trace.is_complete_build && !site.kind.is_warning() {
            let result = verify_complete_build(trace, site);
            if result.is_err() {
                // This records an error in one of the unit's headers for `list_failed_sources`.
                self.compile_unit(command_index)?;
            }
            return result;
        }
        let is_link_error = site.kind.is_link_error();
        let compiled = self.compile_unit(command_index)?;
        if !is_link_error && let Some(message) = find_diagnostic(&compiled.output.stderr, site) {
            let observed = format!("compiling {path} gives \"{message}\"");
            return Ok(Observation::Confirms(Evidence::Build, observed));
        }
        if !compiled.output.succeeded {
            return self.verify_without_object(site, command, &compiled);
        }
        let object = match &compiled.object {
            Ok(object) => object,
            Err(error) => bail!("cannot read the object of {path}: {error}"),
        };
        let is_module = command.module_names().is_some();
        let is_exit_code_linked =
            is_module || keeps_exit_code(&self.project.tree, self.directory.spec.architecture.name);
        if !is_link_error {
            return Ok(Observation::Refutes(format!(
                "{path} compiles without a diagnostic about {identifier}"
            )));
        }
        if site.kind == BuildErrorKind::MultiplyDefined {
            return self.verify_multiple_definition(site, command, object);
        }
        if !object.requires_symbol(identifier, is_exit_code_linked) {
            let observed =
                format!("{path} compiles without an undefined reference to {identifier}");
            return Ok(Observation::Refutes(observed));
        }
        if site.kind == BuildErrorKind::RejectedImport {
            return self.verify_import(site, command_index);
        }
        if let Some(defining_path) = self.find_definition(site, command)? {
            return Ok(Observation::Refutes(format!("{defining_path} provides {identifier}")));
        }
        ensure!(
            !self.eliminates_dead_code,
            "LD_DEAD_CODE_DATA_ELIMINATION is enabled, so only a full link is conclusive"
        );
        let message = find_diagnostic(&object.link(self.directory, trace, &[])?, site)
            .unwrap_or_else(|| format!("{identifier} undefined"));
        let (linkage, explanation) = if is_module {
            ("a module", "no object exports")
        } else {
            ("built in", "no built-in object defines")
        };
        let observed = format!(
            "{path} is {linkage}, linking it gives \"{message}\", and {explanation} `{identifier}`"
        );
        Ok(Observation::Confirms(Evidence::Build, observed))
    }

    /// Compiles the candidate files of `site`, and returns their commands and results.
    fn compile_candidates(
        &mut self,
        site: &ErrorSite,
    ) -> Result<Vec<(&'a CompileCommand, Rc<CompiledObject>)>> {
        let mut results = Vec::new();
        for &file in
            self.candidates.get_files(site).iter().filter(|&&file| file != site.unit).unique()
        {
            let path = self.project.path(file);
            for (command_index, command) in self.trace.find_commands(path) {
                let compiled = self.compile_unit(command_index)?;
                ensure!(
                    compiled.object.is_ok(),
                    "{path} does not compile: {}",
                    compiled.output.first_error_line()
                );
                results.push((command, compiled));
            }
        }
        Ok(results)
    }

    /// Links `object`, which `site_command` compiles, with each other object of its image or module.
    fn verify_multiple_definition(
        &mut self,
        site: &ErrorSite,
        site_command: &CompileCommand,
        object: &ElfObject,
    ) -> Result<Observation> {
        for (command, compiled) in self.compile_candidates(site)? {
            if let Ok(other) = &compiled.object
                && is_same_link_target(site_command, command)
                && let Some(message) =
                    find_diagnostic(&object.link(self.directory, self.trace, &[other])?, site)
            {
                let message = message.split(';').next().unwrap_or_default();
                let observed = format!(
                    "linking {} with {} gives \"{message}\"",
                    site_command.source, command.source
                );
                return Ok(Observation::Confirms(Evidence::Build, observed));
            }
        }
        Ok(Observation::Refutes(format!(
            "no other object conflicts with the definition of {}",
            site.identifier
        )))
    }

    /// Applies modpost's rules to the export of the identifier and to the `.modinfo` of the module.
    fn verify_import(&mut self, site: &ErrorSite, command_index: usize) -> Result<Observation> {
        let identifier = site.identifier;
        let site_command = &self.trace.compile_commands[command_index];
        let mut compiled = self.compile_candidates(site)?;
        compiled.push((site_command, self.compile_unit(command_index)?));
        let objects = compiled
            .iter()
            .filter_map(|(command, compiled)| Some((*command, compiled.object.as_ref().ok()?)));
        let (own, others): (Vec<_>, Vec<_>) =
            objects.partition(|(command, _)| is_same_link_target(site_command, command));
        let list_tags = |tag| own.iter().flat_map(move |(_, object)| object.list_module_info(tag));
        let export = others.iter().find_map(|(_, object)| object.find_export(identifier));
        let Some((export, module_name)) = export.zip(site_command.module_names()) else {
            return Ok(Observation::Refutes(format!(
                "no other module exports {identifier} to this one"
            )));
        };
        let namespace = export.namespace.as_str();
        let violation = match namespace.strip_prefix("module:") {
            _ if export.is_gpl_only
                && list_tags("license")
                    .any(|license| !GPL_COMPATIBLE_LICENSES.contains(&license)) =>
            {
                "is GPL-only, and the license in the module's .modinfo is not compatible".into()
            }
            Some(patterns) if !matches_module(patterns, module_name) => {
                format!("is only for {patterns}")
            }
            None if !namespace.is_empty() && !list_tags("import_ns").contains(&namespace) => {
                format!(
                    "is in the namespace {namespace}, which the module's .modinfo does not import"
                )
            }
            _ => return Ok(Observation::Refutes(format!("the module may use {identifier}"))),
        };
        let observed = format!(
            "{} is a module that references `{identifier}`, whose export {violation}",
            site_command.source
        );
        Ok(Observation::Confirms(Evidence::Build, observed))
    }

    /// Verifies `site` although another error keeps its unit from compiling: the preprocessor
    /// shows the reference, and the other objects show that nothing defines it.
    fn verify_without_object(
        &mut self,
        site: &ErrorSite,
        command: &CompileCommand,
        compiled: &CompiledObject,
    ) -> Result<Observation> {
        let identifier = site.identifier;
        let Location { path, line } = site.location;
        let is_referenced = || -> Result<bool> {
            let expansion = command.expand_line(self.directory, &path, line)?;
            Ok(split_words(&expansion).any(|word| word == identifier))
        };
        let error_line = compiled.output.first_error_line();
        let error = ErrorLine::parse(&error_line).map_or(&*error_line, |error| error.message);
        ensure!(
            site.kind == BuildErrorKind::Unresolved
                && is_referenced()?
                && self.find_definition(site, command)?.is_none(),
            "{} stops at another error: {error}",
            command.source
        );
        let observed = format!(
            "{} stops at another error, its preprocessed text uses `{identifier}`, and no object \
             provides that",
            command.source
        );
        Ok(Observation::Confirms(Evidence::Preprocessor, observed))
    }

    /// Returns the sources that were compiled so far, and that have errors, with the compiler's log.
    pub(crate) fn list_failed_sources(&self) -> Vec<(Name, &str)> {
        let failed = self.compiled_units.iter().filter(|(_, compiled)| !compiled.output.succeeded);
        let commands = &self.trace.compile_commands;
        let mut logs = Vec::from_iter(
            failed.map(|(&index, compiled)| (commands[index].source, &*compiled.output.stderr)),
        );
        // A complete build also compiles files that no site names.
        for line in self.trace.log.lines().filter(|_| self.trace.is_complete_build) {
            if let Some(error) = LocatedMessage::parse(line)
                && error.level == MessageLevel::Error
                && let Some(source) = path::join("", error.path)
                && SourceKind::C.matches(&source)
            {
                logs.push((source.into(), line));
            }
        }
        logs.into_iter().unique_by(|(source, _)| *source).sorted().collect()
    }

    fn compile_unit(&mut self, command_index: usize) -> Result<Rc<CompiledObject>> {
        if let Some(compiled) = self.compiled_units.get(&command_index) {
            return Ok(compiled.clone());
        }
        let compiled = Rc::new(
            self.trace.compile_commands[command_index]
                .with_flags(&WARNING_FLAGS)
                .compile(self.directory)?,
        );
        self.compiled_units.insert(command_index, compiled.clone());
        Ok(compiled)
    }

    /// Returns a source file of this build whose object resolves the reference at `site`.
    /// `site_command` compiles the translation unit of `site`.
    fn find_definition(
        &mut self,
        site: &ErrorSite,
        site_command: &CompileCommand,
    ) -> Result<Option<Name>> {
        let project = self.project;
        let trace = self.trace;
        let identifier = site.identifier;
        let is_module = site_command.module_names().is_some();
        for &file in self.candidates.get_files(site) {
            if file == site.unit {
                continue;
            }
            let path = project.path(file);
            ensure!(!is_linker_script(&path), "the linker script {path} may define {identifier}");
            ensure!(
                trace.find_commands(path).next().is_some() || !trace.builds_unit(project, file),
                "{path} may define {identifier}, and make stopped before compiling it"
            );
            // A custom rule can link the object into any output.
            let has_only_custom_rules = project.kbuild.variants[file]
                .iter()
                .all(|variant| variant.linkage == Linkage::CustomRule);
            for (command_index, command) in trace.find_commands(path) {
                if !is_module && command.module_names().is_some() {
                    continue;
                }
                let compiled = self.compile_unit(command_index)?;
                let Ok(object) = &compiled.object else {
                    let error_line = compiled.output.first_error_line();
                    bail!("{path} may define {identifier}, and does not compile: {error_line}");
                };
                let may_link_together =
                    is_same_link_target(site_command, command) || has_only_custom_rules;
                // The change removed the definition, and left its `EXPORT_SYMBOL`.
                let is_stale_export =
                    !project.removed_items(compute_token_key(&identifier)).is_empty()
                        && object.requires_symbol(identifier, true);
                let is_exported = object.find_export(identifier).is_some() && !is_stale_export;
                if (may_link_together && object.defines_symbol(identifier))
                    || (is_module && is_exported)
                {
                    return Ok(Some(path));
                }
            }
        }
        Ok(None)
    }
}

/// Returns whether both objects are built in, or belong to a common module.
fn is_same_link_target(first: &CompileCommand, second: &CompileCommand) -> bool {
    match (first.module_names(), second.module_names()) {
        (Some(first_names), Some(second_names)) => {
            first_names.split(':').any(|name| second_names.split(':').any(|other| name == other))
        }
        (None, None) => true,
        _ => false,
    }
}

/// The log of a build that also linked is sufficient evidence.
fn verify_complete_build(trace: &BuildTrace, site: &ErrorSite) -> Result<Observation> {
    if let Some(message) = find_diagnostic(&trace.log, site) {
        return Ok(Observation::Confirms(Evidence::Build, format!("the build says \"{message}\"")));
    }
    match &trace.error {
        Some(error) => bail!("the build fails for another reason: {error}"),
        None => Ok(Observation::Refutes("the build succeeds".into())),
    }
}
