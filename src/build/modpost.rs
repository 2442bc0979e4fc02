//! Runs Linux's modpost on a few objects.

use super::build_directory::BuildDirectory;
use super::driver::kbuild::run_parallel_make;
use super::elf::ElfObject;
use super::trace::BuildTrace;
use anyhow::{Result, ensure};

/// Links `objects`, and returns what modpost prints about the result as if it were the kernel.
#[tracing::instrument(skip_all)]
pub(crate) fn run_modpost(
    directory: &BuildDirectory,
    trace: &BuildTrace,
    objects: &[&ElfObject],
) -> Result<String> {
    let program = directory.path.join("scripts/mod/modpost");
    if program.symlink_metadata().is_err() {
        let output = run_parallel_make(directory, &["coroner-modpost=1", "prepare0"])?;
        ensure!(output.succeeded, "modpost cannot be built: {}", output.first_error_line());
    }
    let mut linker = trace.create_linker_command(directory);
    linker.args(["-r", "-o", "vmlinux.o"]).args(objects.iter().map(|object| &object.path));
    let output = directory.run_command(&mut linker)?;
    ensure!(output.succeeded, "the object cannot be linked: {}", output.first_error_line());
    Ok(directory.run_command(directory.create_command(program).arg("vmlinux.o"))?.stderr)
}
