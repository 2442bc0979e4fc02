//! The nom parsers for the tokens of one logical line.

use super::tokens::{KconfigToken, LineLexer};
use crate::base::{Location, MAX_NESTING, Name, Relation};
use crate::kconfig::ast::*;
use crate::kconfig::grammar::Grammar;
use nom::branch::alt;
use nom::combinator::{cut, opt};
use nom::error::{ErrorKind, ParseError};
use nom::sequence::{preceded, terminated};
use nom::{Finish, IResult, Parser};
use std::borrow::Cow;

pub(crate) enum ParsedLine {
    Blank,
    Help,
    Entry { kind: EntryKind, name: Name, condition: Option<Expr>, is_menuconfig: bool },
    Attribute(AttributeLine),
    Statement(KconfigStatement),
}

#[derive(Default)]
pub(crate) struct AttributeLine {
    /// The type that `bool "prompt"` or `def_bool` declares.
    pub(crate) declared_type: Option<Type>,
    pub(crate) attribute: Option<Attribute>,
    pub(crate) condition: Option<Expr>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum LineError<'a> {
    /// The first word is no keyword of the grammar.
    UnknownKeyword(&'a str),
    /// The text from the unexpected token on.
    UnexpectedToken(&'a str),
    /// The line is valid if a macro expands to nothing.
    DependsOnMacro,
    /// The first word is a keyword that only this tree's configurator has.
    UnsupportedKeyword(&'a str),
    NestingTooDeep,
}

impl<'a> ParseError<TokenCursor<'a>> for LineError<'a> {
    fn from_error_kind(input: TokenCursor<'a>, _: ErrorKind) -> Self {
        input.create_error()
    }

    fn append(_: TokenCursor<'a>, _: ErrorKind, other: Self) -> Self {
        other
    }
}

type LineResult<'a, T> = IResult<TokenCursor<'a>, T, LineError<'a>>;

/// The input of the parsers: the current token, and the lexer for those that follow.
#[derive(Clone)]
struct TokenCursor<'a> {
    lexer: LineLexer<'a>,
    token: KconfigToken<'a>,
    /// The text from `token` on.
    remaining: &'a str,
    follows_macro: bool,
}

impl<'a> TokenCursor<'a> {
    /// A cursor before the first token of `text`.
    fn new(text: &'a str, grammar: &'a Grammar) -> Self {
        let lexer = LineLexer { rest: text, grammar };
        TokenCursor { lexer, token: KconfigToken::End, remaining: text, follows_macro: false }
    }

    fn advance(mut self) -> Self {
        self.follows_macro = matches!(self.token, KconfigToken::MacroWord(_));
        self.remaining = self.lexer.rest;
        self.token = self.lexer.read_token();
        self
    }

    fn create_error(&self) -> LineError<'a> {
        match self.token {
            KconfigToken::MacroWord(_) => LineError::DependsOnMacro,
            KconfigToken::Word(_)
            | KconfigToken::Quoted { .. }
            | KconfigToken::Open
            | KconfigToken::Not
                if self.follows_macro =>
            {
                LineError::DependsOnMacro
            }
            KconfigToken::End => LineError::UnexpectedToken(""),
            _ => LineError::UnexpectedToken(self.remaining),
        }
    }

    fn fail<T>(&self) -> LineResult<'a, T> {
        Err(nom::Err::Error(self.create_error()))
    }
}

pub(crate) fn parse_line<'a>(
    text: &'a str,
    location: Location,
    grammar: &'a Grammar,
) -> Result<ParsedLine, LineError<'a>> {
    let mut input = TokenCursor::new(text, grammar);
    input.token = input.lexer.read_first_token();
    let (rest, line) = match input.token {
        KconfigToken::End => return Ok(ParsedLine::Blank),
        KconfigToken::Word(keyword) if grammar.has_keyword(keyword) => {
            parse_statement(input.advance(), keyword, location).finish()?
        }
        KconfigToken::Word(name) | KconfigToken::MacroWord(name) => {
            if let Some((operator, value)) = split_assignment(input.lexer.rest)
                && !grammar.lacks_macros
            {
                return Ok(ParsedLine::Statement(KconfigStatement::Assign {
                    location,
                    name: name.into(),
                    operator,
                    value,
                }));
            }
            if input.token == KconfigToken::Word(name) {
                return Err(LineError::UnknownKeyword(name));
            }
            (input.advance(), ParsedLine::Statement(KconfigStatement::Call(location, name.into())))
        }
        _ => return Err(input.create_error()),
    };
    if rest.token == KconfigToken::End { Ok(line) } else { Err(rest.create_error()) }
}

