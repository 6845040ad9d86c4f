//! Draws results as SVG charts. A chart whose cases were not measured is left out.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use plotters::coord::Shift;
use plotters::coord::combinators::WithKeyPoints;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::contestants::Contestant;
use crate::params::Shape;
use crate::plan;
use crate::report::{cell, figure};
use crate::results::{Metric, Results};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const GRID: RGBColor = RGBColor(0xe4, 0xe4, 0xe4);
const PEER: RGBColor = RGBColor(0xa8, 0xb0, 0xb8);

pub fn draw(results: &Results, dir: &Path) -> Result<()> {
    headline(results, &dir.join("headline.svg"))?;
    pending(results, &dir.join("pending.svg"))?;
    pause(results, &dir.join("pause.svg"))?;
    lateness(results, &dir.join("lateness.svg"))
}

/// Okabe and Ito's palette, which is safe for the colour-blind. Every mark is labelled too.
fn colour(contestant: Contestant) -> RGBColor {
    match contestant {
        Contestant::Ours => RGBColor(0xd5, 0x5e, 0x00),
        Contestant::Stp => RGBColor(0xcc, 0x79, 0xa7),
        Contestant::Tokio => RGBColor(0x00, 0x72, 0xb2),
        Contestant::TokioSleep => RGBColor(0x56, 0xb4, 0xe9),
        Contestant::Stpe => INK,
        Contestant::Netty => RGBColor(0x00, 0x9e, 0x73),
        Contestant::Go => RGBColor(0xe6, 0x9f, 0x00),
        _ => RGBColor(0x88, 0x88, 0x88),
    }
}

fn text(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

/// The style of a contestant's label, anchored at its `side`.
fn label(contestant: Contestant, side: HPos) -> TextStyle<'static> {
    let weight = if contestant == Contestant::Ours { FontStyle::Bold } else { FontStyle::Normal };
    ("sans-serif", 17, weight).into_font().color(&INK).pos(Pos::new(side, VPos::Center))
}

fn canvas<'a>(path: &'a Path, size: (u32, u32), title: &str) -> Result<Area<'a>> {
    let area = SVGBackend::new(path, size).into_drawing_area();
    area.fill(&WHITE)?;
    Ok(area.margin(14, 8, 8, 8).titled(title, text(24))?)
}

fn contestants() -> impl Iterator<Item = Contestant> {
    Contestant::value_variants().iter().copied()
}

/// A range for a logarithmic axis that holds `figures`, with room around them.
fn around(figures: impl Iterator<Item = f64> + Clone, room: f64) -> Range<f64> {
    figures.clone().fold(f64::MAX, f64::min) / room..figures.fold(0.0, f64::max) * room
}

/// The ticks 1, 2, 5, 10, 20 and so on that lie in `range`.
fn ticks(range: &Range<f64>) -> Vec<f64> {
    let all = (0..9).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)));
    all.filter(|tick| range.contains(tick)).collect()
}

struct Bar {
    contestant: Contestant,
    value: f64,
    caption: String,
}

fn headline(results: &Results, path: &Path) -> Result<()> {
    let panels = [
        ("churn", "Schedule and cancel"),
        ("fire", "Schedule and run"),
        ("reset", "Move a deadline"),
        ("periodic", "One run of a periodic task"),
    ]
    .map(|(case, title)| (title, bars(results, case, Metric::Cpu)));
    if panels.iter().any(|(_, bars)| bars.is_empty()) {
        return Ok(());
    }
    let area = canvas(path, (1020, 580), "CPU per operation, in nanoseconds (less is better)")?;
    for (panel, (title, bars)) in area.split_evenly((2, 2)).iter().zip(&panels) {
        bar_panel(panel, title, bars)?;
    }
    Ok(area.present()?)
}

