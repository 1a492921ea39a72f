//! Takes an upload from bytes to a committed report, and a deletion to its end.

mod limits;

use std::net::IpAddr;
use std::sync::Arc;

use firstcall_report::{PublicKey, ReportId, SignedReport, Timestamp};
use ipnet::IpNet;
use tokio::sync::Semaphore;

use crate::store::{self, Insertion, Presence, Store};
use crate::votes::{Network, StoredRun};
pub(crate) use limits::UploadLimits;

/// A file above this size takes milliseconds to check, so it gets a thread of its own.
const LARGE_FILE: usize = 128 * 1024;

/// Who sent an upload, as far as the trusted proxies tell.
#[derive(Clone, Copy)]
pub(crate) struct Sender {
    pub(crate) address: IpAddr,
    /// The address is that of a proxy in front of this server, which all its visitors would share.
    pub(crate) is_proxy: bool,
}

pub(crate) struct Receipt {
    pub(crate) id: ReportId,
    pub(crate) is_new: bool,
    /// An operator's decision covers it.
    pub(crate) hidden: bool,
    pub(crate) run: StoredRun,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(transparent)]
    File(#[from] firstcall_report::Error),
    #[error("this report holds generated data, and this server takes only measurements")]
    Synthetic,
    #[error(
        "this server shows generated data and keeps nothing, so it takes no uploads or deletions"
    )]
    Demo,
    #[error("this report was deleted by its owner, and cannot be brought back")]
    Deleted,
    #[error("this server has no report with that id")]
    Absent,
    #[error("only the key that signed a report can delete it")]
    NotOwner,
    #[error(
        "this server cannot tell who sent the upload, which came through a proxy at {0}. Its operator \
         must name that proxy with --trusted-proxy, and have it set X-Forwarded-For"
    )]
    Proxy(IpAddr),
    #[error(transparent)]
    TooMany(#[from] limits::TooMany),
    #[error(transparent)]
    Store(#[from] store::Error),
}

#[derive(Clone)]
pub(crate) struct Ingest {
    store: Store,
    demo: bool,
    network_secret: Arc<[u8]>,
    /// Senders that the operator trusts. They have no limit, and their network is not kept.
    trusted: Arc<[IpNet]>,
    limits: Option<Arc<UploadLimits>>,
    /// Uploads are checked on half of the cores, so that a flood of them leaves the rest to readers.
    checks: Arc<Semaphore>,
}

impl Ingest {
    pub(crate) async fn new(
        store: Store,
        limits: Option<UploadLimits>,
        trusted: &[IpNet],
        demo: bool,
    ) -> store::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            network_secret: store.network_secret().await?.into(),
            trusted: trusted.into(),
            checks: Semaphore::new(cores.div_ceil(2)).into(),
            store,
            demo,
            limits: limits.map(Into::into),
        })
    }

    /// A report that passes its checks and the limits is stored once `turn` has come.
    pub(crate) async fn upload(
        &self,
        file: &[u8],
        from: Sender,
        turn: impl Future<Output = ()>,
    ) -> Result<Receipt, Refusal> {
        let Sender { address, is_proxy } = from;
        if self
            .trusted
            .iter()
            .any(|network| network.contains(&address))
        {
            return self.take(file, SignedReport::read, None, turn).await;
        }
        if is_proxy {
            return Err(Refusal::Proxy(address));
        }
        self.take(file, SignedReport::read, Some(address), turn)
            .await
    }

    /// For the operator's own import, which has no limit, and takes whatever a server has stored.
    pub(crate) async fn import(&self, file: &[u8]) -> Result<Receipt, Refusal> {
        self.take(file, SignedReport::read_saved, None, async {})
            .await
    }

    /// Without `from` there is no limit, and no network is kept.
    async fn take(
        &self,
        file: &[u8],
        read: fn(&[u8]) -> Result<SignedReport, firstcall_report::Error>,
        from: Option<IpAddr>,
        turn: impl Future<Output = ()>,
    ) -> Result<Receipt, Refusal> {
        if self.demo {
            return Err(Refusal::Demo);
        }
        let permit = self.checks.acquire().await;
        let signed = match file.len() {
            ..LARGE_FILE => read(file),
            _ => tokio::task::block_in_place(|| read(file)),
        }?;
        if signed.report().synthetic {
            return Err(Refusal::Synthetic);
        }
        let id = signed.id();
        let mut run = StoredRun::of(signed.report(), Timestamp::now());
        drop(permit);
        let network = from.map(|from| Network::of(from, &self.network_secret));
        // A repeat is free: its sender may only have missed the answer, and replaying someone's
        // public report must not use up their allowance.
        if let (Some(limits), Some(from)) = (&self.limits, from)
            && self.store.presence(id).await? == Presence::Absent
        {
            limits.charge(from, signed.key())?;
        }
        turn.await;
        let (is_new, hidden) = match self.store.insert_report(&signed, &mut run, network).await? {
            Insertion::Shown => (true, false),
            Insertion::Hidden => (true, true),
            Insertion::Skipped => match self.store.presence(id).await? {
                Presence::Shown(_) => {
                    // The stored run knows whether it is a copy.
                    run = self
                        .store
                        .report(id)
                        .await?
                        .map_or(run, |stored| stored.run);
                    (false, false)
                }
                Presence::Hidden(_) => (false, true),
                Presence::Deleted | Presence::Absent => return Err(Refusal::Deleted),
            },
        };
        Ok(Receipt {
            id,
            is_new,
            hidden,
            run,
        })
    }

    /// Checks that a report, shown or hidden, is there to delete, and that `is_owner` accepts its key.
    pub(crate) async fn may_delete(
        &self,
        id: ReportId,
        is_owner: impl FnOnce(PublicKey) -> bool,
    ) -> Result<(), Refusal> {
        if self.demo {
            return Err(Refusal::Demo);
        }
        match self.store.presence(id).await? {
            Presence::Shown(key) | Presence::Hidden(key) => {
                is_owner(key).then_some(()).ok_or(Refusal::NotOwner)
            }
            Presence::Deleted => Err(Refusal::Deleted),
            Presence::Absent => Err(Refusal::Absent),
        }
    }

    /// Deleting twice succeeds, since the first answer may have been lost. Gives `false` if the
    /// report had been deleted already.
    pub(crate) async fn delete(
        &self,
        id: ReportId,
        is_owner: impl FnOnce(PublicKey) -> bool,
    ) -> Result<bool, Refusal> {
        match self.may_delete(id, is_owner).await {
            Ok(()) => Ok(self.store.delete_report(id).await?),
            Err(Refusal::Deleted) => Ok(false),
            Err(refusal) => Err(refusal),
        }
    }
}
