//! The syntax tree of a Kconfig file, before macros and `source` lines are resolved.

use crate::base::{InputDiagnostic, Location, Name, Relation};
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Tristate {
    No,
    Mod,
    Yes,
}

impl Tristate {
    pub(crate) const ALL: [Tristate; 3] = [Tristate::No, Tristate::Mod, Tristate::Yes];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Tristate::No => "n",
            Tristate::Mod => "m",
            Tristate::Yes => "y",
        }
    }

    pub(crate) fn from_letter(text: &str) -> Option<Tristate> {
        Tristate::ALL.into_iter().find(|value| value.as_str() == text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Tristate,
    Int,
    Hex,
    String,
}

impl Type {
    /// Whether the type is int, hex or string.
    pub fn is_scalar(self) -> bool {
        !matches!(self, Type::Bool | Type::Tristate)
    }

    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Type::Bool => "bool",
            Type::Tristate => "tristate",
            Type::Int => "int",
            Type::Hex => "hex",
            Type::String => "string",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Level(Tristate),
    /// An unquoted word: a symbol name or a number.
    Word(Name),
    Quoted(Name),
    /// A word or string that contains `$(…)`. Elaboration replaces it with another variant.
    Macro {
        text: Name,
        is_quoted: bool,
    },
    /// Text whose value depends on the output of a command or on the environment.
    Probe(Name),
    /// `$(ARCH)` or `$(SUBARCH)`, which take one of a few values.
    Environment(Name),
}

impl Term {
    pub(crate) fn new(text: &str, is_quoted: bool) -> Term {
        match Tristate::from_letter(text) {
            Some(level) => Term::Level(level),
            None if is_quoted => Term::Quoted(text.into()),
            None => Term::Word(text.into()),
        }
    }

    /// Returns the name of the referenced symbol, or `None` for a constant.
    pub(crate) fn as_symbol(self) -> Option<Name> {
        match self {
            Term::Word(word) if !is_number(&word) => Some(word),
            _ => None,
        }
    }
}

fn is_number(word: &str) -> bool {
    match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Term(Term),
    Compare(Term, Relation, Term),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

impl Expr {
    pub(crate) fn visit_terms(&self, visit: &mut impl FnMut(Term)) {
        match self {
            Expr::Term(term) => visit(*term),
            Expr::Compare(left, _, right) => {
                visit(*left);
                visit(*right);
            }
            Expr::Not(inner) => inner.visit_terms(visit),
            Expr::And(operands) | Expr::Or(operands) => {
                for operand in operands {
                    operand.visit_terms(visit);
                }
            }
        }
    }

    fn rewrite_terms(&mut self, rewrite: &mut impl FnMut(&mut Term)) {
        match self {
            Expr::Term(term) => rewrite(term),
            Expr::Compare(left, _, right) => {
                rewrite(left);
                rewrite(right);
            }
            Expr::Not(inner) => inner.rewrite_terms(rewrite),
            Expr::And(operands) | Expr::Or(operands) => {
                for operand in operands {
                    operand.rewrite_terms(rewrite);
                }
            }
        }
    }

    /// Returns the referenced symbols in source order, with duplicates.
    pub(crate) fn collect_symbols(&self) -> Vec<Name> {
        let mut names = Vec::new();
        self.visit_terms(&mut |term| names.extend(term.as_symbol()));
        names
    }

    /// Returns the operands of a possibly nested conjunction, or else `self`.
    pub(crate) fn collect_conjuncts(&self) -> Vec<&Expr> {
        match self {
            Expr::And(operands) => operands.iter().flat_map(Expr::collect_conjuncts).collect(),
            single => vec![single],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Attribute {
    Type(Type),
    Prompt,
    Depends(Expr),
    VisibleIf(Expr),
    Default(Expr),
    Select(Term),
    Imply(Term),
    Range(Term, Term),
    Modules,
    Optional,
    Transitional,
    /// `option env="NAME"`.
    Environment(Name),
    /// The symbol is computed, but never written to a configuration.
    Unwritten,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    pub line: u32,
    pub attribute: Attribute,
    /// The expression after `if`.
    pub condition: Option<Expr>,
}

impl Property {
    pub(crate) fn visit_terms(&self, visit: &mut impl FnMut(Term)) {
        match &self.attribute {
            Attribute::Depends(expression)
            | Attribute::VisibleIf(expression)
            | Attribute::Default(expression) => {
                expression.visit_terms(visit);
            }
            Attribute::Select(term) | Attribute::Imply(term) => visit(*term),
            Attribute::Range(low, high) => {
                visit(*low);
                visit(*high);
            }
            _ => {}
        }
        if let Some(condition) = &self.condition {
            condition.visit_terms(visit);
        }
    }

    pub(crate) fn rewrite_terms(&mut self, rewrite: &mut impl FnMut(&mut Term)) {
        match &mut self.attribute {
            Attribute::Depends(expression)
            | Attribute::VisibleIf(expression)
            | Attribute::Default(expression) => {
                expression.rewrite_terms(rewrite);
            }
            Attribute::Select(term) | Attribute::Imply(term) => rewrite(term),
            Attribute::Range(low, high) => {
                rewrite(low);
                rewrite(high);
            }
            _ => {}
        }
        if let Some(condition) = &mut self.condition {
            condition.rewrite_terms(rewrite);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryKind {
    Config,
    Choice,
    Menu,
    Comment,
    If,
}

impl EntryKind {
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            EntryKind::Config => "config",
            EntryKind::Choice => "choice",
            EntryKind::Menu => "menu",
            EntryKind::Comment => "comment",
            EntryKind::If => "if",
        }
    }
}

/// A statement with its attributes. The condition of an `if` is stored as a `depends on`.
#[derive(Clone, Debug)]
pub struct Entry {
    pub(crate) kind: EntryKind,
    pub location: Location,
    /// The name of a symbol or choice, or the title of a menu or comment.
    pub(crate) name: Name,
    pub properties: Vec<Property>,
    pub(crate) has_macros: bool,
    /// Whether one of its lines could not be parsed.
    pub(crate) is_damaged: bool,
    /// Computed on first use, when two versions of the tree are compared.
    pub(crate) digests: std::sync::OnceLock<KconfigDigests>,
}

/// Hashes of subsets of an entry's lines, which change analysis computes on demand.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KconfigDigests {
    pub(crate) all: u64,
    /// The lines that determine its value, which excludes `select` and `imply`.
    pub(crate) value: u64,
    /// Like `value`, without the defaults if the prompt is always visible.
    pub(crate) shown_value: u64,
    /// Whether it is a choice, or has a `visible if`.
    pub(crate) may_hide: bool,
    pub(crate) dependencies: u64,
}

impl Entry {
    pub(crate) fn declared_type(&self) -> Option<Type> {
        self.properties.iter().find_map(|property| match property.attribute {
            Attribute::Type(kind) => Some(kind),
            _ => None,
        })
    }

    /// Whether the entry has a prompt without an `if`.
    pub(crate) fn has_unconditional_prompt(&self) -> bool {
        self.properties
            .iter()
            .any(|property| property.attribute == Attribute::Prompt && property.condition.is_none())
    }

    pub(crate) fn has_attribute(&self, attribute: &Attribute) -> bool {
        self.properties.iter().any(|property| property.attribute == *attribute)
    }

    pub(crate) fn get_property_location(&self, property: &Property) -> Location {
        Location { line: property.line, ..self.location }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AssignmentOperator {
    Recursive,
    Simple,
    Append,
}

#[derive(Clone, Debug)]
pub(crate) enum KconfigStatement {
    Entry(Arc<Entry>),
    End(EntryKind, Location),
    Source {
        location: Location,
        path: String,
        is_relative: bool,
        is_optional: bool,
    },
    Assign {
        location: Location,
        name: String,
        operator: AssignmentOperator,
        value: String,
    },
    /// A line that expands to nothing, such as `$(error-if,…)`.
    Call(Location, String),
    MainMenu(Location, String),
    Unread(UnreadLine),
    /// `conf` accepts it only if the sourced file ends inside an entry.
    AttributeAfterSource(Location),
}

/// The possible effects of a line that could not be parsed.
#[derive(Clone, Debug)]
pub(crate) struct UnreadLine {
    /// The symbols that it may define or select.
    pub(crate) names: Vec<Name>,
    /// The macro variable that it may assign.
    pub(crate) variable: Name,
    /// Whether it may source a file, or name a symbol that is not in `names`.
    pub(crate) may_affect_any_symbol: bool,
}

#[derive(Debug, Default)]
pub struct KconfigFile {
    pub(crate) statements: Vec<KconfigStatement>,
    pub diagnostics: Vec<InputDiagnostic>,
    /// The last line, if it is a statement and has no newline.
    pub(crate) unterminated_line: Option<Location>,
}

impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Term::Level(level) => formatter.write_str(level.as_str()),
            Term::Word(text) | Term::Probe(text) | Term::Macro { text, .. } => {
                formatter.write_str(text)
            }
            Term::Quoted(text) => write!(formatter, "{:?}", text.as_str()),
            Term::Environment(name) => write!(formatter, "$({name})"),
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (operands, separator) = match self {
            Expr::Term(term) => return term.fmt(formatter),
            Expr::Compare(left, relation, right) => {
                return write!(formatter, "{left}{}{right}", relation.as_str());
            }
            Expr::Not(inner) if matches!(**inner, Expr::Term(_)) => {
                return write!(formatter, "!{inner}");
            }
            Expr::Not(inner) => return write!(formatter, "!({inner})"),
            Expr::And(operands) => (operands, " && "),
            Expr::Or(operands) => (operands, " || "),
        };
        for (index, operand) in operands.iter().enumerate() {
            if index > 0 {
                formatter.write_str(separator)?;
            }
            match (self, operand) {
                (Expr::And(_), Expr::Or(_)) | (Expr::Or(_), Expr::And(_)) => {
                    write!(formatter, "({operand})")?
                }
                _ => operand.fmt(formatter)?,
            }
        }
        Ok(())
    }
}
