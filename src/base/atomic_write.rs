//! Writes a file so that a killed process or a full disk leaves the old content intact.

use anyhow::{Context, Result};
use std::fs::{self, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// The maximum number of symbolic links that Linux follows in one path.
const MAX_LINK_COUNT: usize = 40;

/// The target of a write to a path, after its symbolic links are resolved.
enum Destination {
    /// A regular file, or a path that does not exist yet.
    File(PathBuf),
    StandardOutput,
    StandardError,
    /// A device, a pipe, or another inherited descriptor.
    Stream,
}

fn find_destination(file: &Path) -> Destination {
    let descriptors = Path::new("/proc/self/fd").canonicalize().ok();
    let mut path = file.to_owned();
    for _ in 0..MAX_LINK_COUNT {
        let Ok(target) = path.read_link() else { break };
        let directory = get_directory(&path);
        if descriptors.is_some() && directory.canonicalize().ok() == descriptors {
            return match path.file_name().and_then(|name| name.to_str()) {
                Some("1") => Destination::StandardOutput,
                Some("2") => Destination::StandardError,
                _ => Destination::Stream,
            };
        }
        path = directory.join(target);
    }
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Destination::Stream;
    }
    Destination::File(path)
}

fn get_directory(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Returns whether [`write_atomically`] appends to `file`, as to `/dev/stdout`, and does not
/// replace it.
pub(crate) fn is_stream(file: &Path) -> bool {
    !matches!(find_destination(file), Destination::File(_))
}

/// Replaces `file` only once the new content is complete, and keeps its mode.
pub(crate) fn write_atomically(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let content = content.as_ref();
    let result = match find_destination(file) {
        Destination::File(path) => replace_file(&path, content, path.metadata().ok().as_ref()),
        Destination::StandardOutput => write_and_flush(io::stdout(), content),
        Destination::StandardError => write_and_flush(io::stderr(), content),
        Destination::Stream => fs::File::options()
            .append(true)
            .open(file)
            .and_then(|stream| write_and_flush(stream, content)),
    };
    result.with_context(|| format!("cannot write {}", file.display()))
}

/// Like [`write_atomically`], but first saves different previous content as `FILE.old`, as `conf` does.
pub(crate) fn write_with_backup(file: &Path, content: &[u8]) -> Result<()> {
    let Some(metadata) = file.metadata().ok().filter(|metadata| metadata.len() > 0) else {
        return write_atomically(file, content);
    };
    if is_stream(file) {
        return write_atomically(file, content);
    }
    let previous = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    if previous == content {
        return Ok(());
    }
    let backup = file.with_added_extension("old");
    replace_file(&backup, &previous, Some(&metadata))
        .with_context(|| format!("cannot write {}", backup.display()))?;
    write_atomically(file, content)
}

fn write_and_flush(mut stream: impl Write, content: &[u8]) -> io::Result<()> {
    stream.write_all(content)?;
    stream.flush()
}

/// Renames a new file to `path`, with the mode and, where permitted, the owner of `original`.
fn replace_file(path: &Path, content: &[u8], original: Option<&Metadata>) -> io::Result<()> {
    let permissions = original.map_or(Permissions::from_mode(0o666), Metadata::permissions);
    let mut temporary =
        tempfile::Builder::new().permissions(permissions).tempfile_in(get_directory(path))?;
    temporary.write_all(content)?;
    if let Some(original) = original {
        // Only root can change the owner, but any member can set the group.
        let _ = std::os::unix::fs::fchown(temporary.as_file(), None, Some(original.gid()));
        let _ = std::os::unix::fs::fchown(temporary.as_file(), Some(original.uid()), None);
        // The umask applied at creation. A file system without modes refuses this call.
        let _ = temporary.as_file().set_permissions(original.permissions());
    }
    temporary.persist(path)?;
    Ok(())
}
