//! Parses the top-level items of a file.

use super::item::{Item, ItemKind};
use super::keywords::{is_basic_type, is_qualifier, is_tag, is_typeof};
use super::lexer::{
    Namespace, TokenKey, TokenSlice, Tokens, is, is_all_capitals, is_identifier, is_reserved,
};
use super::records;

struct ItemParser<'a> {
    tokens: &'a Tokens,
    code: TokenSlice<'a>,
    text: &'a [u8],
    items: Vec<Item>,
}

pub(crate) fn parse_items(tokens: &Tokens, text: &[u8]) -> Vec<Item> {
    let code = TokenSlice::new(&tokens.all, &tokens.code);
    let mut parser = ItemParser { tokens, code, text, items: Vec::new() };
    let is_assembly =
        code.steps().any(|at| is!(code.word(at), ".") && is!(code.word(at + 1), "macro"));
    let mut at = 0;
    while at < code.end && !is_assembly {
        at = parser.parse_statement(at).max(at + 1);
    }
    let macros = tokens
        .macros
        .iter()
        .filter_map(|range| parse_macro(TokenSlice::new(&tokens.all, range), text));
    parser.items.extend(macros);
    for range in &tokens.macros {
        parser.items.extend(find_macro_export(TokenSlice::new(&tokens.all, range)));
    }
    parser.items
}

/// Returns the export of a fixed name in the text of a macro. Any file may expand that.
fn find_macro_export(line: TokenSlice) -> Option<Item> {
    let callee = line
        .part(line.start + 1, line.end)
        .find(|word| is!(word, "EXPORT_SYMBOL" | "EXPORT_SYMBOL_GPL"));
    let name = line.inside(callee + 1).bare_name()?;
    let is_parameter = is!(line.word(line.start + 1), "(")
        && line.inside(line.start + 1).find(|word| word == name) + 1 < line.after(line.start + 1);
    let heading = line.part(callee, callee + 1).range();
    (!is_parameter).then(|| Item { heading, ..Item::new(line.all, callee + 2, ItemKind::Export) })
}

fn parse_macro(line: TokenSlice, text: &[u8]) -> Option<Item> {
    let name = line.all[line.start];
    let next = line.start + 1;
    let has_parameters = text.get(name.at as usize + name.spelling(text).len()) == Some(&b'(');
    let body = line.part(if has_parameters { line.after(next) } else { next }, line.end);
    // `#define foo foo` only tells other headers that foo exists.
    if body.bare_name() == Some(name.word) && !has_parameters {
        return None;
    }
    let has_identifier = (body.start..body.end).any(|at| is_identifier(body.word(at)));
    let kind = if has_parameters || has_identifier || body.start == body.end {
        ItemKind::Macro
    } else {
        ItemKind::Constant
    };
    Some(Item {
        parameters: has_parameters.then(|| line.inside(next).range()),
        body: body.range(),
        is_optional: true,
        ..Item::new(line.all, line.start, kind)
    })
}

