//! Paths inside a tree: relative to its root, with `/` as the separator. The root is "".

pub(crate) fn parent_directory(path: &str) -> &str {
    &path[..path.bytes().rposition(|byte| byte == b'/').unwrap_or(0)]
}

pub(crate) fn file_name(path: &str) -> &str {
    &path[path.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1)..]
}

/// Resolves `relative` against `directory` lexically. Returns `None` if the result is outside the
/// tree.
pub fn join(directory: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut joined = String::with_capacity(directory.len() + relative.len() + 3);
    joined.push_str(directory);
    // On short strings, the searcher of `split('/')` costs more to set up than it saves.
    for component in relative.split(['/']) {
        match component {
            "" | "." => {}
            ".." if joined.is_empty() => return None,
            ".." => joined.truncate(self::parent_directory(&joined).len()),
            _ => {
                if !joined.is_empty() {
                    joined.push('/');
                }
                joined.push_str(component);
            }
        }
    }
    Some(joined)
}

/// Returns whether `path` is `ancestor` or is below it.
pub(crate) fn is_within(path: &str, ancestor: &str) -> bool {
    let ends_at_separator = path.as_bytes().get(ancestor.len()).is_none_or(|&byte| byte == b'/');
    ancestor.is_empty() || ends_at_separator && path.starts_with(ancestor)
}

/// Returns the directories that contain `path`, innermost first, ending with the root.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| parent_directory(path)))
        .skip(1)
}

/// Returns the number of leading directories that `left` and `right` share.
pub(crate) fn count_common_directories(left: &str, right: &str) -> usize {
    let shared = left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right);
    shared.filter(|(byte, _)| *byte == b'/').count()
}

/// Returns the name of the directory under `arch/` that contains `path`.
pub(crate) fn get_architecture_name(path: &str) -> Option<&str> {
    let rest = path.strip_prefix("arch/")?;
    Some(&rest[..rest.bytes().position(|byte| byte == b'/')?])
}

/// The kinds of file that the C preprocessor reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    C,
    Header,
    Assembly,
}

impl SourceKind {
    pub(crate) fn from_path(path: &str) -> Option<SourceKind> {
        match path.as_bytes() {
            [.., b'.', b'c'] => Some(SourceKind::C),
            [.., b'.', b'h'] => Some(SourceKind::Header),
            [.., b'.', b'S'] => Some(SourceKind::Assembly),
            _ => None,
        }
    }

    /// Returns whether `path` is of this kind.
    pub fn matches(self, path: &str) -> bool {
        SourceKind::from_path(path) == Some(self)
    }
}

/// Returns whether the C preprocessor reads `path`.
pub(crate) fn is_c_source(path: &str) -> bool {
    SourceKind::from_path(path).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn join_stays_inside_the_tree() {
        assert_eq!(join("a/b", "../c/./d.o").as_deref(), Some("a/c/d.o"));
        assert_eq!(join("a", "../../x"), None);
        assert_eq!(join("a", "/etc/passwd"), None);
    }

    #[test]
    fn is_within_compares_whole_components() {
        assert!(is_within("fs/ext4/inode.c", "fs/ext4"));
        assert!(!is_within("fs/ext4_old/inode.c", "fs/ext4"));
    }
}
