//! Evaluation of rational B-splines. A curve is a surface that is constant in v.

use glam::{DVec2, DVec4};

use super::interval::Interval;
use super::projection::SurfacePoint;

/// CAD kernels stop at degree 25.
pub const MAX_DEGREE: usize = 31;

/// The B-spline basis of one parameter.
pub struct Basis {
    pub degree: usize,
    /// Ascending, with repeated knots written out.
    pub knots: Vec<f64>,
}

/// The basis functions that are nonzero at one parameter value.
struct BasisValues {
    first_index: usize,
    values: [f64; MAX_DEGREE + 1],
    derivatives: [f64; MAX_DEGREE + 1],
}

impl Basis {
    /// Returns the basis with one function, equal to 1.
    pub fn new_constant() -> Self {
        Self { degree: 0, knots: vec![0.0, 1.0] }
    }

    pub fn count_functions(&self) -> usize {
        self.knots.len() - self.degree - 1
    }

    pub fn get_domain(&self) -> Interval {
        Interval::new(self.knots[self.degree], self.knots[self.count_functions()])
    }

    /// Returns the start of each knot span of the domain.
    pub fn list_span_starts(&self) -> Vec<f64> {
        let knots = &self.knots[self.degree..=self.count_functions()];
        knots.windows(2).filter(|span| span[0] < span[1]).map(|span| span[0]).collect()
    }

    /// Applies the Cox-de Boor recurrence.
    fn evaluate(&self, parameter: f64) -> BasisValues {
        let Self { degree, knots } = self;
        let domain = self.get_domain();
        let parameter = domain.wrap(parameter);
        let span = knots.partition_point(|&knot| knot <= parameter && knot < domain.max) - 1;
        let mut values = [0.0; MAX_DEGREE + 1];
        let mut derivatives = [0.0; MAX_DEGREE + 1];
        values[0] = 1.0;
        for order in 1..=*degree {
            let mut carried_value = 0.0;
            let mut carried_slope = 0.0;
            for index in 0..order {
                let low = knots[span + 1 + index - order];
                let high = knots[span + 1 + index];
                let slope = values[index] / (high - low);
                values[index] = carried_value + (high - parameter) * slope;
                derivatives[index] = order as f64 * (carried_slope - slope);
                carried_value = (parameter - low) * slope;
                carried_slope = slope;
            }
            values[order] = carried_value;
            derivatives[order] = order as f64 * carried_slope;
        }
        BasisValues { first_index: span - degree, values, derivatives }
    }
}

pub struct Spline {
    pub bases: [Basis; 2],
    /// Homogeneous coordinates, with v varying fastest.
    pub control_points: Vec<DVec4>,
}

impl Spline {
    /// Returns the work units of one evaluation.
    pub fn estimate_cost(&self) -> usize {
        (self.bases[0].degree + self.bases[1].degree + 4).pow(2)
    }

    pub fn evaluate(&self, uv: DVec2) -> SurfacePoint {
        let [u_basis, v_basis] = &self.bases;
        let u = u_basis.evaluate(uv.x);
        let v = v_basis.evaluate(uv.y);
        let mut sum = DVec4::ZERO;
        let mut u_derivative = DVec4::ZERO;
        let mut v_derivative = DVec4::ZERO;
        for row in 0..=u_basis.degree {
            let start = (u.first_index + row) * v_basis.count_functions() + v.first_index;
            let mut row_sum = DVec4::ZERO;
            let mut row_derivative = DVec4::ZERO;
            for (column, &point) in
                self.control_points[start..][..=v_basis.degree].iter().enumerate()
            {
                row_sum += point * v.values[column];
                row_derivative += point * v.derivatives[column];
            }
            sum += row_sum * u.values[row];
            u_derivative += row_sum * u.derivatives[row];
            v_derivative += row_derivative * u.values[row];
        }
        let position = sum.truncate() / sum.w;
        let tangents = [u_derivative, v_derivative]
            .map(|derivative| (derivative.truncate() - position * derivative.w) / sum.w);
        SurfacePoint { position, tangents }
    }

    /// Returns the domain along `axis`, which is periodic if the spline is geometrically closed.
    /// The closure flags in files are unreliable.
    pub fn detect_domain(&self, axis: usize) -> Interval {
        /// The largest gap between the ends of a closed spline, as a fraction of its extent.
        const MAX_RELATIVE_GAP: f64 = 1e-3;
        let domain = self.bases[axis].get_domain();
        let other_domain = self.bases[1 - axis].get_domain();
        let step_count = if self.bases[1 - axis].degree == 0 { 1 } else { 5 };
        let mut gap: f64 = 0.0;
        let mut extent: f64 = 0.0;
        for other in other_domain.sample_uniformly(step_count) {
            let [start, first, second, end] = [0.0, 0.31, 0.58, 1.0].map(|fraction| {
                let mut uv = DVec2::splat(other);
                uv[axis] = domain.interpolate(fraction);
                self.evaluate(uv).position
            });
            gap = gap.max(start.distance(end));
            extent = extent.max(start.distance(first)).max(start.distance(second));
        }
        Interval { is_periodic: gap < MAX_RELATIVE_GAP * extent, ..domain }
    }
}