impl ItemParser<'_> {
    /// Returns the start of the next statement.
    fn parse_statement(&mut self, start: usize) -> usize {
        let code = self.code;
        let rest = code.part(start, code.end);
        let keyword = start + usize::from(is!(code.word(start), "__extension__"));
        if is!(code.word(keyword), "typedef") {
            let end = rest.find(|word| is!(word, ";"));
            self.parse_typedef(code.part(keyword + 1, end));
            return end + 1;
        }
        let first = rest.find(|word| !is_qualifier(word));
        let is_call = is_identifier(code.word(first)) && is!(code.word(first + 1), "(");
        if is_call
            && !is_basic_type(code.word(first))
            && !is!(code.word(first + 2), "*")
            && !is_typeof(code.word(first))
        {
            // With more words after it, it is an attribute, or a call that lacks its semicolon.
            let (next, is_static) = (code.after(first + 1), first > start);
            let is_attribute = is_reserved(code.word(first))
                && !is_all_capitals(code.word(first))
                && (is_identifier(code.word(next)) || is!(code.word(next), "*"));
            if !is_attribute && !is!(code.word(next), "*") {
                let runs_on =
                    !is_identifier(code.word(next)) || is_static && is_reserved(code.word(next));
                let end = if runs_on { self.find_statement_end(next) } else { next };
                self.parse_invocation(code.part(start, end), first);
                return end;
            }
        }
        let end = self.find_statement_end(start);
        self.parse_declarations(code.part(start, end));
        end
    }

    fn parse_typedef(&mut self, declaration: TokenSlice) {
        self.parse_types(declaration);
        for (part, position) in declaration.split_at_commas().zip(0..) {
            if let Some((name, _)) = find_declarator(part, position == 0) {
                self.items.push(Item {
                    heading: declaration.part(declaration.start, name).range(),
                    ..Item::new(part.all, name, ItemKind::Typedef)
                });
            }
        }
    }

    /// Adds the tags, enumerators and conditional members that `declaration` defines.
    fn parse_types(&mut self, declaration: TokenSlice) {
        let all = declaration.all;
        for at in (declaration.start..declaration.end).filter(|&at| is_tag(all[at].word)) {
            let Some((tag, brace)) = records::find_type_body(declaration, at) else { continue };
            let body = declaration.part(brace, declaration.after(brace)).range();
            let is_enum = is!(all[at].word, "enum");
            if let Some(tag) = tag {
                self.items.push(Item {
                    name: Namespace::Tag.qualify(all[tag].word),
                    body: if is_enum { body.end..body.end } else { body.clone() },
                    ..Item::new(all, tag, ItemKind::Tag)
                });
            }
            if is_enum {
                self.parse_enumerators(declaration.inside(brace));
            } else if self.tokens.is_conditional(body) {
                let members = records::list_members(declaration.inside(brace)).members;
                for token in members.into_iter().map(|member| member.token_index) {
                    if self.tokens.is_conditional(token..token + 1) {
                        self.items.push(Item {
                            name: Namespace::Member.qualify(all[token as usize].word),
                            ..Item::new(all, token as usize, ItemKind::Member)
                        });
                    }
                }
            }
        }
    }

    fn parse_enumerators(&mut self, list: TokenSlice) {
        for part in list.split_at_commas() {
            let value = part.find(|word| is!(word, "="));
            // A macro call may precede the name without a comma, and generate other enumerators.
            for at in part.part(part.start, value).steps() {
                if is_identifier(part.word(at)) && !is!(part.word(at + 1), "(") {
                    let body = part.part(value + 1, part.end).range();
                    self.items.push(Item { body, ..Item::new(list.all, at, ItemKind::Enumerator) });
                } else if is!(part.word(at), "(") {
                    let names = part
                        .inside(at)
                        .split_at_commas()
                        .filter(|argument| argument.bare_name().is_some());
                    self.items.extend(
                        names.map(|name| Item::new(list.all, name.start, ItemKind::Unknown)),
                    );
                    if is_identifier(part.word(at.wrapping_sub(1))) {
                        let body = part.part(at - 1, part.after(at)).range();
                        self.items.push(Item {
                            body,
                            ..Item::new(list.all, at - 1, ItemKind::Invocation)
                        });
                    }
                }
            }
        }
    }

    /// Returns the index after the semicolon or the function body that ends the statement at `start`.
    fn find_statement_end(&self, start: usize) -> usize {
        let code = self.code;
        let (mut has_value, mut since_tag) = (false, usize::MAX);
        for at in code.part(start, code.end).steps() {
            match code.word(at) {
                word if is!(word, ";") => return at + 1,
                word if is!(word, "{") && !has_value && since_tag > 1 => return code.after(at),
                word if is_tag(word) => since_tag = 0,
                word if is!(word, "=") => has_value = true,
                word if is_reserved(word) && since_tag <= 1 => {}
                word if is!(word, "(")
                    && is!(code.word(at.wrapping_sub(1)), "__attribute__" | "__aligned") => {}
                _ => since_tag = since_tag.saturating_add(1),
            }
        }
        code.end
    }

    fn parse_invocation(&mut self, whole: TokenSlice, callee: usize) {
        let all = whole.all;
        let is_name = |part: &TokenSlice| part.bare_name().is_some_and(|word| !is_basic_type(word));
        let mut names =
            whole.inside(callee + 1).split_at_commas().filter(is_name).map(|part| part.start);
        let heading = whole.part(callee, callee + 1).range();
        let body = whole.part(callee, whole.end).range();
        let arguments = whole.inside(callee + 1).range();
        if all[callee].spelling(self.text).contains("EXPORT_") {
            if let Some(at) = names.next() {
                self.items.push(Item { heading, ..Item::new(all, at, ItemKind::Export) });
            }
            return;
        }
        if is!(whole.word(whole.start), "static")
            && let Some(at) = names.next()
        {
            self.items.push(Item { body, arguments, ..Item::new(all, at, ItemKind::Static) });
            return;
        }
        // With a body it may be a function whose type a macro gave.
        let own = is!(whole.word(whole.end - 1), "}").then_some(callee);
        self.items.extend(names.chain(own).map(|at| Item::new(all, at, ItemKind::Unknown)));
        self.items.push(Item { body, arguments, ..Item::new(all, callee, ItemKind::Invocation) });
    }

    fn parse_declarations(&mut self, mut whole: TokenSlice) {
        let is_function = is!(whole.word(whole.end - 1), "}");
        if is!(whole.word(whole.end - 1), ";") {
            whole = whole.part(whole.start, whole.end - 1);
        }
        if !is_function {
            self.parse_types(whole.part(whole.start, whole.find(|word| is!(word, "="))));
        }
        let has = |fits: fn(TokenKey) -> bool| whole.find(fits) < whole.end;
        let is_inline =
            has(|word| is!(word, "inline" | "__inline" | "__inline__" | "__always_inline"));
        let is_static = has(|word| is!(word, "static"));
        let is_extern = has(|word| is!(word, "extern"));
        let is_optional = is_inline || has(|word| is!(word, "__maybe_unused" | "__always_unused"));
        let has_attribute = |group: TokenSlice| {
            (group.start..group.end).any(|at| is!(group.word(at), "weak" | "__weak__" | "alias"))
        };
        let is_weak = has(|word| is!(word, "__weak" | "__alias"))
            || !is_function && has(|word| is!(word, "asm" | "__asm__"))
            || whole.steps().any(|at| {
                is!(whole.word(at), "__attribute__" | "__attribute")
                    && has_attribute(whole.inside(at + 1))
            });
        let mut specifiers = None;
        for (part, position) in whole.split_at_commas().zip(0..) {
            let value = part.find(|word| is!(word, "="));
            let Some((name, parameters)) =
                find_declarator(part.part(part.start, value), position == 0)
            else {
                continue;
            };
            let is_defined = is_function || value < part.end || parameters.is_none() && !is_extern;
            let kind = match is_defined {
                false if is_weak => ItemKind::Unknown,
                false => ItemKind::Declaration,
                true if is_static || is_inline && is_extern => ItemKind::Static,
                true => ItemKind::Global,
            };
            let body = if is_function {
                part.part(part.steps().last().unwrap_or(part.end), part.end)
            } else {
                part.part(value + 1, part.end)
            };
            let has_one_body = is_function && !is!(self.code.word(whole.end), "{");
            let heading = specifiers.get_or_insert(part.part(part.start, name).range());
            self.items.push(Item {
                condition_token: if has_one_body { part.end - 1 } else { name } as u32,
                heading: heading.clone(),
                parameters: parameters.map(TokenSlice::range),
                body: body.range(),
                is_optional,
                is_weak,
                ..Item::new(whole.all, name, kind)
            });
        }
    }
}

