//! Parses the error lines of compilers, assemblers and linkers.

use regex::Regex;
use std::sync::LazyLock;

/// A line of the form `PREFIX error: MESSAGE`.
#[derive(Clone, Copy)]
pub(crate) struct ErrorLine<'a> {
    /// The text before `error: `, such as `a.c:7:9: fatal ` or `ld.lld: `.
    pub(crate) prefix: &'a str,
    pub(crate) message: &'a str,
}

impl<'a> ErrorLine<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<ErrorLine<'a>> {
        let (prefix, message) = line.split_once("error: ")?;
        Some(ErrorLine { prefix, message })
    }

    pub(crate) fn is_fatal(self) -> bool {
        self.prefix.ends_with("fatal ")
    }

    /// Returns `message` up to a spelling suggestion, which names an unrelated identifier.
    pub(crate) fn message_without_suggestion(self) -> &'a str {
        self.message.split_once("did you mean").map_or(self.message, |(message, _)| message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MessageLevel {
    Error,
    Warning,
    Note,
}

/// A line of the form `PATH:LINE[:COLUMN]: LEVEL: MESSAGE`. GNU as capitalizes the level.
pub(crate) struct LocatedMessage<'a> {
    pub(crate) path: &'a str,
    /// 0 if the number is out of range.
    pub(crate) line: u32,
    pub(crate) level: MessageLevel,
    pub(crate) message: &'a str,
}

impl<'a> LocatedMessage<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<LocatedMessage<'a>> {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"^(\S+?|\{standard input\}|<inline asm>):(\d+):(?:\d+:)? (?:fatal )?([Ee]rror|[Ww]arning|note): (.*)";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let (_, [path, line_number, level, message]) = PATTERN.captures(line)?.extract();
        let level = match level {
            "error" | "Error" => MessageLevel::Error,
            "note" => MessageLevel::Note,
            _ => MessageLevel::Warning,
        };
        Some(LocatedMessage { path, line: line_number.parse().unwrap_or(0), level, message })
    }
}
