//! Plots. Marks are drawn on a 100 by 100 square that stretches, and labels are ordinary text
//! around it, so they keep their size at any width.

use std::time::Duration;

use super::html::{Html, html};
use crate::cli::text::{duration, significant};

/// The points of a line: more than a screen can tell apart.
const MAX_POINTS: usize = 600;

/// The colours of the style sheet.
#[derive(Clone, Copy)]
pub enum Tone {
    Main,
    Second,
    Good,
    Warning,
    Bad,
    Quiet,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Main => "main",
            Self::Second => "second",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
            Self::Quiet => "quiet",
        }
    }
}

pub struct Line {
    pub name: &'static str,
    pub tone: Tone,
    /// Seconds and values.
    pub points: Vec<(f64, f64)>,
}

pub struct Bar {
    pub label: String,
    /// Smaller text after the label.
    pub note: String,
    pub value: f64,
    pub shown: String,
    pub tone: Tone,
}

/// `1.5M`, for an axis.
pub fn short(value: f64) -> String {
    let unit = [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|&(size, _)| value >= size);
    let (size, suffix) = unit.unwrap_or((1.0, ""));
    format!("{}{suffix}", significant(value / size))
}

/// Round values from 0 to the first that is at least `max`, no closer than `least_step`.
fn ticks(max: f64, least_step: f64) -> Vec<f64> {
    let max = max.max(least_step);
    let rough = (max / 5.0).max(least_step);
    let power = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|times| times * power).into_iter().find(|&step| step >= rough);
    let step = step.unwrap_or(10.0 * power);
    (0..=(max / step - 1e-9).ceil() as u32).map(|index| f64::from(index) * step).collect()
}

