//! Parses and elaborates the Kconfig language of Linux 2.6 to 7.x. Loading runs no command and
//! never fails: invalid input produces an [`InputDiagnostic`], and the affected symbols become
//! unknown.

pub mod ast;
mod conf_behavior;
mod constraints;
mod cycles;
mod definition;
pub mod dotconfig;
mod elaborate;
mod grammar;
pub(crate) mod graph;
pub(crate) mod implication;
mod macros;
mod operand;
pub mod parse;
mod required_symbols;
mod shell_probes;
mod simplify;
mod spec;
mod specs;
pub(crate) mod undertaker;
mod usage;

pub(crate) use conf_behavior::ConfBehavior;
pub(crate) use constraints::UserConstraints;
pub(crate) use definition::SymbolDefinition;
pub(crate) use operand::NumericOperand;
pub(crate) use required_symbols::RequiredSymbols;
pub use spec::Spec;
pub(crate) use spec::{Select, Symbol};
pub(crate) use specs::Specs;
pub(crate) use usage::SymbolUsage;

use crate::base::{ArchitectureId, InputDiagnostic, Map, Name, Set, path, strip_module_suffix};
use crate::cache::Cache;
use crate::tree::Tree;
use ast::KconfigStatement;
use grammar::Grammar;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::convert::Infallible;
use std::sync::Arc;

/// The Kconfig files of a tree, elaborated for each of its architectures.
pub struct Kconfig {
    /// One [`Spec`] for each architecture, in the dialect's order.
    pub specs: Specs,
    /// Syntax errors and skipped input. Dependency loops are in [`Spec::loops`].
    pub diagnostics: Vec<InputDiagnostic>,
    has_loops: bool,
    /// The files that were sourced, or would have been if they existed. `None` if any file may be
    /// sourced.
    sourced: Option<Set<Name>>,
}

/// The result of elaborating all architectures. It is cached only if there is no diagnostic and no
/// loop.
#[derive(Serialize, Deserialize)]
struct KconfigSummary {
    defined: Arc<Map<Name, SymbolDefinition>>,
    sourced: Option<Set<Name>>,
    diagnostics: Vec<InputDiagnostic>,
    has_loops: bool,
    /// True also for a loop that simplification removed.
    has_simplified_entries: bool,
}

impl KconfigSummary {
    fn compute(tree: &Tree, specs: &mut Specs) -> KconfigSummary {
        let diagnostics = specs.elaborate_all();
        let sourced = specs
            .iter()
            .all(|spec| !spec.is_incomplete)
            .then(|| specs.iter().flat_map(|spec| spec.files.iter().copied()).collect());
        let has_loops = specs.iter().any(|spec| !spec.loops.is_empty());
        let has_simplified_entries = specs.iter().any(|spec| spec.has_simplified_entries);
        KconfigSummary {
            defined: Arc::new(collect_definitions(tree, specs)),
            sourced,
            diagnostics,
            has_loops,
            has_simplified_entries,
        }
    }
}

impl Kconfig {
    pub fn load(tree: &Tree) -> Kconfig {
        Kconfig::load_with(tree, UserConstraints::default(), &Cache::default())
    }

    pub(crate) fn load_with(tree: &Tree, constraints: UserConstraints, cache: &Cache) -> Kconfig {
        Kconfig::parse_and_elaborate(tree, Grammar::detect(tree), constraints, cache, |_| None)
    }

    /// Loads another version of the tree, in which the sorted files `changed` differ. The syntax
    /// trees of all other files are reused.
    pub(crate) fn reload_changed(&self, tree: &Tree, changed: &[Name], cache: &Cache) -> Kconfig {
        let grammar = Grammar::detect(tree);
        let has_same_grammar = grammar == self.specs.grammar;
        let find_parsed = |file: &Name| {
            if has_same_grammar && changed.binary_search(file).is_err() {
                self.specs.parsed.get(file).cloned()
            } else {
                None
            }
        };
        Kconfig::parse_and_elaborate(
            tree,
            grammar,
            self.user_constraints().clone(),
            cache,
            find_parsed,
        )
    }

    pub(crate) fn user_constraints(&self) -> &UserConstraints {
        &self.specs.constraints
    }

    /// Returns every symbol that some Kconfig file defines, whether or not the file is sourced.
    pub(crate) fn definitions(&self) -> &Map<Name, SymbolDefinition> {
        &self.specs.defined
    }

    /// Returns the int, hex and string symbols.
    pub(crate) fn collect_scalar_symbols(&self) -> Set<Name> {
        self.definitions()
            .iter()
            .filter(|(_, definition)| definition.is_scalar)
            .map(|(name, _)| *name)
            .collect()
    }

