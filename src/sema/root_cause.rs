//! Traces a build error to the symbol that lacks a dependency, and finds the Kconfig line that
//! fixes it.

use super::error::{BuildError, BuildErrorKind, ErrorDetail};
use super::oracle::encode_error_condition;
use crate::base::{
    ArchitectureId, Atom, Condition, FileId, Location, Name, SymbolId, deduplicate, path,
};
use crate::c::{ExportRestriction, IndexEntry, ItemKind, NamedItem};
use crate::kconfig::ast::{Attribute, Type};
use crate::logic::Bit;
use crate::model::{Model, Note, Stance, TristateBits};
use crate::project::Project;

/// Why an identifier is missing. A `Name` is that of the symbol which would provide it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorReason {
    DefinitionConfiguredOut,
    NotExported,
    DefinitionInModule,
    DeclarationConfiguredOut,
    DefinitionNoLongerBuilt,
    DeclarationRemoved,
    DefinitionRemoved,
    DefinedOnlyWith(Name),
    InModuleWith(Name),
    DeclaredOnlyWith(Name),
    NotDeclaredAsModule(Name),
    /// The name is that of the architecture.
    NotOnArchitecture(Name),
    BuildErrorWithout(Option<Name>),
    Restricted(ExportRestriction),
}

pub(crate) struct RootCause {
    /// The symbol that builds the failing code. `None` for code that is always built.
    pub(crate) owner: Option<SymbolId>,
    /// A symbol that would provide the identifier.
    pub(crate) missing_symbol: Option<SymbolId>,
    pub(crate) error_reason: ErrorReason,
    pub(crate) notes: Vec<Note>,
    /// True where the error occurs, and `owner` is enabled.
    pub(crate) condition: Bit,
}

/// A line for the owner's Kconfig entry.
struct KconfigFix {
    line: String,
    /// True in the configurations that remain with the line.
    allowed: Bit,
}

/// The lines that declare or define a name, and their presence conditions.
#[derive(Default)]
struct Provenance {
    conditions: Vec<Condition>,
    notes: Vec<Note>,
}

impl Provenance {
    fn add_note(&mut self, location: Location, text: String) {
        if !self.notes.iter().any(|note| note.location == Some(location)) {
            self.notes.push(Note { location: Some(location), text, symbols: Vec::new() });
        }
    }
}

/// Explains build errors on the model of one architecture.
pub(crate) struct CauseFinder<'a> {
    project: &'a Project,
    architecture: ArchitectureId,
    pub(crate) model: Model<'a>,
    as_module: Bit,
}

