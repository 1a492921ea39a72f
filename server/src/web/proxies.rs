//! Finding a request's sender behind the proxies that it came through.

use std::net::{IpAddr, SocketAddr};

use axum::http::header::CONNECTION;
use axum::http::{Request, Version};
use ipnet::IpNet;

use crate::ingest::Sender;

/// Proxies add these, and clients do not.
const PROXY_HEADERS: [&str; 5] = [
    "forwarded",
    "via",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
];

/// Each proxy appends the address that it heard from to `X-Forwarded-For`. Read from the right, the
/// first that is not a trusted proxy's is the sender's, and all before it are that sender's claims.
pub(super) fn sender<B>(peer: IpAddr, request: &Request<B>, trusted: &[IpNet]) -> Sender {
    let lines = request.headers().get_all("x-forwarded-for").into_iter();
    let hops = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    let mut hops: Vec<_> = hops.map(address).collect();
    let is_silent_proxy = hops.is_empty() && has_marks_of_a_proxy(request);
    let is_trusted = |address: IpAddr| trusted.iter().any(|proxy| proxy.contains(&address));
    let mut address = peer.to_canonical();
    while is_trusted(address)
        && let Some(Some(earlier)) = hops.last()
    {
        address = earlier.to_canonical();
        hops.pop();
    }
    // A proxy at a public address is taken for the visitor's own, such as a company's.
    let is_ours = is_trusted(address) || is_private(address);
    Sender {
        address,
        is_proxy: is_ours && (is_silent_proxy || !hops.is_empty()),
    }
}

fn has_marks_of_a_proxy<B>(request: &Request<B>) -> bool {
    let headers = request.headers();
    // This is all that shows of an nginx that has `proxy_pass` and no other setting.
    let is_plain_nginx = request.version() == Version::HTTP_10
        && headers
            .get(CONNECTION)
            .is_some_and(|value| value == "close");
    is_plain_nginx || PROXY_HEADERS.iter().any(|name| headers.contains_key(*name))
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            // 100.64.0.0/10 (RFC 6598), which clusters and VPNs use.
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            address.is_loopback() || address.is_private() || address.is_link_local() || is_shared
        }
        IpAddr::V6(address) => {
            address.is_loopback() || address.is_unique_local() || address.is_unicast_link_local()
        }
    }
}

/// Some proxies add the port.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    let with_port = || hop.parse().ok().map(|address: SocketAddr| address.ip());
    hop.parse().ok().or_else(with_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sender's address where 10.0.0.0/8 is trusted, with "proxy" before that of a proxy.
    fn found(peer: &str, name: &str, lines: &[&str]) -> String {
        let mut request = Request::builder();
        for line in lines {
            request = request.header(name, *line);
        }
        let trusted = ["10.0.0.0/8".parse().unwrap()];
        let sender = sender(peer.parse().unwrap(), &request.body(()).unwrap(), &trusted);
        let mark = if sender.is_proxy { "proxy " } else { "" };
        format!("{mark}{}", sender.address)
    }

    #[test]
    fn only_a_trusted_proxy_names_the_sender() {
        for (peer, lines, expected) in [
            ("192.0.2.1", &["198.51.100.7"][..], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &["192.168.1.9"], "192.168.1.9"),
            (
                "::ffff:10.0.0.1",
                &["203.0.113.9, 198.51.100.7"],
                "198.51.100.7",
            ),
            (
                "10.0.0.1",
                &["203.0.113.9", "198.51.100.7:4711, 10.0.0.2"],
                "198.51.100.7",
            ),
            ("10.0.0.1", &["[2001:db8::1]:4711"], "2001:db8::1"),
            ("10.0.0.1", &["203.0.113.9, unknown"], "proxy 10.0.0.1"),
            ("10.0.0.1", &["203.0.113.9, 172.17.0.1"], "proxy 172.17.0.1"),
            ("100.64.0.1", &["203.0.113.9"], "proxy 100.64.0.1"),
            ("fd00::1", &["203.0.113.9"], "proxy fd00::1"),
        ] {
            assert_eq!(found(peer, "x-forwarded-for", lines), expected, "{lines:?}");
        }
    }

    #[test]
    fn a_proxy_that_names_no_sender_is_known_by_its_other_headers() {
        for (peer, expected) in [
            ("10.0.0.1", "proxy 10.0.0.1"),
            ("192.168.1.9", "proxy 192.168.1.9"),
            ("192.0.2.1", "192.0.2.1"),
        ] {
            assert_eq!(found(peer, "x-real-ip", &["203.0.113.9"]), expected);
        }
    }
}
