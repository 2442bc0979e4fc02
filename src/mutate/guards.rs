//! Mutants of the `#if` directives that test symbols.

use super::MutantCandidate;
use super::directive::BranchDirective;
use crate::base::{
    Condition, FileId, Location, Name, SymbolId, deduplicate, is_word_byte, split_words,
};
use crate::sample::ConfigSpace;

/// Returns mutants that negate an `#if` in `file`, make it true, or replace one of its symbols.
pub(crate) fn find_candidates(
    space: &ConfigSpace,
    file: FileId,
    random: &mut fastrand::Rng,
) -> Vec<MutantCandidate> {
    let project = space.project;
    let spec = space.spec;
    let prefix = spec.profile.prefix;
    let path = project.path(file);
    let branches = project.arms(file).branches;
    let is_bool_or_tristate = |name: &Name| {
        spec.find_symbol(*name).and_then(|symbol| symbol.kind).is_some_and(|kind| !kind.is_scalar())
    };
    let file_symbols = deduplicate(
        branches
            .iter()
            .flat_map(|branch| branch.local_condition.collect_symbols())
            .filter(is_bool_or_tristate),
    );
    let content = project.tree.read(&path).unwrap_or_default();
    let mut candidates = Vec::new();
    for branch in branches.iter() {
        if branch.is_deliberate || branch.local_condition.collect_symbols().is_empty() {
            continue;
        }
        let Some(directive) = BranchDirective::parse(&content, branch) else { continue };
        let expression = &directive.expression;
        let mut add_candidate = |description: String, new_expression: &str| {
            candidates.push(MutantCandidate {
                location: Location { path, line: branch.line },
                description,
                edits: vec![directive.replace_expression(new_expression)],
                effect: None,
            });
        };
        add_candidate(format!("negate {expression}"), &format!("!({expression})"));
        add_candidate(format!("remove {expression}"), "1");
        let directive_symbols = deduplicate(
            split_words(expression)
                .filter_map(|word| word.strip_prefix(&*prefix))
                .map(Name::from)
                .filter(is_bool_or_tristate),
        );
        let Some(&old_symbol) = random.choice(&directive_symbols) else { continue };
        // A typical mistake confuses two symbols of one file, or adjacent symbols in Kconfig.
        let is_replacement =
            |name: &Name| !directive_symbols.contains(name) && is_bool_or_tristate(name);
        let replacements = Vec::from_iter(file_symbols.iter().copied().filter(is_replacement));
        let new_symbol = random.choice(replacements).or_else(|| {
            let start_index = spec.id(old_symbol).map_or(0, SymbolId::index);
            let following = spec.symbols.iter().skip(start_index).chain(&spec.symbols);
            following.map(|symbol| symbol.name).find(is_replacement)
        });
        if let Some(new_symbol) = new_symbol {
            let old_macro = format!("{prefix}{old_symbol}");
            let new_macro = format!("{prefix}{new_symbol}");
            add_candidate(
                format!("swap {old_symbol} for {new_symbol}"),
                &replace_identifier(expression, &old_macro, &new_macro),
            );
        }
    }
    candidates
}

fn replace_identifier(expression: &str, old_identifier: &str, new_identifier: &str) -> String {
    let mut result = String::new();
    for chunk in expression.as_bytes().chunk_by(|a, b| is_word_byte(*a) == is_word_byte(*b)) {
        let token = String::from_utf8_lossy(chunk);
        result.push_str(if token == old_identifier { new_identifier } else { &token });
    }
    result
}

/// Returns the condition under which `file` and its `mutated_content` compile different branches.
pub(crate) fn compute_difference(
    space: &ConfigSpace,
    file: FileId,
    mutated_content: &[u8],
) -> Condition {
    let project = space.project;
    let original_branches = project.arms(file).branches;
    let mutated_branches = project.parse_branches(file, mutated_content).branches;
    let mut differences = Vec::new();
    for (original, mutated) in original_branches.iter().zip(&mutated_branches) {
        let mutated_condition = &mutated.presence_condition;
        differences.push(
            original.presence_condition.if_then_else(&mutated_condition.not(), mutated_condition),
        );
    }
    project.compute_compile_condition(file, space.architecture).and(&Condition::any(&differences))
}
