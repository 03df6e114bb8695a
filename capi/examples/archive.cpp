// Indexes meshes from memory, and finds the model that contains a piece.
// Usage: archive DATABASE_DIRECTORY
#include <shapedb.h>

#include <cmath>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

template <typename T> using Owned = std::unique_ptr<T, void (*)(void *)>;

// Calls a function whose last parameter returns a T, and throws if it fails.
template <typename T, typename Function, typename... Arguments>
Owned<T> create(Function function, Arguments... arguments) {
    T *object = nullptr;
    if (function(arguments..., &object) != SHAPEDB_OK)
        throw std::runtime_error(shapedb_get_error_message());
    return {object, shapedb_free};
}

// Returns the first `size` rows and columns of a height field, moved by `x_offset`.
Owned<shapedb_mesh> create_terrain(int variant, uint32_t size, double x_offset = 0) {
    std::vector<double> vertices;
    std::vector<uint32_t> triangles;
    for (uint32_t index = 0; index < size * size; index++) {
        double x = index % size, y = index / size;
        double z = 3 * std::sin(x * x / (50 + 20 * variant) + 1) * std::cos(y / (2 + variant) + x / 9);
        vertices.insert(vertices.end(), {x + x_offset, y, z});
        if (x > 0 && y > 0)
            triangles.insert(triangles.end(), {index, index - 1, index - size, index - 1,
                                               index - size - 1, index - size});
    }
    return create<shapedb_mesh>(shapedb_mesh_create, vertices.data(), vertices.size() / 3,
                                triangles.data(), triangles.size() / 3);
}

int main(int argc, char **argv) try {
    const char *path = argc > 1 ? argv[1] : "terrain.db";
    auto archive = create<shapedb_archive>(shapedb_archive_open, path, nullptr);
    auto dunes = create_terrain(0, 32), hills = create_terrain(1, 32), ridge = create_terrain(2, 32);
    const char *keys[] = {"dunes", "hills", "ridge"};
    const shapedb_mesh *meshes[] = {dunes.get(), hills.get(), ridge.get()};
    auto report = create<shapedb_index_report>(shapedb_archive_index_meshes, archive.get(), keys,
                                               meshes, size_t{3}, nullptr);
    std::printf("%zu added, %zu failed\n", report->added_count, report->failed.count);

    auto piece = create_terrain(1, 20, 100);
    shapedb_query query{};
    query.struct_size = sizeof query;
    query.mesh = piece.get();
    auto hits = create<shapedb_hits>(shapedb_archive_search, archive.get(), SHAPEDB_FIND_PART,
                                     &query, size_t{5}, nullptr);
    for (size_t index = 0; index < hits->count; index++) {
        const shapedb_hit &hit = *hits->items[index];
        if (hit.instance_count > 0)
            std::printf("%s contains the piece, moved by x = %.0f\n", hit.key,
                        hit.instances[0]->transform[0][3]);
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
