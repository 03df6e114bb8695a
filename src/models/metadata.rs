//! The attributes that an archive records for each model, and its database properties.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file_identity::InodeRecord;
use super::keys::{escape_path, key_to_path};
use crate::codes::Attributes;
use crate::database::StoredModel;
use crate::error::{Error, Result};
use crate::geometry::{compute_diameter, compute_dimensions, compute_volume};
use crate::mesh::{Format, Mesh, ModelGeometry, READER_VERSION};
use crate::mesh::{list_external_files, read_bytes, read_metadata};

pub(crate) const PATH: &str = "path";
/// The model's diameter.
pub(crate) const SIZE: &str = "size";
const AREA: &str = "area";
const TRIANGLES: &str = "triangles";
/// The number of points of a point cloud; 0 for a surface.
const POINTS: &str = "points";
/// The BLAKE3 hash of the file and its external files.
pub(crate) const HASH: &str = "hash";
pub(crate) const BYTES: &str = "bytes";
const FORMAT: &str = "format";
pub(super) const MODIFIED: &str = "modified";
/// The sides of a tight box in descending order, and the volume of a closed surface.
pub(super) const DIMENSIONS: [&str; 3] = ["_length", "_width", "_height"];
pub(super) const VOLUME: &str = "_volume";
/// The size and times of the file and its external files, which detect a change without reading.
pub(crate) const STAMP: &str = "_stamp";
/// The keys of the external files that the file refers to, separated by NUL.
const EXTERNAL_FILES: &str = "_companions";
/// The fields of an [`InodeRecord`]. The first two are decimal text, as they may exceed 2^53.
pub(crate) const INODE: &str = "_inode";
const BIRTH_TIME: &str = "_birth_time";
const HAS_HARD_LINKS: &str = "_has_hard_links";
/// The [`READER_VERSION`] that parsed the file.
const READER: &str = "_reader_version";
/// Marks a model that may be a moved copy of another model, whose user data would then belong to
/// it. It holds the hash that the file had when it was added.
pub(crate) const POSSIBLE_ORIGIN: &str = "_possible_origin";
/// Marks an incomplete assembly. It holds a line for each part that could not be read.
const MISSING_PARTS: &str = "_missing_parts";
/// Marks a model whose stored mesh is a point sample of its many instances.
pub(crate) const IS_SAMPLED: &str = "_is_sampled";
const RECORDED_ATTRIBUTES: [&str; 9] =
    [PATH, FORMAT, BYTES, MODIFIED, HASH, SIZE, AREA, TRIANGLES, POINTS];
/// The attributes of [`read_file`] that a file may lack.
const OPTIONAL_FILE_ATTRIBUTES: [&str; 6] =
    [MODIFIED, STAMP, EXTERNAL_FILES, INODE, BIRTH_TIME, HAS_HARD_LINKS];

/// A property: the number of models that the codebooks were trained on.
pub(crate) const TRAINED_ON: &str = "archive.trained_on";
/// A property: the codebooks came from elsewhere, so growth never retrains them.
pub(crate) const KEEPS_CODEBOOK: &str = "archive.keeps_codebook";
/// A property: the archive was created to store no meshes.
pub(crate) const NO_MESHES: &str = "archive.no_meshes";

/// The missing parts that are listed by name, each with a cause of a few hundred bytes.
const MAX_LISTED_PART_COUNT: usize = 500;
/// With more bytes in the keys of its external files, a model has no stamp and is hashed every time.
const MAX_EXTERNAL_KEY_BYTES: usize = 256 << 10;

/// Twice the longest tick of the clock that Linux takes file times from.
pub(crate) const MIN_STAMP_AGE_NANOSECONDS: i128 = 20_000_000;
/// FAT records times in steps of two seconds.
const MIN_FAT_STAMP_AGE_NANOSECONDS: i128 = 2 * NANOSECONDS_PER_SECOND;
const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;

/// Returns whether the archive sets the attribute `name` itself.
pub(crate) fn is_recorded(name: &str) -> bool {
    RECORDED_ATTRIBUTES.contains(&name) || name.starts_with('_')
}

