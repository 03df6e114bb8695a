//! The listening socket and the table of routes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Router, middleware};

use super::access::{Token, check_access};
use super::api::{catalog, compare, components, groups, model, search, upload};
use super::assets::{get_asset, get_index_page};
use super::context::SharedState;
use super::endpoint::{create_json_endpoint, create_query_endpoint};
use crate::archive::Archive;

/// The requests that are processed at once; the others wait. A browser opens six connections.
const MAX_WORKER_THREADS: usize = 8;

/// A web server for one archive, on the loopback interface. It never writes to the archive.
///
/// ```no_run
/// let archive = shapedb::Archive::open("parts.shapedb")?;
/// let viewer = shapedb::viewer::Viewer::bind(archive, 0)?;
/// println!("open {}", viewer.url());
/// viewer.run()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Viewer {
    archive: Archive,
    listener: TcpListener,
    address: SocketAddr,
    token: Token,
}

impl Viewer {
    /// Listens on `port` of 127.0.0.1, or on any free port if it is 0, and generates a token.
    pub fn bind(archive: Archive, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        Ok(Self { archive, address: listener.local_addr()?, listener, token: Token::generate()? })
    }

    /// Returns the address to open in a browser. It contains the token, without which every request
    /// is refused.
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.address, self.token)
    }

    /// Answers requests until the process ends. It blocks, so an asynchronous program must call it
    /// on a thread of its own.
    pub fn run(self) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MAX_WORKER_THREADS)
            .build()?;
        let router = build_router(self.archive, self.token);
        self.listener.set_nonblocking(true)?;
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router).await
        })
    }
}

fn build_router(archive: Archive, token: Token) -> Router {
    let api = Router::new()
        .route("/status", create_json_endpoint(catalog::get_status))
        .route("/attributes", create_json_endpoint(catalog::list_attribute_names))
        .route("/models", create_json_endpoint(catalog::list_models))
        .route("/model", create_json_endpoint(model::describe_model))
        .route("/model-drawing", create_json_endpoint(model::draw_model))
        .route("/model-thumbnail", create_query_endpoint(model::render_thumbnail))
        .route("/patch-drawing", create_json_endpoint(model::draw_patches))
        .route("/upload", post(upload::receive_upload))
        .route("/search", create_json_endpoint(search::run_search))
        .route("/hit-drawing", create_json_endpoint(search::draw_hit))
        .route("/hit-thumbnail", create_query_endpoint(search::render_thumbnail))
        .route("/components", create_json_endpoint(components::list_components))
        .route("/component-drawing", create_json_endpoint(components::draw_instances))
        .route("/comparison", create_json_endpoint(compare::draw_comparison))
        .route("/duplicates", create_json_endpoint(groups::list_duplicates))
        .route("/clusters", create_json_endpoint(groups::list_clusters));
    // The page's URLs are relative, so they carry the token. A cookie would also be sent to any
    // other user's server on this host, because cookies are not isolated by port.
    let root = format!("/{token}/");
    let redirect = Redirect::temporary(&root);
    Router::new()
        .route(&format!("/{token}"), get(redirect))
        .route(&root, get(get_index_page))
        .route(&format!("{root}{{name}}"), get(get_asset))
        .nest(&format!("{root}api"), api)
        .layer(middleware::from_fn_with_state(token, check_access))
        .with_state(Arc::new(SharedState::new(archive)))
}
