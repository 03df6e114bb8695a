//! The two blobs of an assembly, which `format.md` specifies. A search reads the small summary of
//! every assembly, and the instances of only those that it reports.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use glam::{DMat3, DQuat};

use super::assembly::{Assembly, ComponentId, Group, Occurrence, Part};
use crate::duplicates::Form;
use crate::geometry::Similarity;
use crate::mesh::SceneNode;

pub(super) const SUMMARY_BLOB: &str = "_assembly.summary.1";
pub(super) const INSTANCES_BLOB: &str = "_assembly.instances.1";
pub(crate) const BLOB_NAMES: [&str; 2] = [SUMMARY_BLOB, INSTANCES_BLOB];

/// As for meshes, higher levels save only a few percent.
const ZSTD_LEVEL: i32 = 1;
/// Above the size that an assembly within the limits of the readers can have.
const MAX_INSTANCES_BYTES: u64 = 2 << 30;
const NO_PARENT: u32 = u32::MAX;

type FormRecord = [f32; 5];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PartRecord {
    id: ComponentId,
    form: FormRecord,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct NodeRecord {
    name_index: u32,
    parent_index: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct OccurrenceRecord {
    node_index: u32,
    part_index: u32,
    quaternion: [f64; 4],
    scale: f64,
    translation: [f64; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct GroupRecord {
    node_index: u32,
    member_count: u32,
}

/// The shapes of an assembly, without their poses.
pub(crate) struct Summary {
    pub parts: Vec<Part>,
    pub group_forms: Vec<Form>,
}

impl Summary {
    /// Returns `None` if `bytes` are malformed.
    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let parts = read_array::<PartRecord>(&mut bytes)?.into_iter();
        let parts =
            parts.map(|record| Part { id: record.id, form: Form::from_values(record.form) });
        let group_forms = read_array(&mut bytes)?.into_iter().map(Form::from_values).collect();
        Some(Self { parts: parts.collect(), group_forms })
    }
}

impl Assembly {
    /// Returns the name and the contents of each of [`BLOB_NAMES`].
    pub fn to_blobs(&self) -> [(&'static str, Vec<u8>); 2] {
        let mut summary = Vec::new();
        let parts = self.parts.iter();
        write_array(
            &mut summary,
            parts.map(|part| PartRecord { id: part.id, form: part.form.to_values() }),
        );
        write_array(&mut summary, self.groups.iter().map(|group| group.form.to_values()));

        let mut body = Vec::new();
        write_nodes(&mut body, &self.nodes);
        write_array(&mut body, self.occurrences.iter().map(OccurrenceRecord::encode));
        let groups = self.groups.iter().map(|group| GroupRecord {
            node_index: group.node_index as u32,
            member_count: group.members.len() as u32,
        });
        write_array(&mut body, groups);
        write_array(&mut body, self.groups.iter().flat_map(|group| group.members.iter().copied()));
        let instances = zstd::bulk::compress(&body, ZSTD_LEVEL).expect("zstd fits its own bound");
        [(SUMMARY_BLOB, summary), (INSTANCES_BLOB, instances)]
    }

    /// Returns `None` if the blob `instances` is malformed.
    pub(super) fn decode(summary: &Summary, instances: &[u8]) -> Option<Self> {
        let byte_count = zstd::zstd_safe::get_frame_content_size(instances).ok()??;
        let capacity = (byte_count <= MAX_INSTANCES_BYTES).then_some(byte_count as usize)?;
        let body = zstd::bulk::decompress(instances, capacity).ok()?;
        let input = &mut body.as_slice();
        let nodes = read_nodes(input)?;
        let occurrences = read_array(input)?.into_iter().map(OccurrenceRecord::decode).collect();
        let group_records = read_array::<GroupRecord>(input)?;
        let mut members = read_array::<u32>(input)?.into_iter();
        let groups = group_records.iter().zip(&summary.group_forms).map(|(record, &form)| Group {
            form,
            node_index: record.node_index as usize,
            members: members.by_ref().take(record.member_count as usize).collect(),
        });
        let assembly =
            Self { parts: summary.parts.clone(), nodes, occurrences, groups: groups.collect() };
        assembly.has_valid_indices().then_some(assembly)
    }

    fn has_valid_indices(&self) -> bool {
        let is_valid_occurrence = |occurrence: &Occurrence| {
            occurrence.node_index < self.nodes.len() && occurrence.part_index < self.parts.len()
        };
        let is_valid_group = |group: &Group| {
            group.node_index < self.nodes.len()
                && !group.members.is_empty()
                && group.members.iter().all(|&member| (member as usize) < self.occurrences.len())
        };
        self.occurrences.iter().all(is_valid_occurrence) && self.groups.iter().all(is_valid_group)
    }
}

impl OccurrenceRecord {
    fn encode(occurrence: &Occurrence) -> Self {
        let Occurrence { node_index, part_index, transform } = *occurrence;
        debug_assert!(!transform.is_mirrored());
        // `DQuat::from_mat3` requires an orthonormal matrix, and single-precision ICP leaves errors.
        let x_axis = transform.rotation.x_axis.normalize();
        let z_axis = x_axis.cross(transform.rotation.y_axis).normalize();
        let rotation = DMat3::from_cols(x_axis, z_axis.cross(x_axis), z_axis);
        Self {
            node_index: node_index as u32,
            part_index: part_index as u32,
            quaternion: DQuat::from_mat3(&rotation).to_array(),
            scale: transform.scale,
            translation: transform.translation.into(),
        }
    }

    fn decode(self) -> Occurrence {
        let transform = Similarity {
            rotation: DMat3::from_quat(DQuat::from_array(self.quaternion)),
            scale: self.scale,
            translation: self.translation.into(),
        };
        Occurrence {
            node_index: self.node_index as usize,
            part_index: self.part_index as usize,
            transform,
        }
    }
}

fn write_nodes(output: &mut Vec<u8>, nodes: &[SceneNode]) {
    let mut names = Vec::new();
    let mut name_indices = HashMap::new();
    let records = nodes.iter().map(|node| NodeRecord {
        name_index: *name_indices.entry(&*node.name).or_insert_with(|| {
            names.push(&*node.name);
            names.len() as u32 - 1
        }),
        parent_index: node.parent_index.map_or(NO_PARENT, |index| index as u32),
    });
    write_array(output, records);
    // A name has no control characters.
    write_array(output, names.join("\n").bytes());
}

fn read_nodes(input: &mut &[u8]) -> Option<Vec<SceneNode>> {
    let records = read_array::<NodeRecord>(input)?;
    let text = String::from_utf8(read_array(input)?).ok()?;
    let names: Vec<Arc<str>> = text.split('\n').map(Arc::from).collect();
    let nodes = records.iter().enumerate().map(|(index, record)| {
        let parent_index =
            (record.parent_index != NO_PARENT).then_some(record.parent_index as usize);
        let name = names.get(record.name_index as usize)?.clone();
        parent_index.is_none_or(|parent| parent < index).then_some(SceneNode { name, parent_index })
    });
    nodes.collect()
}

fn write_array<T: Pod>(output: &mut Vec<u8>, items: impl Iterator<Item = T>) {
    let items: Vec<T> = items.collect();
    output.extend((items.len() as u64).to_le_bytes());
    output.extend_from_slice(bytemuck::cast_slice(&items));
}

fn read_array<T: Pod>(input: &mut &[u8]) -> Option<Vec<T>> {
    let (count, rest) = input.split_first_chunk()?;
    let byte_count =
        usize::try_from(u64::from_le_bytes(*count)).ok()?.checked_mul(size_of::<T>())?;
    let (bytes, rest) = rest.split_at_checked(byte_count)?;
    *input = rest;
    Some(bytemuck::pod_collect_to_vec(bytes))
}
