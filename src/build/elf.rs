//! Reads the symbols and the module information of an ELF object file.

use super::build_directory::BuildDirectory;
use super::source_overlay;
use super::trace::BuildTrace;
use crate::base::{Map, Name, Set};
use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use std::path::PathBuf;

pub(crate) struct ElfObject {
    pub(crate) path: PathBuf,
    /// Maps each defined symbol to whether it is global.
    definitions: Map<Name, bool>,
    /// The undefined, non-weak symbols that are referenced outside `.exit*` sections.
    references: Set<Name>,
    /// The undefined, non-weak symbols that are referenced in `.exit*` sections.
    exit_references: Set<Name>,
    /// The subset of `references` from sections that are never freed.
    resident_references: Set<Name>,
    /// Whether a section references one of the object's own that the kernel frees earlier.
    pub(crate) references_discarded_section: bool,
    exports: Map<Name, Export>,
    /// The `TAG=VALUE` strings of `.modinfo`.
    module_info: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Export {
    pub(crate) is_gpl_only: bool,
    /// Empty for the default namespace.
    pub(crate) namespace: String,
}

/// How long the kernel keeps a section of code or data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lifetime {
    Resident,
    Init,
    Exit,
}

fn classify_section(name: &str) -> Option<Lifetime> {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|start| name.starts_with(start));
    if starts_with_any(&[".init.text", ".init.data", ".init.rodata"]) {
        Some(Lifetime::Init)
    } else if starts_with_any(&[".exit.text", ".exit.data"]) {
        Some(Lifetime::Exit)
    } else if name == ".data" || starts_with_any(&[".text", ".data.rel", ".export_symbol"]) {
        Some(Lifetime::Resident)
    } else {
        None
    }
}

impl ElfObject {
    pub(crate) fn read(path: PathBuf) -> Result<ElfObject> {
        let bytes = source_overlay::read_regular_file(&path)?;
        let elf = object::File::parse(&bytes[..])?;
        let definitions = elf
            .symbols()
            .filter(|elf_symbol| !elf_symbol.is_undefined())
            .filter_map(|elf_symbol| Some((elf_symbol.name().ok()?.into(), elf_symbol.is_global())))
            .collect();
        let module_info = elf.section_by_name(".modinfo").and_then(|section| section.data().ok());
        let mut object = ElfObject {
            path,
            definitions,
            references: Set::default(),
            exit_references: Set::default(),
            resident_references: Set::default(),
            references_discarded_section: false,
            exports: read_exports(&elf),
            module_info: split_strings(module_info.unwrap_or_default()).collect(),
        };
        for section in elf.sections() {
            object.add_references(&elf, &section)?;
        }
        Ok(object)
    }

    fn add_references(&mut self, elf: &object::File, section: &object::Section) -> Result<()> {
        let name = section.name()?;
        if name.starts_with(".discard") || name.starts_with(".debug") {
            return Ok(());
        }
        let lifetime = classify_section(name);
        for (_, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let elf_symbol = elf.symbol_by_index(index)?;
            if let Some(target_index) = elf_symbol.section_index() {
                let target = classify_section(elf.section_by_index(target_index)?.name()?);
                let is_discarded = matches!(target, Some(Lifetime::Init | Lifetime::Exit));
                self.references_discarded_section |=
                    is_discarded && lifetime.is_some() && lifetime != target;
            } else if elf_symbol.is_undefined() && !elf_symbol.is_weak() {
                let symbol_name = Name::from(elf_symbol.name()?);
                if name.starts_with(".exit") {
                    self.exit_references.insert(symbol_name);
                } else {
                    self.references.insert(symbol_name);
                }
                if lifetime == Some(Lifetime::Resident) {
                    self.resident_references.insert(symbol_name);
                }
            }
        }
        Ok(())
    }

    /// References from `__exit` code count only if `is_exit_code_linked` is true.
    pub(crate) fn requires_symbol(&self, name: Name, is_exit_code_linked: bool) -> bool {
        self.references.contains(&name)
            || (is_exit_code_linked && self.exit_references.contains(&name))
    }

    /// Returns the undefined symbols, sorted.
    pub(crate) fn list_references(&self) -> Vec<Name> {
        self.references.union(&self.exit_references).copied().sorted().collect()
    }

    pub(crate) fn list_resident_references(&self) -> Vec<Name> {
        self.resident_references.iter().copied().sorted().collect()
    }

    /// Returns whether `name` is defined and global.
    pub(crate) fn defines_symbol(&self, name: Name) -> bool {
        self.definitions.get(&name) == Some(&true)
    }

    pub(crate) fn has_definition(&self, name: Name) -> bool {
        self.definitions.contains_key(&name)
    }

    pub(crate) fn find_export(&self, name: Name) -> Option<&Export> {
        self.exports.get(&name)
    }

    /// Returns the values of `tag` in `.modinfo`.
    pub(crate) fn list_module_info(&self, tag: &str) -> impl Iterator<Item = &str> {
        self.module_info.iter().filter_map(move |text| text.strip_prefix(tag)?.strip_prefix('='))
    }

    /// Links the object with `others` alone, and returns the linker's messages.
    pub(crate) fn link(
        &self,
        directory: &BuildDirectory,
        trace: &BuildTrace,
        others: &[&ElfObject],
    ) -> Result<String> {
        let mut command = trace.create_linker_command(directory);
        command.args(["--noinhibit-exec", "-o"]).arg(self.path.with_extension("linked"));
        Ok(directory
            .run_command(command.arg(&self.path).args(others.iter().map(|other| &other.path)))?
            .stderr)
    }
}

fn split_strings(bytes: &[u8]) -> impl Iterator<Item = String> {
    bytes.split_str("\0").map(|text| text.to_str_lossy().into_owned())
}

/// Since Linux 6.5, `__export_symbol_NAME` labels the license and the namespace. Before that, the
/// section of `__ksymtab_NAME` gives the license, and `__kstrtabns_NAME` labels the namespace.
fn read_exports(elf: &object::File) -> Map<Name, Export> {
    let mut exports: Map<Name, Export> = Map::default();
    for elf_symbol in elf.symbols() {
        let Some(Ok(section)) = elf_symbol.section_index().map(|index| elf.section_by_index(index))
        else {
            continue;
        };
        let label = elf_symbol.name().unwrap_or_default();
        let data = section.data().unwrap_or_default();
        let mut strings =
            split_strings(data.get(elf_symbol.address() as usize..).unwrap_or_default());
        if let Some(name) = label.strip_prefix("__export_symbol_") {
            let is_gpl_only = strings.next().is_some_and(|license| license == "GPL");
            let namespace = strings.next().unwrap_or_default();
            exports.insert(name.into(), Export { is_gpl_only, namespace });
        } else if let Some(name) = label.strip_prefix("__ksymtab_") {
            let is_gpl_only = section.name().is_ok_and(|name| name.starts_with("___ksymtab_gpl"));
            exports.entry(name.into()).or_default().is_gpl_only = is_gpl_only;
        } else if let Some(name) = label.strip_prefix("__kstrtabns_") {
            exports.entry(name.into()).or_default().namespace = strings.next().unwrap_or_default();
        }
    }
    exports
}
