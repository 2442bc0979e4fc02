//! Textual evidence that code distinguishes `y` from `m` on purpose.

use super::Project;
use crate::base::{FileId, Name, Set, split_words};
use crate::cpp::DirectiveKind;
use crate::cpp::expr::Expr;
use std::ops::RangeInclusive;

/// The number of lines around a test in which a comment may explain it.
const COMMENT_DISTANCE: u32 = 4;

/// A directive that is true for `symbol=y` as if the symbol were a bool.
pub(crate) struct BuiltinTest {
    pub(crate) symbol: Name,
    pub(crate) line: u32,
}

impl Project {
    /// Returns the tests of `file` that use `#ifdef`, `defined` or the macro's value on a tristate
    /// symbol, and that do not involve `MODULE`.
    pub(crate) fn list_builtin_tests(&self, file: FileId) -> Vec<BuiltinTest> {
        let mut tests = Vec::new();
        for directive in &self.scans[file].directives {
            let (DirectiveKind::If(Some(test)) | DirectiveKind::Elif(Some(test))) = &directive.kind
            else {
                continue;
            };
            let mut macros = Vec::new();
            collect_plain_macros(test, &mut macros);
            if macros.iter().any(|name| *name == "MODULE") {
                continue;
            }
            for name in crate::base::deduplicate(macros) {
                if let Some(symbol) = name.strip_prefix(self.tree.dialect.prefix).map(Name::from)
                    && self
                        .kconfig
                        .definitions()
                        .get(&symbol)
                        .is_some_and(|definition| definition.is_tristate)
                {
                    tests.push(BuiltinTest { symbol, line: directive.line });
                }
            }
        }
        tests
    }

    /// Returns whether `file` passes `symbol` to one of the macros `predicates`.
    pub(crate) fn has_predicate_call(
        &self,
        file: FileId,
        symbol: Name,
        predicates: &[&str],
    ) -> bool {
        let text = self.tree.read_text(&self.path(file)).unwrap_or_default();
        let prefix = self.tree.dialect.prefix;
        predicates.iter().any(|predicate| text.contains(&format!("{predicate}({prefix}{symbol})")))
    }

    /// Returns whether a comment near `line` of `file` mentions built-in or modular code.
    pub(crate) fn has_linkage_comment(&self, file: FileId, line: u32) -> bool {
        let lines = line.saturating_sub(COMMENT_DISTANCE)..=line + COMMENT_DISTANCE;
        self.read_lines(file, lines).iter().any(|text| {
            let is_comment =
                text.contains("/*") || text.contains("//") || text.trim_start().starts_with('*');
            let text = text.to_lowercase();
            let terms = ["built-in", "builtin", "built in", "as a module", "as module", "modular"];
            is_comment && terms.iter().any(|term| text.contains(term))
        })
    }

    /// Returns whether `lines` of `file` name a function or variable that one of `sources` defines
    /// without `static`.
    pub(crate) fn names_definition_of(
        &self,
        file: FileId,
        lines: RangeInclusive<u32>,
        sources: &[FileId],
    ) -> bool {
        let block = self.read_lines(file, lines).join("\n");
        let words: Set<&str> = split_words(&block).collect();
        sources.iter().any(|&source| {
            let text = self.tree.read_text(&self.path(source)).unwrap_or_default();
            text.lines().filter_map(parse_global_name).any(|name| words.contains(name))
        })
    }

    fn read_lines(&self, file: FileId, lines: RangeInclusive<u32>) -> Vec<String> {
        let text = self.tree.read_text(&self.path(file)).unwrap_or_default();
        let selected = text.lines().zip(1..).filter(|(_, number)| lines.contains(number));
        selected.map(|(line, _)| line.to_owned()).collect()
    }
}

/// Appends the macros that `test` uses other than through `IS_ENABLED` and the related macros.
fn collect_plain_macros(test: &Expr, macros: &mut Vec<Name>) {
    match test {
        Expr::Macro(name) | Expr::Defined(name) => macros.push(*name),
        Expr::Not(operand) => collect_plain_macros(operand, macros),
        Expr::Chain(first, operations) => {
            collect_plain_macros(first, macros);
            for (_, operand) in operations {
                collect_plain_macros(operand, macros);
            }
        }
        Expr::Number(_) | Expr::Is(..) | Expr::Opaque | Expr::Conditional(_) => {}
    }
}

/// Returns the name that `line` exports, or defines at file scope without `static`.
fn parse_global_name(line: &str) -> Option<&str> {
    if line.starts_with("EXPORT_") {
        return split_words(line).nth(1);
    }
    if !line.starts_with(|first: char| first.is_ascii_lowercase())
        || line.starts_with("static")
        || line.starts_with("extern")
    {
        return None;
    }
    let (declarator, _) = line.split_once(['(', '=', '[', ';'])?;
    split_words(declarator).skip(1).last()
}
