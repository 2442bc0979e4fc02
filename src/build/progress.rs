//! The progress bar for builds. It is drawn only if stderr is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const BAR_WIDTH: u64 = 30;
const TICK_INTERVAL: Duration = Duration::from_millis(500);

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// Hides every progress bar that this process creates afterwards.
pub(crate) fn set_quiet() {
    IS_QUIET.store(true, Relaxed);
}

/// Creates a progress bar of length 0. Until its length is set, it shows only its message and the
/// elapsed time.
pub(crate) fn create_progress_bar() -> ProgressBar {
    if IS_QUIET.load(Relaxed) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {bar_and_count}{elapsed}")
        .expect("the template is valid")
        .with_key("bar_and_count", |state: &ProgressState, output: &mut dyn Write| {
            let _ = output.write_str(&format_bar(state.pos(), state.len().unwrap_or(0)));
        });
    let progress = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(TICK_INTERVAL);
    progress
}

/// Returns an empty string if `total_count` is 0, which means that it is not known yet.
fn format_bar(completed_count: u64, total_count: u64) -> String {
    if total_count == 0 {
        return String::new();
    }
    let filled_width = completed_count.min(total_count) * BAR_WIDTH / total_count;
    let filled = "█".repeat(filled_width as usize);
    let remaining = "░".repeat((BAR_WIDTH - filled_width) as usize);
    format!("{filled}{remaining} {completed_count}/{total_count}, ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bar_is_hidden_until_its_length_is_known() {
        assert_eq!(format_bar(0, 0), "");
        assert_eq!(format_bar(1, 3), format!("{}{} 1/3, ", "█".repeat(10), "░".repeat(20)));
    }
}
