//! Computes the presence condition, within its file, of each branch of each `#if`.

use super::error::DirectiveError;
use super::expr::Expr;
use super::integer::Integer;
use super::macros::{MacroEnvironment, MacroTable};
use super::scan::{Directive, DirectiveKind, Scan};
use crate::base::{Atom, Condition, InputDiagnostic, Location, MAX_NESTING, Map, Name, Tool};

/// The maximum number of branches of one `#if`.
const MAX_BRANCH_COUNT: usize = 2_000;

const TRUE_EXPRESSION: Option<Expr> =
    Some(Expr::Number(Integer { bits: 1, signedness: super::integer::Signedness::Signed }));

#[derive(Clone, Debug)]
pub struct Branch {
    pub line: u32,
    /// The last line of the directive that opens this branch.
    pub last_line: u32,
    /// The line of the directive that ends this branch.
    pub(crate) end_line: u32,
    /// For the first branch of a conditional, the last line of the `#endif`.
    pub(crate) closing_line: u32,
    /// The index of the enclosing branch.
    pub parent: Option<usize>,
    /// The index of the `#if` branch of the same conditional.
    pub(crate) first_branch: usize,
    /// The condition of this branch relative to the enclosing branch.
    pub(crate) local_condition: Condition,
    /// The condition of this branch relative to the file.
    pub presence_condition: Condition,
    /// Whether the branch is an include guard, is decided by a literal such as `#if 0`, or exceeds
    /// a limit. Such a branch produces no finding.
    pub is_deliberate: bool,
    pub(crate) is_else: bool,
    pub(crate) contains_only_error: bool,
}

#[derive(Clone, Debug, Default)]
pub struct BranchTree {
    /// Sorted by `line`.
    pub branches: Vec<Branch>,
    pub diagnostics: Vec<InputDiagnostic>,
    /// Maps a line to the condition of its syntax error, for the errors that the preprocessor
    /// ignores in a skipped branch.
    error_conditions: Map<u32, Condition>,
    /// The line of an `#if` that lacks its `#endif`, and the unknown condition of all later lines.
    unterminated: Option<(u32, Condition)>,
}

/// An `#if` whose `#endif` has not been processed yet.
struct OpenConditional {
    current_branch: usize,
    /// The condition that no previous branch is taken.
    none_taken: Condition,
    /// Whether literals alone make every previous branch false, or one of them true.
    all_literal: bool,
    has_else: bool,
    branch_count: usize,
    /// `Some` once a limit is exceeded, after which one branch with an unknown condition represents
    /// all remaining ones. The value counts the open `#if`s inside that branch.
    skipped_depth: Option<usize>,
}

struct BranchTreeBuilder<'a, E> {
    path: Name,
    environment: &'a E,
    is_assembly: std::cell::OnceCell<bool>,
    macros: MacroTable<'a, E>,
    open_conditionals: Vec<OpenConditional>,
    tree: BranchTree,
}

impl BranchTree {
    pub fn from_scan(path: Name, scan: &Scan, environment: &impl MacroEnvironment) -> BranchTree {
        let macros = MacroTable::new(path, environment);
        let mut builder = BranchTreeBuilder {
            path,
            environment,
            is_assembly: Default::default(),
            macros,
            open_conditionals: Vec::new(),
            tree: BranchTree::default(),
        };
        let mut includes = scan.includes.iter().peekable();
        let guard_line = find_guard_line(&scan.directives, environment);
        for directive in &scan.directives {
            while let Some(include) = includes.next_if(|include| include.line < directive.line) {
                builder.macros.last_include_line = include.line;
            }
            builder.macros.line = directive.line;
            builder.process_directive(directive, guard_line == Some(directive.line));
        }
        // Any `#endif` may be the missing one, so every line from the outermost `#if` on gets an
        // unknown condition.
        if let Some(conditional) = builder.open_conditionals.first() {
            let first = builder.tree.branches[conditional.current_branch].first_branch;
            let line = builder.tree.branches[first].line;
            let last_error = scan.directives.last().and_then(|directive| directive.error);
            if last_error != Some(DirectiveError::UnterminatedComment) {
                builder.report_syntax_error(line, "this #if has no #endif");
            }
            builder.tree.branches.truncate(first);
            builder.tree.unterminated = Some((line, builder.macros.create_opaque_condition()));
        }
        builder.tree
    }

    /// Returns the condition, relative to the file, under which the preprocessor reports the syntax
    /// error at `line`.
    pub(crate) fn get_error_condition(&self, line: u32) -> Condition {
        self.error_conditions.get(&line).cloned().unwrap_or(Condition::TRUE)
    }

    /// Returns the index of the innermost branch that contains `line`. A directive belongs to the
    /// branch that it opens.
    pub(crate) fn find_branch_at_line(&self, line: u32) -> Option<usize> {
        let last_opened =
            self.branches.partition_point(|branch| branch.line <= line).checked_sub(1);
        std::iter::successors(last_opened, |&branch| self.branches[branch].parent)
            .find(|&branch| line < self.branches[branch].end_line)
    }

