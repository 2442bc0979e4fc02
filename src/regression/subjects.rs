//! Selects the code that a change can break: the changed sources, the users of changed headers and
//! exports, and the files whose Kconfig entries or Makefile lines changed.

use super::build_edits::{find_kconfig_edits, find_makefile_edits};
use super::header_users;
use crate::base::path::{self, SourceKind};
use crate::base::{Condition, FileId, Location, Map, Name, Set, split_words};
use crate::change::{ChangedLine, TreeDiff};
use crate::cpp::scan_source;
use crate::project::Project;
use crate::tree::Scope;
use itertools::Itertools;

/// A source file or header to compile.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) file: FileId,
    /// The changed line because of which it is compiled.
    pub(super) origin: Location,
    /// The condition under which the code in `file` that can be affected is compiled.
    pub(super) condition: Condition,
    pub(super) branches: Vec<BranchGoal>,
    /// The lines of `file` that may be new to some architecture. `None` for all.
    pub(super) new_lines: Option<Vec<u32>>,
    /// Whether the change can alter what `file` includes, or where it is built.
    pub(super) may_lose_portability: bool,
    /// If `file` is a header, those that it no longer includes.
    pub(super) lost_includes: Vec<FileId>,
}

/// A condition to compile a subject under.
#[derive(Clone)]
pub(super) struct BranchGoal {
    pub(super) condition: Condition,
    /// The first changed line that only this condition compiles, if there is one.
    pub(super) changed_line: Option<Location>,
}

#[derive(Default)]
pub(super) struct Selection {
    pub(super) subjects: Vec<Subject>,
    /// The number of affected files that are not among `subjects`.
    pub(super) unsampled_count: usize,
}

impl Subject {
    /// Returns the subject for a file all of whose code is new to some configuration.
    pub(super) fn from_whole_file(file: FileId, origin: Location) -> Subject {
        Subject {
            file,
            origin,
            condition: Condition::TRUE,
            branches: Vec::new(),
            new_lines: None,
            may_lose_portability: true,
            lost_includes: Vec::new(),
        }
    }
}

fn is_compiled(project: &Project, scope: &Scope, file: FileId) -> bool {
    let path = project.path(file);
    path::is_c_source(&path) && scope.has_path(&path) && !project.is_host_program(file)
}

/// Selects every source file in `scope`, for a check without a change.
pub(super) fn select_all(project: &Project, scope: &Scope) -> Selection {
    let is_source = |&file: &FileId| {
        is_compiled(project, scope, file) && !SourceKind::Header.matches(&project.path(file))
    };
    let create_subject =
        |file| Subject::from_whole_file(file, Location { path: project.path(file), line: 1 });
    let subjects = project.scans.indices().filter(is_source).map(create_subject).collect();
    Selection { subjects, unsampled_count: 0 }
}

#[tracing::instrument(skip_all)]
pub(super) fn select_subjects(
    [before, after]: [&Project; 2],
    diff: &TreeDiff,
    scope: &Scope,
) -> Selection {
    let mut selection = Selection::default();
    let mut users = Vec::new();
    let files = diff.lines.chunk_by(|left, right| left.location.path == right.location.path);
    for lines in files {
        let file = after.tree.find_file(&lines[0].location.path);
        let Some(file) = file.filter(|&file| is_compiled(after, scope, file)) else { continue };
        let subject = create_changed_subject(after, file, lines);
        let (found, unsampled_count) = header_users::select_users(after, &subject, lines);
        users.extend(found);
        selection.unsampled_count += unsampled_count;
        selection.subjects.push(subject);
    }
    selection.subjects.append(&mut users);

    let mut groups = find_makefile_edits([before, after], diff);
    groups.extend(find_kconfig_edits([before, after], diff));
    let mut unsampled = Set::default();
    for group in groups.into_iter().filter(|group| scope.has_path(&group.origin.path)) {
        let files = group.files.into_iter().filter(|&file| !after.is_host_program(file));
        for (index, file) in files.enumerate() {
            match selection.subjects.iter_mut().find(|subject| subject.file == file) {
                Some(subject) => {
                    subject.new_lines = None;
                    subject.may_lose_portability = true;
                    subject.branches.extend(group.goals.iter().cloned());
                }
                None if index < group.limit => {
                    let mut subject = Subject::from_whole_file(file, group.origin);
                    subject.branches = group.goals.clone();
                    selection.subjects.push(subject);
                }
                None => _ = unsampled.insert(file),
            }
        }
    }
    unsampled.retain(|file| selection.subjects.iter().all(|subject| subject.file != *file));
    selection.unsampled_count += unsampled.len();
    selection
}

/// Returns the goals that `symbol` is enabled, and that it is disabled.
pub(super) fn create_symbol_goals(&symbol: &Name) -> [BranchGoal; 2] {
    let is_enabled = Condition::from_enabled_symbol(symbol);
    [is_enabled.not(), is_enabled].map(|condition| BranchGoal { condition, changed_line: None })
}

fn create_changed_subject(project: &Project, file: FileId, lines: &[ChangedLine]) -> Subject {
    let tree = project.get_cached_branches(file);
    let is_include = |line: &ChangedLine| {
        line.text.trim_start().starts_with('#') && split_words(&line.text).next() == Some("include")
    };
    let mut changed_lines: Map<usize, Option<Location>> = Map::default();
    for line in lines.iter().filter(|line| !line.text.trim().is_empty()) {
        let Some(branch) = tree.find_branch_at_line(line.location.line) else { continue };
        for sibling in tree.list_sibling_branches(branch) {
            changed_lines.entry(sibling).or_default();
        }
        changed_lines.entry(branch).or_default().get_or_insert(line.location);
    }
    let is_added_again = |removed: &ChangedLine| {
        lines.iter().any(|line| !line.is_removed && line.text == removed.text)
    };
    let mut lost_includes = Vec::new();
    for line in
        lines.iter().filter(|line| line.is_removed && is_include(line) && !is_added_again(line))
    {
        for include in &scan_source(line.text.as_bytes(), project.tree.dialect.prefix).includes {
            lost_includes.extend(project.includes.resolve_include(&project.tree, file, include));
        }
        // Any branch may need what that header declared.
        for branch in 0..tree.branches.len() {
            changed_lines.entry(branch).or_default();
        }
    }
    let mut branches = Vec::new();
    for (branch, changed_line) in changed_lines.into_iter().sorted() {
        let condition = tree.get_branch_condition(Some(branch));
        if !tree.branches[branch].contains_only_error {
            branches.push(BranchGoal { condition, changed_line });
        }
    }
    let words = lines.iter().flat_map(|line| split_words(&line.text));
    let macros = words.filter_map(|word| word.strip_prefix(project.tree.dialect.prefix));
    let symbols = macros.filter_map(|name| project.kconfig.find_symbol_for_macro(name.into()));
    branches.extend(symbols.unique().flat_map(|symbol| create_symbol_goals(&symbol)));
    let added_lines = lines.iter().filter(|line| !line.is_removed);
    Subject {
        file,
        origin: lines[0].location,
        condition: Condition::TRUE,
        branches,
        new_lines: Some(added_lines.map(|line| line.location.line).collect()),
        may_lose_portability: lines.iter().any(is_include),
        lost_includes: if project.is_header(file) { lost_includes } else { Vec::new() },
    }
}
