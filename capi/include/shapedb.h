// shapedb: an embedded on-disk database for 3D shape retrieval. License: MIT OR Apache-2.0.
// Generated from capi/src by `make -C capi header`; do not edit. The guide is docs/c.md.
//
// Errors     A function that can fail returns a shapedb_status. shapedb_get_error_message
//            describes the failure.
// Ownership  An object that is returned through a `T **` parameter, where T is not const, belongs
//            to the caller, who releases it with shapedb_free. The parameter is set to NULL on
//            failure. The pointers inside an object are valid until it is freed, and are not
//            freed separately. Objects can be freed in any order. Inputs are copied.
// Arguments  Text, including paths, is UTF-8 and ends with NUL. A pointer must not be NULL unless
//            it is `options`, is documented as optional, or is an array of 0 elements. An array
//            has at most 2^28 elements, or 2^40 if they are bytes.
// Growth     Zero a struct that has a `struct_size`, and set that field to its sizeof. Zero is the
//            default of every other field. Later releases append fields to these structs and to
//            result structs, and add enumerators.
// Threads    Any object can be used by several threads at once, but must not be freed while in
//            use. Callbacks must not throw or call longjmp.
// Linking    A storage-only build lacks the shapedb_archive_ and shapedb_mesh_ functions.

#ifndef SHAPEDB_H
#define SHAPEDB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The version of this header, as major * 1000000 + minor * 1000 + patch.
#define SHAPEDB_VERSION_NUMBER 1000

// The result of a call.
typedef enum shapedb_status {
  // Success.
  SHAPEDB_OK = 0,
  // An argument is NULL, malformed or over a limit. Nothing was changed.
  SHAPEDB_INVALID_ARGUMENT = 1,
  // No model, region, blob or channel has the given name.
  SHAPEDB_NOT_FOUND = 2,
  // An I/O operation failed. See shapedb_get_os_error.
  SHAPEDB_IO_ERROR = 3,
  // An input file cannot be used.
  SHAPEDB_INVALID_FILE = 4,
  // There is no database at the path.
  SHAPEDB_NO_DATABASE = 5,
  // The directory of a new database is not empty.
  SHAPEDB_DIRECTORY_NOT_EMPTY = 6,
  // The database was written by a later release.
  SHAPEDB_NEWER_FORMAT = 7,
  // A file of the database fails its checks.
  SHAPEDB_CORRUPTED = 8,
  // Another writer held the lock until the timeout.
  SHAPEDB_BUSY = 9,
  // The database was moved, deleted or replaced during a write, which was not committed.
  SHAPEDB_REPLACED = 10,
  // A forked child process tried to write through a handle of its parent.
  SHAPEDB_FORKED = 11,
  // Codes or a histogram come from another codebook than the channel's.
  SHAPEDB_CODEBOOK_MISMATCH = 12,
  // The GPU is unavailable or has failed.
  SHAPEDB_DEVICE_ERROR = 13,
  // An earlier write of this transaction failed. Free it and begin another.
  SHAPEDB_POISONED = 14,
  // The progress callback cancelled the call. Earlier commits are kept.
  SHAPEDB_INTERRUPTED = 15,
  // The call is not allowed in this state, as on a transaction after its commit.
  SHAPEDB_MISUSE = 16,
  // A result has text with a NUL character, which was stored through another language.
  SHAPEDB_UNREPRESENTABLE = 17,
  // A bug in shapedb.
  SHAPEDB_INTERNAL_ERROR = 18,
} shapedb_status;

// What a region is made of.
typedef enum shapedb_region_kind {
  // The points within `radius` of `center`.
  SHAPEDB_REGION_BALL = 0,
  // The points whose offset from `center`, measured along `axes`, is from `low` to `high`.
  SHAPEDB_REGION_BOX = 1,
  // The points p with dot(`normal`, p) <= `offset`.
  SHAPEDB_REGION_HALF_SPACE = 2,
  // Features by index.
  SHAPEDB_REGION_FEATURES = 3,
  // The features that any member contains.
  SHAPEDB_REGION_UNION = 4,
  // The features that every member contains.
  SHAPEDB_REGION_INTERSECTION = 5,
  // The features that the first member contains and no other does.
  SHAPEDB_REGION_DIFFERENCE = 6,
  // The features whose entire ball lies in the only member.
  SHAPEDB_REGION_WHOLE_SUPPORT = 7,
} shapedb_region_kind;

// How two models are related, as verified on their surfaces.
typedef enum shapedb_relation {
  // No relation was verified.
  SHAPEDB_RELATION_NONE = 0,
  // The files hold the same bytes.
  SHAPEDB_RELATION_IDENTICAL = 1,
  // Moved, rotated, meshed again or saved in another format.
  SHAPEDB_RELATION_SAME_SHAPE = 2,
  // The same shape at another size.
  SHAPEDB_RELATION_SCALED = 3,
  // The mirror image, at any size.
  SHAPEDB_RELATION_MIRRORED = 4,
  // A revision: most of the surface is the same, or all of it is close.
  SHAPEDB_RELATION_NEAR_COPY = 5,
  // The two share much of their surface, or one contains the other. Only a comparison reports it.
  SHAPEDB_RELATION_OVERLAPPING = 6,
} shapedb_relation;

// Why a part or scene search placed nothing.
typedef enum shapedb_unplaced_reason {
  // It placed a hit, or was another kind of search.
  SHAPEDB_UNPLACED_NONE = 0,
  // No model's surface agrees with the query.
  SHAPEDB_UNPLACED_ABSENT = 1,
  // The query has too little shape to identify a model, like a patch of a plane.
  SHAPEDB_UNPLACED_TOO_PLAIN = 2,
} shapedb_unplaced_reason;

