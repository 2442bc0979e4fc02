//! Splits an mbox into messages, and decodes their MIME parts.

use super::files;
use super::subject::MailSubject;
use crate::base::Name;
use crate::vcs::unified_diff::Position;
use anyhow::Result;
use bstr::ByteSlice;
use mailparse::body::Body;
use mailparse::{MailHeader, MailHeaderMap, ParsedMail};

/// The most that a gzip attachment may expand, as a multiple of its size.
const MAX_COMPRESSION_RATIO: usize = 100;

/// What the headers say about a message. A plain diff has the default.
#[derive(Default)]
pub(crate) struct Envelope {
    pub(crate) subject: MailSubject,
    /// The commit that `git format-patch` states in the `From ` line.
    pub(crate) commit: Option<String>,
    pub(crate) sender: Option<String>,
    pub(crate) message_id: Option<String>,
    /// The first message id of the `References` header.
    pub(crate) thread_id: Option<String>,
}

pub(crate) struct Message {
    pub(crate) position: Position,
    /// False for text without mail headers.
    pub(crate) is_mail: bool,
    pub(crate) envelope: Envelope,
    pub(crate) parts: Result<Vec<Part>>,
}

pub(crate) struct Part {
    pub(crate) position: Position,
    /// Decoded from its transfer encoding, but not from its character set: a patch is bytes.
    pub(crate) text: Vec<u8>,
    pub(crate) is_html: bool,
    /// Whether its file name is that of a patch.
    pub(crate) is_patch_attachment: bool,
}

/// Returns the messages of the file `name`. Text that is no mbox is one message.
pub(crate) fn parse_mbox(bytes: &[u8], name: Name) -> Vec<Message> {
    // Blank lines may precede the first message.
    let first_line = bytes.find_not_byteset("\r\n").unwrap_or(0);
    let mut position = Position::start_of(name);
    position.advance(count_lines(&bytes[..first_line]));
    let bytes = &bytes[first_line..];
    let separators = bytes.find_iter("\nFrom ").map(|offset| offset + 1);
    let mut messages = Vec::new();
    let mut start = 0;
    for end in separators.filter(|&offset| is_separator(&bytes[offset..])).chain([bytes.len()]) {
        messages.push(parse_message(&bytes[start..end], position));
        position.advance(count_lines(&bytes[start..end]));
        start = end;
    }
    // Text before the first `From ` line is a comment, unless it has a diff.
    if let [preamble, _, ..] = &mut messages[..] {
        preamble.is_mail = true;
    }
    messages
}

fn count_lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// Whether `text` starts with a `From ` line that has a time, and that a header follows.
fn is_separator(text: &[u8]) -> bool {
    let is_time = |bytes: &[u8; 3]| matches!(bytes, [b'0'..=b'9', b':', b'0'..=b'9']);
    let mut lines = text.lines();
    lines.next().is_some_and(|line| line.array_windows().any(is_time))
        && lines.next().is_some_and(is_header)
}

fn is_header(line: &[u8]) -> bool {
    line.split_once_str(":")
        .is_some_and(|(name, _)| !name.is_empty() && name.iter().all(u8::is_ascii_graphic))
}

fn parse_message(text: &[u8], position: Position) -> Message {
    let (from_line, mail) = match text.split_once_str("\n") {
        Some((line, mail)) if line.starts_with(b"From ") => (line, mail),
        _ => (&b""[..], text),
    };
    let is_continuation = |line: &[u8]| matches!(line, [b' ' | b'\t', ..]);
    let header_lines =
        mail.lines_with_terminator().take_while(|line| is_header(line) || is_continuation(line));
    let (header_text, body) = mail.split_at(header_lines.map(<[u8]>::len).sum());
    let headers = mailparse::parse_headers(header_text).map(|(headers, _)| headers);
    let headers = headers.unwrap_or_default();
    let is_mail = ["Subject", "Content-Type", "Content-Transfer-Encoding", "Message-Id"]
        .iter()
        .any(|name| headers.get_first_header(name).is_some());
    // The description of a quilt patch may have headers that no blank line ends.
    let parts = if is_mail && body.lines().next().is_none_or(<[u8]>::is_empty) {
        let mut mail_position = position;
        mail_position.advance(usize::from(!from_line.is_empty()));
        decode_parts(mail, mail_position)
    } else {
        Ok(vec![Part { position, text: text.into(), is_html: false, is_patch_attachment: false }])
    };
    Message { position, is_mail, envelope: parse_envelope(from_line, &headers), parts }
}

