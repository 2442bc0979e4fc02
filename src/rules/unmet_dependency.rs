use crate::base::{Location, Name, NodeId, SymbolId, deduplicate, truncate_line};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Cause, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity};
use crate::kconfig::ast::{Attribute, Expr, Term};
use crate::kconfig::implication::{build_conjunction, build_dependency, build_disjunction};
use crate::kconfig::{Select, Spec};
use crate::logic::Bit;
use crate::model::Note;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_unmet_dependency),
    metadata: RuleMetadata {
        name: "unmet-dependency",
        severity: Severity::Error,
        is_default: true,
        breaks_build: true,
        identifying_symbol_count: 2,
        manual: "\
A `select` that can enable an option whose `depends on` is unmet.

`select` ignores dependencies, so the selected code is built without its dependencies.

    config LAMP
        select DIMMER       # and DIMMER depends on GPIO

Give the selector the dependency that it lacks, or make the `select` conditional.

The check makes the tree's `conf` print its own warning.",
        ..RuleMetadata::DEFAULT
    },
};

/// A conjunct of a `depends on` line that a `select` can violate.
type UnmetConjunct = (Location, Expr);

fn check_unmet_dependency(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    for (target, symbol) in context.symbols() {
        for &select in &symbol.selects {
            if !context.is_in_scope(spec.get_select_property(select).0) || !context.is_selected() {
                continue;
            }
            let overrides_dependency = context.model.overrides_dependency(target, select);
            if context.is_satisfiable(overrides_dependency)
                && let Some(candidate) = create_candidate(context, target, select)
            {
                context.report(candidate);
            }
        }
    }
}

/// Returns the conjuncts that `select` can violate in the definition `node` of `target`.
fn find_unmet_conjuncts(
    context: &mut ArchitectureContext,
    target: SymbolId,
    node: NodeId,
    select: Select,
) -> Vec<UnmetConjunct> {
    let spec = context.model.spec;
    let overrides_dependency = context.model.overrides_dependency(target, select);
    let selected_value = context.model.translate_select(select);
    let selected_value = context.model.round_to_type(selected_value, target);
    let mut unmet_conjuncts = Vec::new();
    for (location, expr, property) in spec.list_dependencies(node) {
        for conjunct in build_dependency(expr, property).collect_conjuncts() {
            let upper_bound = context.model.translate_condition(conjunct);
            let upper_bound = context.model.round_to_type(upper_bound, target);
            let exceeds_bound = context.model.exceeds(selected_value, upper_bound);
            let is_unmet = context.model.circuit.and(exceeds_bound, overrides_dependency);
            if context.is_satisfiable(is_unmet) {
                unmet_conjuncts.push((location, conjunct.clone()));
            }
        }
    }
    unmet_conjuncts
}

/// Returns `None` if all unmet conjuncts depend on input from outside the tree.
fn create_candidate(
    context: &mut ArchitectureContext,
    target: SymbolId,
    select: Select,
) -> Option<Candidate> {
    let spec = context.model.spec;
    let location = spec.get_select_property(select).0;
    let selector = spec.symbols[select.source].name;
    let selected = spec.symbols[target].name;
    let definitions = spec.symbols[target].definitions.iter();
    let conjuncts_by_definition = Vec::from_iter(
        definitions.map(|&node| find_unmet_conjuncts(context, target, node, select)),
    );
    let unmet_dependency = build_disjunction(
        conjuncts_by_definition.iter().filter(|conjuncts| !conjuncts.is_empty()).map(|conjuncts| {
            build_conjunction(conjuncts.iter().map(|(_, conjunct)| conjunct.clone()))
        }),
    );
    let conjuncts = conjuncts_by_definition.concat();
    if spec.profile.is_open_ended
        && conjuncts.iter().all(|(_, conjunct)| depends_on_external_input(spec, conjunct))
    {
        return None;
    }

    let mut conf_check = create_conf_check(location, selector, selected);
    if !spec.behavior.warns_of_unmet {
        // This `conf` prints no warning, so it must evaluate the dependency.
        conf_check.marker = Some(format!("{selector} && {selected} && !({unmet_dependency})"));
    }
    let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
    let dependency_symbols = unmet_dependency.collect_symbols();
    let undefined_symbols =
        Vec::from_iter(dependency_symbols.iter().copied().filter(|&name| spec.is_undefined(name)));
    let mut conjunct_symbols =
        conjuncts.iter().flat_map(|(_, conjunct)| conjunct.collect_symbols());
    if !undefined_symbols.is_empty()
        && conjunct_symbols.all(|name| undefined_symbols.contains(&name))
    {
        candidate.cause = Cause::Missing;
    }
    candidate.symbols = deduplicate([selector, selected].into_iter().chain(dependency_symbols));
    candidate.message = format!(
        "{selector} selects {selected}, which depends on {}, and that dependency can be unmet",
        truncate_line(&unmet_dependency)
    );
    candidate.label = format!("force-enables {selected}");
    candidate.notes = create_notes(selected, &conjuncts);
    candidate.help = Some(format_help(spec, select, selected, &unmet_dependency));
    Some(candidate)
}

