//! Whatever is compared, it is compared on machines that are alike in all else.

use serde_json::{Value, json};

use crate::harness::{Server, assert_says, text, wait_until};
use crate::machine::Machine;
use crate::ownership::delete;

/// Uploads `count` machines within 3% of `millis`, each under a new key.
fn add(
    server: &Server,
    owners: &mut u32,
    count: u32,
    millis: f64,
    make: impl Fn(Machine) -> Machine,
) {
    for index in 0..count {
        *owners += 1;
        let own = 0.97 + f64::from(index % 3) * 0.03;
        server.upload(&make(Machine::of(*owners).first_call(millis * own)));
    }
}

fn fedora(machine: Machine) -> Machine {
    machine.linux("fedora", "Fedora Linux", "43")
}

fn compare(server: &Server, query: &str) -> Value {
    server.settle();
    server.json(&format!("/api/v1/compare?{query}"))
}

#[test]
fn a_system_that_is_faster_on_each_driver_wins_although_it_is_mostly_on_the_slow_one() {
    let (server, owners) = (Server::start(), &mut 0);
    for (driver, millis, on_ubuntu, on_fedora) in
        [("570.144", 200.0, 12, 3), ("580.65.06", 400.0, 3, 12)]
    {
        add(&server, owners, on_ubuntu, millis, |one| one.driver(driver));
        add(&server, owners, on_fedora, millis * 0.8, |one| {
            fedora(one.driver(driver))
        });
    }
    assert_eq!(
        compare(&server, "by=os&a=ubuntu-24.04&b=fedora-43")["verdict"],
        "faster"
    );
    for path in [
        "/cards/h100-80gb-hbm3",
        "/os",
        "/compare?os=fedora-43&os=ubuntu-24.04",
    ] {
        assert_says(
            &server.page(path),
            "with the same driver and conditions, the first CUDA call with Ubuntu 24.04 takes 25% longer than with Fedora",
        );
    }
}

#[test]
fn a_card_that_is_faster_with_persistence_on_and_off_wins_although_it_mostly_has_it_off() {
    let (server, owners) = (Server::start(), &mut 0);
    for (is_on, millis, with_3090, with_3080) in [(true, 200.0, 12, 3), (false, 900.0, 3, 12)] {
        for (card, count, factor) in [("RTX 3090", with_3090, 1.0), ("RTX 3080", with_3080, 0.8)] {
            add(&server, owners, count, millis * factor, |one| {
                one.card(&format!("NVIDIA GeForce {card}"))
                    .set("conditions.persistence", is_on)
            });
        }
    }
    assert_eq!(
        compare(&server, "by=card&a=rtx-3090&b=rtx-3080")["verdict"],
        "faster"
    );
    for path in [
        "/cards",
        "/drivers/580.178.04",
        "/compare?card=rtx-3080&card=rtx-3090",
    ] {
        let page = server.page(path);
        assert_says(
            &page,
            "with GeForce RTX 3090 takes 25% longer than with GeForce RTX 3080",
        );
        assert!(
            !page.contains("3.6 times") && !page.contains("0.28×"),
            "{path}"
        );
    }
}

#[test]
fn sides_that_share_nothing_are_not_ranked() {
    let (server, owners) = (Server::start(), &mut 0);
    add(&server, owners, 6, 200.0, |one| one);
    add(&server, owners, 6, 900.0, |one| {
        fedora(one).set("conditions.persistence", false)
    });
    add(&server, owners, 6, 400.0, |one| {
        one.card("NVIDIA L4").driver("570.144")
    });
    for (query, path, equal) in [
        (
            "by=os&a=ubuntu-24.04&b=fedora-43",
            "/compare?os=ubuntu-24.04&os=fedora-43",
            "card, driver and conditions",
        ),
        (
            "by=card&a=l4&b=h100-80gb-hbm3",
            "/compare?card=l4&card=h100-80gb-hbm3",
            "driver, system and conditions",
        ),
    ] {
        let found = compare(&server, query);
        assert_eq!(
            json!([found["verdict"], found["ratio"]]),
            json!(["unknown", null])
        );
        let page = server.page(path);
        assert_says(
            &page,
            &format!("have no timings with the same {equal}, so they cannot be ranked."),
        );
        assert!(!text(&page).contains('×'), "{path}");
    }
}

#[test]
fn a_side_that_always_fails_is_shown_as_failing() {
    let (server, owners) = (Server::start(), &mut 0);
    add(&server, owners, 6, 200.0, |one| one);
    add(&server, owners, 6, 200.0, |one| one.driver("570.144"));
    add(&server, owners, 2, 200.0, |one| {
        one.driver("575.64").failing(999)
    });
    add(&server, owners, 6, 200.0, |one| {
        fedora(one.card("NVIDIA L4")).failing(999)
    });
    server.settle();
    for (path, side) in [
        ("/cards", "L4"),
        ("/compare?card=h100-80gb-hbm3&card=l4", "L4"),
        ("/compare?card=l4&card=h100-80gb-hbm3", "L4"),
        (
            "/compare?driver=570.144&driver=575.64&driver=580.178.04",
            "driver 575.64",
        ),
        ("/cards/h100-80gb-hbm3", "driver 575.64"),
    ] {
        let said = format!("The first CUDA call has failed in every report with {side}.");
        assert_says(&server.page(path), &said);
    }
    let page = server.page("/compare?card=h100-80gb-hbm3&card=l4");
    assert_says(&page, "L4 always fails");
    assert_says(&page, "First call 200 ms 12 / 12 failed");
    assert_says(&server.page("/cards/h100-80gb-hbm3"), "575.64 failed");
}

#[test]
fn a_deleted_report_leaves_a_lists_ranking_without_waiting_for_the_analysis() {
    let (server, owners) = (Server::start(), &mut 0);
    add(&server, owners, 5, 200.0, |one| one);
    add(&server, owners, 5, 400.0, fedora);
    let failing = fedora(Machine::of(99).failing(100));
    let id = server.upload(&failing);
    server.settle();
    let says_that_it_fails = || text(&server.page("/os")).contains("of users with Fedora");
    assert!(says_that_it_fails());

    let _no_analysis_ends = server.hold("LOCK TABLE events");
    assert_eq!(delete(&server, &id, &failing).status, 200);
    wait_until("the ranking is without it", || !says_that_it_fails());
}

#[test]
fn a_list_says_which_rows_it_ranks_and_gives_the_ratio_of_like_machines() {
    let (server, owners) = (Server::start(), &mut 0);
    add(&server, owners, 6, 200.0, |one| one);
    add(&server, owners, 6, 600.0, fedora);
    // These raise Fedora's raw median by 3%, and have no like on Ubuntu.
    add(&server, owners, 3, 900.0, |one| {
        fedora(one.driver("570.144"))
    });
    add(&server, owners, 1, 50.0, |one| {
        one.linux("debian", "Debian GNU/Linux", "13")
    });
    server.settle();
    let page = server.page("/os");
    assert_says(
        &page,
        "Provisional rows aside, Ubuntu 24.04 has the lowest median and Fedora 43 the highest",
    );
    assert_says(&page, "takes 3.0 times as long as with Ubuntu 24.04");
    assert!(!page.contains("That holds"));
}
