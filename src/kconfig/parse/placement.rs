//! Decides which attributes an entry may have, and which statements a choice may contain.

use super::line::{AttributeLine, ParsedLine};
use crate::kconfig::ast::{Attribute, Entry, EntryKind, Expr, KconfigStatement, Term, Type};
use crate::kconfig::grammar::{ChoiceTypes, Grammar};

pub(crate) fn allows_attribute(grammar: &Grammar, entry: &Entry, line: &AttributeLine) -> bool {
    match (entry.kind, &line.attribute) {
        (EntryKind::If, _) => false,
        (_, Some(Attribute::Depends(_))) => true,
        (EntryKind::Menu, Some(Attribute::VisibleIf(_))) => {
            let last = entry.properties.last().map(|property| &property.attribute);
            !grammar.requires_visible_first || !matches!(last, Some(Attribute::Depends(_)))
        }
        (_, Some(Attribute::VisibleIf(_))) => false,
        (EntryKind::Config, attribute) => *attribute != Some(Attribute::Optional),
        (EntryKind::Choice, _) => allows_choice_attribute(grammar, line),
        (EntryKind::Menu | EntryKind::Comment, attribute) => {
            !grammar.is_conf
                && *attribute == Some(Attribute::Prompt)
                && line.declared_type.is_none()
        }
    }
}

fn allows_choice_attribute(grammar: &Grammar, line: &AttributeLine) -> bool {
    match (line.declared_type, &line.attribute) {
        (_, Some(Attribute::Select(_) | Attribute::Imply(_))) => false,
        _ if !grammar.is_conf => true,
        (None, Some(Attribute::Prompt | Attribute::Optional)) => true,
        (None, Some(Attribute::Default(Expr::Term(term)))) => {
            !matches!(term, Term::Quoted(_) | Term::Macro { is_quoted: true, .. })
        }
        (Some(declared_type), None | Some(Attribute::Prompt)) => match grammar.choice_types {
            ChoiceTypes::BoolOrTristate => !declared_type.is_scalar(),
            ChoiceTypes::BoolWithPrompt => declared_type == Type::Bool && line.attribute.is_some(),
            ChoiceTypes::None => false,
        },
        _ => false,
    }
}

pub(crate) fn allows_help(grammar: &Grammar, kind: EntryKind) -> bool {
    match kind {
        EntryKind::Config | EntryKind::Choice => true,
        EntryKind::Menu | EntryKind::Comment => !grammar.is_conf,
        EntryKind::If => false,
    }
}

/// Whether `line` may occur inside a choice. `parent` is the kind of the innermost block.
pub(crate) fn allows_in_choice(grammar: &Grammar, parent: EntryKind, line: &ParsedLine) -> bool {
    match line {
        ParsedLine::Entry { kind: EntryKind::Menu | EntryKind::Choice, .. } => {
            !grammar.restricts_choice_contents && (!grammar.is_conf || parent != EntryKind::Choice)
        }
        ParsedLine::Entry { is_menuconfig: true, .. }
        | ParsedLine::Statement(
            KconfigStatement::Source { .. } | KconfigStatement::Assign { .. },
        ) => !grammar.restricts_choice_contents,
        _ => true,
    }
}
