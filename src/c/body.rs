//! What a function, an initializer, a type or a macro references and declares. Indexes and ranges
//! are those of tokens.

use super::lexer::TokenKey;
use std::ops::Range;

/// A reference to an identifier that is no local variable.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    /// Qualified by its [`super::Namespace`]. A tag is referenced only where it must be complete.
    pub(crate) name: TokenKey,
    pub(crate) token_index: u32,
    /// The innermost of the guards that control it.
    pub(crate) guard: Option<u32>,
    /// The number of arguments, if the reference is a call.
    pub(crate) argument_count: Option<u8>,
    /// Whether it is a whole statement, so that its value is not needed.
    pub(crate) is_statement: bool,
    /// False in a type and in the operand of `sizeof`, where it needs only a declaration.
    pub(crate) is_evaluated: bool,
    /// Its index in [`Body::parameters`].
    pub(crate) parameter: Option<u8>,
}

#[derive(Clone, Debug)]
pub(crate) enum BranchCondition {
    /// An empty range is an unknown test.
    True(Range<u32>),
    False(Range<u32>),
    /// The operand of a `switch` equals the value of a `case`.
    Equal(Range<u32>, Range<u32>),
    /// The code follows a jump.
    Unreachable,
}

/// A test that control flow must pass. The compiler eliminates the code behind a constant false one.
#[derive(Clone, Debug)]
pub(crate) struct Guard {
    pub(crate) outer: Option<u32>,
    pub(crate) condition: BranchCondition,
    /// It counts only if the branch that holds this token is compiled.
    pub(crate) token_index: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Return {
    pub(crate) guard: Option<u32>,
    pub(crate) token_index: u32,
    pub(crate) value: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LocalKind {
    Parameter,
    Variable,
    /// A type, an enumerator, an `extern` declaration, or a name that a macro may declare.
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct Local {
    pub(crate) name: TokenKey,
    pub(crate) kind: LocalKind,
    pub(crate) token_index: u32,
    pub(crate) scope_end: u32,
    pub(crate) specifiers: Range<u32>,
    /// The end of the declarator and its attributes.
    pub(crate) declarator_end: u32,
}

/// A token at which a local variable may get a new value.
#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    /// The token of the variable's declaration.
    pub(crate) local: u32,
    pub(crate) token_index: u32,
    pub(crate) guard: Option<u32>,
    /// Empty if the value is unknown.
    pub(crate) value: Range<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Body {
    pub(crate) uses: Vec<Reference>,
    pub(crate) guards: Vec<Guard>,
    /// In order. A macro has one, its whole text.
    pub(crate) returns: Vec<Return>,
    /// Those of a macro or an inline function, whose references are in `uses`.
    pub(crate) parameters: Vec<TokenKey>,
    /// In order. Includes the parameters of a function.
    pub(crate) locals: Vec<Local>,
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) labels: Vec<u32>,
    /// The operands of `goto`.
    pub(crate) jumps: Vec<u32>,
}

impl Body {
    /// Returns the declarations of `name` that are in scope at `token`, innermost first.
    pub(crate) fn list_locals(&self, name: TokenKey, token: u32) -> impl Iterator<Item = &Local> {
        self.locals.iter().rev().filter(move |local| {
            local.name == name && (local.token_index..local.scope_end).contains(&token)
        })
    }

    pub(crate) fn find_local(&self, name: TokenKey, token: u32) -> Option<&Local> {
        self.list_locals(name, token).next()
    }
}
