//! A directory of models with class labels.

use std::path::Path;

use glam::{DQuat, DVec3, Vec3};
use rayon::prelude::*;
use shapedb::Mesh;
use shapedb::random::Random;

use crate::Result;

/// The changes that are applied to the models as they are read.
pub struct Perturbation {
    pub has_random_pose: bool,
    /// The variance of the noise added to queries, relative to that of the vertex coordinates.
    pub noise_level: f64,
}

pub struct Collection {
    /// One mesh for each entry of `classes`, followed by a noisy copy of each if there is noise.
    pub meshes: Vec<Mesh>,
    pub classes: Vec<String>,
    /// Distinguishes this collection's cache entries from those of other collections.
    pub id: String,
}

impl Collection {
    pub fn read(directory: &Path, perturbation: Perturbation) -> Result<Self> {
        let Perturbation { has_random_pose, noise_level } = perturbation;
        let labels_path = directory.join("labels.tsv");
        let labels = std::fs::read_to_string(&labels_path)
            .map_err(|error| format!("{}: {error}", labels_path.display()))?;
        let (paths, classes): (Vec<_>, Vec<_>) = labels
            .trim_start_matches('\u{feff}')
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(path, class)| (directory.join(path), class.trim().to_owned()))
            .unzip();
        if paths.len() < 2 {
            let message = format!(
                "{} has {} lines of the form PATH<TAB>CLASS, but at least 2 are required",
                labels_path.display(),
                paths.len()
            );
            return Err(message.into());
        }
        let mut meshes: Vec<_> = paths
            .par_iter()
            .enumerate()
            .map(|(index, path)| {
                let mesh = Mesh::read(path)?;
                if has_random_pose { apply_random_pose(&mesh, index as u64) } else { Ok(mesh) }
            })
            .collect::<shapedb::Result<_>>()?;
        if noise_level > 0.0 {
            for index in 0..paths.len() {
                meshes.push(add_noise(&meshes[index], noise_level, index as u64)?);
            }
        }
        let labels_hash = blake3::hash(labels.as_bytes());
        let id = format!(
            "{:?} {has_random_pose} {noise_level} {labels_hash}",
            directory.canonicalize()?
        );
        Ok(Self { meshes, classes, id })
    }
}

fn apply_random_pose(mesh: &Mesh, seed: u64) -> shapedb::Result<Mesh> {
    let mut random = Random::new(seed);
    let rotation = DQuat::from_array(std::array::from_fn(|_| random.normal())).normalize();
    let translation = DVec3::from(std::array::from_fn(|_| 10.0 * random.normal()));
    let scale = random.normal().exp();
    map_vertices(mesh, |vertex| rotation * vertex * scale + translation)
}

/// Adds Gaussian noise whose variance is `noise_level` times that of the vertex coordinates.
fn add_noise(mesh: &Mesh, noise_level: f64, seed: u64) -> shapedb::Result<Mesh> {
    let variances = ndarray::aview2(mesh.local_vertices()).var_axis(ndarray::Axis(0), 0.0);
    let sigma = (noise_level * f64::from(variances.sum()) / 3.0).sqrt();
    let mut random = Random::new(seed);
    map_vertices(mesh, |vertex| {
        vertex + sigma * DVec3::from(std::array::from_fn(|_| random.normal()))
    })
}

fn map_vertices(mesh: &Mesh, mut transform: impl FnMut(DVec3) -> DVec3) -> shapedb::Result<Mesh> {
    let vertices: Vec<_> = mesh
        .local_vertices()
        .iter()
        .map(|&vertex| transform(Vec3::from(vertex).as_dvec3()).to_array())
        .collect();
    if mesh.is_point_cloud() {
        Mesh::from_points(&vertices)
    } else {
        Mesh::new(&vertices, mesh.triangles().to_vec())
    }
}
