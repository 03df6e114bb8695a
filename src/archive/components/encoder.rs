//! Describing a component as the internal model that is stored for it.

use std::sync::Arc;

use crate::archive::channel_spec::ChannelSpec;
use crate::archive::channels::{ChannelEncoder, encode_in_channels};
use crate::archive::handle::Archive;
use crate::archive::part::has_part_channel;
use crate::codes::Channel;
use crate::components::{HAS_PART_INDEX, IS_COMPONENT};
use crate::database::Model;
use crate::describe::Recipe;
use crate::duplicates::Form;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::models::meshes::MESH_BLOB;
use crate::models::metadata::compute_mesh_attributes;
use crate::part_search::build_component_blobs;

/// A component with at most this many triangles is a primitive, such as a plank or a coarse rod. No
/// fragment identifies it, so it has no part index.
const MAX_PRIMITIVE_TRIANGLE_COUNT: usize = 128;
/// An assembly has many components, so each gets fewer POD features than a file. A primitive has few
/// distinct local shapes, and gets fewer still.
const MAX_FEATURE_COUNT: usize = 600;
const MAX_PRIMITIVE_FEATURE_COUNT: usize = 200;
/// The presets' MO1SIFT renders only these views of a component, which are among a file's 42.
const MAX_VIEW_COUNT: usize = 12;

pub(super) struct ComponentEncoder {
    encoders: Vec<ChannelEncoder>,
    primitive_encoders: Vec<ChannelEncoder>,
    stores_part_index: bool,
}

impl ComponentEncoder {
    pub fn load(archive: &Archive, channels: &[Channel]) -> Result<Self> {
        Ok(Self {
            encoders: load_reduced_encoders(archive, channels, MAX_FEATURE_COUNT)?,
            primitive_encoders: load_reduced_encoders(
                archive,
                channels,
                MAX_PRIMITIVE_FEATURE_COUNT,
            )?,
            stores_part_index: has_part_channel(channels),
        })
    }

    /// A component that no channel can describe is still found as a whole part, by its mesh.
    pub fn build_model(&self, mesh: &Mesh) -> Result<Model> {
        let mut model = Model::new()
            .with_attribute(IS_COMPONENT, 1.0)
            .with_attributes(compute_mesh_attributes(mesh))
            .with_blob(MESH_BLOB, mesh.to_bytes());
        for (name, value) in Form::compute(mesh).attributes() {
            model = model.with_attribute(name, value);
        }
        let is_primitive = mesh.triangles().len() <= MAX_PRIMITIVE_TRIANGLE_COUNT;
        let encoders = if is_primitive { &self.primitive_encoders } else { &self.encoders };
        for (encoder, encoded) in encoders.iter().zip(encode_in_channels(encoders, mesh)?) {
            if let Ok(encoded) = encoded {
                model = model.with_codes(encoder.channel.name(), encoded);
            }
        }
        if self.stores_part_index && !is_primitive {
            model = model.with_attribute(HAS_PART_INDEX, 1.0);
            for (name, bytes) in build_component_blobs(mesh) {
                model = model.with_blob(name, bytes);
            }
        }
        Ok(model)
    }
}

fn load_reduced_encoders(
    archive: &Archive,
    channels: &[Channel],
    max_feature_count: usize,
) -> Result<Vec<ChannelEncoder>> {
    let mut encoders = archive.load_encoders(channels)?;
    for encoder in &mut encoders {
        match ChannelSpec::from_channel(&encoder.channel)?.recipe {
            Some(Recipe::Pod(mut pod)) => {
                pod.balls.feature_count = pod.balls.feature_count.min(max_feature_count);
                encoder.descriptor = Arc::new(Recipe::Pod(pod));
            }
            Some(Recipe::Mo1Sift(mut mo1sift)) if mo1sift.block_size.is_some() => {
                mo1sift.views.count = MAX_VIEW_COUNT;
                encoder.descriptor = Arc::new(Recipe::Mo1Sift(mo1sift));
            }
            _ => {}
        }
    }
    Ok(encoders)
}
