//! Classifies the terms that must be numbers: the bounds and defaults of int and hex symbols.

use super::ast::{Term, Type};
use super::spec::Spec;
use crate::base::{Name, SymbolId};

pub(crate) enum NumericOperand {
    /// A valid constant, a value that is unknown, or a name that no Kconfig file defines.
    Unchecked,
    /// An int or hex symbol.
    Symbol(SymbolId),
    /// A term about which `conf` warns, with the reason as a clause of a sentence.
    Invalid { reason: String, symbol: Option<Name> },
}

impl Spec {
    /// Classifies `term` as an operand for a symbol of type `kind`, as `conf` does.
    pub(crate) fn classify_numeric_operand(&self, term: Term, kind: Type) -> NumericOperand {
        let text = match term {
            Term::Word(text) | Term::Quoted(text) => text,
            Term::Level(level) => level.as_str().into(),
            _ => return NumericOperand::Unchecked,
        };
        let symbol = term.as_symbol();
        if symbol.is_some_and(|name| self.may_be_unread(name)) {
            return NumericOperand::Unchecked;
        }
        let reason = match symbol.and_then(|name| self.id(name)) {
            Some(id) => match self.symbols[id].kind {
                _ if self.symbols[id].is_unknown => return NumericOperand::Unchecked,
                Some(Type::Int | Type::Hex) => return NumericOperand::Symbol(id),
                Some(other) => format!("{text} is a {}", other.keyword()),
                None => format!("{text} has no type"),
            },
            None if is_valid_number(&text, kind) => return NumericOperand::Unchecked,
            None if symbol.is_none() => format!("{term} is not a valid {} value", kind.keyword()),
            None if self.is_undefined(text) => return NumericOperand::Unchecked,
            None => format!("{text} is not defined on every architecture"),
        };
        NumericOperand::Invalid { reason, symbol }
    }
}

/// Follows `sym_string_valid` of `conf`.
fn is_valid_number(text: &str, kind: Type) -> bool {
    if kind == Type::Hex {
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
        return !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    }
    let digits = text.strip_prefix('-').unwrap_or(text);
    let has_leading_zero = digits.len() > 1 && digits.starts_with('0');
    !digits.is_empty() && !has_leading_zero && digits.bytes().all(|byte| byte.is_ascii_digit())
}
