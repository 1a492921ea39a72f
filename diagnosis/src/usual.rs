//! What a healthy machine takes. Several causes measure their delay from these.

use firstcall_report::Nanos;

pub(crate) const USUAL_FIRST_CALL: Nanos = Nanos::from_millis(300);
pub(crate) const USUAL_INIT: Nanos = Nanos::from_millis(120);
pub(crate) const SLOW_INIT: Nanos = Nanos::from_millis(400);
/// A healthy context takes 50 to 300 ms.
pub(crate) const USUAL_CONTEXT: Nanos = Nanos::from_millis(300);
/// With lazy loading.
pub(crate) const USUAL_BLAS_CREATE: Nanos = Nanos::from_millis(10);
/// A shorter delay is not worth a finding without an experiment.
pub(crate) const NOTICEABLE_DELAY: Nanos = Nanos::from_millis(100);
