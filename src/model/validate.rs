//! Validates answers against the Kconfig files, and explains why `conf` rejects an assignment.

use super::configuration::Configuration;
use super::inputs::Probes;
use super::scalar::FreeValue;
use super::{Model, Stance};
use crate::base::{Name, SymbolId, deduplicate, format_list};
use crate::kconfig::Spec;
use crate::kconfig::ast::{Attribute, Expr, Type};
use crate::kconfig::dotconfig::{Answers, Setting, parse_value};
use crate::kconfig::implication::{build_conjunction, build_dependency};
use crate::logic::Bit;

/// A line of a configuration that the Kconfig files do not allow.
pub struct InvalidAssignment {
    pub(crate) setting: Setting,
    pub(crate) symbol: SymbolId,
    pub(crate) reason: String,
}

impl Model<'_> {
    /// Returns each setting of a defined symbol with the condition under which `conf` keeps it,
    /// which may depend on the probes. The condition is `None` if the value is invalid for the
    /// type.
    fn translate_settings<'s>(
        &mut self,
        answers: &'s Answers,
    ) -> Vec<(&'s Setting, SymbolId, Option<Bit>)> {
        let spec = self.spec;
        let known =
            answers.settings().filter_map(|setting| Some((setting, spec.id(setting.name)?)));
        // For an int or a string, "is not set" leaves the default in effect.
        let typed = known.filter(|(setting, id)| {
            spec.symbols[*id].kind.is_some_and(|kind| !kind.is_scalar() || setting.value != "n")
        });
        typed.map(|(setting, id)| (setting, id, self.has_value(id, &setting.value))).collect()
    }

    /// Returns the assignments in `answers` that `conf` rejects with every toolchain. `alias` is
    /// the value of `ARCH`.
    pub fn find_invalid_assignments(
        spec: &Spec,
        alias: Name,
        answers: &Answers,
    ) -> Vec<InvalidAssignment> {
        let mut model = Model::new(spec).with_answers(answers);
        let mut invalid = Vec::new();
        let mut probe_dependent = Vec::new();
        let reject = |setting: &Setting, id, message| InvalidAssignment {
            setting: setting.clone(),
            symbol: id,
            reason: message,
        };
        for (setting, id, is_kept) in model.translate_settings(answers) {
            let kind = spec.symbols[id].kind.map_or("", Type::keyword);
            match is_kept {
                None => {
                    invalid.push(reject(setting, id, format!("that is not a valid {kind} value")))
                }
                Some(Bit::TRUE) => {}
                Some(Bit::FALSE) => invalid.push(reject(setting, id, model.explain_override(id))),
                Some(bit) => probe_dependent.push((setting, id, bit)),
            }
        }
        let is_alias =
            if alias == model.architecture() { Bit::TRUE } else { model.is_alias(alias) };
        let bits: Vec<Bit> = probe_dependent.iter().map(|(.., bit)| *bit).collect();
        if !model.is_possible(&[&bits[..], &[is_alias]].concat(), Stance::Ordinary) {
            let core = model
                .find_minimal_conflict(&[is_alias], &bits, Stance::Ordinary)
                .unwrap_or_default();
            let names = format_list(core.iter().map(|&index| probe_dependent[index].0.name));
            let message =
                format!("no toolchain and value of ARCH produce these settings of {names}");
            for index in core {
                let (setting, id, _) = probe_dependent[index];
                invalid.push(reject(setting, id, message.clone()));
            }
        }
        invalid.sort_by_key(|assignment| assignment.setting.line);
        invalid
    }

    /// Returns probe values under which `conf` keeps as many of `answers` as possible. They
    /// represent the toolchain that wrote the configuration, which need not be installed.
    pub fn infer_probes(spec: &Spec, alias: Name, answers: &Answers) -> Probes {
        let mut model = Model::new(spec).with_answers(answers);
        let mut soft_constraints: Vec<Bit> = model
            .translate_settings(answers)
            .into_iter()
            .filter_map(|(.., is_kept)| is_kept)
            .collect();
        // A complete configuration omits exactly the invisible symbols that are disabled.
        let absent =
            spec.symbols.indices().filter(|&id| answers.get_rank(spec.symbols[id].name).is_none());
        let is_complete = soft_constraints.len() * 2
            > absent.clone().filter(|&id| model.translate_visibility(id).on == Bit::TRUE).count();
        if is_complete {
            soft_constraints.extend(absent.map(|id| !model.is_enabled(id)));
        }
        soft_constraints.retain(|constraint| ![Bit::TRUE, Bit::FALSE].contains(constraint));
        let mut assumptions =
            vec![if alias == model.architecture() { Bit::TRUE } else { model.is_alias(alias) }];
        for constraint in deduplicate(soft_constraints) {
            model.add_if_possible(&mut assumptions, constraint);
        }
        let witness = model.find_witness(&assumptions).unwrap_or_default();
        let mut inputs = model.heuristic.default_inputs().to_vec();
        for &(input, value) in &witness {
            inputs[input] = value;
        }
        let holds = model.circuit.evaluate(&|input| inputs[input]);
        let mut probes: Probes = ["ARCH", "SUBARCH"]
            .map(|name| (name.into(), model.list_environment_values(name.into())[0]))
            .into_iter()
            .collect();
        for (&free_value, known) in &model.comparisons {
            let (FreeValue::Probe(name) | FreeValue::Environment(name)) = free_value else {
                continue;
            };
            if let Some(text) = model.find_string_value(free_value, &holds) {
                probes.insert(name, text);
            } else if !known.at_least.is_empty() {
                let value = model.find_nearest_number(free_value, 0, &holds);
                probes.insert(name, Name::from(&value.to_string()));
            }
        }
        probes
    }

    /// Returns the symbols whose `select` of the symbol `id` is in effect.
    fn find_active_selectors(&mut self, id: SymbolId) -> Vec<Name> {
        let spec = self.spec;
        let symbol = &spec.symbols[id];
        if symbol.choice.is_some() || self.holds_text(id) {
            return Vec::new();
        }
        let selects = symbol.selects.iter().filter(|select| !select.is_imply);
        let active = selects.filter(|&&select| self.translate_select(select).on == Bit::TRUE);
        deduplicate(active.map(|select| spec.symbols[select.source].name))
    }

    /// Returns the conjuncts of the dependencies that limit the symbol `id` to less than `y`, or to
    /// `n` if `is_off`.
    fn find_unmet_dependencies(&mut self, id: SymbolId, is_off: bool) -> Option<Expr> {
        let spec = self.spec;
        let dependencies =
            spec.symbols[id].definitions.iter().flat_map(|&node| spec.list_dependencies(node));
        let dependencies: Vec<Expr> =
            dependencies.map(|(_, expr, line)| build_dependency(expr, line)).collect();
        let is_limiting = |limit: super::tristate::TristateBits| {
            let bit = if is_off { limit.on } else { limit.yes };
            bit == Bit::FALSE
        };
        if !is_limiting(self.translate_direct_dependency(id)) {
            return None;
        }
        let conjuncts = dependencies.iter().flat_map(Expr::collect_conjuncts);
        let limiting: Vec<Expr> = conjuncts
            .filter(|conjunct| is_limiting(self.translate_condition(conjunct)))
            .cloned()
            .collect();
        Some(build_conjunction(limiting))
    }

    /// Explains why `conf` overrides the answer for the symbol `id`. The model's answers must be
    /// given.
    fn explain_override(&mut self, id: SymbolId) -> String {
        let answer = self.translate_answer(id).1;
        let value = self.level(id);
        let holds_text = self.holds_text(id);
        let is_raised = self.exceeds(value, answer) == Bit::TRUE;
        let is_off = self.is_enabled(id) == Bit::FALSE;
        let selectors = self.find_active_selectors(id);
        let unmet = self.find_unmet_dependencies(id, is_off);
        if is_raised && !selectors.is_empty() {
            format_selectors(&selectors)
        } else if !is_raised && let Some(unmet) = unmet {
            format!("it depends on {unmet}")
        } else if self.translate_visibility(id).on != Bit::TRUE {
            "it has no visible prompt, so its defaults and selects determine its value".into()
        } else if self.spec.symbols[id].choice.is_some() {
            "exactly one member of its choice is enabled".into()
        } else if holds_text {
            "it is outside its range".into()
        } else if self.are_modules_enabled() == Bit::FALSE {
            "modules are not enabled".into()
        } else {
            "its prompt does not allow that value".into()
        }
    }
}

