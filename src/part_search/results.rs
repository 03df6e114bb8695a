//! The results of a part or scene search.

use std::fmt;

use glam::DMat4;

/// The scores of placed hits are above this.
pub(super) const MAX_SIMILAR_SCORE: f64 = 0.5f64.next_down();

/// A model that a part or scene search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PartHit {
    /// The model's key.
    pub key: String,
    /// From 0.5 to 1 if the query is placed, by how closely it fits the model; otherwise less.
    pub score: f64,
    /// Whether the query was registered on the model, and verified against its surface.
    pub placed: bool,
    /// The placement of the first of `instances`.
    pub placement: Option<Placement>,
    /// One for each distinct occurrence, best first. Empty if the query is not placed.
    pub instances: Vec<Instance>,
    /// In the model's coordinates: the ball of `placement`, or else the most similar region.
    pub region: Option<BallRegion>,
    /// Whether the model's file no longer exists.
    pub is_missing: bool,
}

/// One occurrence of a part in a model, or of a model in a scene. Poses that differ only by a
/// symmetry are one occurrence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Instance {
    /// The pose of this occurrence.
    pub placement: Placement,
    /// The path of names of the model's component that contains it, if the model is an assembly.
    pub component: Option<String>,
}

/// The pose of a query on a model, and how well the two surfaces agree.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Placement {
    /// From the query's coordinates to the model's. Row-major, for column vectors.
    pub transform: [[f64; 4]; 4],
    /// What the transform multiplies lengths by, in declared units if both sides have one. The
    /// transform itself also converts between the units.
    pub scale: f64,
    /// Whether the transform mirrors the query.
    pub mirrored: bool,
    /// The fraction of the compared surface that matches, from 0 to 1.
    pub coverage: f64,
    /// The largest distance between the matching surfaces, in the model's coordinates.
    pub max_deviation: f64,
    /// The center of a ball around the matching surface, in the model's coordinates.
    pub center: [f64; 3],
    /// That ball's radius.
    pub radius: f64,
}

/// A ball that bounds a region of a surface.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct BallRegion {
    /// The ball's center.
    pub center: [f64; 3],
    /// The ball's radius.
    pub radius: f64,
}

/// Why a part or scene search placed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnplacedReason {
    /// No model was found whose surface agrees with the query.
    Absent,
    /// The query has too little shape to identify a model, like a patch of a plane.
    TooPlain,
}

/// What [`PartQuery::run`](super::PartQuery::run) returns.
pub(crate) struct PartResults {
    /// In descending order of score.
    pub hits: Vec<PartHit>,
    /// Present if no model was placed.
    pub unplaced_reason: Option<UnplacedReason>,
}

impl PartHit {
    /// Keeps the instances that `is_valid` accepts. Without any, the hit is only similar.
    pub(crate) fn retain_instances(&mut self, is_valid: impl FnMut(&Instance) -> bool) {
        if !self.placed {
            return;
        }
        self.instances.retain(is_valid);
        self.placement = self.instances.first().map(|instance| instance.placement);
        if let Some(placement) = self.placement {
            self.region = Some(placement.region());
        } else {
            self.placed = false;
            self.score *= MAX_SIMILAR_SCORE;
        }
    }
}

impl Placement {
    /// Returns the ball around the matching surface, in the model's coordinates.
    pub fn region(&self) -> BallRegion {
        BallRegion { center: self.center, radius: self.radius }
    }

    /// Returns the same ball in the query's coordinates: for a scene, where the model is in the scan.
    pub fn compute_query_region(&self) -> BallRegion {
        let model_to_query = self.to_matrix().inverse();
        BallRegion {
            center: model_to_query.transform_point3(self.center.into()).into(),
            radius: self.radius * model_to_query.x_axis.length(),
        }
    }

    pub(crate) fn to_matrix(self) -> DMat4 {
        DMat4::from_cols_array_2d(&self.transform).transpose()
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mirrored = if self.mirrored { ", mirrored" } else { "" };
        write!(formatter, "{:.0}% on it, scale x{:.3}{mirrored}", 100.0 * self.coverage, self.scale)
    }
}

impl UnplacedReason {
    /// Returns the name that JSON, CSV and Python use: `absent` or `too-plain`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::TooPlain => "too-plain",
        }
    }
}

impl fmt::Display for UnplacedReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Absent => "no indexed model matches the query's surface",
            Self::TooPlain => {
                "the query is too plain to identify a model; include more of its shape"
            }
        })
    }
}
