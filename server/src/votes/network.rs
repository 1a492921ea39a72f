//! The network that an upload came from. Keys are free, so independence is judged by networks.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use sha2::{Digest, Sha256};

/// This many networks are a crowd that no one person is taken to control.
pub(crate) const ENOUGH_NETWORKS: usize = 3;

/// A keyed hash of an IPv4 /24 or an IPv6 /48.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Network(pub(crate) i64);

impl Network {
    pub(crate) fn of(address: IpAddr, secret: &[u8]) -> Self {
        let address = address.to_canonical();
        let prefix = IpNet::new_assert(address, if address.is_ipv4() { 24 } else { 48 }).trunc();
        let digest = Sha256::new_with_prefix(secret)
            .chain_update(prefix.to_string())
            .finalize();
        Self(i64::from_be_bytes(std::array::from_fn(|index| {
            digest[index]
        })))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Network {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        if text.len() != 16 {
            return Err(());
        }
        let number = u64::from_str_radix(text, 16).map_err(drop)?;
        Ok(Self(number.cast_signed()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_is_a_slash_24_or_a_slash_48_under_one_secret() {
        let of = |address: &str| Network::of(address.parse().unwrap(), b"secret");
        assert_eq!(of("192.0.2.1"), of("::ffff:192.0.2.200"));
        assert_ne!(of("192.0.2.1"), of("192.0.3.1"));
        assert_eq!(of("2001:db8:1:2::1"), of("2001:db8:1:ffff::9"));
        assert_ne!(of("2001:db8:1::1"), of("2001:db8:2::1"));
        assert_ne!(
            of("192.0.2.1"),
            Network::of([192, 0, 2, 1].into(), b"other")
        );
        assert_eq!(of("192.0.2.1").to_string().parse(), Ok(of("192.0.2.1")));
    }
}
