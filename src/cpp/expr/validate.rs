//! Decides whether any macro expansion could make the text of an `#if` a valid expression.
//! A macro may expand to any tokens with balanced parentheses; a symbol's macro is one operand.

use super::ast::{ConfigPredicate, Expr};
use super::parser::{MAX_BYTES, parse, parse_character_constant, parse_operator, parse_word};
use crate::base::MAX_NESTING;
use crate::cpp::error::DirectiveError;
use crate::cpp::integer::IntegerLiteral;
use crate::cpp::lexer::CommentLexer;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TokenClass {
    Operand,
    /// A macro, including its arguments if it has any.
    Macro,
    UnaryOperator,
    BinaryOperator,
    /// `+` or `-`.
    Sign,
    Question,
    Colon,
    Open,
    Close,
}

/// Parses the expression of an `#if` or `#elif`. The macros of symbols start with `prefix`.
/// An expression that is valid only after macro expansion is [`Expr::Opaque`].
pub(crate) fn parse_condition(text: &str, prefix: &str) -> Result<Expr, DirectiveError> {
    if text.len() > MAX_BYTES {
        return Err(DirectiveError::ExpressionTooLong);
    }
    let tokens = tokenize(text, prefix)?;
    check_sequence(&tokens)?;
    let count = |kind: TokenClass| tokens.iter().filter(|&&token| token == kind).count();
    let nesting_tokens =
        [TokenClass::Open, TokenClass::UnaryOperator, TokenClass::Sign, TokenClass::Question];
    match parse(text) {
        Some(expr) if expr.divides_by_zero() => Err(DirectiveError::DivisionByZero),
        Some(expr) => Ok(expr),
        None if count(TokenClass::Macro) == 0
            && count(TokenClass::Question) != count(TokenClass::Colon) =>
        {
            Err(DirectiveError::IncompleteConditional)
        }
        None if 2 * nesting_tokens.map(count).iter().sum::<usize>() > MAX_NESTING => {
            Err(DirectiveError::ExpressionTooDeep)
        }
        None => Ok(Expr::Opaque),
    }
}

/// Checks that operands and operators can alternate, and that parentheses are balanced.
fn check_sequence(tokens: &[TokenClass]) -> Result<(), DirectiveError> {
    if tokens.is_empty() {
        return Err(DirectiveError::EmptyExpression);
    }
    let mut accepts_operand = true;
    let mut accepts_operator = false;
    let mut depth = 0usize;
    for &token in tokens {
        match token {
            TokenClass::Operand | TokenClass::UnaryOperator | TokenClass::Open
                if !accepts_operand =>
            {
                return Err(DirectiveError::MissingOperator);
            }
            TokenClass::BinaryOperator
            | TokenClass::Question
            | TokenClass::Colon
            | TokenClass::Close
                if !accepts_operator =>
            {
                return Err(DirectiveError::MissingOperand);
            }
            TokenClass::Open => depth += 1,
            TokenClass::Close => {
                depth = depth.checked_sub(1).ok_or(DirectiveError::UnbalancedParentheses)?
            }
            _ => {}
        }
        accepts_operand = !matches!(token, TokenClass::Operand | TokenClass::Close);
        accepts_operator =
            matches!(token, TokenClass::Operand | TokenClass::Close | TokenClass::Macro);
    }
    if !accepts_operator {
        return Err(DirectiveError::MissingOperand);
    }
    if depth > 0 {
        return Err(DirectiveError::UnbalancedParentheses);
    }
    Ok(())
}

fn tokenize(text: &str, prefix: &str) -> Result<Vec<TokenClass>, DirectiveError> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (after, token) = read_token(rest, prefix)?;
        tokens.push(token);
        rest = after.trim_start();
    }
    Ok(tokens)
}

