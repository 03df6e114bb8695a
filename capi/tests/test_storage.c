// The storage functions, against brute force over the same seeded codes.
#include <pthread.h>

#include "check.h"

enum { MODEL_COUNT = 20, FEATURE_COUNT = 40, BIT_COUNT = 96, CODE_LENGTH = 3 };

static uint32_t bits[MODEL_COUNT][FEATURE_COUNT * CODE_LENGTH];
// Feature i is at (i, 0, 0).
static double positions[FEATURE_COUNT * 3];
static char keys[MODEL_COUNT][8];
static shapedb_database *database;

static shapedb_features get_features(int model_index) {
    return (shapedb_features){.struct_size = sizeof(shapedb_features),
                              .feature_count = FEATURE_COUNT,
                              .bits = bits[model_index],
                              .bits_length = LENGTH(bits[0]),
                              .positions = positions};
}

static void count_bits(int model_index, int first_feature, int end_feature, double *counts) {
    memset(counts, 0, BIT_COUNT * sizeof *counts);
    for (int index = first_feature * CODE_LENGTH; index < end_feature * CODE_LENGTH; index++)
        counts[bits[model_index][index]]++;
}

static double compute_cosine(int first_model, int second_model) {
    double first[BIT_COUNT], second[BIT_COUNT], sum = 0;
    count_bits(first_model, 0, FEATURE_COUNT, first);
    count_bits(second_model, 0, FEATURE_COUNT, second);
    for (int bit = 0; bit < BIT_COUNT; bit++) sum += sqrt(first[bit] * second[bit]);
    return sum / (FEATURE_COUNT * CODE_LENGTH);
}

static void check_histogram(const shapedb_histogram *histogram, int first_feature, int end_feature) {
    double expected[BIT_COUNT], actual[BIT_COUNT] = {0};
    const shapedb_bin *bins;
    size_t bin_count;
    count_bits(0, first_feature, end_feature, expected);
    CHECK_OK(shapedb_histogram_get_bins(histogram, &bins, &bin_count));
    for (size_t index = 0; index < bin_count; index++) actual[bins[index].bit] = bins[index].count;
    CHECK(memcmp(actual, expected, sizeof actual) == 0);
}

static shapedb_model *get_model(const char *key) {
    shapedb_snapshot *snapshot;
    shapedb_model *model;
    CHECK_OK(shapedb_snapshot_open(database, &snapshot));
    CHECK_OK(shapedb_snapshot_get_model(snapshot, key, &model));
    shapedb_free(snapshot);
    return model;
}

static void create_database(void) {
    uint32_t state = 1;
    shapedb_transaction *transaction;
    shapedb_channel channel = {.struct_size = sizeof channel, .bit_count = BIT_COUNT,
                               .flags = SHAPEDB_CHANNEL_FEATURE_POSTINGS};
    CHECK_OK(shapedb_database_create("codes-\xc3\xa4.db", &channel, 1, NULL, &database));
    CHECK_OK(shapedb_transaction_begin(database, &transaction));
    for (int index = 0; index < FEATURE_COUNT; index++) positions[3 * index] = index;
    for (int model = 0; model < MODEL_COUNT; model++) {
        for (uint32_t index = 0; index < LENGTH(bits[0]); index++) {
            state = state * 1664525 + 1013904223;
            bits[model][index] = index % CODE_LENGTH * 32 + (state >> 27);
        }
        snprintf(keys[model], sizeof keys[0], "%d", model);
        shapedb_features features = get_features(model);
        shapedb_attribute attributes[] = {{"mass", NULL, model}, {"parity", model % 2 ? "odd" : "even", 0}};
        CHECK_OK(shapedb_transaction_put(transaction, keys[model], &features, 1, attributes, 2));
    }
    CHECK_OK(shapedb_transaction_commit(transaction));
    shapedb_free(transaction);
}

