//! The toolchains of each architecture: the one that the user's make selects, and the installed ones.

use super::compilers;
use super::installation::{get_installation_stamp, stamp_directories, stamp_path};
use crate::base::{ArchitectureId, Name};
use crate::cache::compute_digest;
use crate::tree::Tree;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Toolchain {
    pub(crate) architecture: ArchitectureId,
    /// The value of `ARCH`.
    pub(crate) alias: Name,
    /// Further variables for make's command line.
    pub(crate) variables: Vec<String>,
    /// The compiler's command.
    pub(crate) compiler: String,
    /// Whether the compiler targets another architecture, so that it can only preprocess.
    #[serde(rename = "is_stand_in")]
    pub(crate) is_preprocessor_only: bool,
}

pub(super) fn get_environment_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The variables of make's command line that select a tool.
const TOOL_VARIABLES: [&str; 17] = [
    "CROSS_COMPILE",
    "LLVM",
    "LLVM_IAS",
    "CC",
    "HOSTCC",
    "HOSTCXX",
    "HOSTLD",
    "LD",
    "AR",
    "NM",
    "OBJCOPY",
    "OBJDUMP",
    "READELF",
    "STRIP",
    "RUSTC",
    "BINDGEN",
    "PAHOLE",
];

/// Returns make's value of the tool variable `name`. `MAKEFLAGS` holds command-line assignments,
/// which override the Makefile. The environment counts only if `reads_environment(name)` is true.
fn get_make_variable(name: &str, reads_environment: &dyn Fn(&str) -> bool) -> Option<String> {
    let flags = get_environment_variable("MAKEFLAGS")
        .and_then(|flags| shlex::split(&flags))
        .unwrap_or_default();
    let assigned = flags.iter().rev().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
    match assigned {
        Some("") => None,
        Some(value) => Some(value.into()),
        None => {
            let value = get_environment_variable(name)?;
            reads_environment(name).then_some(value)
        }
    }
}

/// Kbuild assigns all other tool variables, which overrides the environment.
fn is_kbuild_input(name: &str) -> bool {
    ["CROSS_COMPILE", "LLVM", "LLVM_IAS"].contains(&name)
}

/// Returns whether the top Makefile assigns the variable with `=` or `:=`.
fn is_assigned_by_makefile(tree: &Tree, name: &str) -> bool {
    tree.read_text("Makefile").unwrap_or_default().lines().any(|line| {
        let rest = line.trim_start().trim_start_matches("export ").strip_prefix(name);
        rest.is_some_and(|rest| rest.trim_start().trim_start_matches(':').starts_with('='))
    })
}

pub(crate) fn list_search_directories() -> impl Iterator<Item = PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    Vec::from_iter(std::env::split_paths(&path).filter(|directory| directory.is_absolute()))
        .into_iter()
}

