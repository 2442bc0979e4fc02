//! Confirms or refutes findings with real builds, which run in the sandbox of [`crate::build`].
//! Each kind of [`Claim`] has one verifier: `block`, `build_error`, `dead_file`, `kconfig` and
//! `make_error`.

mod block;
mod build_error;
mod dead_file;
mod execute;
mod header_check;
mod instrument;
mod kconfig;
mod make_error;
mod observation;
mod plan;
mod reproduce;

pub(crate) use build_error::{BuildErrorVerifier, DefinitionCandidates, create_trace_request};
pub(crate) use observation::{Observation, UNSUPPORTED_BY_TOOLCHAIN};

use crate::base::path::SourceKind;
use crate::base::{ArchitectureId, IndexVec, Name, format_list};
use crate::build::{BuildCache, BuildContext, SourceMode, Toolchain, create_progress_bar};
use crate::cache::Cache;
use crate::finding::{Claim, Evidence, Finding, Status};
use crate::kconfig::dotconfig::Answers;
use crate::project::Project;
use crate::tree::{Scope, Tree};
use anyhow::Result;
use execute::{FindingGroup, PlanExecutor};
use observation::Assignments;
use rayon::prelude::*;
use reproduce::Reproducer;
use std::sync::{Arc, Mutex, PoisonError};

/// The number of architectures that are tried before a finding is left unconfirmed.
const MAX_ARCHITECTURES: usize = 3;

/// The candidate toolchains of each architecture, best first.
type ToolchainTable = IndexVec<ArchitectureId, Vec<Toolchain>>;

/// Sets the status of each finding. Returns the number of compiler runs on translation units.
pub fn confirm(project: &Project, scope: &Scope, findings: &mut [Finding], cache: &Cache) -> usize {
    let mut work = ConfirmationWork::default();
    confirm_findings(project, scope, findings, &BuildCache::new(&project.tree, cache), &mut work);
    work.compilation_count
}

/// What the calls of [`confirm_findings`] did, besides setting statuses.
#[derive(Default)]
pub(crate) struct ConfirmationWork {
    pub(crate) finding_count: usize,
    pub(crate) compilation_count: usize,
    pub(crate) failures: Vec<FailedCompilation>,
}

/// A compilation that failed with an error that no finding predicts.
pub(crate) struct FailedCompilation {
    pub(crate) toolchain: Toolchain,
    /// The user values of the minimal configuration.
    pub(crate) answers: Answers,
    pub(crate) unit: Name,
}

#[tracing::instrument(skip_all)]
pub(crate) fn confirm_findings(
    project: &Project,
    scope: &Scope,
    findings: &mut [Finding],
    cache: &Arc<BuildCache>,
    work: &mut ConfirmationWork,
) {
    if findings.is_empty() {
        return;
    }
    work.finding_count += findings.len();
    let toolchains = find_toolchains(&project.tree, scope);
    let mut toolchain_stacks: Vec<Vec<&Toolchain>> = findings
        .iter()
        .map(|finding| select_toolchains(project, scope, finding, &toolchains))
        .collect();
    let context = open_instrumented_context(project, findings, &toolchain_stacks.concat(), cache);
    for finding in findings.iter_mut() {
        let reason = format_initial_reason(&project.tree, finding, context.as_ref().err());
        finding.confirmation.status = Status::Unconfirmed { reason };
    }
    let Ok(context) = context else { return };

    let progress = create_progress_bar().with_message("confirming");
    let executor =
        PlanExecutor { project, context: &context, progress: &progress, cache: cache.storage() };
    let mut recorder = StatusRecorder { project, has_reason: vec![false; findings.len()] };
    let failures = Mutex::default();
    loop {
        let mut groups = group_by_next_toolchain(findings, &mut toolchain_stacks);
        if groups.is_empty() {
            break;
        }
        for group in &mut groups {
            reproduce_build_errors(&executor, group, findings, &mut recorder, &failures);
        }
        groups.retain(|group| !group.finding_indices.is_empty());
        for result in executor.run_round(findings, &groups) {
            recorder.record_observation(
                findings,
                result.finding_index,
                result.toolchain,
                result.observation,
                result.assignments,
            );
        }
    }
    progress.finish_and_clear();
    header_check::validate_refutations(project, &context, &toolchains, findings);
    work.compilation_count += context.compilation_count();
    let mut failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
    // The builds finish in any order. The smallest configuration of a unit comes first.
    failures.sort_by_cached_key(|failure| {
        (failure.unit, failure.answers.all_settings().len(), failure.answers.compute_digest())
    });
    work.failures.append(&mut failures);
}