static void *search_matches_brute_force(void *unused) {
    shapedb_snapshot *snapshot;
    shapedb_histogram *query;
    shapedb_hits *hits;
    shapedb_hit_lists *lists;
    shapedb_features features = get_features(3);
    CHECK_OK(shapedb_snapshot_open(database, &snapshot));
    CHECK_OK(shapedb_histogram_from_features(&features, &query));
    const shapedb_histogram *queries[] = {query, query};
    CHECK_OK(shapedb_snapshot_search(snapshot, queries, 1, SIZE_MAX, NULL, &hits));
    CHECK_OK(shapedb_snapshot_search_many(snapshot, queries, 2, 1, 5, NULL, &lists));
    FREE(snapshot, query);
    CHECK(hits->count == MODEL_COUNT && lists->count == 2 && lists->items[1]->count == 5);
    for (size_t rank = 0; rank < hits->count; rank++) {
        const shapedb_hit *hit = hits->items[rank];
        CHECK_CLOSE(hit->score, compute_cosine(3, atoi(hit->key)), 1e-9);
        CHECK(rank == 0 || hit->score <= hits->items[rank - 1]->score);
        CHECK(hit->region_name == NULL && isnan(hit->radius) && hit->instance_count == 0);
        if (rank < 5) CHECK_TEXT(lists->items[1]->items[rank]->key, hit->key);
    }
    FREE(hits, lists);
    return unused;
}

static void threads_share_a_database(void) {
    pthread_t threads[3];
    for (size_t index = 0; index < LENGTH(threads); index++)
        CHECK(pthread_create(&threads[index], NULL, search_matches_brute_force, NULL) == 0);
    for (size_t index = 0; index < LENGTH(threads); index++) pthread_join(threads[index], NULL);
}

static size_t count_matches(const shapedb_snapshot *snapshot, const shapedb_filter *filter) {
    shapedb_texts *matching_keys;
    CHECK_OK(shapedb_snapshot_list_keys(snapshot, filter, &matching_keys));
    size_t count = matching_keys->count;
    shapedb_free(matching_keys);
    return count;
}

static void filters_select_models(void) {
    shapedb_snapshot *snapshot;
    shapedb_filter *odd, *light, *both, *either, *even, *has_color;
    shapedb_histograms *query;
    shapedb_hits *hits;
    CHECK_OK(shapedb_snapshot_open(database, &snapshot));
    CHECK_OK(shapedb_filter_parse("parity = odd", &odd));
    CHECK_OK(shapedb_filter_create_comparison(SHAPEDB_LESS, &(shapedb_attribute){"mass", NULL, 6}, &light));
    CHECK_OK(shapedb_filter_create_all((const shapedb_filter *[]){odd, light}, 2, &both));
    CHECK_OK(shapedb_filter_create_any((const shapedb_filter *[]){odd, light}, 2, &either));
    CHECK_OK(shapedb_filter_create_not(odd, &even));
    CHECK_OK(shapedb_filter_create_has("color", &has_color));
    CHECK(count_matches(snapshot, NULL) == MODEL_COUNT && count_matches(snapshot, has_color) == 0);
    CHECK(count_matches(snapshot, both) == 3 && count_matches(snapshot, either) == 13);
    CHECK(count_matches(snapshot, even) == 10);

    shapedb_model *model = get_model("5");
    shapedb_search_options options = {.struct_size = sizeof options, .filter = both};
    CHECK_OK(shapedb_model_read_histograms(model, &query));
    CHECK_OK(shapedb_snapshot_search(snapshot, query->items, query->count, 10, &options, &hits));
    CHECK(hits->count == 3);
    shapedb_free(hits);
    options = (shapedb_search_options){.struct_size = sizeof options, .min_score = 0.999,
                                       .flags = SHAPEDB_SEARCH_APPROXIMATE};
    CHECK_OK(shapedb_snapshot_search(snapshot, query->items, query->count, 10, &options, &hits));
    CHECK(hits->count == 1);
    CHECK_TEXT(hits->items[0]->key, "5");
    FREE(snapshot, odd, light, both, either, even, has_color, model, query, hits);
}

