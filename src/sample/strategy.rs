//! Runs a sampling strategy on some paths, and reports the coverage of the result.

use super::config_space::ConfigSpace;
use super::coverage_targets::CoverageTarget;
use super::covering_array::{CoverageRatio, Factors};
use super::{Covering, cover_goals, coverage_targets, covering_array, reference_configs, variants};
use crate::base::{ArchitectureId, Set, SymbolId, deduplicate, format_count, format_percentage};
use crate::kconfig::ast::Tristate;
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::{Configuration, Model, Sample, Stance, UserConfig};
use crate::project::Project;
use crate::tree::Scope;
use anyhow::{Result, ensure};
use rayon::prelude::*;

/// The maximum number of configurations of `one-enabled` and `one-disabled` without `--limit`.
const MAX_COUNT_WITHOUT_LIMIT: usize = 1000;

const DEFAULT_VARIANT_COUNT: usize = 100;
const DEFAULT_RANDOM_COUNT: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Strategy {
    /// Together they compile every file and block
    Blocks,
    /// Every valid combination of the values of any t options
    TWise,
    /// Every distinct form that the files take in the preprocessor
    Variants,
    Random,
    OneEnabled,
    OneDisabled,
    MostEnabledDisabled,
}

pub(crate) struct SamplingPlan {
    pub(crate) strategy: Strategy,
    /// The tuple size of [`Strategy::TWise`].
    pub(crate) t: usize,
    /// The maximum number of configurations.
    pub(crate) limit: Option<usize>,
    pub(crate) seed: u64,
}

/// The code and the symbols to cover.
pub(crate) struct SamplingDomain {
    pub(crate) targets: Vec<CoverageTarget>,
    symbols: Vec<SymbolId>,
}

impl SamplingDomain {
    /// `t` is given if tuples will be counted. Fails if there are too many of them.
    #[tracing::instrument(name = "collect_coverage_targets", skip_all)]
    pub(crate) fn from_scope(
        project: &Project,
        scope: &Scope,
        architecture: ArchitectureId,
        t: Option<usize>,
    ) -> Result<SamplingDomain> {
        let spec = &project.kconfig.specs[architecture];
        let targets = coverage_targets::collect_targets(project, scope, architecture);
        let symbols: Vec<SymbolId> = if scope.paths.is_empty() {
            spec.list_boolean_symbols().collect()
        } else {
            coverage_targets::collect_symbols(project, &Model::new(spec), &targets)
        };
        if let Some(t) = t {
            covering_array::check_tuple_count(symbols.len(), t)?;
        }
        Ok(SamplingDomain { targets, symbols })
    }
}

pub(crate) struct Sampler<'a> {
    space: &'a ConfigSpace<'a>,
    model: Model<'a>,
    targets: &'a [CoverageTarget],
    symbols: &'a [SymbolId],
    /// The coverage report for the user.
    pub(crate) report_lines: Vec<String>,
}

/// What one configuration of the user covers.
struct MeasuredConfig {
    /// One flag for each target.
    is_compiled: Vec<bool>,
    /// One flag for each of [`Factors::values`].
    has_value: Vec<bool>,
}

impl<'a> Sampler<'a> {
    pub(crate) fn new(space: &'a ConfigSpace, domain: &'a SamplingDomain) -> Self {
        // The solver prefers `y` for every symbol, so a goal disables only what it must.
        let model = space.create_model().with_start(space.get_uniform_answers(Tristate::Yes));
        Sampler {
            space,
            model,
            targets: &domain.targets,
            symbols: &domain.symbols,
            report_lines: Vec::new(),
        }
    }

    /// Returns distinct, complete configurations.
    #[tracing::instrument(skip_all)]
    pub(crate) fn sample_configs(&mut self, plan: &SamplingPlan) -> Result<Vec<Answers>> {
        let space = self.space;
        let mut configs: Vec<Answers> = self
            .run_strategy(plan)?
            .par_iter()
            .map(|answers| space.resolve_answers(answers))
            .collect();
        let mut digests = Set::default();
        configs.retain(|values| digests.insert(values.compute_digest()));
        Ok(configs)
    }

