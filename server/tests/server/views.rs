//! What a visitor has chosen, or is known by, stays with them from page to page.

use serde_json::json;

use crate::harness::{Server, assert_says, attributes};
use crate::machine::Machine;

#[test]
fn links_and_previews_keep_the_filters_and_the_metric() {
    let server = Server::start();
    for owner in 0..8 {
        let machine = Machine::of(owner).driver(["570.144", "580.178.04"][owner as usize % 2]);
        let machine = machine.card(["NVIDIA L4", "Tesla T4"][owner as usize / 4]);
        let off = machine.clone().set("conditions.persistence", false);
        server.upload(&machine.took("init", json!({}), 100.0));
        server.upload(&off.took("init", json!({}), 900.0));
    }
    server.settle();
    for page in [
        "/cards?",
        "/drivers?",
        "/os?",
        "/cards/l4?",
        "/drivers/570.144?",
        "/os/ubuntu-24.04?",
        "/compare?card=l4&card=tesla-t4&",
    ] {
        let html = server.page(&format!("{page}persistence=off&metric=init"));
        assert!(html.contains("noindex, nofollow"), "{page}");
        let links = attributes(&html, "<body>", "href");
        let is_a_view = |link: &&String| {
            ["/cards", "/drivers", "/os", "/compare?"]
                .iter()
                .any(|start| link.starts_with(start))
        };
        let views: Vec<_> = links.iter().filter(is_a_view).collect();
        let lifted = views
            .iter()
            .filter(|link| !link.contains("persistence=off"))
            .count();
        assert_eq!(
            lifted, 1,
            "only the link that lifts the filter may lack it: {page} {views:?}"
        );
        assert!(
            views.iter().all(|link| link.contains("metric=")),
            "{page} {views:?}"
        );

        let [description, _, image] = &attributes(&html, "og:description", "content")[..3] else {
            unreachable!()
        };
        assert!(
            description.contains("900 ms") && description.contains("persistence mode off"),
            "{page}: {description}"
        );
        let image = image.strip_prefix(&server.url).unwrap();
        let unfiltered = image.replace("persistence=off", "");
        assert_eq!(server.get(image).header("content-type"), "image/png");
        assert_ne!(
            server.get(image).bytes,
            server.get(&unfiltered).bytes,
            "{image}"
        );
    }
}

#[test]
fn a_lone_card_is_not_ranked_among_other_cards() {
    let server = Server::start();
    for owner in 0..8 {
        server.upload(&Machine::of(owner).first_call(150.0));
    }
    let lone = Machine::of(9)
        .card("NVIDIA GeForce GTX 1650")
        .windows("Windows 11 Pro", "10.0.22631");
    let id = server.upload(&lone.first_call(420.0));
    server.settle();
    assert_eq!(
        server.json(&format!("/api/v1/reports/{id}/standing"))["peers"]["place"],
        "unknown"
    );
    assert_eq!(
        server.json(&format!("/api/v1/reports/{id}"))["diagnosis"]["verdict"],
        "healthy"
    );
    assert_says(&server.page(&format!("/r/{id}")), "so this is no ranking");
}

#[test]
fn the_home_page_offers_the_visitors_download_and_no_command_without_one() {
    assert!(!Server::start().page("/").contains("<pre"));
    let release = crate::downloads::release();
    let server = Server::with(&["--downloads", release.path().to_str().unwrap()]);
    let visitors = [
        (
            "Mozilla/5.0 (Windows NT 10.0; Win64; x64)",
            "x86_64-windows.exe",
        ),
        ("Mozilla/5.0 (X11; Linux aarch64)", "aarch64-linux"),
        (
            "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X)",
            "x86_64-linux",
        ),
    ];
    // Often enough for the page to be cached.
    for (browser, file) in visitors.into_iter().cycle().take(45) {
        let home = server.request("GET", "/", &[("user-agent", browser)], b"");
        assert_eq!(
            attributes(&home.body, "id=\"download\"", "href")[0],
            format!("/download/firstcall-{file}")
        );
        assert!(home.header("vary").contains("user-agent"));
    }
}

#[test]
fn a_secret_key_that_is_uploaded_is_named_and_not_sent_back() {
    let (server, key) = (Server::start(), Machine::of(1).key().to_jwk());
    for field in ["name=\"file\"; filename=\"key.json\"", "name=\"pasted\""] {
        let pasted = format!("$ firstcall key export\n{}", key.trim_end_matches('}'));
        let form = format!(
            "--x\r\nContent-Disposition: form-data; {field}\r\n\r\n{pasted}\n\r\n--x--\r\n"
        );
        let kind = ("content-type", "multipart/form-data; boundary=x");
        let answer = server.request("POST", "/upload", &[kind], form.as_bytes());
        assert_eq!(answer.status, 400);
        assert_says(&answer.body, "That is your secret key, not a report.");
        assert!(!answer.body.contains(key.rsplit('"').nth(1).unwrap()));
    }
    let answer = server.post(&key);
    assert_eq!(answer.problem(), (400, "malformed_envelope".to_owned()));
    assert!(answer.body.contains("your secret key"));
}
