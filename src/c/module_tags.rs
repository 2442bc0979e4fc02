//! Reads the macro calls from which modpost decides whether a module may use a symbol.

use super::ParsedFile;
use super::item::{Item, ItemKind};
use super::lexer::{LITERAL, Namespace, TokenKey, TokenSlice, Tokens, compute_token_key, is};
use crate::base::Name;
use bstr::ByteSlice;

/// The licenses that `include/linux/license.h` accepts for GPL-only symbols.
pub(crate) const GPL_COMPATIBLE_LICENSES: [&str; 6] =
    ["GPL", "GPL v2", "GPL and additional rights", "Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL"];

/// The key, in [`Namespace::ModuleTag`], of each license that is not compatible with the GPL.
pub(crate) const PROPRIETARY_LICENSE: TokenKey = compute_token_key("MODULE_LICENSE");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExportRestriction {
    GplOnly,
    /// A module must import this namespace.
    Namespace(Name),
    /// Only the modules that match one of these comma-separated patterns may use the symbol.
    Modules(Name),
}

/// Returns whether one of the comma-separated `patterns` matches `module_name`. A pattern may end
/// in `*`. Kbuild does not distinguish `-` from `_` in the name of a module.
pub(crate) fn matches_module(patterns: &str, module_name: &str) -> bool {
    let module_name = module_name.replace('-', "_");
    patterns.replace('-', "_").split(',').any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => module_name.starts_with(prefix),
        None => module_name == pattern,
    })
}

/// Returns the text of `code` if it is one identifier or one string.
fn read_word_or_string<'t>(code: TokenSlice, text: &'t [u8]) -> Option<&'t str> {
    if code.end != code.start + 1 {
        return None;
    }
    let token = code.all[code.start];
    if token.word == LITERAL {
        text[token.at as usize + 1..].split_str("\"").next()?.to_str().ok()
    } else {
        code.bare_name().map(|_| token.spelling(text))
    }
}

fn find_default_namespace<'t>(tokens: &Tokens, text: &'t [u8]) -> Option<&'t str> {
    let mut lines = tokens.macros.iter().map(|range| TokenSlice::new(&tokens.all, range));
    let line = lines.find(|line| is!(line.word(line.start), "DEFAULT_SYMBOL_NAMESPACE"))?;
    read_word_or_string(line.part(line.start + 1, line.end), text)
}

/// Returns the restriction of `export` other than its license.
fn find_restriction(tokens: &Tokens, text: &[u8], export: &Item) -> Option<ExportRestriction> {
    let code = TokenSlice::new(&tokens.all, &tokens.code);
    let callee = export.heading.start as usize;
    let read_operand =
        || read_word_or_string(code.inside(callee + 1).split_at_commas().nth(1)?, text);
    match code.word(callee) {
        word if is!(word, "EXPORT_SYMBOL" | "EXPORT_SYMBOL_GPL") => {
            Some(ExportRestriction::Namespace(find_default_namespace(tokens, text)?.into()))
        }
        word if is!(word, "EXPORT_SYMBOL_NS" | "EXPORT_SYMBOL_NS_GPL") => {
            Some(ExportRestriction::Namespace(read_operand()?.into()))
        }
        word if is!(word, "EXPORT_SYMBOL_FOR_MODULES" | "EXPORT_SYMBOL_GPL_FOR_MODULES") => {
            Some(ExportRestriction::Modules(read_operand()?.into()))
        }
        _ => None,
    }
}

/// Returns the items of [`Namespace::RestrictedExport`] and [`Namespace::ModuleTag`] for `items`.
pub(super) fn list_module_items(tokens: &Tokens, text: &[u8], items: &[Item]) -> Vec<Item> {
    let default_namespace = std::cell::LazyCell::new(|| find_default_namespace(tokens, text));
    let find_name = |item: &Item| {
        let read_argument =
            || read_word_or_string(TokenSlice::new(&tokens.all, &item.arguments), text);
        match item.kind {
            ItemKind::Export => {
                let macro_name = tokens.all[item.heading.start as usize].word;
                let is_plain = is!(macro_name, "EXPORT_SYMBOL" | "EXPORT_SYMBOL_GPL")
                    && default_namespace.is_none();
                (!is_plain).then(|| Namespace::RestrictedExport.qualify(item.name))
            }
            ItemKind::Invocation if is!(item.name, "MODULE_IMPORT_NS") => {
                Some(Namespace::ModuleTag.qualify(compute_token_key(read_argument()?)))
            }
            ItemKind::Invocation if item.name == PROPRIETARY_LICENSE => {
                let is_string = tokens.all.get(item.arguments.start as usize)?.word == LITERAL;
                let is_proprietary =
                    is_string && !GPL_COMPATIBLE_LICENSES.contains(&read_argument()?);
                is_proprietary.then(|| Namespace::ModuleTag.qualify(PROPRIETARY_LICENSE))
            }
            _ => None,
        }
    };
    let create_item = |item: &Item| {
        Some(Item { name: find_name(item)?, kind: ItemKind::Unknown, ..item.clone() })
    };
    items.iter().filter_map(create_item).collect()
}

impl ParsedFile {
    /// Returns the restrictions of the export `item`.
    pub(crate) fn list_export_restrictions(&self, item: usize) -> Vec<ExportRestriction> {
        let export = &self.items[item];
        let mut restrictions = Vec::from_iter(find_restriction(&self.tokens, &self.text, export));
        if self.get_token_text(export.heading.start).contains("_GPL") {
            restrictions.push(ExportRestriction::GplOnly);
        }
        restrictions
    }
}
