//! Finds the static functions, variables and labels whose references can all be configured out.
//! Every token that may be a reference counts as one.

use super::error::{BuildErrorKind, EntityKind, PendingError};
use super::reachability::UseKind;
use super::resolve::Definition;
use super::{LookupScope, UnitAnalyzer};
use crate::base::{Map, Name};
use crate::c::{ItemKind, TokenKey, compute_token_key};
use crate::logic::Bit;
use crate::project::AnalyzedFile;
use std::ops::Range;

/// The words that keep a compiler from warning about an unused name.
const EXEMPTING_WORDS: [&str; 15] = [
    "unused",
    "__unused__",
    "used",
    "__used__",
    "cleanup",
    "__cleanup__",
    "constructor",
    "__constructor__",
    "destructor",
    "__destructor__",
    "alias",
    "__alias__",
    "volatile",
    "__maybe_unused",
    "__always_unused",
];

/// A name that is defined in the main file of the current unit.
pub(super) struct UnusedCandidate {
    pub(super) entity: EntityKind,
    pub(super) item: usize,
    pub(super) name_token: u32,
    /// The tokens that may hold its attributes.
    pub(super) attributes: [Range<u32>; 2],
    /// The tokens in which it is in scope.
    pub(super) scope: Range<u32>,
}

/// A search for the macros whose expansion contains one of `targets`.
struct MentionSearch<'t> {
    targets: &'t [TokenKey],
    /// Whether it enters the macros of public headers, of which a unit uses thousands.
    enters_public_macros: bool,
    results: Map<TokenKey, Bit>,
}

