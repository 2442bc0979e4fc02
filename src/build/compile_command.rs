//! A compiler command that the tree's build issued, and the ways to run it again.

use super::build_directory::BuildDirectory;
use super::diagnostic::ErrorLine;
use super::elf::ElfObject;
use super::process::ProcessOutput;
use super::source_overlay::read_regular_file;
use crate::base::path::SourceKind;
use crate::base::{Name, Set, path, split_words};
use anyhow::{Result, bail};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The number of headers that are replaced by empty stubs if the build could not generate them.
const MAX_STUB_HEADERS: usize = 16;

/// The prefixes of flags that write additional files or load plugins.
const DROPPED_FLAG_PREFIXES: [&str; 4] = ["-Wp,-M", "-M", "-fplugin", "-save-temps"];

/// These macros enable attributes that only the dropped plugins know.
const PLUGIN_MACROS: [&str; 3] = ["-DLATENT_ENTROPY_PLUGIN", "-DRANDSTRUCT", "-DSTRUCTLEAK_PLUGIN"];

/// The prefixes of flags that affect preprocessing and that do not depend on the target.
const PORTABLE_FLAG_PREFIXES: [&str; 9] =
    ["-D", "-U", "-I", "-i", "-nostdinc", "-std=", "-x", "--target=", "-O"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CompileCommand {
    /// Relative to the root of the tree.
    pub(crate) source: Name,
    working_directory: PathBuf,
    /// The compiler and its flags, without the source and the output options.
    words: Vec<String>,
    /// The source path as it was on the command line.
    source_argument: String,
}

pub(crate) struct CompiledObject {
    pub(crate) output: ProcessOutput,
    pub(crate) object: Result<ElfObject>,
    /// The words of the make rule that names the files which the compiler read.
    pub(crate) dependencies: Vec<String>,
}

pub(crate) struct PreprocessorOutput {
    /// The defined macros that start with `CORONER_`, without that prefix.
    pub(crate) markers: Set<String>,
    /// The error lines that the preprocessor printed, except those of `#error`.
    pub(crate) error_lines: Vec<String>,
    /// Whether the compiler ran with all flags and all headers of the build.
    pub(crate) is_exact: bool,
}

impl CompileCommand {
    /// Parses a `record` of `cc_wrapper.sh`, whose installed path is `wrapper`. Returns `None` if
    /// the command has no source below `source_directory`.
    pub(crate) fn parse(
        record: &[u8],
        source_directory: &Path,
        wrapper: &Path,
    ) -> Option<CompileCommand> {
        let record = String::from_utf8_lossy(record);
        let mut fields = record.strip_suffix('\0')?.split('\0');
        let working_directory = PathBuf::from(fields.next()?);
        let mut words = Vec::new();
        let mut source_argument = None;
        while let Some(word) = fields.next() {
            let is_dropped = DROPPED_FLAG_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
            let is_source = SourceKind::C.matches(word) || SourceKind::Assembly.matches(word);
            match word {
                "-o" | "-MF" | "-MT" | "-MQ" => {
                    fields.next();
                }
                "-include" | "-imacros" => words.extend([word, fields.next()?].map(String::from)),
                "-c" | "-S" | "-E" | "-P" | "-Werror" => {}
                // Each recursive make prepends the wrapper to the compiler again.
                _ if is_dropped || Path::new(word) == wrapper => {}
                _ if is_source && !word.starts_with('-') => source_argument = Some(word),
                _ => words.push(word.into()),
            }
        }
        let source_argument = source_argument?.to_owned();
        let absolute_path = working_directory.join(&source_argument);
        let normalized_path = path::join("", absolute_path.to_str()?.trim_start_matches('/'))?;
        let prefix = source_directory.strip_prefix("/").ok()?;
        let source = Path::new(&normalized_path).strip_prefix(prefix).ok()?.to_str()?.into();
        Some(CompileCommand { source, working_directory, words, source_argument })
    }

    /// Returns a command with the same flags for `file`, as if this source included it.
    pub(crate) fn with_source(&self, file: &Path) -> CompileCommand {
        let mut words = self.words.clone();
        words.push(format!("-I{}", file.parent().unwrap_or(file).display()));
        let language_flags = if file.extension().is_some_and(|extension| extension == "S") {
            ["-D__ASSEMBLY__", "-xassembler-with-cpp"]
        } else {
            ["-D__KERNEL__", "-xc"]
        };
        words.extend(language_flags.map(String::from));
        CompileCommand { words, source_argument: file.display().to_string(), ..self.clone() }
    }

    /// Returns the command with `flags` after its own.
    pub(crate) fn with_flags(&self, flags: &[&str]) -> CompileCommand {
        let mut command = self.clone();
        command.words.extend(flags.iter().map(|flag| flag.to_string()));
        command
    }

    /// Returns the colon-separated names of the object's modules, or `None` if it is built in.
    pub(crate) fn module_names(&self) -> Option<&str> {
        if !self.words.iter().any(|word| word == "-DMODULE") {
            return None;
        }
        let names = self.words.iter().find_map(|word| word.strip_prefix("-DKBUILD_MODNAME="));
        Some(names.unwrap_or_default().trim_matches('"'))
    }

    /// Returns a command that passes the flags and the source to `program`, as sparse takes them.
    pub(crate) fn create_checker_command(
        &self,
        directory: &BuildDirectory,
        program: &[String],
    ) -> Command {
        let mut command = directory.create_command_in(&program[0], &self.working_directory);
        let flags = self.words.iter().skip_while(|word| !word.starts_with('-'));
        command.args(&program[1..]).args(flags).arg(&self.source_argument);
        command
    }

    /// Returns a digest of the preprocessed text and of the preprocessor's diagnostics.
    pub(crate) fn compute_digest(&self, directory: &BuildDirectory) -> Result<u128> {
        let first_flag_index = self.words.iter().position(|word| word.starts_with('-'));
        let compiler = &self.words[..first_flag_index.unwrap_or(1).max(1)];
        let mut command = self.create_checker_command(directory, compiler);
        let ProcessOutput { succeeded, stdout, stderr, .. } =
            directory.run_command(command.args(["-E", "-P"]))?;
        Ok(crate::cache::compute_digest(&(self.source.as_str(), stdout, stderr, succeeded)))
    }

    fn create_compiler_command(&self, directory: &BuildDirectory) -> Command {
        directory.create_command_in(&self.words[0], &self.working_directory)
    }

    /// Compiles the source with line numbers as its only debug information.
    #[tracing::instrument(skip_all)]
    pub(crate) fn compile(&self, directory: &BuildDirectory) -> Result<CompiledObject> {
        let index = directory.count_compilations(1);
        let object_path = directory.path.join(format!("coroner-{index}.o"));
        let dependency_path = object_path.with_extension("d");
        let mut command = self.create_compiler_command(directory);
        command.args(self.words[1..].iter().filter(|word| !PLUGIN_MACROS.contains(&word.as_str())));
        command.args(["-g0", "-g1", "-MD", "-MF"]).arg(&dependency_path);
        command.args(["-c", "-o"]).arg(&object_path).arg(&self.source_argument);
        let output = directory.run_command(&mut command)?;
        let rule = read_regular_file(&dependency_path).unwrap_or_default();
        let rule = String::from_utf8_lossy(&rule);
        let dependencies = rule.split_whitespace().map(String::from).collect();
        Ok(CompiledObject { output, object: ElfObject::read(object_path), dependencies })
    }

    /// Returns the preprocessed text of `line` of the file whose path ends in `path`.
    pub(crate) fn expand_line(
        &self,
        directory: &BuildDirectory,
        path: &str,
        line: u32,
    ) -> Result<String> {
        directory.count_compilations(1);
        let mut command = self.create_compiler_command(directory);
        command.args(&self.words[1..]).arg("-E").arg(&self.source_argument);
        let output = directory.run_command(&mut command)?;
        let mut expansion = String::new();
        let mut current_line = None;
        for text in output.stdout.lines() {
            // A line marker has the form `# LINE "FILE" FLAGS`.
            if let Some((number, rest)) =
                text.strip_prefix("# ").and_then(|rest| rest.split_once(" \""))
            {
                let is_in_file =
                    rest.split('"').next().is_some_and(|file| Path::new(file).ends_with(path));
                current_line = number.parse::<u32>().ok().filter(|_| is_in_file);
                continue;
            }
            if current_line == Some(line) {
                expansion.extend([text, " "]);
            }
            current_line = current_line.map(|number| number.saturating_add(1));
        }
        Ok(expansion)
    }

    /// Returns the names of the macros that are defined at the end of the translation unit.
    pub(crate) fn list_macros(&self, directory: &BuildDirectory) -> Result<Set<String>> {
        let mut command = self.create_compiler_command(directory);
        command.args(&self.words[1..]).args(["-E", "-dM"]).arg(&self.source_argument);
        Ok(parse_macro_names(&directory.run_command(&mut command)?.stdout))
    }

    /// Preprocesses the source with all flags, or with the portable ones if the compiler rejects a
    /// flag. Each of `macros` is defined as its value, or undefined if it has none.
    pub(crate) fn preprocess(
        &self,
        directory: &BuildDirectory,
        macros: &[(Name, Option<i128>)],
    ) -> Result<PreprocessorOutput> {
        directory.count_compilations(1);
        let stub_directory = directory.path.join("stubs");
        let mut portable_only = directory.toolchain.is_preprocessor_only;
        for _ in 0..MAX_STUB_HEADERS {
            let mut command = self.create_compiler_command(directory);
            command.args(self.select_flags(portable_only));
            command.args(["-E", "-dM", "-w", "-idirafter"]).arg(&stub_directory);
            for (name, value) in macros {
                command.arg(format!("-U{name}"));
                if let Some(value) = value {
                    command.arg(format!("-D{name}={value}"));
                }
            }
            let output = directory.run_command(command.arg(&self.source_argument))?;
            if let Some(header) = parse_missing_header(&output.stderr) {
                create_stub_header(directory, &header)?;
            } else if output.stdout.contains("#define") {
                return Ok(parse_preprocessor_output(&output, portable_only));
            } else if portable_only {
                bail!("{} cannot be preprocessed: {}", self.source, output.first_error_line());
            } else {
                portable_only = true;
            }
        }
        bail!("{} needs headers that the build did not generate", self.source)
    }

    fn select_flags(&self, portable_only: bool) -> Vec<&str> {
        let is_kept = |word: &str| {
            !portable_only
                || !word.starts_with('-')
                || PORTABLE_FLAG_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        };
        let mut flags = Vec::new();
        for [previous, word] in self.words.array_windows() {
            let is_value_of_dropped_flag = (!word.starts_with('-') && !is_kept(previous))
                || (portable_only && previous == "--param");
            if is_kept(word) && !is_value_of_dropped_flag {
                flags.push(word.as_str());
            }
        }
        flags
    }
}

fn parse_preprocessor_output(output: &ProcessOutput, portable_only: bool) -> PreprocessorOutput {
    let markers = output.stdout.lines().filter_map(|line| line.strip_prefix("#define CORONER_"));
    let markers: Set<String> = markers.map(|marker| marker.trim().into()).collect();
    let is_error = |line: &&str| ErrorLine::parse(line).is_some() && !line.contains("#error");
    PreprocessorOutput {
        is_exact: !portable_only && !markers.contains("STUB"),
        error_lines: output.stderr.lines().filter(is_error).map(String::from).collect(),
        markers,
    }
}

/// Returns the names that the `#define` lines of `text` define.
pub(crate) fn parse_macro_names(text: &str) -> Set<String> {
    let definitions = text.lines().filter_map(|line| line.strip_prefix("#define "));
    definitions.filter_map(|definition| split_words(definition).next()).map(String::from).collect()
}

/// Returns the header that the first fatal error of gcc or clang reports as missing.
fn parse_missing_header(stderr: &str) -> Option<String> {
    let error = stderr.lines().filter_map(ErrorLine::parse).find(|error| error.is_fatal())?;
    let header = error
        .message
        .strip_suffix(": No such file or directory")
        .or(error.message.strip_suffix(" file not found"))?;
    path::join("", header.trim_matches('\'').trim_start_matches("../"))
}

/// Writes inside the sandbox, because a build may have replaced a directory with a symbolic link.
fn create_stub_header(directory: &BuildDirectory, header: &str) -> Result<()> {
    let script = "mkdir -p \"$(dirname \"$1\")\" && echo '#define CORONER_STUB' >\"$1\"";
    let mut command = directory.create_command("sh");
    directory.run_command(command.args(["-c", script, "sh", &format!("stubs/{header}")]))?;
    Ok(())
}
