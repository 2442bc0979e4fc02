//! Splits a file into tokens, with the branches of each `#if` in sequence.

use crate::base::{Set, is_word_byte};
use crate::cpp::lexer::{
    CommentLexer, find_continuation_end, find_hash_end, find_line_end, read_word_at, skip_spaces,
    starts_line,
};
use std::ops::Range;

/// A token's text as a number: a digest for an identifier, the bytes themselves for a sign.
/// Linux has millions of identifiers, and interning them would cost more than all the rest.
pub(crate) type TokenKey = u64;

const IDENTIFIER: TokenKey = 1 << 63;
const HAS_UPPER: TokenKey = 1 << 62;
const HAS_LOWER: TokenKey = 1 << 61;
const RESERVED: TokenKey = 1 << 60;
pub(crate) const NUMBER: TokenKey = 1 << 16;
/// A string or a character.
pub(crate) const LITERAL: TokenKey = 1 << 17;

/// For each byte of an identifier, the flags that it gives the word. Zero for other bytes.
const FLAGS: [TokenKey; 256] = {
    let (mut flags, mut byte) = ([0; 256], 0);
    while byte < flags.len() {
        flags[byte] = match byte as u8 {
            b'a'..=b'z' => IDENTIFIER | HAS_LOWER,
            b'A'..=b'Z' => IDENTIFIER | HAS_UPPER,
            b'0'..=b'9' | b'_' => IDENTIFIER,
            _ => 0,
        };
        byte += 1;
    }
    flags
};

/// The identifier that starts here, and where it ends.
const fn identifier(text: &[u8], start: usize) -> (TokenKey, usize) {
    let (mut digest, mut flags, mut at) = (0u64, 0, start);
    while at < text.len() && FLAGS[text[at] as usize] != 0 {
        digest = (digest.rotate_left(23) ^ text[at] as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        flags |= FLAGS[text[at] as usize];
        at += 1;
    }
    let is_reserved = at > start + 1 && text[start] == b'_' && text[start + 1] == b'_';
    (digest >> 4 | flags | if is_reserved { RESERVED } else { 0 }, at)
}

/// Returns the key of `text`, which is an identifier or a punctuator of one or two bytes.
pub(crate) const fn compute_token_key(text: &str) -> TokenKey {
    match *text.as_bytes() {
        [first, ..] if FLAGS[first as usize] != 0 => identifier(text.as_bytes(), 0).0,
        [only] => only as TokenKey,
        [first, second] => (first as TokenKey) << 8 | second as TokenKey,
        _ => 0,
    }
}

/// Whether a word is one of some texts.
macro_rules! is {
    ($word:expr, $($text:literal)|+) => {{
        let word: $crate::c::TokenKey = $word;
        $(word == const { $crate::c::compute_token_key($text) })||+
    }};
}
pub(super) use is;

pub(crate) fn is_identifier(word: TokenKey) -> bool {
    word & IDENTIFIER != 0
}

/// By convention such a name is a macro or a constant.
pub(crate) fn has_capitals(word: TokenKey) -> bool {
    word & HAS_UPPER != 0
}

pub(crate) fn is_all_capitals(word: TokenKey) -> bool {
    word & (HAS_UPPER | HAS_LOWER) == HAS_UPPER
}

/// Whether it starts with two underscores, as attributes do.
pub(crate) fn is_reserved(word: TokenKey) -> bool {
    word & RESERVED != 0
}

#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub(crate) word: TokenKey,
    /// Its offset in the file.
    pub(crate) at: u32,
    /// The position of the bracket that closes it, or its own.
    pub(crate) last: u32,
}

impl Token {
    pub(crate) fn spelling<'a>(&self, text: &'a [u8]) -> &'a str {
        std::str::from_utf8(read_word_at(text, self.at as usize)).unwrap_or_default()
    }
}

