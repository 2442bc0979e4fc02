//! Evaluates whole configurations: the values that `conf` computes from the user's answers.

use super::Model;
use super::inputs::Probes;
use super::scalar::Value;
use super::tristate::{ExprContext, TristateBits};
use crate::base::{Name, NodeId, Set, SymbolId};
use crate::kconfig::ast::{Attribute, EntryKind, Term, Tristate, Type};
use crate::kconfig::dotconfig::{Answers, format_value, parse_value};
use crate::kconfig::{Spec, dotconfig};
use crate::logic::Bit;

const MAX_FIXED_POINT_PASSES: usize = 8;

/// The result of `make olddefconfig`.
pub struct Configuration<'a> {
    pub(crate) model: Model<'a>,
}

impl<'a> Configuration<'a> {
    pub fn new(spec: &'a Spec, probes: &'a Probes, answers: &'a Answers) -> Self {
        Configuration { model: Model::new(spec).with_probes(Some(probes)).with_answers(answers) }
    }

    /// Returns the answers of `make allnoconfig`, `allmodconfig` or `allyesconfig`, according to
    /// `level`.
    pub(crate) fn create_uniform_answers(spec: &Spec, level: Tristate) -> Answers {
        let mut answers = Answers::default();
        for symbol in spec.symbols.iter().filter(|symbol| symbol.choice.is_none()) {
            match symbol.kind {
                Some(Type::Bool) if level == Tristate::Mod => answers.set(symbol.name, "y"),
                Some(Type::Bool | Type::Tristate) => answers.set(symbol.name, level.as_str()),
                _ => {}
            }
        }
        answers
    }

    /// Completes `answers` so that `conf` interprets them as a model that starts from them does: an
    /// omitted symbol is `n`, and a choice without an enabled member takes its default.
    pub(crate) fn complete_answers(spec: &Spec, answers: &Answers) -> Answers {
        let mut completed = Configuration::create_uniform_answers(spec, Tristate::No);
        let is_member = |name| spec.find_symbol(name).is_some_and(|symbol| symbol.choice.is_some());
        for setting in
            answers.settings().filter(|setting| setting.value != "n" || !is_member(setting.name))
        {
            completed.set(setting.name, &setting.value);
        }
        completed
    }

    /// Returns random answers. The density of enabled symbols varies with `seed`, so that some
    /// configurations enable deeply nested symbols and others stay small.
    pub fn create_random_answers(spec: &Spec, seed: u64) -> Answers {
        let mut random = fastrand::Rng::with_seed(seed);
        let density = 0.3 + 0.6 * random.f64();
        let mut answers = Answers::default();
        let mut order = Vec::from_iter(&spec.symbols);
        // In a choice, the last `y` takes precedence.
        random.shuffle(&mut order);
        for symbol in order {
            let choice = symbol.choice.map(|choice| &spec.choices[choice]);
            let may_be_module = symbol.kind == Some(Type::Tristate) && choice.is_none();
            let value = if random.f64() >= density {
                "n"
            } else if may_be_module && random.bool() {
                "m"
            } else {
                "y"
            };
            if symbol.kind.is_some_and(|kind| !kind.is_scalar()) {
                answers.set(symbol.name, value);
            }
        }
        answers
    }

    /// Evaluates `answers` repeatedly, as `conf` reading its own output, until the result is
    /// stable. A default can exceed its prompt's visibility, so one pass is not always enough.
    pub fn compute_fixed_point(spec: &Spec, probes: &Probes, answers: &Answers) -> Answers {
        let mut current = Configuration::new(spec, probes, answers).compute_answers();
        for _ in 0..MAX_FIXED_POINT_PASSES {
            let next = Configuration::new(spec, probes, &current).compute_answers();
            if next.settings().eq(current.settings()) {
                break;
            }
            current = next;
        }
        current
    }

    /// Returns the unquoted value of the symbol `id`, even if the `.config` omits the symbol.
    pub(crate) fn evaluate_symbol(&mut self, id: SymbolId) -> Name {
        self.evaluate_term(Term::Word(self.model.spec.symbols[id].name))
    }

    fn evaluate_term(&mut self, term: Term) -> Name {
        match self.model.translate_cases(term).0.first() {
            Some((_, Value::Known(text))) => *text,
            _ => Name::default(),
        }
    }

    fn is_written(&mut self, id: SymbolId) -> bool {
        let spec = self.model.spec;
        let model = &mut self.model;
        let symbol = &spec.symbols[id];
        let is_never_written = spec.has_attribute(id, &Attribute::Unwritten)
            || spec.has_attribute(id, &Attribute::Transitional);
        if is_never_written || symbol.kind.is_none() {
            return false;
        }
        let is_on = |value: TristateBits| value.on == Bit::TRUE;
        if model.is_enabled(id) == Bit::TRUE || is_on(model.translate_visibility(id)) {
            return true;
        }
        let mut defaults = spec.list_properties(&symbol.definitions);
        let has_default = defaults.any(|(node, property)| {
            matches!(property.attribute, Attribute::Default(_))
                && is_on(model.translate_property_condition(node, property))
        });
        let is_implied =
            symbol.choice.is_none() && is_on(model.translate_reverse_dependency(id, true));
        let is_implied = is_implied
            && (!spec.behavior.imply_forbids_module
                || is_on(model.translate_direct_dependency(id)));
        !model.holds_text(id) && (is_implied || has_default && spec.behavior.writes_default_no)
    }