fn parse_envelope(from_line: &[u8], headers: &[MailHeader]) -> Envelope {
    let is_commit = |id: &&[u8]| id.len() >= 40 && id.iter().all(u8::is_ascii_hexdigit);
    let get_first_id = |name: &str| {
        let value = headers.get_first_value(name)?;
        Some(value.split_once('<')?.1.split_once('>')?.0.to_owned())
    };
    Envelope {
        subject: MailSubject::parse(headers.get_first_value("Subject").unwrap_or_default()),
        commit: from_line.fields().nth(1).filter(is_commit).map(|id| id.to_str_lossy().into()),
        sender: headers.get_first_value("From"),
        message_id: get_first_id("Message-Id"),
        thread_id: get_first_id("References"),
    }
}

fn decode_parts(mail: &[u8], mut position: Position) -> Result<Vec<Part>> {
    let parsed = mailparse::parse_mail(mail)?;
    let mut parts = Vec::new();
    let mut counted_offset = 0;
    for part in parsed.parts().filter(|part| part.subparts.is_empty()) {
        let part_offset = part.raw_bytes.first().and_then(|byte| mail.element_offset(byte));
        let Some(part_offset) = part_offset else { continue };
        let body_offset = part_offset + mailparse::parse_headers(part.raw_bytes)?.1;
        position.advance(count_lines(mail.get(counted_offset..body_offset).unwrap_or_default()));
        counted_offset = body_offset;
        parts.push(decode_part(part, position)?);
    }
    Ok(parts)
}

fn decode_part(part: &ParsedMail, mut position: Position) -> Result<Part> {
    let has_parameter = |name: &str, value: &str| {
        part.ctype.params.get(name).is_some_and(|actual| actual.eq_ignore_ascii_case(value))
    };
    let body = part.get_body_raw()?;
    let limit = body.len() * MAX_COMPRESSION_RATIO;
    let mut text = files::decompress(body, limit)?;
    let is_flowed = has_parameter("format", "flowed");
    if is_flowed {
        text = unwrap_flowed(&text, has_parameter("delsp", "yes"));
    }
    // An inline OpenPGP signature puts "- " before each line that starts with a dash.
    if text.trim_ascii_start().starts_with(b"-----BEGIN PGP SIGNED MESSAGE-----") {
        text = text.replace("\n- ", "\n");
    }
    if is_flowed || matches!(part.get_body_encoded(), Body::Base64(_) | Body::QuotedPrintable(_)) {
        position.decoded_line = Some(1);
    }
    let disposition = part.get_content_disposition();
    let file_name = disposition.params.get("filename").or(part.ctype.params.get("name"));
    Ok(Part {
        position,
        text,
        is_html: part.ctype.mimetype == "text/html",
        is_patch_attachment: file_name.is_some_and(|name| files::has_patch_extension(name)),
    })
}

/// Undoes `format=flowed`, which ends a wrapped line with a space, and puts a space before each
/// line that starts with one.
fn unwrap_flowed(text: &[u8], deletes_space: bool) -> Vec<u8> {
    let mut unwrapped = Vec::with_capacity(text.len());
    for line in text.lines() {
        let line = line.strip_prefix(b" ").unwrap_or(line);
        match line.strip_suffix(b" ") {
            None | Some(b"" | b"--") => unwrapped.extend(line.iter().chain(b"\n")),
            Some(start) if deletes_space => unwrapped.extend(start),
            Some(_) => unwrapped.extend(line),
        }
    }
    unwrapped
}
