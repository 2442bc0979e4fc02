//! Classifies the keywords of C and GNU C.

use super::lexer::{TokenKey, is};

pub(super) fn is_tag(word: TokenKey) -> bool {
    is!(word, "struct" | "union" | "enum")
}

pub(super) fn is_basic_type(word: TokenKey) -> bool {
    is!(word, "void" | "char" | "short" | "int" | "long" | "unsigned" | "signed")
        || is!(word, "float" | "double" | "bool")
}

/// Includes the attributes that are commonly spelled without leading underscores.
pub(super) fn is_qualifier(word: TokenKey) -> bool {
    is!(word, "static" | "extern" | "typedef" | "const" | "volatile" | "register" | "inline")
        || is!(word, "noinline" | "asmlinkage" | "notrace" | "noinstr")
}

/// Returns whether `word` is an operator that does not evaluate its operand.
pub(super) fn is_typeof(word: TokenKey) -> bool {
    is!(word, "typeof" | "__typeof__" | "__typeof" | "sizeof" | "__alignof__" | "_Alignof")
}

/// Returns whether the operands of `word` need not be expressions.
pub(super) fn has_opaque_operands(word: TokenKey) -> bool {
    is!(word, "__attribute__" | "__builtin_offsetof" | "offsetof" | "__builtin_constant_p")
        || is!(word, "__builtin_types_compatible_p" | "_Generic" | "_Static_assert")
}

pub(super) fn is_statement_keyword(word: TokenKey) -> bool {
    is!(word, "if" | "else" | "return" | "for" | "while" | "do" | "switch" | "goto" | "case")
}
