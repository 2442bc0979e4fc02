use crate::base::{ArchitectureId, Name, SymbolId};
use crate::cli::output::stdout;
use crate::cli::{Common, Exit, find_symbol};
use crate::export;
use crate::export::Presence;
use crate::kconfig::{Kconfig, Spec};
use crate::logic::Bit;
use crate::model::Model;
use crate::project::Project;
use crate::report::{print_diagnostics, sanitize_text};
use crate::tree::{Scope, Tree};
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use rayon::prelude::*;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;

/// Print the Kconfig model of one architecture, or presence conditions
#[derive(Args)]
#[command(after_help = "Examples:
  coroner model --format implications --arch arm64 --slice EXT4_FS
  coroner model --format dimacs --pin-probes > x86.cnf
  coroner model --format undertaker --presence > x86.model
  coroner model --format json --presence fs/ext4")]
pub(crate) struct Export {
    #[arg(long, value_enum, default_value = "implications")]
    format: ModelFormat,
    /// Restrict to this option and those that it depends on
    #[arg(long, value_name = "OPTION")]
    slice: Vec<String>,
    /// Give compiler probes the values of this machine's toolchain, in DIMACS
    #[arg(long)]
    pin_probes: bool,
    /// The condition of each file and block under these paths, or of all
    #[arg(long, value_name = "PATH", num_args = 0..)]
    presence: Option<Vec<PathBuf>>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ModelFormat {
    /// `OPTION → condition`, with the lines that it comes from
    Implications,
    /// undertaker's .model
    Undertaker,
    /// Clauses whose solutions are exactly the valid configurations
    Dimacs,
    Json,
}

impl Export {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let is_dimacs = self.format == ModelFormat::Dimacs;
        ensure!(
            !is_dimacs || self.presence.is_none(),
            "DIMACS cannot hold presence conditions; use another --format"
        );
        ensure!(is_dimacs || !self.pin_probes, "--pin-probes needs --format dimacs");
        let (tree, paths) = common.open_tree(self.presence.as_deref().unwrap_or_default())?;
        let (architecture, alias) = common.select_architecture(&tree, None)?;
        let (kconfig, files) = match self.presence {
            None => (Kconfig::load(&tree).into(), Vec::new()),
            Some(_) => {
                let project =
                    Box::leak(Box::new(Project::load(tree.clone(), &common.open_cache())));
                (
                    project.kconfig.clone(),
                    export::collect_presence_conditions(
                        project,
                        &Scope::new(&tree, paths, &[alias.to_string()])?,
                    ),
                )
            }
        };
        let kconfig: &Kconfig = Box::leak(Box::new(kconfig));
        print_diagnostics(&kconfig.diagnostics);
        common.validate_model(kconfig, architecture)?;
        let spec = &kconfig.specs[architecture];
        let options = self.select_symbols(&tree, kconfig, spec)?;
        let text = match self.format {
            ModelFormat::Implications if self.presence.is_some() => {
                files.iter().map(format_presence).collect()
            }
            ModelFormat::Implications => {
                options.par_iter().map(|&id| format_implication(spec, id)).collect()
            }
            ModelFormat::Undertaker => {
                export::format_undertaker_model(spec, &options, &files, tree.dialect.prefix)
            }
            ModelFormat::Dimacs => {
                self.format_dimacs(common, &tree, kconfig, (architecture, alias), &options)?
            }
            ModelFormat::Json => {
                let options: Vec<String> = options
                    .par_iter()
                    .map(|&id| export::symbol_to_json(spec, id).to_string())
                    .collect();
                let files: Vec<String> =
                    files.par_iter().map(|file| file.to_json().to_string()).collect();
                export::escape_json_controls(format!(
                    "{{\"schema\": 1, \"arch\": {}, \"options\": [\n{}\n], \"files\": [\n{}\n]}}\n",
                    json!(alias),
                    options.join(",\n"),
                    files.join(",\n")
                ))
            }
        };
        let mut out = stdout();
        out.write_all(text.as_bytes())?;
        out.flush()?;
        Ok(Exit::Clean)
    }

    fn select_symbols(&self, tree: &Tree, kconfig: &Kconfig, spec: &Spec) -> Result<Vec<SymbolId>> {
        let root = |argument: &String| {
            let option = find_symbol(tree, kconfig, argument)?;
            spec.id(option).with_context(|| {
                format!(
                    "{option} is not defined on {}; choose another with --arch",
                    spec.architecture.name
                )
            })
        };
        let roots = self.slice.iter().map(root).collect::<Result<Vec<_>>>()?;
        let mut options = if roots.is_empty() {
            spec.symbols.indices().collect()
        } else {
            spec.compute_slice(&roots)
        };
        options.sort_by_key(|&id| spec.symbols[id].name);
        Ok(options)
    }

    fn format_dimacs(
        &self,
        common: &Common,
        tree: &Tree,
        kconfig: &Kconfig,
        (architecture, alias): (ArchitectureId, Name),
        options: &[SymbolId],
    ) -> Result<String> {
        let spec = &kconfig.specs[architecture];
        let mut probes = None;
        if self.pin_probes {
            probes = Some(common.evaluate_probes(tree, kconfig, (architecture, alias))?);
        }
        let mut model = Model::new(spec).with_probes(probes.as_ref());
        // The name of the architecture's directory covers all its aliases.
        let is_selected =
            if alias == spec.architecture.name { Bit::TRUE } else { model.is_alias(alias) };
        Ok(export::format_dimacs(&mut model, options, tree.dialect.prefix, is_selected))
    }
}

/// Whitespace separates fields and records, so a path must contain none.
fn encode_path(path: &str) -> String {
    export::percent_encode(path, |character| {
        character.is_whitespace() || character.is_control() || character == '%'
    })
}

fn format_implication(spec: &Spec, id: SymbolId) -> String {
    let implication = spec.implication(id);
    let locations = implication.lines.iter().map(|location| encode_path(&location.to_string()));
    let lines = Vec::from_iter(locations).join(" ");
    sanitize_text(&format!("{} → {}\t# {lines}", implication.symbol, implication.condition)) + "\n"
}

fn format_presence(file: &Presence) -> String {
    let path = encode_path(&file.path);
    let blocks =
        file.blocks.iter().map(|(line, _, condition)| format!("{path}:{line} → {condition}"));
    [format!("{path} → {}", file.condition)]
        .into_iter()
        .chain(blocks)
        .map(|line| sanitize_text(&line) + "\n")
        .collect()
}
