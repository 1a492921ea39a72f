//! The page of each error.

use serde_json::{Value, json};

use crate::harness::{Server, assert_says};
use crate::machine::Machine;

#[test]
fn an_errors_page_orders_its_causes_by_the_reports() {
    let server = Server::start();
    let causes = |page: &str| -> Vec<String> {
        let headings = page.split("<li><a href=\"/causes/").skip(1);
        headings
            .map(|rest| rest.split('"').next().unwrap().to_owned())
            .collect()
    };
    let before = server.page("/errors/cuda-100");
    assert_says(&before, "CUDA_ERROR_NO_DEVICE");
    assert_says(&before, "the order of the causes is only our guess");
    assert_ne!(causes(&before)[0], "mig-without-instance");

    let mig = json!({"mig_gpu_count": 1, "mig_instance_count": 0});
    for owner in 1..4 {
        server.upload(&Machine::of(owner).failing(100).set("system", mig.clone()));
    }
    // One key's many uploads are one contributor's.
    for run in 0..5 {
        let hidden = Machine::of(4)
            .failing(100)
            .later(run)
            .driver(&format!("570.{}", 140 + run));
        server.upload(&hidden.set(
            "conditions.settings",
            json!({"CUDA_VISIBLE_DEVICES": "empty"}),
        ));
    }
    server.upload(&Machine::of(5));
    let mismatch = json!({"nvml": "version_mismatch", "nvml_error": 18});
    let id = server.upload(
        &Machine::of(6)
            .failing(803)
            .set("gpu", Value::Null)
            .set("system", mismatch),
    );
    server.settle();

    let page = server.page("/errors/cuda-100");
    assert_eq!(causes(&page)[..2], ["mig-without-instance", "no-gpu"]);
    assert_says(&page, "with this error for 4 contributors here");
    assert_says(&page, "3 of 4 here");
    assert_says(&page, "580.178.04 3 5 60%");
    assert_says(&page, "H100 80GB HBM3 4 5 80%");
    let page = server.page("/errors/nvml-18");
    assert_eq!(causes(&page)[0], "driver-updated");
    assert_says(&page, "1 of 1 here");

    assert!(
        server
            .page(&format!("/r/{id}"))
            .contains("href=\"/errors/nvml-18\"")
    );
    assert!(server.page("/cards").contains("href=\"/errors/cuda-100\""));
    assert_eq!(server.get("/errors/cuda-4242").status, 404);
}