// The bits of shapedb_archive_options.flags.
typedef enum shapedb_archive_flag {
  // Trains and encodes on a GPU. The library must be built with the feature `gpu`.
  SHAPEDB_ARCHIVE_GPU = 1,
} shapedb_archive_flag;

// The bits of shapedb_channel.flags.
typedef enum shapedb_channel_flag {
  // Enables shapedb_snapshot_search_features, for about 5 bytes a feature.
  SHAPEDB_CHANNEL_FEATURE_POSTINGS = 1,
} shapedb_channel_flag;

// How a filter compares an attribute with a value.
typedef enum shapedb_filter_comparison {
  SHAPEDB_EQUAL = 0,
  SHAPEDB_NOT_EQUAL = 1,
  SHAPEDB_LESS = 2,
  SHAPEDB_LESS_OR_EQUAL = 3,
  SHAPEDB_GREATER = 4,
  SHAPEDB_GREATER_OR_EQUAL = 5,
  // The attribute's text contains the value, in upper or lower case.
  SHAPEDB_CONTAINS = 6,
} shapedb_filter_comparison;

// The bits of shapedb_index_options.flags.
typedef enum shapedb_index_flag {
  // Removes the models of deleted files below the given directories.
  SHAPEDB_INDEX_PRUNE = 1,
  // A new archive stores no meshes, so it cannot retrain, verify copies or place parts.
  SHAPEDB_INDEX_NO_MESHES = 2,
} shapedb_index_flag;

// The severity of a log message.
typedef enum shapedb_log_level {
  SHAPEDB_LOG_ERROR = 1,
  SHAPEDB_LOG_WARNING = 2,
  SHAPEDB_LOG_INFO = 3,
  SHAPEDB_LOG_DEBUG = 4,
} shapedb_log_level;

// How two histograms are compared. Scores are from 0 to 1.
typedef enum shapedb_metric {
  // The cosine of the weighted square roots of the counts.
  SHAPEDB_METRIC_COSINE = 0,
  // The overlap of the counts, scaled to sum to 1. It ignores bit weights.
  SHAPEDB_METRIC_INTERSECTION = 1,
} shapedb_metric;

// Which features enter a model's whole histogram. Features without a radius always do.
typedef enum shapedb_pooling {
  // All of them.
  SHAPEDB_POOLING_ALL = 0,
  // Those whose radius is at least `pooling_threshold`.
  SHAPEDB_POOLING_MIN_RADIUS = 1,
  // Those whose radius is at least `pooling_threshold` times the model's largest.
  SHAPEDB_POOLING_MIN_RADIUS_RATIO = 2,
} shapedb_pooling;

// The bits of shapedb_search_options.flags. A search refuses a flag that does not apply to it.
typedef enum shapedb_search_flag {
  // Whole-model search: reorders the hits by diffusion over their nearest neighbors.
  SHAPEDB_SEARCH_RERANK = 1,
  // Feature search: uses only the rarest codes, in a time that hardly grows with the database.
  SHAPEDB_SEARCH_RARE_CODES = 2,
  // Part and scene search: the query has the same size as the model.
  SHAPEDB_SEARCH_SAME_SCALE = 4,
  // Faster in a large database. A few hits may be missed, but every returned score is exact.
  SHAPEDB_SEARCH_APPROXIMATE = 8,
} shapedb_search_flag;

// What shapedb_archive_search finds.
typedef enum shapedb_search_kind {
  // Similar whole models. Verified copies of the query rank first.
  SHAPEDB_FIND_MODELS = 0,
  // The models that contain the query, with its poses; then models with a similar region.
  SHAPEDB_FIND_PART = 1,
  // The models that appear in the query, which is a scan of several objects.
  SHAPEDB_FIND_SCENE = 2,
  // Similar components of assemblies.
  SHAPEDB_FIND_COMPONENTS = 3,
  // Similar named regions.
  SHAPEDB_FIND_REGIONS = 4,
  // The most similar ball of each model.
  SHAPEDB_FIND_BALLS = 5,
} shapedb_search_kind;

// A database of meshes and model files. It computes their features, and trains its own codebooks.
typedef struct shapedb_archive shapedb_archive;

// A directory of models. One writer and any number of readers can use it at once, in any threads
// and processes.
typedef struct shapedb_database shapedb_database;

// A condition on a model's attributes, nested at most 64 deep. The name `key` is the model's key.
// A comparison with an attribute that a model lacks is false.
typedef struct shapedb_filter shapedb_filter;

// How often each bit is set in some features: the description of a model or region, and a query.
typedef struct shapedb_histogram shapedb_histogram;

// A triangle mesh or a point cloud.
typedef struct shapedb_mesh shapedb_mesh;

// A model as one snapshot holds it.
typedef struct shapedb_model shapedb_model;

// A part of a model, nested at most 48 deep. It contains the features whose position lies in it,
// boundary included. A point or direction is three numbers: x, y and z.
typedef struct shapedb_region shapedb_region;

// A view of a database that no later commit changes. It holds no lock.
typedef struct shapedb_snapshot shapedb_snapshot;

// The one writer's changes, which nobody sees before the commit. They spill to disk, so they can
// be larger than memory. A call that refuses its arguments leaves the transaction usable. Calls
// from several threads run one at a time.
typedef struct shapedb_transaction shapedb_transaction;

// Receives a message and its shapedb_log_level, on any thread and possibly on several at once. It
// must not call shapedb.
typedef void (*shapedb_log_callback)(void *user_data, uint32_t level, const char *message);

// A named text or number. This struct never grows.
typedef struct shapedb_attribute {
  // 1 to 1024 bytes.
  const char *name;
  // NULL if the value is `number`.
  const char *text;
  // Must be finite.
  double number;
} shapedb_attribute;

