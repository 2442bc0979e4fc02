//! Finds a Makefile's references to symbols by a textual search.

use crate::base::{Name, is_word_byte};
use regex::Regex;
use std::sync::LazyLock;

/// Matches `list-$(NAME) +=` and `ifeq ($(NAME),y)`.
static SWITCH_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let list = r"^[^=#:\t]*-\$[({]([A-Z0-9_]+)[)}][ \t]*[+:]?=";
    let comparison = r"^[a-z ]*ifn?eq *\(\$[({]([A-Z0-9_]+)[)}], *[ym]\)";
    Regex::new(&format!("{list}|{comparison}")).expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug)]
pub(crate) struct SymbolReference {
    /// The symbol's name, without the prefix.
    pub(crate) name: Name,
    pub(crate) line: u32,
    /// Whether the Makefile assigns the variable, which then need not be a symbol.
    pub(crate) is_assigned: bool,
}

pub(crate) fn find_symbol_references(text: &str, prefix: &str) -> Vec<SymbolReference> {
    let mut references = Vec::new();
    for (text, line) in text.lines().zip(1..) {
        let code = text.split('#').next().unwrap_or(text);
        for (offset, _) in code.match_indices(prefix) {
            let before = code[..offset].trim();
            let rest = &code[offset + prefix.len()..];
            let (name, after) =
                rest.split_at(rest.bytes().take_while(|&byte| is_word_byte(byte)).count());
            let is_read = before.ends_with("$(")
                || before.ends_with("${")
                || before.ends_with("ifdef")
                || before.ends_with("ifndef");
            let is_assigned = ["", "export", "override"].contains(&before)
                && after.trim_start_matches([' ', '\t', ':', '?', '+']).starts_with('=');
            if (is_read || is_assigned) && !name.is_empty() && !after.starts_with('$') {
                references.push(SymbolReference { name: name.into(), line, is_assigned });
            }
        }
    }
    references
}

/// Returns the variables that `text` uses like a symbol, as in `obj-$(NAME)`, and whose names lack
/// `prefix`. Each comes with its line number.
pub(crate) fn find_switch_variables(text: &str, prefix: &str) -> Vec<(Name, u32)> {
    let mut variables = Vec::new();
    for (text, line) in text.lines().zip(1..) {
        let code = text.split('#').next().unwrap_or(text);
        // A variable that enables compiler flags is often meant for make's command line.
        if code.contains('$')
            && !code.contains("flags-$")
            && !code.contains(prefix)
            && let Some(captures) = SWITCH_PATTERN.captures(code)
        {
            let (_, [name]) = captures.extract();
            variables.push((name.into(), line));
        }
    }
    variables
}

/// Returns whether the Makefile or script `text` assigns, exports or binds the variable `name`.
pub(crate) fn may_assign_variable(text: &str, name: &str) -> bool {
    let is_definition = |code: &str, offset: usize| {
        let before = &code[..offset];
        let after = &code[offset + name.len()..];
        let is_whole_word = !before.bytes().next_back().is_some_and(is_word_byte)
            && !after.bytes().next().is_some_and(is_word_byte);
        let is_assigned =
            after.trim_start_matches([' ', '\t', ':', '?', '+', '!']).starts_with('=');
        let keywords = ["define", "export", "foreach"];
        is_whole_word
            && (is_assigned || keywords.iter().any(|keyword| before.trim_end().ends_with(keyword)))
    };
    text.lines().any(|line| {
        let code = line.split('#').next().unwrap_or(line);
        code.match_indices(name).any(|(offset, _)| is_definition(code, offset))
    })
}
