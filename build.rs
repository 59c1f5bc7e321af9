//! Links the code that a short command runs side by side, as `startup.ld` lists it. The kernel maps a program 64 KB at a
//! time, so scattered code costs page faults.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=startup.ld");
    let argument = format!("-T{}/startup.ld", variable("CARGO_MANIFEST_DIR"));
    if variable("PROFILE") == "release" && linker_takes(&argument) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}

/// gold and mold do not, and then rperf only starts a little later. This file serves as the trial program.
fn linker_takes(argument: &str) -> bool {
    let mut trial = Command::new(variable("RUSTC"));
    trial.args(["build.rs", "--edition=2024", "--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")]);
    trial.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    trial.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    trial.arg(format!("-Clink-arg={argument}")).output().is_ok_and(|output| output.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
