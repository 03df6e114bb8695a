//! The expression tree of a region, and the operators that combine regions.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};
use std::sync::{Arc, OnceLock};

use roaring::RoaringBitmap;

use crate::error::{Error, Result};

/// A part of a model. Combine regions with `|`, `&` and `-`.
///
/// A region contains the features whose anchor lies in it. All boundaries are closed.
/// Cloning and combining take constant time, because regions share their operands.
///
/// ```
/// use shapedb::Region;
///
/// let shell = Region::ball([0.0; 3], 2.0)? - Region::ball([0.0; 3], 1.0)?;
/// let lower_shell = shell & Region::half_space([0.0, 0.0, 1.0], 0.0)?;
/// # Ok::<(), shapedb::Error>(())
/// ```
#[derive(Clone)]
pub struct Region {
    node: Arc<Node>,
}

/// What a [`Region`] is made of.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(
    feature = "export",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum RegionKind {
    /// The points within `radius` of `center`.
    Ball {
        /// The center.
        center: [f64; 3],
        /// The radius.
        radius: f64,
    },
    /// The points whose offset from `origin`, measured along `axes`, is from `low` to `high`.
    Box {
        /// The point that offsets are measured from.
        origin: [f64; 3],
        /// Three orthonormal directions.
        axes: [[f64; 3]; 3],
        /// The minimum offset along each axis.
        low: [f64; 3],
        /// The maximum offset along each axis.
        high: [f64; 3],
    },
    /// The points `p` with `normal · p <= offset`.
    HalfSpace {
        /// Points out of the region; of any length but zero.
        normal: [f64; 3],
        /// The value of `normal · p` on the boundary.
        offset: f64,
    },
    /// Features by index.
    Features(
        #[cfg_attr(feature = "export", serde(with = "super::feature_set_json"))] RoaringBitmap,
    ),
    /// The features that any member contains.
    Union(Vec<Region>),
    /// The features that every member contains.
    Intersection(Vec<Region>),
    /// The features that the first member contains and no other does.
    Difference(Vec<Region>),
    /// See [`Region::whole_support`].
    WholeSupport(Box<Region>),
}

struct Node {
    /// For a combination, empty until its first use. Always empty past a limit: operators cannot
    /// fail, so the error waits for the first use.
    shape: OnceLock<RegionKind>,
    combination: Option<Combination>,
    depth: usize,
    leaf_count: usize,
}

