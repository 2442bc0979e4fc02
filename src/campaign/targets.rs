//! The make targets of a campaign. make compiles a requested file even if the configuration excludes
//! it, and an error in such a file is meaningless. An excluded target is therefore not requested.

use crate::base::{Condition, FileId, deduplicate};
use crate::build::BuildJob;
use crate::kbuild::Linkage;
use crate::kconfig::dotconfig::Answers;
use crate::project::Project;
use crate::sample::ConfigSpace;

pub(crate) struct MakeTarget {
    pub(crate) name: String,
    /// The condition under which a full build makes the target. It is true for a target that is
    /// neither an object nor a directory.
    pub(crate) presence_condition: Condition,
    pub(crate) sources: Vec<FileId>,
    /// The goals to pass to make, each with its condition. A composite object has a make rule only
    /// as a module.
    make_goals: Vec<(String, Condition)>,
}

/// Empty for a full build.
#[derive(Default)]
pub(crate) struct MakeTargets(pub(super) Vec<MakeTarget>);

impl MakeTarget {
    fn from_name(project: &Project, name: &str) -> MakeTarget {
        let path = name.trim_start_matches("./");
        let variants = &project.kbuild.variants;
        let mut conditions = Vec::new();
        let mut part_goals = Vec::new();
        let mut sources = Vec::new();
        if let Some(directory) = path.strip_suffix('/') {
            for makefile in project.kbuild.makefiles.iter() {
                if makefile.directory == directory && makefile.is_reached {
                    conditions.push(&makefile.entry_condition);
                }
            }
            sources.extend(
                project.tree.files_below(directory).filter(|&file| !variants[file].is_empty()),
            );
        } else if let Some((stem, suffix @ ("o" | "ko" | "s" | "i" | "lst" | "ll"))) =
            path.rsplit_once('.')
        {
            let object = format!("{stem}.o");
            for (file, file_variants) in variants.iter_enumerated() {
                for variant in file_variants.iter() {
                    let is_module = variant.linkage == Linkage::Module;
                    let matches_object =
                        variant.target == *object || variant.link_target == *object;
                    if !matches_object || suffix == "ko" && !is_module {
                        continue;
                    }
                    if variant.target == *object || is_module && ["o", "ko"].contains(&suffix) {
                        conditions.push(&variant.presence_condition);
                    } else {
                        let part = format!("{}.{suffix}", variant.target.trim_end_matches(".o"));
                        part_goals.push((part, variant.presence_condition.clone()));
                    }
                    sources.push(file);
                }
            }
        }
        let is_unknown = conditions.is_empty() && part_goals.is_empty();
        let condition = if is_unknown { Condition::TRUE } else { Condition::any(conditions) };
        let mut make_goals = vec![(name.into(), condition)];
        make_goals.extend(part_goals);
        let presence_condition = Condition::any(make_goals.iter().map(|(_, condition)| condition));
        MakeTarget {
            name: name.into(),
            presence_condition,
            sources: deduplicate(sources),
            make_goals,
        }
    }
}

impl MakeTargets {
    pub(crate) fn new(project: &Project, names: &[String]) -> MakeTargets {
        MakeTargets(names.iter().map(|name| MakeTarget::from_name(project, name)).collect())
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.0.iter().map(|target| target.name.as_str()).collect()
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = FileId> {
        self.0.iter().flat_map(|target| target.sources.iter().copied())
    }

    /// Returns the make goals for the configuration `values`, or `None` if it excludes all targets.
    pub(crate) fn select_goals(
        &self,
        space: &ConfigSpace,
        values: &Answers,
    ) -> Option<Vec<String>> {
        let goals = self.0.iter().flat_map(|target| &target.make_goals);
        let selected = goals.filter(|(_, condition)| space.may_hold(values, condition));
        let names = Vec::from_iter(selected.map(|(name, _)| name.clone()));
        (self.0.is_empty() || !names.is_empty()).then_some(names)
    }

    /// Returns a job that builds and tests the targets, and continues after errors.
    pub(crate) fn create_job(&self, space: &ConfigSpace, values: &Answers) -> Option<BuildJob> {
        let targets = self.select_goals(space, values)?;
        Some(BuildJob {
            config: space.format_config(values),
            targets,
            keeps_going: true,
            is_tested: true,
        })
    }
}
