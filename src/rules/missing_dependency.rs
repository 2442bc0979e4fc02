use crate::check::passes::error_causes::report_by_cause;
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, RuleMetadata, Severity};
use crate::sema::{BuildError, BuildErrorKind};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Semantic(check_missing_dependency),
    metadata: RuleMetadata {
        name: "missing-dependency",
        severity: Severity::Error,
        is_default: true,
        breaks_build: true,
        identifying_symbol_count: 2,
        manual: "\
Code that can be built without a function or variable that it uses.

Some configuration then fails to compile or link: nothing defines the name, it is in a module
while its user is built in, its declaration is configured out, one architecture lacks it, or it is
`BUILD_BUG()` without its option. For a module, modpost's rules apply: the name must be exported,
its namespace imported, and the module's name and license accepted by the export.

    config LAMP             # lamp.c calls crc16()
        tristate \"Lamp\"     # and nothing selects CRC16

Add the line that the finding suggests: `select` for a library, `depends on` for a subsystem, and
`depends on X || !X` where the code also works without X. There is one finding for each option and
missing dependency.

For a change, the rule also reports a use of a function, variable or macro that the change removes,
renames or no longer builds.

The check compiles the file. Either the compiler rejects the name, or the object refers to it and
no file that the configuration builds provides it.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_missing_dependency(context: &CheckContext, errors: &[BuildError]) -> Vec<Candidate> {
    let is_reported = |error: &&BuildError| match error.kind {
        BuildErrorKind::Undeclared => error.entity.has_linkage() || error.is_removed(),
        kind => kind.needs_live_reference(),
    };
    report_by_cause(context, &RULE, errors.iter().filter(is_reported))
}
