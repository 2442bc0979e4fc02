//! Reproduces predicted compile and link errors. Each finding is built alone in its minimal
//! configuration. Those that it refutes share merged configurations, and an error that one of these
//! reproduces is built alone again, so that the reported `.config` is specific to it.

use super::build_error::{self, BuildErrorVerifier, DefinitionCandidates};
use super::observation::{Assignments, Observation, UNSUPPORTED_BY_TOOLCHAIN};
use super::{FailedCompilation, plan};
use crate::base::{Condition, deduplicate, split_words};
use crate::build::{BuildContext, BuildDirectory, ConfigTarget, ErrorLine, Toolchain, run_jobs};
use crate::finding::{Claim, ErrorSite, Finding, Reproduction};
use crate::logic::{Bit, Witness};
use crate::model::{ConfigFragment, Model, Probes, try_solve};
use crate::project::Project;
use crate::sema::encode_error_condition;
use anyhow::Result;
use indicatif::ProgressBar;
use std::sync::{Mutex, PoisonError};

/// The number of translation units that are tried for a finding.
const MAX_TRANSLATION_UNITS: usize = 3;

/// The number of configurations that are tried to reproduce an error alone.
const MAX_ISOLATION_ROUNDS: usize = 2;

/// One configuration that is predicted to cause errors in one translation unit.
struct ReproductionConfig<'a> {
    /// An index into the findings that were passed to [`Reproducer::reproduce_findings`].
    finding_index: usize,
    /// The index of this configuration among those of its finding.
    config_index: usize,
    sites: Vec<&'a ErrorSite>,
    witness: Witness,
}

#[derive(Clone)]
pub(crate) struct ReproducedError {
    /// The reference at which the build failed.
    pub(crate) site: ErrorSite,
    pub(crate) assignments: Assignments,
    pub(crate) reproduction: Reproduction,
}

#[derive(Clone)]
pub(crate) struct ReproductionResult {
    pub(crate) observation: Observation,
    pub(crate) reproduced_error: Option<ReproducedError>,
}

impl From<Observation> for ReproductionResult {
    fn from(observation: Observation) -> ReproductionResult {
        ReproductionResult { observation, reproduced_error: None }
    }
}

struct TestedConfig<'a> {
    config: &'a ReproductionConfig<'a>,
    result: ReproductionResult,
    /// Whether no other configuration was merged into the build.
    is_isolated: bool,
}

pub(crate) struct Reproducer<'a> {
    pub(crate) project: &'a Project,
    pub(crate) context: &'a BuildContext,
    pub(crate) toolchain: &'a Toolchain,
    pub(crate) progress: &'a ProgressBar,
    pub(crate) failures: &'a Mutex<Vec<FailedCompilation>>,
}

