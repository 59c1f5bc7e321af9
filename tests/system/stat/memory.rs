//! `rperf mem`.

use super::made_up::MadeUp;
use crate::support::{REFERENCE_PERF, RPERF, Scratch, assert_same_text, run, shared_recordings};

fn with_loads() -> Scratch {
    let scratch = Scratch::new();
    std::fs::copy(shared_recordings().join("mem-weightstruct-skylake-5.17.data"), scratch.path("perf.data")).unwrap();
    scratch
}

#[test]
fn amds_event_is_the_one_that_perf_picks() {
    let machine = MadeUp::new("amd");
    let event = |program: &str, arguments: &str| {
        let stderr = run(&mut machine.command(program, &format!("mem record -v {arguments} -o out true"))).stderr;
        stderr.split_whitespace().skip_while(|word| *word != "-e").nth(1).map(str::to_owned)
    };
    for (arguments, expected) in [("", "ibs_op/ldlat=0/"), ("--ldlat 256", "ibs_op/ldlat=256/")] {
        assert_eq!(event(RPERF, arguments).as_deref(), Some(expected));
        // perf asks the real CPU for its vendor, so it has an answer only on an AMD host.
        assert!(event(&REFERENCE_PERF, arguments).is_none_or(|theirs| theirs == expected));
    }
}

#[test]
fn page_faults_fill_the_same_fields() {
    let scratch = Scratch::new();
    scratch.rperf("mem -D --phys-data --data record --all-user -e page-faults -o perf.data ls -t -p").ok();
    let attributes = scratch.perf("evlist -v -i perf.data").ok();
    for part in ["ADDR", "DATA_SRC", "PHYS_ADDR", "DATA_PAGE_SIZE", "WEIGHT", "exclude_kernel: 1", "mmap_data: 1"] {
        assert!(attributes.contains(part), "{part}: {attributes}");
    }
    let samples = scratch.perf("script -i perf.data -F addr").ok().lines().count();
    assert_eq!(scratch.rperf("mem report -D -i perf.data").ok().lines().count(), samples + 1);
    scratch.rperf("mem record -K -C 0 -e page-faults --cgroup / -o perf.data true").ok();
    assert!(scratch.perf("evlist -v -i perf.data").ok().contains("exclude_user: 1"));
}

#[test]
fn dumps_match_perf() {
    let scratch = with_loads();
    // The recording's kernel is not here, and perf guesses names for it from the running one.
    let nameless =
        |dump: String| dump.lines().map(|line| format!("{}\n", line.split(':').next().unwrap())).collect::<String>();
    for arguments in ["-x,", "--field-separator ; -p --data-page-size", "-x, --force"] {
        let line = format!("mem report --dump-raw-samples --input perf.data {arguments}");
        assert_same_text(&line, &nameless(scratch.perf(&line).ok()), &nameless(scratch.rperf(&line).ok()));
    }
    assert_eq!(scratch.rperf("mem report -D -i perf.data --cpu 0-20").ok().lines().count(), 5);
    let spaced = scratch.rperf("mem report -D -i perf.data").ok();
    assert_eq!(spaced.lines().nth(1).unwrap().split(' ').nth(3), Some("0x55ffba5cda08"));
    assert!(
        spaced.contains(":???") && !scratch.rperf("mem report -D --hide-unresolved -i perf.data").ok().contains(":???")
    );
}

#[test]
fn reports_have_perfs_columns() {
    let scratch = with_loads();
    let heading = |text: String| text.lines().find(|line| line.starts_with("# Sort order")).unwrap().to_owned();
    for arguments in ["", "--phys-data --data-page-size", "--sort mem,snoop"] {
        let line = format!("mem report -i perf.data --stdio {arguments}");
        assert_eq!(heading(scratch.rperf(&line).ok()), heading(scratch.perf(&line).ok()), "{line}");
    }
    let stores = "mem report -i perf.data --stdio --type store";
    assert!(heading(scratch.rperf(stores).ok()).starts_with(&heading(scratch.old_perf(stores).ok())));
}
