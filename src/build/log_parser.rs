//! Extracts failures from a build or test log, and normalizes their messages. Campaign databases
//! store the messages and cluster builds by them, so their text is part of the database format.

use super::diagnostic::{LocatedMessage, MessageLevel};
use super::full_build::BuildStep;
use super::process::ExitReason;
use crate::base::Name;
use crate::project::Project;
use regex::{Captures, Regex};
use std::sync::LazyLock;

const MAX_MESSAGE_LENGTH: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    Compile,
    Link,
    /// A program or a library's header is not installed.
    MissingTool,
    /// The disk is full or memory is exhausted, independently of the configuration.
    Exhausted,
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct BuildFailure {
    pub(crate) message: String,
    pub(crate) kind: FailureKind,
    /// The path as the log has it, possibly without its directory, and the line number or 0.
    pub(crate) location: Option<(String, u32)>,
    /// The C identifier that the error is about.
    pub(crate) identifier: Option<Name>,
    /// The make target whose recipe failed.
    pub(crate) target: Option<String>,
}

macro_rules! static_regex {
    ($pattern:expr) => {{
        static REGEX: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}

impl BuildFailure {
    fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { message: message.into(), kind, location: None, identifier: None, target: None }
    }
}

/// Returns at least one failure, in the order of `log`. A full disk or exhausted memory is the only
/// failure, because it causes the other errors.
pub(crate) fn parse_failures(
    project: &Project,
    step: BuildStep,
    exit_reason: ExitReason,
    log: &str,
) -> Vec<BuildFailure> {
    let step_name = if step == BuildStep::Test { "test" } else { "build" };
    let exit_message = match exit_reason {
        ExitReason::Signal(number) => format!("signal {number}"),
        ExitReason::Exit(status) => format!("exit status {status}"),
        ExitReason::TimedOut => {
            let message = format!("the {step_name} was stopped at the time limit");
            return vec![BuildFailure::new(FailureKind::Other, message)];
        }
    };
    let log = static_regex!(r"\x1b\[[0-9;]*[A-Za-z]").replace_all(log, "");
    let log = log.replace(['‘', '’', '`'], "'");
    let mut parsed = Vec::new();
    if step == BuildStep::Build {
        if let Some(failure) = find_resource_exhaustion(&log) {
            return vec![failure];
        }
        parsed = parse_build_log(project, &log);
    } else if exit_reason == ExitReason::Exit(127) {
        parsed.extend(log.lines().rev().find_map(parse_command_not_found));
    }
    if parsed.is_empty() {
        let error_keyword =
            static_regex!(r"(?i)error|fail|panic|\bbug\b|oops|assert|abort|fault|\*\*\*");
        let error_line = log.lines().find(|line| error_keyword.is_match(line));
        let message = error_line.map_or(exit_message, normalize_message);
        parsed.push(BuildFailure::new(FailureKind::Other, format!("{step_name}: {message}")));
    }
    parsed
}

/// Returns whether a build was killed externally, or a system call failed for a reason that is
/// independent of the tree.
pub(crate) fn is_machine_failure(exit_reason: ExitReason, log: &str) -> bool {
    let system_error = static_regex!(
        r"(?m)(?:Too many open files(?: in system)?|Resource temporarily unavailable|Cannot fork|Input/output error|Stale file handle|\] (?:Terminated|Hangup|Error 137|Error 143))$"
    );
    matches!(exit_reason, ExitReason::Signal(libc::SIGKILL | libc::SIGTERM | libc::SIGHUP))
        || system_error.is_match(log)
}

/// Returns whether `message` is about a header, library or program that could be installed.
pub(crate) fn reports_missing_file(message: &str) -> bool {
    static_regex!(r"No such file or directory|not found|cannot find -l|unable to find library")
        .is_match(message)
}

/// Returns the name of the tool in the stored `message` of a `MissingTool` failure.
pub(crate) fn parse_missing_tool(message: &str) -> Option<&str> {
    message.strip_suffix(" is not installed")
}

pub(super) fn find_resource_exhaustion(log: &str) -> Option<BuildFailure> {
    let pattern = static_regex!(
        "No space left on device|Disk quota exceeded|Cannot allocate memory|virtual memory exhausted|\
         out of memory allocating|Killed signal terminated program|\\] Killed"
    );
    let error = pattern.find(log)?.as_str();
    let is_disk_full = error.contains("space") || error.contains("quota");
    let message = if is_disk_full { "the disk is full" } else { "the memory ran out" };
    Some(BuildFailure::new(FailureKind::Exhausted, message))
}

/// make prints the target of a failed recipe after the recipe's errors.
fn parse_build_log(project: &Project, log: &str) -> Vec<BuildFailure> {
    let file_pattern =
        static_regex!(r"([\w./+-]+\.(?:[cS]|k?o))\)?(?::\(|:\d|: in function|\] undefined)");
    let recipe_failure = static_regex!(r"^\S*make\S*: \*\*\* \[(?:\S+:\d+: )?(\S+)\] (.*)");
    let mut parsed: Vec<BuildFailure> = Vec::new();
    // The failures from this index on have no target yet.
    let mut pending_index = 0;
    let mut current_file = None;
    let mut last_recipe_output = "";
    for line in log.lines() {
        if let Some(captures) = file_pattern.captures(line) {
            current_file = Some(captures[1].to_owned());
        }
        let Some(captures) = recipe_failure.captures(line) else {
            parsed.extend(parse_log_line(project, line, current_file.as_deref()));
            if !line.trim().is_empty() && !line.starts_with("make") {
                last_recipe_output = line;
            }
            continue;
        };
        let (_, [target, status]) = captures.extract();
        // A script that probes for a tool also prints "not found", and then continues.
        let is_probe = |failure: &BuildFailure| {
            failure.kind == FailureKind::MissingTool && failure.location.is_none()
        };
        if status != "Error 127" && !parsed[pending_index..].iter().all(is_probe) {
            let pending = parsed.split_off(pending_index);
            parsed.extend(pending.into_iter().filter(|failure| !is_probe(failure)));
        }
        if parsed.is_empty() {
            let cause = if last_recipe_output.is_empty() { status } else { last_recipe_output };
            let message = format!("{target}: {}", normalize_message(cause));
            parsed.push(BuildFailure::new(FailureKind::Other, message));
        }
        for failure in &mut parsed[pending_index..] {
            failure.target = Some(target.into());
        }
        pending_index = parsed.len();
    }
    parsed
}

/// `current_file` is the last source or object file that the log named.
fn parse_log_line(
    project: &Project,
    line: &str,
    current_file: Option<&str>,
) -> Option<BuildFailure> {
    if let Some(failure) = parse_link_error(line, current_file) {
        return Some(failure);
    }
    if let Some(error) = LocatedMessage::parse(line)
        && error.level == MessageLevel::Error
        && !error.path.contains(' ')
    {
        return Some(classify_compiler_error(project, error));
    }
    if let Some(failure) = parse_command_not_found(line) {
        return Some(failure);
    }
    let other_error = static_regex!(
        r"^(?:ERROR|FATAL): |^\S+: (?:fatal |internal compiler )?error: |\*\*\* (?:No rule|.*Stop\.)"
    );
    let is_link_summary = line.contains("ld returned") || line.contains("linker command failed");
    if !other_error.is_match(line) || is_link_summary {
        return None;
    }
    let message = static_regex!(r"^\S*make\S*: \*\*\* ").replace(line, "");
    Some(BuildFailure::new(FailureKind::Other, normalize_message(&message)))
}

/// Parses an error of GNU ld, lld or modpost.
fn parse_link_error(line: &str, current_file: Option<&str>) -> Option<BuildFailure> {
    let undefined = static_regex!(
        r#"undefined reference to '(\w+)|undefined symbol: (\w+)|"(\w+)" \[.*\] undefined!"#
    );
    let duplicate = static_regex!(r"multiple definition of '(\w+)|duplicate symbol: (\w+)");
    let (description, captures) = match undefined.captures(line) {
        Some(captures) => ("undefined reference to", captures),
        None => ("multiple definition of", duplicate.captures(line)?),
    };
    let identifier = get_first_group(&captures)?;
    Some(BuildFailure {
        location: current_file.map(|file| (file.to_owned(), 0)),
        identifier: Some(identifier.into()),
        ..BuildFailure::new(FailureKind::Link, format!("{description} '{identifier}'"))
    })
}

fn classify_compiler_error(project: &Project, error: LocatedMessage) -> BuildFailure {
    let LocatedMessage { path, line, message, .. } = error;
    let path = crate::base::path::join("", path).unwrap_or_else(|| path.into());
    let missing_header =
        static_regex!(r"^'?([^\s']+?)'?(?:: No such file or directory| file not found)");
    let is_host_code =
        project.tree.find_file(&path).is_some_and(|file| project.is_host_program(file));
    let failure = if is_host_code
        && let Some(captures) = missing_header.captures(message)
        && project.includes.find_files_named(&captures[1]).next().is_none()
    {
        BuildFailure::new(FailureKind::MissingTool, format!("{} is not installed", &captures[1]))
    } else if message.starts_with("#error") {
        BuildFailure::new(FailureKind::Compile, format!("{path}: {message}"))
    } else {
        let hints = static_regex!(r"; did you mean .*| \[-W.*\]$| \(first use.*| \{aka [^}]*\}");
        let message = normalize_message(&hints.replace_all(message, ""));
        BuildFailure::new(FailureKind::Compile, format!("{path}: {message}"))
    };
    let identifier = static_regex!(r"'(\w+)'").captures(message).map(|captures| captures[1].into());
    BuildFailure { location: Some((path, line)), identifier, ..failure }
}

/// Parses the error of dash, bash, make or env for a missing program.
fn parse_command_not_found(line: &str) -> Option<BuildFailure> {
    let pattern = static_regex!(
        r"([\w.+-]+): (?:command )?not found$|^(?:\S*make\S*|\S*env): '?([\w.+-]+)'?: (?:No such file or directory|Command not found)$"
    );
    let program = get_first_group(&pattern.captures(line)?)?;
    Some(BuildFailure::new(FailureKind::MissingTool, format!("{program} is not installed")))
}

/// Returns the first capture group that matched.
fn get_first_group<'a>(captures: &Captures<'a>) -> Option<&'a str> {
    captures.iter().skip(1).flatten().next().map(|group| group.as_str())
}

