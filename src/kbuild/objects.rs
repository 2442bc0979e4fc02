//! Extracts from an evaluated Makefile the objects and subdirectories that kbuild builds.

use super::eval::Evaluator;
use super::missing::{RuleIndex, RuleSearch, is_unlisted};
use super::rule::MakeRule;
use super::targets::{Linkage, MakefileTargets, MissingTarget, ObjectTarget, SubdirEdge};
use super::value::{MakeValue, UNKNOWN, ValueItem, match_stem};
use crate::base::{
    Atom, Condition, FreeVariable, InputDiagnostic, Location, Map, Name, Set, Tool, path,
};

/// The maximum number of rules between an object and its source.
const MAX_RULE_DEPTH: usize = 3;

pub(crate) struct TargetCollector<'a, 'e> {
    evaluator: &'e mut Evaluator<'a>,
    directory: &'e str,
    /// Each target or pattern of a rule, with its prerequisites, as paths from the root.
    rules: Vec<(String, Vec<ValueItem>)>,
    /// Maps an explicit target to its indexes in `rules`.
    rule_indexes: Map<String, Vec<usize>>,
    /// The indexes in `rules` of the pattern rules.
    pattern_rule_indexes: Vec<usize>,
    /// The base names of possible composite objects: each `name` for which a variable `name-suffix`
    /// exists.
    composite_names: Set<&'static str>,
    visited_targets: Set<String>,
    pub(crate) targets: MakefileTargets,
}

impl<'a, 'e> TargetCollector<'a, 'e> {
    pub(crate) fn new(evaluator: &'e mut Evaluator<'a>, directory: &'e str) -> Self {
        let evaluated_rules = std::mem::take(&mut evaluator.rules);
        let targets = MakefileTargets {
            rules: RuleIndex::from_rules(&evaluated_rules),
            ..MakefileTargets::default()
        };
        let mut rules = Vec::new();
        for rule in &evaluated_rules {
            let Some(first) = rule.targets.items.first() else { continue };
            if !evaluator.charge_words(
                first.location,
                rule.targets.items.len() * rule.prerequisites.items.len(),
            ) {
                rules.extend(split_rule_by_target(rule));
            }
        }
        let mut rule_indexes = Map::<String, Vec<usize>>::default();
        let mut pattern_rule_indexes = Vec::new();
        for (index, (target, _)) in rules.iter().enumerate() {
            if target.contains('%') {
                pattern_rule_indexes.push(index);
            } else {
                rule_indexes.entry(target.clone()).or_default().push(index);
            }
        }
        let composite_names = evaluator
            .list_variable_names()
            .filter_map(|name| Some(name.as_str().rsplit_once(['-'])?.0))
            .collect();
        TargetCollector {
            evaluator,
            directory,
            rules,
            rule_indexes,
            pattern_rule_indexes,
            composite_names,
            visited_targets: Set::default(),
            targets,
        }
    }

    /// Collects the targets of a directory's Makefile.
    pub(crate) fn collect_directory_targets(mut self) -> MakefileTargets {
        let builtin = self.evaluator.get_words("obj-y");
        // For each word of `obj-y`, its condition, and its location if it has only one.
        let mut is_builtin: Map<Name, (Condition, Option<Location>)> = Map::default();
        for item in &builtin.items {
            let (condition, line) =
                is_builtin.entry(item.text).or_insert((Condition::FALSE, Some(item.location)));
            *condition = condition.or(&item.presence_condition);
            if *line != Some(item.location) {
                *line = None;
            }
            self.add_list_entry(item, Linkage::Builtin);
        }
        for item in self.evaluator.get_words("obj-m").items {
            // An object in both `obj-y` and `obj-m` is only built in. One line cannot add it to
            // both.
            let builtin_entry =
                is_builtin.get(&item.text).filter(|(_, line)| *line != Some(item.location));
            let item = builtin_entry
                .map_or(item.clone(), |(condition, _)| item.restrict(&condition.not()));
            self.add_list_entry(&item, Linkage::Module);
        }
        self.visit_list_items(&["lib-y", "lib-m"], |this, item| {
            this.add_listed_object(item, Linkage::Library)
        });
        self.visit_list_items(&["subdir-y", "subdir-m"], |this, item| {
            this.add_subdirectory(item, Linkage::CustomRule)
        });
        if self.evaluator.context.tree.dialect.source_lists {
            let mut lists: Vec<&str> = self
                .evaluator
                .list_variable_names()
                .map(|name| name.as_str())
                .filter(|name| name.ends_with("-y"))
                .collect();
            lists.sort_unstable();
            self.visit_list_items(&lists, |this, item| {
                if path::is_c_source(&item.text) {
                    this.add_target(item, Linkage::Library)
                }
            });
        }
        let programs = ["hostprogs", "userprogs", "tprogs"];
        let mut names: Vec<Name> = self
            .evaluator
            .list_variable_names()
            .filter(|name| programs.iter().any(|prefix| name.starts_with(prefix)))
            .collect();
        names.sort();
        self.visit_list_items(
            &names.iter().map(Name::as_str).collect::<Vec<_>>(),
            Self::add_program,
        );
        self.visit_list_items(
            &["extra-y", "always-y", "always-m", "always", "targets"],
            |this, item| {
                if !path::join(this.directory, &item.text)
                    .is_some_and(|target| this.visited_targets.contains(&target))
                {
                    this.add_target(item, Linkage::CustomRule);
                }
            },
        );
        self.collect_inactive_objects();
        self.finish()
    }

