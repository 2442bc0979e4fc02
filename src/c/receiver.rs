//! Parses the expression whose member is accessed, as far as it determines a structure type.
//! Pointers and arrays have the type of their elements.

use super::ParsedFile;
use super::keywords::{is_basic_type, is_qualifier, is_statement_keyword, is_tag, is_typeof};
use super::lexer::{TokenKey, TokenSlice, is, is_identifier, is_reserved};
use super::records::find_type_body;
use std::ops::Range;

/// A longer chain of members, subscripts and parentheses has an unknown type.
const MAX_CHAIN_LENGTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TypeName {
    Tag(TokenKey),
    Typedef(TokenKey),
    /// A structure or union without a tag, with the token of its opening brace.
    Anonymous(u32),
}

#[derive(Debug)]
pub(crate) enum Receiver {
    Type(TypeName),
    /// A variable, function or macro of file scope. A call also has the type that its second
    /// argument names, as in `container_of`.
    Global(TokenKey, Option<TypeName>),
    Member(Box<Receiver>, TokenKey),
}

impl ParsedFile {
    /// Returns the type that the declaration specifiers in `range` name.
    pub(crate) fn parse_type_name(&self, range: &Range<u32>) -> Option<TypeName> {
        let code = TokenSlice::new(&self.tokens.all, range);
        let keyword = code.find(is_tag);
        if keyword < code.end {
            return match find_type_body(code, keyword) {
                Some((_, brace)) => Some(TypeName::Anonymous(brace as u32)),
                None => Some(TypeName::Tag(code.word(keyword + 1))),
            };
        }
        if code.find(|word| is_basic_type(word) || is!(word, "(")) < code.end {
            return None;
        }
        let name =
            code.find(|word| is_identifier(word) && !is_qualifier(word) && !is_reserved(word));
        (name < code.end).then(|| TypeName::Typedef(code.word(name)))
    }

    /// Returns the receiver of the member at `token` in `item`.
    pub(crate) fn find_receiver(&self, item: usize, token: u32) -> Option<Receiver> {
        self.parse_postfix(item, (token as usize).checked_sub(2)?, MAX_CHAIN_LENGTH)
    }

    /// Returns the expression that is the text of the macro `item`.
    pub(crate) fn find_macro_value(&self, item: usize) -> Option<Receiver> {
        let text = TokenSlice::new(&self.tokens.all, &self.items[item].body);
        self.parse_operand(item, text, MAX_CHAIN_LENGTH)
    }

    /// Parses the postfix expression or the designator that ends with the token `last`.
    fn parse_postfix(&self, item: usize, last: usize, budget: usize) -> Option<Receiver> {
        let budget = budget.checked_sub(1)?;
        let code = self.get_all_tokens();
        let word = code.word(last);
        if is_identifier(word) {
            if is!(code.word(last.wrapping_sub(1)), "." | "->") {
                let receiver = self.parse_postfix(item, last.checked_sub(2)?, budget)?;
                return Some(Receiver::Member(Box::new(receiver), word));
            }
            return self.parse_variable(item, last, None);
        }
        if is!(word, "{") {
            return self.parse_initialized_object(item, last, budget);
        }
        let open = self.find_parent(last)?;
        let previous = code.word(open.wrapping_sub(1));
        if is!(word, ",") && is!(code.word(open), "{") {
            self.parse_initialized_object(item, open, budget)
        } else if is!(word, "]") {
            self.parse_postfix(item, open.checked_sub(1)?, budget)
        } else if !is!(word, ")") || is_typeof(previous) {
            None
        } else if is_identifier(previous)
            && !is_statement_keyword(previous)
            && open as u32 != self.items[item].body.start
        {
            if is!(code.word(open.wrapping_sub(2)), "." | "->") {
                return self.parse_postfix(item, open - 1, budget);
            }
            let argument = code.inside(open).split_at_commas().nth(1);
            let argument_type =
                argument.and_then(|argument| self.parse_type_name(&argument.range()));
            self.parse_variable(item, open - 1, argument_type)
        } else {
            self.parse_operand(item, code.inside(open), budget)
        }
    }

    /// Parses a cast, or a postfix expression after any `*` and `&`.
    fn parse_operand(&self, item: usize, code: TokenSlice, budget: usize) -> Option<Receiver> {
        let code = code.part(code.find(|word| !is!(word, "*" | "&")), code.end);
        let is_postfix = code
            .find(|word| !is_identifier(word) && !is!(word, "." | "->" | "(" | "["))
            == code.end;
        let next = code.word(code.after(code.start));
        if is!(code.word(code.start), "(") && next != 0 && !is!(next, "." | "->" | "[") {
            let cast = code.inside(code.start);
            let is_pointer = is!(cast.word(cast.end.wrapping_sub(1)), "*");
            return self.parse_type_name(&cast.range()).filter(|_| is_pointer).map(Receiver::Type);
        }
        if !is_postfix || code.start == code.end {
            return None;
        }
        self.parse_postfix(item, code.end - 1, budget)
    }

    fn parse_variable(
        &self,
        item: usize,
        token: usize,
        argument_type: Option<TypeName>,
    ) -> Option<Receiver> {
        let name = self.get_token_key(token as u32);
        let body = self.body(item);
        let mut locals = body.list_locals(name, token as u32);
        let Some(local) = locals.next() else {
            let is_unknown = body.parameters.contains(&name) || self.is_pasted(token as u32);
            return (!is_unknown).then_some(Receiver::Global(name, argument_type));
        };
        let type_name = self.parse_type_name(&local.specifiers)?;
        // Another branch of an `#if` may declare the variable with another type.
        let mut alternatives = locals.filter(|other| other.scope_end == local.scope_end);
        let is_unique =
            alternatives.all(|other| self.parse_type_name(&other.specifiers) == Some(type_name));
        is_unique.then_some(Receiver::Type(type_name))
    }

    /// Parses the object that the brace at `brace` initializes.
    fn parse_initialized_object(
        &self,
        item: usize,
        brace: usize,
        budget: usize,
    ) -> Option<Receiver> {
        let code = self.get_all_tokens();
        let previous = brace.checked_sub(1)?;
        if brace as u32 == self.items[item].body.start {
            return self.parse_type_name(&self.items[item].heading).map(Receiver::Type);
        }
        if is!(code.word(previous), ")") {
            let literal_type = code.inside(self.find_parent(previous)?);
            return self.parse_type_name(&literal_type.range()).map(Receiver::Type);
        }
        if !is!(code.word(previous), "=") {
            // An element of an array. The first member of a structure has other members.
            return self.parse_postfix(item, previous, budget);
        }
        let mut locals = self.body(item).locals.iter();
        match locals.find(|local| local.declarator_end as usize == previous) {
            Some(local) => self.parse_type_name(&local.specifiers).map(Receiver::Type),
            None => self.parse_postfix(item, previous.checked_sub(1)?, budget),
        }
    }
}
