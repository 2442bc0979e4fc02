//! make's built-in functions, applied to words that have presence conditions.

use super::eval::{Evaluator, MAX_WORD_BYTES};
use super::parse::text::{Text, get_arity};
use super::value::{MakeValue, UNKNOWN, ValueItem, ValueJoiner, match_stem, substitute_pattern};
use crate::base::{Condition, Location, Name, path};
use itertools::{EitherOrBoth, Itertools};

/// The texts of several arguments in the configurations where `presence_condition` holds.
struct TextCombination {
    presence_condition: Condition,
    texts: Vec<String>,
}

impl Evaluator<'_> {
    pub(super) fn call_function(
        &mut self,
        function: &str,
        arguments: &[Text],
        location: Location,
    ) -> MakeValue {
        if get_arity(function).is_some_and(|arity| arguments.len() < *arity.start()) {
            let count = arguments.len();
            self.report_syntax_error(
                location,
                format!("insufficient number of arguments ({count}) to function '{function}'"),
            );
            return self.create_unknown_value(location);
        }
        match (function, arguments) {
            ("if", [test, then, otherwise @ ..]) => {
                let test_condition = self.expand(test).is_nonempty();
                let then = self.expand_under(&test_condition, then);
                let otherwise = otherwise.first().map_or(MakeValue::EMPTY, |text| {
                    self.expand_under(&test_condition.not(), text)
                });
                MakeValue::choose(&test_condition, then, otherwise)
            }
            ("or", _) => self.expand_or(arguments),
            ("and", [tests @ .., last]) => {
                let mut all_nonempty = Condition::TRUE;
                for test in tests {
                    all_nonempty =
                        all_nonempty.and(&self.expand_under(&all_nonempty, test).is_nonempty());
                }
                self.expand_under(&all_nonempty, last).restrict(&all_nonempty)
            }
            ("foreach", [name, list, body]) => self.expand_for_each(name, list, body, location),
            ("call", [name, arguments @ ..]) => self.call_macro(name, arguments, location),
            ("eval", [text]) => {
                let source = self.expand(text);
                self.run_eval(source, location);
                MakeValue::EMPTY
            }
            ("value", [name]) => {
                let names = self.expand(name);
                self.select_by_name(names, location, |this, name| {
                    this.get_unexpanded_value(name, location)
                })
            }
            ("origin" | "flavor", [name]) => {
                let names = self.expand(name);
                self.select_by_name(names, location, |this, name| {
                    this.describe_variable(name, function == "origin", location)
                })
            }
            ("info" | "warning" | "error", _) => MakeValue::EMPTY,
            ("shell" | "file" | "guile" | "let" | "intcmp", _) => {
                self.create_unknown_value(location)
            }
            _ => {
                let values = Vec::from_iter(arguments.iter().map(|argument| self.expand(argument)));
                self.apply_function(function, values, location)
                    .unwrap_or_else(|| self.create_unknown_value(location))
            }
        }
    }

    /// Expands `$(or …)`: the first nonempty value of `arguments`.
    fn expand_or(&mut self, arguments: &[Text]) -> MakeValue {
        let mut result = MakeValue::EMPTY;
        for argument in arguments {
            let is_empty = result.is_nonempty().not();
            let next = self.expand_under(&is_empty, argument).restrict(&is_empty);
            let is_exclusive = result.is_exclusive && next.is_exclusive;
            result.append(next);
            result.is_exclusive = is_exclusive;
            if is_exclusive {
                result = result.merge_duplicates();
            }
        }
        result
    }

    /// Applies a function that expands all its arguments first. Returns `None` for an unknown
    /// result.
    fn apply_function(
        &mut self,
        function: &str,
        mut values: Vec<MakeValue>,
        location: Location,
    ) -> Option<MakeValue> {
        let text = values.pop()?;
        match (function, &values[..]) {
            ("subst", _) => return self.substitute_text(values, text, location),
            ("findstring", [needle]) if needle.is_exclusive && !needle.has_whitespace() => {
                if needle.has_unknown() || text.has_unknown() {
                    return None;
                }
                let find = |needle: &ValueItem| {
                    let matches =
                        text.items.iter().filter(|item| item.text.contains(needle.text.as_str()));
                    needle.restrict(&Condition::any(matches.map(|item| &item.presence_condition)))
                };
                return Some(MakeValue::from_alternatives(needle.items.iter().map(find), true));
            }
            ("findstring" | "word" | "wordlist" | "words" | "join", _) => {
                values.push(if function == "findstring" { text } else { text.into_words() });
                return self.apply_to_texts(function, &values, location);
            }
            _ => {}
        }
        let mut list = text.into_words();
        match (function, &values[..]) {
            ("strip" | "abspath" | "realpath", []) => Some(list),
            ("sort", []) => {
                list.items.sort_by_key(|item| item.text);
                Some(list.merge_duplicates())
            }
            ("notdir", []) => {
                self.rewrite_words(&[], list, |_, word| Some(path::file_name(word).into()))
            }
            ("dir", []) => self.rewrite_words(&[], list, |_, word| {
                Some(word.rfind('/').map_or("./", |slash| &word[..=slash]).into())
            }),
            ("basename", []) => self.rewrite_words(&[], list, |_, word| {
                Some(word[..find_suffix(word).unwrap_or(word.len())].into())
            }),
            ("suffix", []) if !list.has_unknown() => {
                self.rewrite_words(&[], list, |_, word| Some(word[find_suffix(word)?..].into()))
            }
            ("firstword" | "lastword", []) => {
                let edges = list.find_edges(function == "lastword");
                let items = list
                    .items
                    .iter()
                    .zip(edges)
                    .map(|(item, presence_condition)| ValueItem { presence_condition, ..*item });
                Some(MakeValue::from_alternatives(items, true))
            }
            ("addprefix", [_]) => {
                self.rewrite_words(&values, list, |texts, word| Some(format!("{}{word}", texts[0])))
            }
            ("addsuffix", [_]) => {
                self.rewrite_words(&values, list, |texts, word| Some(format!("{word}{}", texts[0])))
            }
            ("patsubst", [_, _]) => self.rewrite_words(&values, list, |texts, word| {
                replace_pattern(&texts[0], &texts[1], word)
            }),
            ("filter" | "filter-out", [_]) => Some(self.filter_words(
                values.pop()?.into_words(),
                &list,
                function == "filter",
                location,
            )),
            ("wildcard", []) => Some(self.expand_wildcard(&list, location)),
            _ => None,
        }
    }

    /// Returns every combination of the texts of `arguments`, or `None` if there are too many.
    fn combine_texts(
        &mut self,
        arguments: &[MakeValue],
        location: Location,
    ) -> Option<Vec<TextCombination>> {
        let mut combinations =
            vec![TextCombination { presence_condition: Condition::TRUE, texts: Vec::new() }];
        for argument in arguments {
            let text_variants = self.enumerate_variants(argument, location)?;
            if self.charge_words(location, combinations.len() * text_variants.len()) {
                return None;
            }
            let pairs = itertools::iproduct!(&combinations, &text_variants);
            let extended = pairs.map(|(combination, variant)| TextCombination {
                presence_condition: combination.presence_condition.and(&variant.presence_condition),
                texts: [&combination.texts[..], std::slice::from_ref(&variant.text)].concat(),
            });
            combinations =
                extended.filter(|combination| !combination.presence_condition.is_false()).collect();
        }
        Some(combinations)
    }

    /// Applies a function that needs its whole arguments to each combination of their texts.
    fn apply_to_texts(
        &mut self,
        function: &str,
        arguments: &[MakeValue],
        location: Location,
    ) -> Option<MakeValue> {
        let mut result = MakeValue::EMPTY;
        for TextCombination { presence_condition, texts } in
            self.combine_texts(arguments, location)?
        {
            if self.bdd.simplify(presence_condition.clone()).is_false() {
                continue;
            }
            if self.charge_words(
                location,
                texts.iter().map(String::len).fold(1, |size, length| size * (1 + length / 32)),
            ) {
                return None;
            }
            let value = match apply_to_text(function, &texts) {
                Some(text) if !texts.iter().any(|text| text.contains(UNKNOWN)) => {
                    MakeValue::from_text(&text, location)
                }
                _ => self.create_unknown_value(location),
            };
            let is_exclusive = result.is_exclusive && value.is_exclusive;
            result.append(value.restrict(&presence_condition));
            result.is_exclusive = is_exclusive;
        }
        Some(if result.is_exclusive { result.merge_duplicates() } else { result })
    }

    /// `$(subst from,to,text)`, where `arguments` holds `from` and `to`.
    fn substitute_text(
        &mut self,
        mut arguments: Vec<MakeValue>,
        text: MakeValue,
        location: Location,
    ) -> Option<MakeValue> {
        let is_from_one_word = arguments[0].is_exclusive
            && !arguments[0].has_whitespace()
            && !arguments[0].items.is_empty();
        if !is_from_one_word {
            arguments.push(text);
            return self.apply_to_texts("subst", &arguments, location);
        }
        let replace =
            |texts: &[String], word: &str| apply_to_text("subst", &[&texts[0], &texts[1], word]);
        if !text.has_whitespace() {
            return self.rewrite_words(&arguments, text, replace);
        }
        // A space separates two words only where both are adjacent.
        let mut result = MakeValue::EMPTY;
        let mut follows_word = Condition::FALSE;
        for item in text.items {
            if item.is_whitespace() {
                follows_word = follows_word.and(&item.presence_condition.not());
                result.append(MakeValue::from_items([item]));
                continue;
            }
            result.append(MakeValue::from_items([ValueItem {
                text: " ".into(),
                ..item.restrict(&follows_word)
            }]));
            follows_word = follows_word.or(&item.presence_condition);
            result.append(self.rewrite_words(
                &arguments,
                MakeValue::from_items([item]),
                replace,
            )?);
        }
        Some(result)
    }

    /// Rewrites each word of `list`, once for each combination of the texts of `arguments`.
    /// `rewrite` returns `None` to remove a word together with its separating space.
    fn rewrite_words(
        &mut self,
        arguments: &[MakeValue],
        list: MakeValue,
        rewrite: impl Fn(&[String], &str) -> Option<String>,
    ) -> Option<MakeValue> {
        let Some(first) = list.items.first() else { return Some(list) };
        let combinations = self.combine_texts(arguments, first.location)?;
        let mut joiner = ValueJoiner::new();
        let mut items = Vec::new();
        let mut is_exclusive = list.is_exclusive;
        for (item, combination) in itertools::iproduct!(&list.items, &combinations) {
            let Some(mut text) = rewrite(&combination.texts, &item.text) else { continue };
            if self.charge_words(item.location, 1 + text.len() / 32) {
                return None;
            }
            if text.len() > MAX_WORD_BYTES
                && text.split_ascii_whitespace().any(|word| word.len() > MAX_WORD_BYTES)
            {
                self.report_long_word(item.location);
                text = UNKNOWN.into();
            }
            let part = MakeValue::from_text(&text, item.location);
            let presence_condition = combination.presence_condition.and(&item.presence_condition);
            if list.is_exclusive {
                is_exclusive &= part.is_exclusive;
                items.extend(part.restrict(&presence_condition).items);
            } else {
                joiner.push(part, &presence_condition, true, item.location);
            }
        }
        Some(if list.is_exclusive {
            MakeValue::from_alternatives(items, is_exclusive)
        } else {
            joiner.value
        })
    }

    /// `$(name:from=to)`, where a `from` without `%` is a suffix.
    pub(super) fn expand_substitution(
        &mut self,
        [name, from, to]: &[Text; 3],
        location: Location,
    ) -> MakeValue {
        let names = self.expand(name);
        let arguments = [self.expand(from), self.expand(to)];
        let list = self.dereference(names, location).into_words();
        let rewrite = |texts: &[String], word: &str| {
            if texts[0].contains('%') {
                return replace_pattern(&texts[0], &texts[1], word);
            }
            Some(
                word.strip_suffix(&texts[0])
                    .map_or(word.into(), |base| format!("{base}{}", texts[1])),
            )
        };
        self.rewrite_words(&arguments, list, rewrite)
            .unwrap_or_else(|| self.create_unknown_value(location))
    }

    fn filter_words(
        &mut self,
        patterns: MakeValue,
        list: &MakeValue,
        keeps_matches: bool,
        location: Location,
    ) -> MakeValue {
        if self.charge_words(location, patterns.items.len() * list.items.len() / 16) {
            return MakeValue::EMPTY;
        }
        let mut filtered_items = Vec::new();
        for item in &list.items {
            let mut matches = Condition::FALSE;
            for pattern in &patterns.items {
                if pattern.is_unknown() || item.is_unknown() {
                    matches = matches.or(&pattern
                        .presence_condition
                        .and(&self.create_opaque_condition(item.location)));
                } else if match_stem(&pattern.text, &item.text).is_some() {
                    matches = matches.or(&pattern.presence_condition);
                }
            }
            filtered_items.push(item.restrict(&if keeps_matches {
                matches
            } else {
                matches.not()
            }));
        }
        MakeValue::from_alternatives(filtered_items, list.is_exclusive)
    }

    /// Calls `function` with `bindings` hiding the variables of the same names.
    fn with_bindings<T>(
        &mut self,
        bindings: impl IntoIterator<Item = (Name, MakeValue)>,
        function: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer_count = self.bindings.len();
        self.bindings.extend(bindings);
        self.invalidate_lookups();
        let result = function(self);
        self.bindings.truncate(outer_count);
        self.invalidate_lookups();
        result
    }

    fn expand_for_each(
        &mut self,
        name: &Text,
        list: &Text,
        body: &Text,
        location: Location,
    ) -> MakeValue {
        let name =
            self.expand(name).into_words().items.first().map_or(Name::default(), |item| item.text);
        let mut joiner = ValueJoiner::new();
        for item in self.expand(list).into_words().items {
            let binding = (name, MakeValue::from_word(item.text, Condition::TRUE, item.location));
            let value = self
                .with_bindings([binding], |this| this.expand_under(&item.presence_condition, body));
            joiner.push(value, &item.presence_condition, true, location);
        }
        joiner.value
    }

    /// Expands `$(call …)`. The result of a build system macro, such as `cc-option`, is unknown.
    fn call_macro(&mut self, name: &Text, arguments: &[Text], location: Location) -> MakeValue {
        let names = self.expand(name).into_words();
        if !names.items.iter().any(|name| self.is_set(name.text)) && !names.items.is_empty() {
            return self.create_unknown_value(location);
        }
        let mut values = vec![names.clone()];
        values.extend(arguments.iter().map(|argument| self.expand(argument)));
        // The empty values hide the arguments of enclosing calls.
        values.resize(values.len().max(10), MakeValue::EMPTY);
        let bindings = values
            .into_iter()
            .enumerate()
            .map(|(index, value)| (Name::from(&index.to_string()), value));
        self.with_bindings(bindings, |this| {
            this.select_by_name(names, location, |this, name| this.lookup_macro(name, location))
        })
    }

    /// Matches `patterns` against the source tree. A pattern without a match may match a generated
    /// file, so it gets an unknown condition.
    fn expand_wildcard(&mut self, patterns: &MakeValue, location: Location) -> MakeValue {
        let tree = self.context.tree;
        let mut matches = Vec::new();
        for pattern in &patterns.items {
            let glob = path::join("", &pattern.text).unwrap_or_default().replacen('*', "%", 1);
            let directory = path::parent_directory(&glob);
            let name = path::file_name(&glob);
            let previous_count = matches.len();
            let candidates = if name.contains('%') {
                tree.paths_below(directory)
            } else {
                tree.find_file(&glob).map_or(&[][..], |id| std::slice::from_ref(&tree.files()[id]))
            };
            let files = candidates.iter().filter(|file| path::parent_directory(file) == directory);
            for file in files.filter(|file| match_stem(name, path::file_name(file)).is_some()) {
                let text = Name::from(&pattern.text.replacen(
                    path::file_name(&pattern.text),
                    path::file_name(file),
                    1,
                ));
                matches.push(ValueItem { text, ..pattern.clone() });
            }
            if !tree.paths_below(&glob).is_empty() {
                matches.push(pattern.clone());
            } else if matches.len() == previous_count {
                let text = Name::from(&pattern.text.replace(['*', '?'], UNKNOWN));
                matches.push(ValueItem {
                    text,
                    ..pattern.restrict(&self.create_opaque_condition(location))
                });
            }
        }
        MakeValue::from_items(matches)
    }
}