pub(crate) fn get_user_attributes(model: &StoredModel) -> Attributes {
    let entries = model.attributes().iter().filter(|(name, _)| !is_recorded(name));
    entries.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Returns the attribute `name`, if it exists and is text.
pub(crate) fn get_text<'a>(attributes: &'a Attributes, name: &str) -> Option<&'a str> {
    attributes.get(name)?.as_text()
}

/// Returns the attribute `name`, if it exists and is a number.
pub(crate) fn get_number(attributes: &Attributes, name: &str) -> Option<f64> {
    attributes.get(name)?.as_number()
}

/// Returns the size, the area and the element counts of `mesh`.
pub(crate) fn compute_mesh_attributes(mesh: &Mesh) -> Attributes {
    let point_count = if mesh.is_point_cloud() { mesh.local_vertices().len() } else { 0 };
    let values = [
        (SIZE, compute_size(mesh)),
        (AREA, mesh.area()),
        (TRIANGLES, mesh.triangles().len() as f64),
        (POINTS, point_count as f64),
    ];
    values.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect()
}

/// Returns the dimensions of `mesh`, and its volume if it is closed. They are rounded to the six
/// digits that single precision gives, so that a filter can test them for equality.
pub(crate) fn compute_solid_attributes(mesh: &Mesh) -> Attributes {
    let dimensions = compute_dimensions(mesh);
    let step = 10f64.powi(5 - dimensions[0].log10().floor() as i32);
    let sides = dimensions.map(|side| (side * step).round() / step);
    let volume = compute_volume(mesh).map(|volume| (VOLUME, volume));
    let values = DIMENSIONS.into_iter().zip(sides).chain(volume);
    values.map(|(name, value)| (name.to_owned(), round_significant(value, 6).into())).collect()
}

pub(crate) fn round_significant(value: f64, digit_count: usize) -> f64 {
    format!("{value:.*e}", digit_count - 1).parse().unwrap_or(value)
}

/// [`compute_mesh_attributes`] for a file, which may be sampled or incomplete.
pub(crate) fn compute_geometry_attributes(geometry: &ModelGeometry) -> Attributes {
    let mut attributes = compute_mesh_attributes(&geometry.mesh);
    attributes.extend(compute_solid_attributes(&geometry.mesh));
    if let Some(surface) = geometry.sampled_surface {
        let triangle_count = surface.triangle_count as f64;
        let values =
            [(AREA, surface.area), (TRIANGLES, triangle_count), (POINTS, 0.0), (IS_SAMPLED, 1.0)];
        attributes.extend(values.map(|(name, value)| (name.to_owned(), value.into())));
    }
    if let Some(lines) = geometry.missing_parts.chunks(MAX_LISTED_PART_COUNT).next() {
        attributes.insert(MISSING_PARTS.to_owned(), lines.join("\n").into());
    }
    attributes
}