/// Replaces the sizes, addresses, times and temporary paths that differ between builds.
pub(crate) fn normalize_message(message: &str) -> String {
    let temporary_path = static_regex!(r"/\S*/coroner-\w+/\S*|\bcc\w{6}\.\w");
    let number = static_regex!(r"\b(?:0x)?[0-9a-f]{8,}\b|\b0x[0-9a-f]+\b|\b\d+\b");
    let generated_identifier = static_regex!(r"(compiletime_assert_|UNIQUE_ID_\D*)\d+");
    let message = temporary_path.replace_all(message.trim(), "FILE");
    let message = number.replace_all(&message, "N");
    let message = generated_identifier.replace_all(&message, "${1}N");
    let words: Vec<&str> = message.split_whitespace().collect();
    words.join(" ").chars().take(MAX_MESSAGE_LENGTH).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn machine_failures_are_distinguished_from_compiler_errors() {
        for (exit_reason, log, expected) in [
            (ExitReason::Signal(libc::SIGKILL), "", true),
            (ExitReason::Exit(2), "a.c:1:10: fatal error: a.h: Stale file handle\n", true),
            (ExitReason::Exit(2), "make: fork: Resource temporarily unavailable\n", true),
            (ExitReason::Exit(2), "a.c:1:1: error: x\n 1 | puts(\"Input/output error\");\n", false),
            (ExitReason::Signal(libc::SIGSEGV), "", false),
        ] {
            assert_eq!(is_machine_failure(exit_reason, log), expected, "{log}");
        }
    }

    #[test]
    fn errors_of_each_tool_are_parsed_and_normalized() {
        let tree = crate::tree::Tree::open("corpus/demo".as_ref()).unwrap();
        let project = Project::load(tree, &Default::default());
        let make_error = "make[2]: *** [scripts/Makefile.build:229: a/b.o] Error 1";
        let undefined = "undefined reference to 'crc16'";
        for (log, kind, message) in [
            (
                "ld: a/b.o: in function `f':\nb.c:(.text+0x1c): undefined reference to `crc16'",
                FailureKind::Link,
                undefined,
            ),
            ("ld.lld: error: undefined symbol: crc16", FailureKind::Link, undefined),
            ("ERROR: modpost: \"crc16\" [a/b.ko] undefined!", FailureKind::Link, undefined),
            (
                "sh: 1: pahole: not found\n./a/b.c:7:9: error: implicit declaration of function ‘f’; did you mean ‘g’? [-Werror=x]",
                FailureKind::Compile,
                "a/b.c: implicit declaration of function 'f'",
            ),
            (
                "a/b.c:7:1: error: the frame size of 1040 bytes is large",
                FailureKind::Compile,
                "a/b.c: the frame size of N bytes is large",
            ),
            ("/bin/sh: 1: lz4: not found", FailureKind::MissingTool, "lz4 is not installed"),
            (
                "a/b.c:9:1: fatal error: error writing to /tmp/cc123456.s: No space left on device",
                FailureKind::Exhausted,
                "the disk is full",
            ),
            ("image too big: 0x1f00", FailureKind::Other, "a/b.o: image too big: N"),
        ] {
            let first = parse_failures(
                &project,
                BuildStep::Build,
                ExitReason::Exit(2),
                &format!("{log}\n{make_error}\n"),
            )
            .remove(0);
            assert_eq!((first.kind, first.message.as_str()), (kind, message));
        }
    }
}