/// Returns the offset of the dot that starts the suffix of `word`.
fn find_suffix(word: &str) -> Option<usize> {
    word.rfind('.').filter(|&dot| !word[dot..].contains('/'))
}

/// `$(patsubst …)` for one word. Returns `None` if an empty `replacement` removes it.
fn replace_pattern(pattern: &str, replacement: &str, word: &str) -> Option<String> {
    let text = substitute_pattern(pattern, replacement, word);
    (!text.is_empty() || !pattern.contains('%')).then_some(text)
}

/// Returns `None` for invalid arguments.
fn apply_to_text(function: &str, arguments: &[impl AsRef<str>]) -> Option<String> {
    let parse_index = |text: &str| text.trim_ascii().parse::<usize>().ok();
    Some(match (function, &arguments.iter().map(AsRef::as_ref).collect_vec()[..]) {
        ("subst", ["", to, text]) => format!("{text}{to}"),
        ("subst", [from, to, text]) => text.replace(from, to),
        ("findstring", [needle, text]) if text.contains(needle) => needle.to_string(),
        ("findstring", _) => String::new(),
        ("words", [list]) => list.split_ascii_whitespace().count().to_string(),
        ("word", [index, list]) => list
            .split_ascii_whitespace()
            .nth(parse_index(index)?.checked_sub(1)?)
            .unwrap_or_default()
            .into(),
        ("wordlist", [first, last, list]) => list
            .split_ascii_whitespace()
            .take(parse_index(last)?)
            .skip(parse_index(first)?.checked_sub(1)?)
            .join(" "),
        ("join", [left, right]) => {
            let pairs = left.split_ascii_whitespace().zip_longest(right.split_ascii_whitespace());
            pairs
                .map(EitherOrBoth::or_default)
                .map(|(left, right)| format!("{left}{right}"))
                .join(" ")
        }
        _ => return None,
    })
}
