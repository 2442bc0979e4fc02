use crate::base::{Condition, Name, SymbolId};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity};
use crate::kconfig::ast::Attribute;
use crate::logic::Bit;
use crate::model::Model;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_fixed_prompt),
    metadata: RuleMetadata {
        name: "fixed-prompt",
        severity: Severity::Warning,
        is_default: false,
        manual: "\
A prompt that the user can never change, because a `select` forces the option whenever it is visible.

    config BOARD
        select LAMP
    config LAMP
        bool \"Lamp\"
        depends on BOARD    # always forced to y

Remove the prompt, or turn the `select` into an `imply`. The rule is off unless named, because
the extra prompt does no harm.

The check has `conf` read a configuration in which the prompt is visible and set to `n`.",
        ..RuleMetadata::DEFAULT
    },
};

/// Returns a bit that is true where the prompt of `id` allows a higher value than the `select`s force.
fn encode_changeable(model: &mut Model, id: SymbolId) -> Bit {
    let visibility = model.translate_visibility(id);
    let forced_value = model.translate_reverse_dependency(id, false);
    let forced_value = model.round_to_type(forced_value, id);
    model.exceeds(visibility, forced_value)
}

fn check_fixed_prompt(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for (id, symbol) in context.symbols() {
        if symbol.choice.is_some()
            || context.model.holds_text(id)
            || !spec.has_attribute(id, &Attribute::Prompt)
        {
            continue;
        }
        let location = spec.get_symbol_location(id);
        let build_assumption = |model: &mut Model| encode_changeable(model, id);
        if !context.may_be_unsatisfiable_everywhere(RULE.name, location, build_assumption) {
            continue;
        }
        let is_visible = context.model.translate_visibility(id).on;
        if !context.is_satisfiable(is_visible) {
            continue;
        }
        let name = symbol.name;
        let dependencies = spec.build_dependency_expr(symbol.definitions[0]).to_string();
        let conf_check = create_conf_check(name, dependencies);
        let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
        candidate.symbols = vec![name];
        candidate.message = format!(
            "the prompt of {name} can never be changed: a select forces it whenever it is visible"
        );
        candidate.label = "always forced".into();
        candidate.help = Some("remove the prompt, or use `imply`".into());
        context.report(candidate);
    }
}

fn create_conf_check(name: Name, dependencies: String) -> ConfCheck {
    let conf_check =
        ConfCheck::new(move |run| match run.values.and_then(|values| values.get_raw_value(name)) {
            // `conf` writes "is not set" only for a symbol that is visible.
            Some("n") => ConfVerdict::Refuted(format!("conf disabled {name}")),
            Some(value) if run.is_targeted && run.is_marker_true => {
                ConfVerdict::Confirmed(format!("conf keeps {name}={value} although n is requested"))
            }
            _ => ConfVerdict::Inconclusive,
        })
        .with_assumption(move |model| Some(model.translate_visibility(model.spec.id(name)?).on));
    let disabled_condition = Condition::from_enabled_symbol(name).not();
    ConfCheck {
        marker: Some(dependencies),
        unsatisfiable_condition: Some(disabled_condition),
        ..conf_check
    }
}
