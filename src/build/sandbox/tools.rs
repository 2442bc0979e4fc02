//! Finds the files that the user's tools need, without exposing the user's private files.

use crate::build::toolchain::{find_rustup_home, list_search_directories};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The system paths that compilers and shells read.
const SYSTEM_PATHS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store \
    /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/nsswitch.conf \
    /etc/passwd /etc/group /etc/localtime /etc/perl /etc/clang /etc/ccache.conf /etc/os-release \
    /etc/ssl/openssl.cnf /etc/pki/tls/openssl.cnf /etc/crypto-policies /proc/cpuinfo \
    /proc/meminfo /dev/zero /dev/random /dev/urandom";

/// The environment variables that select or locate a tool.
const TOOL_VARIABLES: [&str; 5] =
    ["PATH", "LD_LIBRARY_PATH", "RUSTUP_TOOLCHAIN", "PYENV_ROOT", "PYENV_VERSION"];

/// The entries of an installation prefix that hold code.
const CODE_ENTRIES: [&str; 6] = ["lib", "lib32", "lib64", "libexec", "include", "pyvenv.cfg"];

/// The number of bytes of a wrapper script that are searched for the programs that it runs.
const MAX_WRAPPER_BYTES: u64 = 16 << 10;

/// Returns the part of the user's environment that a sandboxed command inherits.
pub(crate) fn list_tool_variables() -> Vec<(&'static str, OsString)> {
    let inherited =
        TOOL_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    inherited.chain(find_rustup_home().map(|home| ("RUSTUP_HOME", home.into()))).collect()
}

/// Returns the paths below which a build may read in order to run the programs on the `PATH`, and
/// `tools`, which are the programs that it is known to need. A prefix that contains one of
/// `data_paths` is not dedicated to a tool, and is never returned whole.
pub(crate) fn list_tool_paths(tools: &[PathBuf], data_paths: &[&Path]) -> BTreeSet<PathBuf> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut collector = PathCollector { home, data_paths, paths: BTreeSet::new() };
    for directory in list_search_directories().collect::<BTreeSet<_>>() {
        collector.add_search_directory(&directory);
    }
    for tool in tools.iter().collect::<BTreeSet<_>>() {
        collector.add_tool(tool);
    }
    let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    for directory in std::env::split_paths(&library_path).filter(|path| path.is_absolute()) {
        collector.add_path(&directory);
    }
    if let Some(root) = find_rustup_home() {
        collector.add_version_manager(&root, "toolchains");
    }
    collector.paths.extend(SYSTEM_PATHS.split_whitespace().map(PathBuf::from));
    collector.paths
}

struct PathCollector<'a> {
    home: Option<PathBuf>,
    data_paths: &'a [&'a Path],
    paths: BTreeSet<PathBuf>,
}

