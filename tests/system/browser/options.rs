//! What each option of `rperf top` does.

use std::os::unix::fs::chown;
use std::path::PathBuf;

use super::{Page, Process, workshop};
use crate::support::{NOBODY, Scratch, project};

/// Watches one workload with each set of options in turn.
fn watcher(scratch: &Scratch, mode: &str) -> impl Fn(&str) -> Process {
    let busy = Process::busy(scratch, mode);
    move |arguments| Process::top(scratch, &format!("-p {} {arguments}", busy.pid()))
}

fn all_rows(page: &Page, holds: impl Fn(&str) -> bool) -> bool {
    !page.rows().is_empty() && page.rows().into_iter().all(holds)
}

#[test]
fn everyday_lines_work() {
    let scratch = workshop();
    let busy = Process::busy(&scratch, "");
    let page = Process::top(&scratch, "-E 500").shows("busy [.] inner");
    assert!(page.has("Hz c") && page.has("(all, ") && !page.has("safe_halt"), "{page:?}");
    let line = "-C 0-0 -n --show-total-period -s comm,pid,dso,parent,symbol -e cpu-clock -c 500000 -E 500";
    scratch.shell(&format!("taskset -pc 0 {}", busy.pid())).ok();
    let page = Process::top(&scratch, line).shows(&format!("busy {}:busy busy [other] [.] inner", busy.pid()));
    assert!(page.has("[cpu-clock], (all, CPU: 0)") && page.number("inner", 2) == page.number("inner", 1) * 500_000.0);

    let has_pmu = !scratch.rperf("stat -e cache-misses true").stderr.contains("<not supported>");
    for event in ["cache-misses", "cycles"] {
        if has_pmu {
            Process::top(&scratch, &format!("-e {event}")).shows(&format!("Hz {event}]"));
        } else {
            let failed = scratch.rperf(&format!("top -e {event}"));
            assert!(failed.stderr.contains("cpu-clock") && failed.stdout.is_empty(), "{failed:?}");
            failed.fails_with("PMU");
        }
    }
}

#[test]
fn targets() {
    let scratch = workshop();
    let mut busy = Process::busy(&scratch, "late");
    let pid = busy.pid();
    let [mut all, mut own, mut thread] = [format!("--inherit -p {pid}"), format!("-i -p {pid}"), format!("-t {pid}")]
        .map(|target| Process::top(&scratch, &format!("-s comm {target}")));
    [&mut all, &mut own, &mut thread].into_iter().for_each(|top| _ = top.shows("% busy"));
    busy.press("x");
    all.shows("% late");
    for top in [&mut own, &mut thread] {
        assert!((0..4).all(|_| !top.page().has("% late")));
    }
    thread.shows(&format!("(target_tid: {pid})"));

    let mut stranger = Process::spawn(&mut scratch.plain_user(scratch.path("busy"), ""));
    stranger.line();
    let strangers = format!("{}:busy", stranger.pid());
    let page = Process::top(&scratch, "-u nobody -s pid").shows(&strangers);
    assert!(!page.has(&format!("{pid}:")) && page.has("(uid: 65534)"));
    Process::top(&scratch, "-a --num-thread-synthesize 3 -s pid -E 500")
        .until(|it| it.has(&strangers) && it.has(":late"));
}

/// Removed when dropped, after its processes.
struct Cgroup(PathBuf);

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}

#[test]
fn cgroups_and_namespaces() {
    let (scratch, name) = (workshop(), format!("rperf-top-{}", std::process::id()));
    let cgroup = Cgroup(rperf::sys::procfs::cgroup_root().unwrap().join(&name));
    std::fs::create_dir(&cgroup.0).unwrap();
    let (inside, _outside) = (Process::busy(&scratch, ""), Process::busy(&scratch, ""));
    std::fs::write(cgroup.0.join("cgroup.procs"), inside.pid().to_string()).unwrap();
    let pid = inside.pid();
    let page = Process::top(&scratch, &format!("-e cpu-clock -G {name} -s pid")).shows(&format!("{pid}:busy"));
    assert!(page.number(&format!("{pid}:busy"), 0) > 90.0, "{page:?}");
    Process::top(&scratch, &format!("--all-cgroups -s cgroup -p {pid}")).shows(&format!("/{name}"));
    Process::top(&scratch, &format!("--namespaces -s cgroup_id -p {pid}"))
        .until(|it| all_rows(it, |row| !row.ends_with("/0x0")));
}

