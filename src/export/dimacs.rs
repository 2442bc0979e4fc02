//! Tseitin-encodes the circuit. Each gate's variable is determined by its inputs, so the solutions,
//! projected on the named variables, are exactly the valid configurations.

use crate::base::{Map, SymbolId};
use crate::kconfig::ast::{Tristate, Type};
use crate::logic::{Bit, Gate};
use crate::model::{Model, Stance};
use std::fmt::Write;

/// Returns `model` in DIMACS format, with named variables for `symbols`. `assumption` is added as a
/// unit clause.
pub(crate) fn format_dimacs(
    model: &mut Model,
    symbols: &[SymbolId],
    prefix: &str,
    assumption: Bit,
) -> String {
    let spec = model.spec;
    let mut named = Vec::new();
    for &id in symbols {
        let name = spec.symbols[id].name;
        let level = model.level(id);
        match spec.symbols[id].kind {
            Some(Type::Bool) => named.push((format!("{prefix}{name}"), level.yes)),
            Some(Type::Tristate) => named.extend([
                (format!("{prefix}{name}"), level.yes),
                (format!("{prefix}{name}_MODULE"), model.is_level(level, Tristate::Mod)),
            ]),
            _ => {}
        }
    }
    let assumptions = model.add_stance_assumptions(&[assumption], Stance::Ordinary);
    let mut encoder = TseitinEncoder {
        model,
        variables: Map::default(),
        variable_count: named.len() as i64,
        pending: Vec::new(),
        clauses: String::new(),
        clause_count: 0,
    };
    for ((_, bit), variable) in named.iter().zip(1..) {
        let literal = encoder.get_literal(*bit);
        encoder.add_clause(&[-variable, literal]);
        encoder.add_clause(&[variable, -literal]);
    }
    for bit in assumptions {
        let literal = encoder.get_literal(bit);
        encoder.add_clause(&[literal]);
    }
    encoder.encode_pending_gates();

    let names = named.iter().zip(1..).map(|((name, _), variable)| format!("c {variable} {name}\n"));
    let variables = Vec::from_iter((1..=named.len()).map(|variable| variable.to_string()));
    let projection = variables.chunks(10).map(|chunk| format!("c ind {} 0\n", chunk.join(" ")));
    let header = format!("p cnf {} {}\n", encoder.variable_count, encoder.clause_count);
    names.chain(projection).chain([header, encoder.clauses]).collect()
}

struct TseitinEncoder<'m, 'a> {
    model: &'m Model<'a>,
    /// The variable of each node.
    variables: Map<usize, i64>,
    variable_count: i64,
    pending: Vec<(Bit, i64)>,
    clauses: String,
    clause_count: usize,
}

impl TseitinEncoder<'_, '_> {
    fn get_literal(&mut self, bit: Bit) -> i64 {
        let variable = *self.variables.entry(bit.node()).or_insert_with(|| {
            self.variable_count += 1;
            self.pending.push((bit, self.variable_count));
            self.variable_count
        });
        if bit.is_negated() { -variable } else { variable }
    }

    fn add_clause(&mut self, clause: &[i64]) {
        for literal in clause {
            let _ = write!(self.clauses, "{literal} ");
        }
        self.clauses += "0\n";
        self.clause_count += 1;
    }

    fn encode_pending_gates(&mut self) {
        while let Some((bit, output)) = self.pending.pop() {
            match self.model.circuit.gate(bit) {
                Gate::False => self.add_clause(&[-output]),
                Gate::Input(..) => {}
                Gate::And(a, b) => {
                    let a = self.get_literal(a);
                    let b = self.get_literal(b);
                    self.add_clause(&[-output, a]);
                    self.add_clause(&[-output, b]);
                    self.add_clause(&[output, -a, -b]);
                }
            }
        }
    }
}