    /// Returns the text after `=` in the `.config` line of the symbol `id`, or `None` if it has no
    /// line.
    pub(crate) fn format_value(&mut self, id: SymbolId) -> Option<String> {
        let kind = self.model.spec.symbols[id].kind?;
        self.is_written(id).then(|| format_value(&self.evaluate_symbol(id), kind))
    }

    /// Returns the answers that result from reading the `.config` back.
    pub(crate) fn compute_answers(&mut self) -> Answers {
        let mut answers = Answers::default();
        for (id, symbol) in self.model.spec.symbols.iter_enumerated() {
            if let Some(value) = self.format_value(id) {
                answers.set(symbol.name, value);
            }
        }
        answers
    }

    /// Returns the `.config`, byte for byte as `conf` writes it.
    pub fn to_text(&mut self, prefix: &str) -> String {
        let spec = self.model.spec;
        let title = self.evaluate_term(spec.title);
        let mut text = format!("#\n# Automatically generated file; DO NOT EDIT.\n# {title}\n#\n");
        let mut open_menus = Vec::<NodeId>::new();
        let mut written_symbols = Set::default();
        let mut after_menu = false;
        for node in spec.nodes.indices().map(Some).chain([None]) {
            let is_inside = |menu: NodeId| {
                node.is_some_and(|node| spec.list_ancestors(node).any(|ancestor| ancestor == menu))
            };
            while let Some(menu) = open_menus.pop_if(|menu| !is_inside(*menu)) {
                text += &format!("# end of {}\n", self.get_heading(menu));
                after_menu = true;
            }
            let Some(node) = node else { break };
            let entry = spec.entry(node);
            if entry.kind == EntryKind::Config
                && let Some(id) = spec.id(entry.name)
                && written_symbols.insert(id)
                && let Some(value) = self.format_value(id)
            {
                if after_menu {
                    text.push('\n');
                    after_menu = false;
                }
                let value = match parse_value(&value, Type::String) {
                    Some(content) if spec.behavior.has_raw_strings => format!("\"{content}\""),
                    _ => value,
                };
                text += &dotconfig::format_line(prefix, entry.name, &value);
            } else if matches!(entry.kind, EntryKind::Menu | EntryKind::Comment)
                && self.is_visible(node)
            {
                text += &format!("\n#\n# {}\n#\n", self.get_heading(node));
                after_menu = false;
                if entry.kind == EntryKind::Menu && spec.behavior.writes_menu_ends {
                    open_menus.push(node);
                }
            }
        }
        text
    }

    /// Returns the symbols that a `select` enables despite unmet dependencies, for which `conf`
    /// warns.
    pub(crate) fn find_unmet(&mut self) -> Vec<SymbolId> {
        let symbols = self.model.spec.symbols.indices();
        symbols.filter(|&id| self.model.is_unmet(id) == Bit::TRUE).collect()
    }

    /// Returns the prompt of the menu or comment `node`, with the values of its probes substituted.
    fn get_heading(&self, node: NodeId) -> &'static str {
        let prompt = self.model.spec.entry(node).name;
        let heading = match self.model.probes.and_then(|probes| probes.get(&prompt)) {
            // A plain prompt such as "ARCH" may equal the name of a variable.
            Some(probed) if prompt.contains(char::is_control) => *probed,
            _ => prompt,
        };
        heading.as_str().trim_start()
    }

    fn is_visible(&mut self, node: NodeId) -> bool {
        self.model.translate_dependency(node).on == Bit::TRUE
            && self.model.translate_menu_visibility(node, ExprContext::Value).on == Bit::TRUE
    }

    /// Returns the `#define` lines of the configuration header.
    pub(crate) fn format_header(&mut self, prefix: &str) -> String {
        let mut header = String::new();
        for (id, symbol) in self.model.spec.symbols.iter_enumerated() {
            let name = symbol.name;
            header += &match self.format_value(id).as_deref() {
                None | Some("n") => continue,
                Some("y") => format!("#define {prefix}{name} 1\n"),
                Some("m") => format!("#define {prefix}{name}_MODULE 1\n"),
                Some(hex)
                    if symbol.kind == Some(Type::Hex) && !hex.to_lowercase().starts_with("0x") =>
                {
                    format!("#define {prefix}{name} 0x{hex}\n")
                }
                Some(value) => format!("#define {prefix}{name} {value}\n"),
            };
        }
        header
    }
}

impl Model<'_> {
    /// Returns a bit that is true if the symbol `id` has the value `written`, in `.config` syntax.
    /// Returns `None` if `written` is invalid for the symbol's type.
    pub fn has_value(&mut self, id: SymbolId, written: &str) -> Option<Bit> {
        let kind = self.spec.symbols[id].kind?;
        if !kind.is_scalar() {
            let level = Tristate::from_letter(&parse_value(written, kind)?)?;
            let value = self.level(id);
            return Some(self.is_level(value, level));
        }
        // Old versions of `conf` write an int or hex symbol without a value as an empty string.
        let text = match parse_value(written, kind) {
            Some(text) => text,
            None if written.is_empty() => Name::default(),
            None => return None,
        };
        let is_written = self.is_enabled(id);
        let is_equal = self.has_text(id, text);
        Some(self.circuit.and(is_written, is_equal))
    }
}
