// Bad input returns a status and a message, leaks nothing, and leaves every handle usable.
#include <errno.h>
#include <pthread.h>

#include "check.h"

static const uint32_t bits[] = {1, 2, 3, 4, 5, 6};
static const double origin[6] = {0};
static const shapedb_features valid = {.struct_size = sizeof valid, .feature_count = 2, .bits = bits, .bits_length = 6};
static const shapedb_channel channel = {.struct_size = sizeof channel, .bit_count = 8};
static shapedb_database *database;
static shapedb_transaction *transaction;

static shapedb_status put_features(shapedb_features features) {
    return shapedb_transaction_put(transaction, "model", &features, 1, NULL, 0);
}

// Stores `valid` with one field changed.
#define CHECK_FIELD_INVALID(field, value, message)      \
    do {                                                \
        shapedb_features features = valid;              \
        features.field = value;                         \
        CHECK_INVALID(put_features(features), message); \
    } while (0)

static void opening_names_the_cause(void) {
    shapedb_database *other = database;
    shapedb_channel changed = channel;
    CHECK_FAILS(shapedb_database_open("absent.db", NULL, &other), SHAPEDB_NO_DATABASE, "absent.db");
    CHECK(other == NULL);
    CHECK_INVALID(shapedb_database_open(NULL, NULL, &other), "path: the pointer is NULL");
    CHECK_INVALID(shapedb_database_open("a\xff", NULL, &other), "path: the text is not UTF-8 at byte 1");
    CHECK_INVALID(shapedb_database_open("arguments.db", NULL, NULL), "output parameter");
    CHECK_INVALID(shapedb_database_open("arguments.db", &(shapedb_open_options){0, 0}, &other), "struct_size is 0");
    CHECK_FAILS(shapedb_database_create("arguments.db", &channel, 1, NULL, &other), SHAPEDB_DIRECTORY_NOT_EMPTY, "arguments.db");
    CHECK(shapedb_database_create("arguments.db/format/x", &channel, 1, NULL, &other) == SHAPEDB_IO_ERROR);
    CHECK(shapedb_get_os_error() == ENOTDIR);
    CHECK_INVALID(shapedb_database_create("new.db", NULL, 0, NULL, &other), "at least 1 channel");
    CHECK(shapedb_get_os_error() == 0);
    CHECK_INVALID(shapedb_database_create("new.db", NULL, 1, NULL, &other), "channels: the pointer is NULL");
    changed.metric = 9;
    CHECK_INVALID(shapedb_database_create("new.db", &changed, 1, NULL, &other), "metric: 9");

    shapedb_transaction *second;
    shapedb_open_options options = {.struct_size = sizeof options, .lock_timeout_ms = 1};
    CHECK_OK(shapedb_database_open("arguments.db", &options, &other));
    CHECK_FAILS(shapedb_transaction_begin(other, &second), SHAPEDB_BUSY, "another writer");
    shapedb_free(other);
}

static void malformed_features_are_refused(void) {
    CHECK_FIELD_INVALID(struct_size, 8, "struct_size is 8");
    CHECK_FIELD_INVALID(struct_size, SIZE_MAX, "struct_size");
    CHECK_FIELD_INVALID(feature_count, SIZE_MAX, "feature_count");
    CHECK_FIELD_INVALID(feature_count, 4, "6 is not a multiple");
    CHECK_FIELD_INVALID(feature_count, 0, "6 is not a multiple");
    CHECK_FIELD_INVALID(bits_length, (size_t)-6, "exceeds the maximum");
    CHECK_FIELD_INVALID(bits_length, 0, "it is 0 for 2 features");
    CHECK_FIELD_INVALID(bits, NULL, "bits: the pointer is NULL, but the count is 6");
    CHECK_FIELD_INVALID(bits, (const uint32_t *)((uintptr_t)bits + 1), "not aligned");
    CHECK_FIELD_INVALID(bits, ((uint32_t[]){1, 1, 2, 3, 4, 5}), "repeats bit 1");
    CHECK_FIELD_INVALID(bits, ((uint32_t[]){1, 8, 2, 3, 4, 5}), "bit 8 is out of range");
    CHECK_FIELD_INVALID(offsets, ((uint32_t[]){0, 7, 6}), "offsets");
    CHECK_FIELD_INVALID(offsets, ((uint32_t[]){0, 3, 9}), "offsets");
    CHECK_FIELD_INVALID(offsets, ((uint32_t[]){1, 3, 6}), "offsets");
    CHECK_FIELD_INVALID(radii, origin, "positions: the pointer is NULL");
    CHECK_FIELD_INVALID(positions, ((double[]){0, 0, 0, NAN, 0, 0}), "feature 1");
    CHECK_FIELD_INVALID(channel, "\xc0\x80", "UTF-8");

    shapedb_features two[] = {valid, valid};
    shapedb_attribute attributes[] = {{"a", NULL, 1}, {"a", NULL, 2}, {NULL, NULL, 0}, {"b", "\xff", 0}, {"c", NULL, NAN}};
    CHECK_INVALID(shapedb_transaction_put(transaction, "model", two, 2, NULL, 0), "same channel");
    CHECK_INVALID(shapedb_transaction_put(transaction, "", two, 1, NULL, 0), "key is empty");
    CHECK_INVALID(shapedb_transaction_put(transaction, "model", two, 1, attributes, 2), "\"a\" is given twice");
    for (size_t index = 2; index < LENGTH(attributes); index++)
        CHECK_INVALID(shapedb_transaction_put(transaction, "model", two, 1, &attributes[index], 1), "attribute");
    CHECK_INVALID(shapedb_transaction_put_blob(transaction, "model", "blob", bits, SIZE_MAX), "exceeds the maximum");
    CHECK_FAILS(shapedb_transaction_remove(transaction, "model"), SHAPEDB_NOT_FOUND, "\"model\"");
}

