//! The `man` command.

use crate::cli::output::print;
use crate::cli::{Cli, Exit};
use crate::rules::RULES;
use anyhow::{Context, Result};
use clap::{Args, CommandFactory};
use clap_mangen::roff::{Roff, bold, roman};
use std::path::{Path, PathBuf};

const EXIT_STATUSES: [(&str, &str); 5] = [
    ("0", "Everything in scope was checked and nothing was found, or the command succeeded."),
    ("1", "A confirmed finding or a syntax error, or the answer is no."),
    ("2", "coroner could not run, or could not interpret the request."),
    ("3", "Only unconfirmed findings, or input in scope was skipped."),
    ("130", "Interrupted."),
];

const ENVIRONMENT: [(&str, &str); 5] = [
    ("ARCH", "The architecture to build first, and the one of config and model."),
    ("CROSS_COMPILE, LLVM, LLVM_IAS, MAKEFLAGS", "Select the toolchain, as they do for make."),
    ("TMPDIR", "The directory for builds."),
    ("NO_COLOR", "Disables colors, unless --color always is given."),
    ("XDG_CACHE_HOME, XDG_CONFIG_HOME, XDG_STATE_HOME", "The base directories of the files below."),
];

const FILES: [(&str, &str); 4] = [
    ("coroner.toml", "The settings of a tree, at its root."),
    ("~/.config/coroner/coroner.toml", "The user's settings."),
    ("~/.cache/coroner/", "Analysis results. Deleting them loses nothing."),
    ("~/.local/state/coroner/", "The configuration of each confirmed build failure."),
];

/// Print the manual page, or write one for each command
#[derive(Args)]
#[command(after_help = "Examples:
  coroner man | man -l -
  coroner man -o ~/.local/share/man/man1")]
pub(crate) struct Man {
    /// Output directory for all pages
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Man {
    pub(crate) fn run(self) -> Result<Exit> {
        match self.output {
            Some(directory) => write_pages(&directory)
                .with_context(|| format!("cannot write to {}", directory.display()))?,
            None => print(&render_main_page()?)?,
        }
        Ok(Exit::Clean)
    }
}

fn write_pages(directory: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(directory)?;
    clap_mangen::generate_to(Cli::command(), directory)?;
    std::fs::write(directory.join("coroner.1"), render_main_page()?)
}

fn render_main_page() -> std::io::Result<Vec<u8>> {
    let mut page = Vec::new();
    clap_mangen::Man::new(Cli::command()).render(&mut page)?;
    let rules: Vec<(&str, &str)> =
        RULES.iter().map(|rule| (rule.name, super::rules::get_summary(rule))).collect();
    let mut roff = Roff::new();
    add_section(&mut roff, "RULES", &rules);
    add_section(&mut roff, "EXIT STATUS", &EXIT_STATUSES);
    add_section(&mut roff, "ENVIRONMENT", &ENVIRONMENT);
    add_section(&mut roff, "FILES", &FILES);
    roff.to_writer(&mut page)?;
    Ok(page)
}

fn add_section(roff: &mut Roff, heading: &str, entries: &[(&str, &str)]) {
    roff.control("SH", [heading]);
    for (term, description) in entries {
        roff.control("TP", []).text([bold(*term)]).text([roman(*description)]);
    }
}