impl UnitAnalyzer<'_> {
    pub(super) fn find_unused_statics(&mut self, code: &AnalyzedFile) -> Vec<PendingError> {
        let source = &code.source;
        let is_candidate = |&index: &usize| {
            let item = &source.items[index];
            item.kind == ItemKind::Static && !item.is_optional && !item.is_generated()
        };
        let items = Vec::from_iter((0..source.items.len()).filter(is_candidate));
        let mut references: Map<TokenKey, Vec<u32>> =
            items.iter().map(|&item| (source.items[item].name, Vec::new())).collect();
        for (token, name) in source.list_identifiers(source.get_code_range()) {
            if let Some(tokens) = references.get_mut(&name) {
                tokens.push(token);
            }
        }
        for item in source
            .items
            .iter()
            .filter(|item| item.kind.is_function_or_variable() && !item.is_generated())
        {
            if let Some(tokens) = references.get_mut(&item.name) {
                tokens.retain(|&token| token != item.name_token);
            }
        }
        let mut errors = Vec::new();
        for index in items {
            let item = &source.items[index];
            let candidate = UnusedCandidate {
                entity: EntityKind::from_item(item.kind, item.parameters.is_some()),
                item: index,
                name_token: item.name_token,
                attributes: [item.heading.clone(), item.name_token..item.body.start],
                scope: source.get_code_range(),
            };
            errors.extend(self.find_unused_error(
                code,
                &candidate,
                references[&item.name].iter().copied(),
            ));
        }
        errors
    }

    /// Returns the error if `candidate` can be compiled without any of the tokens `references`,
    /// and without any other reference. Each stage is slower than the previous one.
    pub(super) fn find_unused_error(
        &mut self,
        code: &AnalyzedFile,
        candidate: &UnusedCandidate,
        references: impl Iterator<Item = u32>,
    ) -> Option<PendingError> {
        let scope = LookupScope::TranslationUnit;
        let source = &code.source;
        let token = candidate.name_token;
        let name = source.get_token_key(token);
        let mut is_unused = self.translate_token(code, token).is_true;
        let mut reference_tokens = Vec::new();
        for reference in references {
            let may_be_compiled = self.encode_kept_token(code, reference, scope);
            is_unused = self.and(is_unused, !may_be_compiled);
            if is_unused == Bit::FALSE {
                return None;
            }
            reference_tokens.push(reference);
        }
        if source.has_omitted_name(name)
            || !self.can_happen(is_unused, scope)
            || self.has_exempting_attribute(code, candidate)
        {
            return None;
        }
        let is_compiled =
            self.encode_live_token(code, candidate.item, token, UseKind::Compiled, scope);
        let is_pasted = self.encode_pasted_name(name);
        is_unused = self.circuit.all([is_unused, is_compiled, !is_pasted]);
        for enters_public_macros in [false, true] {
            if !self.can_happen(is_unused, scope) {
                return None;
            }
            let mut search =
                MentionSearch { targets: &[name], enters_public_macros, results: Map::default() };
            let is_mentioned =
                self.encode_macro_mention(code, candidate.scope.clone(), &mut search);
            is_unused = self.and(is_unused, !is_mentioned);
        }
        let identifier = Name::from(source.get_token_text(token));
        let is_static = matches!(candidate.entity, EntityKind::Function | EntityKind::Variable);
        // A macro may rename it.
        let may_be_renamed = is_static && self.resolve(name, scope).has_site(ItemKind::is_macro);
        if !self.can_happen(is_unused, scope)
            || may_be_renamed
            || self.may_be_used_elsewhere(
                identifier,
                is_static,
                reference_tokens.is_empty() && is_pasted == Bit::FALSE,
            )
        {
            return None;
        }
        let error = PendingError::new(name, BuildErrorKind::Unused, is_unused);
        let lines =
            reference_tokens.into_iter().map(|reference| self.locate_token(code, reference));
        Some(
            error
                .with_site(self.locate_token(code, token), identifier)
                .with_lines(candidate.entity, lines),
        )
    }

    /// Returns a bit that is true where `tokens` of `code` may expand to one of `words`.
    pub(super) fn encode_specifier(
        &mut self,
        code: &AnalyzedFile,
        tokens: Range<u32>,
        words: &[&str],
    ) -> Bit {
        let targets = Vec::from_iter(words.iter().map(|word| compute_token_key(word)));
        if code.source.list_identifiers(tokens.clone()).any(|(_, word)| targets.contains(&word)) {
            return Bit::TRUE;
        }
        let mut search = MentionSearch {
            targets: &targets,
            enters_public_macros: true,
            results: Map::default(),
        };
        self.encode_macro_mention(code, tokens, &mut search)
    }

    fn has_exempting_attribute(
        &mut self,
        code: &AnalyzedFile,
        candidate: &UnusedCandidate,
    ) -> bool {
        let targets = EXEMPTING_WORDS.map(compute_token_key);
        let mut search = MentionSearch {
            targets: &targets,
            enters_public_macros: true,
            results: Map::default(),
        };
        let mut attributes = Vec::from_iter(candidate.attributes.iter().cloned());
        // A prototype may have the attribute.
        let name = code.source.get_token_key(candidate.name_token);
        for item in code
            .source
            .items
            .iter()
            .filter(|item| item.name == name && item.kind == ItemKind::Declaration)
        {
            attributes.push(item.heading.start..code.source.find_statement_end(item.name_token));
        }
        let parameters = code.source.items[candidate.item].parameters.clone().unwrap_or_default();
        let words = attributes.into_iter().flat_map(|range| code.source.list_identifiers(range));
        let mut words = words.filter(|(token, _)| !parameters.contains(token));
        words.any(|(_, word)| {
            targets.contains(&word) || self.encode_mention(word, &mut search) != Bit::FALSE
        })
    }

    /// Returns whether an included file, or a macro that is not expanded, may reference `identifier`.
    fn may_be_used_elsewhere(
        &self,
        identifier: Name,
        is_static: bool,
        is_unreferenced: bool,
    ) -> bool {
        let project = self.project;
        let includes_code = self.unit.sources.len() > 1 || self.unit.includes_in_item;
        if !is_static {
            return self.unit.includes_in_item
                || is_unreferenced
                    && project.tree.file_contains(&project.path(self.unit.file), "##");
        }
        let mut files = self
            .closure
            .files
            .iter()
            .copied()
            .filter(|&file| project.get_file_architectures(file).public.is_empty());
        !self.unit.has_known_includes && includes_code
            || files.any(|file| {
                // A macro that is the argument of another may paste any name together.
                is_unreferenced && project.tree.file_contains(&project.path(file), "##")
                    || file != self.unit.file && project.contains_word(file, &identifier)
            })
    }

    /// Returns a bit that is true where a macro call in the unit's sources may create `name`.
    fn encode_pasted_name(&mut self, name: TokenKey) -> Bit {
        if self.unit.pasted_names.is_none() {
            self.unit.pasted_names = Some(self.collect_pasted_names());
        }
        let names = self.unit.pasted_names.iter();
        let conditions =
            names.flat_map(|names| [None, Some(name)].map(|key| names.get(&key).copied()));
        self.circuit.any(conditions.flatten())
    }

    /// The key `None` stands for any name.
    fn collect_pasted_names(&mut self) -> Map<Option<TokenKey>, Bit> {
        let scope = LookupScope::TranslationUnit;
        let mut names = Map::default();
        for source in self.unit.sources.clone() {
            let code = &source.code;
            for (index, item) in
                code.source.items.iter().enumerate().filter(|(_, item)| !item.kind.is_macro())
            {
                let tokens = code.source.list_identifiers(item.body.clone());
                for (token, _) in tokens.filter(|(token, _)| code.source.is_call(*token)) {
                    let pastes = self.expand_macro(code, index, token, scope);
                    if pastes.is_empty() {
                        continue;
                    }
                    let may_be_compiled = self.encode_kept_token(code, token, scope);
                    for paste in pastes {
                        let name = paste
                            .format_identifier()
                            .map(|identifier| compute_token_key(&identifier));
                        if name.is_some() || paste.is_past_limit() {
                            let may_hold = self.and(paste.may_hold, may_be_compiled);
                            let condition = names.entry(name).or_insert(Bit::FALSE);
                            *condition = self.circuit.or(*condition, may_hold);
                        }
                    }
                }
            }
        }
        names
    }

    /// Returns a bit that is true where a macro in `range` of `code` may expand to a target.
    fn encode_macro_mention(
        &mut self,
        code: &AnalyzedFile,
        range: Range<u32>,
        search: &mut MentionSearch,
    ) -> Bit {
        let mut is_mentioned = Bit::FALSE;
        for (token, name) in code.source.list_identifiers(range) {
            let has_target = self.encode_mention(name, search);
            if has_target != Bit::FALSE {
                let may_be_compiled =
                    self.encode_kept_token(code, token, LookupScope::TranslationUnit);
                let is_expanded = self.and(has_target, may_be_compiled);
                is_mentioned = self.or(is_mentioned, is_expanded);
            }
        }
        is_mentioned
    }

    /// Returns a bit that is true where the expansion of the macro `name` may contain a target.
    fn encode_mention(&mut self, name: TokenKey, search: &mut MentionSearch) -> Bit {
        if let Some(&known) = search.results.get(&name) {
            return known;
        }
        search.results.insert(name, Bit::FALSE);
        let resolution = self.resolve(name, LookupScope::TranslationUnit);
        let mut is_mentioned = Bit::FALSE;
        for definition in resolution.list_macros() {
            if search.enters_public_macros || definition.site.scope == LookupScope::TranslationUnit
            {
                let has_target = self
                    .recurse(Bit::TRUE, |this| this.encode_definition_mention(definition, search));
                let has_target = self.and(has_target, definition.site.may_hold);
                is_mentioned = self.or(is_mentioned, has_target);
            }
        }
        search.results.insert(name, is_mentioned);
        is_mentioned
    }

    fn encode_definition_mention(
        &mut self,
        definition: &Definition,
        search: &mut MentionSearch,
    ) -> Bit {
        let source = &definition.code.source;
        let body = source.body(definition.item);
        let mut is_mentioned = Bit::FALSE;
        for (token, name) in source.list_identifiers(definition.get_item().body.clone()) {
            let has_target = if body.parameters.contains(&name) {
                Bit::FALSE
            } else if search.targets.contains(&name) {
                Bit::TRUE
            } else {
                self.encode_mention(name, search)
            };
            if has_target != Bit::FALSE {
                let is_kept =
                    self.encode_kept_token(&definition.code, token, definition.site.scope);
                let has_target = self.and(has_target, is_kept);
                is_mentioned = self.or(is_mentioned, has_target);
            }
        }
        is_mentioned
    }

    /// Returns a bit that is true where `token` may be compiled, and no enclosing macro must drop it.
    fn encode_kept_token(&mut self, code: &AnalyzedFile, token: u32, scope: LookupScope) -> Bit {
        let mut is_kept = !self.translate_token(code, token).is_false;
        for callee in code.source.list_enclosing_calls(token) {
            let name = code.source.get_token_key(callee);
            if self.resolve(name, scope).list_macros().next().is_some() {
                let index = code.source.find_argument_index(callee, token);
                let is_dropped = self
                    .recurse(Bit::FALSE, |this| this.encode_dropped_argument(name, index, scope));
                is_kept = self.and(is_kept, !is_dropped);
            }
        }
        is_kept
    }

    /// Returns a bit that is true where the expansion of `name` must lack its argument `index`.
    pub(super) fn encode_dropped_argument(
        &mut self,
        name: TokenKey,
        index: u8,
        scope: LookupScope,
    ) -> Bit {
        let resolution = self.resolve(name, scope);
        let key = (name, index);
        if let Some(&known) = self.cache(resolution.scope).dropped_arguments.get(&key) {
            return known;
        }
        let mut is_dropped = Bit::FALSE;
        self.cache(resolution.scope).dropped_arguments.insert(key, is_dropped);
        for definition in
            resolution.list_macros().filter(|definition| definition.is_unique != Bit::FALSE)
        {
            let source = &definition.code.source;
            let text = definition.get_item().body.clone();
            let scope = definition.site.scope;
            let parameters = &source.body(definition.item).parameters;
            let mut is_kept = Bit::FALSE;
            if let Some(&parameter) = parameters.get(usize::from(index)).or(parameters.last()) {
                // A macro may select one of several variadic arguments, and shift the others.
                let is_shifted = usize::from(index) >= parameters.len();
                for token in source.list_parameter_occurrences(parameter, text) {
                    let may_be_compiled = if is_shifted {
                        Bit::TRUE
                    } else {
                        self.encode_kept_token(&definition.code, token, scope)
                    };
                    is_kept = self.or(is_kept, may_be_compiled);
                }
            } else if text.len() == 1 {
                let alias = source.get_token_key(text.start);
                is_kept = !self
                    .recurse(Bit::FALSE, |this| this.encode_dropped_argument(alias, index, scope));
            } else {
                continue;
            }
            let drops_argument = self.and(definition.is_unique, !is_kept);
            is_dropped = self.or(is_dropped, drops_argument);
        }
        self.cache(resolution.scope).dropped_arguments.insert(key, is_dropped);
        is_dropped
    }
}
