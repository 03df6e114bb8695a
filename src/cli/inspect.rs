//! `shapedb inspect`

use std::path::{Path, PathBuf};

use glam::DVec3;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::output::{CommandResult, ExitStatus, Output, pluralize, print_message};
use crate::error::Result;
use crate::geometry::{compute_dimensions, compute_volume};
use crate::mesh::Mesh;
use crate::report::round_length;

/// Read model files, and show their triangle count, area, volume, extents and bounds
#[derive(clap::Args)]
pub struct InspectArgs {
    /// Model files
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

struct MeshSummary {
    triangle_count: usize,
    /// 0 unless the file is a point cloud.
    point_count: usize,
    area: f64,
    extents: [f64; 3],
    /// The minimum and maximum corners of the axis-aligned box.
    bounds: [[f64; 3]; 2],
    dimensions: [f64; 3],
    volume: Option<f64>,
}

impl InspectArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let results: Vec<_> =
            self.files.par_iter().with_max_len(1).map(|file| MeshSummary::read(file)).collect();
        let mut failure_count = 0;
        for (file, result) in self.files.iter().zip(results) {
            let path = file.to_string_lossy();
            match result {
                Ok(summary) => {
                    output.print_result(summary.to_json(&path), summary.to_text(&path))?
                }
                Err(error) => {
                    failure_count += 1;
                    print_message(format_args!("failed: {error}"));
                    output.print_json(&json!({"path": path, "error": error.to_string()}))?;
                }
            }
        }
        Ok(ExitStatus::from_counts(self.files.len() - failure_count, failure_count))
    }
}

impl MeshSummary {
    fn read(path: &Path) -> Result<Self> {
        let mesh = Mesh::read(path)?;
        let extents = mesh.extents();
        // The origin of local coordinates is the center of the bounds.
        let center = DVec3::from(mesh.to_model([0.0; 3]));
        Ok(Self {
            triangle_count: mesh.triangles().len(),
            point_count: if mesh.is_point_cloud() { mesh.local_vertices().len() } else { 0 },
            area: mesh.area(),
            extents,
            bounds: [-0.5, 0.5].map(|side| (center + side * DVec3::from(extents)).into()),
            dimensions: compute_dimensions(&mesh),
            volume: compute_volume(&mesh),
        })
    }

    fn to_json(&self, path: &str) -> Value {
        json!({
            "path": path,
            "triangles": self.triangle_count,
            "points": self.point_count,
            "area": self.area,
            "extents": self.extents,
            "bounds": self.bounds,
            "dimensions": self.dimensions,
            "volume": self.volume,
        })
    }

    fn to_text(&self, path: &str) -> String {
        let contents = if self.point_count == 0 {
            let triangles = pluralize(self.triangle_count, "triangle");
            format!("{triangles}, area {}", round_length(self.area))
        } else {
            pluralize(self.point_count, "point")
        };
        let [x, y, z] = self.extents.map(round_length);
        let volume = self.volume.map(|volume| format!(", volume {}", round_length(volume)));
        // Rounding to a millionth of the size shows a face at 0 as 0.
        let step = 10f64.powi(5 - self.dimensions[0].log10().floor() as i32);
        let [min, max] = self.bounds.map(|corner| {
            corner.map(|value| ((value * step).round() / step + 0.0).to_string()).join(",")
        });
        let volume = volume.unwrap_or_default();
        format!("{path}: {contents}, extents {x} x {y} x {z}{volume}, bounds {min} to {max}")
    }
}
