//! Queries with known answers. Each is a point cloud in a random pose and unit.

use std::f64::consts::TAU;

use glam::{DAffine3, DMat3, DQuat, DVec2, DVec3, Vec3};
use shapedb::random::Random;
use shapedb::{Mesh, Result};

use super::camera::{DepthCamera, HALF_WIDTH, Return};
use super::parts::{generate_plate, generate_solid};
use super::surface::{Triangle, compute_bounds, list_triangles};
use super::surface::{draw_normal_vector, draw_rotation, draw_uniform};

const OBJECT_RESOLUTION: usize = 256;
const SCENE_RESOLUTION: usize = 512;
const SCENE_OBJECT_COUNT: usize = 4;
/// An object of a scene is expected if it has this many points.
const MIN_VISIBLE_POINTS: usize = 400;
/// The number of stray points, as a fraction of the scan's.
const STRAY_FRACTION: f64 = 0.01;
/// A cut-out is a ball with this fraction of the part's samples.
const CUT_OUT_FRACTION: f64 = 0.05;
const CUT_OUT_SAMPLE_COUNT: usize = 40_000;
/// Of this many random balls, the one with the most varied normals is cut out. A patch of a plane
/// or a cylinder identifies nothing.
const CUT_OUT_CANDIDATE_COUNT: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryKind {
    /// A scan of one part, without the table.
    Segmented,
    /// A scan of one part on a table.
    Table,
    /// A segmented scan with stray points, and `0 0 0` for each pixel without a depth.
    Outliers,
    /// Exact points from a small ball on one part.
    CutOut,
    /// A scan of several parts on a table.
    Scene,
    /// A segmented scan of a part that is not indexed.
    Absent,
}

impl QueryKind {
    pub const ALL: [Self; 6] =
        [Self::Segmented, Self::Table, Self::Outliers, Self::CutOut, Self::Scene, Self::Absent];
}

pub struct Query {
    pub cloud: Mesh,
    pub objects: Vec<ScannedObject>,
}

/// What a query shows of one object.
pub struct ScannedObject {
    /// The model on which the search must place it, if any.
    pub expected_key: Option<String>,
    /// Its points without noise, in the query's coordinates.
    pub points: Vec<DVec3>,
    /// The length in the model of one unit of the query.
    pub scale: f64,
}

pub fn generate_query(
    kind: QueryKind,
    parts: &[(String, Mesh)],
    random: &mut Random,
) -> Result<Query> {
    let mut selected: Vec<_> = parts.iter().map(|(key, mesh)| (Some(key.as_str()), mesh)).collect();
    random.shuffle(&mut selected);
    match kind {
        QueryKind::CutOut => cut_out_ball(selected[0], random),
        QueryKind::Scene => scan_parts(kind, &selected[..SCENE_OBJECT_COUNT], random),
        QueryKind::Absent => {
            let generate_part = [generate_plate, generate_solid][random.next_below(2)];
            scan_parts(kind, &[(None, &generate_part(random)?)], random)
        }
        _ => scan_parts(kind, &selected[..1], random),
    }
}

/// A mesh, with its key if it is indexed.
type Part<'a> = (Option<&'a str>, &'a Mesh);

