use super::{assert_share, share_of};
use crate::support::{Scratch, run};

#[test]
fn names_outlast_a_rebuild_and_a_deletion() {
    let scratch = Scratch::new();
    scratch.compile("cc -O2 -g", "symbols/names.c");
    scratch.rperf("record -g -o perf.data ./names").ok();
    assert!(scratch.rperf("script -i perf.data").ok().contains("innermost"));
    scratch.compile("cc -O2 -g -DSPIN=other", "symbols/names.c");
    for (cause, next) in [("changed since the recording", "rm names"), ("gone", "true")] {
        assert_share(&scratch, "spin", 50.0);
        let script = scratch.rperf("script -i perf.data");
        assert!(script.stderr.contains(cause) && script.stderr.contains("saved function names"), "{}", script.stderr);
        assert!(script.stdout.contains(" spin+") && !script.stdout.contains("innermost"));
        scratch.rperf("annotate --stdio -i perf.data spin").fails_with(cause.split(' ').next().unwrap());
        scratch.shell(next).ok();
    }
}

#[test]
fn a_user_who_cannot_read_kallsyms_sees_kernel_names() {
    let scratch = Scratch::new();
    scratch.rperf("record -e cpu-clock -o perf.data dd if=/dev/zero of=/dev/null bs=1 count=300000").ok();
    let as_root = scratch.rperf("script -i perf.data -F ip,sym").ok();
    scratch.shell("chmod a+r perf.data").ok();
    let as_user = run(&mut scratch.plain_user(scratch.install_rperf(), "script -i perf.data -F ip,sym")).ok();
    assert!(as_root.contains("do_syscall_64"));
    assert_eq!(as_user, as_root);
}

/// The container has its own mounts and pids, and at the program's path the host has another program.
#[test]
fn names_outlast_a_container() {
    let scratch = Scratch::new();
    std::fs::rename(scratch.compile("cc -O2 -static", "symbols/names.c"), scratch.path("inside")).unwrap();
    scratch.compile("cc -O2 -static -DSPIN=decoy", "symbols/names.c");
    scratch.write(
        "container.sh",
        "set -e; mkdir root; mount -t tmpfs none root; mkdir -p root$PWD; mv inside root$PWD/names; exec chroot root $PWD/names",
    );
    scratch.rperf("record -o perf.data unshare --mount --pid --fork sh container.sh").ok();
    assert_share(&scratch, "spin", 40.0);
    assert_eq!(share_of(&scratch, "decoy").0, 0.0);
}

#[test]
fn a_running_program_that_was_deleted_has_names() {
    let scratch = Scratch::new();
    scratch.write("loop.c", "#include <stdio.h>\nint main() { puts(\"\"); fflush(stdout); for (;;); }");
    let script = "cc loop.c -o loop; mkfifo ready; ./loop >ready & trap 'kill $!' EXIT; read -r <ready; rm loop
                  $RPERF record -o perf.data -p $! sleep 0.3";
    scratch.shell(script).ok();
    assert_share(&scratch, "main", 50.0);
}

#[test]
fn a_program_with_no_build_id_never_takes_its_successors_names() {
    let scratch = Scratch::new();
    for name in ["first", "second"] {
        let spin = "clock_t end = clock() + 15000; while (clock() < end) for (volatile int i = 0; i < 99999; i++);";
        scratch.write("brief.c", format!("#include <time.h>\nvoid {name}() {{ {spin} }} int main() {{ {name}(); }}"));
        scratch.shell(&format!("cc -Wl,--build-id=none brief.c -o {name}")).ok();
    }
    for (afterwards, true_runs) in
        [("cp second prog", 0), ("rm prog; cp second prog", 0), ("cp second prog; ./prog", 1)]
    {
        scratch.write("run.sh", format!("rm -f prog; cp first prog; ./prog; {afterwards}"));
        scratch.rperf("record -o perf.data sh run.sh").ok();
        let runs =
            scratch.shell("$RPERF script -F pid,ip,sym --comms prog | awk '$3 == \"second\" { print $1 }' | uniq").ok();
        assert!(runs.lines().count() == true_runs, "{afterwards}: {runs}");
    }
    // One that is run as soon as it is written keeps its own, however the records are timed.
    scratch.write("run.sh", "sleep 1.5; rm prog; cp first prog; ./prog");
    for (prefix, options) in [("", ""), ("", "-a"), ("unshare --time --monotonic 1000 --fork", "-k mono")] {
        scratch.shell(&format!("{prefix} $RPERF record {options} -o perf.data sh run.sh")).ok();
        assert!(share_of(&scratch, "first").0 > 0.0, "{options}");
    }
}
