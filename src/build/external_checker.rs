//! Runs the user's compiler or checker under several configurations, once for each distinct
//! preprocessed form of a file.

use super::build_directory::BuildDirectory;
use super::cache::BuildCache;
use super::compile_command::CompileCommand;
use super::context::{BuildContext, SourceMode};
use super::driver::{BuildDriver, ConfigTarget};
use super::process::{self, ExitReason};
use super::scheduler::run_jobs;
use super::toolchain::Toolchain;
use super::trace::{BuildTrace, TraceRequest};
use crate::base::{ArchitectureId, FileId, Location, Map, Name, Set, path};
use crate::cache::Cache;
use crate::kconfig::dotconfig::Answers;
use crate::project::Project;
use anyhow::{Context, Result, ensure};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// The timeout for all files of one configuration.
const MAKE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CheckerWarning {
    pub(crate) location: Location,
    pub(crate) message: String,
}

#[derive(Default)]
pub(crate) struct CheckerReport {
    /// Each warning, with the indices of the configurations that produce it.
    pub(crate) warnings: BTreeMap<CheckerWarning, BTreeSet<usize>>,
    pub(crate) run_count: usize,
    /// How many runs were omitted because their preprocessed input had been checked.
    pub(crate) duplicate_count: usize,
    /// One element for each configuration.
    pub(crate) coverage: Vec<UnitCoverage>,
}

/// The translation units that the build of one configuration reached.
pub(crate) struct UnitCoverage {
    pub(crate) checked_units: Set<FileId>,
    /// The units for which the build produced an object file.
    pub(crate) built_units: Set<FileId>,
    pub(crate) build_error: Option<String>,
}

/// Runs `command` on `units` in each of `configurations`.
#[tracing::instrument(skip_all)]
pub(crate) fn run_checker(
    project: &Project,
    (architecture, alias): (ArchitectureId, Name),
    configurations: &[Answers],
    units: &[FileId],
    command: &[String],
    cache: &Cache,
) -> Result<CheckerReport> {
    let program = which::which(&command[0])
        .with_context(|| format!("cannot find {}", command[0]))?
        .canonicalize()?;
    let is_make = ["make", "gmake"].contains(&path::file_name(&command[0]));
    let mut command = command.to_vec();
    if command[0].contains('/') {
        command[0] = program.display().to_string();
    }
    let toolchain = Toolchain::from_environment(&project.tree, architecture, alias);
    let cache = BuildCache::new(&project.tree, cache);
    let source_mode = SourceMode::Instrumented { markers: Default::default(), cache: &cache };
    let context = BuildContext::open(&project.tree, source_mode, &[&toolchain], Some(program))?;
    let checker = ExternalChecker { driver: context.driver, command: &command, is_make };
    let spec = &project.kconfig.specs[architecture];
    let request = TraceRequest::from_units(project, units);
    let mut warnings_by_digest: Map<u128, Vec<CheckerWarning>> = Map::default();
    let mut report = CheckerReport::default();
    for (index, answers) in configurations.iter().enumerate() {
        let digests = context.with_build_directory(spec, &toolchain, |directory| {
            context
                .driver
                .configure_for_build(directory, &ConfigTarget::Minimal(answers.clone()))?;
            let mut trace = context.driver.trace_build(directory, &request)?;
            trace.compile_commands.retain(|command| {
                project.tree.find_file(&command.source).is_some_and(|file| units.contains(&file))
            });
            ensure!(
                !trace.compile_commands.is_empty() || trace.error.is_none(),
                "configuration {} cannot be built: {}",
                index + 1,
                trace.error.unwrap_or_default()
            );
            let output_directory = context.driver.get_output_directory(directory);
            report.coverage.push(compute_coverage(project, &output_directory, units, &trace));
            let commands = &trace.compile_commands;
            let digests = run_jobs(commands, |command| command.compute_digest(directory));
            let digests: Vec<u128> = digests.into_iter().collect::<Result<_>>()?;
            let (new_commands, new_digests): (Vec<&CompileCommand>, Vec<u128>) = commands
                .iter()
                .zip(digests.iter().copied())
                .filter(|(_, digest)| !warnings_by_digest.contains_key(digest))
                .unzip();
            report.duplicate_count += digests.len() - new_digests.len();
            let warnings = checker.check_files(directory, &new_commands)?;
            warnings_by_digest.extend(new_digests.into_iter().zip(warnings));
            Ok(digests)
        })?;
        for warning in digests.iter().flat_map(|digest| &warnings_by_digest[digest]) {
            report.warnings.entry(warning.clone()).or_default().insert(index);
        }
    }
    report.run_count = warnings_by_digest.len();
    Ok(report)
}

fn get_object_path(source: &str) -> String {
    format!("{}o", source.trim_end_matches(['c', 'S']))
}

fn compute_coverage(
    project: &Project,
    output_directory: &std::path::Path,
    units: &[FileId],
    trace: &BuildTrace,
) -> UnitCoverage {
    let sources = trace.compile_commands.iter().map(|command| &command.source);
    let has_object =
        |&unit: &FileId| output_directory.join(get_object_path(&project.path(unit))).exists();
    UnitCoverage {
        checked_units: sources.filter_map(|source| project.tree.find_file(source)).collect(),
        built_units: units.iter().copied().filter(has_object).collect(),
        build_error: trace.error.clone(),
    }
}

struct ExternalChecker<'a> {
    driver: &'a dyn BuildDriver,
    command: &'a [String],
    is_make: bool,
}

