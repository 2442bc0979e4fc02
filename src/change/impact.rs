//! Change-impact analysis: the symbols and files that a change can affect. Everything else has the
//! same findings in both trees, and is not analyzed again.

use super::dependent_symbols::DependentSymbols;
use super::kconfig_diff::KconfigDiff;
use super::tree_diff::TreeDiff;
use crate::base::{
    Atom, Condition, ConditionNode, FileId, Map, Name, ParallelIndices, Set, ensure_stack, path,
};
use crate::cpp::{ConfigReference, DirectiveKind, Scan, Usage};
use crate::kconfig::Kconfig;
use crate::project::Project;
use crate::tree::ImpactSet;
use rayon::prelude::*;
use std::sync::Arc;

/// So many implying options still mean less code than the users of one influenced library.
const FEW_IMPLYING: usize = 200;

/// Returns the impact of `edit`, or `None` if it may affect anything.
#[tracing::instrument(skip_all)]
pub(crate) fn compute_impact(
    [before, after]: [&Project; 2],
    edit: &TreeDiff,
    with_units: bool,
) -> Option<ImpactSet> {
    if with_units {
        after.record_removals(before);
    }
    let is_whole = |project: &Project| project.kconfig.diagnostics.is_empty();
    let architectures = |project: &Project| {
        Vec::from_iter(project.tree.dialect.architectures.iter().map(|arch| arch.name))
    };
    let has_same_kconfig = Arc::ptr_eq(&before.kconfig, &after.kconfig);
    if architectures(before) != architectures(after)
        || !(has_same_kconfig || is_whole(before) && is_whole(after))
    {
        return None;
    }
    let influence = match has_same_kconfig {
        true => KconfigDiff::default(),
        false => after.kconfig.diff_symbols(&before.kconfig),
    };
    let mut focus = ImpactSet {
        added_or_removed_symbols: influence.added_or_removed.clone(),
        has_kconfig_changes: !has_same_kconfig,
        has_makefile_changes: !Arc::ptr_eq(&before.kbuild, &after.kbuild)
            || edit.files.iter().any(|file| file.contains("Makefile")),
        files: edit.files.iter().copied().collect(),
        named_symbols: super::named_symbols::find_named_symbols([before, after], edit),
        units: None,
        symbols: influence.edited.union(&influence.influenced).copied().collect(),
    };
    let is_local = |file: &Name| {
        let scan = |project: &Project| {
            project.tree.find_file(file).map(|id| outward(&project.scans[id], project))
        };
        scan(before) == scan(after)
    };
    let has_other_flags = || {
        !before.kbuild.makefiles.iter().map(|makefile| &makefile.flags).eq(after
            .kbuild
            .makefiles
            .iter()
            .map(|makefile| &makefile.flags))
    };
    let are_local = edit.files.iter().all(is_local);
    let is_rebuilt = focus.has_kconfig_changes || focus.has_makefile_changes || !are_local;
    let may_be_tampered_otherwise =
        !are_local
            || focus.has_makefile_changes
                && (has_other_flags()
                    || edit.files.iter().any(|file| {
                        after.kbuild.makefiles.iter().any(|makefile| {
                            !makefile.flags.is_empty() && makefile.files.contains(file)
                        })
                    }));
    let files = || {
        let (old, new) = rayon::join(
            || before.collect_declared_identifiers(),
            || after.collect_declared_identifiers(),
        );
        let redeclared = old.symmetric_difference(&new).copied().collect();
        ProjectDiff {
            redeclared,
            may_be_tampered_otherwise,
            ..ProjectDiff::new([before, after], &focus)
        }
        .find_affected_files()
    };
    let units = || {
        let implying = fewest([before, after], &influence);
        let is_unaffected = super::affected_architectures::find_unaffected_architectures(
            [before, after],
            edit,
            &influence.edited_on,
        );
        super::dependent_units::find_dependent_units(
            [before, after],
            edit,
            implying,
            is_rebuilt,
            &is_unaffected,
        )
    };
    let (files, units) = rayon::join(|| is_rebuilt.then(files), || with_units.then(units));
    focus.files.extend(files.into_iter().flatten());
    focus.units = units.flatten();
    for project in [before, after] {
        add_included_sources(project, &mut focus.files);
    }
    Some(focus)
}

