//! The files and blocks under some paths, as goals for sampling.

use crate::base::path::SourceKind;
use crate::base::{
    ArchitectureId, Atom, Condition, FileId, IndexVec, Location, Name, ParallelIndices, SymbolId,
    deduplicate, format_list, path,
};
use crate::logic::Bit;
use crate::model::{Model, Stance};
use crate::project::Project;
use crate::tree::Scope;
use rayon::prelude::*;

/// A file or a branch.
pub(crate) struct CoverageTarget {
    pub(crate) file: FileId,
    /// Line 0 stands for the whole file.
    pub(crate) location: Location,
    /// The condition under which the file is compiled on the sampled architecture.
    pub(crate) file_condition: Condition,
    /// The presence condition of the branch within the file.
    pub(crate) branch_condition: Condition,
    /// The index of the enclosing branch or file. `None` for a file.
    pub(crate) parent: Option<usize>,
}

/// Returns the targets in `scope`, sorted by file and line. Omits headers that test no symbol, and
/// branches that are disabled deliberately.
pub(crate) fn collect_targets(
    project: &Project,
    scope: &Scope,
    architecture: ArchitectureId,
) -> Vec<CoverageTarget> {
    let targets_by_file: Vec<_> = project
        .scans
        .par_indices()
        .map(|file| collect_file_targets(project, scope, architecture, file))
        .collect();
    let mut targets = Vec::new();
    for file_targets in targets_by_file {
        let offset = targets.len();
        for mut target in file_targets {
            target.parent = target.parent.map(|parent| offset + parent);
            targets.push(target);
        }
    }
    targets
}

/// The `parent` of each target is an index in the returned list.
fn collect_file_targets(
    project: &Project,
    scope: &Scope,
    architecture: ArchitectureId,
    file: FileId,
) -> Vec<CoverageTarget> {
    let path = project.path(file);
    if !path::is_c_source(&path) || !scope.has_path(&path) || project.is_host_program(file) {
        return Vec::new();
    }
    let branches = project.arms(file).branches;
    if SourceKind::Header.matches(&path)
        && branches.iter().all(|branch| branch.presence_condition.collect_symbols().is_empty())
    {
        return Vec::new();
    }
    let file_condition = if project.list_architectures(file).contains(&architecture) {
        project.compute_compile_condition(file, architecture)
    } else {
        Condition::FALSE
    };
    let create_target = |line, condition, parent_index| CoverageTarget {
        file,
        location: Location { path, line },
        file_condition: file_condition.clone(),
        branch_condition: condition,
        parent: parent_index,
    };
    let mut targets = vec![create_target(0, Condition::TRUE, None)];
    // For each branch, the index of its target, or of the enclosing one if it is omitted.
    let mut target_indices = Vec::new();
    for branch in &branches {
        let parent_index = branch.parent.map_or(0, |parent| target_indices[parent]);
        if branch.is_deliberate
            || branch.contains_only_error
            || branch.presence_condition.is_false()
        {
            target_indices.push(parent_index);
        } else {
            target_indices.push(targets.len());
            targets.push(create_target(
                branch.line,
                branch.presence_condition.clone(),
                Some(parent_index),
            ));
        }
    }
    targets
}

/// Encodes that `file_condition` and `branch_condition` hold, built in or as a module. If `is_must`,
/// they hold for all values of the macros that are not symbols, and otherwise for some.
pub(crate) fn encode_compiled(
    model: &mut Model,
    file_condition: &Condition,
    branch_condition: &Condition,
    is_must: bool,
) -> Bit {
    let mut encode_linkage = |as_module: Bit| {
        let [file_bit, branch_bit] = [file_condition, branch_condition].map(|condition| {
            if is_must {
                model.must_hold(condition, as_module)
            } else {
                model.may_hold(condition, as_module)
            }
        });
        model.circuit.and(file_bit, branch_bit)
    };
    let builtin = encode_linkage(Bit::FALSE);
    let module = encode_linkage(Bit::TRUE);
    model.circuit.any([builtin, module])
}

impl CoverageTarget {
    /// Encodes that the target is compiled. See [`encode_compiled`] for `is_must`.
    pub(crate) fn encode(&self, model: &mut Model, is_must: bool) -> Bit {
        encode_compiled(model, &self.file_condition, &self.branch_condition, is_must)
    }

    fn may_be_compiled(&self, model: &mut Model) -> bool {
        let bit = self.encode(model, false);
        model.is_possible(&[bit], Stance::Ordinary)
    }

