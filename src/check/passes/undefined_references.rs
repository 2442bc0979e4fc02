//! Finds the references to undefined symbols in C code, Kconfig files, Makefiles and defconfigs.

use super::blocks::BlockAnalysis;
use crate::base::{
    ArchitectureId, Atom, Condition, FileId, IndexVec, Location, Map, Name, NodeId, Set,
    deduplicate, path,
};
use crate::check::CheckContext;
use crate::cpp::{DirectiveKind, Usage};
use crate::finding::{BlockDefect, BranchLines, Claim};
use crate::kconfig::Spec;
use crate::kconfig::ast::{Attribute, Entry, Expr, Property, Term, Type};
use crate::kconfig::dotconfig::Answers;
use crate::model::Stance;
use crate::project::Project;
use crate::tree::TemplateLanguage;
use rayon::prelude::*;

#[derive(Clone)]
pub(crate) struct UndefinedReference {
    /// The symbol's name, without the prefix.
    pub(crate) name: Name,
    pub(crate) location: Location,
    pub(crate) architectures: Vec<ArchitectureId>,
    /// `None` if `conf` is to confirm that the symbol is undefined.
    pub(crate) claim: Option<Claim>,
}

/// A reference to an undefined symbol in a source file.
struct CodeReference {
    name: Name,
    location: Location,
    file: FileId,
    /// The line of the conditional's `#if` for a reference in a directive, and else its own line.
    opening_line: u32,
    presence_condition: Condition,
    enclosing_condition: Condition,
}

/// Which configurations of one architecture compile a reference.
#[derive(Clone, Copy, PartialEq)]
enum ReferenceReachability {
    Never,
    /// Only configurations that are broken or not selected, which produce no finding.
    OutsideOrdinaryBuilds,
    InOrdinaryBuild,
}

fn is_undefined(project: &Project, name: Name) -> bool {
    let dialect = &project.tree.dialect;
    dialect.list_phase_names(name).all(|name| project.kconfig.find_symbol_for_macro(name).is_none())
        && !dialect.off_on_purpose.contains(&name)
        && !project.kconfig.may_be_unread(name)
}

/// Returns the architecture whose directory contains `file`, or else all architectures.
pub(super) fn list_architectures(project: &Project, file: &str) -> Vec<ArchitectureId> {
    let dialect = &project.tree.dialect;
    match dialect.find_file_architecture(file) {
        Some(owner) => vec![owner],
        None => dialect.architectures.indices().collect(),
    }
}

/// Returns the macros that `file` tests or uses as configuration macros, with their line numbers.
/// `declared_names` contains the identifiers with the prefix that the C code declares itself.
fn list_config_macros(
    context: &CheckContext,
    file: FileId,
    declared_names: &Set<Name>,
) -> Vec<(Name, u32)> {
    let project = context.project;
    let scan = &project.scans[file];
    let mut macros = Vec::new();
    for directive in &scan.directives {
        if let DirectiveKind::If(Some(test)) | DirectiveKind::Elif(Some(test)) = &directive.kind {
            test.visit_names(&mut |name| macros.push((name, directive.line)));
        }
    }
    // A name with one word after the prefix is as likely to be a register as a symbol.
    let looks_misspelled = |name: Name| {
        let symbol_name = &name[project.tree.dialect.prefix.len()..];
        project.kconfig.find_symbol_for_macro(symbol_name.into()).is_none()
            && name.matches('_').count() > 1
            && context.spelling_suggester().find_likely_symbol(symbol_name, "").is_some()
    };
    let is_macro_parameter = |name: Name| {
        let mut references = scan.references.iter();
        declared_names.contains(&name)
            && references.any(|other| other.name == name && other.usage == Usage::Declared)
    };
    for reference in &scan.references {
        let name = reference.name;
        let is_config_macro = match reference.usage {
            Usage::IsEnabledArgument => !is_macro_parameter(name),
            Usage::Used => !declared_names.contains(&name),
            Usage::MacroArgument => !declared_names.contains(&name) && looks_misspelled(name),
            Usage::Declared | Usage::CommentedOutDefine => false,
        };
        if is_config_macro {
            macros.push((name, reference.line));
        }
    }
    macros
}

