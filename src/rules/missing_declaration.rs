use crate::check::passes::error_causes::report_by_cause;
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, RuleMetadata, Severity};
use crate::sema::{BuildError, BuildErrorKind};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Semantic(check_missing_declaration),
    metadata: RuleMetadata {
        name: "missing-declaration",
        severity: Severity::Error,
        breaks_build: true,
        identifying_symbol_count: 2,
        manual: "\
A member, type, enumerator, macro, local variable or label that is used where it is configured out.

    struct lamp {
    #ifdef CONFIG_DIMMER
        int level;
    #endif
    };
    lamp->level = 0;        /* compiled without DIMMER too */

Guard the use as the declaration is guarded, or add the Kconfig line that the finding suggests. A
member is reported only if the type of its structure is known. If `missing-dependency` reports the
same pair of options, its finding covers this one.

The check compiles the file, and needs an error about the name.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_missing_declaration(context: &CheckContext, errors: &[BuildError]) -> Vec<Candidate> {
    let is_reported = |error: &&BuildError| {
        error.kind == BuildErrorKind::Undeclared
            && !error.entity.has_linkage()
            && !error.is_removed()
    };
    report_by_cause(context, &RULE, errors.iter().filter(is_reported))
}