// The features of one model in one channel. Each has a code, which is a set of bit positions, and
// optionally an anchor, which is where it lies on the model.
typedef struct shapedb_features {
  // sizeof(shapedb_features).
  size_t struct_size;
  // NULL for the database's first channel.
  const char *channel;
  // At most 2^24.
  size_t feature_count;
  // The bit positions of all codes, one code after another. A code must not repeat a bit.
  const uint32_t *bits;
  // The number of elements of `bits`.
  size_t bits_length;
  // `feature_count` + 1 ascending indices into `bits`, from 0 to `bits_length`: code i is from
  // offsets[i] up to offsets[i + 1]. NULL if all codes have the same length.
  const uint32_t *offsets;
  // Optional: x, y and z of each feature. Geometric regions and the fields below need them.
  const double *positions;
  // Optional: the radius of the ball that each feature describes.
  const double *radii;
  // Optional: a unit normal, 3 numbers, for each feature.
  const float *normals;
  // Optional: three orthonormal axes, 9 numbers, for each feature.
  const float *frames;
} shapedb_features;

// One bit of a histogram. This struct never grows.
typedef struct shapedb_bin {
  // The bit position.
  uint32_t bit;
  // The number of features that have it.
  uint32_t count;
} shapedb_bin;

// The parameters of a region, as shapedb_region_kind defines them. Those of other kinds are zero.
typedef struct shapedb_region_info {
  enum shapedb_region_kind kind;
  double center[3];
  double radius;
  double axes[3][3];
  double low[3];
  double high[3];
  double normal[3];
  double offset;
  size_t feature_count;
  const uint32_t *feature_indices;
  size_t member_count;
  const struct shapedb_region *const *members;
} shapedb_region_info;

// One kind of code that models may have. Only `bit_count` is required.
typedef struct shapedb_channel {
  // sizeof(shapedb_channel).
  size_t struct_size;
  // NULL for "default".
  const char *name;
  // The number of bit positions: 1 to 2^20.
  uint32_t bit_count;
  // A shapedb_metric.
  uint32_t metric;
  // A shapedb_pooling.
  uint32_t pooling;
  // How many of a model's first features can enter its whole histogram; 0 for all.
  uint32_t pooled_feature_limit;
  // See shapedb_pooling.
  double pooling_threshold;
  // The channel's weight in a fused score, 1e-6 to 1e6; 0 for 1.
  double weight;
  // `bit_count` weights, each 0 or 1e-6 to 1e6; NULL for all 1.
  const double *bit_weights;
  // Optional: the application's description of how it computes features.
  const char *recipe;
  // Optional: the application's codebook. Histograms of another codebook are refused.
  const void *codebook;
  // The size of `codebook` in bytes.
  size_t codebook_size;
  // A combination of shapedb_channel_flag.
  uint64_t flags;
} shapedb_channel;

// The settings for opening a database.
typedef struct shapedb_open_options {
  // sizeof(shapedb_open_options).
  size_t struct_size;
  // How long to wait for another writer before SHAPEDB_BUSY; 0 for 5000.
  uint64_t lock_timeout_ms;
} shapedb_open_options;

// A list of texts. This struct never grows.
typedef struct shapedb_texts {
  // The number of `items`.
  size_t count;
  // The texts.
  const char *const *items;
} shapedb_texts;

// What shapedb_database_repair did.
typedef struct shapedb_repair_report {
  // The number of models that the database has now.
  size_t saved_count;
  // The corruption that was found. If there was none, nothing was changed.
  struct shapedb_texts faults;
  // The keys of the models that could not be saved.
  struct shapedb_texts lost_keys;
  // What else was lost, and what cannot be known.
  struct shapedb_texts notes;
  // The directory that keeps the corrupted files, or NULL.
  const char *originals_directory;
} shapedb_repair_report;

// What a snapshot holds.
typedef struct shapedb_snapshot_info {
  // The number of models.
  size_t model_count;
  // The number of commits that led to this version.
  uint64_t generation;
  // The number of `channels`.
  size_t channel_count;
  // The first is used wherever none is named.
  const struct shapedb_channel *const *channels;
  // The number of `properties`.
  size_t property_count;
  // What the application has stored about the database as a whole, in order of name.
  const struct shapedb_attribute *properties;
} shapedb_snapshot_info;

// A region that is stored with its model.
typedef struct shapedb_named_region {
  // Unique within the model.
  const char *name;
  // The channel whose features it sums.
  const char *channel;
  // Its geometry.
  const struct shapedb_region *region;
  // The model was replaced and the region no longer applies, so it has no histogram.
  bool is_stale;
} shapedb_named_region;

// What a model has.
typedef struct shapedb_model_info {
  // The model's key.
  const char *key;
  // The number of `attributes`.
  size_t attribute_count;
  // In order of name.
  const struct shapedb_attribute *attributes;
  // The channels in which it has features.
  struct shapedb_texts channel_names;
  // The names of its blobs.
  struct shapedb_texts blob_names;
  // The number of `regions`.
  size_t region_count;
  // In order of name.
  const struct shapedb_named_region *const *regions;
} shapedb_model_info;

// Bytes that are mapped from the database.
typedef struct shapedb_blob {
  // Aligned to 64 bytes; NULL if `size` is 0.
  const void *data;
  // The number of bytes.
  size_t size;
} shapedb_blob;

// A list of histograms.
typedef struct shapedb_histograms {
  // The number of `items`.
  size_t count;
  // The histograms.
  const struct shapedb_histogram *const *items;
} shapedb_histograms;

