//! An assembly as readers return it: a graph of parts that instantiate other parts.

use glam::DAffine3;

use super::error::ParseResult;
use super::soup::{Section, Soup};

/// The limit on each of the vertex, triangle and placement counts of a flattened scene, which then
/// stays within 2 GB. A few lines of nested instancing can describe billions of triangles.
pub const MAX_ELEMENT_COUNT: usize = 30_000_000;
/// Bounds the recursion. The deepest real hierarchies, the joints of a rig, have a few dozen levels.
const MAX_DEPTH: usize = 256;

/// An instance of a part within its parent.
#[derive(Clone, Copy)]
pub struct Placement {
    pub part_index: usize,
    /// From the part's coordinates to the parent's.
    pub transform: DAffine3,
}

#[derive(Default)]
pub struct Part {
    pub name: String,
    pub soup: Soup,
    /// The bodies or objects that `soup` consists of, in order. It may be empty.
    pub sections: Vec<Section>,
    pub children: Vec<Placement>,
}

impl Part {
    /// Iterates over the name and the triangles of each section that has any.
    pub fn list_sections(&self) -> impl Iterator<Item = (&str, &[[u32; 3]])> {
        let sections = self.sections.iter();
        let starts = sections.map(|section| (section.name.as_str(), section.first_triangle));
        let ends = starts.clone().map(|(_, start)| start).chain([self.soup.triangles.len()]);
        let ranges = [("", 0)].into_iter().chain(starts).zip(ends);
        ranges
            .map(|((name, start), end)| (name, &self.soup.triangles[start..end]))
            .filter(|(_, triangles)| !triangles.is_empty())
    }
}

#[derive(Default)]
pub struct SceneGraph {
    pub parts: Vec<Part>,
    pub roots: Vec<Placement>,
    /// The quoted name of each referenced part that could not be read, and the cause.
    pub missing_parts: Vec<String>,
    /// The graph is one part of a format that has no instancing, so the file's size bounds it.
    pub is_flat: bool,
}

/// The totals of a part and all its descendants. Each saturates.
#[derive(Clone, Copy, Default)]
pub struct SubtreeSize {
    vertex_count: usize,
    pub triangle_count: usize,
    pub placement_count: usize,
    /// The placements of sections that have triangles.
    pub instance_count: usize,
    depth: usize,
}

impl SubtreeSize {
    /// Returns whether the subtree is too large to flatten.
    pub fn exceeds_element_limit(&self) -> bool {
        self.vertex_count.max(self.triangle_count).max(self.placement_count) > MAX_ELEMENT_COUNT
    }

