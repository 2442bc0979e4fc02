//! The profile and the architectures of a tree.

use super::profile::Profile;
use crate::base::{ArchitectureId, IndexVec, Name, deduplicate, path};
use anyhow::{Result, bail};
use std::sync::Arc;

/// Values of `ARCH` that the kernel's Makefile maps to another directory under `arch/`.
const ALIASES: [(&str, &str); 9] = [
    ("x86_64", "x86"),
    ("i386", "x86"),
    ("sparc64", "sparc"),
    ("sparc32", "sparc"),
    ("parisc64", "parisc"),
    ("parisc32", "parisc"),
    ("sh64", "sh"),
    ("tilegx", "tile"),
    ("tilepro", "tile"),
];

/// Pairs of an architecture and another whose headers are on its include path.
const HEADER_FALLBACKS: [(&str, &str); 2] = [("um", "x86"), ("m68knommu", "m68k")];

/// The root Kconfig files of User-Mode Linux in versions before it used the common root.
const OLD_UM_ROOTS: [&str; 2] = ["arch/x86/um/Kconfig", "arch/um/Kconfig.x86"];

/// One instantiation of the Kconfig files. A tree without `arch/` has a single one, named
/// "default".
#[derive(Clone, Debug)]
pub(crate) struct Architecture {
    pub(crate) name: Name,
    /// The values of `ARCH` that select it, its own name first.
    pub(crate) aliases: Vec<Name>,
    pub(crate) root_kconfig: Name,
    /// The architecture whose headers are on the include path besides its own.
    pub(crate) header_fallback: Option<Name>,
}

impl Architecture {
    /// Describes the architecture `name` of a tree with the sorted paths `files`.
    fn new(name: &str, profile: &Profile, files: &[Name]) -> Architecture {
        let exists = |path: &str| files.binary_search(&Name::from(path)).is_ok();
        let architecture_kconfig = format!("arch/{name}/Kconfig");
        let root_kconfig = if name == "um"
            && !exists(&architecture_kconfig)
            && let Some(root) = OLD_UM_ROOTS.into_iter().find(|root| exists(root))
        {
            root
        } else if exists(&profile.root) || !exists(&architecture_kconfig) {
            profile.root.as_str()
        } else {
            architecture_kconfig.as_str()
        };
        let mut aliases = vec![Name::from(name)];
        for (alias, directory) in ALIASES {
            if directory == name {
                aliases.push(alias.into());
            }
        }
        let fallback = HEADER_FALLBACKS.iter().find(|(architecture, _)| *architecture == name);
        Architecture {
            name: name.into(),
            aliases,
            root_kconfig: root_kconfig.into(),
            header_fallback: fallback.map(|(_, fallback)| Name::from(fallback)),
        }
    }
}

/// Returns whether `file` is `arch/NAME/Kconfig` or `arch/NAME/Kconfig.common`.
fn is_architecture_kconfig(file: &str) -> bool {
    let components = file.strip_prefix("arch/").and_then(|rest| rest.split_once('/'));
    components.is_some_and(|(_, name)| name == "Kconfig" || name == "Kconfig.common")
}

#[derive(Clone, Debug)]
pub struct Dialect {
    pub(crate) profile: Arc<Profile>,
    /// The prefix that turns a symbol name into its macro and its make variable.
    pub prefix: &'static str,
    /// Sorted by name.
    pub(crate) architectures: IndexVec<ArchitectureId, Architecture>,
}

impl std::ops::Deref for Dialect {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

impl Dialect {
    pub(super) fn new(profile: Arc<Profile>, files: &[Name]) -> Dialect {
        let mut names = Vec::new();
        if profile.has_architectures {
            let kconfig_files = files.iter().filter(|file| is_architecture_kconfig(file));
            names = deduplicate(
                kconfig_files.filter_map(|file| path::get_architecture_name(file.as_str())),
            );
            names.sort_unstable();
        }
        if names.is_empty() {
            names.push("default");
        }
        Dialect {
            prefix: profile.prefix.as_str(),
            architectures: names
                .into_iter()
                .map(|name| Architecture::new(name, &profile, files))
                .collect(),
            profile,
        }
    }

    /// Returns whether the tree is built with Linux's make targets and `ARCH`.
    pub(crate) fn is_linux(&self) -> bool {
        self.kbuild.is_some() && self.has_architectures
    }

    /// Returns whether `file` is below a directory of the profile's `foreign` key.
    pub fn is_foreign(&self, file: &str) -> bool {
        self.foreign.iter().any(|directory| path::is_within(file, directory))
    }

    /// Returns whether `file` is exported to user space, where no configuration exists.
    pub(crate) fn is_uapi_header(&self, file: &str) -> bool {
        file.contains("include/uapi/")
    }

    /// Returns the architecture that has `name` as its name or as an alias.
    pub fn find_architecture(&self, name: &str) -> Result<ArchitectureId> {
        let has_alias =
            |architecture: &Architecture| architecture.aliases.iter().any(|alias| *alias == name);
        if let Some(id) = self.architectures.position(has_alias) {
            return Ok(id);
        }
        let known_names = self.architectures.iter().flat_map(|architecture| &architecture.aliases);
        let known_names: Vec<&str> = known_names.map(|alias| alias.as_str()).collect();
        bail!("unknown architecture '{name}'; this tree has {}", known_names.join(", "))
    }

    /// Returns the index of the host's architecture among [`crate::kconfig::Kconfig::specs`].
    pub fn host_architecture(&self) -> Option<usize> {
        self.find_host_architecture().map(ArchitectureId::index)
    }

    /// Returns the host's architecture, if the tree has it.
    pub(crate) fn find_host_architecture(&self) -> Option<ArchitectureId> {
        let name = match std::env::consts::ARCH {
            "x86_64" => "x86",
            "aarch64" => "arm64",
            "riscv64" => "riscv",
            "powerpc64" => "powerpc",
            "s390x" => "s390",
            "loongarch64" => "loongarch",
            "mips64" => "mips",
            other => other,
        };
        self.find_architecture(name).ok()
    }

    /// Returns a rank that is higher for architectures whose compilers are more widely installed.
    pub(crate) fn get_popularity_rank(&self, id: ArchitectureId) -> Option<usize> {
        let by_popularity = ["s390", "mips", "riscv", "powerpc", "arm", "arm64", "x86"];
        by_popularity.iter().position(|name| self.architectures[id].name == *name)
    }

    /// Returns the architecture whose directory contains `file`.
    pub(crate) fn find_file_architecture(&self, file: &str) -> Option<ArchitectureId> {
        let name = path::get_architecture_name(file)?;
        self.architectures.position(|architecture| architecture.name == name)
    }
}
