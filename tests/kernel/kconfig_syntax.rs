//! Compares what coroner rejects, and the loops that it finds, with the `conf` of Linux.

use crate::support::*;
use coroner::base::{DiagnosticKind, Tool};
use coroner::kconfig::Kconfig;
use coroner::tree::Tree;

/// Follows each case, and defines the symbols that the cases use.
const DEFINITIONS: &str =
    "config A\n\tbool \"a\"\nconfig B\n\tbool \"b\"\nconfig T\n\ttristate \"t\"\n";

/// Each is appended to `config S`, which is a bool with a prompt.
#[rustfmt::skip]
const ATTRIBUTE_CASES: &[&str] = &[
    "depends on A", "depend on A", "depends A", "requires A", "depends on A if B", "depends on",
    "depends on A & B", "depends on A;", "depends on @A", "depends on (A", "depends on A < B",
    "depends on menu", "depends on on", "depends on A \\\n\t&& B", "depends on A \\ \n\t&& B",
    "depends on A \\\r\n\t&& B", "depends on A\r", "depends on A # text \\\n\t&& B",
    "select A", "select \"A\"", "select A B", "select A if B", "enable A", "imply A", "select",
    "---help---\n\t  text", "--help--\n\t  text", "--- help ---\n\t  text", "help\n\t  text", "help\n",
    "help\n\t  one\n\thelp\n\t  two", "help\n\t  one\n\t two", "help text", "help\r\n\t  one\r\n\r\n\t  two\r",
    "option modules", "option env=\"HOME\"", "option defconfig_list", "option allnoconfig_y",
    "option other", "modules", "modules\n\tmodules", "modules if A", "transitional", "optional",
    "visible if A", "boolean", "def_boolean y", "def_bool y", "def_int 1", "def_string \"a\"",
    "prompt word", "prompt two words", "prompt \"open", "prompt \"one \\\n\ttwo\"", "prompt 'a' if A",
    "prompt \"$(open\"", "prompt \"\\$(open\"", "default 1.5", "default a/b", "default y.", "default = y",
    "default y if", "range 1", "range 1 2", "default $(shell,echo y)", "default $(shell,echo y) &&",
    "default $(shell,a,b)", "default $(open", "$(info,text)\n\tdefault y", "a := b\n\tdefault y",
    "}", "// text", "/* text */", "=======",
];