pub(crate) fn find_toolchains(tree: &Tree, scope: &Scope) -> ToolchainTable {
    let architectures = &tree.dialect.architectures;
    let find_candidates = |id: ArchitectureId| {
        let alias = match scope.architectures.iter().find(|(requested, _)| *requested == id) {
            Some(&(_, alias)) => alias,
            None => architectures[id].name,
        };
        Toolchain::find_candidates(tree, id, alias)
    };
    architectures.indices().map(find_candidates).collect()
}

fn open_instrumented_context(
    project: &Project,
    findings: &[Finding],
    toolchains: &[&Toolchain],
    cache: &Arc<BuildCache>,
) -> Result<BuildContext> {
    let markers = instrument::insert_markers(project, findings)?;
    BuildContext::open(&project.tree, SourceMode::Instrumented { markers, cache }, toolchains, None)
}

/// Returns the reason that `finding` keeps if no toolchain tests it.
fn format_initial_reason(
    tree: &Tree,
    finding: &Finding,
    context_error: Option<&anyhow::Error>,
) -> String {
    if matches!(finding.claim, Claim::Untestable) {
        return "no build can show this defect".into();
    }
    if requires_missing_conf(tree, finding) {
        return "checking this requires Kconfig's conf program, and the tree has none".into();
    }
    if let Some(error) = context_error {
        return format!("{error:#}");
    }
    let architecture = &tree.dialect.architectures[finding.primary_architecture];
    format!("install {}", Toolchain::suggest_compiler(tree, &architecture.name))
}

fn requires_missing_conf(tree: &Tree, finding: &Finding) -> bool {
    matches!(finding.claim, Claim::Conf(_))
        && (tree.dialect.kbuild.is_none() || tree.settings.build.is_some())
}

/// Returns the toolchains to try for `finding` as a stack, with the best last. A full compiler is
/// better than one that can only preprocess.
fn select_toolchains<'a>(
    project: &Project,
    scope: &Scope,
    finding: &Finding,
    toolchains: &'a ToolchainTable,
) -> Vec<&'a Toolchain> {
    if requires_missing_conf(&project.tree, finding) || matches!(finding.claim, Claim::Untestable) {
        return Vec::new();
    }
    let mut architectures = finding.architectures.clone();
    // For a block in a header, prefer the architectures that include the header.
    let is_preferred = |&id: &ArchitectureId| match finding.claim {
        Claim::Branch { file, .. }
            if architectures.len() > 1 && SourceKind::Header.matches(&project.path(file)) =>
        {
            plan::is_header_included(project, file, id)
        }
        _ => true,
    };
    let preferred: Vec<ArchitectureId> =
        architectures.par_iter().copied().filter(is_preferred).collect();
    architectures.sort_by_key(|&id| {
        (
            !preferred.contains(&id),
            id != finding.primary_architecture,
            scope.architecture_priority(&project.tree, id),
        )
    });
    let mut stack: Vec<&Toolchain> =
        architectures.iter().take(MAX_ARCHITECTURES).flat_map(|&id| &toolchains[id]).collect();
    stack.sort_by_key(|toolchain| {
        toolchain.is_preprocessor_only && toolchain.architecture != finding.primary_architecture
    });
    if matches!(finding.claim, Claim::BuildErrors(_)) {
        stack.retain(|toolchain| !toolchain.is_preprocessor_only);
    }
    stack.reverse();
    stack
}

