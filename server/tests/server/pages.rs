//! What the pages say, and that users' text stays text.

use serde_json::json;

use crate::harness::{Server, assert_says, attributes, text};
use crate::machine::Machine;

#[test]
fn a_report_is_set_against_other_peoples_machines() {
    let server = Server::start();
    let permalink = |machine: &Machine| format!("/r/{}", server.upload(machine));
    let page = |path: &str| {
        server.settle();
        server.page(path)
    };
    let first = permalink(&Machine::of(1).first_call(200.0));
    assert_says(
        &page(&first),
        "Good Nothing is wrong with CUDA's start: 200 ms is a normal cost",
    );
    assert_says(&page(&first), "There are no peers to compare with yet.");

    let h200 = permalink(&Machine::of(2).card("NVIDIA H200").first_call(300.0));
    assert_says(&page(&h200), "300 ms is a normal cost");
    assert_says(
        &page(&h200),
        "50% above the 200 ms median of 1 other contributor with a card of this generation",
    );
    assert_says(&page(&h200), "Too few others have this card");

    for (owner, millis) in (3..).zip([190.0, 195.0, 205.0, 215.0]) {
        server.upload(&Machine::of(owner).first_call(millis));
    }
    let slow = permalink(&Machine::of(9).first_call(4000.0));
    assert_says(
        &page(&slow),
        "The first CUDA call takes 4.00 s (20 times the 200 ms median of 5 similar machines), which is slow",
    );
    assert_says(
        &page(&first),
        "Nothing is wrong with CUDA's start: the first CUDA call takes 200 ms (",
    );
    assert!(!text(&page(&first)).contains("Too few others"));
    assert_eq!(
        server.json(&slow.replace("/r/", "/api/v1/reports/"))["peers"]["place"],
        "very_slow"
    );
}

#[test]
fn a_full_report_has_every_chart_fact_and_sample() {
    let server = Server::start();
    let mut machine = Machine::of(1).set("host.cpu", "Example CPU 9000");
    for (metric, millis) in [
        ("init", 103.0),
        ("context", 118.0),
        ("second_launch", 0.011),
        ("stall", 225.0),
        ("stall_control", 0.5),
    ] {
        machine = machine.took(metric, json!({}), millis);
    }
    for (n, millis) in [(500, 9.0), (1000, 28.0), (2000, 94.0)] {
        machine = machine.took("lu", json!({"n": n}), millis);
    }
    let page = server.page(&format!("/r/{}", server.upload(&machine)));
    for expected in [
        "Initialise the driver 103 ms 47% Create the context 118 ms 53%",
        "The first call takes 20,309 times as long as the second",
        "paused for 225 ms while a context was created, and for 500 µs",
        "LU factorisation against N",
        "CPU Example CPU 9000",
        " 221900000 223400000",
    ] {
        assert_says(&page, expected);
    }
}

#[test]
fn one_false_report_does_not_redescribe_a_card() {
    let server = Server::start();
    server.upload(&Machine::of(1).card("GeForce RTX 3090"));
    server.upload(
        &Machine::of(2)
            .card("GeForce RTX 3090")
            .set("gpu.compute_capability", "7.0"),
    );
    server.settle();
    assert_says(
        &server.page("/cards/rtx-3090"),
        "Card · Ampere GeForce RTX 3090",
    );
}

#[test]
fn lists_sort_and_page() {
    let server = Server::start();
    for index in 0..30 {
        server.upload(
            &Machine::of(index)
                .driver(&format!("570.{}", 10 + index))
                .first_call(900.0 - f64::from(index) * 20.0),
        );
    }
    server.settle();
    let drivers = |query: &str| -> Vec<String> {
        let page = server.page(&format!("/drivers?{query}"));
        let (_, listing) = page.split_once("id=\"table\"").unwrap();
        let rows = listing.split("<th scope=\"row\">").skip(1);
        rows.map(|row| text(&format!("<x>{row}"))[..6].to_owned())
            .collect()
    };
    assert_eq!((drivers("").len(), &*drivers("")[0]), (25, "570.39"));
    assert_eq!(
        drivers("page=2"),
        ["570.14", "570.13", "570.12", "570.11", "570.10"]
    );
    assert_eq!(drivers("sort=median&order=desc")[..2], ["570.10", "570.11"]);
    for past_the_end in ["/drivers?page=9", "/changes?page=2"] {
        assert_eq!(server.get(past_the_end).status, 404);
    }

    let seven: Vec<_> = (0..7).map(|index| format!("driver=570.1{index}")).collect();
    assert_says(
        &server.page(&format!("/compare?{}", seven[..6].join("&"))),
        "800 ms* 1 / 1",
    );
    for (path, status, says) in [
        (&*format!("/compare?{}", seven.join("&")), 400, "At most 6"),
        ("/compare?card=a&card=b", 404, "No report has the card"),
        ("/drivers?page=0", 400, "Page must be a number"),
        ("/cards?sort=colour", 400, "Sort must be one of"),
        ("/cards/%00", 404, "No report has this card"),
        ("/r/nothing", 404, "no report with that id"),
    ] {
        let answer = server.get(path);
        assert_eq!(
            (answer.status, answer.header("content-type")),
            (status, "text/html; charset=utf-8")
        );
        assert_says(&answer.body, says);
    }
}