static void structs_of_a_later_release_are_read_unless_they_set_a_new_field(void) {
    struct { shapedb_channel channel; uint64_t appended; } channels[] = {{channel, 0}, {channel, 1}};
    shapedb_database *other;
    channels[0].channel.struct_size = channels[1].channel.struct_size = sizeof *channels;
    channels[1].channel.name = "second";
    CHECK_INVALID(shapedb_database_create("later.db", &channels->channel, 2, NULL, &other), "later release");
    channels[1].appended = 0;
    CHECK_OK(shapedb_database_create("later.db", &channels->channel, 2, NULL, &other));
    shapedb_free(other);
}

static void committed_transaction_is_refused(void) {
    CHECK_OK(put_features(valid));
    CHECK_OK(shapedb_transaction_commit(transaction));
    CHECK_FAILS(put_features(valid), SHAPEDB_MISUSE, "commit");
    CHECK_FAILS(shapedb_transaction_remove(transaction, "model"), SHAPEDB_MISUSE, "commit");
    CHECK_FAILS(shapedb_transaction_commit(transaction), SHAPEDB_MISUSE, "commit");
}

static void malformed_queries_are_refused(void) {
    shapedb_snapshot *snapshot;
    shapedb_histogram *histogram;
    shapedb_hits *hits;
    shapedb_hit_lists *lists;
    shapedb_filter *filter;
    shapedb_region *region, *nested;
    CHECK_OK(shapedb_snapshot_open(database, &snapshot));
    CHECK_OK(shapedb_histogram_from_features(&valid, &histogram));
    const shapedb_histogram *queries[] = {histogram, NULL};
    shapedb_search_options options = {.struct_size = sizeof options, .flags = SHAPEDB_SEARCH_SAME_SCALE};
    CHECK_INVALID(shapedb_snapshot_search(snapshot, queries, 1, 1, &options, &hits), "flags: 0x4");
    options = (shapedb_search_options){.struct_size = sizeof options, .min_score = NAN};
    CHECK_INVALID(shapedb_snapshot_search(snapshot, queries, 1, 1, &options, &hits), "min_score");
    CHECK_INVALID(shapedb_snapshot_search(snapshot, queries, 2, 1, NULL, &hits), "element 1 is NULL");
    CHECK_INVALID(shapedb_snapshot_search(snapshot, NULL, 0, 1, NULL, &hits), "query");
    CHECK_INVALID(shapedb_snapshot_search_many(snapshot, queries, 1, 0, 1, NULL, &lists), "histograms_per_query");
    CHECK_INVALID(shapedb_filter_parse("mass >", &filter), "filter");
    CHECK_INVALID(shapedb_region_create_ball(origin, -1, &region), "radius");
    CHECK_INVALID(shapedb_region_combine(SHAPEDB_REGION_UNION, NULL, 0, &region), "0 members");
    CHECK_INVALID(shapedb_region_combine(SHAPEDB_REGION_BALL, NULL, 0, &region), "kind");
    CHECK_OK(shapedb_region_create_ball(origin, 1, &region));
    shapedb_status status = SHAPEDB_OK;
    for (int depth = 1; depth <= 48; depth++) {
        CHECK_OK(status);
        status = shapedb_region_combine(SHAPEDB_REGION_WHOLE_SUPPORT, (const shapedb_region *[]){region}, 1, &nested);
        shapedb_free(region);
        region = nested;
    }
    CHECK_INVALID(status, "48 levels");
    FREE(snapshot, histogram);
}