    /// Returns the distinct names that `get_name` finds in the atoms of the branch condition.
    fn collect_macros(&self, get_name: impl Fn(Atom) -> Option<Name>) -> Vec<Name> {
        deduplicate(
            self.branch_condition
                .collect_literals()
                .into_iter()
                .filter_map(|(atom, _)| get_name(atom)),
        )
    }
}

/// Returns the bool and tristate symbols on which `targets` depend, in order of first occurrence.
pub(crate) fn collect_symbols(
    project: &Project,
    model: &Model,
    targets: &[CoverageTarget],
) -> Vec<SymbolId> {
    let mut names: Vec<Name> = Vec::new();
    for target in targets.iter().filter(|target| !target.file_condition.is_false()) {
        if target.parent.is_some() {
            names.extend(target.branch_condition.collect_symbols());
            continue;
        }
        names.extend(project.presence(target.file).collect_symbols());
        for reference in &project.scans[target.file].references {
            if let Some(name) = reference.name.strip_prefix(project.tree.dialect.prefix) {
                names.push(name.into());
            }
        }
    }
    let symbols = names
        .into_iter()
        .filter_map(|name| model.spec.id(project.kconfig.find_symbol_for_macro(name)?));
    deduplicate(symbols.filter(|&id| !model.holds_text(id)))
}

/// Returns, for each of `targets`, why no configuration of `architecture` with the toolchain of
/// `model` must compile it.
pub(crate) fn explain_unreachable_targets(
    project: &Project,
    model: &mut Model,
    architecture: ArchitectureId,
    targets: &[&CoverageTarget],
) -> Vec<String> {
    let specs = &project.kconfig.specs;
    let satisfiability: Vec<Vec<bool>> = specs
        .par_indices()
        .with_max_len(1)
        .map(|id| check_satisfiability(project, id, targets))
        .collect();
    let satisfiability: IndexVec<ArchitectureId, _> = IndexVec::from_vec(satisfiability);
    let mut any_toolchain_model = Model::new(model.spec);
    let explain_target = |(index, target): (usize, &&CoverageTarget)| {
        if target.may_be_compiled(model) {
            let macros = target.collect_macros(get_free_macro);
            let suffix = if macros.is_empty() {
                String::new()
            } else {
                format!(": {}", format_list(macros))
            };
            return format!("it depends on a macro that is not an option{suffix}");
        }
        if target.may_be_compiled(&mut any_toolchain_model) {
            return "it needs another toolchain, or another value of ARCH".into();
        }
        if satisfiability[architecture][index] {
            return "no source file is known to compile it under that condition".into();
        }
        let architectures = specs.indices().filter(|&id| satisfiability[id][index]);
        let names = Vec::from_iter(architectures.map(|id| specs[id].architecture.name.as_str()));
        if !names.is_empty() {
            return format!("it needs another architecture: {}", names.join(" "));
        }
        let macros = target.collect_macros(get_overridden_macro);
        if macros.is_empty() {
            "no configuration compiles it".into()
        } else {
            format!("it depends on a macro that the code itself sets: {}", format_list(macros))
        }
    };
    targets.iter().enumerate().map(explain_target).collect()
}

/// Returns whether the presence condition of each of `targets` is satisfiable on `architecture`.
fn check_satisfiability(
    project: &Project,
    architecture: ArchitectureId,
    targets: &[&CoverageTarget],
) -> Vec<bool> {
    let mut model = Model::new(&project.kconfig.specs[architecture]);
    let is_satisfiable = |target: &&CoverageTarget| {
        let bit = if project.list_architectures(target.file).contains(&architecture) {
            encode_compiled(
                &mut model,
                &project.presence(target.file),
                &target.branch_condition,
                false,
            )
        } else {
            Bit::FALSE
        };
        model.is_possible(&[bit], Stance::Ordinary)
    };
    targets.iter().map(is_satisfiable).collect()
}

/// Returns the macro of `atom` if it is not a symbol.
fn get_free_macro(atom: Atom) -> Option<Name> {
    match atom {
        Atom::Macro(variable) | Atom::MacroCompare(variable, ..) => Some(variable.name),
        _ => None,
    }
}

/// Returns the macro of `atom` if the code defines or undefines it.
fn get_overridden_macro(atom: Atom) -> Option<Name> {
    match atom {
        Atom::AssumedFalse(variable) if !variable.name.starts_with('#') => Some(variable.name),
        _ => None,
    }
}
