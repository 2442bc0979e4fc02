//! Derives sentences from the EBNF files under `grammar/`, and checks that the parsers accept them.

use coroner::{cpp, kbuild, kconfig};
use std::collections::{HashMap, HashSet};

enum Production {
    Terminal(String),
    Nonterminal(String),
    Sequence(Vec<Production>),
    Alternation(Vec<Production>),
    /// A production and its maximum number of repetitions.
    Repetition(Box<Production>, usize),
}

struct SentenceGenerator {
    unused_tokens: HashSet<String>,
    random: fastrand::Rng,
}

fn tokenize(text: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let length = match rest.as_bytes() {
            [b'(', b'*', ..] => rest.find("*)").unwrap() + 2,
            [b'"', ..] => rest[1..].find('"').unwrap() + 2,
            _ => rest
                .find(|character: char| !character.is_alphanumeric() && character != '_')
                .unwrap()
                .max(1),
        };
        if !rest.starts_with("(*") {
            tokens.push(rest[..length].to_owned());
        }
        rest = rest[length..].trim_start();
    }
    tokens
}

/// Consumes `tokens` up to and including the bracket or `;` that ends the production.
fn parse_production(tokens: &mut impl Iterator<Item = String>) -> Production {
    let mut alternatives = vec![Vec::new()];
    while let Some(token) = tokens.next().filter(|token| !")]};".contains(token.as_str())) {
        let part = match token.as_str() {
            "," => continue,
            "|" => {
                alternatives.push(Vec::new());
                continue;
            }
            "(" => parse_production(tokens),
            "[" => Production::Repetition(Box::new(parse_production(tokens)), 1),
            "{" => Production::Repetition(Box::new(parse_production(tokens)), 2),
            quoted if quoted.starts_with('"') => {
                Production::Terminal(quoted.trim_matches('"').into())
            }
            _ => Production::Nonterminal(token),
        };
        alternatives.last_mut().unwrap().push(part);
    }
    Production::Alternation(alternatives.into_iter().map(Production::Sequence).collect())
}

/// Derives sentences from the rule `start`, and asserts that they cover every terminal of
/// `grammar`.
fn derive_sentences(grammar: &str, start: &str) -> Vec<String> {
    let grammar_tokens = tokenize(grammar);
    let unused_tokens = grammar_tokens
        .iter()
        .filter(|token| token.starts_with('"'))
        .map(|token| token.trim_matches('"').into())
        .collect();
    let mut tokens = grammar_tokens.into_iter();
    let mut rules = HashMap::new();
    while let Some(name) = tokens.next() {
        assert_eq!(tokens.next().as_deref(), Some("="), "{name}");
        rules.insert(name, parse_production(&mut tokens));
    }
    let mut generator = SentenceGenerator { unused_tokens, random: fastrand::Rng::with_seed(3) };

    let sentences = (0..3000).map(|_| generator.derive_text(&rules, &rules[start], 0)).collect();
    assert_eq!(generator.unused_tokens, HashSet::new());
    sentences
}

impl SentenceGenerator {
    fn derive_text(
        &mut self,
        rules: &HashMap<String, Production>,
        production: &Production,
        depth: usize,
    ) -> String {
        let exceeds_depth_limit = depth > 6;
        match production {
            Production::Terminal(token) => {
                self.unused_tokens.remove(token);
                if ["$(", "${"].contains(&token.as_str()) {
                    token.clone()
                } else {
                    format!("{token} ")
                }
            }
            Production::Nonterminal(name) => {
                let samples: &[&str] = match name.as_str() {
                    "EOL" => &["\n", "# remark\n", "\\\n\n"],
                    "NAME" => &["A ", "CONFIG_B2 ", "_c "],
                    "NUMBER" => &["0 ", "17 ", "0x1F "],
                    "STRING" => &["\"a b\" ", "'$(A)' "],
                    "CHARACTER" => &["'a' "],
                    "HELP_TEXT" => &["\t  config (\n\n\t    endif\n"],
                    "RECIPE" => &["\tendif: $(\n"],
                    _ => return self.derive_text(rules, &rules[name], depth + 1),
                };
                samples[self.random.usize(..samples.len())].into()
            }
            Production::Sequence(parts) => {
                parts.iter().map(|part| self.derive_text(rules, part, depth)).collect()
            }
            Production::Alternation(alternatives) => {
                let index =
                    if exceeds_depth_limit { 0 } else { self.random.usize(..alternatives.len()) };
                self.derive_text(rules, &alternatives[index], depth)
            }
            Production::Repetition(part, max_count) => {
                let count = if exceeds_depth_limit { 0 } else { self.random.usize(..=*max_count) };
                (0..count).map(|_| self.derive_text(rules, part, depth)).collect()
            }
        }
    }
}

#[test]
fn the_kconfig_parser_accepts_its_grammar_and_rejects_invalid_input() {
    let list_diagnostics =
        |text: &str| kconfig::parse::parse_any_dialect("Kconfig".into(), text).diagnostics;
    for text in derive_sentences(include_str!("../../grammar/kconfig.ebnf"), "file") {
        assert_eq!(list_diagnostics(&text), [], "{text}");
    }
    for text in [
        "config",
        "bool \"alone\"",
        "if A &&",
        "config A\nrange 1",
        "config A\ndefault (B",
        "config A\nselect",
    ] {
        assert_eq!(list_diagnostics(text).len(), 1, "{text}");
    }
}

#[test]
fn the_if_parser_accepts_its_grammar_and_rejects_invalid_input() {
    for text in derive_sentences(include_str!("../../grammar/if.ebnf"), "expression") {
        assert!(cpp::expr::parse(&text).is_some(), "{text}");
    }
    for text in ["", "A B", "(A", "A &&", "defined", "A ? B", &"(".repeat(10_000)] {
        assert_eq!(cpp::expr::parse(text), None, "{text}");
    }
}

#[test]
fn the_makefile_parser_accepts_its_grammar_and_rejects_invalid_input() {
    let parse = |text: &str| kbuild::parse::parse_makefile("Makefile".into(), text, "CONFIG_");
    for text in derive_sentences(include_str!("../../grammar/makefile.ebnf"), "file") {
        assert_eq!(parse(&text).diagnostics, [], "{text}");
    }
    for text in ["endif", "else", "ifdef A", "ifeq (A)\nendif"] {
        assert_eq!(parse(text).diagnostics.len(), 1, "{text}");
    }
}