#[test]
fn rows_and_columns() {
    let scratch = workshop();
    let top = watcher(&scratch, "both");
    top("-K").until(|page| page.has("inner") && all_rows(page, |row| row.contains("[.]")));
    top("-U").until(|page| page.rows().len() > 2 && all_rows(page, |row| row.contains("[k]")));
    assert_eq!(top("-E 2").until(|page| page.rows().len() > 1).rows().len(), 2);
    assert!(
        all_rows(&top("-n -f 50").shows("inner"), |row| row.split(' ').nth(1).unwrap().parse::<u32>().unwrap() > 50)
    );
    assert!(top("--percent-limit 15").shows("inner").rows().len() < 5);
    top("--symbols inner").until(|page| page.rows().len() == 1 && page.number("busy", 0) < 95.0);
    top("--symbols inner --percentage relative").shows("100.00% busy\n");
    top("--dsos [kernel]").until(|page| all_rows(page, |row| row.contains("[k]")));
    top("--comms other").until(|page| !page.has("PerfTop: 0 ") && page.rows().is_empty());
    top("--fields sym,dso --no-demangle").shows("[.] _ZN4work5minorEv busy\n");
    top("-w 0,2,7").shows("% bu [.] inn\n");
    top("-H -s comm,sym").shows("100.00% busy\n");
    top("--overwrite").shows("[.] inner");
}

#[test]
fn call_stacks() {
    let scratch = workshop();
    let top = watcher(&scratch, "");
    // The program has no frame pointers.
    let page = top("-g").until(|page| page.number("[.] _start", 0) > 90.0 && page.number("[.] outer", 0) > 90.0);
    assert!(page.number("[.] outer", 1) < 5.0 && page.has("main\n") && !page.has("stir"), "{page:?}");
    top("-g --inline").shows("stir (inlined)");
    top("--call-graph dwarf,16384,folded,5,caller --no-children").shows("main;outer;inner\n");
    top("--call-graph folded,callee --no-children --max-stack 2").shows("% inner;outer\n");
    assert!(
        top("--call-graph fp,none --children").until(|it| it.number("[.] inner", 0) > 50.0).number("[.] outer", 0)
            < 50.0
    );
    top("--call-graph auto,none --no-children --ignore-callees outer").until(|it| it.number("[.] outer", 0) > 90.0);
    top("--parent ^out").shows("[.] inner outer\n");
}

#[test]
fn events_and_tracepoints() {
    let scratch = workshop();
    let top = watcher(&scratch, "both");
    let (enter, exit) = ("syscalls:sys_enter_getpgid", "syscalls:sys_exit_getpgid");
    top(&format!("-e {enter}")).until(|page| page.has("% pid: 0x00000000\n") && page.has("% pid: 0x00000001\n"));
    top(&format!("-e {enter} --filter pid==1 --raw-trace"))
        .until(|it| it.has("100.00% __syscall_nr=") && it.has("pid=0x00000001"));
    let mut both = top(&format!("-e cpu-clock -F 500 -e {exit}"));
    both.until(|page| page.has("[500Hz cpu-clock]") && page.has("inner"));
    both.shows(exit);

    // The clock's hottest function makes no system calls.
    let group = format!("--group -e cpu-clock,{enter} -s sym");
    top(&group).until(|page| page.has("group {") && page.rows().iter().any(|row| row.ends_with("% 0.00% [.] inner")));
    top(&format!("{group} --group-sort-idx 1"))
        .until(|it| it.rows().first().is_some_and(|row| row.contains("% 100.00% ")));

    // Events are enabled in turn, so the one that switches off must come first.
    let switched = format!("-e syscalls:sys_enter_read,{exit},{enter} --switch-on {enter} --switch-off {exit}");
    let mut hidden = top(&switched);
    top(&format!("{switched} --show-on-off-events")).shows("% pid: 0x");
    // Nothing is read between the two.
    assert!((0..15).all(|_| hidden.page().rows().is_empty()));
}