    /// Returns the presence condition of `line`, relative to the file.
    pub(crate) fn get_line_condition(&self, line: u32) -> Condition {
        match &self.unterminated {
            Some((start, condition)) if line >= *start => condition.clone(),
            _ => self.get_branch_condition(self.find_branch_at_line(line)),
        }
    }

    /// Returns the presence condition of `branch`, or true for `None`, the top level of the file.
    pub(crate) fn get_branch_condition(&self, branch: Option<usize>) -> Condition {
        branch.map_or(Condition::TRUE, |branch| self.branches[branch].presence_condition.clone())
    }

    /// Returns the indexes of all branches of the conditional that `branch` belongs to.
    pub(crate) fn list_sibling_branches(&self, branch: usize) -> impl Iterator<Item = usize> {
        let first = self.branches[branch].first_branch;
        let candidates = (first..self.branches.len()).take_while(move |&other| {
            self.branches[other].line < self.branches[first].closing_line
        });
        candidates.filter(move |&other| self.branches[other].first_branch == first)
    }
}

/// Returns the line of the include guard: `#ifndef X`, `#define X`, and an `#endif` that is the
/// file's last directive.
fn find_guard_line(directives: &[Directive], environment: &impl MacroEnvironment) -> Option<u32> {
    let mut directives =
        directives.iter().filter(|directive| directive.kind != DirectiveKind::Invalid);
    let opening = directives.next()?;
    let (DirectiveKind::If(Some(Expr::Not(test))), DirectiveKind::Define(name, _)) =
        (&opening.kind, &directives.next()?.kind)
    else {
        return None;
    };
    let mut depth = 1;
    directives.find(|directive| {
        depth += i32::from(matches!(directive.kind, DirectiveKind::If(_)))
            - i32::from(directive.kind == DirectiveKind::Endif);
        depth == 0
            || depth == 1 && matches!(directive.kind, DirectiveKind::Else | DirectiveKind::Elif(_))
    })?;
    let is_guard = **test == Expr::Defined(*name)
        && directives.next().is_none()
        && environment.resolve_symbol(*name).is_none();
    is_guard.then_some(opening.line)
}

/// Whether `condition` can hold in a C file in which only the symbols' macros, the compiler's
/// macros and `__KERNEL__` are defined. With `allows_macros`, other macros may be defined too.
fn may_hold_in_c(condition: &Condition, allows_macros: bool) -> bool {
    let get_value = |atom: &Atom| match atom {
        Atom::Macro(variable) => match variable.name.as_str() {
            "__KERNEL__" | "__GNUC__" => Some(true),
            "__ASSEMBLY__" | "__ASSEMBLER__" | "__cplusplus" => Some(false),
            _ => (!allows_macros).then_some(false),
        },
        Atom::AssumedFalse(_) => Some(false),
        _ => None,
    };
    condition.evaluate(&get_value) != Some(false)
}

