//! What `ftrace trace` prints.

use std::collections::BTreeSet;

use super::{NEW, OLD, RETVAL, all};

fn headings(text: &str) -> Vec<&str> {
    text.lines().take_while(|line| line.starts_with('#')).collect()
}

#[test]
fn the_graph_has_every_call_from_first_to_last() {
    for guest in all() {
        let text = guest.text("graph");
        assert_eq!(headings(&text), headings(&NEW.text("perf-graph")));
        assert_eq!([guest.count("graph", "|  ksys_read() {"), guest.count("graph", "|  }")], [5, 5]);
        assert_eq!(guest.count("graph", "|    vfs_read() {"), 5);
        // The kernel shows an interrupt that comes as the call begins inside the call, but before its first line.
        let first = text.lines().skip(4).find(|line| !line.contains("|    "));
        assert!(first.unwrap().ends_with("ksys_read() {"), "{text}");
        assert!(text.lines().last().unwrap().contains("|  }"), "{text}");
        assert!(!text.contains("__sysvec_"), "--graph-opts noirqs");
    }
}

#[test]
fn filters_choose_the_functions() {
    assert_eq!(RETVAL.count("function", ": ksys_read <-"), 3, "-T");
    assert_eq!(RETVAL.count("function", ": vfs_read <-"), 0, "-N");
    assert_eq!(RETVAL.count("tracer", "|  ksys_read("), 2, "-t");
    assert_eq!([RETVAL.count("nograph", "ksys_read("), RETVAL.count("nograph", "vfs_read")], [1, 0], "-g");
    assert_eq!([RETVAL.count("depth", "|  ksys_read("), RETVAL.count("depth", "vfs_read")], [2, 0]);
    assert_eq!([RETVAL.count("thresh", "_sys_clock_nanosleep */"), RETVAL.count("thresh", "() {")], [1, 0]);
}

#[test]
fn targets_choose_the_tasks() {
    let tasks = |step| -> BTreeSet<String> {
        let text = RETVAL.text(step);
        let calls = text.lines().filter(|line| line.contains("ksys_read"));
        calls.map(|line| line.split(" [").next().unwrap().rsplit('-').next().unwrap().trim().to_owned()).collect()
    };
    let looper = BTreeSet::from([RETVAL.text("looper").trim().to_owned()]);
    assert_eq!([tasks("pid"), tasks("tid")], [looper.clone(), looper.clone()], "-p and --tid");
    assert!(tasks("all").len() > 1 && tasks("all").is_superset(&looper), "-a");
    assert_eq!((RETVAL.count("inherit", "ksys_read"), tasks("inherit").len()), (6, 2), "--inherit");
    assert!(RETVAL.count("cpu", "[001]") >= 50 && RETVAL.count("cpu", "[000]") == 0, "-C");
    assert_eq!(RETVAL.count("delay", "ksys_read"), 2, "-D");
}

#[test]
fn options_add_columns() {
    for guest in [&OLD, &RETVAL] {
        assert!(
            guest.count("stacks", " => do_syscall_64") == 1 && guest.count("stacks", "irqs-off") == 1,
            "--func-opts"
        );
    }
    let text = NEW.text("layout");
    let first = text.lines().find(|line| line.contains("ksys_read")).unwrap();
    assert!(first.split('|').count() == 5 && first.contains("ksys_read(fd=0x3, "), "{first}");
    assert_eq!(NEW.count("layout", "} /* vfs_read */"), 1);
    assert!(RETVAL.step("verbose").stderr.contains("/set_ftrace_filter: ksys_read\n"), "-v");
    assert!(RETVAL.count("named", r"a\x1b[2J|-") > 0 && !RETVAL.text("named").contains('\x1b'));
}

#[test]
fn return_values_show_when_asked_for_in_either_way() {
    assert_eq!(RETVAL.count("retval", "} /* do_sys_openat2 = -2 */"), 1);
    assert_eq!(RETVAL.count("retval-hex", "} /* do_sys_openat2 = 0xfffffffffffffffe */"), 1);
    assert_eq!(RETVAL.count("enabled", "} /* do_sys_openat2 = -2 */"), 1);
    assert_eq!(RETVAL.text("still-enabled"), "1\n");
}

#[test]
fn errors_shows_only_the_failing_paths() {
    let text = RETVAL.text("errors");
    assert_eq!(RETVAL.count("errors", "} /* __x64_sys_openat = -ENOENT */"), 1, "{text}");
    assert!(text.contains("path_openat") && !text.contains("sys_read") && !text.contains("_raw_spin"), "{text}");
    let text = RETVAL.text("errors-btf");
    assert_eq!(RETVAL.count("errors-btf", "} /* do_sys_openat2 = -ENOENT */"), 1, "{text}");
    assert!(text.contains("proc_lookup_de") && !text.contains("_raw_spin") && !text.contains("putname"), "{text}");
}

#[test]
fn lost_events_are_counted_and_no_more_than_perfs() {
    let lossy = RETVAL.step("lossy");
    assert!(lossy.stderr.contains("events were lost") && lossy.stdout.contains("[LOST "), "-m");
    assert_eq!([NEW.count("flood", ": ksys_read <-"), NEW.count("flood", "[LOST ")], [2000, 0]);
    assert!(NEW.count("flood", "_sys_fsync <-") > 0 && NEW.count("perf-flood", ": ksys_read <-") <= 2000);
}
