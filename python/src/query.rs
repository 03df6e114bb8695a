//! The `query` and `channel` arguments of a database search.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use shapedb::{Channel, Histogram, Snapshot};

use crate::arrays::Object;
use crate::codes::{Codes, extract_sparse_codes};
use crate::errors::{Result, invalid_argument_error};
use crate::sums::Sum;

/// A query as Python gave it. Codes are summed later, without the GIL.
pub enum Query {
    Sums(Vec<Histogram>),
    Codes(shapedb::Encoded),
}

impl Query {
    pub fn new(query: &Object<'_>) -> Result<Self> {
        let is_list = query.is_instance_of::<PyList>() || query.is_instance_of::<PyTuple>();
        if let Ok(sum) = query.cast::<Sum>() {
            Ok(Self::Sums(vec![sum.get().histogram.clone()]))
        } else if is_list && query.get_item(0).is_ok_and(|first| first.is_instance_of::<Sum>()) {
            let sums = query.try_iter()?.map(|item| extract_listed_sum(&item?));
            Ok(Self::Sums(sums.collect::<Result<_>>()?))
        } else if let Ok(codes) = query.cast::<Codes>() {
            Ok(Self::Codes(codes.get().0.clone()))
        } else {
            Ok(Self::Codes(extract_sparse_codes("query codes", query)?.into()))
        }
    }

    /// Returns the histograms to search with. With `channel_name`, that is one in that channel: of
    /// the codes, of a sum without a channel, or the one of several sums that belongs to it.
    pub fn into_histograms(
        self,
        snapshot: &Snapshot,
        channel_name: Option<&str>,
    ) -> Result<Vec<Histogram>> {
        let channel = get_channel(snapshot, channel_name)?;
        let (sums, name) = match (self, channel_name) {
            (Self::Codes(codes), _) => return Ok(vec![channel.sum(&codes)]),
            (Self::Sums(sums), None) => return Ok(sums),
            (Self::Sums(sums), Some(name)) => (sums, name),
        };
        let (selected, others): (Vec<_>, Vec<_>) =
            sums.into_iter().partition(|sum| sum.channel().is_none_or(|actual| actual == name));
        if selected.is_empty() {
            let names: Vec<_> = others.iter().filter_map(Histogram::channel).collect();
            let cause = format!("the query has no sum in {name:?}; its sums are in {names:?}");
            return Err(invalid_argument_error("channel", cause));
        }
        Ok(selected.into_iter().map(|sum| sum.with_channel(name)).collect())
    }

    /// [`Query::into_histograms`] for a search that takes one histogram.
    pub fn into_histogram(
        self,
        snapshot: &Snapshot,
        channel_name: Option<&str>,
    ) -> Result<Histogram> {
        take_single_sum(self.into_histograms(snapshot, channel_name)?)
    }

    /// Returns the query's one sum, or the sum of its codes in `channel`.
    pub fn sum_in_channel(self, channel: &Channel) -> Result<Histogram> {
        match self {
            Self::Sums(sums) => take_single_sum(sums),
            Self::Codes(codes) => Ok(channel.sum(&codes)),
        }
    }
}

fn extract_listed_sum(item: &Object<'_>) -> Result<Histogram> {
    let sum = item.cast::<Sum>().map_err(|_| {
        invalid_argument_error(
            "query",
            format!("a list of sums contains an item of {}", item.get_type()),
        )
    })?;
    Ok(sum.get().histogram.clone())
}

/// Returns the channel called `name`, or the first channel if `name` is `None`.
pub fn get_channel<'a>(snapshot: &'a Snapshot, name: Option<&str>) -> Result<&'a Channel> {
    let default_name = snapshot.channels().first().map_or(Channel::DEFAULT, Channel::name);
    Ok(snapshot.channel(name.unwrap_or(default_name))?)
}

fn take_single_sum(sums: Vec<Histogram>) -> Result<Histogram> {
    match <[Histogram; 1]>::try_from(sums) {
        Ok([sum]) => Ok(sum),
        Err(sums) => Err(invalid_argument_error(
            "query",
            format!("this call takes one sum, not {}", sums.len()),
        )),
    }
}
