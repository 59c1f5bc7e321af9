//! What `ftrace` says about mistakes and missing features, on a made-up tracefs.

use crate::support::{RPERF, Run, Scratch, run};

fn ftrace(tracers: &str, arguments: &str) -> Run {
    let scratch = Scratch::new();
    scratch.write("available_tracers", tracers);
    scratch.write("available_filter_functions", "vfs_read\nvfs_write\nxfs_read [xfs]\n");
    run(scratch.command(RPERF, &format!("ftrace {arguments}")).env("TRACEFS_PATH", scratch.path("")))
}

#[test]
fn functions_are_listed_by_filter() {
    assert_eq!(ftrace("", "-F").ok().lines().count(), 3);
    assert_eq!(ftrace("", "--funcs *_read").ok(), "vfs_read\nxfs_read [xfs]\n");
    assert_eq!(ftrace("", "trace -F vfs_*&!*read|x*").ok(), "vfs_write\nxfs_read [xfs]\n");
}

#[test]
fn a_missing_feature_names_its_kernel_setting_and_what_works() {
    for (tracers, arguments, cause) in [
        ("nop", "-T vfs_read true", "CONFIG_FUNCTION_TRACER.\n'rperf record -g'"),
        ("function nop", "-G vfs_read true", "CONFIG_FUNCTION_GRAPH_TRACER.\n'rperf ftrace -T vfs_read --func-opts"),
        ("function function_graph", "--graph-opts errors true", "CONFIG_FUNCTION_GRAPH_RETVAL"),
        ("function function_graph", "--graph-opts retaddr true", "CONFIG_FUNCTION_GRAPH_RETADDR"),
    ] {
        assert_eq!(ftrace(tracers, arguments).fails_with(cause), 255);
    }
}

#[test]
fn mistakes_are_named() {
    for (arguments, status, cause) in [
        ("--graph-opts retvl true", 129, "did you mean 'retval'?"),
        ("--graph-opts depth=x true", 129, "in 'depth=x'"),
        ("-m 10 true", 129, "give a unit"),
        ("-T vfs_read:traceoff true", 129, "is not a function"),
        ("profile -s time true", 129, "total, avg, max, count, name"),
        ("-t function -G vfs_read true", 234, "need the function_graph tracer"),
        ("--graph-opts errors,thresh=5 true", 234, "does not go with thresh"),
        ("latency true", 234, "-T"),
        ("latency -T f --min-latency 5 true", 234, "only with --bucket-range"),
        ("latency -T f --bucket-range 1 --max-latency 4000000000 true", 234, "more than 10000 buckets"),
    ] {
        assert_eq!(ftrace("", arguments).fails_with(cause), status, "{arguments}");
    }
}
