//! Finds the programs, files and environment variables that the build or the test names.

use crate::base::{Set, decode_source, path};
use crate::build::BuildSettings;
use crate::tree::Tree;
use itertools::Itertools;
use rayon::prelude::*;
use regex::Regex;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use walkdir::WalkDir;

/// Programs that a build runs without naming them.
const IMPLICIT_PROGRAMS: [&str; 5] = ["sh", "make", "cc", "as", "ld"];

/// Programs whose names a Makefile composes from `CROSS_COMPILE` or `LLVM`.
const BINUTILS: [&str; 8] = ["as", "ld", "ar", "nm", "objcopy", "objdump", "readelf", "strip"];

const SCRIPT_EXTENSIONS: [&str; 8] = ["sh", "bash", "py", "pl", "rb", "exp", "tcl", "lua"];

/// Variables that describe a login session or a job, or that coroner sets. `PATH` takes effect
/// through the programs that it resolves.
const SESSION_VARIABLES: [&str; 13] = [
    "_",
    "PATH",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "TERM",
    "TMPDIR",
    "COLUMNS",
    "LINES",
    "DISPLAY",
    "HOSTNAME",
    "JOBS",
    "KCONFIG_CONFIG",
];
const SESSION_PREFIXES: [&str; 4] = ["SSH_", "SLURM_", "XDG_", "TMUX"];

/// Variables that the sandbox passes on, and that select a tool's version or libraries.
const BUILD_VARIABLES: [&str; 3] = ["RUSTUP_TOOLCHAIN", "PYENV_VERSION", "LD_LIBRARY_PATH"];

/// Variables that affect a test without being named by it.
const IMPLICIT_VARIABLES: [&str; 4] = ["LD_PRELOAD", "PYTHONPATH", "PERL5LIB", "BASH_ENV"];

/// How much of a test's script or program is searched for names.
const MAX_SCANNED_BYTES: u64 = 16 << 20;

const MAX_TEST_DIRECTORY_DEPTH: usize = 3;

pub(crate) struct Dependencies {
    /// Executables and scripts, sorted by name.
    pub(crate) programs: Vec<PathBuf>,
    /// The other files outside the tree that the test's command line names.
    pub(crate) argument_files: Vec<PathBuf>,
    pub(crate) environment: BTreeMap<OsString, OsString>,
}

/// The programs, files and variables that a command line and its scripts reference.
#[derive(Default)]
struct References {
    scripts: BTreeSet<PathBuf>,
    argument_files: BTreeSet<PathBuf>,
    /// The words of the command line and the scripts.
    words: Set<String>,
    /// The identifiers in those, and in the test's compiled programs.
    identifiers: Set<String>,
}

impl Dependencies {
    pub(crate) fn find(tree: &Tree, settings: &BuildSettings) -> Dependencies {
        let test = match &settings.test {
            Some(command) => References::find(tree, &command.0),
            None => References::default(),
        };
        let mut words = collect_build_words(tree, settings);
        words.extend(test.words);
        let mut programs = resolve_programs(&words);
        programs.extend(find_wrapped_programs(&programs));
        programs.extend(test.scripts);
        let is_external_input = |path: &PathBuf| {
            path.extension().is_none_or(|extension| extension != "log")
                && path.canonicalize().is_ok_and(|real_path| !real_path.starts_with(tree.root()))
        };
        let is_relevant = |name: &str| {
            BUILD_VARIABLES.contains(&name)
                || test.identifiers.contains(name)
                    && !SESSION_VARIABLES.contains(&name)
                    && !SESSION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        Dependencies {
            programs: programs
                .into_iter()
                .sorted_by(|first, second| {
                    (first.file_name(), first).cmp(&(second.file_name(), second))
                })
                .dedup()
                .collect(),
            argument_files: test.argument_files.into_iter().filter(is_external_input).collect(),
            environment: std::env::vars_os()
                .filter(|(name, _)| is_relevant(&name.to_string_lossy()))
                .collect(),
        }
    }
}

/// Splits a Makefile or a script into potential file names, without comment lines.
fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator =
        |character: char| !character.is_alphanumeric() && !"_.+-/".contains(character);
    let lines =
        text.lines().filter(|line| !line.trim_start().starts_with('#') || line.starts_with("#!"));
    let words = lines.flat_map(move |line| line.split(is_separator));
    // make allows `-` and `+` before a command.
    words.map(|word| word.trim_start_matches(['-', '+'])).filter(|word| !word.is_empty())
}

