//! The compiler flags in a Makefile that can change a symbol's macro.

use crate::base::{Name, is_word_byte, path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) enum Flag {
    Define(Name),
    Undefine(Name),
    /// `-include`, with the file name but not the directory.
    Include(Name),
}

/// Finds the flags by a textual search, regardless of the enclosing variable or conditional.
pub(crate) fn find_flags(text: &str, prefix: &str) -> Vec<Flag> {
    let mut flags = Vec::new();
    if !prefix.is_empty() {
        for offset in memchr::memmem::find_iter(text.as_bytes(), prefix) {
            let read_name = || {
                let length = text[offset..].bytes().take_while(|&byte| is_word_byte(byte)).count();
                Name::from(&text[offset..offset + length])
            };
            match text[..offset].trim_end_matches([' ', '\'', '"']).as_bytes() {
                [.., b'-', b'D'] => flags.push(Flag::Define(read_name())),
                [.., b'-', b'U'] => flags.push(Flag::Undefine(read_name())),
                _ => {}
            }
        }
    }
    for offset in memchr::memmem::find_iter(text.as_bytes(), "-include ") {
        if let Some(file) = text[offset..].split_whitespace().nth(1)
            && path::is_c_source(file)
        {
            flags.push(Flag::Include(path::file_name(file).into()));
        }
    }
    flags
}
