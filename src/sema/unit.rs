//! Analyzes a source file as the compiler gets it, with the files that it includes.

use super::circuit::Variable;
use super::error::{BuildError, BuildErrorKind, EntityKind, PendingError, merge_errors};
use super::{LookupScope, UnitAnalyzer};
use crate::base::{
    ArchitectureId, ArchitectureSet, Atom, Condition, FileId, Location, Map, Name, deduplicate,
};
use crate::c::{IndexEntry, ItemKind, PasteRole, TokenKey, compute_token_key};
use crate::logic::Bit;
use crate::model::{SolverLimitExceeded, try_solve};
use crate::project::{AnalyzedFile, LinkTarget};
use smallvec::SmallVec;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct UnitSource {
    pub(super) code: Arc<AnalyzedFile>,
    /// True where the unit must include it.
    is_included: Bit,
}

pub(super) struct TranslationUnit {
    pub(super) file: FileId,
    /// True where the file must be compiled and linked as an object of its own.
    pub(super) built: Bit,
    /// Like `built`, with the values that Kconfig implies. These speed up the solver.
    pub(super) built_with_implied: Bit,
    /// No other architecture builds it.
    pub(super) architectures: ArchitectureSet,
    pub(super) modules: Vec<Name>,
    pub(super) is_proprietary: bool,
    pub(super) imported_namespaces: Map<TokenKey, Bit>,
    /// The file itself, followed by the files that it includes and that are no headers.
    pub(super) sources: Vec<UnitSource>,
    /// The items of `sources`, each as an index of a source and an index of an item.
    items: Map<TokenKey, SmallVec<(u32, u32), 2>>,
    /// The declarations that macro calls inside an `#if` paste together.
    generated_entries: Map<TokenKey, Vec<(FileId, IndexEntry)>>,
    /// False if a source or a private header has an `#include` of a macro.
    pub(super) has_known_includes: bool,
    /// Whether the file has an `#include` inside a function or an initializer.
    pub(super) includes_in_item: bool,
    /// By file and by the depth of conditional `#include`s.
    pub(super) visibilities: Map<(FileId, u8), Bit>,
    /// Computed on first use.
    pub(super) pasted_names: Option<Map<Option<TokenKey>, Bit>>,
    /// The errors of `items` that the first pass found.
    pub(super) previous_errors: Map<TokenKey, Rc<[PendingError]>>,
}

impl Default for TranslationUnit {
    fn default() -> TranslationUnit {
        TranslationUnit {
            file: FileId::default(),
            built: Bit::TRUE,
            built_with_implied: Bit::TRUE,
            architectures: ArchitectureSet::EMPTY,
            modules: Vec::new(),
            is_proprietary: false,
            imported_namespaces: Map::default(),
            sources: Vec::new(),
            items: Map::default(),
            generated_entries: Map::default(),
            has_known_includes: true,
            includes_in_item: false,
            visibilities: Map::default(),
            pasted_names: None,
            previous_errors: Map::default(),
        }
    }
}

impl TranslationUnit {
    /// Returns the declarations of `name` in the unit's sources.
    pub(super) fn list_entries(&self, name: TokenKey) -> Vec<(FileId, IndexEntry)> {
        let mut entries = self.generated_entries.get(&name).cloned().unwrap_or_default();
        for &(source, item) in self.items.get(&name).into_iter().flatten() {
            let code = &self.sources[source as usize].code;
            let item = &code.source.items[item as usize];
            let line = code.source.get_token_line(item.condition_token);
            entries.push((code.file, IndexEntry { name, line, kind: item.kind }));
        }
        entries
    }
}

/// Returns the symbols without which `condition` is false, each with whether it must be `y`.
fn list_required_symbols(condition: &Condition) -> Vec<(Name, bool)> {
    let is_false_without = |atoms: &[Atom]| {
        condition.evaluate(&|atom| atoms.contains(atom).then_some(false)) == Some(false)
    };
    let mut required = Vec::new();
    for name in condition.collect_symbols() {
        if is_false_without(&[Atom::Yes(name), Atom::Mod(name)]) {
            required.push((name, is_false_without(&[Atom::Yes(name)])));
        }
    }
    required
}

