//! Building and inspecting regions.

use shapedb::{Region, RegionKind};

use crate::arguments::{parse_enum, read_array, read_objects, read_vector, require};
use crate::object::{return_handle, return_struct};
use crate::status::shapedb_status::SHAPEDB_INTERNAL_ERROR;
use crate::status::{Failure, Result, shapedb_status};
use shapedb_region_kind::*;

/// A part of a model, nested at most 48 deep. It contains the features whose position lies in it,
/// boundary included. A point or direction is three numbers: x, y and z.
pub struct shapedb_region(pub(crate) Region);

/// What a region is made of.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum shapedb_region_kind {
    /// The points within `radius` of `center`.
    SHAPEDB_REGION_BALL = 0,
    /// The points whose offset from `center`, measured along `axes`, is from `low` to `high`.
    SHAPEDB_REGION_BOX = 1,
    /// The points p with dot(`normal`, p) <= `offset`.
    SHAPEDB_REGION_HALF_SPACE = 2,
    /// Features by index.
    SHAPEDB_REGION_FEATURES = 3,
    /// The features that any member contains.
    SHAPEDB_REGION_UNION = 4,
    /// The features that every member contains.
    SHAPEDB_REGION_INTERSECTION = 5,
    /// The features that the first member contains and no other does.
    SHAPEDB_REGION_DIFFERENCE = 6,
    /// The features whose entire ball lies in the only member.
    SHAPEDB_REGION_WHOLE_SUPPORT = 7,
}

/// The parameters of a region, as shapedb_region_kind defines them. Those of other kinds are zero.
#[repr(C)]
#[allow(missing_docs)]
pub struct shapedb_region_info {
    pub kind: shapedb_region_kind,
    pub center: [f64; 3],
    pub radius: f64,
    pub axes: [[f64; 3]; 3],
    pub low: [f64; 3],
    pub high: [f64; 3],
    pub normal: [f64; 3],
    pub offset: f64,
    pub feature_count: usize,
    pub feature_indices: *const u32,
    pub member_count: usize,
    pub members: *const *const shapedb_region,
}

pub(crate) unsafe fn read_regions(
    name: &str,
    regions: *const *const shapedb_region,
    count: usize,
) -> Result<Vec<Region>> {
    read_objects(name, regions, count, |region| region.0.clone())
}

/// Creates a ball.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_region_create_ball(
    center: *const f64,
    radius: f64,
    region: *mut *mut shapedb_region,
) -> shapedb_status {
    return_handle(region, || {
        Ok(shapedb_region(Region::ball(read_vector("center", center)?, radius)?))
    })
}

/// Creates the axis-aligned box between the corners `low` and `high`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_region_create_box(
    low: *const f64,
    high: *const f64,
    region: *mut *mut shapedb_region,
) -> shapedb_status {
    return_handle(region, || {
        Ok(shapedb_region(Region::aligned_box(
            read_vector("low", low)?,
            read_vector("high", high)?,
        )?))
    })
}

/// Creates the box that extends three `half_sides` from `center`, along three orthonormal `axes`,
/// which are 9 numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_region_create_oriented_box(
    center: *const f64,
    axes: *const f64,
    half_sides: *const f64,
    region: *mut *mut shapedb_region,
) -> shapedb_status {
    return_handle(region, || {
        let center = read_vector("center", center)?;
        let axes = read_array("axes", axes.cast(), 1)?[0];
        let half_sides = read_vector("half_sides", half_sides)?;
        Ok(shapedb_region(Region::oriented_box(center, axes, half_sides)?))
    })
}

/// Creates the region of the points p with dot(`normal`, p) <= `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_region_create_half_space(
    normal: *const f64,
    offset: f64,
    region: *mut *mut shapedb_region,
) -> shapedb_status {
    return_handle(region, || {
        Ok(shapedb_region(Region::half_space(read_vector("normal", normal)?, offset)?))
    })
}

/// Creates a region of features by their index. It needs no anchors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_region_create_features(
    indices: *const u32,
    index_count: usize,
    region: *mut *mut shapedb_region,
) -> shapedb_status {
    return_handle(region, || {
        let indices = read_array("indices", indices, index_count)?;
        Ok(shapedb_region(Region::features(indices.iter().copied())))
    })
}

/// Combines `members`. `kind` is SHAPEDB_REGION_UNION, _INTERSECTION, _DIFFERENCE or
/// _WHOLE_SUPPORT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_region_combine(
    kind: u32,
    members: *const *const shapedb_region,
    member_count: usize,
    region: *mut *mut shapedb_region,
) -> shapedb_status {
    let kinds = [
        SHAPEDB_REGION_UNION,
        SHAPEDB_REGION_INTERSECTION,
        SHAPEDB_REGION_DIFFERENCE,
        SHAPEDB_REGION_WHOLE_SUPPORT,
    ];
    return_handle(region, || {
        let kind = parse_enum("kind", kind, &kinds.map(|kind| (kind as u32, kind)))?;
        let members = read_regions("members", members, member_count)?.into_iter();
        let combined = match kind {
            SHAPEDB_REGION_UNION => members.reduce(|left, right| left | right),
            SHAPEDB_REGION_INTERSECTION => members.reduce(|left, right| left & right),
            SHAPEDB_REGION_DIFFERENCE => members.reduce(|left, right| left - right),
            _ => members.map(Region::whole_support).next().filter(|_| member_count == 1),
        };
        let cause = format_args!("a region of this kind cannot have {member_count} members");
        let combined = combined.ok_or_else(|| Failure::invalid("member_count", cause))?;
        combined.kind()?;
        Ok(shapedb_region(combined))
    })
}

/// Returns the parameters of `region`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_region_get_info(
    region: Option<&shapedb_region>,
    info: *mut *mut shapedb_region_info,
) -> shapedb_status {
    return_struct(info, |arena| {
        let zero: shapedb_region_info = std::mem::zeroed();
        let mut store_members = |kind, members: &[Region]| shapedb_region_info {
            kind,
            member_count: members.len(),
            members: arena.store_list(members, |_, member| shapedb_region(member.clone())),
            ..zero
        };
        Ok(match *require("region", region)?.0.kind()? {
            RegionKind::Ball { center, radius } => {
                shapedb_region_info { kind: SHAPEDB_REGION_BALL, center, radius, ..zero }
            }
            RegionKind::Box { origin: center, axes, low, high } => {
                shapedb_region_info { kind: SHAPEDB_REGION_BOX, center, axes, low, high, ..zero }
            }
            RegionKind::HalfSpace { normal, offset } => {
                shapedb_region_info { kind: SHAPEDB_REGION_HALF_SPACE, normal, offset, ..zero }
            }
            RegionKind::Union(ref members) => store_members(SHAPEDB_REGION_UNION, members),
            RegionKind::Intersection(ref members) => {
                store_members(SHAPEDB_REGION_INTERSECTION, members)
            }
            RegionKind::Difference(ref members) => {
                store_members(SHAPEDB_REGION_DIFFERENCE, members)
            }
            RegionKind::WholeSupport(ref member) => {
                store_members(SHAPEDB_REGION_WHOLE_SUPPORT, std::slice::from_ref(member))
            }
            RegionKind::Features(ref indices) => shapedb_region_info {
                kind: SHAPEDB_REGION_FEATURES,
                feature_count: indices.len() as usize,
                feature_indices: arena.store_array(indices.iter().collect()),
                ..zero
            },
            _ => return Err(Failure::new(SHAPEDB_INTERNAL_ERROR, "the region's kind is unknown")),
        })
    })
}
