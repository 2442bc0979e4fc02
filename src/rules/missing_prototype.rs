use crate::base::Location;
use crate::c::ItemKind;
use crate::check::passes::semantic::{ErrorDescription, list_guard_symbols, report_by_subject};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, RuleMetadata, Severity};
use crate::project::Project;
use crate::sema::{BuildError, BuildErrorKind};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Semantic(check_missing_prototype),
    metadata: RuleMetadata {
        name: "missing-prototype",
        severity: Severity::Warning,
        manual: "\
A global function whose prototype can be configured out while its definition is compiled.

    #ifdef CONFIG_DIMMER        /* in lamp.h */
    int lamp_dim(int level);
    #endif
    int lamp_dim(int level) { … }

Move the prototype out of the `#if`, include its header directly, or guard the definition too. A
function that never has a prototype is not reported.

The check compiles the file with `-Wmissing-prototypes`, and needs that warning for the function.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_missing_prototype(context: &CheckContext, errors: &[BuildError]) -> Vec<Candidate> {
    let errors = errors.iter().filter(|error| error.kind == BuildErrorKind::MissingPrototype);
    report_by_subject(context, &RULE, errors, |error, _| describe_error(context.project, error))
}

fn describe_error(project: &Project, error: &BuildError) -> ErrorDescription {
    let BuildError { identifier, location, .. } = *error;
    let declarations =
        error.declarations.iter().filter(|(_, entry)| entry.kind == ItemKind::Declaration);
    let prototypes = Vec::from_iter(
        declarations.map(|&(file, entry)| Location { path: project.path(file), line: entry.line }),
    );
    ErrorDescription {
        location,
        message: format!("{identifier} can be compiled without its prototype"),
        label: "no previous prototype".into(),
        notes: prototypes
            .iter()
            .map(|&prototype| (prototype, "this prototype can be configured out".into()))
            .collect(),
        help: format!("declare {identifier} wherever it is defined, or guard the definition too"),
        subject: format!("{} {identifier}", location.path),
        symbols: list_guard_symbols(project, prototypes),
    }
}