fn pause(results: &Results, path: &Path) -> Result<()> {
    let shapes = [
        (Shape::PushedBack, "pushed back"),
        (Shape::Cancelled, "two thirds cancelled"),
        (Shape::Cascading, "cascading"),
        (Shape::Burst, "and a passing burst"),
        (Shape::Series, "series, re-armed"),
    ];
    let panels = shapes.map(|(shape, words)| {
        plan::CROWDS.map(|crowd| {
            let bars = bars(results, &plan::pause(shape, crowd), Metric::WorstLateness);
            (format!("{} million {words}", crowd / 1_000_000), bars)
        })
    });
    let panels = panels.as_flattened();
    if panels.iter().all(|(_, bars)| bars.is_empty()) {
        return Ok(());
    }
    let title = "Worst lateness beside timers that are not due, in µs (less is better)";
    let area = canvas(path, (1020, 980), title)?;
    for (panel, (title, bars)) in area.split_evenly((shapes.len(), 2)).iter().zip(panels) {
        bar_panel(panel, title, bars)?;
    }
    Ok(area.present()?)
}

fn bars(results: &Results, case: &str, metric: Metric) -> Vec<Bar> {
    let mut bars: Vec<_> = contestants()
        .filter_map(|contestant| {
            let summary = results.summary(case, contestant, metric);
            Some(Bar { contestant, value: summary?.median?, caption: cell(summary) })
        })
        .collect();
    bars.sort_by(|a, b| a.value.total_cmp(&b.value));
    bars
}

fn bar_panel(area: &Area<'_>, title: &str, bars: &[Bar]) -> Result<()> {
    const AXIS: i32 = 170;
    const LONGEST_BAR: f64 = 185.0;
    const PITCH: i32 = 25;

    let heading = ("sans-serif", 19, FontStyle::Bold).into_font().color(&INK);
    area.draw_text(title, &heading, (AXIS, 20))?;
    // One slow contestant would flatten the rest, so the longest bar may be drawn broken.
    let mut longest_first = bars.iter().rev().map(|bar| bar.value);
    let longest = longest_first.next().unwrap_or(1.0);
    let limit = longest_first.next().map_or(longest, |second| longest.min(1.4 * second));
    for (bar, y) in bars.iter().zip((0..).map(|index| 58 + index * PITCH)) {
        let Bar { contestant, value, ref caption } = *bar;
        let fill = if contestant == Contestant::Ours { colour(contestant) } else { PEER };
        let end = AXIS + (value.min(limit) / limit * LONGEST_BAR).round() as i32;
        area.draw(&Rectangle::new([(AXIS, y - 9), (end, y + 9)], fill.filled()))?;
        if value > limit {
            let gap = [(end - 24, y + 11), (end - 16, y - 11)];
            area.draw(&PathElement::new(gap, WHITE.stroke_width(5)))?;
        }
        area.draw_text(contestant.name(), &label(contestant, HPos::Right), (AXIS - 8, y))?;
        area.draw_text(caption, &label(contestant, HPos::Left), (end + 6, y))?;
    }
    Ok(())
}

fn pending(results: &Results, path: &Path) -> Result<()> {
    let line_of = |contestant| {
        let point = |pending| {
            let summary = results.summary(&plan::churn_among(pending), contestant, Metric::Cpu)?;
            Some((pending as f64, summary.valid()?))
        };
        (contestant, Vec::from_iter(plan::PENDING.into_iter().filter_map(point)))
    };
    let lines: Vec<_> = contestants().map(line_of).filter(|(_, line)| !line.is_empty()).collect();
    if lines.is_empty() {
        return Ok(());
    }
    let costs = around(lines.iter().flat_map(|(_, line)| line).map(|point| point.1), 1.3);
    let area = canvas(path, (900, 560), "CPU to schedule and cancel a timer (less is better)")?;
    let mut chart = ChartBuilder::on(&area)
        .margin(12)
        .margin_right(190)
        .x_label_area_size(55)
        .y_label_area_size(75)
        .build_cartesian_2d(
            (70.0..1.3e7).log_scale().with_key_points(plan::PENDING.map(|n| n as f64).into()),
            costs.clone().log_scale().with_key_points(ticks(&costs)),
        )?;
    draw_axes(&mut chart, "pending timers", "nanoseconds")?;

    let mut labels = Vec::new();
    for (contestant, line) in lines.iter().rev() {
        let (colour, width) =
            (colour(*contestant), if *contestant == Contestant::Ours { 5 } else { 2 });
        chart.draw_series(LineSeries::new(line.iter().copied(), colour.stroke_width(width)))?;
        chart.draw_series(line.iter().map(|&at| Circle::new(at, width + 2, colour.filled())))?;
        labels.push((*contestant, contestant.name(), chart.backend_coord(&line[line.len() - 1])));
    }
    draw_labels(&area, labels)?;
    Ok(area.present()?)
}

