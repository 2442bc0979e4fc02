//! The input and the result of a traced build, which records how make treats selected files.

use super::build_directory::BuildDirectory;
use super::compile_command::CompileCommand;
use super::source_overlay;
use crate::base::{FileId, Name, Set, path};
use crate::kbuild::Linkage;
use crate::project::Project;
use anyhow::Result;
use std::path::Path;
use std::process::Command;

/// The subdirectory in which the compiler wrapper writes one file for each command.
const RECORD_DIRECTORY: &str = "coroner-commands";

/// The files and directories that a traced build must visit. Paths are relative to the root.
#[derive(Default)]
pub(crate) struct TraceRequest {
    pub(crate) sources: Vec<Name>,
    pub(crate) targets: Vec<String>,
    /// The subset of `targets` that only a custom rule builds.
    pub(crate) custom_targets: Vec<String>,
    /// The directories through which make descends to `targets`.
    pub(crate) directories: Vec<Name>,
    /// The directories that only a recipe enters.
    pub(crate) entry_directories: Vec<Name>,
    /// Whether the configuration probably builds none of `targets`, and so needs no headers.
    pub(crate) expects_no_target: bool,
    /// Whether the commands get the flags of `W=1`.
    pub(crate) has_extra_warnings: bool,
}

impl TraceRequest {
    pub(crate) fn from_units(project: &Project, units: &[FileId]) -> TraceRequest {
        let kbuild = &project.kbuild;
        let mut request = TraceRequest::default();
        let mut makefile_directories: Set<Name> = Set::default();
        for &unit in units {
            let source = project.path(unit);
            request.sources.push(source);
            for target in list_make_targets(project, unit) {
                if target.has_custom_rule {
                    request.custom_targets.push(target.path.clone());
                }
                request.targets.push(target.path);
            }
            request.directories.extend(path::ancestors(&source).map(Name::from));
            for variant in kbuild.variants[unit].iter() {
                let directory = kbuild.makefiles[variant.makefile].directory;
                request.directories.push(directory);
                makefile_directories.insert(directory);
            }
        }
        request.add_parent_directories(project);
        for makefile in kbuild.makefiles.iter() {
            if !makefile.is_reached && makefile_directories.contains(&makefile.directory) {
                request.entry_directories.push(makefile.directory);
            }
        }
        request
    }

    /// Adds the directories through which make descends to `self.directories`, transitively.
    pub(crate) fn add_parent_directories(&mut self, project: &Project) {
        let mut directories: Set<Name> = self.directories.iter().copied().collect();
        loop {
            let makefiles = project.kbuild.makefiles.iter();
            let entered = makefiles.filter(|makefile| directories.contains(&makefile.directory));
            let parents = entered.flat_map(|makefile| makefile.parents.iter().copied());
            let added: Vec<Name> = parents.filter(|parent| !directories.contains(parent)).collect();
            if added.is_empty() {
                break;
            }
            directories.extend(added);
        }
        self.directories = directories.into_iter().collect();
    }
}

#[derive(Default)]
pub(crate) struct BuildTrace {
    pub(crate) entered_directories: Set<String>,
    /// The requested targets that are in make's object lists.
    pub(crate) listed_targets: Set<String>,
    pub(crate) compile_commands: Vec<CompileCommand>,
    /// The first error line, if the build failed.
    pub(crate) error: Option<String>,
    /// The linker and its flags. Empty if `is_complete_build` is true.
    pub(crate) linker_command: Vec<String>,
    /// Whether the build also compiled and linked, so that `log` has all its diagnostics.
    pub(crate) is_complete_build: bool,
    /// The stderr of make.
    pub(crate) log: String,
}

impl BuildTrace {
    /// Returns the commands that compile `source`, with their indices in `compile_commands`.
    pub(crate) fn find_commands(
        &self,
        source: Name,
    ) -> impl Iterator<Item = (usize, &CompileCommand)> {
        let commands = self.compile_commands.iter().enumerate();
        commands.filter(move |(_, command)| command.source == source)
    }

    /// Returns whether make compiled `unit`, or has one of its targets in an object list.
    pub(crate) fn builds_unit(&self, project: &Project, unit: FileId) -> bool {
        self.find_commands(project.path(unit)).next().is_some()
            || list_make_targets(project, unit)
                .any(|target| self.listed_targets.contains(&target.path))
    }

    /// Returns a command with the linker of the build and its flags.
    pub(crate) fn create_linker_command(&self, directory: &BuildDirectory) -> Command {
        let words = &self.linker_command;
        let mut command = directory.create_command(words.first().map_or("ld", String::as_str));
        command.args(words.iter().skip(1));
        command
    }

    /// Returns ` (ERROR)` if the build failed, and otherwise an empty string.
    pub(crate) fn format_error_suffix(&self) -> String {
        self.error.as_ref().map_or(String::new(), |error| format!(" ({error})"))
    }
}

struct UnitTarget {
    path: String,
    has_custom_rule: bool,
}

/// Returns the targets that may compile `unit`: those of the Kbuild model, and its stem with `.o`.
fn list_make_targets(project: &Project, unit: FileId) -> impl Iterator<Item = UnitTarget> {
    let default_target = project
        .path(unit)
        .rsplit_once('.')
        .map(|(stem, _)| UnitTarget { path: format!("{stem}.o"), has_custom_rule: false });
    let model_targets = project.kbuild.variants[unit].iter().filter_map(|variant| {
        let path = path::join("", &variant.target)?;
        Some(UnitTarget { path, has_custom_rule: variant.linkage == Linkage::CustomRule })
    });
    model_targets.chain(default_target)
}

/// Sets the variables with which the compiler wrapper records the commands for `request.sources`.
pub(crate) fn enable_recording(
    directory: &BuildDirectory,
    command: &mut Command,
    request: &TraceRequest,
) -> Result<()> {
    let file_names: Set<&str> =
        request.sources.iter().map(|source| path::file_name(source)).collect();
    let list_path = directory.path.join("coroner-watched");
    source_overlay::replace_file(&list_path, Vec::from_iter(file_names).join("\n").as_bytes())?;
    command.env("CORONER_WATCHED", list_path);
    command.env("CORONER_RECORD", &directory.environment.compiler_wrapper);
    command.env("CORONER_COMMANDS", directory.recreate_subdirectory(RECORD_DIRECTORY)?);
    Ok(())
}

/// Returns the distinct recorded commands for files below `source_directory`, sorted.
pub(crate) fn read_recorded_commands(
    directory: &BuildDirectory,
    source_directory: &Path,
) -> Result<Vec<CompileCommand>> {
    let wrapper = &directory.environment.compiler_wrapper;
    let mut commands = Vec::new();
    for entry in std::fs::read_dir(directory.path.join(RECORD_DIRECTORY))? {
        let record = source_overlay::read_regular_file(&entry?.path())?;
        commands.extend(CompileCommand::parse(&record, source_directory, wrapper));
    }
    commands.sort();
    commands.dedup();
    Ok(commands)
}
