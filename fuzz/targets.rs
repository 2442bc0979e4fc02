//! The fuzz targets. Each replaces one input of the tree in `fuzz/tree` with arbitrary bytes, and
//! runs the same stages as a command. The tests replay `cases/` through them.

use coroner::change::TreeDiff;
use coroner::kconfig::Spec;
use coroner::kconfig::dotconfig::Answers;
use coroner::model::{Configuration, Model};
use coroner::project::Project;
use coroner::rules::{self, RULES};
use coroner::tree::Scope;
use coroner::tree::{Overlay, Tree};
use coroner::vcs::PatchSeries;
use std::sync::LazyLock;

static BASE_PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let manifest_directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = manifest_directory
        .ancestors()
        .map(|directory| directory.join("fuzz/tree"))
        .find(|root| root.is_dir());
    let project = Project::load(Tree::open(&root.unwrap()).unwrap(), &Default::default());
    project.index();
    project
});

pub(crate) fn run_target(target: &str, bytes: &[u8]) {
    let check_with_file = |file: &str| {
        let project = BASE_PROJECT.load_changed_tree(
            BASE_PROJECT.tree.with_overlay(&Overlay::from([(file.into(), Some(bytes.into()))])),
        );
        rules::check(&project, &Scope::default(), RULES);
        project
    };
    match target {
        "kconfig" => evaluate_configuration(
            &check_with_file("Kconfig").kconfig.specs[0],
            &Answers::default(),
        ),
        "makefile" => {
            check_with_file("Makefile");
        }
        "preprocessor" => {
            check_with_file("main.c");
        }
        "config" => evaluate_configuration(
            &BASE_PROJECT.kconfig.specs[0],
            &Answers::parse(bytes, "CONFIG_"),
        ),
        "patch" => {
            for tree in PatchSeries::of_mail(&BASE_PROJECT.tree, bytes)
                .iter()
                .flat_map(PatchSeries::build_trees)
            {
                TreeDiff::compare_trees(&BASE_PROJECT.tree, &tree);
            }
        }
        _ => panic!("unknown fuzz target '{target}'"),
    }
}

fn evaluate_configuration(spec: &Spec, answers: &Answers) {
    let probes = Model::infer_probes(spec, "default".into(), answers);
    let stable_answers = Configuration::compute_fixed_point(spec, &probes, answers);
    Configuration::new(spec, &probes, &stable_answers).to_text("CONFIG_");
    Model::find_invalid_assignments(spec, "default".into(), answers);
}