/// Returns one note for each line that has some of `conjuncts`.
fn create_notes(selected: Name, conjuncts: &[UnmetConjunct]) -> Vec<Note> {
    let create_note = |location: Location| {
        let line_conjuncts = conjuncts.iter().filter(|(other, _)| *other == location);
        let dependency = build_conjunction(line_conjuncts.map(|(_, conjunct)| conjunct.clone()));
        Note {
            location: Some(location),
            text: format!("{selected} depends on {dependency}"),
            symbols: dependency.collect_symbols(),
        }
    };
    deduplicate(conjuncts.iter().map(|(location, _)| *location))
        .into_iter()
        .map(create_note)
        .collect()
}

fn format_help(spec: &Spec, select: Select, selected: Name, dependency: &Expr) -> String {
    let symbol = &spec.symbols[select.source];
    let selector = symbol.name;
    // `depends on` does not constrain a symbol that is itself selected.
    let obeys_dependencies =
        symbol.selects.iter().all(|select| select.is_imply) || symbol.choice.is_some();
    if obeys_dependencies && spec.has_attribute(select.source, &Attribute::Prompt) {
        format!("add `depends on {dependency}` to {selector}")
    } else {
        format!(
            "write `select {selected} if {dependency}`, or add `depends on {dependency}` to what enables {selector}"
        )
    }
}

/// Returns whether a board, a module or a device tree determines `expr`, so that no build of the
/// tree alone can confirm the finding.
fn depends_on_external_input(spec: &Spec, expr: &Expr) -> bool {
    let mut is_external = false;
    expr.visit_terms(&mut |term| {
        is_external |= matches!(term, Term::Probe(_))
            || term.as_symbol().is_some_and(|name| spec.may_be_unread(name))
    });
    is_external
}

/// Returns whether `log` has the warning of `conf`, in its current or its older format.
fn has_warning(log: &str, selector: Name, selected: Name) -> bool {
    let header = format!("unmet direct dependencies detected for {selected}\n");
    let mut warnings =
        log.split(&header).skip(1).map(|rest| rest.split("WARNING").next().unwrap_or(rest));
    warnings.any(|warning| warning.contains(&format!("- {selector} [")))
        || log.contains(&format!(") selects {selected} which has unmet direct dependencies"))
}

fn create_conf_check(location: Location, selector: Name, selected: Name) -> ConfCheck {
    ConfCheck::new(move |run| {
        if has_warning(run.log, selector, selected) {
            ConfVerdict::Confirmed(format!(
                "conf warns of unmet direct dependencies for {selected}"
            ))
        } else if run.is_marker_true {
            ConfVerdict::Confirmed(format!("conf enables {selected} without its dependencies"))
        } else if run.values.is_some() {
            ConfVerdict::Refuted("conf gives no warning".into())
        } else {
            ConfVerdict::Inconclusive
        }
    })
    .with_assumption(move |model| {
        let (target, select) = model.spec.find_select(selector, selected, location)?;
        let overrides_dependency = model.overrides_dependency(target, select);
        (overrides_dependency != Bit::FALSE).then_some(overrides_dependency)
    })
}