impl Reproducer<'_> {
    /// Returns one result for each of `findings`.
    #[tracing::instrument(skip_all)]
    pub(crate) fn reproduce_findings(
        &self,
        probes: &Probes,
        findings: &[&Finding],
    ) -> Vec<ReproductionResult> {
        let project = self.project;
        let architecture = self.toolchain.architecture;
        let mut model = Model::new(&project.kconfig.specs[architecture]).with_probes(Some(probes));
        let mut results: Vec<ReproductionResult> = Vec::new();
        let mut configs_by_finding: Vec<Vec<ReproductionConfig>> = Vec::new();
        for (index, finding) in findings.iter().enumerate() {
            let configs = try_solve(|| plan_configs(project, &mut model, index, finding));
            let reason = match &configs {
                Ok(_) => UNSUPPORTED_BY_TOOLCHAIN.into(),
                Err(error) => error.to_string(),
            };
            results.push(Observation::from_reason(reason).into());
            configs_by_finding.push(configs.unwrap_or_default());
        }
        let model = &model;
        let sites = configs_by_finding.iter().flatten().flat_map(|config| &config.sites).copied();
        let candidates = DefinitionCandidates::from_sites(project, architecture, sites);

        // For each finding that a merged build reproduced or left open, the configurations to retry alone.
        let mut to_isolate: Vec<&[ReproductionConfig]> = vec![&[]; findings.len()];
        // The first configuration of a finding mostly reproduces it, so merging would double the
        // work. The others mostly do not.
        for range in [0..1, 1..usize::MAX] {
            let mut pending = Vec::new();
            for (configs, result) in configs_by_finding.iter().zip(&results) {
                if result.reproduced_error.is_none() {
                    pending.extend(configs.iter().take(range.end).skip(range.start));
                }
            }
            let witnesses = pending.into_iter().map(|config| (config, &config.witness));
            let builds = if range.start == 0 {
                witnesses.map(|(config, witness)| (witness.clone(), vec![config])).collect()
            } else {
                plan::merge_witnesses(model, witnesses)
            };
            for tested in self.run_builds(model, &candidates, builds) {
                let ReproductionConfig { finding_index, config_index, .. } = *tested.config;
                let current = &mut results[finding_index];
                if current.reproduced_error.is_some() {
                    continue;
                }
                let remaining = &configs_by_finding[finding_index][config_index..];
                if tested.result.reproduced_error.is_some() {
                    to_isolate[finding_index] = if tested.is_isolated { &[] } else { remaining };
                    *current = tested.result;
                    continue;
                }
                // The error of another finding may have stopped the merged build.
                if !tested.is_isolated
                    && !tested.result.observation.is_conclusive()
                    && to_isolate[finding_index].is_empty()
                {
                    to_isolate[finding_index] = remaining;
                }
                if config_index == 0 || tested.result.observation < current.observation {
                    // The minimum is kept: a finding is refuted only if all its builds refute it.
                    *current = tested.result;
                }
            }
        }
        for round in 0..MAX_ISOLATION_ROUNDS {
            let pending = to_isolate.iter().filter_map(|configs| configs.get(round));
            let builds = pending.map(|config| (config.witness.clone(), vec![config])).collect();
            for TestedConfig { config, result, .. } in self.run_builds(model, &candidates, builds) {
                if result.reproduced_error.is_some() {
                    results[config.finding_index] = result;
                    to_isolate[config.finding_index] = &[];
                }
            }
        }
        results
    }

    /// Runs `builds` in parallel, and returns the results of their configurations in order.
    fn run_builds<'c>(
        &self,
        model: &Model,
        candidates: &DefinitionCandidates,
        builds: Vec<(Witness, Vec<&'c ReproductionConfig<'c>>)>,
    ) -> Vec<TestedConfig<'c>> {
        self.progress.inc_length(builds.len() as u64);
        let spec = model.spec;
        let fragments: Vec<ConfigFragment> =
            builds.iter().map(|(witness, _)| model.build_fragment(witness)).collect();
        let run_build = |&index: &usize| {
            let (_, configs) = &builds[index];
            let results = self.context.with_build_directory(spec, self.toolchain, |directory| {
                self.verify_configs(directory, candidates, &fragments[index], configs)
            });
            self.progress.inc(1);
            results.unwrap_or_else(|error| {
                vec![ReproductionResult::from(Observation::from_error(&error)); configs.len()]
            })
        };
        let results_by_build = run_jobs(&Vec::from_iter(0..builds.len()), run_build);
        let mut tested = Vec::new();
        for ((_, configs), results) in builds.iter().zip(results_by_build) {
            for (&config, result) in configs.iter().zip(results) {
                tested.push(TestedConfig { config, result, is_isolated: configs.len() == 1 });
            }
        }
        tested
    }

    /// Configures `directory` with `fragment`, and returns one result for each of `configs`.
    fn verify_configs(
        &self,
        directory: &BuildDirectory,
        candidates: &DefinitionCandidates,
        fragment: &ConfigFragment,
        configs: &[&ReproductionConfig],
    ) -> Result<Vec<ReproductionResult>> {
        let project = self.project;
        let driver = self.context.driver;
        let conf_output =
            driver.configure_for_build(directory, &ConfigTarget::Minimal(fragment.answers()))?;
        let sites: Vec<&ErrorSite> =
            configs.iter().flat_map(|config| &config.sites).copied().collect();
        let request = build_error::create_trace_request(project, candidates, &sites);
        let trace = driver.trace_build(directory, &request)?;
        let mut verifier =
            BuildErrorVerifier::new(project, directory, &conf_output.values, &trace, candidates);
        let mut results = Vec::new();
        for config in configs {
            let (observation, site) = verifier.verify_sites(&config.sites);
            let reproduced_error = site.map(|site| {
                let target = build_error::get_make_target(project, site);
                let needs_warnings = site.kind.is_warning() && project.tree.dialect.is_linux();
                let goal = if needs_warnings { &["W=1", &target][..] } else { &[&*target] };
                let reproduction = Reproduction {
                    config: conf_output.values.to_text(project.tree.dialect.prefix),
                    commands: driver.format_user_commands(directory, goal),
                    base_config: None,
                    config_path: None,
                };
                let assignments = fragment.settings.clone();
                ReproducedError { site: site.clone(), assignments, reproduction }
            });
            results.push(ReproductionResult { observation, reproduced_error });
        }
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        for (unit, log) in verifier.list_failed_sources() {
            // The predicted errors are findings already.
            let mut errors = log.lines().filter_map(ErrorLine::parse);
            let is_predicted = |error: ErrorLine| {
                let mut words = split_words(error.message_without_suggestion());
                words.any(|word| sites.iter().any(|site| site.identifier == word))
            };
            if errors.next().is_some_and(|error| !is_predicted(error)) {
                let toolchain = self.toolchain.clone();
                failures.push(FailedCompilation { toolchain, answers: fragment.answers(), unit });
            }
        }
        Ok(results)
    }
}

