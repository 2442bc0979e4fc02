//! Decodes and splits source text.

use super::Name;

/// Decodes a source file as UTF-8, without its byte order mark, and replaces invalid bytes.
pub(crate) fn decode_source(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(strip_bom(bytes))
}

/// Returns whether the lines of `bytes` end in a carriage return without a line feed. Compilers
/// accept that; make, `conf` and patch do not.
pub(crate) fn has_bare_returns(bytes: &[u8]) -> bool {
    memchr::memchr(b'\n', bytes).is_none() && bytes.contains(&b'\r')
}

pub(crate) const BARE_RETURNS_MESSAGE: &str =
    "its lines end in a carriage return alone; save it with line feeds";

pub(crate) fn strip_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)
}

/// Returns whether `byte` can be part of a C identifier or a symbol name.
pub(crate) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Returns the identifiers and numbers in `text`.
pub(crate) fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_')).filter(|word| !word.is_empty())
}

/// Returns the offset of the `close` that matches an `open` directly before `text`.
pub(crate) fn find_closing_bracket(text: &str, open: u8, close: u8) -> Option<usize> {
    let mut depth = 0;
    memchr::memchr2_iter(open, close, text.as_bytes()).find(|&offset| {
        depth += if text.as_bytes()[offset] == open { 1 } else { -1 };
        depth < 0
    })
}

/// Splits `text` at the commas outside brackets, into at most `limit` parts.
pub(crate) fn split_arguments(text: &str, open: u8, close: u8, limit: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (offset, byte) in text.bytes().enumerate() {
        depth += i32::from(byte == open) - i32::from(byte == close);
        if byte == b',' && depth == 0 && parts.len() + 1 < limit {
            parts.push(&text[start..offset]);
            start = offset + 1;
        }
    }
    parts.push(&text[start..]);
    parts
}

/// Returns `X` for `X_MODULE`, the macro that the configuration header defines if `X=m`.
pub(crate) fn strip_module_suffix(name: &str) -> Option<Name> {
    name.strip_suffix("_MODULE").map(Name::from)
}
