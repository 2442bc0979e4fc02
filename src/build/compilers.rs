//! Finds the cross compilers and the releases of clang on `PATH`, and names the missing ones.

use super::toolchain::{Toolchain, is_installed, list_search_directories};
use crate::tree::Tree;
use regex::Regex;
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

/// The first components of the GNU triples of each architecture, if they differ from its name. The
/// first of each builds the most configurations.
const TRIPLE_PREFIXES: [(&str, &[&str]); 12] = [
    ("arm64", &["aarch64"]),
    ("x86", &["x86_64", "i686", "i586", "i486", "i386"]),
    ("loongarch", &["loongarch64", "loongarch32"]),
    ("mips", &["mips64el", "mips64", "mipsel", "mips"]),
    ("openrisc", &["or1k"]),
    ("parisc", &["hppa"]),
    ("powerpc", &["powerpc64le", "powerpc64", "powerpc", "ppc64le", "ppc64"]),
    ("riscv", &["riscv64", "riscv32"]),
    ("s390", &["s390x", "s390"]),
    ("sh", &["sh4", "sh"]),
    ("sparc", &["sparc64", "sparc"]),
    ("um", &[]),
];

/// The cross compilers that Debian and Ubuntu package as `gcc-TRIPLE`.
const DEBIAN_TRIPLES: [(&str, &str); 13] = [
    ("alpha", "alpha-linux-gnu"),
    ("arc", "arc-linux-gnu"),
    ("arm", "arm-linux-gnueabi"),
    ("arm64", "aarch64-linux-gnu"),
    ("m68k", "m68k-linux-gnu"),
    ("mips", "mips64el-linux-gnuabi64"),
    ("parisc", "hppa-linux-gnu"),
    ("powerpc", "powerpc64le-linux-gnu"),
    ("riscv", "riscv64-linux-gnu"),
    ("s390", "s390x-linux-gnu"),
    ("sh", "sh4-linux-gnu"),
    ("sparc", "sparc64-linux-gnu"),
    ("x86", "x86-64-linux-gnu"),
];

/// The names of the programs on `PATH` that may be a compiler, sorted.
static COMPILER_NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let entries = list_search_directories().flat_map(|path| path.read_dir()).flatten().flatten();
    let mut names = Vec::from_iter(entries.flat_map(|entry| entry.file_name().into_string()));
    names
        .retain(|name| (name.ends_with("-gcc") || name.starts_with("clang")) && is_installed(name));
    names.sort();
    names.dedup();
    names
});

/// The suffix and the major version of the newest clang. Debian appends `-VERSION` to each name.
static NEWEST_CLANG: LazyLock<Option<(String, u32)>> = LazyLock::new(|| {
    let find_version = |name: &String| {
        let suffix = name.strip_prefix("clang")?;
        let version = match suffix.strip_prefix('-') {
            Some(digits) => digits.parse().ok()?,
            None if suffix.is_empty() => query_clang_version()?,
            None => return None,
        };
        Some((suffix.to_owned(), version))
    };
    let releases = COMPILER_NAMES.iter().filter_map(find_version);
    releases.max_by_key(|(suffix, version)| (*version, has_llvm_tools(suffix)))
});

fn query_clang_version() -> Option<u32> {
    // The real path usually has the version, and starting clang takes 30 ms.
    let path = which::which("clang").ok()?.canonicalize().ok()?;
    let pattern = Regex::new(r"/(?:clang|llvm)-(\d+)(?:/bin/clang)?$").ok()?;
    if let Some(captures) = pattern.captures(path.to_str()?) {
        return captures[1].parse().ok();
    }
    query_compiler("clang", "-dumpversion").split('.').next()?.parse().ok()
}

fn query_compiler(program: &str, flag: &str) -> String {
    let output = Command::new(program).arg(flag).output();
    output.map_or(String::new(), |output| String::from_utf8_lossy(&output.stdout).into())
}

fn has_llvm_tools(suffix: &str) -> bool {
    ["ld.lld", "llvm-nm"].iter().all(|tool| is_installed(&format!("{tool}{suffix}")))
}

pub(super) fn is_clang_target(tree: &Tree, architecture: &str) -> bool {
    tree.file_contains("scripts/Makefile.clang", &format!("CLANG_TARGET_FLAGS_{architecture}\t"))
}

/// Returns the oldest major version of clang that `tree` accepts for `architecture`, or 0.
fn read_minimum_clang_version(tree: &Tree, architecture: &str) -> u32 {
    let script = tree.read_text("scripts/min-tool-version.sh").unwrap_or_default();
    let mut applies = true;
    for line in script.lines().skip_while(|line| *line != "llvm)").map(str::trim) {
        if let Some(version) = line.strip_prefix("echo ").filter(|_| applies) {
            return version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0);
        }
        applies =
            !line.contains("ARCH") || line.split_whitespace().any(|word| word == architecture);
    }
    0
}

