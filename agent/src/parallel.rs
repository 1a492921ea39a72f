//! Work on many reports at once.

/// Keeps well within the limit on threads that a shared login node may set. It does not follow the
/// count of cores, because the work may be waiting for a server or a network's file system.
const MOST_THREADS: usize = 8;

/// The result of `work` for each item, in the items' order.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let shares = items.chunks(items.len().div_ceil(MOST_THREADS).max(1));
    let work = &work;
    std::thread::scope(|scope| {
        let threads: Vec<_> = shares
            .map(|share| scope.spawn(move || Vec::from_iter(share.iter().map(work))))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("the work does not panic"))
            .collect()
    })
}