// The settings of any search.
typedef struct shapedb_search_options {
  // sizeof(shapedb_search_options).
  size_t struct_size;
  // Optional: only models that match are ranked.
  const struct shapedb_filter *filter;
  // Hits that score less are left out.
  double min_score;
  // A combination of shapedb_search_flag.
  uint64_t flags;
} shapedb_search_options;

// A query's feature and a model's feature that have the same code. This struct never grows.
typedef struct shapedb_feature_match {
  // The index of the query's feature.
  uint32_t query_index;
  // The index of the model's feature.
  uint32_t feature_index;
  // The number of features in the database that have this code.
  uint32_t collection_frequency;
} shapedb_feature_match;

// One occurrence of a part in a model, or of a model in a scene.
typedef struct shapedb_instance {
  // From the query's coordinates to the model's: transform[row][column], for column vectors.
  double transform[4][4];
  // What the transform multiplies lengths by, in declared units if both sides have one.
  double scale;
  // The fraction of the compared surface that matches, from 0 to 1.
  double coverage;
  // The largest distance between the matching surfaces, in the model's coordinates.
  double max_deviation;
  // The center of a ball around the matching surface, in the model's coordinates.
  double center[3];
  // That ball's radius.
  double radius;
  // The component of an assembly that contains it, or NULL.
  const char *component;
  // Whether the transform mirrors the query.
  bool is_mirrored;
} shapedb_instance;

// A result of any search. A field that the search does not produce is NULL, 0 or, for a double,
// NaN.
typedef struct shapedb_hit {
  // The model's key.
  const char *key;
  // From 0 to 1, except in a feature search, where it has no upper limit.
  double score;
  // Region search: the region's name.
  const char *region_name;
  // Ball, part and scene search: the center of the matching ball, in the model's coordinates.
  double center[3];
  // That ball's radius.
  double radius;
  // The number of `matches`.
  size_t match_count;
  // Feature search: the pairs of features with equal codes.
  const struct shapedb_feature_match *matches;
  // Archive: the model's size over the query's.
  double size_ratio;
  // Archive: for a verified copy, its largest distance from the aligned query.
  double max_deviation;
  // Archive: whether the model is a verified copy.
  enum shapedb_relation relation;
  // Archive: whether the model's file no longer exists.
  bool is_missing;
  // Component search: the path of names of the component.
  const char *component;
  // Component search: how many of the component the assembly has.
  size_t component_count;
  // The number of `instances`; 0 if the hit is only similar, and not placed.
  size_t instance_count;
  // Part and scene search: each distinct occurrence, best first.
  const struct shapedb_instance *const *instances;
} shapedb_hit;

// The hits of one query, best first.
typedef struct shapedb_hits {
  // The number of `items`.
  size_t count;
  // The hits.
  const struct shapedb_hit *const *items;
  // Part and scene search: why no hit is placed.
  enum shapedb_unplaced_reason unplaced_reason;
} shapedb_hits;

// The hits of each of several queries.
typedef struct shapedb_hit_lists {
  // The number of `items`.
  size_t count;
  // One list for each query, in the queries' order.
  const struct shapedb_hits *const *items;
} shapedb_hit_lists;

// Receives the progress of a long call: the name of its stage, such as "training", and the stage's
// completed and total steps. The total is 0 if unknown. It runs on any thread, one call at a time,
// and must not use the archive. Returning other than 0 cancels the call with SHAPEDB_INTERRUPTED.
typedef int (*shapedb_progress_callback)(void *user_data,
                                         const char *stage,
                                         size_t done_count,
                                         size_t total_count);

// The settings for opening an archive.
typedef struct shapedb_archive_options {
  // sizeof(shapedb_archive_options).
  size_t struct_size;
  // Optional. It must stay valid until the archive is freed.
  shapedb_progress_callback progress_callback;
  // Passed to `progress_callback`.
  void *user_data;
  // How long to wait for another writer before SHAPEDB_BUSY; 0 for 5000.
  uint64_t lock_timeout_ms;
  // A combination of shapedb_archive_flag.
  uint64_t flags;
} shapedb_archive_options;

// The settings of indexing.
typedef struct shapedb_index_options {
  // sizeof(shapedb_index_options).
  size_t struct_size;
  // Optional: the descriptors of a new archive, "general" (the default), "accurate" or "nonrigid".
  const char *preset;
  // Optional: a new archive copies this one's codebooks and does not train, so the two can merge.
  const struct shapedb_snapshot *codebook_source;
  // Glob patterns of files and directories to skip.
  const char *const *exclude_patterns;
  // The number of `exclude_patterns`.
  size_t exclude_count;
  // A combination of shapedb_index_flag.
  uint64_t flags;
} shapedb_index_options;

// An input that was not fully processed. This struct never grows.
typedef struct shapedb_failure {
  // The input's key; for a file, its path.
  const char *key;
  // The error message.
  const char *cause;
} shapedb_failure;

// A list of failures. This struct never grows.
typedef struct shapedb_failures {
  // The number of `items`.
  size_t count;
  // The failures.
  const struct shapedb_failure *items;
} shapedb_failures;

// What indexing did.
typedef struct shapedb_index_report {
  // New models.
  size_t added_count;
  // Models whose content had changed.
  size_t updated_count;
  // Models whose content had not changed.
  size_t unchanged_count;
  // Models whose files were moved or renamed.
  size_t moved_count;
  // Models that were pruned.
  size_t removed_count;
  // Directory entries that are no model files, or are excluded.
  size_t skipped_count;
  // Inputs that cannot be used. They do not fail the call.
  struct shapedb_failures failed;
  // Models that lack a channel, or assemblies that lack a part.
  struct shapedb_failures partial;
  // Empty or unreadable directories, and dangling links. Their models are not pruned.
  struct shapedb_failures offline;
  // Models without a file that stay because of their attributes or regions.
  struct shapedb_failures kept;
  // The archive had outgrown its codebooks and has new ones, so every score has shifted.
  bool is_retrained;
} shapedb_index_report;

