//! The server's own tests hold the table's figures equal to SQL's. These cover the rest.

use firstcall_report::Nanos;

use super::*;
use crate::identity::{Filter, Setup, Spelling};
use crate::votes::{Vote, VoteValue};

fn of(number: u8, votes: Vec<Vote>) -> Contributor {
    Contributor {
        key: PublicKey::from_bytes([number; 32]),
        network: None,
        votes,
    }
}

fn vote(driver: &str, label: &str, series: &[String], nanos: u64) -> Vote {
    let value = |key: &String| VoteValue {
        series: Series::from_key(key),
        median: Some(Nanos(nanos)),
        reports: 1,
        error: None,
    };
    Vote {
        setup: Setup::parse(&format!("card=a driver={driver} standing=counted")),
        spelling: Spelling {
            card_label: label.into(),
            ..Spelling::default()
        },
        failure: None,
        since: 0..=0,
        values: series.iter().map(value).collect(),
    }
}

#[test]
fn a_key_is_spelt_as_most_contributors_spell_it_while_any_has_it() {
    let mut table = VoteTable::default();
    let series = ["first_call".to_owned()];
    let votes = |label, drivers: &[&str]| -> Vec<_> {
        let votes = drivers.iter().map(|d| vote(d, label, &series, 1));
        votes.collect()
    };
    let card = |table: &VoteTable| {
        let names = table.names();
        let name = names.all().find(|one| one.name.key == "a")?;
        Some((name.name.label.clone(), name.contributors))
    };
    table.replace(vec![
        of(1, votes("Rare", &["550.54", "560.35", "570.86"])),
        of(2, votes("Usual", &["550.54"])),
        of(3, votes("Usual", &["550.54"])),
    ]);
    assert_eq!(card(&table), Some(("Usual".into(), 3)));
    table.replace(vec![of(2, vec![]), of(3, vec![])]);
    assert_eq!(card(&table), Some(("Rare".into(), 1)));
    table.replace(vec![of(1, vec![])]);
    assert_eq!(card(&table), None);
}

#[test]
fn a_time_of_an_hour_keeps_every_nanosecond() {
    let mut table = VoteTable::default();
    let series = ["first_call".to_owned()];
    let nanos = 3_599_999_999_999;
    table.replace(vec![of(1, vec![vote("550.54", "A", &series, nanos)])]);
    let all = table.select(&Filter::counted());
    assert_eq!(all.medians(&Series::headline()), [Nanos(nanos)]);
}

#[test]
fn invented_series_never_push_out_the_agents_own() {
    let invented: Vec<_> = (0..400).map(|n| format!("lu:n=3{n:03}")).collect();
    let mut table = VoteTable::default();
    table.replace(vec![
        of(1, vec![vote("550.54", "A", &invented, 1)]),
        of(2, vec![vote("550.54", "A", &invented, 1)]),
        of(3, vec![vote("550.54", "A", &["lu:n=900".into()], 1)]),
    ]);
    let overview = table.select(&Filter::counted()).overview();
    assert_eq!(overview.len(), 150);
    assert!(overview.contains_key(&Series::from_key("lu:n=900")));
}

#[test]
fn a_table_asks_to_be_reloaded_only_once_its_dictionaries_have_grown() {
    let mut table = VoteTable::default();
    let mut replace = |first: usize| {
        let series: Vec<_> = (first..first + 20_000)
            .map(|n| format!("lu:n={n}"))
            .collect();
        table.replace(vec![of(1, vec![vote("550.54", "A", &series, 1)])]);
        table.needs_reloading()
    };
    assert!(!(0..30).any(|_| replace(0)));
    assert!((0..30).any(|round| replace(round * 20_000)));
}

#[test]
fn a_snapshot_is_untouched_by_later_ones_even_if_they_are_dropped() {
    let series = ["first_call".to_owned()];
    let timed = |number| of(number, vec![vote("550.54", "A", &series, number.into())]);
    let medians = |table: &VoteTable, but: u8| {
        let others = table.select(&Filter::counted());
        let others = others.without(PublicKey::from_bytes([but; 32]));
        let mut medians = others.medians(&Series::headline());
        medians.sort_unstable();
        medians
    };
    let mut first = VoteTable::default();
    first.replace(vec![timed(1)]);
    first.clone().replace((2..=200).map(timed).collect());
    let mut second = first.clone();
    second.replace(vec![timed(200), of(150, vec![]), timed(3)]);

    assert_eq!(first.contributor_count(), 1);
    assert_eq!(medians(&first, 200), [Nanos(1)]);
    assert_eq!(medians(&second, 150), [1, 3, 200].map(Nanos));
    assert_eq!(medians(&second, 3), [1, 200].map(Nanos));
}
