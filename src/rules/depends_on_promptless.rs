use crate::base::{Location, Name, NodeId, path};
use crate::check::library_symbols::MIN_SELECTOR_COUNT;
use crate::check::{ArchitectureContext, CheckContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity};
use crate::kconfig::Spec;
use crate::kconfig::ast::{Attribute, Expr};
use crate::kconfig::implication::build_conjunction;
use crate::logic::Bit;
use crate::model::{Model, Note};

/// The number of selectors that a symbol must have for each line that depends on it.
const MIN_SELECTORS_PER_DEPENDENT: usize = 3;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_depends_on_promptless),
    metadata: RuleMetadata {
        name: "depends-on-promptless",
        severity: Severity::Warning,
        is_for_changes: true,
        identifying_symbol_count: 2,
        manual: "\
A `depends on` a symbol without a prompt that its other users `select`.

The user cannot enable such a symbol, so the option is hidden until an unrelated driver selects it.

    config LAMP
        tristate \"Lamp\"
        depends on REGMAP_MMIO      # every other driver selects it

Replace the dependency with a `select`. A symbol counts if options with a prompt select it from
several directories, at least three times as often as anything depends on it, and more often than
the architectures do. That leaves out capabilities such as `HAVE_CLK`, and the core of a
multi-function device. The symbol's own sub-options, in its directory, are not reported.

The check has `conf` meet all other dependencies of the option, and leave the symbol disabled.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_depends_on_promptless(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for (_, symbol) in context.symbols() {
        for (node, property) in spec.list_properties(&symbol.definitions) {
            let Attribute::Depends(expression) = &property.attribute else { continue };
            let entry = spec.entry(node);
            let location = entry.get_property_location(property);
            if !entry.has_attribute(&Attribute::Prompt) || !context.is_in_scope(location) {
                continue;
            }
            for conjunct in expression.collect_conjuncts() {
                let Expr::Term(term) = conjunct else { continue };
                if let Some(dependency) = term.as_symbol()
                    && is_foreign_promptless_symbol(spec, dependency, location)
                    && is_meant_to_be_selected(context.check_context, dependency)
                {
                    let others = build_other_dependencies(spec, node, conjunct);
                    let is_hidden = encode_hidden(context.model, &others, dependency);
                    if context.is_satisfiable(is_hidden) {
                        context.report(create_candidate(
                            spec,
                            symbol.name,
                            dependency,
                            location,
                            others,
                        ));
                    }
                }
            }
        }
    }
}

/// Returns whether the symbol `name` is only ever selected, and is defined outside the directory of
/// `location`.
fn is_foreign_promptless_symbol(spec: &Spec, name: Name, location: Location) -> bool {
    let Some(id) = spec.id(name) else { return false };
    let symbol = &spec.symbols[id];
    if symbol.selects.len() < MIN_SELECTOR_COUNT || symbol.is_unknown {
        return false;
    }
    let directory = path::parent_directory(spec.get_symbol_location(id).path.as_str());
    let is_sub_option =
        !directory.is_empty() && path::parent_directory(&location.path) == directory;
    !is_sub_option && !spec.has_attribute(id, &Attribute::Prompt)
}

/// Returns whether the tree's convention for the symbol `name` is that its users select it.
fn is_meant_to_be_selected(context: &CheckContext, name: Name) -> bool {
    let Some(usage) = context.find_symbol_usage(name) else { return false };
    let Some(selector_count) = context.count_library_selectors(name) else { return false };
    !usage.has_prompt && selector_count >= MIN_SELECTORS_PER_DEPENDENT * usage.dependent_count
}

/// Returns the conjunction of the dependencies of `node`, without `omitted`.
fn build_other_dependencies(spec: &Spec, node: NodeId, omitted: &Expr) -> Expr {
    let dependencies = spec.build_dependency_expr(node);
    let conjuncts = dependencies.collect_conjuncts().into_iter();
    build_conjunction(conjuncts.filter(|conjunct| *conjunct != omitted).cloned())
}

/// Returns a bit that is true where `other_dependencies` hold and `dependency` is disabled.
fn encode_hidden(model: &mut Model, other_dependencies: &Expr, dependency: Name) -> Bit {
    let are_others_met = model.translate_condition(other_dependencies).on;
    let is_enabled = model.level_of(dependency).on;
    model.circuit.and(are_others_met, !is_enabled)
}

fn create_candidate(
    spec: &Spec,
    name: Name,
    dependency: Name,
    location: Location,
    other_dependencies: Expr,
) -> Candidate {
    let marker = Some(other_dependencies.to_string());
    let conf_check = ConfCheck::new(move |run| match run.get_value(dependency) {
        _ if !run.is_marker_true => ConfVerdict::Inconclusive,
        "n" => ConfVerdict::Confirmed(format!(
            "conf meets the other dependencies of {name}, and leaves {dependency} disabled"
        )),
        value => ConfVerdict::Refuted(format!("conf sets {dependency}={value}")),
    })
    .with_assumption(move |model| Some(encode_hidden(model, &other_dependencies, dependency)));
    let claim = Claim::Conf(ConfCheck { marker, ..conf_check });
    let mut candidate = Candidate::new(&RULE, location, claim);
    candidate.symbols = vec![name, dependency];
    candidate.message =
        format!("{name} depends on {dependency}, which has no prompt and which its users select");
    candidate.label = format!("hidden unless another option selects {dependency}");
    candidate.notes.push(Note {
        location: spec.id(dependency).map(|id| spec.get_symbol_location(id)),
        text: "has no prompt".into(),
        symbols: vec![dependency],
    });
    candidate.help = Some(format!("replace the dependency with `select {dependency}`"));
    candidate
}
