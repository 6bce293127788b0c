//! Areas to search: their sweep pattern, and cutting them into shares.

use crate::{Invalid, Point};
use geo::{Area as _, BooleanOps, Centroid, ConvexHull, Coord, LineString, MultiPolygon, Polygon, Rect, Validation};

const MAX_CORNERS: usize = 1_000;
/// Fewer square metres than this are a rounding error.
const SLIVER: f64 = 1e-6;
/// The most straight stretches in one sweep. A lane of a concave area may have several.
const MAX_STRETCHES: usize = 20_000;

/// A polygon that does not cross itself. It may be concave.
#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    corners: Vec<Point>,
}

/// An area in metres, turned so that lanes run along x.
struct Flat {
    polygon: Polygon,
    origin: Point,
    along: Coord,
}

impl Area {
    /// The area within `corners`. The first corner may be repeated at the end.
    pub fn new(corners: Vec<Point>) -> Result<Self, Invalid> {
        Self::checked(corners).map_err(|cause| Invalid::at("", cause))
    }

    pub(crate) fn checked(mut corners: Vec<Point>) -> Result<Self, String> {
        corners.dedup();
        if corners.len() > 1 && corners.first() == corners.last() {
            corners.pop();
        }
        if !(3..=MAX_CORNERS).contains(&corners.len()) {
            return Err(format!("an area needs 3 to {MAX_CORNERS} different corners, found {}", corners.len()));
        }
        if corners.iter().any(|corner| corner.is_geo() != corners[0].is_geo()) {
            return Err("the area mixes geographic and local points".into());
        }
        let area = Self { corners };
        let outline = area.turned(Coord { x: 1.0, y: 0.0 }).polygon;
        if outline.convex_hull().unsigned_area() < SLIVER {
            return Err("the area's corners lie on one line".into());
        }
        if !outline.is_valid() {
            return Err("the area's outline crosses itself".into());
        }
        Ok(area)
    }

    /// The corners, in order.
    pub fn corners(&self) -> &[Point] {
        &self.corners
    }

    /// The centre of mass.
    pub fn centre(&self) -> Point {
        let flat = self.turned(Coord { x: 1.0, y: 0.0 });
        flat.polygon.centroid().map_or(self.corners[0], |centre| flat.point(centre.0))
    }

    /// Whether `point`, which is in the same frame, lies within the outline at any height.
    pub fn contains(&self, point: &Point) -> bool {
        let flat = self.turned(Coord { x: 1.0, y: 0.0 });
        geo::Contains::contains(&flat.polygon, &flat.coord(point))
    }

    /// The size in square metres.
    pub fn square_metres(&self) -> f64 {
        self.turned(Coord { x: 1.0, y: 0.0 }).polygon.unsigned_area()
    }

    /// Waypoints of back-and-forth lanes that pass within `width / 2` of every part of the area, starting at the
    /// end nearest `from`. They are at the first corner's height, and may cross the bays of a concave area.
    pub fn sweep(&self, width: f64, from: &Point) -> Result<Vec<Point>, Invalid> {
        let flat = self.flat();
        let (low, high) = flat.extent(|corner| corner.y);
        let count = ((high - low) / width - 1e-9).ceil().max(1.0);
        let too_long = || {
            Invalid::at(
                "",
                format!("sweeping the area {width} m at a time needs more than the limit of {MAX_STRETCHES} lanes"),
            )
        };
        if !(width > 0.0 && count <= MAX_STRETCHES as f64) {
            return Err(too_long());
        }
        let (spacing, mut room, mut lanes) = ((high - low) / count, MAX_STRETCHES, Vec::new());
        for bottom in (0..count as usize).map(|lane| low + spacing * lane as f64) {
            let lane = flat.stretches(bottom, bottom + spacing);
            room = room.checked_sub(lane.len()).ok_or_else(too_long)?;
            lanes.push(lane);
        }
        let mut here = flat.coord(from);
        if (here.y - high).abs() < (here.y - low).abs() {
            lanes.reverse();
        }
        // Each pass takes the nearest stretch of every lane that has one left, so it finishes one arm of a concave
        // area before it starts the next.
        let gap = |a: Coord, b: Coord| (a.x - b.x).hypot(a.y - b.y);
        let mut path = Vec::new();
        while !lanes.is_empty() {
            for lane in &mut lanes {
                let nearness = |[a, b]: [Coord; 2]| gap(here, a).min(gap(here, b));
                let Some(best) = (0..lane.len()).min_by(|&i, &j| nearness(lane[i]).total_cmp(&nearness(lane[j])))
                else {
                    continue;
                };
                let [a, b] = lane.swap_remove(best);
                let ends = if gap(here, a) <= gap(here, b) { [a, b] } else { [b, a] };
                here = ends[1];
                path.extend(ends.map(|end| flat.point(end)));
            }
            lanes.retain(|lane| !lane.is_empty());
            lanes.reverse();
        }
        Ok(path)
    }