/// Returns the text after the first token of `text`, and that token.
fn read_token<'a>(text: &'a str, prefix: &str) -> Result<(&'a str, TokenClass), DirectiveError> {
    if let Ok((rest, content)) = parse_character_constant(text) {
        if content.is_empty() {
            return Err(DirectiveError::InvalidToken);
        }
        return Ok((rest, TokenClass::Operand));
    }
    if let Ok((rest, name)) = parse_word(text) {
        return read_word(name, rest, prefix);
    }
    let token = match text.as_bytes() {
        [b'+', b'+', ..] | [b'-', b'-', ..] => return Err(DirectiveError::InvalidToken),
        [b'+' | b'-', ..] => TokenClass::Sign,
        _ if let Ok((rest, _)) = parse_operator(text) => {
            return Ok((rest, TokenClass::BinaryOperator));
        }
        [b'!' | b'~', ..] => TokenClass::UnaryOperator,
        [b',', ..] => TokenClass::BinaryOperator,
        [b'?', ..] => TokenClass::Question,
        [b':', ..] => TokenClass::Colon,
        [b'(', ..] => TokenClass::Open,
        [b')', ..] => TokenClass::Close,
        // One of gcc's assertions, or a universal character name.
        [b'#' | b'\\', ..] => TokenClass::Macro,
        _ => return Err(DirectiveError::InvalidToken),
    };
    Ok((&text[1..], token))
}

/// Reads the token that starts with the identifier or number `name`, which `rest` follows.
fn read_word<'a>(
    name: &str,
    rest: &'a str,
    prefix: &str,
) -> Result<(&'a str, TokenClass), DirectiveError> {
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        IntegerLiteral::parse(name).ok_or(DirectiveError::InvalidToken)?;
        return Ok((rest, TokenClass::Operand));
    }
    let arguments = rest.trim_start().strip_prefix('(');
    if name == "defined" {
        let (after, operand) =
            parse_word(arguments.unwrap_or(rest)).or(Err(DirectiveError::MissingMacroName))?;
        if operand.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(DirectiveError::MissingMacroName);
        }
        if arguments.is_none() {
            return Ok((after, TokenClass::Operand));
        }
        let after = after.trim_start().strip_prefix(')');
        return Ok((after.ok_or(DirectiveError::UnbalancedParentheses)?, TokenClass::Operand));
    }
    let (rest, is_operand) = match arguments {
        Some(arguments) => {
            (skip_arguments(arguments)?, ConfigPredicate::from_macro_name(name).is_some())
        }
        None => (rest, !prefix.is_empty() && name.starts_with(prefix)),
    };
    Ok((rest, if is_operand { TokenClass::Operand } else { TokenClass::Macro }))
}

/// Returns the text after the `)` that closes the argument list at the start of `arguments`.
fn skip_arguments(arguments: &str) -> Result<&str, DirectiveError> {
    let lexer = CommentLexer::new(arguments.as_bytes());
    let mut depth = 1;
    let mut offset = 0;
    while depth > 0 {
        match arguments.as_bytes().get(offset).ok_or(DirectiveError::UnbalancedParentheses)? {
            b'(' => depth += 1,
            b')' => depth -= 1,
            _ => {}
        }
        offset = lexer.find_token_end(offset).unwrap_or(offset + 1);
    }
    Ok(&arguments[offset..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_conditions_have_specific_errors() {
        for (text, expected) in [
            ("", DirectiveError::EmptyExpression),
            ("CONFIG_A &&", DirectiveError::MissingOperand),
            ("CONFIG_A CONFIG_B", DirectiveError::MissingOperator),
            ("(CONFIG_A", DirectiveError::UnbalancedParentheses),
            ("CONFIG_A ? 1", DirectiveError::IncompleteConditional),
            ("CONFIG_A / 0", DirectiveError::DivisionByZero),
            ("08", DirectiveError::InvalidToken),
        ] {
            assert_eq!(parse_condition(text, "CONFIG_"), Err(expected), "{text}");
        }
    }

    #[test]
    fn a_condition_that_needs_macro_expansion_is_opaque() {
        assert_eq!(parse_condition("CONFIG_A OTHER", "CONFIG_"), Ok(Expr::Opaque));
    }
}
