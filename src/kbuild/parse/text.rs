//! Splits Makefile text into words, literals and references.

use crate::base::{Location, MAX_NESTING, Name, find_closing_bracket, split_arguments};
use smallvec::SmallVec;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// Replaces a backslash and its newline in a logical line, so that words keep their line numbers.
pub(crate) const CONTINUATION: char = '\x0c';

/// Unexpanded text. Trailing whitespace is a last word without segments.
pub(crate) type Text = Arc<[Word]>;

#[derive(Debug)]
pub(crate) struct Word {
    pub(crate) location: Location,
    pub(crate) separator: Separator,
    pub(crate) segments: SmallVec<Segment, 2>,
}

/// The whitespace before a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Separator {
    None,
    Space,
    Other(Name),
}

#[derive(Debug)]
pub(crate) enum Segment {
    Literal(Name),
    Variable(Name),
    /// `$($(name))`.
    Computed(Text),
    /// `$(name:from=to)`.
    Substitution(Box<[Text; 3]>),
    Call(Name, Vec<Text>),
    /// A reference without its closing bracket, which make rejects when it expands it.
    Unterminated,
    /// A reference whose depth exceeds `MAX_NESTING`.
    TooDeep,
}

/// The number of arguments of a built-in function. The last one keeps any further commas.
pub(crate) fn get_arity(function: &str) -> Option<RangeInclusive<usize>> {
    Some(match function {
        "call" | "or" | "and" => 1..=usize::MAX,
        "if" => 2..=3,
        "subst" | "patsubst" | "foreach" | "wordlist" | "let" => 3..=3,
        "addprefix" | "addsuffix" | "filter" | "filter-out" | "findstring" | "word" | "join" => {
            2..=2
        }
        "intcmp" => 2..=5,
        "file" => 1..=2,
        "abspath" | "basename" | "dir" | "error" | "eval" | "firstword" | "flavor" | "guile"
        | "info" | "lastword" | "notdir" | "origin" | "realpath" | "shell" | "sort" | "strip"
        | "suffix" | "value" | "warning" | "wildcard" | "words" => 1..=1,
        _ => return None,
    })
}

/// Whether `text` has no reference.
pub(crate) fn is_literal(text: &[Word]) -> bool {
    text.iter()
        .flat_map(|word| &word.segments)
        .all(|segment| matches!(segment, Segment::Literal(_)))
}

/// Returns the source of `text`, for `$(value …)`.
pub(crate) fn format_text(text: &[Word]) -> String {
    let mut source = String::new();
    for word in text {
        source.push_str(match word.separator {
            Separator::None => "",
            Separator::Space => " ",
            Separator::Other(whitespace) => whitespace.as_str(),
        });
        for segment in &word.segments {
            source.push_str(&match segment {
                Segment::Literal(literal) => literal.replace('$', "$$"),
                Segment::Variable(name) => format!("$({name})"),
                Segment::Computed(name) => format!("$({})", format_text(name)),
                Segment::Substitution(parts) => {
                    let [name, from, to] = parts.each_ref().map(|part| format_text(part));
                    format!("$({name}:{from}={to})")
                }
                Segment::Call(function, arguments) => {
                    let arguments = Vec::from_iter(arguments.iter().map(|text| format_text(text)));
                    format!("$({function} {})", arguments.join(","))
                }
                Segment::Unterminated | Segment::TooDeep => "$(".into(),
            });
        }
    }
    source
}

/// Returns the offset of the first of `bytes` that is not inside a reference.
pub(crate) fn find_outside_references(text: &str, bytes: &[u8]) -> Option<usize> {
    let mut offset = 0;
    loop {
        let rest = text.as_bytes().get(offset..)?;
        offset += rest.iter().position(|byte| *byte == b'$' || bytes.contains(byte))?;
        offset += match text.as_bytes()[offset..] {
            [b'$', b'(', ..] => find_closing_bracket(&text[offset + 2..], b'(', b')')? + 3,
            [b'$', b'{', ..] => find_closing_bracket(&text[offset + 2..], b'{', b'}')? + 3,
            [b'$', ..] => 2,
            _ => return Some(offset),
        };
    }
}

/// Returns the name of the function that a reference with the content `inside` calls.
fn get_function_name(inside: &str) -> Option<&str> {
    let length = inside.bytes().position(|byte| !byte.is_ascii_lowercase() && byte != b'-')?;
    let name = &inside[..length];
    (inside.as_bytes()[length].is_ascii_whitespace() && get_arity(name).is_some()).then_some(name)
}

/// Returns the offset of the bracket that ends the reference which starts before `inside`.
fn find_reference_end(inside: &str, open: u8, close: u8) -> Option<usize> {
    if get_function_name(inside).is_some() {
        return find_closing_bracket(inside, open, close);
    }
    // make counts brackets in a name only if it has a reference, and accepts unbalanced ones.
    let first = memchr::memchr(close, inside.as_bytes())?;
    if inside[..first].contains('$') {
        return Some(find_closing_bracket(inside, open, close).unwrap_or(inside.len() - 1));
    }
    Some(first)
}

/// Whether make fails to expand `text`, since a reference lacks its closing bracket.
pub(crate) fn has_unterminated_reference(mut text: &str) -> bool {
    while let Some((_, rest)) = text.split_once('$') {
        let end = match rest.as_bytes() {
            [b'(', ..] => find_reference_end(&rest[1..], b'(', b')'),
            [b'{', ..] => find_reference_end(&rest[1..], b'{', b'}'),
            _ => {
                text = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            }
        };
        let Some(end) = end else { return true };
        text = rest.get(end + 2..).unwrap_or_default();
    }
    false
}

