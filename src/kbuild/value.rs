//! The symbolic value of expanded Makefile text, for all configurations at once.

use super::bdd::Bdd;
use crate::base::{Condition, Location, Map, Name};
use itertools::Itertools;
use similar::{Algorithm, DiffTag};

/// The placeholder for unknown text inside a word.
pub(crate) const UNKNOWN: &str = "\u{1}";

/// The number of texts that a value may have before its text counts as unknown.
const MAX_TEXT_VARIANT_COUNT: usize = 64;

/// The largest product of two lengths for which [`MakeValue::choose`] aligns the items.
const MAX_ALIGNMENT_COST: usize = 1 << 22;

/// A word, or a run of whitespace.
#[derive(Clone, Debug)]
pub(crate) struct ValueItem {
    pub(crate) presence_condition: Condition,
    pub(crate) text: Name,
    /// The location of the word, or of its last part that is not a variable.
    pub(crate) location: Location,
}

/// In each configuration, the text is that of the items whose condition holds, with one space
/// between two adjacent words. Only other whitespace needs an item.
#[derive(Clone, Debug)]
pub(crate) struct MakeValue {
    pub(crate) items: Vec<ValueItem>,
    /// Whether at most one item is present at a time, as with `$(CONFIG_X)`.
    pub(crate) is_exclusive: bool,
}

/// The text of a value in the configurations where `presence_condition` holds.
#[derive(Clone)]
pub(crate) struct TextVariant {
    pub(crate) presence_condition: Condition,
    pub(crate) text: String,
}

impl ValueItem {
    pub(crate) fn is_unknown(&self) -> bool {
        self.text.contains(UNKNOWN)
    }

    pub(crate) fn is_whitespace(&self) -> bool {
        self.text.as_bytes().first().is_some_and(u8::is_ascii_whitespace)
    }

    fn is_unconditional_word(&self) -> bool {
        self.presence_condition.is_true() && !self.is_whitespace()
    }

    pub(crate) fn restrict(&self, condition: &Condition) -> ValueItem {
        ValueItem { presence_condition: condition.and(&self.presence_condition), ..*self }
    }
}

impl TextVariant {
    pub(crate) const EMPTY: TextVariant =
        TextVariant { presence_condition: Condition::TRUE, text: String::new() };

    pub(crate) fn push_item(&mut self, item: &ValueItem) {
        let ends_with_word =
            self.text.bytes().last().is_some_and(|byte| !byte.is_ascii_whitespace());
        if ends_with_word && !item.is_whitespace() {
            self.text.push(' ');
        }
        self.text.push_str(&item.text);
    }

    /// Returns this variant with `item` appended, and without it. An unsatisfiable one is `None`.
    pub(crate) fn split_on_item(
        mut self,
        item: &ValueItem,
        bdd: &mut Bdd,
    ) -> [Option<TextVariant>; 2] {
        let present = bdd.simplify(self.presence_condition.and(&item.presence_condition));
        if present.is_false() {
            return [None, Some(self)];
        }
        let absent = bdd.simplify(self.presence_condition.and(&item.presence_condition.not()));
        if absent.is_false() {
            self.push_item(item);
            return [Some(self), None];
        }
        let without_item = TextVariant { presence_condition: absent, text: self.text.clone() };
        self.presence_condition = present;
        self.push_item(item);
        [Some(self), Some(without_item)]
    }

    /// Merges the variants that have the same text.
    pub(crate) fn merge_duplicates(
        text_variants: impl IntoIterator<Item = TextVariant>,
        bdd: &mut Bdd,
    ) -> Vec<TextVariant> {
        let mut merged: Vec<TextVariant> = Vec::new();
        for variant in text_variants {
            match merged.iter_mut().find(|other| other.text == variant.text) {
                Some(other) => {
                    other.presence_condition =
                        bdd.simplify(other.presence_condition.or(&variant.presence_condition))
                }
                None => merged.push(variant),
            }
        }
        merged
    }
}

impl MakeValue {
    pub(crate) const EMPTY: MakeValue = MakeValue { items: Vec::new(), is_exclusive: true };

    /// `text` must be one word, or only whitespace.
    pub(crate) fn from_word(
        text: impl Into<Name>,
        presence_condition: Condition,
        location: Location,
    ) -> MakeValue {
        MakeValue {
            items: vec![ValueItem { presence_condition, text: text.into(), location }],
            is_exclusive: true,
        }
    }