/// A range of tokens, in which a pair of brackets counts as one step.
#[derive(Clone, Copy)]
pub(crate) struct TokenSlice<'a> {
    pub(crate) all: &'a [Token],
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl<'a> TokenSlice<'a> {
    pub(crate) fn new(all: &'a [Token], range: &Range<u32>) -> TokenSlice<'a> {
        TokenSlice { all, start: range.start as usize, end: range.end as usize }
    }

    pub(crate) fn range(self) -> Range<u32> {
        self.start as u32..self.end as u32
    }

    /// Zero outside the span.
    pub(crate) fn word(self, at: usize) -> TokenKey {
        if (self.start..self.end).contains(&at) { self.all[at].word } else { 0 }
    }

    pub(crate) fn after(self, at: usize) -> usize {
        if at < self.end { (self.all[at].last as usize + 1).min(self.end) } else { self.end }
    }

    pub(crate) fn part(self, start: usize, end: usize) -> TokenSlice<'a> {
        TokenSlice { start: start.min(end), end, ..self }
    }

    /// What the bracket at a position encloses.
    pub(crate) fn inside(self, at: usize) -> TokenSlice<'a> {
        self.part(at + 1, self.after(at).saturating_sub(1))
    }

    pub(crate) fn steps(self) -> impl Iterator<Item = usize> + Clone + use<'a> {
        std::iter::successors(Some(self.start), move |&at| Some(self.after(at)))
            .take_while(move |&at| at < self.end)
    }

    /// The first step whose word fits, or the end.
    pub(crate) fn find(self, fits: impl Fn(TokenKey) -> bool) -> usize {
        self.steps().find(|&at| fits(self.all[at].word)).unwrap_or(self.end)
    }

    pub(crate) fn split_at_commas(self) -> impl Iterator<Item = TokenSlice<'a>> + Clone {
        let from =
            move |start| self.part(start, self.part(start, self.end).find(|word| is!(word, ",")));
        std::iter::successors((self.start < self.end).then(|| from(self.start)), move |part| {
            (part.end < self.end).then(|| from(part.end + 1))
        })
    }

    /// Its identifier, if it is nothing else.
    pub(crate) fn bare_name(self) -> Option<TokenKey> {
        Some(self.word(self.start))
            .filter(|&word| self.end == self.start + 1 && is_identifier(word))
    }
}

/// The namespaces of C, and those of module metadata. All share one index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Namespace {
    Ordinary,
    Tag,
    Member,
    /// Exported symbols that may not be available to every module.
    RestrictedExport,
    /// The symbol namespaces that a module imports, and its license.
    ModuleTag,
}

impl Namespace {
    pub(crate) const ALL: [Namespace; 5] = [
        Namespace::Ordinary,
        Namespace::Tag,
        Namespace::Member,
        Namespace::RestrictedExport,
        Namespace::ModuleTag,
    ];

