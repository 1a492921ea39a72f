//! Reading signed files and payloads.

use data_encoding::BASE64URL_NOPAD;
use ed25519_dalek::{Signer, SigningKey};
use firstcall_report::catalogue::FIRST_CALL;
use firstcall_report::{
    ComputeMode, DeleteToken, Deletion, Nanos, SecretKey, SignedReport, limits,
};
use serde_json::{Value, json};

use crate::samples::{MINIMAL, edited, key, minimal, signed};

fn code(file: impl AsRef<[u8]>) -> &'static str {
    SignedReport::read(file.as_ref()).unwrap_err().code()
}

fn with_member(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let mut file: Value = serde_json::from_str(&signed().to_json()).unwrap();
    file[name] = BASE64URL_NOPAD.encode(bytes.as_ref()).into();
    file.to_string()
}

#[test]
fn absent_facts_are_unknown() {
    let report = minimal();
    assert_eq!(report.median(&FIRST_CALL), Some(Nanos(223_400_000)));
    assert_eq!(
        (report.conditions.busy, report.system.nouveau_loaded),
        (None, None)
    );
}

#[test]
fn the_id_is_a_fixed_function_of_what_was_signed() {
    use sha2::Digest;
    let file: Value = serde_json::from_str(&signed().to_json()).unwrap();
    let input = format!(
        "{}.{}",
        file["protected"].as_str().unwrap(),
        file["payload"].as_str().unwrap()
    );
    let expected = data_encoding::BASE32_NOPAD.encode(&sha2::Sha256::digest(input)[..15]);
    assert_eq!(signed().id().to_string(), expected.to_lowercase());
    assert_eq!(expected.parse(), Ok(signed().id()));
}

#[test]
fn a_file_is_the_same_report_however_it_was_saved_or_pasted() {
    let text = signed().to_json();
    let pretty =
        serde_json::to_string_pretty(&serde_json::from_str::<Value>(&text).unwrap()).unwrap();
    let folded = text
        .as_bytes()
        .chunks(76)
        .map(|line| std::str::from_utf8(line).unwrap())
        .collect::<Vec<_>>();
    let marked = format!("\u{feff}{text}\r\n");
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    for file in [
        pretty.replace('\n', "\r\n").into_bytes(),
        pretty.replace("  ", "\u{a0}\u{a0}").into_bytes(),
        folded.join("\r\n").into_bytes(),
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
        format!("Here is mine:\n```json\n{pretty}\n```\nThanks").into_bytes(),
        format!("My main() {{ }} is slow:\n```\n{text}\n```").into_bytes(),
        format!("~~~\n{text}\n~~~").into_bytes(),
        format!("[CODE=json]{text}[/CODE]").into_bytes(),
    ] {
        assert_eq!(SignedReport::read(&file), Ok(signed()));
    }
}

#[test]
fn each_kind_of_bad_file_is_named() {
    let text = signed().to_json();
    for cut in [1, 30, text.len() / 2, text.len() - 1] {
        assert_eq!(code(&text[..cut]), "truncated");
        assert_eq!(code(format!("```\n{}\n```", &text[..cut])), "truncated");
    }
    assert_eq!(code(" \n"), "empty");
    assert_eq!(code("<html>"), "malformed_json");
    assert_eq!(code("[]"), "malformed_envelope");
    assert_eq!(code(MINIMAL), "unsigned");
    assert_eq!(code(MINIMAL.repeat(2)), "unsigned");
    let two = SignedReport::read(format!("{text}\n{text}\n").as_bytes());
    assert!(two.unwrap_err().to_string().contains("several reports"));
    assert_eq!(
        code(with_member("payload", MINIMAL.replace("224", "124"))),
        "bad_signature"
    );
    assert_eq!(code(with_member("signature", [0; 63])), "bad_signature");
    assert_eq!(code(vec![b' '; limits::FILE_BYTES + 1]), "too_large");
    assert_eq!(
        code(Deletion::sign(signed().id(), &key()).to_json()),
        "wrong_type"
    );
}