    /// Splits any `text` into unconditional items.
    pub(crate) fn from_text(text: &str, location: Location) -> MakeValue {
        let mut items = Vec::new();
        let mut start = 0;
        for run in
            text.as_bytes().chunk_by(|a, b| a.is_ascii_whitespace() == b.is_ascii_whitespace())
        {
            let end = start + run.len();
            if run != b" " || start == 0 || end == text.len() {
                items.push(ValueItem {
                    presence_condition: Condition::TRUE,
                    text: text[start..end].into(),
                    location,
                });
            }
            start = end;
        }
        MakeValue::from_items(items)
    }

    pub(crate) fn from_items(items: impl IntoIterator<Item = ValueItem>) -> MakeValue {
        let items: Vec<ValueItem> = items
            .into_iter()
            .filter(|item| !item.presence_condition.is_false() && !item.text.is_empty())
            .collect();
        MakeValue { is_exclusive: items.len() <= 1, items }
    }

    /// Like [`MakeValue::from_items`], for items of which at most one is present if `is_exclusive`.
    pub(crate) fn from_alternatives(
        items: impl IntoIterator<Item = ValueItem>,
        is_exclusive: bool,
    ) -> MakeValue {
        let value = MakeValue::from_items(items);
        MakeValue { is_exclusive: is_exclusive || value.is_exclusive, ..value }
    }

    pub(crate) fn restrict(self, condition: &Condition) -> MakeValue {
        if condition.is_true() {
            return self;
        }
        MakeValue::from_alternatives(
            self.items.into_iter().map(|item| item.restrict(condition)),
            self.is_exclusive,
        )
    }

    /// `$(strip …)`.
    pub(crate) fn into_words(mut self) -> MakeValue {
        self.items.retain(|item| !item.is_whitespace());
        self.is_exclusive |= self.items.len() <= 1;
        self
    }

    pub(crate) fn has_whitespace(&self) -> bool {
        self.items.iter().any(ValueItem::is_whitespace)
    }

    pub(crate) fn has_unknown(&self) -> bool {
        self.items.iter().any(ValueItem::is_unknown)
    }

    /// Adds the items of `other`. Words stay separate.
    pub(crate) fn append(&mut self, other: MakeValue) {
        if self.items.is_empty() {
            *self = other;
        } else if !other.items.is_empty() {
            self.is_exclusive = false;
            self.items.extend(other.items);
        }
    }

    /// Adds a space, and then `other`.
    pub(crate) fn append_after_space(&mut self, other: MakeValue, location: Location) {
        let is_implicit = self.items.last().is_some_and(ValueItem::is_unconditional_word)
            && other.items.first().is_some_and(ValueItem::is_unconditional_word);
        if !is_implicit {
            self.append(MakeValue::from_word(" ", Condition::TRUE, location));
        }
        self.append(other);
    }

    pub(crate) fn is_nonempty(&self) -> Condition {
        if self.items.iter().any(|item| item.presence_condition.is_true()) {
            return Condition::TRUE;
        }
        Condition::any(self.items.iter().map(|item| &item.presence_condition))
    }

    /// Replaces items that have the same text with the first of them.
    pub(crate) fn merge_duplicates(self) -> MakeValue {
        let mut indexes: Map<Name, usize> = Map::default();
        let mut items: Vec<ValueItem> = Vec::new();
        for item in self.items {
            let index = *indexes.entry(item.text).or_insert(items.len());
            match items.get_mut(index) {
                Some(first) => {
                    first.presence_condition = first.presence_condition.or(&item.presence_condition)
                }
                None => items.push(item),
            }
        }
        MakeValue::from_alternatives(items, self.is_exclusive)
    }