fn time_labels(seconds: f64) -> Html {
    let unit =
        [86_400.0, 3600.0, 60.0].into_iter().find(|unit| seconds >= 3.0 * unit).unwrap_or(1.0);
    let times = ticks(seconds / unit, 0.001).into_iter().map(|tick| tick * unit);
    let label = |time: f64| {
        let words = duration(Duration::from_millis((time * 1e3).round() as u64));
        let words = words.split(' ').filter(|part| !part.starts_with('0')).collect::<Vec<_>>();
        let words = if words.is_empty() { "0".to_owned() } else { words.join(" ") };
        html!(r#"<span style="left:{}%">{}</span>"#, 100.0 * time / seconds, words)
    };
    times.filter(|&time| time <= seconds).map(label).collect()
}

/// Puts `marks` behind a grid at `ticks`, with `across` below.
fn plot(name: &str, ticks: &[f64], unit: fn(f64) -> String, marks: Html, across: Html) -> Html {
    let top = ticks[ticks.len() - 1];
    let heights = || ticks.iter().map(|&tick| (unit(tick), 100.0 - 100.0 * tick / top));
    let grid: Html = heights().map(|(_, y)| html!("M0 {}H100", y)).collect();
    let labels: Html =
        heights().map(|(label, y)| html!(r#"<span style="top:{}%">{}</span>"#, y, label)).collect();
    html!(
        r#"<div class="plot"><div class="up">{}</div><svg role="img" aria-label="{}" viewBox="0 0 100 100" preserveAspectRatio="none"><path class="grid" d="{}"/>{}</svg><div class="across">{}</div></div>"#,
        labels,
        name,
        grid,
        marks,
        across,
    )
}

/// Values over time, with a legend that gives the last of each.
pub fn lines(
    lines: &[Line],
    least_step: f64,
    unit: fn(f64) -> String,
    exact: fn(f64) -> String,
) -> Html {
    let points = || lines.iter().flat_map(|line| &line.points);
    let seconds = points().map(|point| point.0).fold(0.001, f64::max);
    let ticks = ticks(points().map(|point| point.1).fold(0.0, f64::max), least_step);
    let top = ticks[ticks.len() - 1];
    let mark = |Line { tone, points, .. }: &Line| {
        let kept = points.iter().step_by(points.len() / MAX_POINTS + 1).chain(points.last());
        let at =
            |&(x, y): &(f64, f64)| html!("{},{} ", 100.0 * x / seconds, 100.0 - 100.0 * y / top);
        html!(r#"<polyline class="{}" points="{}"/>"#, tone.class(), kept.map(at).collect::<Html>())
    };
    let key = |Line { name, tone, points }: &Line| {
        let last = exact(points.last().map_or(0.0, |point| point.1));
        html!(r#"<li><i class="{}"></i>{} <b>{}</b></li>"#, tone.class(), *name, last)
    };
    let names = lines.iter().map(|line| line.name).collect::<Vec<_>>().join(", ");
    let marks = lines.iter().rev().map(mark).collect();
    html!(
        r#"<ul class="legend">{}</ul>{}"#,
        lines.iter().map(key).collect::<Html>(),
        plot(&format!("{names} over time"), &ticks, unit, marks, time_labels(seconds)),
    )
}

/// Upright bars side by side. Each tells its value when pointed at.
pub fn columns(name: &str, columns: &[Bar]) -> Html {
    let ticks = ticks(columns.iter().map(|column| column.value).fold(0.0, f64::max), 1.0);
    let (top, width) = (ticks[ticks.len() - 1], 100.0 / columns.len() as f64);
    let placed =
        || columns.iter().enumerate().map(|(index, column)| (index as f64 * width, column));
    let marks = placed().map(|(left, Bar { label, note, value, shown, tone })| {
        // What is not nothing stays visible.
        let height = if *value > 0.0 { (100.0 * value / top).max(0.8) } else { 0.0 };
        let gap = width * 0.12;
        html!(
            r#"<rect class="{}" x="{}" y="{}" width="{}" height="{}"><title>{}</title></rect>"#,
            tone.class(),
            left + gap,
            100.0 - height,
            width - 2.0 * gap,
            height,
            format!("{note} {label}: {shown}"),
        )
    });
    let longest = columns.iter().map(|column| column.label.len() + 1).max().unwrap_or(1);
    let labels = placed().step_by(columns.len() * longest / 32 + 1).map(|(left, column)| {
        html!(r#"<span style="left:{}%">{}</span>"#, left + width / 2.0, column.label)
    });
    plot(name, &ticks, short, marks.collect(), labels.collect())
}

/// A list with a bar under each line, or `none` if it is empty.
pub fn bars(bars: impl IntoIterator<Item = Bar>, none: &str) -> Html {
    let bars: Vec<Bar> = bars.into_iter().collect();
    if bars.is_empty() {
        return html!(r#"<p class="none">{}</p>"#, none);
    }
    let most = bars.iter().map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
    let row = |bar: &Bar| {
        html!(
            r#"<li><span>{} <small>{}</small></span><b>{}</b><div><i class="{}" style="width:{}%"></i></div></li>"#,
            bar.label,
            bar.note,
            bar.shown,
            bar.tone.class(),
            100.0 * bar.value / most,
        )
    };
    html!(r#"<ol class="bars">{}</ol>"#, bars.iter().map(row).collect::<Html>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_ends_at_a_round_value_that_holds_the_data() {
        let axis = |max, least| ticks(max, least).into_iter().map(short).collect::<Vec<_>>();
        assert_eq!(axis(0.0, 1.0), ["0", "1"]);
        assert_eq!(axis(3.0, 1.0), ["0", "1", "2", "3"]);
        assert_eq!(axis(10_000.0, 1.0), ["0", "2k", "4k", "6k", "8k", "10k"]);
        assert_eq!(axis(1_000_001.0, 1.0), ["0", "500k", "1M", "1.5M"]);
        assert_eq!(axis(0.0011, 1e-9), ["0", "0.0005", "0.001", "0.0015"]);
    }
}
