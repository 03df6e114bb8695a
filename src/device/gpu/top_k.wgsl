// The 8-bit product of features and units, fused with top-k selection.
//
// A thread keeps FEATURES_PER_THREAD features and their K best keys in registers, and streams one
// slice of the units through workgroup memory. The slices are merged with atomics, so only the top
// K of each feature reach device memory. A key is `activation << 16 | (65535 - unit)`, which breaks
// ties toward the lower unit, as on the CPU.
//
// The host defines QUAD_COUNT, K, FEATURES_PER_THREAD, WORKGROUP_SIZE, TILE_GROUPS and WEIGHT_ZERO.

// QUAD_COUNT words for each feature, four signed bytes in each.
@group(0) @binding(0) var<storage, read> features: array<u32>;
// Groups of 16 units. Each quad of a group is four vec4s, with one word for each unit.
@group(0) @binding(1) var<storage, read> units: array<vec4<u32>>;
// K keys for each feature, descending, with the sign bit inverted so that 0 is the minimum.
@group(0) @binding(2) var<storage, read_write> top_keys: array<atomic<u32>>;

const GROUP_VECTORS = 4u * QUAD_COUNT;
const MIN_KEY = -2147483648;

var<workgroup> tile: array<vec4<u32>, TILE_GROUPS * GROUP_VECTORS>;

// Inserts a key into a feature's list. Each atomicMax keeps the larger key and passes the smaller
// one down, so the result does not depend on the order of the threads.
fn merge_key(feature: u32, key: i32) {
    var carried = bitcast<u32>(key) ^ 0x80000000u;
    if carried <= atomicLoad(&top_keys[feature * K + K - 1u]) {
        return;
    }
    for (var rank = 0u; rank < K && carried != 0u; rank++) {
        carried = min(carried, atomicMax(&top_keys[feature * K + rank], carried));
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn find_top_k(
    @builtin(workgroup_id) workgroup: vec3<u32>,
    @builtin(num_workgroups) workgroup_counts: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let feature_count = arrayLength(&features) / QUAD_COUNT;
    let first_feature = workgroup.x * WORKGROUP_SIZE * FEATURES_PER_THREAD + thread;
    var quads: array<array<u32, QUAD_COUNT>, FEATURES_PER_THREAD>;
    var biases: array<i32, FEATURES_PER_THREAD>;
    var best: array<array<i32, K>, FEATURES_PER_THREAD>;
    for (var slot = 0u; slot < FEATURES_PER_THREAD; slot++) {
        let feature = min(first_feature + slot * WORKGROUP_SIZE, feature_count - 1u);
        var byte_sum = 0;
        for (var quad = 0u; quad < QUAD_COUNT; quad++) {
            quads[slot][quad] = features[feature * QUAD_COUNT + quad];
            byte_sum += dot4I8Packed(quads[slot][quad], 0x01010101u);
        }
        // Cancels the offset with which the weights are stored.
        biases[slot] = -WEIGHT_ZERO * byte_sum;
        for (var rank = 0u; rank < K; rank++) {
            best[slot][rank] = MIN_KEY;
        }
    }

    let group_count = arrayLength(&units) / GROUP_VECTORS;
    let slice_start = group_count * workgroup.y / workgroup_counts.y;
    let slice_end = group_count * (workgroup.y + 1u) / workgroup_counts.y;
    for (var tile_start = slice_start; tile_start < slice_end; tile_start += TILE_GROUPS) {
        let tile_groups = min(TILE_GROUPS, slice_end - tile_start);
        workgroupBarrier();
        for (var index = thread; index < tile_groups * GROUP_VECTORS; index += WORKGROUP_SIZE) {
            tile[index] = units[tile_start * GROUP_VECTORS + index];
        }
        workgroupBarrier();

        // Each iteration covers four units.
        for (var column = 0u; column < 4u * tile_groups; column++) {
            let first_vector = (column >> 2u) * GROUP_VECTORS + (column & 3u);
            var sums: array<vec4<i32>, FEATURES_PER_THREAD>;
            for (var slot = 0u; slot < FEATURES_PER_THREAD; slot++) {
                sums[slot] = vec4(biases[slot]);
            }
            for (var quad = 0u; quad < QUAD_COUNT; quad++) {
                let weights = tile[first_vector + 4u * quad];
                for (var slot = 0u; slot < FEATURES_PER_THREAD; slot++) {
                    let values = quads[slot][quad];
                    sums[slot] += vec4(
                        dot4I8Packed(values, weights.x),
                        dot4I8Packed(values, weights.y),
                        dot4I8Packed(values, weights.z),
                        dot4I8Packed(values, weights.w),
                    );
                }
            }
            let unit_bits = vec4(65535 - i32(16u * tile_start + 4u * column)) - vec4(0, 1, 2, 3);
            for (var slot = 0u; slot < FEATURES_PER_THREAD; slot++) {
                let keys = (sums[slot] << vec4(16u)) | unit_bits;
                for (var lane = 0u; lane < 4u; lane++) {
                    var key = keys[lane];
                    // A short list is updated faster without a divergent branch.
                    if K <= 4 || key > best[slot][K - 1u] {
                        for (var rank = 0u; rank < K; rank++) {
                            let kept = best[slot][rank];
                            best[slot][rank] = max(kept, key);
                            key = min(kept, key);
                        }
                    }
                }
            }
        }
    }

    for (var slot = 0u; slot < FEATURES_PER_THREAD; slot++) {
        let feature = first_feature + slot * WORKGROUP_SIZE;
        if feature < feature_count {
            for (var rank = 0u; rank < K; rank++) {
                merge_key(feature, best[slot][rank]);
            }
        }
    }
}
