use crate::base::{Location, Name};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, RuleMetadata, Severity};
use crate::model::Note;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_dependency_loop),
    metadata: RuleMetadata {
        name: "dependency-loop",
        severity: Severity::Warning,
        is_default: true,
        breaks_build: true,
        manual: "\
Options whose values depend on each other in a cycle.

`conf` rejects such files, so nothing can be configured.

    config LAMP
        depends on DIMMER
        select DIMMER       # DIMMER now depends on LAMP

Break the cycle, most often by using either `select` or `depends on` for an option, not both.

The check makes the tree's `conf` report the recursive dependency.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_dependency_loop(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for cycle in &spec.loops {
        if cycle.iter().any(|&(_, location)| context.is_in_scope(location)) {
            context.report(create_candidate(cycle));
        }
    }
}

/// Each element of `cycle` is a symbol and the line that makes it depend on the next element.
fn create_candidate(cycle: &[(Name, Location)]) -> Candidate {
    let names: Vec<Name> = cycle.iter().map(|&(name, _)| name).collect();
    let get_dependency = |index: usize| names[(index + 1) % names.len()];
    let format_edge =
        |index: usize| format!("{} depends on {}", names[index], get_dependency(index));
    let conf_check = ConfCheck::from_message("recursive dependency detected".into());
    let (_, first_location) = cycle[0];
    let mut candidate = Candidate::new(&RULE, first_location, Claim::Conf(conf_check));
    candidate.label = format_edge(0);
    candidate.message = format!("recursive dependency: {}", candidate.label);
    for (index, &(name, location)) in cycle.iter().enumerate().skip(1) {
        candidate.message += &format!(", which depends on {}", get_dependency(index));
        candidate.notes.push(Note {
            location: Some(location),
            text: format_edge(index),
            symbols: vec![name],
        });
    }
    candidate.help =
        Some("remove one of these lines, or turn a `select` into a `depends on`".into());
    candidate.symbols = names;
    candidate
}
