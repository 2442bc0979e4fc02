//! Evaluates the conditional directives of a file with the symbols and macros of its project.

use super::Project;
use super::presence::MAX_SEARCHED_FILES;
use super::scan_cache::FileSummary;
use crate::base::path::SourceKind;
use crate::base::{FileId, Name, Set};
use crate::cpp::{BranchTree, IncludeContext, MacroEnvironment, MacroOverride, Scan, Usage};
use std::cell::OnceCell;

struct ProjectMacroEnvironment<'a> {
    project: &'a Project,
    file: FileId,
    local_macros: OnceCell<Set<Name>>,
}

impl MacroEnvironment for ProjectMacroEnvironment<'_> {
    fn resolve_symbol(&self, macro_name: Name) -> Option<(Name, MacroOverride)> {
        let Self { project, file, .. } = *self;
        let name = Name::from(macro_name.strip_prefix(project.tree.dialect.prefix)?);
        let macro_override = project.find_macro_override(file, macro_name);
        let is_plain_macro = || {
            macro_override.may_define
                || self
                    .local_macros
                    .get_or_init(|| project.collect_local_macros(file))
                    .contains(&macro_name)
                || project.kconfig.specs[0].is_external(name)
        };
        let is_symbol = project.kconfig.find_symbol_for_macro(name).is_some() || !is_plain_macro();
        is_symbol.then_some((name, macro_override))
    }

    fn is_also_unconfigured(&self) -> bool {
        let Self { project, file, .. } = *self;
        project.unconfigured_files.contains(&file)
            || project.tree.dialect.is_uapi_header(&project.path(file))
    }

    fn is_assembly(&self) -> bool {
        let Self { project, file, .. } = *self;
        let has_kind = |file: FileId, kind: SourceKind| kind.matches(&project.path(file));
        if !project.is_header(file) {
            return has_kind(file, SourceKind::Assembly);
        }
        let includers =
            project.find_transitive_includers([file], MAX_SEARCHED_FILES).unwrap_or_default();
        includers.iter().any(|&includer| has_kind(includer, SourceKind::Assembly))
            && !includers.iter().any(|&includer| has_kind(includer, SourceKind::C))
    }
}

impl Project {
    /// Returns the `#if` branches of `file` with their presence conditions.
    pub fn arms(&self, file: FileId) -> BranchTree {
        self.build_branch_tree(file, &self.scans[file])
    }

    /// Returns the branches that `file` would have if it contained `content`.
    pub(crate) fn parse_branches(&self, file: FileId, content: &[u8]) -> BranchTree {
        self.build_branch_tree(file, &Scan::from_source(&self.tree, &self.path(file), content))
    }

    fn build_branch_tree(&self, file: FileId, scan: &Scan) -> BranchTree {
        let environment =
            ProjectMacroEnvironment { project: self, file, local_macros: OnceCell::new() };
        BranchTree::from_scan(self.path(file), scan, &environment)
    }

    /// Returns whether a source or a compiler flag may define or undefine `macro_name` for `file`.
    pub(crate) fn find_macro_override(&self, file: FileId, macro_name: Name) -> MacroOverride {
        let graph =
            IncludeContext { tree: &self.tree, scans: &self.scans, includes: &self.includes };
        self.overrides.find_external_override(graph, file, macro_name)
    }

    /// Returns the macros with the symbol prefix that `file` defines or undefines, or whose
    /// `#define` is commented out in it.
    pub(crate) fn collect_local_macros(&self, file: FileId) -> Set<Name> {
        let scan = &self.scans[file];
        let commented_out =
            scan.references.iter().filter(|reference| reference.usage == Usage::CommentedOutDefine);
        scan.list_macro_changes(self.tree.dialect.prefix)
            .map(|(name, ..)| name)
            .chain(commented_out.map(|reference| reference.name))
            .collect()
    }
}
