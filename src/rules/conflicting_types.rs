use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, RuleMetadata, Severity};
use crate::kconfig::ast::Attribute;
use crate::model::Note;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_conflicting_types),
    metadata: RuleMetadata {
        name: "conflicting-types",
        severity: Severity::Warning,
        is_default: true,
        manual: "\
An option that is declared with two types on one architecture.

`conf` uses the first type and ignores the second.

    config LAMP
        bool
    config LAMP
        tristate \"Lamp\"     # stays a bool

Use one type, or rename one of the options.

The check makes the tree's `conf` print its own warning.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_conflicting_types(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for (_, symbol) in context.symbols() {
        let mut declarations =
            spec.list_properties(&symbol.definitions).filter_map(|(node, property)| {
                let Attribute::Type(kind) = property.attribute else { return None };
                Some((kind, spec.entry(node).get_property_location(property)))
            });
        let Some((first_kind, first_location)) = declarations.next() else { continue };
        for (kind, location) in declarations.filter(|(kind, _)| *kind != first_kind) {
            if !context.is_in_scope(location) && !context.is_in_scope(first_location) {
                continue;
            }
            let name = symbol.name;
            let conf_check = ConfCheck::from_message(format!("type redefinition of '{name}'"));
            let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
            candidate.symbols = vec![name];
            candidate.message = format!(
                "{name} is declared {} here, but it is already {}",
                kind.keyword(),
                first_kind.keyword()
            );
            candidate.label = "ignored".into();
            candidate.notes = vec![Note {
                location: Some(first_location),
                text: "the first type, which conf uses".into(),
                symbols: vec![name],
            }];
            candidate.help = Some("use one type, or rename one of the options".into());
            context.report(candidate);
        }
    }
}
