// The autoencoder's gradient step. `cpu/trainer.rs` is the same computation on the CPU.
//
// A row (a sample or a unit) is spread over LANE_COUNT threads, with four dimensions in each.
// Gradients are summed in fixed point, so the result does not depend on the order of the threads.
//
// The host defines QUAD_COUNT, LANE_COUNT, WORKGROUP_SIZE, K, WEIGHT_ZERO, MAX_UNIT_SCALE,
// GRADIENT_SCALE, LEARNING_RATE and ADAGRAD_EPSILON.

struct Scalars {
    // The least-squares factor between the batch's reconstructions and its samples.
    gain: f32,
    // The bits of the largest absolute weight.
    max_weight: atomic<u32>,
}

@group(0) @binding(0) var<storage, read> samples: array<u32>;
@group(0) @binding(1) var<storage, read_write> top_keys: array<u32>;
@group(0) @binding(2) var<storage, read_write> units: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read_write> reconstructions: array<vec4<f32>>;
// For each sample: reconstruction . sample, and reconstruction . reconstruction.
@group(0) @binding(4) var<storage, read_write> products: array<vec2<f32>>;
@group(0) @binding(5) var<storage, read_write> scalars: Scalars;
@group(0) @binding(6) var<storage, read_write> gradients: array<atomic<i32>>;
@group(0) @binding(7) var<storage, read_write> squared_errors: array<f32>;
@group(0) @binding(8) var<storage, read_write> is_unit_used: array<atomic<u32>>;
@group(0) @binding(9) var<storage, read_write> adagrad_accumulators: array<f32>;
@group(0) @binding(10) var<storage, read_write> quantized_units: array<u32>;

var<workgroup> partial_sums: array<vec2<f32>, WORKGROUP_SIZE>;

// Sums `value` over each aligned run of `width` threads. All threads of the workgroup must call it.
fn sum_across_threads(value: vec2<f32>, thread_id: u32, width: u32) -> vec2<f32> {
    let thread = thread_id % WORKGROUP_SIZE;
    workgroupBarrier();
    partial_sums[thread] = value;
    for (var stride = width / 2u; stride > 0u; stride /= 2u) {
        workgroupBarrier();
        if thread % width < stride {
            partial_sums[thread] += partial_sums[thread + stride];
        }
    }
    workgroupBarrier();
    return partial_sums[thread - thread % width];
}

fn dot_rows(a: vec4<f32>, b: vec4<f32>, thread_id: u32) -> f32 {
    return sum_across_threads(vec2(dot(a, b), 0.0), thread_id, LANE_COUNT).x;
}

fn normalize_row(row: vec4<f32>, thread_id: u32) -> vec4<f32> {
    return row * inverseSqrt(max(dot_rows(row, row, thread_id), 1e-30));
}

// The four dimensions of a row that one thread holds.
struct Element {
    row: u32,
    quad: u32,
    index: u32,
    // False for threads that only pad a row or the last workgroup; they hold zeros.
    is_valid: bool,
}

fn locate_element(thread_id: u32, row_count: u32) -> Element {
    let row = thread_id / LANE_COUNT;
    let quad = thread_id % LANE_COUNT;
    return Element(row, quad, row * QUAD_COUNT + quad, row < row_count && quad < QUAD_COUNT);
}

fn load_sample(element: Element, thread_id: u32) -> vec4<f32> {
    var values = vec4(0.0);
    if element.is_valid {
        values = vec4<f32>(unpack4xI8(samples[element.index]));
    }
    return normalize_row(values, thread_id);
}

// Returns the index of a sample's unit at `rank`, or -1 if its activation is not positive.
fn find_active_unit(element: Element, rank: u32) -> i32 {
    if !element.is_valid {
        return -1;
    }
    let key = top_keys[element.row * K + rank];
    return select(-1, i32(~key & 0xffffu), (key >> 16u) > 0x8000u);
}

