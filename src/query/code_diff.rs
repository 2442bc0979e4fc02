//! The files and blocks that only one of two configurations compiles.

use crate::base::path::SourceKind;
use crate::base::{Condition, FileId, Location, Map, Name, Set, deduplicate, path};
use crate::c::{ItemKind, ParsedFile};
use crate::cpp::{Branch, BranchTree};
use crate::logic::Bit;
use crate::model::{Model, UserConfig};
use crate::project::Project;
use crate::sample::coverage_targets::encode_compiled;
use crate::tree::Scope;
use rayon::prelude::*;
use serde::Serialize;
use std::ops::Range;

/// The number of files that share one pair of models.
const FILES_PER_CHUNK: usize = 8192;

/// A branch, or a whole file if its line is 0.
#[derive(Clone, Serialize)]
pub(crate) struct CodeRegion {
    #[serde(flatten)]
    pub(crate) location: Location,
    /// The global functions of a whole file. Filled only if another file may replace it.
    #[serde(skip)]
    functions: Vec<Name>,
}

#[derive(Serialize)]
pub(crate) struct CodeDifference {
    /// `delta` if code is added or removed, and `mutex` if it replaces other code.
    pub(crate) kind: &'static str,
    /// The code that only the first configuration compiles.
    pub(crate) a: Option<CodeRegion>,
    /// The code that only the second configuration compiles.
    pub(crate) b: Option<CodeRegion>,
    /// The symbols that cause the difference, each with its two values.
    #[serde(rename = "options")]
    pub(crate) symbols: Vec<(Name, [String; 2])>,
    /// For a replacement, the functions that both regions define.
    pub(crate) paired: Vec<Name>,
    /// For a replacement, the functions that only `a` defines.
    pub(crate) only_a: Vec<Name>,
    /// For a replacement, the functions that only `b` defines.
    pub(crate) only_b: Vec<Name>,
}

/// Each pair, here and in the methods, has one element for each of the two configurations.
struct CodeComparator<'a> {
    project: &'a Project,
    configs: &'a [UserConfig<'a>; 2],
    models: [Model<'a>; 2],
}

pub(crate) fn compare_compiled_code(
    project: &Project,
    scope: &Scope,
    configs: &[UserConfig; 2],
) -> Vec<CodeDifference> {
    let is_selected = |&file: &FileId| {
        let path = project.path(file);
        path::is_c_source(&path) && scope.has_path(&path) && !project.is_host_program(file)
    };
    let files = Vec::from_iter(project.scans.indices().filter(is_selected));
    let compare_chunk = |chunk: &[FileId]| {
        let models = configs.each_ref().map(|config| config.to_configuration().model);
        let mut comparator = CodeComparator { project, configs, models };
        Vec::from_iter(chunk.iter().flat_map(|&file| comparator.compare_file(file)))
    };
    let mut differences: Vec<CodeDifference> =
        files.par_chunks(FILES_PER_CHUNK).flat_map_iter(compare_chunk).collect();
    merge_replaced_files(project, &mut differences);
    differences
}

impl CodeComparator<'_> {
    /// Returns whether each configuration compiles code under `branch_condition`, for some values
    /// of the macros that are not symbols.
    fn may_compile(
        &mut self,
        file_conditions: &[Condition; 2],
        branch_condition: &Condition,
    ) -> [bool; 2] {
        [0, 1].map(|side| {
            encode_compiled(&mut self.models[side], &file_conditions[side], branch_condition, false)
                == Bit::TRUE
        })
    }

    fn compare_file(&mut self, file: FileId) -> Vec<CodeDifference> {
        let project = self.project;
        let path = project.path(file);
        let is_header = SourceKind::Header.matches(&path);
        let is_skipped = if is_header {
            project.scans[file].directives.len() < 2
        } else {
            project.kbuild.variants[file].is_empty()
                && project.find_link_targets(file).iter().all(|target| target.is_unlisted)
        };
        if is_skipped {
            return Vec::new();
        }
        let presence = project.presence(file);
        let file_conditions = [presence.clone(), presence.clone()];
        let is_built = self.may_compile(&file_conditions, &Condition::TRUE);
        if is_built != [true, true] {
            if is_header || is_built == [false, false] {
                return Vec::new();
            }
            let locations = is_built.map(|is_built| is_built.then_some(Location { path, line: 0 }));
            return vec![self.create_difference(locations, &[presence])];
        }
        let branch_tree = project.arms(file);
        let is_compiled: Vec<[bool; 2]> = branch_tree
            .branches
            .iter()
            .map(|branch| self.may_compile(&file_conditions, &branch.presence_condition))
            .collect();
        if is_compiled.iter().all(|[a, b]| a == b) {
            return Vec::new();
        }
        if is_header && !project.is_public_header(file, self.configs[0].architecture) {
            let include_conditions = self
                .configs
                .each_ref()
                .map(|config| project.compute_compile_condition(file, config.architecture));
            if self.may_compile(&include_conditions, &Condition::TRUE) != [true, true] {
                return Vec::new();
            }
        }
        self.compare_branches(path, &branch_tree, &is_compiled)
    }

    /// Returns a difference for each conditional of which the configurations compile different
    /// branches. `is_compiled` has one pair for each branch.
    fn compare_branches(
        &self,
        path: Name,
        branch_tree: &BranchTree,
        is_compiled: &[[bool; 2]],
    ) -> Vec<CodeDifference> {
        let mut differences = Vec::new();
        let mut source = None;
        for (index, branch) in branch_tree.branches.iter().enumerate() {
            let is_parent_compiled =
                branch.parent.is_none_or(|parent| is_compiled[parent] == [true, true]);
            if branch.first_branch != index || !is_parent_compiled {
                continue;
            }
            let exclusive_branches = [0, 1].map(|side| {
                branch_tree
                    .list_sibling_branches(index)
                    .find(|&id| is_compiled[id][side] && !is_compiled[id][1 - side])
                    .map(|id| &branch_tree.branches[id])
            });
            let conditions = Vec::from_iter(
                exclusive_branches.iter().flatten().map(|branch| branch.local_condition.clone()),
            );
            if conditions.is_empty() {
                continue;
            }
            let locations =
                exclusive_branches.map(|branch| Some(Location { path, line: branch?.line }));
            let mut difference = self.create_difference(locations, &conditions);
            if let [Some(a), Some(b)] = exclusive_branches {
                let source = source.get_or_insert_with(|| parse_source(self.project, &path));
                let list_branch_functions = |branch: &Branch| {
                    list_functions(
                        source,
                        |role| role != ItemKind::Invocation,
                        branch.line..branch.end_line,
                    )
                };
                difference.mark_as_replacement(list_branch_functions(a), list_branch_functions(b));
            }
            differences.push(difference);
        }
        differences
    }

    /// Attributes the difference to the symbols of `conditions` whose values differ.
    fn create_difference(
        &self,
        locations: [Option<Location>; 2],
        conditions: &[Condition],
    ) -> CodeDifference {
        let names = conditions
            .iter()
            .flat_map(Condition::collect_symbols)
            .filter_map(|name| self.project.kconfig.find_symbol_for_macro(name));
        let mut symbols = Vec::new();
        for name in deduplicate(names) {
            let [a, b] = self
                .configs
                .each_ref()
                .map(|config| config.resolved.get_raw_value(name).unwrap_or("n"));
            if a != b {
                symbols.push((name, [a.to_owned(), b.to_owned()]));
            }
        }
        let [a, b] = locations
            .map(|location| Some(CodeRegion { location: location?, functions: Vec::new() }));
        CodeDifference {
            kind: "delta",
            a,
            b,
            symbols,
            paired: Vec::new(),
            only_a: Vec::new(),
            only_b: Vec::new(),
        }
    }
}