// The vertices and triangles of a mesh.
typedef struct shapedb_geometry {
  // The number of vertices.
  size_t vertex_count;
  // x, y and z of each vertex.
  const double *vertices;
  // The number of triangles; 0 for a point cloud.
  size_t triangle_count;
  // Three vertex indices, counted from 0, for each triangle.
  const uint32_t *triangles;
} shapedb_geometry;

// A model to search or compare with. Set exactly one of `mesh`, `path` and `key`.
typedef struct shapedb_query {
  // sizeof(shapedb_query).
  size_t struct_size;
  // A mesh in memory.
  const struct shapedb_mesh *mesh;
  // A model file.
  const char *path;
  // A stored model, by its key or by any path to its file.
  const char *key;
  // Optional: restricts the query to this region, in the model's coordinates.
  const struct shapedb_region *region;
  // Optional, instead of `region`: a named region of the stored model.
  const char *region_name;
} shapedb_query;

// The groups of copies in an archive.
typedef struct shapedb_duplicates {
  // The number of `groups`.
  size_t group_count;
  // Each member has its `relation`, `size_ratio` and `max_deviation` to the group's first.
  const struct shapedb_hits *const *groups;
  // The models that could not be compared.
  struct shapedb_failures failed;
} shapedb_duplicates;

// A distinct part of an assembly.
typedef struct shapedb_component {
  // The path of names of its first instance.
  const char *name;
  // The number of its instances.
  size_t instance_count;
  // Its diameter, in the assembly's coordinates.
  double size;
  // The surface area of one instance.
  double area;
  // The keys of the other models that are this part.
  struct shapedb_texts matching_keys;
} shapedb_component;

// The bill of materials of an assembly.
typedef struct shapedb_components {
  // The number of `items`; 0 if the model is a single part.
  size_t count;
  // The most frequent first.
  const struct shapedb_component *const *items;
  // The name of each referenced part that could not be read, and the cause.
  struct shapedb_texts missing_parts;
} shapedb_components;

// A surface for drawing, subdivided where it differs from the other model.
typedef struct shapedb_deviation_map {
  // In B's coordinates.
  const struct shapedb_geometry *geometry;
  // For each triangle, or each point of a cloud: 0 where the surface is shared, or else its
  // distance from the other model.
  const float *deviations;
} shapedb_deviation_map;

// How model B differs from model A. Lengths and areas are in B's coordinates.
typedef struct shapedb_difference {
  // From A's coordinates to B's: transform[row][column], for column vectors.
  double transform[4][4];
  // B's size over A's, in declared units if both have one.
  double scale;
  // The largest distance of a point of either surface from the other.
  double max_deviation;
  // The root mean square of that distance.
  double rms_deviation;
  // The area of B that A lacks.
  double added_area;
  // The area of A that B lacks.
  double removed_area;
  // The fraction of the combined area that is neither added nor removed.
  double shared_fraction;
  // The surface of A. Where it deviates, it was removed.
  const struct shapedb_deviation_map *surface_a;
  // The surface of B. Where it deviates, it was added.
  const struct shapedb_deviation_map *surface_b;
  // Whether the transform mirrors A.
  bool is_mirrored;
} shapedb_difference;

// The result of comparing two models.
typedef struct shapedb_comparison {
  // SHAPEDB_RELATION_NONE if they are unrelated.
  enum shapedb_relation relation;
  // NULL if they are unrelated.
  const struct shapedb_difference *difference;
} shapedb_comparison;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the version of the loaded library, such as "0.1.0". The text is static.
const char *shapedb_get_version(void);

// Returns the SHAPEDB_VERSION_NUMBER of the loaded library.
uint32_t shapedb_get_version_number(void);

// Sets the number of worker threads, at most 4096; 0 is the default of one for each core. Once
// they have started, which any call on a database can cause, it returns SHAPEDB_MISUSE.
enum shapedb_status shapedb_set_thread_count(size_t thread_count);

// Sends the library's diagnostics, up to the shapedb_log_level `max_level`, to `callback` for the
// rest of the process's life. A second call returns SHAPEDB_MISUSE. `user_data` is optional.
enum shapedb_status shapedb_set_log_callback(shapedb_log_callback callback,
                                             void *user_data,
                                             uint32_t max_level);

// Releases any object that shapedb returned. NULL is ignored. Freeing a transaction before its
// commit rolls it back.
void shapedb_free(void *object);

// Returns the message of this thread's last failed call, or "" if there was none. It is valid
// until another call fails on this thread.
const char *shapedb_get_error_message(void);

// Returns the errno, or on Windows the Win32 error code, of this thread's last failed call. It is
// 0 if the failure has none.
int shapedb_get_os_error(void);

// Parses a condition such as "material in (steel, brass) and not mass > 2".
enum shapedb_status shapedb_filter_parse(const char *condition, struct shapedb_filter **filter);

// Compares the attribute `operand->name` with the value of `operand`, by a
// shapedb_filter_comparison. The value is not parsed, so it can be a user's text.
enum shapedb_status shapedb_filter_create_comparison(uint32_t comparison,
                                                     const struct shapedb_attribute *operand,
                                                     struct shapedb_filter **filter);

// Matches the models that have the attribute `name`.
enum shapedb_status shapedb_filter_create_has(const char *name, struct shapedb_filter **filter);