    /// Collects the objects that no configuration lists. Their condition is false in an ordinary
    /// build, but supports no finding, since the build system sets variables that the evaluator
    /// treats as empty.
    fn collect_inactive_objects(&mut self) {
        let mut items = std::mem::take(&mut self.evaluator.inactive_objects);
        items.extend(
            self.evaluator
                .get_words("obj-")
                .items
                .into_iter()
                .filter(|item| item.presence_condition.is_true()),
        );
        for item in items.iter().filter(|item| !item.is_unknown() && item.text.ends_with(".o")) {
            let Some(target) = path::join(self.directory, &item.text) else { continue };
            let source =
                self.evaluator.context.tree.find_file(&format!("{}c", &target[..target.len() - 1]));
            let Some(source) = source else { continue };
            let target = Name::from(&target);
            let presence_condition =
                Atom::AssumedFalse(FreeVariable { valid_from: item.location, name: target }).into();
            let linkage = Linkage::CustomRule;
            self.targets.inactive_objects.push(ObjectTarget {
                source,
                target,
                link_target: target,
                linkage,
                presence_condition,
                location: item.location,
            });
        }
    }

    /// Adds the prerequisites of the Makefile's own rules, and returns the targets.
    pub(crate) fn finish(mut self) -> MakefileTargets {
        for (target, prerequisites) in self.rules.clone() {
            if !target.contains('%') && !self.visited_targets.contains(&target) {
                for item in prerequisites.iter().filter(|item| !item.is_unknown()) {
                    self.resolve_sources(&item.text, item.text, item, Linkage::CustomRule, 0);
                }
            }
        }
        self.check_absent_includes();
        if self.evaluator.is_opaque
            || self.evaluator.has_unknown_input
            || self.evaluator.is_set("VPATH".into())
            || !self.evaluator.diagnostics.is_empty()
        {
            self.targets.missing_targets.clear();
        }
        if !self.evaluator.diagnostics.is_empty() {
            self.targets.ignored_parts.clear();
            self.mark_targets_unknown();
        } else if self.evaluator.is_opaque {
            let location = self.evaluator.get_start_location();
            let unknown_value = self.evaluator.create_unknown_value(location);
            for item in &unknown_value.items {
                self.add_target(item, Linkage::CustomRule);
            }
        }
        self.targets
    }

    /// Reports each included file that no rule can create.
    fn check_absent_includes(&mut self) {
        let context = self.evaluator.context;
        for include in std::mem::take(&mut self.evaluator.absent_includes) {
            // `make -C` would resolve the path against the Makefile's directory.
            let is_local = !self.targets.has_kbuild_lists && !self.directory.is_empty();
            if is_local
                || self.evaluator.has_unknown_input
                || RuleSearch::may_create(context.tree, &[&self.targets.rules], &include.path)
            {
                self.evaluator.has_unknown_input = true;
            } else {
                let message = format!(
                    "the included file {} does not exist, and no rule creates it",
                    include.path
                );
                self.evaluator.report_diagnostic(InputDiagnostic::syntax_error(
                    include.location,
                    Tool::Make,
                    message,
                ));
            }
        }
    }

