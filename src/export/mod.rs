//! Exports the model in the formats of other tools. `docs/research.md` describes each.

mod dimacs;
mod escape;
mod undertaker;

pub(crate) use dimacs::format_dimacs;
pub(crate) use escape::{escape_json_controls, percent_encode};
pub(crate) use undertaker::format_undertaker_model;

use crate::base::{Location, Name, NodeId, ParallelIndices, SymbolId, path};
use crate::kconfig::Spec;
use crate::kconfig::ast::{Attribute, Expr};
use crate::project::{Project, format_condition};
use crate::tree::Scope;
use rayon::prelude::*;
use serde_json::{Value, json};

/// The presence conditions of a file and of its preprocessor branches.
pub(crate) struct Presence {
    pub(crate) path: Name,
    pub(crate) condition: Expr,
    /// The first line, the last line and the condition within the file of each branch.
    pub(crate) blocks: Vec<(u32, u32, Expr)>,
}

/// Returns the presence conditions of the source files in `scope`, except host programs.
#[tracing::instrument(skip_all)]
pub(crate) fn collect_presence_conditions(project: &Project, scope: &Scope) -> Vec<Presence> {
    let describe_file = |file| {
        let mut architectures = project.list_architectures(file);
        architectures.retain(|&id| scope.has_architecture(id));
        let path = project.path(file);
        if !path::is_c_source(&path)
            || !scope.has_path(&path)
            || project.is_host_program(file)
            || architectures.is_empty()
        {
            return None;
        }
        let to_expr = |condition: &_| format_condition(&project.kconfig, condition, &architectures);
        let blocks = project
            .arms(file)
            .branches
            .iter()
            .map(|branch| (branch.line, branch.end_line, to_expr(&branch.presence_condition)))
            .collect();
        Some(Presence { path, condition: to_expr(&project.presence(file)), blocks })
    };
    project.scans.par_indices().filter_map(describe_file).collect()
}

impl Presence {
    pub(crate) fn to_json(&self) -> Value {
        let mut blocks = Vec::new();
        for (line, end_line, condition) in &self.blocks {
            let condition = condition.to_string();
            blocks.push(json!({ "line": line, "end_line": end_line, "condition": condition }));
        }
        json!({ "path": self.path, "condition": self.condition.to_string(), "blocks": blocks })
    }
}

/// Returns the type, the implication condition and the definitions of the symbol `id`.
pub(crate) fn symbol_to_json(spec: &Spec, id: SymbolId) -> Value {
    let symbol = &spec.symbols[id];
    let implication = spec.implication(id);
    let choice_location = symbol
        .choice
        .map(|choice| spec.entry(spec.choices[choice].definitions[0]).location.to_string());
    let definitions: Vec<Value> =
        symbol.definitions.iter().map(|&node| definition_to_json(spec, node)).collect();
    json!({
        "name": symbol.name,
        "type": symbol.kind.map(|kind| kind.keyword()),
        "choice": choice_location,
        "implication": implication.condition.to_string(),
        "implication_lines": Vec::from_iter(implication.lines.iter().map(Location::to_string)),
        "definitions": definitions,
    })
}

fn definition_to_json(spec: &Spec, node: NodeId) -> Value {
    let entry = spec.entry(node);
    let mut properties = Vec::new();
    for property in &entry.properties {
        let (kind, value) = match &property.attribute {
            Attribute::Prompt => ("prompt", None),
            Attribute::Default(value) => ("default", Some(value.to_string())),
            Attribute::Select(target) => ("select", Some(target.to_string())),
            Attribute::Imply(target) => ("imply", Some(target.to_string())),
            Attribute::Range(low, high) => ("range", Some(format!("{low} {high}"))),
            _ => continue,
        };
        let condition = property.condition.as_ref().map(Expr::to_string);
        properties
            .push(json!({ "kind": kind, "value": value, "if": condition, "line": property.line }));
    }
    json!({
        "path": entry.location.path,
        "line": entry.location.line,
        "depends_on": spec.build_dependency_expr(node).to_string(),
        "properties": properties,
    })
}
