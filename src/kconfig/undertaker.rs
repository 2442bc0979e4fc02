//! undertaker's `.model` format: one line `SYMBOL "condition"` for each implication condition.

use super::ast::{
    Attribute, Entry, EntryKind, Expr, KconfigFile, KconfigStatement, Property, Term, Tristate,
    Type,
};
use super::parse;
use crate::base::{Location, Map, Name, Relation, decode_source};
use anyhow::{Context, Result, bail};
use std::sync::Arc;

/// A model that replaces the Kconfig files.
#[derive(Debug)]
pub(crate) struct UndertakerModel {
    /// `CONFIG_` if all symbol names start with it, and otherwise empty.
    pub(crate) prefix: &'static str,
    /// Each symbol as a bool that depends on its condition. An `ALWAYS_ON` symbol has no prompt.
    pub(super) file: KconfigFile,
    /// Matches the macros that are disabled unless the model lists them. `None` if there are no
    /// such macros.
    pub(crate) configuration_space: Option<regex::Regex>,
}

/// Returns the name of the symbol whose condition is the presence condition of the file `path`.
pub(crate) fn format_file_symbol(path: &str) -> Name {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '.';
    Name::from(&format!("FILE_{}", path.replace(|character| !is_allowed(character), "_")))
}

/// The settings on the lines that start with `UNDERTAKER_SET`.
#[derive(Default)]
struct ModelHeader<'a> {
    forced_symbols: Vec<ForcedSymbol<'a>>,
    space: Option<&'a str>,
    is_incomplete: bool,
}

/// A symbol that an `ALWAYS_ON` or `ALWAYS_OFF` setting lists.
struct ForcedSymbol<'a> {
    name: &'a str,
    is_enabled: bool,
    line: u32,
}

/// A line `SYMBOL "condition"`.
struct SymbolLine<'a> {
    name: &'a str,
    condition: Option<Expr>,
    line: u32,
}