/// Returns a minimal configuration for the first translation unit of `finding`. A compiler may drop
/// the reference there, so each unit then gets one that avoids as many stubs as possible, and one
/// that also enables the symbols which the unit tests.
fn plan_configs<'a>(
    project: &Project,
    model: &mut Model,
    finding_index: usize,
    finding: &'a Finding,
) -> Vec<ReproductionConfig<'a>> {
    let Claim::BuildErrors(all_sites) = &finding.claim else { return Vec::new() };
    let mut configs = Vec::new();
    let architecture =
        project.tree.dialect.find_architecture(&model.architecture()).unwrap_or_default();
    let local_sites = all_sites.iter().filter(|site| site.architectures.contains(architecture));
    for unit in
        deduplicate(local_sites.map(|site| site.unit)).into_iter().take(MAX_TRANSLATION_UNITS)
    {
        let mut assumptions: Vec<Bit> = Vec::new();
        let mut sites: Vec<&ErrorSite> = Vec::new();
        for site in all_sites.iter().filter(|site| site.unit == unit) {
            let fails = encode_error_condition(model, project, unit, &site.condition);
            if model.add_if_possible(&mut assumptions, fails) {
                sites.push(site);
            }
        }
        if sites.is_empty() {
            continue;
        }
        let mut witnesses = Vec::new();
        let minimal_witness = model.find_witness(&assumptions);
        if configs.is_empty() {
            witnesses.extend(minimal_witness);
        }
        for condition in sites
            .iter()
            .map(|site| &site.no_stub_conditions[..])
            .max_by_key(|conditions| conditions.len())
            .unwrap_or_default()
        {
            let assumption = model.bit(condition);
            model.add_if_possible(&mut assumptions, assumption);
        }
        witnesses.extend(model.find_witness(&assumptions));
        for symbol in deduplicate(project.scans[unit].references.iter().map(|found| found.name)) {
            let is_enabled = model.bit(&Condition::from_enabled_symbol(symbol));
            model.add_if_possible(&mut assumptions, is_enabled);
        }
        witnesses.extend(model.find_witness(&assumptions));
        witnesses.dedup();
        for witness in witnesses {
            let config_index = configs.len();
            let sites = sites.clone();
            configs.push(ReproductionConfig { finding_index, config_index, sites, witness });
        }
    }
    configs
}