// Matches the models that all of `members` match.
enum shapedb_status shapedb_filter_create_all(const struct shapedb_filter *const *members,
                                              size_t member_count,
                                              struct shapedb_filter **filter);

// Matches the models that any of `members` matches.
enum shapedb_status shapedb_filter_create_any(const struct shapedb_filter *const *members,
                                              size_t member_count,
                                              struct shapedb_filter **filter);

// Matches the models that `operand` does not match.
enum shapedb_status shapedb_filter_create_not(const struct shapedb_filter *operand,
                                              struct shapedb_filter **filter);

// Sums all codes of `features`, for searching their channel.
enum shapedb_status shapedb_histogram_from_features(const struct shapedb_features *features,
                                                    struct shapedb_histogram **histogram);

// Collects `bins` in any order, adding the counts of a repeated bit. `channel` is NULL for the
// database's first.
enum shapedb_status shapedb_histogram_from_bins(const char *channel,
                                                const struct shapedb_bin *bins,
                                                size_t bin_count,
                                                struct shapedb_histogram **histogram);

// Returns the bins whose count is not 0, in ascending order of bits. They belong to `histogram`.
enum shapedb_status shapedb_histogram_get_bins(const struct shapedb_histogram *histogram,
                                               const struct shapedb_bin **bins,
                                               size_t *bin_count);

// Creates a ball.
enum shapedb_status shapedb_region_create_ball(const double *center,
                                               double radius,
                                               struct shapedb_region **region);

// Creates the axis-aligned box between the corners `low` and `high`.
enum shapedb_status shapedb_region_create_box(const double *low,
                                              const double *high,
                                              struct shapedb_region **region);

// Creates the box that extends three `half_sides` from `center`, along three orthonormal `axes`,
// which are 9 numbers.
enum shapedb_status shapedb_region_create_oriented_box(const double *center,
                                                       const double *axes,
                                                       const double *half_sides,
                                                       struct shapedb_region **region);

// Creates the region of the points p with dot(`normal`, p) <= `offset`.
enum shapedb_status shapedb_region_create_half_space(const double *normal,
                                                     double offset,
                                                     struct shapedb_region **region);

// Creates a region of features by their index. It needs no anchors.
enum shapedb_status shapedb_region_create_features(const uint32_t *indices,
                                                   size_t index_count,
                                                   struct shapedb_region **region);

// Combines `members`. `kind` is SHAPEDB_REGION_UNION, _INTERSECTION, _DIFFERENCE or
// _WHOLE_SUPPORT.
enum shapedb_status shapedb_region_combine(uint32_t kind,
                                           const struct shapedb_region *const *members,
                                           size_t member_count,
                                           struct shapedb_region **region);

// Returns the parameters of `region`.
enum shapedb_status shapedb_region_get_info(const struct shapedb_region *region,
                                            struct shapedb_region_info **info);

// Creates a database with 1 to 64 `channels`, in the new or empty directory `path`.
enum shapedb_status shapedb_database_create(const char *path,
                                            const struct shapedb_channel *channels,
                                            size_t channel_count,
                                            const struct shapedb_open_options *options,
                                            struct shapedb_database **database);

// Opens the database in the directory `path`. It writes nothing.
enum shapedb_status shapedb_database_open(const char *path,
                                          const struct shapedb_open_options *options,
                                          struct shapedb_database **database);

// Rewrites the database without what was removed. It needs space for a second copy.
enum shapedb_status shapedb_database_compact(const struct shapedb_database *database);

// Copies the last commit to the new or empty directory `target_path`. Writers continue.
enum shapedb_status shapedb_database_backup(const struct shapedb_database *database,
                                            const char *target_path);

// Checks the database at `path`. `faults` has a message for each corrupted file, and is empty if
// there is none.
enum shapedb_status shapedb_database_verify(const char *path,
                                            const struct shapedb_open_options *options,
                                            struct shapedb_texts **faults);

// Rebuilds the corrupted database at `path` from what can still be read.
enum shapedb_status shapedb_database_repair(const char *path,
                                            const struct shapedb_open_options *options,
                                            struct shapedb_repair_report **report);

// Begins a transaction, waiting up to the lock timeout for another writer.
enum shapedb_status shapedb_transaction_begin(const struct shapedb_database *database,
                                              struct shapedb_transaction **transaction);

// Makes all changes durable and visible. Even if it fails, it ends the transaction and releases
// the writer lock; later calls return SHAPEDB_MISUSE. The handle must still be freed.
enum shapedb_status shapedb_transaction_commit(struct shapedb_transaction *transaction);

// Stores a model under `key`, replacing any that is there. `features` has one element for each
// channel that the model has; only the first can omit its channel's name. A replaced model's
// geometric regions are summed again, and its regions of feature indices become stale.
enum shapedb_status shapedb_transaction_put(struct shapedb_transaction *transaction,
                                            const char *key,
                                            const struct shapedb_features *features,
                                            size_t channel_count,
                                            const struct shapedb_attribute *attributes,
                                            size_t attribute_count);

// Returns whether there is a model under `key`, with the changes so far.
enum shapedb_status shapedb_transaction_contains(const struct shapedb_transaction *transaction,
                                                 const char *key,
                                                 bool *is_present);

// Removes a model with its regions, or returns SHAPEDB_NOT_FOUND.
enum shapedb_status shapedb_transaction_remove(struct shapedb_transaction *transaction,
                                               const char *key);

// Gives a model a `new_key` that is not in use.
enum shapedb_status shapedb_transaction_rename(struct shapedb_transaction *transaction,
                                               const char *key,
                                               const char *new_key);

