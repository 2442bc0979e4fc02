//! Starts child processes. They never outlive coroner, and temporary directories do not outlive Ctrl-C.

use super::log_parser;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, mpsc};
use std::time::Duration;

/// The number of bytes that are kept of each output stream.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// The number of bytes of a log that a campaign keeps.
pub(crate) const MAX_LOG_BYTES: usize = 1 << 20;

/// The processes to kill and the directories to remove on Ctrl-C.
pub(crate) struct CleanupRegistry {
    process_groups: Vec<i32>,
    pub(crate) directories: Vec<PathBuf>,
}

static REGISTRY: Mutex<CleanupRegistry> =
    Mutex::new(CleanupRegistry { process_groups: Vec::new(), directories: Vec::new() });

pub(crate) fn lock_registry() -> MutexGuard<'static, CleanupRegistry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct ProcessOutput {
    pub(crate) succeeded: bool,
    /// Whether the command failed for a reason such as a full disk.
    pub(crate) is_machine_failure: bool,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl ProcessOutput {
    /// Returns the first line of `stderr` that reports an error, or else its first nonempty line.
    pub(crate) fn first_error_line(&self) -> String {
        const ERROR_KEYWORDS: [&str; 4] = ["error", "not found", "No such file", "denied"];
        let lines = self.stderr.lines().map(|line| line.trim_matches(['*', ' ']));
        let mut lines = lines.filter(|line| !line.is_empty());
        let first_line = lines.clone().next();
        let error_line = lines.find(|line| ERROR_KEYWORDS.iter().any(|word| line.contains(word)));
        error_line.or(first_line).unwrap_or("it printed nothing").chars().take(300).collect()
    }
}

/// Keeps the existing handler if a program that uses the library has installed one.
pub(crate) fn install_interrupt_handler() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        let _ = ctrlc::set_handler(handle_interrupt);
    });
}

fn handle_interrupt() {
    // The lock is held until exit, so no child starts and no thread reports a killed build.
    let registry = lock_registry();
    for &group in &registry.process_groups {
        kill_group(group);
    }
    for directory in &registry.directories {
        super::removal::remove_with_retries(directory);
    }
    std::process::exit(130);
}

fn kill_group(group: i32) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(-group, libc::SIGKILL) };
}

/// Runs `job` while no other thread can spawn a child.
pub(crate) fn without_forks<T>(job: impl FnOnce() -> T) -> T {
    let _registry = lock_registry();
    job()
}

/// The reason why a command terminated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ExitReason {
    Exit(i32),
    Signal(i32),
    TimedOut,
}

impl ExitReason {
    pub(crate) const SUCCESS: ExitReason = ExitReason::Exit(0);
}

/// Converts the return value of a libc function that sets `errno`.
pub(crate) fn check_result(result: impl Into<i64>) -> io::Result<i64> {
    let result = result.into();
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The kind of group that a child leads.
#[derive(Clone, Copy)]
pub(crate) enum Leadership {
    /// A process group, which keeps the controlling terminal.
    ProcessGroup,
    /// A session without a controlling terminal, and its process group.
    Session,
}

/// Gives the child a process group of its own, which the kernel kills when `command` is dropped
/// or when coroner dies for any reason, including SIGKILL.
///
/// `command` owns both ends of a pipe. When one end is closed, the kernel sends the I/O signal of
/// the other end to that end's owner. The signal is set to SIGKILL and the owner to the group.
pub(crate) fn tie_to_parent(command: &mut Command, leadership: Leadership) {
    let pipe = io::pipe().map(|(reader, writer)| [OwnedFd::from(reader), OwnedFd::from(writer)]);
    let prepare_child = move || {
        match leadership {
            Leadership::ProcessGroup => rustix::process::setpgid(None, None)?,
            Leadership::Session => _ = rustix::process::setsid()?,
        }
        let ends = pipe.as_ref().map_err(|error| {
            io::Error::from_raw_os_error(error.raw_os_error().unwrap_or(libc::EMFILE))
        })?;
        ends.iter().try_for_each(kill_own_group_on_hangup)
    };
    // SAFETY: `prepare_child` neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare_child) };
}

fn kill_own_group_on_hangup(pipe_end: &OwnedFd) -> io::Result<()> {
    const F_SETSIG: libc::c_int = 10;
    let group = rustix::process::getpid().as_raw_pid();
    let settings =
        [(libc::F_SETOWN, -group), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)];
    for (operation, value) in settings {
        // SAFETY: these operations take an integer, and access no memory.
        check_result(unsafe { libc::fcntl(pipe_end.as_raw_fd(), operation, value) })?;
    }
    Ok(())
}

