//! Triangulation of polygonal faces, triangle fans and triangle strips.

use std::ops::Range;

use earcut::Earcut;
use glam::DVec3;
use rayon::prelude::*;

use super::error::ParseResult;
use super::soup::{Section, Soup};

/// Ear clipping takes quadratic time at worst. Outlines of text and gears stay well below this.
const MAX_CONCAVE_VERTEX_COUNT: usize = 50_000;

/// The vertices and faces of a file, or of one chunk of it. Vertex indices count from the start of
/// the file, and faces may precede their vertices.
#[derive(Default)]
pub struct Faces {
    pub vertices: Vec<[f64; 3]>,
    /// The vertex indices of all faces, concatenated.
    pub indices: Vec<u32>,
    /// The ranges of `indices` that are faces of more than three vertices.
    polygons: Vec<Range<usize>>,
    /// Whether any face was read, even a degenerate one.
    has_faces: bool,
    /// Until the faces are triangulated, each starts at an offset in `indices`.
    pub sections: Vec<Section>,
}

impl Faces {
    /// Makes a face of the last `vertex_count` indices. A face of fewer than three is discarded.
    #[inline]
    pub fn end_face(&mut self, vertex_count: usize) {
        debug_assert!(vertex_count <= self.indices.len());
        self.has_faces = true;
        let end = self.indices.len();
        match vertex_count {
            0..3 => self.indices.truncate(end - vertex_count),
            3 => {}
            _ => self.polygons.push(end - vertex_count..end),
        }
    }

    pub fn push_triangle(&mut self, triangle: [u32; 3]) {
        self.indices.extend(triangle);
        self.end_face(3);
    }

    /// Takes the faces, and converts the starts of `sections` to triangle indices.
    fn triangulate(&mut self, vertices: &[[f64; 3]]) -> ParseResult<Vec<[u32; 3]>> {
        let mut indices = std::mem::take(&mut self.indices);
        if self.polygons.is_empty() {
            self.sections.iter_mut().for_each(|section| section.first_triangle /= 3);
            // The cast reuses the allocation, whose capacity must be a multiple of 3.
            indices.shrink_to_fit();
            return Ok(bytemuck::try_cast_vec(indices)
                .unwrap_or_else(|(_, indices)| indices.as_chunks().0.to_vec()));
        }
        let mut triangles = Vec::new();
        let mut triangulator = PolygonTriangulator::default();
        let mut offset = 0;
        let mut sections = self.sections.iter_mut().peekable();
        // The empty polygon at the end completes the last run of triangles.
        let end = indices.len()..indices.len();
        for polygon in std::mem::take(&mut self.polygons).into_iter().chain([end]) {
            while let Some(section) = sections.next_if(|next| next.first_triangle <= polygon.start)
            {
                section.first_triangle = triangles.len() + (section.first_triangle - offset) / 3;
            }
            triangles.extend(indices[offset..polygon.start].as_chunks().0);
            offset = polygon.end;
            if !polygon.is_empty() {
                triangulator.append_triangles(&indices[polygon], vertices, &mut triangles)?;
            }
        }
        Ok(triangles)
    }
}

/// Triangulates and concatenates the chunks of a file, keeping the order and winding of the faces.
pub fn triangulate_chunks(chunks: Vec<Faces>) -> ParseResult<Soup> {
    Ok(triangulate_sections(chunks)?.0)
}

/// [`triangulate_chunks`], which also returns the sections of all chunks.
pub fn triangulate_sections(mut chunks: Vec<Faces>) -> ParseResult<(Soup, Vec<Section>)> {
    let vertex_lists = chunks.iter_mut().map(|chunk| std::mem::take(&mut chunk.vertices));
    let vertices = concatenate_lists(vertex_lists.collect());
    let has_faces = chunks.iter().any(|chunk| chunk.has_faces);
    let results: Vec<_> = chunks.par_iter_mut().map(|chunk| chunk.triangulate(&vertices)).collect();
    let triangle_lists: Vec<_> = results.into_iter().collect::<ParseResult<_>>()?;
    let mut sections = Vec::new();
    let mut triangle_count = 0;
    for (chunk, triangles) in chunks.into_iter().zip(&triangle_lists) {
        sections.extend(chunk.sections.into_iter().map(|section| Section {
            first_triangle: triangle_count + section.first_triangle,
            ..section
        }));
        triangle_count += triangles.len();
    }
    let triangles = concatenate_lists(triangle_lists);
    if has_faces && triangles.is_empty() {
        return Err("every face is degenerate, so the surface has zero area".into());
    }
    Ok((Soup { vertices, triangles }, sections))
}

