//! Finding a page, with the search box or the sitemap. The pasted texts are model-written, in the
//! shape of those in public threads.

use firstcall_diagnosis::{causes, errors};

use crate::browser;
use crate::harness::{Answer, Server, assert_says};
use crate::machine::Machine;

/// The table of `nvidia-smi` since R550, around a GPU's name and mode.
fn smi(versions: &str, gpu: &str) -> String {
    format!(
        "Sun Dec 27 10:12:01 2026
+-----------------------------------------------------------------------------------------+
| NVIDIA-SMI {versions:<77}|
|-----------------------------------------+------------------------+----------------------+
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|                                         |                        |               MIG M. |
|=========================================+========================+======================|
|   0  {gpu:<35}|   00000000:01:00.0  On |                  Off |
|  0%   38C    P8             20W /  450W |     802MiB /  24564MiB |      3%      Default |
+-----------------------------------------+------------------------+----------------------+
| Processes:                                                                              |
|    0   N/A  N/A      2080      G   /usr/lib/xorg/Xorg                           1080MiB |"
    )
}

/// The narrower table of earlier drivers.
fn old_smi(driver: &str, gpu: &str) -> String {
    format!(
        "+------------------------------------------------------+
| NVIDIA-SMI {driver}     Driver Version: {driver}         |
|-------------------------------+----------------------+----------------------+
| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
|===============================+======================+======================|
|   0  {gpu:<25}| 0000:00:04.0     Off |                    0 |
| N/A   41C    P0    26W /  70W |      0MiB / 15109MiB |      0%      Default |"
    )
}

const R570: &str = "570.144                Driver Version: 570.144        CUDA Version: 12.8";
const R610: &str = "610.43.02              KMD Version: 610.43.02     CUDA UMD Version: 13.3";

fn site() -> Server {
    let server = Server::start();
    let machines = [
        ("NVIDIA GeForce RTX 3090", "580.178.04"),
        ("NVIDIA GeForce RTX 3090 Ti", "570.86.15"),
        ("NVIDIA GeForce RTX 4090", "570.144"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "550.54.14"),
        ("NVIDIA GeForce RTX 3050 Ti Laptop GPU", "550.54.14"),
        ("NVIDIA GeForce RTX 3060", "550.54.14"),
        ("NVIDIA H100 80GB HBM3", "580.178.04"),
        ("NVIDIA H100 PCIe", "580.178.04"),
        ("NVIDIA A100-SXM4-40GB", "580.178.04"),
        ("NVIDIA A100 80GB PCIe", "580.178.04"),
        ("Tesla T4", "580.178.04"),
        ("Quadro RTX 4000", "580.178.04"),
        ("GeForce GTX 460", "390.157"),
        ("Cheap 3090 at shop.example", "580.178.04"),
    ];
    for (owner, (card, driver)) in (1..).zip(machines) {
        server.upload(&Machine::of(owner).card(card).driver(driver));
    }
    server.settle();
    server
}

/// Posts `typed` as the box does.
fn search(server: &Server, typed: &str) -> Answer {
    let typed: String = form_urlencoded::byte_serialize(typed.as_bytes()).collect();
    server.send("POST", "/search", format!("q={typed}").as_bytes())
}

/// The links of a page's first list of answers.
fn answers(page: &str) -> Vec<&str> {
    let list = page
        .split_once("<ul class=\"entries\">")
        .unwrap_or_default()
        .1;
    let links = list.split("</ul>").next().unwrap().split("href=\"").skip(1);
    links.map(|rest| rest.split('"').next().unwrap()).collect()
}

