//! Reports made up for tests, written as JSON the way another program would write them.

use data_encoding::BASE64URL_NOPAD;
use ed25519_dalek::{Signer, SigningKey};
use firstcall_report::{SecretKey, SignedReport, Timestamp};
use serde_json::{Value, json};

#[derive(Clone)]
pub(crate) struct Machine {
    owner: u32,
    pub(crate) payload: Value,
}

impl Machine {
    /// The smallest complete report, by the key that `owner` stands for.
    pub(crate) fn of(owner: u32) -> Self {
        let payload = json!({
            "format": 1,
            "agent": "0.1.0",
            "measured_at": "2026-12-25T09:00:00Z",
            "host": {"os": {"family": "linux", "id": "ubuntu", "name": "Ubuntu", "version": "24.04"},
                     "kernel": "6.8.0-51-generic", "arch": "x86_64"},
            "driver": {"version": "580.178.04"},
            "gpu": {"name": "NVIDIA H100 80GB HBM3", "pci_device_id": "2330", "memory_mib": 81559, "sm_count": 132},
            "conditions": {"persistence": true, "gpu_count": 1},
            "measurements": [
                {"metric": "first_call", "revision": 1, "outcome": "measured", "samples_ns": [224100000, 221900000, 223400000]}
            ]
        });
        Self { owner, payload }
    }

    /// Sets the member at a dotted path; `null` makes it unknown.
    pub(crate) fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path
            .split('.')
            .fold(&mut self.payload, |at, name| &mut at[name]) = value.into();
        self
    }

    pub(crate) fn card(self, name: &str) -> Self {
        self.set("gpu", json!({"name": name}))
    }

    pub(crate) fn driver(self, version: &str) -> Self {
        self.set("driver.version", version)
    }

    pub(crate) fn linux(self, id: &str, name: &str, version: &str) -> Self {
        self.set(
            "host.os",
            json!({"family": "linux", "id": id, "name": name, "version": version}),
        )
    }

    pub(crate) fn windows(self, name: &str, build: &str) -> Self {
        let machine = self.set("host.os", json!({"family": "windows", "name": name}));
        machine
            .set("host.kernel", build)
            .set("conditions.persistence", Value::Null)
    }

    /// A later run, and so another report.
    pub(crate) fn later(self, minutes: i64) -> Self {
        let first: Timestamp = self.payload["measured_at"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        let later = Timestamp::from_second(first.as_second() + minutes * 60).unwrap();
        self.set("measured_at", later.to_string())
    }

    pub(crate) fn first_call(self, millis: f64) -> Self {
        self.took("first_call", json!({}), millis)
    }

    pub(crate) fn took(self, metric: &str, params: Value, millis: f64) -> Self {
        let samples = [1.02, 1.0, 0.99].map(|noise| (millis * noise * 1e6).round() as u64);
        self.series(json!({"metric": metric, "revision": 1, "params": params, "outcome": "measured", "samples_ns": samples}))
    }

    pub(crate) fn failing(self, cuda_error: i32) -> Self {
        let failure = json!({"phase": "init", "cuda_error": cuda_error});
        self.series(json!({"metric": "first_call", "revision": 1, "outcome": "failed", "reason": "cuInit failed", "failure": failure}))
    }

    /// Adds a series, in place of any with its metric, revision and params.
    pub(crate) fn series(mut self, series: Value) -> Self {
        let identity = |s: &Value| {
            (
                s["metric"].clone(),
                s["revision"].clone(),
                s["params"].as_object().cloned().unwrap_or_default(),
            )
        };
        let all = self.payload["measurements"].as_array_mut().unwrap();
        all.retain(|other| identity(other) != identity(&series));
        all.push(series);
        self
    }

    pub(crate) fn key(&self) -> SecretKey {
        SecretKey::from_seed(self.seed())
    }

    fn seed(&self) -> [u8; 32] {
        let mut seed = [7; 32];
        seed[..4].copy_from_slice(&self.owner.to_be_bytes());
        seed
    }

    /// Its owner's number is added to its first sample, in nanoseconds, so that no two machines
    /// are taken for copies of each other. That is the largest sample, so no median changes.
    fn own_payload(&self) -> Value {
        let mut payload = self.payload.clone();
        let series = payload["measurements"].as_array_mut().into_iter().flatten();
        let mut samples = series.filter_map(|series| series.get_mut("samples_ns")?.as_array_mut());
        if let Some([first, _, _]) = samples.next().map(Vec::as_mut_slice)
            && let Some(nanos @ 1_000_000..1_000_000_000_000) = first.as_u64()
        {
            *first = (nanos + u64::from(self.owner)).into();
        }
        payload
    }

    pub(crate) fn signed(&self) -> String {
        self.signed_by(self.owner)
    }

    /// The very same report, under the key of `owner`.
    pub(crate) fn signed_by(&self, owner: u32) -> String {
        let payload = serde_json::to_vec_pretty(&self.own_payload()).unwrap();
        SignedReport::sign_payload(payload, &Self::of(owner).key())
            .unwrap()
            .to_json()
    }

    /// Signed without being read, as by a release that took what this one refuses.
    pub(crate) fn signed_unread(&self) -> String {
        let mut file: Value = serde_json::from_str(&Self::of(self.owner).signed()).unwrap();
        let payload = BASE64URL_NOPAD.encode(self.own_payload().to_string().as_bytes());
        let input = format!("{}.{payload}", file["protected"].as_str().unwrap());
        let signature = SigningKey::from_bytes(&self.seed()).sign(input.as_bytes());
        file["signature"] = BASE64URL_NOPAD.encode(&signature.to_bytes()).into();
        file["payload"] = payload.into();
        file.to_string()
    }

    /// With `text` in every string that a report's author is free to choose.
    pub(crate) fn scrawled_with(self, text: &str) -> Self {
        let failure = json!({"phase": text, "cuda_error": 2});
        let arm = json!({"samples_ns": [300_000_000, 301_000_000, 299_000_000]});
        let changes =
            json!([{"kind": "set", "name": text, "value": text}, {"kind": "unset", "name": text}]);
        self.card(&format!("{text} RTX 3090"))
            .set("gpu.pci_device_id", text)
            .set("gpu.compute_capability", text)
            .linux(text, text, text)
            .set("agent", text)
            .set("host.cpu", text)
            .set("host.kernel", text)
            .set("host.arch", text)
            .set("conditions.settings", json!({text: text}))
            .set("system", json!({
                "pci_gpus": [{"device_id": text, "driver": "nouveau"}],
                "nouveau_loaded": true,
                "kernel_module": {"version": text},
                "libcuda": {"kind": "compat", "version": text, "cuda_version": text},
            }))
            .set("experiments", json!([{"changes": changes, "metric": text, "baseline": arm, "changed": {"failure": failure}}]))
            .took("lu", json!({"n": text}), 94.0)
            .series(json!({"metric": text, "revision": 1, "outcome": "failed", "reason": text, "library_version": text, "failure": failure}))
    }
}

/// A report that the agent made on a real GPU.
pub(crate) fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/../report/recorded/{name}.json",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}
