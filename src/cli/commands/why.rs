use crate::cli::args::paths;
use crate::cli::output::stdout;
use crate::cli::{Common, Exit, find_symbol};
use crate::project::Project;
use crate::query::{explain_line, explain_symbol};
use crate::report::{print_diagnostics, write_sections};
use crate::tree::Scope;
use anyhow::Result;
use clap::Args;
use std::io::Write;
use std::path::PathBuf;

/// Explain when a file or line is compiled, or what an option does
#[derive(Args)]
#[command(after_help = "Examples:
  coroner why fs/ext4/acl.c
  coroner why fs/f2fs/compress.c:100 --config .config
  coroner why EXT4_FS")]
pub(crate) struct Why {
    #[arg(value_name = "FILE[:LINE]|OPTION")]
    subject: String,
    /// Explain it for this configuration
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Why {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let is_path = self.subject.contains(['.', '/', ':']);
        let (path, line) = paths::split_line(&self.subject)?;
        let (tree, paths) = common.open_tree(&Vec::from_iter(is_path.then_some(path)))?;
        let scope = Scope::new(&tree, Vec::new(), &common.arch)?;
        let project = &*Box::leak(Box::new(Project::load(tree, &common.open_cache())));
        print_diagnostics(&project.collect_diagnostics());
        if self.config.is_none() {
            for architecture in
                project.kconfig.specs.indices().filter(|&index| scope.has_architecture(index))
            {
                common.validate_model(&project.kconfig, architecture)?;
            }
        }
        let given =
            self.config.as_ref().map(|file| common.read_user_config(project, file)).transpose()?;
        let (sections, is_affirmative) = match paths.first() {
            Some(path) => explain_line(
                project,
                &scope,
                paths::find_source(&project.tree, path, line)?,
                line,
                given.as_ref(),
            ),
            None => {
                let name = find_symbol(&project.tree, &project.kconfig, &self.subject)?;
                (explain_symbol(project, &scope, name, given.as_ref()), true)
            }
        };
        let mut out = stdout();
        write_sections(&self.subject, &sections, &mut out)?;
        out.flush()?;
        Ok(if is_affirmative { Exit::Clean } else { Exit::Defect })
    }
}
