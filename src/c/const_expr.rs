//! Translates a C expression to an `#if` expression, as far as a compiler can evaluate it. A call
//! represents the return value of its function, regardless of the arguments.

use super::ParsedFile;
use super::body::LocalKind;
use super::keywords::{has_opaque_operands, is_basic_type, is_tag, is_typeof};
use super::lexer::{NUMBER, TokenSlice, is, is_identifier};
use crate::base::ensure_stack;
use crate::cpp::expr;
use crate::cpp::expr::{ConfigPredicate, Expr};
use std::ops::Range;

/// What the parser reads as anything at all.
const ANYTHING: &str = "'??'";

/// How many assignments in a row are followed, and how many tokens back each is looked for.
const MAX_ASSIGNMENTS: usize = 2;
const MAX_DISTANCE: usize = 400;

/// A local variable has this name, followed by the index of the token that declares it.
const LOCAL_PREFIX: &str = "__coroner_local_";

/// Returns the token that declares the local variable `name` of a translated expression.
pub(crate) fn parse_local_name(name: &str) -> Option<u32> {
    name.strip_prefix(LOCAL_PREFIX)?.parse().ok()
}

impl ParsedFile {
    /// Some tokens of an item. Each error number is 1, so only its sign says anything.
    pub(crate) fn translate_expression(&self, item: usize, tokens: &Range<u32>) -> Expr {
        let mut text = String::new();
        self.render(item, TokenSlice::new(&self.tokens.all, tokens), MAX_ASSIGNMENTS, &mut text);
        expr::parse(&text).unwrap_or(Expr::Opaque)
    }

    fn render(&self, item: usize, code: TokenSlice, follows: usize, out: &mut String) {
        let (mut at, mut expects_operand) = (code.start, true);
        while at < code.end {
            let (word, mut next) = (code.word(at), code.after(at));
            if !expects_operand || is!(word, "!" | "-" | "~") {
                out.extend(
                    word.to_be_bytes()[6..]
                        .iter()
                        .filter(|&&byte| byte != 0)
                        .map(|&byte| char::from(byte)),
                );
                expects_operand = true;
            } else if !(is!(word, "(") && is_cast(code, at)) {
                let first = code.part(at, code.end).find(|word| !is!(word, "*" | "&"));
                next = code.after(first);
                while is!(code.word(next), "(" | "[" | "." | "->") {
                    next = code.after(next + usize::from(is!(code.word(next), "." | "->")));
                }
                self.render_operand(item, code.part(at, next), follows, out);
                expects_operand = false;
            }
            at = next;
        }
    }

