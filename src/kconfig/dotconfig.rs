//! Parses and formats a `.config` or a defconfig as `conf` does.

use super::ast::Type;
use super::conf_behavior::ConfBehavior;
use crate::base::{Map, Name, is_word_byte, strip_bom};

/// A byte that is not valid UTF-8 is stored in a value as this private-use code point plus the
/// byte.
const RAW_BYTE_BASE: u32 = 0x10_fe00;

/// A line that assigns a symbol. "is not set" assigns the value `n`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setting {
    pub(crate) name: Name,
    /// The source text, including the quotes of a string.
    pub(crate) value: String,
    pub(crate) line: u32,
}

/// The user's values, in order. `conf` applies a value only if its symbol is visible.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    settings: Vec<Setting>,
    indices: Map<Name, smallvec::SmallVec<usize, 1>>,
}

/// One line of a `.config`, as `conf` reads it.
pub(crate) enum ConfigLine {
    Setting(Setting),
    /// A comment or an empty line.
    Comment,
    /// Anything else, including a comment that only resembles "is not set". It has no effect.
    Malformed,
}

impl ConfigLine {
    /// `behavior` is `None` for a file that `conf` or coroner wrote.
    pub(crate) fn parse(
        text: &str,
        line: u32,
        prefix: &str,
        behavior: Option<&ConfBehavior>,
    ) -> ConfigLine {
        let parse_name = |text: &str| {
            let name = text.strip_prefix(prefix)?;
            let is_valid = name.bytes().all(|byte| is_word_byte(byte) || byte == b'-');
            (is_valid && !name.is_empty()).then(|| Name::from(name))
        };
        if let Some(comment) = text.trim_start().strip_prefix('#') {
            let words: Vec<&str> = comment.split_whitespace().take(4).collect();
            let [subject, "is", "not", last] = words[..] else { return ConfigLine::Comment };
            if !last.starts_with("set") {
                return ConfigLine::Comment;
            }
            let Some(name) = parse_name(subject) else { return ConfigLine::Comment };
            let allows_suffix = behavior.is_none_or(|behavior| behavior.allows_text_after_unset);
            let suffix = text.strip_prefix("# ").and_then(|rest| rest.strip_prefix(subject));
            let suffix = suffix.and_then(|rest| rest.strip_prefix(" is not set"));
            if suffix.is_some_and(|suffix| suffix.is_empty() || allows_suffix) {
                return ConfigLine::Setting(Setting { name, value: "n".into(), line });
            }
            return ConfigLine::Malformed;
        }
        if text.trim().is_empty() {
            return ConfigLine::Comment;
        }
        let Some((subject, value)) = text.split_once('=') else { return ConfigLine::Malformed };
        let Some(name) = parse_name(subject) else { return ConfigLine::Malformed };
        let value = match value.strip_prefix('"') {
            Some(rest) if behavior.is_some_and(|behavior| behavior.has_raw_strings) => {
                let Some(content) = rest.strip_suffix('"') else { return ConfigLine::Malformed };
                format_value(content, Type::String)
            }
            _ => value.into(),
        };
        ConfigLine::Setting(Setting { name, value, line })
    }
}

/// Decodes a `.config` so that [`encode`] restores each byte, also of a Latin-1 string.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| char::from_u32(RAW_BYTE_BASE + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in strip_bom(bytes).utf8_chunks() {
        for character in chunk.valid().chars() {
            if get_raw_byte(character).is_some() {
                text.extend(character.to_string().as_bytes().iter().filter_map(escape));
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text
}

/// The bytes of a `.config` whose values come from [`decode`].
pub(crate) fn encode(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match get_raw_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

fn get_raw_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(RAW_BYTE_BASE)?).ok()
}

impl Answers {
    pub fn parse(bytes: &[u8], prefix: &str) -> Answers {
        Answers::parse_with(bytes, prefix, None)
    }

    /// Parses `bytes` as a `conf` with the given `behavior` does.
    pub(crate) fn parse_with(
        bytes: &[u8],
        prefix: &str,
        behavior: Option<&ConfBehavior>,
    ) -> Answers {
        let mut answers = Answers::default();
        for (text, line) in decode(bytes).lines().zip(1..) {
            if let ConfigLine::Setting(setting) = ConfigLine::parse(text, line, prefix, behavior) {
                answers.push(setting);
            }
        }
        answers
    }

    pub(crate) fn push(&mut self, setting: Setting) {
        let indices = self.indices.entry(setting.name).or_default();
        indices.push(self.settings.len());
        self.settings.push(setting);
    }

    /// Overrides any earlier value. `value` is written as in a `.config`.
    pub fn set(&mut self, name: Name, value: impl Into<String>) {
        let value = value.into();
        self.push(Setting { name, value, line: 0 });
    }

    /// Appends the settings of `other`, which override those of `self`.
    pub(crate) fn with_overrides(mut self, other: &Answers) -> Answers {
        for setting in other.settings() {
            self.push(setting.clone());
        }
        self
    }

    /// Returns the last setting of each symbol, in order.
    pub(crate) fn settings(&self) -> impl Iterator<Item = &Setting> {
        let is_last = |(index, setting): &(usize, &Setting)| {
            self.indices[&setting.name].last() == Some(index)
        };
        self.settings.iter().enumerate().filter(is_last).map(|(_, setting)| setting)
    }

    /// Every setting, including those that a later one overrides.
    pub(crate) fn all_settings(&self) -> &[Setting] {
        &self.settings
    }

