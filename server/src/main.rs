use clap::Parser;
use firstcall_server::Cli;
use tokio::signal::unix::{SignalKind, signal};

/// jemalloc reuses freed memory before it asks for more, and gives the rest back.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// jemalloc reads its settings from this name. With one arena, what a thread frees serves all the
/// others. A thread keeps only small pieces for itself. Huge pages would keep freed memory in use,
/// and a random offset for each large allocation would add a page to it.
#[cfg(target_os = "linux")]
#[unsafe(export_name = "_rjem_malloc_conf")]
static ALLOCATOR_SETTINGS: &[u8; 77] =
    b"narenas:1,tcache_max:2048,dirty_decay_ms:300,thp:never,cache_oblivious:false\0";

#[tokio::main]
async fn main() {
    let outcome = run(Cli::parse()).await;
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    // Returning would shut the runtime down under any task that is still in a long computation,
    // and that task would panic at its next timer.
    std::process::exit(outcome.is_err().into())
}

async fn run(cli: Cli) -> anyhow::Result<()> {
    // Installed before anything starts, so that no signal can skip the clean-up.
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let shutdown = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    firstcall_server::run(cli, shutdown).await
}
