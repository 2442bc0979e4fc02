//! Executes a supervised system call on behalf of a sandboxed process.
//!
//! The caller can change its memory and its files at any time. So a call that names a file is
//! never resumed: the file is opened here, checked through its descriptor, and changed through
//! that same descriptor.

use super::directory::{Directory, get_descriptor_path};
use super::rename::{link_or_copy, rename_or_copy};
use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;
use rustix::process::Pid;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(crate) struct Request<'a> {
    /// The name of the system call.
    pub(crate) name: &'static str,
    pub(crate) arguments: [u64; 6],
    pub(crate) word_size: usize,
    pub(crate) thread_id: i32,
    pub(crate) writable_directory: &'a Path,
}

pub(crate) enum Reply {
    /// The call was executed here, and returns 0.
    Done,
    /// The kernel executes the call.
    Continue,
}

/// The `dirfd` and `pathname` arguments of a system call.
#[derive(Clone, Copy)]
struct PathArgument {
    directory: i32,
    address: u64,
}

/// How a system call represents each of its two timestamps.
#[derive(Clone, Copy, PartialEq)]
enum TimeFormat {
    Seconds,
    Timeval,
    Timespec,
    Timespec64,
}

impl Request<'_> {
    pub(crate) fn execute(&self) -> io::Result<Reply> {
        let integer = |index: usize| self.arguments[index] as i32;
        let path =
            |index: usize| PathArgument { directory: AT_FDCWD, address: self.arguments[index] };
        let path_at = |index: usize| PathArgument { directory: integer(index), ..path(index + 1) };
        match self.name {
            "chmod" => change_mode(&self.open_file(path(0), 0)?, integer(1)),
            "fchmod" => change_mode(&self.open_descriptor(integer(0))?, integer(1)),
            "fchmodat" => change_mode(&self.open_file(path_at(0), 0)?, integer(2)),
            "utime" => self.set_times(path(0), 1, TimeFormat::Seconds, 0),
            "utimes" => self.set_times(path(0), 1, TimeFormat::Timeval, 0),
            "futimesat" => self.set_times(path_at(0), 2, TimeFormat::Timeval, 0),
            "utimensat" => self.set_times(path_at(0), 2, TimeFormat::Timespec, integer(3)),
            "utimensat_time64" => self.set_times(path_at(0), 2, TimeFormat::Timespec64, integer(3)),
            "rename" => self.rename(path(0), path(1), 0),
            "renameat" => self.rename(path_at(0), path_at(2), 0),
            "renameat2" => self.rename(path_at(0), path_at(2), integer(4)),
            "link" => self.link(path(0), path(1), 0),
            "linkat" => self.link(path_at(0), path_at(2), integer(4)),
            "kill" | "tkill" | "tgkill" | "rt_sigqueueinfo" | "rt_tgsigqueueinfo" => {
                // The recipient is in a register, which the caller cannot change after the check.
                return self.check_recipient(integer(0)).map(|()| Reply::Continue);
            }
            _ => Err(Errno::NOSYS.into()),
        }?;
        Ok(Reply::Done)
    }

    /// All processes of a sandboxed command, and no others, share one process group.
    fn check_recipient(&self, recipient: i32) -> io::Result<()> {
        let group = rustix::process::getpgid(Pid::from_raw(self.thread_id))?;
        let is_in_group = match recipient {
            0 => true,
            1.. => rustix::process::getpgid(Pid::from_raw(recipient))? == group,
            _ => recipient == -group.as_raw_pid(),
        };
        if is_in_group { Ok(()) } else { Err(Errno::PERM.into()) }
    }

    fn set_times(
        &self,
        path: PathArgument,
        times_index: usize,
        format: TimeFormat,
        flags: i32,
    ) -> io::Result<()> {
        let file = if path.address == 0 {
            self.open_descriptor(path.directory)?
        } else {
            self.open_file(path, flags)?
        };
        let times = self.read_times(self.arguments[times_index], format)?;
        Ok(rustix::fs::utimensat(CWD, get_descriptor_path(&file), &times, AtFlags::empty())?)
    }

    fn rename(&self, source: PathArgument, target: PathArgument, flags: i32) -> io::Result<()> {
        let (source_directory, source_name) = self.open_parent(source)?;
        let (target_directory, target_name) = self.open_parent(target)?;
        let flags = RenameFlags::from_bits_retain(flags as u32);
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(Errno::PERM.into());
        }
        rename_or_copy(&source_directory, &source_name, &target_directory, &target_name, flags)
    }

    fn link(&self, source: PathArgument, target: PathArgument, flags: i32) -> io::Result<()> {
        let no_follow = if flags & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 };
        let file = self.open_file(source, no_follow | (flags & AT_EMPTY_PATH))?;
        let (target_directory, target_name) = self.open_parent(target)?;
        link_or_copy(&file, &target_directory, &target_name)
    }

    fn open_descriptor(&self, descriptor: i32) -> io::Result<OwnedFd> {
        self.open_writable(&self.get_proc_path(&format!("fd/{descriptor}")), OFlags::empty())
    }

    /// `flags` are the `AT_*` flags of the system call.
    fn open_file(&self, argument: PathArgument, flags: i32) -> io::Result<OwnedFd> {
        let path = self.read_path(argument.address)?;
        if path.as_os_str().is_empty() {
            if flags & AT_EMPTY_PATH == 0 {
                return Err(Errno::NOENT.into());
            }
            return self.open_descriptor(argument.directory);
        }
        let mut open_flags = OFlags::empty();
        open_flags.set(OFlags::NOFOLLOW, flags & AT_SYMLINK_NOFOLLOW != 0);
        self.open_writable(&self.translate_path(argument.directory, &path), open_flags)
    }

    /// Returns the directory that holds the last component of the path, and that component.
    fn open_parent(&self, argument: PathArgument) -> io::Result<(Directory, OsString)> {
        let path = self.read_path(argument.address)?;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::NOENT)?;
        let parent = self.translate_path(argument.directory, parent);
        Ok((self.open_writable(&parent, OFlags::DIRECTORY)?.into(), name.to_owned()))
    }

    /// Fails with `EPERM` unless `path` resolves to a file in the writable directory.
    fn open_writable(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let file = rustix::fs::open(path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        if !get_descriptor_path(&file).read_link()?.starts_with(self.writable_directory) {
            return Err(Errno::PERM.into());
        }
        Ok(file)
    }

    /// Returns a path that means to this process what `path`, relative to the descriptor
    /// `directory`, means to the caller.
    fn translate_path(&self, directory: i32, path: &Path) -> PathBuf {
        if let Ok(rest) = path.strip_prefix("/proc/self") {
            self.get_proc_path("").join(rest)
        } else if let Ok(rest) = path.strip_prefix("/") {
            self.get_proc_path("root").join(rest)
        } else if directory == AT_FDCWD {
            self.get_proc_path("cwd").join(path)
        } else {
            self.get_proc_path(&format!("fd/{directory}")).join(path)
        }
    }

    fn get_proc_path(&self, entry: &str) -> PathBuf {
        format!("/proc/{}/{entry}", self.thread_id).into()
    }

    fn read_path(&self, address: u64) -> io::Result<PathBuf> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        // The read ends early at an unmapped page.
        let byte_count = File::open(self.get_proc_path("mem"))?.read_at(&mut buffer, address)?;
        let length = memchr::memchr(0, &buffer[..byte_count]).ok_or(Errno::NAMETOOLONG)?;
        Ok(OsStr::from_bytes(&buffer[..length]).into())
    }

    fn read_times(&self, address: u64, format: TimeFormat) -> io::Result<Timestamps> {
        if address == 0 {
            let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
            return Ok(Timestamps { last_access: now, last_modification: now });
        }
        let memory = File::open(self.get_proc_path("mem"))?;
        let field_size = if format == TimeFormat::Timespec64 { 8 } else { self.word_size };
        let read_field = |index: usize| -> io::Result<i64> {
            let mut bytes = [0; 8];
            let offset = address.wrapping_add((index * field_size) as u64);
            memory.read_exact_at(&mut bytes[..field_size], offset)?;
            let value = i64::from_le_bytes(bytes);
            Ok(if field_size == 4 { i64::from(value as i32) } else { value })
        };
        let read_time = |index: usize| -> io::Result<Timespec> {
            if format == TimeFormat::Seconds {
                return Ok(Timespec { tv_sec: read_field(index)?, tv_nsec: 0 });
            }
            // On a 32-bit ABI, the high half of a 64-bit fraction is padding.
            let fraction = i64::from(read_field(2 * index + 1)? as i32);
            let scale = if format == TimeFormat::Timeval { 1000 } else { 1 };
            Ok(Timespec { tv_sec: read_field(2 * index)?, tv_nsec: (fraction * scale) as _ })
        };
        Ok(Timestamps { last_access: read_time(0)?, last_modification: read_time(1)? })
    }
}

fn change_mode(file: &OwnedFd, mode: i32) -> io::Result<()> {
    Ok(rustix::fs::chmod(get_descriptor_path(file), Mode::from_bits_truncate(mode as u32))?)
}
