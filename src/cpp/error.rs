//! The reasons for which a directive is invalid or exceeds a limit.

use crate::base::MAX_NESTING;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DirectiveError {
    EmptyExpression,
    InvalidToken,
    MissingOperand,
    MissingOperator,
    UnbalancedParentheses,
    IncompleteConditional,
    DivisionByZero,
    MissingMacroName,
    MissingFileName,
    /// In assembly, such a line is a comment.
    UnknownDirective,
    UnterminatedComment,
    ExpressionTooLong,
    ExpressionTooDeep,
}

impl DirectiveError {
    /// Whether the error is an exceeded limit, in which case the preprocessor may accept the
    /// directive.
    pub(crate) fn is_limit(self) -> bool {
        matches!(self, DirectiveError::ExpressionTooLong | DirectiveError::ExpressionTooDeep)
    }
}

impl fmt::Display for DirectiveError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use DirectiveError::*;
        let defect = match self {
            EmptyExpression => "it is empty",
            InvalidToken => "it has a token that is no integer, identifier or operator",
            MissingOperand => "an operand is missing",
            MissingOperator => "an operator is missing",
            UnbalancedParentheses => "its parentheses are unbalanced",
            IncompleteConditional => "its `?` and `:` do not match",
            DivisionByZero => "it divides by zero",
            ExpressionTooLong => "it is longer than 64 KiB",
            ExpressionTooDeep => &format!("it nests deeper than {MAX_NESTING}"),
            MissingMacroName => return f.write_str("this directive lacks a macro name"),
            MissingFileName => return f.write_str("this #include lacks \"FILE\" or <FILE>"),
            UnknownDirective => return f.write_str("unknown preprocessor directive"),
            UnterminatedComment => return f.write_str("this comment is unterminated"),
        };
        write!(f, "cannot read this condition: {defect}")
    }
}
