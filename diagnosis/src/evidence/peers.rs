//! What a server knows from other people's reports. The agent gets it after an upload, as
//! `evidence` of a report's standing, so its fields are part of the API.

use firstcall_report::Nanos;
use firstcall_report::catalogue::Metric;
use serde::{Deserialize, Serialize};

/// What the verdict takes from other people's reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Peers {
    pub rank: Option<Rank>,
    pub better_driver: Option<BetterDriver>,
    /// With this card, platform and driver, for each metric in which the report may be slow.
    pub same_driver: Vec<Typical>,
}

/// The first call among those of enough other contributors with this card and platform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Rank {
    pub place: Place,
    #[cfg_attr(feature = "utoipa", schema(value_type = u64))]
    pub median_ns: Nanos,
    pub contributors: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Fast,
    Normal,
    Slow,
    VerySlow,
    #[serde(other)]
    Unknown,
}

/// A release that is known to be faster than the report's, on this card and platform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct BetterDriver {
    pub version: String,
    /// The id of a metric that the report measured.
    pub metric: String,
    /// The time on the report's driver over the time on a good one.
    pub ratio: f64,
    /// The release that brought the slowdown, where it is a known regression.
    pub regressed_in: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Typical {
    pub metric: String,
    #[cfg_attr(feature = "utoipa", schema(value_type = u64))]
    pub median_ns: Nanos,
    /// Three quarters of the machines are at least this fast.
    #[cfg_attr(feature = "utoipa", schema(value_type = u64))]
    pub q3_ns: Nanos,
    pub contributors: u64,
}

impl Peers {
    pub(crate) fn on_same_driver(&self, metric: &Metric) -> Option<&Typical> {
        self.same_driver
            .iter()
            .find(|typical| typical.metric == metric.id)
    }
}

impl Rank {
    /// Such as "30% above" or "2.5 times", to stand before a median.
    pub fn relation(value: Nanos, median: Nanos) -> String {
        let ratio = value.as_f64() / median.as_f64().max(1.0);
        match ratio {
            ..0.99 => format!("{:.0}% below", ((1.0 - ratio) * 100.0).min(99.0)),
            ..=1.01 => "level with".to_owned(),
            ..2.0 => format!("{:.0}% above", (ratio - 1.0) * 100.0),
            ..10.0 => format!("{ratio:.1} times"),
            _ => format!("{ratio:.0} times"),
        }
    }
}
