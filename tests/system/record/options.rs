//! What each option does to the samples and to the file.

use rperf::perfdata::sample::context;
use rperf::perfdata::{Arch, AttrFlags, CpuMode, RecordType, Sample, SampleType};

use super::{Background, Recorded, record, workshop};
use crate::support::Scratch;

const SYSTEM_CALLS: &str = "dd if=/dev/zero of=/dev/null bs=1 count=100000 status=none";

#[track_caller]
fn assert_all(recorded: &Recorded, holds: impl Fn(&Sample<'_>) -> bool) {
    let samples = recorded.samples();
    assert!(!samples.is_empty());
    samples.iter().for_each(|sample| assert!(holds(sample), "{sample:?}"));
}

#[test]
fn rates_and_periods() {
    let scratch = workshop();
    let default = record(&scratch, "./work spin 50");
    assert_eq!(default.attr().sample_period, 4000);
    default.assert_sampled_ms(50);
    assert_all(&record(&scratch, "-e task-clock --count 1000000 ./work spin 30"), |it| it.period == 1_000_000);
    assert!(record(&scratch, "-e faults -c 2 --period true").attr().sample_type.contains(SampleType::PERIOD));
    let quiet = record(&scratch, "--no-samples ./work spin 20");
    assert!(quiet.samples().is_empty() && quiet.maps_the_workload());

    let most = rperf::capture::max_frequency().unwrap();
    assert_eq!(record(&scratch, "-F max true").attr().sample_period, most);
    assert!(scratch.rperf("record -o out.data -F 99999999 true").stderr.contains("sampling at"));
    scratch.rperf("record -o out.data -F 99999999 --strict-freq true").fails_with("perf_event_max_sample_rate");
    scratch.rperf("record -o out.data -F 99 -c 99 true").fails_with("either a frequency");

    let terms = record(&scratch, "-e cpu-clock/freq=500/,faults/period=3,call-graph=fp/ true").header.events;
    assert_eq!((terms[0].attr.sample_period, terms[1].attr.sample_period), (500, 3));
    assert_eq!([0, 1].map(|at| terms[at].attr.sample_type.contains(SampleType::CALLCHAIN)), [false, true]);
}

#[test]
fn privilege_levels_and_call_chains() {
    let scratch = workshop();
    let sampled = |options: &str| record(&scratch, &format!("-e cpu-clock {options} {SYSTEM_CALLS}"));
    assert_all(&sampled("--all-user"), |it| it.cpu_mode() == CpuMode::User);
    assert_all(&sampled("--all-kernel"), |it| it.cpu_mode() == CpuMode::Kernel);
    let has = |sample: &Sample<'_>, marker| sample.callchain.iter().any(|word| word.get() == marker);
    assert_all(&sampled("-g --kernel-callchains --all-kernel"), |it| {
        has(it, context::KERNEL) && !has(it, context::USER)
    });
    assert_all(&sampled("--call-graph fp --user-callchains"), |it| !has(it, context::KERNEL));
    let shallow = sampled("--call-graph fp,2");
    assert_all(&shallow, |it| it.callchain.iter().filter(|word| word.get() < context::LOWEST).count() <= 2);
    let dwarf = record(&scratch, "--all-user --call-graph dwarf,512 ./work deep 1 20");
    assert!(dwarf.samples().iter().all(|it| it.user_stack.len() <= 512 && !it.user_registers.values.is_empty()));
    assert_all(&record(&scratch, "-g ./work spin 20"), |it| it.user_stack.is_empty() && !it.callchain.is_empty());
}

#[test]
fn data_addresses() {
    let scratch = workshop();
    let faults = |options: &str| record(&scratch, &format!("-e page-faults -c 1 {options} ./work spin 1"));
    let full = faults("--data --phys-data --data-page-size --code-page-size --weight --transaction");
    assert_all(&full, |it| it.address != 0 && it.data_source != 0);
    assert!(full.samples().iter().any(|it| it.physical_address != 0 && it.data_page_size >= 4096));
    assert!(full.samples().iter().any(|it| it.code_page_size >= 4096));
    assert!(full.attr().sample_type.intersects(SampleType::WEIGHT | SampleType::WEIGHT_STRUCT));
    assert!(full.attr().sample_type.contains(SampleType::TRANSACTION));
    assert_all(&faults("--sample-mem-info"), |it| it.address == 0 && it.data_source != 0);
    let maps_stack = |recorded: &Recorded| recorded.mapped_paths().contains(&"[stack]".to_owned());
    assert_eq!(
        [full, faults("--data-mmap"), faults("-d --no-data-mmap")].each_ref().map(maps_stack),
        [true, true, false]
    );
}

#[test]
fn fields_of_samples() {
    let scratch = workshop();
    let spin = |options: &str| record(&scratch, &format!("-e cpu-clock:u {options} ./work spin 10"));
    assert_all(&spin("--no-timestamp"), |it| it.who.time == 0 && it.who.cpu == -1 && it.who.id == 0);
    assert_all(&spin("--timestamp --sample-cpu --sample-identifier"), |it| {
        it.who.time != 0 && it.who.cpu >= 0 && it.who.id != 0
    });
    assert_all(&spin("--raw-samples"), |it| !it.raw.is_empty());
    let (name, number) = if Arch::host() == Arch::X86_64 { ("ip", 8) } else { ("pc", 32) };
    let registers = spin(&format!("--intr-regs --user-regs={name}"));
    assert_all(&registers, |it| it.user_registers.values.len() == 1 && it.user_registers.get(number) == Some(it.ip));
    assert_all(&registers, |it| it.interrupt_registers.get(number) == Some(it.ip));
    let unwound = spin(&format!("-g --user-regs={name}"));
    assert_all(&unwound, |it| it.user_registers.get(number) == Some(it.ip) && it.user_stack.is_empty());
    scratch.rperf("record -I?").fails_with("available registers");

    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let (before, clocked, after) = (now(), spin("--clockid CLOCK_REALTIME"), now());
    assert_all(&clocked, |it| (before..after).contains(&it.who.time));
    let times: Vec<u64> = clocked.samples().iter().map(|it| it.who.time).collect();
    let noted = clocked.header.features.sample_times.unwrap();
    assert_eq!((Some(&noted.first), Some(&noted.last)), (times.iter().min(), times.iter().max()));
    assert!(spin("--no-timestamp-boundary").header.features.sample_times.is_none());
    assert!(spin("--timestamp-boundary").header.features.sample_times.is_some());
}

#[test]
fn a_leader_samples_its_groups_counts() {
    let scratch = workshop();
    let recorded = record(&scratch, "-e {cpu-clock,faults}:S --running-time ./work spin 20");
    assert_all(&recorded, |it| it.read.iter().filter(|value| value.time_running != 0).count() == 2);
    assert!(recorded.samples_of(1).is_empty());
    assert!(scratch.perf("script -F event -i out.data").ok().contains("faults"));
}

#[test]
fn branch_options_reach_the_attribute() {
    let scratch = Scratch::new();
    for (options, expected) in [
        ("--branch-any", "ANY"),
        ("--branch-filter any_call,u,save_type", "USER|ANY_CALL|TYPE_SAVE"),
        ("--call-graph lbr", "USER|CALL_STACK|NO_FLAGS|NO_CYCLES|HW_INDEX"),
    ] {
        let printed = scratch.rperf(&format!("record --dry-run -vv {options} -o out.data touch ran")).stderr;
        let fields: Vec<Vec<&str>> = printed.lines().map(|line| line.split_whitespace().collect()).collect();
        assert!(
            fields.contains(&vec!["branch_sample_type", expected]) && printed.contains("BRANCH_STACK"),
            "{printed}"
        );
    }
    assert!(!scratch.path("ran").exists() && !scratch.path("out.data").exists());
    scratch.rperf("record -o out.data -b -e cpu-clock true").fails_with("cpu-clock");
}

#[test]
fn side_band_records() {
    let scratch = workshop();
    let plain = record(&scratch, "./work deep 2 1");
    for (options, kind) in [
        ("--switch-events", RecordType::SWITCH),
        ("--latency", RecordType::SWITCH),
        ("--namespaces", RecordType::NAMESPACES),
        ("--all-cgroups", RecordType::CGROUP),
        ("--stat", RecordType::READ),
    ] {
        assert_eq!(plain.count(kind), 0);
        assert_ne!(record(&scratch, &format!("{options} ./work deep 2 1")).count(kind), 0, "{options}");
    }
    record(&scratch, "--all-cgroups --namespaces ./work spin 10");
    assert!(scratch.perf("script -F cgroup -i out.data").ok().lines().all(|line| line.trim().starts_with('/')));
    let has_flag = |options: &str, flag| record(&scratch, &format!("{options} true")).attr().flags.contains(flag);
    assert!(has_flag("", AttrFlags::BPF_EVENT) && !has_flag("--no-bpf-event", AttrFlags::BPF_EVENT));
    assert!(has_flag("--buildid-mmap", AttrFlags::BUILD_ID) && !has_flag("--no-buildid-mmap", AttrFlags::BUILD_ID));
}

#[test]
fn tracepoints_are_recorded_one_by_one_and_filtered() {
    let scratch = Scratch::new();
    let writes = "-e syscalls:sys_enter_write --filter count==7 dd if=/dev/zero of=/dev/null bs=7 count=500";
    assert_eq!(record(&scratch, writes).samples().len(), 500);
    assert_eq!(scratch.perf("script -i out.data").ok().matches("syscalls:sys_enter_write:").count(), 500);
    scratch.rperf("record -o out.data -e syscalls:sys_enter_write --filter nothing==1 true").fails_with("nothing==1");

    for (option, sees_itself) in [("", true), ("--exclude-perf", false)] {
        let mut recorder = Background::recorder(&scratch, &format!("-a -e syscalls:sys_enter_ioctl {option} cat"));
        let pid = recorder.pid();
        recorder.wait();
        assert_eq!(Recorded::read(&scratch, "out.data").samples().iter().any(|it| it.who.tid == pid), sees_itself);
    }
    scratch.rperf("record --exclude-perf true").fails_with("must follow an -e");
}

#[test]
fn build_ids_are_those_of_the_binaries_that_were_hit() {
    let scratch = workshop();
    let listed = |options: &str| {
        let entries = record(&scratch, &format!("{options} ./work spin 20")).header.features.build_ids;
        entries.iter().map(|entry| String::from_utf8_lossy(&entry.path).into_owned()).collect::<Vec<_>>()
    };
    let has_work = |paths: Vec<String>| paths.iter().any(|path| path.ends_with("/work"));
    assert!(has_work(listed("")) && listed("--no-buildid").is_empty());
    assert!(!has_work(listed("--no-samples")) && has_work(listed("--no-samples --buildid-all")));
    assert!(has_work(listed("--vmlinux /dev/null")), "an image that is not the kernel's is passed over");
}

#[test]
fn what_exists_is_described_as_asked() {
    let scratch = workshop();
    let work = Background::work(&scratch, "idle 3");
    let described = |options: &str| {
        let recorded = record(&scratch, &format!("-p {} {options} true", work.pid()));
        (recorded.count(RecordType::COMM), recorded.mapped_paths().iter().filter(|it| it.contains("/libc.")).count())
    };
    assert_eq!(described(""), (4, 1));
    assert_eq!(described("--num-thread-synthesize 3"), (4, 1));
    assert_eq!(described("--synth task"), (4, 0));
    assert_eq!(described("--synth no"), (0, 0));
    assert_eq!(described("--tail-synthesize"), (8, 2));
    assert_eq!(described("--proc-map-timeout 0"), (4, 0));
}

#[test]
fn messages_follow_quiet_and_verbose() {
    let scratch = Scratch::new();
    let said = |options: &str| scratch.rperf(&format!("record -o out.data {options} true")).stderr;
    assert!(said("").contains("[ perf record: Captured and wrote "));
    assert_eq!(said("--quiet"), "");
    assert!(said("--verbose -m 100K").contains("mmap size 131072B"));
    assert!(said("-v --call-graph auto,64000").contains("snapshots of 64000 bytes"));
    assert!(said("--call-graph auto,64000 -m 1M").contains("snapshots were reduced to 8 KB"));
}

#[test]
fn bad_input_is_named_and_writes_nothing() {
    let scratch = Scratch::new();
    for (arguments, cause) in [
        ("-e cylces true", "cycles"),
        ("-p 4194303", "no process with the id 4194303"),
        ("-t 4194303", "no thread with the id 4194303"),
        ("no-such-command", "cannot run 'no-such-command'"),
        ("-u no-such-user", "no user 'no-such-user'"),
        ("-C 9999 true", "CPU 9999 is not online"),
        ("-a -e cpu-clock -G no-such-cgroup true", "no-such-cgroup"),
        ("-e duration_time true", "not sampled"),
        ("--call-graph dwarf,99999 true", "65528"),
        ("-m 0 true", "one page"),
        ("--control fd:99 true", "descriptor 99 is not open"),
        ("--switch-output=soon true", "'soon' is not"),
        ("-o missing/out.data true", "cannot write to missing/out.data"),
        ("-o . true", "it is a directory"),
    ] {
        scratch.rperf(&format!("record -o out.data {arguments}")).fails_with(cause);
    }
    assert_eq!(
        std::fs::read_dir(scratch.path("")).unwrap().filter(|it| it.as_ref().unwrap().path().is_file()).count(),
        0
    );
}
