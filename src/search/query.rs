//! A query, matched to the channels of one version of a database.

use crate::codes::{Histogram, Scorer, round_score};
use crate::error::{Error, Result};
use crate::storage::{ChannelId, Extent, VersionReader};

/// The query in one channel.
pub(super) struct ChannelQuery<'a> {
    pub id: ChannelId,
    pub histogram: &'a Histogram,
    pub scorer: Scorer<'a>,
    /// The channel's normalized weight in the fused score.
    pub fusion_weight: f64,
}

pub(crate) struct ResolvedQuery<'a> {
    pub(super) reader: VersionReader<'a>,
    pub(super) channel_queries: Vec<ChannelQuery<'a>>,
}

impl<'a> ResolvedQuery<'a> {
    /// An empty histogram counts as a channel that the query lacks.
    pub fn new(reader: VersionReader<'a>, histograms: &'a [Histogram]) -> Result<Self> {
        let mut channel_queries: Vec<ChannelQuery<'a>> = Vec::new();
        for histogram in histograms {
            let (id, channel) = reader.find_channel(histogram.channel())?;
            if channel_queries.iter().any(|query| query.id == id) {
                let cause = format!("two histograms were given for channel {:?}", channel.name());
                return Err(Error::invalid_query(cause));
            }
            let scorer = Scorer::new(channel, histogram)?;
            channel_queries.push(ChannelQuery {
                id,
                histogram,
                scorer,
                fusion_weight: channel.weight(),
            });
        }
        channel_queries.retain(|channel_query| !channel_query.histogram.is_empty());
        if channel_queries.is_empty() {
            return Err(Error::invalid_query("the query holds no features"));
        }
        channel_queries.sort_by_key(|query| query.id.0);
        let total_weight: f64 = channel_queries.iter().map(|query| query.fusion_weight).sum();
        channel_queries.iter_mut().for_each(|query| query.fusion_weight /= total_weight);
        Ok(Self { reader, channel_queries })
    }

    /// The fused score of the stored histograms that `locate_histogram` gives for each channel.
    pub(super) fn score(
        &self,
        locate_histogram: impl Fn(ChannelId) -> Result<Extent>,
        bins: &mut Vec<(u32, u32)>,
    ) -> Result<f64> {
        let mut score = 0.0;
        for channel_query in &self.channel_queries {
            self.reader.read_histogram(
                locate_histogram(channel_query.id)?,
                channel_query.scorer.channel,
                bins,
            )?;
            score += channel_query.fusion_weight * channel_query.scorer.score(bins);
        }
        Ok(round_score(score))
    }

    /// The query's only channel.
    pub(super) fn get_single_channel(&self) -> Result<&ChannelQuery<'a>> {
        match &self.channel_queries[..] {
            [channel_query] => Ok(channel_query),
            _ => Err(Error::invalid_query("regions are searched in one channel at a time")),
        }
    }
}
