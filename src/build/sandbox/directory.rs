//! File operations in directories that a build can modify. None follows a symbolic link, so a
//! build cannot redirect coroner's own reads and writes, not even while they are in progress.

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const DIRECTORY_FLAGS: OFlags =
    OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// An `O_PATH` descriptor of a directory.
pub(crate) struct Directory(OwnedFd);

/// A directory whose entries are being removed.
struct Removal {
    directory: Directory,
    name: OsString,
    remaining_entries: Vec<OsString>,
}

impl From<OwnedFd> for Directory {
    fn from(descriptor: OwnedFd) -> Directory {
        Directory(descriptor)
    }
}

impl AsFd for Directory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Directory {
    /// Fails if any component of the absolute `path` is a symbolic link.
    pub(crate) fn open(path: &Path) -> io::Result<Directory> {
        Directory(rustix::fs::open("/", DIRECTORY_FLAGS, Mode::empty())?).open_subdirectory(path)
    }

    /// Returns the directory that holds `path`, and the last component of `path`.
    pub(crate) fn open_parent(path: &Path) -> io::Result<(Directory, &OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((Directory::open(parent)?, name))
    }

    /// Like `open`, but creates the last component if it is missing.
    pub(crate) fn create(path: &Path) -> io::Result<Directory> {
        let (parent, name) = Directory::open_parent(path)?;
        parent.create_subdirectory(name)
    }

    pub(crate) fn open_subdirectory(&self, path: impl AsRef<Path>) -> io::Result<Directory> {
        let mut directory = Directory(self.0.try_clone()?);
        for name in path.as_ref() {
            directory = directory.open_child(name)?;
        }
        Ok(directory)
    }

    /// Creates each missing component of the relative `path`.
    pub(crate) fn create_subdirectory(&self, path: impl AsRef<Path>) -> io::Result<Directory> {
        let mut directory = Directory(self.0.try_clone()?);
        for name in path.as_ref() {
            directory = match directory.open_child(name) {
                Err(Errno::NOENT) => {
                    match rustix::fs::mkdirat(&directory, name, Mode::from_raw_mode(0o777)) {
                        Ok(()) | Err(Errno::EXIST) => directory.open_child(name)?,
                        Err(error) => return Err(error.into()),
                    }
                }
                result => result?,
            };
        }
        Ok(directory)
    }

    fn open_child(&self, name: &OsStr) -> rustix::io::Result<Directory> {
        rustix::fs::openat(self, name, DIRECTORY_FLAGS, Mode::empty()).map(Directory)
    }

    /// Fails if `name` exists.
    pub(crate) fn create_file(&self, name: impl AsRef<OsStr>, mode: u32) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(self, name.as_ref(), flags, Mode::from_raw_mode(mode))?.into())
    }

    /// Opens `name` for reading. Fails if it is anything but a regular file.
    pub(crate) fn open_regular_file(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(self, name, flags, Mode::empty())?);
        if !file.metadata()?.is_file() {
            return Err(io::Error::other(format!("{} is not a regular file", name.display())));
        }
        Ok(file)
    }

    pub(crate) fn list_entries(&self) -> io::Result<Vec<OsString>> {
        let readable = rustix::fs::openat(self, ".", OFlags::CLOEXEC, Mode::empty())?;
        let mut names = Vec::new();
        for entry in rustix::fs::Dir::new(readable)? {
            names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// Removes `name` and all that is below it, whatever the permissions. A missing `name` is no
    /// error.
    pub(crate) fn remove_entry(&self, name: &OsStr) -> io::Result<()> {
        let mut stack = Vec::from_iter(self.begin_removal(name.to_owned())?);
        while let Some(mut removal) = stack.pop() {
            if let Some(entry) = removal.remaining_entries.pop() {
                let nested = removal.directory.begin_removal(entry)?;
                stack.push(removal);
                stack.extend(nested);
            } else {
                let parent = stack.last().map_or(self, |parent| &parent.directory);
                rustix::fs::unlinkat(parent, &removal.name, AtFlags::REMOVEDIR)?;
            }
        }
        Ok(())
    }

    /// Unlinks `name` if it is no directory, and otherwise returns its entries.
    fn begin_removal(&self, name: OsString) -> io::Result<Option<Removal>> {
        match rustix::fs::unlinkat(self, &name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => return Ok(None),
            Err(Errno::ISDIR) => {}
            Err(error) => return Err(error.into()),
        }
        let directory = self.open_child(&name)?;
        if !Mode::from_raw_mode(rustix::fs::fstat(&directory)?.st_mode).contains(Mode::RWXU) {
            rustix::fs::chmod(get_descriptor_path(&directory), Mode::RWXU)?;
        }
        Ok(Some(Removal { remaining_entries: directory.list_entries()?, directory, name }))
    }
}

/// Returns a path that resolves to the open `file` itself, even if that is a symbolic link.
pub(crate) fn get_descriptor_path(file: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}
