//! The key of a region: a hash of the grid cell of its first moments' magnitudes.
//!
//! Similar regions lie in the same cell or in adjacent ones, which a query probes in the order of
//! their likelihood (multi-probe hashing; Lv et al., 2007).

use super::moment_table::{Descriptor, Family, STEPS_PER_ERROR};
use crate::random::Random;

/// No family has more moments in its key.
const MAX_KEY_LENGTH: usize = 10;
/// The side of a cell, in quantization steps: four times the typical error of a moment.
const CELL_SIDE: u8 = (4.0 * STEPS_PER_ERROR) as u8;
/// The bits of one coordinate in the index of a cell.
const COORDINATE_BITS: usize = 6;
/// Only the moments that are nearest to a boundary of their cell are varied.
const VARIED_MOMENT_COUNT: usize = 6;

fn compute_cell(family: Family, descriptor: &Descriptor) -> u64 {
    // The offset leaves room for the cell below the first.
    let coordinates = descriptor[..family.get_key_length()]
        .iter()
        .map(|value| value.unsigned_abs() / CELL_SIDE + 1);
    coordinates.rfold(0, |cell, coordinate| cell << COORDINATE_BITS | u64::from(coordinate))
}

fn hash_cell(cell: u64) -> u16 {
    Random::new(cell).next_u64() as u16
}

pub(super) fn compute_key(family: Family, descriptor: &Descriptor) -> u16 {
    hash_cell(compute_cell(family, descriptor))
}

/// Returns the keys of the `count` cells that are nearest to `descriptor`.
pub(super) fn list_probe_keys(
    family: Family,
    descriptor: &Descriptor,
    count: usize,
) -> impl Iterator<Item = u16> {
    // For each moment, twice the distance to the nearest other cell, and the change of the index.
    let mut steps: [(u32, i64); MAX_KEY_LENGTH] = std::array::from_fn(|index| {
        let magnitude = descriptor[index].unsigned_abs();
        let offset = u32::from(magnitude % CELL_SIDE);
        let stride = 1 << (COORDINATE_BITS * index);
        let upward = (2 * (u32::from(CELL_SIDE) - offset) - 1, stride);
        if magnitude < CELL_SIDE { upward } else { upward.min((2 * offset + 1, -stride)) }
    });
    let steps = &mut steps[..family.get_key_length()];
    steps.sort_unstable();
    // Each step doubles the list of cells, of which only the nearest `count` are kept.
    let mut cells = Vec::with_capacity(2 * count);
    cells.push((0, compute_cell(family, descriptor)));
    for &(step_distance, step) in steps.iter().take(VARIED_MOMENT_COUNT) {
        for index in 0..cells.len() {
            let (distance, cell) = cells[index];
            cells.push((distance + step_distance, cell.wrapping_add_signed(step)));
        }
        cells.sort_unstable_by_key(|&(distance, _)| distance);
        cells.truncate(count);
    }
    cells.into_iter().map(|(_, cell)| hash_cell(cell))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_probes_are_the_own_cell_and_the_nearest_other_one() {
        for family in Family::ALL {
            let mut descriptor = [(CELL_SIDE + CELL_SIDE / 2) as i8; _];
            descriptor[3] = -(CELL_SIDE as i8);
            let mut neighbor = descriptor;
            neighbor[3] = CELL_SIDE as i8 - 1;
            let expected =
                [descriptor, neighbor].map(|descriptor| compute_key(family, &descriptor));
            assert_ne!(expected[0], expected[1]);
            assert_eq!(Vec::from_iter(list_probe_keys(family, &descriptor, 2)), expected);
        }
    }
}