impl<E: MacroEnvironment> BranchTreeBuilder<'_, E> {
    fn report_syntax_error(&mut self, line: u32, message: impl Into<String>) {
        let location = Location { path: self.path, line };
        self.tree.diagnostics.push(InputDiagnostic::syntax_error(
            location,
            Tool::Preprocessor,
            message,
        ));
    }

    fn report_skipped(&mut self, line: u32, message: String) {
        self.tree
            .diagnostics
            .push(InputDiagnostic::skipped(Location { path: self.path, line }, message));
    }

    /// Reports the error of a `directive` that the preprocessor interprets only under `condition`.
    fn report_error(&mut self, directive: &Directive, condition: Condition) {
        let Some(error) = directive.error else { return };
        if error == DirectiveError::UnterminatedComment {
            return self.report_syntax_error(directive.line, error.to_string());
        }
        let is_comment = error == DirectiveError::UnknownDirective
            && (*self.is_assembly.get_or_init(|| self.environment.is_assembly())
                || !may_hold_in_c(&condition, true));
        if is_comment || condition.is_false() {
            return;
        }
        if error.is_limit() || !may_hold_in_c(&condition, false) {
            return self.report_skipped(directive.line, error.to_string());
        }
        self.report_syntax_error(directive.line, error.to_string());
        self.tree.error_conditions.insert(directive.line, condition);
    }

    fn get_current_branch(&self) -> Option<usize> {
        self.open_conditionals.last().map(|conditional| conditional.current_branch)
    }

    fn process_directive(&mut self, directive: &Directive, is_guard: bool) {
        let mut presence_condition = self.tree.get_branch_condition(self.get_current_branch());
        if let Some(depth) = self
            .open_conditionals
            .last_mut()
            .and_then(|conditional| conditional.skipped_depth.as_mut())
        {
            match directive.kind {
                DirectiveKind::If(_) => {
                    *depth += 1;
                    return;
                }
                DirectiveKind::Endif if *depth > 0 => {
                    *depth -= 1;
                    return;
                }
                DirectiveKind::Define(..) | DirectiveKind::Undef(_) => {
                    presence_condition =
                        presence_condition.and(&self.macros.create_opaque_condition())
                }
                DirectiveKind::Endif => {}
                _ => return self.report_error(directive, Condition::FALSE),
            }
        }
        match &directive.kind {
            DirectiveKind::If(test) => {
                let parent = self.get_current_branch();
                let first = self.tree.branches.len();
                self.open_conditionals.push(OpenConditional {
                    current_branch: first,
                    none_taken: Condition::TRUE,
                    all_literal: true,
                    has_else: false,
                    branch_count: 0,
                    skipped_depth: None,
                });
                self.open_branch(
                    directive,
                    if is_guard { &TRUE_EXPRESSION } else { test },
                    parent,
                    first,
                );
            }
            DirectiveKind::Invalid => self.report_error(directive, presence_condition),
            DirectiveKind::Elif(_) | DirectiveKind::Else | DirectiveKind::Endif => {
                self.close_branch(directive)
            }
            DirectiveKind::Define(name, value) => {
                self.macros.assign_macro(*name, &presence_condition, true, *value)
            }
            DirectiveKind::Undef(name) => {
                self.macros.assign_macro(*name, &presence_condition, false, None)
            }
            DirectiveKind::OnlyError => {
                if let Some(branch) = self.tree.branches.last_mut() {
                    branch.contains_only_error = true;
                }
            }
        }
    }

    fn close_branch(&mut self, directive: &Directive) {
        let keyword = match directive.kind {
            DirectiveKind::Endif => "#endif",
            DirectiveKind::Else => "#else",
            _ => "#elif",
        };
        let Some(conditional) = self.open_conditionals.last_mut() else {
            return self.report_syntax_error(directive.line, format!("this {keyword} has no #if"));
        };
        if conditional.has_else && directive.kind != DirectiveKind::Endif {
            return self
                .report_syntax_error(directive.line, format!("this {keyword} follows an #else"));
        }
        conditional.has_else = directive.kind == DirectiveKind::Else;
        let closed = &mut self.tree.branches[conditional.current_branch];
        closed.end_line = directive.line;
        let parent = closed.parent;
        let first = closed.first_branch;
        match &directive.kind {
            DirectiveKind::Elif(test) => self.open_branch(directive, test, parent, first),
            DirectiveKind::Else => self.open_branch(directive, &TRUE_EXPRESSION, parent, first),
            _ => {
                self.tree.branches[first].closing_line = directive.last_line;
                self.open_conditionals.pop();
            }
        }
    }

    fn open_branch(
        &mut self,
        directive: &Directive,
        test: &Option<Expr>,
        parent: Option<usize>,
        first: usize,
    ) {
        let line = directive.line;
        let enclosing_condition = self.tree.get_branch_condition(parent);
        let Some(conditional) = self.open_conditionals.last() else { return };
        let limit_message = if self.open_conditionals.len() > MAX_NESTING {
            Some(format!("#if nests deeper than {MAX_NESTING}"))
        } else if conditional.branch_count >= MAX_BRANCH_COUNT {
            Some(format!("this #if exceeds the limit of {MAX_BRANCH_COUNT} branches"))
        } else {
            None
        };
        let exceeds_limit = limit_message.is_some();
        let test = if exceeds_limit { &None } else { test };
        if let Some(message) = limit_message {
            self.report_skipped(line, message);
        } else if directive.error.is_some() {
            self.report_error(directive, enclosing_condition.and(&conditional.none_taken));
        }
        let literal = test.as_ref().and_then(Expr::fold_literals).map(Integer::is_true);
        let test_condition = match (literal, test) {
            (Some(value), _) => Condition::constant(value),
            (None, Some(test)) => self.macros.evaluate_condition(test),
            (None, None) => self.macros.create_opaque_condition(),
        };
        let test_condition = test_condition.with_location(Location { path: self.path, line });
        let Some(conditional) = self.open_conditionals.last_mut() else { return };
        conditional.skipped_depth = exceeds_limit.then_some(0);
        let local_condition = conditional.none_taken.and(&test_condition);
        let is_unreachable = conditional.all_literal && conditional.none_taken.is_false();
        let is_deliberate = exceeds_limit
            || is_unreachable
            || literal == Some(false)
            || literal.is_some() && conditional.all_literal;
        conditional.all_literal = is_unreachable
            || literal
                .is_some_and(|value| conditional.all_literal || value && !conditional.has_else);
        conditional.none_taken = conditional.none_taken.and(&test_condition.not());
        conditional.current_branch = self.tree.branches.len();
        conditional.branch_count += 1;
        self.tree.branches.push(Branch {
            line,
            last_line: directive.last_line,
            end_line: u32::MAX,
            closing_line: u32::MAX,
            parent,
            first_branch: first,
            presence_condition: enclosing_condition.and(&local_condition),
            local_condition,
            is_deliberate,
            is_else: conditional.has_else,
            contains_only_error: false,
        });
    }
}
