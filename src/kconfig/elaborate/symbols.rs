//! Builds the symbol table from `config` entries, and resolves selects and choice membership.

use super::Elaborator;
use crate::base::{ChoiceId, InputDiagnostic, Name, NodeId, SymbolId};
use crate::kconfig::ast::{Attribute, Entry, Expr, Term, Type};
use crate::kconfig::spec::{InternedKey, Select, Spec, Symbol};

/// The maximum number of members of a choice.
const MAX_MEMBERS: usize = 2_000;

impl Elaborator<'_> {
    /// Adds `node` to the definitions of the symbol `name`, which is created if necessary.
    pub(super) fn define_symbol(&mut self, node: NodeId, name: Name) {
        let spec = &mut self.spec;
        let id = *spec.ids.entry(InternedKey::from_name(name)).or_insert(spec.symbols.next_idx());
        if id == spec.symbols.len() {
            spec.symbols.push(Symbol {
                name,
                kind: None,
                definitions: Default::default(),
                selects: Vec::new(),
                choice: None,
                is_unknown: false,
                is_transitional: false,
            });
        }
        let symbol = &mut spec.symbols[id];
        let entry = &spec.nodes[node].entry;
        symbol.definitions.push(node);
        symbol.is_unknown |= entry.is_damaged;
        for (index, property) in entry.properties.iter().enumerate() {
            match property.attribute {
                Attribute::Type(kind) => symbol.kind = symbol.kind.or(Some(kind)),
                Attribute::Modules => {
                    if spec.modules.replace(id).is_some() && self.grammar.rejects_second_modules {
                        let message = "an earlier line already has the attribute 'modules'";
                        self.diagnostics.push(
                            self.grammar
                                .create_diagnostic(entry.get_property_location(property), message),
                        );
                    }
                }
                Attribute::Transitional => symbol.is_transitional = true,
                Attribute::Select(Term::Word(target)) | Attribute::Imply(Term::Word(target)) => {
                    let select = Select {
                        source: id,
                        node,
                        property: index as u32,
                        is_imply: matches!(property.attribute, Attribute::Imply(_)),
                    };
                    self.selects.push((target, select));
                }
                _ => {}
            }
        }
        if self.open_blocks.iter().any(|block| spec.choice_by_node.contains_key(block)) {
            join_choice(spec, node, id, !self.grammar.requires_member_prompt);
        }
    }

    /// Resolves the references between symbols, once all files are elaborated.
    pub(super) fn finish(mut self) -> (Spec, Vec<InputDiagnostic>) {
        if self.tree.dialect.is_open_ended {
            self.mark_unsourced_files_unread();
        }
        if !self.diagnostics.is_empty() {
            self.mark_damaged_entries();
        }
        self.check_definitions();
        let spec = &mut self.spec;
        for (target, select) in self.selects {
            if let Some(target) = spec.id(target) {
                spec.symbols[target].selects.push(select);
            }
        }
        for name in &spec.unread_names {
            if let Some(id) = spec.id(*name) {
                spec.symbols[id].is_unknown = true;
            }
        }
        if spec.behavior.modules_by_name && spec.modules.is_none() {
            spec.modules = spec.id("MODULES".into());
        }
        for choice in spec.choices.iter_mut().filter(|choice| choice.members.len() > MAX_MEMBERS) {
            let location = spec.nodes[choice.definitions[0]].entry.location;
            self.diagnostics.push(InputDiagnostic::skipped(
                location,
                format!("this choice is past the limit of {MAX_MEMBERS} members"),
            ));
            for member in std::mem::take(&mut choice.members) {
                spec.symbols[member].choice = None;
                spec.symbols[member].is_unknown = true;
            }
        }
        for choice in spec.choices.indices() {
            infer_choice_type(spec, choice);
        }
        for symbol in &mut spec.symbols {
            symbol.is_unknown |= spec.profile.is_external(&symbol.name);
        }
        (self.spec, self.diagnostics)
    }
}

/// Adds the symbol `id` to the choice that encloses `node`. An entry that depends on an earlier
/// entry of the choice is a child of that entry, not a member. `allows_children` is false for a
/// `conf` that checks each entry as a member.
fn join_choice(spec: &mut Spec, node: NodeId, id: SymbolId, allows_children: bool) {
    let Some(choice) = spec.find_enclosing_choice(node) else {
        return;
    };
    let prompts = spec
        .entry(node)
        .properties
        .iter()
        .filter(|property| property.attribute == Attribute::Prompt);
    let conditions = spec.list_dependencies(node).map(|(_, expr, _)| expr);
    let conditions = conditions.chain(prompts.filter_map(|prompt| prompt.condition.as_ref()));
    let is_inside = |name: Name| {
        let last = spec.find_symbol(name).and_then(|symbol| symbol.definitions.last());
        last.is_some_and(|&last| last != node && spec.find_enclosing_choice(last) == Some(choice))
    };
    let is_child = conditions.flat_map(Expr::collect_symbols).any(is_inside) && allows_children;
    if !is_child && spec.symbols[id].choice.is_none() {
        spec.symbols[id].choice = Some(choice);
        spec.choices[choice].members.push(id);
    }
}

/// Gives a choice without a type that of its first member, and propagates it to the untyped
/// members.
fn infer_choice_type(spec: &mut Spec, id: ChoiceId) {
    let choice = &spec.choices[id];
    let entries = || choice.definitions.iter().map(|&node| spec.entry(node));
    let member_types = choice.members.iter().filter_map(|&member| spec.symbols[member].kind);
    let kind = entries().filter_map(Entry::declared_type).chain(member_types).next();
    let is_optional = entries().any(|entry| entry.has_attribute(&Attribute::Optional));
    let choice = &mut spec.choices[id];
    choice.is_tristate = kind == Some(Type::Tristate);
    choice.is_optional = is_optional;
    for &member in &choice.members {
        spec.symbols[member].kind = spec.symbols[member].kind.or(kind);
    }
}
