//! Walks declarations at block scope, and the types in any declaration.

use super::{WalkContext, Walker};
use crate::c::body::{Local, LocalKind};
use crate::c::declarations::find_declarator;
use crate::c::keywords::{is_basic_type, is_qualifier, is_statement_keyword, is_tag, is_typeof};
use crate::c::lexer::{Namespace, TokenSlice, is, is_identifier, is_reserved};
use crate::c::records::find_type_body;

/// Two names in a row, perhaps with stars between them, are a type and what it declares.
pub(super) fn is_declaration(code: TokenSlice) -> bool {
    let first = code.word(code.start);
    let second = code.part(code.after(code.start), code.end).find(|word| !is!(word, "*"));
    let is_type =
        is_typeof(first) && !is!(first, "sizeof") || is_basic_type(first) || is_tag(first);
    let is_function_pointer = is!(code.word(second), "(")
        && is!(code.word(second + 1), "*")
        && is!(code.word(code.after(second)), "(");
    is_identifier(first)
        && !is_statement_keyword(first)
        && !is!(first, "asm" | "__asm__" | "__asm" | "sizeof")
        && (is_type || is_function_pointer || is_identifier(code.word(second)))
}

impl Walker {
    pub(super) fn walk_declaration_or_expression(
        &mut self,
        code: TokenSlice,
        context: WalkContext,
    ) {
        if is_declaration(code) {
            self.walk_declaration(code, context);
        } else {
            self.walk_expression(code, context);
        }
    }

    pub(super) fn walk_declaration(&mut self, code: TokenSlice, context: WalkContext) {
        let is_object = code.find(|word| is!(word, "extern" | "typedef" | "__label__")) == code.end;
        let mut specifiers = None;
        for (part, position) in code.split_at_commas().zip(0..) {
            let head = part.part(part.start, part.find(|word| is!(word, "=")));
            self.declare_enumerators(head);
            let Some((name, parameters)) = find_declarator(head, position == 0) else { continue };
            // A colon follows a label after a macro that stands for a statement.
            let has_colon = head.find(|word| is!(word, ":")) < head.end;
            let is_variable = is_object
                && parameters.is_none()
                && !context.is_in_call
                && !has_colon
                && !is_statement_keyword(code.word(name))
                && !is_reserved(code.word(name));
            self.walk_type(head, name, is_variable, context);
            self.declare_local(Local {
                name: code.word(name),
                kind: if is_variable { LocalKind::Variable } else { LocalKind::Other },
                token_index: name as u32,
                scope_end: 0,
                specifiers: specifiers.get_or_insert(head.part(head.start, name).range()).clone(),
                declarator_end: head.end as u32,
            });
            // A macro may define a function, whose parameters are in scope in the block that follows.
            if let Some(list) = parameters {
                self.declare_parameters(list, false);
            }
            let value = part.part(head.end + 1, part.end);
            if is_variable && head.end < part.end {
                self.add_assignment(code.word(name), name, value.range(), context);
            }
            self.walk_expression(value, context);
        }
    }

    fn declare_enumerators(&mut self, head: TokenSlice) {
        let keyword = head.find(|word| is!(word, "enum"));
        let Some((_, brace)) = find_type_body(head, keyword) else { return };
        for enumerator in head.inside(brace).split_at_commas() {
            if is_identifier(enumerator.word(enumerator.start)) {
                self.declare_unknown_local(enumerator, enumerator.start);
            }
        }
    }

    /// Adds the references in `head`, a declaration of the token `name` without its initializer.
    /// `is_object` is set if the declaration needs the size of a type that is no pointer.
    pub(super) fn walk_type(
        &mut self,
        head: TokenSlice,
        name: usize,
        is_object: bool,
        context: WalkContext,
    ) {
        let context = WalkContext { is_unevaluated: true, ..context };
        for at in head.steps() {
            let word = head.word(at);
            let previous = head.word(at.wrapping_sub(1));
            if is!(word, "[") || is!(word, "(") && is_typeof(previous) {
                self.walk_expression(head.inside(at), context);
            } else if at >= name
                || !is_identifier(word)
                || is!(head.word(at + 1), "(" | "{" | "##")
                || is!(previous, "##")
            {
            } else if is_tag(previous) {
                let is_pointer = (at..name).any(|between| is!(head.word(between), "*"));
                if is_object && !is_pointer && !self.body.parameters.contains(&word) {
                    self.add_reference(Namespace::Tag.qualify(word), at, None, context);
                }
            } else if !is_reserved(word)
                && !is_basic_type(word)
                && !is_qualifier(word)
                && !is_tag(word)
            {
                self.add_reference(word, at, None, context);
            }
        }
    }
}
