//! The forms of `--patch` input. git writes the patches, and the tests compare the resulting trees.

use crate::support::*;
use coroner::tree::Tree;
use coroner::vcs::{ChangeSource, PatchSeries};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use tempfile::TempDir;

const FILES: [(&str, &str); 4] = [
    ("Kconfig", "config LAMP\n\tbool \"Lamp\"\n"),
    ("Makefile", "obj-y += main.o\nobj-$(CONFIG_LAMP) += drivers/lamp.o\n"),
    ("main.c", "int revision_0;\n"),
    ("drivers/lamp.c", "int first;\n\n\tint second;\nint third;\n"),
];
const LAMP_HUNK: &str =
    "@@ -1,4 +1,4 @@\n int first;\n \n-\tint second;\n+\tint edited;\n int third;\n";
const EDITED_LAMP: &str = "int first;\n\n\tint edited;\nint third;\n";

fn create_lamp_diff(old_name: &str, new_name: &str) -> String {
    format!("--- {old_name}\n+++ {new_name}\n{LAMP_HUNK}")
}

fn create_git_diff() -> String {
    let diff = create_lamp_diff("a/drivers/lamp.c", "b/drivers/lamp.c");
    format!("diff --git a/drivers/lamp.c b/drivers/lamp.c\nindex 1234567..89abcde 100644\n{diff}")
}

/// A diff of main.c from one revision number to another.
fn create_revision_diff(old: u32, new: u32) -> String {
    format!("--- a/main.c\n+++ b/main.c\n@@ -1 +1 @@\n-int revision_{old};\n+int revision_{new};\n")
}

/// `subject` may be followed by further header lines.
fn create_mail(subject: &str, body: &str) -> String {
    format!("From x Mon Sep 17 00:00:00 2001\nFrom: a@example.org\nSubject: {subject}\n\n{body}\n")
}

