// Assertions for the C tests. Each test program runs in a directory of its own databases.
#include <math.h>
#include <shapedb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) check_condition(condition, #condition, __LINE__)
#define CHECK_TEXT(actual, expected) CHECK(strcmp(actual, expected) == 0)
#define CHECK_CLOSE(actual, expected, tolerance) CHECK(fabs((actual) - (expected)) <= (tolerance))
#define CHECK_OK(call) CHECK((call) == SHAPEDB_OK)
#define CHECK_FAILS(call, status, message) \
    CHECK((call) == (status) && strstr(shapedb_get_error_message(), message))
#define CHECK_INVALID(call, message) CHECK_FAILS(call, SHAPEDB_INVALID_ARGUMENT, message)
#define FREE(...) free_objects((void *[]){__VA_ARGS__}, LENGTH(((void *[]){__VA_ARGS__})))

static void check_condition(bool is_true, const char *condition, int line) {
    if (is_true) return;
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, shapedb_get_error_message());
    _Exit(1);
}

static void free_objects(void **objects, size_t count) {
    for (size_t index = 0; index < count; index++) shapedb_free(objects[index]);
}
