//! Writes undertaker's `.model` format, which is purely Boolean. The model over-approximates the
//! valid configurations: an expression that the format cannot represent becomes a free variable.

use super::Presence;
use crate::base::{Map, Name, Relation, SymbolId};
use crate::kconfig::Spec;
use crate::kconfig::ast::{Attribute, Expr, Term, Tristate, Type};
use crate::kconfig::implication::{build_conjunction, build_disjunction};
use crate::kconfig::undertaker::format_file_symbol;
use crate::logic::Bit;
use crate::model::Model;
use itertools::Itertools;

struct UndertakerWriter<'a> {
    spec: &'a Spec,
    prefix: &'a str,
    free_variables: Map<String, usize>,
}

fn create_constant(value: bool) -> Expr {
    Expr::Term(Term::Level(if value { Tristate::Yes } else { Tristate::No }))
}

fn negate(expr: Expr) -> Expr {
    match expr {
        Expr::Term(Term::Level(level)) => create_constant(level == Tristate::No),
        Expr::Not(inner) => *inner,
        other => Expr::Not(Box::new(other)),
    }
}

/// Returns the `.model` text for `symbols` and `files`. `prefix` precedes each symbol's name.
pub(crate) fn format_undertaker_model(
    spec: &Spec,
    symbols: &[SymbolId],
    files: &[Presence],
    prefix: &str,
) -> String {
    let mut writer = UndertakerWriter { spec, prefix, free_variables: Map::default() };
    let mut model = Model::new(spec);
    let mut lines = String::new();
    let mut always_on = String::new();
    let mut always_off = String::new();
    let mut add_line = |name: String, condition: Expr| match condition {
        Expr::Term(Term::Level(Tristate::Yes)) => lines += &format!("{name}\n"),
        Expr::Term(Term::Level(_)) => lines += &format!("{name} \"0\"\n"),
        _ => lines += &format!("{name} \"{condition}\"\n"),
    };
    for &id in symbols {
        let symbol = &spec.symbols[id];
        let level = model.level(id);
        let implied = build_conjunction([
            writer.translate_at_least(&spec.implication(id).condition, Tristate::Mod),
            writer.translate_selects(id),
        ]);
        let name = format!("{prefix}{}", symbol.name);
        if level.yes == Bit::TRUE {
            always_on += &format!(" \"{name}\"");
        }
        if model.is_enabled(id) == Bit::FALSE {
            always_off += &format!(" \"{name}\"");
        }
        if symbol.kind != Some(Type::Tristate) {
            add_line(name, implied);
            continue;
        }
        let modules = spec
            .modules
            .map_or(create_constant(false), |id| writer.format_variable(spec.symbols[id].name, ""));
        add_line(
            name.clone(),
            build_conjunction([
                negate(writer.format_variable(symbol.name, "_MODULE")),
                implied.clone(),
            ]),
        );
        add_line(
            name + "_MODULE",
            build_conjunction([negate(writer.format_variable(symbol.name, "")), modules, implied]),
        );
    }
    // Several paths can map to one symbol, which must be defined once.
    let by_symbol = files.iter().into_group_map_by(|file| format_file_symbol(&file.path));
    for (symbol, files) in by_symbol.into_iter().sorted_by_key(|(_, files)| files[0].path) {
        let conditions =
            files.iter().map(|file| writer.translate_at_least(&file.condition, Tristate::Mod));
        add_line(symbol.to_string(), build_disjunction(conditions));
    }
    let mut text = format!("I: Items-Count: {}\n", symbols.len());
    text += "I: Format: <variable> [presence condition]\nUNDERTAKER_SET SCHEMA_VERSION 1.1\n";
    for (state, names) in [("ON", always_on), ("OFF", always_off)] {
        if !names.is_empty() {
            text += &format!("UNDERTAKER_SET ALWAYS_{state}{names}\n");
        }
    }
    text + lines.as_str()
}

