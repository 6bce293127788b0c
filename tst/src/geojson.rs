//! GeoJSON (RFC 7946) as a source of points, areas and goals.

use crate::invalid::{Invalid, list, number, quote, word};
use crate::point::Point;
use serde_json::{Map, Value, json};

fn geometry(value: &Value) -> &Value {
    value.get("geometry").unwrap_or(value)
}

fn position(value: &Value) -> Result<Point, String> {
    let numbers = list(value)?.iter().map(number).collect::<Result<Vec<_>, _>>()?;
    match numbers[..] {
        [longitude, latitude] => Point::geo(latitude, longitude).checked(),
        [longitude, latitude, altitude, ..] => Point::Geo { latitude, longitude, altitude }.checked(),
        _ => Err("a GeoJSON position is [longitude, latitude, altitude?]".into()),
    }
}

fn coordinates<'a>(value: &'a Value, expected: &str) -> Result<&'a Value, String> {
    match &geometry(value)["type"] {
        found if found == expected => Ok(&geometry(value)["coordinates"]),
        found => Err(format!("expected a GeoJSON {expected}, found {}", quote(found))),
    }
}

pub(crate) fn point(value: &Value) -> Result<Point, String> {
    position(coordinates(value, "Point")?)
}

pub(crate) fn line(value: &Value) -> Result<Vec<Point>, String> {
    list(coordinates(value, "LineString")?)?.iter().map(position).collect()
}

pub(crate) fn outline(value: &Value) -> Result<Vec<Point>, String> {
    match list(coordinates(value, "Polygon")?)? {
        [ring] => list(ring)?.iter().map(position).collect(),
        _ => Err("an area is one outline with no holes; cut it into areas that have none".into()),
    }
}

pub(crate) fn is_document(value: &Value) -> bool {
    ["FeatureCollection", "Feature", "Point", "MultiPoint", "Polygon", "MultiPolygon"]
        .iter()
        .any(|kind| value["type"] == *kind)
}

/// The goal that a GeoJSON document stands for: its points are visits and its polygons are searches.
pub(crate) fn goal(document: &Value) -> Result<Value, Invalid> {
    let mut invalid = Invalid::default();
    let many = document.get("features").and_then(Value::as_array);
    let (mut visit, mut search) = (Map::new(), Map::new());
    for (index, feature) in many.map_or(std::slice::from_ref(document), Vec::as_slice).iter().enumerate() {
        let pointer = if many.is_some() { format!("/features/{index}") } else { String::new() };
        let properties = &feature["properties"];
        let name =
            [&properties["name"], &properties["Name"], &feature["id"]].into_iter().find_map(|name| word(name).ok());
        let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("feature-{}", index + 1));
        let shape = geometry(feature);
        let kind = shape["type"].as_str().unwrap_or("missing geometry");
        let (kind, parts) = match (kind.strip_prefix("Multi"), shape["coordinates"].as_array()) {
            (Some(single), Some(parts)) => (single, parts.as_slice()),
            _ => (kind, std::slice::from_ref(&shape["coordinates"])),
        };
        for part in parts {
            let part = json!({"type": kind, "coordinates": part});
            let (places, place) = match kind {
                "Point" => (&mut visit, point(&part).map(Value::from)),
                "Polygon" => {
                    (&mut search, outline(&part).and_then(crate::Area::new).map(|area| json!({"area": area.corners()})))
                }
                _ => (&mut visit, Err(format!("a goal takes points and polygons, found {}", quote(&kind.into())))),
            };
            let Some(mut place) = invalid.note(&pointer, place) else { continue };
            for key in ["duration", "earliest", "latest"]
                .into_iter()
                .filter(|key| kind == "Point" && !properties[key].is_null())
            {
                place[key] = properties[key].clone();
            }
            let label =
                if places.contains_key(&name) { format!("{name} ({})", places.len() + 1) } else { name.clone() };
            places.insert(label, place);
        }
    }
    let mut goal = json!({"visit": visit, "search": search});
    for key in
        ["minimize", "return", "deadline", "speed", "priority"].into_iter().filter(|key| !document[key].is_null())
    {
        goal[key] = document[key].clone();
    }
    invalid.or(goal)
}
