// Stores an application's own codes, and searches with a region of one model.
// Usage: storage NEW_DATABASE_DIRECTORY
#include <shapedb.h>
#include <stdio.h>

#define TRY(call) if ((status = (call)) != SHAPEDB_OK) goto cleanup

int main(int argc, char **argv) {
    shapedb_status status;
    shapedb_database *database = NULL;
    shapedb_transaction *transaction = NULL;
    shapedb_snapshot *snapshot = NULL;
    shapedb_model *model = NULL;
    shapedb_region *ball = NULL;
    shapedb_histograms *query = NULL;
    shapedb_hits *hits = NULL;

    shapedb_channel channel = {.struct_size = sizeof channel, .bit_count = 8000};
    TRY(shapedb_database_create(argc > 1 ? argv[1] : "codes.db", &channel, 1, NULL, &database));

    // Each model has three features. Each feature has a code of three bits, and a position.
    const char *keys[] = {"bracket", "hinge"};
    const uint32_t bits[][9] = {{4, 90, 311, 4, 17, 7000, 52, 90, 640},
                                {4, 90, 311, 8, 21, 5000, 60, 77, 900}};
    const double positions[] = {0, 0, 0, 1, 0, 0, 5, 0, 0};
    TRY(shapedb_transaction_begin(database, &transaction));
    for (int index = 0; index < 2; index++) {
        shapedb_features features = {.struct_size = sizeof features, .feature_count = 3,
                                     .bits = bits[index], .bits_length = 9, .positions = positions};
        shapedb_attribute mass = {.name = "mass", .number = 2.5 + index};
        TRY(shapedb_transaction_put(transaction, keys[index], &features, 1, &mass, 1));
    }
    TRY(shapedb_transaction_commit(transaction));

    // The histogram of any region is a query.
    TRY(shapedb_snapshot_open(database, &snapshot));
    TRY(shapedb_snapshot_get_model(snapshot, "bracket", &model));
    TRY(shapedb_region_create_ball((double[]){0, 0, 0}, 1.0, &ball));
    TRY(shapedb_model_sum_regions(model, NULL, (const shapedb_region *[]){ball}, 1, &query));
    TRY(shapedb_snapshot_search(snapshot, query->items, query->count, 10, NULL, &hits));
    for (size_t index = 0; index < hits->count; index++)
        printf("%.17g %s\n", hits->items[index]->score, hits->items[index]->key);

cleanup:
    if (status != SHAPEDB_OK) fprintf(stderr, "%s\n", shapedb_get_error_message());
    void *objects[] = {hits, query, ball, model, snapshot, transaction, database};
    for (size_t index = 0; index < sizeof objects / sizeof *objects; index++)
        shapedb_free(objects[index]);
    return status != SHAPEDB_OK;
}
