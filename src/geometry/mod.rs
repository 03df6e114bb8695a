//! Geometric algorithms on meshes: transforms, moments, closest points, ICP, cropping, tessellation
//! errors, and the surfaces of point clouds.

mod axes;
mod bvh;
mod bvh_builder;
mod chord_error;
mod cloud;
mod crop;
mod depth_buffer;
mod diameter;
mod directions;
mod freedom;
mod icp;
mod least_squares;
mod moments;
mod oriented_point;
mod patch_selection;
mod revolution;
mod similarity;
mod solid;
mod topology;
mod union_find;
mod winding;

pub(crate) use axes::compute_point_axes;
pub(crate) use bvh::SurfaceBvh;
pub(crate) use chord_error::{ChordError, compute_chord_errors, estimate_chord_errors};
pub(crate) use cloud::{CloudSurface, find_quantile, subsample_positions};
#[cfg(feature = "viewer")]
pub(crate) use crop::bisect_longest_edge;
pub(crate) use crop::crop;
pub(crate) use depth_buffer::{DepthBuffer, get_lattice_direction};
pub(crate) use diameter::compute_diameter;
pub(crate) use directions::find_dominant_directions;
pub(crate) use freedom::Freedom;
pub(crate) use icp::{Icp, Residual, find_closest_points};
pub(crate) use least_squares::{PlaneConstraint, Scaling, solve_plane_constraints};
pub(crate) use moments::Moments;
pub(crate) use oriented_point::OrientedPoint;
pub(crate) use revolution::fit_revolution_axis;
pub(crate) use similarity::Similarity;
pub(crate) use solid::{compute_dimensions, compute_volume};
pub(crate) use topology::{Components, EdgeKind, MIN_SMOOTH_COSINE, Topology};
pub(crate) use union_find::find_root;
pub(crate) use winding::is_inside;