/// Parses `text` as one expression of any dialect.
pub(crate) fn parse_expression(text: &str) -> Option<Expr> {
    let grammar = Grammar::default();
    let (rest, expression) =
        parse_disjunction(TokenCursor::new(text, &grammar).advance(), 0).ok()?;
    rest.remaining.trim().is_empty().then_some(expression)
}

fn split_assignment(text: &str) -> Option<(AssignmentOperator, String)> {
    let operators = [
        (":=", AssignmentOperator::Simple),
        ("+=", AssignmentOperator::Append),
        ("=", AssignmentOperator::Recursive),
    ];
    operators.into_iter().find_map(|(spelling, operator)| {
        let value = text.trim_start().strip_prefix(spelling)?;
        Some((operator, value.trim_start().trim_end_matches('\r').to_owned()))
    })
}

/// The kind of entry that `keyword` starts.
pub(crate) fn get_entry_kind(keyword: &str) -> Option<EntryKind> {
    Some(match keyword {
        "config" | "menuconfig" | "configdefault" => EntryKind::Config,
        "choice" => EntryKind::Choice,
        "menu" => EntryKind::Menu,
        "comment" => EntryKind::Comment,
        "if" => EntryKind::If,
        _ => return None,
    })
}

/// The kind of block that `keyword` ends.
pub(crate) fn get_ended_kind(keyword: &str) -> Option<EntryKind> {
    Some(match keyword {
        "endif" => EntryKind::If,
        "endmenu" => EntryKind::Menu,
        "endchoice" => EntryKind::Choice,
        _ => return None,
    })
}

fn get_declared_type(keyword: &str) -> Option<Type> {
    Some(match keyword.strip_prefix("def_").unwrap_or(keyword) {
        "bool" | "boolean" => Type::Bool,
        "tristate" => Type::Tristate,
        "int" => Type::Int,
        "hex" => Type::Hex,
        "string" => Type::String,
        _ => return None,
    })
}

fn match_token<'a>(expected: KconfigToken<'a>) -> impl Fn(TokenCursor<'a>) -> LineResult<'a, ()> {
    move |input| if input.token == expected { Ok((input.advance(), ())) } else { input.fail() }
}

fn parse_statement<'a>(
    input: TokenCursor<'a>,
    keyword: &'a str,
    location: Location,
) -> LineResult<'a, ParsedLine> {
    if let Some(kind) = get_entry_kind(keyword) {
        return parse_entry(input, kind, keyword == "menuconfig");
    }
    if let Some(kind) = get_ended_kind(keyword) {
        return Ok((input, ParsedLine::Statement(KconfigStatement::End(kind, location))));
    }
    match keyword {
        "help" | "---help---" => Ok((input, ParsedLine::Help)),
        "mainmenu" => parse_prompt
            .map(|title| ParsedLine::Statement(KconfigStatement::MainMenu(location, title.into())))
            .parse(input),
        "source" | "rsource" | "osource" | "orsource" | "gsource" | "grsource" => {
            let requires_quotes = input.lexer.grammar.requires_quoted_paths;
            let (input, path) = parse_text(input, requires_quotes)?;
            let source = KconfigStatement::Source {
                location,
                path: path.into(),
                is_relative: keyword.ends_with("rsource"),
                is_optional: keyword.starts_with(['o', 'g']),
            };
            Ok((input, ParsedLine::Statement(source)))
        }
        _ => {
            parse_attribute(input, keyword).map(|(rest, line)| (rest, ParsedLine::Attribute(line)))
        }
    }
}

fn parse_entry(
    input: TokenCursor<'_>,
    kind: EntryKind,
    is_menuconfig: bool,
) -> LineResult<'_, ParsedLine> {
    let grammar = input.lexer.grammar;
    let mut condition = None;
    let (input, name) = match kind {
        EntryKind::Config => parse_word(input)?,
        EntryKind::Menu | EntryKind::Comment => parse_prompt(input)?,
        EntryKind::Choice if grammar.lacks_named_choices => (input, Cow::default()),
        EntryKind::Choice if input.token == KconfigToken::End => (input, Cow::default()),
        EntryKind::Choice if grammar.is_conf => parse_word(input)?,
        EntryKind::Choice => parse_text(input, false)?,
        EntryKind::If => {
            let (input, expression) = parse_disjunction(input, 0)?;
            condition = Some(expression);
            (input, Cow::default())
        }
    };
    Ok((input, ParsedLine::Entry { kind, name: Name::from(&name), condition, is_menuconfig }))
}

