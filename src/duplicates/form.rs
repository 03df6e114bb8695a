//! Pose-invariant measures of a surface. They select candidate copies, and never confirm one.

use glam::{DMat3, DVec3, Vec4};

use crate::codes::Attributes;
use crate::geometry::Moments;
use crate::geometry::{EdgeKind, MIN_SMOOTH_COSINE, Topology};
use crate::mesh::Mesh;
use crate::models::meshes::{UNIT_ATTRIBUTE, compute_unit_ratio, get_metres_per_unit};
use crate::models::metadata::get_number;

/// The attributes that hold a [`Form`].
const NAMES: [&str; 5] = ["_form.width", "_form.depth", "_form.area", "_form.length", "_form.bend"];
/// The attributes that hold [`Form::proportions`] and [`Form::length`].
pub(super) const MOMENT_NAMES: [&str; 4] = [NAMES[0], NAMES[1], NAMES[2], NAMES[3]];
/// A hole adds much more area than spread, so the area counts for less in a [`MomentVector`].
const AREA_WEIGHT: f32 = 0.4;
/// Two meshes of one part differ in each logarithm by less than this, down to 12 facets a circle.
pub(super) const MAX_LOG_DIFFERENCE: f64 = 0.05;
/// Rounded coordinates alone change the logarithm of a proportion by less than this.
const ROUNDING_LOG_DIFFERENCE: f64 = 0.003;
/// A doubly curved surface loses more of its size than the dihedral angles alone suggest.
const SIZE_ERROR_MARGIN: f64 = 1.5;
/// Rounding also gives a flat sheet a thickness of up to this fraction of the RMS radius.
const ROUNDING_THICKNESS: f64 = 4e-5;
/// Added to each proportion, so that those of a flat sheet have a logarithm.
const PROPORTION_OFFSET: f64 = 1e-3;
/// Rounding is assumed to move a vertex by at most a hundredth of the smallest spread, within these
/// fractions of the RMS radius. The lower covers printed digits, and the upper quantized files.
const ROUNDING_ERROR_RANGE: [f64; 2] = [1e-4, 7e-4];
/// The dihedral angles of a mesh with more triangles are too small to affect its proportions.
const MAX_DIHEDRAL_TRIANGLES: usize = 200_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Form {
    /// The logarithms of the second and third spreads and of the area, in units of the length.
    pub proportions: [f64; 3],
    /// The root-mean-square distance from the centroid, in model coordinates.
    pub length: f64,
    /// The mean square of the angles between its facets, where it is curved.
    mean_square_dihedral: f64,
    metres_per_unit: Option<f64>,
}

/// The moments in a space where a local change moves a model little: the second and third spreads
/// over the RMS radius, and the logarithms of that radius and of the area.
#[derive(Clone, Copy)]
pub(super) struct MomentVector(Vec4);

impl MomentVector {
    /// `values` are those of [`MOMENT_NAMES`].
    pub fn from_values(values: [f64; 4]) -> Self {
        let [width, depth, area, _] = values.map(|value| value as f32);
        Self(Vec4::new(width.exp(), depth.exp(), 0.0, AREA_WEIGHT * area)).scale_by(values[3])
    }

    /// Returns the vector of the same shape, `factor` times as large.
    pub fn scale_by(self, factor: f64) -> Self {
        Self(self.0 + factor.ln() as f32 * Vec4::new(0.0, 0.0, 1.0, 2.0 * AREA_WEIGHT))
    }

    pub fn compute_distance(&self, other: &Self) -> f32 {
        self.0.distance(other.0)
    }
}

impl Form {
    pub fn compute(mesh: &Mesh) -> Self {
        let spreads = Moments::compute(mesh).standard_deviations;
        Self {
            mean_square_dihedral: compute_mean_square_dihedral(mesh),
            metres_per_unit: mesh.metres_per_unit(),
            ..Self::from_spreads(spreads, mesh.scale(), mesh.area())
        }
    }

    /// `scale` converts `spreads` to model coordinates.
    fn from_spreads(spreads: DVec3, scale: f64, area: f64) -> Self {
        let radius = spreads.length().max(f64::from(f32::EPSILON));
        let length = radius * scale;
        let ratios = [spreads.y / radius, spreads.z / radius, area / length / length];
        Self {
            proportions: ratios.map(|ratio| (ratio + PROPORTION_OFFSET).ln()),
            length,
            mean_square_dihedral: 0.0,
            metres_per_unit: None,
        }
    }

    /// Returns the form of the union of `members`, given its `covariance` and `area`. It has the
    /// tessellation error of the coarsest member.
    pub fn from_union(covariance: DMat3, area: f64, members: impl Iterator<Item = Self>) -> Self {
        let trace = covariance.x_axis.x + covariance.y_axis.y + covariance.z_axis.z;
        let moments = Moments::from_covariance(DVec3::ZERO, covariance * trace.recip());
        Self {
            mean_square_dihedral: members.map(|form| form.mean_square_dihedral).fold(0.0, f64::max),
            ..Self::from_spreads(moments.standard_deviations, trace.sqrt(), area)
        }
    }

    /// Returns the form without its unit, with the logarithm of the length, so that any fits.
    pub fn to_values(self) -> [f32; 5] {
        let [width, depth, area] = self.proportions;
        [width, depth, area, self.length.ln(), self.mean_square_dihedral].map(|value| value as f32)
    }