fn scan_parts(kind: QueryKind, parts: &[Part], random: &mut Random) -> Result<Query> {
    let mut objects = arrange_on_table(parts, random);
    let (min, max) = compute_bounds(&objects.concat());
    let radius = min.distance(max) / 2.0;
    let corners = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]];
    let [a, b, c, d] = corners.map(|corner| (1.5 * radius * DVec2::from(corner)).extend(0.0));
    objects.push(vec![[a, b, c], [a, c, d]]);

    let distance = 1.1 * radius / HALF_WIDTH;
    let rotation = DQuat::from_rotation_x(-draw_uniform(random, 0.3, 1.0))
        * DQuat::from_rotation_z(draw_uniform(random, 0.0, TAU));
    for vertex in objects.iter_mut().flatten().flatten() {
        *vertex = rotation * (*vertex - min.midpoint(max)) / distance - DVec3::Z;
    }
    let resolution = if kind == QueryKind::Scene { SCENE_RESOLUTION } else { OBJECT_RESOLUTION };
    let pixels = DepthCamera { resolution }.scan(&objects, random);
    let has_table = matches!(kind, QueryKind::Table | QueryKind::Scene);
    let is_kept = |pixel: &&Return| has_table || pixel.object_index < parts.len();
    let returns: Vec<&Return> = pixels.iter().flatten().filter(is_kept).collect();

    let mut points: Vec<DVec3> = returns.iter().map(|pixel| pixel.measured).collect();
    if kind == QueryKind::Outliers {
        for _ in 0..(STRAY_FRACTION * returns.len() as f64) as usize {
            points.push(HALF_WIDTH * draw_normal_vector(random) - DVec3::Z);
        }
        points.resize(pixels.len(), DVec3::ZERO);
    }
    let objects = parts.iter().enumerate().map(|(index, (key, _))| {
        let own_returns = returns.iter().filter(|pixel| pixel.object_index == index);
        let points: Vec<_> = own_returns.map(|pixel| pixel.exact).collect();
        let expected_key = key.filter(|_| points.len() >= MIN_VISIBLE_POINTS).map(str::to_owned);
        ScannedObject { expected_key, points, scale: distance }
    });
    Ok(Query { cloud: build_cloud(&points)?, objects: objects.collect() })
}

/// Sets `parts` on the plane z = 0, around the origin and apart from each other. Half of them have
/// a random orientation, and the others their own z axis up.
fn arrange_on_table(parts: &[Part], random: &mut Random) -> Vec<Vec<Triangle>> {
    let radii = parts.iter().map(|(_, mesh)| DVec3::from(mesh.extents()).length() / 2.0);
    let ring_radius = if parts.len() == 1 { 0.0 } else { 1.4 * radii.fold(0.0, f64::max) };
    let objects = parts.iter().enumerate().map(|(index, (_, mesh))| {
        let rotation = match random.next_below(2) {
            0 => draw_rotation(random),
            _ => DQuat::from_rotation_z(draw_uniform(random, 0.0, TAU)),
        };
        let (min, max) = compute_bounds(&list_triangles(mesh, DAffine3::from_quat(rotation)));
        let position = ring_radius * DVec2::from_angle(TAU * index as f64 / parts.len() as f64);
        let translation = position.extend(0.0) - min.midpoint(max).with_z(min.z);
        list_triangles(mesh, DAffine3::from_rotation_translation(rotation, translation))
    });
    objects.collect()
}

fn cut_out_ball((key, mesh): Part, random: &mut Random) -> Result<Query> {
    let samples = mesh.sample(CUT_OUT_SAMPLE_COUNT, random.next_u64());
    let point_count = (CUT_OUT_FRACTION * CUT_OUT_SAMPLE_COUNT as f64) as usize;
    let balls = samples.positions[..CUT_OUT_CANDIDATE_COUNT].iter().map(|&center| {
        let mut indices: Vec<_> = (0..CUT_OUT_SAMPLE_COUNT).collect();
        indices.select_nth_unstable_by_key(point_count, |&index| {
            Vec3::from(samples.positions[index]).distance(center.into()).to_bits()
        });
        indices.truncate(point_count);
        let normals = indices.iter().map(|&index| Vec3::from(samples.normals[index]).as_dvec3());
        let scatter = normals.map(|n| DMat3::from_cols(n * n.x, n * n.y, n * n.z)).sum::<DMat3>();
        (scatter.determinant(), indices)
    });
    let (_, indices) = balls.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();

    let scale = 10f64.powf(draw_uniform(random, -1.0, 3.0));
    let rotation = draw_rotation(random);
    let positions = indices.iter().map(|&index| mesh.to_model(samples.positions[index]));
    let points: Vec<_> = positions.map(|point| rotation * DVec3::from(point) / scale).collect();
    let cloud = build_cloud(&points)?;
    let object = ScannedObject { expected_key: key.map(str::to_owned), points, scale };
    Ok(Query { cloud, objects: vec![object] })
}

fn build_cloud(points: &[DVec3]) -> Result<Mesh> {
    Mesh::from_points(&points.iter().map(DVec3::to_array).collect::<Vec<_>>())
}