impl CodeDifference {
    fn mark_as_replacement(&mut self, a_functions: Vec<Name>, b_functions: Vec<Name>) {
        self.kind = "mutex";
        self.only_b =
            b_functions.iter().copied().filter(|name| !a_functions.contains(name)).collect();
        (self.paired, self.only_a) =
            a_functions.into_iter().partition(|name| b_functions.contains(name));
    }
}

fn parse_source(project: &Project, path: &str) -> ParsedFile {
    ParsedFile::parse_top_level(project.tree.read(path).unwrap_or_default())
}

/// Returns the functions of `source` that are named in `lines`, and whose kind `kind_filter` accepts.
fn list_functions(
    source: &ParsedFile,
    kind_filter: impl Fn(ItemKind) -> bool,
    lines: Range<u32>,
) -> Vec<Name> {
    let is_selected = |&index: &usize| {
        kind_filter(source.items[index].kind)
            && lines.contains(&source.get_token_line(source.items[index].name_token))
            && source.parse_signature(index).is_some()
    };
    let indices = (0..source.items.len()).filter(is_selected);
    deduplicate(
        indices.map(|index| Name::from(source.get_token_text(source.items[index].name_token))),
    )
}

fn get_functions(region: &Option<CodeRegion>) -> &[Name] {
    region.as_ref().map_or(&[], |region| &region.functions)
}

/// Merges a removed and an added file into one replacement if they define the same global function,
/// because they can never be linked together.
fn merge_replaced_files(project: &Project, differences: &mut Vec<CodeDifference>) {
    let is_file = |region: &Option<CodeRegion>| {
        region.as_ref().is_some_and(|region| region.location.line == 0)
    };
    let has_removed_file = differences.iter().any(|difference| is_file(&difference.a));
    let has_added_file = differences.iter().any(|difference| is_file(&difference.b));
    if !has_removed_file || !has_added_file {
        return;
    }
    differences
        .par_iter_mut()
        .flat_map_iter(|difference| difference.a.iter_mut().chain(&mut difference.b))
        .filter(|region| region.location.line == 0)
        .for_each(|region| {
            let source = parse_source(project, &region.location.path);
            region.functions =
                list_functions(&source, |role| role == ItemKind::Global, 0..u32::MAX);
        });
    let mut added_functions: Map<Name, usize> = Map::default();
    for (index, difference) in differences.iter().enumerate() {
        added_functions.extend(get_functions(&difference.b).iter().map(|name| (*name, index)));
    }
    let mut merged_indices = Set::default();
    for index in 0..differences.len() {
        let removed_functions = get_functions(&differences[index].a);
        let Some(&added_index) =
            removed_functions.iter().find_map(|name| added_functions.get(name))
        else {
            continue;
        };
        let added_region = differences[added_index].b.clone();
        let mut added_symbols = differences[added_index].symbols.clone();
        let difference = &mut differences[index];
        added_symbols.retain(|symbol| !difference.symbols.contains(symbol));
        difference.symbols.append(&mut added_symbols);
        difference.b = added_region;
        let a_functions = get_functions(&difference.a).to_vec();
        let b_functions = get_functions(&difference.b).to_vec();
        difference.mark_as_replacement(a_functions, b_functions);
        merged_indices.insert(added_index);
    }
    let mut index = 0;
    differences.retain(|_| {
        let is_merged = merged_indices.contains(&index);
        index += 1;
        !is_merged
    });
}
