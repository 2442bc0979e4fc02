//! Walks statements, and tracks the guards that control flow passes.

use super::declaration::is_declaration;
use super::{WalkContext, Walker};
use crate::base::{MAX_NESTING, ensure_stack};
use crate::c::body::{BranchCondition, Return};
use crate::c::lexer::{TokenSlice, is, is_identifier};

/// The state after a statement.
pub(super) struct ControlFlowState {
    next: usize,
    guard: Option<u32>,
    has_jumped: bool,
}

impl ControlFlowState {
    fn fall_through(next: usize, context: WalkContext) -> ControlFlowState {
        ControlFlowState { next, guard: context.guard, has_jumped: false }
    }
}

impl Walker {
    pub(super) fn walk_block(&mut self, code: TokenSlice, entry: WalkContext) -> ControlFlowState {
        let outer_count = self.scope.len();
        let mut state = ControlFlowState::fall_through(code.start, entry);
        while state.next < code.end {
            let at = state.next;
            let rest = code.part(at, code.end);
            if is!(code.word(at), "case" | "default") {
                let colon = rest.find(|word| is!(word, ":"));
                self.walk_expression(
                    code.part(at + 1, colon),
                    WalkContext { is_unevaluated: true, ..entry },
                );
                let is_only_entry = state.has_jumped || at == code.start;
                let condition = if is_only_entry && is!(code.word(at), "case") {
                    let (start, end) = entry.switch_operand;
                    BranchCondition::Equal(start..end, code.part(at + 1, colon).range())
                } else {
                    BranchCondition::True(0..0)
                };
                let context = self.add_guard(entry, condition, at);
                state = ControlFlowState::fall_through(colon + 1, context);
            } else if is_identifier(code.word(at)) && is!(code.word(at + 1), ":") {
                self.body.labels.push(at as u32);
                // A jump may lead here. It is assumed to have passed the same tests.
                while let Some(guard) = state.guard.map(|guard| &self.body.guards[guard as usize])
                    && matches!(guard.condition, BranchCondition::Unreachable)
                {
                    state.guard = guard.outer;
                }
                state.next = at + 2;
                state.has_jumped = false;
            } else if is!(code.word(at), ";") {
                state.next += 1;
            } else {
                state = self.walk_statement(rest, WalkContext { guard: state.guard, ..entry });
                state.next = state.next.max(at + 1);
            }
        }
        self.leave_scope(outer_count, code.end);
        state
    }

    /// Walks the first statement of `code`.
    fn walk_statement(&mut self, code: TokenSlice, context: WalkContext) -> ControlFlowState {
        let context = WalkContext { depth: context.depth + 1, ..context };
        if context.depth > MAX_NESTING {
            return ControlFlowState::fall_through(code.end, context);
        }
        let at = code.start;
        ensure_stack(|| match code.word(at) {
            word if is!(word, "{") => ControlFlowState {
                next: code.after(at),
                ..self.walk_block(code.inside(at), context)
            },
            word if is!(word, "if") => self.walk_conditional(code, context),
            word if is!(word, "do") => {
                let next = self.walk_statement(code.part(at + 1, code.end), context).next;
                ControlFlowState::fall_through(next, context)
            }
            word if is!(word, "while" | "for" | "switch") => {
                self.walk_loop_or_switch(code, context)
            }
            word if is!(word, "return" | "goto" | "break" | "continue") => {
                self.walk_jump(code, context)
            }
            _ => self.walk_simple_statement(code, context),
        })
    }

