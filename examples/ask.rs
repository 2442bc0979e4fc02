//! Asks whether one option can be on while another is off:
//!
//!     cargo run --example ask -- corpus/demo LAMP PM

use anyhow::{Context, Result, bail};
use coroner::kconfig::Kconfig;
use coroner::model::Model;
use coroner::tree::Tree;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [root, on, off] = &arguments[..] else { bail!("usage: ask TREE OPTION OTHER") };

    let tree = Tree::open(root.as_ref())?;
    let kconfig = Kconfig::load(&tree);
    let spec = &kconfig.specs[tree.dialect.host_architecture().unwrap_or(0)];
    let id =
        |name: &str| spec.id(name.into()).with_context(|| format!("no option is called {name}"));

    let mut model = Model::new(spec);
    let goals = [model.level(id(on)?).on, !model.level(id(off)?).on];
    match model.smallest(&goals) {
        Some(recipe) => print!("yes, with:\n{}", recipe.answers().to_text(tree.dialect.prefix)),
        None => println!("no: {on} → {}", spec.implication(id(on)?).condition),
    }
    Ok(())
}