    /// Gives an unknown condition to every target that a Makefile with a diagnostic may list.
    fn mark_targets_unknown(&mut self) {
        let location = self.evaluator.diagnostics[0].location;
        for object in &mut self.targets.objects {
            object.presence_condition = self.evaluator.create_opaque_condition(location);
        }
        for edge in &mut self.targets.subdirectory_edges {
            edge.presence_condition = self.evaluator.create_opaque_condition(location);
        }
        let tree = self.evaluator.context.tree;
        let has_makefile = |directory: &str| {
            let mut names = tree.dialect.makefiles.iter();
            names.any(|name| {
                path::join(directory, name).is_some_and(|file| tree.contains_file(&file))
            })
        };
        let directory = path::parent_directory(self.evaluator.makefile.as_str());
        let listed = Set::from_iter(self.targets.objects.iter().map(|object| object.source));
        for source in tree.files_below(directory).filter(|source| !listed.contains(source)) {
            let file = tree.files()[source];
            let Some(base) = file.strip_suffix(".c").or(file.strip_suffix(".S")) else { continue };
            if !path::ancestors(&file)
                .take_while(|ancestor| *ancestor != directory)
                .any(has_makefile)
            {
                let target = Name::from(&format!("{base}.o"));
                let presence_condition = self.evaluator.create_opaque_condition(location);
                self.targets.objects.push(ObjectTarget {
                    source,
                    target,
                    link_target: target,
                    linkage: Linkage::CustomRule,
                    presence_condition,
                    location,
                });
            }
        }
    }

    fn visit_list_items(&mut self, variables: &[&str], visit: impl Fn(&mut Self, &ValueItem)) {
        for variable in variables {
            for item in &self.evaluator.get_words(variable).items {
                self.targets.has_kbuild_lists = true;
                visit(self, item);
            }
        }
    }

    /// Adds a word of `obj-y` or `obj-m`: a directory, an object or a composite object.
    pub(crate) fn add_list_entry(&mut self, item: &ValueItem, linkage: Linkage) {
        self.targets.has_kbuild_lists = true;
        if item.text.ends_with('/') {
            return self.add_subdirectory(item, linkage);
        }
        let suffixes: &[&str] =
            if linkage == Linkage::Module { &["objs", "y", "m"] } else { &["objs", "y"] };
        let parts = item
            .text
            .strip_suffix(".o")
            .map_or(MakeValue::EMPTY, |base| self.get_composite_parts(base, suffixes));
        let first = self.targets.objects.len();
        for part in &parts.items {
            self.add_listed_object(&part.restrict(&item.presence_condition), linkage);
        }
        for object in &mut self.targets.objects[first..] {
            object.link_target = Name::from(&[self.directory, "/", &item.text].concat());
        }
        if linkage == Linkage::Builtin {
            self.add_ignored_parts(item);
        }
        let mut is_composite = parts.is_nonempty();
        let mut may_be_composite = false;
        if let Some(base) = item.text.strip_suffix(".o") {
            may_be_composite =
                !self.get_composite_parts(base, &["objs", "y", "m", ""]).items.is_empty();
            if may_be_composite
                && self.evaluator.context.build_system.counts_disabled_parts
                && !is_composite.is_true()
            {
                is_composite =
                    is_composite.or(&self.get_composite_parts(base, &[""]).is_nonempty());
                is_composite = self.evaluator.bdd.simplify(is_composite);
            }
        }
        if may_be_composite {
            self.add_target(&item.restrict(&is_composite.not()), linkage);
        } else {
            self.add_listed_object(item, linkage);
        }
    }

    /// Records the words of `name-m` for the built-in object `composite`, which is `name.o`.
    fn add_ignored_parts(&mut self, composite: &ValueItem) {
        let Some(base) = composite.text.strip_suffix(".o") else { return };
        let tree = self.evaluator.context.tree;
        for part in self.get_composite_parts(base, &["m"]).items {
            let Some(target) = path::join(self.directory, &part.text) else { continue };
            let Some(stem) = target.strip_suffix(".o") else { continue };
            let find_source = |suffix: &str| tree.find_file(&[stem, suffix].concat());
            let Some(source) = find_source(".c").or_else(|| find_source(".S")) else { continue };
            self.targets.ignored_parts.push(ObjectTarget {
                source,
                target: Name::from(&target),
                link_target: Name::from(&[self.directory, "/", &composite.text].concat()),
                linkage: Linkage::Builtin,
                presence_condition: composite.presence_condition.and(&part.presence_condition),
                location: part.location,
            });
        }
    }

