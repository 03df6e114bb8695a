//! Arithmetic on 3D vectors and balls as plain arrays, so that this layer needs no geometry crate.

#[inline(always)]
pub(super) fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
pub(super) fn subtract(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline(always)]
pub(super) fn norm(vector: [f64; 3]) -> f64 {
    dot(vector, vector).sqrt()
}

#[inline(always)]
pub(super) fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    norm(subtract(a, b))
}

/// A closed ball.
#[derive(Clone, Copy)]
pub(super) struct Ball {
    pub center: [f64; 3],
    pub radius: f64,
}
