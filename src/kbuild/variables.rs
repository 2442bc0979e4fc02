//! make's variables: assignment, lookup and export under all configurations at once.

use super::eval::Evaluator;
use super::parse::text::{Text, format_text, is_literal};
use super::parse::{Assignment, AssignmentOperator, Modifiers, is_flags_variable};
use super::storage::{
    Environment, ExportState, InheritedVariable, MakeVariable, PartContent, VariablePart,
};
use super::value::{MakeValue, UNKNOWN, ValueItem, ValueJoiner};
use crate::base::{Atom, Condition, FreeVariable, Location, Name};
use std::rc::Rc;

/// Returns `value` where `presence_condition` holds, and `old` elsewhere.
fn overwrite_flag(old: &Condition, presence_condition: &Condition, value: bool) -> Condition {
    if value { old.or(presence_condition) } else { old.and(&presence_condition.not()) }
}

impl Evaluator<'_> {
    /// Sets a variable as `:=` would.
    pub(crate) fn preset_variable(&mut self, name: &str, text: &str) {
        let value = MakeValue::from_items([ValueItem {
            presence_condition: Condition::TRUE,
            text: text.into(),
            location: self.get_start_location(),
        }]);
        self.preset_value(name.into(), value);
    }

    pub(super) fn preset_value(&mut self, name: Name, value: MakeValue) {
        self.variables.insert(name, MakeVariable::new(InheritedVariable::new(value), true));
    }

    pub(crate) fn is_set(&self, name: Name) -> bool {
        self.variables.contains_key(&name)
    }

    pub(crate) fn list_variable_names(&self) -> impl Iterator<Item = Name> {
        self.variables.keys().copied()
    }

    /// Returns the words of a variable after the Makefile has run.
    pub(crate) fn get_words(&mut self, name: &str) -> MakeValue {
        match ustr::existing_ustr(name).filter(|name| self.is_set(*name)) {
            Some(name) => self.lookup_variable(name, self.get_start_location()).into_words(),
            None => MakeValue::EMPTY,
        }
    }

    /// Runs `assignment` with `operator` in place of its own.
    pub(crate) fn run_assignment(&mut self, assignment: &Assignment, operator: AssignmentOperator) {
        let Some(location) = assignment.name.first().map(|word| word.location) else { return };
        let text = &assignment.value;

        let literal_value = if is_literal(text) { Some(self.expand(text)) } else { None };
        for target in self.expand_target_names(&assignment.name, location) {
            let mut presence_condition =
                self.guard.and(&target.presence_condition.with_location(location));
            if assignment.modifiers.is_exported {
                self.set_exported(target.text, &presence_condition, true);
            }
            let variable = self.get_variable(target.text, location);
            if !assignment.modifiers.is_override {
                presence_condition = presence_condition.and(&variable.is_override.not());
            }
            if operator == AssignmentOperator::IfUnset {
                presence_condition = presence_condition.and(&variable.is_defined.not());
            }
            if presence_condition.is_false() || self.charge_words(location, 1) {
                continue;
            }
            let content = match (operator, &literal_value) {
                (AssignmentOperator::Opaque, _) => {
                    Some(PartContent::Expanded(self.create_unknown_value(location)))
                }
                (_, Some(value)) => Some(PartContent::Expanded(value.clone())),
                (AssignmentOperator::Simple, None) => {
                    Some(PartContent::Expanded(self.expand_under(&presence_condition, text)))
                }
                (AssignmentOperator::Append, None) => None,
                (_, None) => Some(PartContent::Deferred(text.clone())),
            };
            match content {
                None => self.append_references(target.text, &presence_condition, text, location),
                Some(content) if operator == AssignmentOperator::Append => {
                    self.push_part(target.text, presence_condition.clone(), content, location);
                }
                Some(content) => {
                    self.replace_content(target.text, &presence_condition, content, location)
                }
            }
            let variable = self.get_variable(target.text, location);
            variable.is_defined = variable.is_defined.or(&presence_condition);
            if operator != AssignmentOperator::Append {
                variable.is_simple = overwrite_flag(
                    &variable.is_simple,
                    &presence_condition,
                    operator == AssignmentOperator::Simple,
                );
            }
            if assignment.modifiers.is_override {
                variable.is_override = variable.is_override.or(&presence_condition);
            }
            self.invalidate_lookups();
        }
    }

    pub(super) fn undefine(&mut self, name: &Text, modifiers: Modifiers) {
        let Some(location) = name.first().map(|word| word.location) else { return };
        for target in self.expand_target_names(name, location) {
            let mut presence_condition =
                self.guard.and(&target.presence_condition.with_location(location));
            if !modifiers.is_override {
                presence_condition = presence_condition
                    .and(&self.get_variable(target.text, location).is_override.not());
            }
            self.replace_content(
                target.text,
                &presence_condition,
                PartContent::Expanded(MakeValue::EMPTY),
                location,
            );
            let variable = self.get_variable(target.text, location);
            for flag in
                [&mut variable.is_defined, &mut variable.is_simple, &mut variable.is_override]
            {
                *flag = overwrite_flag(flag, &presence_condition, false);
            }
            self.set_exported(target.text, &presence_condition, false);
            self.invalidate_lookups();
        }
    }

    /// Creates the variable from the environment if the Makefile has not assigned it.
    fn get_variable(&mut self, name: Name, location: Location) -> &mut MakeVariable {
        let mut initial = None;
        if !self.is_set(name) {
            initial = self.get_initial_value(name, location);
        }
        let undefined = InheritedVariable { is_defined: Condition::FALSE, value: MakeValue::EMPTY };
        self.variables
            .entry(name)
            .or_insert_with(|| MakeVariable::new(initial.unwrap_or(undefined), false))
    }

    /// `+=` expands `text` at once where the variable is simple, and defers it elsewhere.
    fn append_references(
        &mut self,
        name: Name,
        presence_condition: &Condition,
        text: &Text,
        location: Location,
    ) {
        let is_simple = self.get_variable(name, location).is_simple.clone();
        let mut when_simple = presence_condition.and(&is_simple);
        let mut when_deferred = presence_condition.and(&is_simple.not());
        if !when_simple.is_false() && !when_deferred.is_false() {
            if self.bdd.simplify(when_deferred.clone()).is_false() {
                when_simple = presence_condition.clone();
                when_deferred = Condition::FALSE;
            } else if self.bdd.simplify(when_simple.clone()).is_false() {
                when_simple = Condition::FALSE;
                when_deferred = presence_condition.clone();
            }
        }
        if !when_simple.is_false() {
            let value = self.expand_under(&when_simple, text);
            self.push_part(name, when_simple, PartContent::Expanded(value), location);
        }
        if !when_deferred.is_false() {
            self.push_part(name, when_deferred, PartContent::Deferred(text.clone()), location);
        }
    }

    fn push_part(
        &mut self,
        name: Name,
        presence_condition: Condition,
        content: PartContent,
        location: Location,
    ) {
        let parts = Rc::make_mut(&mut self.get_variable(name, location).parts);
        parts.push(VariablePart { presence_condition, content, is_appended: true });
    }

    fn replace_content(
        &mut self,
        name: Name,
        presence_condition: &Condition,
        content: PartContent,
        location: Location,
    ) {
        let variable = self.get_variable(name, location);
        let has_deferred_part = variable.has_deferred_part();
        let old_parts = std::mem::take(Rc::make_mut(&mut variable.parts));
        let mut parts = Vec::new();
        let mut part = VariablePart {
            presence_condition: presence_condition.clone(),
            content,
            is_appended: false,
        };
        match part.content {
            _ if presence_condition.is_true() => {}
            PartContent::Expanded(value) if !has_deferred_part => {
                let value = MakeValue::choose(
                    presence_condition,
                    value,
                    self.join_parts(&old_parts, location),
                );
                self.charge_words(location, value.items.len());
                part.presence_condition = Condition::TRUE;
                part.content = PartContent::Expanded(value);
            }
            _ => {
                self.charge_words(location, old_parts.len());
                parts = old_parts;
                for part in &mut parts {
                    part.presence_condition =
                        part.presence_condition.and(&presence_condition.not());
                }
                parts.retain(|part| !part.presence_condition.is_false());
            }
        }
        parts.push(part);
        *Rc::make_mut(&mut self.get_variable(name, location).parts) = parts;
    }

    /// Returns the names that `name` may expand to. An unknown part of it may be `y` or `m`.
    fn expand_target_names(&mut self, name: &Text, location: Location) -> Vec<ValueItem> {
        let names = self.expand(name);
        let mut names = self.convert_to_names(names, location).items;
        for unknown_name in Vec::from_iter(names.extract_if(.., |name| name.is_unknown())) {
            self.has_unknown_input |= unknown_name.text.starts_with(UNKNOWN);
            for value in ["y", "m"] {
                let text = Name::from(&unknown_name.text.replace(UNKNOWN, value));
                names.push(ValueItem {
                    text,
                    ..unknown_name.restrict(&self.create_opaque_condition(location))
                });
            }
        }
        names
    }

    /// Returns one item for each text of `value`, since a name includes its whitespace.
    fn convert_to_names(&mut self, value: MakeValue, location: Location) -> MakeValue {
        if value.is_exclusive {
            return value;
        }
        let Some(text_variants) = self.enumerate_variants(&value, location) else {
            return self.create_unknown_value(location);
        };
        let names = text_variants.into_iter().map(|name| ValueItem {
            presence_condition: name.presence_condition,
            text: Name::from(&name.text),
            location,
        });
        MakeValue::from_alternatives(names, true)
    }

    /// Applies `get_value` to each variable that `names` may expand to.
    pub(super) fn select_by_name(
        &mut self,
        names: MakeValue,
        location: Location,
        mut get_value: impl FnMut(&mut Self, Name) -> MakeValue,
    ) -> MakeValue {
        let mut items = Vec::new();
        let mut is_exclusive = true;
        for name in self.convert_to_names(names, location).items {
            let value = if name.is_unknown() {
                self.create_unknown_value(location)
            } else {
                self.with_guard(&name.presence_condition, |this| get_value(this, name.text))
            };
            is_exclusive &= value.is_exclusive;
            items.extend(value.restrict(&name.presence_condition).items);
        }
        MakeValue::from_alternatives(items, is_exclusive)
    }

    /// Returns the value of the variable that `names` expands to.
    pub(super) fn dereference(&mut self, names: MakeValue, location: Location) -> MakeValue {
        self.select_by_name(names, location, |this, name| this.lookup_variable(name, location))
    }

    fn get_bound_value(&self, name: Name) -> Option<MakeValue> {
        self.bindings.iter().rfind(|(bound, _)| *bound == name).map(|(_, value)| value.clone())
    }

    pub(super) fn lookup_variable(&mut self, name: Name, location: Location) -> MakeValue {
        if let Some(value) = self.get_bound_value(name) {
            return value;
        }
        let Some(variable) = self.variables.get(&name) else {
            return self.get_unassigned_value(name, location);
        };
        let parts = variable.parts.clone();
        if !variable.has_deferred_part() {
            return self.join_parts(&parts, location);
        }
        if self.expanding.contains(&name) {
            if self.bdd.simplify(self.guard.clone()).is_false() {
                // The empty result is valid only under this guard.
                self.invalidate_lookups();
                return MakeValue::EMPTY;
            }
            self.report_syntax_error(
                location,
                format!("the recursive variable '{name}' references itself"),
            );
            return self.create_unknown_value(location);
        }
        if let Some((generation, value)) = self.cached_lookups.get(&name)
            && *generation == self.generation
        {
            return value.clone();
        }
        let generation = self.generation;
        self.expanding.push(name);
        let value = self.join_parts(&parts, location);
        self.expanding.pop();
        // Only nested lookups can repeat exponentially.
        if !self.expanding.is_empty() {
            self.cached_lookups.insert(name, (generation, value.clone()));
        }
        value
    }

    /// Expands the variable as `$(call …)` does, which permits recursion.
    pub(super) fn lookup_macro(&mut self, name: Name, location: Location) -> MakeValue {
        let Some(parts) = self.variables.get(&name).map(|variable| variable.parts.clone()) else {
            return self.create_unknown_value(location);
        };
        if self.calling.contains(&name) && self.bdd.simplify(self.guard.clone()).is_false() {
            return MakeValue::EMPTY;
        }
        self.calling.push(name);
        let value = self.join_parts(&parts, location);
        self.calling.pop();
        value
    }

    fn join_parts(&mut self, parts: &[VariablePart], location: Location) -> MakeValue {
        self.join_parts_with(parts, location, |this, presence_condition, text| {
            this.expand_under(presence_condition, text)
        })
    }

    fn join_parts_with(
        &mut self,
        parts: &[VariablePart],
        location: Location,
        convert_text: impl Fn(&mut Self, &Condition, &Text) -> MakeValue,
    ) -> MakeValue {
        let mut joiner = ValueJoiner::new();
        for (index, part) in parts.iter().enumerate() {
            match &part.content {
                PartContent::Expanded(value) if part.is_appended || index == 0 => {
                    joiner.push(value.clone(), &part.presence_condition, false, location);
                }
                // Where `part.presence_condition` holds, the parts before it are absent.
                PartContent::Expanded(value) => {
                    joiner
                        .replace(value.clone(), &part.presence_condition.and(&value.is_nonempty()));
                }
                PartContent::Deferred(text) => {
                    let value = convert_text(self, &part.presence_condition, text);
                    if part.is_appended {
                        joiner.push(value, &part.presence_condition, true, location);
                    } else {
                        joiner.replace(value, &part.presence_condition);
                    }
                }
            }
        }
        joiner.value
    }

    /// `$(value name)`.
    pub(super) fn get_unexpanded_value(&mut self, name: Name, location: Location) -> MakeValue {
        if let Some(value) = self.get_bound_value(name) {
            return value;
        }
        let Some(parts) = self.variables.get(&name).map(|variable| variable.parts.clone()) else {
            return self.get_unassigned_value(name, location);
        };
        self.join_parts_with(&parts, location, |_, _, text| {
            MakeValue::from_text(&format_text(text), location)
        })
    }

    /// `$(flavor name)`, or with `is_origin`, `$(origin name)`. The result is unknown where the
    /// build system or the command line may set the variable.
    pub(super) fn describe_variable(
        &mut self,
        name: Name,
        is_origin: bool,
        location: Location,
    ) -> MakeValue {
        let is_local = !may_be_set_externally(&name)
            && self.get_initial_value(name, location).is_none()
            && self.get_bound_value(name).is_none();
        if !is_local {
            return self.create_unknown_value(location);
        }
        let Some(variable) = self.variables.get(&name) else {
            return self.create_unknown_value(location);
        };
        let create_word = |text: &str| MakeValue::from_word(text, Condition::TRUE, location);
        let description = if is_origin {
            MakeValue::choose(&variable.is_override, create_word("override"), create_word("file"))
        } else {
            MakeValue::choose(&variable.is_simple, create_word("simple"), create_word("recursive"))
        };
        MakeValue::choose(&variable.is_defined, description, create_word("undefined"))
    }

    fn get_unassigned_value(&mut self, name: Name, location: Location) -> MakeValue {
        match self.get_initial_value(name, location) {
            Some(initial) => initial.value,
            None if may_be_set_externally(&name) => {
                let since = Location { path: Name::default(), line: u32::MAX };
                MakeValue::from_word(
                    UNKNOWN,
                    Atom::AssumedFalse(FreeVariable { valid_from: since, name }).into(),
                    location,
                )
            }
            None => MakeValue::EMPTY,
        }
    }

    /// Returns what the environment or the configuration assigns to `name`.
    fn get_initial_value(&mut self, name: Name, location: Location) -> Option<InheritedVariable> {
        let dialect = &self.context.tree.dialect;
        if let Some(inherited) =
            self.environments.iter().find_map(|environment| environment.get(&name))
        {
            return Some(inherited.clone());
        }
        if name == "CONFIG_SHELL" || dialect.prefix.is_empty() {
            return None;
        }
        let symbol = Name::from(name.strip_prefix(dialect.prefix)?);
        if self.context.scalar_symbols.contains(&symbol) {
            let is_defined = Condition::from(Atom::Defined(symbol));
            return Some(InheritedVariable {
                value: self.create_unknown_value(location).restrict(&is_defined),
                is_defined,
            });
        }
        let create_item = |text: &str, atom: Atom| ValueItem {
            presence_condition: atom.into(),
            text: text.into(),
            location,
        };
        let mut items =
            vec![create_item("y", Atom::Yes(symbol)), create_item("m", Atom::Mod(symbol))];
        // Whether `n` is written depends on the symbol's prompt.
        if dialect.off_is_defined {
            let is_written = Atom::Opaque(FreeVariable { valid_from: location, name });
            items.push(create_item("n", is_written).restrict(&items[0].presence_condition.not()));
        }
        let value = MakeValue { items, is_exclusive: true };
        Some(InheritedVariable { is_defined: value.is_nonempty(), value })
    }

    pub(super) fn set_exported(
        &mut self,
        name: Name,
        presence_condition: &Condition,
        is_exported: bool,
    ) {
        let initial = ExportState { exported: Condition::FALSE, unexported: Condition::FALSE };
        let ExportState { exported, unexported } =
            self.export_directives.entry(name).or_insert(initial);
        *exported = overwrite_flag(exported, presence_condition, is_exported);
        *unexported = overwrite_flag(unexported, presence_condition, !is_exported);
    }

    /// Returns the variables in which a child process's environment differs from this one's.
    /// Compiler flags are omitted.
    pub(crate) fn collect_exports(&mut self) -> Environment {
        let environments = self.environments;
        let get_inherited =
            |name: &Name| environments.iter().find_map(|environment| environment.get(name));
        let assigned = self
            .list_variable_names()
            .filter(|name| !self.exports_all.is_false() || get_inherited(name).is_some());
        let mut names = Vec::from_iter(assigned.chain(self.export_directives.keys().copied()));
        names.retain(|name| {
            (get_inherited(name).is_some() || self.is_set(*name)) && !is_flags_variable(name)
        });
        names.sort_unstable();
        names.dedup();
        let location = self.get_start_location();
        let mut exports = Environment::default();
        for name in names {
            let initial = get_inherited(&name);
            let mut is_exported =
                initial.map_or(Condition::FALSE, |initial| initial.is_defined.clone());
            if name.bytes().all(crate::base::is_word_byte) {
                is_exported = is_exported.or(&self.exports_all);
            }
            if let Some(ExportState { exported, unexported }) = self.export_directives.get(&name) {
                is_exported = is_exported.or(exported).and(&unexported.not());
            }
            if is_exported.is_false() && initial.is_none() {
                continue;
            }
            let is_defined = is_exported.and(&self.get_variable(name, location).is_defined);
            let value = self.with_guard(&is_exported, |this| this.lookup_variable(name, location));
            let mut inherited =
                InheritedVariable { is_defined, value: value.restrict(&is_exported) };
            if !self.diagnostics.is_empty() {
                inherited = InheritedVariable::create_unknown(name, location);
            }
            exports.insert(name, inherited);
        }
        exports
    }
}

/// Whether the command line or the top Makefile may set the variable, by the convention that their
/// names have no lowercase letter.
fn may_be_set_externally(name: &str) -> bool {
    name.len() > 1 && !name.bytes().any(|byte| byte.is_ascii_lowercase())
}