    fn walk_loop_or_switch(&mut self, code: TokenSlice, context: WalkContext) -> ControlFlowState {
        let at = code.start;
        let outer_count = self.scope.len();
        let mut test = code.inside(at + 1);
        if is!(code.word(at), "for") {
            let initializer = test.part(test.start, test.find(|word| is!(word, ";")));
            self.walk_declaration_or_expression(initializer, context);
            test = test.part(initializer.end + 1, test.end);
        }
        self.walk_expression(test, context);
        test = test.part(test.start, test.find(|word| is!(word, ";")));
        let inner = if is!(code.word(at), "switch") {
            WalkContext { switch_operand: (test.start as u32, test.end as u32), ..context }
        } else {
            self.add_guard(context, BranchCondition::True(test.range()), at)
        };
        let next = self.walk_statement(code.part(code.after(at + 1), code.end), inner).next;
        // In a macro, the body of the loop may follow the text.
        self.leave_scope(outer_count, next.min(code.end));
        ControlFlowState::fall_through(next, context)
    }

    fn walk_jump(&mut self, code: TokenSlice, context: WalkContext) -> ControlFlowState {
        let at = code.start;
        let value = code.part(at + 1, code.find(|word| is!(word, ";")));
        if is!(code.word(at), "return") {
            let token_index = at as u32;
            self.body.returns.push(Return {
                guard: context.guard,
                token_index,
                value: value.range(),
            });
            self.walk_expression(value, context);
        } else if is!(code.word(at), "goto") && value.bare_name().is_some() {
            self.body.jumps.push(value.start as u32);
        }
        let guard = self.add_guard(context, BranchCondition::Unreachable, at).guard;
        ControlFlowState { next: value.end + 1, guard, has_jumped: true }
    }

    /// Walks a declaration, an expression, or a macro call that heads a loop or a function.
    fn walk_simple_statement(
        &mut self,
        code: TokenSlice,
        context: WalkContext,
    ) -> ControlFlowState {
        let at = code.start;
        let is_heading = |open: usize| {
            let next = code.word(code.after(open));
            is!(code.word(open), "(")
                && is_identifier(code.word(open.wrapping_sub(1)))
                && (is!(next, "{")
                    || open == at + 1 && is_identifier(next) && !is_declaration(code))
        };
        let end =
            code.steps().find(|&at| is!(code.word(at), ";") || is_heading(at)).unwrap_or(code.end);
        let own = code.part(at, if is_heading(end) { code.after(end) } else { end });
        let first_use = self.body.uses.len();
        self.walk_declaration_or_expression(own, context);
        if let Some(call) = self.body.uses.get_mut(first_use)
            && call.token_index as usize == at
        {
            call.is_statement = own.after(at + 1) == own.end;
        }
        if !is_heading(end) {
            return ControlFlowState::fall_through(end + 1, context);
        }
        let inner = self.add_guard(context, BranchCondition::True(0..0), at);
        let next = self.walk_statement(code.part(own.end, code.end), inner).next;
        ControlFlowState::fall_through(next, context)
    }

    /// Walks an `if` with all its `else if`s, which do not count as nesting.
    fn walk_conditional(
        &mut self,
        mut code: TokenSlice,
        mut context: WalkContext,
    ) -> ControlFlowState {
        // For each `if`, the guard before it and the state after its first branch.
        let mut branches = Vec::new();
        let mut state = loop {
            let test = code.inside(code.start + 1);
            self.walk_expression(test, context);
            let if_true = self.add_guard(context, BranchCondition::True(test.range()), code.start);
            let if_false =
                self.add_guard(context, BranchCondition::False(test.range()), code.start);
            let then =
                self.walk_statement(code.part(code.after(code.start + 1), code.end), if_true);
            let next = then.next;
            branches.push((context.guard, then));
            if !is!(code.word(next), "else") {
                break ControlFlowState::fall_through(next, if_false);
            }
            code = code.part(next + 1, code.end);
            if !is!(code.word(code.start), "if") {
                break self.walk_statement(code, if_false);
            }
            context = if_false;
        };
        for (outer_guard, then) in branches.into_iter().rev() {
            if !then.has_jumped {
                state.guard = if state.has_jumped { then.guard } else { outer_guard };
                state.has_jumped = false;
            }
        }
        state
    }
}
