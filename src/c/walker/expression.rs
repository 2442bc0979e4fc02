//! Walks expressions. The operands of `&&`, `||` and `?:` get guards.

use super::{WalkContext, Walker};
use crate::base::ensure_stack;
use crate::c::body::{Assignment, BranchCondition, LocalKind, Reference};
use crate::c::keywords::{
    has_opaque_operands, is_basic_type, is_qualifier, is_statement_keyword, is_tag, is_typeof,
};
use crate::c::lexer::{
    LITERAL, Namespace, TokenKey, TokenSlice, is, is_all_capitals, is_identifier,
};

impl Walker {
    pub(super) fn walk_expression(&mut self, code: TokenSlice, outer: WalkContext) {
        let mut context = outer;
        let mut at = code.start;
        // The start of the left operand of `||` and `?`, and that of `&&`.
        let mut clause = at;
        let mut operand = at;
        let mut last_test = 0..0;
        while at < code.end {
            let word = code.word(at);
            let mut next = code.after(at);
            let mut guard = None;
            if is_identifier(word) {
                next = self.walk_identifier(code, at, context);
            } else if next > at + 1 {
                ensure_stack(|| self.walk_group(code, at, context));
            } else if is!(word, "&&") {
                guard = Some((context, BranchCondition::True(code.part(operand, at).range())));
                operand = next;
            } else if is!(word, "||") {
                guard = Some((outer, BranchCondition::False(code.part(clause, at).range())));
                operand = next;
            } else if is!(word, "?" | ":" | "," | ";" | "=" | "|=" | "&=" | "+=" | "-=") {
                if is!(word, "?") {
                    last_test = code.part(clause, at).range();
                    guard = Some((outer, BranchCondition::True(last_test.clone())));
                } else if is!(word, ":") {
                    guard = Some((outer, BranchCondition::False(last_test.clone())));
                } else if is!(word, "," | ";") {
                    context = outer;
                }
                clause = next;
                operand = next;
            }
            if let Some((parent, condition)) = guard {
                context = self.add_guard(parent, condition, at);
            }
            at = next;
        }
    }

    /// Walks the brackets that open at `open`.
    fn walk_group(&mut self, code: TokenSlice, open: usize, context: WalkContext) {
        let inside = code.inside(open);
        let word = code.word(open);
        let is_type_body = is!(word, "{")
            && (1..=2).any(|distance| is_tag(code.word(open.wrapping_sub(distance))));
        // As in `[result] "=r" (value)`.
        let is_assembly_operand = is!(word, "[") && code.word(code.after(open)) == LITERAL;
        let is_block = is!(word, "(") && is!(code.word(open + 1), "{")
            || is!(word, "{") && inside.find(|word| is!(word, ";")) < inside.end;
        if is_type_body || is_assembly_operand {
        } else if is_block {
            self.walk_block(inside, WalkContext { is_in_call: false, ..context });
        } else {
            self.walk_expression(inside, context);
        }
    }