fn collect_code_references(
    context: &CheckContext,
    analysis: &BlockAnalysis,
    declared_names: &Set<Name>,
) -> Vec<CodeReference> {
    let project = context.project;
    let file = analysis.file;
    let branches = &analysis.branch_tree.branches;
    let locally_defined = project.collect_local_macros(file);
    let mut references = Vec::new();
    for (macro_name, line) in list_config_macros(context, file, declared_names) {
        let Some(name) = macro_name.strip_prefix(project.tree.dialect.prefix).map(Name::from)
        else {
            continue;
        };
        if !is_undefined(project, name)
            || project.overrides.is_defined_anywhere(macro_name)
            || locally_defined.contains(&macro_name)
        {
            continue;
        }
        let branch_index = analysis.branch_tree.find_branch_at_line(line);
        // The branch whose directive contains the reference.
        let tested_branch =
            branch_index.map(|index| &branches[index]).filter(|branch| branch.line == line);
        let enclosing_condition = analysis
            .branch_tree
            .get_branch_condition(tested_branch.map_or(branch_index, |branch| branch.parent));
        // Code under `#if 0` is intentionally disabled, and an enclosing test of the same symbol
        // has its own finding.
        let is_exempt = enclosing_condition.is_false()
            || enclosing_condition.collect_symbols().contains(&name)
            || tested_branch.is_some_and(|branch| branch.is_deliberate);
        if analysis.is_built && !is_exempt {
            references.push(CodeReference {
                name,
                location: Location { path: project.path(file), line },
                file,
                opening_line: tested_branch
                    .map_or(line, |branch| branches[branch.first_branch].line),
                presence_condition: analysis.presence_condition.clone(),
                enclosing_condition,
            });
        }
    }
    references
}

/// Returns the reachability of each of `references` on `architecture`.
fn compute_reachability(
    context: &CheckContext,
    architecture: ArchitectureId,
    references: &[CodeReference],
) -> Vec<ReferenceReachability> {
    let mut model = context.lock_model(architecture);
    let scope_bit = context.scope.translate_architectures(&mut model);
    let classify_reference = |reference: &CodeReference| {
        let presence = model.bit(&reference.presence_condition);
        let enclosing = model.bit(&reference.enclosing_condition);
        let solve = || {
            if !model.is_possible(&[presence, enclosing], Stance::AllowBroken) {
                ReferenceReachability::Never
            } else if model.is_possible(&[presence, enclosing, scope_bit], Stance::Ordinary) {
                ReferenceReachability::InOrdinaryBuild
            } else {
                ReferenceReachability::OutsideOrdinaryBuilds
            }
        };
        // A query that exceeds the solver limit must not produce a finding.
        context
            .try_solve(reference.location, solve)
            .unwrap_or(ReferenceReachability::OutsideOrdinaryBuilds)
    };
    references.iter().map(classify_reference).collect()
}

impl CodeReference {
    fn to_claim(&self) -> Claim {
        let line = self.location.line;
        Claim::Branch {
            file: self.file,
            lines: BranchLines { opening: self.opening_line, directive_end: line, closing: line },
            defect: BlockDefect::Undefined(self.name),
            enclosing_condition: self.enclosing_condition.clone(),
            target_condition: Condition::from(Atom::Defined(self.name)),
        }
    }
}

pub(crate) fn find_in_code(
    context: &CheckContext,
    analyses: &[BlockAnalysis],
) -> Vec<UndefinedReference> {
    let project = context.project;
    let declared_names = project.collect_declared_identifiers();
    let references: Vec<CodeReference> = analyses
        .par_iter()
        .flat_map_iter(|analysis| collect_code_references(context, analysis, &declared_names))
        .collect();
    if references.is_empty() {
        return Vec::new();
    }
    let specs = &project.kconfig.specs;
    let reachability: IndexVec<ArchitectureId, Vec<ReferenceReachability>> = specs
        .par_indices()
        .with_max_len(1)
        .map(|architecture| compute_reachability(context, architecture, &references))
        .collect::<Vec<_>>()
        .into();
    let convert_reference = |(index, reference): (usize, &CodeReference)| {
        let is_dead_code =
            specs.indices().all(|id| reachability[id][index] == ReferenceReachability::Never);
        let architectures = if is_dead_code {
            project.list_architectures(reference.file)
        } else {
            specs
                .indices()
                .filter(|&id| reachability[id][index] == ReferenceReachability::InOrdinaryBuild)
                .collect()
        };
        UndefinedReference {
            name: reference.name,
            location: reference.location,
            architectures,
            claim: (!is_dead_code).then(|| reference.to_claim()),
        }
    };
    references.iter().enumerate().map(convert_reference).collect()
}

