//! The rules. Each is one file, and returns candidates that predict what a build will observe.
//! A rule reads no file and runs nothing.

mod build_regression;
mod conflicting_definition;
mod conflicting_types;
mod dead_block;
mod dead_default;
mod dead_file;
mod dead_option;
mod default_out_of_range;
mod dependency_loop;
mod depends_on_promptless;
mod fixed_prompt;
mod ifdef_on_tristate;
mod invalid_default;
mod invalid_range;
mod lost_setting;
mod missing_declaration;
mod missing_dependency;
mod missing_include;
mod missing_prototype;
mod missing_source;
mod object_not_built;
mod select_of_choice;
mod select_of_non_boolean;
mod stub_mismatch;
mod syntax_error;
mod tristate_never_module;
mod undead_block;
mod undefined_symbol;
mod unmet_dependency;
mod unused_definition;
mod unused_option;
mod unused_source;

pub(crate) use build_regression::RULE as BUILD_REGRESSION;

use crate::check::{CheckOutput, Rule};
use crate::project::Project;
use crate::tree::Scope;
use anyhow::{Result, bail};

pub static RULES: &[&Rule] = &[
    &syntax_error::RULE,
    &dead_block::RULE,
    &undead_block::RULE,
    &dead_file::RULE,
    &missing_source::RULE,
    &object_not_built::RULE,
    &undefined_symbol::RULE,
    &unmet_dependency::RULE,
    &missing_dependency::RULE,
    &missing_declaration::RULE,
    &missing_include::RULE,
    &conflicting_definition::RULE,
    &unused_definition::RULE,
    &missing_prototype::RULE,
    &stub_mismatch::RULE,
    &BUILD_REGRESSION,
    &dead_option::RULE,
    &dependency_loop::RULE,
    &select_of_choice::RULE,
    &select_of_non_boolean::RULE,
    &conflicting_types::RULE,
    &default_out_of_range::RULE,
    &invalid_range::RULE,
    &invalid_default::RULE,
    &ifdef_on_tristate::RULE,
    &unused_option::RULE,
    &unused_source::RULE,
    &depends_on_promptless::RULE,
    &tristate_never_module::RULE,
    &dead_default::RULE,
    &fixed_prompt::RULE,
    &lost_setting::RULE,
];

/// Returns the rule called `name`. The error for a former name gives the current one.
pub fn find_rule(name: &str) -> Result<&'static Rule> {
    if let Some(rule) = RULES.iter().find(|rule| rule.name == name) {
        return Ok(rule);
    }
    if let Some(rule) = RULES.iter().find(|rule| rule.former_name == Some(name)) {
        bail!("the rule '{name}' has been renamed to '{}'", rule.name);
    }
    let rule_names: Vec<&str> = RULES.iter().map(|rule| rule.name).collect();
    bail!("unknown rule '{name}'; the rules are {}", rule_names.join(", "))
}

/// Runs `rules` on `project`. Syntax errors in the input that they read are findings too.
pub fn check(project: &Project, scope: &Scope, rules: &[&'static Rule]) -> CheckOutput {
    crate::check::run_rules(project, scope, rules, &syntax_error::RULE)
}
