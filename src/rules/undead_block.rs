use crate::base::format_list;
use crate::check::{BlockAnalysis, CheckContext, Pass, Rule, UnsatCandidate};
use crate::finding::{BlockDefect, RuleMetadata, Severity, SubjectKind};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Blocks(check_undead_block),
    metadata: RuleMetadata {
        name: "undead-block",
        severity: Severity::Warning,
        is_default: true,
        subject_kind: SubjectKind::Directive,
        manual: "\
A conditional block that is compiled whenever the enclosing code is.

The test is redundant, and any `#elif` or `#else` after it is dead.

    obj-$(CONFIG_DUMP) += dump.o    # DUMP is a bool
    #ifdef CONFIG_DUMP              /* in dump.c: always true */

Remove the test and its dead branches, or correct it. A test whose other branches contain only
`#error` is an assertion, and is not reported.

The check compiles the file with a marker that is set only if the block is skipped.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_undead_block(context: &CheckContext, analysis: &BlockAnalysis) -> Vec<UnsatCandidate> {
    analysis
        .list_reportable_branches(context)
        .filter(|&index| analysis.is_undead(index))
        .filter_map(|index| create_candidate(context, analysis, index))
        .collect()
}

/// Returns `None` if the undead branch `index` is not to be reported.
fn create_candidate(
    context: &CheckContext,
    analysis: &BlockAnalysis,
    index: usize,
) -> Option<UnsatCandidate> {
    let branches = &analysis.branch_tree.branches;
    let later_indices =
        analysis.branch_tree.list_sibling_branches(index).filter(|&other| other > index);
    let later_branches = Vec::from_iter(later_indices.map(|other| &branches[other]));
    // The last of several branches is undead only because the earlier ones are dead, and those
    // have their own findings.
    let is_duplicate = later_branches.is_empty() && branches[index].first_branch != index;
    let is_assertion = !later_branches.is_empty()
        && later_branches.iter().all(|branch| branch.contains_only_error);
    if is_duplicate || is_assertion {
        return None;
    }
    let dead_branch_clause = match later_branches[..] {
        [] => String::new(),
        [branch] => format!(", and the branch at line {} never is", branch.line),
        _ => format!(
            ", and the branches at lines {} never are",
            format_list(later_branches.iter().map(|branch| branch.line))
        ),
    };
    let mut unsat = analysis.create_candidate(context, &RULE, index, BlockDefect::Undead);
    unsat.candidate.message = format!("this block is always compiled{dead_branch_clause}");
    unsat.candidate.label = "always true here".into();
    unsat.candidate.help = Some("remove the test, or correct it".into());
    Some(unsat)
}
