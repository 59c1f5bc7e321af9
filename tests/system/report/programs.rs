//! Recordings of real programs.

use rperf::perfdata::{CpuMode, Sample};

use super::assert_same_reports;
use crate::support::builder::Builder;
use crate::support::{REFERENCE_PERF, RPERF, Scratch, run};

const CC: &str = "cc -O0 -g -no-pie -fno-omit-frame-pointer -pthread";

/// perf looks up inlined functions one byte too late, at return addresses, so they are left out.
const CALL_TREES: &[&str] = &[
    "--no-inline",
    "--no-inline --no-children",
    "--no-inline -g none",
    "--no-inline -g fractal",
    "--no-inline -g fractal,20,callee --no-children",
    "--no-inline -g flat --no-children",
    "--no-inline -g folded,count",
    "--no-inline -g graph,2,period,callee",
    "--no-inline -G --no-children -s sym",
    "--no-inline -s dso --percent-limit 3",
];

fn recorded(source: &str, record: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.compile(CC, source);
    scratch.perf(&format!("record -q -o perf.data {record}")).ok();
    scratch
}

#[test]
fn columns_and_filters() {
    let scratch = recorded("report/calls.c", "--sample-cpu --code-page-size --all-cgroups --namespaces ./calls");
    let script = scratch.rperf("script -F pid,time").ok();
    let words: Vec<&str> = script.split_whitespace().collect();
    let (pid, middle) = (words[0], words[words.len() / 4 * 2 + 1].trim_end_matches(':'));
    assert_same_reports(
        &scratch,
        &[
            "",
            "-q",
            "-n --show-total-period --show-cpu-utilization",
            "-t ; -n",
            "-w 12,3,20,9 -d calls,none",
            "--stdio-color always",
            "-s pid,tgid,cpu,socket,comm_nodigit",
            "-s symbol",
            "-s +pid -f",
            "-s time --time-quantum 20ms",
            "-s time,dso --ns",
            "-s symoff,addr,symbol_size,dso_size,code_page_size,cgroup,cgroup_id,comm -d calls,none",
            "-s srcline,dso -d calls,none",
            "-s srcfile,dso --full-source-path -d calls,none",
            "-F sample,sym,period",
            "-F +period",
            "-F overhead,sym -s dso",
            "-c calls -d calls",
            "-S leaf,other --percentage relative",
            "--symbol-filter ea -d calls,none",
            "-U -k /dev/null --ignore-vmlinux -d calls",
            "-C 0",
            "--socket-filter 0",
            &format!("--pid {pid} --tid {pid}"),
            &format!("--time {middle},"),
            "--time 10%/2,10%/5",
            "--time 0%-20%,50%-75%",
            "-H -d calls,none",
            "-H -n --percent-limit 70",
            "-H -n -s {comm,dso},sym --percent-limit 10",
            "--disable-order",
            "--header",
            "--header-only -I",
            "--stats",
            "--tasks",
        ],
    );
}

#[test]
fn call_trees_of_a_cpu_loop() {
    let scratch = recorded("report/calls.c", "-g -e cpu-clock:u ./calls");
    assert_same_reports(&scratch, CALL_TREES);
    assert_same_reports(
        &scratch,
        &[
            "--no-inline -p middle -g none",
            "--no-inline -p middle -x --no-children",
            "--no-inline --max-stack 2",
            "--no-inline --max-stack 2 --no-children",
            "--no-inline --ignore-callees middle --no-children",
            "--no-inline -g graph,0.5,1 --no-children --percent-limit 30",
            "--no-inline -F overhead_children,overhead,sym -g none",
        ],
    );
}

#[test]
fn ten_threads_writing_files() {
    assert_same_reports(&recorded("workloads/writers.c", "-g ./writers 24"), CALL_TREES);
}

#[test]
fn a_sleeping_process_that_forks_attached_and_interrupted() {
    let scratch = Scratch::new();
    scratch.compile(CC, "workloads/sleeper.c");
    let script = format!(
        "./sleeper >children & target=$!
         set -m; {} record -q -g -F 20000 -o perf.data -p $target & recorder=$!
         until [ -s perf.data ]; do sleep 0.05; done; sleep 1.5
         kill -INT $recorder; wait $recorder; kill $target",
        *REFERENCE_PERF
    );
    scratch.shell(&script).ok();
    assert!(scratch.rperf("report -q").ok().contains("sleeper"));
    assert_same_reports(&scratch, CALL_TREES);
}

#[test]
fn groups_and_several_events() {
    let scratch = recorded("report/calls.c", "-e {cpu-clock,page-faults,cs} -e task-clock ./calls");
    assert_same_reports(
        &scratch,
        &["-n", "--no-group", "--group --group-sort-idx 1 -s dso", "--no-skip-empty -s comm"],
    );
    scratch.perf("record -q -o perf.data -e {cpu-clock,page-faults}:S ./calls").ok();
    assert_same_reports(&scratch, &["-n --show-total-period", "--no-group"]);
    scratch.perf("record -q -o perf.data -e cpu-clock,page-faults ./calls").ok();
    assert_same_reports(&scratch, &["", "--group"]);
}

