//! Inserts markers into the source overlay: Kconfig symbols that expose the value that `conf`
//! computes for an expression, and macros that expose the branches that the preprocessor takes.
//! A `#define` is valid on any line, changes no code, and causes no warning.

use crate::base::{FileId, Map, Name, strip_bom};
use crate::build::FileOverrides;
use crate::finding::{BlockDefect, Claim, ConfCheck, Finding};
use crate::project::Project;
use std::io;

/// Orders the insertions between the same two lines.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Anchor {
    AfterPreviousLine,
    BeforeNextLine,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Insertion {
    preceding_line_count: u32,
    anchor: Anchor,
    text: String,
}

impl Insertion {
    fn after_line(line: u32, text: String) -> Insertion {
        Insertion { preceding_line_count: line, anchor: Anchor::AfterPreviousLine, text }
    }

    fn before_line(line: u32, text: String) -> Insertion {
        Insertion { preceding_line_count: line - 1, anchor: Anchor::BeforeNextLine, text }
    }
}

/// Returns the marker that is defined if the line before the block's `#if` is compiled.
pub(crate) fn format_control_marker(finding_index: usize) -> String {
    format!("CONTROL_{finding_index}")
}

/// Returns the marker that is defined if the preprocessor contradicts the finding.
pub(crate) fn format_refutation_marker(finding_index: usize) -> String {
    format!("REFUTED_{finding_index}")
}

/// Returns the Kconfig symbol that has the value of the marker expression of a [`ConfCheck`].
pub(crate) fn format_marker_symbol(finding_index: usize) -> Name {
    Name::from(&format!("CORONER_MARKER_{finding_index}"))
}

/// Returns the instrumented contents of the files that need markers for `findings`.
pub(crate) fn insert_markers(project: &Project, findings: &[Finding]) -> io::Result<FileOverrides> {
    let tree = &project.tree;
    let mut overrides = FileOverrides::default();
    for (file, insertions) in collect_insertions(project, findings) {
        let path = project.path(file);
        overrides.insert(path, apply_insertions(&tree.read(&path)?, insertions));
    }
    let mut definitions = String::new();
    for (index, finding) in findings.iter().enumerate() {
        if let Claim::Conf(ConfCheck { marker: Some(expression), .. }) = &finding.claim {
            let symbol = format_marker_symbol(index);
            definitions += &format!("\nconfig {symbol}\n\tdef_bool {expression}\n");
        }
    }
    if !definitions.is_empty() {
        for architecture in tree.dialect.architectures.iter() {
            let path = architecture.root_kconfig;
            overrides.insert(path, [&tree.read(&path)?, definitions.as_bytes()].concat());
        }
    }
    Ok(overrides)
}

fn collect_insertions(project: &Project, findings: &[Finding]) -> Map<FileId, Vec<Insertion>> {
    let mut insertions_by_file: Map<FileId, Vec<Insertion>> = Map::default();
    for (index, finding) in findings.iter().enumerate() {
        let Claim::Branch { file, lines, defect, .. } = finding.claim else { continue };
        let control_macro = format!("CORONER_{}", format_control_marker(index));
        let taken_macro = format!("CORONER_TAKEN_{index}");
        let refutation = format!("#define CORONER_{}\n", format_refutation_marker(index));
        let insertions = insertions_by_file.entry(file).or_default();
        let prefix = project.tree.dialect.prefix;
        let mut prologue = format!("#define {control_macro}\n#undef {taken_macro}\n");
        if let BlockDefect::ModuleIgnored(name) = defect {
            prologue = format!("#if defined({prefix}{name}_MODULE)\n{prologue}#endif\n");
        }
        insertions.push(Insertion::before_line(lines.opening, prologue));
        match defect {
            BlockDefect::Dead => {
                insertions.push(Insertion::after_line(lines.directive_end, refutation));
            }
            BlockDefect::Undead => {
                let definition = format!("#define {taken_macro}\n");
                insertions.push(Insertion::after_line(lines.directive_end, definition));
                let test = format!("#if !defined({taken_macro})\n{refutation}#endif\n");
                insertions.push(Insertion::after_line(lines.closing, test));
            }
            BlockDefect::Rejected => {}
            BlockDefect::Unprefixed(name) => {
                let test = format!("#if defined({name})\n{refutation}#endif\n");
                insertions.push(Insertion::before_line(lines.opening, test));
            }
            BlockDefect::ModuleIgnored(name) => {
                let name = format!("{prefix}{name}");
                let test =
                    format!("#if defined({name}) && defined({name}_MODULE)\n{refutation}#endif\n");
                insertions.push(Insertion::before_line(lines.opening, test));
            }
            BlockDefect::Undefined(name) => {
                let name = format!("{prefix}{name}");
                let test =
                    format!("#if defined({name}) || defined({name}_MODULE)\n{refutation}#endif\n");
                insertions.push(Insertion::before_line(lines.opening, test));
            }
        }
    }
    insertions_by_file
}

fn apply_insertions(source: &[u8], mut insertions: Vec<Insertion>) -> Vec<u8> {
    let mut lines: Vec<&[u8]> = strip_bom(source).split(|&byte| byte == b'\n').collect();
    lines.push(b"");
    let has_continuation = |line_number: u32| {
        let line = lines.get(line_number as usize - 1);
        line.is_some_and(|line| line.trim_ascii_end().ends_with(b"\\"))
    };
    // An insertion inside a multi-line macro moves to the start of the macro.
    for Insertion { preceding_line_count, .. } in &mut insertions {
        while *preceding_line_count > 0 && has_continuation(*preceding_line_count) {
            *preceding_line_count -= 1;
        }
    }
    insertions.sort();
    let mut insertions = insertions.into_iter().peekable();
    let mut output = Vec::with_capacity(source.len() + 256);
    for (line, line_index) in lines.into_iter().zip(0..) {
        while let Some(insertion) =
            insertions.next_if(|insertion| insertion.preceding_line_count == line_index)
        {
            output.extend(insertion.text.bytes());
        }
        output.extend(line);
        output.push(b'\n');
    }
    output
}
