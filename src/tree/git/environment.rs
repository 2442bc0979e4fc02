//! Finds the repository of a directory, and adapts the variables that git exports to its hooks.
//!
//! They describe the repository that runs the hook, as seen from the top of its working tree.
//! With `GIT_DIR` alone, `git -C DIRECTORY` takes `DIRECTORY` for that top.

use bstr::ByteSlice;
use std::path::{Path, PathBuf};
use std::process::Command;

const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

pub(crate) struct Repository {
    work_tree: PathBuf,
    pub(crate) git_directory: PathBuf,
}

impl Repository {
    /// Returns the repository whose working tree contains `directory`, without running git.
    pub(crate) fn find(directory: &Path) -> Option<Repository> {
        let directory = directory.canonicalize().ok()?;
        let discovered = directory.ancestors().find_map(Repository::open);
        let named =
            Repository::from_environment().filter(|named| directory.starts_with(&named.work_tree));
        match (discovered, named) {
            (Some(discovered), Some(named))
                if discovered.git_directory != named.git_directory
                    && named.work_tree.starts_with(&discovered.work_tree) =>
            {
                Some(named)
            }
            (discovered, named) => discovered.or(named),
        }
    }

    fn open(work_tree: &Path) -> Option<Repository> {
        let mut git_directory = work_tree.join(".git");
        if git_directory.is_file() {
            let content = std::fs::read(&git_directory).ok()?;
            let target = content.strip_prefix(b"gitdir: ")?.trim_ascii_end();
            git_directory = work_tree.join(target.to_path().ok()?);
        }
        let git_directory = git_directory.canonicalize().ok()?;
        Some(Repository { work_tree: work_tree.to_owned(), git_directory })
    }

    fn from_environment() -> Option<Repository> {
        let git_directory = Path::new(&std::env::var_os("GIT_DIR")?).canonicalize().ok()?;
        let work_tree = std::env::var_os("GIT_WORK_TREE").unwrap_or_else(|| ".".into());
        Some(Repository { work_tree: Path::new(&work_tree).canonicalize().ok()?, git_directory })
    }

    /// Returns the absolute path of `GIT_INDEX_FILE`, unless it belongs to another repository.
    fn find_index_file(&self) -> Option<PathBuf> {
        let file = PathBuf::from(std::env::var_os("GIT_INDEX_FILE")?);
        let file = [std::path::absolute(&file).ok()?, self.work_tree.join(&file)]
            .into_iter()
            .find(|candidate| candidate.exists())?;
        let directory = file.parent()?.canonicalize().ok()?;
        let is_foreign = directory != self.git_directory && directory.join("HEAD").exists();
        (!is_foreign).then_some(file)
    }
}

/// Makes `command` use the repository that contains `directory`.
pub(crate) fn select_repository(command: &mut Command, directory: &Path) {
    if !REPOSITORY_VARIABLES.iter().any(|name| std::env::var_os(name).is_some()) {
        return;
    }
    let Some(repository) = Repository::find(directory) else { return };
    let is_named = Repository::from_environment()
        .is_some_and(|named| named.git_directory == repository.git_directory);
    if is_named {
        command.env("GIT_DIR", &repository.git_directory);
        command.env("GIT_WORK_TREE", &repository.work_tree);
    } else if std::env::var_os("GIT_DIR").is_some() {
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
    }
    match repository.find_index_file() {
        Some(file) => command.env("GIT_INDEX_FILE", file),
        None => command.env_remove("GIT_INDEX_FILE"),
    };
}
