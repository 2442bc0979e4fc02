//! Runs the planned builds in parallel, and passes each to the verifiers of its findings.

use super::block::BlockVerifier;
use super::observation::{Assignments, Observation, UNSUPPORTED_BY_TOOLCHAIN};
use super::plan::{PlannedBuild, TestPlan};
use super::{dead_file, kconfig, make_error, plan};
use crate::base::{ArchitectureId, deduplicate};
use crate::build::{
    BuildContext, BuildDirectory, BuildTrace, ConfError, Toolchain, TraceRequest,
    load_or_evaluate_probes, run_jobs,
};
use crate::cache::Cache;
use crate::finding::{Claim, Finding};
use crate::kconfig::Spec;
use crate::model::{Model, Probes, try_solve};
use crate::project::Project;
use anyhow::Result;
use indicatif::ProgressBar;
use std::cmp::Reverse;

/// The findings that one toolchain tests in one round.
pub(crate) struct FindingGroup<'a> {
    pub(crate) toolchain: &'a Toolchain,
    pub(crate) finding_indices: Vec<usize>,
}

/// The decisive observation of one round for one finding.
pub(crate) struct RoundResult<'a> {
    pub(crate) finding_index: usize,
    pub(crate) toolchain: &'a Toolchain,
    pub(crate) observation: Observation,
    pub(crate) assignments: Option<Assignments>,
}

/// The test plans and builds of one [`FindingGroup`].
struct BuildBatch<'a> {
    toolchain: &'a Toolchain,
    plans: Vec<TestPlan>,
    builds: Vec<PlannedBuild>,
}

pub(crate) struct PlanExecutor<'a> {
    pub(crate) project: &'a Project,
    pub(crate) context: &'a BuildContext,
    pub(crate) progress: &'a ProgressBar,
    pub(crate) cache: &'a Cache,
}

