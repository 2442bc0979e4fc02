//! Maps each C identifier of the tree to its declarations, definitions and exports.

mod exports;
mod include_edges;
mod removals;
mod rust;

pub(crate) use include_edges::IncludeEdge;

use super::scan_cache::FileSummary;
use super::{Project, scan_cache};
use crate::base::path::SourceKind;
use crate::base::{ArchitectureId, ArchitectureSet, Condition, FileId, IndexVec, Map, Name, Set};
use crate::c;
use crate::c::{IndexEntry, ParsedFile, TokenKey};
use crate::cache::Cache;
use crate::cpp::BranchTree;
use crate::tree::Tree;
use removals::Removals;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

/// The constants of a larger private header are mostly registers, of which Linux has millions.
const MAX_SMALL_HEADER_SIZE: usize = 4096;

/// Returns whether the items of the file at `path`, of `size` bytes, include all its constants.
fn has_all_constants(path: &str, size: usize) -> bool {
    size <= MAX_SMALL_HEADER_SIZE && path.ends_with(".h")
        || path.starts_with("include/")
        || path.starts_with("arch/")
}

impl FileSummary for Vec<IndexEntry> {
    const CACHE_NAME: &str = "outlines";

    fn from_source(_: &Tree, path: &str, bytes: &[u8]) -> Self {
        c::build_item_tree(path, bytes, has_all_constants(path, bytes.len()))
    }
}

/// The entries of some files, bucketed by the hash of their identifier. Building a hash map would
/// take longer than checking a patch.
struct BucketTable {
    /// The end offset of each bucket in `slots`.
    bucket_ends: Vec<u32>,
    slots: Vec<BucketSlot>,
}

#[derive(Clone, Copy)]
struct BucketSlot {
    /// The low 32 bits of the hash of the identifier.
    partial_hash: u32,
    file: FileId,
    /// The index in the outline of `file`.
    entry_index: u32,
}

/// The facts about one file that are computed on first use.
#[derive(Default)]
struct FileCache {
    branch_tree: OnceLock<Arc<BranchTree>>,
    header: OnceLock<Arc<AnalyzedFile>>,
    architectures: OnceLock<include_edges::FileArchitectures>,
    include_edges: OnceLock<Box<[IncludeEdge]>>,
    macro_names: OnceLock<Box<Set<TokenKey>>>,
    exports: OnceLock<Box<exports::ExportTable>>,
}

pub struct Index {
    pub(crate) outlines: IndexVec<FileId, Arc<Vec<IndexEntry>>>,
    /// May belong to an earlier version of the tree, and is then stale for `changed_files`.
    base_table: Arc<BucketTable>,
    /// Sorted.
    changed_files: Vec<FileId>,
    /// The entries of `changed_files`.
    overlay_table: BucketTable,
    files: IndexVec<FileId, FileCache>,
    architecture_words: IndexVec<ArchitectureId, OnceLock<Set<TokenKey>>>,
    /// Set if the tree is the result of a change.
    removals: OnceLock<Removals>,
    /// The Rust files that may define each symbol.
    rust_symbols: OnceLock<Map<TokenKey, Vec<FileId>>>,
}

impl BucketTable {
    /// Sorts the entries of `files` into buckets with a counting sort.
    fn new(
        outlines: &IndexVec<FileId, Arc<Vec<IndexEntry>>>,
        files: impl Iterator<Item = FileId> + Clone,
    ) -> BucketTable {
        let entry_count: usize = files.clone().map(|file| outlines[file].len()).sum();
        let empty_slot = BucketSlot { partial_hash: 0, file: FileId::from_raw(0), entry_index: 0 };
        let mut table = BucketTable {
            bucket_ends: vec![0; (entry_count / 8).next_power_of_two()],
            slots: vec![empty_slot; entry_count],
        };
        for entry in files.clone().flat_map(|file| outlines[file].iter()) {
            let bucket = table.get_bucket(entry.name);
            table.bucket_ends[bucket] += 1;
        }
        // Replace each size by the start offset. Filling a bucket advances that to its end offset.
        let mut offset = 0;
        for size in &mut table.bucket_ends {
            offset += std::mem::replace(size, offset);
        }
        for file in files {
            for (entry, entry_index) in outlines[file].iter().zip(0..) {
                let bucket = table.get_bucket(entry.name);
                table.slots[table.bucket_ends[bucket] as usize] =
                    BucketSlot { partial_hash: entry.name as u32, file, entry_index };
                table.bucket_ends[bucket] += 1;
            }
        }
        table
    }

    fn get_bucket(&self, name: TokenKey) -> usize {
        (name >> 36) as usize & (self.bucket_ends.len() - 1)
    }

    /// Returns the sorted files and entry indices of `name`, and those of hash collisions.
    fn find_candidates(&self, name: TokenKey) -> impl Iterator<Item = (FileId, usize)> {
        let bucket = self.get_bucket(name);
        let start = bucket.checked_sub(1).map_or(0, |previous| self.bucket_ends[previous]);
        self.slots[start as usize..self.bucket_ends[bucket] as usize]
            .iter()
            .filter(move |slot| slot.partial_hash == name as u32)
            .map(|slot| (slot.file, slot.entry_index as usize))
    }
}

