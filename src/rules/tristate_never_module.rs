use crate::base::{Atom, Name, SymbolId};
use crate::check::{ArchitectureContext, Pass, Rule};
use crate::finding::{Candidate, Claim, ConfCheck, RuleMetadata, Severity};
use crate::kconfig::ast::{Attribute, Tristate, Type};
use crate::logic::Bit;
use crate::model::{Model, Note};

/// The number of `select` lines that a finding cites.
const MAX_NOTE_COUNT: usize = 3;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_tristate_never_module),
    metadata: RuleMetadata {
        name: "tristate-never-module",
        severity: Severity::Warning,
        is_for_changes: true,
        manual: "\
A tristate with a prompt that can be `y` but never `m`, on any architecture.

Its code is never built as a module, so nothing tests that it works as one.

    config BOARD
        bool \"Board\"
        select LAMP
    config LAMP
        tristate \"Lamp\"
        depends on BOARD    # which forces it to y

Make it a bool, or replace the `select` with a default.

The check has `conf` read a configuration that enables modules and requests `m`.",
        ..RuleMetadata::DEFAULT
    },
};

/// Returns a bit that is true where modules and the symbol `name` are enabled.
fn encode_enabled_with_modules(model: &mut Model, name: Name) -> Option<Bit> {
    let has_modules = model.level(model.spec.modules?).on;
    let is_enabled = model.level(model.spec.id(name)?).on;
    Some(model.circuit.and(has_modules, is_enabled))
}

fn check_tristate_never_module(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    if spec.modules.is_none() {
        return;
    }
    for (id, symbol) in context.symbols() {
        if symbol.kind != Some(Type::Tristate) || !spec.has_attribute(id, &Attribute::Prompt) {
            continue;
        }
        let encode_module = |model: &mut Model| {
            let value = model.level(id);
            model.is_level(value, Tristate::Mod)
        };
        let location = spec.get_symbol_location(id);
        if context.may_be_unsatisfiable_everywhere(RULE.name, location, encode_module)
            && let Some(is_enabled) = encode_enabled_with_modules(context.model, symbol.name)
            && context.is_satisfiable(is_enabled)
        {
            let candidate = create_candidate(context, id, is_enabled);
            context.report(candidate);
        }
    }
}

fn create_candidate(context: &mut ArchitectureContext, id: SymbolId, is_enabled: Bit) -> Candidate {
    let spec = context.model.spec;
    let name = spec.symbols[id].name;
    let observation = "conf does not set it to m although modules are enabled";
    let conf_check = ConfCheck::from_unsatisfiable_marker(
        format!("{name} = m"),
        Atom::Mod(name).into(),
        observation,
    )
    .with_assumption(move |model| encode_enabled_with_modules(model, name));
    let mut candidate =
        Candidate::new(&RULE, spec.get_symbol_location(id), Claim::Conf(conf_check));
    candidate.symbols = vec![name];
    candidate.message = format!("{name} is a tristate, but can never be m");
    candidate.label = "never a module".into();
    for &select in spec.symbols[id].selects.iter().filter(|select| !select.is_imply) {
        let forces_yes = context.model.translate_select(select).yes;
        let applies = context.model.circuit.and(is_enabled, forces_yes);
        if candidate.notes.len() < MAX_NOTE_COUNT && context.is_satisfiable(applies) {
            let selector = spec.symbols[select.source].name;
            candidate.notes.push(Note {
                location: Some(spec.get_select_property(select).0),
                text: format!("{selector} forces it to y"),
                symbols: vec![selector, name],
            });
        }
    }
    candidate.help = Some(format!("make {name} a bool, or relax what forces it to y"));
    candidate
}
