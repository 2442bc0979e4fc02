//! The `completions` command.

use crate::cli::output::print;
use crate::cli::{Cli, Exit};
use crate::rules::RULES;
use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Args, Command, CommandFactory};

/// The values of `ARCH` in current Linux. A completion script is generated without a tree.
const LINUX_ARCHITECTURES: &str = "alpha arc arm arm64 csky hexagon i386 loongarch m68k microblaze \
    mips nios2 openrisc parisc parisc64 powerpc riscv s390 sh sparc sparc64 um x86 x86_64 xtensa";

/// Print completions for a shell
#[derive(Args)]
#[command(after_help = "Examples:
  coroner completions bash > ~/.local/share/bash-completion/completions/coroner
  coroner completions fish > ~/.config/fish/completions/coroner.fish")]
pub(crate) struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub(crate) fn run(self) -> Result<Exit> {
        let architectures = PossibleValuesParser::new(LINUX_ARCHITECTURES.split(' '));
        let mut command = Cli::command()
            .mut_arg("arch", |argument| argument.value_parser(architectures))
            .mut_subcommand("check", add_rule_names)
            .mut_subcommand("rules", add_rule_names);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "coroner", &mut script);
        print(&script)?;
        Ok(Exit::Clean)
    }
}

fn add_rule_names(command: Command) -> Command {
    let names = PossibleValuesParser::new(RULES.iter().map(|rule| rule.name));
    command.mut_arg("rule", |argument| argument.value_parser(names))
}
