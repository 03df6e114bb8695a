//! The vectorized computation of one POD feature from a ball's points.
//!
//! Terms are summed in mesh coordinates and rotated into the ball's frame once for each cell, which
//! is much cheaper than rotating every normal.

use crate::codes::Frame;
use crate::describe::neighborhood::{Ball, Neighborhood, load_vector3};
use crate::kernel::lanes::{AlignedF32x16, LANES, Lanes};

/// A count, three offset components and six distinct entries of the normals' outer product.
pub(super) const VALUES_PER_CELL: usize = 10;
/// The box's second and third sides, each divided by its first.
const ASPECT_RATIO_COUNT: usize = 2;
/// The maximum number of cells, which keeps a ball's sums in the L1 cache.
pub(super) const MAX_CELLS: usize = 128;
/// The row and column of each distinct entry of a symmetric 3 x 3 matrix.
const SYMMETRIC_ENTRIES: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];

/// The validated parameters of `Pod` that define a feature.
pub(super) struct GridOptions {
    pub cells_per_axis: [usize; 3],
    pub min_box_thickness: f32,
    pub offset_weight: f32,
    pub normal_weight: f32,
}

/// Returns the terms that a point adds to the sums of its cell.
#[inline]
pub(super) fn compute_point_terms([x, y, z]: [f32; 3], [nx, ny, nz]: [f32; 3]) -> AlignedF32x16 {
    let terms = [1.0, x, y, z, nx * nx, ny * ny, nz * nz, nx * ny, nx * nz, ny * nz];
    let mut line = AlignedF32x16::default();
    line.0[..VALUES_PER_CELL].copy_from_slice(&terms);
    line
}

/// The bounding box of a ball's points, in the ball's frame and relative to its center.
#[derive(Default)]
struct BoundingBox {
    min: [f32; 3],
    sides: [f32; 3],
    cells_per_length: [f32; 3],
}

/// The cell and the slot of each of 16 points.
#[derive(Clone, Default)]
struct CellAssignment {
    cells: [i32; LANES],
    slots: [i32; LANES],
}

/// The cells of one ball at a time. Its buffers are reused between balls.
pub(super) struct CellGrid<'a> {
    options: &'a GridOptions,
    terms_by_slot: &'a [AlignedF32x16],
    cell_count: usize,
    /// The cell centers, 16 at a time, in cells from the box's minimum corner.
    cell_centers: Vec<[AlignedF32x16; 3]>,
    /// The points in the ball's frame, 16 at a time.
    local_points: Vec<[AlignedF32x16; 3]>,
    assignments: Vec<CellAssignment>,
    cell_sums: [AlignedF32x16; MAX_CELLS],
}

impl<'a> CellGrid<'a> {
    pub(super) fn new(options: &'a GridOptions, terms_by_slot: &'a [AlignedF32x16]) -> Self {
        let [_, y_count, z_count] = options.cells_per_axis;
        let cell_count: usize = options.cells_per_axis.iter().product();
        debug_assert!((1..=MAX_CELLS).contains(&cell_count));
        let mut cell_centers = vec![[AlignedF32x16::default(); 3]; cell_count.div_ceil(LANES)];
        for cell in 0..cell_count {
            let coordinates = [cell / z_count / y_count, cell / z_count % y_count, cell % z_count];
            for (line, coordinate) in cell_centers[cell / LANES].iter_mut().zip(coordinates) {
                line.0[cell % LANES] = coordinate as f32 + 0.5;
            }
        }
        Self {
            options,
            terms_by_slot,
            cell_count,
            cell_centers,
            local_points: Vec::new(),
            assignments: Vec::new(),
            cell_sums: [AlignedF32x16::default(); MAX_CELLS],
        }
    }

    pub(super) fn feature_length(&self) -> usize {
        self.cell_count * VALUES_PER_CELL + ASPECT_RATIO_COUNT
    }

    /// Writes the feature of a non-empty ball to `row`.
    #[inline(always)]
    pub(super) fn compute_feature<L: Lanes>(
        &mut self,
        ball: Ball,
        neighborhood: &Neighborhood,
        frame: &Frame,
        row: &mut [f32],
    ) {
        let bounds = self.fit_bounding_box::<L>(ball, neighborhood, frame);
        self.accumulate_cell_sums::<L>(&bounds, neighborhood);
        let (cell_values, aspect_ratios) = row.split_at_mut(self.cell_count * VALUES_PER_CELL);
        self.write_cell_values::<L>(ball, neighborhood.point_count, frame, &bounds, cell_values);
        let [first_side, second_side, third_side] = bounds.sides;
        aspect_ratios.copy_from_slice(&[second_side / first_side, third_side / first_side]);
    }

    /// Rotates the points into `frame`, and returns their bounding box.
    #[inline(always)]
    fn fit_bounding_box<L: Lanes>(
        &mut self,
        ball: Ball,
        neighborhood: &Neighborhood,
        frame: &Frame,
    ) -> BoundingBox {
        let axes = splat_frame::<L>(frame);
        let vector_count = neighborhood.slots().len();
        if self.local_points.len() < vector_count {
            self.local_points.resize(vector_count, Default::default());
            self.assignments.resize(vector_count, Default::default());
        }
        let mut minima = [L::splat(0.0); 3];
        let mut maxima = [L::splat(0.0); 3];
        for (offset, local_point) in neighborhood.offsets().zip(&mut self.local_points) {
            for axis in 0..3 {
                let coordinate = L::dot(axes[axis], load_vector3(offset));
                minima[axis] = minima[axis].min(coordinate);
                maxima[axis] = maxima[axis].max(coordinate);
                local_point[axis].0 = coordinate.to_array();
            }
        }
        let mut bounds = BoundingBox::default();
        for axis in 0..3 {
            let min = minima[axis].reduce_min();
            let max = maxima[axis].reduce_max();
            let side = (max - min).max(self.options.min_box_thickness * ball.radius);
            bounds.min[axis] = (min + max - side) / 2.0;
            bounds.sides[axis] = side;
            bounds.cells_per_length[axis] = self.options.cells_per_axis[axis] as f32 / side;
        }
        bounds
    }