#[test]
fn annotation_as_text() {
    let scratch = workshop();
    let top = watcher(&scratch, "");
    let page = top("--sym-annotate inner --source").shows("sink = sink * 31 + round;");
    assert!(page.has("inner() ") && !page.has("minor"), "{page:?}");
    assert!(!top("--sym-annotate inner --no-source").shows("inner() ").has("sink = "));
    if cfg!(target_arch = "x86_64") {
        top("--sym-annotate inner -M intel --asm-raw").until(|page| page.has("QWORD PTR") && page.has(" 48 "));
    }
    let source = std::fs::read_to_string(project("tests/programs/browser/busy.c")).unwrap();
    scratch.write("moved/busy.c", source.replace("sink * 31", "moved * 31"));
    top("--sym-annotate inner --prefix moved --prefix-strip 99").shows("moved * 31");
}

#[test]
fn where_names_come_from() {
    let scratch = workshop();
    let top = watcher(&scratch, "both");
    let rename = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [address, kind, name] if !name.ends_with("text") => format!("{address} {kind} _ZN4copy{}{name}E\n", name.len()),
        _ => format!("{line}\n"),
    };
    scratch
        .write("renamed", std::fs::read_to_string("/proc/kallsyms").unwrap().lines().map(rename).collect::<String>());
    top("-U --kallsyms renamed").shows("[k] _ZN4copy");
    top("-U --kallsyms renamed --demangle-kernel").shows("[k] copy::");
    std::fs::copy(scratch.path("busy"), scratch.path("vmlinux")).unwrap();
    // It is not the running kernel's image, which is found out only if it is read.
    for (options, is_read) in [("-U -k vmlinux", true), ("-U -k vmlinux --ignore-vmlinux", false)] {
        let mut top = top(options);
        top.shows("[kernel.kallsyms]");
        assert_eq!(top.press("q").ends().contains("vmlinux"), is_read);
    }
    top("--proc-map-timeout 0 -K").until(|page| page.number("[unknown]", 0) > 0.0);

    let mut dumping = top("-D -K");
    dumping.shows("inner");
    let dump = dumping.press("q").ends();
    assert!(dump.contains("dso: busy (") && dump.contains(" l late\n"), "{dump}");

    let mut jit = Process::spawn(&mut scratch.command(scratch.path("busy"), "jit"));
    let map = tempfile::TempPath::try_from_path(format!("/tmp/perf-{}.map", jit.pid())).unwrap();
    std::fs::write(&map, jit.line()).unwrap();
    chown(&map, Some(NOBODY), None).unwrap();
    assert!(!Process::top(&scratch, &format!("-p {}", jit.pid())).shows("[JIT]").has("generated_loop"));
    Process::top(&scratch, &format!("--force -p {}", jit.pid())).shows("generated_loop");
}

#[test]
fn how_it_samples() {
    let scratch = workshop();
    let top = watcher(&scratch, "");
    let mut verbose = top("-v -m 16 -r 5");
    verbose.shows(&format!("{} 0x", scratch.path("busy").display()));
    let classes = scratch.shell(&format!("cut -d' ' -f40,41 /proc/{}/task/*/stat", verbose.pid())).ok();
    assert!(classes.contains("5 1\n"), "{classes}");
    let attributes = verbose.press("q").ends();
    assert!(attributes.contains("mmap size 65536B") && attributes.contains("bpf_event"), "{attributes}");
    assert!(!top("-v --no-bpf-event").press("q").ends().contains("bpf_event"));
    // No software event has a branch stack.
    for option in ["-b", "-j any_call"] {
        scratch.rperf(&format!("top -e cpu-clock {option}")).fails_with("branch");
    }
}

#[test]
fn mistakes_are_named() {
    let scratch = Scratch::new();
    for (arguments, cause) in [
        ("-G graph,0.5,caller", "use 'rperf top --call-graph graph,0.5,caller'"),
        ("sleep 1", "top runs no command"),
        ("-d 0", "a delay is"),
        ("-K -U", "leave nothing"),
        ("--call-graph dwraf", "'dwraf'"),
        ("-s smybol", "did you mean 'symbol'"),
        ("-p 99999999", "no process"),
    ] {
        scratch.rperf(&format!("top {arguments}")).fails_with(cause);
    }
}
