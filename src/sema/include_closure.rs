//! The files that a translation unit includes, on each architecture. An `#include` under a test of
//! anything but symbols counts as unconditional.

use crate::base::{ArchitectureSet, FileId, IndexVec, Map, index_vec};
use crate::project::{IncludeEdge, Project};
use std::collections::VecDeque;
use std::rc::Rc;

/// The closure of a public header is stored after this many units have needed it.
const MIN_USE_COUNT: u8 = 12;

/// The architectures on which the unit includes a file.
#[derive(Clone, Copy, Default)]
pub(super) struct Inclusion {
    /// In every configuration.
    pub(super) always: ArchitectureSet,
    /// In some configuration.
    pub(super) sometimes: ArchitectureSet,
}

impl Inclusion {
    fn intersect(self, other: Inclusion) -> Inclusion {
        Inclusion {
            always: self.always & other.always,
            sometimes: self.sometimes & other.sometimes,
        }
    }

    fn is_subset(self, other: Inclusion) -> bool {
        self.always.is_subset(other.always) && self.sometimes.is_subset(other.sometimes)
    }

    fn follow_edge(self, edge: &IncludeEdge) -> Inclusion {
        let always = if edge.is_conditional { ArchitectureSet::EMPTY } else { edge.architectures };
        self.intersect(Inclusion { always, sometimes: edge.architectures })
    }
}

#[derive(Clone, Copy, Default)]
struct FileState {
    is_queued: bool,
    /// Whether `reverse_edges` has the edges of the file.
    is_reversed: bool,
    use_count: u8,
}

pub(super) struct IncludeClosure {
    inclusions: IndexVec<FileId, Inclusion>,
    states: IndexVec<FileId, FileState>,
    /// The files whose inclusion is not empty.
    pub(super) files: Vec<FileId>,
    /// The closures of the public headers that many units include.
    header_closures: Map<FileId, Rc<[(FileId, Inclusion)]>>,
    /// The edges that lead to each file, from the files of this closure and of earlier ones.
    reverse_edges: Map<FileId, Vec<(FileId, IncludeEdge)>>,
    has_all_reverse_edges: bool,
}

impl IncludeClosure {
    pub(super) fn new(project: &Project) -> IncludeClosure {
        let file_count = project.tree.files().len();
        IncludeClosure {
            inclusions: index_vec![Inclusion::default(); file_count],
            states: index_vec![FileState::default(); file_count],
            files: Vec::new(),
            header_closures: Map::default(),
            reverse_edges: Map::default(),
            has_all_reverse_edges: false,
        }
    }

    pub(super) fn get_inclusion(&self, file: FileId) -> Inclusion {
        self.inclusions[file]
    }

    pub(super) fn contains(&self, file: FileId) -> bool {
        !self.inclusions[file].sometimes.is_empty()
    }

    /// Replaces the closure by that of `roots` on `architectures`.
    pub(super) fn compute(
        &mut self,
        project: &Project,
        roots: &[FileId],
        architectures: ArchitectureSet,
    ) {
        let all = project.tree.dialect.architectures.indices().collect();
        for edge in project.list_include_edges(roots[0]) {
            let header = edge.target;
            let use_count = &mut self.states[header].use_count;
            *use_count = use_count.saturating_add(1);
            if *use_count == MIN_USE_COUNT
                && !project.get_file_architectures(header).public.is_empty()
            {
                self.propagate(project, &[header], all);
                let closure =
                    self.files.iter().map(|&file| (file, self.inclusions[file])).collect();
                self.header_closures.insert(header, closure);
            }
        }
        self.propagate(project, roots, architectures);
    }

    fn propagate(&mut self, project: &Project, roots: &[FileId], architectures: ArchitectureSet) {
        for file in self.files.drain(..) {
            self.inclusions[file] = Inclusion::default();
        }
        self.has_all_reverse_edges = false;
        // A breadth-first order merges the paths of all architectures before it follows them.
        let mut queue = VecDeque::new();
        for &root in roots {
            self.add_file(
                root,
                Inclusion { always: architectures, sometimes: architectures },
                &mut queue,
            );
        }
        while let Some(file) = queue.pop_front() {
            self.states[file].is_queued = false;
            let source = self.inclusions[file];
            for edge in project.list_include_edges(file) {
                self.add_file(edge.target, source.follow_edge(edge), &mut queue);
            }
        }
    }

    fn add_file(&mut self, file: FileId, inclusion: Inclusion, queue: &mut VecDeque<FileId>) {
        if inclusion.is_subset(self.inclusions[file]) {
            return;
        }
        if self.states[file].use_count >= MIN_USE_COUNT
            && let Some(closure) = self.header_closures.get(&file).cloned()
        {
            for &(other, other_inclusion) in closure.iter() {
                self.extend_inclusion(other, inclusion.intersect(other_inclusion));
            }
            return;
        }
        self.extend_inclusion(file, inclusion);
        if !std::mem::replace(&mut self.states[file].is_queued, true) {
            queue.push_back(file);
        }
    }

    fn extend_inclusion(&mut self, file: FileId, addition: Inclusion) {
        let inclusion = &mut self.inclusions[file];
        if inclusion.sometimes.is_empty() && !addition.sometimes.is_empty() {
            self.files.push(file);
        }
        inclusion.always |= addition.always;
        inclusion.sometimes |= addition.sometimes;
    }

    fn add_reverse_edges(&mut self, project: &Project) {
        for &source in &self.files {
            if !std::mem::replace(&mut self.states[source].is_reversed, true) {
                for edge in project.list_include_edges(source) {
                    self.reverse_edges.entry(edge.target).or_default().push((source, *edge));
                }
            }
        }
    }

    /// Returns the conditional edges from whose target unconditional edges lead to `file`, each with
    /// its source. Omits the architectures that always include `file`.
    pub(super) fn find_entry_edges(
        &mut self,
        project: &Project,
        file: FileId,
    ) -> Vec<(FileId, IncludeEdge)> {
        if !std::mem::replace(&mut self.has_all_reverse_edges, true) {
            self.add_reverse_edges(project);
        }
        let Inclusion { always, sometimes } = self.inclusions[file];
        let mut visited: Map<FileId, ArchitectureSet> =
            Map::from_iter([(file, sometimes - always)]);
        let mut pending = VecDeque::from([(file, sometimes - always)]);
        let mut entry_edges = Vec::new();
        while let Some((target, architectures)) = pending.pop_front() {
            for &(source, edge) in self.reverse_edges.get(&target).into_iter().flatten() {
                let architectures =
                    architectures & edge.architectures & self.inclusions[source].sometimes;
                if architectures.is_empty() {
                    continue;
                }
                if edge.is_conditional {
                    entry_edges.push((source, IncludeEdge { architectures, ..edge }));
                    continue;
                }
                let known = visited.entry(source).or_default();
                if !architectures.is_subset(*known) {
                    pending.push_back((source, architectures - *known));
                    *known |= architectures;
                }
            }
        }
        // The order of `reverse_edges` depends on the earlier units.
        entry_edges.sort_by_key(|(source, edge)| (*source, edge.line));
        entry_edges
    }
}