    /// Returns the key of the identifier `name` in this namespace.
    pub(crate) fn qualify(self, name: TokenKey) -> TokenKey {
        name ^ (self as TokenKey * 0x0001_f123_bb5a_3c6d)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Skips function bodies and initializers, which is several times as fast.
    TopLevel,
    Whole,
}

pub(crate) struct Tokens {
    /// The code, and after it the `#define`s.
    pub(crate) all: Vec<Token>,
    pub(crate) code: Range<u32>,
    /// Each `#define`, from its name on.
    pub(crate) macros: Vec<Range<u32>>,
    /// The code inside outermost `#if`s, except include guards and tests of the language. Sorted.
    conditional_ranges: Vec<Range<u32>>,
    /// The identifiers of the branches that were omitted to keep brackets balanced.
    pub(crate) omitted_names: Set<TokenKey>,
    pub(crate) is_balanced: bool,
}

/// An `#if` whose `#endif` is still to come.
struct OpenConditional {
    /// The number of tokens and the open brackets where the current branch began.
    length: usize,
    nesting: Nesting,
    drops_arm: bool,
    drops_later_arms: bool,
    /// Whether C code always compiles the branch.
    is_guard: bool,
    is_else: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Nesting {
    braces: i32,
    parentheses: i32,
}

struct Tokenizer<'a> {
    text: &'a [u8],
    lexer: CommentLexer<'a>,
    code: Vec<Token>,
    defined: Vec<Token>,
    macros: Vec<Range<u32>>,
    chains: Vec<OpenConditional>,
    conditional_ranges: Vec<Range<u32>>,
    omitted_names: Set<TokenKey>,
    depth: Depth,
    has_all_constants: bool,
    nesting: Nesting,
    has_seen_directive: bool,
    /// Whether an `#else`, `#elif` or `#endif` lacks its `#if`.
    has_stray_directive: bool,
}

impl Tokens {
    /// Unless `has_all_constants` is set, skips the unconditional constants that cannot be feature
    /// flags. They are half of Linux's bytes.
    pub(crate) fn of(text: &[u8], depth: Depth, has_all_constants: bool) -> Tokens {
        let mut tokenizer = Tokenizer {
            text,
            lexer: CommentLexer::new(text),
            code: Vec::with_capacity(if depth == Depth::Whole {
                text.len().min(1 << 20) / 5
            } else {
                1024
            }),
            defined: Vec::new(),
            macros: Vec::new(),
            chains: Vec::new(),
            conditional_ranges: Vec::new(),
            omitted_names: Set::default(),
            depth,
            has_all_constants,
            nesting: Nesting::default(),
            has_seen_directive: false,
            has_stray_directive: false,
        };
        tokenizer.run();
        let is_well_formed = tokenizer.chains.is_empty()
            && !tokenizer.has_stray_directive
            && tokenizer.lexer.find_unterminated_comment().is_none();
        let Tokenizer {
            code: mut all, defined, mut macros, conditional_ranges, omitted_names, ..
        } = tokenizer;
        let code = 0..all.len() as u32;
        all.extend(defined);
        all.shrink_to_fit();
        let is_balanced = pair_brackets(&mut all, &code) && is_well_formed;
        for range in &mut macros {
            *range = range.start + code.end..range.end + code.end;
            pair_brackets(&mut all, range);
        }
        Tokens { all, code, macros, conditional_ranges, omitted_names, is_balanced }
    }

