//! A requirement on a configuration: that a symbol has a value, or that a line is compiled.

use crate::base::{
    ArchitectureId, Atom, Condition, FileId, FreeVariable, Location, Name, SymbolId, format_list,
    strip_module_suffix,
};
use crate::kconfig::ast::Type;
use crate::kconfig::dotconfig::{format_value, parse_value};
use crate::kconfig::{Kconfig, Spec};
use crate::logic::Bit;
use crate::model::{Configuration, Model, Stance};
use crate::project::Project;
use crate::sample::coverage_targets::encode_compiled;
use anyhow::{Result, bail};

/// The number of translation units that are considered for a requested header. It is high because
/// the input configuration may already build one of them.
const MAX_HEADER_INCLUDERS: usize = 256;

#[derive(Clone)]
pub(crate) struct ConfigRequest {
    /// The request in command-line syntax.
    pub(crate) label: String,
    pub(super) requirement: Requirement,
}

#[derive(Clone)]
pub(super) enum Requirement {
    /// The value is in `.config` syntax.
    Value(SymbolId, String),
    Compiled(Condition),
}

/// Whether a configuration satisfies a request.
pub(crate) enum Fulfillment {
    Met,
    /// The request also depends on something that no symbol controls, which the text names.
    Conditional(String),
    /// The text is the reason.
    Unmet(String),
}

impl ConfigRequest {
    /// Requests that symbol `id` has the value `input`, which may be quoted.
    pub(crate) fn from_value(spec: &Spec, id: SymbolId, input: &str) -> Result<ConfigRequest> {
        let name = spec.symbols[id].name;
        let value = normalize_value(name, spec.symbols[id].kind.unwrap_or(Type::Bool), input)?;
        Ok(ConfigRequest {
            label: format!("{name}={value}"),
            requirement: Requirement::Value(id, value),
        })
    }

    /// Requests `value` for a symbol that only other architectures define, and that is therefore `n`.
    pub(crate) fn from_absent_symbol(kconfig: &Kconfig, name: Name, value: &str) -> ConfigRequest {
        let location = kconfig.definitions()[&name].location;
        ConfigRequest {
            label: format!("{name}={value} (only other architectures read {location})"),
            requirement: Requirement::Compiled(Condition::constant(value == "n")),
        }
    }

    /// Requests that `file` is compiled, including `line` if one is given.
    pub(crate) fn from_line(
        project: &Project,
        architecture: ArchitectureId,
        file: FileId,
        line: Option<u32>,
    ) -> ConfigRequest {
        let path = project.path(file);
        let (label, line_condition) = match line {
            Some(line) => (format!("{path}:{line}"), project.arms(file).get_line_condition(line)),
            None => (path.to_string(), Condition::TRUE),
        };
        let condition = compute_file_condition(project, architecture, file).and(&line_condition);
        ConfigRequest { label, requirement: Requirement::Compiled(condition) }
    }

    /// The symbol whose value is requested.
    pub(crate) fn symbol(&self) -> Option<SymbolId> {
        match self.requirement {
            Requirement::Value(id, _) => Some(id),
            Requirement::Compiled(_) => None,
        }
    }

    /// Returns whether this requests code whose presence condition contains `symbol`.
    pub(crate) fn depends_on(&self, symbol: Name) -> bool {
        let Requirement::Compiled(condition) = &self.requirement else { return false };
        let is_symbol = |name: &Name| *name == symbol || strip_module_suffix(name) == Some(symbol);
        condition.collect_symbols().iter().any(is_symbol)
    }

    /// Encodes that the request is satisfied, with the free variables as inputs of `model`.
    pub(crate) fn build_may_bit(&self, model: &mut Model) -> Bit {
        match &self.requirement {
            Requirement::Value(id, value) => model.has_value(*id, value).unwrap_or(Bit::FALSE),
            Requirement::Compiled(condition) => {
                model.start_next_unit();
                model.bit(condition)
            }
        }
    }

    /// Encodes that the request is satisfied for all values of the free variables, such as macros
    /// that are not symbols.
    fn build_must_bit(&self, model: &mut Model) -> Bit {
        match &self.requirement {
            Requirement::Value(..) => self.build_may_bit(model),
            Requirement::Compiled(condition) => {
                encode_compiled(model, condition, &Condition::TRUE, true)
            }
        }
    }