/// Returns the index of the name that `part` declares, and the parameters if it is a function.
pub(super) fn find_declarator<'a>(
    part: TokenSlice<'a>,
    starts_with_type: bool,
) -> Option<(usize, Option<TokenSlice<'a>>)> {
    let (mut has_type, mut name) = (!starts_with_type, None);
    for at in part.steps() {
        let (word, is_called) = (part.word(at), is!(part.word(at + 1), "("));
        let points = |open: usize| is!(part.word(open + 1), "*");
        if is!(word, "(")
            && points(at)
            && !is_typeof(part.word(at.wrapping_sub(1)))
            && name.is_none_or(|name| is_reserved(part.word(name)))
        {
            return find_declarator(part.inside(at), false);
        } else if is!(word, "[" | ":") {
            break;
        } else if is_basic_type(word)
            || is_typeof(word)
            || is!(word, "{" | "*")
            || at > 0 && is_tag(part.word(at - 1))
        {
            (has_type, name) = (true, None);
        } else if !is_identifier(word) || is_qualifier(word) || is_tag(word) {
        } else if is_called && !points(at + 1) {
            if (has_type || at > part.start)
                && are_parameters(part.inside(at + 1))
                && !is!(word, "asm" | "__asm__")
            {
                return Some((at, Some(part.inside(at + 1))));
            }
        } else if !has_type {
            // A typedef's name, or an attribute before it.
            has_type = !is_reserved(word)
                || !is_identifier(part.word(at + 1))
                || !is_identifier(part.word(at + 2));
        } else if name.is_none_or(|name| {
            !is_reserved(word) && (is_reserved(part.word(name)) || !is_all_capitals(word))
        }) {
            name = Some(at);
        }
    }
    name.map(|name| (name, None))
}

/// As opposed to the arguments of an attribute.
fn are_parameters(list: TokenSlice) -> bool {
    let first = list.word(list.start);
    list.start == list.end
        || is_identifier(first)
            && !is_typeof(first)
            && !list.bare_name().is_some_and(is_all_capitals)
}