/// The options to start from for the link rules. Those that an edit influences leave nothing out,
/// but they are often most of the tree. Those that imply an edited one then stand in for them.
fn fewest(projects: [&Project; 2], influence: &KconfigDiff) -> DependentSymbols {
    let influenced = &influence.influenced;
    let of_influenced =
        || DependentSymbols { symbols: influenced.clone(), promptless_symbols: influenced.clone() };
    if !influence.has_transitive_effect() {
        return of_influenced();
    }
    let implying = Kconfig::from_kconfig_diff(projects.map(|project| &*project.kconfig), influence);
    match implying.promptless_symbols.len() <= (influenced.len() / 2).max(FEW_IMPLYING) {
        true => implying,
        false => of_influenced(),
    }
}

/// All that other files can see of a file: its includes and its changes to options' macros, in
/// their order, and the names that it declares.
fn outward(scan: &Scan, project: &Project) -> Vec<(Name, u8)> {
    let includes = scan
        .includes
        .iter()
        .map(|include| (include.line, include.name, u8::from(include.is_quoted)));
    let changes = scan
        .list_macro_changes(project.tree.dialect.prefix)
        .map(|(name, change, line)| (line, name, 2 + u8::from(change.may_define)));
    let declared =
        scan.references.iter().filter(|m| m.usage == Usage::Declared).map(|m| (m.line, m.name, 4));
    let mut all: Vec<_> = includes.chain(changes).chain(declared).collect();
    all.sort();
    all.into_iter().map(|(_, name, kind)| (name, kind)).collect()
}

/// A source file that another includes is built whenever that one is.
fn add_included_sources(project: &Project, files: &mut Set<Name>) {
    let ids = files.iter().filter_map(|file| project.tree.find_file(file)).collect();
    let included = project.find_transitive_includes(ids, |include| !include.name.ends_with(".h"));
    files.extend(included.into_iter().map(|file| project.path(file)));
}

pub(crate) struct ProjectDiff<'a> {
    projects: [&'a Project; 2],
    focus: &'a ImpactSet,
    /// Its options as text, so that no name need be interned to be looked up.
    influenced: Set<&'static str>,
    /// Names that code declares or defines in only one of the trees.
    redeclared: Set<Name>,
    /// Whether a file may see other `#define`s or flags for an option, which is slow to find out.
    may_be_tampered_otherwise: bool,
}

/// For shared conditions: a digest that ignores line numbers, and whether an influenced option is named.
pub(crate) type ConditionDigestCache = Map<usize, (u128, bool)>;

