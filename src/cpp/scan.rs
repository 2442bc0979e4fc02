//! Finds the directives of a file, and the references to symbols in its code.
//!
//! Most of Linux's bytes are `#define`s that no `#if` tests, so candidate offsets are first found
//! by their first byte, and only the relevant ones are lexed.

use super::error::DirectiveError;
use super::expr;
use super::expr::{ConfigPredicate, Expr};
use super::integer::Integer;
use super::lexer::{
    CommentLexer, find_hash_end, find_line_end, is_continued, read_word_at, skip_spaces,
    starts_line,
};
use crate::base::{Name, Set, is_word_byte, strip_bom};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

/// The summary of a file that the analysis retains. It depends only on the file's bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    pub(crate) directives: Vec<Directive>,
    pub(crate) includes: Vec<Include>,
    pub(crate) references: Vec<ConfigReference>,
    /// The arguments without the symbol prefix of `IS_ENABLED` and the related macros, outside tests.
    pub(crate) unprefixed_arguments: Vec<ConfigReference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Directive {
    pub(crate) line: u32,
    /// Later than `line` if the directive is continued.
    pub(crate) last_line: u32,
    pub(crate) kind: DirectiveKind,
    pub(crate) error: Option<DirectiveError>,
}

/// A test is `None` if the directive has an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum DirectiveKind {
    If(Option<Expr>),
    Elif(Option<Expr>),
    Else,
    Endif,
    /// The macro's name, and its value if that is an integer literal. Recorded only for macros that
    /// an `#if` may depend on.
    Define(Name, Option<Integer>),
    Undef(Name),
    /// The branch that the previous directive opened contains only `#error` or `#warning`.
    OnlyError,
    /// Any other line that has an error.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Include {
    pub(crate) line: u32,
    pub(crate) name: Name,
    pub(crate) is_quoted: bool,
}

