//! What a run of `check` examined, and what it did not.

use crate::base::{Name, format_count, format_list};
use crate::check::FileCounts;
use crate::regression::BuildCoverage;
use itertools::Itertools;

#[derive(Clone, Debug, Default)]
pub(crate) struct RunSummary {
    /// The number of commits or patches. `None` unless a change was checked.
    pub(crate) commit_count: Option<usize>,
    pub(crate) files: FileCounts,
    pub(crate) compilation_count: usize,
    /// Whether the results of the builds are those of an earlier run.
    pub(crate) is_reused: bool,
    /// `None` unless `build-regression` ran.
    pub(crate) coverage: Option<BuildCoverage>,
    /// The default rules that did not run, since the tree lacks their input.
    pub(crate) inapplicable_rules: Vec<&'static str>,
}

impl RunSummary {
    /// Returns the line that the human and the HTML report print.
    pub(crate) fn describe(&self) -> String {
        let files = self.files;
        let checked = format_count(files.checked, "file");
        let mut clauses = vec![match self.commit_count {
            Some(0) if files.skipped == 0 => "checked nothing: the change is empty".into(),
            Some(count) if files.checked + files.skipped == 0 => format!(
                "checked nothing: no file that coroner reads is changed in {}",
                format_count(count, "commit")
            ),
            Some(count) => format!("checked {checked} in {}", format_count(count, "commit")),
            None => format!("checked {checked}"),
        }];
        if self.compilation_count > 0 {
            clauses.push(format_count(self.compilation_count, "compilation"));
        }
        if self.is_reused {
            clauses.push("reused the builds of an earlier run".into());
        }
        clauses.extend(self.coverage.iter().flat_map(describe_coverage));
        if files.skipped > 0 {
            clauses.push(format!("skipped all or part of {}", format_count(files.skipped, "file")));
        }
        for (count, description) in [
            (files.unsupported_language, "in other languages"),
            (files.host_program, "of host programs"),
        ] {
            if count > 0 {
                clauses.push(format!("did not read {} {description}", format_count(count, "file")));
            }
        }
        if files.unresolved > 0 {
            clauses.push(format!(
                "could not resolve the identifiers of {}",
                format_count(files.unresolved, "file")
            ));
        }
        if !self.inapplicable_rules.is_empty() {
            clauses.push(format!("not applicable here: {}", format_list(&self.inapplicable_rules)));
        }
        clauses.join("; ")
    }
}

fn describe_coverage(coverage: &BuildCoverage) -> Vec<String> {
    let mut clauses = Vec::new();
    if !coverage.compiled_units.is_empty() {
        let files = format_count(coverage.compiled_units.len(), "file");
        let configs = format_count(coverage.config_count, "configuration");
        let mut clause = format!("compiled {files} in {configs}");
        if coverage.has_architectures {
            clause += &format!(" on {}", format_list(&coverage.architectures));
        }
        clauses.push(clause);
    }
    if coverage.unreached_count > 0 {
        let compilations = format_count(coverage.unreached_count, "planned compilation");
        clauses.push(format!("{compilations} could not run (-v says why)"));
    }
    if !coverage.unbuilt_files.is_empty() {
        let files = describe_files(&Vec::from_iter(coverage.unbuilt_files.iter().copied()));
        clauses.push(format!("no configuration builds {files}"));
    }
    if coverage.unsampled_file_count > 0 {
        let files = format_count(coverage.unsampled_file_count, "more file");
        clauses.push(format!("did not compile {files} that the change may affect"));
    }
    let omissions = coverage.omissions.iter().map(|(location, reason)| (reason, location.path));
    for (reason, paths) in omissions.unique().into_group_map().into_iter().sorted() {
        let files = describe_files(&paths);
        clauses.push(format!("did not compile all or part of {files} ({reason})"));
    }
    clauses
}

fn describe_files(paths: &[Name]) -> String {
    match paths {
        [path] => path.to_string(),
        _ => format_count(paths.len(), "file"),
    }
}
