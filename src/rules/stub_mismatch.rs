use crate::check::passes::semantic::{ErrorDescription, list_guard_symbols, report_by_subject};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, RuleMetadata, Severity};
use crate::sema::{BuildError, ErrorDetail, StubMismatch};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Semantic(check_stub_mismatch),
    metadata: RuleMetadata {
        name: "stub-mismatch",
        former_name: Some("arm-mismatch"),
        severity: Severity::Warning,
        is_default: true,
        breaks_build: true,
        manual: "\
A stub whose signature differs from the declaration in the other branch of its `#if`.

Callers are written against the real function, so they stop compiling when the option is disabled.

    #ifdef CONFIG_DIMMER
    int dim(int lamp, int level);
    #else
    static inline int dim(int lamp) { return 0; }
    #endif

Give the stub the real function's signature. A stub is reported only if some caller can be built
with it and is affected by the difference.

The check compiles such a caller, and needs an error or a warning that names the function.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_stub_mismatch(context: &CheckContext, errors: &[BuildError]) -> Vec<Candidate> {
    let errors = errors.iter().filter(|error| get_stub(error).is_some());
    report_by_subject(context, &RULE, errors, |error, _| {
        let stub = get_stub(error).expect("the other errors are filtered out");
        ErrorDescription {
            location: stub.stub,
            message: format!(
                "the stub of {} does not match its declaration: {}",
                error.identifier, stub.difference
            ),
            label: stub.difference.clone(),
            notes: vec![
                (stub.declaration, "the real function".into()),
                (error.location, "this call can be built with the stub".into()),
            ],
            help: "give the stub the real function's signature".into(),
            subject: error.identifier.to_string(),
            symbols: list_guard_symbols(context.project, [stub.stub]),
        }
    })
}

fn get_stub(error: &BuildError) -> Option<&StubMismatch> {
    match &error.detail {
        ErrorDetail::Stub(stub) => Some(stub),
        _ => None,
    }
}
