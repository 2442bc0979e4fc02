//! Finds a small configuration that shows a diagnostic, and the symbol that decides whether it does.

use super::builder::{BuildConfig, UnitResult};
use super::compare::{Outcome, Step};
use super::diagnostic::{Diagnostic, Stage};
use super::plan::{Planner, create_64_bit_condition};
use super::suspects::list_suspects;
use crate::base::{Atom, Condition, Name};
use crate::build::run_jobs;
use crate::model::try_solve;
use itertools::Itertools;

/// The number of suspects that are tested for one diagnostic, and of settings after them.
const MAX_SUSPECTS: usize = 6;
const MAX_SETTINGS: usize = 4;

/// The number of symbols that are tested at once.
const BATCH_SIZE: usize = 2;

/// What distinguishes the builds that show a diagnostic from those that do not.
#[derive(Clone, Default)]
pub(super) enum Trigger {
    /// Every build of the unit showed it.
    Always,
    Setting(Name, String),
    AsModule,
    /// Only builds on other architectures lack it.
    Architecture,
    #[default]
    Unknown,
}

#[derive(Default)]
pub(super) struct Reduction {
    pub(super) trigger: Trigger,
    /// A smaller build that shows the diagnostic, if the first one was not minimal.
    pub(super) smaller_build: Option<(BuildConfig, UnitResult)>,
    /// The result with the other value of the symbol of `trigger`, if that was built.
    pub(super) passing_result: Option<UnitResult>,
}

pub(super) struct Reducer<'a, 'p> {
    pub(super) step: &'a Step<'a>,
    pub(super) planner: &'a mut Planner<'p>,
    pub(super) diagnostic: &'a Diagnostic,
    pub(super) outcome: &'a Outcome,
    pub(super) result: &'a UnitResult,
}

/// Returns whether `result` has `diagnostic`, or `None` if an error may hide it.
pub(super) fn shows_diagnostic(result: &UnitResult, diagnostic: &Diagnostic) -> Option<bool> {
    let key = diagnostic.compute_key();
    let is_same = |other: &Diagnostic| {
        other.compute_key() == key
            || other.identifier.is_some()
                && (other.identifier, other.location)
                    == (diagnostic.identifier, diagnostic.location)
    };
    if result.diagnostics.iter().any(is_same) {
        return Some(true);
    }
    // The front end goes on after any error but a missing header. Later stages do not run.
    let is_from_front_end = diagnostic.stage == Stage::Compiler
        && diagnostic.is_error
        && !diagnostic.message.contains("declared with");
    let is_hidden = if is_from_front_end {
        result.diagnostics.iter().any(|other| other.get_missing_header().is_some())
    } else {
        result.find_compiler_error().is_some()
    };
    (!is_hidden).then_some(false)
}

/// Compiles the unit of `outcome` in `config`.
fn compile_unit(step: &Step, outcome: &Outcome, config: &BuildConfig) -> Option<UnitResult> {
    let unit = step.after.project.path(outcome.compilation.unit);
    step.after.compile_unit(config, unit, &step.changes).ok()
}

impl Reducer<'_, '_> {
    /// `outcomes` are all compilations of the step.
    #[tracing::instrument(skip_all)]
    pub(super) fn reduce(&mut self, outcomes: &[Outcome]) -> Reduction {
        let own = &self.outcome.compilation;
        let siblings = outcomes.iter().filter(|outcome| outcome.compilation.unit == own.unit);
        let siblings =
            siblings.filter_map(|outcome| Some((outcome, outcome.result.as_ref().ok()?)));
        let siblings = Vec::from_iter(siblings);
        let shows = |result: &UnitResult| shows_diagnostic(result, self.diagnostic);
        let mut reduction = Reduction::default();
        if siblings.len() > 1 && siblings.iter().all(|(_, result)| shows(result) == Some(true)) {
            reduction.trigger = Trigger::Always;
            return reduction;
        }
        let suspects = self.list_suspects();
        if !own.config.target.is_minimal() {
            return self.reproduce_in_minimal_config(&suspects).unwrap_or(reduction);
        }
        let architecture = own.config.toolchain.architecture;
        let passing = siblings.iter().filter(|(_, result)| shows(result) == Some(false));
        let passing_architectures = Vec::from_iter(
            passing.map(|(outcome, _)| outcome.compilation.config.toolchain.architecture),
        );
        let passes_only_elsewhere =
            !passing_architectures.is_empty() && !passing_architectures.contains(&architecture);
        if self.diagnostic.stage == Stage::Modpost && self.result.is_module {
            reduction.trigger = Trigger::AsModule;
        } else if passes_only_elsewhere && self.diagnostic.get_missing_header().is_some() {
            reduction.trigger = Trigger::Architecture;
        } else if let Some((symbol, result)) = self.find_deciding_symbol(&suspects) {
            reduction.passing_result = Some(result);
            reduction.trigger = self.create_trigger(symbol);
        } else if passes_only_elsewhere {
            reduction.trigger = Trigger::Architecture;
        }
        reduction
    }

    fn list_suspects(&self) -> Vec<Name> {
        let project = self.step.after.project;
        let unit = self.outcome.compilation.unit;
        let mut suspects = list_suspects(project, unit, self.diagnostic, self.result);
        // The word size changes types, and it is the clearest name for the symbols that follow it.
        suspects.insert(0, "64BIT".into());
        let spec = &project.kconfig.specs[self.outcome.compilation.config.toolchain.architecture];
        suspects.into_iter().unique().filter(|&name| spec.id(name).is_some()).collect()
    }

