//! Geometry for the browser to draw. `web/drawing.js` decodes it.
//!
//! The encoding is the length of a JSON header as a 32-bit integer, the header padded to a multiple
//! of four bytes, and the arrays of each layer in the order of [`Layer`]'s fields. Numbers have this
//! machine's byte order, which is the browser's too.

use glam::{DMat4, Vec3};
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::Result;
use crate::geometry::{EdgeKind, OrientedPoint, Similarity, Topology};
use crate::mesh::{Mesh, SurfacePoints, estimate_spacing};
use crate::report::select_thumbnail_camera;

/// A larger mesh is drawn as points: it would take a browser over 100 MB.
const MAX_TRIANGLE_COUNT: usize = 4_000_000;
/// About one point for every few pixels of a viewport.
const MAX_POINT_COUNT: usize = 150_000;

/// What a layer shows, which determines its colour.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    Surface,
    /// The selected patches of a query.
    Selected,
    /// The surface of a hit on which the query lies, or the instances of a component.
    Placed,
    /// The surface of a query that lies on a hit.
    PlacedQuery,
    /// The first model of a comparison, moved onto the second.
    AlignedSurface,
    Added,
    Removed,
}

/// Triangles or, if there are none, points.
pub(super) struct Layer {
    role: Role,
    /// The layer is drawn once for each of these transforms from `positions` to model coordinates.
    transforms: Vec<DMat4>,
    positions: Vec<[f32; 3]>,
    /// One for each point, or none. Triangles are shaded flat.
    normals: Vec<[f32; 3]>,
    triangles: Vec<[u32; 3]>,
    /// The sharp and the boundary edges.
    edges: Vec<[u32; 2]>,
}

pub(super) struct Drawing {
    /// An object of the endpoint's own fields, to which `layers` is added.
    pub header: Value,
    pub layers: Vec<Layer>,
}

impl Layer {
    pub fn from_mesh(role: Role, mesh: &Mesh) -> Self {
        if let Some(points) = sample_drawn_points(mesh) {
            return Self::from_points(role, mesh, points);
        }
        let edges = Topology::new(mesh).edges.into_iter();
        let edges = edges.filter(|edge| matches!(edge.kind, EdgeKind::Sharp | EdgeKind::Boundary));
        Self {
            positions: mesh.local_vertices().to_vec(),
            triangles: mesh.triangles().to_vec(),
            edges: edges.map(|edge| edge.vertices).collect(),
            ..Self::from_points(role, mesh, SurfacePoints::default())
        }
    }

    /// `points` are in the local coordinates of `mesh`.
    pub fn from_points(role: Role, mesh: &Mesh, points: SurfacePoints) -> Self {
        let SurfacePoints { positions, normals } = points;
        let transforms = vec![to_glam_matrix(Similarity::to_model(mesh).to_matrix())];
        Self { role, transforms, positions, normals, triangles: Vec::new(), edges: Vec::new() }
    }

    /// `triangles` are in the local coordinates of `mesh`.
    pub fn from_triangles(role: Role, mesh: &Mesh, triangles: Vec<[[f32; 3]; 3]>) -> Self {
        let indices = (0..triangles.len() as u32).map(|index| [0, 1, 2].map(|i| 3 * index + i));
        Self {
            triangles: indices.collect(),
            positions: triangles.into_flattened(),
            ..Self::from_points(role, mesh, SurfacePoints::default())
        }
    }

    /// Draws the layer once for each of the row-major `transforms` of its model coordinates.
    pub fn with_instances(self, transforms: impl IntoIterator<Item = [[f64; 4]; 4]>) -> Self {
        let to_model = self.transforms[0];
        let transforms = transforms.into_iter().map(|rows| to_glam_matrix(rows) * to_model);
        Self { transforms: transforms.collect(), ..self }
    }

    /// Removes the edges, for an overlay on a surface that has its own.
    pub fn without_edges(self) -> Self {
        Self { edges: Vec::new(), ..self }
    }

    /// Returns the centroid of each triangle, with a normal whose length is twice its area.
    pub fn list_centroids(&self) -> Vec<OrientedPoint> {
        let centroids = self.triangles.iter().map(|indices| {
            let [a, b, c] = indices.map(|index| Vec3::from(self.positions[index as usize]));
            OrientedPoint { position: (a + b + c) / 3.0, normal: (b - a).cross(c - a) }
        });
        centroids.collect()
    }

    fn describe_arrays(&self) -> Value {
        let transforms: Vec<_> = self.transforms.iter().map(DMat4::to_cols_array).collect();
        let has_spacing = self.triangles.is_empty() && self.positions.len() > 1;
        json!({
            "role": self.role,
            "transforms": transforms,
            "spacing": has_spacing.then(|| estimate_spacing(&self.positions)),
            "lengths": self.list_arrays().map(|bytes| bytes.len() / 4),
        })
    }

    fn list_arrays(&self) -> [&[u8]; 4] {
        [
            bytemuck::cast_slice(&self.positions),
            bytemuck::cast_slice(&self.normals),
            bytemuck::cast_slice(&self.triangles),
            bytemuck::cast_slice(&self.edges),
        ]
    }
}

impl Drawing {
    pub fn from_layers(layers: Vec<Layer>) -> Self {
        Self { header: json!({}), layers }
    }

    /// Draws `mesh`, in the view that its thumbnail has with the same `focus`.
    pub fn from_mesh(mesh: &Mesh, focus: &[OrientedPoint]) -> Result<Self> {
        let header = json!({"view": compute_view(mesh, focus)?});
        Ok(Self { header, layers: vec![Layer::from_mesh(Role::Surface, mesh)] })
    }

    pub fn encode(mut self) -> Vec<u8> {
        self.layers.retain(|layer| !layer.positions.is_empty());
        self.header["layers"] = self.layers.iter().map(Layer::describe_arrays).collect();
        let mut header = self.header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(4), b' ');
        let header_length = (header.len() as u32).to_ne_bytes();
        let mut chunks: Vec<&[u8]> = vec![&header_length, &header];
        chunks.extend(self.layers.iter().flat_map(Layer::list_arrays));
        chunks.concat()
    }
}

/// Returns the points that represent `mesh`, or `None` if its triangles are drawn.
pub(super) fn sample_drawn_points(mesh: &Mesh) -> Option<SurfacePoints> {
    let has_triangles = (1..=MAX_TRIANGLE_COUNT).contains(&mesh.triangles().len());
    (!has_triangles).then(|| mesh.sample(MAX_POINT_COUNT, 0))
}

/// Returns the ball and the directions of the thumbnail's camera, in model coordinates.
pub(super) fn compute_view(mesh: &Mesh, focus: &[OrientedPoint]) -> Result<Value> {
    let camera = select_thumbnail_camera(mesh, focus)?;
    let pixel_to_local = camera.compute_inverse_projection();
    let half_size = camera.size() as f32 / 2.0;
    let center = pixel_to_local.transform_point3(Vec3::new(half_size, half_size, 0.5));
    Ok(json!({
        "center": mesh.to_model(center.into()),
        "radius": f64::from(half_size / camera.pixels_per_unit()) * mesh.scale(),
        "up": (-pixel_to_local.matrix3.y_axis.normalize()).to_array(),
        "eye": (-pixel_to_local.matrix3.z_axis.normalize()).to_array(),
    }))
}

fn to_glam_matrix(rows: [[f64; 4]; 4]) -> DMat4 {
    DMat4::from_cols_array_2d(&rows).transpose()
}
