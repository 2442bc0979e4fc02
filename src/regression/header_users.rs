//! Selects the files that use the names which a change touches in a header or in an export.

use super::subjects::Subject;
use crate::base::path::{self, SourceKind};
use crate::base::{FileId, Map, Name, Set, split_words};
use crate::c::{ItemKind, compute_token_key};
use crate::change::ChangedLine;
use crate::project::Project;
use itertools::Itertools;

/// The number of users that are compiled for each changed file.
const MAX_USERS: usize = 4;

/// The number of names that are searched for.
const MAX_NAMES: usize = 48;

/// With more includers than this, all files are searched.
const MAX_INCLUDERS: usize = 3000;

/// Returns subjects for some users of the changed `lines` of `subject`, and the number of others.
pub(super) fn select_users(
    project: &Project,
    subject: &Subject,
    lines: &[ChangedLine],
) -> (Vec<Subject>, usize) {
    let is_header = SourceKind::Header.matches(&project.path(subject.file));
    let mut names = Vec::new();
    let mut includers = None;
    if is_header {
        names = list_changed_names(project, subject.file, lines);
        includers = project.find_transitive_includers([subject.file], MAX_INCLUDERS);
    } else {
        // A new export cannot break a user.
        for line in lines.iter().filter(|line| line.is_removed && line.text.starts_with("EXPORT_"))
        {
            names.extend(split_words(&line.text).nth(1).map(Name::from));
        }
    }
    names.truncate(MAX_NAMES);
    let own_architectures = project.list_architectures(subject.file);
    let may_use = |&file: &FileId| {
        file != subject.file
            && path::is_c_source(&project.path(file))
            && includers.as_ref().is_none_or(|includers| includers.contains(&file))
            && !project.is_host_program(file)
            && project.list_architectures(file).iter().any(|id| own_architectures.contains(id))
    };
    let files = if names.is_empty() {
        Vec::new()
    } else {
        project.scans.indices().filter(may_use).collect()
    };
    let occurrences = project.search_words(&files, &names);
    let users_by_name: Map<Name, Vec<FileId>> = occurrences
        .into_iter()
        .map(|(file, name)| (name, file))
        .into_group_map()
        .into_iter()
        .collect();

    // The rarest name is the most specific to the change. Each gets a user before any gets two.
    let own_path = project.path(subject.file);
    let rank_user = |&file: &FileId| {
        let path = project.path(file);
        let is_foreign =
            path::get_architecture_name(&path) != path::get_architecture_name(&own_path);
        let distance = std::cmp::Reverse(path::count_common_directories(&path, &own_path));
        (SourceKind::Assembly.matches(&path), is_foreign, distance, file)
    };
    let ranked = users_by_name.into_iter().sorted_by_key(|(name, users)| (users.len(), *name));
    let mut choices = Vec::new();
    for (name_index, (name, users)) in ranked.enumerate() {
        let users = users.into_iter().sorted_by_key(rank_user).enumerate();
        choices.extend(users.map(|(user_index, file)| (user_index, name_index, file, name)));
    }
    choices.sort_unstable();
    let user_count = Set::from_iter(choices.iter().map(|choice| choice.2)).len();
    let create_subject = |(_, _, file, name): (usize, usize, FileId, Name)| {
        let branches = project.get_cached_branches(file);
        let lines = project.find_lines_with_word(file, &name);
        let conditions =
            Vec::from_iter(lines.into_iter().map(|line| branches.get_line_condition(line)));
        let mut goals = if is_header { subject.branches.clone() } else { Vec::new() };
        for goal in &mut goals {
            goal.changed_line = None;
        }
        Subject {
            file,
            origin: subject.origin,
            condition: crate::base::Condition::any(&conditions),
            branches: goals,
            new_lines: Some(Vec::new()),
            may_lose_portability: false,
            lost_includes: Vec::new(),
        }
    };
    let chosen = choices.into_iter().unique_by(|choice| choice.2).take(MAX_USERS);
    (chosen.map(create_subject).collect(), user_count.saturating_sub(MAX_USERS))
}

/// Returns the names that the changed `lines` of `header` declare, or whose definitions contain them.
fn list_changed_names(project: &Project, header: FileId, lines: &[ChangedLine]) -> Vec<Name> {
    let text = project.tree.read_text(&project.path(header)).unwrap_or_default();
    let source_lines = Vec::from_iter(text.lines());
    let entries = &project.index().outlines[header];
    let mut names = Vec::new();
    for line in lines {
        let code = line.text.split("/*").next().unwrap_or_default().trim();
        if code.is_empty() || code.starts_with('*') || code.starts_with("//") {
            continue;
        }
        // The definition around an indented line starts at the last line that is not indented.
        let is_continuation = |text: &str| text.is_empty() || text.starts_with([' ', '\t', '{']);
        let mut start = (line.location.line as usize).min(source_lines.len());
        let mut heading = line.text.as_str();
        while start > 1 && (is_continuation(heading) || heading.starts_with("#if")) {
            start -= 1;
            heading = source_lines[start - 1];
        }
        let is_item = |word: &&str| {
            let key = compute_token_key(word);
            entries.iter().any(|entry| entry.name == key && entry.kind != ItemKind::Invocation)
        };
        let mut words = split_words(heading);
        if let Some(item) = split_words(heading).find(is_item) {
            names.push(item);
        } else if heading.starts_with('#') {
            names.extend(words.next().filter(|word| *word == "define").and(words.next()));
        } else {
            // A member, an enumerator, a type or a removed function: the last word of the declarator.
            let declarator = code.replacen("(*", " ", 1);
            let length =
                declarator.find(['(', '[', ':', '=', ';', ',', '{', ')']).unwrap_or(code.len());
            let name = split_words(&declarator[..length.min(declarator.len())]).last();
            names.extend(name.map(|name| Name::from(name).as_str()));
        }
    }
    names.into_iter().unique().map(Name::from).collect()
}