/// `command` must have been passed to [`tie_to_parent`], and must outlive the child.
fn spawn_child(command: &mut Command) -> io::Result<Child> {
    let mut registry = lock_registry();
    let child = command.stdin(Stdio::null()).spawn()?;
    registry.process_groups.push(child.id() as i32);
    Ok(child)
}

/// Waits at most `timeout` for `child`, and then kills its process group.
fn wait_for_child(mut child: Child, timeout: Duration) -> io::Result<ExitReason> {
    let group = child.id() as i32;
    let status = std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || sender.send(child.wait()));
        let status = receiver.recv_timeout(timeout);
        kill_group(group);
        status
    });
    lock_registry().process_groups.retain(|other| *other != group);
    let Ok(status) = status else { return Ok(ExitReason::TimedOut) };
    let status = status?;
    Ok(status
        .code()
        .map_or(ExitReason::Signal(status.signal().unwrap_or_default()), ExitReason::Exit))
}

/// Captures stdout and stderr separately. Returns an error if `command` exceeds `timeout`.
pub(crate) fn run_with_output(
    command: &mut Command,
    timeout: Duration,
) -> io::Result<ProcessOutput> {
    let mut child = spawn_child(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    std::thread::scope(|scope| {
        let readers = [scope.spawn(|| read_stream(stdout)), scope.spawn(|| read_stream(stderr))];
        let exit_reason = wait_for_child(child, timeout)?;
        if exit_reason == ExitReason::TimedOut {
            let message = format!("the command timed out after {} s", timeout.as_secs());
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        let [stdout, stderr] = readers.map(|reader| reader.join().unwrap_or_default());
        Ok(ProcessOutput {
            succeeded: exit_reason == ExitReason::SUCCESS,
            is_machine_failure: log_parser::is_machine_failure(exit_reason, &stderr)
                || log_parser::find_resource_exhaustion(&stderr).is_some(),
            stdout,
            stderr,
        })
    })
}

/// Captures stdout and stderr as one log. If it exceeds `max_bytes`, its start and end are kept.
pub(crate) fn run_with_log(
    mut command: Command,
    timeout: Duration,
    max_bytes: usize,
) -> io::Result<(ExitReason, String)> {
    let (mut reader, writer) = io::pipe()?;
    let child = spawn_child(command.stdout(writer.try_clone()?).stderr(writer))?;
    // This closes the parent's copies of `writer`, so that `reader` can reach the end of file.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let log = Arc::new(Mutex::new(Vec::new()));
    let shared_log = log.clone();
    let (eof_sender, eof_receiver) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        // Dropping the sender signals the end of file.
        let _eof_sender = eof_sender;
        let mut chunk = [0; 8192];
        while let Ok(length @ 1..) = reader.read(&mut chunk) {
            let mut log = shared_log.lock().unwrap_or_else(PoisonError::into_inner);
            log.extend(&chunk[..length]);
            if log.len() > max_bytes {
                log.splice(max_bytes / 2..max_bytes / 4 * 3, *b"\n[...]\n");
            }
        }
    });
    let exit_reason = wait_for_child(child, timeout)?;
    // A user's command may leave a daemon behind that holds the pipe open.
    let _ = eof_receiver.recv_timeout(Duration::from_secs(1));
    let log = log.lock().unwrap_or_else(PoisonError::into_inner);
    Ok((exit_reason, String::from_utf8_lossy(&log).into_owned()))
}

fn read_stream(stream: Option<impl Read>) -> String {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        // After an error, the bytes that were already read are returned.
        let _ = stream.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
