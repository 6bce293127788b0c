//! A plan as GeoJSON: a line for each agent's route, and a feature for each place and area.

use agent_tk::{LeafRecord, MissionRecord, Point};
use anyhow::Context;
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::Path};

/// Local points are written as they are, in metres, which GeoJSON's readers will take for degrees.
pub(crate) fn write(record: &MissionRecord, path: &Path) -> anyhow::Result<()> {
    let times =
        |leaf: &LeafRecord| leaf.start_s.zip(leaf.end_s).map(Into::into).or(leaf.planned_s).unwrap_or([f64::MAX; 2]);
    let mut leaves: Vec<&LeafRecord> =
        record.leaves.iter().filter(|leaf| leaf.agent.is_some() && !leaf.places.is_empty()).collect();
    leaves.sort_by(|a, b| times(a)[0].total_cmp(&times(b)[0]));
    let (mut features, mut routes) = (Vec::new(), BTreeMap::<_, Vec<[f64; 3]>>::new());
    for leaf in leaves {
        let places: Vec<[f64; 3]> = leaf.places.iter().map(Point::coordinates).collect();
        let (geometry, passed) = match &places[..] {
            [place] => (json!({"type": "Point", "coordinates": place}), 1),
            [first, ..] if leaf.name == "search-area" => {
                let ring = [&places[..], &[*first]].concat();
                (json!({"type": "Polygon", "coordinates": [ring]}), 1)
            }
            _ => (json!({"type": "LineString", "coordinates": places}), places.len()),
        };
        routes.entry(&leaf.agent).or_default().extend(&places[..passed]);
        let [start, end] = times(leaf);
        features.push(feature(
            geometry,
            json!({"name": leaf.label, "action": leaf.name, "agent": leaf.agent, "start_s": start, "end_s": end}),
        ));
    }
    let lines = routes.into_iter().filter(|(_, route)| route.len() > 1);
    features.extend(lines.map(|(agent, route)| {
        feature(json!({"type": "LineString", "coordinates": route}), json!({"name": agent, "agent": agent}))
    }));
    let collection = json!({"type": "FeatureCollection", "features": features});
    std::fs::write(path, format!("{collection}\n")).with_context(|| format!("cannot write {}", path.display()))
}

fn feature(geometry: Value, properties: Value) -> Value {
    json!({"type": "Feature", "geometry": geometry, "properties": properties})
}
