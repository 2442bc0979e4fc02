//! Determines which mutants a set of configurations, or a test, kills.

use super::{Mutant, encode_must_hold};
use crate::base::Map;
use crate::build::{BuildSettings, Builder};
use crate::campaign::{MakeTargets, Outcome, Record};
use crate::kconfig::dotconfig::Answers;
use crate::kconfig::{Kconfig, Spec};
use crate::logic::Bit;
use crate::model::Configuration;
use crate::sample::ConfigSpace;
use anyhow::Result;
use serde::Serialize;
use std::collections::hash_map::Entry;

#[derive(Serialize)]
#[serde(tag = "fate", rename_all = "kebab-case")]
pub(crate) enum MutantStatus {
    Killed {
        /// The name of the configuration.
        by: String,
        /// The failure message, if the mutant was built.
        failure: Option<String>,
    },
    Survived {
        reason: &'static str,
    },
    /// The original tree fails too where the mutant differs, or the build machine failed.
    Undecided {
        reason: String,
    },
}

pub(crate) struct MutantScorer<'a> {
    space: &'a ConfigSpace<'a>,
    /// Configurations with their names. If it is empty, each mutant is scored with its witness.
    configurations: &'a [(String, Answers)],
    /// If `None`, nothing is built, and any difference in compiled code or values kills a mutant.
    build_setup: Option<MutantBuildSetup<'a>>,
    /// The failure message of the original tree, if any, by the digest of the configuration.
    baseline_failures: Map<u128, Option<String>>,
}

struct MutantBuildSetup<'a> {
    settings: &'a BuildSettings,
    targets: &'a MakeTargets,
    original_builder: Builder<'a>,
}

impl<'a> MutantScorer<'a> {
    pub(crate) fn new(
        space: &'a ConfigSpace,
        configurations: &'a [(String, Answers)],
        build_parameters: Option<(&'a BuildSettings, &'a MakeTargets)>,
    ) -> Result<Self> {
        let mut build_setup = None;
        if let Some((settings, targets)) = build_parameters {
            let original_builder = Builder::open(&space.project.tree, space.spec, settings)?;
            build_setup = Some(MutantBuildSetup { settings, targets, original_builder });
        }
        Ok(MutantScorer { space, configurations, build_setup, baseline_failures: Map::default() })
    }

    /// Tries each configuration in order, until one kills `mutant`.
    pub(crate) fn score_mutant(&mut self, mutant: &Mutant) -> Result<MutantStatus> {
        let space = self.space;
        let mutated_tree = mutant.apply_to_tree(&space.project.tree);
        let mutated_kconfig = mutant.difference.is_none().then(|| Kconfig::load(&mutated_tree));
        let spec = mutated_kconfig
            .as_ref()
            .map_or(space.spec, |kconfig| &kconfig.specs[space.architecture]);
        let witness = [(
            "a generated configuration".into(),
            Configuration::complete_answers(spec, &mutant.witness),
        )];
        let configurations =
            if self.configurations.is_empty() { &witness } else { self.configurations };
        let mut status = MutantStatus::Survived {
            reason: "no configuration distinguishes it from the original tree",
        };
        let mut mutant_builder = None;
        for (name, answers) in configurations {
            let original_values = space.resolve_answers(answers);
            let mutated_values = if mutated_kconfig.is_some() {
                &Configuration::compute_fixed_point(spec, &space.probes, answers)
            } else {
                &original_values
            };
            let differs = match &mutant.difference {
                Some(difference) => {
                    let mut model = space.create_model().with_answers(&original_values);
                    encode_must_hold(&mut model, difference) == Bit::TRUE
                }
                None => spec.symbols.iter().any(|symbol| {
                    original_values.get_raw_value_or_no(symbol.name)
                        != mutated_values.get_raw_value_or_no(symbol.name)
                }),
            };
            if !differs {
                continue;
            }
            let Some(setup) = &self.build_setup else {
                return Ok(MutantStatus::Killed { by: name.clone(), failure: None });
            };
            let builder = match &mut mutant_builder {
                Some(builder) => builder,
                empty => empty.insert(Builder::open(&mutated_tree, spec, setup.settings)?),
            };
            let record = build_targets(space, setup.targets, builder, spec, mutated_values)?;
            if !record.outcome.is_failure() {
                status = MutantStatus::Survived {
                    reason: "it differs from the original tree, but passes",
                };
                continue;
            }
            let baseline_failure = match self
                .baseline_failures
                .entry(original_values.compute_digest())
            {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let builder = &setup.original_builder;
                    let baseline =
                        build_targets(space, setup.targets, builder, space.spec, &original_values)?;
                    entry.insert(baseline.message)
                }
            };
            let reason = if let Some(message) = baseline_failure {
                format!("the original tree also fails: {message}")
            } else if [Outcome::Flaky, Outcome::Exhausted].contains(&record.outcome) {
                let message = record.message.unwrap_or_default();
                format!("the mutant did not cause the failure: {message}")
            } else {
                return Ok(MutantStatus::Killed { by: name.clone(), failure: record.message });
            };
            status = MutantStatus::Undecided { reason };
        }
        Ok(status)
    }
}

/// Builds `targets` under the configuration `values` of `spec`, which may be a mutated one.
fn build_targets(
    space: &ConfigSpace,
    targets: &MakeTargets,
    builder: &Builder,
    spec: &Spec,
    values: &Answers,
) -> Result<Record> {
    let Some(job) = targets.create_job(&ConfigSpace::with_spec(space, spec), values) else {
        return Ok(Record::skipped(values.clone()));
    };
    Ok(Record::from_result(space.project, builder.run_job(&job, rayon::current_num_threads())?))
}