    fn create_trigger(&self, symbol: Name) -> Trigger {
        Trigger::Setting(symbol, self.result.values.get_value(symbol).into())
    }

    /// Returns the condition that `symbol` is enabled exactly if it is in the failing build.
    fn create_same_value_condition(&self, symbol: Name) -> Condition {
        let is_enabled = Condition::from_enabled_symbol(symbol);
        if self.result.values.is_enabled(symbol) { is_enabled } else { is_enabled.not() }
    }

    /// Returns the condition that `symbol` has another value. For a module, that is `y`.
    fn create_other_value_condition(&self, symbol: Name) -> Condition {
        match self.result.values.get_value(symbol) {
            "m" => Atom::Yes(symbol).into(),
            _ => self.create_same_value_condition(symbol).not(),
        }
    }

    fn find_config(
        &mut self,
        condition: &Condition,
        preferences: &[Condition],
    ) -> Option<BuildConfig> {
        let own = &self.outcome.compilation;
        let condition = self.step.after.project.presence(own.unit).and(condition);
        let preferences = [std::slice::from_ref(&own.condition), preferences].concat();
        let find = || self.planner.find_config(&own.config.toolchain, &condition, &preferences);
        try_solve(find).ok().flatten()
    }

    /// Compiles the unit in each of `configs`, in batches. Returns the first in which whether the
    /// diagnostic shows equals `expected`.
    fn find_build(&self, configs: &[BuildConfig], expected: bool) -> Option<(usize, UnitResult)> {
        let Reducer { step, outcome, .. } = *self;
        let compile = |config: &BuildConfig| compile_unit(step, outcome, config);
        let results = configs.chunks(BATCH_SIZE).flat_map(|batch| run_jobs(batch, compile));
        results.enumerate().find_map(|(index, result)| {
            let result = result?;
            (shows_diagnostic(&result, self.diagnostic) == Some(expected))
                .then_some((index, result))
        })
    }

    /// Returns the conditions that keep a configuration close to that of the failing build.
    fn list_own_properties(&self) -> Vec<Condition> {
        let mut properties = vec![self.create_same_value_condition("64BIT".into())];
        if self.result.is_module {
            properties.push(Atom::AsModule.into());
        }
        let settings = self.outcome.compilation.config.list_settings();
        properties.extend(settings.iter().map(|(name, _)| self.create_same_value_condition(*name)));
        properties
    }

    /// Repeats the failing build with `symbols` set to `y`. Returns `None` if there are none.
    pub(super) fn build_with_symbols(&mut self, symbols: &[Name]) -> Option<UnitResult> {
        let conditions = symbols.iter().map(|&symbol| Condition::from(Atom::Yes(symbol)));
        let condition = conditions.reduce(|left, right| left.and(&right))?;
        let config = self.find_config(&condition, &self.list_own_properties())?;
        compile_unit(self.step, self.outcome, &config)
    }

    /// Returns the first of `suspects` with whose other value the diagnostic disappears.
    fn find_deciding_symbol(&mut self, suspects: &[Name]) -> Option<(Name, UnitResult)> {
        let preferences = self.list_own_properties();
        let settings = self.outcome.compilation.config.list_settings();
        let own_symbols = Vec::from_iter(settings.iter().rev().map(|(name, _)| *name));
        let mut symbols = Vec::new();
        let mut configs = Vec::new();
        // The last attempts go to the settings that the configuration was made of.
        for (candidates, limit) in
            [(suspects, MAX_SUSPECTS), (&own_symbols, MAX_SUSPECTS + MAX_SETTINGS)]
        {
            for &symbol in candidates {
                if configs.len() < limit
                    && !symbols.contains(&symbol)
                    && let Some(config) =
                        self.find_config(&self.create_other_value_condition(symbol), &preferences)
                {
                    symbols.push(symbol);
                    configs.push(config);
                }
            }
        }
        self.find_build(&configs, false).map(|(index, result)| (symbols[index], result))
    }

    /// Adds one property of the failing build at a time to the minimal configuration.
    fn reproduce_in_minimal_config(&mut self, suspects: &[Name]) -> Option<Reduction> {
        let project = self.step.after.project;
        let location = self.diagnostic.location;
        let file = project.tree.find_file(&location.path)?;
        let enclosing = project.get_cached_branches(file).get_line_condition(location.line);
        let mut properties: Vec<(Trigger, Condition)> = Vec::new();
        if self.result.is_module {
            properties.push((Trigger::AsModule, Atom::AsModule.into()));
        }
        for &symbol in suspects.iter().filter(|&&name| self.result.values.is_enabled(name)) {
            properties
                .push((self.create_trigger(symbol), self.create_same_value_condition(symbol)));
        }
        let all = Vec::from_iter(properties.iter().map(|(_, condition)| condition.clone()));
        let is_32_bit = [create_64_bit_condition().not()];
        let mut triggers = Vec::new();
        let mut configs = Vec::new();
        for (trigger, condition) in properties.into_iter().take(MAX_SUSPECTS - 1) {
            if let Some(config) = self.find_config(&enclosing.and(&condition), &is_32_bit) {
                triggers.push(trigger);
                configs.push(config);
            }
        }
        if let Some(config) = self.find_config(&enclosing, &all) {
            triggers.push(Trigger::Unknown);
            configs.push(config);
        }
        let (index, result) = self.find_build(&configs, true)?;
        let smaller_build = Some((configs.swap_remove(index), result));
        Some(Reduction {
            trigger: triggers.swap_remove(index),
            smaller_build,
            passing_result: None,
        })
    }
}