#[test]
fn no_other_algorithm_or_key_passes() {
    let header = String::from_utf8(signed().protected().to_vec()).unwrap();
    for (from, to, expected) in [
        ("EdDSA", "none", "unsupported_algorithm"),
        ("EdDSA", "HS256", "unsupported_algorithm"),
        ("Ed25519", "Ed448", "bad_key"),
        (r#""kty""#, r#""d":"AA","kty""#, "bad_key"),
        (r#""typ""#, r#""crit":["b64"],"typ""#, "malformed_envelope"),
    ] {
        assert_eq!(
            code(with_member("protected", header.replace(from, to))),
            expected
        );
    }
}

#[test]
fn the_algorithm_may_have_its_name_from_rfc_9864() {
    let header = String::from_utf8(signed().protected().to_vec()).unwrap();
    let [protected, payload] = [&header.replace("EdDSA", "Ed25519"), MINIMAL]
        .map(|part| BASE64URL_NOPAD.encode(part.as_bytes()));
    let signature =
        SigningKey::from_bytes(&[7; 32]).sign(format!("{protected}.{payload}").as_bytes());
    let signature = BASE64URL_NOPAD.encode(&signature.to_bytes());
    let file = json!({"protected": protected, "payload": payload, "signature": signature});
    let read = SignedReport::read(file.to_string().as_bytes()).unwrap();
    assert_eq!(*read.report(), minimal());
}

#[test]
fn what_a_later_agent_adds_is_accepted() {
    let report = edited(|payload| {
        payload["later"] = json!({"anything": [1, null]});
        payload["conditions"]["compute_mode"] = "later".into();
        payload["gpu"]["sm_count"] = Value::Null;
        payload["measurements"][0]["revision"] = 2.into();
        let power = json!({"metric": "power", "revision": 1, "outcome": "measured", "watts": [3]});
        payload["measurements"].as_array_mut().unwrap().push(power);
        payload["experiments"] =
            json!([{"changes": [{"kind": "later"}], "metric": "m", "baseline": {}, "changed": {}}]);
    });
    let report = report.unwrap();
    assert_eq!(report.conditions.compute_mode, Some(ComputeMode::Other));
    assert_eq!(
        report.median(&FIRST_CALL),
        None,
        "revisions are never pooled"
    );
}

#[test]
fn a_string_is_measured_as_it_was_sent() {
    let longest = "\u{1}".repeat(limits::STRING_BYTES);
    let report = edited(|payload| payload["conditions"]["settings"] = json!({&longest: &longest}));
    let shown = "\u{fffd}".repeat(limits::STRING_BYTES);
    let settings = report.unwrap().conditions.settings;
    assert_eq!(settings, Some([(shown.clone(), shown)].into()));
}

#[test]
fn each_limit_and_rule_is_refused_by_name() {
    let series = serde_json::from_str::<Value>(MINIMAL).unwrap()["measurements"][0].clone();
    let deep = (0..limits::NESTING).fold(json!(1), |inner, _| json!([inner]));
    for (place, value, words) in [
        ("/format", json!(2), "format 2"),
        (
            "/agent",
            json!("x".repeat(limits::STRING_BYTES + 1)),
            "bytes in a string",
        ),
        ("/agent", deep, "levels of nesting"),
        ("/measured_at", json!("9000-01-01T00:00:00Z"), "measured_at"),
        ("/measured_at", json!("yesterday"), "measured_at"),
        ("/host/os/family", json!(9), "host.os.family"),
        ("/gpu/name", json!(" "), "gpu.name"),
        (
            "/measurements",
            json!(vec![&series; limits::SERIES + 1]),
            "series in a report",
        ),
        ("/measurements", json!([series, series]), "repeats"),
        (
            "/measurements/0/outcome",
            json!("failed"),
            "is not measured but has samples",
        ),
        ("/measurements/0/samples_ns", json!([]), "has no samples"),
        ("/measurements/0/samples_ns", json!([-1]), "samples_ns[0]"),
        (
            "/measurements/0/samples_ns",
            json!([u64::MAX]),
            "nanoseconds in a sample",
        ),
        (
            "/measurements/0/samples_ns",
            json!(vec![1; limits::SAMPLES + 1]),
            "samples in a series",
        ),
    ] {
        let error = edited(|payload| *payload.pointer_mut(place).unwrap() = value).unwrap_err();
        assert!(error.to_string().contains(words), "{place}: {error}");
    }
}

#[test]
fn control_characters_never_leave_the_reader() {
    let report = edited(|payload| payload["gpu"]["name"] = "a\0\u{1b}[2J\nb".into()).unwrap();
    assert_eq!(report.gpu.unwrap().name, "a��[2J b");
}

#[test]
fn a_delete_token_serves_one_report_of_one_key() {
    let (id, other_key) = (signed().id(), SecretKey::from_seed([8; 32]));
    let other_id = SignedReport::sign(&minimal(), &key()).unwrap().id();
    let token: DeleteToken = DeleteToken::new(id, &key()).to_string().parse().unwrap();
    assert!(token.authorises(id, key().public()));
    assert!(!token.authorises(other_id, key().public()));
    assert!(!DeleteToken::new(id, &other_key).authorises(id, key().public()));
    let deletion = Deletion::read(Deletion::sign(id, &key()).to_json().as_bytes()).unwrap();
    assert_eq!((deletion.report(), deletion.key()), (id, key().public()));
}
