//! Runs rules on a project. Each pass does the analysis that the rules of one kind share.

mod context;
mod file_counts;
pub(crate) mod library_symbols;
pub(crate) mod passes;

pub(crate) use context::CheckContext;
pub(crate) use file_counts::{FileCounts, FileKind};
pub(crate) use passes::blocks::BlockAnalysis;
pub(crate) use passes::kconfig::ArchitectureContext;
pub(crate) use passes::undefined_references::{UndefinedReference, is_defconfig};
pub(crate) use passes::unsat::{UnsatCandidate, solve_on_any_architecture};

use crate::base::InputDiagnostic;
use crate::finding::{Candidate, Finding, RuleMetadata, fingerprint};
use crate::project::Project;
use crate::tree::Scope;
use passes::{blocks, kconfig, semantic, unsat};
use rayon::prelude::*;

#[derive(Debug)]
pub struct Rule {
    pub(crate) metadata: RuleMetadata,
    pub(crate) pass: Pass,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Rule) -> bool {
        self.metadata == other.metadata
    }
}

/// The pass that runs a rule, with the rule's function. The rules of one pass share their models.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pass {
    /// Runs on each file, after the satisfiability of each branch has been computed.
    Blocks(fn(&CheckContext, &BlockAnalysis) -> Vec<UnsatCandidate>),
    /// Like `Blocks`, for whole files, whose conditions come from the Makefiles.
    Files(fn(&CheckContext, &BlockAnalysis) -> Vec<UnsatCandidate>),
    /// Finds other conditions that are unsatisfiable on every architecture.
    Unsat(fn(&CheckContext) -> Vec<UnsatCandidate>),
    /// Runs on the Kconfig model of each architecture.
    Kconfig(kconfig::KconfigCheckFn),
    /// Runs on the predicted diagnostics of the compiler and the linker.
    Semantic(semantic::SemanticCheckFn),
    /// Runs after the passes above and receives their candidates, so that it can omit duplicates.
    References(fn(&CheckContext, &[BlockAnalysis], &[Candidate]) -> Vec<Candidate>),
    /// Runs on the evaluated Makefiles.
    Makefiles(fn(&CheckContext) -> Vec<Candidate>),
    /// Runs on the diagnostics of the parsers.
    Syntax(fn(&CheckContext, &[InputDiagnostic]) -> Vec<Candidate>),
    /// Has no static part. The module `regression` runs it.
    Build,
}

impl Rule {
    /// Returns whether the rule reads Makefiles or source files in addition to the Kconfig files.
    pub(crate) fn reads_code(&self) -> bool {
        self.needs_block_analysis() || self.needs_identifier_index() || self.needs_makefiles()
    }

    fn needs_makefiles(&self) -> bool {
        matches!(self.pass, Pass::Files(_) | Pass::Makefiles(_) | Pass::Build)
    }

    fn needs_block_analysis(&self) -> bool {
        matches!(
            self.pass,
            Pass::Blocks(_) | Pass::Files(_) | Pass::References(_) | Pass::Syntax(_)
        )
    }

    /// Returns the input that the rule needs and `project` lacks, as a clause of a sentence.
    pub fn find_missing_input(&self, project: &Project) -> Option<&'static str> {
        let dialect = &project.tree.dialect;
        let has_implications = project.kconfig.user_constraints().undertaker_model.is_some();
        let has_model = has_implications
            || dialect
                .architectures
                .iter()
                .any(|architecture| project.tree.contains_file(&architecture.root_kconfig));
        match self.pass {
            _ if self.needs_makefiles() && dialect.makefiles.is_empty() => {
                Some("the tree's dialect has no Makefiles")
            }
            Pass::Blocks(_) | Pass::Files(_) | Pass::Semantic(_) | Pass::Build
                if !dialect.has_code =>
            {
                Some("the tree's dialect has no C code")
            }
            Pass::Build if dialect.has_other_builds && project.tree.settings.build.is_none() => {
                Some("the tree's files build only in the configuration of a board")
            }
            Pass::Semantic(_) if !dialect.links => Some("the tree's dialect sets `links = false`"),
            Pass::Kconfig(_) | Pass::Build if has_implications => {
                Some("--model replaces the Kconfig files")
            }
            Pass::Kconfig(_) | Pass::Unsat(_) | Pass::References(_) if !has_model => {
                Some("the tree has no Kconfig file")
            }
            _ => None,
        }
    }

    /// Returns whether the rule needs the index of C identifiers.
    pub fn needs_identifier_index(&self) -> bool {
        matches!(self.pass, Pass::Semantic(_))
    }
}

