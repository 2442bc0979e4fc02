use crate::check::{BlockAnalysis, CheckContext, Pass, Rule, UnsatCandidate};
use crate::finding::{BlockDefect, RuleMetadata, Severity, SubjectKind};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Blocks(check_dead_block),
    metadata: RuleMetadata {
        name: "dead-block",
        severity: Severity::Error,
        is_default: true,
        subject_kind: SubjectKind::Directive,
        manual: "\
An `#if`, `#elif` or `#else` block that no configuration compiles, on any architecture.

Such code is never built or tested, although its author often assumes that it is in effect.

    obj-$(CONFIG_LAMP) += lamp.o    # and LAMP depends on PM
    #ifndef CONFIG_PM               /* in lamp.c: dead */

Correct the name or the dependency, or remove the block. `#if 0`, a macro that the file defines
itself, a block that contains only `#error`, and code that depends on `BROKEN` are intentional and
not reported.

The check compiles the file with a marker in the block and a control marker just before it.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_dead_block(context: &CheckContext, analysis: &BlockAnalysis) -> Vec<UnsatCandidate> {
    // The `undead-block` finding of an earlier branch already names such a branch.
    let follows_undead_branch = |index: usize| {
        analysis
            .branch_tree
            .list_sibling_branches(index)
            .any(|other| other < index && analysis.is_undead(other))
    };
    let mut candidates = Vec::new();
    for index in analysis.list_reportable_branches(context) {
        if analysis.is_dead(index) && !follows_undead_branch(index) {
            let mut unsat = analysis.create_candidate(context, &RULE, index, BlockDefect::Dead);
            unsat.candidate.message = "no configuration compiles this block".into();
            unsat.candidate.label = "never compiled".into();
            unsat.candidate.help = Some("remove the block, or fix the dependency".into());
            candidates.push(unsat);
        }
    }
    candidates
}