/// Parses slices of one logical line, which must be passed in order of their offsets.
pub(crate) struct TextParser<'a> {
    line: &'a str,
    /// The location of the byte at `counted_length`.
    location: Location,
    counted_length: usize,
}

impl<'a> TextParser<'a> {
    /// Without `counts_lines`, every word gets the location `location`.
    pub(crate) fn new(line: &'a str, location: Location, counts_lines: bool) -> Self {
        TextParser { line, location, counted_length: if counts_lines { 0 } else { line.len() } }
    }

    pub(crate) fn parse(&mut self, input: &str) -> Text {
        self.parse_words(input, 0)
    }

    fn parse_words(&mut self, mut input: &str, depth: usize) -> Text {
        let mut words = Vec::new();
        while !input.is_empty() {
            let rest = input.trim_ascii_start();
            let separator = parse_separator(&input[..input.len() - rest.len()]);
            input = rest;
            let location = self.compute_location(input);
            let mut segments = SmallVec::new();
            while input.bytes().next().is_some_and(|byte| !byte.is_ascii_whitespace()) {
                segments.push(self.parse_segment(&mut input, depth));
            }
            words.push(Word { location, separator, segments });
        }
        words.into()
    }

    fn compute_location(&mut self, rest: &str) -> Location {
        let offset = rest.as_ptr().addr() - self.line.as_ptr().addr();
        if let Some(skipped) = self.line.as_bytes().get(self.counted_length..offset) {
            self.location.line +=
                memchr::memchr2_iter(b'\n', CONTINUATION as u8, skipped).count() as u32;
            self.counted_length = offset;
        }
        self.location
    }

    /// Parses the segment at the start of `input`, and advances `input` past it.
    fn parse_segment(&mut self, input: &mut &str, depth: usize) -> Segment {
        let text = *input;
        let (segment, length) = match text.as_bytes() {
            [b'$', b'(', ..] => self.parse_bracketed(text, b'(', b')', depth),
            [b'$', b'{', ..] => self.parse_bracketed(text, b'{', b'}', depth),
            [b'$', b'$', ..] => (Segment::Literal("$".into()), 2),
            [b'$'] => (Segment::Literal("$".into()), 1),
            [b'$', ..] => {
                let length = text.ceil_char_boundary(2);
                (Segment::Variable(text[1..length].into()), length)
            }
            [b'\\', b'#', ..] => (Segment::Literal("#".into()), 2),
            [_, rest @ ..] => {
                let is_end = |byte: &u8| matches!(byte, b'$' | b'\\') || byte.is_ascii_whitespace();
                let length = 1 + rest.iter().position(is_end).unwrap_or(rest.len());
                (Segment::Literal(text[..length].into()), length)
            }
            [] => unreachable!("the caller passes a nonempty input"),
        };
        *input = &text[length..];
        segment
    }

    /// Returns the reference at the start of `text`, and its length.
    fn parse_bracketed(
        &mut self,
        text: &str,
        open: u8,
        close: u8,
        depth: usize,
    ) -> (Segment, usize) {
        let Some(end) = find_reference_end(&text[2..], open, close) else {
            return (Segment::Unterminated, text.len());
        };
        let length = text.ceil_char_boundary(end + 3);
        if depth >= MAX_NESTING {
            return (Segment::TooDeep, length);
        }
        let inside = &text[2..text.floor_char_boundary(end + 2)];
        if text.as_bytes()[length - 1] != close {
            return (Segment::Variable(inside.into()), length);
        }
        (self.parse_reference(inside, open, close, depth + 1), length)
    }

    fn parse_reference(&mut self, inside: &str, open: u8, close: u8, depth: usize) -> Segment {
        if let Some(name) = get_function_name(inside) {
            let limit = get_arity(name).map_or(1, |arity| *arity.end());
            let arguments = inside[name.len()..].trim_ascii_start();
            let arguments = split_arguments(arguments, open, close, limit).into_iter().enumerate();
            let arguments = arguments.map(|(index, argument)| {
                let is_trimmed = matches!((name, index), ("if", 0) | ("or" | "and", _));
                self.parse_words(if is_trimmed { argument.trim_ascii() } else { argument }, depth)
            });
            return Segment::Call(name.into(), arguments.collect());
        }
        if let Some(colon) = find_outside_references(inside, b":")
            && let Some(equals) = find_outside_references(&inside[colon..], b"=")
        {
            let from = &inside[colon + 1..colon + equals];
            let parts = [&inside[..colon], from, &inside[colon + equals + 1..]];
            return Segment::Substitution(Box::new(
                parts.map(|part| self.parse_words(part, depth)),
            ));
        }
        if inside.contains('$') && !has_unterminated_reference(inside) {
            return Segment::Computed(self.parse_words(inside, depth));
        }
        Segment::Variable(inside.into())
    }
}

/// A continuation and the blanks around it count as one space.
fn parse_separator(whitespace: &str) -> Separator {
    match whitespace {
        "" => Separator::None,
        " " => Separator::Space,
        _ if !whitespace.contains(CONTINUATION) => Separator::Other(whitespace.into()),
        _ if whitespace.contains('\n') => {
            Separator::Other(Name::from(&whitespace.replace(CONTINUATION, " ")))
        }
        _ => Separator::Space,
    }
}
