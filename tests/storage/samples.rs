//! Seeded models, and what tests compare databases by.

use std::ops::Range;

use shapedb::random::Random;
use shapedb::{Anchors, Database, Encoded, Histogram, Model, Region, Result};
use shapedb::{Snapshot, SparseCodes, Transaction};

pub const BITS: u32 = 300;

/// Returns `full` if `SHAPEDB_FULL` is set, and otherwise `quick`.
pub fn select_test_size(quick: usize, full: usize) -> usize {
    if std::env::var_os("SHAPEDB_FULL").is_some() { full } else { quick }
}

/// Codes of up to three bits, the low ones far more often.
pub fn generate_codes(seed: u64, features: usize, bits: u32) -> SparseCodes {
    let mut random = Random::new(seed);
    let code = |_| {
        let mut code =
            [(); 3].map(|()| (random.next_f64().powi(3) * f64::from(bits)) as u32).to_vec();
        code.sort_unstable();
        code.dedup();
        code
    };
    SparseCodes::from_rows((0..features).map(code)).unwrap()
}

pub fn generate_features(seed: u64, features: usize, bits: u32) -> Encoded {
    let mut random = Random::new(!seed);
    let positions: Vec<_> = (0..features).map(|_| [(); 3].map(|()| random.next_f64())).collect();
    let anchors = Anchors::from_positions(&positions).unwrap();
    Encoded::new(generate_codes(seed, features, bits), Some(anchors)).unwrap()
}

pub fn format_key(seed: u64) -> String {
    format!("m{seed:06}")
}

pub fn generate_query(seed: u64) -> Histogram {
    Histogram::of(&generate_codes(seed, 20, BITS))
}

/// Stores models that each have codes, anchors, an attribute, a blob and a region.
pub fn put_models(transaction: &mut Transaction, seeds: Range<u64>) -> Result<()> {
    for seed in seeds {
        let model =
            Model::from(generate_features(seed, 20, BITS)).with_attribute("seed", seed as f64);
        transaction.put(&format_key(seed), model.with_blob("note", seed.to_string()))?;
        transaction.put_region(&format_key(seed), "corner", &Region::ball([0.0; 3], 0.9)?)?;
    }
    Ok(())
}

pub fn commit_models(database: &Database, seeds: Range<u64>) -> Result<()> {
    let mut transaction = database.write()?;
    put_models(&mut transaction, seeds)?;
    transaction.commit()
}

/// Returns the export of a version, followed by some search results.
pub fn dump_snapshot(snapshot: &Snapshot) -> Result<String> {
    let mut export = Vec::new();
    snapshot.export(&mut export)?;
    Ok(String::from_utf8(export).unwrap() + &dump_search_results(snapshot)?)
}

pub fn dump_search_results(snapshot: &Snapshot) -> Result<String> {
    let answer = |seed| {
        let query = generate_query(seed);
        Ok(format!("{:?}{:?}\n", snapshot.search(&query, 3)?, snapshot.search_regions(&query, 3)?))
    };
    (0..4).map(answer).collect()
}
