use crate::check::passes::semantic::{ErrorDescription, list_guard_symbols, report_by_subject};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, RuleMetadata, Severity};
use crate::project::Project;
use crate::sema::{BuildError, BuildErrorKind, EntityKind};

/// The number of references that a finding shows.
const MAX_NOTE_COUNT: usize = 3;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Semantic(check_unused_definition),
    metadata: RuleMetadata {
        name: "unused-definition",
        severity: Severity::Warning,
        manual: "\
A static function, a variable or a label whose references can all be configured out.

The compiler then warns, which stops a build with `WERROR`. A reference is also lost in the argument
of a macro that drops it, and a local variable counts as unused if it is only assigned.

    static int lamp_suspend(struct device *device) { … }
    #ifdef CONFIG_PM_SLEEP
        .suspend = lamp_suspend,
    #endif

Guard the definition as its references are guarded, or keep the reference, as `IS_ENABLED` and
`pm_sleep_ptr` do.

The check compiles the file with the warnings of `W=1` for unused names, and needs one at this line.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_unused_definition(context: &CheckContext, errors: &[BuildError]) -> Vec<Candidate> {
    let errors = errors.iter().filter(|error| error.kind == BuildErrorKind::Unused);
    report_by_subject(context, &RULE, errors, |error, _| describe_error(context.project, error))
}

fn describe_error(project: &Project, error: &BuildError) -> ErrorDescription {
    let BuildError { identifier, location, .. } = *error;
    let references = error.get_related_lines();
    let entity = error.entity.describe();
    let verb = if error.entity == EntityKind::LocalVariable { "read" } else { "used" };
    let create_note = |&reference| (reference, "this reference can be configured out".into());
    ErrorDescription {
        location,
        message: format!("the {entity} {identifier} can be compiled without being {verb}"),
        label: "unused in some configuration".into(),
        notes: references.iter().take(MAX_NOTE_COUNT).map(create_note).collect(),
        help: format!(
            "guard {identifier} as its references are guarded, or remove it if it has none"
        ),
        subject: format!("{} {} {identifier}", location.path, error.function.unwrap_or_default()),
        symbols: list_guard_symbols(project, references.iter().copied()),
    }
}