#[test]
fn a_row_leads_to_its_own_figure_and_an_empty_split_says_so() {
    let server = Server::start();
    server.upload(&Machine::of(1).card("NVIDIA L4"));
    server.settle();
    let card = server.page("/cards/l4");
    assert!(
        card.contains(r#"href="/os/ubuntu-24.04?card=l4""#),
        "{card}"
    );
    for path in ["/cards/l4?by=library", "/cards?split=library"] {
        assert_says(&server.page(path), "No report can be split that way");
    }
}

#[test]
fn conditions_and_search_results_read_as_sentences() {
    let server = Server::start();
    server.upload(&Machine::of(1).first_call(200.0));
    let off = Machine::of(2).set("conditions.persistence", false);
    server.upload(&off.first_call(900.0));
    let other = Machine::of(4).card("NVIDIA H200").driver("570.86.10");
    server.upload(&other.first_call(900.0));
    server.upload(&Machine::of(3).card("NVIDIA L4").failing(3));
    server.settle();
    for (path, said) in [
        (
            "/cards/h100-80gb-hbm3?by=persistence",
            "So far the first CUDA call with persistence mode off takes 4.5 times as long as with persistence mode on.",
        ),
        (
            "/drivers",
            "have no timings with the same card, system and conditions, so they cannot be ranked.",
        ),
        ("/cards", "L4 Ada Lovelace – – 0 0 100%"),
        ("/search?q=570.86.99", "Driver 570.86.10"),
    ] {
        assert_says(&server.page(path), said);
    }
}

#[test]
fn a_run_that_does_not_count_is_ranked_nowhere() {
    let server = Server::start();
    for owner in 10..16 {
        server.upload(&Machine::of(owner).first_call(200.0));
    }
    let busy = Machine::of(1).set("conditions.busy", true);
    let id = server.upload(&busy.first_call(600.0));
    server.settle();
    let page = server.page(&format!("/r/{id}"));
    assert_says(&page, "Not counted in comparisons.");
    assert!(server.json(&format!("/api/v1/reports/{id}"))["peers"].is_null());
    for ranking in ["median of", "among its peers", "faster than this one"] {
        assert!(!text(&page).contains(ranking), "{ranking}");
    }
}

#[test]
fn a_failure_names_its_card_by_its_pci_id_and_its_cause_in_the_preview() {
    let server = Server::start();
    let system =
        json!({"nouveau_loaded": true, "pci_gpus": [{"device_id": "2684", "driver": "nouveau"}]});
    let machine = Machine::of(1).set("gpu", json!(null)).set("system", system);
    let page = server.page(&format!("/r/{}", server.upload(&machine.failing(100))));
    assert_says(&page, "Broken CUDA does not start");
    assert!(!page.contains("Unidentified"), "{page}");
    let (_, rest) = page.split_once("og:title\" content=\"").unwrap();
    let (title, _) = rest.split_once('"').unwrap();
    assert!(
        title.starts_with("GeForce RTX 4090") && title.contains("nouveau"),
        "{title}"
    );
}

#[test]
fn a_card_and_a_driver_that_never_met_give_the_cards_figure_and_the_drivers_advice() {
    let server = Server::start();
    server.upload(&Machine::of(1).card("GeForce GTX 1080").first_call(150.0));
    server.upload(&Machine::of(2).driver("590.48.01"));
    server.settle();
    let page = server.page("/cards/gtx-1080?driver=590.48.01");
    assert_says(&page, "Linux: do not install it");
    assert_says(&page, "takes 150 ms with this card, on other drivers.");
}

#[test]
fn an_errors_page_shows_one_platforms_commands_at_a_time() {
    let server = Server::start();
    let [linux, windows] = ["", "?platform=windows"]
        .map(|query| text(&server.page(&format!("/errors/cuda-100{query}"))));
    assert!(linux.contains("Run this on Linux") && !linux.contains("Run this on Windows"));
    assert!(windows.contains("Run this on Windows") && !windows.contains("Run this on Linux"));
}

#[test]
fn every_link_within_the_site_leads_to_something() {
    let server = Server::start();
    let id = server.upload(&Machine::of(1).card("NVIDIA L4"));
    server.upload(&Machine::of(2).card("Tesla T4").driver("570.144"));
    server.settle();
    let report = format!("/r/{id}");
    let mut links = std::collections::BTreeSet::new();
    for page in [
        "/",
        &report,
        "/cards",
        "/cards/l4",
        "/drivers",
        "/drivers/570.144",
        "/os",
        "/changes",
        "/compare?card=l4&card=tesla-t4",
        "/errors/cuda-100",
    ] {
        links.extend(attributes(&server.page(page), "<body>", "href"));
    }
    assert!(links.contains(&format!("/api/v1/reports/{id}/signed")));
    for link in links.iter().filter(|link| link.starts_with('/')) {
        let path = link.split('#').next().unwrap();
        assert_eq!(server.get(path).status, 200, "{link}");
    }
}