static void regions_sum_their_features(void) {
    shapedb_region *regions[9];
    shapedb_histograms *histograms;
    shapedb_region_info *info;
    const double axes[] = {0, 1, 0, 1, 0, 0, 0, 0, 1};
    CHECK_OK(shapedb_region_create_ball((double[]){10, 0, 0}, 5, &regions[0]));
    CHECK_OK(shapedb_region_create_box((double[]){12, -1, -1}, (double[]){20, 1, 1}, &regions[1]));
    CHECK_OK(shapedb_region_create_oriented_box((double[]){30, 0, 0}, axes, (double[]){9, 2, 9}, &regions[2]));
    CHECK_OK(shapedb_region_create_half_space((double[]){1, 0, 0}, 3, &regions[3]));
    CHECK_OK(shapedb_region_create_features((uint32_t[]){8, 7}, 2, &regions[4]));
    const shapedb_region *const *members = (const shapedb_region *const *)regions;
    CHECK_OK(shapedb_region_combine(SHAPEDB_REGION_UNION, members, 2, &regions[5]));
    CHECK_OK(shapedb_region_combine(SHAPEDB_REGION_INTERSECTION, members, 2, &regions[6]));
    CHECK_OK(shapedb_region_combine(SHAPEDB_REGION_DIFFERENCE, members, 2, &regions[7]));
    CHECK_OK(shapedb_region_combine(SHAPEDB_REGION_WHOLE_SUPPORT, members, 1, &regions[8]));
    const int ranges[][2] = {{5, 16}, {12, 21}, {28, 33}, {0, 4}, {7, 9}, {5, 21}, {12, 16}, {5, 12}, {5, 16}};
    shapedb_model *model = get_model("0");
    CHECK_OK(shapedb_model_sum_regions(model, NULL, members, LENGTH(regions), &histograms));
    for (size_t index = 0; index < LENGTH(regions); index++) {
        check_histogram(histograms->items[index], ranges[index][0], ranges[index][1]);
        CHECK_OK(shapedb_region_get_info(regions[index], &info));
        const uint32_t kinds[] = {0, 1, 1, 2, 3, 4, 5, 6, 7};
        CHECK(info->kind == kinds[index] && info->member_count == (index < 5 ? 0 : index < 8 ? 2 : 1));
        CHECK(index != 4 || (info->feature_count == 2 && info->feature_indices[0] == 7));
        shapedb_free(info);
    }
    free_objects((void **)regions, LENGTH(regions));
    FREE(model, histograms);
}

static void region_ball_and_feature_searches_find_their_source(void) {
    shapedb_transaction *transaction;
    shapedb_snapshot *snapshot;
    shapedb_region *ball;
    shapedb_region_info *geometry;
    shapedb_histogram *query;
    shapedb_model_info *info;
    shapedb_hits *regions, *balls, *matches;
    CHECK_OK(shapedb_region_create_ball((double[]){10, 0, 0}, 5, &ball));
    CHECK_OK(shapedb_transaction_begin(database, &transaction));
    CHECK_OK(shapedb_transaction_put_region(transaction, "0", "flange", NULL, ball));
    CHECK_OK(shapedb_transaction_put_region(transaction, "1", "web", "default", ball));
    CHECK_OK(shapedb_transaction_put_region(transaction, "1", "rib", NULL, ball));
    CHECK_OK(shapedb_transaction_remove_region(transaction, "1", "rib"));
    CHECK_OK(shapedb_transaction_commit(transaction));
    CHECK_OK(shapedb_snapshot_open(database, &snapshot));
    shapedb_model *model = get_model("0");
    CHECK_OK(shapedb_model_get_info(model, &info));
    CHECK(info->region_count == 1 && !info->regions[0]->is_stale);
    CHECK_OK(shapedb_region_get_info(info->regions[0]->region, &geometry));
    CHECK(geometry->center[0] == 10 && geometry->radius == 5);
    CHECK_OK(shapedb_model_read_region_histogram(model, info->regions[0]->name, &query));
    check_histogram(query, 5, 16);

    CHECK_OK(shapedb_snapshot_search_regions(snapshot, query, 10, NULL, &regions));
    CHECK(regions->count == 2 && regions->items[0]->score == 1);
    CHECK_TEXT(regions->items[0]->region_name, "flange");
    CHECK_OK(shapedb_snapshot_search_balls(snapshot, query, 1, NULL, &balls));
    CHECK_TEXT(balls->items[0]->key, "0");
    CHECK(fabs(balls->items[0]->center[0] - 10) <= 1 && fabs(balls->items[0]->radius - 5) <= 1);

    shapedb_features piece = {.struct_size = sizeof piece, .feature_count = 4,
                              .bits = &bits[7][5 * CODE_LENGTH], .bits_length = 4 * CODE_LENGTH};
    shapedb_search_options options = {.struct_size = sizeof options, .flags = SHAPEDB_SEARCH_RARE_CODES};
    CHECK_OK(shapedb_snapshot_search_features(snapshot, &piece, 1, &options, &matches));
    const shapedb_hit *hit = matches->items[0];
    CHECK(strcmp(hit->key, "7") == 0 && hit->match_count == 4);
    for (size_t index = 0; index < hit->match_count; index++)
        CHECK(hit->matches[index].feature_index == hit->matches[index].query_index + 5);
    FREE(transaction, snapshot, ball, geometry, query, info, regions, balls, matches, model);
}

