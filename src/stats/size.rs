//! Measures the size of the Kconfig model.

use crate::base::{Map, Set, deduplicate};
use crate::kconfig::Kconfig;
use crate::kconfig::ast::{Attribute, EntryKind, Expr, Term, Tristate};
use crate::tree::Scope;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;

/// A symbol or a line that several architectures read counts once.
#[derive(Default, Serialize)]
pub(crate) struct ModelSize {
    pub(crate) architectures: usize,
    #[serde(rename = "options")]
    pub(crate) symbols: usize,
    #[serde(rename = "options_by_type")]
    pub(crate) symbols_by_type: BTreeMap<&'static str, usize>,
    pub(crate) dependencies: usize,
    pub(crate) selects: usize,
    pub(crate) implies: usize,
    pub(crate) choices: usize,
    /// The number of symbols whose implication condition is not always true.
    pub(crate) implications: usize,
    #[serde(rename = "mean_options_implied")]
    pub(crate) mean_symbols_implied: f64,
}

impl ModelSize {
    pub(crate) fn from_kconfig(kconfig: &Kconfig, scope: &Scope) -> ModelSize {
        let mut specs = Vec::from_iter(
            kconfig
                .specs
                .indices()
                .filter(|&id| scope.has_architecture(id))
                .map(|id| &kconfig.specs[id]),
        );
        specs.sort_by_key(|spec| spec.architecture.name != "x86");
        let mut size = ModelSize { architectures: specs.len(), ..ModelSize::default() };
        let mut symbols = Map::default();
        let mut entries = Set::default();
        for spec in specs {
            for (id, symbol) in spec.symbols.iter_enumerated() {
                symbols.entry(symbol.name).or_insert((spec, id));
            }
            for node in spec.nodes.iter() {
                let entry = &node.entry;
                if !entries.insert((entry.location, entry.name)) {
                    continue;
                }
                let count = |predicate: fn(&Attribute) -> bool| {
                    entry.properties.iter().filter(|line| predicate(&line.attribute)).count()
                };
                size.dependencies += count(|attribute| matches!(attribute, Attribute::Depends(_)));
                size.selects += count(|attribute| matches!(attribute, Attribute::Select(_)));
                size.implies += count(|attribute| matches!(attribute, Attribute::Imply(_)));
                size.choices += usize::from(entry.kind == EntryKind::Choice);
            }
        }
        for (spec, id) in symbols.values() {
            let type_name = spec.symbols[*id].kind.map_or("untyped", |kind| kind.keyword());
            *size.symbols_by_type.entry(type_name).or_default() += 1;
        }
        let conditions = symbols.par_iter().map(|(_, (spec, id))| spec.implication(*id).condition);
        let implied_counts: Vec<usize> = conditions
            .filter(|condition| *condition != Expr::Term(Term::Level(Tristate::Yes)))
            .map(|condition| deduplicate(condition.collect_symbols()).len())
            .collect();
        let mean = implied_counts.iter().sum::<usize>() as f64 / implied_counts.len().max(1) as f64;
        ModelSize {
            symbols: symbols.len(),
            implications: implied_counts.len(),
            mean_symbols_implied: (100.0 * mean).round() / 100.0,
            ..size
        }
    }
}
