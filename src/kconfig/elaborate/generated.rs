//! Decides whether a sourced file that the tree lacks may exist when `conf` runs.

use crate::base::path;
use crate::tree::Tree;

/// Whether a directory above `file` could not be listed, or a Makefile or `.gitignore` above it shows
/// that the build generates it.
pub(crate) fn may_exist_at_build_time(tree: &Tree, file: &str) -> bool {
    if tree.diagnostics().iter().any(|diagnostic| {
        diagnostic.location.path == file
            || path::is_within(file, diagnostic.location.path.trim_end_matches('/'))
    }) {
        return true;
    }
    let starts = file.match_indices('/').map(|(offset, _)| offset + 1);
    [0].into_iter().chain(starts).any(|start| {
        let (directory, relative_path) = file.split_at(start);
        let read = |name: &str| tree.read_text(&format!("{directory}{name}")).unwrap_or_default();
        has_ignore_pattern(&read(".gitignore"), relative_path)
            || ["Makefile", "GNUmakefile"]
                .iter()
                .any(|name| is_written_by(&read(name), relative_path))
    })
}

fn has_ignore_pattern(gitignore: &str, relative_path: &str) -> bool {
    let patterns = gitignore.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!']));
    // A pattern of wildcards alone, such as the `/*` of Debian's kernel, matches the sources too.
    patterns.filter(|pattern| !pattern.trim_matches(['*', '/']).is_empty()).any(|pattern| {
        let pattern = pattern.trim_end_matches('/');
        let prefix = if pattern.contains('/') { "" } else { "**/" };
        let glob = format!("{prefix}{}{{,/**}}", pattern.trim_start_matches('/'));
        let mut builder = globset::GlobBuilder::new(&glob);
        let glob = builder.literal_separator(true).empty_alternates(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(relative_path))
    })
}

/// Whether `makefile` names `relative_path` as a target, or as the destination of a redirection.
fn is_written_by(makefile: &str, relative_path: &str) -> bool {
    let is_path = |word: &str| {
        word.strip_suffix(relative_path).is_some_and(|prefix| {
            prefix.is_empty() || prefix == "./" || prefix.ends_with(")/") || prefix.ends_with("}/")
        })
    };
    makefile.lines().filter(|line| !line.trim_start().starts_with('#')).any(|line| {
        let targets = line.split_once(':').map_or("", |(targets, _)| targets);
        let mut destinations =
            line.split('>').skip(1).filter_map(|rest| rest.split_whitespace().next());
        targets.split_whitespace().any(is_path) || destinations.any(is_path)
    })
}
