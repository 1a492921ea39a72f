//! Windows releases. The build decides: Windows 11 still calls itself 10 in the registry.

use super::os::OsFacts;

const FIRST_WINDOWS_10_BUILD: u32 = 10_240;
const FIRST_WINDOWS_11_BUILD: u32 = 22_000;

/// The build number of each release (model-labelled).
const CLIENT_BUILDS: &[(u32, &str)] = &[
    (7600, "7"),
    (7601, "7"),
    (9200, "8"),
    (9600, "8.1"),
    (10_240, "10 1507"),
    (10_586, "10 1511"),
    (14_393, "10 1607"),
    (15_063, "10 1703"),
    (16_299, "10 1709"),
    (17_134, "10 1803"),
    (17_763, "10 1809"),
    (18_362, "10 1903"),
    (18_363, "10 1909"),
    (19_041, "10 2004"),
    (19_042, "10 20H2"),
    (19_043, "10 21H1"),
    (19_044, "10 21H2"),
    (19_045, "10 22H2"),
    (22_000, "11 21H2"),
    (22_621, "11 22H2"),
    (22_631, "11 23H2"),
    (26_100, "11 24H2"),
    (26_200, "11 25H2"),
];

const SERVER_BUILDS: &[(u32, &str)] = &[
    (7601, "2008 R2"),
    (9200, "2012"),
    (9600, "2012 R2"),
    (14_393, "2016"),
    (17_763, "2019"),
    (20_348, "2022"),
    (26_100, "2025"),
];

/// The release's label. It is put together from known words and numbers, never from raw text.
pub(super) fn release(facts: OsFacts<'_>) -> String {
    let build = build(facts.kernel);
    let listed = |table: &[(u32, &'static str)]| {
        let found = table.iter().find(|(listed, _)| Some(*listed) == build);
        found.map(|(_, release)| *release)
    };

    // Server 2025 has the build of Windows 11 24H2, so only the product type tells them apart.
    if facts.server {
        return match (listed(SERVER_BUILDS), server_year(facts.name), build) {
            (Some(release), ..) => format!("Windows Server {release}"),
            (None, Some(year), _) => format!("Windows Server {year}"),
            (None, None, Some(build)) => format!("Windows Server (build {build})"),
            (None, None, None) => "Windows Server".to_owned(),
        };
    }
    match (listed(CLIENT_BUILDS), build) {
        (Some(release), _) => format!("Windows {release}"),
        (None, Some(build @ FIRST_WINDOWS_11_BUILD..)) => format!("Windows 11 (build {build})"),
        (None, Some(build @ FIRST_WINDOWS_10_BUILD..)) => format!("Windows 10 (build {build})"),
        (None, _) => "Windows".to_owned(),
    }
}

/// The build in `10.0.22631`.
fn build(kernel: &str) -> Option<u32> {
    kernel.split('.').nth(2)?.parse().ok()
}

fn server_year(name: &str) -> Option<u32> {
    let numbers = name.split(|c: char| !c.is_ascii_digit());
    (numbers.filter_map(|number| number.parse().ok())).find(|year| (2003..2100).contains(year))
}
