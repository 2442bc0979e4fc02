//! Renames and hard links across directories. If coroner itself runs under a Landlock ruleset that
//! forbids them, they fail with `EXDEV` for the supervisor too, which then copies like `mv`.

use super::directory::{Directory, get_descriptor_path};
use crate::build::process::without_forks;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::{File, FileTimes};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

pub(crate) fn rename_or_copy(
    source: &Directory,
    source_name: &OsStr,
    target: &Directory,
    target_name: &OsStr,
    flags: RenameFlags,
) -> io::Result<()> {
    match rustix::fs::renameat_with(source, source_name, target, target_name, flags) {
        Err(Errno::XDEV) if !flags.contains(RenameFlags::EXCHANGE) => {}
        result => return Ok(result?),
    }
    // The target appears atomically, through a rename within its own directory.
    let temporary_name = OsString::from(format!(".coroner-{:x}", fastrand::u64(..)));
    let result = copy_entry(source, source_name, target, &temporary_name).and_then(|()| {
        Ok(rustix::fs::renameat_with(target, &temporary_name, target, target_name, flags)?)
    });
    if result.is_err() {
        let _ = target.remove_entry(&temporary_name);
        return result;
    }
    source.remove_entry(source_name)
}

/// `file` is an `O_PATH` descriptor.
pub(crate) fn link_or_copy(
    file: &OwnedFd,
    target: &Directory,
    target_name: &OsStr,
) -> io::Result<()> {
    let path = get_descriptor_path(file);
    match rustix::fs::linkat(CWD, path, target, target_name, AtFlags::SYMLINK_FOLLOW) {
        Err(Errno::XDEV) => copy_file(file, target, target_name),
        result => Ok(result?),
    }
}

/// Copies a file, a symbolic link, or a directory with all that is below it.
fn copy_entry(
    source: &Directory,
    source_name: &OsStr,
    target: &Directory,
    target_name: &OsStr,
) -> io::Result<()> {
    let entry = open_entry(source, source_name)?;
    if get_file_type(&entry)? != FileType::Directory {
        return copy_file(&entry, target, target_name);
    }
    let source_root = Directory::from(entry);
    let target_root = target.create_subdirectory(target_name)?;
    let mut pending = vec![PathBuf::new()];
    while let Some(relative_path) = pending.pop() {
        let source = source_root.open_subdirectory(&relative_path)?;
        let target = target_root.create_subdirectory(&relative_path)?;
        for name in source.list_entries()? {
            let entry = open_entry(&source, &name)?;
            if get_file_type(&entry)? == FileType::Directory {
                pending.push(relative_path.join(name));
            } else {
                copy_file(&entry, &target, &name)?;
            }
        }
    }
    Ok(())
}

fn copy_file(file: &OwnedFd, target: &Directory, target_name: &OsStr) -> io::Result<()> {
    match get_file_type(file)? {
        FileType::Symlink => {
            let destination = rustix::fs::readlinkat(file, c"", Vec::new())?;
            Ok(rustix::fs::symlinkat(destination, target, target_name)?)
        }
        // A concurrent fork would inherit the copy open for writing, and `exec` of it would fail.
        FileType::RegularFile => without_forks(|| {
            let mut original = File::open(get_descriptor_path(file))?;
            let metadata = original.metadata()?;
            let mut copy = target.create_file(target_name, 0o600)?;
            io::copy(&mut original, &mut copy)?;
            copy.set_permissions(metadata.permissions())?;
            let times = FileTimes::new().set_accessed(metadata.accessed()?);
            copy.set_times(times.set_modified(metadata.modified()?))
        }),
        _ => Err(Errno::XDEV.into()),
    }
}

fn open_entry(directory: &Directory, name: &OsStr) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(directory, name, flags, Mode::empty())?)
}

fn get_file_type(file: &OwnedFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode))
}