pub(crate) fn find_in_kconfig(context: &CheckContext) -> Vec<UndefinedReference> {
    if !context.scope.may_differ(|impact| impact.has_kconfig_changes) {
        return Vec::new();
    }
    let project = context.project;
    // Most entries are shared by all architectures and refer only to defined symbols, so those of
    // the first architecture are tested once.
    let shared_entries = project.kconfig.specs[0].nodes.iter().map(|node| &*node.entry);
    let resolved_entries: Set<usize> = shared_entries
        .filter(|entry| has_only_defined_symbols(project, entry))
        .map(get_entry_address)
        .collect();
    let references_by_spec: Vec<_> = project
        .kconfig
        .specs
        .par_iter_enumerated()
        .map(|(architecture, spec)| (architecture, find_in_spec(project, spec, &resolved_entries)))
        .collect();
    let mut architectures_by_reference: Map<(Location, Name), Vec<ArchitectureId>> = Map::default();
    for (architecture, references) in references_by_spec {
        for reference in references {
            architectures_by_reference.entry(reference).or_default().push(architecture);
        }
    }
    let mut references = Vec::new();
    for ((location, name), architectures) in architectures_by_reference {
        let architectures = deduplicate(architectures);
        references.push(UndefinedReference { name, location, architectures, claim: None });
    }
    references.sort_by_key(|reference| (reference.location, reference.name));
    references
}

fn get_entry_address(entry: &Entry) -> usize {
    std::ptr::from_ref(entry).addr()
}

fn has_only_defined_symbols(project: &Project, entry: &Entry) -> bool {
    let mut are_all_defined = true;
    for property in &entry.properties {
        property.visit_terms(&mut |term: Term| {
            are_all_defined &= term
                .as_symbol()
                .is_none_or(|name| project.kconfig.definitions().contains_key(&name));
        });
    }
    are_all_defined
}

/// Returns the undefined references in `spec`. Skips the entries whose address is in
/// `resolved_entries`.
fn find_in_spec(
    project: &Project,
    spec: &Spec,
    resolved_entries: &Set<usize>,
) -> Vec<(Location, Name)> {
    let mut references = Vec::new();
    for (node_id, node) in spec.nodes.iter_enumerated() {
        let entry = &*node.entry;
        if resolved_entries.contains(&get_entry_address(entry)) {
            continue;
        }
        for property in &entry.properties {
            property.visit_terms(&mut |term| {
                if let Some(name) = term.as_symbol()
                    && spec.id(name).is_none()
                    && is_undefined(project, name)
                    && !is_literal(spec, entry, property, term)
                    && !is_intentionally_disabled(spec, node_id)
                {
                    references.push((entry.get_property_location(property), name));
                }
            });
        }
    }
    references
}

/// Returns whether the unquoted `term` is a literal, as in `default utf8` or
/// `depends on NAME = vexpress`.
fn is_literal(spec: &Spec, entry: &Entry, property: &Property, term: Term) -> bool {
    let get_type = |name: Name| spec.find_symbol(name).and_then(|symbol| symbol.kind);
    let word = term.to_string();
    let looks_like_symbol = word.contains('_') && !word.contains(|c: char| c.is_ascii_lowercase());
    let mut is_compared_with_scalar = false;
    let expression = match &property.attribute {
        Attribute::Depends(expr) | Attribute::Default(expr) | Attribute::VisibleIf(expr) => {
            Some(expr)
        }
        _ => None,
    };
    let mut pending: Vec<&Expr> = expression.into_iter().chain(&property.condition).collect();
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Compare(Term::Word(left), _, right) => {
                is_compared_with_scalar |=
                    *right == term && get_type(*left).is_some_and(Type::is_scalar)
            }
            Expr::Compare(Term::Environment(_) | Term::Probe(_), _, right) => {
                is_compared_with_scalar |= *right == term
            }
            Expr::Not(operand) => pending.push(operand),
            Expr::And(operands) | Expr::Or(operands) => pending.extend(operands),
            _ => {}
        }
    }
    let is_value = property.attribute == Attribute::Default(Expr::Term(term))
        || matches!(property.attribute, Attribute::Range(..));
    match get_type(entry.name) {
        Some(Type::Hex) if is_value => word.chars().all(|c| c.is_ascii_hexdigit()),
        Some(Type::String) if is_value => !looks_like_symbol,
        _ => is_compared_with_scalar && !looks_like_symbol,
    }
}

