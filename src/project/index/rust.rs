//! Finds the symbols that Rust files may define for C code.

use crate::base::{FileId, Map, split_words};
use crate::c::{TokenKey, compute_token_key};
use crate::project::Project;
use regex::Regex;
use std::sync::LazyLock;

/// Group 1 or 2 is the name of the symbol. Neither matches if a macro or assembly code supplies the name.
static UNMANGLED_SYMBOL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xs-u)
        \bexport_name \s* = \s* (?: "(\w+)" )?
        | \b (?: no_mangle | export ) \s* \)* \] (?u:.)*? \b (?: fn | static (?: \s+ mut\b )? ) \s+ (?: r\# )? (\w+)?
        | \bglobal_asm!"#;
    Regex::new(pattern).expect("the pattern is valid")
});

fn find_symbols(text: &str) -> Vec<TokenKey> {
    let code = Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//")));
    let code = code.join("\n");
    let mut symbols = Vec::new();
    for captures in UNMANGLED_SYMBOL.captures_iter(&code) {
        match captures.get(1).or(captures.get(2)) {
            Some(name) => symbols.push(compute_token_key(name.as_str())),
            None => return split_words(&code).map(compute_token_key).collect(),
        }
    }
    symbols
}

impl Project {
    /// Returns the Rust files that may define the symbol `name`.
    pub(crate) fn find_rust_providers(&self, name: TokenKey) -> &[FileId] {
        let providers = self.index().rust_symbols.get_or_init(|| {
            let mut providers: Map<TokenKey, Vec<FileId>> = Map::default();
            for (file, path) in self.tree.files().iter_enumerated() {
                if !path.ends_with(".rs") || self.tree.dialect.is_foreign(path) {
                    continue;
                }
                for symbol in find_symbols(&self.tree.read_text(path).unwrap_or_default()) {
                    providers.entry(symbol).or_default().push(file);
                }
            }
            providers
        });
        providers.get(&name).map_or(&[], Vec::as_slice)
    }
}