/// Returns the newest clang and the make variable that selects it, if `tree` accepts that release.
pub(super) fn select_clang(tree: &Tree, architecture: &str) -> Option<(String, String)> {
    let (suffix, version) = NEWEST_CLANG.as_ref()?;
    if *version < read_minimum_clang_version(tree, architecture) {
        return None;
    }
    let compiler = format!("clang{suffix}");
    let assignment = if !has_llvm_tools(suffix) {
        format!("CC={compiler}")
    } else if suffix.is_empty() {
        "LLVM=1".into()
    } else {
        format!("LLVM={suffix}")
    };
    Some((compiler, assignment))
}

fn list_triple_prefixes(name: &str) -> Vec<&str> {
    TRIPLE_PREFIXES
        .iter()
        .find(|(known, _)| *known == name)
        .map_or(vec![name], |(_, triples)| triples.to_vec())
}

/// Returns the architecture of `tree` that `triple` names.
fn find_triple_architecture<'a>(tree: &'a Tree, triple: &str) -> Option<&'a str> {
    let processor = triple.split('-').next().unwrap_or_default();
    let names = tree.dialect.architectures.iter().map(|known| known.name.as_str());
    let stems =
        names.flat_map(|name| list_triple_prefixes(name).into_iter().map(move |stem| (stem, name)));
    let matching = stems.filter(|(stem, _)| processor.starts_with(stem));
    matching.max_by_key(|(stem, _)| stem.len()).map(|(_, name)| name)
}

/// Returns whether the compiler with the `CROSS_COMPILE` value `prefix` targets the architecture `name`.
/// A prefix that names no architecture, such as `cross-`, is resolved with `-dumpmachine`.
pub(super) fn is_target_of_prefix(tree: &Tree, prefix: &str, name: &str) -> bool {
    static MACHINE: OnceLock<String> = OnceLock::new();
    let query_machine = || {
        let compiler = format!("{prefix}gcc");
        query_compiler(compiler.split_whitespace().last().unwrap_or_default(), "-dumpmachine")
    };
    let triple = prefix.rsplit(['/', ' ']).next().unwrap_or_default();
    let target = find_triple_architecture(tree, triple)
        .or_else(|| find_triple_architecture(tree, MACHINE.get_or_init(query_machine)));
    target == Some(name)
}

/// Returns the value of `CROSS_COMPILE` for the best gcc on `PATH` that targets `architecture`. A
/// compiler for bare metal builds Linux too, but one for Linux is better.
pub(super) fn find_cross_prefix(tree: &Tree, architecture: &str) -> Option<String> {
    let is_usable = |prefix: &&str| {
        ["linux", "-elf-", "-eabi-"].iter().any(|system| prefix.contains(system))
            && find_triple_architecture(tree, prefix) == Some(architecture)
    };
    let stems = list_triple_prefixes(architecture);
    let rank_prefix = |prefix: &&str| {
        let stem_index = stems.iter().position(|stem| prefix.split('-').next() == Some(stem));
        (!prefix.contains("linux"), stem_index.unwrap_or(usize::MAX), !prefix.contains("linux-gnu"))
    };
    let prefixes = COMPILER_NAMES.iter().filter_map(|name| name.strip_suffix("gcc"));
    prefixes.filter(is_usable).min_by_key(rank_prefix).map(String::from)
}

/// Returns the compilers that can build `architecture`, by their package names in Debian.
pub(super) fn suggest_packages(tree: &Tree, architecture: &str) -> String {
    let dialect = &tree.dialect;
    let host = dialect.find_host_architecture().map(|id| dialect.architectures[id].name);
    if !dialect.is_linux() {
        return Toolchain::from_environment(tree, Default::default(), architecture.into()).compiler;
    }
    let Some(&stem) = list_triple_prefixes(architecture).first() else { return "gcc".into() };
    if host.is_some_and(|name| name == architecture) {
        return "gcc".into();
    }
    let gcc = match DEBIAN_TRIPLES.iter().find(|(name, _)| *name == architecture) {
        Some((_, triple)) => format!("gcc-{triple}"),
        None => format!("{stem}-linux-gcc from kernel.org's crosstool"),
    };
    if !is_clang_target(tree, architecture) {
        return gcc;
    }
    let version = read_minimum_clang_version(tree, architecture);
    format!("{gcc}, or clang, lld and llvm {version} or later")
}