    /// Cuts the area along its lanes into strips whose sizes are in proportion to `weights`. A strip of a concave
    /// area may be several pieces. An area that cannot be cut without losing some of it goes whole to the greatest weight.
    #[doc(hidden)]
    pub fn cut(&self, weights: &[f64]) -> Vec<Vec<Area>> {
        let flat = self.flat();
        let ((left, right), (low, high)) = (flat.extent(|corner| corner.x), flat.extent(|corner| corner.y));
        let strip = |bottom: f64, top: f64| -> MultiPolygon {
            flat.polygon.intersection(&Rect::new((left - 1.0, bottom), (right + 1.0, top)).to_polygon())
        };
        let per_weight = flat.polygon.unsigned_area() / weights.iter().sum::<f64>();
        let mut bottom = low;
        let mut strips: Vec<Vec<Area>> = Vec::new();
        for (index, weight) in weights.iter().enumerate() {
            let (mut below, mut top) = (bottom, high);
            for _ in 0..if index + 1 < weights.len() { 30 } else { 0 } {
                let middle = (below + top) / 2.0;
                if strip(bottom, middle).unsigned_area() < weight * per_weight { below = middle } else { top = middle }
            }
            let pieces =
                strip(bottom, top).into_iter().map(|piece| piece.exterior().coords().map(|c| flat.point(*c)).collect());
            strips.push(pieces.filter_map(|corners| Area::new(corners).ok()).collect());
            bottom = top;
        }
        let size = |piece: &Area| {
            Polygon::new(piece.corners.iter().map(|c| flat.coord(c)).collect(), Vec::new()).unsigned_area()
        };
        let kept: f64 = strips.iter().flatten().map(size).sum();
        if kept < flat.polygon.unsigned_area() * 0.999 {
            let greatest = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]));
            return (0..weights.len())
                .map(|at| if Some(at) == greatest { vec![self.clone()] } else { Vec::new() })
                .collect();
        }
        strips
    }

    /// Turned to the edge across which the area is narrowest, which gives the fewest turns.
    fn flat(&self) -> Flat {
        let upright = self.turned(Coord { x: 1.0, y: 0.0 });
        let directions = upright.polygon.exterior().lines().filter(|edge| edge.start != edge.end);
        let directions = directions.map(|edge| edge.delta() / edge.dx().hypot(edge.dy()));
        let widths = directions.map(|along| {
            let (low, high) = upright.extent(|corner| corner.y * along.x - corner.x * along.y);
            (high - low, along)
        });
        widths
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or_else(|| self.turned(upright.along), |(_, along)| self.turned(along))
    }

    fn turned(&self, along: Coord) -> Flat {
        let mut flat =
            Flat { polygon: Polygon::new(LineString(Vec::new()), Vec::new()), origin: self.corners[0], along };
        flat.polygon = Polygon::new(self.corners.iter().map(|corner| flat.coord(corner)).collect(), Vec::new());
        flat
    }
}

impl Flat {
    fn coord(&self, point: &Point) -> Coord {
        let ([x, y, _], along) = (self.origin.offset_to(point), self.along);
        Coord { x: x * along.x + y * along.y, y: y * along.x - x * along.y }
    }

    fn point(&self, Coord { x, y }: Coord) -> Point {
        self.origin.moved_by([x * self.along.x - y * self.along.y, x * self.along.y + y * self.along.x, 0.0])
    }

    fn extent(&self, measure: impl Fn(&Coord) -> f64) -> (f64, f64) {
        let values = self.polygon.exterior().coords().map(measure);
        values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
    }

    /// The stretches of a band's centre line beside which some of the area lies within the band.
    fn stretches(&self, bottom: f64, top: f64) -> Vec<[Coord; 2]> {
        let (y, margin) = ((bottom + top) / 2.0, (top - bottom) * 1e-6);
        let (mut spans, mut crossings) = (Vec::new(), Vec::new());
        for edge in self.polygon.exterior().lines() {
            let (a, b) = if edge.start.y <= edge.end.y { (edge.start, edge.end) } else { (edge.end, edge.start) };
            let x_at = |y: f64| a.x + (b.x - a.x) * (y - a.y) / (b.y - a.y);
            if a.y <= y && y < b.y {
                crossings.push(x_at(y));
            }
            if b.y > bottom + margin && a.y < top - margin {
                let (x0, x1) = if a.y == b.y { (a.x, b.x) } else { (x_at(a.y.max(bottom)), x_at(b.y.min(top))) };
                spans.push((x0.min(x1), x0.max(x1)));
            }
        }
        crossings.sort_by(f64::total_cmp);
        spans.extend(crossings.chunks_exact(2).map(|pair| (pair[0], pair[1])));
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut stretches: Vec<[Coord; 2]> = Vec::new();
        for (start, end) in spans {
            match stretches.last_mut() {
                Some([_, last]) if start <= last.x + margin => last.x = last.x.max(end),
                _ => stretches.push([Coord { x: start, y }, Coord { x: end, y }]),
            }
        }
        stretches
    }
}