/// Returns the name of each part of an assembly that could not be read, and the cause.
pub(crate) fn list_missing_parts(attributes: &Attributes) -> Vec<String> {
    get_text(attributes, MISSING_PARTS).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// Returns whether `model` is an assembly that was indexed without some of its parts.
pub fn is_incomplete(model: &StoredModel) -> bool {
    model.attributes().contains_key(MISSING_PARTS)
}

/// Returns the diameter of `mesh` in model coordinates, which does not depend on its pose.
pub(crate) fn compute_size(mesh: &Mesh) -> f64 {
    f64::from(compute_diameter(mesh.local_vertices())) * mesh.scale()
}

/// Returns a model file's bytes, and the attributes that describe it as a file.
pub(crate) fn read_file(path: &Path) -> Result<(Vec<u8>, Attributes)> {
    // The stamp is taken before the read, so that the next run detects a change in between.
    let metadata = read_metadata(path).map_err(Error::io(path))?;
    let mut stamps = vec![format_stamp(&metadata)];
    let bytes = read_bytes(path)?;
    let external_files = list_external_files(&bytes, path);
    let mut hasher = blake3::Hasher::new();
    hasher.update(&bytes);
    for file in &external_files {
        stamps.push(format_stamp(&read_metadata(file).map_err(Error::io(file))?));
        hasher.update(&read_bytes(file)?);
    }
    let mut attributes = Attributes::from([
        (PATH.to_owned(), escape_path(path).into()),
        (FORMAT.to_owned(), Format::from_path(path).map_or("", Format::name).into()),
        (BYTES.to_owned(), (bytes.len() as f64).into()),
        (HASH.to_owned(), hasher.finalize().to_hex().as_str().into()),
    ]);
    set_reader_version(&mut attributes);
    set_inode_record(&mut attributes, &InodeRecord::new(path, &metadata));
    let modified = metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    if let Some(modified) = modified.filter(|&time| time >= Timestamp::UNIX_EPOCH) {
        attributes.insert(MODIFIED.to_owned(), format!("{modified:.0}").into());
    }
    let key_lengths = external_files.iter().map(|file| file.as_os_str().len());
    if key_lengths.sum::<usize>() > MAX_EXTERNAL_KEY_BYTES {
        return Ok((bytes, attributes));
    }
    if let Some(stamps) = stamps.into_iter().collect::<Option<Vec<_>>>() {
        attributes.insert(STAMP.to_owned(), stamps.join(" ").into());
    }
    set_external_files(&mut attributes, &external_files);
    Ok((bytes, attributes))
}

/// Replaces the file's attributes in `attributes` by `file_attributes` from [`read_file`].
pub(crate) fn replace_file_attributes(attributes: &mut Attributes, file_attributes: Attributes) {
    attributes.retain(|name, _| !OPTIONAL_FILE_ATTRIBUTES.contains(&name.as_str()));
    attributes.extend(file_attributes);
}

/// Updates the `attributes` of a model whose file is now at `new_key`.
pub(crate) fn record_move(attributes: &mut Attributes, new_key: &str) {
    let Some(old_path) = get_text(attributes, PATH).map(key_to_path) else { return };
    let new_path = key_to_path(new_key);
    let moved_files = get_external_files(attributes).filter_map(|file| {
        Some(new_path.parent()?.join(file.strip_prefix(old_path.parent()?).ok()?))
    });
    let moved_files: Vec<_> = moved_files.collect();
    set_external_files(attributes, &moved_files);
    attributes.insert(PATH.to_owned(), new_key.into());
}

fn get_external_files(attributes: &Attributes) -> impl Iterator<Item = PathBuf> {
    get_text(attributes, EXTERNAL_FILES)
        .into_iter()
        .flat_map(|keys| keys.split('\0'))
        .map(key_to_path)
}

fn set_external_files(attributes: &mut Attributes, files: &[PathBuf]) {
    if !files.is_empty() {
        let keys: Vec<_> = files.iter().map(|file| escape_path(file)).collect();
        attributes.insert(EXTERNAL_FILES.to_owned(), keys.join("\0").into());
    }
}

pub(crate) fn get_inode_record(attributes: &Attributes) -> InodeRecord {
    InodeRecord {
        inode: get_text(attributes, INODE).and_then(|digits| digits.parse().ok()),
        birth_time: get_text(attributes, BIRTH_TIME).and_then(|digits| digits.parse().ok()),
        has_hard_links: attributes.contains_key(HAS_HARD_LINKS),
    }
}

pub(crate) fn set_inode_record(attributes: &mut Attributes, record: &InodeRecord) {
    let fields = [
        (INODE, record.inode),
        (BIRTH_TIME, record.birth_time),
        (HAS_HARD_LINKS, record.has_hard_links.then_some(1)),
    ];
    for (name, value) in fields {
        match value {
            Some(value) => attributes.insert(name.to_owned(), value.to_string().into()),
            None => attributes.remove(name),
        };
    }
}

/// Returns `None` for a model of the first release, or one that did not come from a file.
pub(crate) fn get_reader_version(model: &StoredModel) -> Option<u32> {
    get_number(model.attributes(), READER).map(|version| version as u32)
}

pub(crate) fn set_reader_version(attributes: &mut Attributes) {
    attributes.insert(READER.to_owned(), f64::from(READER_VERSION).into());
}

/// Returns whether this build's reader may parse the file of `model` into another mesh.
pub(crate) fn has_outdated_reader(model: &StoredModel) -> bool {
    match get_reader_version(model) {
        Some(version) => version < READER_VERSION,
        // The first release kept the stray points of a point cloud. It read the surfaces of the
        // other formats as this one does.
        None => get_text(model.attributes(), PATH).is_some_and(|key| {
            let is_point_cloud =
                get_number(model.attributes(), POINTS).is_some_and(|count| count > 0.0);
            let format = Format::from_path(&key_to_path(key));
            is_point_cloud
                || matches!(
                    format,
                    Some(Format::Step | Format::Gltf | Format::ThreeMf | Format::Xyz)
                )
        }),
    }
}

/// Returns whether the file of `model` and its external files are certain to be unchanged, given
/// the file's `current_stamp`. A missing part may have appeared, which no stamp shows.
pub(crate) fn has_current_stamp(model: &StoredModel, current_stamp: Option<&str>) -> bool {
    let external_stamps = get_external_files(model.attributes())
        .map(|file| format_stamp(&read_metadata(&file).ok()?));
    let stamps: Option<Vec<_>> =
        [current_stamp.map(str::to_owned)].into_iter().chain(external_stamps).collect();
    !is_incomplete(model)
        && stamps
            .is_some_and(|stamps| get_text(model.attributes(), STAMP) == Some(&stamps.join(" ")))
}

/// A file's times of modification and of status change, in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileTimes {
    pub modified: i128,
    /// Copying tools set the time of modification, but cannot set this one.
    pub changed: i128,
}

