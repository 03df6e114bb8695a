//! Finding the ball of each model that is most similar to a query.
//!
//! Only a family of balls is scored, so the result is approximate: centres at anchors, sampled over
//! the model and then around the best so far; radii in eight steps to each doubling.

use rayon::prelude::*;

use super::options::Search;
use super::query::{ChannelQuery, ResolvedQuery};
use super::top_k::{ScoredRow, search_top_k};
use crate::codes::{Encoded, Histogram, Metric, Region, Scorer, round_score};
use crate::error::Result;
use crate::fork::run_fork_safe;
use crate::storage::{RowKind, VersionReader};

/// The minimum number of models, by whole-model score, whose balls are scored.
const MIN_SHORTLIST_SIZE: usize = 40;
/// The number of centres sampled over the whole model.
const GLOBAL_CENTER_COUNT: usize = 32;
/// The number of centres of each refinement round.
const LOCAL_CENTER_COUNT: usize = 8;
/// Each refinement round samples the nearest 1/n of the anchors around the best centre.
const REFINEMENT_DIVISORS: [usize; 2] = [24, 160];
/// Eight for each doubling of the radius, so the smallest ball is a 256th of the largest.
const SHELL_COUNT: usize = 64;

/// The ball of a model that is most similar to a query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BallHit {
    /// The model's key.
    pub key: String,
    /// The exact score of the ball's histogram, from 0 to 1.
    pub score: f64,
    /// The ball's centre, which is one of the model's anchors.
    pub center: [f64; 3],
    /// The ball's radius.
    pub radius: f64,
}

pub(crate) fn search_best_balls(
    query: &ResolvedQuery<'_>,
    search: &Search,
) -> Result<Vec<BallHit>> {
    search.validate()?;
    search.reject_rerank("ball")?;
    let channel_query = query.get_single_channel()?;
    let shortlist = search.shortlist(search.k.saturating_mul(2).max(MIN_SHORTLIST_SIZE));
    let models = search_top_k(query, RowKind::Models, &shortlist)?.into_par_iter();
    let hits = models.filter_map(|row| score_model(query.reader, channel_query, &row).transpose());
    let mut hits = run_fork_safe(|| hits.collect::<Result<Vec<_>>>())?;
    hits.retain(|hit| hit.score >= search.min_score);
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.key.cmp(&b.key)));
    hits.truncate(search.k);
    Ok(hits)
}

/// Returns `None` if the model has no anchors in the query's channel.
fn score_model(
    reader: VersionReader<'_>,
    query: &ChannelQuery<'_>,
    row: &ScoredRow<'_>,
) -> Result<Option<BallHit>> {
    let record = row.record.decode()?;
    let Some(entry) = record.get_codes_entry(query.id) else { return Ok(None) };
    let model = reader.read_features(entry)?;
    let Some((center, radius)) = find_best_ball(&query.scorer, &model) else { return Ok(None) };
    let histogram = model.sum(&Region::ball(center, radius)?)?;
    let score = round_score(query.scorer.score(histogram.bins()));
    Ok(Some(BallHit { key: record.key, score, center, radius }))
}

#[derive(Clone, Copy)]
struct ScoredBall {
    score: f64,
    center_index: usize,
    squared_radius: f64,
}

/// Returns the centre and the radius.
fn find_best_ball(scorer: &Scorer<'_>, model: &Encoded) -> Option<([f64; 3], f64)> {
    let anchors = model.anchors().filter(|anchors| !anchors.is_empty())?;
    let positions: Vec<_> = anchors.positions().collect();
    let mut ball_scorer = IncrementalBallScorer::new(scorer, model, &positions);
    let mut best = ScoredBall { score: -1.0, center_index: 0, squared_radius: 0.0 };
    let mut indices: Vec<usize> = (0..positions.len()).collect();
    for center_index in sample_farthest_points(&positions, &indices, GLOBAL_CENTER_COUNT) {
        ball_scorer.score_concentric_balls(center_index, &mut best);
    }
    for divisor in REFINEMENT_DIVISORS {
        let best_center = positions[best.center_index];
        let distance_to_best = |index: usize| squared_distance(positions[index], best_center);
        let count = (positions.len() / divisor).max(LOCAL_CENTER_COUNT).min(positions.len());
        indices.select_nth_unstable_by(count - 1, |&a, &b| {
            distance_to_best(a).total_cmp(&distance_to_best(b))
        });
        for center_index in
            sample_farthest_points(&positions, &indices[..count], LOCAL_CENTER_COUNT)
        {
            ball_scorer.score_concentric_balls(center_index, &mut best);
        }
    }
    Some((positions[best.center_index], best.squared_radius.sqrt().next_up().min(f64::MAX)))
}

