//! The nom parser for `#if` expressions. `grammar/if.ebnf` describes what it accepts.

use super::ast::{ConfigPredicate, Expr};
use crate::base::{MAX_NESTING, Relation, ensure_stack, find_closing_bracket};
use crate::cpp::integer::Integer;
use crate::cpp::operator::Operator;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{anychar, char, multispace0, none_of, one_of};
use nom::combinator::{all_consuming, opt, recognize, value};
use nom::error::{Error, ErrorKind};
use nom::multi::many0_count;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

/// The size limit of an expression.
pub(super) const MAX_BYTES: usize = 64 << 10;

type ParseResult<'a, T> = IResult<&'a str, T>;

pub fn parse(text: &str) -> Option<Expr> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut parser = all_consuming(terminated(|input| parse_conditional(input, 0), multispace0));
    let (_, expr) = parser.parse(text).ok()?;
    Some(expr)
}

fn parse_conditional(input: &str, depth: usize) -> ParseResult<'_, Expr> {
    let (input, test) = parse_binary(input, 0, depth)?;
    let branch = |input| parse_conditional(input, depth + 1);
    match (expect_char('?'), branch, expect_char(':'), branch).parse(input) {
        Ok((input, (_, then, _, other))) => {
            Ok((input, Expr::Conditional(Box::new([test, then, other]))))
        }
        Err(nom::Err::Error(_)) => Ok((input, test)),
        Err(failure) => Err(failure),
    }
}

/// Parses, by precedence climbing, the operators whose precedence exceeds `min_precedence`.
fn parse_binary(input: &str, min_precedence: u8, depth: usize) -> ParseResult<'_, Expr> {
    let (mut input, first) = ensure_stack(|| parse_unary(input, depth))?;
    let mut operations = Vec::new();
    while let Ok((rest, (operator, precedence))) =
        preceded(multispace0, parse_operator).parse(input)
    {
        if precedence <= min_precedence {
            break;
        }
        let (rest, right) =
            parse_binary(rest, precedence, depth + usize::from(min_precedence > 0))?;
        operations.push((operator, right));
        input = rest;
    }
    if operations.is_empty() {
        return Ok((input, first));
    }
    Ok((input, Expr::Chain(Box::new(first), operations)))
}

pub(super) fn parse_operator(input: &str) -> ParseResult<'_, (Operator, u8)> {
    use Operator::*;
    const OPERATORS: [(&str, Operator, u8); 18] = [
        ("||", Or, 1),
        ("&&", And, 2),
        ("|", BitOr, 3),
        ("^", BitXor, 4),
        ("&", BitAnd, 5),
        ("==", Compare(Relation::Equal), 6),
        ("!=", Compare(Relation::Unequal), 6),
        ("<<", ShiftLeft, 8),
        (">>", ShiftRight, 8),
        ("<=", Compare(Relation::AtMost), 7),
        (">=", Compare(Relation::AtLeast), 7),
        ("<", Compare(Relation::Less), 7),
        (">", Compare(Relation::Greater), 7),
        ("+", Add, 9),
        ("-", Subtract, 9),
        ("*", Multiply, 10),
        ("/", Divide, 10),
        ("%", Remainder, 10),
    ];
    let mut matches = OPERATORS
        .iter()
        .map(|&(text, operator, precedence)| value((operator, precedence), tag(text)).parse(input));
    matches.find(Result::is_ok).unwrap_or(Err(nom::Err::Error(Error::new(input, ErrorKind::Tag))))
}

fn parse_unary(input: &str, depth: usize) -> ParseResult<'_, Expr> {
    if depth > MAX_NESTING {
        return Err(nom::Err::Failure(Error::new(input, ErrorKind::TooLarge)));
    }
    let operand = |input| ensure_stack(|| parse_unary(input, depth + 1));
    let prefixed = (one_of("!~-+"), operand).map(|(sign, inner)| {
        let minuend: i64 = match sign {
            '!' => return Expr::Not(Box::new(inner)),
            '+' => return inner,
            '~' => -1,
            _ => 0,
        };
        Expr::Chain(Box::new(Expr::Number(minuend.into())), vec![(Operator::Subtract, inner)])
    });
    let bracketed =
        delimited(char('('), |input| parse_conditional(input, depth + 1), expect_char(')'));
    let constant = parse_character_constant
        .map(|text| Integer::parse_character(text).map_or(Expr::Opaque, Expr::Number));
    preceded(multispace0, alt((constant, parse_identifier_or_number, prefixed, bracketed)))
        .parse(input)
}