    /// Returns whether any code token of `range` is inside an `#if`.
    pub(crate) fn is_conditional(&self, range: Range<u32>) -> bool {
        let ranges = &self.conditional_ranges;
        let index = ranges.partition_point(|conditional| conditional.end <= range.start);
        ranges.get(index).is_some_and(|conditional| conditional.start < range.end)
    }
}

/// Whether each has a partner.
fn pair_brackets(all: &mut [Token], range: &Range<u32>) -> bool {
    let (mut open, mut is_balanced) = (smallvec::SmallVec::<u32, 16>::new(), true);
    for at in range.clone() {
        all[at as usize].last = at;
        match all[at as usize].word {
            word if is!(word, "(" | "[" | "{") => open.push(at),
            word if is!(word, ")" | "]" | "}") => match open.pop() {
                // Deeper brackets stay single, which bounds every walk over them.
                Some(opening) if open.len() < crate::base::MAX_NESTING => {
                    all[opening as usize].last = at
                }
                _ => is_balanced = false,
            },
            _ => {}
        }
    }
    is_balanced && open.is_empty()
}

/// A macro with more tokens than this is no plain constant, and may be a list for another macro.
const MAX_CONSTANT_LENGTH: usize = 16;

/// The bytes that matter inside braces that are passed over.
const STOPS: [bool; 256] = {
    let (mut stops, mut byte) = ([false; 256], 0);
    while byte < stops.len() {
        stops[byte] = matches!(byte as u8, b'{' | b'}' | b'"' | b'\'' | b'/' | b'#' | b'%');
        byte += 1;
    }
    stops
};

/// Returns whether a brace after `tokens` may open a structure, a union or an enumeration.
fn may_open_type(tokens: &[Token]) -> bool {
    match tokens {
        [.., last] if is_identifier(last.word) => true,
        // An attribute may precede the brace.
        [.., last] if is!(last.word, ")") => {
            tokens.array_windows().rev().take(8).any(|[first, second]| {
                is!(first.word, "struct" | "union" | "enum") && is_reserved(second.word)
            })
        }
        _ => false,
    }
}

impl Tokenizer<'_> {
    fn run(&mut self) {
        let (text, mut at) = (self.text, 0);
        let mut is_in_type = false;
        let skips_bodies = self.depth != Depth::Whole;
        let is_passing = |nesting: Nesting| skips_bodies && nesting.braces > 0;
        loop {
            let was_passing = is_passing(self.nesting) && !is_in_type;
            let rest = text[at..].iter();
            at += match was_passing {
                true => rest.take_while(|&&byte| !STOPS[byte as usize]).count(),
                false => rest.take_while(|&&byte| byte <= b' ').count(),
            };
            match text.get(at) {
                None => return,
                Some(b'#' | b'%')
                    if let Some(end) = find_hash_end(text, at)
                        && starts_line(text, at) =>
                {
                    at = self.directive(end)
                }
                Some(_) => {
                    let (word, end) = self.token(at);
                    if is!(word, "{") && self.nesting.braces == 0 {
                        is_in_type = may_open_type(&self.code);
                    }
                    if word < NUMBER {
                        self.nesting.braces +=
                            i32::from(is!(word, "{")) - i32::from(is!(word, "}"));
                        self.nesting.parentheses +=
                            i32::from(is!(word, "(")) - i32::from(is!(word, ")"));
                    }
                    if word != 0 && !(was_passing && is_passing(self.nesting)) {
                        self.code.push(Token { word, at: at as u32, last: 0 });
                    }
                    at = end;
                }
            }
        }
    }

    /// With its end. The word is zero for a comment.
    #[inline(always)]
    fn token(&self, at: usize) -> (TokenKey, usize) {
        let text = self.text;
        let (first, second) = (text[at], text.get(at + 1).copied().unwrap_or(0));
        match (first, second) {
            (b'a'..=b'z' | b'A'..=b'Z' | b'_', _) => identifier(text, at),
            (b'0'..=b'9', _) => (NUMBER, at + read_word_at(text, at).len()),
            (b'/', b'*' | b'/') => (0, self.lexer.find_token_end(at).unwrap_or(text.len())),
            (b'"' | b'\'', _) => (LITERAL, self.lexer.find_token_end(at).unwrap_or(text.len())),
            (b'\\', _) => (0, find_continuation_end(text, at).unwrap_or(at + 1)),
            (b'-', b'>')
            | (b'=' | b'!' | b'<' | b'>' | b'+' | b'-' | b'*' | b'/' | b'&' | b'|' | b'^', b'=') => {
                (TokenKey::from(first) << 8 | TokenKey::from(second), at + 2)
            }
            (b'#' | b'&' | b'|' | b'<' | b'>' | b'+' | b'-', _) if first == second => {
                (TokenKey::from(first) * 0x101, at + 2)
            }
            _ => (first.into(), at + 1),
        }
    }

