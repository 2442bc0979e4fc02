//! The Kconfig parser, built with nom. `grammar/kconfig.ebnf` describes the union of the dialects, which a tree's
//! [`Grammar`] restricts.

mod line;
mod lines;
mod placement;
mod recovery;
mod tokens;

use super::ast::*;
use super::grammar::Grammar;
use crate::base::{InputDiagnostic, Location, MAX_NESTING, Name, Tool, split_words, truncate_line};
use crate::tree::{TemplateLanguage, Tree};
use line::{AttributeLine, LineError, ParsedLine, parse_line};
use lines::LogicalLines;
use std::sync::Arc;

/// Parses `text` with the union of all dialects.
pub fn parse_any_dialect(path: Name, text: &str) -> KconfigFile {
    parse_file(path, text, &Grammar::default())
}

pub(super) fn read_file(
    tree: &Tree,
    path: Name,
    grammar: &Grammar,
) -> std::io::Result<KconfigFile> {
    if !tree.dialect.generated.is_empty() {
        return Ok(parse_file(
            path,
            &tree.read_text_as(TemplateLanguage::Kconfig, &path)?,
            grammar,
        ));
    }
    // The byte-order mark is kept: after it, old lexers do not recognize a comment.
    Ok(parse_file(path, &String::from_utf8_lossy(&tree.read(&path)?), grammar))
}

fn parse_file(path: Name, text: &str, grammar: &Grammar) -> KconfigFile {
    let mut parser = KconfigParser {
        grammar,
        lines: LogicalLines::new(text, grammar),
        file: KconfigFile::default(),
        entry: None,
        blocks: Vec::new(),
        choice_depth: 0,
        follows_error: false,
    };
    while let Some((number, text)) = parser.lines.next() {
        parser.read_line(&text, Location { path, line: number });
    }
    parser.close_entry();
    parser.file
}

/// Parses `text` as an expression, in which `->` may denote an implication.
pub(super) fn parse_formula(text: &str) -> Result<Expr, String> {
    let parse_operand = |text: &str| {
        line::parse_expression(text)
            .ok_or_else(|| format!("cannot read the condition '{}'", truncate_line(&text.trim())))
    };
    match text.split_once(" -> ") {
        Some((premise, conclusion)) => Ok(Expr::Or(vec![
            Expr::Not(Box::new(parse_operand(premise)?)),
            parse_operand(conclusion)?,
        ])),
        None => parse_operand(text),
    }
}

/// The entry to which attributes are added.
struct OpenEntry {
    entry: Entry,
    is_menuconfig: bool,
    has_help: bool,
    /// The macro lines since the last attribute. Kconfiglib continues an entry after them.
    macro_lines: Vec<KconfigStatement>,
}

struct KconfigParser<'a> {
    grammar: &'a Grammar,
    lines: LogicalLines<'a>,
    file: KconfigFile,
    entry: Option<OpenEntry>,
    /// The kinds of the open blocks, innermost last.
    blocks: Vec<EntryKind>,
    /// The number of choices in `blocks`.
    choice_depth: usize,
    /// Whether the previous line had an error, which may be the cause of one on this line.
    follows_error: bool,
}

