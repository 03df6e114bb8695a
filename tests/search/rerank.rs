//! Re-ranking by diffusion, on models whose similarities form a chain and a cluster.

use shapedb::random::Random;
use shapedb::{Database, Histogram, Hit, Result, Search, SparseCodes};

fn create_codes(bits: impl Iterator<Item = u32>) -> SparseCodes {
    SparseCodes::from_rows(bits.map(|bit| [bit])).expect("single bits are valid codes")
}

/// Returns model `step` of a chain in which each model has 80% of its bits in common with the next.
fn create_chain_codes(step: u32) -> SparseCodes {
    create_codes(8 * step..8 * step + 40)
}

fn sample_noise_bits(random: &mut Random) -> Vec<u32> {
    (0..8).map(|_| 300 + random.next_below(3700) as u32).collect()
}

fn count_chain_hits(hits: Vec<Hit>) -> usize {
    hits.iter().filter(|hit| hit.key.starts_with("chain")).count()
}

/// Stores a chain of 7 models, a cluster of 15 that overlaps its start, and unrelated models.
fn create_database(unrelated_count: usize) -> Result<(tempfile::TempDir, Database)> {
    let directory = tempfile::tempdir().expect("a temporary directory can be created");
    let database = Database::create(directory.path(), 4000)?;
    let mut random = Random::new(1);
    let mut transaction = database.write()?;
    for step in 1..8 {
        transaction.put(
            &format!("chain {step}"),
            create_codes(create_chain_codes(step).flat().iter().copied().chain(0..4)),
        )?;
    }
    for index in 0..15 {
        transaction.put(
            &format!("decoy {index}"),
            create_codes((0..8).chain(200..240).chain(sample_noise_bits(&mut random))),
        )?;
    }
    for index in 0..unrelated_count {
        transaction.put(
            &format!("other {index}"),
            create_codes(sample_noise_bits(&mut random).into_iter().chain([1])),
        )?;
    }
    transaction.commit()?;
    Ok((directory, database))
}

fn search_with_reranking(database: &Database, k: usize) -> Result<Vec<Hit>> {
    database.search(
        &Histogram::of(&create_chain_codes(0)),
        Search { k, rerank: true, ..Search::default() },
    )
}

#[test]
fn reranking_promotes_the_whole_chain_above_a_nearer_cluster() -> Result<()> {
    let (_directory, database) = create_database(300)?;
    assert_eq!(count_chain_hits(database.search(&Histogram::of(&create_chain_codes(0)), 7)?), 4);
    assert_eq!(count_chain_hits(search_with_reranking(&database, 7)?), 7);
    Ok(())
}

#[test]
fn every_k_gives_a_prefix_of_the_same_ranking() -> Result<()> {
    let (_directory, database) = create_database(400)?;
    let ranking = search_with_reranking(&database, usize::MAX)?;
    assert_eq!(ranking.len(), 422);
    assert!(ranking.is_sorted_by(|a, b| a.score >= b.score));
    assert!(ranking.iter().all(|hit| (0.0..1.0).contains(&hit.score)));
    for k in [0, 1, 10, 256, 300] {
        assert_eq!(search_with_reranking(&database, k)?, ranking[..k]);
    }
    let search = Search { k: 50, min_score: ranking[4].score, rerank: true, ..Search::default() };
    assert_eq!(database.search(&Histogram::of(&create_chain_codes(0)), search)?, ranking[..5]);
    Ok(())
}

#[test]
fn copies_of_the_query_rank_first_and_change_no_other_hit() -> Result<()> {
    let (_directory, database) = create_database(30)?;
    let before = search_with_reranking(&database, 100)?;
    let mut transaction = database.write()?;
    (0..20).try_for_each(|copy| transaction.put(&format!("copy {copy}"), create_chain_codes(0)))?;
    transaction.commit()?;
    let after = search_with_reranking(&database, 100)?;
    assert!(after[..20].iter().all(|hit| hit.key.starts_with("copy") && hit.score == 1.0));
    assert_eq!(after[20..], before);
    Ok(())
}

#[test]
fn removed_models_do_not_affect_the_ranking() -> Result<()> {
    let (_small_directory, small) = create_database(0)?;
    let (_large_directory, large) = create_database(300)?;
    let mut transaction = large.write()?;
    (0..300).try_for_each(|index| transaction.remove(&format!("other {index}")).map(drop))?;
    transaction.commit()?;
    assert_eq!(search_with_reranking(&large, 100)?, search_with_reranking(&small, 100)?);
    Ok(())
}

#[test]
fn reranking_succeeds_without_similar_models() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(directory.path(), 4000)?;
    assert_eq!(search_with_reranking(&database, 5)?, []);
    let mut transaction = database.write()?;
    transaction.put("unrelated", create_chain_codes(20))?;
    transaction.commit()?;
    assert_eq!(search_with_reranking(&database, 5)?[0].score, 0.0);
    Ok(())
}