/// Reads a character constant, and returns the text between its quotes.
pub(super) fn parse_character_constant(input: &str) -> ParseResult<'_, &str> {
    let encoding = opt(alt((tag("u8"), tag("u"), tag("U"), tag("L"))));
    let content = recognize(many0_count(alt((preceded(char('\\'), anychar), none_of("'")))));
    delimited((encoding, char('\'')), content, char('\'')).parse(input)
}

fn parse_identifier_or_number(input: &str) -> ParseResult<'_, Expr> {
    let (input, name) = parse_word(input)?;
    let bracketed = || delimited(expect_char('('), parse_word, expect_char(')'));
    if name == "defined" {
        return alt((bracketed(), parse_word)).map(|name| Expr::Defined(name.into())).parse(input);
    }
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        return Ok((input, Integer::parse(name).map_or(Expr::Opaque, Expr::Number)));
    }
    if let (Some(predicate), Ok((input, symbol))) =
        (ConfigPredicate::from_macro_name(name), bracketed().parse(input))
    {
        return Ok((input, Expr::Is(predicate, symbol.into())));
    }
    let arguments = input.trim_start().strip_prefix('(');
    match arguments
        .and_then(|inside| Some(&inside[find_closing_bracket(inside, b'(', b')')? + 1..]))
    {
        Some(rest) => Ok((rest, Expr::Opaque)),
        None if ["__LINE__", "__COUNTER__"].contains(&name) => Ok((input, Expr::Opaque)),
        None => Ok((input, Expr::Macro(name.into()))),
    }
}

pub(super) fn parse_word(input: &str) -> ParseResult<'_, &str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    preceded(multispace0, take_while1(is_word)).parse(input)
}

fn expect_char<'a>(c: char) -> impl Parser<&'a str, Output = char, Error = Error<&'a str>> {
    preceded(multispace0, char(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_macro(name: &str) -> Expr {
        Expr::Macro(name.into())
    }

    fn create_chain(first: Expr, operations: Vec<(Operator, Expr)>) -> Expr {
        Expr::Chain(Box::new(first), operations)
    }

    #[test]
    fn operators_group_by_precedence() {
        let conjunction = create_chain(create_macro("B"), vec![(Operator::And, create_macro("C"))]);
        let operations = vec![(Operator::Or, conjunction), (Operator::Or, create_macro("D"))];
        assert_eq!(parse("A || B && C || D"), Some(create_chain(create_macro("A"), operations)));
    }

    #[test]
    fn identifiers_parse_to_their_node_kinds() {
        assert_eq!(parse("defined ( A )"), Some(Expr::Defined("A".into())));
        assert_eq!(parse("!defined A"), Some(Expr::Not(Box::new(Expr::Defined("A".into())))));
        assert_eq!(
            parse("IS_MODULE(CONFIG_A)"),
            Some(Expr::Is(ConfigPredicate::Module, "CONFIG_A".into()))
        );
        assert_eq!(parse("VERSION(1, (2))"), Some(Expr::Opaque));
    }

    #[test]
    fn literal_expressions_fold_to_their_values() {
        for (text, expected) in [
            ("1 + 2 * 3", Some(7)),
            ("8 - 2 - 1", Some(5)),
            ("0 ? 1 : 0x10", Some(16)),
            ("-1 < 0U", Some(0)),
            ("0 && A", Some(0)),
            ("1 && A", None),
        ] {
            let actual = parse(text).unwrap().fold_literals().map(|value| value.bits);
            assert_eq!(actual, expected, "{text}");
        }
    }
}