    /// Returns `then` where `condition` holds, and `otherwise` elsewhere. An item of both occurs
    /// once in the result, so that a sequence of conditionals does not double its size each time.
    pub(crate) fn choose(
        condition: &Condition,
        then: MakeValue,
        otherwise: MakeValue,
    ) -> MakeValue {
        if otherwise.items.is_empty() || condition.is_true() {
            return then.restrict(condition);
        }
        let negation = condition.not();
        if then.items.is_empty() || condition.is_false() {
            return otherwise.restrict(&negation);
        }
        let is_exclusive = then.is_exclusive && otherwise.is_exclusive;
        if is_exclusive || then.items.len() * otherwise.items.len() > MAX_ALIGNMENT_COST {
            let mut value = otherwise.restrict(&negation);
            value.append(then.restrict(condition));
            value.is_exclusive = is_exclusive;
            return if is_exclusive { value.merge_duplicates() } else { value };
        }
        let get_texts =
            |value: &MakeValue| Vec::from_iter(value.items.iter().map(|item| item.text));
        let mut items = Vec::new();
        for edit in similar::capture_diff_slices(
            Algorithm::Myers,
            &get_texts(&otherwise),
            &get_texts(&then),
        ) {
            let old_items = &otherwise.items[edit.old_range()];
            let new_items = &then.items[edit.new_range()];
            if edit.tag() != DiffTag::Equal {
                items.extend(old_items.iter().map(|item| item.restrict(&negation)));
                items.extend(new_items.iter().map(|item| item.restrict(condition)));
                continue;
            }
            for (old, new) in old_items.iter().zip(new_items) {
                let mut item = old.clone();
                if !old.presence_condition.is_identical(&new.presence_condition) {
                    item.presence_condition =
                        condition.if_then_else(&new.presence_condition, &old.presence_condition);
                }
                items.push(item);
            }
        }
        MakeValue::from_items(items)
    }

    /// For each item, the condition that it is the first, or with `is_last` the last, one present.
    pub(crate) fn find_edges(&self, is_last: bool) -> Vec<Condition> {
        let mut none_present = Condition::TRUE;
        let find_edge = |item: &ValueItem| {
            if self.is_exclusive {
                return item.presence_condition.clone();
            }
            let is_edge = none_present.and(&item.presence_condition);
            none_present = none_present.and(&item.presence_condition.not());
            is_edge
        };
        if !is_last {
            return self.items.iter().map(find_edge).collect();
        }
        let mut edges: Vec<Condition> = self.items.iter().rev().map(find_edge).collect();
        edges.reverse();
        edges
    }

    /// Like [`MakeValue::find_edges`], but false for whitespace. Also returns their disjunction.
    fn find_word_edges(&self, is_last: bool) -> (Vec<Condition>, Condition) {
        let mut edges = self.find_edges(is_last);
        if !self.has_whitespace() {
            return (edges, self.is_nonempty());
        }
        for (edge, _) in edges.iter_mut().zip(&self.items).filter(|(_, item)| item.is_whitespace())
        {
            *edge = Condition::FALSE;
        }
        let any_edge = Condition::any(&edges);
        (edges, any_edge)
    }

    /// Concatenates two texts: the last word of this one joins the first word of `right`.
    pub(crate) fn concatenate(self, right: MakeValue) -> MakeValue {
        if self.items.is_empty() || right.items.is_empty() {
            return if self.items.is_empty() { right } else { self };
        }
        let (lasts, ends_with_word) = self.find_word_edges(true);
        let (firsts, starts_with_word) = right.find_word_edges(false);
        let mut items = Vec::from_iter(self.get_unjoined_items(&lasts, &starts_with_word));
        for (last, is_last) in self.items.iter().zip(&lasts).filter(|(_, edge)| !edge.is_false()) {
            for (first, is_first) in
                right.items.iter().zip(&firsts).filter(|(_, edge)| !edge.is_false())
            {
                let text = Name::from(&[last.text.as_str(), first.text.as_str()].concat());
                items.push(ValueItem {
                    presence_condition: is_last.and(is_first),
                    text,
                    location: first.location,
                });
            }
        }
        items.extend(right.get_unjoined_items(&firsts, &ends_with_word));
        let is_exclusive = self.is_exclusive
            && right.is_exclusive
            && !self.has_whitespace()
            && !right.has_whitespace();
        let value = MakeValue::from_alternatives(items, is_exclusive);
        if is_exclusive && value.items.len() > 8 { value.merge_duplicates() } else { value }
    }

    /// The items, each without the configurations in which it joins a word of the other value.
    fn get_unjoined_items(
        &self,
        edges: &[Condition],
        other_has_edge: &Condition,
    ) -> impl Iterator<Item = ValueItem> {
        self.items.iter().zip(edges).map(|(item, edge)| {
            if self.is_exclusive && !item.is_whitespace() {
                item.restrict(&other_has_edge.not())
            } else {
                item.restrict(&edge.and(other_has_edge).not())
            }
        })
    }

