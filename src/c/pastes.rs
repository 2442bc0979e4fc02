//! Parses the parts of a macro that determine which identifiers `##` creates.

use super::ParsedFile;
use super::keywords::is_tag;
use super::lexer::{NUMBER, TokenSlice, is, is_identifier};
use crate::base::Name;
use smallvec::SmallVec;

/// An operand of `##`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Piece {
    Text(Name),
    Parameter(u8),
}

pub(crate) type Pieces = SmallVec<Piece, 3>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PasteRole {
    Declaration,
    Reference,
    /// An argument of another macro, which may declare or reference it.
    Unknown,
}

impl ParsedFile {
    /// Reads the operands of `##` from the start of `code`, and returns them with the next token.
    fn read_pieces(&self, item: usize, code: TokenSlice) -> (Pieces, usize) {
        let parameters = &self.body(item).parameters;
        let is_macro = self.items[item].kind.is_macro();
        let mut pieces = Pieces::new();
        let mut at = code.start;
        while is_identifier(code.word(at)) || code.word(at) == NUMBER {
            pieces.push(match parameters.iter().position(|&name| name == code.word(at)) {
                Some(index) if is_macro => Piece::Parameter(index as u8),
                _ => Piece::Text(self.get_token_text(at as u32).into()),
            });
            if !is!(code.word(at + 1), "##") {
                return (pieces, at + 1);
            }
            at += 2;
        }
        (pieces, at)
    }

    /// Returns the identifiers that the text of the macro `item` pastes together.
    pub(crate) fn list_pastes(&self, item: usize) -> Vec<(Pieces, PasteRole)> {
        let code = TokenSlice::new(&self.tokens.all, &self.items[item].body);
        let mut pastes = Vec::new();
        let mut at = code.start;
        while at < code.end {
            if !is!(code.word(at + 1), "##") || !is_identifier(code.word(at)) {
                at += 1;
                continue;
            }
            let (pieces, end) = self.read_pieces(item, code.part(at, code.end));
            let previous = code.word(at.wrapping_sub(1));
            let mut locals = self.body(item).locals.iter();
            let role = if locals.any(|local| (at..end).contains(&(local.token_index as usize))) {
                PasteRole::Declaration
            } else if is!(previous, "=" | "&" | "return")
                && self.list_enclosing_calls(at as u32).next().is_none()
            {
                PasteRole::Reference
            } else {
                PasteRole::Unknown
            };
            if !is!(previous, "." | "->") && !is_tag(previous) {
                pastes.push((pieces, role));
            }
            at = end;
        }
        pastes
    }

    /// Returns the arguments of the call at `callee` in `item`. An argument is `None` unless it is
    /// empty or a single identifier or number, which `##` may compose.
    pub(crate) fn list_argument_pieces(&self, item: usize, callee: u32) -> Vec<Option<Pieces>> {
        let arguments = self.get_all_tokens().inside(callee as usize + 1);
        let read_argument = |argument: TokenSlice| {
            let (pieces, end) = self.read_pieces(item, argument);
            (end == argument.end).then_some(pieces)
        };
        arguments.split_at_commas().map(read_argument).collect()
    }
}
