//! Weighted medians. Each function takes values with their weights, and reorders them.

/// 0 if there are none.
pub(super) fn weighted_median(values: &mut [(f32, f32)]) -> f32 {
    reaching(weight(values) / 2.0, values)
}

/// The same, but quicker if the median lies within `margin` of `guess`.
pub(super) fn weighted_median_near(values: &mut [(f32, f32)], guess: f32, margin: f32) -> f32 {
    let (low, high) = (guess - margin, guess + margin);
    let (mut half, mut below, mut count) = (0.0, 0.0, 0);
    // The values that are near move to the front, with no branch for the processor to guess wrongly.
    for index in 0..values.len() {
        let (value, weight) = values[index];
        half += f64::from(weight) / 2.0;
        below += f64::from(weight * f32::from(u8::from(value < low)));
        values.swap(count, index);
        count += usize::from((low <= value) & (value <= high));
    }
    let near = &mut values[..count];
    if below < half && half - below <= weight(near) {
        reaching(half - below, near)
    } else {
        reaching(half, values)
    }
}

fn weight(values: &[(f32, f32)]) -> f64 {
    values.iter().map(|(_, weight)| f64::from(*weight)).sum()
}

/// The least value up to which the weights make `wanted`.
fn reaching(mut wanted: f64, mut values: &mut [(f32, f32)]) -> f32 {
    let mut median = 0.0;
    while !values.is_empty() {
        let middle = (values.len() - 1) / 2;
        let (below, pivot, above) =
            values.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let before = weight(below);
        median = pivot.0;
        if before >= wanted {
            values = below;
        } else if before + f64::from(pivot.1) >= wanted {
            break;
        } else {
            wanted -= before + f64::from(pivot.1);
            values = above;
        }
    }
    median
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_guess_gives_the_median_that_sorting_gives(
            values in prop::collection::vec((0..20u8, 1..4u8), 1..60),
            guess in -2..22i8,
        ) {
            let repeated = values.iter().flat_map(|&(value, weight)| vec![value; weight.into()]);
            let mut repeated: Vec<_> = repeated.collect();
            repeated.sort_unstable();
            let median = f32::from(repeated[(repeated.len() - 1) / 2]);
            let mut values: Vec<_> = values.iter().map(|&(a, b)| (a.into(), b.into())).collect();
            prop_assert_eq!(weighted_median_near(&mut values, guess.into(), 2.0), median);
            prop_assert_eq!(weighted_median(&mut values), median);
        }
    }
}
