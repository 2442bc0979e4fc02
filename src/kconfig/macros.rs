//! Expands Kconfig's macro language without running commands. A `$(shell,…)` remains in the text as
//! an unknown value, unless a [`ShellEnvironment`] supplies its output.

use super::ast::AssignmentOperator;
use crate::base::{
    Location, MAX_NESTING, Map, find_closing_bracket, is_word_byte, split_arguments,
};
use crate::tree::Architecture;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

/// With [`UNKNOWN_END`], delimits the text of an unknown value. Equal probes have equal text.
const UNKNOWN_START: char = '\u{1}';
const UNKNOWN_END: char = '\u{2}';
/// The maximum number of bytes that one expansion may produce, including intermediate results.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

pub(crate) fn is_unknown(text: &str) -> bool {
    text.contains(UNKNOWN_START)
}

/// Marks unknown text that comes from an assignment which could not be read.
const UNREAD: char = '\u{3}';

/// The built-in functions, with their argument counts.
const FUNCTIONS: [(&str, usize); 6] =
    [("error-if", 2), ("filename", 0), ("info", 1), ("lineno", 0), ("shell", 1), ("warning-if", 2)];

pub(crate) fn is_unread(text: &str) -> bool {
    text.contains(UNREAD)
}

#[derive(Debug)]
pub(crate) enum MacroError {
    /// `conf` fails on the expansion too.
    Rejected(String),
    LimitExceeded(String),
}

impl std::fmt::Display for MacroError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (MacroError::Rejected(message) | MacroError::LimitExceeded(message)) = self;
        formatter.write_str(message)
    }
}

struct MacroVariable {
    value: String,
    is_recursive: bool,
}

/// The environment variables and command outputs that `conf` would see.
#[derive(Default)]
pub(crate) struct ShellEnvironment {
    pub(crate) environment: Map<String, String>,
    /// The standard output of each command.
    pub(crate) outputs: Map<String, String>,
    /// The commands that an expansion needed and that are not yet in `outputs`.
    pub(crate) pending_commands: RefCell<BTreeSet<String>>,
}

impl ShellEnvironment {
    /// Returns the value of the reference `name`, or `None` if it is a command that has not run
    /// yet.
    fn evaluate(&self, name: &str, arguments: &[String]) -> Option<String> {
        match (name, arguments) {
            ("shell", [command]) => {
                let output = self.outputs.get(command).cloned();
                if output.is_none() {
                    self.pending_commands.borrow_mut().insert(command.clone());
                }
                output
            }
            (name, []) => Some(self.environment.get(name).cloned().unwrap_or_default()),
            _ => Some(String::new()),
        }
    }
}

pub(crate) struct MacroExpander<'a> {
    architecture: &'a Architecture,
    shell: Option<&'a ShellEnvironment>,
    variables: Map<String, MacroVariable>,
}

/// The state of one level of an expansion.
struct ExpansionFrame<'a> {
    location: Location,
    arguments: &'a [String],
    depth: usize,
    /// The recursive variables that are being expanded without arguments.
    active_variables: &'a [&'a str],
}

impl<'a> MacroExpander<'a> {
    pub(crate) fn new(
        architecture: &'a Architecture,
        initial_variables: &BTreeMap<String, String>,
    ) -> Self {
        let create_variable = |(name, value): (&String, &String)| {
            (name.clone(), MacroVariable { value: value.clone(), is_recursive: false })
        };
        MacroExpander {
            architecture,
            shell: None,
            variables: initial_variables.iter().map(create_variable).collect(),
        }
    }

    pub(crate) fn with_shell(shell: &'a ShellEnvironment, architecture: &'a Architecture) -> Self {
        MacroExpander { architecture, shell: Some(shell), variables: Map::default() }
    }

