//! A campaign's analysis as one page without scripts, with its trees and plots as SVG.

use super::campaign::{describe_masking, describe_support, format_outcomes, get_kind};
use crate::base::{format_count, get_variant_name};
use crate::campaign::analysis::CampaignAnalysis;
use crate::campaign::{BuildRow, Cluster, DecisionNode};
use maud::{DOCTYPE, Html, html};

const PLOT: [usize; 2] = [480, 140];
const BARS: usize = 24;
const LEAF_WIDTH: usize = 110;
const LEVEL_HEIGHT: usize = 70;

pub(crate) fn format_campaign_page(analysis: &CampaignAnalysis) -> String {
    let samples = &analysis.samples;
    let largest = analysis.clusters.first().map_or(1, |cluster| cluster.builds.len());
    let sizes = samples.iter().filter_map(|row| Some(row.image_bytes? as f64 / 1024.0));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { "coroner campaign" }
            style { (Html::from_already_escaped_const(include_str!("page.css"))) }
            h1 { "Campaign" }
            p { (format_outcomes(&analysis.count_outcomes())) ". " (format_count(analysis.experiment_count, "experiment")) " besides." }
            div.plots {
                (plot_failure_rate(samples))
                (plot_histogram("Builds by time", "s", samples.iter().map(|row| row.seconds).collect()))
                (plot_histogram("Builds by image size", "KiB", sizes.collect()))
            }
            h2 { "Failures" }
            div.chart {
                @for (cluster, number) in analysis.clusters.iter().zip(1..) {
                    a href={ "#cluster-" (number) } { "#" (number) " " (cluster.message) }
                    div.bar { span.logic style={ "width:" (100 * cluster.builds.len() / largest) "%" } {} }
                    span { (cluster.builds.len()) }
                }
            }
            (render_list("Masking", analysis.masking.iter().map(describe_masking)))
            (render_list("Illegal combinations, learned from labels", analysis.illegal_combinations.iter().map(ToString::to_string)))
            (render_list("Without a verified cause, likeliest bugs first", analysis.unexplained.iter().map(super::campaign::describe_unexplained)))
            @for (cluster, number) in analysis.clusters.iter().zip(1..) { (render_cluster(cluster, number)) }
        }
    };
    page.into_string()
}

fn render_list(heading: &str, items: impl ExactSizeIterator<Item = String>) -> Html {
    html! { @if items.len() > 0 { h2 { (heading) } ul { @for item in items { li { (item) } } } } }
}

fn render_cluster(cluster: &Cluster, number: usize) -> Html {
    let mut size = [0, 0];
    let drawing = draw_node(&cluster.tree, 0, &mut size).1;
    html! {
        section id={ "cluster-" (number) } {
            h2 { "#" (number) " " code { (cluster.message) } }
            p.dim { (format_count(cluster.builds.len(), "build")) ", such as build " (cluster.builds[0]) "; " (get_variant_name(&cluster.outcome)) "; kind: " (get_kind(cluster)) }
            @for cause in &cluster.causes { p { "Cause: " code { (cause.settings) } " (" (describe_support(cause)) ")" } }
            div.tree { svg role="img" aria-label="Decision tree" width=((size[0] + 2) * LEAF_WIDTH) height=((size[1] + 1) * LEVEL_HEIGHT) { (drawing) } }
        }
    }
}

/// Draws `node`, and returns its x coordinate. `size` accumulates the leaf count and the maximum depth.
fn draw_node(node: &DecisionNode, depth: usize, size: &mut [usize; 2]) -> (usize, Html) {
    let y = depth * LEVEL_HEIGHT + 20;
    let share = format!("{} of {}", node.failing, node.failing + node.others);
    let Some(split) = &node.split else {
        *size = [size[0] + 1, size[1].max(depth)];
        let x = size[0] * LEAF_WIDTH + LEAF_WIDTH / 2;
        return (
            x,
            html! { rect.failing[node.failing > node.others] x=(x - 50) y=(y - 15) width="100" height="22" rx="4" {} text x=(x) y=(y) { (share) } },
        );
    };
    let sides = [("yes", &split.then), ("no", &split.otherwise)]
        .map(|(answer, side)| (answer, draw_node(side, depth + 1, size)));
    let x = (sides[0].1.0 + sides[1].1.0) / 2;
    (
        x,
        html! {
            text.question x=(x) y=(y) { (split.symbol) "=" (split.values.join("|")) }
            @for (answer, (to, drawing)) in &sides {
                line x1=(x) y1=(y + 6) x2=(to) y2=(y + LEVEL_HEIGHT - 16) {}
                text x=((x + to) / 2) y=(y + LEVEL_HEIGHT / 2) { (answer) }
                (drawing)
            }
        },
    )
}

/// Plots the failure rate, which falls as later samples avoid the verified causes.
fn plot_failure_rate(samples: &[BuildRow]) -> Html {
    let rate = |rows: &[BuildRow]| {
        100 * rows.iter().filter(|row| row.outcome.is_failure()).count() / rows.len()
    };
    let bars = Vec::from_iter(samples.chunks(samples.len().div_ceil(BARS).max(1)).map(rate));
    plot_bars("Percent of builds that fail, in order", &bars, ["first".into(), "last".into()])
}

fn plot_histogram(title: &str, unit: &str, values: Vec<f64>) -> Html {
    let [low, high] =
        [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
    let mut bars = vec![0; if values.is_empty() { 0 } else { BARS }];
    values.iter().for_each(|value| {
        bars[(((value - low) / (high - low) * BARS as f64) as usize).min(BARS - 1)] += 1
    });
    plot_bars(title, &bars, [low, high].map(|value| format!("{value:.1} {unit}")))
}

fn plot_bars(title: &str, bars: &[usize], [left, right]: [String; 2]) -> Html {
    let ([width, height], top) = (PLOT, bars.iter().copied().max().unwrap_or(0).max(1));
    let step = width / bars.len().max(1);
    html! {
        @if !bars.is_empty() {
            figure {
                figcaption { (title) span.dim { " (highest: " (top) ")" } }
                svg role="img" aria-label=(title) viewBox={ "0 0 " (width) " " (height + 24) } {
                    @for (position, bar) in bars.iter().enumerate() {
                        rect.plotted x=(position * step) y=(height - height * bar / top) width=(step - 2) height=(height * bar / top) { title { (bar) } }
                    }
                    line x1="0" y1=(height) x2=(width) y2=(height) {}
                    text.start x="0" y=(height + 18) { (left) }
                    text.end x=(width) y=(height + 18) { (right) }
                }
            }
        }
    }
}