    /// Walks the identifier at `at` with its arguments, and returns the index of the next token.
    fn walk_identifier(&mut self, code: TokenSlice, at: usize, context: WalkContext) -> usize {
        let name = code.word(at);
        let previous = code.word(at.wrapping_sub(1));
        let next = code.word(at + 1);
        let is_call = is!(next, "(");
        if is_typeof(name) && is_call {
            let operand = code.inside(at + 1);
            let context = WalkContext { is_unevaluated: true, ..context };
            let tag = operand.word(operand.start + 1);
            if is!(name, "sizeof")
                && is_tag(operand.word(operand.start))
                && operand.end == operand.start + 2
                && is_identifier(tag)
                && !self.body.parameters.contains(&tag)
            {
                self.add_reference(Namespace::Tag.qualify(tag), operand.start + 1, None, context);
            }
            ensure_stack(|| self.walk_expression(operand, context));
        }
        if is_typeof(name) || has_opaque_operands(name) {
            return code.after(at + 1);
        }
        let is_pasted = is!(next, "##")
            || is!(previous, "##")
                && !is!(code.word(at.wrapping_sub(2)), ",")
                && at > code.start + 1;
        let is_other_namespace = is!(previous, "." | "->" | "#" | "goto") || is_tag(previous);
        let is_keyword =
            is_statement_keyword(name) || is_basic_type(name) || is_qualifier(name) || is_tag(name);
        if is_pasted || is_other_namespace || is_keyword {
            return at + 1;
        }
        // A macro may assign to its argument.
        let is_modified = is!(next, "++" | "--" | "+=" | "-=" | "|=" | "&=" | "^=" | "*=" | "/=" | "." | "[")
            || is!(previous, "&" | "++" | "--")
            || is!(next, "<<" | ">>" | "%") && is!(code.word(at + 2), "=")
            || context.is_in_call && code.bare_name().is_some()
            // An operand of an `asm` statement.
|| previous == 0 && code.all[at.saturating_sub(2)].word == LITERAL;
        if is!(next, "=") && !is!(previous, "*") {
            let rest = code.part(at + 2, code.end);
            let value = rest.part(rest.start, rest.find(|word| is!(word, "," | ";")));
            self.add_assignment(name, at, value.range(), context);
        } else if is_modified {
            self.add_assignment(name, at, 0..0, context);
        }
        if !is_call {
            self.add_reference(name, at, None, context);
            return at + 1;
        }
        let argument_count = code.inside(at + 1).split_at_commas().count() as u8;
        self.add_reference(name, at, Some(argument_count), context);
        self.walk_arguments(code, at, context);
        code.after(at + 1)
    }

    fn walk_arguments(&mut self, code: TokenSlice, callee: usize, outer: WalkContext) {
        let name = code.word(callee);
        // As in `LIST_HEAD(pending);` and `CLASS(fd, file)(number);`.
        let is_statement = callee == code.start && !outer.is_in_call && is_all_capitals(name);
        let declared_index = match code.word(code.after(callee + 1)) {
            word if is_statement && (word == 0 || is!(word, "=")) => Some(0),
            word if is_statement && is!(word, "(") => Some(1),
            _ => None,
        };
        let mut context = WalkContext { is_in_call: true, ..outer };
        for (index, argument) in code.inside(callee + 1).split_at_commas().enumerate() {
            if declared_index == Some(index)
                && let Some(word) = argument.bare_name()
                && !self.body.parameters.contains(&word)
                && !self.visible_locals.contains_key(&word)
            {
                // The definition of the macro decides whether this is a reference.
                self.add_reference(word, argument.start, None, context);
                self.declare_unknown_local(argument, argument.start);
            }
            let first = argument.word(argument.start);
            let is_parameter_declaration = is_basic_type(first)
                || is_tag(first)
                || is_qualifier(first)
                || is_identifier(first)
                    && !is_statement_keyword(first)
                    && !is_typeof(first)
                    && is_identifier(argument.word(argument.start + 1));
            if is_parameter_declaration {
                ensure_stack(|| self.walk_declaration(argument, context));
            } else {
                ensure_stack(|| self.walk_expression(argument, context));
            }
            if is!(name, "PTR_IF") {
                context = self.add_guard(context, BranchCondition::True(argument.range()), callee);
            }
        }
    }

    /// Does nothing unless `name` is a local variable.
    pub(super) fn add_assignment(
        &mut self,
        name: TokenKey,
        token: usize,
        value: std::ops::Range<u32>,
        context: WalkContext,
    ) {
        if let Some(&index) = self.visible_locals.get(&name) {
            let local = self.body.locals[index].token_index;
            self.body.assignments.push(Assignment {
                local,
                token_index: token as u32,
                guard: context.guard,
                value,
            });
        }
    }

    /// Does nothing if `name` is a local other than a parameter of an inline function.
    pub(super) fn add_reference(
        &mut self,
        name: TokenKey,
        token: usize,
        argument_count: Option<u8>,
        context: WalkContext,
    ) {
        let local = self.visible_locals.get(&name).map(|&index| self.body.locals[index].kind);
        let parameter = self.body.parameters.iter().position(|&parameter| parameter == name);
        if local.is_some_and(|kind| kind != LocalKind::Parameter || parameter.is_none()) {
            return;
        }
        self.body.uses.push(Reference {
            name,
            token_index: token as u32,
            guard: context.guard,
            argument_count,
            is_statement: false,
            is_evaluated: !context.is_unevaluated,
            parameter: parameter.map(|index| index as u8),
        });
    }
}