impl KconfigParser<'_> {
    fn read_line(&mut self, text: &str, location: Location) {
        match parse_line(text, location, self.grammar) {
            Ok(ParsedLine::Blank) => return,
            Ok(line) => {
                if self.lines.lacks_final_newline() {
                    self.file.unterminated_line = Some(location);
                }
                let is_valid = self.add_line(line, text, location);
                self.follows_error = !is_valid;
            }
            Err(error) => {
                self.recover_from_error(error, text, location);
                self.follows_error = true;
            }
        }
        if let Some(open) = &mut self.entry {
            open.entry.has_macros |= text.contains("$(");
        }
    }

    /// Returns whether the line is valid in its context.
    fn add_line(&mut self, line: ParsedLine, text: &str, location: Location) -> bool {
        if self.choice_depth > 0
            && let Some(&parent) = self.blocks.last()
            && !placement::allows_in_choice(self.grammar, parent, &line)
        {
            self.reject_line(location, format!("a choice cannot contain '{}'", quote_line(text)));
        }
        match line {
            ParsedLine::Blank => {}
            ParsedLine::Help => return self.add_help(location),
            ParsedLine::Attribute(attribute) => {
                return self.add_attribute(attribute, text, location);
            }
            ParsedLine::Entry { kind, name, condition, is_menuconfig } => {
                let open = self.open_entry(kind, name, location);
                open.is_menuconfig = is_menuconfig;
                open.add_property(location, condition.map(Attribute::Depends), None);
            }
            ParsedLine::Statement(statement) => self.add_statement(statement),
        }
        true
    }

    fn add_statement(&mut self, statement: KconfigStatement) {
        let continues_entry = match statement {
            KconfigStatement::Call(..) => true,
            KconfigStatement::Assign { .. } => !self.grammar.is_conf,
            _ => false,
        };
        if continues_entry && let Some(open) = &mut self.entry {
            return open.macro_lines.push(statement);
        }
        self.close_entry();
        if matches!(statement, KconfigStatement::End(..))
            && self.blocks.pop() == Some(EntryKind::Choice)
        {
            self.choice_depth -= 1;
        }
        self.file.statements.push(statement);
    }

    fn add_attribute(&mut self, line: AttributeLine, text: &str, location: Location) -> bool {
        if let Some(open) = &mut self.entry
            && placement::allows_attribute(self.grammar, &open.entry, &line)
        {
            self.file.statements.append(&mut open.macro_lines);
            open.add_property(location, line.declared_type.map(Attribute::Type), None);
            open.add_property(location, line.attribute, line.condition);
            return true;
        }
        self.reject_misplaced(text, location);
        self.add_unread_line(text, recovery::guess_keyword(text));
        false
    }

    fn add_help(&mut self, location: Location) -> bool {
        let has_text = self.lines.skip_help();
        let Some(open) = &mut self.entry else {
            self.reject_misplaced("help", location);
            return false;
        };
        let is_second = std::mem::replace(&mut open.has_help, true);
        if !placement::allows_help(self.grammar, open.entry.kind) {
            self.reject_misplaced("help", location);
        } else if is_second && self.grammar.rejects_second_help {
            self.reject_line(location, "this entry has more than one help text");
        } else if !has_text && self.grammar.rejects_blank_help {
            self.reject_line(location, "this help text is blank");
        }
        true
    }

    fn reject_misplaced(&mut self, text: &str, location: Location) {
        if self.follows_error {
            return;
        }
        let text = quote_line(text);
        match (&self.entry, self.file.statements.last()) {
            (Some(open), _) => {
                let keyword = open.entry.kind.keyword();
                self.reject_line(location, format!("this '{keyword}' cannot have '{text}'"));
            }
            (None, Some(KconfigStatement::Source { .. })) if self.grammar.is_conf => {
                self.file.statements.push(KconfigStatement::AttributeAfterSource(location));
            }
            (None, _) => self.reject_line(location, format!("'{text}' belongs to no entry")),
        }
    }

    /// Reports `error`, and keeps as much of the file's structure as the line shows.
    fn recover_from_error(&mut self, error: LineError, text: &str, location: Location) {
        let keyword = recovery::guess_keyword(text);
        let union = Grammar::default();
        let in_other_dialect = parse_line(text, location, &union).ok();
        // Misplaced help text is reported once, at its first line.
        if !self.follows_error || keyword.is_some() {
            let diagnostic = self.describe_error(error, text, location, in_other_dialect.is_some());
            self.file.diagnostics.push(diagnostic);
        }
        if let Some(line) = in_other_dialect {
            let keeps_meaning =
                matches!(line, ParsedLine::Help | ParsedLine::Statement(_) | ParsedLine::Blank);
            self.follows_error = true;
            self.add_line(line, text, location);
            if !keeps_meaning {
                self.damage_entry();
            }
            return;
        }
        if let Some(kind) = keyword.and_then(line::get_ended_kind) {
            self.damage_entry();
            return self.add_statement(KconfigStatement::End(kind, location));
        }
        if let Some(kind) = keyword.and_then(line::get_entry_kind) {
            // `if A` may also be the lost continuation of an attribute.
            self.damage_entry();
            self.open_entry(kind, split_words(text).nth(1).unwrap_or_default().into(), location);
        } else if keyword == Some("help") {
            self.lines.skip_help();
        }
        self.add_unread_line(text, keyword);
    }

    fn describe_error(
        &self,
        error: LineError,
        text: &str,
        location: Location,
        is_other_dialect: bool,
    ) -> InputDiagnostic {
        let line = quote_line(text);
        let is_rejected = match error {
            LineError::UnknownKeyword(word) => self.grammar.rejects_keyword(word),
            LineError::UnexpectedToken(_) => !self.grammar.is_extended,
            _ => false,
        };
        let mut message = match error {
            LineError::NestingTooDeep => format!("an expression nests deeper than {MAX_NESTING}"),
            LineError::DependsOnMacro => format!("cannot parse '{line}' before macro expansion"),
            LineError::UnsupportedKeyword(word) => format!("the keyword '{word}' is not supported"),
            _ if !is_rejected => format!("cannot parse '{line}'"),
            _ if is_other_dialect => {
                format!("syntax error: this tree's conf does not accept '{line}'")
            }
            LineError::UnexpectedToken("") => "syntax error: the line ends too early".into(),
            LineError::UnexpectedToken(rest) => format!("syntax error at '{}'", quote_line(rest)),
            LineError::UnknownKeyword(_) => format!("syntax error at '{line}'"),
        };
        if !is_rejected {
            return InputDiagnostic::skipped(location, message);
        }
        if text.contains('\r') {
            message += " (conf requires lines that end in a line feed alone)";
        } else if text.starts_with('\u{feff}') && self.grammar.skips_to_first_word {
            message += " (the file starts with a byte-order mark)";
        }
        InputDiagnostic::syntax_error(location, Tool::Conf, message)
    }

    fn reject_line(&mut self, location: Location, message: impl Into<String>) {
        self.file.diagnostics.push(self.grammar.create_diagnostic(location, message));
    }

    fn add_unread_line(&mut self, text: &str, keyword: Option<&str>) {
        self.damage_entry();
        self.file
            .statements
            .push(KconfigStatement::Unread(recovery::describe_unread_line(text, keyword)));
    }

    fn damage_entry(&mut self) {
        if let Some(open) = &mut self.entry {
            open.entry.is_damaged = true;
        }
    }

    fn open_entry(&mut self, kind: EntryKind, name: Name, location: Location) -> &mut OpenEntry {
        self.close_entry();
        if !matches!(kind, EntryKind::Config | EntryKind::Comment) {
            self.blocks.push(kind);
            self.choice_depth += usize::from(kind == EntryKind::Choice);
        }
        let entry = Entry {
            kind,
            location,
            name,
            properties: Vec::new(),
            has_macros: false,
            is_damaged: false,
            digests: Default::default(),
        };
        let macro_lines = Vec::new();
        self.entry.insert(OpenEntry { entry, is_menuconfig: false, has_help: false, macro_lines })
    }

    fn close_entry(&mut self) {
        let Some(OpenEntry { mut entry, is_menuconfig, macro_lines, .. }) = self.entry.take()
        else {
            return;
        };
        let role = match entry.kind {
            EntryKind::Choice if self.grammar.requires_choice_prompt => Some("choice"),
            EntryKind::Config if self.choice_depth > 0 && self.grammar.requires_member_prompt => {
                Some("choice member")
            }
            _ if is_menuconfig && self.grammar.requires_menuconfig_prompt => Some("menuconfig"),
            _ => None,
        };
        if let Some(role) = role
            && !entry.is_damaged
            && !entry.has_attribute(&Attribute::Prompt)
        {
            self.reject_line(entry.location, format!("this {role} has no prompt"));
            entry.is_damaged = true;
        }
        self.file.statements.push(KconfigStatement::Entry(Arc::new(entry)));
        self.file.statements.extend(macro_lines);
    }
}

