//! A like-for-like comparison, in words.

use firstcall_report::text::and_list;

use super::events;
use crate::identity::{Dimension, Names, Series, Setup};
use crate::regressions::model::{ChangeVerdict, LikeForLike};
use crate::web::words;

const MOST_FAILING_NAMED: usize = 3;

/// What was held equal besides the card, as in "driver, system and conditions".
fn equal(comparison: &LikeForLike) -> Vec<String> {
    let has = |dimension| comparison.equal.contains(&dimension);
    let named = [
        (Dimension::Driver, "driver"),
        (Dimension::Branch, "driver branch"),
        (Dimension::Os, "system"),
    ];
    let named = named.into_iter().filter(|(dimension, _)| has(*dimension));
    let mut words: Vec<_> = named.map(|(_, word)| word.to_owned()).collect();
    let (held, free): (Vec<_>, Vec<_>) = Setup::LIKE_CONDITIONS
        .into_iter()
        .partition(|one| has(*one));
    match free.len() {
        0 => words.push("conditions".to_owned()),
        1 => words.push("other conditions".to_owned()),
        _ => words.extend(held.into_iter().map(Dimension::noun)),
    }
    words
}

/// What the two sides have in common, as in "on 4 cards, with the same system and conditions".
pub(in crate::web) fn shared(comparison: &LikeForLike, names: &Names) -> String {
    let equal = and_list(&equal(comparison));
    if comparison.cards.is_empty() {
        format!("with the same {equal}")
    } else {
        let cards = events::cards(comparison.cards.iter().map(String::as_str), names);
        format!("on {cards}, with the same {equal}")
    }
}

/// On the groups that have failures and no timing. `None` without any.
pub(in crate::web) fn always_failing(series: &Series, phrases: &[String]) -> Option<String> {
    let groups = match phrases.len() {
        0 => return None,
        1..=MOST_FAILING_NAMED => and_list(phrases),
        count => format!("{} and {} others", phrases[0], count - 1),
    };
    let subject = words::subject(series);
    Some(format!(
        "{subject} has failed in every report with {groups}."
    ))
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
            "On like machines, CUDA fails for {} of users with {worse}, and for {} with {better}.",
            words::percent(most),
            words::percent(least)
        )
    });
    let times = match comparison.times {
        None => {
            let failing = sides.iter().zip(comparison.always_fails);
            let failing = failing.filter(|(_, always_fails)| *always_fails);
            let failing: Vec<_> = failing.map(|(side, _)| side.to_string()).collect();
            if let Some(sentence) = always_failing(series, &failing) {
                return sentence;
            }
            let card = comparison
                .equal
                .contains(&Dimension::Card)
                .then(|| "card".to_owned());
            format!(
                "{} and {second} have no timings with the same {}, so they cannot be ranked.",
                words::capitalised(first),
                and_list(&[Vec::from_iter(card), equal(comparison)].concat()),
            )
        }
        Some(estimate) => {
            let ([slow, fast], ratio) = match estimate.ratio {
                ..1.0 => ([first, second], estimate.ratio.recip()),
                ratio => ([second, first], ratio),
            };
            let series = series.in_a_sentence();
            let shared = words::capitalised(&shared(comparison, names));
            match comparison.verdict {
                ChangeVerdict::Same => {
                    format!("{shared}, {series} takes about as long with {second} as with {first}.")
                }
                verdict if verdict.is_change() => format!(
                    "{shared}, {series} with {slow} takes {} with {fast}.",
                    words::longer(ratio)
                ),
                _ if estimate.interval().is_none() => format!(
                    "{shared}, too few machines can be compared to rank them. So far {series} with {slow} takes {} with {fast}.",
                    words::longer(ratio)
                ),
                _ if comparison.fails_more.is_some() => format!(
                    "Where it works, {series} with {second} takes {} the time with {first}.",
                    words::times(estimate.ratio)
                ),
                _ if !(estimate.low..=estimate.high).contains(&1.0) => format!(
                    "{shared}, {series} with {slow} seems to take {} with {fast}, but that needs more reports.",
                    words::longer(ratio)
                ),
                _ => format!(
                    "{shared}, the reports cannot tell them apart: with {second}, {series} takes anything from {} its time with {first}.",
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
