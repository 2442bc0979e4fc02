use crate::check::{Pass, Rule};
use crate::finding::{RuleMetadata, Severity};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Build,
    metadata: RuleMetadata {
        name: "build-regression",
        severity: Severity::Error,
        is_default: true,
        breaks_build: true,
        manual: "\
A diagnostic of the compiler, the linker or modpost that a change introduces.

The rule compiles what each commit affects with `W=1`, under the configurations that are most
likely to break it, and reports what the parent commit does not print in the same configuration.
A compiler's warning has the level `warning`.

    u64 average(u64 sum, u32 count)
    {
        return sum / count;     /* undefined reference to `__udivdi3' with 64BIT=n */
    }

Each finding names the option, the architecture or the linkage that decides it, and has a saved
`.config`. A defect that another rule reports too is that rule's finding.

The rule runs for `--git` and `--patch`, and otherwise only if it is named. Without a change, it
then reports every diagnostic of the given paths. It never runs with `--no-confirm`. A compiler
error that a build meets while it confirms another finding is also reported under this name.",
        ..RuleMetadata::DEFAULT
    },
};