    /// Adds an object that kbuild requires, and records it if it has no source.
    fn add_listed_object(&mut self, item: &ValueItem, linkage: Linkage) {
        let object_count = self.targets.objects.len();
        self.add_target(item, linkage);
        let tree = self.evaluator.context.tree;
        // A source that a rule names as a prerequisite need not be the object's own.
        if self.rules.is_empty() && self.targets.objects.len() > object_count
            || !item.text.ends_with(".o")
        {
            return;
        }
        let Some(target) = path::join(self.directory, item.text.trim_start_matches('/')) else {
            return;
        };
        if !RuleSearch::may_create(
            tree,
            &[&self.evaluator.context.build_system.rules, &self.targets.rules],
            &target,
        ) {
            self.add_missing_target(&target, item, linkage);
        }
    }

    fn add_missing_target(&mut self, target: &str, item: &ValueItem, linkage: Linkage) {
        if !item.is_unknown()
            && self.evaluator.is_certainly_reached(&item.presence_condition)
            && !is_unlisted(self.evaluator.context.tree, target)
        {
            let presence_condition = item.presence_condition.clone();
            self.targets.missing_targets.push(MissingTarget {
                path: target.into(),
                linkage,
                presence_condition,
                location: item.location,
            });
        }
    }

    fn get_composite_parts(&mut self, base: &str, suffixes: &[&str]) -> MakeValue {
        let suffixes = if self.composite_names.contains(base) { suffixes } else { &[] };
        MakeValue::from_items(
            suffixes
                .iter()
                .flat_map(|suffix| self.evaluator.get_words(&format!("{base}-{suffix}")).items),
        )
    }

    fn add_program(&mut self, item: &ValueItem) {
        let mut objects = self.get_composite_parts(&item.text, &["objs"]);
        objects.append(MakeValue::from_word(
            format!("{}.o", item.text),
            Condition::TRUE,
            item.location,
        ));
        for object in &objects.items {
            self.add_target(object, Linkage::HostProgram);
        }
        self.visited_targets.extend(path::join(self.directory, &item.text));
    }

    fn add_subdirectory(&mut self, item: &ValueItem, linkage: Linkage) {
        let Some(directory) = path::join(self.directory, &item.text) else { return };
        let tree = self.evaluator.context.tree;
        let has_file = |name: &String| {
            path::join(&directory, name).is_some_and(|file| tree.contains_file(&file))
        };
        // A generated Makefile has a template with another name.
        let default_names = ["Kbuild".into(), "Makefile".into()];
        if !tree.dialect.makefiles.iter().chain(&default_names).any(has_file) {
            self.add_missing_target(&format!("{directory}/"), item, linkage);
        }
        let is_builtin = linkage == Linkage::Builtin;
        self.targets.subdirectory_edges.push(SubdirEdge {
            directory: Name::from(&directory),
            presence_condition: item.presence_condition.clone(),
            is_builtin,
        });
    }

    fn add_target(&mut self, item: &ValueItem, linkage: Linkage) {
        let relative = item.text.trim_start_matches('/');
        if item.presence_condition.is_false() {
            return;
        }
        let Some(target) = path::join(self.directory, relative) else { return };
        let target_name = match self.directory {
            "" => Name::from(relative),
            directory => Name::from(&[directory, "/", &item.text].concat()),
        };
        if let Some((prefix, rest)) = target.split_once(UNKNOWN) {
            return self.add_matching_sources(
                prefix,
                rest.rsplit(UNKNOWN).next().unwrap_or_default(),
                item,
                linkage,
            );
        }
        self.resolve_sources(&target, target_name, item, linkage, 0);
    }

    /// Adds each source that may match a target with an unknown part between `prefix` and `suffix`.
    fn add_matching_sources(
        &mut self,
        prefix: &str,
        suffix: &str,
        item: &ValueItem,
        linkage: Linkage,
    ) {
        if !suffix.is_empty() && !suffix.ends_with(".o") {
            return;
        }
        let suffix = suffix.strip_suffix(".o").unwrap_or(suffix);
        let tree = self.evaluator.context.tree;
        for source in tree.files_below(path::parent_directory(prefix)) {
            let file = tree.files()[source];
            let base = file.strip_suffix(".c").or(file.strip_suffix(".S"));
            let middle = base.and_then(|base| base.strip_prefix(prefix)?.strip_suffix(suffix));
            if middle.is_some_and(|middle| !middle.contains('/') || suffix.contains('/')) {
                let target = Name::from(&format!("{}.o", base.unwrap_or_default()));
                let presence_condition = item
                    .presence_condition
                    .and(&self.evaluator.create_opaque_condition(item.location));
                self.targets.objects.push(ObjectTarget {
                    source,
                    target,
                    link_target: target,
                    linkage,
                    presence_condition,
                    location: item.location,
                });
            }
        }
    }

