//! Times a search, a bulk put and a batch of region histograms through the exported C functions and
//! through the Rust API. Both start from the same arrays and end by freeing their results. They
//! alternate in one process, so that they share the library's code and the machine's load.
#![allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks, clippy::unwrap_used)]

use std::ffi::CString;
use std::hint::black_box;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use shapedb::random::Random;
use shapedb::{Anchors, Database, Encoded, Histogram, Region, SparseCodes};
use shapedb_capi::database::*;
use shapedb_capi::features::shapedb_features;
use shapedb_capi::histogram::*;
use shapedb_capi::model::*;
use shapedb_capi::object::shapedb_free;
use shapedb_capi::region::*;
use shapedb_capi::search::*;
use shapedb_capi::snapshot::*;
use shapedb_capi::status::shapedb_status::SHAPEDB_OK;
use shapedb_capi::transaction::*;

const BIT_COUNT: usize = 8000;
const MEASUREMENT_DURATION: Duration = Duration::from_millis(1500);

/// Calls an exported function, and returns its output parameter.
macro_rules! create {
    ($function:ident, $($argument:expr),*) => {{
        let mut object = null_mut();
        assert_eq!($function($($argument,)* &mut object), SHAPEDB_OK);
        object
    }};
}

struct Size {
    model_count: usize,
    feature_count: usize,
    put_count: usize,
    region_count: usize,
}

fn generate_codes(random: &mut Random, feature_count: usize) -> Vec<[u32; 3]> {
    let third = BIT_COUNT / 3;
    let generate_code = |_| [0, 1, 2].map(|part| (part * third + random.next_below(third)) as u32);
    (0..feature_count).map(generate_code).collect()
}

fn convert_codes(codes: &[[u32; 3]]) -> SparseCodes {
    SparseCodes::from_padded(codes.as_flattened(), 3).unwrap()
}

/// Prints the median microseconds of each operation.
fn compare_times(name: &str, mut run_rust: impl FnMut(), mut run_c: impl FnMut()) {
    let mut operations: [(&mut dyn FnMut(), Vec<f64>); 2] =
        [(&mut run_rust, vec![]), (&mut run_c, vec![])];
    let end_time = Instant::now() + MEASUREMENT_DURATION;
    while Instant::now() < end_time {
        for (operation, durations) in &mut operations {
            let start_time = Instant::now();
            operation();
            durations.push(start_time.elapsed().as_secs_f64() * 1e6);
        }
    }
    let [rust, c] = operations.map(|(_, mut durations)| {
        durations.sort_by(f64::total_cmp);
        durations[durations.len() / 2]
    });
    println!("{name}: Rust {rust:.1} us, C {c:.1} us, {:+.1}%", 100.0 * (c / rust - 1.0));
}

/// Returns the database through both interfaces. The first model has anchors in the unit cube.
unsafe fn create_database(
    path: &Path,
    size: &Size,
    model_count: usize,
) -> (Database, *mut shapedb_database) {
    let random = &mut Random::new(1);
    let positions = Vec::from_iter((0..size.feature_count).map(|_| generate_point(random)));
    let anchors = Anchors::from_positions(&positions).unwrap();
    let database = Database::create(path, BIT_COUNT as u32).unwrap();
    let mut transaction = database.write().unwrap();
    for index in 0..model_count {
        let codes = convert_codes(&generate_codes(random, size.feature_count));
        let anchors = (index == 0).then(|| anchors.clone());
        transaction.put(&index.to_string(), Encoded::new(codes, anchors).unwrap()).unwrap();
    }
    transaction.commit().unwrap();
    let path = CString::new(path.to_str().unwrap()).unwrap();
    (database, unsafe { create!(shapedb_database_open, path.as_ptr(), null()) })
}

fn generate_point(random: &mut Random) -> [f64; 3] {
    [(); 3].map(|()| random.next_below(1000) as f64 / 1000.0)
}

#[allow(unsafe_op_in_unsafe_fn)]
unsafe fn measure_size(size: &Size) {
    let directory = tempfile::tempdir().unwrap();
    let (database, c_database) =
        create_database(&directory.path().join("a"), size, size.model_count);
    let snapshot = database.snapshot().unwrap();
    let c_snapshot = create!(shapedb_snapshot_open, c_database.as_ref());
    let random = &mut Random::new(2);
    let codes = generate_codes(random, size.feature_count);
    let features = shapedb_features {
        struct_size: size_of::<shapedb_features>(),
        feature_count: codes.len(),
        bits: codes.as_ptr().cast(),
        bits_length: 3 * codes.len(),
        ..std::mem::zeroed()
    };

    compare_times(
        &format!("top 10 of {} models of {} features", size.model_count, size.feature_count),
        || drop(black_box(snapshot.search(&Histogram::of(&convert_codes(&codes)), 10).unwrap())),
        || {
            let query = create!(shapedb_histogram_from_features, &features);
            let hits = create!(
                shapedb_snapshot_search,
                c_snapshot.as_ref(),
                &query.cast_const(),
                1,
                10,
                null()
            );
            shapedb_free(hits.cast());
            shapedb_free(query.cast());
        },
    );

    let centers = Vec::from_iter((0..size.region_count).map(|_| generate_point(random)));
    let model = snapshot.get_model("0").unwrap();
    let c_model = create!(shapedb_snapshot_get_model, c_snapshot.as_ref(), c"0".as_ptr());
    compare_times(
        &format!("histograms of {} balls", size.region_count),
        || {
            let balls =
                Vec::from_iter(centers.iter().map(|&center| Region::ball(center, 0.25).unwrap()));
            black_box(model.sum_each(&balls).unwrap());
        },
        || {
            let create_ball =
                |center: &[f64; 3]| create!(shapedb_region_create_ball, center.as_ptr(), 0.25);
            let balls = Vec::from_iter(centers.iter().map(create_ball));
            let histograms = create!(
                shapedb_model_sum_regions,
                c_model.as_ref(),
                null(),
                balls.as_ptr().cast(),
                balls.len()
            );
            shapedb_free(histograms.cast());
            balls.into_iter().for_each(|ball| shapedb_free(ball.cast()));
        },
    );

    // Each writer needs a database of its own. Neither commits, which would time only the disk.
    let (_, c_database) = create_database(&directory.path().join("b"), size, 0);
    let mut transaction = create_database(&directory.path().join("c"), size, 0).0.write().unwrap();
    let c_transaction = create!(shapedb_transaction_begin, c_database.as_ref());
    let keys = Vec::from_iter((0..size.put_count).map(|index| index.to_string()));
    let c_keys = Vec::from_iter(keys.iter().map(|key| CString::new(key.as_str()).unwrap()));
    compare_times(
        &format!("put of {} models", size.put_count),
        || keys.iter().for_each(|key| transaction.put(key, convert_codes(&codes)).unwrap()),
        || {
            for key in &c_keys {
                let status =
                    shapedb_transaction_put(c_transaction, key.as_ptr(), &features, 1, null(), 0);
                assert_eq!(status, SHAPEDB_OK);
            }
        },
    );
    shapedb_free(c_transaction.cast());
}

fn main() {
    let small = Size { model_count: 100, feature_count: 50, put_count: 10, region_count: 10 };
    let large =
        Size { model_count: 10_000, feature_count: 2000, put_count: 100, region_count: 1000 };
    for size in [small, large] {
        unsafe { measure_size(&size) };
    }
}