/// Removes the files that shell code writes: redirection targets, and the last argument of `cp`
/// and similar commands.
fn remove_output_files(text: &str) -> Cow<'_, str> {
    static OUTPUT_FILE: LazyLock<Regex> = LazyLock::new(|| {
        let writer = r"(?:^|[ \t;&|(])(?:cp|mv|install|tee|touch)(?:[ \t][^;&|>\n]*)?[ \t]";
        Regex::new(&format!(r"(?m)(>[ \t]*|{writer})[^\s;&|>]+")).expect("the pattern is valid")
    });
    OUTPUT_FILE.replace_all(text, "$1")
}

fn is_makefile(name: &str) -> bool {
    let prefixes = ["Makefile", "makefile", "GNUmakefile", "Kbuild"];
    prefixes.iter().any(|prefix| name.starts_with(prefix)) || name.ends_with(".mk")
}

fn has_script_extension(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known))
}

/// Whether the distribution installed the file.
pub(crate) fn is_system_file(path: &Path) -> bool {
    let is_in_system_directory = ["/usr", "/bin", "/sbin"].iter().any(|top| path.starts_with(top));
    is_in_system_directory && !path.starts_with("/usr/local")
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

fn is_script_or_program(path: &Path) -> bool {
    is_executable(path) || has_script_extension(path) && path.is_file()
}

fn collect_build_words(tree: &Tree, settings: &BuildSettings) -> Set<String> {
    let toolchain = &settings.toolchain;
    let mut words = Set::from_iter(IMPLICIT_PROGRAMS.map(String::from));
    let commands = toolchain.variables.iter().chain([&toolchain.compiler]);
    let build_command = tree.settings.build.as_ref().map(|build| &build.command);
    let command_words =
        Vec::from_iter(commands.chain(build_command).flat_map(|text| split_words(text)));
    words.extend(command_words.iter().map(|&word| word.into()));
    for compiler in toolchain.compiler.split_whitespace() {
        if let Some((prefix, _)) = compiler.rsplit_once("gcc") {
            words.extend(BINUTILS.map(|name| format!("{prefix}{name}")));
        } else if let Some((prefix, suffix)) = compiler.rsplit_once("clang") {
            words.extend(BINUTILS.map(|name| format!("{prefix}llvm-{name}{suffix}")));
            words.insert(format!("{prefix}ld.lld{suffix}"));
        }
    }
    let is_recipe_file = |file: &str| {
        let name = path::file_name(file);
        // Most scripts of a kbuild tree are selftests, and its Makefiles name the build's tools.
        let is_build_script = build_command.is_some()
            && (has_script_extension(Path::new(name))
                || command_words.iter().any(|word| word.trim_start_matches("./") == file));
        is_makefile(name) || is_build_script
    };
    let recipes: Vec<String> = tree
        .files()
        .par_iter()
        .filter(|file| is_recipe_file(file))
        .filter_map(|file| tree.read_text(file).ok())
        .collect();
    let candidates: Set<&str> =
        recipes.par_iter().flat_map_iter(|text| split_words(text)).collect();
    words.extend(candidates.into_iter().map(String::from));
    words
}

/// Returns the executables that `words` name, by an absolute path or through `PATH`.
fn resolve_programs(words: &Set<String>) -> Vec<PathBuf> {
    let absolute_paths = words.iter().filter(|word| word.starts_with('/')).map(PathBuf::from);
    let mut programs = Vec::from_iter(absolute_paths.filter(|path| is_executable(path)));
    let mut resolved_names = Set::default();
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    for directory in std::env::split_paths(&search_path).filter(|directory| directory.is_absolute())
    {
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            if let Some(name) = entry.file_name().to_str().and_then(|name| words.get(name))
                && is_executable(&entry.path())
                && resolved_names.insert(name)
            {
                programs.push(entry.path());
            }
        }
    }
    programs
}