    fn run_strategy(&mut self, plan: &SamplingPlan) -> Result<Vec<Answers>> {
        let spec = self.model.spec;
        let limit = plan.limit.unwrap_or(usize::MAX);
        let samples = match plan.strategy {
            Strategy::Random => {
                let count = plan.limit.unwrap_or(DEFAULT_RANDOM_COUNT) as u64;
                let seeds = (0..count).map(|offset| plan.seed.wrapping_add(offset));
                return Ok(seeds
                    .map(|seed| Configuration::create_random_answers(spec, seed))
                    .collect());
            }
            Strategy::Blocks => self.sample_blocks(limit),
            Strategy::TWise => self.sample_t_wise(plan.t, plan.limit, plan.seed),
            Strategy::Variants => self.sample_variants(plan.limit.unwrap_or(DEFAULT_VARIANT_COUNT)),
            Strategy::OneEnabled | Strategy::OneDisabled => {
                let symbol_count = self.symbols.len();
                ensure!(
                    symbol_count <= MAX_COUNT_WITHOUT_LIMIT || plan.limit.is_some(),
                    "this strategy needs one configuration for each of {symbol_count} options; name fewer paths, or give --limit"
                );
                let is_enabled = plan.strategy == Strategy::OneEnabled;
                reference_configs::sample_one_at_a_time(
                    &mut self.model,
                    self.symbols,
                    is_enabled,
                    limit,
                )
            }
            Strategy::MostEnabledDisabled => {
                reference_configs::sample_extremes(&mut self.model, self.symbols)
            }
        };
        Ok(samples
            .iter()
            .map(|sample| Configuration::complete_answers(spec, &sample.answers))
            .collect())
    }

    fn sample_variants(&mut self, limit: usize) -> Vec<Sample> {
        let (samples, is_complete) =
            variants::enumerate_variants(self.space.project, &mut self.model, self.targets, limit);
        let summary = if is_complete {
            "these are all variants"
        } else {
            "there are more variants; raise --limit, or name fewer files"
        };
        self.report_lines.push(summary.into());
        samples
    }

    fn sample_blocks(&mut self, limit: usize) -> Vec<Sample> {
        let must_bits = self.encode_must_bits();
        let mut goals = deduplicate(must_bits.iter().flatten().copied());
        let required_count = goals.len();
        for (target, must_bit) in self.targets.iter().zip(&must_bits) {
            if must_bit.is_none() {
                goals.push(target.encode(&mut self.model, false));
            }
        }
        let get_goal = |index: usize| [goals[index]];
        let covering =
            cover_goals(&mut self.model, goals.len(), required_count, get_goal, limit, |_| false);
        let is_satisfied = |bit: Bit| covering.samples.iter().any(|sample| (sample.holds)(bit));
        let is_covered = Vec::from_iter(must_bits.iter().map(|bit| bit.is_some_and(is_satisfied)));
        self.report_target_coverage(&must_bits, &is_covered);
        self.report_lower_bound(&covering);
        covering.samples
    }

    /// Returns, for each target, the bit that it must be compiled, or `None` if that is
    /// unsatisfiable with this architecture and toolchain.
    fn encode_must_bits(&mut self) -> Vec<Option<Bit>> {
        let encode_target = |target: &CoverageTarget| {
            let bit = target.encode(&mut self.model, true);
            self.model.is_possible(&[bit], Stance::Ordinary).then_some(bit)
        };
        self.targets.iter().map(encode_target).collect()
    }

