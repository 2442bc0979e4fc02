//! Reads the Kconfig files and Makefiles that a build would generate from their templates and
//! sources. Each line keeps its original path and line number.

use super::Tree;
use crate::base::path::SourceKind;
use crate::base::{Name, path};
use std::io;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TemplateLanguage {
    Kconfig,
    Make,
}

impl Tree {
    /// Returns the template of `file` if the build generates `file`, and otherwise `file` itself.
    pub(crate) fn resolve_template(&self, file: &str) -> Name {
        let generated =
            self.dialect.generated.iter().find(|generated| generated.file == path::file_name(file));
        let template = generated
            .and_then(|generated| path::join(path::parent_directory(file), &generated.template));
        template.filter(|template| self.contains_file(template)).as_deref().unwrap_or(file).into()
    }

    /// Reads `file` as `language`. In a template, `INSERT` includes the C files of the same
    /// directory. Of a C file, only the comments with the profile's marker are kept.
    pub(crate) fn read_text_as(
        &self,
        language: TemplateLanguage,
        file: &str,
    ) -> io::Result<String> {
        let text = self.read_text(file)?;
        let mut generated_files = self.dialect.generated.iter();
        let Some(generated) = generated_files.find(|generated| {
            self.dialect.is_kconfig(&generated.file) == (language == TemplateLanguage::Kconfig)
        }) else {
            return Ok(text);
        };
        let sources = path::join(path::parent_directory(file), "*.c").unwrap_or_default();
        let insertion = match language {
            TemplateLanguage::Kconfig => format!("source \"{sources}\""),
            TemplateLanguage::Make => format!("include $(wildcard {sources})"),
        };
        let mut lines = Vec::from_iter(text.lines());
        for line in &mut lines {
            if SourceKind::C.matches(file) {
                *line = line.strip_prefix(&generated.comment).unwrap_or_default();
            } else if line.trim_end() == "INSERT" {
                *line = &insertion;
            }
        }
        Ok(lines.join("\n"))
    }

    /// Returns the sorted paths that match the shell glob `pattern`.
    pub(crate) fn find_matching_files(&self, pattern: &str) -> Vec<Name> {
        let literal_directory =
            path::parent_directory(pattern.split(['*', '?', '[', '{']).next().unwrap_or_default());
        let glob = globset::GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .map(|glob| glob.compile_matcher());
        let is_match = |file: &Name| glob.as_ref().is_ok_and(|glob| glob.is_match(file.as_str()));
        self.paths_below(literal_directory).iter().copied().filter(is_match).collect()
    }
}
