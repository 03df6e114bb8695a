// The archive functions, on generated height fields whose relations are known.
#include "check.h"

enum { GRID_SIZE = 32 };

static shapedb_archive *archive;

// Returns the first `size` rows and columns of a height field, scaled and then moved along x.
static shapedb_mesh *create_terrain(int variant, uint32_t size, double scale, double x_offset) {
    double vertices[GRID_SIZE * GRID_SIZE][3];
    uint32_t triangles[GRID_SIZE * GRID_SIZE][6];
    size_t cell_count = 0;
    for (uint32_t index = 0; index < size * size; index++) {
        double x = index % size, y = index / size;
        double z = 3 * sin(y * y / (60 + 25 * variant) + 2) * sin(x / (2 + variant) + y / 7);
        memcpy(vertices[index], (double[]){scale * x + x_offset, scale * y, scale * z}, sizeof *vertices);
        uint32_t cell[] = {index, index - 1, index - size, index - 1, index - size - 1, index - size};
        if (x > 0 && y > 0) memcpy(triangles[cell_count++], cell, sizeof cell);
    }
    shapedb_mesh *mesh;
    CHECK_OK(shapedb_mesh_create(*vertices, size * size, *triangles, 2 * cell_count, &mesh));
    return mesh;
}

static shapedb_hits *search(uint32_t kind, shapedb_query query) {
    shapedb_hits *hits;
    query.struct_size = sizeof query;
    CHECK_OK(shapedb_archive_search(archive, kind, &query, 3, NULL, &hits));
    CHECK(hits->count > 0);
    return hits;
}

// Cancels when the counter at `remaining_calls` reaches 0.
static int count_down(void *remaining_calls, const char *stage, size_t done_count, size_t total_count) {
    CHECK(*stage && (total_count == 0 || done_count <= total_count));
    return --*(int *)remaining_calls <= 0;
}

static void indexing_reports_progress_and_can_be_cancelled(void) {
    static int remaining_calls = 2;
    shapedb_index_report *report;
    shapedb_database *database;
    shapedb_archive_options options = {.struct_size = sizeof options, .progress_callback = count_down,
                                       .user_data = &remaining_calls};
    const char *keys[] = {"first", "second", "large"};
    shapedb_mesh *meshes[] = {create_terrain(0, GRID_SIZE, 1, 0), create_terrain(1, GRID_SIZE, 1, 0),
                              create_terrain(0, GRID_SIZE, 2, 7)};
    const shapedb_mesh *const *inputs = (const shapedb_mesh *const *)meshes;
    CHECK_OK(shapedb_archive_open("archive.db", &options, &archive));
    CHECK(shapedb_archive_index_meshes(archive, keys, inputs, 3, NULL, &report) == SHAPEDB_INTERRUPTED);
    CHECK(shapedb_archive_get_database(archive, &database) == SHAPEDB_NO_DATABASE);
    remaining_calls = 1000000;
    CHECK_OK(shapedb_archive_index_meshes(archive, keys, inputs, 3, NULL, &report));
    CHECK(report->added_count == 3 && report->failed.count == 0 && remaining_calls < 1000000);
    FREE(report, meshes[0], meshes[1], meshes[2]);
}

static void copies_are_verified(void) {
    shapedb_duplicates *duplicates;
    shapedb_mesh *moved = create_terrain(0, GRID_SIZE, 1, 50);
    shapedb_hits *hits = search(SHAPEDB_FIND_MODELS, (shapedb_query){.mesh = moved});
    CHECK_TEXT(hits->items[0]->key, "first");
    CHECK(hits->items[0]->relation == SHAPEDB_RELATION_SAME_SHAPE && hits->items[0]->max_deviation < 0.01);
    CHECK(hits->items[1]->relation == SHAPEDB_RELATION_SCALED && hits->items[2]->relation == SHAPEDB_RELATION_NONE);
    CHECK_CLOSE(hits->items[1]->size_ratio, 2, 1e-3);
    CHECK_OK(shapedb_archive_find_duplicates(archive, NULL, 0, &duplicates));
    CHECK(duplicates->group_count == 1 && duplicates->groups[0]->count == 2);
    CHECK(duplicates->groups[0]->items[1]->relation == SHAPEDB_RELATION_SCALED);
    FREE(moved, hits, duplicates);
}

static void part_search_recovers_the_transform(void) {
    shapedb_mesh *piece = create_terrain(1, 20, 4, 100);
    shapedb_hits *hits = search(SHAPEDB_FIND_PART, (shapedb_query){.mesh = piece});
    const shapedb_hit *hit = hits->items[0];
    CHECK(strcmp(hit->key, "second") == 0 && hit->instance_count == 1);
    CHECK(hits->unplaced_reason == SHAPEDB_UNPLACED_NONE && !hit->instances[0]->is_mirrored);
    CHECK_CLOSE(hit->instances[0]->scale, 0.25, 1e-3);
    CHECK_CLOSE(hit->instances[0]->transform[0][3], -25, 0.1);
    CHECK(hit->radius == hit->instances[0]->radius && hit->instances[0]->coverage > 0.9);
    FREE(piece, hits);
}