    pub(crate) fn is_variable(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    pub(crate) fn assign(
        &mut self,
        location: Location,
        name: &str,
        operator: AssignmentOperator,
        value: &str,
    ) -> Result<(), MacroError> {
        let name = self.expand(name, location)?;
        let previous =
            if operator == AssignmentOperator::Append { self.variables.get(&name) } else { None };
        let is_recursive = previous
            .map_or(operator != AssignmentOperator::Simple, |previous| previous.is_recursive);
        let mut value = if is_recursive { value.to_owned() } else { self.expand(value, location)? };
        if let Some(previous) = previous {
            value = format!("{} {value}", previous.value);
        }
        self.variables.insert(name, MacroVariable { value, is_recursive });
        Ok(())
    }

    /// Gives the variable `name` an unknown value for which [`is_unread`] holds.
    pub(crate) fn mark_unread(&mut self, name: &str) {
        let value = format!("{UNKNOWN_START}{UNREAD}{name}{UNKNOWN_END}");
        self.variables.insert(name.into(), MacroVariable { value, is_recursive: false });
    }

    pub(crate) fn expand(&self, text: &str, location: Location) -> Result<String, MacroError> {
        let frame = ExpansionFrame { location, arguments: &[], depth: 0, active_variables: &[] };
        let mut budget = MAX_EXPANDED_BYTES;
        self.expand_text(text, &frame, &mut budget)
    }

    /// Returns the value that make exports to `conf` as `name`, if the architecture determines it.
    fn get_exported_variable(&self, name: &str) -> Option<&'static str> {
        let architecture_name = self.architecture.name;
        match name {
            "ARCH" | "SRCARCH" => Some(architecture_name.as_str()),
            "SUBARCH" | "HEADER_ARCH" => {
                Some(self.architecture.header_fallback.unwrap_or(architecture_name).as_str())
            }
            "srctree" => Some("."),
            _ => None,
        }
    }

    /// Expands each `$(…)` in `text`, and subtracts the length of the result from `budget`.
    fn expand_text(
        &self,
        mut text: &str,
        frame: &ExpansionFrame,
        budget: &mut usize,
    ) -> Result<String, MacroError> {
        if frame.depth > MAX_NESTING {
            let message = format!("a macro refers to itself, or nests deeper than {MAX_NESTING}");
            return Err(MacroError::LimitExceeded(message));
        }
        let mut expanded = String::new();
        while let Some((before, reference)) = text.split_once("$(") {
            let end = find_closing_bracket(reference, b'(', b')')
                .ok_or_else(|| MacroError::Rejected("'$(' has no closing ')'".into()))?;
            expanded += before;
            expanded += &self.expand_reference(&reference[..end], frame, budget)?;
            text = &reference[end + 1..];
        }
        expanded += text;
        let remaining_budget = budget.checked_sub(expanded.len() + 1);
        *budget = remaining_budget.ok_or_else(|| {
            MacroError::LimitExceeded("a macro expands to more than the limit of 1 MiB".into())
        })?;
        Ok(expanded)
    }

    /// `reference` is the text between `$(` and `)`.
    fn expand_reference(
        &self,
        reference: &str,
        frame: &ExpansionFrame,
        budget: &mut usize,
    ) -> Result<String, MacroError> {
        if let Ok(argument_number) = reference.parse::<usize>() {
            let argument = frame.arguments.get(argument_number.wrapping_sub(1));
            return Ok(argument.cloned().unwrap_or_default());
        }
        let depth = frame.depth + 1;
        let parts = split_arguments(reference, b'(', b')', usize::MAX).into_iter();
        let parts =
            parts.map(|part| self.expand_text(part, &ExpansionFrame { depth, ..*frame }, budget));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let name = parts[0].as_str();
        let arguments = &parts[1..];
        let variable = self.variables.get(name);
        if variable.is_none() {
            check_function_call(name, arguments)?;
        }
        Ok(match (variable, name) {
            (Some(variable), _) if variable.is_recursive => {
                let mut active_variables = frame.active_variables.to_vec();
                if arguments.is_empty() {
                    if active_variables.contains(&name) {
                        let message = format!("the macro '{name}' refers to itself");
                        return Err(MacroError::Rejected(message));
                    }
                    active_variables.push(name);
                }
                let inner = ExpansionFrame {
                    location: frame.location,
                    arguments,
                    depth,
                    active_variables: &active_variables,
                };
                self.expand_text(&variable.value, &inner, budget)?
            }
            (Some(variable), _) => variable.value.clone(),
            (None, "filename") => frame.location.path.to_string(),
            (None, "lineno") => frame.location.line.to_string(),
            (None, _) => {
                let value = match (self.shell, name) {
                    (Some(_), _) if parts.iter().any(|part| is_unknown(part)) => None,
                    (Some(shell), _) => shell.evaluate(name, arguments),
                    (None, "info" | "warning-if" | "error-if") => Some(String::new()),
                    (None, _) => self.get_exported_variable(name).map(String::from),
                };
                value.unwrap_or_else(|| format!("{UNKNOWN_START}{}{UNKNOWN_END}", parts.join(",")))
            }
        })
    }
}

