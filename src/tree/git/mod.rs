//! Reads git's objects and index. It writes nothing, fetches nothing, and runs no program that
//! the repository's configuration names.

pub(crate) mod commits;
mod environment;
mod index;
mod objects;
pub(crate) mod snapshot;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// The repository that holds a tree. Paths are relative to the tree, which may be a subdirectory.
#[derive(Clone, Copy)]
pub(crate) struct Git<'a>(pub(crate) &'a Path);

impl Git<'_> {
    fn create_command(&self) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(self.0).args(["-c", "core.fsmonitor="]);
        // A partial clone would otherwise fetch each missing object into its git directory.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_LITERAL_PATHSPECS", "1");
        command.env_remove("GIT_GLOB_PATHSPECS").env_remove("GIT_ICASE_PATHSPECS");
        environment::select_repository(&mut command, self.0);
        command
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        capture_output(self.create_command().args(arguments), input)
    }

    fn read_text(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.run(arguments, b"")?.to_str_lossy().trim_end_matches('\n').into())
    }

    /// Returns the tree's path within its repository: empty, or with a final `/`. Fails outside a
    /// repository.
    pub(crate) fn read_path_prefix(&self) -> Result<String> {
        self.read_text(&["rev-parse", "--show-prefix"])
    }

    /// Returns the id of the object that `name` refers to, if there is one.
    pub(crate) fn resolve_object(&self, name: &str) -> Option<String> {
        self.read_text(&["rev-parse", "--quiet", "--verify", "--end-of-options", name]).ok()
    }

    fn hash_empty_tree(&self) -> Result<String> {
        self.read_text(&["hash-object", "-t", "tree", "--stdin"])
    }

    /// Returns `HEAD`, or the empty tree before the first commit.
    pub(crate) fn resolve_head(&self) -> Result<String> {
        match self.resolve_object("HEAD^{commit}") {
            Some(id) => Ok(id),
            None => self.read_path_prefix().and_then(|_| self.hash_empty_tree()),
        }
    }
}

fn capture_output(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run git; install it")?;
    let output = std::thread::scope(|threads| {
        if let Some(mut stdin) = child.stdin.take() {
            threads.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    })?;
    ensure!(output.status.success(), "git: {}", output.stderr.to_str_lossy().trim());
    Ok(output.stdout)
}

/// Runs both closures at once. They wait for git, so they must not occupy rayon's workers.
fn run_concurrently<A: Send, B>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> (A, B) {
    std::thread::scope(|threads| {
        let thread = threads.spawn(first);
        let second_result = second();
        (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second_result)
    })
}

/// Splits the output of a command that was given `-z`.
fn split_records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_str("\0").filter(|record| !record.is_empty())
}
