use crate::base::{Location, Name};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, RuleMetadata, Severity};
use crate::kconfig::NumericOperand;
use crate::kconfig::ast::{Attribute, Term, Type};
use crate::logic::Bit;
use crate::model::{Model, Note};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_invalid_range),
    metadata: RuleMetadata {
        name: "invalid-range",
        severity: Severity::Warning,
        is_default: true,
        manual: "\
A `range` with a bound that has no numeric value.

The bound is an option that is disabled while the range applies, one that an architecture does not
define, or no number of the option's type. `conf` takes it as 0, and clamps the value to that.

    config LAMP_THREADS
        int \"Threads\"
        range 1 NR_CPUS     # m68k has no NR_CPUS

Give the bound a value wherever the line is read, or add the missing dependency. A `range` of a bool,
tristate or string option is reported too.

The check makes `conf` print its own warning, or write the option without its bound.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_invalid_range(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    let scope = context.check_context.scope;
    for symbol in spec.symbols.iter().filter(|symbol| !symbol.is_unknown) {
        let Some(kind) = symbol.kind else { continue };
        for (node, property) in spec.list_properties(&symbol.definitions) {
            let Attribute::Range(low, high) = property.attribute else { continue };
            let location = spec.entry(node).get_property_location(property);
            let mut names =
                [Some(symbol.name), low.as_symbol(), high.as_symbol()].into_iter().flatten();
            if !context.is_in_scope(location)
                || !scope.may_differ(|impact| names.any(|name| impact.symbols.contains(&name)))
            {
                continue;
            }
            let candidate = if matches!(kind, Type::Int | Type::Hex) {
                let mut bounds = [high, low].into_iter();
                bounds.find_map(|bound| check_bound(context, symbol.name, kind, location, bound))
            } else {
                let conf_check = ConfCheck::from_warning(location, "range is only allowed".into());
                let reason = format!("{} is a {}", symbol.name, kind.keyword());
                let mut candidate = create_candidate(symbol.name, location, &reason, conf_check);
                candidate.help =
                    Some("remove the range, or make the option an int or a hex".into());
                Some(candidate)
            };
            if let Some(candidate) = candidate {
                context.report(candidate);
            }
        }
    }
}

/// Returns a candidate if `bound`, of the `range` of the symbol `name` at `location`, can lack a value.
fn check_bound(
    context: &mut ArchitectureContext,
    name: Name,
    kind: Type,
    location: Location,
    bound: Term,
) -> Option<Candidate> {
    let spec = context.model.spec;
    match spec.classify_numeric_operand(bound, kind) {
        NumericOperand::Unchecked => None,
        NumericOperand::Invalid { reason, symbol } => {
            let conf_check = ConfCheck::from_warning(location, "range is invalid".into());
            let mut candidate = create_candidate(name, location, &reason, conf_check);
            candidate.symbols.extend(symbol);
            candidate.help = Some(format!("give {bound} a numeric value, or use another bound"));
            Some(candidate)
        }
        NumericOperand::Symbol(bound_id) => {
            let bound = spec.symbols[bound_id].name;
            let lacks_value = encode_absent_bound(context.model, name, location, bound)?;
            if !context.is_satisfiable(lacks_value) {
                return None;
            }
            let conf_check = ConfCheck::from_absent_value(name, bound)
                .with_assumption(move |model| encode_absent_bound(model, name, location, bound));
            let reason = format!("{bound} can be without a value");
            let mut candidate = create_candidate(name, location, &reason, conf_check);
            candidate.symbols.push(bound);
            candidate.notes.push(Note {
                location: Some(spec.get_symbol_location(bound_id)),
                text: "can be disabled".into(),
                symbols: vec![bound],
            });
            candidate.help =
                Some(format!("give {name} the dependencies of {bound}, or add them with `if`"));
            Some(candidate)
        }
    }
}

/// Returns a bit that is true where the symbol `name` has a value, its `range` at `location` applies,
/// and `bound` has no value.
fn encode_absent_bound(
    model: &mut Model,
    name: Name,
    location: Location,
    bound: Name,
) -> Option<Bit> {
    let id = model.spec.id(name)?;
    let has_bound = model.is_enabled(model.spec.id(bound)?);
    let has_value = model.is_enabled(id);
    let applies = model.is_active_range(id, location);
    let has_met_dependencies = model.has_met_dependencies(name);
    Some(model.circuit.all([has_value, applies, !has_bound, has_met_dependencies]))
}

fn create_candidate(
    name: Name,
    location: Location,
    reason: &str,
    conf_check: ConfCheck,
) -> Candidate {
    let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
    candidate.symbols = vec![name];
    candidate.message = format!("the range of {name} is invalid: {reason}");
    candidate.label = "invalid range".into();
    candidate
}