/// Returns whether `node` depends on `n`, or on a symbol such as `BROKEN`.
fn is_intentionally_disabled(spec: &Spec, node: NodeId) -> bool {
    let is_disabling = |conjunct: &Expr| {
        let Expr::Term(term) = conjunct else { return false };
        let word = term.to_string();
        word == "n" || spec.is_intentionally_disabled(&word)
    };
    spec.list_dependencies(node)
        .any(|(_, expr, _)| expr.collect_conjuncts().into_iter().any(is_disabling))
}

pub(crate) fn find_in_makefiles(context: &CheckContext) -> Vec<UndefinedReference> {
    let project = context.project;
    let tree = &project.tree;
    if !context.scope.may_differ(|impact| {
        !impact.added_or_removed_symbols.is_empty() || impact.has_makefile_changes
    }) || tree.dialect.prefix.is_empty()
    {
        return Vec::new();
    }
    let scan_makefile = |&file: &Name| {
        let text = tree.read_text_as(TemplateLanguage::Make, &file).unwrap_or_default();
        let references = crate::kbuild::find_symbol_references(&text, tree.dialect.prefix);
        references.into_iter().map(move |reference| (file, reference))
    };
    let references: Vec<_> =
        project.list_makefiles().par_iter().flat_map_iter(scan_makefile).collect();
    let assigned_names: Set<Name> = references
        .iter()
        .filter(|(_, reference)| reference.is_assigned)
        .map(|(_, reference)| reference.name)
        .collect();
    let mut undefined_references = Vec::new();
    for (path, reference) in references {
        if !assigned_names.contains(&reference.name) && is_undefined(project, reference.name) {
            undefined_references.push(UndefinedReference {
                name: reference.name,
                location: Location { path, line: reference.line },
                architectures: list_architectures(project, &path),
                claim: None,
            });
        }
    }
    undefined_references
}

pub(crate) fn is_defconfig(file: &str) -> bool {
    let is_in_configs = file.starts_with("configs/") || file.contains("/configs/");
    path::file_name(file).ends_with("defconfig") || is_in_configs && file.ends_with(".config")
}

pub(crate) fn find_in_defconfigs(context: &CheckContext) -> Vec<UndefinedReference> {
    let CheckContext { project, scope, .. } = *context;
    let needs_check = |file: &&Name| {
        scope.may_differ(|impact| {
            !impact.added_or_removed_symbols.is_empty() || impact.files.contains(file)
        }) && is_defconfig(file)
            && !project.tree.dialect.is_foreign(file)
            && scope.has_path(file)
    };
    let defconfigs = project.tree.files().par_iter().filter(needs_check);
    defconfigs.flat_map_iter(|&path| find_in_defconfig(context, path)).collect()
}

fn find_in_defconfig(context: &CheckContext, path: Name) -> Vec<UndefinedReference> {
    let project = context.project;
    let tree = &project.tree;
    let config = Answers::parse(&tree.read(&path).unwrap_or_default(), tree.dialect.prefix);
    let may_differ = context.scope.may_differ(|impact| {
        impact.files.contains(&path)
            || config
                .settings()
                .any(|setting| impact.added_or_removed_symbols.contains(&setting.name))
    });
    if !may_differ {
        return Vec::new();
    }
    let mut references = Vec::new();
    for setting in config.settings() {
        let name = setting.name;
        if !project.kconfig.definitions().contains_key(&name) && is_undefined(project, name) {
            references.push(UndefinedReference {
                name,
                location: Location { path, line: setting.line },
                architectures: list_architectures(project, &path),
                claim: None,
            });
        }
    }
    references
}