/// Farthest-point sampling: repeatedly selects the candidate farthest from those selected before.
fn sample_farthest_points(
    positions: &[[f64; 3]],
    candidates: &[usize],
    count: usize,
) -> Vec<usize> {
    let mut distances = vec![f64::INFINITY; candidates.len()];
    let mut selected = Vec::new();
    let mut farthest = 0;
    while selected.len() < count && distances[farthest] > 0.0 {
        let latest = positions[candidates[farthest]];
        selected.push(candidates[farthest]);
        let mut max_distance = -1.0;
        for (index, (distance, &candidate)) in distances.iter_mut().zip(candidates).enumerate() {
            *distance = distance.min(squared_distance(positions[candidate], latest));
            if *distance > max_distance {
                max_distance = *distance;
                farthest = index;
            }
        }
    }
    selected
}

fn squared_distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)
}

/// Scores all the balls about one centre in one pass, since each contains the one before.
struct IncrementalBallScorer<'a> {
    scorer: &'a Scorer<'a>,
    model: &'a Encoded,
    positions: &'a [[f64; 3]],
    /// The current ball's histogram, and the bits whose count is not 0.
    counts: Vec<u32>,
    nonzero_bits: Vec<u32>,
    /// Element `n` is `sqrt(n + 1) - sqrt(n)`.
    sqrt_increments: Vec<f64>,
    /// The cosine's numerator for the whole model, which no ball exceeds.
    max_dot_product: f64,
    /// The features at each quantized distance from the centre, nearest first.
    shells: Vec<Vec<u32>>,
}

impl<'a> IncrementalBallScorer<'a> {
    fn new(scorer: &'a Scorer<'a>, model: &'a Encoded, positions: &'a [[f64; 3]]) -> Self {
        let histogram = Histogram::of(model.codes());
        let bins = histogram.bins();
        let max_count = bins.iter().map(|&(_, count)| count).max().unwrap_or(0);
        let products =
            bins.iter().map(|&(bit, count)| scorer.get_term(bit) * f64::from(count).sqrt());
        Self {
            scorer,
            model,
            positions,
            counts: vec![0; scorer.channel.bits() as usize],
            nonzero_bits: Vec::new(),
            sqrt_increments: (0..max_count)
                .map(f64::from)
                .map(|count| (count + 1.0).sqrt() - count.sqrt())
                .collect(),
            max_dot_product: products.sum(),
            shells: vec![Vec::new(); SHELL_COUNT],
        }
    }

    fn assign_shells(&mut self, center: [f64; 3]) {
        // The exponent and two leading bits of a squared distance.
        let quantize_distance =
            |&position| (squared_distance(position, center).to_bits() >> 50) as usize;
        let outermost = self.positions.iter().map(quantize_distance).max().unwrap_or(0);
        self.shells.iter_mut().for_each(Vec::clear);
        for (feature, step) in self.positions.iter().map(quantize_distance).enumerate() {
            self.shells[(step + SHELL_COUNT - 1).saturating_sub(outermost)].push(feature as u32);
        }
    }

    /// Replaces `best` if a ball about the anchor at `center_index` scores higher.
    fn score_concentric_balls(&mut self, center_index: usize, best: &mut ScoredBall) {
        let center = self.positions[center_index];
        self.assign_shells(center);
        let scorer = self.scorer;
        let mut dot_product = 0.0;
        let mut squared_norm = 0.0;
        for shell in self.shells.iter().filter(|shell| !shell.is_empty()) {
            for &bit in
                shell.iter().flat_map(|&feature| self.model.codes().get_code(feature as usize))
            {
                let count = &mut self.counts[bit as usize];
                dot_product += scorer.get_term(bit) * self.sqrt_increments[*count as usize];
                squared_norm += scorer.channel.squared_weight(bit);
                self.nonzero_bits.extend((*count == 0).then_some(bit));
                *count += 1;
            }
            let (score, larger_ball_bound) = match scorer.channel.metric() {
                Metric::Cosine if squared_norm == 0.0 => (0.0, 1.0),
                Metric::Cosine => {
                    (dot_product / squared_norm.sqrt(), self.max_dot_product / squared_norm.sqrt())
                }
                Metric::Intersection => {
                    let bins =
                        self.nonzero_bits.iter().map(|&bit| (bit, self.counts[bit as usize]));
                    (scorer.score(&bins.collect::<Vec<_>>()), 1.0)
                }
            };
            if score > best.score {
                let distances = shell
                    .iter()
                    .map(|&feature| squared_distance(self.positions[feature as usize], center));
                *best = ScoredBall {
                    score,
                    center_index,
                    squared_radius: distances.fold(0.0, f64::max),
                };
            } else if larger_ball_bound <= best.score {
                break;
            }
        }
        self.nonzero_bits.drain(..).for_each(|bit| self.counts[bit as usize] = 0);
    }
}