/// Returns the user's own programs that the scripts among `programs` run.
fn find_wrapped_programs(programs: &[PathBuf]) -> Vec<PathBuf> {
    let mut inputs = References::default();
    let mut wrapped = Vec::new();
    for program in programs.iter().filter(|program| !is_system_file(program)) {
        let mut magic = [0; 2];
        if File::open(program).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *b"#!"
        {
            wrapped.extend(find_referenced_scripts(program, &inputs.add_file(program)));
        }
    }
    if !inputs.words.is_empty() {
        wrapped.extend(resolve_programs(&inputs.words));
    }
    wrapped.retain(|program| !is_system_file(program));
    wrapped
}

impl References {
    /// Follows the command line to its scripts, and each script to the scripts that it names.
    fn find(tree: &Tree, command: &[String]) -> References {
        let mut inputs = References::default();
        inputs.identifiers.extend(IMPLICIT_VARIABLES.map(String::from));
        let mut pending = Vec::from_iter(which::which(&command[0]));
        for argument in command {
            inputs.add_text(argument);
            inputs.argument_files.extend(list_scripts(Path::new(argument)));
            let argument = remove_output_files(argument);
            let mut quoted_words = shlex::split(&argument).unwrap_or_default();
            quoted_words.push(argument.to_string());
            for word in split_words(&argument).chain(quoted_words.iter().map(String::as_str)) {
                let path = tree.root().join(word);
                if is_script_or_program(&path) {
                    pending.push(path);
                } else if path.is_file()
                    && !["/proc", "/sys"].iter().any(|top| path.starts_with(top))
                {
                    inputs.argument_files.insert(path);
                }
            }
        }
        for file in inputs.argument_files.clone() {
            inputs.add_file(&file);
        }
        let mut visited = Set::default();
        while let Some(script) = pending.pop() {
            let Ok(real_path) = script.canonicalize() else { continue };
            inputs.scripts.insert(script);
            // System programs name many unrelated programs and variables.
            if is_system_file(&real_path) || !visited.insert(real_path.clone()) {
                continue;
            }
            pending.extend(find_referenced_scripts(&real_path, &inputs.add_file(&real_path)));
        }
        inputs
    }

    /// Adds the names in a file. Returns its text, which is empty for a binary or unreadable file.
    fn add_file(&mut self, path: &Path) -> String {
        let mut content = Vec::new();
        drop(
            File::open(path)
                .and_then(|file| file.take(MAX_SCANNED_BYTES).read_to_end(&mut content)),
        );
        let text = decode_source(&content);
        if content.contains(&0) {
            self.add_identifiers(&text);
            return String::new();
        }
        self.add_text(&text);
        remove_output_files(&text).into_owned()
    }

    fn add_text(&mut self, text: &str) {
        self.words.extend(split_words(&remove_output_files(text)).map(String::from));
        self.add_identifiers(text);
    }

    fn add_identifiers(&mut self, text: &str) {
        self.identifiers.extend(crate::base::split_words(text).map(String::from));
    }
}

/// Lists the scripts and Makefiles of a directory such as that of `make -C` or `pytest`.
fn list_scripts(directory: &Path) -> Vec<PathBuf> {
    if !directory.is_absolute() {
        return Vec::new();
    }
    let entries = WalkDir::new(directory).min_depth(1).max_depth(MAX_TEST_DIRECTORY_DEPTH);
    let is_script = |entry: &walkdir::DirEntry| {
        entry.path().is_file()
            && (has_script_extension(entry.path())
                || is_makefile(&entry.file_name().to_string_lossy()))
    };
    entries.into_iter().flatten().filter(is_script).map(|entry| entry.path().into()).collect()
}

/// Resolves absolute paths, `$(dirname "$0")/FILE` and Python's `import MODULE`.
fn find_referenced_scripts(script: &Path, text: &str) -> impl Iterator<Item = PathBuf> {
    let directory = script.parent().unwrap_or(script);
    let candidates = split_words(text).unique().flat_map(move |word| {
        let sibling = directory.join(word.trim_start_matches('/'));
        [directory.join(word), sibling.with_added_extension("py"), sibling]
    });
    candidates.filter(|path| is_script_or_program(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_a_script_writes_are_not_dependencies() {
        let script =
            "cp -f image /srv/image && run 2>/tmp/a >> /tmp/b | tee -a /tmp/c; touch /tmp/d\nend";
        let text = remove_output_files(script);
        assert_eq!(split_words(&text).join(" "), "cp f image run 2 tee a touch end");
    }
}