impl PathCollector<'_> {
    /// Whether the canonical `directory` is a home directory or contains one.
    fn is_home(&self, directory: &Path) -> bool {
        self.home.as_ref().is_some_and(|home| home.starts_with(directory))
            || ["/", "/root", "/home"].iter().any(|path| directory == Path::new(path))
            || directory.parent() == Some(Path::new("/home"))
    }

    /// Whether the canonical `directory` holds the user's data or credentials beside programs.
    fn is_private(&self, directory: &Path) -> bool {
        self.is_home(directory)
            || [".local", ".local/share", ".cargo"].iter().any(|name| directory.ends_with(name))
    }

    fn add_path(&mut self, path: &Path) {
        if let Ok(path) = path.canonicalize()
            && !self.is_private(&path)
        {
            self.paths.insert(path);
        }
    }

    fn add_search_directory(&mut self, directory: &Path) {
        let Ok(canonical) = directory.canonicalize() else { return };
        // These hold hundreds of links, which stay within the system's directories.
        if canonical == Path::new("/usr/bin") || canonical == Path::new("/usr/sbin") {
            return;
        }
        self.add_path(&canonical);
        self.add_prefix_of(directory);
        self.add_prefix_of(&canonical);
        if directory.ends_with("shims")
            && let Some(root) = directory.parent()
            && root.join("versions").is_dir()
        {
            self.add_version_manager(root, "versions");
        }
        for program in list_link_targets(&canonical) {
            self.add_program(&program);
        }
    }

    /// Adds the `root` of pyenv or rustup, and the installations that it links to.
    fn add_version_manager(&mut self, root: &Path, versions_directory: &str) {
        self.add_path(root);
        for installation in list_link_targets(&root.join(versions_directory)) {
            self.add_path(&installation.join("bin"));
            self.add_prefix_of(&installation.join("bin"));
        }
    }

    fn add_program(&mut self, program: &Path) {
        if !is_executable(program) {
            return;
        }
        self.add_path(program);
        if let Some(directory) = program.parent()
            && is_bin_directory(directory)
            && !self.paths.contains(directory)
        {
            self.add_path(directory);
            self.add_prefix_of(directory);
        }
    }

    /// Adds the sibling directories that the programs in `bin_directory` read.
    fn add_prefix_of(&mut self, bin_directory: &Path) {
        let Some(prefix) = find_prefix(bin_directory) else { return };
        if self.is_home(&prefix) {
            let files =
                ["lib", "lib64"].into_iter().flat_map(|name| list_files(&prefix.join(name)));
            for library in files.filter(|file| is_shared_library(file)) {
                self.add_path(&library);
            }
            return;
        }
        for name in CODE_ENTRIES {
            self.add_path(&prefix.join(name));
        }
        if !self.is_private(&prefix) {
            self.add_path(&prefix.join("share"));
        }
        // A cross toolchain keeps its binutils and its sysroot in a directory named by the triple.
        for program in list_files(bin_directory) {
            let name = program.file_name().and_then(OsStr::to_str).unwrap_or_default();
            if let Some(triple) = name.strip_suffix("-gcc").filter(|triple| triple.contains('-')) {
                self.add_path(&prefix.join(triple));
            }
        }
    }

    /// A wrapper such as ccache runs the next program of its name on the `PATH`, and a wrapper
    /// script may name the program by its absolute path.
    fn add_tool(&mut self, tool: &Path) {
        let mut programs = vec![tool.to_owned()];
        if let Some(name) = tool.file_name() {
            programs.extend(list_search_directories().map(|directory| directory.join(name)));
        }
        for program in programs.into_iter().filter(|program| is_executable(program)) {
            self.add_installation(&program);
            for wrapped in list_wrapped_programs(&program) {
                self.add_installation(&wrapped);
            }
        }
    }

    /// Vendor toolchains have no common layout, so a prefix that is dedicated to one is added whole.
    fn add_installation(&mut self, program: &Path) {
        for program in [program.to_owned()].into_iter().chain(program.canonicalize()) {
            self.add_program(&program);
            if let Some(prefix) = program.parent().and_then(find_prefix)
                && prefix.parent() != Some(Path::new("/"))
                && !self.data_paths.iter().any(|path| path.starts_with(&prefix))
            {
                self.add_path(&prefix);
            }
        }
    }
}

fn is_bin_directory(directory: &Path) -> bool {
    directory.ends_with("bin") || directory.ends_with("sbin")
}

fn find_prefix(bin_directory: &Path) -> Option<PathBuf> {
    if !is_bin_directory(bin_directory) {
        return None;
    }
    bin_directory.parent()?.canonicalize().ok()
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

fn is_shared_library(path: &Path) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    (name.ends_with(".so") || name.contains(".so.")) && path.is_file()
}

fn list_files(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn list_link_targets(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_symlink()))
        .filter_map(|entry| entry.path().canonicalize().ok())
        .collect()
}

/// Returns the executables that `program` names by absolute path, if it is a script.
fn list_wrapped_programs(program: &Path) -> Vec<PathBuf> {
    let mut bytes = Vec::new();
    let result = std::fs::File::open(program)
        .and_then(|file| file.take(MAX_WRAPPER_BYTES).read_to_end(&mut bytes));
    if result.is_err() || !bytes.starts_with(b"#!") {
        return Vec::new();
    }
    String::from_utf8_lossy(&bytes)
        .split(|character: char| character.is_whitespace() || "\"'=!;()".contains(character))
        .map(PathBuf::from)
        .filter(|path| path.is_absolute() && is_executable(path))
        .collect()
}