/// An identifier with the symbol prefix, outside the directives that test or define it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ConfigReference {
    pub(crate) line: u32,
    /// The identifier, including the prefix.
    pub(crate) name: Name,
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Usage {
    /// The argument of `IS_ENABLED`, `IS_BUILTIN`, `IS_MODULE` or `IS_REACHABLE`.
    IsEnabledArgument,
    /// A possible declaration of an enumerator, a variable or a label.
    Declared,
    Used,
    /// A whole argument of a call, which a macro may paste into another name.
    MacroArgument,
    /// `/* #define NAME */`, which marks a macro that developers define manually.
    CommentedOutDefine,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SiteKind {
    Directive,
    Include,
    Reference,
    /// A call of `IS_ENABLED` or a related macro whose argument lacks the symbol prefix.
    UnprefixedCall,
}

pub fn scan_source(bytes: &[u8], prefix: &str) -> Scan {
    let text = strip_bom(bytes);
    let mut lexer = CommentLexer::new(text);
    let mut scan = Scan::default();
    let mut resume_offset = 0;
    for (offset, site_kind) in find_sites(text, prefix) {
        if offset < resume_offset {
            continue;
        }
        if !lexer.is_code(offset) {
            if site_kind == SiteKind::Reference
                && text[..offset].trim_ascii_end().ends_with(b"define")
            {
                let line = lexer.get_line_number(offset);
                let name = read_name_at(text, offset);
                scan.references.push(ConfigReference {
                    line,
                    name,
                    usage: Usage::CommentedOutDefine,
                });
            }
            continue;
        }
        let line = lexer.get_line_number(offset);
        match site_kind {
            SiteKind::Reference => {
                scan.references.extend(parse_reference(text, offset, line, prefix))
            }
            SiteKind::UnprefixedCall => {
                let argument = find_predicate_argument(text, offset).unwrap_or(offset);
                let name = read_name_at(text, argument);
                let usage = Usage::IsEnabledArgument;
                scan.unprefixed_arguments.push(ConfigReference { line, name, usage });
            }
            SiteKind::Include if let Some(include) = parse_include(text, offset, line) => {
                scan.includes.push(include)
            }
            _ => {
                resume_offset =
                    scan_directive(text, &lexer, offset, line, prefix, &mut scan.directives)
            }
        }
    }
    if let Some(start) = lexer.find_unterminated_comment() {
        let line = CommentLexer::new(text).get_line_number(start);
        let error = Some(DirectiveError::UnterminatedComment);
        scan.directives.push(Directive {
            line,
            last_line: line,
            kind: DirectiveKind::Invalid,
            error,
        });
    }
    scan
}

/// Returns the offsets that need lexing, in ascending order. Some may be inside comments.
fn find_sites(text: &[u8], prefix: &str) -> Vec<(usize, SiteKind)> {
    let mut sites = Vec::new();
    let mut definitions = Vec::new();
    let mut tested_names = Set::default();
    let mut test_count = 0;
    for hash in memchr::memchr2_iter(b'#', b'%', text) {
        let Some(after_hash) = find_hash_end(text, hash) else { continue };
        if !starts_line(text, hash) {
            continue;
        }
        let keyword = skip_spaces(text, after_hash);
        match text[keyword..] {
            [b'd', b'e', b'f', b'i', b'n', b'e', b' ' | b'\t', ..] => {
                definitions.push((hash, keyword + 6))
            }
            [b'u', b'n', b'd', b'e', b'f', b' ' | b'\t', ..] => {
                definitions.push((hash, keyword + 5))
            }
            [b'i', b'n', b'c', ..] => sites.push((hash, SiteKind::Include)),
            [b'i', b'f', ..] | [b'e', b'l', b'i', ..] | [b'/' | b'\\', ..] => {
                sites.push((hash, SiteKind::Directive));
                tested_names.extend(
                    text[keyword..find_line_end(text, keyword)].split(|&byte| !is_word_byte(byte)),
                );
                test_count += 1;
            }
            _ => sites.push((hash, SiteKind::Directive)),
        }
    }
    // With a single test, only the definition that makes it an include guard can matter.
    let relevant_count = if test_count > 1 { usize::MAX } else { 2 };
    for (index, (hash, after_keyword)) in definitions.into_iter().enumerate() {
        let name = skip_spaces(text, after_keyword);
        if text[name..].starts_with(prefix.as_bytes())
            || !starts_with_identifier(&text[name..])
            || index < relevant_count && tested_names.contains(read_word_at(text, name))
        {
            sites.push((hash, SiteKind::Directive));
        }
    }
    if !prefix.is_empty() {
        for offset in memchr::memmem::find_iter(text, prefix) {
            if offset == 0 || !is_word_byte(text[offset - 1]) {
                sites.push((offset, SiteKind::Reference));
            }
        }
        for offset in memchr::memmem::find_iter(text, "IS_") {
            if let Some(argument) = find_predicate_argument(text, offset)
                && !text[argument..].starts_with(prefix.as_bytes())
            {
                sites.push((offset, SiteKind::UnprefixedCall));
            }
        }
    }
    sites.sort();
    sites
}

/// Returns the offset of the argument if `offset` starts a call of `IS_ENABLED` or a related macro
/// with a single word.
fn find_predicate_argument(text: &[u8], offset: usize) -> Option<usize> {
    if offset > 0 && is_word_byte(text[offset - 1]) {
        return None;
    }
    let callee = read_word_at(text, offset);
    ConfigPredicate::from_macro_name(callee.to_str().ok()?)?;
    let bracket = skip_spaces(text, offset + callee.len());
    if text.get(bracket) != Some(&b'(') {
        return None;
    }
    let argument = skip_spaces(text, bracket + 1);
    let end = skip_spaces(text, argument + read_word_at(text, argument).len());
    (end > argument && text.get(end) == Some(&b')')).then_some(argument)
}

fn read_name_at(text: &[u8], offset: usize) -> Name {
    Name::from(&read_word_at(text, offset).to_str_lossy())
}

/// Includes identifiers that start with `$`, a universal character name or a non-ASCII letter.
fn starts_with_identifier(text: &[u8]) -> bool {
    matches!(text, [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.., ..] | [b'\\', b'u' | b'U', ..])
}

/// Classifies the logical line after a `#`. Returns [`DirectiveKind::Invalid`] without an error for a valid
/// directive that no test depends on.
fn parse_directive(line: &[u8], prefix: &str) -> (DirectiveKind, Option<DirectiveError>) {
    let keyword = read_word_at(line, 0);
    let rest = line[keyword.len()..].trim_ascii_start();
    let read_name = || read_name_at(rest, 0);
    let parse_defined = || match read_name() {
        _ if !starts_with_identifier(rest) => Err(DirectiveError::MissingMacroName),
        name if name.is_empty() => Ok(Expr::Opaque),
        name => Ok(Expr::Defined(name)),
    };
    let parse_conditional = |kind: fn(Option<Expr>) -> DirectiveKind, suffix: &[u8]| {
        let test = match suffix {
            b"def" => parse_defined(),
            b"ndef" => parse_defined().map(|test| Expr::Not(Box::new(test))),
            _ => expr::parse_condition(&rest.to_str_lossy(), prefix),
        };
        match test {
            Ok(test) => (kind(Some(test)), None),
            Err(error) => (kind(None), Some(error)),
        }
    };
    let error = match keyword {
        b"if" | b"ifdef" | b"ifndef" => return parse_conditional(DirectiveKind::If, &keyword[2..]),
        b"elif" | b"elifdef" | b"elifndef" => {
            return parse_conditional(DirectiveKind::Elif, &keyword[4..]);
        }
        b"else" => return (DirectiveKind::Else, None),
        b"endif" => return (DirectiveKind::Endif, None),
        b"define" | b"undef" if !starts_with_identifier(rest) => {
            Some(DirectiveError::MissingMacroName)
        }
        b"undef" => return (DirectiveKind::Undef(read_name()), None),
        b"define" => {
            let body = rest[read_name().len()..].trim_ascii().to_str();
            return (DirectiveKind::Define(read_name(), body.ok().and_then(Integer::parse)), None);
        }
        b"include" | b"include_next" | b"import" | b"embed" => match rest {
            [b'"', name @ ..] if name.contains(&b'"') => None,
            [b'<', name @ ..] if name.contains(&b'>') => None,
            _ if starts_with_identifier(rest) => None,
            _ => Some(DirectiveError::MissingFileName),
        },
        b"error" | b"warning" | b"pragma" | b"line" | b"ident" | b"sccs" | b"assert"
        | b"unassert" => None,
        // The null directive, and a line marker.
        _ if line.first().is_none_or(u8::is_ascii_digit) => None,
        _ => Some(DirectiveError::UnknownDirective),
    };
    (DirectiveKind::Invalid, error)
}

/// Appends the directive at the offset `hash` to `directives`, and returns the offset at which the
/// search for references resumes.
fn scan_directive(
    text: &[u8],
    lexer: &CommentLexer,
    hash: usize,
    line: u32,
    prefix: &str,
    directives: &mut Vec<Directive>,
) -> usize {
    let (logical_line, end) = lexer.read_logical_line(find_hash_end(text, hash).unwrap_or(hash));
    let (kind, error) = parse_directive(logical_line.trim_ascii(), prefix);
    if kind == DirectiveKind::Invalid && error.is_none() {
        return hash;
    }
    let last_line = line + memchr::memchr_iter(b'\n', &text[hash..end]).count() as u32;
    // The body of a definition is scanned for references like other code.
    let resume_offset = match kind {
        DirectiveKind::Define(name, _) => {
            text[hash..end].find(name.as_str()).map_or(end, |offset| hash + offset + 1)
        }
        DirectiveKind::Invalid => hash,
        _ => end,
    };
    let opens_branch =
        matches!(kind, DirectiveKind::If(_) | DirectiveKind::Elif(_) | DirectiveKind::Else);
    directives.push(Directive { line, last_line, kind, error });
    if opens_branch && contains_only_error(text, lexer, end) {
        directives.push(Directive { line, last_line, kind: DirectiveKind::OnlyError, error: None });
    }
    resume_offset
}

fn contains_only_error(text: &[u8], lexer: &CommentLexer, mut offset: usize) -> bool {
    let mut has_error = false;
    loop {
        offset = lexer.skip_whitespace_and_comments(offset);
        let Some(after_hash) = find_hash_end(text, offset) else { return false };
        match read_word_at(text, skip_spaces(text, after_hash)) {
            b"error" | b"warning" => has_error = true,
            keyword => return has_error && (keyword == b"endif" || keyword.starts_with(b"el")),
        }
        offset = lexer.read_logical_line(offset).1;
    }
}

/// Returns `None` if the directive at `hash` is no valid `#include`.
fn parse_include(text: &[u8], hash: usize, line: u32) -> Option<Include> {
    let keyword = skip_spaces(text, find_hash_end(text, hash)?);
    let word = read_word_at(text, keyword);
    if !matches!(word, b"include" | b"include_next") {
        return None;
    }
    let rest = &text[skip_spaces(text, keyword + word.len())..];
    let is_quoted = rest.first() == Some(&b'"');
    let name = match rest {
        [b'"' | b'<', name @ ..] => {
            let end = memchr::memchr3(b'"', b'>', b'\n', name)?;
            if name[end] == b'\n' {
                return None;
            }
            &name[..end]
        }
        [] | [b'\r' | b'\n', ..] => return None,
        // A computed `#include` has an unknown target, but may still redefine macros.
        _ => b"",
    };
    Some(Include { line, name: Name::from(&name.to_str_lossy()), is_quoted })
}

fn parse_reference(text: &[u8], offset: usize, line: u32, prefix: &str) -> Option<ConfigReference> {
    let length = read_word_at(text, offset).len();
    let before = text[..offset].trim_ascii_end();
    let after = text[offset + length..].trim_ascii_start();
    if length == prefix.len() || text[offset + length - 1] == b'_' || after.starts_with(b"##") {
        return None;
    }
    let callee = before.strip_suffix(b"(").map(<[u8]>::trim_ascii_end).unwrap_or_default();
    let callee = callee.rsplit(|&byte| !is_word_byte(byte)).next().unwrap_or_default();
    let is_same_line = |gap: &[u8]| !gap.contains(&b'\n');
    let is_first_on_line = !is_same_line(&text[before.len()..offset]) || before.ends_with(b"{");
    let is_type = after.first().is_some_and(|&byte| is_word_byte(byte))
        && is_same_line(&text[offset..text.len() - after.len()]);
    let follows_declarator_prefix = ["}", "struct", "union", "enum", "##"]
        .iter()
        .any(|token| before.ends_with(token.as_bytes()));
    let line_prefix = read_line_prefix(text, offset);
    let macro_header =
        line_prefix.split_once_str("(").filter(|(_, parameters)| !parameters.contains(&b')'));
    let is_parameter = macro_header.is_some_and(|(start, _)| {
        start.starts_with(b"#")
            && start
                .rsplit(u8::is_ascii_whitespace)
                .nth(1)
                .is_some_and(|word| word.ends_with(b"define"))
    });
    let usage = match after {
        _ if callee.to_str().ok().and_then(ConfigPredicate::from_macro_name).is_some() => {
            Usage::IsEnabledArgument
        }
        [b'=', next, ..] if *next != b'=' => Usage::Declared,
        [b',' | b'}' | b'/', ..] if is_first_on_line || line_prefix.contains_str("enum") => {
            Usage::Declared
        }
        _ if is_type || follows_declarator_prefix || is_parameter => Usage::Declared,
        [b',' | b')', ..] if before.ends_with(b",") || !callee.is_empty() && callee != b"if" => {
            Usage::MacroArgument
        }
        _ => Usage::Used,
    };
    Some(ConfigReference { line, name: read_name_at(text, offset), usage })
}

/// Returns the text from the start of the logical line up to `offset`.
fn read_line_prefix(text: &[u8], offset: usize) -> &[u8] {
    let search_start = offset.saturating_sub(1024);
    let newlines = memchr::memrchr_iter(b'\n', &text[search_start..offset])
        .map(|newline| search_start + newline);
    let start = newlines.take(8).find(|&newline| !is_continued(text, newline));
    text[start.unwrap_or(offset.saturating_sub(200))..offset].trim_ascii_start()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_directives(source: &str) -> Vec<(u32, u32, DirectiveKind, Option<DirectiveError>)> {
        let directives = scan_source(source.as_bytes(), "CONFIG_").directives.into_iter();
        directives
            .map(|directive| (directive.line, directive.last_line, directive.kind, directive.error))
            .collect()
    }

    #[test]
    fn directives_have_their_first_and_last_lines() {
        let source =
            "#ifdef CONFIG_A\n#elif \\\n B\n#else\n#error no\n#endif\n#define CONFIG_C 4\n";
        let expected = [
            (1, 1, DirectiveKind::If(Some(Expr::Defined("CONFIG_A".into()))), None),
            (2, 3, DirectiveKind::Elif(Some(Expr::Macro("B".into()))), None),
            (4, 4, DirectiveKind::Else, None),
            (4, 4, DirectiveKind::OnlyError, None),
            (6, 6, DirectiveKind::Endif, None),
            (7, 7, DirectiveKind::Define("CONFIG_C".into(), Some(4i64.into())), None),
        ];
        assert_eq!(list_directives(source), expected);
    }

    #[test]
    fn comments_and_untested_definitions_yield_no_directive() {
        assert_eq!(list_directives("/*\n#if A\n*/\n#define UNTESTED 1\n#pragma once\n"), []);
    }

    #[test]
    fn invalid_directives_have_an_error() {
        let expected = [
            (1, 1, DirectiveKind::If(None), Some(DirectiveError::MissingMacroName)),
            (2, 2, DirectiveKind::Invalid, Some(DirectiveError::UnknownDirective)),
            (3, 3, DirectiveKind::Invalid, Some(DirectiveError::UnterminatedComment)),
        ];
        assert_eq!(list_directives("#ifdef\n#endfi\n/* open\n"), expected);
    }

    #[test]
    fn includes_and_references_are_classified() {
        let source = b"#include <a.h>\n#include \"b.h\"\nx = IS_ENABLED(CONFIG_A) + CONFIG_B;\nf(CONFIG_C);\n/* #define CONFIG_D */\n";
        let actual = scan_source(source, "CONFIG_");
        let expected_includes = [
            Include { line: 1, name: "a.h".into(), is_quoted: false },
            Include { line: 2, name: "b.h".into(), is_quoted: true },
        ];
        assert_eq!(actual.includes, expected_includes);
        let expected_references = [
            ConfigReference { line: 3, name: "CONFIG_A".into(), usage: Usage::IsEnabledArgument },
            ConfigReference { line: 3, name: "CONFIG_B".into(), usage: Usage::Used },
            ConfigReference { line: 4, name: "CONFIG_C".into(), usage: Usage::MacroArgument },
            ConfigReference { line: 5, name: "CONFIG_D".into(), usage: Usage::CommentedOutDefine },
        ];
        assert_eq!(actual.references, expected_references);
    }
}