impl<'a> ProjectDiff<'a> {
    pub(crate) fn new(projects: [&'a Project; 2], focus: &'a ImpactSet) -> Self {
        let influenced = focus.symbols.iter().map(Name::as_str).collect();
        ProjectDiff {
            projects,
            focus,
            influenced,
            redeclared: Set::default(),
            may_be_tampered_otherwise: false,
        }
    }

    /// The files that both trees have, and build or read otherwise.
    pub(crate) fn find_affected_files(&self) -> Vec<Name> {
        let [before, after] = self.projects;
        let differs = |summaries: &mut ConditionDigestCache, (new, file): (FileId, &Name)| {
            let is_in_place = before.tree.files().get(new) == Some(file);
            let old = if is_in_place { Some(new) } else { before.tree.find_file(file) };
            let old = old.filter(|_| path::is_c_source(file))?;
            (self.compare_build_conditions([old, new], summaries) != (false, false)
                || self.is_read_otherwise([old, new]))
            .then_some(*file)
        };
        after
            .tree
            .files()
            .par_iter_enumerated()
            .with_min_len(2048)
            .map_init(ConditionDigestCache::default, differs)
            .flatten()
            .collect()
    }

    /// Whether the Makefiles say something else of a file, and whether they name an influenced option.
    pub(crate) fn compare_build_conditions(
        &self,
        ids: [FileId; 2],
        summaries: &mut ConditionDigestCache,
    ) -> (bool, bool) {
        let [before, after] = self.projects;
        if Arc::ptr_eq(&before.kbuild, &after.kbuild) && self.focus.symbols.is_empty() {
            return (false, false);
        }
        if Arc::ptr_eq(&before.kbuild, &after.kbuild) {
            return (
                false,
                after.kbuild.variants[ids[1]]
                    .iter()
                    .any(|way| self.digest_condition(&way.presence_condition, summaries).1),
            );
        }
        let [old, new] = [0, 1].map(|side| {
            let ways = self.projects[side].kbuild.variants[ids[side]].iter();
            Vec::from_iter(ways.map(|way| {
                (
                    way.linkage,
                    way.link_target,
                    way.location.path,
                    self.digest_condition(&way.presence_condition, summaries),
                )
            }))
        });
        (old != new, new.iter().any(|(.., (_, is_influenced))| *is_influenced))
    }

    pub(crate) fn digest_condition(
        &self,
        condition: &Condition,
        summaries: &mut ConditionDigestCache,
    ) -> (u128, bool) {
        let identity = condition.shared_identity();
        let (content, is_influenced) =
            match (identity.and_then(|identity| summaries.get(&identity)), condition.node()) {
                (Some(&known), _) => known,
                (_, None) => (0, false),
                (_, Some(ConditionNode::At(_, inner))) => {
                    ensure_stack(|| self.digest_condition(inner, summaries))
                }
                (
                    _,
                    Some(ConditionNode::Atom(
                        Atom::Opaque(unknown)
                        | Atom::Macro(unknown)
                        | Atom::AssumedFalse(unknown)
                        | Atom::MacroCompare(unknown, ..),
                    )),
                ) => (unknown.name.precomputed_hash().into(), false),
                (_, Some(ConditionNode::Atom(atom))) => (
                    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, atom).into(),
                    atom.symbol_name().is_some_and(|name| self.is_influenced_option(&name)),
                ),
                (_, Some(ConditionNode::And(a, b))) => {
                    let [a, b] =
                        [a, b].map(|side| ensure_stack(|| self.digest_condition(side, summaries)));
                    (
                        xxhash_rust::xxh3::xxh3_128(
                            [a.0, b.0].map(u128::to_le_bytes).as_flattened(),
                        ),
                        a.1 || b.1,
                    )
                }
            };
        summaries.extend(identity.map(|identity| (identity, (content, is_influenced))));
        (if condition.is_negated() { !content } else { content }, is_influenced)
    }

    fn is_influenced_option(&self, name: &str) -> bool {
        let (options, names) =
            (&self.focus.symbols, [name].into_iter().chain(name.strip_suffix("_MODULE")));
        !options.is_empty() && names.into_iter().any(|name| self.influenced.contains(name))
    }

    pub(crate) fn is_influenced(&self, macro_name: Name) -> bool {
        macro_name
            .strip_prefix(self.projects[1].tree.dialect.prefix)
            .is_some_and(|name| self.is_influenced_option(name))
    }

    /// Whether an unchanged file's tests and names mean something else.
    fn is_read_otherwise(&self, ids: [FileId; 2]) -> bool {
        let [before, after] = self.projects;
        let scan = &after.scans[ids[1]];
        let is_source = !after.path(ids[1]).ends_with(".h");
        if !is_source && scan.directives.is_empty() && scan.references.is_empty() {
            return false;
        }
        let mut names: Vec<Name> = scan.references.iter().map(|mention| mention.name).collect();
        for directive in &scan.directives {
            if let DirectiveKind::If(Some(test)) | DirectiveKind::Elif(Some(test)) = &directive.kind
            {
                test.visit_names(&mut |name| names.push(name));
            }
        }
        let differs = |&name: &Name| {
            let Some(option) = name.as_str().strip_prefix(after.tree.dialect.prefix) else {
                return false;
            };
            self.is_influenced_option(option)
                || self.redeclared.contains(&name)
                || before.overrides.is_defined_anywhere(name)
                    != after.overrides.is_defined_anywhere(name)
                || self.may_be_tampered_otherwise
                    && before.find_macro_override(ids[0], name)
                        != after.find_macro_override(ids[1], name)
        };
        // Such a name counts if it looks misspelt, and that depends on all the others.
        let is_guessed = |mention: &ConfigReference| {
            let option = || mention.name[after.tree.dialect.prefix.len()..].into();
            mention.usage == Usage::MacroArgument
                && after.kconfig.find_symbol_for_macro(option()).is_none()
        };
        before.get_compile_contexts(ids[0]) != after.get_compile_contexts(ids[1])
            || !self.focus.added_or_removed_symbols.is_empty()
                && scan.references.iter().any(is_guessed)
            || names.iter().any(differs)
    }
}
