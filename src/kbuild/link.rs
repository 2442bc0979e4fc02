//! Combines the evaluated Makefiles, by propagating directory conditions from the root.

use super::bdd::Bdd;
use super::context::EvalContext;
use super::makefile::Makefile;
use super::missing::{RuleIndex, RuleSearch};
use super::storage::Environment;
use super::targets::{Linkage, MakefileTargets, MissingTarget, ObjectTarget, SubdirEdge};
use super::variants::{BuildVariant, Kbuild, MissingSource};
use crate::base::{
    Atom, Condition, DiagnosticKind, FreeVariable, Location, Map, Name, Set, deduplicate,
};
use crate::tree::Tree;

/// The conditions under which make enters a directory.
#[derive(Clone)]
struct DirectoryEntry {
    condition: Condition,
    /// The condition under which make enters the directory for built-in objects.
    builtin_condition: Condition,
    /// Whether a chain of subdirectory edges leads from the root to the directory.
    is_reached: bool,
}

/// For each directory, its incoming edges, each with the index of the parent's Makefile.
type IncomingEdges<'a> = Map<Name, Vec<(usize, &'a SubdirEdge)>>;

impl DirectoryEntry {
    /// Returns the entry of a directory without incoming edges.
    fn create_initial(makefile: &Makefile) -> DirectoryEntry {
        let is_root = makefile.directory.is_empty();
        let condition = Condition::constant(is_root);
        DirectoryEntry { builtin_condition: condition.clone(), condition, is_reached: is_root }
    }
}

/// `entries` must be final for the parents, except for those in a cycle.
fn compute_entry(
    tree: &Tree,
    makefile: &Makefile,
    subdirectory_edges: &[(usize, &SubdirEdge)],
    entries: &[DirectoryEntry],
) -> DirectoryEntry {
    let mut entry = DirectoryEntry::create_initial(makefile);
    if entry.is_reached {
        return entry;
    }
    for &(parent, edge) in subdirectory_edges {
        let parent = &entries[parent];
        entry.is_reached |= parent.is_reached;
        entry.condition = entry.condition.or(&parent.condition.and(&edge.presence_condition));
        if edge.is_builtin {
            entry.builtin_condition =
                entry.builtin_condition.or(&parent.builtin_condition.and(&edge.presence_condition));
        }
    }
    let since = Location { path: makefile.files[0], line: 0 };
    let variable = FreeVariable { valid_from: since, name: makefile.directory };
    if subdirectory_edges.is_empty() {
        // A recipe may enter the directory, as the recipes for boot code do.
        let owner = tree
            .dialect
            .find_file_architecture(&since.path)
            .map(|owner| tree.dialect.architectures[owner].name);
        let is_owner = owner.map_or(Condition::TRUE, |name| Atom::Arch(name).into());
        entry.condition = is_owner.and(&Atom::Opaque(variable).into());
        entry.builtin_condition = entry.condition.clone();
    } else if tree.dialect.has_other_builds {
        let other_build_condition = Condition::from(Atom::AssumedFalse(variable));
        entry.condition = entry.condition.or(&other_build_condition);
        entry.builtin_condition = entry.builtin_condition.or(&other_build_condition);
    }
    entry
}

/// Computes the entry of each Makefile, after those of its parents.
fn compute_entries(
    tree: &Tree,
    makefiles: &[Makefile],
    incoming: &IncomingEdges,
) -> Vec<DirectoryEntry> {
    let get_incoming_edges =
        |index: usize| incoming.get(&makefiles[index].directory).map_or(&[][..], Vec::as_slice);
    let mut entries = Vec::from_iter(makefiles.iter().map(DirectoryEntry::create_initial));
    let mut is_visited = Vec::from_iter(entries.iter().map(|entry| entry.is_reached));
    for start in 0..makefiles.len() {
        if std::mem::replace(&mut is_visited[start], true) {
            continue;
        }
        let mut stack = vec![(start, get_incoming_edges(start).iter())];
        while let Some((index, subdirectory_edges)) = stack.last_mut() {
            if let Some(&(parent, _)) = subdirectory_edges.find(|(parent, _)| !is_visited[*parent])
            {
                is_visited[parent] = true;
                stack.push((parent, get_incoming_edges(parent).iter()));
            } else {
                entries[*index] =
                    compute_entry(tree, &makefiles[*index], get_incoming_edges(*index), &entries);
                stack.pop();
            }
        }
    }
    entries
}

/// Removes the Makefiles that others include and that make does not run on their own.
fn remove_fragments(makefiles: &mut Vec<Makefile>, root_count: usize) {
    let included = makefiles
        .iter()
        .enumerate()
        .flat_map(|(index, makefile)| makefile.files.iter().skip(usize::from(index >= root_count)));
    let included: Set<Name> = included.copied().collect();
    let subdirectory_edges =
        makefiles.iter().flat_map(|makefile| &makefile.targets.subdirectory_edges);
    let entered: Set<Name> = subdirectory_edges.map(|edge| edge.directory).collect();
    makefiles.retain(|makefile| {
        makefile.directory.is_empty()
            || entered.contains(&makefile.directory)
            || !included.contains(&makefile.files[0])
    });
}