    /// Returns the index of the last setting of `name`. Among the members of a choice, the highest
    /// index takes precedence.
    pub(crate) fn get_rank(&self, name: Name) -> Option<usize> {
        self.indices.get(&name)?.last().copied()
    }

    /// Returns the source text of the last value of `name`.
    pub fn get_raw_value(&self, name: Name) -> Option<&str> {
        Some(&self.settings[self.get_rank(name)?].value)
    }

    /// Returns the last value of `name` that is valid for the type `kind`, without quotes.
    pub(crate) fn get_typed_value(&self, name: Name, kind: Type) -> Option<Name> {
        let mut latest_first = self.indices.get(&name)?.iter().rev();
        latest_first.find_map(|&index| parse_value(&self.settings[index].value, kind))
    }

    /// Like [`Self::get_raw_value`], but returns `n` if `name` has no setting.
    pub fn get_raw_value_or_no(&self, name: Name) -> &str {
        self.get_raw_value(name).unwrap_or("n")
    }

    /// Returns a hash that is independent of the order of the settings, and stable across releases.
    pub(crate) fn compute_digest(&self) -> u128 {
        let hash_setting = |setting: &Setting| {
            xxhash_rust::xxh3::xxh3_128([&*setting.name, &setting.value].join("=").as_bytes())
        };
        self.settings().map(hash_setting).fold(0, u128::wrapping_add)
    }

    /// The settings as lines of a `.config`.
    pub fn to_text(&self, prefix: &str) -> String {
        let lines =
            self.settings().map(|setting| format_line(prefix, setting.name, &setting.value));
        lines.collect()
    }
}

/// Formats the `.config` line that assigns `value` to `name`.
pub(crate) fn format_line(prefix: &str, name: Name, value: &str) -> String {
    match value {
        "n" => format!("# {prefix}{name} is not set\n"),
        _ => format!("{prefix}{name}={value}\n"),
    }
}

/// Parses `text` as a value of type `kind`. Returns `None` if `conf` would ignore the line.
pub(crate) fn parse_value(text: &str, kind: Type) -> Option<Name> {
    let is_number = |digits: &str, radix| {
        !digits.is_empty() && digits.chars().all(|character| character.is_digit(radix))
    };
    let is_valid = match kind {
        // `conf` reads only the first letter, so "yes" is `y`.
        Type::Bool => {
            return text.get(..1).filter(|character| "yn".contains(character)).map(Name::from);
        }
        Type::Tristate => {
            return text.get(..1).filter(|character| "ymn".contains(character)).map(Name::from);
        }
        Type::String => return unquote_string(text).as_deref().map(Name::from),
        Type::Int => {
            let digits = text.strip_prefix('-').unwrap_or(text);
            is_number(digits, 10) && (digits == "0" || !digits.starts_with('0'))
        }
        Type::Hex => {
            is_number(text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text), 16)
        }
    };
    is_valid.then(|| text.into())
}

/// Formats `text` as a `.config` value of type `kind`.
pub fn format_value(text: &str, kind: Type) -> String {
    match kind {
        Type::String => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        _ => text.into(),
    }
}

fn unquote_string(text: &str) -> Option<String> {
    let mut characters = text.strip_prefix('"')?.chars();
    let mut unquoted = String::new();
    loop {
        match characters.next()? {
            '"' => return Some(unquoted),
            '\\' => unquoted.push(characters.next()?),
            plain => unquoted.push(plain),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_takes_precedence_and_malformed_lines_are_ignored() {
        let text =
            "CONFIG_A=y\nCONFIG_B=m\n# CONFIG_A is not set\n#CONFIG_B is not set\nOTHER_C=y\n";
        let answers = Answers::parse(text.as_bytes(), "CONFIG_");
        assert_eq!(answers.to_text("CONFIG_"), "CONFIG_B=m\n# CONFIG_A is not set\n");
        assert_eq!(
            Vec::from_iter(answers.all_settings().iter().map(|setting| setting.line)),
            [1, 2, 3]
        );
    }

    #[test]
    fn a_value_is_validated_against_its_type() {
        for (text, kind, expected) in [
            ("yes", Type::Bool, Some("y")),
            ("m", Type::Bool, None),
            ("m", Type::Tristate, Some("m")),
            ("-12", Type::Int, Some("-12")),
            ("012", Type::Int, None),
            ("0xFF", Type::Hex, Some("0xFF")),
            ("0x", Type::Hex, None),
            (r#""a \"b\" \\""#, Type::String, Some(r#"a "b" \"#)),
            ("\"unterminated", Type::String, None),
        ] {
            assert_eq!(parse_value(text, kind), expected.map(Name::from), "{text}");
        }
    }

    #[test]
    fn an_invalid_value_does_not_override_a_valid_one() {
        let answers = Answers::parse(b"CONFIG_SIZE=8\nCONFIG_SIZE=large\n", "CONFIG_");
        assert_eq!(answers.get_raw_value("SIZE".into()), Some("large"));
        assert_eq!(answers.get_typed_value("SIZE".into(), Type::Int), Some("8".into()));
    }

    #[test]
    fn bytes_that_are_not_utf8_round_trip() {
        let bytes = b"CONFIG_NAME=\"caf\xe9\"\n";
        assert_eq!(encode(&Answers::parse(bytes, "CONFIG_").to_text("CONFIG_")), bytes);
    }
}
