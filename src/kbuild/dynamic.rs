//! Makefile text that exists only after expansion: the argument of `$(eval …)`, and lines that
//! expand to a rule.

use super::eval::Evaluator;
use super::parse;
use super::parse::text::Text;
use super::parse::{ParsedMakefile, Statement};
use super::value::{MakeValue, TextVariant, UNKNOWN, ValueItem};
use crate::base::{Condition, Location, MAX_NESTING, Name};

/// The number of texts that one statement of an `$(eval …)` may have.
const MAX_VARIANT_COUNT: usize = 256;

/// From this number of texts on, conditional words of an assigned value are passed in variables.
const PLACEHOLDER_THRESHOLD: usize = 16;

impl Evaluator<'_> {
    /// Runs `source` as Makefile text. Its statements are enumerated one at a time, so that `n`
    /// independent conditional statements cost `n` steps.
    pub(super) fn run_eval(&mut self, source: MakeValue, location: Location) {
        if self.eval_depth >= MAX_NESTING {
            return self
                .abort_evaluation(location, format!("$(eval …) nests deeper than {MAX_NESTING}"));
        }
        self.eval_depth += 1;
        // The text may assign a variable whose expansion is in progress, and then read it.
        let expanding = std::mem::take(&mut self.expanding);
        self.run_variants(source, location);
        self.end_rule();
        self.expanding = expanding;
        self.eval_depth -= 1;
    }

    fn run_variants(&mut self, source: MakeValue, location: Location) {
        let conditional_count = source
            .items
            .iter()
            .rposition(|item| !item.presence_condition.is_true())
            .map_or(0, |index| index + 1);
        let mut variants = vec![TextVariant::EMPTY];
        for (index, item) in source.items.iter().enumerate() {
            if self.charge_words(
                location,
                variants.iter().map(|variant| 1 + variant.text.len() / 1024).sum(),
            ) {
                return;
            }
            variants = self.extend_variants(variants, item);
            if index < conditional_count && item.text.contains('\n') {
                for variant in &mut variants {
                    self.run_complete_lines(variant, location);
                }
            }
            variants = TextVariant::merge_duplicates(variants, &mut self.bdd);
            if variants.len() > MAX_VARIANT_COUNT {
                let message =
                    format!("a statement of $(eval …) has more than {MAX_VARIANT_COUNT} variants");
                return self.abort_evaluation(location, message);
            }
        }
        for variant in variants {
            let file =
                parse::parse_evaluated(location, &variant.text, self.context.tree.dialect.prefix);
            self.with_guard(&variant.presence_condition, |this| this.run_file(file));
        }
    }

    fn extend_variants(
        &mut self,
        variants: Vec<TextVariant>,
        item: &ValueItem,
    ) -> Vec<TextVariant> {
        let has_no_special_character =
            !item.text.contains(['$', '#', '\\', '\n', '(', ')', '{', '}', ',']);
        let may_use_placeholder = has_no_special_character
            && !item.presence_condition.is_true()
            && variants.len() >= PLACEHOLDER_THRESHOLD;
        let mut extended = Vec::new();
        for mut variant in variants {
            if variant.text.is_empty() && item.text == " " {
                extended.push(variant);
            } else if may_use_placeholder
                && parse::is_assignment(variant.text.rsplit('\n').next().unwrap_or_default())
            {
                let name = self.create_placeholder(item);
                variant.push_item(&ValueItem {
                    text: Name::from(&format!("$({name})")),
                    ..item.clone()
                });
                extended.push(variant);
            } else {
                extended.extend(variant.split_on_item(item, &mut self.bdd).into_iter().flatten());
            }
        }
        extended
    }

    /// Returns the name of a new variable whose value is `item`.
    fn create_placeholder(&mut self, item: &ValueItem) -> Name {
        let name = Name::from(&format!("\u{2}{}", self.variables.len()));
        self.preset_value(name, MakeValue::from_items([item.clone()]));
        name
    }

    /// Runs and removes the lines of `variant` that no later text can affect.
    fn run_complete_lines(&mut self, variant: &mut TextVariant, location: Location) {
        let Some((lines, _)) = variant.text.rsplit_once('\n') else { return };
        if parse::ends_with_escape(lines) || self.charge_words(location, lines.len() / 8) {
            return;
        }
        let file = parse::parse_evaluated(location, lines, self.context.tree.dialect.prefix);
        if !file.is_incomplete {
            variant.text.drain(..=lines.len());
            self.with_guard(&variant.presence_condition, |this| this.run_file(file));
        }
    }

    /// Runs a line that has no separator before it is expanded.
    pub(super) fn run_expanded_line(&mut self, text: &Text) {
        let location = text[0].location;
        let words = self.expand(text).into_words();
        let find_word = |predicate: fn(&ValueItem) -> bool| {
            Condition::any(
                words
                    .items
                    .iter()
                    .filter(|item| predicate(item))
                    .map(|item| &item.presence_condition),
            )
        };
        let has_colon = find_word(|item| item.text.contains(':'));
        let has_unknown = find_word(ValueItem::is_unknown);
        let is_invalid = words.is_nonempty().and(&has_colon.or(&has_unknown).not());
        if !is_invalid.is_false() {
            self.with_guard(&is_invalid, |this| {
                this.report_syntax_error(location, parse::MISSING_SEPARATOR)
            });
        }
        if !has_unknown.is_false() {
            // Outside of `$(eval …)`, expanded text can be a rule but no assignment.
            self.is_opaque |= self.eval_depth > 0 && is_unknown_literal(text);
            self.with_guard(&has_unknown, Self::begin_rule);
        }
        if has_colon.is_false() {
            return;
        }
        let Some(text_variants) = self.enumerate_variants(&words, location) else {
            self.is_opaque = true;
            return;
        };
        for variant in text_variants.into_iter().filter(|variant| variant.text.contains(':')) {
            let rule = variant.text.replace('$', "$$");
            let mut statements =
                parse::parse_evaluated(location, &rule, self.context.tree.dialect.prefix)
                    .statements;
            statements.retain(|statement| {
                matches!(statement, Statement::Rule { .. } | Statement::Recipe { .. })
            });
            self.with_guard(&variant.presence_condition, |this| {
                this.run_file(ParsedMakefile { statements, ..ParsedMakefile::default() })
            });
        }
    }
}

/// Whether `text` itself has unknown text, as opposed to a reference with an unknown value.
fn is_unknown_literal(text: &Text) -> bool {
    parse::format_text(text).contains(UNKNOWN)
}