impl<'a> CauseFinder<'a> {
    pub(crate) fn new(project: &'a Project, architecture: ArchitectureId) -> CauseFinder<'a> {
        let mut model = Model::new(&project.kconfig.specs[architecture]);
        CauseFinder {
            project,
            architecture,
            as_module: model.translate_atom(Atom::AsModule),
            model,
        }
    }

    fn is_possible(&mut self, first: Bit, second: Bit) -> bool {
        self.model.is_possible(&[first, second], Stance::Ordinary)
    }

    /// `scope_bit` restricts the result's condition to the values of `ARCH` that the user selected.
    pub(crate) fn find_root_cause(&mut self, error: &BuildError, scope_bit: Bit) -> RootCause {
        let fails =
            encode_error_condition(&mut self.model, self.project, error.unit, &error.condition);
        let fails = self.model.circuit.and(fails, scope_bit);
        let mut missing_symbol = None;
        let (error_reason, notes) = if error.is_removed() {
            self.explain_removal(error)
        } else {
            let provenance = self.collect_provenance(error);
            if error.kind != BuildErrorKind::RejectedImport {
                missing_symbol = self.find_missing_symbol(error, fails, &provenance.conditions);
            }
            (self.find_error_reason(error, fails, missing_symbol, &provenance), provenance.notes)
        };
        let owner = self.find_owner(error, fails, missing_symbol);
        let is_enabled = owner.map_or(Bit::TRUE, |id| self.model.level(id).on);
        let condition = self.model.circuit.and(fails, is_enabled);
        RootCause { owner, missing_symbol, error_reason, notes, condition }
    }

    /// Returns a symbol of `conditions` that excludes `fails` if it is enabled.
    fn find_missing_symbol(
        &mut self,
        error: &BuildError,
        fails: Bit,
        conditions: &[Condition],
    ) -> Option<SymbolId> {
        let mut candidates = self.list_symbols(conditions);
        candidates.retain(|&id| {
            let level = self.model.level(id);
            // A module can link to a module.
            let accepts_module =
                if error.kind == BuildErrorKind::Unresolved { self.as_module } else { Bit::FALSE };
            let is_module_enough = self.model.circuit.and(level.on, accepts_module);
            let is_sufficient = self.model.circuit.or(level.yes, is_module_enough);
            !self.is_possible(fails, is_sufficient) && self.is_possible(is_sufficient, Bit::TRUE)
        });
        // Of two sufficient symbols, the one that the other implies is the weaker requirement.
        candidates.into_iter().reduce(|best, other| {
            let best_value = self.model.level(best).on;
            let other_value = self.model.level(other).on;
            if self.is_strictly_stronger(best_value, other_value) { other } else { best }
        })
    }

    fn is_strictly_stronger(&mut self, first: Bit, second: Bit) -> bool {
        !self.is_possible(first, !second) && self.is_possible(second, !first)
    }

    fn find_error_reason(
        &mut self,
        error: &BuildError,
        fails: Bit,
        missing_symbol: Option<SymbolId>,
        provenance: &Provenance,
    ) -> ErrorReason {
        let spec = self.model.spec;
        let is_unresolved = error.kind == BuildErrorKind::Unresolved;
        if let ErrorDetail::Restriction(restriction) = error.detail {
            return ErrorReason::Restricted(restriction);
        }
        if error.kind == BuildErrorKind::FailedAssertion {
            return ErrorReason::BuildErrorWithout(missing_symbol.map(|id| spec.symbols[id].name));
        }
        if let Some(id) = missing_symbol {
            let name = spec.symbols[id].name;
            let is_enabled = self.model.level(id).on;
            return match (is_unresolved, self.is_possible(fails, !is_enabled)) {
                (true, true) => ErrorReason::DefinedOnlyWith(name),
                (true, false) => ErrorReason::InModuleWith(name),
                (false, true) => ErrorReason::DeclaredOnlyWith(name),
                (false, false) => ErrorReason::NotDeclaredAsModule(name),
            };
        }
        if provenance.conditions.is_empty() {
            return ErrorReason::NotOnArchitecture(spec.architecture.name);
        }
        if !is_unresolved {
            return ErrorReason::DeclarationConfiguredOut;
        }
        let is_defined = self.encode_any_definition(error);
        if self.is_possible(fails, !is_defined) {
            ErrorReason::DefinitionConfiguredOut
        } else if self.is_possible(fails, self.as_module) {
            ErrorReason::NotExported
        } else {
            ErrorReason::DefinitionInModule
        }
    }

    /// Returns the definitions and exports of the name of `error`, on any architecture.
    fn list_global_entries(&self, error: &BuildError) -> Vec<(FileId, IndexEntry)> {
        let entries = self.project.index().find_entries(error.name);
        entries
            .filter(|(_, entry)| matches!(entry.kind, ItemKind::Global | ItemKind::Export))
            .collect()
    }

    fn is_on_architecture(&self, file: FileId) -> bool {
        self.project.get_file_architectures(file).users.contains(self.architecture)
    }

    /// Returns a bit that is true where the image or any module may define the name of `error`.
    fn encode_any_definition(&mut self, error: &BuildError) -> Bit {
        let mut is_defined = Bit::FALSE;
        for (file, entry) in self.list_global_entries(error) {
            let line_condition =
                self.project.get_cached_branches(file).get_line_condition(entry.line);
            for link in self.project.find_link_targets(file) {
                let condition = link.presence_condition.and(&line_condition);
                let may_hold =
                    self.model.may_hold(&condition, Bit::constant(link.module.is_some()));
                is_defined = self.model.circuit.or(is_defined, may_hold);
            }
        }
        is_defined
    }

    fn collect_provenance(&self, error: &BuildError) -> Provenance {
        let project = self.project;
        let identifier = error.identifier;
        let mut provenance = Provenance::default();
        for &location in error.get_related_lines() {
            if let Some(file) =
                project.tree.find_file(&location.path).filter(|&file| self.is_on_architecture(file))
            {
                provenance.add_note(location, format!("{identifier} is declared here"));
                self.add_line_condition(file, location.line, &mut provenance);
            }
        }
        let is_link_error = error.kind.is_link_error();
        let mut entries = if is_link_error {
            self.list_global_entries(error)
        } else {
            error.declarations.clone()
        };
        let other_entry = entries.first().copied();
        entries.retain(|&(file, _)| self.is_on_architecture(file));
        if entries.is_empty()
            && let Some((file, entry)) = other_entry
        {
            let location = Location { path: project.path(file), line: entry.line };
            provenance.add_note(location, format!("another architecture has {identifier}"));
        }
        for (file, entry) in entries {
            let path = project.path(file);
            let verb = match entry.kind {
                ItemKind::Export => "exported",
                ItemKind::Declaration => "declared",
                _ => "defined",
            };
            let source = &project.analyze_file(file).source;
            let line = source
                .find_item(&entry)
                .map_or(entry.line, |item| source.get_token_line(source.items[item].name_token));
            provenance.add_note(Location { path, line }, format!("{identifier} is {verb} here"));
            if error.kind == BuildErrorKind::RejectedImport {
                continue;
            }
            let links = if is_link_error { project.find_link_targets(file) } else { Vec::new() };
            provenance.conditions.extend(links.iter().map(|link| link.presence_condition.clone()));
            provenance.conditions.push(project.compute_include_condition(file, self.architecture));
            self.add_line_condition(file, entry.line, &mut provenance);
            for location in links.iter().filter_map(|link| link.location) {
                provenance.add_note(location, format!("{} is built here", path::file_name(&path)));
            }
        }
        provenance
    }

    fn add_line_condition(&self, file: FileId, line: u32, provenance: &mut Provenance) {
        let tree = self.project.get_cached_branches(file);
        let branch = tree.find_branch_at_line(line).map(|index| &tree.branches[index]);
        if let Some(branch) = branch.filter(|branch| !branch.is_deliberate) {
            let location = Location { path: self.project.path(file), line: branch.line };
            provenance.add_note(location, "inside this `#if`".into());
        }
        provenance.conditions.push(tree.get_line_condition(line));
    }

    fn explain_removal(&self, error: &BuildError) -> (ErrorReason, Vec<Note>) {
        let is_relevant = |item: &&NamedItem| {
            error.kind != BuildErrorKind::Unresolved || item.kind == ItemKind::Global
        };
        let items =
            Vec::from_iter(self.project.removed_items(error.name).iter().filter(is_relevant));
        let is_unlinked =
            |path: Name| self.project.removals().is_some_and(|removals| removals.is_unlinked(path));
        let error_reason = if items.iter().all(|item| is_unlinked(item.location.path)) {
            ErrorReason::DefinitionNoLongerBuilt
        } else if items.iter().all(|item| item.kind == ItemKind::Declaration) {
            ErrorReason::DeclarationRemoved
        } else {
            ErrorReason::DefinitionRemoved
        };
        let create_note = |item: &NamedItem| {
            let NamedItem { identifier, location, kind } = *item;
            let verb = if kind == ItemKind::Declaration { "declared" } else { "defined" };
            let mut note = Note {
                location: None,
                text: format!("{identifier} was {verb} at {location}"),
                symbols: Vec::new(),
            };
            if is_unlinked(location.path) {
                note.location = Some(location);
                note.text =
                    format!("{identifier} is defined here, and no Makefile builds the file");
            }
            note
        };
        (error_reason, items.into_iter().map(create_note).collect())
    }

    /// Returns the bool and tristate symbols of `conditions`. The last is the most specific, and
    /// comes first.
    fn list_symbols(&self, conditions: &[Condition]) -> Vec<SymbolId> {
        let names = conditions
            .iter()
            .rev()
            .flat_map(|condition| condition.collect_symbols().into_iter().rev());
        let ids = names.filter_map(|name| {
            self.model.spec.id(self.project.kconfig.find_symbol_for_macro(name)?)
        });
        deduplicate(ids.filter(|&id| !self.model.holds_text(id)))
    }

    fn list_build_conditions(&self, unit: FileId) -> Vec<Condition> {
        self.project
            .find_link_targets(unit)
            .into_iter()
            .map(|link| link.presence_condition)
            .collect()
    }

    /// Returns the symbol that is defined nearest to the failing code, of those that build it.
    fn find_owner(
        &mut self,
        error: &BuildError,
        fails: Bit,
        missing_symbol: Option<SymbolId>,
    ) -> Option<SymbolId> {
        let project = self.project;
        let mut conditions = self.list_build_conditions(error.unit);
        if let Some(file) = project.tree.find_file(&error.location.path) {
            conditions
                .push(project.get_cached_branches(file).get_line_condition(error.location.line));
        }
        let mut best: Option<((usize, bool), SymbolId)> = None;
        for id in
            self.list_symbols(&conditions).into_iter().filter(|&id| Some(id) != missing_symbol)
        {
            let is_enabled = self.model.level(id).on;
            if !self.is_possible(fails, is_enabled) {
                continue;
            }
            let kconfig_path = self.model.spec.get_symbol_location(id).path;
            let shared_depth =
                path::count_common_directories(&project.path(error.unit), &kconfig_path);
            let rank = (shared_depth, !self.is_possible(fails, !is_enabled));
            // Among equals, the one that requires the others is the most specific.
            let is_better = best.is_none_or(|(best_rank, best_id)| {
                let is_best_enabled = self.model.level(best_id).on;
                rank > best_rank
                    || rank == best_rank && self.is_strictly_stronger(is_enabled, is_best_enabled)
            });
            if is_better {
                best = Some((rank, id));
            }
        }
        best.map(|(_, id)| id)
    }

    /// Returns the most idiomatic Kconfig line that excludes `failures`, and causes neither a
    /// dependency cycle nor an unmet dependency.
    pub(crate) fn suggest_kconfig_fix(
        &mut self,
        unit: FileId,
        failures: Bit,
        owner: SymbolId,
        missing_symbol: SymbolId,
    ) -> Option<String> {
        let spec = self.model.spec;
        let symbol = &spec.symbols[missing_symbol];
        let mut fixes = Vec::new();
        if !spec.depends_on(missing_symbol, owner) {
            let own = self.model.level(owner);
            let forced = self.model.translate_reverse_dependency(owner, false);
            for (text, limit) in self.list_dependency_forms(unit, owner, missing_symbol) {
                let limit = self.model.round_to_type(limit, owner);
                let is_overridden = self.model.exceeds(forced, limit);
                let allowed = !self.model.exceeds(own, limit);
                if !self.is_possible(is_overridden, Bit::TRUE) && self.is_possible(own.on, allowed)
                {
                    fixes.push(KconfigFix { line: format!("depends on {text}"), allowed });
                }
            }
        }
        if let Some(allowed) = self.encode_select(owner, missing_symbol) {
            let is_library = !spec.has_attribute(missing_symbol, &Attribute::Prompt)
                || symbol.selects.len() > spec.count_dependents(missing_symbol);
            let optional_count = fixes.iter().filter(|fix| fix.line.contains('!')).count();
            let index = if is_library { optional_count } else { fixes.len() };
            fixes.insert(index, KconfigFix { line: format!("select {}", symbol.name), allowed });
        }
        fixes.into_iter().find(|fix| !self.is_possible(failures, fix.allowed)).map(|fix| fix.line)
    }

    /// Returns the expressions by which `owner` can depend on `missing_symbol`, weakest first, with
    /// their values.
    fn list_dependency_forms(
        &mut self,
        unit: FileId,
        owner: SymbolId,
        missing_symbol: SymbolId,
    ) -> Vec<(String, TristateBits)> {
        let spec = self.model.spec;
        let name = spec.symbols[missing_symbol].name;
        let required = self.model.level(missing_symbol);
        let is_not_module = self.model.circuit.or(required.yes, !required.on);
        let mut forms = vec![
            (format!("{name} || !{name}"), TristateBits { on: Bit::TRUE, yes: is_not_module }),
            (name.to_string(), required),
        ];
        // A bool inside a module needs the name as the module does.
        let build_symbols = self.list_symbols(&self.list_build_conditions(unit));
        let parent =
            build_symbols.into_iter().find(|&id| spec.symbols[id].kind == Some(Type::Tristate));
        if let Some(parent) = parent.filter(|&parent| parent != owner && parent != missing_symbol) {
            let level = self.model.level(parent);
            let is_sufficient = !self.model.exceeds(level, required);
            forms.push((
                format!("{name}=y || {name}={}", spec.symbols[parent].name),
                TristateBits::boolean(is_sufficient),
            ));
        }
        forms.push((format!("{name}=y"), TristateBits::boolean(required.yes)));
        forms
    }

    /// Returns the configurations that remain if `owner` selects `target`, or `None` if that
    /// `select` would be unsound.
    fn encode_select(&mut self, owner: SymbolId, target: SymbolId) -> Option<Bit> {
        let spec = self.model.spec;
        let own = self.model.level(owner);
        let forced = self.model.round_to_type(own, target);
        let dependency = self.model.translate_direct_dependency(target);
        let limit = self.model.round_to_type(dependency, target);
        let is_unmet = self.model.exceeds(forced, limit);
        let is_sound = spec.symbols[target].choice.is_none()
            && !spec.depends_on(owner, target)
            && !self.is_possible(is_unmet, Bit::TRUE);
        let value = self.model.level(target);
        is_sound.then(|| !self.model.exceeds(forced, value))
    }
}
