//! The Kconfig syntax that a tree accepts, detected from the lexer and parser of its own `conf`.
//! A restriction applies only if its production or error message is found in those sources.

use crate::base::{InputDiagnostic, Location, Name, Set, Tool};
use crate::tree::Tree;
use itertools::Itertools;

/// The directories in which projects keep the sources of `conf`.
pub(crate) const CONF_DIRECTORIES: [&str; 4] =
    ["scripts/kconfig/", "support/kconfig/", "util/kconfig/", "extra/config/"];

const LEXER_FILES: [&str; 2] = ["lexer.l", "zconf.l"];
const PARSER_FILES: [&str; 2] = ["parser.y", "zconf.y"];
const KEYWORD_TABLE_FILES: [&str; 2] = ["kconf_id.c", "zconf.gperf"];
/// The files with further checks that `conf` makes while it parses.
const CHECK_FILES: [&str; 2] = ["menu.c", "util.c"];
const KCONFIGLIB_FILE: &str = "kconfiglib.py";

/// The keywords that start a line in some version of `conf` or in Kconfiglib.
#[rustfmt::skip]
pub(crate) const KEYWORDS: [&str; 44] = [
    "config", "menuconfig", "configdefault", "choice", "endchoice", "menu", "endmenu", "if", "endif",
    "comment", "mainmenu", "source", "rsource", "osource", "orsource", "gsource", "grsource",
    "help", "---help---", "depends", "requires", "select", "enable", "imply", "range", "visible",
    "prompt", "default", "bool", "boolean", "tristate", "int", "hex", "string", "def_bool",
    "def_boolean", "def_tristate", "def_int", "def_hex", "def_string", "option", "modules",
    "optional", "transitional",
];

/// The keywords that only occur inside a line.
const INNER_KEYWORDS: [&str; 4] = ["on", "env", "defconfig_list", "allnoconfig_y"];

/// The type declarations that a `choice` may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ChoiceTypes {
    #[default]
    BoolOrTristate,
    BoolWithPrompt,
    None,
}

/// The entries in which a choice member may have a prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum MemberPrompts {
    #[default]
    Anywhere,
    InsideChoice,
    InOneEntry,
}

/// The default value accepts the union of all dialects.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Grammar {
    /// Whether the tree has a `conf`. Every version rejects the extensions of Kconfiglib.
    pub(crate) is_conf: bool,
    /// Whether the configurator may accept lines that this parser rejects.
    pub(crate) is_extended: bool,
    /// The keywords that start a line. `None` stands for [`KEYWORDS`].
    keywords: Option<Set<String>>,
    /// The words besides `if` that cannot be the name of a symbol.
    reserved_words: Set<String>,
    /// Whether the lexer ignores all punctuation before the first word of a line.
    pub(crate) skips_to_first_word: bool,
    pub(crate) lacks_macros: bool,
    /// Whether `/` and `.` separate words.
    pub(crate) lacks_path_words: bool,
    /// Whether the lexer lacks the rule that ignores `---`.
    pub(crate) keeps_dashes: bool,
    pub(crate) lacks_order_comparisons: bool,
    pub(crate) lacks_conditional_dependencies: bool,
    pub(crate) lacks_named_choices: bool,
    pub(crate) lacks_source_patterns: bool,
    /// Whether `option env` has no effect.
    pub(crate) ignores_option_env: bool,
    pub(crate) rejects_unknown_options: bool,
    pub(crate) requires_on: bool,
    pub(crate) requires_quoted_prompts: bool,
    pub(crate) requires_quoted_paths: bool,
    pub(crate) requires_mainmenu_first: bool,
    pub(crate) requires_visible_first: bool,
    /// Whether the last line of the root file must end in a newline.
    pub(crate) requires_final_newline: bool,
    pub(crate) requires_menuconfig_prompt: bool,
    pub(crate) requires_choice_prompt: bool,
    pub(crate) requires_member_prompt: bool,
    pub(crate) requires_bool_members: bool,
    /// Whether a choice may contain only `config`, `comment` and `if`.
    pub(crate) restricts_choice_contents: bool,
    pub(crate) rejects_member_defaults: bool,
    pub(crate) rejects_second_help: bool,
    pub(crate) rejects_blank_help: bool,
    pub(crate) rejects_second_modules: bool,
    pub(crate) rejects_second_source: bool,
    pub(crate) rejects_transitional_properties: bool,
    pub(crate) choice_types: ChoiceTypes,
    pub(crate) member_prompts: MemberPrompts,
}

