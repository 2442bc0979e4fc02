//! The state and the helpers that all rules share during one run.

use crate::base::{
    ArchitectureId, FileId, IndexVec, InputDiagnostic, Location, Map, Name, format_list,
};
use crate::kconfig::{Spec, SymbolUsage};
use crate::model::Model;
use crate::project::{Project, SpellingSuggester};
use crate::tree::Scope;
use rayon::prelude::*;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// A message about more undefined symbols than this has no spelling suggestions.
const MAX_SUGGESTION_COUNT: usize = 3;

pub(crate) struct CheckContext<'a> {
    pub(crate) project: &'a Project,
    pub(crate) scope: &'a Scope,
    spelling_suggester: OnceLock<SpellingSuggester>,
    symbol_usage: OnceLock<Map<Name, SymbolUsage>>,
    sources_by_symbol: OnceLock<Map<Name, Vec<FileId>>>,
    /// The models for satisfiability queries, shared so that each pass reuses what the solver has
    /// learned. A witness would depend on the earlier queries, so it must come from a new model.
    models: IndexVec<ArchitectureId, OnceLock<Mutex<Model<'a>>>>,
    diagnostics: Mutex<Vec<InputDiagnostic>>,
}

impl<'a> CheckContext<'a> {
    pub(crate) fn new(project: &'a Project, scope: &'a Scope) -> CheckContext<'a> {
        CheckContext {
            project,
            scope,
            spelling_suggester: OnceLock::new(),
            symbol_usage: OnceLock::new(),
            sources_by_symbol: OnceLock::new(),
            models: project.kconfig.specs.indices().map(|_| OnceLock::new()).collect(),
            diagnostics: Mutex::default(),
        }
    }

    /// Locks the shared model of `architecture`, which is created on first use.
    pub(crate) fn lock_model(&self, architecture: ArchitectureId) -> MutexGuard<'_, Model<'a>> {
        let model = self.models[architecture]
            .get_or_init(|| Mutex::new(Model::new(&self.project.kconfig.specs[architecture])));
        model.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add_diagnostic(&self, diagnostic: InputDiagnostic) {
        self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner).push(diagnostic);
    }

    pub(crate) fn take_diagnostics(&self) -> Vec<InputDiagnostic> {
        std::mem::take(&mut self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Calls `function`. If a query exceeds the solver limit, records that the input at `location`
    /// was skipped, and returns `None`.
    pub(crate) fn try_solve<T>(
        &self,
        location: Location,
        function: impl FnOnce() -> T,
    ) -> Option<T> {
        match crate::model::try_solve(function) {
            Ok(value) => Some(value),
            Err(error) => {
                self.add_diagnostic(InputDiagnostic::skipped(location, error.to_string()));
                None
            }
        }
    }

    pub(crate) fn spelling_suggester(&self) -> &SpellingSuggester {
        self.spelling_suggester.get_or_init(|| SpellingSuggester::new(&self.project.kconfig))
    }

    /// Returns how the Kconfig files use `symbol`, or `None` if they only define it.
    pub(crate) fn find_symbol_usage(&self, symbol: Name) -> Option<&SymbolUsage> {
        let Project { kconfig, tree, .. } = self.project;
        let index_usage = || kconfig.index_usage(|file| tree.dialect.is_foreign(file));
        self.symbol_usage.get_or_init(index_usage).get(&symbol)
    }

    /// Returns the sources that `symbol` enables in their own Makefiles.
    pub(crate) fn list_enabled_sources(&self, symbol: Name) -> &[FileId] {
        let index_sources = || self.project.kbuild.index_sources_by_symbol();
        self.sources_by_symbol.get_or_init(index_sources).get(&symbol).map_or(&[], Vec::as_slice)
    }

    /// Returns the selected architectures that may build `file`, in the order of their priority.
    pub(crate) fn list_selected_architectures(&self, file: FileId) -> Vec<ArchitectureId> {
        let mut architectures = self.project.list_architectures(file);
        architectures.retain(|&id| self.scope.has_architecture(id));
        architectures.sort_by_key(|&id| self.scope.architecture_priority(&self.project.tree, id));
        architectures
    }

    /// Returns the element of `architectures` that defines most of the symbols in `symbol_groups`,
    /// on which a build is most likely to refute a false finding. Earlier groups take precedence.
    pub(crate) fn select_primary_architecture(
        &self,
        architectures: &[ArchitectureId],
        symbol_groups: &[Vec<Name>],
    ) -> ArchitectureId {
        let kconfig = &self.project.kconfig;
        let compute_rank = |&architecture: &ArchitectureId| {
            let spec = &kconfig.specs[architecture];
            let is_defined = |name: &&Name| {
                kconfig.find_symbol_for_macro(**name).is_some_and(|name| spec.id(name).is_some())
            };
            let defined_counts: Vec<usize> =
                symbol_groups.iter().map(|names| names.iter().filter(is_defined).count()).collect();
            let is_preferred = Some(architecture) == self.scope.preferred_architecture;
            (
                defined_counts,
                is_preferred,
                self.project.tree.dialect.get_popularity_rank(architecture),
            )
        };
        architectures.iter().copied().rev().max_by_key(compute_rank).unwrap_or_default()
    }

    /// Calls `process_batch` in parallel on batches of at most `batch_size` of `items` that have
    /// the same architecture. The batches do not depend on the thread count.
    pub(crate) fn process_by_architecture<T: Send>(
        &self,
        items: &mut [T],
        get_architecture: impl Fn(&T) -> ArchitectureId,
        batch_size: usize,
        process_batch: impl Fn(&Spec, &mut [&mut T]) + Sync,
    ) {
        let specs = &self.project.kconfig.specs;
        let mut groups: IndexVec<ArchitectureId, Vec<&mut T>> =
            specs.indices().map(|_| Vec::new()).collect();
        for item in items {
            groups[get_architecture(item)].push(item);
        }
        let mut batches = Vec::new();
        for (spec, group) in specs.iter().zip(groups.iter_mut()) {
            batches.extend(group.chunks_mut(batch_size).map(|batch| (spec, batch)));
        }
        batches.sort_by_key(|(_, batch)| std::cmp::Reverse(batch.len()));
        batches.into_iter().par_bridge().for_each(|(spec, batch)| process_batch(spec, batch));
    }

    /// Returns "no Kconfig file defines A; did you mean B?" for the `symbols` used in `file`.
    pub(crate) fn format_undefined_symbols(&self, symbols: &[Name], file: Name) -> String {
        let mut message = format!("no Kconfig file defines {}", format_list(symbols));
        if let [symbol] = symbols
            && let Some(advice) = self.describe_misplaced_prefix(*symbol, file)
        {
            message += &format!("; {advice}");
        } else if symbols.len() <= MAX_SUGGESTION_COUNT {
            let find_suggestion =
                |name: &Name| self.spelling_suggester().find_likely_symbol(name, &file);
            let suggestions: Vec<Name> = symbols.iter().filter_map(find_suggestion).collect();
            if !suggestions.is_empty() {
                message += &format!("; did you mean {}?", format_list(suggestions));
            }
        }
        message
    }

    /// Returns the right spelling if the undefined `symbol`, as used in `file`, or its definition has
    /// one prefix too many.
    fn describe_misplaced_prefix(&self, symbol: Name, file: Name) -> Option<String> {
        let Project { kconfig, tree, .. } = self.project;
        let prefix = tree.dialect.prefix;
        let prefixed_name = Name::from(&format!("{prefix}{symbol}"));
        if let Some(definition) = kconfig.definitions().get(&prefixed_name) {
            let path = definition.location.path;
            return Some(format!("`config {prefixed_name}` in {path} should be `config {symbol}`"));
        }
        let name = symbol.strip_prefix(prefix)?;
        kconfig.find_symbol_for_macro(name.into())?;
        Some(if tree.dialect.is_kconfig(&file) {
            format!("write {name}, without the prefix")
        } else {
            format!("{prefixed_name} has the prefix twice, write {symbol}")
        })
    }
}