#[rustfmt::skip]
const FILE_CASES: &[&str] = &[
    "\u{feff}config S\n\tbool", "\u{feff}# text", "config S\r\n\tbool \"s\"\r", "config", "config S T",
    "config \"S\"", "config source\n\tbool", "configdefault A\n\tdefault y", "menuconfig S\n\tbool",
    "bool \"alone\"", "help\n\ttext", "mainmenu \"title\"", "mainmenu title", "comment \"c\"\nmainmenu \"title\"",
    "if A", "endif", "if A\nendmenu", "if A\nendif A", "if A\n\tdepends on B\nendif", "menu \"m\"\nif A\nendmenu",
    "menu word\nendmenu", "menu \"m\"\n\tselect A\nendmenu", "menu \"m\"\n\thelp\n\t  text\nendmenu",
    "menu \"m\"\n\tvisible if A\n\tdepends on B\nendmenu", "menu \"m\"\n\tdepends on B\n\tvisible if A\nendmenu",
    "comment word", "comment \"c\"\n\tdepends on A", "comment \"c\"\n\tdefault y", "comment \"c\"\n\tvisible if A",
    "source \"sub/Kconfig\"", "source sub/Kconfig", "source \"missing/Kconfig\"", "source \"Kconfig\"",
    "source \"*/Kconfig\"", "rsource \"sub/Kconfig\"", "osource \"missing\"", "source \"sub/Kconfig\"\nsource \"sub/Kconfig\"",
    "a := b", "a = $(a)\nconfig S\n\tdef_bool $(a)", "a :=\nconfig S\n\tdef_bool $(a)", "a := b\n$(a)",
    "$(error-if,y,text)", "$(error-if,n,text)", "select := b", "option := b",
    "choice\n\tprompt \"c\"\nconfig X\n\tbool \"x\"\nendchoice", "choice\nconfig X\n\tbool \"x\"\nendchoice",
    "choice NAME\n\tprompt \"c\"\nconfig X\n\tbool \"x\"\nendchoice", "choice\n\tbool \"c\"\nconfig X\n\tbool \"x\"\nendchoice",
    "choice\n\tbool\n\tprompt \"c\"\nconfig X\n\tbool \"x\"\nendchoice", "choice\n\tint \"c\"\nendchoice",
    "choice\n\ttristate \"c\"\nconfig X\n\ttristate \"x\"\nendchoice", "choice\n\tprompt \"c\"\n\tselect A\nendchoice",
    "choice\n\tprompt \"c\"\n\toptional\nconfig X\n\tbool \"x\"\nendchoice",
    "choice\n\tprompt \"c\"\n\tdefault X || A\nconfig X\n\tbool \"x\"\nendchoice",
    "choice\n\tprompt \"c\"\nconfig X\n\tbool\nendchoice", "choice\n\tprompt \"c\"\nconfig X\n\ttristate \"x\"\nendchoice",
    "choice\n\tprompt \"c\"\nconfig X\n\tprompt \"x\"\nendchoice", "choice\n\tprompt \"c\"\nconfig X\n\tbool \"x\"\n\tdefault y\nendchoice",
    "choice\n\tprompt \"c\"\nconfig A\n\tbool \"a\"\nendchoice", "choice\n\tprompt \"c\"\nconfig X\n\tbool \"x\"\nconfig X\n\tbool \"x\"\nendchoice",
    "choice\n\tprompt \"c\"\nmenuconfig X\n\tbool \"x\"\nendchoice", "choice\n\tprompt \"c\"\nsource \"sub/Kconfig\"\nendchoice",
    "choice\n\tprompt \"c\"\nmenu \"m\"\nendmenu\nendchoice", "choice\n\tprompt \"c\"\nif A\nconfig X\n\tbool \"x\"\nendif\nendchoice",
    "config S\n\tbool\n\ttransitional", "config S\n\tbool\n\ttransitional\n\tdefault y", "if A\nconfig S\n\tbool\n\ttransitional\nendif",
];

/// Each precedes `config V`, a bool, and `config W`, a tristate, which both depend on `S`.
#[rustfmt::skip]
const LOOP_CASES: &[&str] = &[
    "config S\n\tbool \"s\"\n\tdepends on V", "config S\n\tbool \"s\"\n\tdepends on V || !V",
    "config S\n\tbool \"s\"\n\tdepends on W || !W", "config S\n\tbool \"s\"\n\tdepends on V && !V",
    "config S\n\tbool \"s\"\n\tdepends on V || V=n", "config S\n\tbool \"s\"\n\tdepends on W || W=n",
    "config S\n\tbool \"s\"\n\tdepends on !(V && !V)", "config S\n\tbool \"s\"\n\tdepends on A && (V || B || !(V=y))",
    "config S\n\tbool \"s\"\n\tdepends on V=m", "config S\n\tbool \"s\"\n\tdepends on y=V || !V",
    "config S\n\tbool \"s\"\n\tdepends on y || V", "config S\n\tbool \"s\"\n\tdepends on V\n\tdepends on n",
    "config S\n\tbool \"s\"\n\tdepends on V && n && A && A", "if A\nconfig S\n\tbool \"s\"\n\tdepends on A && (y || V)\nendif",
    "config S\n\tbool \"s\"\n\tdepends on A || (A && V)", "config S\n\tbool \"s\"\n\tdepends on W || A || !A",
    "config S\n\tbool \"s\"\n\tdepends on W=m && W!=m", "config S\n\tbool \"s\"\n\tdepends on (W=y || W=m) && W=n",
    "config S\n\tbool \"s\"\n\tdepends on W=y || W=m || W=n", "config S\n\tbool \"s\" if V || !V",
    "config S\n\tbool\n\tdefault V || !V", "config S\n\tbool\n\tdefault y if V || !V",
    "config S\n\tbool\n\tdepends on n\n\tdefault V", "config S\n\tbool\n\tdepends on n\n\tdefault y if V",
    "config S\n\tbool\nconfig X\n\tbool \"x\"\n\tselect S if V || !V", "if V || !V\nconfig S\n\tbool \"s\"\nendif",
    "if V\nconfig S\n\tbool \"s\"\n\tdepends on n\nendif", "if W=y\nconfig S\n\tbool \"s\"\n\tdepends on W!=y\nendif",
    "menu \"m\"\n\tvisible if V\nconfig S\n\tbool \"s\"\nendmenu", "menu \"m\"\n\tvisible if V\nconfig S\n\tdef_bool y\nendmenu",
    "choice\n\tprompt \"c\"\nconfig S\n\tbool \"s\"\nendchoice\nconfig V\n\tselect S",
    "choice\n\tprompt \"c\"\nconfig S\n\tbool \"s\"\nconfig X\n\tbool \"x\"\n\tdepends on S\nendchoice",
];