#[test]
fn every_form_of_a_recording() {
    let scratch = Scratch::new();
    scratch.compile(CC, "report/calls.c");
    for form in ["-z", "--threads", "--threads -z"] {
        scratch.perf(&format!("record -q -g -o form.data {form} ./calls")).ok();
        assert_same_reports(&scratch, &["--no-inline -i form.data"]);
        scratch.shell("rm -r form.data").ok();
    }
    // Where the user part never came, perf shows its cookie as a frame.
    scratch.perf("record -q --call-graph fp,defer -o perf.data ./calls").ok();
    assert_same_reports(&scratch, &["--no-inline --no-children -S leaf,middle"]);
    scratch.write("pipe.data", scratch.perf("record -q -g -z -o - ./calls").bytes);
    assert_same_reports(&scratch, &["--no-inline -i pipe.data"]);
    assert_eq!(scratch.shell("cat pipe.data | $RPERF report").ok(), scratch.rperf("report -i pipe.data").ok());
}

#[test]
fn memory_samples() {
    let scratch = recorded("report/calls.c", "-e page-faults:u -c 1 -d -W --phys-data --data-page-size ./calls");
    assert_same_reports(
        &scratch,
        &["--mem-mode", "--mem-mode -s phys_daddr,data_page_size,weight,ins_lat", "--mem-mode -F overhead,weight1,tlb"],
    );
}

#[test]
fn thread_counts_and_latency() {
    let scratch = Scratch::new();
    scratch.compile(CC, "report/calls.c");
    scratch.write("two", "./calls & ./calls; wait");
    scratch.perf("record -q -o perf.data -s --latency -e cpu-clock sh two").ok();
    let counts = |report: String| {
        let mut lines: Vec<String> =
            report.lines().skip_while(|line| !line.contains("PID")).map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let ours = counts(scratch.rperf("report -T --pretty normal").ok());
    assert!(ours.len() > 1, "{ours:?}");
    assert_eq!(ours, counts(scratch.perf("report --stdio -T").ok()));
    let header = |report: String| report.lines().find(|line| line.contains("Latency")).map(str::to_owned);
    for options in ["report --stdio -s comm", "report --stdio -s parallelism --latency"] {
        assert_eq!(header(scratch.rperf(options).ok()), header(scratch.perf(options).ok()));
    }
}

#[test]
fn one_thread_and_many_print_the_same_bytes() {
    let scratch = recorded("workloads/writers.c", "-g -a -F 20000 ./writers 24");
    for options in ["", "-s pid,dso", "-H", "-g folded,0", "-s srcline --no-children"] {
        let with =
            |threads| run(scratch.command(RPERF, &format!("report {options}")).env("RPERF_THREADS", threads)).ok();
        assert!(with("1") == with("7"), "report {options}");
    }
}

#[test]
fn a_kernel_whose_address_is_unknown_is_named_only_in_the_same_boot() {
    let kallsyms = std::fs::read_to_string("/proc/kallsyms").unwrap();
    let schedule = kallsyms.lines().find_map(|line| line.strip_suffix(" T schedule")).unwrap();
    let mut builder = Builder::new();
    builder.records.clear();
    builder.features.os_release = Some(std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap().trim().into());
    // This is how perf describes the kernel when it may not read its address.
    builder.map(CpuMode::Kernel, 0, 0, 0, b"[kernel.kallsyms]_text");
    let ip = u64::from_str_radix(schedule, 16).unwrap() + 1;
    builder.sample(Sample { misc: CpuMode::Kernel as u16, ip, period: 1, ..Sample::default() });
    let scratch = Scratch::new();
    builder.save(&scratch, "perf.data");
    assert!(scratch.rperf("report").ok().contains("[k] schedule\n"));
    assert!(scratch.shell("touch -d @1 perf.data && $RPERF report").ok().contains(&format!("[k] {ip:#x}\n")));
}

#[test]
fn inversion_wins_addresses_show_lines_and_the_two_clocks_merge() {
    let scratch = recorded("report/calls.c", "-g -e cpu-clock:u ./calls");
    let report = |options: &str| scratch.rperf(&format!("report --no-children {options}")).ok();
    assert_eq!(report("-G -g callee"), report("-g caller"));
    assert!(report("-g caller,address").contains("main calls.c:"));
    scratch.rperf("record -g -o other.data -e task-clock:u ./calls").ok();
    assert_eq!(report("-i perf.data -i other.data").matches("# Samples:").count(), 1);
}
