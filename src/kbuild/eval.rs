//! Evaluates a Makefile symbolically, for all configurations at once. No command is executed, so
//! the output of a command is an unknown value.

use super::bdd::Bdd;
use super::context::EvalContext;
use super::parse;
use super::parse::text::{Segment, Separator, Text, Word};
use super::parse::{ConditionalTest, Statement};
use super::rule::MakeRule;
use super::storage::{Environment, ExportState, MakeVariable};
use super::value::{MakeValue, UNKNOWN, ValueItem};
use crate::base::{
    Atom, Condition, FreeVariable, InputDiagnostic, Location, MAX_NESTING, Map, Name, Tool,
    ensure_stack, path,
};

/// The maximum number of words that one Makefile and its includes may expand. Linux needs 50,000.
const MAX_WORDS: usize = 2_000_000;

/// `PATH_MAX`.
pub(super) const MAX_WORD_BYTES: usize = 4096;

/// The combined depth of variable references, function calls, `$(eval …)` and `include`.
const MAX_EXPANSION_DEPTH: usize = 10 * MAX_NESTING;

const MAX_INCLUDED_FILES: usize = 100 * MAX_NESTING;

/// The maximum number of diagnostics of one Makefile's evaluation.
const MAX_DIAGNOSTIC_COUNT: usize = 100;

/// A mandatory `include` of a file that the tree lacks.
pub(crate) struct AbsentInclude {
    pub(crate) location: Location,
    pub(crate) path: String,
}