static void channels_anchors_and_blobs_round_trip(void) {
    shapedb_transaction *transaction;
    shapedb_snapshot *snapshot;
    shapedb_snapshot_info *info;
    shapedb_features *stored;
    shapedb_blob *blob;
    shapedb_histograms *query;
    shapedb_histogram *counts;
    shapedb_hits *fused, *single;
    const double weights[] = {1, 2, 0, 4}, radii[] = {0.1, 2, 3};
    const float normals[9] = {0, 0, 1, 0, 1, 0, 1, 0, 0};
    float frames[27];
    for (int index = 0; index < 27; index++) frames[index] = normals[index % 9];
    shapedb_channel channel = {.struct_size = sizeof channel, .name = "edges", .bit_count = 4,
                               .metric = SHAPEDB_METRIC_INTERSECTION, .weight = 3, .bit_weights = weights,
                               .pooling = SHAPEDB_POOLING_MIN_RADIUS, .pooling_threshold = 1,
                               .recipe = "v2", .codebook = "abc", .codebook_size = 3};
    shapedb_features features[] = {
        get_features(0),
        {.struct_size = sizeof *features, .channel = "edges", .feature_count = 3, .bits = (uint32_t[]){3, 1, 0},
         .bits_length = 3, .offsets = (uint32_t[]){0, 2, 2, 3}, .positions = positions, .radii = radii,
         .normals = normals, .frames = frames}};
    CHECK_OK(shapedb_transaction_begin(database, &transaction));
    CHECK_OK(shapedb_transaction_add_channel(transaction, &channel));
    CHECK_OK(shapedb_transaction_put(transaction, "two", features, 2, NULL, 0));
    CHECK_OK(shapedb_transaction_put_blob(transaction, "two", "source", "a\0b", 3));
    CHECK_OK(shapedb_transaction_update_properties(transaction, &(shapedb_attribute){"owner", "CAD", 0}, 1, NULL, 0));
    CHECK_OK(shapedb_transaction_commit(transaction));

    CHECK_OK(shapedb_snapshot_open(database, &snapshot));
    CHECK_OK(shapedb_snapshot_get_info(snapshot, &info));
    CHECK(info->model_count == MODEL_COUNT + 1 && info->channel_count == 2 && info->property_count == 1);
    CHECK_TEXT(info->properties[0].text, "CAD");
    const shapedb_channel *edges = info->channels[1];
    CHECK(edges->metric == channel.metric && edges->pooling == channel.pooling && edges->weight == 3);
    CHECK(edges->bit_weights[3] == 4 && memcmp(edges->codebook, "abc", 3) == 0 && edges->flags == 0);
    shapedb_model *model = get_model("two");
    CHECK_OK(shapedb_model_read_features(model, "edges", &stored));
    CHECK(stored->feature_count == 3 && memcmp(stored->bits, (uint32_t[]){1, 3, 0}, 12) == 0);
    CHECK(memcmp(stored->offsets, features[1].offsets, 16) == 0 && memcmp(stored->radii, radii, sizeof radii) == 0);
    CHECK(memcmp(stored->positions, positions, 72) == 0 && memcmp(stored->normals, normals, sizeof normals) == 0);
    CHECK(memcmp(stored->frames, frames, sizeof frames) == 0);
    CHECK_OK(shapedb_model_read_blob(model, "source", &blob));

    // Model 0 has the same first channel, of weight 1, and lacks the second, of weight 3.
    CHECK_OK(shapedb_model_read_histograms(model, &query));
    CHECK_OK(shapedb_snapshot_search(snapshot, query->items, query->count, 2, NULL, &fused));
    CHECK(fused->items[0]->score == 1 && fused->items[1]->score == 0.25);
    // Only the code {0} is pooled.
    CHECK_OK(shapedb_histogram_from_bins("edges", (shapedb_bin[]){{1, 3}, {0, 1}}, 2, &counts));
    CHECK_OK(shapedb_snapshot_search(snapshot, (const shapedb_histogram *[]){counts}, 1, 1, NULL, &single));
    CHECK(single->items[0]->score == 0.25);
    FREE(transaction, snapshot, info, stored, query, counts, fused, single, model);
    CHECK(blob->size == 3 && memcmp(blob->data, "a\0b", 3) == 0);
    shapedb_free(blob);
}

