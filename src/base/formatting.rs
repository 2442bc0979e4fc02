//! Formats lists, counts and names for messages.

use serde::Serialize;
use std::fmt;

/// Formats `items` as "a", "a and b", "a, b and c", or "a, b, c, d and 9 more".
pub(crate) fn format_list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > 5 {
        let omitted_count = items.split_off(4).len();
        items.push(format!("{omitted_count} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Returns the name of the enum `variant` in JSON output.
pub(crate) fn get_variant_name(variant: &impl Serialize) -> String {
    serde_json::to_value(variant)
        .ok()
        .and_then(|name| Some(name.as_str()?.into()))
        .unwrap_or_default()
}

/// Formats `count` and `noun` as "1 file" or "2 files".
pub(crate) fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats `part` and `whole` as "1 of 3 (33.33%)".
pub(crate) fn format_percentage(part: usize, whole: usize) -> String {
    // Rounded down, so that 100% means all.
    let hundredths = (10_000 * part).checked_div(whole).unwrap_or(10_000);
    format!("{part} of {whole} ({}.{:02}%)", hundredths / 100, hundredths % 100)
}

/// Truncates `text` to 100 characters and an ellipsis.
pub(crate) fn truncate_line(text: &impl fmt::Display) -> String {
    let text = text.to_string();
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
