//! The properties of a rule that its findings need.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Warning,
    /// The defect breaks a build or excludes code from all builds.
    Error,
}

/// What the subject of a fingerprint is. It determines which edits preserve a finding's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SubjectKind {
    /// A string that is compared as a whole.
    Opaque,
    /// A preprocessor directive, which changes when a symbol in it is renamed.
    Directive,
    /// Stale symbols, separated by spaces. A partial fix shortens the list.
    SymbolList,
}

pub struct RuleMetadata {
    pub name: &'static str,
    /// The name of the rule in earlier releases. Fingerprints hash it, and baselines may contain it.
    pub(crate) former_name: Option<&'static str>,
    pub(crate) severity: Severity,
    pub is_default: bool,
    /// Whether `is_default` applies only to a change. On a whole tree, the rule must be named.
    pub is_for_changes: bool,
    /// Whether a commit with this defect breaks bisection.
    pub(crate) breaks_build: bool,
    /// Whether a finding is about unparsed input. It then has its severity without a build.
    pub(crate) is_syntax_error: bool,
    /// How many of a finding's first symbols identify it.
    pub(crate) identifying_symbol_count: usize,
    pub(crate) subject_kind: SubjectKind,
    /// The rule's page in the manual. The first line is a summary.
    pub manual: &'static str,
}

impl RuleMetadata {
    pub(crate) const DEFAULT: RuleMetadata = RuleMetadata {
        name: "",
        former_name: None,
        severity: Severity::Warning,
        is_default: true,
        is_for_changes: false,
        breaks_build: false,
        is_syntax_error: false,
        identifying_symbol_count: 1,
        subject_kind: SubjectKind::Opaque,
        manual: "",
    };

    /// Returns the name that fingerprints hash, which does not change when the rule is renamed.
    pub(crate) fn fingerprint_name(&self) -> &'static str {
        self.former_name.unwrap_or(self.name)
    }
}

impl PartialEq for RuleMetadata {
    fn eq(&self, other: &RuleMetadata) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for RuleMetadata {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}
