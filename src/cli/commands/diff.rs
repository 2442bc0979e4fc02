use crate::cli::output::{PlainFormat, stdout};
use crate::cli::{Common, Exit};
use crate::query::code_diff::compare_compiled_code;
use crate::report::write_differences;
use crate::tree::Scope;
use anyhow::Result;
use clap::Args;
use std::io::Write;
use std::path::PathBuf;

/// List the files and blocks that only one of two configurations compiles
#[derive(Args)]
#[command(after_help = "Examples:
  coroner diff .config.old .config
  coroner diff slub.config tiny.config mm --format json")]
pub(crate) struct Diff {
    /// What only this one compiles is marked -
    a: PathBuf,
    /// What only this one compiles is marked +
    b: PathBuf,
    /// Restrict to these files and directories
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "human")]
    format: PlainFormat,
}

impl Diff {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let (tree, paths) = common.open_tree(&self.paths)?;
        let scope = Scope::new(&tree, paths, &[])?;
        let project = common.load_project(tree);
        let (a, b) = rayon::join(
            || common.read_user_config(project, &self.a),
            || common.read_user_config(project, &self.b),
        );
        let mut out = stdout();
        write_differences(
            &compare_compiled_code(project, &scope, &[a?, b?]),
            self.format == PlainFormat::Json,
            &mut out,
        )?;
        out.flush()?;
        Ok(Exit::Clean)
    }
}
