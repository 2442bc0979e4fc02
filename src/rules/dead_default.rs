use crate::base::{Atom, Condition, Location, Name, NodeId};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, RuleMetadata, Severity};
use crate::kconfig::Spec;
use crate::kconfig::ast::{Attribute, Expr, Property};
use crate::kconfig::implication::build_conjunction;
use crate::model::{Model, Note};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_dead_default),
    metadata: RuleMetadata {
        name: "dead-default",
        severity: Severity::Warning,
        is_default: false,
        manual: "\
A `default` that can never apply, on any architecture.

`conf` uses the first default whose condition is true, so an earlier one can shadow it.

    config LAMP_COUNT
        default 2
        default 8 if BIG    # never reached

Reorder the defaults, or remove this one. The rule is off unless named, because in Linux most
such lines are a fallback after conditions that happen to cover every case.

The check has `conf` evaluate the condition under which the line would apply.",
        ..RuleMetadata::DEFAULT
    },
};

/// A `default` line, with the definition that contains it.
type DefaultProperty<'a> = (NodeId, &'a Property);

fn check_dead_default(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for (id, symbol) in spec.symbols.iter_enumerated().filter(|(_, symbol)| symbol.choice.is_none())
    {
        let defaults: Vec<DefaultProperty> = spec
            .list_properties(&symbol.definitions)
            .filter(|(_, property)| matches!(property.attribute, Attribute::Default(_)))
            .collect();
        for (index, &(node, property)) in defaults.iter().enumerate() {
            let location = spec.entry(node).get_property_location(property);
            let build_assumption = |model: &mut Model| model.is_active_default(id, location);
            if !context.may_be_unsatisfiable_everywhere(RULE.name, location, build_assumption) {
                continue;
            }
            // If the definition's dependencies are unsatisfiable, its defaults are not the defect.
            let dependency_bit = context.model.translate_dependency(node).on;
            if context.is_satisfiable(dependency_bit) {
                context.report(create_candidate(
                    spec,
                    symbol.name,
                    (node, property),
                    &defaults[..index],
                ));
            }
        }
    }
}

fn create_candidate(
    spec: &Spec,
    name: Name,
    default: DefaultProperty,
    earlier_defaults: &[DefaultProperty],
) -> Candidate {
    let get_location =
        |(node, property): DefaultProperty| spec.entry(node).get_property_location(property);
    let location = get_location(default);
    let conf_check = create_conf_check(spec, name, location, default, earlier_defaults);
    let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
    candidate.symbols = vec![name];
    candidate.message = format!("this default of {name} can never apply");
    candidate.label = "never applies".into();
    for &earlier in earlier_defaults {
        candidate.notes.push(Note {
            location: Some(get_location(earlier)),
            text: "this default takes precedence".into(),
            symbols: vec![name],
        });
    }
    candidate.help = Some("reorder the defaults, or remove this one".into());
    candidate
}

/// Returns a check that `default` never applies without one of `earlier_defaults` applying too.
fn create_conf_check(
    spec: &Spec,
    name: Name,
    location: Location,
    default: DefaultProperty,
    earlier_defaults: &[DefaultProperty],
) -> ConfCheck {
    let build_condition = |(node, property): DefaultProperty| {
        build_conjunction(
            [spec.build_dependency_expr(node)].into_iter().chain(property.condition.clone()),
        )
    };
    let negations =
        earlier_defaults.iter().map(|&earlier| Expr::Not(Box::new(build_condition(earlier))));
    let marker =
        build_conjunction([build_condition(default)].into_iter().chain(negations)).to_string();
    let (_, property) = default;
    let mut requested_condition = Condition::TRUE;
    for symbol in property.condition.iter().flat_map(Expr::collect_symbols) {
        requested_condition = requested_condition.and(&Atom::Yes(symbol).into());
    }
    let build_assumption = move |model: &mut Model| {
        let spec = model.spec;
        let (node, _) = spec.list_properties(&spec.find_symbol(name)?.definitions).find(
            |(node, property)| spec.entry(*node).get_property_location(property) == location,
        )?;
        Some(model.translate_dependency(node).on)
    };
    let observation = "conf finds that the default does not apply";
    ConfCheck::from_unsatisfiable_marker(marker, requested_condition, observation)
        .with_assumption(build_assumption)
}