fn assert_redirects(server: &Server, cases: &[(&str, &str)]) {
    let wrong = cases.iter().filter_map(|&(typed, expected)| {
        let answer = search(server, typed);
        let found = (answer.status, answer.header("location"));
        (found != (303, expected))
            .then(|| format!("{typed}: {found:?} {:?}", answers(&answer.body)))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
    for (_, page) in cases {
        server.page(page);
    }
}

fn assert_first_answers(server: &Server, cases: &[(&str, &str)]) {
    let wrong = cases.iter().filter_map(|&(typed, expected)| {
        let page = search(server, typed).body;
        let found = answers(&page);
        (found.first() != Some(&expected)).then(|| format!("{expected}: {found:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn an_exact_identifier_goes_straight_to_its_page() {
    let server = site();
    let id = server.upload(&Machine::of(50));
    let (link, permalink) = (format!("{}/r/{id}#share", server.url), format!("/r/{id}"));
    let cases = [
        ("rtx 3090 24gb", "/cards/rtx-3090"),
        ("3090 24G", "/cards/rtx-3090"),
        ("3090", "/cards/rtx-3090"),
        ("RTX3090Ti", "/cards/rtx-3090-ti"),
        ("ASUS ROG Strix RTX 4090 OC", "/cards/rtx-4090"),
        ("4090 founders edition", "/cards/rtx-4090"),
        ("4070tisuper", "/cards/rtx-4070-ti-super"),
        ("3050 ti mobile", "/cards/rtx-3050-ti-laptop"),
        ("rtx 3060 12 GB", "/cards/rtx-3060"),
        ("h100 sxm", "/cards/h100-80gb-hbm3"),
        ("H100-PCIE-80GB", "/cards/h100-pcie"),
        ("a100 40gb", "/cards/a100-sxm4-40gb"),
        ("t4", "/cards/tesla-t4"),
        ("gtx 460", "/cards/gtx-460"),
        ("Driver 580.178.04", "/drivers/580.178.04"),
        ("570", "/drivers/570"),
        ("R580", "/drivers/580"),
        ("nvidia-driver-550", "/drivers/550"),
        ("4090 570.144", "/cards/rtx-4090?driver=570.144"),
        ("rtx 4090, driver 570", "/cards/rtx-4090?branch=570"),
        ("3090 vs 4090", "/compare?card=rtx-3090&card=rtx-4090"),
        (
            "01:00.0 VGA compatible controller: NVIDIA Corporation GA102 [GeForce RTX 3090] (rev a1)",
            "/cards/rtx-3090",
        ),
        (
            "18:00.0 3D controller [0302]: NVIDIA Corporation GH100 [H100 SXM5 80GB] [10de:2330] (rev a1)",
            "/cards/h100-80gb-hbm3",
        ),
        (
            "00:1e.0 3D controller: NVIDIA Corporation TU104GL [Tesla T4] (rev a1)",
            "/cards/tesla-t4",
        ),
        (
            "GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77)",
            "/cards/a100-sxm4-40gb",
        ),
        (
            "01:00.0 VGA compatible controller [0300]: NVIDIA Corporation GA102 [GeForce RTX 3090] [10de:2204] (rev a1)",
            "/cards/rtx-3090",
        ),
        ("product: GH100 [H100 PCIe]", "/cards/h100-pcie"),
        ("ubuntu 24.04", "/os/ubuntu-24.04"),
        ("802", "/errors/cuda-802"),
        ("100", "/errors/cuda-100"),
        ("cudaErrorInsufficientDriver", "/errors/cuda-35"),
        ("CUBLAS_STATUS_EXECUTION_FAILED", "/errors/cublas-failed"),
        ("Xid 79", "/errors/xid-79"),
        ("code 43", "/errors/windows-code-43"),
        (&link, &permalink),
    ];
    assert_redirects(&server, &cases);
    let linked = server.get("/search?q=rtx+3090");
    assert_eq!(linked.header("location"), "/cards/rtx-3090");
}

#[test]
fn plain_words_give_a_list_with_the_right_page_first() {
    let server = site();
    let no_gpu = "/errors/framework-finds-no-gpu";
    let post = format!(
        "{} Since the kernel update last night, CUDA has stopped working.",
        "I have had this workstation for a year, and it has been good to me. ".repeat(10)
    );
    let cases = [
        ("gpu not detected", no_gpu),
        ("3090 not detected", no_gpu),
        ("pytorch can't find gpu", no_gpu),
        ("pytroch can’t find gpu", no_gpu),
        ("torch.cuda.is_available() false", no_gpu),
        ("cuda not available", no_gpu),
        ("docker cannot see gpu", "/causes/container-without-gpu"),
        ("cuda hangs", "/causes/hang-or-crash"),
        ("OOM", "/errors/cuda-2"),
        ("4090 out of memory", "/errors/cuda-2"),
        ("after kernel update", "/causes/module-not-built"),
        (&post, "/causes/module-not-built"),
        ("windows code 43", "/errors/windows-code-43"),
        ("cuda init takes 5 seconds", "/causes"),
        ("import torch takes 20s", "/causes/slow-imports"),
        ("cuda takes 1000 ms to start", "/causes"),
        ("nouveau", "/causes/nouveau"),
        ("code 43 after I moved my card", "/errors/windows-code-43"),
        (
            "numba.cuda.cudadrv.driver.CudaAPIError: [34]",
            "/errors/cuda-34",
        ),
        (
            "tensorflow doesnt see my gpu windows",
            "/causes/cpu-only-build",
        ),
        ("Xid 32", "/errors/other-xid"),
        ("no kernel image", "/causes/no-code-for-gpu"),
        ("forward compatibility", "/causes/wrong-libcuda"),
        ("libcuda.so.1", "/errors/libcuda-not-found"),
        (
            "NVIDIA-SMI has failed because it couldn’t communicate…",
            "/errors/nvidia-smi-failed",
        ),
        (
            "Failed to initialize NVML: Driver/library version mismatch\r\nNVML library version: 580.178",
            "/errors/nvml-18",
        ),
    ];
    assert_first_answers(&server, &cases);

    let page = search(&server, "pytorch can't find gpu").body;
    assert_eq!(answers(&page).len(), 3);
    assert_eq!(answers(&page)[1], "/causes/cpu-only-build");
    assert_says(&page, "A symptom: “PyTorch does not find my GPU”");
    for typed in ["cuda init takes 500 ms", "cuda takes 2000 ms to start"] {
        let answer = search(&server, typed);
        assert_eq!(answer.status, 200, "{typed}");
        assert!(!answer.body.contains("no reports yet"), "{typed}");
    }
    for typed in [
        "zebra.example",
        "<zebra>",
        "delete my report",
        "exit code 43",
        "texture pack",
    ] {
        let page = search(&server, typed).body;
        assert_says(&page, "Nothing here matches that.");
        assert!(!page.contains("<zebra"));
    }
    assert!(!search(&server, "cheap shop").body.contains("/cards/"));
    assert_says(&server.page("/search"), "Describe what goes wrong");
}

#[test]
fn a_vague_question_gives_its_likeliest_readings_whatever_project_it_names() {
    let server = Server::start();
    let no_gpu = "/errors/framework-finds-no-gpu";
    for (typed, wanted) in [
        (
            "gpu is not used",
            [no_gpu, "/causes/cpu-only-build", "/causes/left-on-cpu"],
        ),
        (
            "slow startup",
            [
                "/causes",
                "/causes/compiling",
                "/causes/driver-not-kept-loaded",
            ],
        ),
    ] {
        for typed in [typed.to_owned(), typed.replacen(' ', " Zebrafy ", 1)] {
            assert_eq!(answers(&search(&server, &typed).body), wanted, "{typed}");
        }
    }
}

#[test]
fn the_pages_that_it_leads_to_help_on_windows_too() {
    let server = Server::start();
    for (page, says) in [
        ("/errors/framework-finds-no-gpu", "torch.version.cuda"),
        ("/errors/windows-code-43", "Microsoft advises uninstalling"),
        ("/errors/cuda-2", "memory.free"),
        (
            "/errors/cuda-2?platform=windows",
            "What you can check on Windows",
        ),
        ("/errors/cuda-2?platform=windows", "memory.free"),
        (
            "/causes/no-driver?platform=windows",
            "on Windows from NVIDIA's site",
        ),
        (
            "/causes/no-driver?platform=windows",
            "on Windows, an administrator",
        ),
        (
            "/causes/no-driver?platform=windows",
            "NVIDIA's drivers for Windows",
        ),
        ("/causes/cpu-only-build", "TensorFlow after 2.10"),
        ("/causes/missing-library", "TensorFlow after 2.10"),
    ] {
        assert_says(&server.page(page), says);
    }
}

#[test]
fn every_symptom_finds_its_own_page_among_the_first_three() {
    let server = Server::start();
    let of_causes = causes::all().map(|it| (format!("/causes/{}", it.id), it.symptoms));
    let of_errors = (errors::all().iter()).map(|it| (format!("/errors/{}", it.slug), it.symptoms));
    let mut missed = Vec::new();
    for (page, symptoms) in of_causes.chain(of_errors) {
        for symptom in symptoms {
            let found = search(&server, symptom).body;
            if !answers(&found).contains(&page.as_str()) {
                missed.push(format!("{page}: {symptom}: {:?}", answers(&found)));
            }
        }
    }
    assert_eq!(missed, [""; 0]);
}

#[test]
fn the_output_of_nvidia_smi_gives_its_card_and_driver() {
    let server = site();
    let on_wsl = R570.replacen("570.144   ", "570.133.07", 1);
    let desktop = "NVIDIA GeForce RTX 4090        Off";
    let asked = "Driver Version      : 580.178.04\nCUDA Version        : 13.0\nGPU 00000000:01:00.0\n    \
        Product Name    : Quadro RTX 4000\n    Product Brand   : Quadro RTX";
    let cases = [
        (&*smi(R570, desktop), "/cards/rtx-4090?driver=570.144"),
        (&smi(&on_wsl, desktop), "/cards/rtx-4090?driver=570.144"),
        (&smi(R610, desktop), "/cards/rtx-4090?driver=610.43.02"),
        (
            &smi(R570, "Tesla T4                       Off"),
            "/cards/tesla-t4?driver=570.144",
        ),
        (
            &old_smi("390.157", "Tesla T4            Off"),
            "/cards/tesla-t4?driver=390.157",
        ),
        (
            &smi(R570, "Quadro RTX 4000              WDDM"),
            "/cards/quadro-rtx-4000?driver=570.144",
        ),
        (
            &format!("nvidia-smi\n{}", smi(R570, desktop)),
            "/cards/rtx-4090?driver=570.144",
        ),
        (asked, "/cards/quadro-rtx-4000?driver=580.178.04"),
        (&format!("| NVIDIA-SMI {R570} |"), "/drivers/570.144"),
        (
            &smi(R570, "NVIDIA Graphics Device         Off"),
            "/drivers/570.144",
        ),
        (
            &format!(
                "Driver Version: 570.144 GPU 0: {} (UUID: GPU-5d)",
                "x".repeat(65)
            ),
            "/drivers/570.144",
        ),
        (
            &format!("(base) me@box:~$ nvidia-smi\n{}", smi(R570, desktop)),
            "/cards/rtx-4090?driver=570.144",
        ),
        (
            "4090, Driver Version: 570.144",
            "/cards/rtx-4090?driver=570.144",
        ),
    ];
    assert_redirects(&server, &cases);

    for (pasted, says, link) in [
        (
            smi(R610, "NVIDIA GeForce RTX 4090 ...    Off"),
            "no reports yet for the card “GeForce RTX 4090 Laptop GPU”",
            "/drivers?card=rtx-4090-laptop",
        ),
        (
            smi(R570, "NVIDIA GeForce RTX 3050 ...    Off"),
            "It may be the ",
            "/cards/rtx-3050-ti-laptop",
        ),
        (
            old_smi("470.161.03", "NVIDIA GeForce ...  Off"),
            "does not have the card's whole name",
            "/drivers/470",
        ),
        (
            old_smi("470.161.03", "Tesla V100-SXM2...  On"),
            "Tesla V100-SXM2-32GB",
            "/drivers?card=tesla-v100-sxm2-16gb",
        ),
    ] {
        let page = search(&server, &pasted).body;
        assert_says(&page, says);
        assert!(page.contains(&format!("href=\"{link}\"")), "{link}: {page}");
    }
}

#[test]
fn a_question_beside_a_tools_output_is_answered() {
    let server = site();
    let table = smi(R570, "NVIDIA GeForce RTX 4090        Off");
    let card =
        "01:00.0 VGA compatible controller: NVIDIA Corporation AD102 [GeForce RTX 4090] (rev a1)";
    let no_gpu = "/errors/framework-finds-no-gpu";
    for (typed, first) in [
        (
            "pytorch cannot see my 4090, Driver Version: 570.144".to_owned(),
            no_gpu,
        ),
        (
            format!("nvidia-smi fails\n{card}"),
            "/errors/nvidia-smi-failed",
        ),
        (format!("CUDA is slow to start\n{table}"), "/causes"),
        (format!("{table}\nCUDA is slow to start"), "/causes"),
        (
            format!("{table}\nRuntimeError: CUDA error: out of memory"),
            "/errors/cuda-2",
        ),
        (
            format!("{card}\ndocker cannot see gpu"),
            "/causes/container-without-gpu",
        ),
    ] {
        let page = search(&server, &typed).body;
        assert_eq!(answers(&page).first(), Some(&first), "{typed}");
        assert!(page.contains("href=\"/cards/rtx-4090\""), "{typed}");
    }
}

#[test]
fn a_long_log_is_searched_whole() {
    let server = Server::start();
    let noise =
        "[2026-12-27 10:12:01] INFO step 1080 of 4090 ██: loss 0.802, using device cuda:0\n";
    let logs = [
        (
            "ImportError: libcusparseLt.so.0: cannot open shared object file: No such file or directory",
            "/errors/cuda-library-not-found",
        ),
        (
            "Could not locate cublasLt64_12.dll. Please make sure it is in your library path!",
            "/errors/cuda-library-not-found",
        ),
        (
            "[W:onnxruntime:Default, onnxruntime_pybind_state.cc:965] Failed to create CUDAExecutionProvider.",
            "/errors/onnx-provider-failed",
        ),
        (
            "docker: Error response from daemon: could not select device driver \"\" with capabilities: [[gpu]].",
            "/errors/could-not-select-device-driver",
        ),
        (
            "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
            "/errors/cublas-not-initialized",
        ),
        (
            "NVRM: Xid (PCI:0000:61:00): 119, pid=7, name=python3, Timeout after 6s of waiting for RPC",
            "/errors/xid-119",
        ),
        (
            "NVRM: Xid (PCI:0000:01:00): 32, Channel ID 00000000",
            "/errors/other-xid",
        ),
        (
            "RuntimeError: Expected all tensors to be on the same device, but found at least two",
            "/causes/left-on-cpu",
        ),
        (
            "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.2.6 as it may crash.",
            "/causes/mismatched-extension",
        ),
        (
            "RuntimeError: operator torchvision::nms does not exist",
            "/causes/mismatched-extension",
        ),
        (
            "ImportError: /opt/env/flash_attn_2_cuda.so: undefined symbol: _ZN3c104cuda9SetDeviceEi",
            "/causes/mismatched-extension",
        ),
        (
            "RuntimeError: Failed to find C compiler. Please specify via CC environment variable.",
            "/causes/no-compiler",
        ),
    ];
    let amid = |line: &str, lines: usize| format!("{0}{line}\n{0}", noise.repeat(lines));
    for (line, page) in logs {
        assert_first_answers(&server, &[(&amid(line, 100), page)]);
    }
    assert_first_answers(&server, &[(&amid(logs[0].0, 4000), logs[0].1)]);
    for lines in [10, 100] {
        let healthy = search(&server, &amid("done", lines)).body;
        assert_says(&healthy, "Nothing here matches that.");
    }

    // Among very many complaints, symptoms are read only in the first and the last.
    let (symptom, page) = logs[7];
    let complaints = "WARNING: retrying\n".repeat(4000);
    let middle = search(&server, &format!("{complaints}{symptom}\n{complaints}"));
    assert_says(&middle.body, "Nothing here matches that.");
    for log in [
        format!("{symptom}\n{complaints}"),
        format!("{complaints}{symptom}"),
    ] {
        assert_first_answers(&server, &[(&log, page)]);
    }

    let too_long = search(&server, &amid("", 8000));
    assert_eq!(too_long.status, 413);
    assert_says(&too_long.body, "paste the part with the first error");
}

#[test]
fn a_card_and_a_driver_never_measured_together_give_its_figure_and_the_advice() {
    let server = site();
    for typed in ["3090 570.144", "3090 595.59"] {
        let page = server.page(search(&server, typed).header("location"));
        assert_says(&page, "with this card, on other drivers");
        assert!(page.contains("<div class=\"advice\">"), "{typed}");
    }
}

#[test]
fn what_is_unmeasured_is_said_above_the_closest_pages() {
    let server = site();
    for (typed, says, first) in [
        (
            "h100",
            "The first CUDA call, over all drivers",
            &["/cards/h100-pcie", "/cards/h100-80gb-hbm3"][..],
        ),
        (
            "rtx 4080",
            "no reports yet for the card “RTX 4080”",
            &["/cards/rtx-4070-ti-super", "/cards/rtx-4090"],
        ),
        (
            "4070",
            "no reports yet for the card “4070”",
            &["/cards/rtx-4070-ti-super"],
        ),
        (
            "rtx 3060 8gb",
            "no reports yet for the card “RTX 3060 8GB”",
            &["/cards/rtx-3060"],
        ),
        (
            "a10",
            "no reports yet for the card “A10”",
            &["/cards/a100-80gb-pcie"],
        ),
        ("570.86", "Driver 570.86.16", &["/drivers/570.86.15"]),
        (
            "570.86.99",
            "no reports yet for driver 570.86.99",
            &["/drivers/570.86.15", "/drivers/570.144"],
        ),
    ] {
        let page = search(&server, typed).body;
        assert_says(&page, says);
        assert!(
            answers(&page).starts_with(first),
            "{typed}: {:?}",
            answers(&page)
        );
    }
    let link = "/drivers?card=rtx-4080";
    for typed in [
        "4080",
        "01:00.0 VGA compatible controller: NVIDIA Corporation Device 2704 (rev a1)",
    ] {
        let page = search(&server, typed).body;
        assert!(page.contains(&format!("href=\"{link}\"")), "{typed}");
    }
    server.page(link);
    let missing = server.get("/cards/RTX%204080");
    assert!(missing.body.contains("value=\"RTX 4080\""));
}

#[test]
fn the_box_works_on_a_phone() {
    browser::run("search.js", "cards", &site());
}

#[test]
fn the_sitemap_names_pages_that_exist_and_no_unlisted_name() {
    let server = site();
    assert!(
        server
            .page("/robots.txt")
            .contains(&format!("Sitemap: {}/sitemap.xml", server.url))
    );
    let xml = server.page("/sitemap.xml");
    let sitemap = roxmltree::Document::parse(&xml).unwrap();
    let urls = sitemap
        .descendants()
        .filter(|node| node.has_tag_name("loc"));
    let paths: Vec<_> = urls
        .map(|url| url.text().unwrap().strip_prefix(&server.url).unwrap())
        .collect();
    for path in [
        "/errors/cuda-802",
        "/causes/nouveau",
        "/cards/rtx-3090",
        "/drivers/570.144",
    ] {
        assert!(paths.contains(&path), "{path}");
    }
    assert!(!xml.contains("cheap"));
    for path in paths {
        let page = server.page(path);
        assert!(
            !page.contains("noindex") && page.contains("action=\"/search\""),
            "{path}"
        );
        if path.starts_with("/causes/") {
            assert!(page.contains("<pre><code>"), "{path} has no command");
        }
    }
    let page = server.page("/causes/module-not-built");
    for expected in [
        "find /lib/modules/",
        "https://wiki.debian.org/",
        "https://rpmfusion.org/",
    ] {
        assert!(page.contains(expected), "{page}");
    }
}
