//! Walks the tokens of an item, with C's scopes, and builds its [`Body`].

mod declaration;
mod expression;
mod statement;

use super::body::{Body, BranchCondition, Guard, Local, LocalKind, Return};
use super::declarations::find_declarator;
use super::item::{Item, ItemKind};
use super::lexer::{Token, TokenKey, TokenSlice, compute_token_key, is, is_identifier};
use crate::base::Map;

/// The position of some code in the control flow.
#[derive(Clone, Copy, Default)]
struct WalkContext {
    guard: Option<u32>,
    is_unevaluated: bool,
    is_in_call: bool,
    /// The start and the end of the operand of the innermost `switch`.
    switch_operand: (u32, u32),
    depth: usize,
}

#[derive(Default)]
struct Walker {
    body: Body,
    /// The locals in scope, each with the local of the same name that it shadows.
    scope: Vec<(usize, Option<usize>)>,
    /// The innermost local of each name.
    visible_locals: Map<TokenKey, usize>,
}

pub(super) fn walk_item(all: &[Token], item: &Item) -> Body {
    let mut walker = Walker::default();
    let text = TokenSlice::new(all, &item.body);
    let parameters = item.parameters.as_ref().map(|range| TokenSlice::new(all, range));
    let context = WalkContext::default();
    match item.kind {
        ItemKind::Macro | ItemKind::Constant | ItemKind::Enumerator => {
            let list = parameters.into_iter().flat_map(TokenSlice::split_at_commas);
            walker.body.parameters = list.map(get_macro_parameter).collect();
            walker.walk_block(text, context);
            let value = item.body.clone();
            walker.body.returns = vec![Return { guard: None, token_index: item.name_token, value }];
        }
        ItemKind::Tag => {
            walker.walk_block(text, WalkContext { is_unevaluated: true, ..context });
        }
        _ if item.is_generated() => {
            // The arguments of a macro that heads a function may name its parameters.
            if is!(text.word(text.end.wrapping_sub(1)), "}") {
                for argument in TokenSlice::new(all, &item.arguments).split_at_commas() {
                    if argument.bare_name().is_some() {
                        walker.declare_unknown_local(argument, argument.start);
                    }
                }
            }
            walker.walk_expression(text, context);
        }
        _ => {
            let declarator_end = item.body.start.max(item.name_token + 1) as usize;
            let head = TokenSlice { all, start: item.heading.start as usize, end: declarator_end };
            let needs_complete_type = item.kind != ItemKind::Declaration && parameters.is_none();
            if item.heading.end == item.name_token {
                walker.walk_type(head, item.name_token as usize, needs_complete_type, context);
            }
            match parameters {
                Some(list) => {
                    walker.declare_parameters(list, item.is_optional);
                    walker.walk_block(text, context);
                }
                None => walker.walk_expression(text, context),
            }
        }
    }
    walker.leave_scope(0, text.end);
    walker.body
}

fn get_macro_parameter(parameter: TokenSlice) -> TokenKey {
    let word = parameter.word(parameter.start);
    if is_identifier(word) { word } else { const { compute_token_key("__VA_ARGS__") } }
}

impl Walker {
    /// References to the parameters are recorded only if `is_inline` is set.
    fn declare_parameters(&mut self, list: TokenSlice, is_inline: bool) {
        for parameter in list.split_at_commas() {
            // A bare name is the type of an unnamed parameter, or a parameter in the old style.
            let name =
                find_declarator(parameter, parameter.bare_name().is_none()).map(|(name, _)| name);
            if is_inline {
                self.body.parameters.push(name.map_or(0, |name| parameter.word(name)));
            }
            if let Some(name) = name {
                self.walk_type(parameter, name, false, WalkContext::default());
                self.declare_local(Local {
                    name: parameter.word(name),
                    kind: LocalKind::Parameter,
                    token_index: name as u32,
                    scope_end: 0,
                    specifiers: parameter.part(parameter.start, name).range(),
                    declarator_end: parameter.end as u32,
                });
            }
        }
    }

    /// [`Walker::leave_scope`] sets the `scope_end` of `local`.
    fn declare_local(&mut self, local: Local) {
        let index = self.body.locals.len();
        self.scope.push((index, self.visible_locals.insert(local.name, index)));
        self.body.locals.push(local);
    }

    fn declare_unknown_local(&mut self, code: TokenSlice, token: usize) {
        let token_index = token as u32;
        self.declare_local(Local {
            name: code.word(token),
            kind: LocalKind::Other,
            token_index,
            scope_end: 0,
            specifiers: token_index..token_index,
            declarator_end: token_index + 1,
        });
    }

    /// Ends the scope of all but the first `outer_count` locals at the token `end`.
    fn leave_scope(&mut self, outer_count: usize, end: usize) {
        for (index, shadowed) in self.scope.drain(outer_count..).rev() {
            let local = &mut self.body.locals[index];
            local.scope_end = end as u32;
            match shadowed {
                Some(shadowed) => self.visible_locals.insert(local.name, shadowed),
                None => self.visible_locals.remove(&local.name),
            };
        }
    }

    fn add_guard(
        &mut self,
        context: WalkContext,
        condition: BranchCondition,
        token: usize,
    ) -> WalkContext {
        self.body.guards.push(Guard { outer: context.guard, condition, token_index: token as u32 });
        WalkContext { guard: Some(self.body.guards.len() as u32 - 1), ..context }
    }
}