/// Kconfig runs `rustc --version`, and `rustc` is often a proxy for a toolchain in this directory.
pub(crate) fn find_rustup_home() -> Option<PathBuf> {
    get_environment_variable("RUSTUP_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".rustup")))
}

pub(super) fn is_installed(program: &str) -> bool {
    which::which(program).is_ok()
}

impl Toolchain {
    fn new(
        architecture: ArchitectureId,
        alias: Name,
        compiler: &str,
        variables: &[&str],
    ) -> Toolchain {
        let variables = variables.iter().map(|&variable| variable.into()).collect();
        Toolchain {
            architecture,
            alias,
            variables,
            compiler: compiler.into(),
            is_preprocessor_only: false,
        }
    }

    /// Returns the toolchain that Kbuild derives from the values of [`TOOL_VARIABLES`].
    fn from_variables(
        architecture: ArchitectureId,
        alias: Name,
        get_value: impl Fn(&str) -> Option<String>,
    ) -> Toolchain {
        let compiler = match (get_value("CC"), get_value("LLVM")) {
            (Some(compiler), _) => compiler,
            (None, Some(directory)) if directory.ends_with('/') => format!("{directory}clang"),
            (None, Some(version)) if version.starts_with('-') => format!("clang{version}"),
            (None, Some(_)) => "clang".into(),
            (None, None) => format!("{}gcc", get_value("CROSS_COMPILE").unwrap_or_default()),
        };
        let format_assignment = |name: &str| Some(format!("{name}={}", get_value(name)?));
        let variables = TOOL_VARIABLES.into_iter().filter_map(format_assignment).collect();
        Toolchain { architecture, alias, variables, compiler, is_preprocessor_only: false }
    }

    /// Returns the toolchain that the tree's `make` would use in the current environment.
    pub(crate) fn from_environment(
        tree: &Tree,
        architecture: ArchitectureId,
        alias: Name,
    ) -> Toolchain {
        if tree.dialect.kbuild.is_some() {
            return Toolchain::from_variables(architecture, alias, |name| {
                get_kbuild_variable(tree, name)
            });
        }
        let compiler =
            match (get_make_variable("CC", &|_| true), get_environment_variable("CROSS_COMPILE")) {
                (Some(compiler), _) => compiler,
                (None, Some(prefix)) if tree.file_contains("Makefile", "$(CROSS_COMPILE)gcc") => {
                    format!("{prefix}gcc")
                }
                (None, _) => "cc".into(),
            };
        Toolchain::new(architecture, alias, &compiler, &[])
    }

    /// Returns the installed toolchains for `architecture`, best first.
    pub(crate) fn find_candidates(
        tree: &Tree,
        architecture: ArchitectureId,
        alias: Name,
    ) -> Vec<Toolchain> {
        let dialect = &tree.dialect;
        let definition = &dialect.architectures[architecture];
        let create_toolchain = |compiler: &str, variables: &[&str]| {
            Toolchain::new(architecture, alias, compiler, variables)
        };
        if !dialect.is_linux() {
            return vec![Toolchain::from_environment(tree, architecture, alias)];
        }
        let host = dialect.find_host_architecture();
        let is_native = host == Some(architecture)
            || definition.header_fallback.is_some_and(|parent_architecture| {
                dialect.find_architecture(&parent_architecture).ok() == host
            });
        let clang_supports_target = compilers::is_clang_target(tree, &definition.name);
        let requested =
            get_environment_variable("ARCH").and_then(|name| dialect.find_architecture(&name).ok());
        let is_requested = requested == Some(architecture);
        let prefix = get_kbuild_variable(tree, "CROSS_COMPILE");
        let is_cross_target = prefix.as_ref().is_some_and(|prefix| {
            is_requested || compilers::is_target_of_prefix(tree, prefix, &definition.name)
        });
        let user_toolchain = Toolchain::from_variables(architecture, alias, |name| {
            if name == "CROSS_COMPILE" && !is_cross_target {
                return None;
            }
            get_kbuild_variable(tree, name)
        });
        let is_usable = is_native
            || is_cross_target
            || is_requested && !user_toolchain.variables.is_empty()
            || clang_supports_target && user_toolchain.compiler.contains("clang");
        let mut candidates = Vec::new();
        if is_usable {
            candidates.push(user_toolchain);
        }
        if is_native {
            candidates.push(create_toolchain("gcc", &[]));
        }
        if let Some(prefix) = compilers::find_cross_prefix(tree, &definition.name) {
            let assignment = format!("CROSS_COMPILE={prefix}");
            candidates.push(create_toolchain(&format!("{prefix}gcc"), &[&assignment]));
        }
        if clang_supports_target
            && let Some((compiler, assignment)) = compilers::select_clang(tree, &definition.name)
        {
            candidates.push(create_toolchain(&compiler, &[&assignment]));
        }
        if !is_native {
            let compiler = if is_installed("gcc") { "gcc" } else { "clang" };
            let host_toolchain = create_toolchain(
                compiler,
                &[&format!("CC={compiler}"), &format!("HOSTCC={compiler}"), "CROSS_COMPILE="],
            );
            candidates.push(Toolchain { is_preprocessor_only: true, ..host_toolchain });
        }
        candidates.retain(|toolchain| toolchain.find_programs().next().is_some());
        candidates.dedup();
        candidates
    }

    /// Returns the paths of the installed programs in `compiler`, such as both of `ccache gcc`.
    pub(crate) fn find_programs(&self) -> impl Iterator<Item = PathBuf> {
        self.compiler.split_whitespace().filter_map(|word| which::which(word).ok())
    }

    /// Returns a key that changes with the toolchain's variables, and when a tool is replaced.
    pub(crate) fn compute_cache_key(&self) -> u128 {
        let values = self.variables.iter().filter_map(|variable| variable.split_once('='));
        let words = values.flat_map(|(_, value)| value.split_whitespace());
        // A value can be a program outside `PATH`, a prefix of programs, or their directory.
        let directories = words.filter_map(|word| Some(PathBuf::from(word.rsplit_once('/')?.0)));
        let programs = Vec::from_iter(self.find_programs().map(|path| stamp_path(&path)));
        compute_digest(&(
            (self.alias.as_str(), &self.variables, &self.compiler),
            (programs, stamp_directories(directories), get_installation_stamp()),
        ))
    }

    /// Returns the first line of the compiler's `--version`, followed by `variables`.
    pub(crate) fn query_description(&self) -> String {
        let program = self.compiler.split_whitespace().last().unwrap_or_default();
        let output =
            std::process::Command::new(program).arg("--version").env("LC_ALL", "C").output();
        let stdout = output.map(|output| output.stdout).unwrap_or_default();
        let stdout = String::from_utf8_lossy(&stdout);
        let mut words = vec![stdout.lines().next().unwrap_or(program)];
        words.extend(self.variables.iter().map(String::as_str));
        words.join(" ")
    }

    /// Returns the packages to install for the architecture `name`.
    pub(crate) fn suggest_compiler(tree: &Tree, name: &str) -> String {
        compilers::suggest_packages(tree, name)
    }
}

/// Returns a key that changes whenever another toolchain may be selected for any architecture.
pub(crate) fn compute_selection_key(tree: &Tree) -> u128 {
    let variables = TOOL_VARIABLES.into_iter().chain(["ARCH", "MAKEFLAGS"]);
    let toolchain = Toolchain::from_environment(tree, ArchitectureId::default(), "".into());
    let values = Vec::from_iter(variables.map(get_environment_variable));
    compute_digest(&(values, toolchain.compute_cache_key()))
}

/// Returns the value that the top Makefile of a kbuild tree takes from the user for a tool variable.
fn get_kbuild_variable(tree: &Tree, name: &str) -> Option<String> {
    let reads_environment = |name: &str| {
        is_kbuild_input(name)
            || ["CC", "HOSTCC"].contains(&name) && !is_assigned_by_makefile(tree, name)
    };
    let value = get_make_variable(name, &reads_environment)?;
    // U-Boot, BusyBox and Linux before 5.7 ignore `LLVM`.
    (name != "LLVM" || tree.file_contains("Makefile", "$(LLVM)")).then_some(value)
}