fn parse_attribute<'a>(input: TokenCursor<'a>, keyword: &'a str) -> LineResult<'a, AttributeLine> {
    let grammar = input.lexer.grammar;
    let declared_type = get_declared_type(keyword);
    let unconditional =
        |attribute: Option<Attribute>| AttributeLine { declared_type, attribute, condition: None };
    let expression = |input: TokenCursor<'a>| parse_disjunction(input, 0);
    let (input, attribute) = match keyword {
        "depends" | "requires" => {
            let (input, on) = opt(match_token(KconfigToken::Word("on"))).parse(input)?;
            if on.is_none() && grammar.requires_on {
                return input.fail();
            }
            let (input, attribute) = expression.map(Attribute::Depends).parse(input)?;
            if grammar.lacks_conditional_dependencies {
                return Ok((input, unconditional(Some(attribute))));
            }
            (input, attribute)
        }
        "select" | "enable" => parse_symbol.map(Attribute::Select).parse(input)?,
        "imply" => parse_symbol.map(Attribute::Imply).parse(input)?,
        "range" => {
            (parse_term, parse_term).map(|(low, high)| Attribute::Range(low, high)).parse(input)?
        }
        "visible" => {
            let (input, condition) = parse_condition(input)?;
            let condition = condition.unwrap_or(Expr::Term(Term::Level(Tristate::Yes)));
            return Ok((input, unconditional(Some(Attribute::VisibleIf(condition)))));
        }
        "modules" => return Ok((input, unconditional(Some(Attribute::Modules)))),
        "optional" => return Ok((input, unconditional(Some(Attribute::Optional)))),
        "transitional" => return Ok((input, unconditional(Some(Attribute::Transitional)))),
        "option" => return parse_options.map(unconditional).parse(input),
        "default" => expression.map(Attribute::Default).parse(input)?,
        _ if declared_type.is_none() && keyword != "prompt" => {
            return Err(nom::Err::Failure(LineError::UnsupportedKeyword(keyword)));
        }
        _ if keyword.starts_with("def_") => expression.map(Attribute::Default).parse(input)?,
        _ if declared_type.is_some() && input.token == KconfigToken::End => {
            return Ok((input, unconditional(None)));
        }
        _ => parse_prompt.map(|_| Attribute::Prompt).parse(input)?,
    };
    let (input, condition) = parse_condition(input)?;
    Ok((input, AttributeLine { declared_type, attribute: Some(attribute), condition }))
}

/// Parses the arguments of `option`, and returns the last one that has an effect.
fn parse_options<'a>(mut input: TokenCursor<'a>) -> LineResult<'a, Option<Attribute>> {
    let grammar = input.lexer.grammar;
    let mut attribute = None;
    while let KconfigToken::Word(name) = input.token {
        if grammar.rejects_unknown_options
            && !matches!(name, "modules" | "defconfig_list" | "allnoconfig_y")
        {
            break;
        }
        let value = cut(|input: TokenCursor<'a>| parse_text(input, false));
        let mut assignment =
            opt(preceded(match_token(KconfigToken::Relation(Relation::Equal)), value));
        let (rest, argument) = assignment.parse(input.advance())?;
        input = rest;
        match (name, argument) {
            ("env", Some(variable)) if !grammar.ignores_option_env => {
                attribute = Some(Attribute::Environment(Name::from(&variable)));
            }
            ("modules", _) => attribute = Some(Attribute::Modules),
            ("defconfig_list", _) => attribute = Some(Attribute::Unwritten),
            _ => {}
        }
    }
    Ok((input, attribute))
}

fn parse_condition<'a>(input: TokenCursor<'a>) -> LineResult<'a, Option<Expr>> {
    let expression = cut(|input: TokenCursor<'a>| parse_disjunction(input, 0));
    opt(preceded(match_token(KconfigToken::Word("if")), expression)).parse(input)
}

