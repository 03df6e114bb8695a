//! An on-disk cache of matrices, shared between runs.

use std::fs;
use std::path::{Path, PathBuf};

use ndarray::Array2;

use crate::Result;

pub struct Cache {
    /// `None` disables the cache.
    directory: Option<PathBuf>,
    collection_id: String,
}

impl Cache {
    pub fn new(directory: Option<&Path>, collection_id: &str) -> Result<Self> {
        if let Some(directory) = directory {
            fs::create_dir_all(directory)?;
        }
        Ok(Self {
            directory: directory.map(Path::to_owned),
            collection_id: collection_id.to_owned(),
        })
    }

    /// Returns the matrix cached under `key`, or computes and caches it.
    pub fn get_or_compute(
        &self,
        key: &str,
        compute: impl FnOnce() -> Result<Array2<f32>>,
    ) -> Result<Array2<f32>> {
        let Some(directory) = &self.directory else { return compute() };
        let hash = blake3::hash(format!("{} {key}", self.collection_id).as_bytes()).to_hex();
        let path = directory.join(&hash[..32]);
        if let Some(matrix) = read_matrix(&path) {
            return Ok(matrix);
        }
        let matrix = compute()?;
        write_matrix(&path, &matrix)?;
        Ok(matrix)
    }
}

/// Returns `None` if the file is missing or truncated.
fn read_matrix(path: &Path) -> Option<Array2<f32>> {
    let bytes = fs::read(path).ok()?;
    let (header, values) = bytes.split_first_chunk::<16>()?;
    let shape = bytemuck::cast::<_, [u64; 2]>(*header).map(|length| length as usize);
    Array2::from_shape_vec(shape, bytemuck::pod_collect_to_vec(values)).ok()
}

/// Writes the row and column counts as `u64`, then the values in row-major order.
fn write_matrix(path: &Path, matrix: &Array2<f32>) -> std::io::Result<()> {
    let shape = [matrix.nrows() as u64, matrix.ncols() as u64];
    let values: Vec<f32> = matrix.iter().copied().collect();
    fs::write(path, [bytemuck::cast_slice::<_, u8>(&shape), bytemuck::cast_slice(&values)].concat())
}
