use crate::base::{Condition, DiagnosticKind, InputDiagnostic, Location, Tool, path};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{
    BlockDefect, BranchLines, Candidate, Cause, Claim, ConfCheck, ConfVerdict, MakeError,
    RuleMetadata, Severity,
};
use crate::project::Project;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Syntax(check_syntax_error),
    metadata: RuleMetadata {
        name: "syntax-error",
        severity: Severity::Error,
        breaks_build: true,
        is_syntax_error: true,
        manual: "\
Text that this tree's `conf`, make or preprocessor rejects.

    config LAMP
        depend on PM        # the keyword is `depends`

That includes a `source` of a missing file, a missing `endif` or `#endif`, and syntax of another \
kernel version, such as `---help---`. No other finding depends on the rejected text.

The rule runs whichever rules are selected, on the files that those read. It fails at every \
`--fail-on` level, also when it is unconfirmed.

The check makes the tool print its own error. If the tool accepts the text, the file counts as skipped.",
        ..RuleMetadata::DEFAULT
    },
};

/// Converts the syntax errors among `diagnostics` that are in scope.
fn check_syntax_error(context: &CheckContext, diagnostics: &[InputDiagnostic]) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for diagnostic in
        diagnostics.iter().filter(|diagnostic| context.scope.has_path(&diagnostic.location.path))
    {
        if let DiagnosticKind::SyntaxError(tool) = diagnostic.kind {
            candidates.extend(create_candidate(context, diagnostic, tool));
        }
    }
    candidates
}

/// Returns `None` if the error is only on architectures that the user did not select.
fn create_candidate(
    context: &CheckContext,
    diagnostic: &InputDiagnostic,
    tool: Tool,
) -> Option<Candidate> {
    let project = context.project;
    let file = project.tree.find_file(&diagnostic.location.path);
    let (claim, cause, tool_name) = match tool {
        Tool::Conf => (create_conf_claim(diagnostic.location), Cause::Kconfig, "conf"),
        Tool::Make => (create_make_claim(project, diagnostic.location), Cause::Kbuild, "make"),
        Tool::Preprocessor => (
            create_preprocessor_claim(project, diagnostic.location)?,
            Cause::Code,
            "the preprocessor",
        ),
    };
    let mut architectures = match tool {
        Tool::Conf => project.kconfig.find_architectures_with_diagnostic(diagnostic),
        Tool::Make | Tool::Preprocessor => project.list_architectures(file?),
    };
    architectures.retain(|&architecture| context.scope.has_architecture(architecture));

    let mut candidate = Candidate::new(&RULE, diagnostic.location, claim);
    candidate.primary_architecture = architectures.iter().copied().min_by_key(|&architecture| {
        context.scope.architecture_priority(&project.tree, architecture)
    })?;
    candidate.architectures = architectures;
    candidate.cause = cause;
    candidate.message = diagnostic.message.clone();
    candidate.fingerprint.subject = diagnostic.message.clone();
    candidate.label = format!("{tool_name} rejects this");
    Some(candidate)
}

fn create_conf_claim(location: Location) -> Claim {
    Claim::Conf(ConfCheck::new(move |run| {
        if run.values.is_some() {
            return ConfVerdict::Refuted("conf accepts the file".into());
        }
        let find_line = |text: String| run.log.lines().find(|line| line.contains(&text));
        match find_line(format!("{location}:")).or_else(|| find_line(format!("{}:", location.path)))
        {
            Some(line) => ConfVerdict::Confirmed(format!("conf prints \"{}\"", line.trim())),
            None => ConfVerdict::Inconclusive,
        }
    }))
}

fn create_make_claim(project: &Project, location: Location) -> Claim {
    let makefile =
        project.kbuild.makefiles.iter().find(|makefile| makefile.files.contains(&location.path));
    Claim::Make(MakeError {
        directory: makefile
            .map_or(path::parent_directory(&location.path).into(), |makefile| makefile.directory),
        target: None,
        condition: makefile.map_or(Condition::TRUE, |makefile| makefile.entry_condition.clone()),
        // make omits the directory of a Makefile that `make -C` reads.
        expected_substrings: vec![
            format!("{}:", location.path),
            format!("{}:{}:", path::file_name(&location.path), location.line),
        ],
    })
}

fn create_preprocessor_claim(project: &Project, location: Location) -> Option<Claim> {
    let file = project.tree.find_file(&location.path)?;
    Some(Claim::Branch {
        file,
        lines: BranchLines {
            opening: location.line,
            directive_end: location.line,
            closing: location.line,
        },
        defect: BlockDefect::Rejected,
        enclosing_condition: project.arms(file).get_error_condition(location.line),
        target_condition: Condition::TRUE,
    })
}
