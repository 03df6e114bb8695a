//! The results of every search.
#![cfg_attr(not(feature = "archive"), allow(dead_code))]

use std::ffi::c_char;
use std::ptr::null;

use crate::object::Arena;

/// How two models are related, as verified on their surfaces.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum shapedb_relation {
    /// No relation was verified.
    SHAPEDB_RELATION_NONE = 0,
    /// The files hold the same bytes.
    SHAPEDB_RELATION_IDENTICAL = 1,
    /// Moved, rotated, meshed again or saved in another format.
    SHAPEDB_RELATION_SAME_SHAPE = 2,
    /// The same shape at another size.
    SHAPEDB_RELATION_SCALED = 3,
    /// The mirror image, at any size.
    SHAPEDB_RELATION_MIRRORED = 4,
    /// A revision: most of the surface is the same, or all of it is close.
    SHAPEDB_RELATION_NEAR_COPY = 5,
    /// The two share much of their surface, or one contains the other. Only a comparison reports it.
    SHAPEDB_RELATION_OVERLAPPING = 6,
}

/// Why a part or scene search placed nothing.
#[repr(C)]
pub enum shapedb_unplaced_reason {
    /// It placed a hit, or was another kind of search.
    SHAPEDB_UNPLACED_NONE = 0,
    /// No model's surface agrees with the query.
    SHAPEDB_UNPLACED_ABSENT = 1,
    /// The query has too little shape to identify a model, like a patch of a plane.
    SHAPEDB_UNPLACED_TOO_PLAIN = 2,
}

/// A query's feature and a model's feature that have the same code. This struct never grows.
#[repr(C)]
pub struct shapedb_feature_match {
    /// The index of the query's feature.
    pub query_index: u32,
    /// The index of the model's feature.
    pub feature_index: u32,
    /// The number of features in the database that have this code.
    pub collection_frequency: u32,
}

/// One occurrence of a part in a model, or of a model in a scene.
#[repr(C)]
pub struct shapedb_instance {
    /// From the query's coordinates to the model's: transform[row][column], for column vectors.
    pub transform: [[f64; 4]; 4],
    /// What the transform multiplies lengths by, in declared units if both sides have one.
    pub scale: f64,
    /// The fraction of the compared surface that matches, from 0 to 1.
    pub coverage: f64,
    /// The largest distance between the matching surfaces, in the model's coordinates.
    pub max_deviation: f64,
    /// The center of a ball around the matching surface, in the model's coordinates.
    pub center: [f64; 3],
    /// That ball's radius.
    pub radius: f64,
    /// The component of an assembly that contains it, or NULL.
    pub component: *const c_char,
    /// Whether the transform mirrors the query.
    pub is_mirrored: bool,
}

/// A result of any search. A field that the search does not produce is NULL, 0 or, for a double,
/// NaN.
#[repr(C)]
pub struct shapedb_hit {
    /// The model's key.
    pub key: *const c_char,
    /// From 0 to 1, except in a feature search, where it has no upper limit.
    pub score: f64,
    /// Region search: the region's name.
    pub region_name: *const c_char,
    /// Ball, part and scene search: the center of the matching ball, in the model's coordinates.
    pub center: [f64; 3],
    /// That ball's radius.
    pub radius: f64,
    /// The number of `matches`.
    pub match_count: usize,
    /// Feature search: the pairs of features with equal codes.
    pub matches: *const shapedb_feature_match,
    /// Archive: the model's size over the query's.
    pub size_ratio: f64,
    /// Archive: for a verified copy, its largest distance from the aligned query.
    pub max_deviation: f64,
    /// Archive: whether the model is a verified copy.
    pub relation: shapedb_relation,
    /// Archive: whether the model's file no longer exists.
    pub is_missing: bool,
    /// Component search: the path of names of the component.
    pub component: *const c_char,
    /// Component search: how many of the component the assembly has.
    pub component_count: usize,
    /// The number of `instances`; 0 if the hit is only similar, and not placed.
    pub instance_count: usize,
    /// Part and scene search: each distinct occurrence, best first.
    pub instances: *const *const shapedb_instance,
}

/// The hits of one query, best first.
#[repr(C)]
pub struct shapedb_hits {
    /// The number of `items`.
    pub count: usize,
    /// The hits.
    pub items: *const *const shapedb_hit,
    /// Part and scene search: why no hit is placed.
    pub unplaced_reason: shapedb_unplaced_reason,
}

/// The hits of each of several queries.
#[repr(C)]
pub struct shapedb_hit_lists {
    /// The number of `items`.
    pub count: usize,
    /// One list for each query, in the queries' order.
    pub items: *const *const shapedb_hits,
}

impl shapedb_hit {
    pub(crate) fn new(arena: &mut Arena, key: impl Into<String>, score: f64) -> Self {
        Self {
            key: arena.store_text(key),
            score,
            region_name: null(),
            center: [f64::NAN; 3],
            radius: f64::NAN,
            match_count: 0,
            matches: null(),
            size_ratio: f64::NAN,
            max_deviation: f64::NAN,
            relation: shapedb_relation::SHAPEDB_RELATION_NONE,
            is_missing: false,
            component: null(),
            component_count: 0,
            instance_count: 0,
            instances: null(),
        }
    }
}

impl shapedb_hits {
    pub(crate) fn new<T>(
        arena: &mut Arena,
        hits: Vec<T>,
        convert_hit: impl FnMut(&mut Arena, T) -> shapedb_hit,
    ) -> Self {
        Self {
            count: hits.len(),
            items: arena.store_list(hits, convert_hit),
            unplaced_reason: shapedb_unplaced_reason::SHAPEDB_UNPLACED_NONE,
        }
    }
}
