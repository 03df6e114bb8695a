//! The anchor of one feature.

/// Three orthonormal axes, one a row. A frame may be left-handed.
pub type Frame = [[f32; 3]; 3];

/// The location that one feature describes, in model coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Anchor {
    /// The center of the feature.
    pub position: [f64; 3],
    /// The radius of its support: the ball that it describes.
    pub radius: Option<f64>,
    /// The unit normal of the surface there.
    pub normal: Option<[f32; 3]>,
    /// The local axes that it was measured in.
    pub frame: Option<Frame>,
}

impl Anchor {
    /// Returns the coordinates, then the radius if there is one.
    pub(super) fn iter_lengths(&self) -> impl Iterator<Item = f64> {
        self.position.into_iter().chain(self.radius)
    }

    /// Returns the components of the normal, then those of the frame.
    pub(super) fn iter_direction_components(&self) -> impl Iterator<Item = f32> {
        self.normal.iter().chain(self.frame.iter().flatten()).flatten().copied()
    }

    /// Describes the first invalid field, if there is one.
    pub(super) fn describe_invalid_field(&self) -> Option<String> {
        if !self.position.iter().all(|value| value.is_finite()) {
            return Some(format!("a position that is not finite: {:?}", self.position));
        }
        if let Some(radius) = self.radius.filter(|radius| !(radius.is_finite() && *radius >= 0.0)) {
            return Some(format!("a radius that is negative or not finite: {radius}"));
        }
        if !self.iter_direction_components().all(f32::is_finite) {
            return Some("a normal or frame that is not finite".to_owned());
        }
        None
    }
}
