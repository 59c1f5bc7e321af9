//! `ftrace` on three kernels. Each boots once and runs `tests/programs/trace/ftrace.sh`, which saves every output.

#[path = "../../offline/trace/fixture.rs"]
mod fixture;
mod formats;
mod state;
mod summaries;
mod tracing;

use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Run, Scratch, project, run};

struct Guest(Scratch);

impl Guest {
    fn boot(kind: &str, scratch: Scratch) -> Self {
        scratch.compile("cc -O1 -static", "trace/reader.c");
        std::fs::copy(project("tests/programs/trace/ftrace.sh"), scratch.path("ftrace.sh")).unwrap();
        scratch.install_rperf();
        // The emulator takes seconds to patch the kernel for each graph, and minutes in all on a busy machine.
        let mut guest = Command::new(project("scripts/guest"));
        run(guest
            .args([kind, &format!("bash ftrace.sh {kind}")])
            .current_dir(scratch.path(""))
            .env("GUEST_TIMEOUT", "1200"))
        .ok();
        Self(scratch)
    }

    /// How the script's step of this name ended.
    fn step(&self, name: &str) -> Run {
        let [stdout, stderr, status] = ["out", "err", "status"].map(|part| self.0.read(&format!("{name}.{part}")));
        Run { line: name.into(), status: status.trim().parse().unwrap(), bytes: Vec::new(), stdout, stderr }
    }

    #[track_caller]
    fn text(&self, name: &str) -> String {
        self.step(name).ok()
    }

    /// A step's lines that hold some text.
    #[track_caller]
    fn count(&self, name: &str, wanted: &str) -> usize {
        self.text(name).lines().filter(|line| line.contains(wanted)).count()
    }
}

static NEW: LazyLock<Guest> = LazyLock::new(|| Guest::boot("new", Scratch::new()));
static OLD: LazyLock<Guest> = LazyLock::new(|| Guest::boot("old", Scratch::new()));
/// This kernel has no BTF, so it borrows the types of the new one.
static RETVAL: LazyLock<Guest> = LazyLock::new(|| {
    let scratch = Scratch::new();
    scratch.write("sys/kernel/btf/vmlinux", std::fs::read(NEW.0.path("btf")).unwrap());
    Guest::boot("retval", scratch)
});

fn all() -> [&'static Guest; 3] {
    [&NEW, &OLD, &RETVAL]
}
