//! The public part of each text that a machine's owner can set. An organisation may put its name
//! into the distribution, the kernel release or a virtual processor, so only numbers and listed
//! words are kept.

// Each system uses its own part of this.
#![allow(dead_code)]

use firstcall_report::{Family, Os};

/// `ID` and `NAME` in the os-release of public distributions (model-labelled). Where two products
/// share an `ID`, the commoner is first.
const DISTRIBUTIONS: &[(&str, &str)] = &[
    ("alinux", "Alibaba Cloud Linux"),
    ("almalinux", "AlmaLinux"),
    ("alpine", "Alpine Linux"),
    ("amzn", "Amazon Linux"),
    ("anolis", "Anolis OS"),
    ("arch", "Arch Linux"),
    ("artix", "Artix Linux"),
    ("azurelinux", "Microsoft Azure Linux"),
    ("bazzite", "Bazzite"),
    ("bluefin", "Bluefin"),
    ("bottlerocket", "Bottlerocket"),
    ("cachyos", "CachyOS Linux"),
    ("centos", "CentOS Linux"),
    ("centos", "CentOS Stream"),
    ("cos", "Container-Optimized OS"),
    ("debian", "Debian GNU/Linux"),
    ("deepin", "Deepin"),
    ("devuan", "Devuan GNU/Linux"),
    ("elementary", "elementary OS"),
    ("endeavouros", "EndeavourOS"),
    ("fedora", "Fedora Linux"),
    ("flatcar", "Flatcar Container Linux"),
    ("garuda", "Garuda Linux"),
    ("gentoo", "Gentoo"),
    ("guix", "Guix System"),
    ("kali", "Kali GNU/Linux"),
    ("kylin", "Kylin"),
    ("linuxmint", "Linux Mint"),
    ("linuxmint", "LMDE"),
    ("mageia", "Mageia"),
    ("manjaro", "Manjaro Linux"),
    ("mariner", "Common Base Linux Mariner"),
    ("neon", "KDE neon"),
    ("nixos", "NixOS"),
    ("nobara", "Nobara Linux"),
    ("ol", "Oracle Linux Server"),
    ("opencloudos", "OpenCloudOS"),
    ("openeuler", "openEuler"),
    ("opensuse", "openSUSE"),
    ("opensuse-leap", "openSUSE Leap"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed"),
    ("pop", "Pop!_OS"),
    ("rhcos", "Red Hat Enterprise Linux CoreOS"),
    ("rhel", "Red Hat Enterprise Linux"),
    ("rocky", "Rocky Linux"),
    ("scientific", "Scientific Linux"),
    ("slackware", "Slackware"),
    ("sled", "SLED"),
    ("sles", "SLES"),
    ("solus", "Solus"),
    ("steamos", "SteamOS"),
    ("suse", "SUSE"),
    ("tencentos", "TencentOS Server"),
    ("tuxedo", "TUXEDO OS"),
    ("ubuntu", "Ubuntu"),
    ("void", "Void"),
    ("wolfi", "Wolfi"),
    ("zorin", "Zorin OS"),
];

/// The words in the releases of public kernels. Digits end a word, so `el9_6` has only `el`.
const KERNEL_WORDS: &str = "aarch amd amzn arch arm aws azl azure bpo cachyos cloud daily deb default \
    dist el elrepo fc gcp generic gentoo gke gvisor hardened k kali le liquorix lowlatency lts manjaro \
    microsoft nvidia oem oracle ppc pve rc rt standard tegra uek wsl x xanmod zen";

const PROCESSOR_WORDS: &str = "ai amd apu armv athlon atom broadwell bronze cascadelake celeron common \
    core cores cpu eight epyc extreme four gen genoa genuine gfx gold graphics haswell hygon icelake intel kvm \
    max milan mobile neoverse pentium platinum pro processor qemu r radeon rev rome ryzen \
    sapphirerapids silver six skylake threadripper tm turin ultra vega version virtual w with xeon";

const JETSON_WORDS: &str = "agx developer engineering industrial jetson kit nano nvidia nx orin \
    reference super thor xavier";

const WINDOWS_WORDS: &str = "azure core datacenter edition education enterprise essentials evaluation \
    for home iot ltsb ltsc n pro professional server standard ultimate windows workstations";

/// A distribution that is not listed is only "Linux", with the listed ones that it derives from.
/// `field` gives a variable of os-release.
pub(super) fn distribution(field: impl Fn(&str) -> Option<String>) -> Os {
    let [id, like, name] =
        ["ID", "ID_LIKE", "NAME"].map(|name| field(name).unwrap_or_default().to_ascii_lowercase());
    let with_id = || DISTRIBUTIONS.iter().filter(|(known, _)| *known == id);
    let named = with_id().find(|(_, known)| name.starts_with(&known.to_ascii_lowercase()));
    let listed = named.or(with_id().next());
    let is_listed = |id: &&str| DISTRIBUTIONS.iter().any(|(known, _)| known == id);
    let like = Vec::from_iter(like.split(' ').filter(is_listed)).join(" ");
    let version = listed.and(field("VERSION_ID")).unwrap_or_default();
    let mut numbers = version.split(|c: char| !c.is_ascii_digit() && c != '.');
    Os {
        family: Family::Linux,
        id: listed.map(|(id, _)| (*id).to_owned()),
        like: unless_empty(&like),
        name: listed.map(|(_, name)| (*name).to_owned()),
        version: unless_empty(numbers.next().unwrap_or_default().trim_end_matches('.')),
        product_type: None,
    }
}

/// The release up to its first word that is not listed, and then `-other`.
pub(super) fn kernel(release: &str) -> String {
    let Some(private) = letter_runs(release).find(|run| !is_among(KERNEL_WORDS, run)) else {
        return release.to_owned();
    };
    let start = private.as_ptr().addr() - release.as_ptr().addr();
    let public = release[..start].trim_end_matches(|c: char| !c.is_alphanumeric());
    format!("{public}-other")
}

pub(super) fn processor(name: &str) -> Option<String> {
    product(name, PROCESSOR_WORDS)
}

pub(super) fn jetson_model(name: &str) -> Option<String> {
    product(name, JETSON_WORDS)
}

/// For the product's name and for its release, such as `24H2`.
pub(super) fn windows(name: &str) -> Option<String> {
    product(name, WINDOWS_WORDS)
}

/// The words of `name` that are listed, or are model numbers such as `i9-13900HX` and `2.40GHz`.
fn product(name: &str, listed: &str) -> Option<String> {
    const MOST_LETTERS_IN_A_NUMBER: usize = 3;
    let is_public = |word: &&str| {
        let has_digit = word.contains(|c: char| c.is_ascii_digit());
        letter_runs(word).all(|run| {
            is_among(listed, run) || (has_digit && run.len() <= MOST_LETTERS_IN_A_NUMBER)
        })
    };
    unless_empty(&Vec::from_iter(name.split_whitespace().filter(is_public)).join(" "))
}

fn letter_runs(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| c.is_ascii() && !c.is_ascii_alphabetic());
    runs.filter(|run| !run.is_empty())
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|own| own.eq_ignore_ascii_case(word))
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| firstcall_report::text::excerpt(text, 80))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_distributions_are_named() {
        for (given, label, like) in [
            (
                ["ubuntu", "debian", "Ubuntu", "24.04"],
                "Ubuntu 24.04",
                Some("debian"),
            ),
            (
                ["ubuntu", "", "Acme Ubuntu", "24.04.acme3"],
                "Ubuntu 24.04",
                None,
            ),
            (
                ["centos", "", "CentOS Stream", "9"],
                "CentOS Stream 9",
                None,
            ),
            (["linuxmint", "", "LMDE", "6"], "LMDE 6", None),
            (
                ["openEuler", "", "openEuler", "24.03"],
                "openEuler 24.03",
                None,
            ),
            (
                ["arch", "", "Arch Linux", "TEMPLATE_VERSION_ID"],
                "Arch Linux",
                None,
            ),
            (
                ["acme", "acme-base rhel fedora", "Acme OS", "7"],
                "Linux",
                Some("rhel fedora"),
            ),
        ] {
            let os = distribution(|name| {
                let at = ["ID", "ID_LIKE", "NAME", "VERSION_ID"]
                    .iter()
                    .position(|n| *n == name);
                Some(given[at?].to_owned())
            });
            assert_eq!((os.label().as_str(), os.like.as_deref()), (label, like));
        }
    }

    #[test]
    fn a_public_kernel_release_stays_whole_and_another_is_cut() {
        for release in [
            "6.8.0-51-generic",
            "6.8.0-76060800daily20240311-generic",
            "6.8.0-1014-nvidia-64k",
            "5.14.0-570.23.1.el9_6.x86_64",
            "6.1.112-124.190.amzn2023.aarch64",
            "6.12.43+deb13-cloud-amd64",
            "6.14.7-arch2-1",
            "5.15.153.1-microsoft-standard-WSL2+",
            "4.4.0-19041-Microsoft",
            "4.19.0-gvisor",
            "5.15.148-tegra",
        ] {
            assert_eq!(kernel(release), release);
        }
        for (release, public) in [
            ("6.8.0-51-generic-corp-alice", "6.8.0-51-generic-other"),
            ("6.8.0-rig17-generic", "6.8.0-other"),
            ("6.8.0_张伟", "6.8.0-other"),
            // A bare 4.4.0 would be taken for gVisor.
            ("4.4.0alice", "4.4.0-other"),
        ] {
            assert_eq!(kernel(release), public);
        }
    }

    #[test]
    fn a_product_keeps_its_listed_words_and_its_numbers() {
        for name in [
            "Intel(R) Xeon(R) CPU E5-2680 v4 @ 2.40GHz",
            "13th Gen Intel(R) Core(TM) i9-13900HX",
            "INTEL(R) XEON(R) PLATINUM 8581C CPU @ 2.10GHz",
            "AMD Ryzen 9 7950X3D 16-Core Processor",
            "AMD Ryzen Threadripper PRO 5995WX 64-Cores",
            "AMD RYZEN AI MAX+ 395 w/ Radeon 8060S",
            "ARMv8 Processor rev 1 (v8l)",
        ] {
            assert_eq!(processor(name).unwrap(), name);
        }
        assert_eq!(processor("AMD EPYC for Acme rack17").unwrap(), "AMD EPYC");
        assert_eq!(jetson_model("Acme Rover Orin NX").unwrap(), "Orin NX");
        assert_eq!(jetson_model("Acme Rover"), None);
        assert_eq!(windows("Windows 11 Pro (Acme)").unwrap(), "Windows 11 Pro");
        assert_eq!(windows("24H2").unwrap(), "24H2");
    }
}
