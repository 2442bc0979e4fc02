mod analysis;
mod baseline;
mod selection;

use crate::base::DiagnosticKind;
use crate::cache::compute_digest;
use crate::cli::args::constraints::ConstraintArguments;
use crate::cli::output::is_colored;
use crate::cli::report_cache::RenderedReport;
use crate::cli::{ChangeArguments, Common, Exit, reproducers};
use crate::finding::{Finding, Severity, Status};
use crate::kconfig::UserConstraints;
use crate::report::{Baseline, Format, Report, RunSummary};
use crate::tree::{Scope, Tree};
use crate::vcs::PatchSeries;
use analysis::{Analysis, Analyzer};
use anyhow::Result;
use clap::{Args, ValueEnum};
use codespan_reporting::term::termcolor::Buffer;
use selection::{RuleRequest, RuleSelection};
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Find defects, and confirm each with a real build
#[derive(Args)]
#[command(after_help = "Examples:
  coroner check                           the whole tree, on all architectures
  coroner check fs/ext4 --no-confirm      one directory, without building
  coroner check --git origin/master..     what a branch brings in, commit by commit
  coroner check --patch series.mbox --format short
  coroner -C ~/linux check --arch arm64 --rule dead-block --format json")]
pub(crate) struct Check {
    /// Report only on these files and directories
    paths: Vec<PathBuf>,
    /// Run only these rules; `coroner rules` lists them
    #[arg(long, value_delimiter = ',', value_name = "R,…")]
    rule: Vec<String>,
    /// Do not run these rules
    #[arg(long, value_delimiter = ',', value_name = "R,…")]
    skip_rule: Vec<String>,
    #[command(flatten)]
    change: ChangeArguments,
    #[command(flatten)]
    constraints: ConstraintArguments,
    /// Build nothing, and list every finding as unconfirmed
    #[arg(long)]
    no_confirm: bool,
    /// Compile at most this many pairs of a file and a configuration for build-regression
    #[arg(long, value_name = "N", default_value = "400")]
    max_compilations: NonZeroUsize,
    /// Also print the candidates that a build refuted on stderr
    #[arg(long)]
    show_refuted: bool,
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// Omit the findings that this file accepts
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept all findings, by writing them to this file
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    /// Save each failing build's .config here [default: $XDG_STATE_HOME/coroner]
    #[arg(long, value_name = "DIR")]
    save_configs: Option<PathBuf>,
    /// Minimum severity that causes a nonzero exit status
    #[arg(long, value_enum, default_value = "unconfirmed")]
    fail_on: FailOn,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Unconfirmed,
}