/// Whether a rule of any Makefile may create `target`, its source, or the directory's Makefile.
fn is_generated(
    context: &EvalContext,
    all_rules: &RuleIndex,
    makefile: &Makefile,
    target: &MissingTarget,
) -> bool {
    let indexes = [&context.build_system.rules, &makefile.targets.rules, all_rules];
    let may_create = |file: &str| RuleSearch::may_create(context.tree, &indexes, file);
    if target.path.ends_with('/') {
        return ["Kbuild", "Makefile"]
            .iter()
            .any(|name| may_create(&format!("{}{name}", target.path)));
    }
    may_create(&target.path)
}

fn create_variant(
    object: &ObjectTarget,
    makefile: usize,
    directory_condition: &Condition,
) -> BuildVariant {
    let ObjectTarget { linkage, target, link_target, location, .. } = *object;
    BuildVariant {
        linkage,
        presence_condition: directory_condition.and(&object.presence_condition),
        local_condition: object.presence_condition.clone(),
        target,
        link_target,
        makefile,
        location,
    }
}

/// The first `root_count` of `makefiles` are the architectures' own.
#[tracing::instrument(skip_all)]
pub(crate) fn link_makefiles(
    context: &EvalContext,
    mut makefiles: Vec<Makefile>,
    root_count: usize,
) -> Kbuild {
    let tree = context.tree;
    remove_fragments(&mut makefiles, root_count);
    let mut all_rules = RuleIndex::default();
    for makefile in &mut makefiles {
        all_rules.explicit_targets.extend(makefile.targets.rules.explicit_targets.drain());
    }
    let mut incoming = IncomingEdges::default();
    for (index, makefile) in makefiles.iter().enumerate() {
        for edge in &makefile.targets.subdirectory_edges {
            incoming.entry(edge.directory).or_default().push((index, edge));
        }
    }
    let entries = compute_entries(tree, &makefiles, &incoming);
    let mut kbuild = Kbuild::empty(tree);
    let mut all_parents = Vec::new();
    let architectures =
        tree.dialect.architectures.iter().map(|architecture| Atom::Arch(architecture.name));
    let has_architecture = architectures.fold(Condition::FALSE, |any, atom| any.or(&atom.into()));
    for (index, (makefile, entry)) in makefiles.iter().zip(&entries).enumerate() {
        let get_directory_condition = |linkage| {
            if linkage == Linkage::Builtin && context.build_system.needs_builtin_directory {
                &entry.builtin_condition
            } else {
                &entry.condition
            }
        };
        for object in
            makefile.targets.objects.iter().filter(|object| !object.presence_condition.is_false())
        {
            kbuild.variants[object.source].push(create_variant(
                object,
                index,
                get_directory_condition(object.linkage),
            ));
        }
        for part in &makefile.targets.ignored_parts {
            let variant = create_variant(part, index, get_directory_condition(part.linkage));
            kbuild.ignored_parts.push((part.source, variant));
        }
        // kbuild's rules and working directory apply only to a Makefile that is reachable from the
        // root.
        let missing_targets =
            if entry.is_reached { &makefile.targets.missing_targets[..] } else { &[] };
        let mut bdd = Bdd::default();
        for target in missing_targets {
            let directory = if target.path.ends_with('/') {
                &entry.condition
            } else {
                get_directory_condition(target.linkage)
            };
            let presence_condition = directory.and(&target.presence_condition);
            let is_satisfiable =
                bdd.may_hold(&presence_condition.and(&has_architecture)) || bdd.is_exhausted();
            if is_satisfiable && !is_generated(context, &all_rules, makefile, target) {
                kbuild.missing_sources.push(MissingSource {
                    target: target.path,
                    presence_condition,
                    location: target.location,
                    makefile: index,
                    linkage: target.linkage,
                });
            }
        }
        let subdirectory_edges = incoming.get(&makefile.directory).into_iter().flatten();
        all_parents
            .push(deduplicate(subdirectory_edges.map(|(parent, _)| makefiles[*parent].directory)));
    }
    for (index, makefile) in makefiles.iter().enumerate() {
        for object in &makefile.targets.inactive_objects {
            if kbuild.variants[object.source].is_empty() {
                kbuild.variants[object.source].push(create_variant(
                    object,
                    index,
                    &entries[index].condition,
                ));
            }
        }
    }
    kbuild.diagnostics = context.build_system.diagnostics.clone();
    for (makefile, entry, parents) in itertools::izip!(&mut makefiles, entries, all_parents) {
        for mut diagnostic in makefile.diagnostics.drain(..) {
            // There is no evidence that make reads this file, so it need not be valid.
            if !entry.is_reached && !makefile.targets.has_kbuild_lists {
                diagnostic.kind = DiagnosticKind::Skipped;
            }
            kbuild.diagnostics.push(diagnostic);
        }
        makefile.is_reached = entry.is_reached;
        makefile.parents = parents;
        makefile.entry_condition = entry.condition;
        makefile.targets = MakefileTargets::default();
        makefile.exports = Environment::default();
    }
    // Several Makefiles may include one file.
    kbuild.diagnostics.sort();
    kbuild.diagnostics.dedup_by_key(|diagnostic| (diagnostic.location, diagnostic.message.clone()));
    Kbuild { makefiles, ..kbuild }
}