impl OpenEntry {
    fn add_property(
        &mut self,
        location: Location,
        attribute: Option<Attribute>,
        condition: Option<Expr>,
    ) {
        if let Some(attribute) = attribute {
            self.entry.properties.push(Property { line: location.line, attribute, condition });
        }
    }
}

/// Returns the first 40 characters of `text`, for a message.
fn quote_line(text: &str) -> String {
    let printable =
        text.trim().chars().map(|character| if character.is_control() { ' ' } else { character });
    printable.take(40).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{DiagnosticKind, Relation};

    fn parse(text: &str) -> KconfigFile {
        parse_any_dialect("Kconfig".into(), text)
    }

    fn list_entries(file: &KconfigFile) -> Vec<&Entry> {
        let entries = file.statements.iter().filter_map(|statement| match statement {
            KconfigStatement::Entry(entry) => Some(&**entry),
            _ => None,
        });
        entries.collect()
    }

    fn create_reference(name: &str) -> Expr {
        Expr::Term(Term::Word(name.into()))
    }

    #[test]
    fn attributes_have_their_line_and_condition() {
        let file = parse(
            "config LAMP\n\ttristate \"lamp\" if EXPERT\n\tdepends on \\\n\t\tPM\n\tselect CRC16\n",
        );
        assert_eq!(file.diagnostics, []);
        let expected = [
            Property { line: 2, attribute: Attribute::Type(Type::Tristate), condition: None },
            Property {
                line: 2,
                attribute: Attribute::Prompt,
                condition: Some(create_reference("EXPERT")),
            },
            Property {
                line: 3,
                attribute: Attribute::Depends(create_reference("PM")),
                condition: None,
            },
            Property {
                line: 5,
                attribute: Attribute::Select(Term::Word("CRC16".into())),
                condition: None,
            },
        ];
        assert_eq!(list_entries(&file)[0].properties, expected);
    }

    #[test]
    fn operators_have_the_precedence_of_conf() {
        let comparison =
            Expr::Compare(Term::Word("B".into()), Relation::Equal, Term::Level(Tristate::Mod));
        let conjunction = Expr::And(vec![Expr::Not(Box::new(comparison)), create_reference("C")]);
        let expected = Expr::Or(vec![create_reference("A"), conjunction]);
        assert_eq!(parse_formula("A || !B = m && C"), Ok(expected));
    }

    #[test]
    fn help_text_ends_at_a_line_with_less_indentation() {
        let file = parse("config A\n\tbool\n\thelp\n\t  config B\n\n\t  endif\n\tdefault y\n");
        assert_eq!(file.diagnostics, []);
        let [entry] = list_entries(&file)[..] else { panic!("expected one entry: {file:?}") };
        let lines = Vec::from_iter(entry.properties.iter().map(|property| property.line));
        assert_eq!(lines, [2, 7]);
    }

    #[test]
    fn a_syntax_error_damages_only_its_entry() {
        let file = parse("config A\n\tbool\n\tdepends on B &&\nconfig C\n\tbool\n");
        let [diagnostic] = &file.diagnostics[..] else {
            panic!("expected one diagnostic: {file:?}")
        };
        assert_eq!(diagnostic.location.line, 3);
        assert_eq!(diagnostic.kind, DiagnosticKind::SyntaxError(Tool::Conf));
        assert_eq!(diagnostic.message, "syntax error: the line ends too early");
        let entries =
            list_entries(&file).into_iter().map(|entry| (entry.name.as_str(), entry.is_damaged));
        assert_eq!(Vec::from_iter(entries), [("A", true), ("C", false)]);
    }
}