    /// Returns its end.
    fn directive(&mut self, after_hash: usize) -> usize {
        let start = skip_spaces(self.text, after_hash);
        let is_first = !std::mem::replace(&mut self.has_seen_directive, true);
        if self.text[start..].starts_with(b"define") {
            return self.define(skip_spaces(self.text, start + 6));
        }
        let (line, end) = self.lexer.read_logical_line(start);
        let line = line.trim_ascii_start();
        let keyword = read_word_at(line, 0);
        let test = line[keyword.len()..].trim_ascii();
        let is_not_c = matches!(
            test,
            b"__cplusplus" | b"__ASSEMBLY__" | b"__ASSEMBLER__" | b"defined(__cplusplus)"
        );
        match keyword {
            b"if" | b"ifdef" | b"ifndef" => self.chains.push(OpenConditional {
                length: self.code.len(),
                nesting: self.nesting,
                drops_arm: test == b"0" || is_not_c && keyword != b"ifndef",
                drops_later_arms: is_not_c && keyword == b"ifndef",
                is_guard: (is_first || is_not_c)
                    && keyword == b"ifndef"
                    && !test.starts_with(b"CONFIG_")
                    || keyword == b"ifdef" && test == b"__KERNEL__",
                is_else: false,
            }),
            b"else" | b"elif" | b"elifdef" | b"elifndef" | b"endif" => self.end_arm(keyword),
            _ => {}
        }
        end
    }

    /// Where each branch opens a bracket that later code closes once, only the first branch is kept.
    fn end_arm(&mut self, keyword: &[u8]) {
        let is_last = keyword == b"endif";
        let Some(chain) = self.chains.pop() else {
            self.has_stray_directive = true;
            return;
        };
        self.has_stray_directive |= chain.is_else && !is_last;
        if chain.drops_arm {
            let omitted = self.code.drain(chain.length..).map(|token| token.word);
            self.omitted_names.extend(omitted.filter(|&word| is_identifier(word)));
            self.nesting = chain.nesting;
        }
        // The range of a branch replaces those of the branches inside it.
        if chain.drops_arm || !chain.is_guard {
            let start = chain.length as u32;
            while self.conditional_ranges.pop_if(|inner| inner.start >= start).is_some() {}
            if chain.length < self.code.len() {
                self.conditional_ranges.push(start..self.code.len() as u32);
            }
        }
        let drops = chain.drops_later_arms || self.nesting != chain.nesting;
        self.chains.extend((!is_last).then_some(OpenConditional {
            length: self.code.len(),
            nesting: self.nesting,
            drops_arm: drops,
            drops_later_arms: drops,
            is_guard: false,
            is_else: keyword == b"else",
        }));
    }

    fn define(&mut self, name: usize) -> usize {
        let (text, first) = (self.text, self.defined.len());
        let spelling = read_word_at(text, name);
        let has_parameters = text.get(name + spelling.len()) == Some(&b'(');
        let may_be_skipped = !self.has_all_constants
            && !has_parameters
            && self.chains.iter().rev().all(|chain| chain.is_guard)
            && spelling.iter().any(u8::is_ascii_uppercase);
        let value = if may_be_skipped {
            read_word_at(text, skip_spaces(text, name + spelling.len()))
        } else {
            b""
        };
        let is_flag =
            matches!(value, b"0" | b"1" | b"IS_ENABLED" | b"IS_BUILTIN" | b"IS_REACHABLE");
        if !is_flag && value.first().is_some_and(u8::is_ascii_digit) {
            let end = find_line_end(text, name);
            if memchr::memchr(b'/', &text[name..end]).is_none() {
                return end;
            }
        }
        let mut at = name;
        while text.get(at).is_some_and(|&byte| byte != b'\n') {
            let (word, end) = if text[at] <= b' ' { (0, at + 1) } else { self.token(at) };
            self.defined.extend((word != 0).then_some(Token { word, at: at as u32, last: 0 }));
            at = end;
        }
        let names_code = |token: &Token| is_identifier(token.word) && !has_capitals(token.word);
        if spelling.first().is_none_or(|&byte| !is_word_byte(byte))
            || may_be_skipped
                && !is_flag
                && self.defined.len() - first <= MAX_CONSTANT_LENGTH
                && !self.defined[first..].iter().any(names_code)
        {
            self.defined.truncate(first);
        } else {
            self.macros.push(first as u32..self.defined.len() as u32);
        }
        at
    }
}
