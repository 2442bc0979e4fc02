//! Confirmation confirms true findings in Linux, and refutes false ones.

use crate::support::*;
use coroner::finding::Status;
use coroner::kconfig::ast::{Attribute, Expr, Property, Term};
use coroner::project::Project;
use coroner::rules;
use coroner::tree::Scope;
use coroner::tree::Tree;
use std::sync::Arc;

#[test]
fn missing_tool_is_reported_as_the_reason() {
    let path = tree(&[]);
    for tool in ["sh", "make", "gcc", "bison"] {
        std::os::unix::fs::symlink(which::which(tool).unwrap(), path.path().join(tool)).unwrap();
    }
    let arguments = ["check", "fs/nilfs2/super.c", "--format=json", BLOCK_RULES];
    let run = Run::from(
        command(&linux("6.12")).env("PATH", path.path()).args(arguments).output().unwrap(),
    );
    assert_eq!((run.status, run.findings()[0]["reason"].as_str()), (3, Some("install flex")));
}

#[test]
fn linux_with_its_own_build_output_is_confirmed_and_left_unchanged() {
    let copy = linked_copy_of(&linux("6.12"));
    let tree = copy.path();
    run(isolated("make").args(["-s", "-j2", "-C"]).arg(tree).args(["tinyconfig", "prepare0"]));
    append(
        tree,
        "fs/ext2/dir.c",
        "#ifdef CONFIG_PLANTED_ALIVE\nint alive;\n#endif\n#ifndef CONFIG_BLOCK\nint dead;\n#endif\n",
    );
    append(tree, "fs/ext2/ext2.h", "#ifdef CONFIG_EXT2_FS_XATR\nint in_header;\n#endif\n");
    append(
        tree,
        "fs/ext2/Makefile",
        "ccflags-y += $(shell echo -DCONFIG_)PLANTED_ALIVE\next2-$(CONFIG_EXT2_GONE) += gone.o\n",
    );
    write(tree, "fs/ext2/gone.c", "int gone;\n");
    write(tree, "arch/alpha/kernel/planted.S", "#ifdef CONFIG_X86\n\tnop\n#endif\n");
    append(tree, "arch/alpha/kernel/Makefile", "obj-y += planted.o\n");
    let before = snapshot(tree);

    let run = coroner(
        tree,
        &["check", "fs/ext2", "arch/alpha/kernel/planted.S", "--format=json", BLOCK_RULES],
    );
    assert_eq!((run.status, run.stderr.as_str(), run.json()["refuted"].as_u64()), (1, "", Some(1)));
    let findings = run.findings();
    let summary = findings.iter().map(|finding| {
        ["path", "confirmed_on", "evidence"].map(|field| finding[field].as_str().unwrap_or("none"))
    });
    let expected = [
        ["arch/alpha/kernel/planted.S", "alpha", "preprocessor"],
        ["fs/ext2/Makefile", "x86", "build"],
        ["fs/ext2/dir.c", "x86", "build"],
        ["fs/ext2/ext2.h", "x86", "build"],
    ];
    assert_eq!(Vec::from_iter(summary), expected, "{}", run.stdout);
    assert!(findings[3]["message"].as_str().unwrap().contains("did you mean EXT2_FS_XATTR?"));
    assert!(snapshot(tree) == before, "the tree was changed");

    let kernel = Kernel::new(&linux("6.12"), &[]);
    kernel.allnoconfig_with(&findings[2]["config"]);
    assert!(kernel.config().contains("CONFIG_EXT2_FS=y"));
}

#[test]
fn the_false_findings_of_a_corrupted_model_are_refuted() {
    let mut project = Project::load(Tree::open(&linux("6.12")).unwrap(), &Default::default());
    let paths =
        ["fs/ext4", "fs/f2fs", "fs/squashfs", "fs/jffs2", "fs/ufs"].map(String::from).into();
    let scope = Scope::new(&project.tree, paths, &["x86".into()]).unwrap();
    let run_check = |project: &Project| {
        let rules =
            ["dead-block", "undead-block", "dead-file"].map(|name| rules::find_rule(name).unwrap());
        rules::check(project, &scope, &rules).findings
    };
    let true_locations: Vec<_> =
        run_check(&project).iter().map(|finding| finding.location).collect();

    let create_term = |name: &str| Term::Word(name.into());
    let corruptions = [
        (
            "EXT4_FS_POSIX_ACL",
            Attribute::Depends(Expr::Not(Box::new(Expr::Term(create_term("BLOCK"))))),
        ),
        ("F2FS_FS_COMPRESSION", Attribute::Depends(Expr::Term(create_term("NO_SUCH_OPTION")))),
        ("SQUASHFS_XATTR", Attribute::Depends(Expr::Term(create_term("SPARC")))),
        ("EXT4_FS", Attribute::Depends(Expr::Term(create_term("QUOTA")))),
        ("JFFS2_FS", Attribute::Depends(Expr::Term(create_term("SECURITY")))),
        ("UFS_FS", Attribute::Depends(Expr::Term(create_term("NO_SUCH_OPTION")))),
    ];
    for spec in Arc::get_mut(&mut project.kconfig).unwrap().specs.iter_mut() {
        for (name, attribute) in &corruptions {
            let Some(node) = spec.find_symbol((*name).into()).map(|symbol| symbol.definitions[0])
            else {
                continue;
            };
            let entry = Arc::make_mut(&mut spec.nodes[node].entry);
            entry.properties.push(Property {
                line: entry.location.line,
                attribute: attribute.clone(),
                condition: None,
            });
        }
    }
    let mut false_findings = run_check(&project);
    false_findings.retain(|finding| !true_locations.contains(&finding.location));
    coroner::confirm::confirm(&project, &scope, &mut false_findings, &Default::default());
    let confirmed_locations: Vec<_> = false_findings
        .iter()
        .filter(|finding| matches!(finding.confirmation.status, Status::Confirmed { .. }))
        .map(|finding| finding.location)
        .collect();
    assert!(
        confirmed_locations.is_empty(),
        "false findings are confirmed: {confirmed_locations:?}"
    );
    let unrefuted: Vec<_> = false_findings
        .iter()
        .filter(|finding| !matches!(finding.confirmation.status, Status::Refuted { .. }))
        .map(|finding| (finding.location, &finding.confirmation.status))
        .collect();
    let false_count = false_findings.len();
    assert!(false_count >= 50, "the corrupted model gives only {false_count} false findings");
    assert!(unrefuted.len() * 10 <= false_count, "of {false_count}, not refuted: {unrefuted:?}");
}
