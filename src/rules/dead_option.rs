use crate::base::{ArchitectureId, Atom, Condition, Name};
use crate::check::passes::unsat::QueryGroup;
use crate::check::{CheckContext, Pass, Rule, UnsatCandidate, solve_on_any_architecture};
use crate::finding::{Candidate, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity};
use crate::kconfig::ast::Attribute;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Unsat(check_dead_option),
    metadata: RuleMetadata {
        name: "dead-option",
        severity: Severity::Warning,
        is_default: true,
        manual: "\
An option that no configuration enables, on any architecture.

Its dependencies contradict each other, or it has no prompt and nothing selects it any more.

    config HAVE_LAMP        # the last `select HAVE_LAMP` was removed
        bool

Remove the option and the code that depends on it, or correct its dependencies. Options that
depend on `BROKEN` or on `n`, directly or indirectly, are not reported.

The check has `conf` read a configuration that requests the option and all its dependencies.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_dead_option(context: &CheckContext) -> Vec<UnsatCandidate> {
    let project = context.project;
    let definitions = project.kconfig.definitions();
    let needs_check = |name: &Name| {
        !project.tree.dialect.off_on_purpose.contains(name)
            && context.scope.may_differ(|impact| impact.symbols.contains(name))
    };
    let mut names: Vec<Name> = definitions.keys().copied().filter(needs_check).collect();
    names.sort_by_key(|name| definitions[name].location);
    let build_enabled_condition = |name: Name| {
        if definitions[&name].is_scalar {
            Condition::from(Atom::Defined(name))
        } else {
            Condition::from_enabled_symbol(name)
        }
    };
    let create_group = |&name: &Name| QueryGroup {
        shared_condition: Condition::TRUE,
        queries: vec![build_enabled_condition(name)],
    };
    let groups: Vec<QueryGroup> = names.iter().map(create_group).collect();
    let results =
        solve_on_any_architecture(context, &groups, |index, _| definitions[&names[index]].location);
    names
        .into_iter()
        .zip(results)
        .filter(|(_, is_satisfiable)| !is_satisfiable[0])
        .filter_map(|(name, _)| create_candidate(context, name, build_enabled_condition(name)))
        .collect()
}

/// Returns `None` if the symbol `name` is out of scope, or is never written to a `.config`.
fn create_candidate(
    context: &CheckContext,
    name: Name,
    enabled_condition: Condition,
) -> Option<UnsatCandidate> {
    let specs = &context.project.kconfig.specs;
    let architectures: Vec<ArchitectureId> =
        specs.indices().filter(|&architecture| specs[architecture].id(name).is_some()).collect();
    let spec = &specs[context.select_primary_architecture(&architectures, &[])];
    let id = spec.id(name)?;
    let location = spec.get_symbol_location(id);
    if spec.has_attribute(id, &Attribute::Unwritten)
        || spec.symbols[id].is_transitional
        || !context.scope.has_path(&location.path)
    {
        return None;
    }
    let conf_check = create_conf_check(name, enabled_condition.clone());
    let mut candidate = Candidate::new(&RULE, location, Claim::Conf(conf_check));
    candidate.symbols = vec![name];
    candidate.message = format!("no configuration enables {name}");
    candidate.label = "never enabled".into();
    candidate.help = Some("remove the option, or fix its dependencies".into());
    Some(UnsatCandidate {
        candidate,
        eligible_architectures: architectures,
        presence_condition: Condition::TRUE,
        enclosing_condition: Condition::TRUE,
        target_condition: enabled_condition,
    })
}

fn create_conf_check(name: Name, enabled_condition: Condition) -> ConfCheck {
    let conf_check = ConfCheck::new(move |run| match run.get_value(name) {
        // The marker is true if `conf` has a definition of the symbol.
        "n" if run.is_targeted && run.is_marker_true => {
            ConfVerdict::Confirmed(format!("conf leaves {name} disabled although it is requested"))
        }
        "n" => ConfVerdict::Inconclusive,
        value => ConfVerdict::Refuted(format!("conf set {name}={value}")),
    });
    ConfCheck {
        unsatisfiable_condition: Some(enabled_condition),
        marker: Some(format!("{name} != \"{name}\"")),
        ..conf_check
    }
}