fn lateness(results: &Results, path: &Path) -> Result<()> {
    let point = |case, contestant, name| {
        let figure = |metric| results.summary(case, contestant, metric)?.valid();
        Some((contestant, name, (figure(Metric::Cpu)?, figure(Metric::P99Lateness)?)))
    };
    let fine = point(plan::DENSE_WITH_FINE_TICK, Contestant::Ours, "scheduled-pool, 50 µs tick");
    let points: Vec<_> =
        contestants().filter_map(|who| point("dense", who, who.name())).chain(fine).collect();
    if points.is_empty() {
        return Ok(());
    }
    let mut costs = around(points.iter().map(|point| point.2.0), 1.3);
    costs.end *= 1.8; // Room for the labels.
    let late = around(points.iter().map(|point| point.2.1), 1.6);
    let title = "Lateness against CPU at 50,000 timers a second (lower left is better)";
    let area = canvas(path, (900, 560), title)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(12)
        .margin_right(40)
        .x_label_area_size(55)
        .y_label_area_size(75)
        .build_cartesian_2d(
            costs.clone().log_scale().with_key_points(ticks(&costs)),
            late.clone().log_scale().with_key_points(ticks(&late)),
        )?;
    draw_axes(&mut chart, "CPU per timer, nanoseconds", "99th percentile of lateness, µs")?;

    chart.draw_series(points.iter().map(|&(contestant, _, at)| {
        let radius = if contestant == Contestant::Ours { 9 } else { 6 };
        Circle::new(at, radius, colour(contestant).filled())
    }))?;
    let labels = points.iter().map(|(who, name, at)| (*who, *name, chart.backend_coord(at)));
    draw_labels(&area, labels.collect())?;
    Ok(area.present()?)
}

type Axis = WithKeyPoints<LogCoord<f64>>;

fn draw_axes(
    chart: &mut ChartContext<'_, SVGBackend<'_>, Cartesian2d<Axis, Axis>>,
    x: &str,
    y: &str,
) -> Result<()> {
    Ok(chart
        .configure_mesh()
        .bold_line_style(GRID)
        .label_style(text(16))
        .axis_desc_style(text(18))
        .x_desc(x)
        .y_desc(y)
        .x_label_formatter(&|&tick| figure(tick))
        .y_label_formatter(&|&tick| figure(tick))
        .draw()?)
}

/// Names each point to its right, moving a name down while it would cover a point or a name.
fn draw_labels(area: &Area<'_>, mut labels: Vec<(Contestant, &str, (i32, i32))>) -> Result<()> {
    const HEIGHT: i32 = 17;
    const GAP: i32 = 22;

    let (left, top) = area.get_base_pixel();
    labels.sort_by_key(|&(_, _, (_, y))| y);
    let points: Vec<_> = labels.iter().map(|&(_, _, (x, y))| (x - left, y - top)).collect();
    let mut taken: Vec<_> = points.iter().map(|&(x, y)| (x - 9..x + 9, y)).collect();
    for ((contestant, name, _), (x, point_y)) in labels.into_iter().zip(points) {
        let style = label(contestant, HPos::Left);
        let span = x + GAP..x + GAP + area.estimate_text_size(name, &style)?.0 as i32 * 5 / 4;
        let mut y = point_y;
        while taken.iter().any(|(other, other_y)| {
            other.start < span.end && span.start < other.end && (other_y - y).abs() < HEIGHT
        }) {
            y += 1;
        }
        area.draw(&PathElement::new([(x, point_y), (span.start - 4, y)], colour(contestant)))?;
        area.draw_text(name, &style, (span.start, y))?;
        taken.push((span, y));
    }
    Ok(())
}
