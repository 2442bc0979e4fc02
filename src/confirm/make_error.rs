//! Verifies that make stops with a predicted error.

use super::observation::Observation;
use crate::base::{Name, path};
use crate::build::{BuildTrace, TraceRequest};
use crate::finding::{Evidence, MakeError};
use crate::project::Project;

/// Extends `request` so that make reads the Makefile of `error` and builds its target.
pub(crate) fn extend_trace_request(
    project: &Project,
    error: &MakeError,
    request: &mut TraceRequest,
) {
    request.directories.extend(path::ancestors(&format!("{}/", error.directory)).map(Name::from));
    if let Some(target) = error.target {
        request.directories.extend(path::ancestors(&target).map(Name::from));
        if !target.ends_with('/') {
            request.targets.push(target.to_string());
        }
    }
    let mut makefiles = project.kbuild.makefiles.iter();
    if makefiles.any(|makefile| makefile.directory == error.directory && !makefile.is_reached) {
        request.entry_directories.push(error.directory);
    }
    request.add_parent_directories(project);
}

/// Returns a confirmation if `log` contains the error.
pub(crate) fn find_in_log(error: &MakeError, log: &str) -> Option<Observation> {
    // A failed recipe is reported as `*** [Makefile:LINE: TARGET] Error STATUS`.
    let is_fatal = |line: &&str| {
        line.contains("*** ") && !line.contains("*** [")
            || line.contains("No such file or directory")
    };
    let mut lines = log.lines().filter(is_fatal);
    let line =
        lines.find(|line| error.expected_substrings.iter().any(|text| line.contains(text)))?;
    let message = line.split_once("*** ").map_or(line, |(_, message)| message);
    Some(Observation::Confirms(Evidence::Build, format!("make says \"{}\"", message.trim())))
}

pub(crate) fn verify_error(error: &MakeError, trace: &BuildTrace) -> Observation {
    if let Some(confirmation) = find_in_log(error, &trace.log) {
        return confirmation;
    }
    let is_reached = match error.target {
        Some(target) if target.ends_with('/') => {
            trace.entered_directories.contains(path::parent_directory(&target))
        }
        Some(target) => trace.listed_targets.contains(target.as_str()),
        None => trace.entered_directories.contains(error.directory.as_str()),
    };
    match &trace.error {
        None if is_reached || trace.is_complete_build => {
            Observation::Refutes("make reports no such error".into())
        }
        build_error => Observation::Inconclusive(build_error.clone()),
    }
}
