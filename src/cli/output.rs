//! Standard output, colors and the log on stderr.

use super::Common;
use anyhow::Result;
use codespan_reporting::term::termcolor::{BufferedStandardStream, ColorChoice};
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracing_subscriber::fmt::format::FmtSpan;

static IS_COLORED: AtomicBool = AtomicBool::new(false);

/// Applies `--color`, `-v` and `-q` to the process.
pub(crate) fn initialize(common: &Common) {
    let is_colored = match common.color {
        clap::ColorChoice::Always => true,
        clap::ColorChoice::Never => false,
        clap::ColorChoice::Auto => {
            std::io::stdout().is_terminal()
                && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
                && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        }
    };
    IS_COLORED.store(is_colored, Relaxed);
    if common.quiet || common.verbose {
        crate::build::set_quiet();
    }
    if common.verbose {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_timer(tracing_subscriber::fmt::time::uptime())
            .with_span_events(FmtSpan::CLOSE)
            .with_level(false)
            .log_internal_errors(false)
            .init();
    }
}

pub(crate) fn is_colored() -> bool {
    IS_COLORED.load(Relaxed)
}

pub(crate) fn stdout() -> BufferedStandardStream {
    let choice = if is_colored() { ColorChoice::Always } else { ColorChoice::Never };
    BufferedStandardStream::stdout(choice)
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum PlainFormat {
    Human,
    Json,
}

pub(crate) fn print_json(value: &serde_json::Value) -> Result<()> {
    print(crate::export::escape_json_controls(format!("{value:#}\n")).as_bytes())
}

pub(crate) fn print_lines(lines: &[String]) -> Result<()> {
    print(
        String::from_iter(lines.iter().map(|line| crate::report::sanitize_text(line) + "\n"))
            .as_bytes(),
    )
}

pub(crate) fn print(text: &[u8]) -> Result<()> {
    let mut out = stdout();
    out.write_all(text)?;
    Ok(out.flush()?)
}
