//! How many new reports a key and an address may upload.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use firstcall_report::PublicKey;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};

/// Senders whose allowance is whole again are forgotten once in this many uploads.
const UPLOADS_BETWEEN_SWEEPS: u32 = 4096;

#[derive(Debug, thiserror::Error)]
#[error("this {sender} has used its {per_hour} uploads an hour")]
pub(crate) struct TooMany {
    sender: &'static str,
    per_hour: NonZeroU32,
    pub(crate) retry_after: Duration,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Uploader {
    Address(IpAddr),
    Key(PublicKey),
}

/// Kept in memory only: an address never reaches the database.
pub(crate) struct UploadLimits {
    per_hour: NonZeroU32,
    limiter: DefaultKeyedRateLimiter<Uploader>,
    uploads: AtomicU32,
}

impl UploadLimits {
    /// `None` for an allowance of 0, which stands for no limit.
    pub(crate) fn new(per_hour: u32) -> Option<Self> {
        let per_hour = NonZeroU32::new(per_hour)?;
        Some(Self {
            per_hour,
            limiter: DefaultKeyedRateLimiter::keyed(Quota::per_hour(per_hour)),
            uploads: AtomicU32::new(0),
        })
    }

    /// The address pays first, so that fresh keys from one address cannot fill the memory.
    pub(super) fn charge(&self, address: IpAddr, key: PublicKey) -> Result<(), TooMany> {
        if self
            .uploads
            .fetch_add(1, Ordering::Relaxed)
            .is_multiple_of(UPLOADS_BETWEEN_SWEEPS)
        {
            self.limiter.retain_recent();
            self.limiter.shrink_to_fit();
        }
        let senders = [
            ("address", Uploader::Address(subscriber(address))),
            ("key", Uploader::Key(key)),
        ];
        senders.into_iter().try_for_each(|(sender, who)| {
            self.limiter.check_key(&who).map_err(|wait| TooMany {
                sender,
                per_hour: self.per_hour,
                retry_after: wait.wait_time_from(self.limiter.clock().now()),
            })
        })
    }
}

/// One IPv6 subscriber has a whole /64.
fn subscriber(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
