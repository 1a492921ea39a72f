//! How often the model is right. `scripts/simulate` prints these figures from more sites.

use std::fmt::Write;

use firstcall_report::catalogue;

use super::*;

/// The first of the bad releases. 60 users come before it.
const STEP: u32 = 16;

/// `first_bad` to the newest release are `factor` times slower, for `users` users.
fn regressed(seed: u64, spread: f64, factor: f64, users: usize) -> Site {
    let mut site = Site::new(seed, spread);
    site.add(60, 0..STEP, 1.0);
    site.add(users, STEP..RELEASES, factor);
    site
}

fn unchanged(seed: u64) -> Site {
    regressed(seed, 0.15, 1.0, 20)
}

fn with_shifting_cards(seed: u64) -> Site {
    let mut site = unchanged(seed);
    for user in &mut site.users {
        // Most users of the later releases have the slower cards.
        if site.random.random_bool(0.7) {
            user.card = user.card % 3 + if user.release < STEP { 0 } else { 3 };
        }
    }
    site
}

fn with_shifting_persistence(seed: u64) -> Site {
    let mut site = unchanged(seed);
    for user in &mut site.users {
        user.is_persistent = site
            .random
            .random_bool(if user.release < STEP { 0.8 } else { 0.2 });
    }
    site
}

fn make_wild(mut site: Site) -> Site {
    for user in &mut site.users {
        if site.random.random_bool(0.05) {
            user.factor = Some(site.random.random_range(1.0..3.0_f64).exp());
        }
    }
    site
}

fn with_failures(seed: u64) -> Site {
    let mut site = unchanged(seed);
    for user in &mut site.users {
        user.factor = user.factor.filter(|_| site.random.random_bool(0.95));
    }
    site
}

/// Every user measures two releases, with run-to-run noise of 5%.
fn with_returning_users(seed: u64) -> Site {
    let mut site = unchanged(seed);
    for mut user in site.users.clone() {
        user.release = site.random.random_range(0..RELEASES);
        user.factor = Some(user.factor.unwrap() * site.noise(0.05));
        site.users.push(user);
    }
    site
}