    /// `find_parsed` returns the syntax tree of a file that need not be parsed again.
    #[tracing::instrument(skip_all)]
    fn parse_and_elaborate(
        tree: &Tree,
        grammar: Grammar,
        constraints: UserConstraints,
        cache: &Cache,
        find_parsed: impl Fn(&Name) -> Option<Arc<ast::KconfigFile>> + Sync,
    ) -> Kconfig {
        let is_kconfig = |file: &&Name| {
            tree.dialect.is_kconfig(file)
                && tree.resolve_template(file) == **file
                && constraints.undertaker_model.is_none()
        };
        let parse_file = |file: &Name| {
            let read = || parse::read_file(tree, *file, &grammar).ok().map(Arc::new);
            Some((*file, find_parsed(file).or_else(read)?))
        };
        let files = tree.files().par_iter().filter(is_kconfig);
        let parsed: Map<Name, Arc<ast::KconfigFile>> = files.filter_map(parse_file).collect();
        let cache = if constraints.is_empty() { cache } else { &Cache::default() };
        let mut files = Vec::from_iter(parsed.keys().copied());
        files.extend(Grammar::list_source_paths());
        let compute_stamp = |summary: &KconfigSummary| {
            if !summary.diagnostics.is_empty() || summary.has_simplified_entries {
                return None;
            }
            let sourced = summary.sourced.as_ref()?;
            tree.compute_files_stamp(files.iter().chain(sourced))
        };
        let mut specs = Specs::new(tree, parsed, grammar, constraints);
        let key = (tree.root(), format!("{:?}", tree.dialect.profile));
        let compute_summary = || Ok::<_, Infallible>(KconfigSummary::compute(tree, &mut specs));
        let Ok(KconfigSummary { defined, sourced, diagnostics, has_loops, .. }) =
            cache.get_or_compute(("kconfig", key), compute_stamp, compute_summary);
        specs.set_definitions(defined);
        Kconfig { specs, diagnostics, has_loops, sourced }
    }

    /// Whether some architecture has a dependency loop, whose symbols are then unknown.
    pub fn has_loops(&self) -> bool {
        self.has_loops
    }

    /// Returns the architectures on which `diagnostic` occurs.
    pub fn find_architectures_with_diagnostic(
        &self,
        diagnostic: &InputDiagnostic,
    ) -> Vec<ArchitectureId> {
        if self.diagnostics.binary_search(diagnostic).is_err() {
            return Vec::new();
        }
        let has_diagnostic = |&index: &ArchitectureId| {
            self.specs[index].diagnostics.binary_search(diagnostic).is_ok()
        };
        self.specs.indices().filter(has_diagnostic).collect()
    }

    /// Fails if `tree` has Kconfig files but no root file, so that none of them was loaded.
    pub fn check_model_is_loaded(&self, tree: &Tree) -> anyhow::Result<()> {
        let architectures = &tree.dialect.architectures;
        if self.user_constraints().undertaker_model.is_some()
            || architectures
                .iter()
                .any(|architecture| tree.contains_file(&architecture.root_kconfig))
        {
            return Ok(());
        }
        // `Config.in` is the file name of Buildroot, BusyBox and uClibc-ng.
        let is_candidate = |file: &Name| {
            let name = path::file_name(file);
            let is_kconfig = tree.dialect.is_kconfig(file) || name.starts_with("Config.in");
            is_kconfig && !path::is_c_source(file) && !tree.dialect.is_foreign(file)
        };
        let mut files: Vec<Name> = tree.files().iter().copied().filter(is_candidate).collect();
        files.sort_by_key(|file| (file.matches('/').count(), file.len(), *file));
        let Some(root) = files.first() else { return Ok(()) };
        let mut settings =
            format!("    [dialect]\n    root = {}", toml::Value::from(root.as_str()));
        if !tree.dialect.is_kconfig(root) {
            settings += "\n    kconfig_files = [\"Config.\"]";
        }
        anyhow::bail!(
            "no Kconfig file was loaded: the root file '{}' does not exist, but the tree has {}\n\
             Name the root file in coroner.toml, for example:\n{settings}",
            tree.dialect.root,
            crate::base::format_list(&files)
        )
    }

    /// Whether a change to `file` could change the loaded model.
    pub(crate) fn depends_on_file(&self, file: &str) -> bool {
        let is_sourced =
            || self.sourced.as_ref().is_none_or(|sourced| sourced.contains(&file.into()));
        let profile = self.specs.profile();
        profile.is_kconfig(file)
            || !profile.generated.is_empty()
            || grammar::CONF_DIRECTORIES.iter().any(|directory| file.starts_with(directory))
            || !path::is_c_source(file) && is_sourced()
    }

    /// Whether invalid or skipped input may define `name`, on any architecture.
    pub(crate) fn may_be_unread(&self, name: Name) -> bool {
        let is_same_on_all_architectures =
            self.diagnostics.is_empty() && !self.specs.profile().is_open_ended;
        self.specs
            .iter()
            .take(if is_same_on_all_architectures { 1 } else { usize::MAX })
            .any(|spec| spec.may_be_unread(name))
    }

    /// Returns the symbol that defines the unprefixed macro `name`: `X` for `X` and `X_MODULE`.
    pub(crate) fn find_symbol_for_macro(&self, name: Name) -> Option<Name> {
        if self.definitions().contains_key(&name) {
            return Some(name);
        }
        strip_module_suffix(&name).filter(|symbol| self.definitions().contains_key(symbol))
    }
}

/// Indexes the symbols of all parsed files that are not foreign, and those that only elaboration
/// discovered.
fn collect_definitions(tree: &Tree, specs: &Specs) -> Map<Name, SymbolDefinition> {
    let files = specs.parsed.iter().filter(|(path, _)| !tree.dialect.is_foreign(path));
    let statements = files.flat_map(|(_, file)| &file.statements);
    let literal_entries = statements.filter_map(|statement| match statement {
        KconfigStatement::Entry(entry) if !entry.has_macros => Some(entry),
        _ => None,
    });
    let mut visited = Set::default();
    let discovered_entries = specs
        .iter()
        .flat_map(|spec| &spec.discovered_entries)
        .filter(|entry| visited.insert((entry.location, entry.name)));
    definition::index_definitions(literal_entries.chain(discovered_entries).map(|entry| &**entry))
}
