use super::with_spin;
use crate::support::{Scratch, assert_same_text, shared_recordings};

#[test]
fn tables_are_perfs() {
    let scratch = Scratch::new();
    scratch.compile("cc -O1 -static", "workloads/spin.c");
    scratch.compile("cc -O1 -static", "views/renamed.c");
    for (name, work) in [("a", "./spin 100"), ("b", "./spin 30; ./renamed"), ("c", "./renamed; ./spin 60")] {
        scratch.write("work", work);
        scratch.perf(&format!("record -e cpu-clock:u -g -o {name} sh work")).ok();
    }
    for options in [
        "a b",
        "-c delta b a",
        "-c ratio -F a c",
        "-c wdiff:2,3 -p -F b c",
        "-o 2 a b c",
        "-o 0 -q c b a",
        "-t , -p a b",
        "--percentage relative b c",
    ] {
        // Only the programs' own functions are sure to have names.
        let line = format!("diff -S leaf,heavy,light,placeholder -s comm,symbol {options}");
        assert_same_text(&line, &scratch.perf(&line).ok(), &scratch.rperf(&line).ok());
    }
    for name in ["hw6-single-3.4", "hw6-i686-3.4"] {
        std::fs::copy(shared_recordings().join(format!("{name}.data")), scratch.path(name)).unwrap();
    }
    let line = "diff -s comm hw6-single-3.4 hw6-i686-3.4";
    assert_same_text(line, &scratch.perf(line).ok(), &scratch.rperf(line).ok());
}

#[test]
fn functions_match_across_a_rebuild_and_a_new_name() {
    let scratch = with_spin();
    scratch.rperf("record -e cpu-clock:u -g -o perf.data ./spin 300").ok();
    let source = std::fs::read_to_string(crate::support::project("tests/programs/workloads/spin.c")).unwrap();
    scratch.write("slower.c", source.replace("leaf(100000)", "leaf(900000)"));
    scratch.shell("cc -O1 -g slower.c -o spin && $RPERF record -e cpu-clock:u -g -o perf.data ./spin 300").ok();
    let failure = scratch.rperf("diff --children --fail-above 20");
    assert!(failure.status == 1 && failure.stderr.contains("spin [.] light grew from"), "{failure:?}");
    assert!(!failure.stderr.contains("heavy") && failure.stdout.matches("[.] light").count() == 1);

    scratch.shell("cp spin renamed && $RPERF record -e cpu-clock:u -o other ./renamed 100").ok();
    assert_eq!(scratch.rperf("diff -s symbol perf.data other").ok().matches("[.] leaf").count(), 1);
    scratch.rperf("diff --children perf.data other").fails_with("--children needs call chains, which other lacks");

    scratch.shell("strip renamed && $RPERF record -e cpu-clock:u -o other ./renamed 100").ok();
    let stripped = scratch.rperf("diff -q -d renamed other other").ok();
    assert!(stripped.lines().next().unwrap().ends_with("+0.00%  [.] [unknown]"), "{stripped}");
}
