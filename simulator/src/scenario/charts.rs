//! The drawings of a report's page, as inline SVG.

use super::Report;
use agent_tk::Point;
use maud::{Markup, html};

/// Colours that people with the common kinds of colour blindness can tell apart.
const COLOURS: [&str; 7] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933"];
/// The most agents and leaves on the timeline.
pub(super) const MAX_ROWS: usize = 40;
const MAX_SPANS: usize = 400;
/// The most points in one plotted line.
const MAX_POINTS: usize = 600;

pub(super) fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

fn polyline(points: impl Iterator<Item = (f64, f64)>) -> String {
    points.map(|(x, y)| format!("{x:.1},{y:.1} ")).collect()
}

/// A round step that cuts `most` into at most six parts.
fn step(most: f64) -> f64 {
    let magnitude = 10f64.powf((most.max(1e-3) / 6.0).log10().floor());
    [1.0, 2.0, 5.0, 10.0].map(|it| it * magnitude).into_iter().find(|step| most / step <= 6.0).unwrap_or(most)
}

fn ticks(most: f64) -> impl Iterator<Item = f64> {
    (0..7).map(move |index| super::report::rounded(f64::from(index) * step(most))).filter(move |it| *it <= most)
}

/// A unit for times up to `seconds`: its name and its length.
pub(super) fn time_unit(seconds: f64) -> (&'static str, f64) {
    [("hours", 3600.0), ("minutes", 60.0)].into_iter().find(|it| seconds >= it.1 * 6.0).unwrap_or(("seconds", 1.0))
}

pub(super) fn map(report: &Report) -> Option<Markup> {
    let history = &report.history;
    let origin = *history.tracks.values().flatten().next()?;
    let here = |point: &&Point| point.is_geo() == origin.is_geo();
    let all = history.tracks.values().chain(&history.areas).flatten().chain(&history.chargers).filter(here);
    let grow = |[west, east, south, north]: [f64; 4], [x, y, _]: [f64; 3]| {
        [west.min(x), east.max(x), south.min(y), north.max(y)]
    };
    let [west, east, south, north] = all.map(|point| origin.offset_to(point)).fold([-1.0, 1.0, -1.0, 1.0], grow);
    let scale = (920.0 / (east - west)).min(620.0 / (north - south));
    let (left, height) = (480.0 - (east - west) * scale / 2.0, (north - south) * scale + 60.0);
    let at = |point: &Point| {
        let [x, y, _] = origin.offset_to(point);
        (left + (x - west) * scale, 20.0 + (north - y) * scale)
    };
    let (bar, lines) = (step(400.0 / scale), history.tracks.values().map(Vec::len).sum::<usize>() as f64);
    Some(html! {
        svg viewBox={ "0 0 960 " (height.ceil()) } role="img" aria-label="The vehicles' tracks, with north up" {
            @for area in history.areas.iter().filter(|area| area.iter().all(|it| here(&it))) {
                polygon.area points=(polyline(area.iter().map(at))) {}
            }
            g opacity=(format!("{:.2}", (40.0 / lines.sqrt()).clamp(0.3, 0.9))) {
                @for (index, (name, track)) in history.tracks.iter().filter(|(_, it)| it.iter().all(|it| here(&it))).enumerate() {
                    polyline.track stroke=(colour(index)) points=(polyline(track.iter().map(at))) { title { (name) } }
                }
            }
            @for (x, y) in history.chargers.iter().filter(here).map(at) {
                rect.charger x=(x.round() - 6.0) y=(y.round() - 6.0) width="12" height="12" { title { "Charger" } }
            }
            @for (point, found) in history.targets.iter().filter(|(it, _)| here(&it)) {
                @let (x, y) = at(point);
                circle.target.found[*found] cx=(x.round()) cy=(y.round()) r="4" {}
            }
            line.rule x1="20" x2=(20.0 + (bar * scale).round()) y1=(height.round() - 12.0) y2=(height.round() - 12.0) {}
            text x="20" y=(height.round() - 18.0) { (bar) " m" }
        }
    })
}

pub(super) fn timeline(report: &Report) -> Markup {
    let (rows, (unit, length)) =
        (&report.per_agent[..report.per_agent.len().min(MAX_ROWS)], time_unit(report.simulated_s));
    // Every row shows the same stretch of time, which ends where the busiest has its limit of leaves.
    let shown = rows
        .iter()
        .filter_map(|agent| agent.spans.get(MAX_SPANS))
        .fold(report.simulated_s, |it, span| it.min(span.start));
    let (x, bottom) = (|time: f64| 110.0 + 830.0 * time.min(shown) / shown.max(1e-9), rows.len() * 16 + 4);
    html! {
        svg viewBox={ "0 0 960 " (bottom + 36) } role="img" aria-label="When each agent ran a leaf" {
            @for tick in ticks(shown / length) {
                @let at = x(tick * length).round();
                line.grid x1=(at) x2=(at) y1="0" y2=(bottom) {}
                text x=(at) y=(bottom + 14) text-anchor="middle" { (tick) }
            }
            text x="525" y=(bottom + 32) text-anchor="middle" { (unit) }
            @for (row, agent) in rows.iter().enumerate() {
                text x="104" y=(row * 16 + 13) text-anchor="end" { (format!("{:.16}", agent.name.to_string())) }
                @for span in agent.spans.iter().take_while(|span| span.start < shown) {
                    rect x=(format!("{:.1}", x(span.start))) y=(row * 16 + 3) height="12" fill=(colour(span.action))
                        width=(format!("{:.1}", (x(span.end) - x(span.start) - 0.4).max(0.6))) {}
                }
            }
        }
    }
}

/// Lines on common axes that start at zero.
pub(super) fn plot(label: &str, (across, up): (&str, &str), lines: &[Vec<(f64, f64)>]) -> Markup {
    let most = |of: fn(&(f64, f64)) -> f64| lines.iter().flatten().map(of).fold(1e-3, f64::max);
    let (wide, high) = (most(|it| it.0), most(|it| it.1));
    let (x, y) = (|value: f64| 52.0 + 408.0 * value / wide, |value: f64| 230.0 - 205.0 * value / high);
    html! {
        svg viewBox="0 0 480 270" role="img" aria-label=(label) {
            @for tick in ticks(high) {
                line.grid x1="52" x2="460" y1=(y(tick).round()) y2=(y(tick).round()) {}
                text x="46" y=(y(tick).round() + 4.0) text-anchor="end" { (tick) }
            }
            @for tick in ticks(wide) { text x=(x(tick).round()) y="246" text-anchor="middle" { (tick) } }
            text x="256" y="265" text-anchor="middle" { (across) }
            text x="4" y="12" { (up) }
            @for (index, line) in lines.iter().enumerate() {
                @let thinned = line.iter().step_by(line.len().div_ceil(MAX_POINTS).max(1)).chain(line.last());
                polyline.curve stroke=(colour(index)) stroke-dasharray=[(index > 0).then_some("6 3")]
                    points=(polyline(thinned.map(|point| (x(point.0), y(point.1))))) {}
            }
        }
    }
}