impl ExternalChecker<'_> {
    /// Returns the warnings for each of `files`.
    fn check_files(
        &self,
        directory: &BuildDirectory,
        files: &[&CompileCommand],
    ) -> Result<Vec<Vec<CheckerWarning>>> {
        if self.is_make && !files.is_empty() {
            return self.run_make(directory, files);
        }
        run_jobs(files, |file| self.run_program(directory, file)).into_iter().collect()
    }

    fn run_program(
        &self,
        directory: &BuildDirectory,
        file: &CompileCommand,
    ) -> Result<Vec<CheckerWarning>> {
        let mut command = file.create_checker_command(directory, self.command);
        let output = directory.run_command(&mut command)?;
        let log = self.normalize_log(directory, &format!("{}\n{}", output.stdout, output.stderr));
        let mut warnings: Vec<CheckerWarning> =
            log.lines().filter_map(|line| parse_warning(line, file.source)).collect();
        if !output.succeeded && warnings.is_empty() {
            warnings.push(create_failure_warning(file, &output.first_error_line()));
        }
        Ok(warnings)
    }

    /// One make process builds all `files`, because two cannot share a build directory.
    fn run_make(
        &self,
        directory: &BuildDirectory,
        files: &[&CompileCommand],
    ) -> Result<Vec<Vec<CheckerWarning>>> {
        let objects: Vec<String> = files.iter().map(|file| get_object_path(&file.source)).collect();
        let mut make = directory.create_command(&self.command[0]);
        make.arg(format!("-j{}", rayon::current_num_threads())).args(&self.command[1..]);
        self.driver.add_object_targets(directory, &mut make, &objects);
        let (exit_reason, log) = process::run_with_log(make, MAKE_TIMEOUT, usize::MAX)?;
        let log = self.normalize_log(directory, &log);
        let sources = files.iter().map(|file| file.source.as_str()).zip(0..);
        let index_by_path: Map<&str, usize> =
            sources.chain(objects.iter().map(String::as_str).zip(0..)).collect();
        let mut warnings = vec![Vec::new(); files.len()];
        let mut file_index = 0;
        for line in log.lines() {
            // A warning in a header follows the line that names the including source.
            let mut words = line.split([' ', ':', ']']).map(|word| word.trim_start_matches("./"));
            if let Some(&index) = words.find_map(|word| index_by_path.get(word)) {
                file_index = index;
            }
            warnings[file_index].extend(parse_warning(line, files[file_index].source));
            if line.contains("***") && warnings[file_index].is_empty() {
                warnings[file_index].push(create_failure_warning(files[file_index], line));
            }
        }
        ensure!(
            exit_reason == ExitReason::SUCCESS || !warnings.iter().all(Vec::is_empty),
            "make failed: {}",
            log.lines().last().unwrap_or_default()
        );
        Ok(warnings)
    }

    /// Removes terminal escapes, and makes the paths relative to the root of the tree.
    fn normalize_log(&self, directory: &BuildDirectory, log: &str) -> String {
        let source_prefix = format!("{}/", self.driver.get_source_directory(directory).display());
        strip_ansi_escapes::strip_str(log.replace('\t', " ")).replace(&source_prefix, "")
    }
}

fn create_failure_warning(file: &CompileCommand, error_line: &str) -> CheckerWarning {
    let location = Location { path: file.source, line: 1 };
    CheckerWarning { location, message: format!("error: the command failed: {error_line}") }
}

/// Parses a diagnostic of gcc, clang, sparse, smatch or cppcheck. One without a recognized
/// location is assigned to the first line of `source`.
fn parse_warning(line: &str, source: Name) -> Option<CheckerWarning> {
    static LOCATED: LazyLock<Regex> = LazyLock::new(|| {
        let severity = r"(?i:warn|error|fatal error|style:|performance:|portability:)";
        Regex::new(&format!(r"^(\S.*?):(\d+)[:\d]* *((?:\S+\(\) )?{severity}.*)"))
            .expect("the pattern is valid")
    });
    // The second alternative matches JSON and SARIF diagnostics.
    static UNLOCATED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"^(?:\S+: )?(?i:warning|(?:fatal )?error):|"(?:kind|level)": ?"(?:warning|error)""#,
        )
        .expect("the pattern is valid")
    });
    if let Some(captures) = LOCATED.captures(line) {
        let (_, [file, line_number, message]) = captures.extract();
        let path = path::join("", file).as_deref().unwrap_or(file).into();
        let location = Location { path, line: line_number.parse().unwrap_or(1) };
        return Some(CheckerWarning { location, message: message.trim_end().into() });
    }
    // make's own warnings, such as for clock skew, do not concern the source.
    let is_from_make =
        ["make:", "make[", "gmake:", "gmake["].iter().any(|start| line.starts_with(start));
    (!is_from_make && UNLOCATED.is_match(line)).then(|| CheckerWarning {
        location: Location { path: source, line: 1 },
        message: crate::base::truncate_line(&line.trim()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn diagnostics_of_common_checkers_are_parsed() {
        for (line, expected) in [
            ("./a.h:3:7: warning: unused", Some("a.h:3 warning: unused")),
            ("a b.c:3: fatal error: x.h", Some("a b.c:3 fatal error: x.h")),
            ("a.c:12 probe() warn: leak", Some("a.c:12 probe() warn: leak")),
            ("a.c:4:1: style: shadowed", Some("a.c:4 style: shadowed")),
            ("cc1: warning: no directory", Some("main.c:1 cc1: warning: no directory")),
            (r#"[{"kind": "warning"}]"#, Some(r#"main.c:1 [{"kind": "warning"}]"#)),
            ("a.c:3:7: note: see warning: above", None),
            ("    3 | error: return 1;", None),
            ("make[1]: warning: Clock skew detected.", None),
        ] {
            let warning = parse_warning(line, "main.c".into());
            let actual = warning.map(|warning| format!("{} {}", warning.location, warning.message));
            assert_eq!(actual.as_deref(), expected, "{line}");
        }
    }
}