impl FileTimes {
    pub fn from_metadata(metadata: &Metadata) -> Option<Self> {
        let modified = to_nanoseconds(metadata.modified().ok()?);
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            i128::from(metadata.ctime()) * NANOSECONDS_PER_SECOND
                + i128::from(metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let changed = modified;
        Some(Self { modified, changed })
    }

    /// Parses the first of `stamps`, as [`format_stamp`] formats it.
    pub fn parse(stamps: &str) -> Option<Self> {
        let mut fields = stamps.split([':', ' ']).skip(1);
        let modified = i128::from_str_radix(fields.next()?, 16).ok()?;
        let changed = i128::from_str_radix(fields.next()?, 16).ok()?;
        Some(Self { modified, changed })
    }
}

fn to_nanoseconds(time: SystemTime) -> i128 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos().cast_signed(),
        Err(before) => -before.duration().as_nanos().cast_signed(),
    }
}

/// Formats the size and times of a file. Returns `None` while the file is so new that it could
/// change again within one clock tick.
pub(crate) fn format_stamp(metadata: &Metadata) -> Option<String> {
    let FileTimes { modified, changed } = FileTimes::from_metadata(metadata)?;
    let min_age = if changed % NANOSECONDS_PER_SECOND == 0 {
        MIN_FAT_STAMP_AGE_NANOSECONDS
    } else {
        MIN_STAMP_AGE_NANOSECONDS
    };
    let is_settled = (to_nanoseconds(SystemTime::now()) - changed).abs() > min_age;
    is_settled.then(|| format!("{:x}:{modified:x}:{changed:x}", metadata.len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn size_equals_the_largest_pairwise_distance() -> Result<()> {
        let mut random = Random::new(2);
        for point_count in 2..200 {
            let points: Vec<_> = (0..point_count)
                .map(|_| [random.normal(), random.next_f64() * 3.0, random.next_f64()])
                .collect();
            let positions = points.iter().map(|&point| glam::DVec3::from(point));
            let distances =
                positions.clone().flat_map(|a| positions.clone().map(move |b| a.distance(b)));
            let ratio = compute_size(&Mesh::from_points(&points)?) / distances.fold(0.0, f64::max);
            assert!((ratio - 1.0).abs() < 1e-5, "{point_count} points: {ratio}");
        }
        Ok(())
    }
}
