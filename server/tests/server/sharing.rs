//! Link previews, badges and snippets, and that users' text stays text in all of them.

use firstcall_diagnosis::diagnose;
use firstcall_diagnosis::snippet::{Markup, snippet};
use firstcall_report::SignedReport;

use crate::harness::Server;
use crate::machine::{Machine, recorded};
use crate::open_data::{csv_links, rows};
use crate::{browser, cases};

/// `sharing.js` looks for the same text.
const HOSTILE: &str = "=1;@SUM(2) </title></text></textarea>\"'><script>x</script>]]>&amp;\u{0}\u{1b}[2J \
    **b** | [a](//e.example) [/code][/td][img]//e.example/i[/img] http://e.example @you `c`";

#[test]
fn independent_readers_agree_on_previews_and_snippets_in_a_browser() {
    let server = Server::start();
    cases::slow_generation(&server);
    let longest = "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition MIG 1g.24gb+me.all";
    server.upload(&Machine::of(1).card(longest).first_call(273.0));
    server.upload(&Machine::of(2).scrawled_with(HOSTILE).driver(HOSTILE));
    assert_eq!(server.post(recorded("h100-default-1")).status, 201);
    server.settle();
    browser::run("sharing.js", "sharing", &server);
}

#[test]
fn the_share_box_holds_what_the_agent_prints() {
    let server = Server::start();
    let signed = SignedReport::read(&recorded("h100-doctor")).unwrap();
    let link = server.post(signed.to_json()).header("location").to_owned();
    let page = server.page(&format!("/r/{}", signed.id()));
    let page = page
        .replace("&#34;", "\"")
        .replace("&#39;", "'")
        .replace("&#38;", "&");
    for markup in [
        Markup::Markdown,
        Markup::Bbcode,
        Markup::Phpbb,
        Markup::Text,
    ] {
        let expected = snippet(
            signed.report(),
            &diagnose(signed.report()),
            Some(&link),
            markup,
        );
        assert!(
            page.contains(&format!(">{expected}</textarea>")),
            "{markup:?}"
        );
    }
}

#[test]
fn hostile_text_stays_text_everywhere() {
    let server = Server::start();
    let mut ids = Vec::new();
    for owner in 0..5 {
        for (driver, millis) in [("570.10", 100.0), ("580.10", 900.0)] {
            let machine = Machine::of(owner).scrawled_with(HOSTILE).driver(driver);
            ids.push(server.upload(&machine.first_call(millis)));
        }
    }
    server.settle();
    let described = server.json(&format!("/api/v1/reports/{}", ids[0]));
    let [card, os] = ["card", "os"].map(|name| described[name]["key"].as_str().unwrap());
    for path in [
        "/",
        "/cards?metric=lu&split=os",
        "/cards?os=%22%3E%3Cscript%3E",
        "/changes",
        "/changes.atom",
        "/drivers/580.10",
        &format!("/cards/{card}"),
        &format!("/os/{os}"),
        &format!("/keys/{}", described["contributor"].as_str().unwrap()),
        &format!("/r/{}", ids[1]),
        &format!("/compare?report={}&report={}", ids[0], ids[1]),
    ] {
        let answer = server.get(path);
        assert!(
            answer.status == 200 && answer.body.contains("&#60;script&#62;"),
            "{path} does not show the text"
        );
        assert!(
            !answer.body.contains("<script>") && !answer.body.contains(['\0', '\u{1b}']),
            "{path}"
        );
        let policy = answer.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'") && !policy.contains("unsafe"),
            "{path}"
        );
        for link in csv_links(&answer.body) {
            let fields = rows(&server.page(&link)).concat();
            let mut parts = fields.iter().flat_map(|field| field.split(';'));
            assert!(
                !parts.any(|part| part.trim_start().starts_with(['=', '+', '-', '@'])),
                "{link}"
            );
        }
    }
    assert!(server.page("/cards?csv=listing").contains("'=1;'@SUM(2)"));
    roxmltree::Document::parse(&server.page("/changes.atom")).unwrap();

    let only_lu = Machine::of(9).set("measurements", serde_json::json!([]));
    let id = server.upload(&only_lu.took(
        "lu",
        serde_json::json!({"n": "\"><script>x</script>"}),
        94.0,
    ));
    let badge = server.page(&format!("/r/{id}/badge.svg"));
    let badge = roxmltree::Document::parse(&badge).unwrap();
    assert!(
        badge
            .root_element()
            .attribute("aria-label")
            .unwrap()
            .ends_with("<script>x</script>): 94.0 ms")
    );
    assert!(!badge.descendants().any(|node| node.has_tag_name("script")));
    assert!(
        server
            .get(&format!("/r/{}/card.png", ids[0]))
            .bytes
            .starts_with(b"\x89PNG")
    );
}
