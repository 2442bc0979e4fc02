//! The C definitions and declarations that a change removes.
//!
//! A name that no file of a tree defines may come from a library, a macro or generated code, so
//! it is unknown. If the base tree defined it, it is known to be missing.

use crate::base::path::SourceKind;
use crate::base::{FileId, Map, Name, ParallelIndices, Set, path, split_words};
use crate::c::{ItemKind, NamedItem, ParsedFile, TokenKey, compute_token_key};
use crate::kbuild::Linkage;
use crate::project::Project;
use rayon::prelude::*;
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Removals {
    items: Map<TokenKey, Vec<NamedItem>>,
    /// The source files that still exist, and that the Makefiles no longer build.
    unlinked_files: Set<Name>,
    changed_files: Set<Name>,
}

impl Removals {
    pub(crate) fn items(&self) -> impl Iterator<Item = &NamedItem> {
        self.items.values().flatten()
    }

    pub(crate) fn is_unlinked(&self, file: Name) -> bool {
        self.unlinked_files.contains(&file)
    }

    pub(crate) fn is_changed(&self, file: Name) -> bool {
        self.changed_files.contains(&file)
    }

    /// Includes the removals of `before`, so that they accumulate over a series.
    fn from_projects(before: &Project, after: &Project) -> Removals {
        let changed_files = Vec::from_iter(after.tree.list_differing_files(&before.tree));
        let mut removals = before.removals().cloned().unwrap_or_default();
        removals.changed_files.extend(&changed_files);
        removals.unlinked_files.retain(|path| {
            after.tree.find_file(path).is_some_and(|file| !may_be_linked(after, file))
        });
        let unlinked_files = find_unlinked_files(before, after, &changed_files);
        removals.unlinked_files.extend(&unlinked_files);

        let is_c_file = |file: &&Name| {
            matches!(SourceKind::from_path(file), Some(SourceKind::C | SourceKind::Header))
                && !after.tree.dialect.is_foreign(file)
        };
        let sources = changed_files.iter().filter(is_c_file).chain(&unlinked_files);
        let versions: Vec<FileVersions> = crate::base::deduplicate(sources)
            .into_par_iter()
            .map(|&path| FileVersions::read(before, after, path))
            .collect();
        let items: Vec<NamedItem> = versions
            .par_iter()
            .flat_map_iter(|file| file.find_removed_items(removals.is_unlinked(file.path)))
            .collect();
        for item in items {
            removals.items.entry(compute_token_key(&item.identifier)).or_default().push(item);
        }
        removals
    }
}

/// One C file before and after a change. A version in which the file does not exist is empty.
struct FileVersions {
    path: Name,
    old: ParsedFile,
    new: ParsedFile,
}

impl FileVersions {
    fn read(before: &Project, after: &Project, path: Name) -> FileVersions {
        let read = |project: &Project| {
            ParsedFile::parse_top_level(project.tree.read(&path).unwrap_or_default())
        };
        FileVersions { path, old: read(before), new: read(after) }
    }

    fn find_removed_items(&self, is_unlinked: bool) -> Vec<NamedItem> {
        let old_items = self.old.list_named_items(self.path);
        if is_unlinked {
            return old_items.into_iter().filter(|item| item.kind == ItemKind::Global).collect();
        }
        let get_key = |item: &NamedItem| (item.identifier, item.kind == ItemKind::Global);
        let new_items = Set::from_iter(self.new.list_named_items(self.path).iter().map(get_key));
        let unknown_names = self.new.list_unknown_names();
        // A new macro call may paste the name together.
        let may_be_generated = |name: &str| {
            self.new.find_generating_macro_calls(name).count()
                > self.old.find_generating_macro_calls(name).count()
        };
        let is_removed = |item: &NamedItem| {
            !new_items.contains(&get_key(item))
                && !unknown_names.contains(&compute_token_key(&item.identifier))
                && !may_be_generated(&item.identifier)
        };
        old_items.into_iter().filter(is_removed).collect()
    }
}

/// Whether a Makefile that make reaches names `file`, or another file includes it.
fn may_be_linked(project: &Project, file: FileId) -> bool {
    is_in_reached_makefile(project, file) || project.find_direct_includers(file).next().is_some()
}

fn is_in_reached_makefile(project: &Project, file: FileId) -> bool {
    project.kbuild.variants[file].iter().any(|variant| {
        variant.linkage != Linkage::HostProgram
            && project.kbuild.makefiles[variant.makefile].is_reached
    })
}

/// Returns the source files whose object or directory the change removes from the Makefiles.
fn find_unlinked_files(before: &Project, after: &Project, changed_files: &[Name]) -> Vec<Name> {
    if Arc::ptr_eq(&before.kbuild, &after.kbuild)
        || after.kbuild.diagnostics.len() > before.kbuild.diagnostics.len()
    {
        return Vec::new();
    }
    let is_unlinked = |(file, path): &(FileId, &Name)| {
        SourceKind::C.matches(path)
            && !is_in_reached_makefile(after, *file)
            && before.tree.find_file(path).is_some_and(|old| is_in_reached_makefile(before, old))
            && !may_be_linked(after, *file)
    };
    let files = after.tree.files().par_iter_enumerated();
    let mut unlinked: Vec<Name> = files.filter(is_unlinked).map(|(_, path)| *path).collect();
    if unlinked.is_empty() {
        return unlinked;
    }
    // An added line may build a file in a way that the Makefile reader cannot evaluate.
    for makefile in changed_files.iter().filter(|file| after.kbuild.depends_on_file(file)) {
        let old = before.tree.read_text(makefile).unwrap_or_default();
        let new = after.tree.read_text(makefile).unwrap_or_default();
        let old_lines = Set::from_iter(old.lines());
        let added_lines = new.lines().filter(|line| !old_lines.contains(line));
        let added_words = Set::from_iter(added_lines.flat_map(split_words));
        let count_expansions = |text: &str| {
            let symbol_reference = format!("$({}", after.tree.dialect.prefix);
            text.matches('$').count() - text.matches(&symbol_reference).count()
        };
        let adds_expansion = count_expansions(&new) > count_expansions(&old);
        unlinked.retain(|file| {
            let stem = path::file_name(file).trim_end_matches(".c");
            let is_named = split_words(stem).all(|part| added_words.contains(part))
                && new.contains(&format!("{stem}."));
            let is_below = path::is_within(file, path::parent_directory(makefile));
            !(is_named || adds_expansion && is_below)
        });
    }
    unlinked
}

impl Project {
    /// Records the items of the base `before` that this tree lacks. Only the first call has an effect.
    pub fn record_removals(&self, before: &Project) {
        if self.index().removals.get().is_none() {
            let _ = self.index().removals.set(Removals::from_projects(before, self));
        }
    }

    /// `None` unless [`Project::record_removals`] was called.
    pub(crate) fn removals(&self) -> Option<&Removals> {
        self.index.get()?.removals.get()
    }

    /// Returns what a change removed of `name`. Other files may still define it.
    pub(crate) fn removed_items(&self, name: TokenKey) -> &[NamedItem] {
        self.removals().and_then(|removals| removals.items.get(&name)).map_or(&[], Vec::as_slice)
    }
}