/// A fully parsed file with its `#if` branches.
pub(crate) struct AnalyzedFile {
    pub(crate) file: FileId,
    pub(crate) source: ParsedFile,
    pub(crate) branch_tree: Arc<BranchTree>,
}

impl AnalyzedFile {
    pub(crate) fn is_in_same_branch(&self, first_token: u32, second_token: u32) -> bool {
        let find_branch =
            |token| self.branch_tree.find_branch_at_line(self.source.get_token_line(token));
        find_branch(first_token) == find_branch(second_token)
    }

    /// Returns the presence condition of `token` within the file.
    pub(crate) fn get_token_condition(&self, token: u32) -> Condition {
        self.branch_tree.get_line_condition(self.source.get_token_line(token))
    }
}

impl Index {
    #[tracing::instrument(name = "load_index", skip_all)]
    pub(super) fn load(tree: &Tree, cache: &Cache) -> Index {
        let (outlines, _) =
            scan_cache::scan_files(tree, cache, &|file| !tree.dialect.is_foreign(file));
        Index::from_outlines(outlines)
    }

    /// Returns the index of `new_tree`, which differs from `old_tree` in `changed_paths`.
    pub(super) fn update_files(
        &self,
        old_tree: &Tree,
        new_tree: &Tree,
        changed_paths: &[Name],
    ) -> Index {
        let changed_paths = Vec::from_iter(
            changed_paths.iter().copied().filter(|file| !new_tree.dialect.is_foreign(file)),
        );
        let outlines = scan_cache::rescan_files(old_tree, &self.outlines, new_tree, &changed_paths);
        if !new_tree.has_same_files(old_tree) {
            return Index::from_outlines(outlines);
        }
        let mut changed_files = BTreeSet::from_iter(self.changed_files.iter().copied());
        changed_files.extend(changed_paths.iter().filter_map(|file| new_tree.find_file(file)));
        Index::with_base_table(self.base_table.clone(), Vec::from_iter(changed_files), outlines)
    }

    fn from_outlines(outlines: IndexVec<FileId, Arc<Vec<IndexEntry>>>) -> Index {
        let base_table = Arc::new(BucketTable::new(&outlines, outlines.indices()));
        Index::with_base_table(base_table, Vec::new(), outlines)
    }

    fn with_base_table(
        base_table: Arc<BucketTable>,
        changed_files: Vec<FileId>,
        outlines: IndexVec<FileId, Arc<Vec<IndexEntry>>>,
    ) -> Index {
        Index {
            overlay_table: BucketTable::new(&outlines, changed_files.iter().copied()),
            files: outlines.iter().map(|_| FileCache::default()).collect(),
            architecture_words: (0..ArchitectureSet::CAPACITY).map(|_| OnceLock::new()).collect(),
            outlines,
            base_table,
            changed_files,
            removals: OnceLock::new(),
            rust_symbols: OnceLock::new(),
        }
    }

    /// Returns the entries of `name`, sorted by file and line.
    pub(crate) fn find_entries(
        &self,
        name: TokenKey,
    ) -> impl Iterator<Item = (FileId, IndexEntry)> {
        let unchanged = self
            .base_table
            .find_candidates(name)
            .filter(|(file, _)| self.changed_files.binary_search(file).is_err());
        itertools::merge(unchanged, self.overlay_table.find_candidates(name))
            .map(|(file, entry_index)| (file, self.outlines[file][entry_index]))
            .filter(move |(_, entry)| entry.name == name)
    }
}

impl Project {
    /// Returns [`Project::arms`], computed once for each file.
    pub(crate) fn get_cached_branches(&self, file: FileId) -> &Arc<BranchTree> {
        self.index().files[file].branch_tree.get_or_init(|| Arc::new(self.arms(file)))
    }

    /// Whether the brackets or directives of a C file do not balance, so that any identifier in it
    /// may be defined there. Returns false unless the index is loaded.
    pub fn has_unknown_names(&self, file: FileId) -> bool {
        let first_entry = self.index.get().and_then(|index| index.outlines[file].first());
        first_entry.is_some_and(|entry| entry.line == 0)
            && !SourceKind::Assembly.matches(&self.path(file))
    }

    /// Parses `file`. Only headers are cached, because a source file is rarely requested twice.
    pub(crate) fn analyze_file(&self, file: FileId) -> Arc<AnalyzedFile> {
        let parse_file = || {
            let path = self.path(file);
            let bytes = self.tree.read(&path).unwrap_or_default();
            let has_all_constants = has_all_constants(&path, bytes.len()) || !self.is_header(file);
            let source = ParsedFile::parse(bytes, has_all_constants);
            Arc::new(AnalyzedFile {
                file,
                source,
                branch_tree: self.get_cached_branches(file).clone(),
            })
        };
        if self.is_header(file) {
            self.index().files[file].header.get_or_init(parse_file).clone()
        } else {
            parse_file()
        }
    }
}
