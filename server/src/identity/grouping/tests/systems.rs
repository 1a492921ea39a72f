use firstcall_report::{Family, Host, Jetson, WindowsProduct};

use super::super::{Grouping, OsRelease};
use super::{assert_keys_follow_groups, host, report, spellings};

fn os_of(host: Host) -> OsRelease {
    Grouping::of(&report(host)).os.unwrap()
}

fn system(family: Family, [id, name, version, kernel]: [&str; 4]) -> Host {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let mut host = host(family, kernel);
    (host.os.id, host.os.name, host.os.version) = (given(id), given(name), given(version));
    host
}

fn from_os_release(text: &str) -> Host {
    let field = |name: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name));
        value.unwrap_or_default().trim_matches('"')
    };
    system(
        Family::Linux,
        [field("ID="), field("NAME="), field("VERSION_ID="), ""],
    )
}

#[test]
fn real_systems_fall_into_their_groups() {
    let keyed: Vec<_> = (spellings("os_cases").into_iter())
        .map(|entry| {
            let group = entry.group.unwrap();
            let host = match entry.kind.as_str() {
                "os-release" => from_os_release(&entry.raw),
                _ => host(Family::Windows, &entry.raw),
            };
            let grouping = Grouping::of(&report(host));
            let platform = match entry.kind.as_str() {
                "os-release" => "linux",
                _ => group.split(' ').next().unwrap(),
            };
            assert_eq!(grouping.platform.unwrap().key(), platform, "{}", entry.raw);
            (entry.raw, group, grouping.os.unwrap().key.to_string())
        })
        .collect();
    assert_keys_follow_groups(&keyed);
}

#[test]
fn linux_releases_are_named_at_the_right_grain() {
    for (facts, key, label) in [
        (
            ["ubuntu", "Ubuntu", "24.04", ""],
            "ubuntu-24.04",
            "Ubuntu 24.04",
        ),
        (
            ["", "Ubuntu", "24.04.1 LTS", ""],
            "ubuntu-24.04",
            "Ubuntu 24.04",
        ),
        (
            ["rhel", "", "5.5", ""],
            "rhel-5",
            "Red Hat Enterprise Linux 5",
        ),
        (
            ["", "CentOS Stream", "9", ""],
            "centos-stream-9",
            "CentOS Stream 9",
        ),
        (
            ["arch", "Arch Linux", "20260101.0.1", ""],
            "arch",
            "Arch Linux",
        ),
        (["gentoo", "Gentoo", "2.18", ""], "gentoo", "Gentoo"),
        (
            ["debian", "Debian GNU/Linux", "", ""],
            "debian--testing",
            "Debian testing or unstable",
        ),
        (["newos", "New OS", "3.1.4", ""], "newos-3.1", "New OS 3.1"),
        (["newos", "New OS", "20261225", ""], "newos", "New OS"),
        (["", "", "", ""], "linux", "Linux"),
    ] {
        let os = os_of(system(Family::Linux, facts));
        assert_eq!((os.key.as_str(), os.label.as_str()), (key, label));
    }
}

#[test]
fn windows_releases_go_by_build_and_product_type() {
    use WindowsProduct::{Client, Server};
    for (name, product, build, label) in [
        ("Windows 10 Pro", Client, "10.0.22631", "Windows 11 23H2"),
        ("Windows 10 Home", Client, "10.0.19045", "Windows 10 22H2"),
        ("Windows 11 Pro", Client, "10.0.26100", "Windows 11 24H2"),
        ("", Client, "10.0.29000", "Windows 11 (build 29000)"),
        ("", Server, "10.0.26100", "Windows Server 2025"),
        ("", Server, "10.0.20348", "Windows Server 2022"),
        (
            "Windows Server 2028",
            Server,
            "10.0.31000",
            "Windows Server 2028",
        ),
        ("Windows 8.1 Pro", Client, "6.3.9600", "Windows 8.1"),
        ("Windows 7 Ultimate", Client, "6.1.7600", "Windows 7"),
        ("<script>", Client, "", "Windows"),
    ] {
        let mut host = system(Family::Windows, ["", name, "", build]);
        host.os.product_type = Some(product);
        assert_eq!(os_of(host).label, label);
    }
}

#[test]
fn an_id_cannot_pass_for_another_system() {
    let keyed = [
        (Family::Linux, ["ubuntu", "", "24.04", ""]),
        (Family::Linux, ["ubuntu-24.04", "", "", ""]),
        (Family::Linux, ["ubuntu", "", "24.04--on-wsl2", ""]),
        (Family::Linux, ["windows", "", "7", ""]),
        (Family::Windows, ["", "Windows 7", "", "6.1.7601"]),
        (Family::Linux, ["麒麟", "", "10", ""]),
        (Family::Linux, ["统信", "", "10", ""]),
    ]
    .map(|(family, facts)| {
        let text = format!("{facts:?}");
        (
            text.clone(),
            text,
            os_of(system(family, facts)).key.to_string(),
        )
    });
    assert_keys_follow_groups(&keyed);
}

#[test]
fn a_system_is_kept_apart_by_the_platform_that_the_agent_reports() {
    let assert_is = |kernel, change: fn(&mut Host), key: &str, label: &str| {
        let mut host = system(Family::Linux, ["ubuntu", "", "24.04", kernel]);
        change(&mut host);
        let os = os_of(host);
        assert_eq!(os.key.as_str(), format!("ubuntu-24.04{key}"));
        assert_eq!(os.label, format!("Ubuntu 24.04{label}"));
    };
    let gvisor = |host: &mut Host| host.gvisor = Some(true);
    let jetson = |host: &mut Host| host.jetson = Some(Jetson::default());
    assert_is("6.12.0", |host| host.wsl = Some(2), "--on-wsl2", " on WSL2");
    assert_is("6.12.0", |host| host.wsl = Some(1), "--on-wsl1", " on WSL1");
    assert_is("6.12.0", jetson, "--on-jetson", " on Jetson");
    assert_is("4.19.0-gvisor", gvisor, "--on-gvisor", " on gVisor");
    assert_is("4.4.0", gvisor, "--on-gvisor--older", " on gVisor (older)");
    assert_is("6.8.0-newsletter", |_| (), "", "");
}