impl UnitAnalyzer<'_> {
    /// Returns the predicted diagnostics of the source `file`.
    pub(crate) fn find_build_errors(
        &mut self,
        file: FileId,
    ) -> Result<Vec<BuildError>, SolverLimitExceeded> {
        let result = try_solve(|| {
            if !self.enter_unit(file) {
                return Vec::new();
            }
            let errors = self.find_pending_errors();
            self.validate_errors(errors)
        });
        if result.is_err() {
            // The interrupted analysis left provisional entries.
            self.caches = Default::default();
            self.depth = 0;
        }
        result
    }

    fn find_pending_errors(&mut self) -> Vec<PendingError> {
        let mut errors = self.find_reference_errors();
        // A driver's structure and its functions often name each other, and one pass sees only
        // part of such a cycle.
        for (name, name_errors) in &self.caches[LookupScope::TranslationUnit as usize].errors {
            if let Some(name_errors) = name_errors
                && self.unit.items.contains_key(name)
                && name_errors.iter().any(|error| error.kind.needs_live_reference())
            {
                self.unit.previous_errors.insert(*name, name_errors.clone());
            }
        }
        if !self.unit.previous_errors.is_empty() {
            self.cache(LookupScope::TranslationUnit).errors.clear();
            errors = self.find_reference_errors();
        }
        errors.extend(self.find_private_type_errors());
        let mut errors =
            merge_errors(&mut self.circuit, errors).map_or(Vec::new(), |errors| errors.to_vec());
        for UnitSource { code, is_included } in self.unit.sources.clone() {
            let mut source_errors = self.find_missing_headers(code.file);
            for (index, item) in code.source.items.iter().enumerate() {
                source_errors.extend(self.find_conflicts(&code, index));
                if matches!(item.kind, ItemKind::Global | ItemKind::Static)
                    && item.parameters.is_some()
                {
                    source_errors.extend(self.find_local_errors(&code, index));
                }
            }
            if code.file == self.unit.file {
                source_errors.extend(self.find_unused_statics(&code));
            }
            for error in source_errors {
                errors.push(PendingError {
                    condition: self.and(error.condition, is_included),
                    ..error
                });
            }
        }
        errors
    }

    fn find_reference_errors(&mut self) -> Vec<PendingError> {
        let scope = LookupScope::TranslationUnit;
        let mut found = Vec::new();
        let mut static_errors = Vec::new();
        for UnitSource { code, is_included } in self.unit.sources.clone() {
            for (index, item) in code.source.items.iter().enumerate() {
                if !matches!(
                    item.kind,
                    ItemKind::Global | ItemKind::Static | ItemKind::Invocation | ItemKind::Tag
                ) {
                    continue;
                }
                let mut errors = self.find_item_errors(&code, index, scope);
                if item.is_generated() {
                    errors.extend(self.find_pasted_reference_errors(&code, index));
                }
                for error in errors {
                    let error =
                        PendingError { condition: self.and(error.condition, is_included), ..error };
                    if item.kind != ItemKind::Static || !error.kind.needs_live_reference() {
                        found.push(error);
                    } else if !item.is_optional {
                        static_errors.push((item.name, error));
                    }
                }
            }
        }
        // A static item that nothing names would draw a warning, so a macro pastes its name together.
        static_errors.retain(|(name, _)| !self.cache(scope).errors.contains_key(name));
        found.extend(static_errors.into_iter().map(|(_, error)| error));
        found
    }

    /// Returns the errors for the unit's own names that the macro call `item` pastes together.
    fn find_pasted_reference_errors(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
    ) -> Vec<PendingError> {
        let scope = LookupScope::TranslationUnit;
        let callee = code.source.items[item].body.start;
        let mut errors = Vec::new();
        for paste in self.expand_macro(code, item, callee, scope) {
            let Some(identifier) = paste.format_identifier() else { continue };
            let name = compute_token_key(&identifier);
            if paste.role != PasteRole::Reference || !self.unit.items.contains_key(&name) {
                continue;
            }
            let is_declared = self.resolve(name, scope).may_be_declared;
            let is_compiled = self.translate_token(code, callee).is_true;
            let condition = self.circuit.all([is_compiled, paste.must_hold, !is_declared]);
            if self.can_happen(condition, scope) {
                let site =
                    (self.locate_token(code, callee), code.source.get_token_text(callee).into());
                let error = PendingError::new(name, BuildErrorKind::Undeclared, condition);
                errors.push(PendingError {
                    identifier: Some(identifier.as_str().into()),
                    site: Some(site),
                    ..error
                });
            }
        }
        errors
    }

    /// Returns the errors in the structures of the private headers that the file itself includes.
    fn find_private_type_errors(&mut self) -> Vec<PendingError> {
        let project = self.project;
        let mut errors = Vec::new();
        let edges = project.list_include_edges(self.unit.file);
        for edges in edges.chunk_by(|left, right| left.line == right.line) {
            let &[edge] = edges else { continue };
            let mut entries = project.index().outlines[edge.target].iter();
            if !self.is_private_header(edge.target)
                || !entries.any(|entry| entry.kind == ItemKind::Tag)
            {
                continue;
            }
            let code = project.analyze_file(edge.target);
            let is_included = self.translate_line(self.unit.file, edge.line).is_true;
            for (index, item) in code.source.items.iter().enumerate() {
                if item.kind == ItemKind::Tag && !item.body.is_empty() {
                    for error in self.find_item_errors(&code, index, LookupScope::TranslationUnit) {
                        errors.push(PendingError {
                            condition: self.and(error.condition, is_included),
                            ..error
                        });
                    }
                }
            }
        }
        errors
    }

    /// Returns an error for each `#include` of `file` whose header only some architectures have.
    fn find_missing_headers(&mut self, file: FileId) -> Vec<PendingError> {
        let project = self.project;
        let mut errors = Vec::new();
        for include in
            project.scans[file].includes.iter().filter(|include| include.name.starts_with("asm/"))
        {
            let targets = project.resolve_on_architectures(file, include);
            let having = targets
                .iter()
                .fold(ArchitectureSet::EMPTY, |having, (_, architectures)| having | *architectures);
            if having.is_empty() || self.unit.architectures.is_subset(having) {
                continue;
            }
            let is_generated =
                |&id: &ArchitectureId| project.may_generate_header(id, &include.name);
            let generating =
                (self.unit.architectures - having).iter().filter(is_generated).collect();
            let is_lacking = !self.circuit.is_one_of(having | generating);
            let is_compiled = self.translate_line(file, include.line).is_true;
            let condition = self.and(is_lacking, is_compiled);
            if self.can_happen(condition, LookupScope::TranslationUnit) {
                let location = Location { path: project.path(file), line: include.line };
                let headers = targets
                    .iter()
                    .map(|(header, _)| Location { path: project.path(*header), line: 1 });
                let error = PendingError::new(0, BuildErrorKind::MissingHeader, condition);
                errors.push(
                    error.with_site(location, include.name).with_lines(EntityKind::Header, headers),
                );
            }
        }
        errors
    }

    /// Returns a bit that is true where the unit must be built for a link that `is_selected` accepts.
    pub(super) fn encode_built_condition(
        &mut self,
        is_selected: impl Fn(&LinkTarget) -> bool,
    ) -> Bit {
        let mut built = Bit::FALSE;
        for link in self.get_link_targets(self.unit.file).iter() {
            if is_selected(link) {
                let is_built = self.encode_link(link);
                built = self.or(built, is_built);
            }
        }
        built
    }

    fn encode_link(&mut self, link: &LinkTarget) -> Bit {
        if link.is_uncertain {
            return Bit::FALSE;
        }
        let is_module = link.module.is_some();
        let presence = self.circuit.translate(&link.presence_condition, Bit::constant(is_module));
        self.and(presence.is_true, self.as_module.negated_if(!is_module))
    }

    /// Makes `file` the current unit. Returns false if it cannot be analyzed, or is never built.
    fn enter_unit(&mut self, file: FileId) -> bool {
        // A result that the limit truncated must not hide the limit from the next unit.
        if std::mem::take(&mut self.is_past_depth_limit) {
            self.caches = Default::default();
        }
        self.cache(LookupScope::TranslationUnit).clear();
        let project = self.project;
        let links = self.get_link_targets(file);
        let modules = deduplicate(links.iter().filter_map(|link| link.module));
        self.unit = TranslationUnit {
            file,
            modules,
            built_with_implied: Bit::FALSE,
            ..TranslationUnit::default()
        };
        self.unit.built = self.encode_built_condition(|_| true);
        for link in links.iter().filter(|link| !link.is_uncertain) {
            let is_built = self.encode_link(link);
            let implied = self
                .circuit
                .add_variable(Variable::Implied(list_required_symbols(&link.presence_condition)));
            let is_built = self.and(is_built, implied);
            self.unit.built_with_implied = self.or(self.unit.built_with_implied, is_built);
        }
        if project.includes_host_header(file)
            || !self.can_happen(Bit::TRUE, LookupScope::TranslationUnit)
        {
            return false;
        }
        self.unit.architectures = self.circuit.get_support(self.unit.built);
        let roots = [&[file][..], &project.list_forced_includes(file)].concat();
        self.closure.compute(project, &roots, self.unit.architectures);
        self.add_sources();
        self.unit.is_proprietary = self.has_proprietary_license();
        self.add_generated_entries();
        true
    }

    fn add_sources(&mut self) {
        let project = self.project;
        for index in 0..self.closure.files.len() {
            let file = self.closure.files[index];
            if !project.get_file_architectures(file).public.is_empty() {
                continue;
            }
            self.unit.has_known_includes &=
                project.scans[file].includes.iter().all(|include| !include.name.is_empty());
            if project.is_header(file) {
                continue;
            }
            // The closure lists the first includer of a file before the file.
            let mut is_included = Bit::constant(file == self.unit.file);
            for source in self.unit.sources.clone() {
                for edge in project
                    .list_include_edges(source.code.file)
                    .iter()
                    .filter(|edge| edge.target == file)
                {
                    let is_compiled = self.translate_line(source.code.file, edge.line).is_true;
                    let is_followed = self.and(source.is_included, is_compiled);
                    is_included = self.or(is_included, is_followed);
                }
            }
            let code = project.analyze_file(file);
            for (item, index) in code.source.items.iter().zip(0..) {
                if !matches!(item.kind, ItemKind::Invocation | ItemKind::Export) {
                    self.unit
                        .items
                        .entry(item.name)
                        .or_default()
                        .push((self.unit.sources.len() as u32, index));
                }
            }
            self.unit.includes_in_item |= project.scans[file]
                .includes
                .iter()
                .any(|include| code.source.is_line_in_brackets(include.line));
            self.unit.sources.push(UnitSource { code, is_included });
        }
    }

    fn add_generated_entries(&mut self) {
        let scope = LookupScope::TranslationUnit;
        let mut entries: Map<TokenKey, Vec<(FileId, IndexEntry)>> = Map::default();
        for UnitSource { code, .. } in self.unit.sources.clone() {
            for (index, item) in code.source.items.iter().enumerate() {
                if !item.is_generated() || !code.source.is_conditional(item.body.clone()) {
                    continue;
                }
                for paste in self.expand_macro(&code, index, item.body.start, scope) {
                    if let Some(identifier) = paste.format_identifier()
                        && paste.role == PasteRole::Declaration
                    {
                        let name = compute_token_key(&identifier);
                        let line = code.source.get_token_line(item.body.start);
                        entries
                            .entry(name)
                            .or_default()
                            .push((code.file, IndexEntry { name, line, kind: ItemKind::Static }));
                    }
                }
            }
        }
        if !entries.is_empty() {
            self.unit.generated_entries = entries;
            self.cache(scope).resolutions.clear();
        }
    }
}
