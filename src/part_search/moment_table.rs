//! The moments that make up a descriptor, and their quantization.

/// The number of moments in a descriptor.
pub(super) const DESCRIPTOR_LENGTH: usize = 24;
/// The highest degree of a polynomial in any moment.
pub(super) const MAX_DEGREE: usize = 5;
/// The quantization steps in the typical error of a moment.
pub(super) const STEPS_PER_ERROR: f32 = 3.0;

/// The quantized moments of a region. Those that no reflection changes are never negative.
pub(super) type Descriptor = [i8; DESCRIPTOR_LENGTH];

/// A factor that depends on the normal, and not on its sign.
#[derive(Clone, Copy)]
pub(super) enum NormalTerm {
    One,
    Xx,
    Yy,
    Zz,
    #[expect(dead_code, reason = "the variants index the entries of a symmetric matrix")]
    Xy,
    Xz,
    Yz,
}

#[derive(Clone, Copy)]
pub(super) enum Term {
    /// The logarithm of the standard deviation along an axis, relative to the region's size.
    Deviation { axis: usize },
    /// The mean of a normal term times Chebyshev polynomials of the given degrees in x, y and z.
    Product(NormalTerm, [usize; 3]),
}

#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub term: Term,
    /// A bit for each axis whose reversal changes the sign of the moment.
    parity: u8,
    /// The value that is stored as 0: the lowest usual one, or 0 if a reflection changes the sign.
    origin: f32,
    /// The mean difference between the values of two samplings of nearly the same region.
    error: f32,
}

/// A kind of region. Each has its own moments, and is compared only with its own kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Family {
    /// All of the surface in a ball.
    Ball,
    /// All or much of the surface that a sensor sees from one direction.
    View,
}

/// For accurate geometry: the moments of low degree that separate matching balls from their
/// nearest rivals best, chosen greedily.
const SURFACE_MOMENTS: [Moment; DESCRIPTOR_LENGTH] = [
    Moment::new(Term::Deviation { axis: 2 }, -1.96, 0.056),
    Moment::new(Term::Product(NormalTerm::Xx, [0, 0, 0]), 0.00, 0.023),
    Moment::new(Term::Product(NormalTerm::Yz, [0, 1, 1]), -0.05, 0.0036),
    Moment::new(Term::Product(NormalTerm::Yy, [0, 2, 0]), -0.45, 0.023),
    Moment::new(Term::Product(NormalTerm::One, [0, 0, 4]), -0.14, 0.051),
    Moment::new(Term::Product(NormalTerm::One, [0, 2, 2]), 0.30, 0.017),
    Moment::new(Term::Product(NormalTerm::Xz, [1, 2, 0]), 0.00, 0.0043),
    Moment::new(Term::Product(NormalTerm::Yz, [0, 1, 2]), 0.00, 0.0079),
    Moment::new(Term::Product(NormalTerm::Zz, [0, 0, 3]), 0.00, 0.035),
    Moment::new(Term::Deviation { axis: 1 }, -1.87, 0.049),
    Moment::new(Term::Product(NormalTerm::Yy, [0, 0, 0]), 0.00, 0.032),
    Moment::new(Term::Product(NormalTerm::Zz, [0, 0, 2]), -1.00, 0.038),
    Moment::new(Term::Product(NormalTerm::One, [0, 2, 3]), 0.00, 0.031),
    Moment::new(Term::Product(NormalTerm::Yz, [0, 1, 0]), 0.00, 0.0096),
    Moment::new(Term::Product(NormalTerm::Xx, [2, 0, 0]), -0.39, 0.014),
    Moment::new(Term::Product(NormalTerm::Zz, [2, 0, 1]), 0.00, 0.01),
    Moment::new(Term::Product(NormalTerm::One, [2, 1, 0]), 0.00, 0.011),
    Moment::new(Term::Product(NormalTerm::One, [0, 4, 1]), 0.00, 0.02),
    Moment::new(Term::Product(NormalTerm::Xz, [1, 0, 1]), -0.04, 0.002),
    Moment::new(Term::Product(NormalTerm::Yy, [0, 1, 2]), 0.00, 0.009),
    Moment::new(Term::Product(NormalTerm::One, [0, 0, 5]), 0.00, 0.057),
    Moment::new(Term::Product(NormalTerm::Xx, [0, 2, 0]), -0.43, 0.016),
    Moment::new(Term::Product(NormalTerm::One, [0, 0, 2]), -1.00, 0.014),
    Moment::new(Term::Product(NormalTerm::Zz, [1, 1, 1]), 0.00, 0.0026),
];