    /// Adds each point's terms to the sums of its cell.
    #[inline(always)]
    fn accumulate_cell_sums<L: Lanes>(
        &mut self,
        bounds: &BoundingBox,
        neighborhood: &Neighborhood,
    ) {
        let terms_by_slot = self.terms_by_slot;
        let min = L::splat3(bounds.min);
        let scale = L::splat3(bounds.cells_per_length);
        let counts = L::splat3(self.options.cells_per_axis.map(|count| count as f32));
        let assignments = &mut self.assignments[..neighborhood.slots().len()];
        let points = self.local_points.iter().zip(neighborhood.slots());
        for ((local_point, slots), assignment) in points.zip(&mut *assignments) {
            let mut cell = L::splat(0.0);
            for axis in 0..3 {
                let coordinate = (L::load(&local_point[axis].0) - min[axis]) * scale[axis];
                cell =
                    cell * counts[axis] + coordinate.min(counts[axis] - L::splat(1.0)).truncate();
            }
            *assignment =
                CellAssignment { cells: cell.to_i32_array(), slots: L::load(slots).to_i32_array() };
        }
        self.cell_sums[..self.cell_count].fill(AlignedF32x16::default());
        // Consecutive points usually share a cell. A stride of 4 shortens the dependency chain
        // through that cell's sum.
        for first_lane in 0..4 {
            for CellAssignment { cells, slots } in &*assignments {
                for lane in [first_lane, first_lane + 4, first_lane + 8, first_lane + 12] {
                    let sum = &mut self.cell_sums[cells[lane] as usize % MAX_CELLS].0;
                    *sum =
                        (L::load(sum) + L::load(&terms_by_slot[slots[lane] as usize].0)).to_array();
                }
            }
        }
    }

    /// Rotates each cell's sums into `frame`, divides them by the square root of the cell's point
    /// count times the ball's, and writes value `v` of cell `c` to `output[v * cell_count + c]`.
    #[inline(always)]
    fn write_cell_values<L: Lanes>(
        &self,
        ball: Ball,
        point_count: usize,
        frame: &Frame,
        bounds: &BoundingBox,
        output: &mut [f32],
    ) {
        let axes = splat_frame::<L>(frame);
        let center = L::splat3(ball.center);
        let mut values_by_group = [[AlignedF32x16::default(); VALUES_PER_CELL]; MAX_CELLS / LANES];
        let groups = self.cell_sums.as_chunks::<LANES>().0.iter().zip(&self.cell_centers);
        for ((sums, cell_centers), values) in groups.zip(&mut values_by_group) {
            // Transpose, so that each lane is one cell.
            let mut terms = [L::splat(0.0); VALUES_PER_CELL];
            for (index, term) in terms.iter_mut().enumerate() {
                *term = L::load(&std::array::from_fn(|cell| sums[cell].0[index]));
            }
            let [count, x, y, z, xx, yy, zz, xy, xz, yz] = terms;
            let scale =
                L::splat(1.0) / (count.max(L::splat(1.0)) * L::splat(point_count as f32)).sqrt();
            values[0].0 = (count * scale).to_array();

            let offset = [x - count * center[0], y - count * center[1], z - count * center[2]];
            // The sum of the normals' outer products, multiplied by each axis.
            let mut tensor_times_axes = axes;
            for (axis, tensor_times_axis) in tensor_times_axes.iter_mut().enumerate() {
                let from_corner = L::dot(axes[axis], offset) - count * L::splat(bounds.min[axis]);
                let in_cells = from_corner * L::splat(bounds.cells_per_length[axis]);
                let from_cell_center = in_cells - count * L::load(&cell_centers[axis].0);
                values[1 + axis].0 =
                    (from_cell_center * scale * L::splat(self.options.offset_weight)).to_array();
                *tensor_times_axis = [
                    L::dot([xx, xy, xz], axes[axis]),
                    L::dot([xy, yy, yz], axes[axis]),
                    L::dot([xz, yz, zz], axes[axis]),
                ];
            }
            let weight = scale * L::splat(self.options.normal_weight);
            for (value, (row, column)) in values[4..].iter_mut().zip(SYMMETRIC_ENTRIES) {
                value.0 = (L::dot(axes[row], tensor_times_axes[column]) * weight).to_array();
            }
        }
        for (value_index, cells) in output.chunks_mut(self.cell_count).enumerate() {
            for (group, values) in cells.chunks_mut(LANES).zip(&values_by_group) {
                group.copy_from_slice(&values[value_index].0[..group.len()]);
            }
        }
    }
}

#[inline(always)]
fn splat_frame<L: Lanes>(frame: &Frame) -> [[L; 3]; 3] {
    [L::splat3(frame[0]), L::splat3(frame[1]), L::splat3(frame[2])]
}
