use crate::base::{Location, Name};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity};
use crate::logic::Bit;
use crate::model::{Model, Note};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_select_of_choice),
    metadata: RuleMetadata {
        name: "select-of-choice",
        severity: Severity::Warning,
        is_default: true,
        identifying_symbol_count: 2,
        manual: "\
A `select` of a member of a choice, which has no effect.

The selector can be enabled while another member is chosen.

    config LAMP
        select MODE_DUAL    # MODE_DUAL is in a choice

Use `depends on`, or give the choice a `default MODE_DUAL if LAMP`.

The check has `conf` keep the selector enabled and the member disabled.",
        ..RuleMetadata::DEFAULT
    },
};

/// Returns a bit that is true where the `select` at `location` applies and `member` is disabled.
fn encode_ignored_select(
    model: &mut Model,
    selector: Name,
    member: Name,
    location: Location,
) -> Option<Bit> {
    let (member_id, select) = model.spec.find_select(selector, member, location)?;
    let selected_value = model.translate_select(select);
    let member_value = model.level(member_id);
    Some(model.circuit.and(selected_value.on, !member_value.on))
}

fn check_select_of_choice(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for (id, symbol) in spec.symbols.iter_enumerated().filter(|(_, symbol)| symbol.choice.is_some())
    {
        for &select in symbol.selects.iter().filter(|select| !select.is_imply) {
            let location = spec.get_select_property(select).0;
            let selector = spec.symbols[select.source].name;
            let member = symbol.name;
            if context.is_in_scope(location)
                && let Some(is_ignored) =
                    encode_ignored_select(context.model, selector, member, location)
                && context.is_satisfiable(is_ignored)
            {
                context.report(create_candidate(
                    selector,
                    member,
                    location,
                    spec.get_symbol_location(id),
                ));
            }
        }
    }
}

fn create_candidate(
    selector: Name,
    member: Name,
    select_location: Location,
    member_location: Location,
) -> Candidate {
    let conf_check = ConfCheck::new(move |run| {
        match (run.get_value(selector), run.get_value(member)) {
            ("n", _) => ConfVerdict::Inconclusive,
            (value, "n") => ConfVerdict::Confirmed(format!(
                "conf leaves {member} disabled with {selector}={value}"
            )),
            _ => ConfVerdict::Refuted(format!("conf enables {member}")),
        }
    })
    .with_assumption(move |model| encode_ignored_select(model, selector, member, select_location));
    let mut candidate = Candidate::new(&RULE, select_location, Claim::Conf(conf_check));
    candidate.symbols = vec![selector, member];
    candidate.message =
        format!("{selector} selects {member}, a member of a choice, which has no effect");
    candidate.label = "has no effect".into();
    candidate.notes = vec![Note {
        location: Some(member_location),
        text: "only the choice sets it".into(),
        symbols: vec![member],
    }];
    candidate.help = Some(format!("use `depends on {member}`, or a default of the choice"));
    candidate
}
