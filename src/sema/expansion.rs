//! Expands macros as far as needed to know the identifiers that `##` creates.

use super::resolve::Definition;
use super::{LookupScope, UnitAnalyzer};
use crate::base::{FileId, Map, Name};
use crate::c::{ItemKind, PasteRole, Piece, Pieces, TokenKey, compute_token_key};
use crate::logic::Bit;
use crate::project::AnalyzedFile;
use std::rc::Rc;

/// A macro that creates more identifiers than this may create any.
const MAX_PASTE_COUNT: usize = 512;

/// So may a macro that composes an identifier of more pieces than this.
const MAX_PIECE_COUNT: usize = 32;

/// An identifier that the expansion of a macro creates.
#[derive(Clone)]
pub(super) struct Paste {
    /// Empty if the expansion exceeds a limit.
    pieces: Pieces,
    pub(super) role: PasteRole,
    pub(super) may_hold: Bit,
    pub(super) must_hold: Bit,
}

impl Paste {
    /// Returns `None` if the identifier is unknown.
    pub(super) fn format_identifier(&self) -> Option<String> {
        let get_text = |piece: &Piece| match piece {
            Piece::Text(text) => Some(text.as_str()),
            Piece::Parameter(_) => None,
        };
        self.pieces.iter().map(get_text).collect::<Option<String>>().filter(|text| !text.is_empty())
    }

    pub(super) fn is_past_limit(&self) -> bool {
        self.pieces.is_empty()
    }
}

/// Returns `pieces` with `arguments` for the parameters, or `None` if one of those is no identifier.
fn substitute_arguments(pieces: &Pieces, arguments: &[Option<Pieces>]) -> Option<Pieces> {
    let mut result = Pieces::new();
    for piece in pieces {
        match piece {
            Piece::Text(_) => result.push(*piece),
            Piece::Parameter(index) => {
                if let Some(argument) = arguments.get(usize::from(*index)) {
                    result.extend(argument.as_ref()?.iter().copied());
                }
            }
        }
    }
    (pieces.is_empty() || !result.is_empty()).then_some(result)
}

