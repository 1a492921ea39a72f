//! Measures the noise from the differences between neighbouring terms, which a step hardly affects.
//! Each estimate starts from a prior, which real differences outweigh as they come.

use foldhash::HashMap;

use super::median::weighted_median;
use super::method::LARGEST_RESIDUAL;
use super::terms::{Response, Stratum, Term};

/// Neighbours on one release have no step between them, so they alone count once there are this many.
const ENOUGH: usize = 100;

pub(super) fn measure(strata: &mut [Stratum], response: Response) {
    let (prior, floor) = match response {
        Response::Time => (0.2, 0.05),
        Response::Failure => (0.4, 0.4),
    };
    let on_one_release = strata.iter().flat_map(|one| differences(one, true));
    let on_one_release = on_one_release.take(ENOUGH).count() == ENOUGH;
    let all = || {
        let strata = strata.iter();
        strata.flat_map(|one| differences(one, on_one_release))
    };
    // Wild values would inflate the estimate, so a median first tells which those are.
    let mut sizes = Vec::with_capacity(strata.iter().map(|one| one.singles.len()).sum());
    all().for_each(|(size, weight)| sizes.push((size as f32, weight as f32)));
    let limit = 4.0 * (1.48 * f64::from(weighted_median(&mut sizes))).max(floor);
    let (spread, count) = root_mean_square(all().filter(|(size, _)| *size < limit), prior, 2.0);
    // With few differences the estimate may be too small, so it is raised much as Student's t would.
    let caution = 1.0 + 3.0 / count;
    let spread = spread.max(floor);
    let capped = |(size, weight): (f64, f64)| (size.min(LARGEST_RESIDUAL * spread), weight);
    let noise = |(spread, _): (f64, f64)| (spread.max(floor) * caution) as f32;

    // A pair's neighbour is the one before it that has the same two releases, in any stratum.
    let mut latest = HashMap::default();
    let of_pairs = strata.iter().flat_map(|one| &one.pairs).filter_map(|pair| {
        let earlier = latest.insert((pair.from, pair.to), pair)?;
        Some(capped(difference(earlier, pair)))
    });
    // Two runs on one machine usually differ less than two machines do.
    let pair_noise = noise(root_mean_square(of_pairs, 0.8 * spread, 6.0));
    for stratum in strata {
        let own = differences(stratum, on_one_release).map(capped);
        stratum.noise = noise(root_mean_square(own, spread, 30.0));
        stratum.pair_noise = pair_noise;
    }
}

/// Between the neighbouring single values of different contributors.
fn differences(stratum: &Stratum, on_one_release: bool) -> impl Iterator<Item = (f64, f64)> {
    let neighbours = stratum.singles.array_windows();
    neighbours
        .filter(move |[a, b]| a.contributor != b.contributor && (a.to == b.to || !on_one_release))
        .map(|[a, b]| difference(a, b))
}

/// Its size, scaled to one term's noise, and its weight.
fn difference(a: &Term, b: &Term) -> (f64, f64) {
    let size = f64::from((a.value - b.value).abs()) * std::f64::consts::FRAC_1_SQRT_2;
    (size, a.weight.min(b.weight).into())
}

/// Also gives the total weight.
fn root_mean_square(
    values: impl Iterator<Item = (f64, f64)>,
    prior: f64,
    prior_weight: f64,
) -> (f64, f64) {
    let start = (prior_weight * prior * prior, prior_weight);
    let (sum, weight) = values.fold(start, |(sum, all), (value, weight)| {
        (sum + weight * value * value, all + weight)
    });
    ((sum / weight).sqrt(), weight)
}