    /// Returns every text that the value can have, or `None` if they exceed `MAX_TEXT_VARIANT_COUNT`.
    pub(crate) fn enumerate_variants(&self, bdd: &mut Bdd) -> Option<Vec<TextVariant>> {
        if self.is_exclusive {
            let empty =
                TextVariant { presence_condition: self.is_nonempty().not(), text: String::new() };
            let others = self.items.iter().map(|item| TextVariant {
                presence_condition: item.presence_condition.clone(),
                text: item.text.to_string(),
            });
            return Some(
                [empty]
                    .into_iter()
                    .chain(others)
                    .filter(|variant| !variant.presence_condition.is_false())
                    .collect(),
            );
        }
        let mut text_variants = vec![TextVariant::EMPTY];
        for item in &self.items {
            if item.presence_condition.is_true() {
                for variant in &mut text_variants {
                    variant.push_item(item);
                }
                continue;
            }
            let branches =
                text_variants.into_iter().flat_map(|variant| variant.split_on_item(item, bdd));
            text_variants = TextVariant::merge_duplicates(branches.flatten().collect_vec(), bdd);
            if text_variants.len() > MAX_TEXT_VARIANT_COUNT {
                return None;
            }
        }
        Some(text_variants)
    }
}

/// Joins values with one space between each two, as `+=` and `$(foreach …)` do.
pub(crate) struct ValueJoiner {
    pub(crate) value: MakeValue,
    /// The condition that a part has been added. `None` while that is equivalent to a nonempty
    /// `value`, which then starts and ends with a word.
    has_part: Option<Condition>,
}

impl ValueJoiner {
    pub(crate) fn new() -> ValueJoiner {
        ValueJoiner { value: MakeValue::EMPTY, has_part: None }
    }

    /// Adds `part` where `presence_condition` holds. With `counts_if_empty`, an empty part gets a space too.
    pub(crate) fn push(
        &mut self,
        part: MakeValue,
        presence_condition: &Condition,
        counts_if_empty: bool,
        location: Location,
    ) {
        if self.has_part.is_none() {
            let has_word_edges = part.items.first().is_some_and(ValueItem::is_unconditional_word)
                && part.items.last().is_some_and(ValueItem::is_unconditional_word);
            if has_word_edges || !counts_if_empty && !part.has_whitespace() {
                return self.value.append(part.restrict(presence_condition));
            }
        }
        let has_part = self.has_part.take().unwrap_or_else(|| self.value.is_nonempty());
        let is_part = if counts_if_empty {
            presence_condition.clone()
        } else {
            presence_condition.and(&part.is_nonempty())
        };
        let needs_space = has_part.and(&is_part);
        if !needs_space.is_false() {
            self.value.append(MakeValue::from_word(" ", needs_space, location));
        }
        self.value.append(part.restrict(presence_condition));
        self.has_part = Some(has_part.or(&is_part));
    }

    /// Replaces all parts with `part` where `presence_condition` holds. An empty `part` counts.
    pub(crate) fn replace(&mut self, part: MakeValue, presence_condition: &Condition) {
        let has_part = self.has_part.take().unwrap_or_else(|| self.value.is_nonempty());
        self.has_part = Some(has_part.or(presence_condition));
        self.value = MakeValue::choose(
            presence_condition,
            part,
            std::mem::replace(&mut self.value, MakeValue::EMPTY),
        );
    }
}

/// Returns the part of `word` that matches the `%` of `pattern`. A pattern without `%` must equal
/// `word`.
pub(crate) fn match_stem<'a>(pattern: &str, word: &'a str) -> Option<&'a str> {
    match pattern.split_once('%') {
        Some((prefix, suffix)) => word.strip_prefix(prefix)?.strip_suffix(suffix),
        None => (pattern == word).then_some(""),
    }
}

pub(crate) fn substitute_pattern(pattern: &str, replacement: &str, word: &str) -> String {
    match match_stem(pattern, word) {
        Some(stem) if pattern.contains('%') => replacement.replacen('%', stem, 1),
        Some(_) => replacement.into(),
        None => word.into(),
    }
}
