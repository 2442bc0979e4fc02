use crate::change::TreeDiff;
use crate::cli::args::constraints::ConstraintArguments;
use crate::cli::output::stdout;
use crate::cli::{Common, Exit};
use crate::finding::{Finding, Status, fingerprint};
use crate::project::Project;
use crate::report::{Statistics, StatsFormat, print_diagnostics};
use crate::stats::{Counting, Defect, FindingChange, ModelSize, RevisionStats};
use crate::tree::{Git, Scope, Tree};
use crate::vcs::read_tree_at_revision;
use crate::{rules, stats};
use anyhow::Result;
use clap::Args;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

/// Count blocks and defects by subsystem
#[derive(Args)]
#[command(after_help = "Examples:
  coroner stats --no-confirm
  coroner stats drivers --depth 2 --format csv
  coroner stats --no-confirm --count arms --format latex
  coroner stats --no-confirm --git v6.1,v6.6,v6.12 --format html > history.html")]
pub(crate) struct Stats {
    /// Count only in these files and directories
    paths: Vec<PathBuf>,
    /// Build nothing, and count every defect as unconfirmed
    #[arg(long)]
    no_confirm: bool,
    #[arg(long, value_enum, default_value = "human")]
    format: StatsFormat,
    /// What counts as a defect. Only findings are confirmed
    #[arg(long, value_enum, default_value = "findings")]
    count: Counting,
    /// One row for each directory this deep
    #[arg(long, value_name = "N")]
    depth: Option<NonZeroUsize>,
    /// Count at each of these revisions; A..B is A and each commit after it
    #[arg(long, value_delimiter = ',', value_name = "REV,…")]
    git: Vec<String>,
    #[command(flatten)]
    constraints: ConstraintArguments,
}

impl Stats {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let (root, paths) = common.locate_tree(&self.paths)?;
        let mut revisions = Vec::new();
        let mut last = None::<(Tree, Vec<Finding>)>;
        let mut exit = Exit::Clean;
        for (label, commit) in self.list_revisions(&root)? {
            let tree = commit.map_or_else(
                || Tree::open(&root),
                |commit| read_tree_at_revision(&root, &commit),
            )?;
            let (mut statistics, tree, findings) =
                self.compute_statistics(common, tree, &paths, &mut exit)?;
            if let Some((before, old)) = last.take() {
                (statistics.removed, statistics.added) =
                    compare_findings(old, &findings, &TreeDiff::without_lines(&before, &tree));
            }
            revisions.push(RevisionStats { revision: label, ..statistics });
            last = Some((tree, findings));
        }
        let mut out = stdout();
        if let Some((tree, findings)) = &last {
            Statistics { revisions: &revisions, tree, findings }.write(self.format, &mut out)?;
        }
        out.flush()?;
        Ok(exit)
    }

    /// Returns the label and the commit of each revision. `None` is the working tree.
    fn list_revisions(&self, root: &Path) -> Result<Vec<(String, Option<String>)>> {
        let mut revisions = Vec::from_iter(self.git.is_empty().then(Default::default));
        for name in &self.git {
            let first = name.split("..").next().unwrap_or(name);
            revisions.push((first.to_owned(), Some(Git(root).resolve_commit(first)?)));
            let later = if first == name {
                Vec::new()
            } else {
                Git(root).list_first_parent_commits(name)?
            };
            revisions.extend(later.into_iter().map(|commit| (commit.label, Some(commit.id))));
        }
        Ok(revisions)
    }

    /// Sets `exit` if input in scope could not be read, which makes the counts incomplete.
    fn compute_statistics(
        &self,
        common: &Common,
        tree: Tree,
        paths: &[String],
        exit: &mut Exit,
    ) -> Result<(RevisionStats, Tree, Vec<Finding>)> {
        let (tree, constraints) = self.constraints.apply(common, tree)?;
        let scope = Scope::new(&tree, paths.to_vec(), common.list_architectures(&tree))?;
        let project = Project::load_with(tree, constraints, &common.open_cache());
        project.kconfig.check_model_is_loaded(&project.tree)?;
        let rules = [rules::find_rule("dead-block")?, rules::find_rule("undead-block")?];
        let (outcome, model) = rayon::join(
            || rules::check(&project, &scope, &rules),
            || ModelSize::from_kconfig(&project.kconfig, &scope),
        );
        let mut findings = outcome.findings;
        findings.retain(|finding| !finding.rule.is_syntax_error);
        print_diagnostics(&outcome.diagnostics);
        if outcome.diagnostics.iter().any(|diagnostic| scope.has_path(&diagnostic.location.path)) {
            *exit = Exit::Unconfirmed;
        }
        if !self.no_confirm && self.count == Counting::Findings {
            crate::confirm::confirm(&project, &scope, &mut findings, &common.open_cache());
        }
        let refuted = findings
            .extract_if(.., |finding| matches!(finding.confirmation.status, Status::Refuted { .. }))
            .count();
        let defects = match self.count {
            Counting::Findings => findings.iter().map(Defect::from).collect(),
            other => stats::find_branch_defects(&project, &scope, other == Counting::Architectures),
        };
        let (rows, total) = stats::count_by_subsystem(
            &project,
            &scope,
            &defects,
            self.depth.map(NonZeroUsize::get),
        );
        let statistics = RevisionStats {
            revision: String::new(),
            counting: self.count,
            rows,
            total,
            refuted,
            model,
            added: Vec::new(),
            removed: Vec::new(),
        };
        let tree = project.tree.clone();
        // Dropping `project` is slow, so it happens in the background.
        rayon::spawn(|| drop(project));
        Ok((statistics, tree, findings))
    }
}

/// Returns the findings that are only in `old`, and those that are only in `new`.
fn compare_findings(
    old: Vec<Finding>,
    new: &[Finding],
    edit: &TreeDiff,
) -> (Vec<FindingChange>, Vec<FindingChange>) {
    let key_now = |finding: &Finding| {
        let mut moved = finding.clone();
        edit.apply_renames(&mut moved);
        moved.to_key()
    };
    let (stays, was_there) = fingerprint::mark_paired_keys(
        &Vec::from_iter(old.iter().map(key_now)),
        &Vec::from_iter(new.iter().map(|finding| finding.to_key())),
    );
    let unmatched = |findings: &[Finding], is_matched: Vec<bool>| {
        let alone = findings.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched);
        alone
            .map(|(finding, _)| FindingChange {
                rule: finding.rule.name,
                location: finding.location,
                message: finding.message.clone(),
            })
            .collect()
    };
    (unmatched(&old, stays), unmatched(new, was_there))
}
