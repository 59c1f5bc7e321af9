//! `-o` never costs an earlier file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{example, named};

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_earlier_file() {
    let scratch = example();
    scratch.write("graph.svg", "earlier");
    let limited = "ulimit -f 1; $RPERF flamegraph --kallsyms kallsyms -o graph.svg";
    scratch.shell(&format!("trap '' XFSZ; {limited}")).fails_with("cannot write to graph.svg: File too large");
    assert_eq!(scratch.shell(&format!("ulimit -c 0; {limited}")).status, 128 + libc::SIGXFSZ);
    assert_eq!(scratch.read("graph.svg"), "earlier");
    assert_eq!(scratch.shell("ls -A | grep -c rperf-").stdout, "0\n");
    scratch.shell("$RPERF export --format pprof >/dev/full").fails_with("No space left");
    scratch.rperf("export --format firefox -o /dev/full").fails_with("No space left");
}

#[test]
fn a_recording_is_never_overwritten() {
    let scratch = example();
    scratch.rperf("flamegraph -o perf.data").fails_with("it is a recording");
    scratch.rperf("export --format folded -o ./perf.data").fails_with("it is a recording");
    assert!(named(&scratch, "export --format folded").ok().starts_with("app;main "));
}

#[test]
fn a_link_and_the_files_mode_are_kept() {
    let scratch = example();
    let target = scratch.write("stacks.txt", "earlier");
    fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("stacks.txt", scratch.path("link")).unwrap();
    named(&scratch, "export --format folded -o link").ok();
    assert!(scratch.path("link").is_symlink() && scratch.read("stacks.txt").starts_with("app;main "));
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
