//! Applies the checks that are too slow for every reference to the errors of a unit, and converts
//! the remaining ones to [`BuildError`]s.

use super::error::{BuildError, BuildErrorKind, EntityKind, ErrorDetail, PendingError};
use super::resolve::DeclarationSite;
use super::{LookupScope, UnitAnalyzer};
use crate::base::{ArchitectureSet, Condition, Name, deduplicate};
use crate::c::{ItemKind, compute_token_key};
use crate::logic::Bit;
use crate::project::LinkTarget;
use std::sync::Arc;

/// What precedes the name of a warning in a Makefile that disables it.
const DISABLING_PREFIXES: [&str; 3] = ["-Wno-", "disable-warning, ", "disable-warning,"];

/// How the names of the warnings start that [`BuildErrorKind::Unused`] predicts.
const UNUSED_WARNINGS: [&str; 7] = [
    "unused ",
    "unused\n",
    "unused-but-set-var",
    "unused-const",
    "unused-func",
    "unused-label",
    "unused-var",
];

impl UnitAnalyzer<'_> {
    pub(super) fn validate_errors(&mut self, errors: Vec<PendingError>) -> Vec<BuildError> {
        let mut validated =
            Vec::from_iter(errors.into_iter().filter_map(|error| self.validate_error(error)));
        if validated.iter().any(|error| error.kind.needs_live_reference()) {
            let no_stub_conditions = self.list_no_stub_conditions();
            for error in validated.iter_mut().filter(|error| error.kind.needs_live_reference()) {
                error.no_stub_conditions = no_stub_conditions.clone();
            }
        }
        validated
    }

    fn validate_error(&mut self, mut error: PendingError) -> Option<BuildError> {
        let scope = LookupScope::TranslationUnit;
        let (location, written_identifier) = error.site?;
        let identifier = error.identifier?;
        if !self.can_happen(error.condition, scope) || self.is_exempt(&error, identifier) {
            return None;
        }
        let has_lines = matches!(error.detail, ErrorDetail::Lines(..));
        let mut sites = Vec::new();
        if !has_lines {
            sites = self.resolve(error.name, scope).sites.clone();
            self.restrict_to_missing_name(&mut error, identifier, &sites)?;
            sites.retain(|site| {
                site.entry.kind != ItemKind::Unknown && self.closure.contains(site.file)
            });
        }
        let is_internal = self.encode_incomplete_architectures(&error);
        let condition = self.circuit.all([error.condition, self.unit.built, !is_internal]);
        let architectures =
            self.oracle.find_failing_architectures(&self.circuit, condition, self.unit.file);
        if architectures.is_empty() || !self.can_happen(error.condition, scope) {
            return None;
        }
        let entity = match error.detail {
            ErrorDetail::Lines(entity, _) => entity,
            _ => self.classify_entity(&sites),
        };
        Some(BuildError {
            unit: self.unit.file,
            kind: error.kind,
            entity,
            name: error.name,
            identifier,
            written_identifier,
            location,
            condition: self.circuit.export(condition),
            architectures,
            detail: error.detail,
            function: error.function,
            declarations: sites.iter().map(|site| (site.file, site.entry)).collect(),
            no_stub_conditions: Arc::default(),
        })
    }

    /// Returns a bit that is true on the architectures that implement the name of `error`
    /// themselves, under their own symbols alone, if the unit is portable. A configuration without
    /// such an implementation selects no machine, and fails in the architecture's own code too.
    fn encode_incomplete_architectures(&mut self, error: &PendingError) -> Bit {
        let project = self.project;
        let dialect = &project.tree.dialect;
        if error.kind != BuildErrorKind::Unresolved || error.is_removed() {
            return Bit::FALSE;
        }
        // An architecture's own code may get the name from generated or inline assembly, and a name
        // that is only exported may be defined in a generated source.
        let is_defined = project
            .index()
            .find_entries(error.name)
            .any(|(_, entry)| entry.kind == ItemKind::Global);
        if !is_defined || dialect.find_file_architecture(&project.path(self.unit.file)).is_some() {
            let definitions = project
                .index()
                .find_entries(error.name)
                .filter(|(_, entry)| matches!(entry.kind, ItemKind::Global | ItemKind::Export));
            let defining = definitions.fold(ArchitectureSet::EMPTY, |set, (file, _)| {
                set | project.get_file_architectures(file).users
            });
            return !self.circuit.is_one_of(defining);
        }
        let is_own_symbol = |name: &Name| {
            let definition = project
                .kconfig
                .find_symbol_for_macro(*name)
                .and_then(|name| project.kconfig.definitions().get(&name));
            definition.is_none_or(|definition| {
                dialect.find_file_architecture(&definition.location.path).is_some()
            })
        };
        let mut implementing = ArchitectureSet::EMPTY;
        for (file, entry) in project.index().find_entries(error.name) {
            let has_only_own_symbols = |link: &LinkTarget| {
                let line_condition =
                    project.get_cached_branches(file).get_line_condition(entry.line);
                let symbols = link.presence_condition.and(&line_condition).collect_symbols();
                !symbols.is_empty() && symbols.iter().all(is_own_symbol)
            };
            if entry.kind == ItemKind::Global
                && dialect.find_file_architecture(&project.path(file)).is_some()
                && self.get_link_targets(file).iter().any(has_only_own_symbols)
            {
                implementing |= project.get_file_architectures(file).users;
            }
        }
        let is_portable =
            !implementing.is_empty() && self.oracle.is_portable(&self.circuit, self.unit.built);
        if is_portable { self.circuit.is_one_of(implementing) } else { Bit::FALSE }
    }

    /// Returns whether something that the analysis does not read may prevent `error`.
    fn is_exempt(&self, error: &PendingError, identifier: Name) -> bool {
        let project = self.project;
        let has_flag = |text: &str| project.has_makefile_text(self.unit.file, text);
        match error.kind {
            _ if project.tree.dialect.is_predefined_name(&identifier) => true,
            BuildErrorKind::Unresolved => !project.find_rust_providers(error.name).is_empty(),
            BuildErrorKind::Unused => itertools::iproduct!(DISABLING_PREFIXES, UNUSED_WARNINGS)
                .any(|(prefix, warning)| has_flag(&format!("{prefix}{warning}"))),
            BuildErrorKind::MissingPrototype => has_flag("no-missing-prototypes"),
            BuildErrorKind::Undeclared | BuildErrorKind::MultiplyDefined => {
                has_flag(&format!("-D{identifier}"))
            }
            _ => false,
        }
    }

    /// Excludes from `error` the configurations in which a macro call or a constant that the index
    /// lacks may declare the name. Returns `None` if no error remains.
    fn restrict_to_missing_name(
        &mut self,
        error: &mut PendingError,
        identifier: Name,
        sites: &[DeclarationSite],
    ) -> Option<()> {
        let is_undeclared = error.kind == BuildErrorKind::Undeclared;
        if !is_undeclared
            && !matches!(error.kind, BuildErrorKind::Unresolved | BuildErrorKind::MissingPrototype)
        {
            return Some(());
        }
        if is_undeclared && !self.was_or_is_declared(error, sites) {
            return None;
        }
        if error.kind == BuildErrorKind::Unresolved {
            // A public macro is analyzed without the definitions of the unit.
            let is_defined = self.resolve(error.name, LookupScope::TranslationUnit).may_be_defined;
            error.condition = self.and(error.condition, !is_defined);
        }
        if is_undeclared {
            // A public macro is analyzed without the names of the unit.
            // A macro may also rename a tag.
            let written_name =
                self.resolve(compute_token_key(&identifier), LookupScope::TranslationUnit);
            let macros = written_name.sites.iter().filter(|site| site.entry.kind.is_macro());
            let is_visible = self.encode_visible_declaration(sites.iter().chain(macros));
            error.condition = self.and(error.condition, !is_visible);
        }
        let project = self.project;
        let is_near = |site: &DeclarationSite, file| {
            site.file == file
                || project.list_include_edges(site.file).iter().any(|edge| edge.target == file)
        };
        if !self.can_happen(error.condition, LookupScope::TranslationUnit) {
            return None;
        }
        for file in self.closure.files.clone() {
            // A stub is generated next to the declaration that it replaces.
            if !is_undeclared
                && !self.is_private_header(file)
                && !sites.iter().any(|site| is_near(site, file))
            {
                continue;
            }
            if self.is_private_header(file)
                && sites.iter().all(|site| site.file != file)
                && project.defines_macro(file, identifier)
            {
                return None;
            }
            // The call that declares an external name does not define it.
            let is_declaring_file = sites.iter().any(|site| site.file == file);
            if let Some(&is_generated) = self.list_generated_names(file).get(&error.name)
                && (is_undeclared || is_generated != Bit::TRUE || !is_declaring_file)
            {
                let is_included = self.compute_visibility(file);
                let is_generated = self.and(is_generated, is_included);
                error.condition = self.and(error.condition, !is_generated);
            }
        }
        if is_undeclared && !error.is_removed() {
            self.classify_undeclared(error, sites);
        }
        Some(())
    }

    /// Returns whether the unit sees a declaration on some architecture that builds it, or saw one
    /// before a change. Otherwise the name is declared in a way that the analysis does not know.
    fn was_or_is_declared(&mut self, error: &PendingError, sites: &[DeclarationSite]) -> bool {
        if error.is_removed() {
            return sites.is_empty() && self.was_declaration_visible(error.name);
        }
        let known_sites = sites.iter().filter(|site| site.entry.kind != ItemKind::Unknown);
        let is_visible = self.encode_visible_declaration(known_sites);
        let building = self.oracle.find_architectures(&self.circuit, self.unit.built);
        let is_building = self.circuit.is_one_of(building);
        let is_visible = self.and(is_visible, is_building);
        self.can_happen(is_visible, LookupScope::Global)
    }

    /// Changes the kind of `error` if an `#include` would always fix it.
    fn classify_undeclared(&mut self, error: &mut PendingError, sites: &[DeclarationSite]) {
        let mut is_in_header = Bit::FALSE;
        for site in sites {
            let users = self.project.get_file_architectures(site.file).users;
            let is_included_sometimes = self.closure.contains(site.file);
            if is_included_sometimes || users.len() < self.unit.architectures.len() {
                let is_user = self.circuit.is_one_of(users);
                let may_hold = self.and(is_user, !site.line.is_false);
                is_in_header = self.or(is_in_header, may_hold);
            }
        }
        let is_configured_out = self.and(error.condition, !is_in_header);
        if self.can_happen(is_configured_out, LookupScope::TranslationUnit) {
            error.condition = is_configured_out;
        } else {
            error.kind = BuildErrorKind::NotIncluded;
        }
    }

    fn classify_entity(&self, sites: &[DeclarationSite]) -> EntityKind {
        let site =
            sites.iter().find(|site| site.entry.kind.is_function_or_variable()).or(sites.first());
        let Some(site) = site else { return EntityKind::Function };
        let item = self.find_item(site.file, &site.entry);
        let has_parameters =
            item.is_some_and(|(code, item)| code.source.items[item].parameters.is_some());
        EntityKind::from_item(site.entry.kind, has_parameters)
    }

    /// Returns, for each name of the unit that has a stub, the condition that it is the real function.
    fn list_no_stub_conditions(&mut self) -> Arc<[Condition]> {
        let mut names =
            Vec::from_iter(self.cache(LookupScope::TranslationUnit).errors.keys().copied());
        names.sort_unstable();
        let mut conditions = Vec::new();
        for name in names {
            let resolution = self.resolve(name, LookupScope::TranslationUnit);
            if resolution.has_site(|kind| kind == ItemKind::Declaration)
                && !matches!(resolution.may_be_defined, Bit::FALSE | Bit::TRUE)
            {
                conditions.push(!resolution.may_be_defined);
            }
        }
        deduplicate(conditions)
            .into_iter()
            .map(|condition| self.circuit.export(condition))
            .collect()
    }
}
