//! Sharing the kernel's tracing state, and leaving it as it was.

use super::{NEW, OLD, RETVAL, all};
use crate::support::assert_same_text;

#[test]
fn every_setting_is_restored_however_rperf_ends() {
    for guest in all() {
        let before = guest.text("before");
        assert!(before.contains("set_graph_function:vfs_write"));
        assert!(guest.text("first-size").contains("14"), "the top level's buffer keeps its 1.4 MB");
        assert!(guest.0.read("killed.out").contains("ksys_read"));
        assert_same_text("after kill -9", &before, &guest.text("after-kill"));
        assert_same_text("at the end", &before, &guest.text("after"));
    }
    assert_eq!(RETVAL.text("orphan-on"), "0\n", "killed together with its watcher");
    assert!(RETVAL.count("interrupted", "} /* ksys_read */") > 0);
    assert_eq!(RETVAL.text("closed").lines().count(), 20);
    assert_eq!(RETVAL.step("no-command").fails_with("cannot run './missing'"), 255);
    assert!(OLD.count("sized", "ksys_read() {") > 0);
    assert_eq!(OLD.text("size-before"), OLD.text("size-after"));
}

#[test]
fn state_that_others_use_is_refused() {
    NEW.step("second").fails_with("set_graph_function applies to the whole kernel and is in use");
    RETVAL.step("second").fails_with("is running the function_graph tracer");
    OLD.step("second").fails_with("only in the top-level tracer, which is in use");
    OLD.step("busy").fails_with("it is running the function tracer");
    OLD.step("unread").fails_with("it holds unread events");
}

#[test]
fn tracefs_is_found_or_mounted() {
    assert_eq!(NEW.text("elsewhere"), "vfs_read\n");
    assert_eq!(NEW.text("unmounted"), "vfs_read\n");
}

#[test]
fn obstacles_name_their_remedy() {
    NEW.step("plain-user").fails_with("Run as root");
    NEW.step("namespace").fails_with("--pid=host");
    RETVAL.step("switched-off").fails_with("kernel.ftrace_enabled=1");
    for guest in all() {
        guest.step("unknown").fails_with("no traceable function matches 'ksys_raed'; did you mean 'ksys_read'");
    }
}