fn compress(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn create_repository() -> TempDir {
    let repository = tree(&FILES);
    git(repository.path(), &["init", "-q"]);
    commit(repository.path(), "Start");
    repository
}

fn read_path(root: &Path, path: &Path) -> Result<PatchSeries, String> {
    PatchSeries::read(root, ChangeSource::Patch(path), |_| Ok(()))
        .map_err(|error| format!("{error:#}"))
}

fn read_patch(root: &Path, patch: impl AsRef<[u8]>) -> Result<PatchSeries, String> {
    let directory = tree(&[]);
    write(directory.path(), "input", patch);
    read_path(root, &directory.path().join("input"))
}

/// Describes each step as `PATH=CONTENT` or `PATH deleted` for each file that it changes.
fn describe_steps(series: &PatchSeries) -> Vec<String> {
    let describe = |[before, after]: &[Tree; 2]| {
        let describe_file = |file: coroner::base::Name| match after.read_text(&file) {
            Ok(text) => format!("{file}={text}"),
            Err(_) => format!("{file} deleted\n"),
        };
        after.list_differing_files(before).map(describe_file).collect::<String>()
    };
    series.build_trees().array_windows().map(describe).collect()
}

#[track_caller]
fn assert_steps(root: &Path, patch: impl AsRef<[u8]>, expected: &[impl AsRef<str>]) {
    let text = String::from_utf8_lossy(patch.as_ref());
    let series = read_patch(root, &patch).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert!(series.error.is_none() && series.diagnostics.is_empty(), "{:?}\n{text}", series.error);
    let expected: Vec<&str> = expected.iter().map(AsRef::as_ref).collect();
    assert_eq!(describe_steps(&series), expected, "{text}");
}

#[track_caller]
fn assert_lamp_is_edited(root: &Path, patch: impl AsRef<[u8]>) {
    assert_steps(root, patch, &[format!("drivers/lamp.c={EDITED_LAMP}")]);
}

#[track_caller]
fn assert_revisions(root: &Path, mails: &[&str], expected: &[u32]) {
    let describe = |revision| format!("main.c=int revision_{revision};\n");
    assert_steps(root, mails.concat(), &Vec::from_iter(expected.iter().map(describe)));
}

#[test]
fn malformed_input_is_an_error_with_a_cause_and_a_line() {
    let root = tree(&FILES);
    let diff = create_git_diff();
    let truncate_before = |text: &str| diff[..diff.find(text).unwrap()].to_owned();
    let quoted: String = diff.lines().map(|line| format!("> {line}\n")).collect();
    let cases = [
        (String::new(), "input:1: no unified diff: the patch is empty"),
        (truncate_before("index"), "input:2: expected the `---` and `+++` lines"),
        (truncate_before("+++"), "input:3: expected the `---` and `+++` lines"),
        (truncate_before("@@"), "input:5: expected a hunk"),
        (truncate_before(" int third"), "input:10: the patch is truncated"),
        (diff.clone() + "--- a/main.c\n", "input:11: the header is incomplete"),
        (diff.clone() + "+int extra;\n", "input:11: the last hunk of b/drivers/lamp.c has more"),
        (diff.clone() + "text\n@@ -9 +9 @@\n-a\n+b\n", "input:12: the hunk does not follow"),
        (diff.replace("@@ -", "@@  -"), "input:5: malformed hunk header"),
        (diff.replace("-1,4", "-1,2"), "input:8: the line counts of"),
        (diff.replace("diff --git a/drivers/lamp.c b/", "diff --cc "), "input:1: a combined diff"),
        (diff.replace("/drivers", "/other/drivers"), "input:1: the patch changes other/drivers/"),
        (create_lamp_diff("x.orig/fs/Makefile", "x/fs/Makefile"), "fs/Makefile, which is not in"),
        (diff.replace("/drivers", "/.git"), "outside the tree"),
        ("--- /dev/null\n+++ /etc/new.c\n@@ -0,0 +1 @@\n+a\n".into(), "outside the tree"),
        ("diff --git a/n.c b/n.c\nnew file mode 100644\nindex 0000..1234\n".into(), "input:4: "),
        (diff.replace('\n', "\r"), "input:1: its lines end in a carriage return"),
        ("--- a/no.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n".into(), "no.c, which is not in"),
        ("--- a/main.c\n+++ b/main.c\n@@ -1 +0,0 @@\n-a\n".into(), "does not apply"),
        (
            "diff -r a/x b/x\n1c1\n< a\n---\n> b\nBinary files a/y and b/y differ\n".into(),
            "input:1: the diff has the normal format",
        ),
        ("1c1\n< a\n---\n> b\n".into(), "the normal format"),
        ("<!DOCTYPE html>\n<p>Not found".into(), "the text is HTML"),
        (create_mail("lamp\nContent-Type: text/html", &diff), "input:6: no unified diff: the text"),
        (create_mail("[PATCH] lamp", &quoted), "only quotes"),
        (create_mail("Re: [PATCH] lamp", &quoted), "only cover letters, replies"),
        (create_mail("[PATCH] lamp", &diff.replace("first", "other")), "input:9: hunk 1 of"),
    ];
    for (patch, expected) in cases {
        let error = read_patch(root.path(), &patch).err().unwrap_or_default();
        assert!(error.contains(expected), "expected {expected}, got {error:?} for\n{patch}");
    }
}

#[test]
fn encodings_of_a_diff_give_the_same_tree() {
    let root = tree(&FILES);
    let diff = create_git_diff();
    let indent = |text: &str, prefix: &str| -> String {
        text.lines().map(|line| format!("{prefix}{line}").trim_end().to_owned() + "\n").collect()
    };
    let cited_diff = indent(&create_revision_diff(7, 8), "    ");
    let context_diff = "*** a/drivers/lamp.c\n--- b/drivers/lamp.c\n***************\n*** 1,4 ****\n  \
         int first;\n  \n! \tint second;\n  int third;\n--- 1,4 ----\n  int first;\n  \n! \
         \tint edited;\n  int third;\n";
    let multipart = format!(
        "--b\n\n{diff}\n--b\nContent-Type: text/html\n\n{diff}\n--b\n\
         Content-Type: text/x-patch; name=lamp.patch\n\n{diff}\n--b--"
    );
    let signed = format!("-----BEGIN PGP SIGNED MESSAGE-----\n\n{}", diff.replace("\n-", "\n- -"));
    let forms = [
        indent(&diff, "    "),
        indent(&diff, "\t"),
        diff.replace('\n', "\r\n"),
        diff.replace("-1,4 +1,4", "-40,4 +40,4"),
        context_diff.into(),
        format!("Subject: lamp\n{diff}"),
        format!("commit 1234\nAuthor: a\n\n{cited_diff}\n{diff}"),
        create_mail("[PATCH] lamp", &indent(&diff, "  ")),
        create_mail("[PATCH] lamp", &format!("{cited_diff}@@ -1 +1 @@\n---\n{diff}-- \n2.47")),
        create_mail("Re: [PATCH 0/3] lamp", &format!("> @@ -1 +1 @@\n\n{diff}")),
        create_mail("[PATCH] lamp\nContent-Type: multipart/mixed; boundary=b", &multipart),
        create_mail("[PATCH] lamp", &signed),
    ];
    for form in forms {
        assert_lamp_is_edited(root.path(), form);
    }
    assert_lamp_is_edited(root.path(), compress(&diff));
}

#[test]
fn prefixes_of_plain_diffs_are_inferred() {
    let root = tree(&FILES);
    let absolute = root.path().canonicalize().unwrap().join("drivers/lamp.c");
    let names = [
        ("linux.orig/drivers/lamp.c\t2024-05-01 10:00:00", "linux/drivers/lamp.c\t2024-05-01"),
        ("drivers/lamp.c.orig    2024-05-01 10:00:00", "drivers/lamp.c    2024-05-01 10:00:00"),
        ("./drivers/lamp.c", "./drivers/lamp.c.new"),
        ("../old/linux/drivers/lamp.c", "../new/linux/drivers/lamp.c"),
        ("/usr/src/linux/drivers/lamp.c~", "/usr/src/linux/drivers/lamp.c"),
        ("/tmp/copy.c", absolute.to_str().unwrap()),
        ("a/drivers/lamp.c\t1970-01-01 00:00:00", "b/drivers/lamp.c\t2024-05-01 10:00:00"),
    ];
    for (old_name, new_name) in names {
        assert_lamp_is_edited(root.path(), create_lamp_diff(old_name, new_name));
    }
    for name in ["drivers/new.c", "linux/drivers/new.c", "b/drivers/new.c", "/x/y/drivers/new.c"] {
        let diff = format!("--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+int new;\n");
        assert_steps(root.path(), diff, &["drivers/new.c=int new;\n"]);
    }
    let deletion =
        "--- x/y/main.c\n+++ x/z/main.c\t1970-01-01 00:00:00\n@@ -1 +0,0 @@\n-int revision_0;\n";
    assert_steps(root.path(), deletion, &["main.c deleted\n"]);
}

#[test]
fn git_diffs_under_any_settings_apply_before_and_after_the_commit() {
    let repository = create_repository();
    let root = repository.path();
    write(root, "drivers/lamp.c", EDITED_LAMP);
    write(root, "new dir/a b.c", "int\tspace;");
    write(root, "drivers/caf\u{e9}\".h", "int quoted;\r\n");
    write(root, "empty.h", "");
    write(root, "logo.bin", b"\0\x01");
    write(root, "Kconfig.copy", FILES[0].1);
    std::fs::rename(root.join("main.c"), root.join("drivers/main.c")).unwrap();
    commit(root, "Change");
    let expected = format!(
        "Kconfig.copy={}drivers/caf\u{e9}\".h=int quoted;\r\ndrivers/lamp.c={EDITED_LAMP}\
         drivers/main.c=int revision_0;\nempty.h=logo.bin=main.c deleted\nnew dir/a b.c=int\tspace;",
        FILES[0].1
    );
    let before = tree(&FILES);
    let after = copy_of(root);
    std::fs::remove_dir_all(after.path().join(".git")).unwrap();
    let option_sets: [&[&str]; 6] = [
        &["--color=always", "--ws-error-highlight=all"],
        &["--no-prefix", "--find-copies-harder"],
        &["--no-prefix", "--no-renames", "--binary"],
        &["--src-prefix=old/", "--dst-prefix=new/", "-U0"],
        &["--src-prefix=x/old/", "--dst-prefix=x/new/", "--no-renames"],
        &["--src-prefix=linux/", "--dst-prefix=linux/", "--stat", "-p"],
    ];
    for options in option_sets {
        let diff = git(root, &[&["diff", "HEAD^"], options].concat());
        assert_steps(before.path(), &diff, &[&expected]);
        assert_steps(after.path(), &diff, &[&expected]);
    }
}

#[test]
fn old_blobs_are_used_only_for_paths_of_the_tree() {
    let repository = create_repository();
    let root = repository.path();
    write(root, "drivers/lamp.c", EDITED_LAMP);
    let edit = git(root, &["diff"]);
    write(root, "drivers/lamp.c", "int rewritten;\n");
    assert_lamp_is_edited(root, &edit);
    let error = read_patch(root, edit.replace("lamp.c", "other.c")).err().unwrap();
    assert!(error.contains("drivers/other.c, which is not in the tree"), "{error}");
    std::fs::remove_file(root.join("main.c")).unwrap();
    assert_steps(root, git(root, &["diff", "--", "main.c"]), &["main.c deleted\n"]);
}

#[test]
fn context_diffs_may_omit_a_side() {
    let root = tree(&FILES);
    let diff = "*** drivers/lamp.c.orig\n--- drivers/lamp.c\n***************\n*** 1,2 ****\n\
                - int first;\n  \n--- 1 ----\n***************\n*** 4 ****\n--- 3,4 ----\n  \
                int third;\n+ int fourth;\n";
    assert_steps(root.path(), diff, &["drivers/lamp.c=\n\tint second;\nint third;\nint fourth;\n"]);
    let truncated = &diff[..diff.find("  int third").unwrap()];
    assert!(read_patch(root.path(), truncated).err().unwrap().contains("truncated"));
}

#[test]
fn a_hunk_applies_at_the_nearest_match_and_a_repetition_is_not_taken_as_applied() {
    let root = tree(&[("main.c", "a\nc\nx\nx\nx\na\nb\nc\nx\na\nc\n")]);
    let create_diff =
        |line| format!("--- a/main.c\n+++ b/main.c\n@@ -{line},2 +{line},3 @@\n a\n+b\n c\n");
    assert_steps(root.path(), create_diff(1), &["main.c=a\nb\nc\nx\nx\nx\na\nb\nc\nx\na\nc\n"]);
    assert_steps(root.path(), create_diff(10), &["main.c=a\nc\nx\nx\nx\na\nb\nc\nx\na\nb\nc\n"]);
    let shifted = create_diff(8).replace("+b", "+d");
    assert_steps(root.path(), shifted, &["main.c=a\nc\nx\nx\nx\na\nb\nc\nx\na\nd\nc\n"]);
}

#[test]
fn a_mailbox_applies_in_the_order_of_its_series() {
    let directory = tree(&FILES);
    let root = directory.path();
    let create = |subject: &str, old, new| create_mail(subject, &create_revision_diff(old, new));
    let first = create("[PATCH 1/2] one\nMessage-Id: <1>", 0, 1);
    let second = create("[PATCH 2/2] two\nReferences: <1>", 1, 2);
    let third = create("[PATCH 1/2] three\nMessage-Id: <3>", 2, 3);
    let fourth = create("[PATCH 2/2] four\nReferences: <3>", 3, 4);
    let cover = create("[PATCH 0/2] with an interdiff", 8, 9);
    let review = create_mail("AW: [PATCH 1/2] one", "> --- a/main.c\n> @@ -1 +1 @@\n\nAcked");
    let notification = create("[tip: core] one\nReferences: <1>", 0, 1);
    assert_revisions(root, &[&first, &second, &third, &fourth], &[1, 2, 3, 4]);
    assert_revisions(root, &[&second, &review, &cover, &first, &first, &notification], &[1, 2]);
    assert_revisions(root, &[&second, &first, &fourth, &third], &[1, 2, 3, 4]);

    let fixup = create("Re: [PATCH 1/2] one", 2, 5);
    assert_revisions(root, &[&first, &fixup, &second], &[1, 2, 5]);
    assert_revisions(root, &[&first, &create("Re: [PATCH 2/2] two", 1, 2)], &[1, 2]);
    // Backports keep the counters of other series.
    let backports = [create("[PATCH 5/7] a", 0, 1), create("[PATCH 2/7] b", 1, 2)];
    assert_revisions(root, &[&backports.concat()], &[1, 2]);

    let reroll = create("[PATCH v2 1/2] one", 0, 6) + &create("[PATCH v2 2/2] other", 6, 7);
    assert_revisions(root, &[&first, &fixup, &second, &reroll], &[6, 7]);
    assert_revisions(root, &[&reroll, &first, &second], &[6, 7]);
    assert_revisions(root, &[&first, &second, &create("[PATCH v2 2/2] two", 1, 8)], &[1, 8]);
    assert_revisions(root, &[&first, &second, &create("[PATCH v3] unrelated", 2, 3)], &[1, 2, 3]);

    write(root, "main.c", "int revision_2;\n");
    assert_revisions(root, &[&first, &second, &third, &fourth], &[1, 2, 3, 4]);
}

#[test]
fn a_failing_patch_keeps_the_steps_before_it() {
    let root = tree(&FILES);
    let first = create_mail("[PATCH 1/3] one", &create_revision_diff(0, 1));
    let third = create_mail("[PATCH 3/3] three", &create_git_diff());
    let cases = [
        ("[PATCH 2/3] two", create_revision_diff(7, 8), "input:17: hunk 1 of main.c does not"),
        ("[PATCH 2/3] two", "--- a/main.c\n+++ b/main.c\n".into(), "input:17: expected a hunk"),
        ("[PATCH 2/3] two", "Only a message".into(), "input:11: no unified diff"),
        ("[PATCH 2/3] two\nContent-Type: text/html", create_revision_diff(1, 2), "is HTML"),
    ];
    for (subject, body, expected) in cases {
        let mbox = first.clone() + &create_mail(subject, &body) + &third;
        let series = read_patch(root.path(), mbox).unwrap();
        assert_eq!(describe_steps(&series), ["main.c=int revision_1;\n"]);
        let error = format!("{:#}", series.error.unwrap());
        assert!(error.contains("patch 2 of 3") && error.contains(expected), "{error}");
    }
}

#[test]
fn directories_and_quilt_series_are_read() {
    let root = tree(&FILES);
    let directory = tree(&[("README", "Patches\n"), ("2.patch~", "backup\n")]);
    let patches = directory.path();
    write(patches, "1.patch.gz", compress(&create_revision_diff(0, 1)));
    write(patches, "a/b/2.diff", create_revision_diff(1, 2));
    let series = read_path(root.path(), patches).unwrap();
    assert_eq!(describe_steps(&series), ["main.c=int revision_1;\n", "main.c=int revision_2;\n"]);
    assert_eq!(series.steps[1].label, "2.diff");

    write(patches, "z.patch.xz", b"\xfd7zXZ\0");
    let error = read_path(root.path(), patches).unwrap().error.unwrap();
    assert!(format!("{error:#}").contains("z.patch.xz:1: no unified diff: the data is binary"));

    write(patches, "reversed", create_revision_diff(3, 1).replace("/main.c", "/x/main.c"));
    write(patches, "series", "# comment\n1.patch.gz\nreversed -p2 -R # comment\n");
    for path in [patches, &patches.join("series")] {
        let steps = describe_steps(&read_path(root.path(), path).unwrap());
        assert_eq!(steps, ["main.c=int revision_1;\n", "main.c=int revision_3;\n"]);
    }
    assert!(read_path(root.path(), tree(&[]).path()).err().unwrap().contains("contains no patch"));
}

#[test]
fn a_tree_in_a_subdirectory_takes_the_patches_of_its_repository() {
    let repository = tree(&[("main.c", "int top;\n"), ("tools/moved.c", "int moved;\n")]);
    let top = repository.path();
    let root = top.join("firmware");
    for (file, text) in FILES.iter() {
        write(&root, file, text);
    }
    git(top, &["init", "-q"]);
    commit(top, "Start");
    write(&root, "drivers/lamp.c", EDITED_LAMP);
    write(top, "main.c", "int outside;\n");
    write(top, "tools/new.c", "int new;\n");
    commit(top, "Edit");
    let mail = git(top, &["format-patch", "-1", "--stdout"]);
    let outside = git(top, &["diff", "HEAD^", "--", "tools"]);
    let outside_with_same_name = git(top, &["diff", "HEAD^", "--", "main.c"]);
    assert_lamp_is_edited(&root, &mail);
    git(top, &["mv", "tools/moved.c", "firmware"]);
    let rename = git(top, &["diff", "--cached"]);
    git(top, &["reset", "-q", "--hard", "HEAD^"]);
    assert_lamp_is_edited(&root, &mail);
    assert_lamp_is_edited(&root, create_git_diff());
    assert_steps(&root, &rename, &["moved.c=int moved;\n"]);
    for patch in [outside, outside_with_same_name] {
        assert!(read_patch(&root, patch).err().unwrap().contains("outside the tree"));
    }
    std::fs::remove_dir_all(top.join(".git")).unwrap();
    assert_lamp_is_edited(&root, &mail);
}

#[test]
fn unlisted_files_and_mode_changes_are_not_errors() {
    let root = tree(&FILES);
    let mut patch = create_git_diff();
    for file in [".github/ci.yml", ".main.o.cmd"] {
        write(root.path(), file, "old\n");
        patch += &format!("--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-old\n+new\n");
    }
    patch += "--- /dev/null\n+++ b/.github/new.c\n@@ -0,0 +1 @@\n+int new;\n";
    assert_lamp_is_edited(root.path(), patch);
    let mode_change = "diff --git a/main.c b/main.c\nold mode 100644\nnew mode 100755\n";
    assert_steps(root.path(), mode_change, &[""]);
}

#[test]
fn links_to_files_are_followed_and_omitted_code_produces_a_diagnostic() {
    let directory = tree(&FILES);
    let root = directory.path();
    let create_link = |link: &str, target: &str| {
        format!(
            "diff --git a/{link} b/{link}\nnew file mode 120000\n--- /dev/null\n+++ b/{link}\n\
             @@ -0,0 +1 @@\n+{target}\n\\ No newline at end of file\n"
        )
    };
    let update_submodule = |path: &str| {
        format!(
            "diff --git a/{path} b/{path}\nindex 1111111..2222222 160000\n--- a/{path}\n\
             +++ b/{path}\n@@ -1 +1 @@\n-Subproject commit 1111\n+Subproject commit 2222\n"
        )
    };
    let mbox = create_mail("one", &create_link("drivers/alias.c", "../main.c"))
        + &create_mail("two", &(create_revision_diff(0, 1) + &update_submodule("themes")));
    let expected = [
        "drivers/alias.c=int revision_0;\n",
        "drivers/alias.c=int revision_1;\nmain.c=int revision_1;\n",
    ];
    assert_steps(root, mbox, &expected);

    let binary = "diff --git a/main.c b/main.c\nBinary files a/main.c and b/main.c differ\n";
    let patch = create_link("include", "drivers") + &update_submodule("drivers") + binary;
    let diagnostics = read_patch(root, patch).unwrap().diagnostics;
    let paths: Vec<_> =
        diagnostics.iter().map(|diagnostic| diagnostic.location.path.as_str()).collect();
    assert_eq!(paths, ["drivers", "include", "main.c"]);

    symlink("drivers", root.join("linked")).unwrap();
    let through_link = create_lamp_diff("a/linked/lamp.c", "b/linked/lamp.c");
    assert_lamp_is_edited(root, &through_link);
    assert_lamp_is_edited(root, create_git_diff() + &through_link);

    let external = tree(&[("lamp.c", FILES[3].1)]);
    symlink(external.path(), root.join("vendor")).unwrap();
    let diff = create_lamp_diff("a/vendor/lamp.c", "b/vendor/lamp.c");
    assert_steps(root, diff, &[format!("vendor/lamp.c={EDITED_LAMP}")]);
}