static void comparison_measures_the_missing_surface(void) {
    shapedb_comparison *trimmed, *scaled;
    shapedb_mesh *whole = create_terrain(0, GRID_SIZE, 1, 0), *piece = create_terrain(0, GRID_SIZE - 2, 1, 40);
    shapedb_query a = {.struct_size = sizeof a, .mesh = whole}, b = {.struct_size = sizeof b, .mesh = piece};
    CHECK_OK(shapedb_archive_compare(NULL, &a, &b, &trimmed));
    const shapedb_difference *difference = trimmed->difference;
    CHECK(trimmed->relation >= SHAPEDB_RELATION_NEAR_COPY && difference->added_area < 1);
    CHECK_CLOSE(difference->transform[0][3], 40, 0.05);
    // 31^2 - 29^2 cells are missing, each with an area of at least 1.
    CHECK(difference->removed_area > 110 && difference->max_deviation >= 2);
    const shapedb_geometry *surface = difference->surface_a->geometry;
    for (size_t index = 0; index < surface->triangle_count; index++) {
        const double *vertex = &surface->vertices[3 * surface->triangles[3 * index]];
        if (vertex[0] < 40 + 27 && vertex[1] < 27) CHECK(difference->surface_a->deviations[index] == 0);
        if (vertex[1] > 30.5) CHECK(difference->surface_a->deviations[index] > 0);
    }

    b = (shapedb_query){.struct_size = sizeof b, .key = "large"};
    CHECK(shapedb_archive_compare(NULL, &a, &b, &scaled) == SHAPEDB_INVALID_ARGUMENT);
    CHECK_OK(shapedb_archive_compare(archive, &a, &b, &scaled));
    CHECK(scaled->relation == SHAPEDB_RELATION_SCALED && fabs(scaled->difference->scale - 2) < 1e-3);
    FREE(trimmed, scaled, whole, piece);
}

static void regions_are_stored_and_searched(void) {
    shapedb_region *ball;
    CHECK_OK(shapedb_region_create_ball((double[]){10, 20, 0}, 9, &ball));
    CHECK_OK(shapedb_archive_put_region(archive, "second", "valley", ball));
    shapedb_hits *regions = search(SHAPEDB_FIND_REGIONS, (shapedb_query){.key = "second", .region = ball});
    CHECK_TEXT(regions->items[0]->region_name, "valley");
    shapedb_hits *balls = search(SHAPEDB_FIND_BALLS, (shapedb_query){.key = "second", .region_name = "valley"});
    CHECK_TEXT(balls->items[0]->key, "second");
    CHECK_CLOSE(balls->items[0]->center[1], 20, 3);
    FREE(ball, regions, balls);
}