impl PlanExecutor<'_> {
    fn get_spec(&self, architecture: ArchitectureId) -> &Spec {
        &self.project.kconfig.specs[architecture]
    }

    pub(crate) fn load_probes(&self, toolchain: &Toolchain) -> Result<Probes> {
        let spec = self.get_spec(toolchain.architecture);
        load_or_evaluate_probes(&self.project.tree, spec, toolchain, self.cache, || {
            self.context.with_build_directory(spec, toolchain, |directory| {
                self.context.driver.evaluate_probes(directory)
            })
        })
    }

    /// Tests each group with its toolchain. Returns one result for each finding of `groups`.
    #[tracing::instrument(skip_all)]
    pub(crate) fn run_round<'t>(
        &self,
        findings: &[Finding],
        groups: &[FindingGroup<'t>],
    ) -> Vec<RoundResult<'t>> {
        let batches = run_jobs(groups, |group| self.plan_batch(findings, group));
        let observations = self.run_batches(findings, &batches);
        let mut results = Vec::new();
        for (group, batch) in groups.iter().zip(&batches) {
            for &finding_index in &group.finding_indices {
                let plan = batch.as_ref().map(|batch| {
                    batch.plans.iter().find(|plan| plan.finding_index == finding_index)
                });
                let observation = match plan {
                    Ok(Some(_)) => observations[finding_index].clone(),
                    Ok(None) => Observation::from_reason(UNSUPPORTED_BY_TOOLCHAIN),
                    Err(error) => interpret_error(error, &findings[finding_index].claim),
                };
                results.push(RoundResult {
                    finding_index,
                    toolchain: group.toolchain,
                    observation,
                    assignments: plan.ok().flatten().map(|plan| plan.fragment.settings.clone()),
                });
            }
        }
        results
    }

    fn plan_batch<'t>(
        &self,
        findings: &[Finding],
        group: &FindingGroup<'t>,
    ) -> Result<BuildBatch<'t>> {
        let toolchain = group.toolchain;
        let architecture = toolchain.architecture;
        let probes = self.load_probes(toolchain)?;
        let mut model = Model::new(self.get_spec(architecture)).with_probes(Some(&probes));
        let mut plans = Vec::new();
        for &index in &group.finding_indices {
            let claim = &findings[index].claim;
            let result =
                try_solve(|| plan::plan_test(self.project, &mut model, architecture, index, claim));
            if let Ok(Some(plan)) = result {
                plans.push(plan);
            }
        }
        let builds = plan::plan_builds(&model, &plans);
        self.progress.inc_length(builds.len() as u64);
        Ok(BuildBatch { toolchain, plans, builds })
    }

    /// Returns the decisive observation for each index of `findings`.
    fn run_batches(
        &self,
        findings: &[Finding],
        batches: &[Result<BuildBatch>],
    ) -> Vec<Observation> {
        let mut jobs: Vec<(&BuildBatch, &PlannedBuild)> = Vec::new();
        for batch in batches.iter().flatten() {
            jobs.extend(batch.builds.iter().map(|build| (batch, build)));
        }
        // The longest jobs start first. Only the reference configurations are usually cached.
        jobs.sort_by_key(|(_, build)| {
            Reverse((build.tests.len(), build.config_target.is_minimal()))
        });
        let observations =
            run_jobs(&jobs, |&(batch, build)| self.run_build(findings, batch, build));
        let mut decisive = vec![Observation::Inconclusive(None); findings.len()];
        for (index, observation) in observations.into_iter().flatten() {
            if observation > decisive[index] {
                decisive[index] = observation;
            }
        }
        decisive
    }

    /// Returns a finding index and an observation for each test of `build`.
    fn run_build(
        &self,
        findings: &[Finding],
        batch: &BuildBatch,
        build: &PlannedBuild,
    ) -> Vec<(usize, Observation)> {
        let spec = self.get_spec(batch.toolchain.architecture);
        let result = self.context.with_build_directory(spec, batch.toolchain, |directory| {
            self.verify_claims(directory, build, &batch.plans, findings)
        });
        self.progress.inc(1);
        let indices = build.tests.iter().map(|test| batch.plans[test.plan_index].finding_index);
        let error = match result {
            Ok(observations) => return indices.zip(observations).collect(),
            Err(error) => error,
        };
        let mut observations = Vec::new();
        for (index, test) in indices.zip(&build.tests) {
            // A failure of any other configuration must not replace the control's reason.
            let observation = if test.is_control {
                interpret_error(&error, &findings[index].claim)
            } else {
                Observation::Inconclusive(None)
            };
            observations.push((index, observation));
        }
        observations
    }

    /// Configures and traces `build`. Returns one observation for each of its tests.
    fn verify_claims(
        &self,
        directory: &BuildDirectory,
        build: &PlannedBuild,
        plans: &[TestPlan],
        findings: &[Finding],
    ) -> Result<Vec<Observation>> {
        let driver = self.context.driver;
        let request = self.create_trace_request(build, plans, findings);
        let conf_output = match &request {
            Some(request) if !request.expects_no_target => {
                driver.configure_for_build(directory, &build.config_target)?
            }
            _ => driver.configure(directory, &build.config_target)?,
        };
        let is_enabled =
            |name| conf_output.values.get_raw_value(name).is_some_and(|value| value != "n");
        // A configuration that violates the user's constraints is no evidence.
        if directory
            .spec
            .forced_symbols
            .iter()
            .any(|&(name, expected)| is_enabled(name) != expected)
        {
            return Ok(vec![Observation::Inconclusive(None); build.tests.len()]);
        }
        let trace = match request {
            Some(request) => driver.trace_build(directory, &request)?,
            None => BuildTrace::default(),
        };
        let project = self.project;
        let config_name = build.config_target.describe();
        let mut block_verifier =
            BlockVerifier::new(project, driver, directory, &trace, config_name);
        let mut observations = Vec::new();
        for test in &build.tests {
            let plan = &plans[test.plan_index];
            observations.push(match &findings[plan.finding_index].claim {
                Claim::Branch { file, defect, .. } => {
                    block_verifier.verify_block(plan, *file, *defect, test.is_control)
                }
                Claim::BuildErrors(_) | Claim::Observed | Claim::Untestable => {
                    Observation::Inconclusive(None)
                }
                Claim::Make(error) => make_error::verify_error(error, &trace),
                Claim::DeadFile { file } => {
                    dead_file::verify_file(project, &trace, *file, config_name, test.is_control)
                }
                Claim::DroppedObject { file, symbol, .. } => {
                    let value = conf_output.values.get_raw_value(*symbol);
                    dead_file::verify_dropped_object(project, &trace, *file, *symbol, value)
                }
                Claim::Conf(check) => {
                    kconfig::verify_output(check, &conf_output, plan.finding_index, test.is_control)
                }
            });
        }
        Ok(observations)
    }

    /// Returns `None` if the output of `conf` decides all tests of `build`.
    fn create_trace_request(
        &self,
        build: &PlannedBuild,
        plans: &[TestPlan],
        findings: &[Finding],
    ) -> Option<TraceRequest> {
        let project = self.project;
        let plans = build.tests.iter().map(|test| &plans[test.plan_index]);
        let claims = plans.clone().map(|plan| &findings[plan.finding_index].claim);
        if claims.clone().all(|claim| matches!(claim, Claim::Conf(_))) {
            return None;
        }
        let units = plans.flat_map(|plan| plan.translation_units.iter().copied());
        let has_control = build.tests.iter().any(|test| test.is_control);
        let reference = plan::get_reference_source(project).filter(|_| has_control);
        let reference = reference.and_then(|path| project.tree.find_file(&path));
        let mut request = TraceRequest::from_units(project, &deduplicate(units.chain(reference)));
        // The values that a refutation forces usually disable the file.
        request.expects_no_target = !has_control && build.config_target.is_minimal();
        for claim in claims {
            if let Claim::Make(error) = claim {
                make_error::extend_trace_request(project, error, &mut request);
            }
        }
        Some(request)
    }
}

/// Returns what `error` shows about `claim`. A failure of `conf` can be the predicted defect.
fn interpret_error(error: &anyhow::Error, claim: &Claim) -> Observation {
    let inconclusive = Observation::from_error(error);
    let Some(ConfError { log, .. }) = error.downcast_ref() else { return inconclusive };
    match claim {
        Claim::Conf(check) => inconclusive.max(kconfig::verify_failure_log(check, log)),
        Claim::Make(error) => make_error::find_in_log(error, log).unwrap_or(inconclusive),
        _ => inconclusive,
    }
}
