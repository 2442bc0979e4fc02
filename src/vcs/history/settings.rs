//! Selects the settings by which a change is checked, and validates those that it leaves behind.

use super::{PatchSeries, RuleValidator};
use crate::tree::{SETTINGS_FILE_NAME, Settings, Tree};
use anyhow::Result;

/// Returns `series.start` with its settings. Fails if those after the last step are invalid.
pub(crate) fn select_settings(series: &PatchSeries, validate_rule: RuleValidator) -> Result<Tree> {
    let start = &series.start;
    let edits_settings =
        series.steps.iter().any(|step| step.changes.contains_key(&SETTINGS_FILE_NAME.into()));
    let is_first_commit = start.files().iter().all(|file| *file == SETTINGS_FILE_NAME);
    let previous = load_settings(start.clone(), validate_rule);
    if !edits_settings && !is_first_commit {
        return previous;
    }

    let last =
        series.steps.iter().fold(start.clone(), |tree, step| tree.with_overlay(&step.changes));
    let last = load_settings(last.with_detected_profile()?, validate_rule)?;
    let mut tree = match previous {
        Ok(tree) if !is_first_commit => tree,
        // No previous settings say how to read and build the tree, so the new ones do. What they
        // exclude from the report does not apply yet, unless the user keeps them out of git.
        _ => {
            let mut tree = start.clone().with_settings_of(&last);
            if edits_settings {
                tree.settings = Settings::load_without_filters(&last)?;
            }
            if is_first_commit {
                tree.dialect = last.dialect.clone();
            }
            tree
        }
    };
    // The change may remove an architecture together with its mention in the settings.
    if let Some(names) = &mut tree.settings.arch {
        names.retain(|name| last.dialect.find_architecture(name).is_ok());
    }
    Ok(tree)
}

fn load_settings(tree: Tree, validate_rule: RuleValidator) -> Result<Tree> {
    let tree = tree.with_own_settings()?;
    Settings::validate_names(&tree, validate_rule)?;
    Ok(tree)
}
