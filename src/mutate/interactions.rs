//! Interaction faults of two symbols. A definition and a reference to it are in regions that no
//! single symbol enables together. The mutant makes the definition's guard false if two symbols
//! that those regions require are both enabled.

use super::directive::BranchDirective;
use super::{LineEdit, MutantCandidate, MutantEffect, encode_must_hold};
use crate::base::path::SourceKind;
use crate::base::{Condition, FileId, Location, Name, Set};
use crate::c::ItemKind;
use crate::logic::Bit;
use crate::model::{Model, Stance};
use crate::sample::ConfigSpace;

/// Returns mutants of the global definitions that `file` references.
pub(crate) fn find_candidates(
    space: &ConfigSpace,
    model: &mut Model,
    file: FileId,
) -> Vec<MutantCandidate> {
    let project = space.project;
    let mut candidates = Vec::new();
    if !SourceKind::C.matches(&project.path(file)) {
        return candidates;
    }
    let code = project.analyze_file(file);
    let file_presence = project.compute_compile_condition(file, space.architecture);
    let mut visited = Set::default();
    let items = (0..code.source.items.len())
        .filter(|&item| code.source.items[item].kind != ItemKind::Macro);
    for reference in items.flat_map(|item| &code.source.body(item).uses) {
        let mut definitions = project
            .index()
            .find_entries(reference.name)
            .filter(|(_, entry)| entry.kind == ItemKind::Global);
        let Some((definition_file, definition)) = definitions.next() else { continue };
        if definitions.next().is_some() {
            continue;
        }
        let branch_tree = project.get_cached_branches(definition_file);
        let line = code.source.get_token_line(reference.token_index);
        let guard_index = branch_tree.find_branch_at_line(definition.line);
        let guard = guard_index.map(|index| &branch_tree.branches[index]);
        let shares_guard = definition_file == file
            && guard.is_none_or(|branch| branch.line < line && line < branch.end_line);
        if shares_guard
            || !visited.insert((
                definition_file,
                guard_index,
                code.branch_tree.find_branch_at_line(line),
            ))
        {
            continue;
        }
        let definition_presence = project
            .compute_compile_condition(definition_file, space.architecture)
            .and(&branch_tree.get_branch_condition(guard_index));
        let joint_presence = file_presence
            .and(&code.get_token_condition(reference.token_index))
            .and(&definition_presence);
        let Some([first, second]) = find_interacting_pair(model, &joint_presence) else { continue };
        let prefix = space.spec.profile.prefix;
        let format_enabled =
            |name: Name| format!("(defined({prefix}{name}) || defined({prefix}{name}_MODULE))");
        let not_both = format!("!({} && {})", format_enabled(first), format_enabled(second));
        let path = project.path(definition_file);
        let edits = match guard {
            // A definition that only the Makefile guards gets an `#if` around the whole file.
            None => vec![
                LineEdit { lines: 1..1, replacement: format!("#if {not_both}\n") },
                LineEdit { lines: u32::MAX..u32::MAX, replacement: "#endif\n".into() },
            ],
            Some(branch) => {
                let content = project.tree.read(&path).unwrap_or_default();
                let Some(directive) = BranchDirective::parse(&content, branch) else { continue };
                let expression = format!("({}) && {not_both}", directive.expression);
                vec![directive.replace_expression(&expression)]
            }
        };
        let identifier = code.source.get_token_text(reference.token_index);
        let reference_location = Location { path: project.path(file), line };
        candidates.push(MutantCandidate {
            location: Location { path, line: guard.map_or(1, |branch| branch.line) },
            description: format!(
                "with {first} and {second}, remove the definition of {identifier} \
                 that is used at {reference_location}"
            ),
            edits,
            effect: Some(MutantEffect::Code(joint_presence)),
        });
    }
    candidates
}

/// Returns two independent symbols that `condition` requires, unless a single symbol implies it.
fn find_interacting_pair(model: &mut Model, condition: &Condition) -> Option<[Name; 2]> {
    let condition_bit = encode_must_hold(model, condition);
    let mut required = Vec::from_iter(
        condition.collect_symbols().into_iter().map(|name| (name, model.level_of(name).on)),
    );
    required.retain(|&(_, enabled)| implies_nonvacuously(model, condition_bit, enabled));
    let pair = find_independent_pair(model, &required)?;
    let spec = model.spec;
    for id in spec.list_boolean_symbols() {
        let is_yes = model.level(id).yes;
        if implies_nonvacuously(model, is_yes, condition_bit) {
            return None;
        }
    }
    Some(pair)
}

/// Returns the first two of `symbols` of which neither implies the other.
fn find_independent_pair(model: &mut Model, symbols: &[(Name, Bit)]) -> Option<[Name; 2]> {
    for &(first, first_bit) in symbols {
        for &(second, second_bit) in symbols {
            if !implies_nonvacuously(model, first_bit, second_bit)
                && !implies_nonvacuously(model, second_bit, first_bit)
            {
                return Some([first, second]);
            }
        }
    }
    None
}

/// Returns whether `premise` implies `conclusion` and is satisfiable.
fn implies_nonvacuously(model: &mut Model, premise: Bit, conclusion: Bit) -> bool {
    !model.is_possible(&[premise, !conclusion], Stance::Ordinary)
        && model.is_possible(&[premise], Stance::Ordinary)
}
