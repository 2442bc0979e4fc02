//! Validates the rules and paths that the user selected, so that none is ignored in silence.

use crate::base::format_list;
use crate::build::BuildContext;
use crate::check::{FileKind, Rule};
use crate::project::Project;
use crate::rules;
use crate::rules::{BUILD_REGRESSION, RULES};
use crate::tree::Tree;
use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;

const PATCH_SUFFIXES: [&str; 6] = [".patch", ".diff", ".mbox", ".mbx", ".eml", ".gz"];

pub(crate) struct RuleSelection {
    pub(crate) rules: Vec<&'static Rule>,
    /// Whether `--rule` or the settings name the rules.
    is_explicit: bool,
}

/// The arguments that determine which rules run.
pub(crate) struct RuleRequest<'a> {
    /// The values of `--rule`, which override the settings.
    pub(crate) named: &'a [String],
    pub(crate) skipped: &'a [String],
    pub(crate) has_change: bool,
    /// Whether the change consists of commits or patches.
    pub(crate) is_committed: bool,
    pub(crate) is_confirming: bool,
}

fn find_rules(names: &[String]) -> Result<Vec<&'static Rule>> {
    names.iter().map(|name| rules::find_rule(name)).collect()
}

fn find_missing_input(rule: &Rule, project: &Project) -> Option<String> {
    let reason = rule.find_missing_input(project).map(String::from);
    let needs_driver = *rule == BUILD_REGRESSION;
    reason.or_else(|| BuildContext::find_missing_driver(&project.tree).filter(|_| needs_driver))
}

impl RuleSelection {
    pub(crate) fn new(request: &RuleRequest, tree: &Tree) -> Result<RuleSelection> {
        let mut rules = RULES.to_vec();
        let mut may_compile = request.is_committed;
        if !request.named.is_empty() {
            let named = find_rules(request.named)?;
            rules.retain(|rule| named.contains(rule));
            may_compile = true;
        } else if let Some(names) = &tree.settings.rules {
            ensure!(
                !names.is_empty(),
                "`rules` in coroner.toml is empty, so nothing would be checked"
            );
            let named = find_rules(names)?;
            rules.retain(|rule| named.contains(rule));
            may_compile = request.has_change;
        } else {
            rules.retain(|rule| rule.is_default && (request.has_change || !rule.is_for_changes));
        }
        let mut skipped = find_rules(request.skipped)?;
        if !may_compile || !request.is_confirming {
            skipped.push(&BUILD_REGRESSION);
        }
        rules.retain(|rule| !skipped.contains(rule));
        ensure!(!rules.is_empty(), "no rule is left to run, so nothing would be checked");
        let is_explicit = !request.named.is_empty() || tree.settings.rules.is_some();
        Ok(RuleSelection { rules, is_explicit })
    }

    /// Returns whether `build-regression` runs on `project`.
    pub(crate) fn compiles_code(&self, project: &Project) -> bool {
        self.rules.contains(&&BUILD_REGRESSION)
            && find_missing_input(&BUILD_REGRESSION, project).is_none()
    }

    pub(crate) fn reads_code(&self) -> bool {
        self.rules.iter().any(|rule| rule.reads_code())
    }

    /// Fails if the Kconfig files were not loaded, or if a named rule cannot run on `project`.
    pub(crate) fn validate(&self, project: &Project) -> Result<()> {
        project.kconfig.check_model_is_loaded(&project.tree)?;
        if self.is_explicit {
            for rule in &self.rules {
                if let Some(reason) = find_missing_input(rule, project) {
                    bail!("the rule {} cannot run, since {reason}", rule.name);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn list_inapplicable(&self, project: &Project) -> Vec<&'static str> {
        let rules = self.rules.iter().filter(|rule| find_missing_input(rule, project).is_some());
        rules.map(|rule| rule.name).collect()
    }
}

/// Fails if one of `paths` is a patch, for which the user needs `--patch`.
pub(crate) fn reject_patch_files(tree: &Tree, paths: &[String]) -> Result<()> {
    for path in paths.iter().filter(|path| !tree.dialect.is_build_input(path)) {
        let file = tree.root().join(path);
        let has_hunk = || std::fs::read(&file).is_ok_and(|bytes| bytes.contains_str("\n@@ -"));
        if file.is_file()
            && (PATCH_SUFFIXES.iter().any(|suffix| path.ends_with(suffix)) || has_hunk())
        {
            bail!("{path} is a patch; check it with `--patch {path}`");
        }
    }
    Ok(())
}

/// Fails if `paths` are given, and contain neither a Kconfig file nor a Makefile nor a source file.
pub(crate) fn require_analyzable_file(project: &Project, paths: &[String]) -> Result<()> {
    let tree = &project.tree;
    let mut has_host_program = false;
    for path in paths {
        let ids = tree.files_below(path).chain(tree.find_file(path));
        for kind in ids.map(|id| FileKind::classify(project, &project.path(id))) {
            match kind {
                FileKind::Other => {}
                FileKind::HostProgram => has_host_program = true,
                _ => return Ok(()),
            }
        }
    }
    let reason = if has_host_program {
        "host programs are built without the configuration"
    } else {
        "coroner reads Kconfig files, defconfigs, Makefiles, C and assembly"
    };
    ensure!(paths.is_empty(), "nothing to check in {}: {reason}", format_list(paths));
    Ok(())
}