static void stored_mesh_and_histograms_are_read(void) {
    shapedb_model *model;
    shapedb_mesh *mesh;
    shapedb_geometry *geometry;
    shapedb_histograms *histograms;
    shapedb_database *database;
    shapedb_snapshot *snapshot;
    shapedb_hits *hits;
    shapedb_failures *failures;
    CHECK_OK(shapedb_archive_get_model(archive, "second", &model));
    CHECK_OK(shapedb_mesh_from_model(model, &mesh));
    CHECK_OK(shapedb_mesh_get_geometry(mesh, &geometry));
    CHECK(geometry->vertex_count == 32 * 32 && geometry->triangle_count == 2 * 31 * 31);
    double x_sum = 0;
    for (size_t index = 0; index < geometry->vertex_count; index++) x_sum += geometry->vertices[3 * index];
    CHECK_CLOSE(x_sum, 32 * 32 * 15.5, 0.5);
    shapedb_query query = {.struct_size = sizeof query, .key = "second"};
    CHECK_OK(shapedb_archive_compute_histograms(archive, &query, &histograms));
    CHECK_OK(shapedb_archive_get_database(archive, &database));
    CHECK_OK(shapedb_snapshot_open(database, &snapshot));
    CHECK_OK(shapedb_snapshot_search(snapshot, histograms->items, histograms->count, 1, NULL, &hits));
    CHECK_TEXT(hits->items[0]->key, "second");
    CHECK_OK(shapedb_archive_upgrade(archive, &failures));
    CHECK(failures->count == 0);
    FREE(model, mesh, geometry, histograms, database, snapshot, hits, failures);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void files_are_indexed_and_removed(void) {
    const char *tetrahedra = "o pin\nv 0 0 0\nv 3 0 0\nv 0 2 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
                             "o pin2\nv 5 0 0\nv 8 0 0\nv 5 2 0\nv 5 0 1\nf 5 7 6\nf 5 6 8\nf 5 8 7\nf 6 7 8\n";
    const char *paths[] = {"pins.obj", "empty.stl"};
    shapedb_index_report *report;
    shapedb_components *components;
    shapedb_mesh *pin, *both;
    size_t removed_count;
    write_file(paths[0], tetrahedra);
    write_file(paths[1], "");
    CHECK_OK(shapedb_archive_index_files(archive, paths, 2, NULL, &report));
    CHECK(report->added_count == 1 && report->failed.count == 1 && strstr(report->failed.items[0].key, "empty.stl"));
    CHECK_OK(shapedb_archive_list_components(archive, "pins.obj", &components));
    CHECK(components->count == 1 && components->items[0]->instance_count == 2);
    CHECK_CLOSE(components->items[0]->area, 9, 1e-3);
    CHECK_OK(shapedb_mesh_parse(tetrahedra, (size_t)(strstr(tetrahedra, "o pin2") - tetrahedra), "pin.obj", &pin));
    shapedb_hits *parts = search(SHAPEDB_FIND_COMPONENTS, (shapedb_query){.mesh = pin});
    CHECK(parts->items[0]->component_count == 2 && strstr(parts->items[0]->component, "pin"));
    shapedb_hits *models = search(SHAPEDB_FIND_MODELS, (shapedb_query){.path = "pins.obj"});
    CHECK(models->items[0]->relation == SHAPEDB_RELATION_IDENTICAL && !models->items[0]->is_missing);
    CHECK_FAILS(shapedb_mesh_read("empty.stl", &both), SHAPEDB_INVALID_FILE, "empty.stl");
    CHECK_OK(shapedb_mesh_read("pins.obj", &both));
    CHECK_OK(shapedb_archive_remove(archive, paths, 2, &removed_count));
    CHECK(removed_count == 1);
    FREE(report, components, pin, both, parts, models);
}

static void bad_input_is_refused(void) {
    void *object;
    void *output = &object;
    const double vertices[] = {0, 0, 0, 1, 0, 0, 0, 1, 0};
    shapedb_query query = {.struct_size = sizeof query};
    shapedb_search_options options = {.struct_size = sizeof options, .flags = SHAPEDB_SEARCH_SAME_SCALE};
    shapedb_index_options index_options = {.struct_size = sizeof index_options, .preset = "fast"};
    CHECK_INVALID(shapedb_mesh_create(vertices, 3, (uint32_t[]){0, 1, 3}, 1, output), "mesh");
    CHECK_INVALID(shapedb_mesh_create(vertices, SIZE_MAX, NULL, 0, output), "exceeds the maximum");
    CHECK_INVALID(shapedb_mesh_create(NULL, 0, NULL, 0, output), "empty");
    CHECK_INVALID(shapedb_mesh_get_geometry(NULL, output), "mesh");
    CHECK_INVALID(shapedb_archive_search(archive, SHAPEDB_FIND_MODELS, &query, 1, NULL, output), "exactly one");
    CHECK_INVALID(shapedb_archive_search(archive, SHAPEDB_FIND_MODELS, NULL, 1, NULL, output), "query");
    query.key = "absent";
    CHECK_INVALID(shapedb_archive_search(NULL, SHAPEDB_FIND_MODELS, &query, 1, NULL, output), "archive");
    CHECK_INVALID(shapedb_archive_search(archive, 99, &query, 1, NULL, output), "kind: 99");
    CHECK_INVALID(shapedb_archive_search(archive, SHAPEDB_FIND_MODELS, &query, 1, &options, output), "SAME_SCALE");
    CHECK_FAILS(shapedb_archive_search(archive, SHAPEDB_FIND_SCENE, &query, 1, NULL, output), SHAPEDB_NOT_FOUND, "absent");
    CHECK_INVALID(shapedb_archive_index_files(archive, &query.key, 1, &index_options, output), "fast");
    CHECK_INVALID(shapedb_archive_index_meshes(archive, &query.key, (const shapedb_mesh *[]){NULL}, 1, NULL, output), "element 0");
}

// The Python tests compare this output with their own search and the command's.
static void print_hits(void) {
    shapedb_hits *hits = search(SHAPEDB_FIND_MODELS, (shapedb_query){.key = "second"});
    for (size_t index = 0; index < hits->count; index++)
        printf("%.17g %s\n", hits->items[index]->score, hits->items[index]->key);
    shapedb_free(hits);
}

int main(void) {
    indexing_reports_progress_and_can_be_cancelled();
    copies_are_verified();
    part_search_recovers_the_transform();
    comparison_measures_the_missing_surface();
    regions_are_stored_and_searched();
    stored_mesh_and_histograms_are_read();
    files_are_indexed_and_removed();
    bad_input_is_refused();
    print_hits();
    shapedb_free(archive);
    return 0;
}
