//! The endpoints that the page calls. They are not a public interface, and change with the page.

pub(super) mod catalog;
pub(super) mod compare;
pub(super) mod components;
pub(super) mod groups;
pub(super) mod model;
pub(super) mod search;
pub(super) mod upload;