fn load_unit(unit: i32, quad: u32) -> vec4<f32> {
    if unit < 0 {
        return vec4(0.0);
    }
    return units[u32(unit) * QUAD_COUNT + quad];
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn reconstruct_samples(@builtin(global_invocation_id) id: vec3<u32>) {
    let element = locate_element(id.x, arrayLength(&samples) / QUAD_COUNT);
    let values = load_sample(element, id.x);
    var reconstruction = vec4(0.0);
    for (var rank = 0u; rank < K; rank++) {
        let weights = load_unit(find_active_unit(element, rank), element.quad);
        reconstruction += dot_rows(weights, values, id.x) * weights;
    }
    let terms = vec2(dot(reconstruction, values), dot(reconstruction, reconstruction));
    let sums = sum_across_threads(terms, id.x, LANE_COUNT);
    if element.is_valid {
        reconstructions[element.index] = reconstruction;
        if element.quad == 0u {
            products[element.row] = sums;
        }
    }
}

// Runs as one workgroup.
@compute @workgroup_size(WORKGROUP_SIZE)
fn fit_gain(@builtin(global_invocation_id) id: vec3<u32>) {
    var terms = vec2(0.0);
    for (var row = id.x; row < arrayLength(&products); row += WORKGROUP_SIZE) {
        terms += products[row];
    }
    let sums = sum_across_threads(terms, id.x, WORKGROUP_SIZE);
    if id.x == 0u {
        scalars.gain = sums.x / max(sums.y, 1e-30);
        atomicStore(&scalars.max_weight, 0u);
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn accumulate_gradients(@builtin(global_invocation_id) id: vec3<u32>) {
    let element = locate_element(id.x, arrayLength(&samples) / QUAD_COUNT);
    let values = load_sample(element, id.x);
    var residual = vec4(0.0);
    if element.is_valid {
        residual = values - scalars.gain * reconstructions[element.index];
    }
    let squared_error = dot_rows(residual, residual, id.x);
    if element.is_valid && element.quad == 0u {
        squared_errors[element.row] = squared_error;
    }
    for (var rank = 0u; rank < K; rank++) {
        let unit = find_active_unit(element, rank);
        let weights = load_unit(unit, element.quad);
        let terms = vec2(dot(weights, values), dot(weights, residual));
        let sums = sum_across_threads(terms, id.x, LANE_COUNT);
        if unit >= 0 {
            // The weights are tied: one term for the decoder, one for the encoder.
            let descent = vec4<i32>(round(GRADIENT_SCALE * (sums.x * residual + sums.y * values)));
            for (var lane = 0u; lane < 4u; lane++) {
                let index = (u32(unit) * 4u + lane) * QUAD_COUNT + element.quad;
                atomicAdd(&gradients[index], descent[lane]);
            }
            if element.quad == 0u {
                atomicStore(&is_unit_used[unit], 1u);
            }
        }
    }
}

// Applies and clears the gradients. A unit with no gradient does not change.
@compute @workgroup_size(WORKGROUP_SIZE)
fn update_units(@builtin(global_invocation_id) id: vec3<u32>) {
    let element = locate_element(id.x, arrayLength(&units) / QUAD_COUNT);
    var weights = vec4(0.0);
    var descent = vec4(0.0);
    var accumulator = 0.0;
    if element.is_valid {
        weights = units[element.index];
        accumulator = adagrad_accumulators[element.row];
        for (var lane = 0u; lane < 4u; lane++) {
            let index = (element.row * 4u + lane) * QUAD_COUNT + element.quad;
            descent[lane] = f32(atomicExchange(&gradients[index], 0)) / GRADIENT_SCALE;
        }
    }
    descent -= dot_rows(descent, weights, id.x) * weights;
    accumulator += dot_rows(descent, descent, id.x);
    let step_size = LEARNING_RATE * inverseSqrt(accumulator + ADAGRAD_EPSILON);
    weights = normalize_row(weights + step_size * descent, id.x);
    // Every thread of the row has read the accumulator before it is replaced.
    storageBarrier();
    if element.is_valid {
        units[element.index] = weights;
        if element.quad == 0u {
            adagrad_accumulators[element.row] = accumulator;
        }
        let magnitudes = bitcast<vec4<u32>>(abs(weights));
        let max_weight = max(max(magnitudes.x, magnitudes.y), max(magnitudes.z, magnitudes.w));
        if max_weight > atomicLoad(&scalars.max_weight) {
            atomicMax(&scalars.max_weight, max_weight);
        }
    }
}

// Writes the units in the layout of `top_k.wgsl`, one word a thread. Zeros pad the last group.
@compute @workgroup_size(WORKGROUP_SIZE)
fn quantize_units(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= arrayLength(&quantized_units) {
        return;
    }
    let unit = id.x / (16u * QUAD_COUNT) * 16u + id.x % 16u;
    let index = unit * QUAD_COUNT + id.x / 16u % QUAD_COUNT;
    var weights = vec4(0.0);
    if index < arrayLength(&units) {
        weights = units[index];
    }
    let max_weight = bitcast<f32>(atomicLoad(&scalars.max_weight));
    let scale = min(MAX_UNIT_SCALE, (WEIGHT_ZERO - 1.0) / max_weight);
    quantized_units[id.x] = pack4xU8(vec4<u32>(round(scale * weights) + WEIGHT_ZERO));
}