static void null_pointers_are_refused(void) {
    void *object;
    void *output = &object;
    const shapedb_status statuses[] = {
        shapedb_set_log_callback(NULL, NULL, SHAPEDB_LOG_INFO),
        shapedb_filter_parse(NULL, output),
        shapedb_filter_create_comparison(SHAPEDB_EQUAL, NULL, output),
        shapedb_filter_create_has(NULL, output),
        shapedb_filter_create_all(NULL, 1, output),
        shapedb_filter_create_any(NULL, 1, output),
        shapedb_filter_create_not(NULL, output),
        shapedb_histogram_from_features(NULL, output),
        shapedb_histogram_from_bins(NULL, NULL, 1, output),
        shapedb_histogram_get_bins(NULL, NULL, NULL),
        shapedb_region_create_ball(NULL, 1, output),
        shapedb_region_create_box(origin, NULL, output),
        shapedb_region_create_oriented_box(origin, NULL, origin, output),
        shapedb_region_create_half_space(NULL, 0, output),
        shapedb_region_create_features(NULL, 1, output),
        shapedb_region_get_info(NULL, output),
        shapedb_database_compact(NULL),
        shapedb_database_backup(database, NULL),
        shapedb_database_verify(NULL, NULL, output),
        shapedb_database_repair(NULL, NULL, output),
        shapedb_transaction_begin(NULL, output),
        shapedb_transaction_commit(NULL),
        shapedb_transaction_put(NULL, "key", &valid, 1, NULL, 0),
        shapedb_transaction_put(transaction, NULL, &valid, 1, NULL, 0),
        shapedb_transaction_contains(transaction, "key", NULL),
        shapedb_transaction_remove(transaction, NULL),
        shapedb_transaction_rename(transaction, "key", NULL),
        shapedb_transaction_update_attributes(transaction, "key", NULL, 0, (const char *[]){NULL}, 1),
        shapedb_transaction_update_properties(transaction, NULL, 1, NULL, 0),
        shapedb_transaction_put_blob(transaction, "key", "name", NULL, 1),
        shapedb_transaction_put_region(transaction, "key", "name", NULL, NULL),
        shapedb_transaction_remove_region(transaction, "key", NULL),
        shapedb_transaction_add_channel(transaction, NULL),
        shapedb_transaction_remove_channel(transaction, NULL),
        shapedb_transaction_merge(transaction, NULL, 1),
        shapedb_snapshot_open(NULL, output),
        shapedb_snapshot_get_info(NULL, output),
        shapedb_snapshot_list_keys(NULL, NULL, output),
        shapedb_snapshot_get_model(NULL, "key", output),
        shapedb_snapshot_search(NULL, NULL, 0, 1, NULL, output),
        shapedb_snapshot_search_many(NULL, NULL, 0, 1, 1, NULL, output),
        shapedb_snapshot_search_regions(NULL, NULL, 1, NULL, output),
        shapedb_snapshot_search_balls(NULL, NULL, 1, NULL, output),
        shapedb_snapshot_search_features(NULL, NULL, 1, NULL, output),
        shapedb_model_get_info(NULL, output),
        shapedb_model_read_features(NULL, NULL, output),
        shapedb_model_read_blob(NULL, "name", output),
        shapedb_model_read_histograms(NULL, output),
        shapedb_model_read_region_histogram(NULL, "name", output),
        shapedb_model_sum_regions(NULL, NULL, NULL, 0, output),
    };
    for (size_t index = 0; index < LENGTH(statuses); index++) CHECK_INVALID(statuses[index], "NULL");
    shapedb_free(NULL);
}

static void *fail_in_thread(void *unused) {
    CHECK_TEXT(shapedb_get_error_message(), "");
    CHECK_INVALID(shapedb_transaction_commit(NULL), "transaction");
    return unused;
}

static void each_thread_has_its_own_message(void) {
    pthread_t thread;
    CHECK_INVALID(shapedb_database_compact(NULL), "database");
    CHECK(pthread_create(&thread, NULL, fail_in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK_TEXT(shapedb_get_error_message(), "invalid database: the pointer is NULL");
}

// As a C++ static destructor does, it runs after the main thread's local storage is destroyed.
static void commit_succeeds_at_exit(void) {
    shapedb_free(transaction);
    CHECK_OK(shapedb_transaction_begin(database, &transaction));
    committed_transaction_is_refused();
    FREE(database, transaction);
}

int main(void) {
    CHECK_OK(shapedb_database_create("arguments.db", &channel, 1, NULL, &database));
    CHECK_OK(shapedb_transaction_begin(database, &transaction));
    opening_names_the_cause();
    malformed_features_are_refused();
    null_pointers_are_refused();
    structs_of_a_later_release_are_read_unless_they_set_a_new_field();
    committed_transaction_is_refused();
    malformed_queries_are_refused();
    each_thread_has_its_own_message();
    return atexit(commit_succeeds_at_exit);
}
