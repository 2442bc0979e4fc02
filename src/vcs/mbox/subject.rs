//! Parses subjects such as `Re: [RFC PATCH v2 3/7] title`.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PatchCounter {
    pub(crate) index: u32,
    pub(crate) total: u32,
}

/// Orders the submissions of one series. A later one is greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Revision {
    /// The version number minus one.
    reroll_count: u32,
    /// False for an RFC.
    is_final: bool,
    is_resend: bool,
}

#[derive(Default)]
pub(crate) struct MailSubject {
    pub(crate) text: String,
    /// The text after the reply prefixes and the bracketed tags.
    pub(crate) title: String,
    /// True for a forwarded mail too.
    pub(crate) is_reply: bool,
    pub(crate) has_patch_tag: bool,
    pub(crate) counter: Option<PatchCounter>,
    pub(crate) revision: Revision,
}

impl MailSubject {
    pub(crate) fn parse(text: String) -> MailSubject {
        let mut subject = MailSubject::default();
        subject.revision.is_final = true;
        let mut remainder = text.trim();
        loop {
            if let Some((tags, rest)) =
                remainder.strip_prefix('[').and_then(|text| text.split_once(']'))
            {
                for tag in tags.to_lowercase().split([' ', ',']) {
                    subject.add_tag(tag);
                }
                remainder = rest.trim_start();
            } else if let Some((prefix, rest)) = remainder.split_once([':', '：'])
                && !subject.has_patch_tag
                // Mail programs translate `Re`, so any word before a tag counts.
                && (prefix.eq_ignore_ascii_case("re") || rest.trim_start().starts_with('['))
            {
                subject.is_reply = true;
                remainder = rest.trim_start();
            } else {
                break;
            }
        }
        subject.title = remainder.into();
        subject.text = text;
        subject
    }

    fn add_tag(&mut self, tag: &str) {
        self.has_patch_tag |= tag.starts_with("patch");
        let tag = tag.trim_start_matches("patch");
        if let Some((index, total)) = tag.split_once('/')
            && let (Ok(index), Ok(total)) = (index.parse(), total.parse())
        {
            self.counter = Some(PatchCounter { index, total });
            self.has_patch_tag = true;
        } else if let Some(Ok(version)) = tag.strip_prefix('v').map(str::parse::<u32>) {
            self.revision.reroll_count = version.saturating_sub(1);
        }
        self.revision.is_final &= tag != "rfc";
        self.revision.is_resend |= tag == "resend";
    }

    pub(crate) fn is_cover_letter(&self) -> bool {
        !self.is_reply && self.counter.is_some_and(|counter| counter.index == 0)
    }
}