/// For the distorted geometry of depth cameras: mostly the outline, and no normals.
const OUTLINE_MOMENTS: [Moment; DESCRIPTOR_LENGTH] = [
    Moment::new(Term::Deviation { axis: 2 }, -1.96, 0.084),
    Moment::new(Term::Deviation { axis: 1 }, -1.66, 0.05),
    Moment::new(Term::Product(NormalTerm::One, [2, 2, 1]), 0.00, 0.015),
    Moment::new(Term::Product(NormalTerm::One, [1, 2, 0]), 0.00, 0.0088),
    Moment::new(Term::Product(NormalTerm::One, [2, 2, 0]), 0.26, 0.0093),
    Moment::new(Term::Product(NormalTerm::One, [0, 3, 0]), 0.00, 0.033),
    Moment::new(Term::Product(NormalTerm::One, [0, 2, 0]), -0.88, 0.0052),
    Moment::new(Term::Product(NormalTerm::One, [2, 1, 0]), 0.00, 0.0099),
    Moment::new(Term::Product(NormalTerm::One, [3, 0, 0]), 0.00, 0.029),
    Moment::new(Term::Product(NormalTerm::One, [0, 4, 0]), -0.18, 0.033),
    Moment::new(Term::Product(NormalTerm::One, [4, 0, 0]), -0.24, 0.026),
    Moment::new(Term::Product(NormalTerm::One, [1, 3, 0]), 0.00, 0.01),
    Moment::new(Term::Product(NormalTerm::One, [3, 1, 0]), 0.00, 0.01),
    Moment::new(Term::Product(NormalTerm::One, [2, 3, 0]), 0.00, 0.025),
    Moment::new(Term::Product(NormalTerm::One, [3, 2, 0]), 0.00, 0.021),
    Moment::new(Term::Product(NormalTerm::One, [1, 4, 0]), 0.00, 0.016),
    Moment::new(Term::Product(NormalTerm::One, [4, 1, 0]), 0.00, 0.015),
    Moment::new(Term::Product(NormalTerm::One, [0, 5, 0]), 0.00, 0.049),
    Moment::new(Term::Product(NormalTerm::One, [5, 0, 0]), 0.00, 0.042),
    Moment::new(Term::Product(NormalTerm::One, [2, 0, 1]), 0.00, 0.013),
    Moment::new(Term::Product(NormalTerm::One, [0, 2, 1]), 0.00, 0.016),
    Moment::new(Term::Product(NormalTerm::One, [1, 1, 1]), 0.00, 0.0035),
    Moment::new(Term::Product(NormalTerm::One, [0, 0, 3]), 0.00, 0.044),
    Moment::new(Term::Product(NormalTerm::One, [4, 0, 1]), 0.00, 0.02),
];

impl Family {
    /// In the order in which an index stores their regions.
    pub const ALL: [Self; 2] = [Self::Ball, Self::View];

    pub fn get_moments(self) -> &'static [Moment; DESCRIPTOR_LENGTH] {
        if self == Self::Ball { &SURFACE_MOMENTS } else { &OUTLINE_MOMENTS }
    }

    /// Returns the weight of the normals, against that of the positions, in choosing the axes.
    pub fn get_normal_weight(self) -> f32 {
        if self == Self::Ball { 0.5 } else { 0.05 }
    }

    /// Returns how many of the first moments form a region's key. Fewer find more distant matches.
    pub fn get_key_length(self) -> usize {
        match self {
            Self::Ball => 10,
            Self::View => 7,
        }
    }

    /// Returns the descriptor of the same region in a frame with the axes in `axis_mask` reversed.
    pub fn reverse_axes(self, descriptor: &Descriptor, axis_mask: usize) -> Descriptor {
        let parities = self.get_moments().each_ref().map(|moment| moment.parity);
        std::array::from_fn(|index| {
            let changes_sign = (parities[index] & axis_mask as u8).count_ones() % 2 == 1;
            if changes_sign { descriptor[index].wrapping_neg() } else { descriptor[index] }
        })
    }
}

impl Moment {
    const fn new(term: Term, origin: f32, error: f32) -> Self {
        let parity = match term {
            Term::Deviation { .. } => 0,
            Term::Product(normal_term, [x, y, z]) => {
                let normal_parity = match normal_term {
                    NormalTerm::Xy => 0b011,
                    NormalTerm::Xz => 0b101,
                    NormalTerm::Yz => 0b110,
                    _ => 0,
                };
                normal_parity ^ ((x & 1) | (y & 1) << 1 | (z & 1) << 2) as u8
            }
        };
        Self { term, parity, origin, error }
    }

    #[inline(always)]
    pub fn quantize(&self, value: f32) -> i8 {
        let steps = ((value - self.origin) * (STEPS_PER_ERROR / self.error)).round() as i8;
        steps.max(if self.parity == 0 { 0 } else { -i8::MAX })
    }
}