fn create_kconfig_texts() -> Vec<String> {
    let dependents =
        "config V\n\tbool \"v\"\n\tdepends on S\nconfig W\n\ttristate \"w\"\n\tdepends on S";
    let attributes = ATTRIBUTE_CASES.iter().map(|case| format!("config S\n\tbool \"s\"\n\t{case}"));
    let files = FILE_CASES.iter().map(|case| case.to_string());
    let loops = LOOP_CASES.iter().map(|case| format!("{case}\n{dependents}"));
    let texts = attributes.chain(files).chain(loops).map(|text| format!("{text}\n{DEFINITIONS}"));
    texts.chain([DEFINITIONS.trim_end().to_owned()]).collect()
}

fn assert_agrees_with_conf(version: &str) {
    let kernel = Kernel::new(&linux(version), &[("ARCH", "x86")]);
    kernel.make(&["HOSTCFLAGS=-O0", "build_config"]);
    let directory = tree(&[("sub/Kconfig", "config SUB\n\tbool \"sub\"\n")]);
    for file in ["lexer.l", "parser.y", "menu.c", "util.c", "expr.c", "symbol.c", "confdata.c"] {
        let file = format!("scripts/kconfig/{file}");
        write(directory.path(), &file, read(&kernel.tree, &file));
    }
    let mut differences = Vec::new();
    for text in create_kconfig_texts() {
        write(directory.path(), "Kconfig", &text);
        let mut conf = isolated(kernel.build.path().join("scripts/kconfig/conf"));
        conf.current_dir(directory.path()).args(["--allnoconfig", "Kconfig"]);
        let expected = Run::from(conf.output().unwrap());
        let expects_loop = expected.stderr.contains("recursive dependency detected");
        let expects_error = expected.status != 0 && !expects_loop;
        let kconfig = Kconfig::load(&Tree::open(directory.path()).unwrap());
        let mut kinds = kconfig.diagnostics.iter().map(|diagnostic| diagnostic.kind);
        let agrees = if expects_error {
            kinds.any(|kind| kind == DiagnosticKind::SyntaxError(Tool::Conf))
        } else {
            kconfig.diagnostics.is_empty() && kconfig.has_loops() == expects_loop
        };
        if !agrees {
            differences.push(format!("{text}\nconf: {}{:?}", expected.stderr, kconfig.diagnostics));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn syntax_errors_and_loops_match_the_conf_of_linux_6_1() {
    assert_agrees_with_conf("6.1");
}

#[test]
fn syntax_errors_and_loops_match_the_conf_of_linux_6_12() {
    assert_agrees_with_conf("6.12");
}