/// Pops the next toolchain of each unconfirmed finding, and groups the findings by it.
fn group_by_next_toolchain<'a>(
    findings: &[Finding],
    toolchain_stacks: &mut [Vec<&'a Toolchain>],
) -> Vec<FindingGroup<'a>> {
    let mut groups: Vec<FindingGroup> = Vec::new();
    for (index, stack) in toolchain_stacks.iter_mut().enumerate() {
        if !matches!(findings[index].confirmation.status, Status::Unconfirmed { .. }) {
            continue;
        }
        let Some(toolchain) = stack.pop() else { continue };
        match groups.iter_mut().find(|group| group.toolchain == toolchain) {
            Some(group) => group.finding_indices.push(index),
            None => groups.push(FindingGroup { toolchain, finding_indices: vec![index] }),
        }
    }
    groups
}

/// Removes the findings that predict a compile or link error from `group`, and tests them.
fn reproduce_build_errors(
    executor: &PlanExecutor,
    group: &mut FindingGroup,
    findings: &mut [Finding],
    recorder: &mut StatusRecorder,
    failures: &Mutex<Vec<FailedCompilation>>,
) {
    let indices: Vec<usize> = group
        .finding_indices
        .extract_if(.., |index| matches!(findings[*index].claim, Claim::BuildErrors(_)))
        .collect();
    if indices.is_empty() {
        return;
    }
    let toolchain = group.toolchain;
    let PlanExecutor { project, context, progress, .. } = *executor;
    let reproducer = Reproducer { project, context, toolchain, progress, failures };
    let selected: Vec<&Finding> = indices.iter().map(|&index| &findings[index]).collect();
    let results = match executor.load_probes(toolchain) {
        Ok(probes) => reproducer.reproduce_findings(&probes, &selected),
        Err(error) => vec![Observation::from_error(&error).into(); indices.len()],
    };
    for (result, index) in results.into_iter().zip(indices) {
        let mut assignments = None;
        if let Some(reproduced) = result.reproduced_error {
            findings[index].set_error_site(reproduced.site);
            findings[index].confirmation.reproduction = Some(reproduced.reproduction);
            assignments = Some(reproduced.assignments);
        }
        recorder.record_observation(findings, index, toolchain, result.observation, assignments);
    }
}

/// Converts observations into the statuses of findings.
struct StatusRecorder<'a> {
    project: &'a Project,
    /// For each finding, whether an inconclusive observation has set its reason.
    has_reason: Vec<bool>,
}

impl StatusRecorder<'_> {
    fn record_observation(
        &mut self,
        findings: &mut [Finding],
        index: usize,
        toolchain: &Toolchain,
        observation: Observation,
        assignments: Option<Assignments>,
    ) {
        let finding = &mut findings[index];
        let architectures = &self.project.tree.dialect.architectures;
        let architecture = architectures[toolchain.architecture].name;
        let mut labels = Vec::new();
        if architectures.len() > 1 {
            labels.push(toolchain.alias.to_string());
        }
        labels.push(toolchain.compiler.clone());
        finding.confirmation.status = match observation {
            Observation::Refutes(observed) => {
                Status::Refuted { observed: format!("{}; {observed}", labels.join(", ")) }
            }
            Observation::Confirms(evidence, observed) => {
                finding.config = assignments.unwrap_or_default();
                if evidence == Evidence::Preprocessor {
                    labels.push("as a preprocessor only".into());
                }
                let observed = format!("{}; {observed}", labels.join(", "));
                Status::Confirmed { architecture, evidence, observed }
            }
            // Keep the first reason, which comes from the best toolchain.
            Observation::Inconclusive(_) if self.has_reason[index] => return,
            Observation::Inconclusive(reason) => {
                self.has_reason[index] = true;
                let reason = reason.as_deref().unwrap_or("no build was conclusive");
                let mut reason = format!("with {}: {reason}", format_list(&labels));
                if toolchain.is_preprocessor_only {
                    reason += &format!(
                        "; install {}",
                        Toolchain::suggest_compiler(&self.project.tree, &architecture)
                    );
                }
                Status::Unconfirmed { reason }
            }
        };
    }
}