impl std::ops::Deref for Rule {
    type Target = RuleMetadata;

    fn deref(&self) -> &RuleMetadata {
        &self.metadata
    }
}

#[derive(Default)]
pub struct CheckOutput {
    pub findings: Vec<Finding>,
    pub diagnostics: Vec<InputDiagnostic>,
}

/// Runs `rules`. `syntax_rule` reports the syntax errors in the input that they read.
#[tracing::instrument(skip_all)]
pub(crate) fn run_rules(
    project: &Project,
    scope: &Scope,
    rules: &[&'static Rule],
    syntax_rule: &Rule,
) -> CheckOutput {
    let context = CheckContext::new(project, scope);
    let analyses = if rules.iter().any(|rule| rule.needs_block_analysis()) {
        blocks::analyze_blocks(&context)
    } else {
        Vec::new()
    };
    let mut candidates = collect_candidates(&context, rules, &analyses);
    let diagnostics = collect_diagnostics(&context, &analyses);
    if let Pass::Syntax(check) = syntax_rule.pass {
        candidates.extend(check(&context, &diagnostics));
    }
    let mut findings: Vec<Finding> = candidates.into_iter().map(Finding::from).collect();
    sort_findings(&mut findings);
    fingerprint::assign_fingerprints(project, &mut findings);
    // Both are large, so they are deallocated in parallel.
    rayon::join(|| analyses.into_par_iter().for_each(drop), || drop(context));
    CheckOutput { findings, diagnostics }
}

/// Runs each of `rules` in its pass, except `Pass::Syntax`.
fn collect_candidates(
    context: &CheckContext,
    rules: &[&'static Rule],
    analyses: &[BlockAnalysis],
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut unsat_candidates = Vec::new();
    let mut kconfig_checks = Vec::new();
    let mut semantic_checks = Vec::new();
    for rule in rules {
        match rule.pass {
            Pass::Blocks(check) | Pass::Files(check) => unsat_candidates
                .par_extend(analyses.par_iter().flat_map_iter(|analysis| check(context, analysis))),
            Pass::Unsat(check) => unsat_candidates.extend(check(context)),
            Pass::Kconfig(check) => kconfig_checks.push(check),
            Pass::Semantic(check) => semantic_checks.push(check),
            Pass::Makefiles(check) => candidates.extend(check(context)),
            Pass::References(_) | Pass::Syntax(_) | Pass::Build => {}
        }
    }
    candidates.extend(unsat::explain_candidates(context, unsat_candidates));
    candidates.extend(kconfig::run_kconfig_checks(context, &kconfig_checks));
    candidates.extend(semantic::run_semantic_checks(context, &semantic_checks));
    for rule in rules {
        if let Pass::References(check) = rule.pass {
            candidates.extend(check(context, analyses, &candidates));
        }
    }
    candidates
}

fn collect_diagnostics(context: &CheckContext, analyses: &[BlockAnalysis]) -> Vec<InputDiagnostic> {
    let mut diagnostics = context.project.collect_diagnostics();
    diagnostics.extend(analyses.iter().flat_map(|analysis| analysis.list_diagnostics(context)));
    diagnostics.extend(context.take_diagnostics());
    diagnostics.sort();
    diagnostics.dedup();
    diagnostics
}

/// Sorts `findings` by location, rule name and message.
pub(crate) fn sort_findings(findings: &mut [Finding]) {
    findings.sort_by(|left, right| {
        let left_key = (left.location, left.rule.name, &left.message);
        left_key.cmp(&(right.location, right.rule.name, &right.message))
    });
}
