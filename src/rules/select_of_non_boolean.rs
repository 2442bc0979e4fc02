use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, RuleMetadata, Severity};
use crate::model::Note;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_select_of_non_boolean),
    metadata: RuleMetadata {
        name: "select-of-non-boolean",
        severity: Severity::Warning,
        is_default: true,
        identifying_symbol_count: 2,
        manual: "\
A `select` or `imply` of an int, hex or string option, which has no effect.

    config LAMP
        select LAMP_COUNT   # an int

Give the target a `default … if LAMP`.

The check makes the tree's `conf` print its own warning.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_select_of_non_boolean(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for (id, symbol) in context.symbols() {
        let Some(kind) = symbol.kind.filter(|kind| kind.is_scalar()) else { continue };
        for &select in &symbol.selects {
            let location = spec.get_select_property(select).0;
            if !context.is_in_scope(location) {
                continue;
            }
            let selector = spec.symbols[select.source].name;
            let target = symbol.name;
            let conf_check = ConfCheck::from_message(format!("'{target}' has wrong type"));
            let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
            candidate.symbols = vec![selector, target];
            candidate.message =
                format!("{selector} cannot enable {target}, whose type is {}", kind.keyword());
            candidate.label = "has no effect".into();
            candidate.notes = vec![Note {
                location: Some(spec.get_symbol_location(id)),
                text: "neither bool nor tristate".into(),
                symbols: vec![target],
            }];
            candidate.help = Some(format!("give {target} a default with `if {selector}`"));
            context.report(candidate);
        }
    }
}