/// Fails if `name` is a built-in function, and `conf` stops when it is called with `arguments`.
fn check_function_call(name: &str, arguments: &[String]) -> Result<(), MacroError> {
    if let Some((_, expected_count)) = FUNCTIONS.iter().find(|(function, _)| *function == name)
        && arguments.len() != *expected_count
    {
        let expected = crate::base::format_count(*expected_count, "argument");
        let message = format!("the function '{name}' takes {expected}, not {}", arguments.len());
        return Err(MacroError::Rejected(message));
    }
    match (name, arguments) {
        ("error-if", [condition, message]) if condition == "y" => {
            Err(MacroError::Rejected(message.replace([UNKNOWN_START, UNKNOWN_END], "")))
        }
        _ => Ok(()),
    }
}

/// Rewrites `$SRCARCH` and `${SRCARCH}` as `$(SRCARCH)`.
pub(crate) fn normalize_variables(text: &str) -> String {
    let mut segments = text.split('$');
    let mut normalized = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        let length = segment.bytes().take_while(|byte| is_word_byte(*byte)).count();
        normalized += &match segment.split_at(length) {
            ("", rest) if rest.starts_with('{') => format!("$({}", rest[1..].replacen('}', ")", 1)),
            ("", rest) => format!("${rest}"),
            (name, rest) => format!("$({name}){rest}"),
        };
    }
    normalized
}

/// Replaces the delimiters of each unknown value in the expanded `text` with `$(` and `)`.
pub(crate) fn restore_references(text: &str) -> String {
    text.replace(UNKNOWN_START, "$(").replace(UNKNOWN_END, ")")
}

#[cfg(test)]
mod tests {
    use super::AssignmentOperator::{Append, Recursive, Simple};
    use super::*;

    fn create_architecture() -> Architecture {
        Architecture {
            name: "x86".into(),
            aliases: Vec::new(),
            root_kconfig: "Kconfig".into(),
            header_fallback: None,
        }
    }

    fn create_location() -> Location {
        Location { path: "lib/Kconfig".into(), line: 7 }
    }

    /// Applies `assignments` in order, then expands `text`.
    fn expand_after(
        assignments: &[(&str, AssignmentOperator, &str)],
        text: &str,
    ) -> Result<String, String> {
        let architecture = create_architecture();
        let mut expander = MacroExpander::new(&architecture, &BTreeMap::new());
        for &(name, operator, value) in assignments {
            expander.assign(create_location(), name, operator, value).unwrap();
        }
        expander.expand(text, create_location()).map_err(|error| error.to_string())
    }

    #[test]
    fn only_a_recursive_variable_sees_later_assignments() {
        let assignments = [
            ("base", Simple, "1"),
            ("simple", Simple, "$(base)"),
            ("recursive", Recursive, "$(base)"),
            ("base", Append, "2"),
        ];
        assert_eq!(expand_after(&assignments, "$(simple)/$(recursive)").unwrap(), "1/1 2");
    }

    #[test]
    fn arguments_and_built_in_variables_are_substituted() {
        let assignments = [("swap", Recursive, "$(2):$(1)$(3)")];
        let expanded = expand_after(&assignments, "$(SRCARCH) $(swap,$(lineno),$(filename))");
        assert_eq!(expanded.unwrap(), "x86 lib/Kconfig:7");
    }

    #[test]
    fn invalid_references_are_errors() {
        for (text, expected) in [
            ("$(a)", "the macro 'a' refers to itself"),
            ("$(a", "'$(' has no closing ')'"),
            ("$(shell,a,b)", "the function 'shell' takes 1 argument, not 2"),
            ("$(error-if,y,no compiler)", "no compiler"),
        ] {
            assert_eq!(expand_after(&[("a", Recursive, "$(a)")], text).unwrap_err(), expected);
        }
    }

    #[test]
    fn a_command_is_unknown_until_its_output_is_supplied() {
        let architecture = create_architecture();
        let expand = |shell: &ShellEnvironment| {
            let expander = MacroExpander::with_shell(shell, &architecture);
            expander.expand("$(shell,cc -v)", create_location()).unwrap()
        };
        let mut shell = ShellEnvironment::default();
        assert_eq!(expand(&shell), "\u{1}shell,cc -v\u{2}");
        assert_eq!(Vec::from_iter(shell.pending_commands.take()), ["cc -v"]);
        shell.outputs.insert("cc -v".into(), "12.2".into());
        assert_eq!(expand(&shell), "12.2");
    }
}
