//! Applies the same operations to a database and to a map, and compares their search results.
//! The fuzzer drives it too.

use std::collections::BTreeMap;

use shapedb::random::Random;
use shapedb::{Channel, Comparison, Database, Filter, Histogram, Metric, Model, Region};
use shapedb::{Search, Snapshot, SparseCodes, Transaction};

use crate::disk::MemoryDisk;

type Counts = BTreeMap<u32, f64>;

#[derive(Clone)]
struct ExpectedModel {
    codes: SparseCodes,
    group: f64,
    /// The counts of its first feature, while that is a named region and not stale.
    region: Option<Counts>,
}

pub struct ReferenceModel {
    disk: MemoryDisk,
    database: Database,
    channel: Channel,
    transaction: Option<Transaction>,
    pending: BTreeMap<String, ExpectedModel>,
    committed: BTreeMap<String, ExpectedModel>,
}

fn count_bits(bits: &[u32]) -> Counts {
    let mut counts = Counts::new();
    bits.iter().for_each(|&bit| *counts.entry(bit).or_default() += 1.0);
    counts
}

impl ReferenceModel {
    /// `configuration` selects the bit count, the bit weights and the metric.
    pub fn new(configuration: u8) -> Self {
        let bits = [4, 60, 3000, 70_000][usize::from(configuration % 4)];
        let channel = Channel::new("c", bits).unwrap();
        let mut random = Random::new(0);
        let weights: Vec<_> =
            (0..bits).map(|_| (random.next_below(20) as f64).powi(2) / 9.0).collect();
        let channel = match configuration / 4 % 3 {
            0 => channel,
            1 => channel.with_bit_weights(&weights).unwrap(),
            _ => channel.with_metric(Metric::Intersection),
        };
        let disk = MemoryDisk::default();
        let database = disk
            .options()
            .create_with("/db", |transaction| transaction.add_channel(channel.clone()));
        let database = database.unwrap();
        Self {
            disk,
            database,
            channel,
            transaction: None,
            pending: BTreeMap::new(),
            committed: BTreeMap::new(),
        }
    }

    /// Few distinct seeds, so that scores tie; occasionally one bit with a huge count.
    fn generate_codes(&self, random: &mut Random) -> SparseCodes {
        let mut random = Random::new(random.next_below(400) as u64);
        let bits = self.channel.bits();
        let features = [1, 3, 30, 300][random.next_below(4)];
        let skew = 1 + random.next_below(6) as i32;
        let mut rows = Vec::new();
        for _ in 0..features {
            let bit = |_| (random.next_f64().powi(skew) * f64::from(bits)) as u32;
            rows.push(count_bits(&[0, 1, 2].map(bit)).into_keys().collect::<Vec<_>>());
        }
        if random.next_below(40) == 0 {
            rows.extend(vec![vec![random.next_below(4) as u32]; 6000]);
        }
        SparseCodes::from_rows(rows).unwrap()
    }

    pub fn step(&mut self, operation: u8, seed: u64) {
        let random = &mut Random::new(seed);
        match operation % 16 {
            0..=7 => {
                let mut transaction =
                    self.transaction.take().unwrap_or_else(|| self.database.write().unwrap());
                for _ in 0..[1, 1, 20, 150][random.next_below(4)] {
                    self.apply_change(&mut transaction, operation % 16, random);
                }
                self.transaction = Some(transaction);
            }
            8..=11 => {
                self.transaction
                    .take()
                    .into_iter()
                    .for_each(|transaction| transaction.commit().unwrap());
                self.committed = self.pending.clone();
            }
            other => {
                self.transaction = None;
                self.pending = self.committed.clone();
                match other {
                    12 => self.database.compact().unwrap(),
                    13 => self.database = self.disk.options().open("/db").unwrap(),
                    14 => assert!(self.disk.options().verify("/db").unwrap().faults.is_empty()),
                    _ => {}
                }
            }
        }
        self.assert_same_results(&self.database.snapshot().unwrap(), random);
    }

