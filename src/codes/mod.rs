//! Plain values: codes, anchors, regions and histograms. No I/O.

mod anchors;
mod bin_sums;
mod bit_mask;
mod channel;
mod encoded;
mod histogram;
mod membership;
mod region;
mod region_index;
mod score;
mod sparse;
mod value;
mod vector3;

pub use anchors::{Anchor, Anchors, Frame};
pub use channel::{Channel, GlobalPooling, Metric};
pub use encoded::Encoded;
pub use histogram::Histogram;
pub use region::{Region, RegionKind};
pub(crate) use score::{Scorer, round_score};
pub use sparse::SparseCodes;
pub use value::{Attributes, Value};
pub(crate) use value::{check_attributes, check_key, check_name};