    fn add_child(&mut self, child: Self) {
        self.vertex_count = self.vertex_count.saturating_add(child.vertex_count);
        self.triangle_count = self.triangle_count.saturating_add(child.triangle_count);
        self.placement_count = self.placement_count.saturating_add(child.placement_count);
        self.instance_count = self.instance_count.saturating_add(child.instance_count);
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// Returns the error message for a scene that exceeds [`MAX_ELEMENT_COUNT`].
pub fn format_size_error() -> String {
    format!("the scene exceeds the limit of {MAX_ELEMENT_COUNT} triangles, vertices or placements")
}

impl SceneGraph {
    pub fn new(parts: Vec<Part>, roots: Vec<Placement>) -> Self {
        Self { parts, roots, ..Self::default() }
    }

    /// Returns the graph of a format that has no instancing.
    pub fn from_soup(soup: Soup, sections: Vec<Section>) -> Self {
        let part = Part { soup, sections, ..Part::default() };
        let root = Placement { part_index: 0, transform: DAffine3::IDENTITY };
        Self { is_flat: true, ..Self::new(vec![part], vec![root]) }
    }

    /// Fails if a referenced part could not be read.
    pub fn check_complete(&self) -> ParseResult<()> {
        let Some(first) = self.missing_parts.first() else { return Ok(()) };
        let count = self.missing_parts.len();
        Err(format!(
            "the assembly has its parts in other files, and {count} cannot be read, such as {first}"
        ))
    }

    /// Validates the graph and returns its totals, in time that does not depend on them.
    pub fn measure(&self) -> ParseResult<SubtreeSize> {
        let part_count = self.parts.len();
        for placement in self.parts.iter().flat_map(|part| &part.children).chain(&self.roots) {
            if placement.part_index >= part_count {
                return Err(format!(
                    "a placement refers to part {} of only {part_count}",
                    placement.part_index
                ));
            }
        }
        let mut size = SubtreeSize::default();
        let mut cached_sizes = vec![None; part_count];
        for root in &self.roots {
            // The first ancestor stands for the scene itself.
            let ancestors = &mut vec![part_count];
            size.add_child(measure_subtree(
                &self.parts,
                root.part_index,
                ancestors,
                &mut cached_sizes,
            )?);
        }
        Ok(size)
    }

    /// Merges every instance into one soup. `size` is the result of [`SceneGraph::measure`], so a
    /// scene that is too large is rejected without allocating it.
    pub fn flatten(mut self, size: SubtreeSize) -> ParseResult<Soup> {
        if self.is_flat {
            return Ok(self.parts.swap_remove(0).soup);
        }
        if size.exceeds_element_limit() {
            return Err(format_size_error());
        }
        let mut output = Soup {
            vertices: Vec::with_capacity(size.vertex_count),
            triangles: Vec::with_capacity(size.triangle_count),
        };
        for root in &self.roots {
            append_subtree(&self.parts, root.part_index, root.transform, &mut output);
        }
        debug_assert_eq!(output.triangles.len(), size.triangle_count);
        Ok(output)
    }
}

/// Validates and measures the subtree of one part. `cached_sizes` is indexed like `parts`.
fn measure_subtree(
    parts: &[Part],
    part_index: usize,
    ancestors: &mut Vec<usize>,
    cached_sizes: &mut [Option<SubtreeSize>],
) -> ParseResult<SubtreeSize> {
    let cached_size = cached_sizes[part_index];
    if ancestors.len() + cached_size.map_or(0, |size| size.depth) > MAX_DEPTH {
        return Err(format!("parts are nested over {MAX_DEPTH} levels deep"));
    }
    if let Some(size) = cached_size {
        return Ok(size);
    }
    if ancestors.contains(&part_index) {
        return Err("a part contains itself".into());
    }
    let part = &parts[part_index];
    part.soup.check_vertex_indices()?;
    let mut size = SubtreeSize {
        vertex_count: part.soup.vertices.len(),
        triangle_count: part.soup.triangles.len(),
        placement_count: 1,
        instance_count: part.list_sections().count(),
        depth: 0,
    };
    ancestors.push(part_index);
    for child in &part.children {
        size.add_child(measure_subtree(parts, child.part_index, ancestors, cached_sizes)?);
    }
    ancestors.pop();
    cached_sizes[part_index] = Some(size);
    Ok(size)
}

/// Appends a part and its descendants to `output`, mapped by `transform`.
fn append_subtree(parts: &[Part], part_index: usize, transform: DAffine3, output: &mut Soup) {
    let Part { soup, children, .. } = &parts[part_index];
    let index_offset = output.vertices.len() as u32;
    let transformed = soup.vertices.iter().map(|&point| transform.transform_point3(point.into()));
    output.vertices.extend(transformed.map(|point| point.to_array()));
    // A reflection reverses the winding, which is restored so that normals still point outwards.
    let winding = if transform.matrix3.determinant() < 0.0 { [0, 2, 1] } else { [0, 1, 2] };
    output.triangles.extend(
        soup.triangles.iter().map(|triangle| winding.map(|corner| index_offset + triangle[corner])),
    );
    for child in children {
        append_subtree(parts, child.part_index, transform * child.transform, output);
    }
}
