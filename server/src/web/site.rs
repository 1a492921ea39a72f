//! What an operator has set about the site.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use firstcall_report::ReportId;
use ipnet::IpNet;

use crate::downloads::Downloads;
use crate::options;

#[derive(Clone)]
pub(crate) struct Site {
    /// Scheme and host, without a final slash.
    pub(crate) public_url: String,
    /// The operator has named it. Otherwise it is only the listening address.
    pub(crate) is_url_given: bool,
    /// All data is generated, and every page and image must say so.
    pub(crate) demo: bool,
    pub(crate) trusted_proxies: Arc<[IpNet]>,
    pub(crate) client_timeout: Duration,
    pub(crate) downloads: Arc<Downloads>,
}

impl Site {
    /// The site for one request, whose links must work for that visitor.
    pub(super) fn for_visitor(&self, headers: &HeaderMap) -> Self {
        let mut site = self.clone();
        if let Some(url) = self.asked_url(headers) {
            site.public_url = url;
        }
        site
    }

    /// The address that the visitor used, where links are made from that.
    pub(super) fn asked_url(&self, headers: &HeaderMap) -> Option<String> {
        if self.is_url_given {
            return None;
        }
        let header = |name| headers.get(name)?.to_str().ok();
        let scheme = match header("x-forwarded-proto") {
            Some("https") => "https",
            _ => "http",
        };
        options::public_url(&format!("{scheme}://{}", header("host")?)).ok()
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.public_url)
    }

    pub(super) fn permalink(&self, id: ReportId) -> String {
        self.url(&format!("/r/{id}"))
    }
}
