//! Applies modpost's rules about a module's `.modinfo` to one of its objects: the license, the
//! description, and the namespaces and licenses of the symbols that it imports.
//!
//! The source text selects the objects to compile, and their ELF contents decide.

use super::builder::{BuiltUnit, ConfiguredBuild};
use super::diagnostic::{Diagnostic, Stage};
use crate::base::{FileId, Location, Name, Set, deduplicate, path, split_words};
use crate::c::{GPL_COMPATIBLE_LICENSES, ItemKind, compute_token_key, matches_module};
use crate::kbuild::Linkage;
use anyhow::Result;

/// The number of other objects of a module, and of exporting objects, that are compiled.
const MAX_OBJECTS: usize = 8;

const MODPOST_SOURCE: &str = "scripts/mod/modpost.c";

/// The module that a unit is a part of.
struct Module<'a> {
    build: &'a ConfiguredBuild<'a>,
    unit: &'a BuiltUnit,
    name: Name,
    other_parts: Vec<FileId>,
    /// The objects of some of `other_parts`. They are compiled on first use.
    other_objects: Option<Vec<BuiltUnit>>,
}

pub(super) fn check_module(build: &ConfiguredBuild, unit: &BuiltUnit) -> Result<Vec<Diagnostic>> {
    let mut diagnostics = Vec::new();
    let Some(mut module) = Module::find(build, unit) else { return Ok(diagnostics) };
    let tree = &build.project.tree;
    for (tag, macro_name) in [("license", "MODULE_LICENSE"), ("description", "MODULE_DESCRIPTION")]
    {
        let message = format!("missing {macro_name}()");
        let mut definitions = build.project.index().find_entries(compute_token_key(macro_name));
        if definitions.any(|(_, entry)| entry.kind == ItemKind::Macro)
            && tree.file_contains(MODPOST_SOURCE, &message)
            && !module.has_tag(tag, macro_name, None)?
        {
            let path = build.project.path(unit.file);
            let line = tree.read_text(&path)?.lines().count().max(1) as u32;
            diagnostics.push(Diagnostic {
                stage: Stage::Modpost,
                is_error: tag == "license",
                location: Location { path, line },
                identifier: Some(macro_name.into()),
                message: format!("{message} in {}", module.name),
                observed: format!("{path} is a module, and its .modinfo has no {tag}"),
            });
        }
    }
    diagnostics.extend(module.check_imports()?);
    Ok(diagnostics)
}