    fn apply_change(&mut self, transaction: &mut Transaction, operation: u8, random: &mut Random) {
        let [key, other] = [(); 2].map(|()| format!("k{}", random.next_below(600)));
        match (operation, self.pending.get_mut(&key)) {
            (0..=3, _) => {
                let codes = self.generate_codes(random);
                let group = random.next_below(10) as f64;
                let model = Model::from(codes.clone()).with_attribute("group", group);
                transaction.put(&key, model).unwrap();
                self.pending.insert(key, ExpectedModel { codes, group, region: None });
            }
            (4, _) => {
                assert_eq!(transaction.remove(&key).unwrap(), self.pending.remove(&key).is_some());
            }
            (5, Some(expected)) => {
                expected.group += 1.0;
                let set = [("group".to_owned(), expected.group.into())];
                transaction.update_attributes(&key, |attributes| attributes.extend(set)).unwrap();
            }
            (6, Some(expected)) => {
                transaction.put_region(&key, "first", &Region::features([0])).unwrap();
                expected.region = Some(count_bits(expected.codes.get(0).unwrap()));
            }
            (_, existing) => {
                let is_allowed =
                    existing.is_some() && (key == other || !self.pending.contains_key(&other));
                assert_eq!(transaction.rename(&key, &other).is_ok(), is_allowed);
                if is_allowed {
                    let expected = self.pending.remove(&key).unwrap();
                    self.pending.insert(other, expected);
                }
            }
        }
    }

    fn compute_score(&self, a: &Counts, b: &Counts) -> f64 {
        let shared = a.iter().filter_map(|(bit, &x)| Some((*bit, x, *b.get(bit)?)));
        if self.channel.metric() == Metric::Intersection {
            let [a_total, b_total] = [a, b].map(|counts| counts.values().sum::<f64>());
            return shared.map(|(_, x, y)| (x / a_total).min(y / b_total)).sum();
        }
        let square = |bit: u32| self.channel.bit_weights().map_or(1.0, |w| w[bit as usize].powi(2));
        let norm = |counts: &Counts| counts.iter().map(|(&bit, n)| square(bit) * n).sum::<f64>();
        let product: f64 = shared.map(|(bit, x, y)| square(bit) * (x * y).sqrt()).sum();
        if product > 0.0 { product / (norm(a) * norm(b)).sqrt() } else { 0.0 }
    }

    fn assert_same_results(&self, snapshot: &Snapshot, random: &mut Random) {
        assert!(snapshot.keys().unwrap().iter().eq(self.committed.keys()));
        if let Some((key, expected)) = self.committed.iter().nth(random.next_below(600)) {
            assert_eq!(
                *snapshot.get_model(key).unwrap().encoded().unwrap().codes(),
                expected.codes
            );
        }
        let codes = self.generate_codes(random);
        let histogram = Histogram::of(&codes);
        let query = count_bits(codes.flat());
        let k = [1, 10, 10, 1000][random.next_below(4)];
        let min_group = [0.0, 0.0, 8.0][random.next_below(3)];
        let filter = (min_group > 0.0)
            .then(|| Filter::compare("group", Comparison::GreaterOrEqual, min_group));
        let min_score = [0.0, 0.0, 0.3141][random.next_below(3)];
        let search = Search { k, filter, min_score, ..Search::default() };

        let assert_top_k =
            |hits: Vec<(String, f64)>, get_counts: fn(&ExpectedModel) -> Option<Counts>| {
                let matching =
                    self.committed.iter().filter(|(_, expected)| expected.group >= min_group);
                let scores = matching.filter_map(|(key, expected)| {
                    Some((key, self.compute_score(&query, &get_counts(expected)?)))
                });
                let scores: BTreeMap<_, _> =
                    scores.filter(|&(_, score)| score >= min_score).collect();
                let mut best: Vec<_> = scores.iter().collect();
                best.sort_by(|a, b| b.1.total_cmp(a.1));
                assert_eq!(hits.len(), best.len().min(k));
                for ((key, score), (best_key, best)) in hits.iter().zip(best) {
                    assert!((score - best).abs() < 1e-11 && (score - scores[key]).abs() < 1e-11);
                    // Scores that differ by rounding alone may come in either order.
                    let mut other_scores = scores.values();
                    assert!(
                        key == *best_key
                            || other_scores
                                .any(|score| score != best && (score - best).abs() < 1e-11)
                    );
                }
            };
        let hits = snapshot.search(&histogram, &search).unwrap();
        let hits = hits.into_iter().map(|hit| (hit.key, hit.score));
        assert_top_k(hits.collect(), |expected| Some(count_bits(expected.codes.flat())));
        let hits = snapshot.search_regions(&histogram, &search).unwrap();
        let hits = hits.into_iter().map(|hit| (hit.key, hit.score));
        assert_top_k(hits.collect(), |expected| expected.region.clone());
    }
}