static void edits_are_atomic(void) {
    shapedb_transaction *transaction;
    shapedb_snapshot *before, *after;
    shapedb_model_info *info;
    shapedb_model *model;
    bool is_present;
    CHECK_OK(shapedb_transaction_begin(database, &transaction));
    CHECK_OK(shapedb_transaction_remove(transaction, "1"));
    CHECK_OK(shapedb_transaction_contains(transaction, "1", &is_present));
    CHECK(!is_present);
    shapedb_free(transaction);

    CHECK_OK(shapedb_transaction_begin(database, &transaction));
    CHECK_OK(shapedb_transaction_rename(transaction, "1", "one"));
    CHECK_OK(shapedb_transaction_update_attributes(transaction, "one", &(shapedb_attribute){"color", "red", 0}, 1,
                                                   (const char *[]){"parity"}, 1));
    CHECK_OK(shapedb_transaction_remove(transaction, "two"));
    CHECK_OK(shapedb_transaction_remove_channel(transaction, "edges"));
    CHECK_OK(shapedb_snapshot_open(database, &before));
    CHECK_OK(shapedb_transaction_commit(transaction));
    CHECK_OK(shapedb_database_compact(database));
    CHECK_OK(shapedb_snapshot_open(database, &after));
    CHECK(count_matches(before, NULL) == MODEL_COUNT + 1 && count_matches(after, NULL) == MODEL_COUNT);
    CHECK_FAILS(shapedb_snapshot_get_model(before, "one", &model), SHAPEDB_NOT_FOUND, "\"one\"");
    CHECK_OK(shapedb_snapshot_get_model(after, "one", &model));
    CHECK_OK(shapedb_model_get_info(model, &info));
    CHECK(info->attribute_count == 2 && info->attributes[1].text == NULL && info->attributes[1].number == 1);
    CHECK_TEXT(info->attributes[0].text, "red");
    CHECK_TEXT(info->channel_names.items[0], "default");
    FREE(transaction, before, after, info, model);
}

static void backup_is_merged_verified_and_repaired(void) {
    shapedb_database *copy;
    shapedb_transaction *transaction;
    shapedb_snapshot *shard, *merged;
    shapedb_texts *no_faults, *faults;
    shapedb_repair_report *report;
    CHECK_OK(shapedb_database_backup(database, "copy.db"));
    CHECK_OK(shapedb_database_open("copy.db", NULL, &copy));
    CHECK_OK(shapedb_snapshot_open(database, &shard));
    CHECK_OK(shapedb_transaction_begin(copy, &transaction));
    CHECK_OK(shapedb_transaction_rename(transaction, "2", "renamed"));
    CHECK_OK(shapedb_transaction_merge(transaction, (const shapedb_snapshot *[]){shard}, 1));
    CHECK_OK(shapedb_transaction_commit(transaction));
    CHECK_OK(shapedb_snapshot_open(copy, &merged));
    CHECK(count_matches(merged, NULL) == MODEL_COUNT + 1);
    CHECK_OK(shapedb_database_verify("copy.db", NULL, &no_faults));
    CHECK(remove("copy.db/catalogue.redb") == 0);
    CHECK_OK(shapedb_database_verify("copy.db", NULL, &faults));
    CHECK(no_faults->count == 0 && faults->count == 1 && strstr(faults->items[0], "catalogue.redb"));
    CHECK_OK(shapedb_database_repair("copy.db", NULL, &report));
    CHECK(report->faults.count == 1 && report->saved_count == MODEL_COUNT + 1);
    FREE(copy, transaction, shard, merged, no_faults, faults, report);
}

static void count_message(void *count, uint32_t level, const char *message) {
    CHECK(level <= SHAPEDB_LOG_INFO && *message);
    __atomic_add_fetch((int *)count, 1, __ATOMIC_RELAXED);
}

int main(void) {
    static int message_count;
    unsigned major, minor, patch;
    CHECK(sscanf(shapedb_get_version(), "%u.%u.%u", &major, &minor, &patch) == 3);
    CHECK(major * 1000000 + minor * 1000 + patch == SHAPEDB_VERSION_NUMBER);
    CHECK(shapedb_get_version_number() == SHAPEDB_VERSION_NUMBER);
    CHECK_OK(shapedb_set_thread_count(2));
    CHECK(shapedb_set_thread_count(2) == SHAPEDB_MISUSE);
    CHECK_OK(shapedb_set_log_callback(count_message, &message_count, SHAPEDB_LOG_INFO));

    create_database();
    threads_share_a_database();
    filters_select_models();
    regions_sum_their_features();
    region_ball_and_feature_searches_find_their_source();
    channels_anchors_and_blobs_round_trip();
    edits_are_atomic();
    backup_is_merged_verified_and_repaired();
    shapedb_free(database);
    CHECK(message_count > 0);
    return 0;
}
