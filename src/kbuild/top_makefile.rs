//! Evaluates the targets and the exports of the top Makefile and of each architecture's Makefile.

use super::context::EvalContext;
use super::eval::Evaluator;
use super::makefile::Makefile;
use super::objects::TargetCollector;
use super::parse::text::{Segment, Text};
use super::parse::{AssignmentOperator, ParsedMakefile, Statement};
use super::storage::{Environment, InheritedVariable};
use super::targets::Linkage;
use super::value::{MakeValue, ValueItem};
use crate::base::{Atom, Condition, FreeVariable, Location, Name};
use crate::tree::{Architecture, Profile};

/// The names of the lists of directories and objects that the top Makefile builds.
const TOP_LISTS: [&str; 7] = ["head", "init", "core", "libs", "drivers", "net", "virt"];

/// Returns the variables that are defined in every Makefile.
pub(crate) fn create_base_environment() -> Environment {
    let location = Location { path: Name::default(), line: 0 };
    let create_word = |text: &str| {
        MakeValue::from_items([ValueItem {
            presence_condition: Condition::TRUE,
            text: text.into(),
            location,
        }])
    };
    let variables = [
        ("srctree", "."),
        ("srcroot", "."),
        ("objtree", "."),
        ("abs_srctree", "."),
        ("CURDIR", "."),
        ("KERNELRELEASE", "release"),
        ("KBUILD_EXTMOD", ""),
        ("comma", ","),
        ("quote", "\""),
        ("space", " "),
    ];
    variables
        .into_iter()
        .map(|(name, text)| (name.into(), InheritedVariable::new(create_word(text))))
        .collect()
}

/// Returns the dialect's phase variables. Each is empty in an ordinary build, and otherwise holds
/// the name of one phase.
pub(crate) fn create_phase_variables(
    profile: &Profile,
) -> impl Iterator<Item = (Name, InheritedVariable)> {
    let since = Location { path: Name::default(), line: 0 };
    let mut none_selected = Condition::TRUE;
    let mut items = Vec::new();
    for phase in profile.phases.iter().map(|phase| Name::from(phase)) {
        let is_selected =
            Condition::from(Atom::AssumedFalse(FreeVariable { valid_from: since, name: phase }));
        items.push(ValueItem {
            presence_condition: none_selected.and(&is_selected),
            text: phase,
            location: since,
        });
        none_selected = none_selected.and(&is_selected.not());
    }
    profile.phase_variables.iter().map(move |&name| {
        (name, InheritedVariable::new(MakeValue::from_alternatives(items.clone(), true)))
    })
}

/// Returns the evaluated Makefile of `architecture`, and the variables that it exports.
pub(crate) fn evaluate_architecture(
    context: &EvalContext,
    top: &ParsedMakefile,
    architecture: &Architecture,
) -> (Makefile, Environment) {
    let name = architecture.name;
    let mut environment = create_base_environment();
    environment.extend(create_phase_variables(&context.tree.dialect));
    let path = Name::from(&format!("arch/{name}/Makefile"));
    let mut evaluator = Evaluator::new(context, [&environment; 2], path);
    evaluator.preset_variable("ARCH", &name);
    evaluator.preset_variable("SRCARCH", &name);
    evaluator.preset_variable("SUBARCH", &architecture.header_fallback.unwrap_or(name));
    // The top Makefile defines them as simple variables before it includes this one.
    for list in TOP_LISTS {
        evaluator.preset_variable(&format!("{list}-y"), "");
    }
    if context.tree.contains_file(&path) {
        evaluator.include_file(path);
    }
    add_top_lists(&mut evaluator, &top.statements);
    // Other trees evaluate the top Makefile as that of the root directory, if they read it.
    if context.tree.dialect.kbuild.is_some() {
        for diagnostic in &top.diagnostics {
            evaluator.report_diagnostic(diagnostic.clone());
        }
    }

    let is_selected = Condition::from(Atom::Arch(name));
    for variable in ["ARCH", "SRCARCH", "SUBARCH"] {
        evaluator.set_exported(variable.into(), &Condition::TRUE, true);
    }
    let mut exported = evaluator.collect_exports();
    for variable in exported.values_mut() {
        variable.is_defined = is_selected.and(&variable.is_defined);
        variable.value =
            std::mem::replace(&mut variable.value, MakeValue::EMPTY).restrict(&is_selected);
    }
    let lists =
        TOP_LISTS.iter().flat_map(|list| ["y", "m"].map(|suffix| format!("{list}-{suffix}")));
    let items: Vec<ValueItem> =
        lists.flat_map(|list| evaluator.get_words(&list).restrict(&is_selected).items).collect();
    // Its rules build and install images, and their prerequisites are directories, not sources.
    for rule in &mut evaluator.rules {
        rule.prerequisites = MakeValue::EMPTY;
    }
    evaluator.has_unknown_input |= std::mem::take(&mut evaluator.is_opaque);
    let mut collector = TargetCollector::new(&mut evaluator, "");
    for item in items.iter().filter(|item| !item.is_unknown()) {
        collector.add_list_entry(item, Linkage::Builtin);
    }
    let mut targets = collector.finish();
    if context.tree.dialect.has_other_builds {
        // Such a top Makefile need not build all of `TOP_LISTS`.
        targets.missing_targets.retain(|target| target.location.path != "Makefile");
    }
    if !evaluator.diagnostics.is_empty() {
        for object in &mut targets.objects {
            object.presence_condition = is_selected.and(&object.presence_condition);
        }
        for edge in &mut targets.subdirectory_edges {
            edge.presence_condition = is_selected.and(&edge.presence_condition);
        }
    }
    (Makefile::new(Name::default(), targets, evaluator), exported)
}

/// Evaluates only the assignments to `TOP_LISTS`, since the rest of the top Makefile mostly depends
/// on make's command line.
fn add_top_lists(evaluator: &mut Evaluator, statements: &[Statement]) {
    for statement in statements {
        match statement {
            Statement::Assign(assignment)
                if is_top_list(&assignment.name) && has_literal_prefixes(&assignment.value) =>
            {
                evaluator.run_assignment(assignment, AssignmentOperator::Append);
            }
            Statement::If { location, test, references_symbol: true, branches } => {
                let test_condition =
                    evaluator.evaluate_test(test, *location).with_location(*location);
                evaluator.with_guard(&test_condition, |evaluator| {
                    add_top_lists(evaluator, &branches[0])
                });
                evaluator.with_guard(&test_condition.not(), |evaluator| {
                    add_top_lists(evaluator, &branches[1])
                });
            }
            Statement::If { branches, .. } => {
                for branch in branches {
                    add_top_lists(evaluator, branch);
                }
            }
            _ => {}
        }
    }
}

fn is_top_list(name: &Text) -> bool {
    match name.first().and_then(|word| word.segments.first()) {
        Some(Segment::Literal(text)) => {
            text.split_once('-').is_some_and(|(list, _)| TOP_LISTS.contains(&list))
        }
        _ => false,
    }
}

/// Whether each word starts with a literal. This excludes the assignments that convert a list of
/// directories to a list of archives.
fn has_literal_prefixes(value: &Text) -> bool {
    value.iter().all(|word| matches!(word.segments.first(), None | Some(Segment::Literal(_))))
}