    pub fn from_values(values: [f32; 5]) -> Self {
        let [width, depth, area, log_length, mean_square_dihedral] = values.map(f64::from);
        Self {
            proportions: [width, depth, area],
            length: log_length.exp(),
            mean_square_dihedral,
            metres_per_unit: None,
        }
    }

    pub fn without_unit(self) -> Self {
        Self { metres_per_unit: None, ..self }
    }

    /// Returns the largest difference between the logarithms of the spreads, which a point cloud
    /// has in common with its surface.
    pub fn compute_spread_distance(&self, other: &Self) -> f64 {
        let [width, depth] = [0, 1].map(|index| self.proportions[index] - other.proportions[index]);
        width.abs().max(depth.abs())
    }

    /// Returns the largest difference between the logarithms of the proportions.
    pub fn compute_distance(&self, other: &Self) -> f64 {
        self.compute_spread_distance(other).max((self.proportions[2] - other.proportions[2]).abs())
    }

    /// A necessary condition of [`Form::matches_proportions`] that is much faster to test.
    pub fn is_near(&self, other: &Self) -> bool {
        self.compute_distance(other) < MAX_LOG_DIFFERENCE
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let [width, depth, area] = self.proportions;
        let values = [width, depth, area, self.length, self.mean_square_dihedral];
        let unit = self.metres_per_unit.map(|unit| (UNIT_ATTRIBUTE, unit));
        NAMES.into_iter().zip(values).chain(unit)
    }

    pub fn from_attributes(attributes: &Attributes) -> Option<Self> {
        let [width, depth, area, length, dihedral] = NAMES.map(|name| get_number(attributes, name));
        Some(Self {
            proportions: [width?, depth?, area?],
            length: length?,
            mean_square_dihedral: dihedral?,
            metres_per_unit: get_metres_per_unit(attributes),
        })
    }

    /// Returns the smallest spread, as a fraction of the RMS radius.
    pub fn get_relative_thickness(&self) -> f64 {
        self.get_relative_spreads()[1]
    }

    /// Returns the cap on the rounding error of a vertex, as a fraction of the RMS radius.
    pub fn get_max_rounding_error(&self) -> f64 {
        let [min, max] = ROUNDING_ERROR_RANGE;
        (self.proportions[1].exp() / 100.0).clamp(min, max)
    }

    /// Returns how much this mesh's errors may have changed each logarithm. Facets at angles of `a`
    /// radians take `a² / 12` off a circle's mean radius, and twice that off its area.
    pub fn compute_proportion_errors(&self) -> [f64; 3] {
        let error = ROUNDING_LOG_DIFFERENCE + self.mean_square_dihedral / 4.0;
        let depth_error = error.max(ROUNDING_THICKNESS / self.proportions[1].exp());
        [error, depth_error, error].map(|error| error.min(MAX_LOG_DIFFERENCE))
    }

    /// Returns the RMS radius of `other` over this one's, in declared units if both have one.
    pub fn compute_size_ratio(&self, other: &Self) -> f64 {
        other.length / self.length * self.compute_unit_ratio(other)
    }

    /// Returns the unit of `other` over this one's, or 1 unless both are declared.
    pub fn compute_unit_ratio(&self, other: &Self) -> f64 {
        compute_unit_ratio(other.metres_per_unit, self.metres_per_unit)
    }

    pub fn has_unit(&self) -> bool {
        self.metres_per_unit.is_some()
    }

    /// Returns 1 if no unit is declared.
    pub fn get_millimetres_per_unit(&self) -> f64 {
        self.metres_per_unit.map_or(1.0, |unit| unit * 1000.0)
    }

    /// Returns the second and third spreads, as fractions of the RMS radius.
    pub fn get_relative_spreads(&self) -> [f64; 2] {
        [0, 1].map(|index| self.proportions[index].exp() - PROPORTION_OFFSET)
    }

    pub(super) fn to_moment_vector(self) -> MomentVector {
        let [width, depth, area] = self.proportions;
        MomentVector::from_values([width, depth, area, self.length])
    }

    /// Returns whether the sizes differ by no more than tessellation explains.
    pub fn matches_size(&self, other: &Self) -> bool {
        let max_error =
            self.compute_proportion_errors()[0].max(other.compute_proportion_errors()[0]);
        self.compute_size_ratio(other).ln().abs() <= SIZE_ERROR_MARGIN * max_error
    }

    /// Returns whether the proportions differ by no more than tessellation explains.
    pub fn matches_proportions(&self, other: &Self) -> bool {
        let own_errors = self.compute_proportion_errors();
        let other_errors = other.compute_proportion_errors();
        (0..3).all(|index| {
            let difference = (self.proportions[index] - other.proportions[index]).abs();
            difference < own_errors[index].max(other_errors[index])
        })
    }
}

/// Returns the mean squared sine of the small dihedral angles, weighted by sine times edge length.
fn compute_mean_square_dihedral(mesh: &Mesh) -> f64 {
    if mesh.triangles().len() > MAX_DIHEDRAL_TRIANGLES {
        return 0.0;
    }
    let topology = Topology::new(mesh);
    let max_angle = MIN_SMOOTH_COSINE.acos();
    let mut total_weight = f64::MIN_POSITIVE;
    let mut weighted_sum = 0.0;
    for edge in &topology.edges {
        if edge.kind != EdgeKind::Boundary && edge.angle < max_angle {
            let sine = f64::from(edge.angle.sin());
            let weight = sine * f64::from(topology.get_edge_vector(edge).length());
            total_weight += weight;
            weighted_sum += weight * sine * sine;
        }
    }
    weighted_sum / total_weight
}
