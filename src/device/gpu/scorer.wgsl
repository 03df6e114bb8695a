// Upper bounds on the scores of a batch of queries against sparse rows, and the best rows of each.
//
// The host defines TILE_QUERIES, WORKGROUP_SIZE, BIN_COUNT, POSITION_BITS and IS_INTERSECTION.
// An entry of a row is `value << POSITION_BITS | bit position`; `row_scales` gives the value's unit.
// All values were rounded up.

// Each entry of each query: the index of its 16 bits in `query_table`, and those bits.
@group(0) @binding(0) var<storage, read> query_entries: array<vec2<u32>>;
// `query_table`, as `scatter_queries` writes it.
@group(0) @binding(1) var<storage, read_write> query_words: array<atomic<u32>>;
// For each tile of queries and each bit position: TILE_QUERIES values in bfloat16.
@group(0) @binding(2) var<storage, read> query_table: array<vec4<u32>>;
// The channel's weight for each query, with a margin for rounding.
@group(0) @binding(3) var<storage, read> query_weights: array<f32>;
@group(0) @binding(4) var<storage, read> row_offsets: array<u32>;
@group(0) @binding(5) var<storage, read> row_scales: array<f32>;
@group(0) @binding(6) var<storage, read> row_entries: array<vec4<u32>>;
// For each query, the bound of each row.
@group(0) @binding(7) var<storage, read_write> bounds: array<f32>;
@group(0) @binding(8) var<storage, read> is_row_allowed: array<u32>;
// For each query: the pair (candidate count, cutoff bin), then pairs of (row, bound).
@group(0) @binding(9) var<storage, read_write> candidate_lists: array<vec2<u32>>;

const THREADS_PER_ROW = TILE_QUERIES / 8u;

var<workgroup> histogram: array<atomic<u32>, BIN_COUNT>;
var<workgroup> cutoff_bin: u32;
var<workgroup> candidate_count: atomic<u32>;

@compute @workgroup_size(WORKGROUP_SIZE)
fn scatter_queries(
    @builtin(global_invocation_id) id: vec3<u32>,
    @builtin(num_workgroups) workgroup_counts: vec3<u32>,
) {
    let stride = workgroup_counts.x * WORKGROUP_SIZE;
    for (var index = id.x; index < arrayLength(&query_entries); index += stride) {
        let entry = query_entries[index];
        atomicOr(&query_words[entry.x / 2u], entry.y << (16u * (entry.x % 2u)));
    }
}

fn accumulate(sums: vec4<f32>, query_values: vec4<f32>, row_value: f32) -> vec4<f32> {
    if IS_INTERSECTION != 0 {
        return sums + min(query_values, vec4(row_value));
    }
    return sums + query_values * row_value;
}

// Adds one channel's bounds. A thread scores one row against eight queries.
@compute @workgroup_size(WORKGROUP_SIZE)
fn add_bounds(
    @builtin(global_invocation_id) id: vec3<u32>,
    @builtin(num_workgroups) workgroup_counts: vec3<u32>,
) {
    let row_count = arrayLength(&row_scales);
    let row = id.x / THREADS_PER_ROW;
    if row >= row_count {
        return;
    }
    let lane = id.x % THREADS_PER_ROW;
    let first_vector = id.y * (arrayLength(&query_table) / workgroup_counts.y) + lane;
    let scale = row_scales[row];
    let end = row_offsets[row + 1u];
    var even_sums = vec4(0.0);
    var odd_sums = vec4(0.0);
    for (var offset = row_offsets[row]; offset < end; offset++) {
        let entries = row_entries[offset];
        for (var index = 0u; index < 4u; index++) {
            let position = entries[index] & ((1u << POSITION_BITS) - 1u);
            let value = scale * f32(entries[index] >> POSITION_BITS);
            let words = query_table[first_vector + position * THREADS_PER_ROW];
            even_sums = accumulate(even_sums, bitcast<vec4<f32>>(words << vec4(16u)), value);
            odd_sums = accumulate(odd_sums, bitcast<vec4<f32>>(words & vec4(0xffff0000u)), value);
        }
    }
    for (var index = 0u; index < 4u; index++) {
        let query = id.y * TILE_QUERIES + 8u * lane + 2u * index;
        bounds[query * row_count + row] += query_weights[query] * even_sums[index];
        bounds[(query + 1u) * row_count + row] += query_weights[query + 1u] * odd_sums[index];
    }
}

fn compute_bin(bound: f32) -> u32 {
    return min(u32(bound * BIN_COUNT), BIN_COUNT - 1u);
}

// One workgroup a query lists the rows of as many of the highest histogram bins as fit its list.
@compute @workgroup_size(WORKGROUP_SIZE)
fn select_candidates(
    @builtin(workgroup_id) workgroup: vec3<u32>,
    @builtin(num_workgroups) workgroup_counts: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let row_count = arrayLength(&is_row_allowed);
    let first_bound = workgroup.x * row_count;
    let list_length = arrayLength(&candidate_lists) / workgroup_counts.x;
    let list_start = workgroup.x * list_length;
    for (var bin = thread; bin < BIN_COUNT; bin += WORKGROUP_SIZE) {
        atomicStore(&histogram[bin], 0u);
    }
    workgroupBarrier();
    for (var row = thread; row < row_count; row += WORKGROUP_SIZE) {
        if is_row_allowed[row] != 0u {
            atomicAdd(&histogram[compute_bin(bounds[first_bound + row])], 1u);
        }
    }
    workgroupBarrier();
    if thread == 0u {
        var bin = u32(BIN_COUNT);
        var count = 0u;
        while bin > 0u && count + atomicLoad(&histogram[bin - 1u]) < list_length {
            bin--;
            count += atomicLoad(&histogram[bin]);
        }
        cutoff_bin = bin;
        atomicStore(&candidate_count, 0u);
        candidate_lists[list_start] = vec2(count, bin);
    }
    workgroupBarrier();
    for (var row = thread; row < row_count; row += WORKGROUP_SIZE) {
        let bound = bounds[first_bound + row];
        if is_row_allowed[row] != 0u && compute_bin(bound) >= cutoff_bin {
            let index = list_start + 1u + atomicAdd(&candidate_count, 1u);
            candidate_lists[index] = vec2(row, bitcast<u32>(bound));
        }
    }
}