    /// Returns the path and the item, restricted to `condition`, of each prerequisite of `file`.
    /// Pattern rules apply only with `uses_patterns`.
    fn find_prerequisites(
        &self,
        file: &str,
        condition: &Condition,
        uses_patterns: bool,
    ) -> Vec<(String, ValueItem)> {
        let mut rule_indexes = self.rule_indexes.get(file).cloned().unwrap_or_default();
        if uses_patterns {
            rule_indexes.extend(&self.pattern_rule_indexes);
        }
        rule_indexes.sort_unstable();
        let mut prerequisites = Vec::new();
        for index in rule_indexes {
            let (pattern, items) = &self.rules[index];
            let Some(stem) = match_stem(pattern, file) else { continue };
            for item in items {
                prerequisites.push((item.text.replacen('%', stem, 1), item.restrict(condition)));
            }
        }
        prerequisites
    }

    /// Finds the sources of `file` by make's built-in rules and by the Makefile's own.
    fn resolve_sources(
        &mut self,
        file: &str,
        target: Name,
        item: &ValueItem,
        linkage: Linkage,
        depth: usize,
    ) {
        let tree = self.evaluator.context.tree;
        let direct_source = match file.rsplit_once('.') {
            Some((base, "o" | "s")) => tree
                .find_file(&[base, ".c"].concat())
                .or_else(|| tree.find_file(&[base, ".S"].concat())),
            Some((_, "lds")) => tree.find_file(&[file, ".S"].concat()),
            Some((_, "c" | "S")) => tree.find_file(file),
            _ => None,
        };
        if let Some(source) = direct_source {
            self.targets.objects.push(ObjectTarget {
                source,
                target,
                link_target: target,
                linkage,
                presence_condition: item.presence_condition.clone(),
                location: item.location,
            });
        }
        if self.rules.is_empty() && linkage != Linkage::HostProgram {
            return;
        }
        self.visited_targets.insert(file.into());
        if self.evaluator.charge_words(item.location, self.pattern_rule_indexes.len() / 16) {
            return;
        }
        let prerequisites = if depth < MAX_RULE_DEPTH {
            self.find_prerequisites(file, &item.presence_condition, direct_source.is_none())
        } else {
            Vec::new()
        };
        if self.evaluator.charge_words(item.location, prerequisites.len()) {
            return;
        }
        for (file, prerequisite) in prerequisites.iter().filter(|(file, _)| !file.contains(UNKNOWN))
        {
            // A source is compiled into `target`. Any other prerequisite is a separate target.
            let is_same_target = path::is_c_source(file) || linkage == Linkage::HostProgram;
            let target = if is_same_target { target } else { Name::from(file) };
            let linkage = if is_same_target { linkage } else { Linkage::CustomRule };
            let location =
                if linkage == Linkage::CustomRule { prerequisite.location } else { item.location };
            self.resolve_sources(
                file,
                target,
                &ValueItem { location, ..prerequisite.clone() },
                linkage,
                depth + 1,
            );
        }
    }
}

/// Returns each target of `rule` with its prerequisites, omitting headers and `FORCE`.
fn split_rule_by_target(rule: &MakeRule) -> Vec<(String, Vec<ValueItem>)> {
    let expand_target = |target: &ValueItem| {
        let stem = rule.pattern.and_then(|pattern| match_stem(&pattern, target.text.as_str()));
        let prerequisites = rule.prerequisites.items.iter().filter_map(|item| {
            let text = stem.map_or(item.text.to_string(), |stem| item.text.replacen('%', stem, 1));
            Some(ValueItem {
                text: Name::from(&path::join("", &text)?),
                ..item.restrict(&target.presence_condition)
            })
        });
        let prerequisites: Vec<ValueItem> = prerequisites
            .filter(|item| !item.text.ends_with(".h") && item.text != "FORCE")
            .collect();
        if prerequisites.is_empty() {
            return None;
        }
        Some((path::join("", &target.text)?, prerequisites))
    };
    rule.targets.items.iter().filter_map(expand_target).collect()
}
