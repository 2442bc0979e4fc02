use crate::check::passes::semantic::{ErrorDescription, list_guard_symbols, report_by_subject};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, RuleMetadata, Severity};
use crate::project::Project;
use crate::sema::{BuildError, BuildErrorKind};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Semantic(check_conflicting_definition),
    metadata: RuleMetadata {
        name: "conflicting-definition",
        severity: Severity::Error,
        breaks_build: true,
        manual: "\
Two definitions of one name that some configuration compiles or links together.

    #ifdef CONFIG_LAMP                  /* lamp.c is also built with LAMP=m */
    int lamp_toggle(void);
    #else
    static inline int lamp_toggle(void) { return 0; }
    #endif

Make the conditions of the definitions exclude each other, rename one, or make a global one static.
Weak definitions and objects in libraries are not reported.

The check compiles the file and needs an error about the name, or compiles both files and needs the
linker to reject their objects.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_conflicting_definition(context: &CheckContext, errors: &[BuildError]) -> Vec<Candidate> {
    let is_reported = |error: &&BuildError| {
        matches!(error.kind, BuildErrorKind::Redefined | BuildErrorKind::MultiplyDefined)
    };
    report_by_subject(context, &RULE, errors.iter().filter(is_reported), |error, _| {
        describe_error(context.project, error)
    })
}

fn describe_error(project: &Project, error: &BuildError) -> ErrorDescription {
    let BuildError { identifier, location, .. } = *error;
    let other = error.get_related_lines()[0];
    let verb = if error.kind == BuildErrorKind::Redefined { "compiled" } else { "linked" };
    let mut paths = [location.path, other.path];
    paths.sort();
    ErrorDescription {
        location,
        message: format!(
            "{identifier} can be {verb} together with another definition in {}",
            other.path
        ),
        label: "defined twice".into(),
        notes: vec![(other, "the other definition".into())],
        help: format!(
            "make the conditions of the two definitions of {identifier} exclusive, or rename one"
        ),
        // All conflicts between two files usually have one cause.
        subject: format!("{} {}", paths[0], paths[1]),
        symbols: list_guard_symbols(project, [other, location]),
    }
}
