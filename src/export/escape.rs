//! Escapes for file names in machine-readable output.

use std::fmt::Write;

/// Replaces each UTF-8 byte of the characters that `needs_encoding` selects with `%XX`.
pub(crate) fn percent_encode(text: &str, needs_encoding: impl Fn(char) -> bool) -> String {
    let mut encoded = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_encoding(character) {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(encoded, "%{byte:02X}");
            }
        } else {
            encoded.push(character);
        }
    }
    encoded
}

/// Escapes DEL and the C1 controls in serialized JSON. JSON allows them raw, and terminals interpret them.
pub(crate) fn escape_json_controls(json: String) -> String {
    if json.is_ascii() && !json.contains('\x7f') {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if ('\x7f'..='\u{9f}').contains(&character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
