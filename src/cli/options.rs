//! Options that several subcommands share.

use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::archive::{ChannelSpec, check_filter};
use crate::codebook::Encoder;
use crate::codes::Region;
use crate::database::Snapshot;
use crate::describe::{Preset, Recipe};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::report::DetailFormatter;
use crate::search::Filter;

#[derive(Args)]
pub struct DescriptorArgs {
    /// How shapes are compared: general is the fastest, accurate (the default) is the best for rigid models, and
    /// nonrigid is for models that bend
    #[arg(long, value_parser = PossibleValuesParser::new(Preset::NAMES))]
    pub preset: Option<String>,
    /// The methods that measure shape, separated by commas. Each has weight 1 in the score. With
    /// --preset, they are added to the preset's
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    #[arg(value_parser = PossibleValuesParser::new(Recipe::NAMES))]
    descriptors: Vec<String>,
    /// The algorithm that compresses shape measurements for storage; the default suits most uses
    #[arg(long, value_parser = PossibleValuesParser::new(Encoder::NAMES))]
    encoder: Option<String>,
}

impl DescriptorArgs {
    pub fn parse_channels(&self) -> Result<Vec<ChannelSpec>> {
        let preset = self.preset.as_deref().map(Preset::from_name).transpose()?;
        Ok(ChannelSpec::combine(preset, ChannelSpec::from_names(&self.descriptors)?))
    }

    pub fn parse_encoder(&self) -> Result<Option<Encoder>> {
        self.encoder.as_deref().map(Encoder::from_name).transpose()
    }
}

#[derive(Args)]
pub struct DeviceArgs {
    /// The processor for training, encoding and scoring; gpu needs a build with the gpu feature
    #[arg(long, default_value = "cpu", value_parser = PossibleValuesParser::new(Device::NAMES))]
    device: String,
}

impl DeviceArgs {
    pub fn open_device(&self) -> Result<Device> {
        self.device.parse()
    }
}

#[derive(Args)]
pub struct FilterArgs {
    /// Use only the models whose attributes match, as in "format = stl and length < 50"
    #[arg(long = "where", value_name = "EXPR")]
    expression: Option<String>,
}

impl FilterArgs {
    pub fn parse_filter(&self) -> Result<Option<Filter>> {
        self.expression.as_deref().map(Filter::parse).transpose()
    }
}

#[derive(Args)]
pub struct ShowArgs {
    /// Also print these attributes of each model, separated by commas, such as a part number
    #[arg(long = "show", value_delimiter = ',', value_name = "ATTRIBUTE,...")]
    shown_names: Vec<String>,
}

impl ShowArgs {
    /// Fails if no model of `snapshot` has one of the attributes.
    pub fn create_formatter<'a>(&'a self, snapshot: &'a Snapshot) -> Result<DetailFormatter<'a>> {
        for name in self.shown_names.iter().filter(|name| *name != "dimensions") {
            match check_filter(std::slice::from_ref(snapshot), &Filter::has(name)) {
                Err(Error::InvalidFilter { cause }) => return Err(Error::invalid("--show", cause)),
                result => result?,
            }
        }
        Ok(DetailFormatter { snapshot, shown_names: &self.shown_names })
    }
}

#[derive(Args)]
pub struct BoundsArgs {
    /// Use only the surface inside a ball: its center and radius, in the model's coordinates
    #[arg(long, value_name = "X,Y,Z,R", allow_hyphen_values = true, value_parser = parse_ball)]
    ball: Option<Region>,
    /// Use only the surface inside an axis-aligned box: its minimum and maximum corners
    #[arg(long = "box", id = "box", value_name = "X0,Y0,Z0,X1,Y1,Z1", allow_hyphen_values = true)]
    #[arg(value_parser = parse_aligned_box, conflicts_with = "ball")]
    aligned_box: Option<Region>,
}

impl BoundsArgs {
    pub fn region(&self) -> Option<&Region> {
        self.ball.as_ref().or(self.aligned_box.as_ref())
    }
}

fn parse_ball(text: &str) -> Result<Region, String> {
    let [x, y, z, radius] = parse_numbers(text)?;
    Region::ball([x, y, z], radius).map_err(|error| error.to_string())
}

fn parse_aligned_box(text: &str) -> Result<Region, String> {
    let [x0, y0, z0, x1, y1, z1] = parse_numbers(text)?;
    Region::aligned_box([x0, y0, z0], [x1, y1, z1]).map_err(|error| error.to_string())
}

pub fn parse_numbers<const N: usize>(text: &str) -> Result<[f64; N], String> {
    let numbers: Vec<f64> = text
        .split(',')
        .map(|token| token.trim().parse().map_err(|_| format!("{token:?} is not a number")))
        .collect::<Result<_, _>>()?;
    let actual_count = numbers.len();
    numbers
        .try_into()
        .map_err(|_| format!("expected {N} comma-separated numbers, but got {actual_count}"))
}
