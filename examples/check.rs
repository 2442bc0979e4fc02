//! Prints the findings of a tree, and the branches of one file that can be compiled:
//!
//!     cargo run --example check -- corpus/demo drivers/lamp.c

use anyhow::{Context, Result, bail};
use coroner::cache::Cache;
use coroner::finding::Status;
use coroner::model::{Model, Stance, within_effort};
use coroner::project::Project;
use coroner::rules::{self, RULES};
use coroner::tree::{Scope, Tree};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [root, path] = &arguments[..] else { bail!("usage: check TREE FILE") };
    let project = Project::load(Tree::open(root.as_ref())?, &Cache::default());
    print_findings(&project)?;
    within_effort(|| print_branches(&project, path))
}

fn print_findings(project: &Project) -> Result<()> {
    let scope = Scope::new(&project.tree, Vec::new(), &[])?;
    let mut findings = rules::check(project, &scope, RULES).findings;
    coroner::confirm::confirm(project, &scope, &mut findings, &Cache::default());
    for finding in &findings {
        if let Status::Confirmed { observed, .. } = &finding.confirmation.status {
            println!("{}: {} [{}]", finding.location, finding.message, finding.rule.name);
            println!(
                "    {observed}\n    {}",
                finding.rule.manual.lines().next().unwrap_or_default()
            );
        }
    }
    Ok(())
}

fn print_branches(project: &Project, path: &str) -> Result<()> {
    let file = project.tree.find_file(path).with_context(|| format!("the tree has no {path}"))?;
    let mut model = Model::new(&project.kconfig.specs[0]);
    let is_built = model.bit(&project.presence(file));
    for branch in project.arms(file).branches {
        let is_compiled = model.bit(&branch.presence_condition);
        if model.is_possible(&[is_built, is_compiled], Stance::Ordinary) {
            println!("{path}:{} can be compiled", branch.line);
        }
    }
    Ok(())
}