// Removes the attributes `removed_names` from a model, and then sets `attributes`. Others stay.
enum shapedb_status shapedb_transaction_update_attributes(struct shapedb_transaction *transaction,
                                                          const char *key,
                                                          const struct shapedb_attribute *attributes,
                                                          size_t attribute_count,
                                                          const char *const *removed_names,
                                                          size_t removed_count);

// shapedb_transaction_update_attributes for the properties of the database as a whole.
enum shapedb_status shapedb_transaction_update_properties(struct shapedb_transaction *transaction,
                                                          const struct shapedb_attribute *properties,
                                                          size_t property_count,
                                                          const char *const *removed_names,
                                                          size_t removed_count);

// Stores `size` bytes with the model `key`, replacing any blob called `name`.
enum shapedb_status shapedb_transaction_put_blob(struct shapedb_transaction *transaction,
                                                 const char *key,
                                                 const char *name,
                                                 const void *data,
                                                 size_t size);

// Stores a named region of the model `key`, replacing any called `name`. `channel` is NULL for
// the database's first.
enum shapedb_status shapedb_transaction_put_region(struct shapedb_transaction *transaction,
                                                   const char *key,
                                                   const char *name,
                                                   const char *channel,
                                                   const struct shapedb_region *region);

// Removes a named region of the model `key`.
enum shapedb_status shapedb_transaction_remove_region(struct shapedb_transaction *transaction,
                                                      const char *key,
                                                      const char *name);

// Adds a channel in which no model has codes yet.
enum shapedb_status shapedb_transaction_add_channel(struct shapedb_transaction *transaction,
                                                    const struct shapedb_channel *channel);

// Removes a channel with its codes and its named regions.
enum shapedb_status shapedb_transaction_remove_channel(struct shapedb_transaction *transaction,
                                                       const char *name);

// Copies every model of `shards`, which are snapshots of databases with the same channels. A
// later model replaces an earlier one of its key.
enum shapedb_status shapedb_transaction_merge(struct shapedb_transaction *transaction,
                                              const struct shapedb_snapshot *const *shards,
                                              size_t shard_count);

// Returns a snapshot of the last commit by any process.
enum shapedb_status shapedb_snapshot_open(const struct shapedb_database *database,
                                          struct shapedb_snapshot **snapshot);

// Returns the model count, the channels and the properties.
enum shapedb_status shapedb_snapshot_get_info(const struct shapedb_snapshot *snapshot,
                                              struct shapedb_snapshot_info **info);

// Returns the keys, in order, of the models that match the optional `filter`.
enum shapedb_status shapedb_snapshot_list_keys(const struct shapedb_snapshot *snapshot,
                                               const struct shapedb_filter *filter,
                                               struct shapedb_texts **keys);

// Returns the model under `key`, or SHAPEDB_NOT_FOUND.
enum shapedb_status shapedb_snapshot_get_model(const struct shapedb_snapshot *snapshot,
                                               const char *key,
                                               struct shapedb_model **model);

// Returns the model's attributes and named regions, and the names of its channels and blobs.
enum shapedb_status shapedb_model_get_info(const struct shapedb_model *model,
                                           struct shapedb_model_info **info);

// Returns the codes, each in ascending order, and the anchors as they were stored. `channel` is
// NULL for the database's first.
enum shapedb_status shapedb_model_read_features(const struct shapedb_model *model,
                                                const char *channel,
                                                struct shapedb_features **features);

// Returns the blob called `name`, or SHAPEDB_NOT_FOUND.
enum shapedb_status shapedb_model_read_blob(const struct shapedb_model *model,
                                            const char *name,
                                            struct shapedb_blob **blob);

// Returns the whole model's histogram in each of its channels: the model as a query.
enum shapedb_status shapedb_model_read_histograms(const struct shapedb_model *model,
                                                  struct shapedb_histograms **histograms);

// Returns the stored histogram of the named region `name`.
enum shapedb_status shapedb_model_read_region_histogram(const struct shapedb_model *model,
                                                        const char *name,
                                                        struct shapedb_histogram **histogram);

// Computes the histogram of each of `regions`, sharing the work. `channel` is NULL for the
// database's first.
enum shapedb_status shapedb_model_sum_regions(const struct shapedb_model *model,
                                              const char *channel,
                                              const struct shapedb_region *const *regions,
                                              size_t region_count,
                                              struct shapedb_histograms **histograms);

// Returns the `k` models that are most similar to a query, which is one histogram or one for each
// of several channels. Without flags the result is exact, with ties in order of key.
enum shapedb_status shapedb_snapshot_search(const struct shapedb_snapshot *snapshot,
                                            const struct shapedb_histogram *const *histograms,
                                            size_t histogram_count,
                                            size_t k,
                                            const struct shapedb_search_options *options,
                                            struct shapedb_hits **hits);

// shapedb_snapshot_search for a batch, on all worker threads. Each query is
// `histograms_per_query` consecutive elements of `histograms`.
enum shapedb_status shapedb_snapshot_search_many(const struct shapedb_snapshot *snapshot,
                                                 const struct shapedb_histogram *const *histograms,
                                                 size_t histogram_count,
                                                 size_t histograms_per_query,
                                                 size_t k,
                                                 const struct shapedb_search_options *options,
                                                 struct shapedb_hit_lists **hit_lists);

// Returns exactly the `k` named regions that are most similar to `histogram`.
enum shapedb_status shapedb_snapshot_search_regions(const struct shapedb_snapshot *snapshot,
                                                    const struct shapedb_histogram *histogram,
                                                    size_t k,
                                                    const struct shapedb_search_options *options,
                                                    struct shapedb_hits **hits);

