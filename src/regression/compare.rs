//! Runs a plan on the tree after a change, and keeps the diagnostics that the tree before it lacks
//! in the same configuration. That tree is compiled only where there is a diagnostic to compare.

use super::ChangedLines;
use super::builder::{Omission, TreeBuilder, UnitResult};
use super::diagnostic::{Diagnostic, Stage};
use super::plan::Compilation;
use crate::base::{Name, format_count};
use crate::build::run_jobs;
use indicatif::ProgressBar;
use itertools::Itertools;

/// Two versions of a tree.
pub(super) struct Step<'a> {
    /// `None` if there is no change, and every diagnostic counts.
    pub(super) before: Option<&'a TreeBuilder<'a>>,
    pub(super) after: &'a TreeBuilder<'a>,
    pub(super) changes: ChangedLines<'a>,
    pub(super) progress: &'a ProgressBar,
}

/// The result of one compilation.
pub(super) struct Outcome {
    pub(super) compilation: Compilation,
    pub(super) result: Result<UnitResult, Omission>,
    pub(super) new_diagnostics: Vec<Diagnostic>,
}

impl Step<'_> {
    /// Returns the outcomes in the order of `compilations`.
    pub(super) fn run_compilations(&self, compilations: Vec<Compilation>) -> Vec<Outcome> {
        let mut builds: Vec<Vec<(usize, Compilation)>> = Vec::new();
        for (index, compilation) in compilations.into_iter().enumerate() {
            match builds.iter_mut().find(|build| build[0].1.config.is_same(&compilation.config)) {
                Some(build) => build.push((index, compilation)),
                None => builds.push(vec![(index, compilation)]),
            }
        }
        self.progress.inc_length(builds.len() as u64);
        let outcomes = run_jobs(&builds, |build| self.run_build(build)).into_iter().flatten();
        outcomes.sorted_by_key(|(index, _)| *index).map(|(_, outcome)| outcome).collect()
    }

    /// `build` has compilations with the same configuration.
    fn run_build(&self, build: &[(usize, Compilation)]) -> Vec<(usize, Outcome)> {
        let config = &build[0].1.config;
        let get_path = |compilation: &Compilation| self.after.project.path(compilation.unit);
        let units = Vec::from_iter(build.iter().map(|(_, compilation)| get_path(compilation)));
        let results = self.after.compile_units(config, &units, &self.changes);

        let get_old_path =
            |unit: Name| self.changes.diff.map_or(unit, |diff| diff.get_old_path(unit));
        let has_diagnostics = |result: &Result<UnitResult, _>| {
            result.as_ref().is_ok_and(|result| !result.diagnostics.is_empty())
        };
        let compared = units.iter().zip(&results).filter(|(_, result)| has_diagnostics(result));
        let mut old_units = Vec::from_iter(compared.map(|(&unit, _)| get_old_path(unit)));
        let mut old_results = Vec::new();
        if let Some(before) = self.before {
            old_units.retain(|unit| before.project.tree.contains_file(unit));
            if !old_units.is_empty() {
                old_results = before.compile_units(config, &old_units, &self.changes);
            }
        }
        self.progress.inc(1);

        let mut outcomes = Vec::new();
        for ((index, compilation), mut result) in build.iter().cloned().zip(results) {
            let unit = get_path(&compilation);
            let old_index = old_units.iter().position(|old| *old == get_old_path(unit));
            let mut new_diagnostics = Vec::new();
            match (&result, old_index.and_then(|index| old_results.get(index))) {
                (Err(_), _) => {}
                (Ok(new), Some(Ok(old))) => new_diagnostics = self.subtract_diagnostics(new, old),
                (Ok(new), None | Some(Err(Omission::NotBuilt))) => {
                    new_diagnostics = new.diagnostics.clone();
                    new_diagnostics.retain(|diagnostic| self.is_caused_by_unit(unit, diagnostic));
                }
                (Ok(_), Some(Err(Omission::Failed(reason)))) => {
                    result = Err(Omission::Failed(format!("before the change, {reason}")));
                }
            }
            tracing::info!("{unit} on {}: {}", config.describe(), describe_result(&result));
            outcomes.push((index, Outcome { compilation, result, new_diagnostics }));
        }
        outcomes
    }

    /// Returns the diagnostics of which `new` has more than `old`. Of equal ones, those on changed
    /// lines count as the new ones.
    fn subtract_diagnostics(&self, new: &UnitResult, old: &UnitResult) -> Vec<Diagnostic> {
        let mut old_counts = old.diagnostics.iter().counts_by(Diagnostic::compute_key);
        let has_old_error = old.find_compiler_error().is_some();
        let is_on_changed_line =
            |index: &usize| self.changes.has_line(new.diagnostics[*index].location);
        let mut new_indices = Vec::new();
        for index in (0..new.diagnostics.len()).sorted_by_key(is_on_changed_line) {
            match old_counts.get_mut(&new.diagnostics[index].compute_key()) {
                Some(count) if *count > 0 => *count -= 1,
                // An error can hide any later diagnostic.
                _ if has_old_error && !is_on_changed_line(&index) => {}
                _ => new_indices.push(index),
            }
        }
        new_indices.into_iter().sorted().map(|index| new.diagnostics[index].clone()).collect()
    }

    /// Returns whether `diagnostic` counts for a `unit` that was not compiled before.
    fn is_caused_by_unit(&self, unit: Name, diagnostic: &Diagnostic) -> bool {
        let path = diagnostic.location.path;
        if self.changes.has_file(path) {
            return true;
        }
        // A header that is nowhere in the tree may be one that another directory generates.
        if let Some(header) = diagnostic.get_missing_header() {
            return self.after.project.includes.find_files_named(header).next().is_some();
        }
        diagnostic.is_error || diagnostic.stage != Stage::Compiler || path == unit
    }
}

fn describe_result(result: &Result<UnitResult, Omission>) -> String {
    match result {
        Ok(result) => format_count(result.diagnostics.len(), "diagnostic"),
        Err(Omission::NotBuilt) => "not built".into(),
        Err(Omission::Failed(reason)) => reason.clone(),
    }
}
