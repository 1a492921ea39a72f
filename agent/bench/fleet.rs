//! The benchmark of `firstcall compare FOLDER`, on generated reports. It needs no GPU.
//!
//! With the path of an agent, it times that on 1,000 reports, beside merely reading them. Without
//! one, it counts false alarms and detections on simulated racks.

#[path = "../tests/agent/rack.rs"]
mod rack;

use std::fs;
use std::process::Command;
use std::time::Instant;

use firstcall::compare::fleet::{self, Node, NodeVerdict};
use firstcall_report::{Report, SecretKey, SignedReport, stats};

fn main() {
    match std::env::args().nth(1) {
        Some(agent) => time(&agent),
        None => simulate(),
    }
}

fn time(agent: &str) {
    const ROUNDS: usize = 9;
    let folder = tempfile::tempdir().unwrap();
    let mut reports = rack::generate(1000, 0.03, 1);
    rack::slow_down(&mut reports[500], "first_call", 2.0);
    for (number, report) in reports.iter().enumerate() {
        let signed = SignedReport::sign(report, &SecretKey::from_seed([7; 32])).unwrap();
        let file = folder.path().join(format!("node{number:03}.json"));
        fs::write(file, signed.to_json()).unwrap();
    }
    let (mut reading, mut comparing) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for file in fs::read_dir(&folder).unwrap() {
            fs::read(file.unwrap().path()).unwrap();
        }
        reading.push(start.elapsed().as_secs_f64());
        let start = Instant::now();
        let mut command = Command::new(agent);
        let ran = command.arg("compare").arg(folder.path()).output().unwrap();
        comparing.push(start.elapsed().as_secs_f64());
        assert!(String::from_utf8_lossy(&ran.stdout).contains("among 1,000 nodes: node500."));
    }
    for (what, seconds) in [("reading", reading), ("compare", comparing)] {
        let seconds = stats::sorted(seconds);
        let (median, longest) = (seconds[ROUNDS / 2], seconds[ROUNDS - 1]);
        println!("{what}: median {median:.3} s, longest {longest:.3} s of {ROUNDS}");
    }
}

fn simulate() {
    const POOL: usize = 3000;
    let mut random = fastrand::Rng::with_seed(1);
    println!(" own shared nodes racks  false alarms  cannot tell  1.5x found  2x found");
    // The last has a spread of 12% too.
    for (own, shared) in [(0.03, 0.0), (0.07, 0.0), (0.12, 0.0), (0.03, 0.116)] {
        let reports = rack::generate_with(POOL, own, shared, 1);
        let node = |report: &Report| Node::new("healthy".into(), report);
        let pool: Vec<Node> = reports.iter().map(node).collect();
        let mut order = Vec::from_iter(0..POOL);
        for (size, racks) in [(3, 1000), (4, 1000), (8, 1000), (64, 200), (1000, 10)] {
            let (mut alarms, mut doubts, mut detections) = (0, 0, [0; 2]);
            for _ in 0..racks {
                random.shuffle(&mut order);
                let mut nodes = Vec::from_iter(order[..size].iter().map(|&at| pool[at].clone()));
                let healthy = fleet::compare(&nodes);
                alarms += usize::from(healthy.rows().any(|row| row.outlier));
                doubts += usize::from(
                    healthy
                        .rows()
                        .any(|row| row.verdict == NodeVerdict::Unknown),
                );
                for (found, factor) in detections.iter_mut().zip([1.5, 2.0]) {
                    let mut slow = reports[order[0]].clone();
                    rack::slow_down(&mut slow, "first_call", factor);
                    nodes[0] = Node::new("slow".into(), &slow);
                    let fleet = fleet::compare(&nodes);
                    *found += usize::from(fleet.rows().any(|r| r.outlier && r.name == "slow"));
                }
            }
            let [half, double] = detections;
            println!(
                "{own:>4} {shared:>6} {size:>5} {racks:>5} {alarms:>13} {doubts:>12} {half:>11} {double:>9}"
            );
        }
    }
}