/// One application of an operator. A chain of these is flattened into one [`RegionKind`].
struct Combination {
    operator: Operator,
    left: Region,
    right: Region,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operator {
    Union,
    Intersection,
    Difference,
}

impl RegionKind {
    /// Returns the operands, which a leaf does not have.
    fn members(&self) -> &[Region] {
        match self {
            Self::Union(members) | Self::Intersection(members) | Self::Difference(members) => {
                members
            }
            Self::WholeSupport(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }
}

impl Region {
    /// The maximum nesting depth of regions. A chain of one operator counts as one level.
    pub const MAX_DEPTH: usize = 48;
    /// The maximum number of balls, boxes, half-spaces and feature sets, counting each use.
    pub const MAX_LEAVES: usize = 1 << 24;

    /// Returns the shape. Fails if the region exceeds [`Self::MAX_DEPTH`] or [`Self::MAX_LEAVES`].
    #[inline]
    pub fn kind(&self) -> Result<&RegionKind> {
        self.node.shape.get().map_or_else(|| self.build_shape(), Ok)
    }

    /// Whether any leaf selects features by index.
    pub fn has_feature_sets(&self) -> bool {
        self.collect_leaves().iter().any(|leaf| matches!(leaf, RegionKind::Features(_)))
    }

    pub(in crate::codes) fn collect_leaves(&self) -> Vec<&RegionKind> {
        let mut leaves = Vec::new();
        let mut stack = vec![self];
        while let Some(region) = stack.pop() {
            if let Ok(shape) = region.kind() {
                match shape.members() {
                    [] => leaves.push(shape),
                    members => stack.extend(members),
                }
            }
        }
        leaves
    }

    #[cold]
    fn build_shape(&self) -> Result<&RegionKind> {
        let reason = match &self.node.combination {
            Some(combination) => {
                // Built outside the cell, so that a concurrent fork does not copy it locked.
                let shape = combination.flatten();
                return Ok(self.node.shape.get_or_init(|| shape));
            }
            None if self.node.leaf_count > Self::MAX_LEAVES => {
                format!("the region combines more than {} regions", Self::MAX_LEAVES)
            }
            None => format!("the region nests more than {} levels", Self::MAX_DEPTH),
        };
        Err(Error::invalid_region(reason))
    }

    pub(super) fn from_valid_shape(shape: RegionKind) -> Self {
        let nodes = || shape.members().iter().map(|member| &member.node);
        let depth = 1 + nodes().map(|node| node.depth).max().unwrap_or(0);
        let leaf_count = nodes().map(|node| node.leaf_count).fold(0, usize::saturating_add).max(1);
        Self::from_node(Node { shape: shape.into(), combination: None, depth, leaf_count })
    }

    fn from_node(mut node: Node) -> Self {
        if node.depth > Self::MAX_DEPTH || node.leaf_count > Self::MAX_LEAVES {
            node.shape.take();
            node.combination = None;
        }
        Self { node: Arc::new(node) }
    }

    fn combine(self, operator: Operator, other: Self) -> Self {
        let left_depth = self.node.depth + usize::from(self.get_operator() != Some(operator));
        let right_depth = other.node.depth + usize::from(!operator.absorbs_right_operand(&other));
        let leaf_count = self.node.leaf_count.saturating_add(other.node.leaf_count);
        let combination =
            Combination { operator, left: self.detach_chain(), right: other.detach_chain() };
        Self::from_node(Node {
            shape: OnceLock::new(),
            combination: Some(combination),
            depth: left_depth.max(right_depth),
            leaf_count,
        })
    }

    /// Replaces a flattened combination with its shape. A chain whose every step is used would
    /// otherwise retain each step's list of members, which is quadratic memory.
    fn detach_chain(self) -> Self {
        match (&self.node.combination, self.node.shape.get()) {
            (Some(_), Some(shape)) => Self::from_valid_shape(shape.clone()),
            _ => self,
        }
    }

    fn get_operator(&self) -> Option<Operator> {
        match (&self.node.combination, self.node.shape.get()) {
            (Some(combination), _) => Some(combination.operator),
            (_, Some(RegionKind::Union(_))) => Some(Operator::Union),
            (_, Some(RegionKind::Intersection(_))) => Some(Operator::Intersection),
            (_, Some(RegionKind::Difference(_))) => Some(Operator::Difference),
            _ => None,
        }
    }
}

impl Operator {
    /// Whether the members of `operand` join this operator's, which needs associativity.
    fn absorbs_right_operand(self, operand: &Region) -> bool {
        self != Self::Difference && operand.get_operator() == Some(self)
    }
}

impl Combination {
    /// Lists the members of the whole chain of this operator, left to right, without recursion.
    fn flatten(&self) -> RegionKind {
        let operator = self.operator;
        let mut flat_members = Vec::new();
        // Each operand, and whether it is replaced with its own members.
        let mut stack = self.list_operands_reversed().to_vec();
        while let Some((operand, is_absorbed)) = stack.pop() {
            match (operand.node.shape.get(), &operand.node.combination) {
                (Some(shape), _) if is_absorbed => flat_members.extend_from_slice(shape.members()),
                (_, Some(inner)) if is_absorbed => stack.extend(inner.list_operands_reversed()),
                _ => flat_members.push(operand.clone()),
            }
        }
        match operator {
            Operator::Union => RegionKind::Union(flat_members),
            Operator::Intersection => RegionKind::Intersection(flat_members),
            Operator::Difference => RegionKind::Difference(flat_members),
        }
    }

    fn list_operands_reversed(&self) -> [(&Region, bool); 2] {
        [
            (&self.right, self.operator.absorbs_right_operand(&self.right)),
            (&self.left, self.left.get_operator() == Some(self.operator)),
        ]
    }
}

/// Iterative, because a chain can be deeper than the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut stack = Vec::from_iter(self.combination.take());
        while let Some(Combination { left, right, .. }) = stack.pop() {
            let unshared =
                [left, right].into_iter().filter_map(|operand| Arc::into_inner(operand.node));
            stack.extend(unshared.filter_map(|mut node| node.combination.take()));
        }
    }
}

impl BitOr for Region {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        self.combine(Operator::Union, other)
    }
}

impl BitAnd for Region {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        self.combine(Operator::Intersection, other)
    }
}

impl Sub for Region {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.combine(Operator::Difference, other)
    }
}

impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        self.kind().ok() == other.kind().ok()
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Region").field(&self.kind().ok()).finish()
    }
}
