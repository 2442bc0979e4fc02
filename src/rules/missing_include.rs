use crate::base::{ArchitectureId, Location, Name};
use crate::check::passes::semantic::{ErrorDescription, report_by_subject};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, RuleMetadata, Severity};
use crate::project::Project;
use crate::sema::{BuildError, BuildErrorKind};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Semantic(check_missing_include),
    metadata: RuleMetadata {
        name: "missing-include",
        severity: Severity::Error,
        breaks_build: true,
        manual: "\
A name whose header some configuration or architecture does not include, or a header that some
architecture lacks.

    #include <linux/lamp.h>     /* includes <linux/slab.h> only with LAMP_DEBUG */
    state = kzalloc(size, GFP_KERNEL);

Include the header directly. For a header in `asm/`, depend on the architectures that have it. There
is one finding for each file and header. A name that the file never sees is not reported, since it
may be declared in a way that coroner cannot read.

The check compiles the file, and needs an error about the name or the header.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_missing_include(context: &CheckContext, errors: &[BuildError]) -> Vec<Candidate> {
    let is_reported = |error: &&BuildError| {
        matches!(error.kind, BuildErrorKind::NotIncluded | BuildErrorKind::MissingHeader)
    };
    report_by_subject(context, &RULE, errors.iter().filter(is_reported), |error, architecture| {
        if error.kind == BuildErrorKind::MissingHeader {
            describe_missing_header(context.project, error, architecture)
        } else {
            describe_missing_include(context.project, error, architecture)
        }
    })
}

fn describe_missing_header(
    project: &Project,
    error: &BuildError,
    architecture: ArchitectureId,
) -> ErrorDescription {
    let header = error.identifier;
    let architecture = project.tree.dialect.architectures[architecture].name;
    let other_headers = error.get_related_lines().iter().take(1);
    ErrorDescription {
        location: error.location,
        message: format!(
            "{} can be built on {architecture}, which has no <{header}>",
            error.location.path
        ),
        label: format!("not on {architecture}"),
        notes: other_headers
            .map(|&location| (location, "another architecture has it".into()))
            .collect(),
        help: format!(
            "depend on the architectures that have <{header}>, or include a generic header"
        ),
        subject: format!("{} {header}", error.location.path),
        symbols: Vec::new(),
    }
}

fn describe_missing_include(
    project: &Project,
    error: &BuildError,
    architecture: ArchitectureId,
) -> ErrorDescription {
    let identifier = error.identifier;
    let path = error.location.path;
    let declarations = error.declarations.iter();
    let declaration = declarations.min_by_key(|(file, _)| {
        !project.get_file_architectures(*file).users.contains(architecture)
    });
    let declaration = declaration.map_or(error.location, |&(file, entry)| Location {
        path: project.path(file),
        line: entry.line,
    });
    let header = format_header_name(declaration.path);
    ErrorDescription {
        location: error.location,
        message: format!("{path} uses {identifier}, and does not always include {header}"),
        label: format!("needs {header}"),
        notes: vec![(declaration, format!("{identifier} is declared here"))],
        help: format!("include {header}, or a header that always includes it"),
        subject: format!("{path} {header}"),
        symbols: Vec::new(),
    }
}

/// Returns the header at `path` as an `#include` names it.
fn format_header_name(path: Name) -> String {
    match path.rsplit_once("include/") {
        Some((_, name)) => {
            format!("<{}>", name.trim_start_matches("uapi/").replace("asm-generic/", "asm/"))
        }
        None => format!("\"{}\"", crate::base::path::file_name(&path)),
    }
}