pub(crate) struct Evaluator<'a> {
    pub(crate) context: &'a EvalContext<'a>,
    pub(crate) makefile: Name,
    /// The exports of the parent Makefiles and those of the top Makefile, in order of precedence.
    pub(super) environments: [&'a Environment; 2],
    pub(super) variables: Map<Name, MakeVariable>,
    /// Arguments of `$(call …)` and variables of `$(foreach …)`, innermost last.
    pub(super) bindings: Vec<(Name, MakeValue)>,
    /// The recursive variables whose expansion is in progress.
    pub(super) expanding: Vec<Name>,
    /// The macros whose `$(call …)` is in progress.
    pub(super) calling: Vec<Name>,
    /// Values of recursive variables, each valid while `generation` has the stored value.
    pub(super) cached_lookups: Map<Name, (u64, MakeValue)>,
    pub(super) generation: u64,
    /// The configurations in which make reaches the current statement or reference.
    pub(super) guard: Condition,
    /// The configurations in which a line that starts with a tab is a recipe.
    follows_rule: Condition,
    /// The index and guard of each rule to which the next recipe may belong.
    open_rules: Vec<(usize, Condition)>,
    pub(super) bdd: Bdd,
    /// The effect of the `export` and `unexport` directives on each variable.
    pub(super) export_directives: Map<Name, ExportState>,
    pub(super) exports_all: Condition,
    unknown_count: u32,
    word_count: usize,
    depth: usize,
    include_depth: usize,
    /// The number of `$(eval …)` calls in progress.
    pub(super) eval_depth: usize,
    has_exceeded_limit: bool,
    pub(crate) rules: Vec<MakeRule>,
    /// The paths of all files that were read, starting with the Makefile.
    pub(crate) input_files: Vec<Name>,
    /// Compiler flags that define or undefine a symbol's macro, or that include a file.
    pub(crate) flags: Vec<super::flags::Flag>,
    pub(crate) diagnostics: Vec<InputDiagnostic>,
    pub(crate) absent_includes: Vec<AbsentInclude>,
    /// The objects that `obj-` lines name in skipped branches and in macro bodies.
    pub(crate) inactive_objects: Vec<ValueItem>,
    /// Whether `$(eval …)` runs unknown text, which could build any file of the directory.
    pub(crate) is_opaque: bool,
    /// Whether there may be further rules, variables or search paths, as from an included file
    /// that was not read.
    pub(crate) has_unknown_input: bool,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(
        context: &'a EvalContext<'a>,
        environments: [&'a Environment; 2],
        makefile: Name,
    ) -> Self {
        Evaluator {
            context,
            makefile,
            environments,
            variables: Map::default(),
            bindings: Vec::new(),
            expanding: Vec::new(),
            calling: Vec::new(),
            cached_lookups: Map::default(),
            generation: 0,
            guard: Condition::TRUE,
            follows_rule: Condition::FALSE,
            open_rules: Vec::new(),
            bdd: Bdd::default(),
            export_directives: Map::default(),
            exports_all: Condition::FALSE,
            unknown_count: 0,
            word_count: 0,
            depth: 0,
            include_depth: 0,
            eval_depth: 0,
            has_exceeded_limit: false,
            rules: Vec::new(),
            input_files: Vec::new(),
            flags: Vec::new(),
            diagnostics: Vec::new(),
            absent_includes: Vec::new(),
            inactive_objects: Vec::new(),
            is_opaque: false,
            has_unknown_input: false,
        }
    }

    pub(crate) fn get_start_location(&self) -> Location {
        Location { path: self.makefile, line: 1 }
    }

    /// Reads and runs a file of the tree.
    pub(crate) fn include_file(&mut self, file: Name) {
        let start = Location { path: file, line: 1 };
        if self.include_depth > MAX_NESTING || self.input_files.len() > MAX_INCLUDED_FILES {
            return self.abort_evaluation(start, "Makefiles include each other recursively".into());
        }
        self.input_files.push(file);
        let text = match self.context.tree.read_text_as(crate::tree::TemplateLanguage::Make, &file)
        {
            Ok(text) => text,
            Err(error) => {
                return self.report_diagnostic(super::scripts::describe_read_error(file, &error));
            }
        };
        if self.include_depth > 0 && self.charge_words(start, text.len() / 64) {
            return;
        }
        let prefix = self.context.tree.dialect.prefix;
        let parsed = parse::parse_makefile(file, &text, prefix);
        self.flags.extend(super::flags::find_flags(&text, prefix));
        self.include_depth += 1;
        self.run_file(parsed);
        self.include_depth -= 1;
        self.end_rule();
    }

    pub(super) fn run_file(&mut self, file: parse::ParsedMakefile) {
        if file
            .diagnostics
            .first()
            .is_some_and(|diagnostic| self.is_error_reachable(diagnostic.location))
        {
            for diagnostic in file.diagnostics {
                self.report_diagnostic(diagnostic);
            }
        }
        self.run_statements(&file.statements);
    }

    pub(super) fn report_diagnostic(&mut self, diagnostic: InputDiagnostic) {
        if self.diagnostics.len() < MAX_DIAGNOSTIC_COUNT && !self.diagnostics.contains(&diagnostic)
        {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Reports a syntax error, unless no ordinary build reaches it.
    pub(super) fn report_syntax_error(&mut self, location: Location, message: impl Into<String>) {
        if self.diagnostics.len() < MAX_DIAGNOSTIC_COUNT && self.is_error_reachable(location) {
            self.report_diagnostic(InputDiagnostic::syntax_error(location, Tool::Make, message));
        }
    }

    /// Whether an ordinary build reaches an error at the current statement.
    fn is_error_reachable(&mut self, location: Location) -> bool {
        let may_be_reached = self.bdd.may_hold(&self.guard);
        if self.charge_words(location, 1) || !may_be_reached {
            return false;
        }
        // Evaluated text may be invalid only for a value that an unknown never has.
        let is_uncertain = self.eval_depth > 0 && has_opaque_atom(&self.guard);
        self.is_opaque |= is_uncertain;
        !is_uncertain
    }

    /// Ends the evaluation, since the input exceeds a limit.
    pub(super) fn abort_evaluation(&mut self, location: Location, message: String) {
        if !std::mem::replace(&mut self.has_exceeded_limit, true) {
            self.report_diagnostic(InputDiagnostic::skipped(location, message));
        }
    }

    /// Counts `word_count` toward `MAX_WORDS`, and returns whether the evaluation has ended.
    pub(super) fn charge_words(&mut self, location: Location, word_count: usize) -> bool {
        self.word_count = self.word_count.saturating_add(word_count);
        if self.word_count > MAX_WORDS && !self.has_exceeded_limit {
            self.abort_evaluation(
                location,
                format!("expands to more than the limit of {MAX_WORDS} words"),
            );
        }
        if self.bdd.is_exhausted() && !self.has_exceeded_limit {
            self.abort_evaluation(
                location,
                "the conditions of this Makefile are too complex to evaluate".into(),
            );
        }
        self.has_exceeded_limit
    }

    /// Must follow each change to a variable or a binding.
    pub(super) fn invalidate_lookups(&mut self) {
        self.generation += 1;
    }

    /// Calls `function` with `condition` added to the guard.
    pub(crate) fn with_guard<T>(
        &mut self,
        condition: &Condition,
        function: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let guard = self.guard.and(condition);
        let outer_guard = std::mem::replace(&mut self.guard, guard);
        let result = function(self);
        self.guard = outer_guard;
        result
    }

    pub(super) fn expand_under(&mut self, condition: &Condition, text: &[Word]) -> MakeValue {
        if condition.is_false() {
            return MakeValue::EMPTY;
        }
        self.with_guard(condition, |this| this.expand(text))
    }

    fn run_under(&mut self, condition: &Condition, statements: &[Statement]) {
        if !statements.is_empty() {
            self.with_guard(condition, |this| ensure_stack(|| this.run_statements(statements)));
        }
    }

    /// Records the literal objects of `text` in `inactive_objects`.
    fn record_inactive_objects(&mut self, text: &[Word]) {
        for word in text {
            if let [Segment::Literal(name)] = word.segments[..]
                && name.ends_with(".o")
            {
                self.inactive_objects.push(ValueItem {
                    presence_condition: Condition::TRUE,
                    text: name,
                    location: word.location,
                });
            }
        }
    }

    fn skip_statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(assignment) if starts_with_object_list(&assignment.name) => {
                self.record_inactive_objects(&assignment.value);
            }
            Statement::If { branches, .. } => {
                for statement in branches.iter().flatten() {
                    self.skip_statement(statement);
                }
            }
            _ => {}
        }
    }

    fn run_statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            if self.has_exceeded_limit {
                return;
            }
            if self.guard.is_false() {
                self.skip_statement(statement);
                continue;
            }
            if !matches!(statement, Statement::If { .. } | Statement::Recipe { .. }) {
                self.end_rule();
            }
            match statement {
                Statement::Assign(assignment) => {
                    if starts_with_object_list(&assignment.value) {
                        self.record_inactive_objects(&assignment.value);
                    }
                    self.run_assignment(assignment, assignment.operator);
                }
                Statement::Undefine(name, modifiers) => self.undefine(name, *modifiers),
                Statement::If { location, test, branches, .. } => {
                    let test_condition =
                        self.evaluate_test(test, *location).with_location(*location);
                    self.run_under(&test_condition, &branches[0]);
                    self.run_under(&test_condition.not(), &branches[1]);
                }
                Statement::Include { files, is_optional } => self.run_include(files, *is_optional),
                Statement::Export { names, is_exported } => self.run_export(names, *is_exported),
                Statement::Vpath => self.has_unknown_input = true,
                Statement::Rule { targets, pattern, prerequisites } => {
                    self.run_rule(targets, pattern.as_ref(), prerequisites);
                }
                Statement::Recipe { otherwise } => {
                    for (index, _) in self.open_rules.drain(..) {
                        self.rules[index].has_recipe = true;
                    }
                    if !otherwise.is_empty()
                        && !self.bdd.simplify(self.guard.and(&self.follows_rule.not())).is_false()
                    {
                        self.run_under(&self.follows_rule.not(), otherwise);
                    }
                }
                Statement::Expand(text) => self.run_expanded_line(text),
                Statement::Invalid(location, message) => {
                    self.report_syntax_error(*location, *message)
                }
            }
        }
    }

    pub(super) fn end_rule(&mut self) {
        self.follows_rule = self.follows_rule.and(&self.guard.not());
        if self.guard.is_true() {
            self.open_rules.clear();
        }
        while self.open_rules.pop_if(|(_, guard)| guard.is_identical(&self.guard)).is_some() {}
    }

    /// Makes the following lines that start with a tab recipes.
    pub(super) fn begin_rule(&mut self) {
        self.follows_rule = self.follows_rule.or(&self.guard);
    }

    fn run_rule(&mut self, targets: &Text, pattern: Option<&Text>, prerequisites: &Text) {
        let targets = self.expand(targets).into_words().restrict(&self.guard);
        if let Some(target) = targets.items.iter().find(|item| item.text == ".EXPORT_ALL_VARIABLES")
        {
            self.exports_all = self.exports_all.or(&target.presence_condition);
        }
        let pattern =
            pattern.and_then(|text| Some(self.expand(text).into_words().items.first()?.text));
        let prerequisites = self.expand(prerequisites).into_words();
        self.open_rules.push((self.rules.len(), self.guard.clone()));
        self.rules.push(MakeRule { targets, pattern, prerequisites, has_recipe: false });
        self.begin_rule();
    }

    fn run_export(&mut self, names: &Text, is_exported: bool) {
        if names.is_empty() && is_exported {
            self.exports_all = self.exports_all.or(&self.guard);
        } else if names.is_empty() {
            self.exports_all = self.exports_all.and(&self.guard.not());
        }
        for name in self.expand(names).into_words().items {
            let presence_condition = self.guard.and(&name.presence_condition);
            self.set_exported(name.text, &presence_condition, is_exported);
        }
    }

    fn run_include(&mut self, files: &Text, is_optional: bool) {
        let tree = self.context.tree;
        for item in self.expand(files).into_words().items {
            let location = files[0].location;
            let file = match path::join("", &item.text) {
                // The build system's own files are modeled, not evaluated.
                Some(file) if !item.is_unknown() && !tree.dialect.is_foreign(&file) => file,
                _ => {
                    self.has_unknown_input = true;
                    continue;
                }
            };
            let paths = if file.contains(['*', '?', '[']) {
                tree.find_matching_files(&file)
            } else if tree.contains_file(&file) {
                vec![Name::from(&file)]
            } else {
                Vec::new()
            };
            for &path in &paths {
                self.with_guard(&item.presence_condition, |this| {
                    ensure_stack(|| this.include_file(path))
                });
            }
            if !paths.is_empty() || is_configuration_output(&file) {
                continue;
            }
            let source = parse::format_text(files);
            let is_in_output_directory =
                ["$(obj)", "objtree)"].iter().any(|name| source.contains(name));
            if is_in_output_directory
                || file.contains("generated/")
                || super::missing::is_unlisted(tree, &file)
            {
                self.has_unknown_input = true;
            } else if !is_optional
                && !self.has_unknown_input
                && self.is_certainly_reached(&item.presence_condition)
            {
                self.absent_includes.push(AbsentInclude { location, path: file });
            } else if !is_optional {
                self.has_unknown_input = true;
            }
        }
    }

    /// Whether some configuration reaches the current statement with `condition`, whatever values
    /// the unknowns have.
    pub(super) fn is_certainly_reached(&mut self, condition: &Condition) -> bool {
        let reached = self.guard.and(condition);
        self.bdd.may_hold(&reached) && !has_opaque_atom(&reached)
    }

    pub(crate) fn evaluate_test(
        &mut self,
        test: &ConditionalTest,
        location: Location,
    ) -> Condition {
        match test {
            ConditionalTest::Defined(name) => {
                if parse::is_literal(name) && name.len() > 1 {
                    self.report_syntax_error(location, parse::INVALID_CONDITIONAL);
                }
                let names = self.expand(name).into_words();
                self.select_by_name(names, location, |this, name| {
                    this.get_unexpanded_value(name, location)
                })
                .is_nonempty()
            }
            ConditionalTest::Equal(left, right) => {
                let left = self.expand(left);
                let right = self.expand(right);
                self.compare_values(&left, &right, location)
            }
            ConditionalTest::Unparsable => self.create_opaque_condition(location),
        }
    }

    /// Returns the condition that `left` and `right` have the same text.
    fn compare_values(
        &mut self,
        left: &MakeValue,
        right: &MakeValue,
        location: Location,
    ) -> Condition {
        if left.items.is_empty() || right.items.is_empty() {
            return left.is_nonempty().or(&right.is_nonempty()).not();
        }
        let Some(left_texts) = self.enumerate_variants(left, location) else {
            return self.create_opaque_condition(location);
        };
        let Some(right_texts) = self.enumerate_variants(right, location) else {
            return self.create_opaque_condition(location);
        };
        if self.charge_words(location, left_texts.len() * right_texts.len()) {
            return self.create_opaque_condition(location);
        }
        let mut equality = Condition::FALSE;
        for (left, right) in itertools::iproduct!(&left_texts, &right_texts) {
            let is_unknown = (left.text.contains(UNKNOWN) || right.text.contains(UNKNOWN))
                && !left.text.is_empty()
                && !right.text.is_empty();
            let is_equal = if is_unknown {
                self.create_opaque_condition(location)
            } else {
                Condition::constant(left.text == right.text)
            };
            equality =
                equality.or(&is_equal.and(&left.presence_condition).and(&right.presence_condition));
        }
        equality
    }

    /// [`MakeValue::enumerate_variants`], counted toward `MAX_WORDS`.
    pub(super) fn enumerate_variants(
        &mut self,
        value: &MakeValue,
        location: Location,
    ) -> Option<Vec<super::value::TextVariant>> {
        let text_variants = value.enumerate_variants(&mut self.bdd);
        if !value.is_exclusive {
            self.charge_words(
                location,
                value.items.len() * text_variants.as_ref().map_or(1, Vec::len),
            );
        }
        text_variants
    }

    pub(crate) fn create_opaque_condition(&mut self, location: Location) -> Condition {
        self.unknown_count += 1;
        let name = Name::from(&format!("{}#{}", self.makefile, self.unknown_count));
        Atom::Opaque(FreeVariable { valid_from: location, name }).into()
    }

    /// Returns a value that may be any text, or empty.
    pub(crate) fn create_unknown_value(&mut self, location: Location) -> MakeValue {
        MakeValue::from_word(UNKNOWN, self.create_opaque_condition(location), location)
    }

    pub(crate) fn expand(&mut self, text: &[Word]) -> MakeValue {
        let mut value = MakeValue::EMPTY;
        for word in text {
            let next = self.expand_word(word);
            match word.separator {
                Separator::None => value.append(next),
                Separator::Space => value.append_after_space(next, word.location),
                Separator::Other(whitespace) => {
                    value.append(MakeValue::from_word(whitespace, Condition::TRUE, word.location));
                    value.append(next);
                }
            }
        }
        value
    }

    fn expand_word(&mut self, word: &Word) -> MakeValue {
        let get_size = |value: &MakeValue| {
            value.items.iter().map(|item| 1 + item.text.len() / 32).sum::<usize>()
        };
        let mut value = MakeValue::EMPTY;
        for segment in &word.segments {
            let next = self.expand_segment(segment, word.location);
            if self.charge_words(word.location, get_size(&next) * get_size(&value).max(1) + 1) {
                return MakeValue::EMPTY;
            }
            value = value.concatenate(next);
        }
        for item in value.items.iter_mut().filter(|item| item.text.len() > MAX_WORD_BYTES) {
            item.text = UNKNOWN.into();
            self.report_long_word(word.location);
        }
        value
    }

    pub(super) fn report_long_word(&mut self, location: Location) {
        self.report_diagnostic(InputDiagnostic::skipped(
            location,
            format!("a word is longer than the limit of {MAX_WORD_BYTES} bytes"),
        ));
    }

    fn expand_segment(&mut self, segment: &Segment, location: Location) -> MakeValue {
        if let Segment::Literal(text) = segment {
            return MakeValue::from_word(*text, Condition::TRUE, location);
        }
        if self.depth >= MAX_EXPANSION_DEPTH {
            self.abort_evaluation(
                location,
                format!("variables and functions nest deeper than {MAX_EXPANSION_DEPTH}"),
            );
        }
        if self.has_exceeded_limit {
            return MakeValue::EMPTY;
        }
        self.depth += 1;
        let value = ensure_stack(|| match segment {
            Segment::Literal(_) => unreachable!("a literal has returned above"),
            Segment::Variable(name) => self.lookup_variable(*name, location),
            Segment::Computed(name) => {
                let names = self.expand(name);
                self.dereference(names, location)
            }
            Segment::Substitution(parts) => self.expand_substitution(parts, location),
            Segment::Call(function, arguments) => self.call_function(function, arguments, location),
            Segment::Unterminated => {
                self.report_syntax_error(location, parse::UNTERMINATED_REFERENCE);
                self.create_unknown_value(location)
            }
            Segment::TooDeep => {
                self.report_diagnostic(InputDiagnostic::skipped(
                    location,
                    format!("references nest deeper than {MAX_NESTING}"),
                ));
                self.create_unknown_value(location)
            }
        });
        self.depth -= 1;
        value
    }
}

fn starts_with_object_list(text: &[Word]) -> bool {
    let first = text.first().and_then(|word| word.segments.first());
    matches!(first, Some(Segment::Literal(literal)) if literal.starts_with("obj-"))
}

fn has_opaque_atom(condition: &Condition) -> bool {
    condition.collect_literals().iter().any(|(atom, _)| matches!(atom, Atom::Opaque(_)))
}

/// Whether `file` is a configuration or a dependency file, which has no rule with a recipe.
fn is_configuration_output(file: &str) -> bool {
    let name = path::file_name(file);
    name.starts_with('.')
        || name.ends_with(".d")
        || name.ends_with(".conf")
        || path::is_within(file, "include/config")
}
