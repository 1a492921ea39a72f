//! A like-for-like comparison of two drivers or systems, in words.

use super::events;
use crate::identity::{Names, Series};
use crate::regressions::model::{ChangeVerdict, LikeForLike};
use crate::web::words;

/// What the two sides have in common, as in "on 4 cards, with the same platform and conditions".
pub(in crate::web) fn shared(comparison: &LikeForLike, names: &Names) -> String {
    let equal: Vec<_> = comparison
        .equal
        .iter()
        .map(|dimension| dimension.noun())
        .collect();
    let conditions = match equal.len() {
        ..4 => firstcall_report::text::and_list(&equal),
        _ => "conditions".to_owned(),
    };
    if comparison.cards.is_empty() {
        format!("with the same {conditions}")
    } else {
        format!(
            "on {}, with the same {conditions}",
            events::cards(comparison.cards.iter().map(String::as_str), names)
        )
    }
}

/// `sides` are the phrases for the two sides, in the order in which they were compared.
pub(in crate::web) fn sentence(
    comparison: &LikeForLike,
    sides: [&str; 2],
    series: &Series,
    names: &Names,
) -> String {
    let [first, second] = sides;
    let failures = comparison
        .failures
        .and_then(|estimate| estimate.failure_rates);
    let failures = failures.filter(|rates| *rates != [0.0; 2]).map(|rates| {
        let ([worse, better], [most, least]) = if rates[0] > rates[1] {
            ([first, second], rates)
        } else {
            ([second, first], [rates[1], rates[0]])
        };
        format!(
            "CUDA fails for {} of users with {worse}, and for {} with {better}.",
            words::percent(most),
            words::percent(least)
        )
    });
    let times = match comparison.times {
        None => format!(
            "{} and {second} have no timings on the same card and conditions, so they cannot be ranked.",
            words::capitalised(first)
        ),
        Some(estimate) => {
            let ([slow, fast], ratio) = match estimate.ratio {
                ..1.0 => ([first, second], estimate.ratio.recip()),
                ratio => ([second, first], ratio),
            };
            let series = series.in_a_sentence();
            let shared = words::capitalised(&shared(comparison, names));
            match comparison.verdict {
                ChangeVerdict::Same => {
                    format!("{shared}, {series} shows no change between {first} and {second}.")
                }
                verdict if verdict.is_change() => format!(
                    "{shared}, {series} with {slow} takes {} with {fast}.",
                    words::longer(ratio)
                ),
                _ if estimate.interval().is_none() => format!(
                    "Too few reports have the same card and conditions to rank {first} and {second}."
                ),
                _ if comparison.fails_more.is_some() => format!(
                    "Where it works, {series} with {second} takes {} the time with {first}.",
                    words::times(estimate.ratio)
                ),
                _ => format!(
                    "{shared}, there are too few reports to rank them: {series} with {second} takes {} the time with {first}.",
                    events::interval(&estimate),
                ),
            }
        }
    };
    let mut sentences: Vec<_> = [times].into_iter().chain(failures).collect();
    if comparison.fails_more.is_some() {
        sentences.reverse();
    }
    sentences.join(" ")
}
