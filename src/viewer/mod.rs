//! The viewer: a read-only web interface to an archive, for the user who starts it.
//!
//! `server` routes each request through `access` to a static file of `web/` or to an endpoint of
//! `api/`. The endpoints call [`Archive`](crate::archive::Archive) and format its results with
//! `report`, as the command does. They send geometry to the browser as a `drawing`.

mod access;
mod api;
mod assets;
mod command;
mod context;
mod drawing;
mod endpoint;
mod error;
mod overlay;
mod recent;
mod server;
mod source;

pub use server::Viewer;