// Returns, for the `k` best models, the ball of each that is most similar to `histogram`. It
// tries a sample of balls, and each score is exact for its ball.
enum shapedb_status shapedb_snapshot_search_balls(const struct shapedb_snapshot *snapshot,
                                                  const struct shapedb_histogram *histogram,
                                                  size_t k,
                                                  const struct shapedb_search_options *options,
                                                  struct shapedb_hits **hits);

// Returns the `k` best models that have some of the codes of `features`, with the matching pairs.
// Rare codes score more. The channel needs SHAPEDB_CHANNEL_FEATURE_POSTINGS.
enum shapedb_status shapedb_snapshot_search_features(const struct shapedb_snapshot *snapshot,
                                                     const struct shapedb_features *features,
                                                     size_t k,
                                                     const struct shapedb_search_options *options,
                                                     struct shapedb_hits **hits);

// Returns a handle for the directory `path`, without any I/O. If there is no archive yet, indexing
// creates it, and other calls return SHAPEDB_NO_DATABASE.
enum shapedb_status shapedb_archive_open(const char *path,
                                         const struct shapedb_archive_options *options,
                                         struct shapedb_archive **archive);

// Returns the archive's database, for listing, attributes and maintenance.
enum shapedb_status shapedb_archive_get_database(const struct shapedb_archive *archive,
                                                 struct shapedb_database **database);

// Returns the model that `name` identifies: a key, or any path to its file.
enum shapedb_status shapedb_archive_get_model(const struct shapedb_archive *archive,
                                              const char *name,
                                              struct shapedb_model **model);

// Adds the new and changed model files in `paths`, which are files or directories. A file's key is
// its absolute path. It commits every few seconds, so a later call resumes an interrupted one.
enum shapedb_status shapedb_archive_index_files(const struct shapedb_archive *archive,
                                                const char *const *paths,
                                                size_t path_count,
                                                const struct shapedb_index_options *options,
                                                struct shapedb_index_report **report);

// Adds or replaces `mesh_count` meshes, each under its element of `keys`.
enum shapedb_status shapedb_archive_index_meshes(const struct shapedb_archive *archive,
                                                 const char *const *keys,
                                                 const struct shapedb_mesh *const *meshes,
                                                 size_t mesh_count,
                                                 const struct shapedb_index_options *options,
                                                 struct shapedb_index_report **report);

// Removes models in one commit. Each of `names` is a key, a path to a model's file, or a
// directory. A name that matches no model is ignored.
enum shapedb_status shapedb_archive_remove(const struct shapedb_archive *archive,
                                           const char *const *names,
                                           size_t name_count,
                                           size_t *removed_count);

// Stores `region` as `region_name` with a model, which `name` identifies by key or path.
enum shapedb_status shapedb_archive_put_region(const struct shapedb_archive *archive,
                                               const char *name,
                                               const char *region_name,
                                               const struct shapedb_region *region);

// Adds the search data that models of an earlier release lack, and returns the models that still
// lack some.
enum shapedb_status shapedb_archive_upgrade(const struct shapedb_archive *archive,
                                            struct shapedb_failures **failures);

// Creates a mesh from arrays as in shapedb_geometry, or a point cloud if `triangle_count` is 0.
// Unreferenced and stray vertices are dropped.
enum shapedb_status shapedb_mesh_create(const double *vertices,
                                        size_t vertex_count,
                                        const uint32_t *triangles,
                                        size_t triangle_count,
                                        struct shapedb_mesh **mesh);

// Reads the model file at `path`, in the format that its extension denotes.
enum shapedb_status shapedb_mesh_read(const char *path, struct shapedb_mesh **mesh);

// Parses the contents of a model file. `path` gives the format, the name in errors, and the
// directory of the files that the model refers to.
enum shapedb_status shapedb_mesh_parse(const void *data,
                                       size_t size,
                                       const char *path,
                                       struct shapedb_mesh **mesh);

// Returns the mesh that an archive has stored with `model`.
enum shapedb_status shapedb_mesh_from_model(const struct shapedb_model *model,
                                            struct shapedb_mesh **mesh);

// Returns the vertices, in the model's coordinates and at single precision, and the triangles.
enum shapedb_status shapedb_mesh_get_geometry(const struct shapedb_mesh *mesh,
                                              struct shapedb_geometry **geometry);

// Returns the `k` best hits of the shapedb_search_kind `kind`, in the last commit.
enum shapedb_status shapedb_archive_search(const struct shapedb_archive *archive,
                                           uint32_t kind,
                                           const struct shapedb_query *query,
                                           size_t k,
                                           const struct shapedb_search_options *options,
                                           struct shapedb_hits **hits);

// Returns the histograms of `query`, which can search any database with this archive's codebooks.
enum shapedb_status shapedb_archive_compute_histograms(const struct shapedb_archive *archive,
                                                       const struct shapedb_query *query,
                                                       struct shapedb_histograms **histograms);

// Groups the models that are copies of one another, among those that match the optional `filter`.
// A `tolerance` above 0 also groups near copies that deviate by at most that length.
enum shapedb_status shapedb_archive_find_duplicates(const struct shapedb_archive *archive,
                                                    const struct shapedb_filter *filter,
                                                    double tolerance,
                                                    struct shapedb_duplicates **duplicates);

// Returns the distinct parts of the assembly `name`, which is a key or a path to its file.
enum shapedb_status shapedb_archive_list_components(const struct shapedb_archive *archive,
                                                    const char *name,
                                                    struct shapedb_components **components);

// Aligns `a` with `b` on the surface that they share, and measures how they differ. `archive` is
// optional unless one of them is a stored model.
enum shapedb_status shapedb_archive_compare(const struct shapedb_archive *archive,
                                            const struct shapedb_query *a,
                                            const struct shapedb_query *b,
                                            struct shapedb_comparison **comparison);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SHAPEDB_H */