impl UnitAnalyzer<'_> {
    /// Returns the identifiers that the macro at `token` of `item` creates.
    pub(super) fn expand_macro(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        token: u32,
        scope: LookupScope,
    ) -> Vec<Paste> {
        let pastes = self.list_macro_pastes(code.source.get_token_key(token), scope);
        if pastes.is_empty() {
            return Vec::new();
        }
        let arguments = if code.source.is_call(token) {
            code.source.list_argument_pieces(item, token)
        } else {
            Vec::new()
        };
        // An argument is expanded before it is pasted, unless the macro pastes it directly.
        let expanded_arguments: Vec<_> =
            arguments.iter().map(|argument| self.expand_alias(argument, scope)).collect();
        let mut expansions = Vec::new();
        for paste in pastes.iter() {
            let literal = substitute_arguments(&paste.pieces, &arguments);
            let expanded = substitute_arguments(&paste.pieces, &expanded_arguments);
            let must_hold = if literal == expanded { paste.must_hold } else { Bit::FALSE };
            for pieces in itertools::Itertools::dedup(literal.into_iter().chain(expanded)) {
                expansions.push(Paste { pieces, must_hold, ..*paste });
            }
        }
        expansions
    }

    /// Returns the replacement of `argument` if it is a macro for one identifier, and else itself.
    fn expand_alias(&mut self, argument: &Option<Pieces>, scope: LookupScope) -> Option<Pieces> {
        if let Some([Piece::Text(name)]) = argument.as_deref()
            && let [definition] = &self.resolve(compute_token_key(name), scope).definitions[..]
            && let item = definition.get_item()
            && item.kind.is_macro()
            && item.parameters.is_none()
            && item.body.len() == 1
        {
            let text = Name::from(definition.code.source.get_token_text(item.body.start));
            return Some(Pieces::from_iter([Piece::Text(text)]));
        }
        argument.clone()
    }

    fn list_macro_pastes(&mut self, name: TokenKey, scope: LookupScope) -> Rc<[Paste]> {
        let resolution = self.resolve(name, scope);
        if resolution.list_macros().next().is_none() {
            return Rc::default();
        }
        if let Some(known) = self.cache(resolution.scope).pastes.get(&name) {
            return known.clone();
        }
        self.cache(resolution.scope).pastes.insert(name, Rc::default());
        let mut pastes: Vec<Paste> = Vec::new();
        let mut indexes = Map::default();
        for definition in resolution.list_macros() {
            for mut paste in
                self.recurse(Vec::new(), |this| this.list_definition_pastes(definition))
            {
                if pastes.len() >= MAX_PASTE_COUNT || paste.pieces.len() > MAX_PIECE_COUNT {
                    paste = Paste {
                        pieces: Pieces::new(),
                        role: PasteRole::Unknown,
                        must_hold: Bit::FALSE,
                        ..paste
                    };
                }
                let may_hold = self.and(paste.may_hold, definition.site.may_hold);
                let must_hold = self.and(paste.must_hold, definition.is_unique);
                let index =
                    *indexes.entry((paste.pieces.clone(), paste.role)).or_insert(pastes.len());
                match pastes.get_mut(index) {
                    Some(first) => {
                        first.may_hold = self.circuit.or(first.may_hold, may_hold);
                        first.must_hold = self.circuit.or(first.must_hold, must_hold);
                    }
                    None => pastes.push(Paste { may_hold, must_hold, ..paste }),
                }
            }
        }
        let pastes: Rc<[Paste]> = pastes.into();
        self.cache(resolution.scope).pastes.insert(name, pastes.clone());
        pastes
    }

    fn list_definition_pastes(&mut self, definition: &Definition) -> Vec<Paste> {
        let Definition { code, item, site, .. } = definition;
        let source = &code.source;
        let mut pastes = Vec::new();
        for (pieces, role) in source.list_pastes(*item) {
            pastes.push(Paste { pieces, role, may_hold: Bit::TRUE, must_hold: Bit::TRUE });
        }
        let text = definition.get_item().body.clone();
        for (token, name) in source.list_identifiers(text.clone()) {
            if source.is_pasted(token) || source.body(*item).parameters.contains(&name) {
                continue;
            }
            // The arguments of a call of `#define NEW OLD` are those of `OLD`.
            if text.len() == 1 && definition.get_item().parameters.is_none() {
                return self.list_macro_pastes(name, site.scope).to_vec();
            }
            let is_argument = source.list_enclosing_calls(token).next().is_some();
            for paste in self.expand_macro(code, *item, token, site.scope) {
                pastes.push(if is_argument {
                    Paste { must_hold: Bit::FALSE, ..paste }
                } else {
                    paste
                });
            }
        }
        pastes
    }

    /// Returns the names that the macro calls at the file scope of `file` may declare.
    pub(super) fn list_generated_names(&mut self, file: FileId) -> Rc<Map<TokenKey, Bit>> {
        let is_public = !self.project.get_file_architectures(file).public.is_empty();
        let scope = if is_public { LookupScope::Global } else { LookupScope::TranslationUnit };
        if let Some(known) = self.cache(scope).generated_names.get(&file) {
            return known.clone();
        }
        let code = self.get_code(file);
        let mut names: Map<TokenKey, Bit> = Map::default();
        for (index, item) in code.source.items.iter().enumerate() {
            let token = match item.kind {
                // A macro may stand for a list of enumerators.
                ItemKind::Enumerator => item.name_token,
                _ if item.is_generated() => item.body.start,
                _ => continue,
            };
            let is_omitted = self.translate_token(&code, token).is_false;
            for paste in self.expand_macro(&code, index, token, scope) {
                if let Some(identifier) = paste.format_identifier()
                    && paste.role != PasteRole::Reference
                {
                    let may_hold = self.and(paste.may_hold, !is_omitted);
                    let condition =
                        names.entry(compute_token_key(&identifier)).or_insert(Bit::FALSE);
                    *condition = self.circuit.or(*condition, may_hold);
                }
            }
        }
        let names = Rc::new(names);
        self.cache(scope).generated_names.insert(file, names.clone());
        names
    }
}
