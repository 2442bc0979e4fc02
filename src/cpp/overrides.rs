//! Finds the code and the compiler flags that define or undefine a symbol's macro, and the files
//! that they affect.

use super::includes::Includes;
use super::macros::MacroOverride;
use super::scan::{DirectiveKind, Scan};
use crate::base::{FileId, IndexVec, Map, Name, Set, path};
use crate::tree::Tree;
use std::sync::{Arc, OnceLock};

/// The macro overrides in a Makefile's flags, and the files that are compiled with them (`None` for
/// all files).
pub(crate) type FlagOverrides = (Vec<(Name, MacroOverride)>, Option<Vec<FileId>>);

/// The files that the preprocessor may read after an override, or `None` for all files.
type AffectedFiles = Option<Set<FileId>>;

/// An override that reaches a header in `include/` and more includers than this affects all files.
const MAX_INCLUDER_COUNT: usize = 200;

enum OverrideOrigin {
    Line(FileId, u32),
    Flags(Option<Vec<FileId>>),
}

#[derive(Default)]
pub(crate) struct Overrides {
    /// Maps a macro name to its overrides, each with an index into `origins`.
    changes: Map<Name, Vec<(MacroOverride, usize)>>,
    /// Most overrides affect no other file, so the affected files are computed lazily.
    origins: Vec<(OverrideOrigin, OnceLock<AffectedFiles>)>,
}

#[derive(Clone, Copy)]
pub(crate) struct IncludeContext<'file_architecture> {
    pub(crate) tree: &'file_architecture Tree,
    pub(crate) scans: &'file_architecture IndexVec<FileId, Arc<Scan>>,
    pub(crate) includes: &'file_architecture Includes,
}

impl Overrides {
    pub(crate) fn from_scans(
        scans: &IndexVec<FileId, Arc<Scan>>,
        prefix: &str,
        flags: Vec<FlagOverrides>,
    ) -> Overrides {
        let collect_file_changes = |(file, scan): (FileId, &Arc<Scan>)| {
            let (.., line) = scan.list_macro_changes(prefix).next()?;
            Some((
                scan.list_macro_changes(prefix).map(|(name, change, _)| (name, change)).collect(),
                OverrideOrigin::Line(file, line),
            ))
        };
        let flag_changes =
            flags.into_iter().map(|(changes, files)| (changes, OverrideOrigin::Flags(files)));
        let mut overrides = Overrides::default();
        for (changes, origin) in
            scans.iter_enumerated().filter_map(collect_file_changes).chain(flag_changes)
        {
            for (name, change) in changes {
                overrides.changes.entry(name).or_default().push((change, overrides.origins.len()));
            }
            overrides.origins.push((origin, OnceLock::new()));
        }
        overrides
    }

    /// Whether any code or flag in the tree defines the macro `name`.
    pub(crate) fn is_defined_anywhere(&self, name: Name) -> bool {
        self.changes
            .get(&name)
            .is_some_and(|changes| changes.iter().any(|(change, _)| change.may_define))
    }

    /// Returns how other files and flags may change the macro `name` for `file`. The directives of
    /// `file` itself are excluded, since they are evaluated in line order.
    pub(crate) fn find_external_override(
        &self,
        graph: IncludeContext,
        file: FileId,
        name: Name,
    ) -> MacroOverride {
        let mut combined = MacroOverride::default();
        for (change, origin_index) in self.changes.get(&name).into_iter().flatten() {
            let (origin, affected_files) = &self.origins[*origin_index];
            if matches!(origin, OverrideOrigin::Line(origin_file, _) if *origin_file == file) {
                continue;
            }
            let affected_files = affected_files.get_or_init(|| graph.find_affected_files(origin));
            if affected_files.as_ref().is_none_or(|files| files.contains(&file)) {
                combined.may_define |= change.may_define;
                combined.may_undefine |= change.may_undefine;
            }
        }
        combined
    }
}

impl Scan {
    /// Returns the file's `#define`s and `#undef`s of names that start with `prefix`, with their
    /// lines.
    pub(crate) fn list_macro_changes(
        &self,
        prefix: &str,
    ) -> impl Iterator<Item = (Name, MacroOverride, u32)> {
        self.directives.iter().filter_map(move |directive| match directive.kind {
            DirectiveKind::Define(name, _) | DirectiveKind::Undef(name)
                if name.starts_with(prefix) =>
            {
                let may_define = matches!(directive.kind, DirectiveKind::Define(..));
                Some((
                    name,
                    MacroOverride { may_define, may_undefine: !may_define },
                    directive.line,
                ))
            }
            _ => None,
        })
    }
}

impl IncludeContext<'_> {
    fn find_affected_files(&self, origin: &OverrideOrigin) -> AffectedFiles {
        match origin {
            OverrideOrigin::Line(file, line) => self.find_files_after(*file, *line),
            OverrideOrigin::Flags(files) => {
                let starts = files.as_ref()?.iter().map(|&file| (file, 0)).collect();
                Some(self.collect_included_files(starts, None))
            }
        }
    }

    /// Returns the files that the preprocessor may read after `line` of `file`: its later includes
    /// and, transitively, the remainder of each file that includes it.
    fn find_files_after(&self, file: FileId, line: u32) -> AffectedFiles {
        let files = self.tree.files();
        let mut resume_lines: Map<FileId, u32> = Map::from_iter([(file, line)]);
        let mut pending = vec![file];
        while let Some(included) = pending.pop() {
            if files[included].starts_with("include/") && resume_lines.len() > MAX_INCLUDER_COUNT {
                return None;
            }
            for (includer, include) in self.includes.find_includers(self.tree, self.scans, included)
            {
                if !self.may_share_build(includer, path::get_architecture_name(&files[file])) {
                    continue;
                }
                if !resume_lines.contains_key(&includer) {
                    pending.push(includer);
                }
                let line = resume_lines.entry(includer).or_insert(include.line);
                *line = include.line.min(*line);
            }
        }
        let starts = resume_lines.iter().map(|(file, line)| (*file, *line)).collect();
        Some(self.collect_included_files(starts, path::get_architecture_name(&files[file])))
    }

    /// Returns the files in `pending`, and all that each includes after its paired line.
    fn collect_included_files(
        &self,
        mut pending: Vec<(FileId, u32)>,
        architecture: Option<&str>,
    ) -> Set<FileId> {
        let mut reachable_files: Set<FileId> = pending.iter().map(|(file, _)| *file).collect();
        let mut visited = Set::default();
        while let Some((file, start_line)) = pending.pop() {
            let includes = self.includes.resolve_file_includes(self.tree, self.scans, file);
            for (include, targets) in includes.filter(|(include, _)| include.line > start_line) {
                for &target in targets {
                    if !visited.contains(&target)
                        && (include.is_quoted || self.may_share_build(target, architecture))
                    {
                        visited.insert(target);
                        reachable_files.insert(target);
                        pending.push((target, 0));
                    }
                }
            }
        }
        reachable_files
    }

    /// Whether one build can read both `file` and code of `architecture`.
    fn may_share_build(&self, file: FileId, architecture: Option<&str>) -> bool {
        let Some(file_architecture) = path::get_architecture_name(&self.tree.files()[file]) else {
            return true;
        };
        let Some(other_architecture) = architecture else { return true };
        let mut architectures = self.tree.dialect.architectures.iter();
        file_architecture == other_architecture
            || architectures.any(|arch| {
                arch.header_fallback.is_some_and(|base_architecture| {
                    arch.name == file_architecture && base_architecture == other_architecture
                        || arch.name == other_architecture && base_architecture == file_architecture
                })
            })
    }
}
