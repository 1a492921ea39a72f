//! Which advice and which events belong with a card, a driver or both.

use firstcall_report::Platform;

use super::advice::{Advice, DriverKnowledge};
use super::publication::Published;
use crate::identity::grouping::DriverVersion;
use crate::identity::{Dimension, Filter, Names};

/// The advice on each platform, for the filter's driver or else for its card's newest, and the
/// events to list. A system's page, whose `dimension` is `Os`, gets neither.
pub(crate) fn on_drivers<'a>(
    knowledge: &'a DriverKnowledge,
    dimension: Dimension,
    filter: &Filter,
    names: &'a Names,
) -> (Vec<Advice<'a>>, Vec<&'a Published>) {
    let mut advice = Vec::new();
    let mut events = Vec::new();
    let card = filter.setup.get(Dimension::Card);
    let driver = filter
        .setup
        .get(Dimension::Driver)
        .and_then(DriverVersion::parse);
    let machine = card
        .map(|card| names.setup_of_card(card))
        .unwrap_or_default();
    let platforms = names
        .in_order(Dimension::Platform)
        .into_iter()
        .map(|name| name.key.as_str());
    let is_chosen = |platform: &&str| {
        dimension != Dimension::Os
            && filter
                .setup
                .get(Dimension::Platform)
                .is_none_or(|own| own == *platform)
    };
    let has_release = |platform: &str, driver| {
        knowledge
            .measured_releases(platform, None)
            .any(|other| other == driver)
    };
    let mut platforms: Vec<_> = platforms.filter(is_chosen).collect();
    // Linux and Windows number their releases alike, but seldom share one.
    if let Some(driver) =
        driver.filter(|driver| platforms.iter().any(|one| has_release(one, *driver)))
    {
        platforms.retain(|platform| has_release(platform, driver));
    }
    // Windows has no version of three parts.
    if driver.is_some_and(|driver| driver.to_string().matches('.').count() == 2) {
        platforms.retain(|platform| *platform != Platform::Windows.key());
    }
    for platform in platforms {
        let touches = |published: &&Published| {
            published.event.findings.iter().any(|one| {
                one.concerns(&machine) && driver.is_none_or(|driver| one.involves(driver))
            })
        };
        let before = events.len();
        events.extend(knowledge.on_platform(platform).filter(touches));
        let in_event = events
            .get(before)
            .map(|published: &&Published| published.event.last_known());
        let release = match driver {
            Some(driver) => (has_release(platform, driver) || in_event.is_some()).then_some(driver),
            None => knowledge.newest_release(platform, card).or(in_event),
        };
        advice.extend(release.map(|release| knowledge.advise(release, platform, &machine)));
    }
    advice.sort_by_key(|advice| advice.reason.recommendation());
    (advice, events)
}
