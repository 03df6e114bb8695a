//! Families of similar models, from the graph of their nearest neighbors.

mod families;
mod graph;
mod louvain;
mod nearest;
mod sketch;

pub(crate) use families::find_clusters;
pub use families::{ClusterMember, Clusters};
