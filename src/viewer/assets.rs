//! The page's static files, which are compiled into the program.

use axum::extract::Path;
use axum::http::header;
use axum::response::{Html, IntoResponse};

use super::error::{ApiError, ApiResult};

/// Pairs each name with the contents of that file in `web/`.
macro_rules! include_assets {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("web/", $name))),)*] };
}

const ASSETS: &[(&str, &str)] = include_assets![
    "api.js",
    "banner.js",
    "base.css",
    "bounds.js",
    "browse-page.js",
    "camera.js",
    "cards.js",
    "command-bar.js",
    "compare-page.js",
    "compare-picker.js",
    "components-panel.js",
    "controls.js",
    "dom.js",
    "drawing.js",
    "format.js",
    "groups-page.js",
    "hits-panel.js",
    "icon.svg",
    "main.js",
    "model-page.js",
    "pages.css",
    "pane.js",
    "picking.js",
    "renderer.js",
    "routes.js",
    "row-list.js",
    "selection-tool.js",
    "shaders.js",
    "status.js",
    "thumbnails.js",
    "uploads.js",
    "vector.js",
    "viewport.js",
];

pub(super) async fn get_index_page() -> Html<&'static str> {
    Html(include_str!("web/index.html"))
}

pub(super) async fn get_asset(Path(name): Path<String>) -> ApiResult<impl IntoResponse> {
    let asset = ASSETS.iter().find(|asset| asset.0 == name);
    let (name, contents) = asset.ok_or_else(|| ApiError::not_found("no such file"))?;
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, content_type)], *contents))
}