    fn render_operand(&self, item: usize, code: TokenSlice, follows: usize, out: &mut String) {
        let (at, body) = (code.start, self.body(item));
        let (word, spelling) = (code.word(at), self.get_token_text(at as u32));
        let is_single = code.after(at) == code.end;
        let is_call =
            is_identifier(word) && is!(code.word(at + 1), "(") && code.after(at + 1) == code.end;
        let mut bracketed = |inner: TokenSlice, follows: usize, then: &str| {
            let mut text = String::new();
            ensure_stack(|| self.render(item, inner, follows, &mut text));
            *out += &if expr::parse(&text).is_some() {
                format!("(({text}){then})")
            } else {
                ANYTHING.into()
            };
        };
        let argument = || code.inside(at + 1).split_at_commas().next().unwrap_or(code.part(at, at));
        if is_single && is!(word, "(") {
            match (code.inside(at), is!(code.word(at + 1), "{")) {
                (inner, false) => bracketed(inner, follows, ""),
                (inner, true) => bracketed(find_last_statement(inner.inside(at + 1)), follows, ""),
            }
        } else if is_call
            && is!(word, "likely" | "unlikely" | "WARN_ON" | "WARN_ON_ONCE" | "WARN" | "WARN_ONCE")
        {
            bracketed(argument(), follows, "!=0");
        } else if is_call
            && is!(
                word,
                "ERR_PTR" | "PTR_ERR" | "ERR_CAST" | "PTR_ERR_OR_ZERO" | "__builtin_expect"
            )
        {
            bracketed(argument(), follows, "");
        } else if is_call && is!(word, "IS_ERR" | "IS_ERR_VALUE" | "IS_ERR_OR_NULL") {
            bracketed(argument(), follows, if is!(word, "IS_ERR_OR_NULL") { "<=0" } else { "<0" });
        } else if is_call
            && ConfigPredicate::from_macro_name(spelling).is_some()
            && argument().bare_name().is_some()
        {
            // Which option a macro is given is not followed, so it is taken to be off.
            let is_given = body.parameters.contains(&code.word(at + 2));
            *out += &if is_given {
                "0".into()
            } else {
                format!("{spelling}({})", self.get_token_text(at as u32 + 2))
            };
        } else if is_call && is!(word, "__is_defined") {
            // Any other macro comes from a compiler flag, and is taken to be undefined.
            *out += if is!(code.word(at + 2), "MODULE") { "defined(MODULE)" } else { "0" };
        } else if is_call && is!(word, "__builtin_constant_p") {
            out.push('0');
        } else if is_typeof(word) || has_opaque_operands(word) || spelling.starts_with("__builtin_")
        {
            *out += ANYTHING;
        } else if is_single && is!(word, "NULL" | "false") {
            out.push('0');
        } else if is_single && (is!(word, "true") || is_error_number(spelling)) {
            out.push('1');
        } else if (is_call || is_single)
            && (word == NUMBER || is_identifier(word))
            && body.find_local(word, at as u32).is_none()
            && !body.parameters.contains(&word)
        {
            *out += spelling;
        } else if let Some(value) = self.find_assigned_value(item, code).filter(|_| follows > 0) {
            bracketed(value, follows - 1, "");
        } else if let Some(local) = body.find_local(word, at as u32)
            && is_single
            && local.kind == LocalKind::Variable
        {
            *out += &format!("{LOCAL_PREFIX}{}", local.token_index);
        } else {
            *out += ANYTHING;
        }
    }

    /// Returns the value last assigned to `place`, if that came from a call.
    fn find_assigned_value<'a>(&'a self, item: usize, place: TokenSlice) -> Option<TokenSlice<'a>> {
        let body = TokenSlice::new(&self.tokens.all, &self.items[item].body);
        let length = place.end - place.start;
        let is_same = |&at: &usize| {
            (0..length).all(|i| body.word(at + i) == place.word(place.start + i))
                && !is!(body.word(at.wrapping_sub(1)), "." | "->")
        };
        let changes = |&at: &usize| {
            is!(body.word(at + length), "=" | "|=" | "&=" | "+=" | "-=" | "++" | "--")
                || is!(body.word(at.wrapping_sub(1)), "&")
        };
        let at =
            (body.start..place.start).rev().take(MAX_DISTANCE).filter(is_same).find(changes)?;
        let rest = body.part(at + length + 1, body.end);
        let value = rest.part(rest.start, rest.find(|word| is!(word, ";" | "," | ")")));
        let has_call = (value.start..value.end)
            .any(|at| is_identifier(value.word(at)) && is!(value.word(at + 1), "("));
        let is_assignment = is!(body.word(at + length), "=") && value.end <= place.start;
        (is_assignment && has_call).then_some(value)
    }
}

fn is_error_number(name: &str) -> bool {
    name.len() > 2
        && name.starts_with('E')
        && (name == "EPROBE_DEFER" || name.bytes().all(|byte| byte.is_ascii_uppercase()))
}

fn is_cast(code: TokenSlice, open: usize) -> bool {
    let (inside, next) = (code.inside(open), code.word(code.after(open)));
    let first = inside.word(inside.start);
    is_basic_type(first)
        || is_tag(first)
        || is_identifier(next)
        || next == NUMBER
        || is!(next, "(") && inside.bare_name().is_some()
}

fn find_last_statement(block: TokenSlice) -> TokenSlice {
    let end = block.end.saturating_sub(1);
    let start =
        block.part(block.start, end).steps().filter(|&at| is!(block.word(at), ";" | "{")).last();
    block.part(start.map_or(block.start, |at| block.after(at)), end)
}