fn format_selectors(selectors: &[Name]) -> String {
    format!("{} select{} it", format_list(selectors), if selectors.len() == 1 { "s" } else { "" })
}

impl Configuration<'_> {
    /// Explains why the symbol `id` does not have the value `written` that a file assigns to it.
    pub(crate) fn explain_rejection(&mut self, id: SymbolId, written: &str) -> String {
        let spec = self.model.spec;
        let Some(kind) = spec.symbols[id].kind else { return "it has no type".into() };
        if parse_value(written, kind).is_none() {
            return format!("{written} is not a valid {} value", kind.keyword());
        }
        if spec.has_attribute(id, &Attribute::Transitional) {
            return "it is transitional, so it is read but not written".into();
        }
        if self.model.translate_visibility(id).on != Bit::TRUE {
            return self.explain_value(id);
        }
        if kind.is_scalar() {
            return format!("{written} is outside its range");
        }
        if written.starts_with('m') && self.model.are_modules_enabled() == Bit::FALSE {
            return "modules are not enabled".into();
        }
        self.explain_value(id)
    }

    /// Explains the value of the symbol `id`.
    pub(crate) fn explain_value(&mut self, id: SymbolId) -> String {
        let spec = self.model.spec;
        let model = &mut self.model;
        let symbol = &spec.symbols[id];
        let is_on = model.is_enabled(id) == Bit::TRUE;
        let value = model.level(id);
        let forced = model.translate_reverse_dependency(id, false);
        let selectors = model.find_active_selectors(id);
        let forced = model.round_to_type(forced, id);
        if !selectors.is_empty() && model.exceeds(value, forced) == Bit::FALSE {
            return format_selectors(&selectors);
        }
        if let Some(unmet) = model.find_unmet_dependencies(id, !is_on)
            && value.yes != Bit::TRUE
        {
            return format!("it depends on {unmet}, which is {}", if is_on { "m" } else { "n" });
        }
        let members = symbol.choice.iter().flat_map(|&choice| &spec.choices[choice].members);
        if let Some(&other) = members
            .filter(|&&other| other != id)
            .find(|&&other| model.level(other).yes == Bit::TRUE)
        {
            return format!("{} is chosen instead", spec.symbols[other].name);
        }
        let defaults = spec
            .list_properties(&symbol.definitions)
            .filter(|(_, property)| matches!(property.attribute, Attribute::Default(_)));
        let active_default = defaults
            .map(|(node, line)| spec.entry(node).get_property_location(line))
            .find(|&location| model.is_active_default(id, location) == Bit::TRUE);
        if model.translate_visibility(id).on == Bit::TRUE {
            "set at its prompt".into()
        } else if is_on && model.translate_reverse_dependency(id, true).on == Bit::TRUE {
            "it is implied".into()
        } else if let Some(location) = active_default {
            format!("it takes the default at {location}")
        } else {
            "it has no visible prompt, no default applies, and nothing selects it".into()
        }
    }
}