impl<'a> Module<'a> {
    fn find(build: &'a ConfiguredBuild<'a>, unit: &'a BuiltUnit) -> Option<Module<'a>> {
        let variants = &build.project.kbuild.variants;
        let list_variants = |file: FileId| {
            variants[file].iter().filter(|variant| variant.linkage == Linkage::Module)
        };
        let own = list_variants(unit.file)
            .find(|variant| unit.is_module && build.values.may_hold(&variant.presence_condition))?;
        let is_other_part = |&file: &FileId| {
            file != unit.file
                && list_variants(file).any(|variant| {
                    (variant.makefile, variant.link_target) == (own.makefile, own.link_target)
                        && build.values.may_hold(&variant.presence_condition)
                })
        };
        let other_parts = variants.indices().filter(is_other_part).collect();
        let name = path::file_name(&own.link_target).into();
        Some(Module { build, unit, name, other_parts, other_objects: None })
    }

    /// Returns whether `.modinfo` has `tag`, with the value `expected` if that is given.
    /// `macro_name` is the macro that adds the tag.
    fn has_tag(&mut self, tag: &str, macro_name: &str, expected: Option<&str>) -> Result<bool> {
        let has_tag = |unit: &BuiltUnit| {
            unit.object.list_module_info(tag).any(|value| expected.is_none_or(|text| text == value))
        };
        if has_tag(self.unit) || self.is_named_in_other_parts(macro_name, expected) {
            return Ok(true);
        }
        if self.other_objects.is_none() {
            let parts = &self.other_parts[..self.other_parts.len().min(MAX_OBJECTS)];
            self.other_objects = Some(self.build.build_objects(parts)?);
        }
        let objects = self.other_objects.as_deref().unwrap_or_default();
        // A part that does not compile may have the tag.
        Ok(objects.iter().any(has_tag) || objects.len() < self.other_parts.len().min(MAX_OBJECTS))
    }

    fn is_named_in_other_parts(&self, macro_name: &str, argument: Option<&str>) -> bool {
        let project = self.build.project;
        let parts = Set::from_iter(self.other_parts.iter().copied());
        let files =
            Vec::from_iter(project.find_transitive_includes(parts, |include| include.is_quoted));
        project.search_words(&files, &[macro_name.into()]).into_iter().any(|(file, _)| {
            let text = project.tree.read_text(&project.path(file)).unwrap_or_default();
            text.lines().zip(1..).any(|(line, number)| {
                line.contains(macro_name)
                    && argument
                        .is_none_or(|expected| split_words(line).any(|word| word == expected))
                    && self
                        .build
                        .values
                        .may_hold(&project.get_cached_branches(file).get_line_condition(number))
            })
        })
    }

    fn check_imports(&mut self) -> Result<Vec<Diagnostic>> {
        let build = self.build;
        let object = &self.unit.object;
        let mut licenses = object.list_module_info("license");
        let is_proprietary = licenses.any(|license| !GPL_COMPATIBLE_LICENSES.contains(&license));
        let mut suspects: Vec<(Name, FileId)> = Vec::new();
        for name in object.list_references() {
            for (file, entry) in build.project.index().find_entries(compute_token_key(&name)) {
                if entry.kind == ItemKind::Export
                    && !self.other_parts.contains(&file)
                    && !build.values.find_link_targets(build.project, file, entry.line).is_empty()
                    && self.may_reject_export(file, entry.line, is_proprietary)
                {
                    suspects.push((name, file));
                }
            }
        }
        let mut providers = deduplicate(suspects.iter().map(|(_, file)| *file));
        providers.truncate(MAX_OBJECTS);
        let mut diagnostics = Vec::new();
        for provider in build.build_objects(&providers)? {
            for &(name, _) in suspects.iter().filter(|(_, file)| *file == provider.file) {
                diagnostics.extend(self.check_import(name, &provider, is_proprietary)?);
            }
        }
        Ok(diagnostics)
    }

    /// Returns false if the text of the export at `line` of `file` shows that the module may use it.
    fn may_reject_export(&self, file: FileId, line: u32, is_proprietary: bool) -> bool {
        let project = self.build.project;
        let text = project.tree.read_text(&project.path(file)).unwrap_or_default();
        let export = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
        let words = Vec::from_iter(split_words(export));
        if is_proprietary && export.contains("GPL") {
            return true;
        }
        let mut namespace = words.last().copied();
        let makefile_text;
        if words.len() == 2 && ["EXPORT_SYMBOL", "EXPORT_SYMBOL_GPL"].contains(&words[0]) {
            let makefile =
                project.kbuild.variants[file].first().map(|variant| variant.location.path);
            makefile_text =
                project.tree.read_text(&makefile.unwrap_or_default()).unwrap_or_default();
            let mut definitions = [&text, &makefile_text]
                .into_iter()
                .filter_map(|text| Some(text.rsplit_once("DEFAULT_SYMBOL_NAMESPACE")?.1));
            let Some(definition) = definitions.next() else { return false };
            namespace = split_words(definition).next();
        }
        !self.unit.object.list_module_info("import_ns").any(|imported| Some(imported) == namespace)
            && !self.is_named_in_other_parts("MODULE_IMPORT_NS", namespace)
    }

    fn check_import(
        &mut self,
        name: Name,
        provider: &BuiltUnit,
        is_proprietary: bool,
    ) -> Result<Option<Diagnostic>> {
        let Some(export) = provider.object.find_export(name) else { return Ok(None) };
        let module_name = self.name.trim_end_matches(".o").to_owned();
        let namespace = export.namespace.as_str();
        let message = if is_proprietary && export.is_gpl_only {
            format!("GPL-incompatible module {module_name} uses GPL-only symbol '{name}'")
        } else if let Some(patterns) = namespace.strip_prefix("module:") {
            if matches_module(patterns, &module_name) {
                return Ok(None);
            }
            format!("module {module_name} uses symbol {name}, which is exported only to {patterns}")
        } else if namespace.is_empty()
            || self.has_tag("import_ns", "MODULE_IMPORT_NS", Some(namespace))?
        {
            return Ok(None);
        } else {
            format!(
                "module {module_name} uses symbol {name} from namespace {namespace}, but does not \
                 import it"
            )
        };
        let [own_path, provider_path] =
            [self.unit.file, provider.file].map(|file| self.build.project.path(file));
        Ok(Some(Diagnostic {
            stage: Stage::Modpost,
            is_error: true,
            location: self.build.locate_word(self.unit.file, &name),
            identifier: Some(name),
            message,
            observed: format!(
                "the module object of {own_path} references {name}, and its .modinfo does not \
                 permit the export in the object of {provider_path}"
            ),
        }))
    }
}