impl Grammar {
    pub(crate) fn detect(tree: &Tree) -> Grammar {
        let mut grammars = CONF_DIRECTORIES.iter().filter_map(|directory| {
            let read_first = |files: &[&str]| {
                files.iter().find_map(|file| tree.read_text(&format!("{directory}{file}")).ok())
            };
            let Some(lexer) = read_first(&LEXER_FILES) else {
                return read_first(&[KCONFIGLIB_FILE])
                    .map(|source| Grammar::from_kconfiglib(&source));
            };
            let table = read_first(&KEYWORD_TABLE_FILES).unwrap_or_default();
            let checks: String =
                CHECK_FILES.iter().filter_map(|file| read_first(&[file])).collect();
            let grammar = read_first(&PARSER_FILES)
                .and_then(|parser| Grammar::from_conf(&lexer, &parser, &table, &checks));
            Some(grammar.unwrap_or(Grammar { is_extended: true, ..Grammar::default() }))
        });
        let is_extended = tree.dialect.is_open_ended;
        grammars.next().unwrap_or(Grammar { is_extended, ..Grammar::default() })
    }

    /// The paths of all files that [`Grammar::detect`] may read.
    pub(crate) fn list_source_paths() -> Vec<Name> {
        let files = [LEXER_FILES, PARSER_FILES, KEYWORD_TABLE_FILES, CHECK_FILES];
        let pairs = CONF_DIRECTORIES
            .iter()
            .cartesian_product(files.as_flattened().iter().chain(&[KCONFIGLIB_FILE]));
        pairs.map(|(directory, file)| Name::from(&format!("{directory}{file}"))).collect()
    }

    pub(crate) fn has_keyword(&self, word: &str) -> bool {
        match &self.keywords {
            Some(keywords) => keywords.contains(word),
            None => KEYWORDS.contains(&word),
        }
    }

    /// Whether the configurator certainly rejects a line that starts with `word` and assigns nothing.
    pub(crate) fn rejects_keyword(&self, word: &str) -> bool {
        !self.has_keyword(word) && (self.keywords.is_some() || !self.is_extended)
    }

    /// Classifies input that violates this grammar.
    pub(crate) fn create_diagnostic(
        &self,
        location: Location,
        message: impl Into<String>,
    ) -> InputDiagnostic {
        if self.is_extended {
            InputDiagnostic::skipped(location, message)
        } else {
            InputDiagnostic::syntax_error(location, Tool::Conf, message)
        }
    }

    pub(crate) fn is_reserved(&self, word: &str) -> bool {
        word.starts_with(|first: char| first.is_ascii_lowercase())
            && (word == "if" || self.reserved_words.contains(word))
    }

    fn from_kconfiglib(source: &str) -> Grammar {
        let entries = source.lines().filter(|line| line.contains(" _T_"));
        let words = entries.filter_map(|line| line.trim().strip_prefix('"')?.split_once("\":"));
        let keywords = words.map(|(word, _)| word).chain(KEYWORDS).map(String::from).collect();
        Grammar { keywords: Some(keywords), ..Grammar::default() }
    }

