use super::{assert_share, share_of};
use crate::support::{NOBODY, Scratch, project, run};

/// Removes the map that a runtime wrote, given its output, which starts with its pid.
fn take_map(output: &str) -> String {
    let path = format!("/tmp/perf-{}.map", output.split(' ').next().unwrap());
    let text = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    text
}

fn with_script() -> Scratch {
    let scratch = Scratch::new();
    std::fs::copy(project("tests/programs/symbols/hot.js"), scratch.path("hot.js")).unwrap();
    scratch
}

#[test]
fn node_with_a_map_that_is_then_removed() {
    let scratch = with_script();
    take_map(&scratch.rperf("record -g -o perf.data node --perf-basic-prof hot.js").ok());
    assert_share(&scratch, "hotScript", 30.0);
}

#[test]
fn node_in_a_container_with_its_own_tmp_and_pids() {
    let scratch = with_script();
    scratch.write("container.sh", "mount -t tmpfs none /tmp && exec node --perf-basic-prof hot.js");
    scratch.rperf("record -o perf.data unshare --mount --pid --fork sh container.sh").ok();
    assert_share(&scratch, "hotScript", 30.0);
}

#[test]
fn node_with_a_jitdump() {
    let scratch = with_script();
    for (recorder, clock) in [(&**crate::support::REFERENCE_PERF, "-k mono"), (crate::support::RPERF, "")] {
        run(&mut scratch.command(recorder, &format!("record {clock} -o perf.data node --perf-prof hot.js"))).ok();
        assert_share(&scratch, "hotScript", 30.0);
    }
    let listing = scratch.rperf("annotate --stdio2 -i perf.data --percent-limit 15").ok();
    assert!(listing.contains("hotScript") && listing.contains("↑ j"), "{listing}");
    scratch.shell("rm jit-*.dump").ok();
    assert_share(&scratch, "hotScript", 30.0);
}

#[test]
fn node_without_names_is_told_its_flag() {
    let scratch = with_script();
    let recorded = scratch.rperf("record -o perf.data node hot.js");
    assert!(recorded.stderr.contains("node --perf-basic-prof"), "{}", recorded.stderr);
    assert!(share_of(&scratch, "JIT").1.contains("node --perf-basic-prof"));
}

#[test]
fn another_users_map_needs_force() {
    let scratch = with_script();
    let output = scratch.perf("record -q -N -o perf.data node --perf-basic-prof hot.js").ok();
    let map = scratch.write(&format!("flat/perf-{}.map", output.split(' ').next().unwrap()), take_map(&output));
    std::os::unix::fs::chown(map, Some(NOBODY), None).unwrap();
    let refused = scratch.rperf("script -i perf.data --symfs flat,flat");
    assert!(
        refused.stderr.contains("another user owns") && !refused.stdout.contains("hotScript"),
        "{}",
        refused.stderr
    );
    assert!(scratch.rperf("script -i perf.data --symfs flat,flat -f").ok().contains("hotScript"));
}

#[test]
fn java_with_a_map_written_at_exit() {
    let scratch = Scratch::new();
    run(scratch.command("javac", "-d .").arg(project("tests/programs/symbols/Hot.java"))).ok();
    let java = "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:-UsePerfData Hot";
    take_map(&scratch.rperf(&format!("record -o perf.data {java}")).ok());
    assert_share(&scratch, "Hot.", 30.0);
}