/// Returns the triangles of a fan about the first of `indices`.
pub fn triangulate_fan(indices: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    indices.windows(2).skip(1).map(|edge| [indices[0], edge[0], edge[1]])
}

/// Returns the triangles of a strip with a consistent winding, omitting degenerate ones.
pub fn triangulate_strip(indices: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    indices
        .windows(3)
        .enumerate()
        .map(|(position, window)| [window[position % 2], window[1 - position % 2], window[2]])
        .filter(|[a, b, c]| a != b && b != c && a != c)
}

/// Concatenates `lists`, freeing each once it is copied.
pub fn concatenate_lists<T: Copy>(lists: Vec<Vec<T>>) -> Vec<T> {
    let total_length: usize = lists.iter().map(Vec::len).sum();
    let mut lists = lists.into_iter();
    let mut output = lists.next().unwrap_or_default();
    output.reserve_exact(total_length - output.len());
    for list in lists {
        output.extend(list);
    }
    output
}

/// Triangulates a polygon as a fan where that is valid, and otherwise by ear clipping. Its buffers
/// are reused from one polygon to the next.
#[derive(Default)]
struct PolygonTriangulator {
    /// The polygon's vertices relative to its first, which preserves precision far from the origin.
    points: Vec<DVec3>,
    earcut: Earcut<f64>,
    /// Three indices into `points` for each clipped triangle.
    ear_indices: Vec<u32>,
}

impl PolygonTriangulator {
    /// Appends to `output` the triangles of `polygon`, a list of indices into `vertices`.
    fn append_triangles(
        &mut self,
        polygon: &[u32],
        vertices: &[[f64; 3]],
        output: &mut Vec<[u32; 3]>,
    ) -> ParseResult<()> {
        // An invalid polygon becomes a fan, so that mesh validation reports its index or coordinate.
        let normal = self.load_polygon(polygon, vertices).and_then(|()| self.compute_normal());
        let Some(normal) = normal.filter(|&normal| !self.is_fan_valid(normal)) else {
            output.extend(triangulate_fan(polygon));
            return Ok(());
        };
        if polygon.len() > MAX_CONCAVE_VERTEX_COUNT {
            return Err(format!(
                "a concave face has {} vertices; the limit is {MAX_CONCAVE_VERTEX_COUNT}",
                polygon.len()
            ));
        }
        // Projecting along a coordinate axis is exact, so collinear vertices stay collinear.
        let axis = normal.abs().max_position();
        let projected =
            self.points.iter().map(|point| [point[(axis + 1) % 3], point[(axis + 2) % 3]]);
        self.earcut.earcut(projected, &[], &mut self.ear_indices);
        for &ear in self.ear_indices.as_chunks::<3>().0 {
            let [a, b, c] = ear.map(|index| self.points[index as usize]);
            let is_reversed = (b - a).cross(c - a)[axis] * normal[axis] < 0.0;
            let [a, b, c] = ear.map(|index| polygon[index as usize]);
            output.push(if is_reversed { [a, c, b] } else { [a, b, c] });
        }
        Ok(())
    }

    /// Fills `points`. Returns `None` if an index of `polygon` is out of range.
    fn load_polygon(&mut self, polygon: &[u32], vertices: &[[f64; 3]]) -> Option<()> {
        self.points.clear();
        let origin = DVec3::from(*vertices.get(polygon[0] as usize)?);
        for &index in polygon {
            self.points.push(DVec3::from(*vertices.get(index as usize)?) - origin);
        }
        Some(())
    }

    /// Computes the unit normal by Newell's method. Returns `None` for a degenerate polygon.
    fn compute_normal(&self) -> Option<DVec3> {
        self.points.windows(2).map(|edge| edge[0].cross(edge[1])).sum::<DVec3>().try_normalize()
    }

    /// Whether no triangle of the fan about the first vertex faces away from `normal`.
    fn is_fan_valid(&self, normal: DVec3) -> bool {
        self.points.windows(2).all(|edge| edge[0].cross(edge[1]).dot(normal) >= 0.0)
    }
}
