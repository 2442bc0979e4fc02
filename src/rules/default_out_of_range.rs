use crate::base::{Location, Name};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity};
use crate::kconfig::ast::{Attribute, Expr, Term};
use crate::logic::Bit;
use crate::model::Model;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_default_out_of_range),
    metadata: RuleMetadata {
        name: "default-out-of-range",
        severity: Severity::Warning,
        is_default: true,
        manual: "\
A numeric `default` that the option's `range` does not allow.

`conf` silently clamps it to the nearest bound.

    config LAMP_COUNT
        int \"Lamps\"
        range 1 8
        default 16          # gives 8

Correct the default or the range. A bound that is another option may be meant to clamp the default,
so only constant bounds are reported.

The check has `conf` compute another value than the default.",
        ..RuleMetadata::DEFAULT
    },
};

/// Returns a bit that is true where the `default` at `location` applies to the symbol `name`, and
/// a constant bound gives the symbol another value.
fn encode_clamping(
    model: &mut Model,
    name: Name,
    location: Location,
    default: Name,
) -> Option<Bit> {
    let id = model.spec.id(name)?;
    let default_applies = model.is_default_used(id, location);
    let has_default_value = model.has_text(id, default);
    let is_excluded = model.is_beyond_constant_bound(id, default);
    Some(model.circuit.all([default_applies, is_excluded, !has_default_value]))
}

fn check_default_out_of_range(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for (_, symbol) in context.symbols() {
        let is_scalar = symbol.kind.is_some_and(|kind| kind.is_scalar());
        if !is_scalar || symbol.is_unknown {
            continue;
        }
        for (node, property) in spec.list_properties(&symbol.definitions) {
            let Attribute::Default(Expr::Term(term)) = property.attribute else { continue };
            let (Term::Word(default) | Term::Quoted(default)) = term else { continue };
            let location = spec.entry(node).get_property_location(property);
            if term.as_symbol().is_none()
                && context.is_in_scope(location)
                && let Some(is_clamped) =
                    encode_clamping(context.model, symbol.name, location, default)
                && context.is_satisfiable(is_clamped)
            {
                context.report(create_candidate(symbol.name, location, default));
            }
        }
    }
}

fn create_candidate(name: Name, location: Location, default: Name) -> Candidate {
    let conf_check = ConfCheck::new(move |run| match run.get_value(name) {
        "n" => ConfVerdict::Inconclusive,
        value if value == default => ConfVerdict::Refuted(format!("conf keeps {name}={value}")),
        value => ConfVerdict::Confirmed(format!("conf sets {name}={value}")),
    })
    .with_assumption(move |model| encode_clamping(model, name, location, default));
    let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
    candidate.symbols = vec![name];
    candidate.message = format!("the default {default} of {name} can be outside its range");
    candidate.label = "clamped to the nearest bound".into();
    candidate.help = Some("correct the default or the range".into());
    candidate
}
