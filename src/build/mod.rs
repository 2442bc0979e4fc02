//! Configures and builds a tree in a sandbox. This is the only module that runs the tree's code.
//! It does not depend on findings.

mod build_directory;
mod cache;
mod compile_command;
mod compilers;
mod context;
mod diagnostic;
mod driver;
mod elf;
mod external_checker;
mod full_build;
mod installation;
mod log_parser;
mod machine_failure;
mod modpost;
mod preparation_inputs;
mod probe_commands;
mod probes;
#[allow(unsafe_code, reason = "it makes system calls between fork and exec")]
mod process;
mod progress;
mod removal;
#[allow(unsafe_code, reason = "it makes system calls between fork and exec")]
mod sandbox;
mod scheduler;
mod shared_overlay;
mod snapshot;
mod source_overlay;
mod temp_directory;
mod test_command;
mod toolchain;
mod trace;

pub(crate) use build_directory::BuildDirectory;
pub(crate) use cache::BuildCache;
pub(crate) use compile_command::{
    CompileCommand, CompiledObject, PreprocessorOutput, parse_macro_names,
};
pub(crate) use context::{BuildContext, SourceMode};
pub(crate) use diagnostic::{ErrorLine, LocatedMessage, MessageLevel};
pub(crate) use driver::command::HEADER_MARKER;
pub(crate) use driver::{BuildDriver, ConfError, ConfOutput, ConfigTarget};
pub(crate) use elf::ElfObject;
pub(crate) use external_checker::run_checker;
pub(crate) use full_build::{BuildJob, BuildResult, BuildSettings, BuildStep, Builder};
pub(crate) use log_parser::{
    BuildFailure, FailureKind, is_machine_failure, normalize_message, parse_failures,
    parse_missing_tool, reports_missing_file,
};
pub(crate) use machine_failure::has_occurred as has_machine_failed;
pub(crate) use modpost::run_modpost;
pub(crate) use probes::{load_or_evaluate_probes, load_probes};
pub(crate) use process::ExitReason;
pub(crate) use progress::{create_progress_bar, set_quiet};
pub(crate) use scheduler::run_jobs;
pub(crate) use source_overlay::FileOverrides;
pub(crate) use temp_directory::TempDirectory;
pub(crate) use test_command::TestCommand;
pub(crate) use toolchain::Toolchain;
pub(crate) use toolchain::compute_selection_key;
pub(crate) use trace::{BuildTrace, TraceRequest};