    /// Returns the strongest goal for this request that is satisfiable together with `other_goals`.
    pub(crate) fn choose_goal(&self, model: &mut Model, other_goals: &[Bit]) -> Option<Bit> {
        let mut goals = other_goals.to_vec();
        [self.build_must_bit(model), self.build_may_bit(model)]
            .into_iter()
            .find(|&goal| model.add_if_possible(&mut goals, goal))
    }

    /// Returns one goal for each of `requests`, in order. A goal relies on no free variable if the
    /// other goals allow that.
    pub(crate) fn build_goals(requests: &[ConfigRequest], model: &mut Model) -> Vec<Bit> {
        let mut goals: Vec<Bit> =
            requests.iter().map(|request| request.build_may_bit(model)).collect();
        for (index, request) in requests.iter().enumerate() {
            let must_bit = request.build_must_bit(model);
            if must_bit != goals[index] && model.add_if_possible(&mut goals, must_bit) {
                goals.swap_remove(index);
            }
        }
        goals
    }

    /// Evaluates the request in the complete `configuration`.
    pub(crate) fn verify(&self, configuration: &mut Configuration) -> Fulfillment {
        let model = &mut configuration.model;
        let must_bit = self.build_must_bit(model);
        if !model.is_possible(&[!must_bit], Stance::Ordinary) {
            return Fulfillment::Met;
        }
        if let Requirement::Value(id, value) = &self.requirement {
            let reason = if model.spec.symbols[*id].is_unknown {
                "it is in a dependency loop, or is defined in a file that was not read".into()
            } else {
                configuration.explain_rejection(*id, value)
            };
            return Fulfillment::Unmet(reason);
        }
        let may_bit = self.build_may_bit(model);
        let Some(witness) = model.find_witness(&[may_bit]) else {
            return Fulfillment::Unmet("the resulting configuration does not compile it".into());
        };
        let macros = model.build_fragment(&witness).macros;
        if macros.is_empty() {
            return Fulfillment::Conditional(
                "a build condition holds that coroner cannot evaluate".into(),
            );
        }
        Fulfillment::Conditional(format!("{}, which no option controls", describe_macros(&macros)))
    }
}

/// Converts `input` to the `.config` syntax of the symbol `name` of type `kind`.
fn normalize_value(name: Name, kind: Type, input: &str) -> Result<String> {
    let letters = if kind == Type::Bool { &["y", "n"][..] } else { &["y", "m", "n"] };
    match kind {
        Type::String if input.contains(['\n', '\r']) => {
            bail!("the value of {name} cannot contain a line break")
        }
        Type::String => {
            Ok(format_value(parse_value(input, kind).map_or(input, |text| text.as_str()), kind))
        }
        Type::Int | Type::Hex if parse_value(input, kind).is_some() => Ok(input.into()),
        Type::Int => {
            bail!(
                "invalid value '{input}' for the int {name}; expected a decimal number such as 16"
            )
        }
        Type::Hex => {
            bail!("invalid value '{input}' for the hex {name}; expected a number such as 0x10")
        }
        _ if letters.contains(&input) => Ok(input.into()),
        _ => {
            let lowercase = input.to_lowercase();
            let is_off = lowercase.starts_with(['n', 'f', '0', 'd']) || lowercase == "off";
            let suggestion = letters
                .iter()
                .find(|letter| lowercase.starts_with(**letter))
                .unwrap_or(if is_off { &"n" } else { &"y" });
            bail!(
                "invalid value '{input}' for the {} {name}, which takes {}; did you mean {suggestion}?",
                kind.keyword(),
                letters.join(", ")
            )
        }
    }
}

/// Unlike [`Project::presence`], this requires that a built translation unit includes a header.
fn compute_file_condition(
    project: &Project,
    architecture: ArchitectureId,
    file: FileId,
) -> Condition {
    let presence = project.presence(file);
    let compile_condition =
        project.compute_compile_condition_with_limit(file, architecture, MAX_HEADER_INCLUDERS);
    if !compile_condition.is_false() {
        return presence.and(&compile_condition);
    }
    // No translation unit is known to include `file`.
    let path = project.path(file);
    let unknown = FreeVariable { valid_from: Location { path, line: 0 }, name: path };
    presence.and(&Atom::Opaque(unknown).into())
}

/// Formats the macros of a `ConfigFragment`, as in "DEBUG is defined and NDEBUG is not defined".
pub(super) fn describe_macros(macros: &[(Name, Option<i128>)]) -> String {
    format_list(macros.iter().map(|(name, value)| {
        format!("{name} is {}defined", if value.is_some() { "" } else { "not " })
    }))
}
