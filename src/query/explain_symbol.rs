//! Explains what a symbol depends on, what selects it, and which code it controls.

use super::request::ConfigRequest;
use super::{Section, format_architecture_suffix, suggest_settings};
use crate::base::{Condition, FileId, Name, ParallelIndices, SymbolId, deduplicate};
use crate::cpp::{DirectiveKind, Usage};
use crate::kconfig::ast::{Tristate, Type};
use crate::kconfig::{Select, Spec};
use crate::model::UserConfig;
use crate::project::Project;
use crate::tree::Scope;
use rayon::prelude::*;

pub(crate) fn explain_symbol(
    project: &Project,
    scope: &Scope,
    name: Name,
    config: Option<&UserConfig>,
) -> Vec<Section> {
    let specs = &project.kconfig.specs;
    let order =
        scope.order_architectures(specs.len()).into_iter().filter(|&id| scope.has_architecture(id));
    let instances: Vec<_> =
        order.filter_map(|id| Some((&specs[id], specs[id].id(name)?))).collect();
    let architecture_count = specs.indices().filter(|&id| scope.has_architecture(id)).count();

    let mut definitions = merge_lines(&instances, architecture_count, describe_definitions);
    if instances.is_empty() {
        let location = project.kconfig.definitions()[&name].location;
        definitions.push(format!("{location}, which these architectures do not read"));
    }
    let mut sections = vec![("defined at".into(), definitions)];
    if let Some(&(spec, id)) = instances.first() {
        sections.push((
            format!("implication condition{}", format_architecture_suffix(&project.kconfig, spec)),
            vec![format!("{name} is enabled only if {}", spec.implication(id).condition)],
        ));
    }
    let selects = merge_lines(&instances, architecture_count, describe_selects);
    sections.push(("selected by".into(), selects));
    sections.extend(describe_controlled_code(project, name));
    sections.retain(|(_, lines)| !lines.is_empty());
    if let Some(config) = config {
        sections.extend(explain_in_config(config, name));
    }
    sections
}

/// Merges the lines that `describe` returns for the symbol on each architecture. A line that does
/// not occur `architecture_count` times is followed by its architectures.
fn merge_lines(
    instances: &[(&Spec, SymbolId)],
    architecture_count: usize,
    describe: fn(&Spec, SymbolId) -> Vec<String>,
) -> Vec<String> {
    let mut lines: Vec<(String, Vec<&str>)> = Vec::new();
    for &(spec, id) in instances {
        let architecture = spec.architecture.name.as_str();
        for line in describe(spec, id) {
            match lines.iter_mut().find(|(other, _)| *other == line) {
                Some((_, architectures)) => architectures.push(architecture),
                None => lines.push((line, vec![architecture])),
            }
        }
    }
    let format_line = |(line, architectures): (String, Vec<&str>)| {
        if architectures.len() == architecture_count {
            line
        } else {
            format!("{line}  [{}]", architectures.join(" "))
        }
    };
    lines.into_iter().map(format_line).collect()
}

fn describe_definitions(spec: &Spec, id: SymbolId) -> Vec<String> {
    let symbol = &spec.symbols[id];
    let keyword = symbol.kind.map_or("no type", Type::keyword);
    symbol
        .definitions
        .iter()
        .map(|&node| format!("{}: {keyword}", spec.entry(node).location))
        .collect()
}

fn describe_selects(spec: &Spec, id: SymbolId) -> Vec<String> {
    let describe_select = |select: &Select| {
        let suffix = if select.is_imply { " (imply)" } else { "" };
        format!(
            "{}: {}{suffix}",
            spec.get_select_property(*select).0,
            spec.build_select_expr(*select)
        )
    };
    spec.symbols[id].selects.iter().map(describe_select).collect()
}

/// Lists the files and blocks that depend on the symbol `name`, and the lines that reference it.
fn describe_controlled_code(project: &Project, name: Name) -> Vec<Section> {
    let macros = ["", "_MODULE"]
        .map(|suffix| Name::from(&format!("{}{name}{suffix}", project.tree.dialect.prefix)));
    let is_symbol = |other: Name| project.kconfig.find_symbol_for_macro(other) == Some(name);
    let depends_on_symbol =
        |condition: &Condition| condition.collect_symbols().into_iter().any(is_symbol);
    let list_files = || project.scans.par_indices().filter(|&file| !project.is_host_program(file));
    let files = list_files().filter(|&file| {
        let variants = &project.kbuild.variants[file];
        variants.iter().any(|variant| depends_on_symbol(&variant.presence_condition))
    });
    let blocks = list_files().flat_map_iter(|file| {
        let is_tested = tests_any_macro(project, file, &macros);
        let branches = if is_tested { project.arms(file).branches } else { Vec::new() };
        let branches =
            branches.into_iter().filter(|branch| depends_on_symbol(&branch.local_condition));
        branches.map(move |branch| format!("{}:{}", project.path(file), branch.line))
    });
    let references = list_files().flat_map_iter(|file| {
        let references = project.scans[file].references.iter().filter(|reference| {
            macros.contains(&reference.name) && reference.usage != Usage::CommentedOutDefine
        });
        let lines = deduplicate(references.map(|reference| reference.line));
        lines.into_iter().map(move |line| format!("{}:{line}", project.path(file)))
    });
    vec![
        ("controls the files".into(), files.map(|file| project.path(file).to_string()).collect()),
        ("controls the blocks".into(), blocks.collect()),
        ("used in code at".into(), references.collect()),
    ]
}

/// Returns whether an `#if` or `#elif` of `file` names one of `macros`.
fn tests_any_macro(project: &Project, file: FileId, macros: &[Name]) -> bool {
    let mut is_tested = false;
    for directive in &project.scans[file].directives {
        if let DirectiveKind::If(Some(test)) | DirectiveKind::Elif(Some(test)) = &directive.kind {
            test.visit_names(&mut |name| is_tested |= macros.contains(&name));
        }
    }
    is_tested
}

/// Explains the value of the symbol `name` in `config`, and how to get each other value.
fn explain_in_config(config: &UserConfig, name: Name) -> Vec<Section> {
    let heading = format!("in {}", config.file);
    let Some(id) = config.spec.id(name) else {
        let line = format!("{name} does not exist on {}", config.spec.architecture.name);
        return vec![(heading, vec![line])];
    };
    let mut configuration = config.to_configuration();
    let value = configuration.format_value(id).unwrap_or("n".into());
    let mut lines = vec![format!("{name}={value}: {}", configuration.explain_value(id))];
    if let Some(input_value) = config.written.get_raw_value(name)
        && input_value != value
    {
        lines.push(format!("the file sets {input_value}, which conf does not keep"));
    }
    let mut sections = vec![(heading, lines)];
    if configuration.model.holds_text(id) {
        return sections;
    }
    for other_value in Tristate::ALL.into_iter().rev().map(Tristate::as_str) {
        if other_value != value
            && let Ok(request) = ConfigRequest::from_value(config.spec, id, other_value)
        {
            sections
                .push((format!("for {}, set", request.label), suggest_settings(config, request)));
        }
    }
    sections
}
