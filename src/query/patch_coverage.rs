//! Groups the lines of a change into few configurations that together compile them.

use super::request::ConfigRequest;
use super::solve_config::ConfigSolver;
use crate::base::{ArchitectureId, Condition, Location, deduplicate, path};
use crate::logic::Bit;
use crate::model::{Model, Stance};
use crate::project::Project;
use std::cmp::Reverse;

/// The number of requests against which the conflicts of each request are counted.
const MAX_COMPARED_REQUESTS: usize = 200;

pub(crate) struct PatchCoverage {
    /// The requests of each configuration. There is at least one group.
    pub(crate) groups: Vec<Vec<ConfigRequest>>,
    /// The first changed line of each omitted branch, with the architectures that can compile it.
    pub(crate) omitted_lines: Vec<(Location, Vec<&'static str>)>,
}

/// Groups `lines` into configurations, each of which also satisfies `common_requests`.
#[tracing::instrument(skip_all)]
pub(crate) fn cover_lines(
    project: &Project,
    solver: &ConfigSolver,
    architecture: ArchitectureId,
    lines: &[Location],
    common_requests: &[ConfigRequest],
) -> PatchCoverage {
    let mut model = solver.create_model();
    let common_goals = ConfigRequest::build_goals(common_requests, &mut model);
    let mut requests: Vec<(ConfigRequest, Bit)> = Vec::new();
    let mut omitted_lines = Vec::new();
    for file_lines in lines.chunk_by(|a, b| a.path == b.path) {
        let path = file_lines[0].path;
        let Some(file) = project.tree.find_file(&path) else { continue };
        if !path::is_c_source(&path) || project.is_host_program(file) {
            continue;
        }
        let branch_tree = project.arms(file);
        let get_branch = |location: &Location| branch_tree.find_branch_at_line(location.line);
        for branch in deduplicate(file_lines.iter().map(get_branch)) {
            let first_line = file_lines.iter().find(|location| get_branch(location) == branch);
            let Some(&location) = first_line else { continue };
            let request =
                ConfigRequest::from_line(project, architecture, file, Some(location.line));
            if let Some(goal) = request.choose_goal(&mut model, &common_goals) {
                requests.push((request, goal));
            } else {
                let condition =
                    project.presence(file).and(&branch_tree.get_branch_condition(branch));
                omitted_lines.push((location, find_satisfying_architectures(project, &condition)));
            }
        }
    }
    let mut groups = vec![(common_requests.to_vec(), common_goals.clone())];
    for index in sort_by_conflict_count(&mut model, &requests) {
        let (request, goal) = requests[index].clone();
        let first_fit = groups.iter().position(|(_, goals)| {
            model.is_possible(&[&goals[..], &[goal]].concat(), Stance::Ordinary)
        });
        let group_index = first_fit.unwrap_or(groups.len());
        if first_fit.is_none() {
            groups.push((common_requests.to_vec(), common_goals.clone()));
        }
        let (group_requests, group_goals) = &mut groups[group_index];
        group_requests.push(request);
        group_goals.push(goal);
    }
    let groups = groups.into_iter().map(|(requests, _)| requests).collect();
    PatchCoverage { groups, omitted_lines }
}

fn find_satisfying_architectures(project: &Project, condition: &Condition) -> Vec<&'static str> {
    let mut names = Vec::new();
    for spec in project.kconfig.specs.iter() {
        let mut model = Model::new(spec);
        let bit = model.bit(condition);
        if model.is_possible(&[bit], Stance::Ordinary) {
            names.push(spec.architecture.name.as_str());
        }
    }
    names
}

/// Returns the indices of `requests` by descending number of conflicts. In this order, first fit
/// needs fewer groups.
fn sort_by_conflict_count(model: &mut Model, requests: &[(ConfigRequest, Bit)]) -> Vec<usize> {
    let mut conflict_counts = Vec::new();
    for (_, goal) in requests {
        let others = requests.iter().take(MAX_COMPARED_REQUESTS);
        let conflicts =
            others.filter(|(_, other)| !model.is_possible(&[*goal, *other], Stance::Ordinary));
        conflict_counts.push(conflicts.count());
    }
    let mut indices = Vec::from_iter(0..requests.len());
    indices.sort_by_key(|&index| Reverse(conflict_counts[index]));
    indices
}