    /// Lists the outermost uncovered targets, followed by the coverage of files and of blocks.
    fn report_target_coverage(&mut self, must_bits: &[Option<Bit>], is_covered: &[bool]) {
        let targets = self.targets;
        let uncovered = Vec::from_iter((0..targets.len()).filter(|&index| {
            !is_covered[index] && targets[index].parent.is_none_or(|parent| is_covered[parent])
        }));
        let unreachable_targets: Vec<&CoverageTarget> = uncovered
            .iter()
            .filter(|&&index| must_bits[index].is_none())
            .map(|&index| &targets[index])
            .collect();
        let mut reasons = coverage_targets::explain_unreachable_targets(
            self.space.project,
            &mut self.model,
            self.space.architecture,
            &unreachable_targets,
        )
        .into_iter();
        for index in uncovered {
            let reason = if must_bits[index].is_none() { reasons.next() } else { None };
            let reason = reason.as_deref().unwrap_or("none of these configurations compiles it");
            self.report_lines
                .push(format!("{}: left out: {reason}", targets[index].location.to_short_string()));
        }
        for (noun, is_file) in [("files", true), ("blocks", false)] {
            let reachable = (0..targets.len()).filter(|&index| {
                must_bits[index].is_some() && targets[index].parent.is_none() == is_file
            });
            let covered_count = reachable.clone().filter(|&index| is_covered[index]).count();
            self.report_lines.push(format!(
                "{noun}: {} that {} and this toolchain can reach",
                format_percentage(covered_count, reachable.count()),
                self.space.alias
            ));
        }
    }

    fn sample_t_wise(&mut self, t: usize, limit: Option<usize>, seed: u64) -> Vec<Sample> {
        let factors = Factors::new(&mut self.model, self.symbols);
        let covering = factors.cover_tuples(&mut self.model, t, limit, seed);
        let value_flags = covering
            .samples
            .iter()
            .map(|sample| factors.values().map(|value| (sample.holds)(value.bit)).collect());
        let ratio = factors.measure_coverage(&mut self.model, t, value_flags);
        self.report_tuple_coverage(&factors, t, ratio);
        self.report_lower_bound(&covering);
        covering.samples
    }

    fn report_lower_bound(&mut self, covering: &Covering) {
        let count = format_count(covering.lower_bound, "configuration");
        self.report_lines.push(format!("no full sample has fewer than {count}"));
    }

    fn report_tuple_coverage(&mut self, factors: &Factors, t: usize, ratio: CoverageRatio) {
        let noun = ["values", "pairs", "triples"][t - 1];
        let method = if ratio.is_estimate { " in a random draw" } else { "" };
        self.report_lines.push(format!(
            "{noun}: {} that are valid{method}, over {} that can vary",
            format_percentage(ratio.covered_count, ratio.valid_count),
            format_count(factors.count_symbols(), "option")
        ));
    }

    /// Reports the coverage of `configs`, and returns their values as `conf` resolves them.
    #[tracing::instrument(skip_all)]
    pub(crate) fn measure_coverage(&mut self, configs: Vec<Answers>, t: usize) -> Vec<Answers> {
        let must_bits = self.encode_must_bits();
        let factors = Factors::new(&mut self.model, self.symbols);
        let spec = self.model.spec;
        let space = self.space;
        let targets = self.targets;
        let measure_config = |answers| {
            let config =
                UserConfig::new(String::new(), space.architecture, spec, space.alias, answers);
            let mut configuration = config.to_configuration();
            let is_compiled = targets
                .iter()
                .map(|target| target.encode(&mut configuration.model, true) == Bit::TRUE)
                .collect();
            let has_value = factors
                .values()
                .map(|factor| configuration.evaluate_symbol(factor.symbol) == factor.value.as_str())
                .collect();
            (config.resolved.clone(), MeasuredConfig { is_compiled, has_value })
        };
        let (resolved_configs, measured_configs): (Vec<Answers>, Vec<MeasuredConfig>) =
            configs.into_par_iter().map(measure_config).unzip();
        let is_covered: Vec<bool> = (0..targets.len())
            .map(|index| measured_configs.iter().any(|config| config.is_compiled[index]))
            .collect();
        self.report_target_coverage(&must_bits, &is_covered);
        for t in deduplicate([1, t]) {
            let value_flags = measured_configs.iter().map(|config| config.has_value.clone());
            let ratio = factors.measure_coverage(&mut self.model, t, value_flags);
            self.report_tuple_coverage(&factors, t, ratio);
        }
        resolved_configs
    }
}