type Case = (&'static str, fn(u64) -> Site);

const REGRESSED: [Case; 4] = [
    ("27% slower, spread 15%, 12 users", |seed| {
        regressed(seed, 0.15, 1.27, 12)
    }),
    ("the same, 20 users", |seed| regressed(seed, 0.15, 1.27, 20)),
    ("3 times slower, spread 35%, 6 users", |seed| {
        regressed(seed, 0.35, 3.0, 6)
    }),
    ("27% slower, 20 users, 5% wild values", |seed| {
        make_wild(regressed(seed, 0.15, 1.27, 20))
    }),
];

const UNCHANGED: [Case; 6] = [
    ("no change", unchanged),
    ("no change, the mix of cards shifts", with_shifting_cards),
    ("no change, persistence shifts", with_shifting_persistence),
    ("no change, 5% wild values", |seed| {
        make_wild(unchanged(seed))
    }),
    ("no change, 5% fail", with_failures),
    ("no change, users return", with_returning_users),
];

/// Shares of sites.
#[derive(Debug, Default)]
struct Rates {
    avoid: f64,
    warned: f64,
    /// Of those with a warning: the true step lies between the last good and the first bad release.
    enclosed: f64,
}

/// With a regression, the advice on the newest measured release. Without, the worst advice on any.
fn rates(sites: u64, is_regressed: bool, make: impl Fn(u64) -> DriverKnowledge) -> Rates {
    let mut rates = Rates::default();
    for knowledge in (0..sites).map(make) {
        let newest = knowledge.measured_releases("linux", None).next();
        let asked =
            (0..RELEASES).filter(|number| !is_regressed || Some(release(*number)) == newest);
        let all: Vec<_> = asked
            .map(|number| advice(&knowledge, number, &Setup::default()))
            .collect();
        let is_avoided = all.contains(&Recommendation::Avoid);
        let is_warned = is_avoided || all.contains(&Recommendation::Suspect);
        let encloses = |published: &Published| {
            published
                .event
                .lead()
                .start
                .may_lie_in(release(STEP - 1), release(STEP))
        };
        rates.avoid += f64::from(u8::from(is_avoided));
        rates.warned += f64::from(u8::from(is_warned));
        rates.enclosed += f64::from(u8::from(is_warned && knowledge.events.iter().any(encloses)));
    }
    Rates {
        avoid: rates.avoid / sites as f64,
        warned: rates.warned / sites as f64,
        enclosed: rates.enclosed / rates.warned,
    }
}

/// The same users with every default metric, each with noise of its own.
fn all_metrics(seed: u64) -> DriverKnowledge {
    let mut site = unchanged(seed);
    knowledge(catalogue::ALL.iter().map(|metric| {
        for index in 0..site.users.len() {
            site.users[index].factor = Some(site.noise(0.15));
        }
        site.releases(&Series::default_of(metric))
    }))
}

#[test]
fn a_regression_is_found_from_its_first_users() {
    let [dozen, twenty, threefold, wild] =
        REGRESSED.map(|(_, make)| rates(400, true, |seed| make(seed).knowledge()));
    assert!(dozen.warned >= 0.85 && dozen.enclosed >= 0.9, "{dozen:?}");
    assert!(twenty.avoid >= 0.9 && twenty.enclosed >= 0.9, "{twenty:?}");
    assert!(threefold.avoid >= 0.9, "{threefold:?}");
    assert!(wild.warned >= 0.9, "{wild:?}");
}

#[test]
fn a_site_with_no_change_seldom_gets_a_warning() {
    for (name, make) in UNCHANGED {
        let rates = rates(400, false, |seed| make(seed).knowledge());
        assert!(
            rates.avoid <= 0.01 && rates.warned <= 0.05,
            "{name}: {rates:?}"
        );
    }
}

#[test]
fn more_evidence_of_the_same_kind_removes_no_warning() {
    for seed in 0..100 {
        let mut site = regressed(seed, 0.15, 1.5, 10);
        site.add(1, RELEASES - 1..RELEASES, 1.5);
        for round in 0..4 {
            let knowledge = site.knowledge();
            let advice = advice(&knowledge, RELEASES - 1, &Setup::default());
            let events: Vec<_> = knowledge.events.iter().map(|one| &one.event).collect();
            assert!(
                matches!(advice, Recommendation::Avoid | Recommendation::Suspect),
                "seed {seed}, round {round}: {events:?}"
            );
            site.add(20, 0..STEP, 1.0);
            site.add(10, STEP..RELEASES, 1.5);
        }
    }
}

/// Also writes the first 500 sites of each case to the file that `SIMULATED_SITES` names.
#[test]
#[ignore = "prints the figures for the docs"]
fn print_figures() {
    const SITES: u64 = 4000;
    let percent = |share: f64| format!("{:.1}%", share * 100.0);
    let mut csv = "case,site,card,persistent,release,factor\n".to_owned();
    let cases = REGRESSED
        .iter()
        .map(|case| (case, true))
        .chain(UNCHANGED.iter().map(|case| (case, false)));
    println!(
        "| case | avoid | suspect or avoid | range holds the step |\n| --- | --- | --- | --- |"
    );
    // Other seeds than the tests have, since the thresholds were chosen on those.
    let fresh = |seed| 2_000_000 + seed;
    for (&(name, make), is_regressed) in cases {
        let found = rates(SITES, is_regressed, |seed| make(fresh(seed)).knowledge());
        let enclosed = if is_regressed {
            percent(found.enclosed)
        } else {
            String::new()
        };
        println!(
            "| {name} | {} | {} | {enclosed} |",
            percent(found.avoid),
            percent(found.warned)
        );
        for seed in 0..500 {
            for User {
                card,
                is_persistent,
                release,
                factor,
                ..
            } in make(fresh(seed)).users
            {
                if let Some(factor) = factor {
                    writeln!(
                        csv,
                        "\"{name}\",{seed},{card},{is_persistent},{release},{factor}"
                    )
                    .unwrap();
                }
            }
        }
    }
    let found = rates(SITES / 4, false, |seed| all_metrics(fresh(seed)));
    println!(
        "| no change, all {} metrics | {} | {} | |",
        catalogue::ALL.len(),
        percent(found.avoid),
        percent(found.warned)
    );
    std::fs::write(std::env::var("SIMULATED_SITES").unwrap(), csv).unwrap();
}
