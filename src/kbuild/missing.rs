//! Decides whether make can create a file that the tree lacks.

use super::parse::Statement;
use super::parse::text::format_text;
use super::rule::MakeRule;
use super::value::{UNKNOWN, match_stem};
use crate::base::{Map, Set, path};
use crate::tree::Tree;

/// The number of pattern rules between an object and its source, as in `.dts` to `.dtb` to
/// `.dtb.S` to `.dtb.o`.
const MAX_CHAIN_LENGTH: usize = 4;

/// The number of pattern rules that one search applies before it assumes success.
const MAX_STEP_COUNT: usize = 2000;

/// Target patterns, each with the prerequisite patterns of its alternative rules.
type RuleTable = &'static [(&'static str, &'static [&'static str])];

/// The pattern rules of every version of kbuild.
const KBUILD_RULES: RuleTable = &[("%.o", &["%.c", "%.S", "%.s", "%.rs"]), ("%", &["%_shipped"])];

/// make's built-in rules, and kbuild's for generated sources, for trees without kbuild's scripts.
const DEFAULT_RULES: RuleTable = &[
    ("%.o", &["%.cc", "%.cpp", "%.C", "%.m", "%.f", "%.F", "%.p", "%.r", "%.mod"]),
    ("%.c", &["%.y", "%.l", "%.w"]),
    ("%.asn1.c", &["%.asn1"]),
    ("%.S", &["%"]),
    ("%.dtb", &["%.dts"]),
    ("%.dtbo", &["%.dtso"]),
];

#[derive(Clone)]
struct PatternRule {
    target: String,
    /// The prerequisites that contain `%`.
    prerequisites: Vec<String>,
}

/// The rules with a recipe of one or more Makefiles.
#[derive(Default)]
pub(crate) struct RuleIndex {
    pub(crate) explicit_targets: Set<String>,
    pattern_rules: Vec<PatternRule>,
}

impl RuleIndex {
    /// Indexes the rules of an evaluated Makefile.
    pub(crate) fn from_rules(rules: &[MakeRule]) -> RuleIndex {
        let mut index = RuleIndex::default();
        for rule in rules.iter().filter(|rule| rule.has_recipe) {
            for target in rule.targets.items.iter().filter_map(|item| path::join("", &item.text)) {
                if let Some((prefix, _)) = target.split_once(UNKNOWN) {
                    let suffix = target.rsplit(UNKNOWN).next().unwrap_or_default();
                    let suffix = suffix.rsplit('%').next().unwrap_or_default();
                    let prefix = prefix.split('%').next().unwrap_or_default();
                    index.pattern_rules.push(PatternRule {
                        target: format!("{prefix}%{suffix}"),
                        prerequisites: Vec::new(),
                    });
                } else if target.contains('%') {
                    let items = rule
                        .prerequisites
                        .items
                        .iter()
                        .filter(|item| item.text.contains('%') && !item.is_unknown());
                    let prerequisites = items
                        .filter(|item| item.presence_condition.is_true())
                        .map(|item| item.text.to_string())
                        .collect();
                    index.pattern_rules.push(PatternRule { target, prerequisites });
                } else {
                    index.explicit_targets.insert(target);
                }
            }
        }
        index
    }

    /// The pattern rules that apply in every directory. `statements` are those of kbuild's scripts.
    pub(crate) fn from_build_system<'a>(
        tree: &Tree,
        statements: impl Iterator<Item = &'a Statement>,
    ) -> RuleIndex {
        let defaults =
            if tree.contains_file("scripts/Makefile.build") { &[] } else { DEFAULT_RULES };
        let mut pattern_rules = Vec::new();
        for (target, sources) in KBUILD_RULES.iter().chain(defaults) {
            let create_rule = |source: &&str| PatternRule {
                target: target.to_string(),
                prerequisites: vec![source.to_string()],
            };
            pattern_rules.extend(sources.iter().map(create_rule));
        }
        let extract_patterns = |text| {
            let text = format_text(text).replace("$(obj)/", "").replace("$(src)/", "");
            let words = text
                .split_ascii_whitespace()
                .filter(|word| word.starts_with('%') && !word.contains('$'));
            Vec::from_iter(words.map(String::from))
        };
        for statement in statements {
            if let Statement::Rule { targets, pattern: None, prerequisites } = statement {
                let prerequisites = extract_patterns(prerequisites);
                if !prerequisites.is_empty() {
                    let create_rule =
                        |target| PatternRule { target, prerequisites: prerequisites.clone() };
                    pattern_rules.extend(extract_patterns(targets).into_iter().map(create_rule));
                }
            }
        }
        RuleIndex { explicit_targets: Set::default(), pattern_rules }
    }
}

/// Whether `file` may exist although the tree's listing lacks it: behind a symbolic link, or in a
/// directory that could not be read.
pub(crate) fn is_unlisted(tree: &Tree, file: &str) -> bool {
    let unreadable = tree.diagnostics().iter().map(|diagnostic| &diagnostic.location.path);
    let directory_links = tree
        .symbolic_links()
        .iter()
        .filter(|link| !tree.contains_file(link) && tree.paths_below(link).is_empty());
    unreadable.chain(directory_links).any(|ancestor| path::is_within(file, ancestor))
}

/// make's search for an implicit rule.
pub(crate) struct RuleSearch<'a> {
    tree: &'a Tree,
    indexes: &'a [&'a RuleIndex],
    step_count: usize,
    results: Map<(String, usize), bool>,
}

impl<'a> RuleSearch<'a> {
    /// Whether `file` exists, or a rule of `indexes` may create it.
    pub(crate) fn may_create(tree: &'a Tree, indexes: &'a [&'a RuleIndex], file: &str) -> bool {
        RuleSearch { tree, indexes, step_count: 0, results: Map::default() }.search_rules(file, 0)
    }

    fn search_rules(&mut self, file: &str, depth: usize) -> bool {
        if self.tree.contains_file(file)
            || self.indexes.iter().any(|index| index.explicit_targets.contains(file))
        {
            return true;
        }
        if depth > MAX_CHAIN_LENGTH {
            return false;
        }
        let key = (file.to_owned(), depth);
        if let Some(&result) = self.results.get(&key) {
            return result;
        }
        let indexes = self.indexes;
        let mut rules = indexes.iter().flat_map(|index| &index.pattern_rules);
        let result = rules.any(|rule| self.try_rule(rule, file, depth));
        self.results.insert(key, result);
        result
    }

    fn try_rule(&mut self, rule: &PatternRule, file: &str, depth: usize) -> bool {
        // A pattern without a slash matches the file name, and the directory is put back afterward.
        let name = if rule.target.contains('/') { file } else { path::file_name(file) };
        let directory = &file[..file.len() - name.len()];
        let Some(stem) = match_stem(&rule.target, name) else { return false };
        self.step_count += 1;
        // A rule that matches any file does not start a chain.
        let depth = if rule.target == "%" { MAX_CHAIN_LENGTH } else { depth };
        self.step_count > MAX_STEP_COUNT
            || rule.prerequisites.iter().all(|pattern| {
                let prerequisite =
                    path::join("", &format!("{directory}{}", pattern.replacen('%', stem, 1)));
                prerequisite.is_none_or(|prerequisite| self.search_rules(&prerequisite, depth + 1))
            })
    }
}