impl Check {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let (root, paths) = common.locate_tree(&self.paths)?;
        let mut series = self.change.read_partial_series(common, &root)?;
        let tree = match &series {
            Some(series) => series.start.clone(),
            None => Tree::open(&root)?,
        };
        selection::reject_patch_files(&tree, &paths)?;
        let (tree, constraints) = self.constraints.apply(common, tree)?;
        if let Some(series) = &mut series {
            series.start = tree.clone();
        }
        let key = self.compute_cache_key(common, series.as_ref(), &paths);
        let key = key.filter(|_| constraints.is_empty());
        let check = || self.check(common, tree.clone(), constraints, series.as_ref(), &paths);
        let cache = common.open_cache();
        let report = match key {
            Some(key) if !self.no_confirm => {
                RenderedReport::get_or_build(&tree, &cache, key, check)
            }
            Some(key) if series.is_none() => {
                RenderedReport::get_or_compute(&tree, &cache, key, check)
            }
            _ => check(),
        };
        let exit = report?.show()?;
        series.and_then(|series| series.error).map_or(Ok(exit), Err)
    }

    /// Returns a digest of the inputs of the report besides the tree and the tools, or `None` if
    /// the report must not be cached.
    fn compute_cache_key(
        &self,
        common: &Common,
        series: Option<&PatchSeries>,
        paths: &[String],
    ) -> Option<u128> {
        let baseline_file = self.baseline.as_ref().map(|file| common.resolve_path(file));
        let has_outer_baseline =
            baseline_file.as_ref().zip(series).is_some_and(|(file, series)| {
                baseline::find_directory_outside_tree(file, &series.start).is_some()
            });
        if self.write_baseline.is_some() || has_outer_baseline {
            return None;
        }
        let change = match series {
            Some(series) => Some((series.compute_digest()?, self.change.is_committed())),
            None => None,
        };
        let baseline = baseline_file.map(|file| std::fs::read(file).ok());
        let selection = (paths, &self.rule, &self.skip_rule, &common.arch, self.max_compilations);
        let output = (self.format as u8, self.fail_on as u8, common.quiet, self.show_refuted);
        let config_directory = reproducers::find_directory(self.resolve_config_directory(common));
        let environment =
            (std::env::var_os("ARCH"), config_directory.map(std::path::absolute).map(Result::ok));
        Some(compute_digest(&(change, baseline, selection, output, environment)))
    }

    fn resolve_config_directory(&self, common: &Common) -> Option<PathBuf> {
        self.save_configs.as_ref().map(|directory| common.resolve_path(directory))
    }

    fn check(
        &self,
        common: &Common,
        tree: Tree,
        constraints: UserConstraints,
        series: Option<&PatchSeries>,
        paths: &[String],
    ) -> Result<RenderedReport> {
        let request = RuleRequest {
            named: &self.rule,
            skipped: &self.skip_rule,
            has_change: series.is_some(),
            is_committed: self.change.is_committed(),
            is_confirming: !self.no_confirm,
        };
        let analyzer = Analyzer {
            selection: RuleSelection::new(&request, &tree)?,
            baseline: self.read_baseline(common, series)?,
            series,
            paths,
            create_scope: &|tree| Scope::new(tree, paths.to_vec(), common.list_architectures(tree)),
            cache: common.open_cache(),
            is_confirming: !self.no_confirm,
            max_compilations: self.max_compilations.get(),
        };
        self.report(common, analyzer.analyze(tree, constraints)?)
    }

    fn read_baseline(
        &self,
        common: &Common,
        series: Option<&PatchSeries>,
    ) -> Result<Option<Baseline>> {
        let Some(file) = &self.baseline else { return Ok(None) };
        let file = common.resolve_path(file);
        // The history of a tree omits the files of its repository that are outside the tree.
        if let Some(series) = series
            && self.change.patch.is_none()
            && let Some(directory) = baseline::find_directory_outside_tree(&file, &series.start)
        {
            let outer_history = self.change.read_series(common, &directory)?;
            return baseline::read(&file, outer_history.as_ref()).map(Some);
        }
        baseline::read(&file, series).map(Some)
    }

    fn report(&self, common: &Common, analysis: Analysis) -> Result<RenderedReport> {
        let Analysis { tree, scope, mut findings, mut problems, summary, .. } = analysis;
        let mut refutations = Vec::new();
        let mut refuted_count = 0;
        for finding in &findings {
            let Status::Refuted { observed } = &finding.confirmation.status else { continue };
            refuted_count += 1;
            if self.show_refuted {
                refutations.push(format!(
                    "{}: refuted: {observed} [{}]",
                    finding.location, finding.rule.name
                ));
            }
            if finding.rule.is_syntax_error {
                // The tool reads the text, and coroner does not.
                for diagnostic in
                    problems.iter_mut().filter(|diagnostic| diagnostic.location == finding.location)
                {
                    diagnostic.kind = DiagnosticKind::Skipped;
                }
            }
        }
        findings.retain(|finding| !matches!(finding.confirmation.status, Status::Refuted { .. }));

        let saved_files = reproducers::save(&mut findings, self.resolve_config_directory(common))?;
        if let Some(file) = &self.write_baseline {
            crate::base::write_atomically(
                &common.resolve_path(file),
                Baseline::format_findings(&findings),
            )?;
        }
        findings
            .sort_by_key(|finding| (finding.is_fixed(), !finding.is_certain(), finding.location));
        let render = |summary: &RunSummary| -> Result<String> {
            let mut output = if is_colored() { Buffer::ansi() } else { Buffer::no_color() };
            let report = Report {
                tree,
                findings: &findings,
                refuted: refuted_count,
                problems: &problems,
                summary: Some(summary),
                is_quiet: common.quiet,
            };
            report.write(self.format, &mut output)?;
            Ok(String::from_utf8(output.into_inner())?)
        };
        let report = render(&summary)?;
        let reused_summary = RunSummary { compilation_count: 0, is_reused: true, ..summary };
        let reused_report = analysis.has_builds.then(|| render(&reused_summary)).transpose()?;

        // The syntax errors in scope are findings, so stderr does not repeat them.
        problems.retain(|diagnostic| {
            diagnostic.kind == DiagnosticKind::Skipped || !scope.has_path(&diagnostic.location.path)
        });
        let has_skipped_input = analysis.has_incomplete_model
            || problems.iter().any(|diagnostic| scope.has_path(&diagnostic.location.path));
        findings.retain(|finding| !finding.is_fixed() && self.write_baseline.is_none());
        Ok(RenderedReport {
            report,
            reused_report,
            refutations,
            saved_files,
            problems,
            exit: self.compute_exit_status(&findings, has_skipped_input),
        })
    }

    fn compute_exit_status(&self, findings: &[Finding], has_skipped_input: bool) -> Exit {
        let minimum =
            if self.fail_on == FailOn::Error { Severity::Error } else { Severity::Warning };
        let is_uncertain = has_skipped_input || !findings.is_empty();
        if findings.iter().any(|finding| finding.is_certain() && finding.severity() >= minimum) {
            Exit::Defect
        } else if self.fail_on == FailOn::Unconfirmed && is_uncertain {
            Exit::Unconfirmed
        } else {
            Exit::Clean
        }
    }
}
