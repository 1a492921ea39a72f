//! The server's advice on a driver.

use anyhow::{Context, Result, bail};
use firstcall_report::text::excerpt;
use serde_json::Value;

use super::{Client, body_of};

const MOST_LINKS: usize = 5;

pub(crate) struct DriverAdvice {
    pub(crate) verdict: String,
    pub(crate) sentence: String,
    /// To the pages of the regressions that the driver has or may have.
    pub(crate) links: Vec<String>,
    /// The response as it came.
    pub(crate) json: Vec<u8>,
}

impl Client {
    /// Sends these three facts and nothing else.
    pub(crate) fn advice(
        &self,
        version: &str,
        card: Option<&str>,
        platform: &str,
    ) -> Result<DriverAdvice> {
        let query = [("driver", version), ("platform", platform)]
            .into_iter()
            .chain(card.map(|card| ("card", card)));
        let request = self
            .agent
            .get(format!("{}/api/v1/advice", self.server))
            .query_pairs(query);
        let mut response = request
            .call()
            .with_context(|| format!("cannot reach {}", self.server))?;
        let json = body_of(&mut response)?;
        let answer: Value = serde_json::from_slice(&json).unwrap_or_default();
        let text = |value: &Value| value.as_str().map(|text| excerpt(text, 1000));
        let status = response.status().as_u16();
        if status >= 400
            && let Some(detail) = text(&answer["detail"])
        {
            bail!("{} answered {status}: {detail}", self.server);
        }
        let (verdict, sentence) = text(&answer["verdict"])
            .zip(text(&answer["sentence"]))
            .with_context(|| self.not_firstcall())?;
        let regressions = answer["regressions"].as_array().into_iter().flatten();
        let links = regressions
            .filter_map(|one| text(&one["url"]))
            .take(MOST_LINKS)
            .collect();
        Ok(DriverAdvice {
            verdict,
            sentence,
            links,
            json,
        })
    }
}
