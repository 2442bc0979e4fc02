//! The baseline strategies of the literature on configuration sampling.

use crate::base::SymbolId;
use crate::logic::Bit;
use crate::model::{Model, Sample};

/// With more symbols, the assignment that satisfies one goal is not revised for the next.
const MAX_EXACT_SYMBOLS: usize = 300;

/// Satisfies `required_goals`, and then greedily enables `symbols`, or disables them unless
/// `is_enabled`.
fn maximize_symbols(
    model: &mut Model,
    required_goals: &[Bit],
    symbols: &[SymbolId],
    is_enabled: bool,
) -> Option<Sample> {
    // The preferred and the fallback goal of each symbol.
    let mut goals = Vec::new();
    for &id in symbols {
        let level = model.level(id);
        goals.push(if is_enabled { (level.yes, level.on) } else { (!level.on, !level.on) });
    }
    let mut assumptions = required_goals.to_vec();
    if symbols.len() <= MAX_EXACT_SYMBOLS {
        for &(preferred, fallback) in &goals {
            model.add_if_possible(&mut assumptions, preferred);
            model.add_if_possible(&mut assumptions, fallback);
        }
    }
    let mut builder = model.start_config(&assumptions)?;
    for (preferred, fallback) in goals {
        if !builder.add(&[preferred]) {
            builder.add(&[fallback]);
        }
    }
    Some(builder.finish(|_| false))
}

/// For each of `symbols`, enables it and disables the others, or the reverse unless `is_enabled`.
pub(crate) fn sample_one_at_a_time(
    model: &mut Model,
    symbols: &[SymbolId],
    is_enabled: bool,
    limit: usize,
) -> Vec<Sample> {
    let sample_symbol = |&id: &SymbolId| {
        let goal = model.level(id).on.negated_if(!is_enabled);
        maximize_symbols(model, &[goal], symbols, !is_enabled)
    };
    symbols.iter().filter_map(sample_symbol).take(limit).collect()
}

/// Returns one sample that enables as many of `symbols` as possible, and one that disables them.
pub(crate) fn sample_extremes(model: &mut Model, symbols: &[SymbolId]) -> Vec<Sample> {
    [true, false]
        .into_iter()
        .filter_map(|is_enabled| maximize_symbols(model, &[], symbols, is_enabled))
        .collect()
}