    /// Returns `None` if the keywords cannot be extracted from `lexer` and `table`.
    fn from_conf(lexer: &str, parser: &str, table: &str, checks: &str) -> Option<Grammar> {
        let mut keywords = extract_keywords(lexer, table);
        if !keywords.contains("config") || !keywords.contains("endmenu") {
            return None;
        }
        let lexer = lexer.split_ascii_whitespace().join(" ");
        let parser = parser.split_ascii_whitespace().join(" ");
        let skips_to_first_word = lexer.contains("<COMMAND>");
        let reserved_words =
            if skips_to_first_word { Set::from_iter(["on".to_owned()]) } else { keywords.clone() };
        keywords.retain(|keyword| !INNER_KEYWORDS.contains(&keyword.as_str()));
        if !parser.contains("config_option: T_MODULES") {
            keywords.remove("modules");
        }
        let has_error = |message: &str| parser.contains(&format!("zconf_error(\"{message}"));
        let redefines_modules = "redefines option 'modules'";
        Some(Grammar {
            is_conf: true,
            is_extended: keywords.iter().any(|keyword| !KEYWORDS.contains(&keyword.as_str())),
            keywords: Some(keywords),
            reserved_words,
            skips_to_first_word,
            lacks_macros: !lexer.contains("expand_token"),
            lacks_path_words: !lexer.contains("/.]"),
            keeps_dashes: !lexer.contains(" --- "),
            lacks_order_comparisons: !lexer.contains("T_LESS"),
            lacks_conditional_dependencies: !parser.contains("T_ON expr if_expr")
                && !parser.contains("T_ON expr T_IF"),
            lacks_named_choices: parser.contains("T_CHOICE T_EOL"),
            lacks_source_patterns: !lexer.contains("glob") && !lexer.contains("wordexp"),
            ignores_option_env: !table.contains("T_OPT_ENV"),
            rejects_unknown_options: !parser.contains("symbol_option_list"),
            requires_on: !parser.contains("T_DEPENDS expr"),
            requires_quoted_prompts: parser.contains("T_PROMPT T_WORD_QUOTE"),
            requires_quoted_paths: parser.contains("T_SOURCE T_WORD_QUOTE"),
            requires_mainmenu_first: parser.contains("mainmenu_stmt stmt_list"),
            requires_visible_first: parser.contains("visibility_list depends_list"),
            requires_final_newline: lexer.contains("if (current_buf) { zconf_endfile();"),
            requires_menuconfig_prompt: has_error("menuconfig statement without prompt"),
            requires_choice_prompt: parser.contains("error: choice must have a prompt"),
            requires_member_prompt: parser.contains("error: choice member must have a prompt"),
            requires_bool_members: parser.contains("error: choice member must be bool"),
            restricts_choice_contents: parser.contains("stmt_list_in_choice config_stmt")
                && !parser.contains("stmt_list_in_choice source_stmt"),
            rejects_member_defaults: parser.contains("defaults for choice values not supported"),
            rejects_second_help: has_error("'%s' defined with more than one help"),
            rejects_blank_help: has_error("'%s' defined with blank help"),
            rejects_second_modules: parser.contains(redefines_modules)
                || checks.contains(redefines_modules),
            rejects_second_source: lexer.contains("already scanned")
                || checks.contains("error: repeated inclusion"),
            rejects_transitional_properties: parser.contains("transitional symbols can only have"),
            choice_types: detect_choice_types(&parser),
            member_prompts: detect_member_prompts(&parser),
        })
    }
}

/// The keywords in the flex rules of `lexer`, and the statement keywords in the C or gperf `table`.
fn extract_keywords(lexer: &str, table: &str) -> Set<String> {
    let rules = lexer
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with('"') && line.contains("return T_"));
    let patterns = rules.filter_map(|rule| rule.split_ascii_whitespace().next());
    let rows = table.lines().filter(|line| line.contains("TF_COMMAND"));
    let first_columns = rows.filter_map(|row| Some(row.split_once(',')?.0));
    let is_keyword = |word: &&str| {
        word.contains(|character: char| character.is_ascii_lowercase())
            && word.bytes().all(|byte| crate::base::is_word_byte(byte) || byte == b'-')
    };
    patterns
        .flat_map(|pattern| pattern.split('|'))
        .chain(first_columns)
        .map(|word| word.trim_matches(['"', '{', ' ', '\t']))
        .filter(is_keyword)
        .map(String::from)
        .collect()
}

fn detect_choice_types(parser: &str) -> ChoiceTypes {
    let productions = parser.split("choice_option: ").skip(1);
    let is_declaration = |production: &&str| {
        !["T_PROMPT", "T_DEFAULT", "T_OPTIONAL"].iter().any(|token| production.starts_with(token))
    };
    match productions.filter(is_declaration).collect::<Vec<_>>()[..] {
        [] if parser.contains("choice_option: ") => ChoiceTypes::None,
        [only] if only.starts_with("T_BOOL T_WORD_QUOTE") => ChoiceTypes::BoolWithPrompt,
        _ => ChoiceTypes::BoolOrTristate,
    }
}

fn detect_member_prompts(parser: &str) -> MemberPrompts {
    if parser.contains("choice value must not have a prompt in another entry") {
        MemberPrompts::InOneEntry
    } else if parser.contains("choice value has a prompt outside its choice group") {
        MemberPrompts::InsideChoice
    } else {
        MemberPrompts::Anywhere
    }
}
