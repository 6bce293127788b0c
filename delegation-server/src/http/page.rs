//! The page's files, and what the page needs to know of this server.

use super::access::Access;
use super::{Refusal, Server, Shared};
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header::CONTENT_TYPE};
use axum::{Extension, Json, Router, body::Bytes, response::IntoResponse, routing::get};
use serde::Serialize;
use serde_json::{Value, json};
use std::sync::Arc;

const FILES: [(&str, &str, &str); 6] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("../../page/icon.svg")),
    ("/app.js", "text/javascript; charset=utf-8", include_str!("../../page/generated/app.js")),
    ("/app.css", "text/css; charset=utf-8", include_str!("../../page/generated/app.css")),
    ("/licences.txt", "text/plain; charset=utf-8", include_str!("../../page/generated/licences.txt")),
    ("/api/openapi.json", "application/json", include_str!("../../openapi.json")),
];

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; img-src 'self' data:";

#[derive(Clone, Debug, Serialize)]
pub(super) struct Tiles {
    pub url: String,
    pub credit: Option<String>,
    #[serde(skip)]
    pub origin: String,
}

pub(super) struct FloorPlan {
    pub picture: Bytes,
    pub media_type: &'static str,
    /// Left, bottom, right and top.
    pub bounds: [f64; 4],
}

/// What lies under the agents on the map.
pub(super) struct Backdrop {
    tiles: Option<Tiles>,
    floor_plan: Option<FloorPlan>,
    /// The content security policy. The tiles' host is the only foreign one in it.
    pub policy: HeaderValue,
}

impl Backdrop {
    pub fn new(tiles: Option<Tiles>, floor_plan: Option<FloorPlan>) -> Self {
        let opened = tiles.as_ref().and_then(|tiles| format!("{POLICY} {}", tiles.origin).parse().ok());
        Self { tiles, floor_plan, policy: opened.unwrap_or(HeaderValue::from_static(POLICY)) }
    }
}

impl Default for Backdrop {
    fn default() -> Self {
        Self::new(None, None)
    }
}

/// The files that need no token. They are the same on every server.
pub(super) fn files() -> Router<Arc<Server>> {
    FILES.into_iter().fold(Router::new(), |router, (path, media_type, text)| {
        router.route(path, get(move || std::future::ready(([(CONTENT_TYPE, media_type)], text))))
    })
}

pub(super) async fn session(State(server): Shared, Extension(access): Extension<Access>) -> Json<Value> {
    let Backdrop { tiles, floor_plan, .. } = &server.backdrop;
    Json(json!({
        "success": true,
        "message": "",
        "version": env!("CARGO_PKG_VERSION"),
        "read_only": access == Access::Read,
        "tiles": tiles,
        "floor_plan": floor_plan.as_ref().map(|plan| plan.bounds),
    }))
}

pub(super) async fn floor_plan(State(server): Shared) -> Result<impl IntoResponse, Refusal> {
    let none = || Refusal::new(StatusCode::NOT_FOUND, "there is no floor plan; give the server --floor-plan");
    let plan = server.backdrop.floor_plan.as_ref().ok_or_else(none)?;
    Ok(([(CONTENT_TYPE, plan.media_type)], plan.picture.clone()))
}
