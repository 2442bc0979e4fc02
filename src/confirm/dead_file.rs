//! Verifies that make does not build a source file.

use super::observation::Observation;
use crate::base::{FileId, Name, path};
use crate::build::BuildTrace;
use crate::finding::Evidence;
use crate::project::Project;

/// Any configuration can refute the claim. Only the control configuration can confirm it.
pub(crate) fn verify_file(
    project: &Project,
    trace: &BuildTrace,
    file: FileId,
    config_name: &str,
    is_control: bool,
) -> Observation {
    let path = project.path(file);
    if trace.builds_unit(project, file) {
        return Observation::Refutes(format!("make builds {path} under {config_name}"));
    }
    let makefile = project.kbuild.find_makefile(&project.tree, file);
    let directory = makefile.map(|makefile| makefile.directory).unwrap_or_default();
    let prefix = format!("{directory}/");
    let deepest_entered =
        path::ancestors(&prefix).find(|ancestor| trace.entered_directories.contains(*ancestor));
    let Some(deepest_entered) = deepest_entered else {
        return Observation::from_reason(trace.error.as_deref().unwrap_or("make did not start"));
    };
    if !is_control {
        return Observation::Inconclusive(None);
    }
    let observed = if deepest_entered == directory {
        format!("{path} is not in obj-y, obj-m or lib-y")
    } else {
        format!("make does not enter {directory}/")
    };
    Observation::Confirms(Evidence::Build, observed)
}

/// Verifies that make does not build `file` although `conf` gave `symbol` the enabled `value`.
pub(crate) fn verify_dropped_object(
    project: &Project,
    trace: &BuildTrace,
    file: FileId,
    symbol: Name,
    value: Option<&str>,
) -> Observation {
    let Some(value @ ("y" | "m")) = value else {
        return Observation::from_reason(format!("conf did not enable {symbol}"));
    };
    let setting = format!("{symbol}={value}");
    match verify_file(project, trace, file, &setting, true) {
        Observation::Confirms(evidence, observed) => {
            Observation::Confirms(evidence, format!("conf sets {setting}, and {observed}"))
        }
        observation => observation,
    }
}
