use crate::base::{Location, Name};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity};
use crate::kconfig::ast::{Attribute, Expr, Term, Type};
use crate::kconfig::{NumericOperand, Spec};
use crate::logic::Bit;
use crate::model::Model;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_invalid_default),
    metadata: RuleMetadata {
        name: "invalid-default",
        severity: Severity::Warning,
        is_default: true,
        manual: "\
A `default` whose value does not fit its option or choice.

`conf` ignores a choice's default that is no member of it. It takes a number or a string as `n` in a
bool or tristate. An int or hex gets no number from an option that is disabled, has another type,
or is not defined on the architecture.

    config LAMP
        bool \"Lamp\"
        default 1           # gives n

Write `y`, name a member of the choice, or give the other option a value wherever the line is read.

The check makes `conf` print its own warning, or evaluate the default.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_invalid_default(context: &mut ArchitectureContext) {
    check_choice_defaults(context);
    let spec = context.model.spec;
    let scope = context.check_context.scope;
    for symbol in spec.symbols.iter().filter(|symbol| !symbol.is_unknown) {
        let name = symbol.name;
        for (node, property) in spec.list_properties(&symbol.definitions) {
            let Attribute::Default(Expr::Term(term)) = property.attribute else { continue };
            let entry = spec.entry(node);
            let location = entry.get_property_location(property);
            let mut names = std::iter::once(name).chain(term.as_symbol());
            if !scope.may_differ(|impact| names.any(|name| impact.symbols.contains(&name)))
                || !context.is_in_scope(location)
            {
                continue;
            }
            // A macro may expand to another text in the user's environment.
            let is_expanded = entry.has_macros && term.as_symbol().is_none();
            let candidate = match symbol.kind {
                _ if is_expanded => None,
                Some(kind @ (Type::Int | Type::Hex)) => {
                    check_numeric_default(context, name, kind, location, term)
                }
                Some(Type::Bool | Type::Tristate) => {
                    check_boolean_default(spec, name, location, term)
                }
                _ => None,
            };
            if let Some(candidate) = candidate {
                context.report(candidate);
            }
        }
    }
}

fn check_choice_defaults(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    // An unread line may define a member, or end the choice.
    if spec.has_diagnostics() || spec.is_incomplete {
        return;
    }
    for choice in &spec.choices {
        for (node, property) in spec.list_properties(&choice.definitions) {
            let Attribute::Default(Expr::Term(term)) = property.attribute else { continue };
            let Some(name) = term.as_symbol() else { continue };
            let location = spec.entry(node).get_property_location(property);
            let is_member = spec.id(name).is_some_and(|id| choice.members.contains(&id));
            if is_member || spec.is_undefined(name) || !context.is_in_scope(location) {
                continue;
            }
            let warning = format!("'{name}' is not contained in the choice");
            let conf_check = ConfCheck::from_warning(location, warning);
            let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
            candidate.symbols = vec![name];
            candidate.message = format!("the default {name} is not a member of this choice");
            candidate.label = "ignored".into();
            candidate.help = Some("name one of the choice's members".into());
            context.report(candidate);
        }
    }
}

/// Returns a candidate if `term`, a default of the bool or tristate `name`, is a number or a string.
fn check_boolean_default(
    spec: &Spec,
    name: Name,
    location: Location,
    term: Term,
) -> Option<Candidate> {
    let reason = match (term, term.as_symbol()) {
        (_, Some(source)) => {
            let kind = spec.find_symbol(source)?.kind.filter(|kind| kind.is_scalar())?;
            format!("{source} has the type {}, and counts as n", kind.keyword())
        }
        (Term::Word(_) | Term::Quoted(_), None) => {
            format!("{term} is not y, m or n, and counts as n")
        }
        _ => return None,
    };
    let conf_check = ConfCheck::new(move |run| match run.values {
        Some(_) if run.is_marker_true => ConfVerdict::Refuted(format!("conf takes {term} as y")),
        Some(_) => ConfVerdict::Confirmed(format!("conf takes {term} as n")),
        None => ConfVerdict::Inconclusive,
    });
    let conf_check = ConfCheck { marker: Some(term.to_string()), ..conf_check };
    let mut candidate = create_candidate(name, location, &reason, conf_check);
    candidate.symbols.extend(term.as_symbol());
    candidate.help = Some("write y or n, or a comparison".into());
    Some(candidate)
}

/// Returns a candidate if `term`, a default of the int or hex symbol `name`, can lack a value.
fn check_numeric_default(
    context: &mut ArchitectureContext,
    name: Name,
    kind: Type,
    location: Location,
    term: Term,
) -> Option<Candidate> {
    let spec = context.model.spec;
    let mut candidate = match spec.classify_numeric_operand(term, kind) {
        NumericOperand::Unchecked => return None,
        NumericOperand::Invalid { reason, .. } => {
            let warning = format!("'{name}': number is invalid");
            create_candidate(name, location, &reason, ConfCheck::from_warning(location, warning))
        }
        NumericOperand::Symbol(source_id) => {
            let source = spec.symbols[source_id].name;
            let lacks_value = encode_absent_default(context.model, name, location, source)?;
            if !context.is_satisfiable(lacks_value) {
                return None;
            }
            let conf_check = ConfCheck::from_absent_value(name, source)
                .with_assumption(move |model| encode_absent_default(model, name, location, source));
            let reason = format!("{source} can be without a value");
            create_candidate(name, location, &reason, conf_check)
        }
    };
    candidate.symbols.extend(term.as_symbol());
    candidate.help = Some(format!("give {term} a numeric value, or use another default"));
    Some(candidate)
}

/// Returns a bit that is true where the symbol `name` takes its default at `location`, and `source`
/// has no value.
fn encode_absent_default(
    model: &mut Model,
    name: Name,
    location: Location,
    source: Name,
) -> Option<Bit> {
    let has_source_value = model.is_enabled(model.spec.id(source)?);
    let is_used = model.is_default_used(model.spec.id(name)?, location);
    let has_met_dependencies = model.has_met_dependencies(name);
    Some(model.circuit.all([is_used, !has_source_value, has_met_dependencies]))
}

fn create_candidate(
    name: Name,
    location: Location,
    reason: &str,
    conf_check: ConfCheck,
) -> Candidate {
    let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
    candidate.symbols = vec![name];
    candidate.message = format!("this default of {name} is invalid: {reason}");
    candidate.label = "invalid default".into();
    candidate
}
