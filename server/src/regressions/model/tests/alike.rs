//! Like-for-like comparisons under any mix of users.

use firstcall_report::{Nanos, PublicKey};
use proptest::prelude::*;

use crate::identity::Dimension::{self, *};
use crate::identity::{Filter, Series, Setup, Spelling};
use crate::regressions::model::{ChangeVerdict, LikeForLike};
use crate::regressions::ranking::Ranking;
use crate::votes::{Contributor, Vote, VoteTable, VoteValue};

/// A machine has one of the two keys in each. Bit `n` of its number says which it has in the `n`th.
const KEYS: [(Dimension, [&str; 2]); 6] = [
    (Card, ["l4", "l40s"]),
    (Driver, ["570.144", "580.65.06"]),
    (Os, ["ubuntu-24.04", "fedora-43"]),
    (Persistence, ["on", "off"]),
    (KernelModule, ["open", "proprietary"]),
    (GpuCount, ["1", "8"]),
];
const KINDS: usize = 1 << KEYS.len();

fn contributor(number: usize, kind: usize, millis: f64) -> Contributor {
    let keys = KEYS.iter().enumerate();
    let setup: Setup = keys
        .map(|(bit, (dimension, keys))| (*dimension, keys[kind >> bit & 1]))
        .chain([(Platform, "linux"), (Standing, "counted")])
        .collect();
    let mut key = [0; 32];
    key[..8].copy_from_slice(&(number as u64).to_be_bytes());
    let vote = Vote {
        spelling: Spelling {
            card_label: setup.get(Card).unwrap().to_uppercase().into(),
            ..Spelling::default()
        },
        setup,
        failure: None,
        since: 0..=0,
        values: vec![VoteValue {
            series: Series::headline(),
            median: Some(Nanos::from_f64(millis * 1e6)),
            reports: 1,
            error: None,
        }],
    };
    Contributor {
        key: PublicKey::from_bytes(key),
        network: None,
        votes: vec![vote],
    }
}

#[test]
fn a_large_list_is_ranked_like_for_like_against_its_raw_medians() {
    // Fedora takes a fifth less time on each driver, but is mostly on the slow one.
    let kinds = [
        (0, 200.0, 12_000),
        (2, 400.0, 3_000),
        (4, 160.0, 3_000),
        (6, 320.0, 12_000),
    ];
    let mut users = Vec::new();
    for (kind, millis, count) in kinds {
        for _ in 0..count {
            users.push(contributor(users.len(), kind, millis));
        }
    }
    let mut table = VoteTable::default();
    table.replace(users);
    let ranking = Ranking::of(&table, Os).unwrap();
    assert_eq!(ranking.keys, ["ubuntu-24.04", "fedora-43"]);
    assert_eq!(ranking.comparison.verdict, ChangeVerdict::Faster);
    assert!((ranking.comparison.times.unwrap().ratio - 0.8).abs() < 1e-3);
    assert!(Ranking::of(&table, Card).is_none());
}

proptest! {
    #[test]
    fn a_comparison_never_reverses_an_order_that_holds_in_every_stratum(
        bit in 0..KEYS.len(),
        baselines in prop::collection::vec(50.0..5000.0_f64, KINDS),
        gaps in prop::collection::vec(1.11..3.0_f64, KINDS),
        counts in prop::collection::vec(prop_oneof![6 => Just(0), 3 => 1..4_usize, 1 => 10..30_usize], KINDS),
    ) {
        // In each stratum, every machine with the second key is slower than any with the first.
        let mut users = Vec::new();
        for (kind, &count) in counts.iter().enumerate() {
            let stratum = kind & !(1 << bit);
            let gap = if kind == stratum { 1.0 } else { gaps[stratum] };
            for index in 0..count {
                let own = 1.0 + (index * 7 % 10) as f64 / 100.0;
                users.push(contributor(users.len(), kind, baselines[stratum] * gap * own));
            }
        }
        let mut table = VoteTable::default();
        table.replace(users);
        let (by, keys) = KEYS[bit];
        let votes = table.select(&Filter::counted());
        let found = LikeForLike::of(&votes, by, keys, &Series::headline(), &table.names());

        let has_both = |kind: usize| counts[kind] > 0 && counts[kind ^ (1 << bit)] > 0;
        prop_assert_eq!(found.times.is_some(), (0..KINDS).any(has_both));
        prop_assert!(found.times.is_none_or(|times| times.ratio > 1.0), "{:?}", found.times);
        prop_assert_ne!(found.verdict, ChangeVerdict::Faster);
    }
}
