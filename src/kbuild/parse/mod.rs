//! The parser for Makefiles. `grammar/makefile.ebnf` describes what it accepts.

pub(crate) mod text;

pub(crate) use text::{Text, format_text, is_literal};

use crate::base::{
    InputDiagnostic, Location, MAX_NESTING, Name, Tool, find_closing_bracket, split_arguments,
};
use std::borrow::Cow;
use text::{CONTINUATION, TextParser, find_outside_references, has_unterminated_reference};

pub(super) const MISSING_SEPARATOR: &str =
    "missing separator: this line is no assignment, rule or directive";
pub(super) const UNTERMINATED_REFERENCE: &str = "unterminated variable reference";
pub(super) const INVALID_CONDITIONAL: &str = "invalid syntax in conditional";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AssignmentOperator {
    Recursive,
    Simple,
    Append,
    IfUnset,
    /// `!=`, and compiler flags and commands, whose values are never needed.
    Opaque,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Modifiers {
    pub(crate) is_exported: bool,
    pub(crate) is_override: bool,
}

#[derive(Debug)]
pub(crate) struct Assignment {
    pub(crate) name: Text,
    pub(crate) operator: AssignmentOperator,
    pub(crate) value: Text,
    pub(crate) modifiers: Modifiers,
}

#[derive(Debug)]
pub(crate) enum ConditionalTest {
    Defined(Text),
    Equal(Text, Text),
    Unparsable,
}

#[derive(Debug)]
pub(crate) enum Statement {
    Assign(Assignment),
    Undefine(Text, Modifiers),
    If {
        location: Location,
        test: ConditionalTest,
        references_symbol: bool,
        branches: [Vec<Statement>; 2],
    },
    Include {
        files: Text,
        is_optional: bool,
    },
    /// `export` or `unexport`. Without names it applies to all variables.
    Export {
        names: Text,
        is_exported: bool,
    },
    Vpath,
    Rule {
        targets: Text,
        pattern: Option<Text>,
        prerequisites: Text,
    },
    /// A line of a recipe. In configurations where no rule precedes it, it means `otherwise`.
    Recipe {
        otherwise: Vec<Statement>,
    },
    /// A line without a separator, which must expand to a rule or to whitespace.
    Expand(Text),
    /// A line that make rejects if it takes the enclosing branch.
    Invalid(Location, &'static str),
}

#[derive(Debug, Default)]
pub struct ParsedMakefile {
    pub(crate) statements: Vec<Statement>,
    /// The diagnostics that do not depend on the configuration.
    pub diagnostics: Vec<InputDiagnostic>,
    /// Whether the text ends inside a conditional or a `define`.
    pub(crate) is_incomplete: bool,
}

/// Whether a line that starts with a tab is a recipe.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RecipeContext {
    Never,
    Always,
    /// It depends on the configuration.
    Conditional,
}

impl RecipeContext {
    fn merge(self, other: RecipeContext) -> RecipeContext {
        if self == other { self } else { RecipeContext::Conditional }
    }
}

/// A conditional whose `endif` has not been read yet.
struct OpenMakeConditional {
    location: Location,
    test: ConditionalTest,
    references_symbol: bool,
    branches: [Vec<Statement>; 2],
    branch: usize,
    /// `else ifeq` shares the `endif` of the conditional before it.
    is_chained: bool,
    has_else: bool,
    starts_with_tab: bool,
    /// The context at the start, and after an `else` that at the end of the first branch.
    other_context: RecipeContext,
}

/// The meaning of a line that defines or removes a variable.
enum VariableDefinition<'a> {
    Assignment { name: &'a str, operator: AssignmentOperator, value: &'a str },
    Define(&'a str),
    Undefine(&'a str),
}

struct MakefileParser<'a> {
    prefix: &'a str,
    file: ParsedMakefile,
    open_conditionals: Vec<OpenMakeConditional>,
    context: RecipeContext,
    /// Whether the last statement is a recipe line that no conditional affects.
    is_in_recipe: bool,
    /// The location of the current line.
    location: Location,
    counts_lines: bool,
}

pub fn parse_makefile(path: Name, text: &str, prefix: &str) -> ParsedMakefile {
    let location = Location { path, line: 1 };
    if crate::base::has_bare_returns(text.as_bytes()) {
        let diagnostics =
            vec![InputDiagnostic::skipped(location, crate::base::BARE_RETURNS_MESSAGE)];
        return ParsedMakefile { diagnostics, ..ParsedMakefile::default() };
    }
    MakefileParser::new(location, prefix).parse_lines(text)
}

/// Parses the argument of the `$(eval …)` at `location`, or a part of it that may follow a rule.
pub(super) fn parse_evaluated(location: Location, text: &str, prefix: &str) -> ParsedMakefile {
    let context = RecipeContext::Conditional;
    MakefileParser { context, counts_lines: false, ..MakefileParser::new(location, prefix) }
        .parse_lines(text)
}

/// Returns each logical line with the number of its first physical line.
fn split_logical_lines(text: &str) -> impl Iterator<Item = (u32, Cow<'_, str>)> {
    let mut lines = text.lines().zip(1..);
    std::iter::from_fn(move || {
        let (first, number) = lines.next()?;
        let mut line = Cow::Borrowed(first);
        while ends_with_escape(&line) {
            let joined = line.to_mut();
            joined.pop();
            joined.push(CONTINUATION);
            joined.push_str(lines.next().unwrap_or_default().0);
        }
        Some((number, line))
    })
}

pub(super) fn ends_with_escape(text: &str) -> bool {
    text.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

fn remove_comment(line: &str) -> &str {
    if !line.contains('#') {
        return line;
    }
    let mut start = 0;
    while let Some(offset) = find_outside_references(&line[start..], b"#") {
        if !ends_with_escape(&line[..start + offset]) {
            return &line[..start + offset];
        }
        start += offset + 1;
    }
    line
}

fn split_first_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let length = text.bytes().position(|byte| byte.is_ascii_whitespace());
    let (word, rest) = text.split_at(length.unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

fn is_conditional_keyword(word: &str) -> bool {
    matches!(word, "ifdef" | "ifndef" | "ifeq" | "ifneq")
}

/// Whether the variable holds compiler flags or a command.
pub(super) fn is_flags_variable(name: &str) -> bool {
    let literal_prefix = name.split('$').next().unwrap_or(name);
    ["FLAGS", "flags-", "cmd_"].iter().any(|part| literal_prefix.contains(part))
        && !literal_prefix.contains("flags-obj")
}

/// Splits `name = value`. The name has no whitespace outside of references.
fn split_assignment(text: &str) -> Option<VariableDefinition<'_>> {
    let mut end = find_outside_references(text, b":= \t\x0c")?;
    if text.as_bytes()[end] == b'=' && text[..end].ends_with(['+', '?', '!']) {
        end -= 1;
    }
    let (operator, length) = match text[end..].trim_ascii_start().as_bytes() {
        [b'=', ..] => (AssignmentOperator::Recursive, 1),
        [b'+', b'=', ..] => (AssignmentOperator::Append, 2),
        [b':', b'=', ..] => (AssignmentOperator::Simple, 2),
        [b':', b':', b'=', ..] => (AssignmentOperator::Simple, 3),
        [b':', b':', b':', b'=', ..] => (AssignmentOperator::Simple, 4),
        [b'?', b'=', ..] => (AssignmentOperator::IfUnset, 2),
        [b'!', b'=', ..] => (AssignmentOperator::Opaque, 2),
        _ => return None,
    };
    let value = text[end..].trim_ascii_start()[length..].trim_ascii_start();
    Some(VariableDefinition::Assignment { name: &text[..end], operator, value })
}

fn parse_definition(mut text: &str) -> Option<(VariableDefinition<'_>, Modifiers)> {
    let mut modifiers = Modifiers::default();
    loop {
        if let Some(assignment) = split_assignment(text) {
            return Some((assignment, modifiers));
        }
        let (word, rest) = split_first_word(text);
        match word {
            "export" => modifiers.is_exported = true,
            "override" => modifiers.is_override = true,
            "private" => {}
            "define" => return Some((VariableDefinition::Define(rest.trim_ascii()), modifiers)),
            "undefine" => {
                return Some((VariableDefinition::Undefine(rest.trim_ascii()), modifiers));
            }
            _ => return None,
        }
        text = rest;
    }
}

/// Whether `line` is an assignment up to its operator, so that what follows is the value.
pub(super) fn is_assignment(line: &str) -> bool {
    matches!(
        parse_definition(line.trim_ascii_start()),
        Some((VariableDefinition::Assignment { .. }, _))
    )
}

/// Returns the two operands of `ifeq (a,b)` or `ifeq "a" "b"`.
fn split_operands(text: &str) -> Option<(&str, &str)> {
    fn split_quoted(text: &str) -> Option<(&str, &str)> {
        let quote = text.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        text[1..].split_once(quote)
    }
    let Some(inside) = text.strip_prefix('(') else {
        let (left, rest) = split_quoted(text)?;
        return Some((left, split_quoted(rest.trim_ascii_start())?.0));
    };
    let [left, rest] = split_arguments(inside, b'(', b')', 2)[..] else { return None };
    Some((
        left.trim_ascii_end(),
        rest[..find_closing_bracket(rest, b'(', b')')?].trim_ascii_start(),
    ))
}

impl<'a> MakefileParser<'a> {
    fn new(location: Location, prefix: &'a str) -> Self {
        MakefileParser {
            prefix,
            file: ParsedMakefile::default(),
            open_conditionals: Vec::new(),
            context: RecipeContext::Never,
            is_in_recipe: false,
            location,
            counts_lines: true,
        }
    }

    fn parse_lines(mut self, text: &str) -> ParsedMakefile {
        let mut lines = split_logical_lines(text);
        while let Some((number, line)) = lines.next() {
            if self.counts_lines {
                self.location.line = number;
            }
            if self.open_conditionals.len() > MAX_NESTING {
                let message = format!("conditionals nest deeper than {MAX_NESTING}");
                self.file.diagnostics.push(InputDiagnostic::skipped(self.location, message));
                while !self.open_conditionals.is_empty() {
                    self.end_if();
                }
                break;
            }
            self.read_line(&line, &mut lines);
        }
        while !self.open_conditionals.is_empty() {
            let outermost =
                self.open_conditionals.iter().rfind(|conditional| !conditional.is_chained);
            self.location = outermost.map_or(self.location, |conditional| conditional.location);
            self.report_error("this conditional has no 'endif'");
            self.file.is_incomplete = true;
            self.end_if();
        }
        self.file
    }

    fn get_statements(&mut self) -> &mut Vec<Statement> {
        match self.open_conditionals.last_mut() {
            Some(conditional) => &mut conditional.branches[conditional.branch],
            None => &mut self.file.statements,
        }
    }

    fn push_statement(&mut self, statement: Statement) {
        self.is_in_recipe = false;
        self.get_statements().push(statement);
    }

    /// Reports an error that make detects in skipped branches too.
    fn report_error(&mut self, message: impl Into<String>) {
        self.file.diagnostics.push(InputDiagnostic::syntax_error(
            self.location,
            Tool::Make,
            message,
        ));
    }

    /// Reports an error that make detects only if it takes the enclosing branch.
    fn reject_line(&mut self, message: &'static str) {
        if self.open_conditionals.is_empty() && self.context != RecipeContext::Conditional {
            self.report_error(message);
        } else {
            self.push_statement(Statement::Invalid(self.location, message));
        }
    }

    fn read_line<'t>(&mut self, line: &str, lines: &mut impl Iterator<Item = (u32, Cow<'t, str>)>) {
        let starts_with_tab = line.starts_with('\t');
        if starts_with_tab && self.context == RecipeContext::Always {
            return self.mark_recipe();
        }
        let text = remove_comment(line).trim_ascii_start();
        if text.is_empty() {
            return;
        }
        let mut parser = TextParser::new(line, self.location, self.counts_lines);
        let definition = parse_definition(text);
        if definition.is_none() && self.read_conditional(&mut parser, text, starts_with_tab) {
            return;
        }
        let may_be_recipe = starts_with_tab && self.context == RecipeContext::Conditional;
        let statement_count = self.get_statements().len();
        let context = match definition {
            Some((definition, modifiers)) => {
                self.read_definition(&mut parser, definition, modifiers, lines);
                RecipeContext::Never
            }
            None => self.read_statement(&mut parser, text, starts_with_tab),
        };
        if may_be_recipe {
            let otherwise = self.get_statements().split_off(statement_count);
            self.push_statement(Statement::Recipe { otherwise });
        } else {
            self.context = context;
        }
    }

    fn mark_recipe(&mut self) {
        if !self.is_in_recipe {
            self.push_statement(Statement::Recipe { otherwise: Vec::new() });
            self.is_in_recipe = true;
        }
    }

    /// Returns whether `text` is a conditional directive.
    fn read_conditional(
        &mut self,
        parser: &mut TextParser,
        text: &str,
        starts_with_tab: bool,
    ) -> bool {
        let (keyword, rest) = split_first_word(text);
        let may_be_recipe = starts_with_tab && self.context == RecipeContext::Conditional;
        match keyword {
            // The shell has an `else` too.
            "else"
                if may_be_recipe
                    && !self
                        .open_conditionals
                        .last()
                        .is_some_and(|conditional| conditional.starts_with_tab) =>
            {
                return false;
            }
            "else" | "endif" if self.open_conditionals.is_empty() => {
                self.report_error(format!("this '{keyword}' has no conditional"));
            }
            "else" => {
                self.begin_else();
                if is_conditional_keyword(split_first_word(rest).0) {
                    self.begin_if(parser, rest, true, starts_with_tab);
                }
            }
            "endif" => self.end_if(),
            _ if is_conditional_keyword(keyword) => {
                self.begin_if(parser, text, false, starts_with_tab)
            }
            // The line still opens a conditional, so that its `endif` is no second error.
            _ if keyword.starts_with("ifeq(") || keyword.starts_with("ifneq(") => {
                self.begin_if(parser, text, false, starts_with_tab);
            }
            _ => return false,
        }
        true
    }

    fn begin_if(
        &mut self,
        parser: &mut TextParser,
        text: &str,
        is_chained: bool,
        starts_with_tab: bool,
    ) {
        let (keyword, rest) = split_first_word(text);
        let test = match (keyword, split_operands(rest)) {
            ("ifdef" | "ifndef", _) => {
                ConditionalTest::Defined(parser.parse(rest.trim_ascii_end()))
            }
            ("ifeq" | "ifneq", Some((left, right))) => {
                ConditionalTest::Equal(parser.parse(left), parser.parse(right))
            }
            ("ifeq" | "ifneq", None) => {
                self.reject_line(INVALID_CONDITIONAL);
                ConditionalTest::Unparsable
            }
            _ => {
                self.reject_line("missing separator: a space must follow 'ifeq' and 'ifneq'");
                ConditionalTest::Unparsable
            }
        };
        self.is_in_recipe = false;
        self.open_conditionals.push(OpenMakeConditional {
            location: self.location,
            test,
            references_symbol: rest.contains(self.prefix),
            branches: Default::default(),
            branch: usize::from(keyword.starts_with("ifn")),
            is_chained,
            has_else: false,
            starts_with_tab,
            other_context: self.context,
        });
    }

    fn begin_else(&mut self) {
        self.is_in_recipe = false;
        let Some(conditional) = self.open_conditionals.last_mut() else { return };
        if conditional.has_else {
            return self.report_error("this conditional has a second 'else'");
        }
        conditional.has_else = true;
        conditional.branch ^= 1;
        std::mem::swap(&mut conditional.other_context, &mut self.context);
    }

    fn end_if(&mut self) {
        while let Some(conditional) = self.open_conditionals.pop() {
            let OpenMakeConditional { location, test, references_symbol, branches, .. } =
                conditional;
            self.context = self.context.merge(conditional.other_context);
            self.push_statement(Statement::If { location, test, references_symbol, branches });
            if !conditional.is_chained {
                break;
            }
        }
    }

    fn read_definition<'l>(
        &mut self,
        parser: &mut TextParser,
        definition: VariableDefinition,
        modifiers: Modifiers,
        lines: &mut impl Iterator<Item = (u32, Cow<'l, str>)>,
    ) {
        let body;
        let mut body_parser = None;
        let (name, mut operator, value) = match definition {
            VariableDefinition::Undefine(name) => {
                return self.push_statement(Statement::Undefine(parser.parse(name), modifiers));
            }
            VariableDefinition::Assignment { name, operator, value } => (name, operator, value),
            VariableDefinition::Define(header) => {
                body = self.read_define_body(lines);
                let location = Location {
                    line: self.location.line + u32::from(self.counts_lines),
                    ..self.location
                };
                body_parser = Some(TextParser::new(&body, location, self.counts_lines));
                match split_assignment(header) {
                    Some(VariableDefinition::Assignment { name, operator, .. }) => {
                        (name, operator, &*body)
                    }
                    _ => (header, AssignmentOperator::Recursive, &*body),
                }
            }
        };
        if name.is_empty() {
            return self.reject_line("empty variable name");
        }
        if is_flags_variable(name) && !value.trim_ascii_end().ends_with(".o") {
            // kbuild expands all flags, but only the commands that it runs.
            let is_expanded = operator == AssignmentOperator::Simple || !name.contains("cmd_");
            if is_expanded && has_unterminated_reference(value) {
                self.reject_line(UNTERMINATED_REFERENCE);
            }
            operator = AssignmentOperator::Opaque;
        }
        let name = parser.parse(name);
        let value = match &mut body_parser {
            _ if operator == AssignmentOperator::Opaque => Text::default(),
            Some(body_parser) => body_parser.parse(value),
            None => parser.parse(value),
        };
        self.push_statement(Statement::Assign(Assignment { name, operator, value, modifiers }));
    }

    fn read_define_body<'l>(
        &mut self,
        lines: &mut impl Iterator<Item = (u32, Cow<'l, str>)>,
    ) -> String {
        let mut body = Vec::new();
        let mut depth = 0;
        for (_, line) in lines {
            match split_first_word(&line).0 {
                _ if line.starts_with('\t') => {}
                "define" => depth += 1,
                "endef" if depth == 0 => return body.join("\n"),
                "endef" => depth -= 1,
                _ => {}
            }
            body.push(line);
        }
        self.report_error("this 'define' has no 'endef'");
        self.file.is_incomplete = true;
        String::new()
    }

    /// Reads a directive or a rule, and returns the context after it.
    fn read_statement(
        &mut self,
        parser: &mut TextParser,
        text: &str,
        starts_with_tab: bool,
    ) -> RecipeContext {
        let text = text.trim_ascii_end();
        let (keyword, rest) = split_first_word(text);
        match keyword {
            "include" | "-include" | "sinclude" => {
                let is_optional = keyword != "include";
                self.push_statement(Statement::Include { files: parser.parse(rest), is_optional });
            }
            "export" | "unexport" => {
                let is_exported = keyword == "export";
                self.push_statement(Statement::Export { names: parser.parse(rest), is_exported });
            }
            "vpath" => self.push_statement(Statement::Vpath),
            "load" | "-load" => {
                let message = "cannot evaluate the object that this 'load' directive names";
                self.file.diagnostics.push(InputDiagnostic::skipped(self.location, message));
            }
            _ if starts_with_tab && !text.starts_with(super::value::UNKNOWN) => {
                self.reject_line("recipe commences before first target: this line starts with a tab, but follows no rule");
            }
            "endef" => self.reject_line("this 'endef' has no 'define'"),
            _ => return self.read_rule(parser, text),
        }
        RecipeContext::Never
    }

    fn read_rule(&mut self, parser: &mut TextParser, line: &str) -> RecipeContext {
        let semicolon = find_outside_references(line, b";");
        let text = &line[..semicolon.unwrap_or(line.len())];
        let Some(colon) = find_outside_references(text, b":") else {
            if has_unterminated_reference(text) {
                self.reject_line(UNTERMINATED_REFERENCE);
            } else if text.contains('$') || text.contains(super::value::UNKNOWN) {
                self.push_statement(Statement::Expand(parser.parse(text)));
                return RecipeContext::Conditional;
            } else {
                self.reject_line(MISSING_SEPARATOR);
            }
            // The lines after it may be the recipe of a mistyped rule.
            return RecipeContext::Always;
        };
        let right = text[colon..].trim_start_matches(':').trim_ascii_start();
        // A target-specific variable.
        if parse_definition(right).is_some() {
            return RecipeContext::Never;
        }
        let targets = parser.parse(text[..colon].trim_end_matches('&'));
        let (pattern, prerequisites) = match find_outside_references(right, b":") {
            Some(colon) => (Some(parser.parse(&right[..colon])), &right[colon + 1..]),
            None => (None, right),
        };
        let prerequisites = parser.parse(prerequisites);
        self.push_statement(Statement::Rule { targets, pattern, prerequisites });
        if semicolon.is_some() {
            self.mark_recipe();
        }
        RecipeContext::Always
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_text(text: &str) -> ParsedMakefile {
        parse_makefile("Makefile".into(), text, "CONFIG_")
    }

    /// Formats the assignments, conditionals and rules of `statements`.
    fn format_statements(statements: &[Statement]) -> Vec<String> {
        statements.iter().map(format_statement).collect()
    }

    fn format_statement(statement: &Statement) -> String {
        match statement {
            Statement::Assign(Assignment { name, operator, value, .. }) => {
                format!("{} {operator:?} {}", format_text(name), format_text(value))
            }
            Statement::If { test: ConditionalTest::Defined(name), branches, .. } => {
                let [then, otherwise] =
                    branches.each_ref().map(|branch| format_statements(branch).join("; "));
                format!("defined {} [{then}] [{otherwise}]", format_text(name))
            }
            Statement::Rule { targets, prerequisites, .. } => {
                format!("{} <- {}", format_text(targets), format_text(prerequisites))
            }
            Statement::Recipe { .. } => "recipe".into(),
            _ => panic!("unexpected statement {statement:?}"),
        }
    }

    #[test]
    fn assignments_and_rules_are_parsed() {
        let parsed = parse_text(
            "obj-${CONFIG_A} += a.o# comment\nx := $(y:.c=.o)\nz ?= 1\nCFLAGS_a.o = -O2\na.o: b.c\n\tcc\n\tld\n",
        );
        let expected = [
            "obj-$(CONFIG_A) Append a.o",
            "x Simple $(y:.c=.o)",
            "z IfUnset 1",
            "CFLAGS_a.o Opaque ",
            "a.o <- b.c",
            "recipe",
        ];
        assert_eq!(format_statements(&parsed.statements), expected);
        assert_eq!(parsed.diagnostics, []);
    }

    #[test]
    fn a_negated_conditional_swaps_its_branches() {
        let parsed = parse_text("ifndef A\nx = 1\nelse ifdef B\nx = 2\nendif\n");
        assert_eq!(
            format_statements(&parsed.statements),
            ["defined A [defined B [x Recursive 2] []] [x Recursive 1]"]
        );
    }

    #[test]
    fn continued_words_keep_their_line_numbers() {
        let parsed = parse_text("\nobj-y += a.o \\\n\tb.o \\\n\tc.o\n");
        let [Statement::Assign(assignment)] = &parsed.statements[..] else {
            panic!("expected one assignment: {parsed:?}")
        };
        assert_eq!(
            Vec::from_iter(assignment.value.iter().map(|word| word.location.line)),
            [2, 3, 4]
        );
    }

    #[test]
    fn unbalanced_conditionals_are_syntax_errors() {
        let parsed = parse_text("endif\nifdef A\nx = 1\n");
        let create_error = |line, message| {
            InputDiagnostic::syntax_error(
                Location { path: "Makefile".into(), line },
                Tool::Make,
                message,
            )
        };
        let expected = [
            create_error(1, "this 'endif' has no conditional"),
            create_error(2, "this conditional has no 'endif'"),
        ];
        assert_eq!(parsed.diagnostics, expected);
        assert!(parsed.is_incomplete);
    }
}
