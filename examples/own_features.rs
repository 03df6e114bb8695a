//! Indexes an application's own features, with no meshes: trains a codebook, stores it in a
//! database together with the codes, and searches after reopening the database.
//!
//! ```text
//! cargo run --release --example own_features
//! ```

use ndarray::{Array2, Axis};
use shapedb::codebook::{Codebook, TrainOptions};
use shapedb::random::Random;
use shapedb::{Channel, Database, Histogram};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CHANNEL_NAME: &str = "embedding";
const OBJECT_COUNT: u64 = 40;

/// Simulates the application's feature extractor: 200 noisy features of 96 values, clustered around
/// 20 patterns that are specific to the object. Each `observation` has different noise.
fn extract_features(object: u64, observation: u64) -> Array2<f32> {
    let mut pattern_random = Random::new(object);
    let mut noise_random = Random::new(object + (observation << 32));
    let patterns = Array2::from_shape_simple_fn((20, 96), || pattern_random.normal());
    Array2::from_shape_fn((200, 96), |(row, column)| {
        (patterns[[row % 20, column]] + 0.5 * noise_random.normal()) as f32
    })
}

fn build_database(path: &std::path::Path) -> Result<()> {
    let objects: Vec<_> = (0..OBJECT_COUNT).map(|object| extract_features(object, 1)).collect();
    let views: Vec<_> = objects.iter().map(|features| features.view()).collect();
    let options = TrainOptions { units: 2000, ..TrainOptions::default() };
    let codebook = Codebook::train(ndarray::concatenate(Axis(0), &views)?.view(), &options)?;
    let channel =
        Channel::new(CHANNEL_NAME, codebook.bits())?.with_codebook("", codebook.to_bytes());
    Database::create_with(path, |transaction| {
        transaction.add_channel(channel)?;
        for (object, features) in objects.iter().enumerate() {
            transaction.put(&format!("object {object}"), codebook.encode(features.view())?)?;
        }
        Ok(())
    })?;
    Ok(())
}

fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("db");
    build_database(&path)?;

    let database = Database::open(&path)?;
    let snapshot = database.snapshot()?;
    let codebook = Codebook::from_bytes(snapshot.channel(CHANNEL_NAME)?.codebook().clone())?;
    let query = Histogram::of(&codebook.encode(extract_features(7, 2).view())?);
    println!("Nearest to another observation of object 7:");
    for hit in database.search(&query, 3)? {
        println!("{:.3}  {}", hit.score, hit.key);
    }
    Ok(())
}