fn parse_disjunction<'a>(input: TokenCursor<'a>, depth: usize) -> LineResult<'a, Expr> {
    parse_chain(input, KconfigToken::Or, Expr::Or, |input| {
        parse_chain(input, KconfigToken::And, Expr::And, |input| parse_operand(input, depth))
    })
}

fn parse_chain<'a>(
    input: TokenCursor<'a>,
    operator: KconfigToken<'a>,
    join: fn(Vec<Expr>) -> Expr,
    parse_part: impl Fn(TokenCursor<'a>) -> LineResult<'a, Expr>,
) -> LineResult<'a, Expr> {
    let (mut input, first) = parse_part(input)?;
    if input.token != operator {
        return Ok((input, first));
    }
    let mut operands = vec![first];
    while input.token == operator {
        let (rest, operand) = parse_part(input.advance())?;
        operands.push(operand);
        input = rest;
    }
    Ok((input, join(operands)))
}

fn parse_operand<'a>(input: TokenCursor<'a>, depth: usize) -> LineResult<'a, Expr> {
    if depth > MAX_NESTING {
        return Err(nom::Err::Failure(LineError::NestingTooDeep));
    }
    match input.token {
        KconfigToken::Not => {
            let (input, inner) = parse_operand(input.advance(), depth + 1)?;
            Ok((input, Expr::Not(Box::new(inner))))
        }
        KconfigToken::Open => {
            let inner = |input: TokenCursor<'a>| parse_disjunction(input, depth + 1);
            crate::base::ensure_stack(|| {
                terminated(inner, match_token(KconfigToken::Close)).parse(input.advance())
            })
        }
        _ => parse_comparison(input),
    }
}

fn parse_comparison(input: TokenCursor<'_>) -> LineResult<'_, Expr> {
    let (input, (left, comparison)) =
        (parse_term, opt((parse_relation, cut(parse_term)))).parse(input)?;
    let expression = match comparison {
        Some((relation, right)) => Expr::Compare(left, relation, right),
        None => Expr::Term(left),
    };
    Ok((input, expression))
}

fn parse_relation(input: TokenCursor<'_>) -> LineResult<'_, Relation> {
    let KconfigToken::Relation(relation) = input.token else { return input.fail() };
    Ok((input.advance(), relation))
}

/// Parses the target of `select` or `imply`, which `conf` does not accept in quotes.
fn parse_symbol(input: TokenCursor<'_>) -> LineResult<'_, Term> {
    if input.lexer.grammar.is_conf && matches!(input.token, KconfigToken::Quoted { .. }) {
        return input.fail();
    }
    parse_term(input)
}

fn parse_term(input: TokenCursor<'_>) -> LineResult<'_, Term> {
    let term = match &input.token {
        KconfigToken::Word(word) if !input.lexer.grammar.is_reserved(word) => {
            Term::new(word, false)
        }
        KconfigToken::MacroWord(word) => Term::Macro { text: Name::from(word), is_quoted: false },
        KconfigToken::Quoted { text, has_macro: false } => Term::new(text, true),
        KconfigToken::Quoted { text, .. } => {
            Term::Macro { text: Name::from(text), is_quoted: true }
        }
        _ => return input.fail(),
    };
    Ok((input.advance(), term))
}

fn parse_prompt(input: TokenCursor<'_>) -> LineResult<'_, Cow<'_, str>> {
    let requires_quotes = input.lexer.grammar.requires_quoted_prompts;
    parse_text(input, requires_quotes)
}

fn parse_text(input: TokenCursor<'_>, requires_quotes: bool) -> LineResult<'_, Cow<'_, str>> {
    if requires_quotes { parse_quoted(input) } else { alt((parse_quoted, parse_word)).parse(input) }
}

fn parse_quoted(mut input: TokenCursor<'_>) -> LineResult<'_, Cow<'_, str>> {
    let KconfigToken::Quoted { text, .. } = &mut input.token else { return input.fail() };
    let text = std::mem::take(text);
    Ok((input.advance(), text))
}

fn parse_word(input: TokenCursor<'_>) -> LineResult<'_, Cow<'_, str>> {
    match input.token {
        KconfigToken::Word(word) | KconfigToken::MacroWord(word)
            if !input.lexer.grammar.is_reserved(word) =>
        {
            Ok((input.advance(), Cow::Borrowed(word)))
        }
        _ => input.fail(),
    }
}
