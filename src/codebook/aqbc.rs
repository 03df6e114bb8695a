//! Angular quantization-based binary codes (AQBC), by Gong, Kumar, Verma and Lazebnik.

/// Returns how many of the descending `values` to set to 1, so that the angle between the code and
/// the values is minimal: the `m` that maximizes the sum of the first `m` values over `sqrt(m)`.
/// Only positive values count.
pub(super) fn select_bit_count(values: impl Iterator<Item = i32>) -> usize {
    let mut sum = 0;
    let mut best_squared_sum = 0;
    let mut best_count = 1;
    for (value, count) in values.take_while(|&value| value > 0).zip(1..) {
        sum += i64::from(value);
        // Compares `sum^2 / count` by cross-multiplication, which is exact.
        if sum * sum * best_count > best_squared_sum * count {
            best_squared_sum = sum * sum;
            best_count = count;
        }
    }
    if best_squared_sum == 0 { 0 } else { best_count as usize }
}

#[cfg(test)]
mod tests {
    use super::select_bit_count;
    use crate::random::Random;

    /// Returns the cosine between `values` and the bit mask `code`, times the norm of `values`.
    fn compute_scaled_cosine(values: [i32; 7], code: u32) -> f64 {
        let set_bits = (0..7).filter(|bit| code >> bit & 1 == 1);
        f64::from(set_bits.map(|bit| values[bit]).sum::<i32>())
            / f64::from(code.count_ones()).sqrt()
    }

    #[test]
    fn every_bit_count_can_be_selected() {
        let cases = [([100, 30, 10], 1), ([100, 80, 10], 2), ([100, 40, 40], 3), ([0, -1, -2], 0)];
        for (values, expected) in cases {
            assert_eq!(select_bit_count(values.into_iter()), expected, "{values:?}");
        }
    }

    #[test]
    fn no_binary_code_has_a_smaller_angle() {
        let mut random = Random::new(0);
        for _ in 0..500 {
            let mut values =
                [0; 7].map(|_| random.next_below(1 << 15) as i32 >> random.next_below(4));
            values.sort_unstable_by(|a, b| b.cmp(a));
            let selected_code = (1 << select_bit_count(values.into_iter())) - 1;
            let max_cosine = compute_scaled_cosine(values, selected_code) + 1e-9;
            let mut cosines = (1..1 << 7).map(|code| compute_scaled_cosine(values, code));
            assert!(cosines.all(|cosine| cosine <= max_cosine), "{values:?}");
        }
    }
}