impl UndertakerModel {
    pub(crate) fn parse(path: Name, bytes: &[u8]) -> Result<UndertakerModel> {
        let text = decode_source(bytes);
        let mut header = ModelHeader::default();
        let mut symbols = Vec::new();
        for (line, line_number) in text.lines().map(str::trim).zip(1..) {
            let (symbol, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            let context = || format!("{path}:{line_number}");
            match symbol {
                "" | "I:" => {}
                _ if symbol.starts_with('#') => {}
                "UNDERTAKER_SET" => {
                    header.parse_setting(rest, line_number).with_context(context)?
                }
                _ => {
                    let condition = parse_condition(symbol, rest.trim()).with_context(context)?;
                    symbols.push(SymbolLine { name: symbol, condition, line: line_number });
                }
            }
        }
        let pattern = header.space.unwrap_or("^CONFIG_[^ ]+$");
        let space = regex::Regex::new(pattern)
            .with_context(|| format!("{path}: cannot read CONFIGURATION_SPACE_REGEX"))?;
        let has_standard_prefix =
            |name: &str| ["CONFIG_", "FILE_"].iter().any(|start| name.starts_with(start));
        let prefix = if header.space.is_none()
            && symbols.iter().all(|symbol| has_standard_prefix(symbol.name))
        {
            "CONFIG_"
        } else {
            ""
        };
        let file = build_file(path, prefix, &header, symbols);
        Ok(UndertakerModel {
            prefix,
            file,
            configuration_space: (!header.is_incomplete).then_some(space),
        })
    }
}

impl<'a> ModelHeader<'a> {
    fn parse_setting(&mut self, line: &'a str, line_number: u32) -> Result<()> {
        let (key, value) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let names = value.split_whitespace().map(|name| name.trim_matches('"'));
        match key {
            "ALWAYS_ON" | "ALWAYS_OFF" => {
                let is_enabled = key == "ALWAYS_ON";
                self.forced_symbols.extend(names.map(|name| ForcedSymbol {
                    name,
                    is_enabled,
                    line: line_number,
                }));
            }
            "CONFIGURATION_SPACE_REGEX" => self.space = Some(value.trim().trim_matches('"')),
            "CONFIGURATION_SPACE_INCOMPLETE" => self.is_incomplete = true,
            "SCHEMA_VERSION" => {}
            _ => bail!("unknown setting '{key}'"),
        }
        Ok(())
    }
}

fn parse_condition(symbol: &str, text: &str) -> Result<Option<Expr>> {
    anyhow::ensure!(
        symbol.starts_with("FILE_") || symbol.bytes().all(crate::base::is_word_byte),
        "'{symbol}' is not a valid symbol name"
    );
    let quoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    match quoted.map(str::trim) {
        Some("") => Ok(None),
        None if text.is_empty() => Ok(None),
        Some(text) => parse::parse_formula(text).map(Some).map_err(anyhow::Error::msg),
        None => bail!("the condition of {symbol} is not in double quotes"),
    }
}

/// Translates `symbols` and the forced symbols of `header` into Kconfig entries.
fn build_file<'a>(
    path: Name,
    prefix: &str,
    header: &ModelHeader<'a>,
    mut symbols: Vec<SymbolLine<'a>>,
) -> KconfigFile {
    // `y = n` replaces `n`, because `depends on n` marks a symbol as intentionally disabled, which
    // is never reported.
    let contradiction =
        Expr::Compare(Term::Level(Tristate::Yes), Relation::Equal, Term::Level(Tristate::No));
    for forced in &header.forced_symbols {
        let condition = if forced.is_enabled { None } else { Some(contradiction.clone()) };
        symbols.push(SymbolLine { name: forced.name, condition, line: forced.line });
    }
    let mut entries: Vec<Entry> = Vec::new();
    let mut entry_indices = Map::default();
    for SymbolLine { name, condition, line } in symbols {
        let entry_index = *entry_indices.entry(name).or_insert_with(|| {
            let is_always_on =
                header.forced_symbols.iter().any(|forced| forced.is_enabled && forced.name == name);
            let location = Location { path, line };
            entries.push(create_entry(normalize_name(name, prefix), location, is_always_on));
            entries.len() - 1
        });
        let dependency = match condition {
            None => continue,
            Some(Expr::Term(Term::Level(Tristate::No))) => contradiction.clone(),
            Some(condition) => condition,
        };
        let mut property =
            Property { line, attribute: Attribute::Depends(dependency), condition: None };
        property.rewrite_terms(&mut |term| *term = translate_term(*term, prefix));
        entries[entry_index].properties.push(property);
    }
    KconfigFile {
        statements: entries
            .into_iter()
            .map(|entry| KconfigStatement::Entry(Arc::new(entry)))
            .collect(),
        diagnostics: Vec::new(),
        unterminated_line: None,
    }
}

/// Returns a bool entry that has the default `y` if `is_always_on`, and otherwise a prompt.
fn create_entry(name: Name, location: Location, is_always_on: bool) -> Entry {
    let create_property = |attribute| Property { line: location.line, attribute, condition: None };
    let value_source = if is_always_on {
        Attribute::Default(Expr::Term(Term::Level(Tristate::Yes)))
    } else {
        Attribute::Prompt
    };
    Entry {
        kind: EntryKind::Config,
        location,
        name,
        properties: vec![
            create_property(Attribute::Type(Type::Bool)),
            create_property(value_source),
        ],
        has_macros: false,
        is_damaged: false,
        digests: Default::default(),
    }
}

/// Normalizes the path in a `FILE_` symbol, and strips `prefix` from any other `name`.
fn normalize_name(name: &str, prefix: &str) -> Name {
    match name.strip_prefix("FILE_") {
        Some(path) => format_file_symbol(path),
        None => name.strip_prefix(prefix).unwrap_or(name).into(),
    }
}

/// Translates an operand of the model's syntax. A name without `prefix` becomes a probe.
fn translate_term(term: Term, prefix: &str) -> Term {
    match term.to_string().as_str() {
        "0" | "false" => Term::Quoted("0".into()),
        "1" | "true" => Term::Level(Tristate::Yes),
        _ if term.as_symbol().is_none() => term,
        name if name.starts_with(prefix) => Term::Word(normalize_name(name, prefix)),
        name => Term::Probe(name.into()),
    }
}