impl UndertakerWriter<'_> {
    fn format_variable(&self, name: Name, suffix: &str) -> Expr {
        Expr::Term(Term::Word(format!("{}{name}{suffix}", self.prefix).into()))
    }

    fn get_free_variable(&mut self, expression: String) -> Expr {
        let count = self.free_variables.len();
        Expr::Term(Term::Word(
            format!("__FREE__{}", self.free_variables.entry(expression).or_insert(count)).into(),
        ))
    }

    /// Returns the constraints that the `select` lines of the symbol `id` impose when they apply.
    fn translate_selects(&mut self, id: SymbolId) -> Expr {
        let spec = self.spec;
        let mut constraints = Vec::new();
        for (node, line) in spec.list_properties(&spec.symbols[id].definitions) {
            let Attribute::Select(target) = line.attribute else { continue };
            let is_selectable = |symbol: &crate::kconfig::Symbol| {
                symbol.choice.is_none() && symbol.kind.is_some_and(|kind| !kind.is_scalar())
            };
            if target.as_symbol().and_then(|name| spec.find_symbol(name)).is_some_and(is_selectable)
            {
                let applies = self.translate_at_least(
                    &build_conjunction(
                        [spec.build_dependency_expr(node)]
                            .into_iter()
                            .chain(line.condition.clone()),
                    ),
                    Tristate::Mod,
                );
                constraints.push(build_disjunction([
                    negate(applies),
                    self.translate_at_least(&Expr::Term(target), Tristate::Mod),
                ]));
            }
        }
        build_conjunction(constraints)
    }

    /// Returns a Boolean expression for `expr >= level`.
    fn translate_at_least(&mut self, expr: &Expr, level: Tristate) -> Expr {
        let is_level = |term: &Term| match term {
            Term::Word(name) => self
                .spec
                .find_symbol(*name)
                .is_some_and(|symbol| symbol.kind.is_some_and(|kind| !kind.is_scalar())),
            other => matches!(other, Term::Level(_)),
        };
        match expr {
            Expr::And(parts) => {
                build_conjunction(parts.iter().map(|part| self.translate_at_least(part, level)))
            }
            Expr::Or(parts) => {
                build_disjunction(parts.iter().map(|part| self.translate_at_least(part, level)))
            }
            Expr::Not(inner) => negate(self.translate_at_least(
                inner,
                if level == Tristate::Yes { Tristate::Mod } else { Tristate::Yes },
            )),
            Expr::Term(Term::Level(value)) => create_constant(*value >= level),
            // An undefined symbol is kept, since undertaker recognizes symbolic defects by it.
            Expr::Term(Term::Word(name)) if name.bytes().all(crate::base::is_word_byte) => {
                let may_be_module = level == Tristate::Mod
                    && self
                        .spec
                        .find_symbol(*name)
                        .is_some_and(|symbol| symbol.kind == Some(Type::Tristate));
                let mut variables = vec![self.format_variable(*name, "")];
                if may_be_module {
                    variables.push(self.format_variable(*name, "_MODULE"));
                }
                build_disjunction(variables)
            }
            Expr::Compare(left, relation, right) if is_level(left) && is_level(right) => {
                self.translate_comparison(*left, *relation, *right)
            }
            other => self.get_free_variable(other.to_string()),
        }
    }

    fn translate_comparison(&mut self, left: Term, relation: Relation, right: Term) -> Expr {
        let mut has_level = |term: Term, level: Tristate| {
            let on = self.translate_at_least(&Expr::Term(term), Tristate::Mod);
            let yes = self.translate_at_least(&Expr::Term(term), Tristate::Yes);
            match level {
                Tristate::No => negate(on),
                Tristate::Mod => build_conjunction([on, negate(yes)]),
                Tristate::Yes => yes,
            }
        };
        let pairs = Tristate::ALL.into_iter().flat_map(|a| Tristate::ALL.map(|b| (a, b)));
        build_disjunction(
            pairs
                .filter(|(a, b)| relation.is_satisfied_by(a.cmp(b)))
                .map(|(a, b)| build_conjunction([has_level(left, a), has_level(right, b)])),
        )
    }
}
