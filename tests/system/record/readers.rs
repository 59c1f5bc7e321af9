//! Other tools read what `record` writes.

use std::process::Command;

use rperf::perfdata::RecordType;

use super::{Background, Recorded, record, workshop};
use crate::support::{OLD_PERF, REFERENCE_PERF, Scratch, assert_same_text, project, run};

/// One line a sample, with the function that it is in.
const LINES: &str = "script -G -F event,ip,sym -i";

#[track_caller]
fn assert_both_perfs_read(scratch: &Scratch, name: &str) {
    let recorded = Recorded::read(scratch, name);
    for perf in [REFERENCE_PERF.as_str(), OLD_PERF] {
        let input = if recorded.header.is_pipe { "- <" } else { "" };
        let lines = scratch.shell(&format!("{perf} {LINES} {input} {name}")).ok();
        assert_eq!(lines.lines().count(), recorded.count(RecordType::SAMPLE), "{perf}");
        assert!(lines.lines().filter(|line| line.ends_with(" compute")).count() > 20, "{perf}: {lines}");
    }
}

#[test]
fn both_perfs_and_inject_read_every_form() {
    let scratch = workshop();
    for options in ["", "-g -z", "--call-graph dwarf,1024", "-a --compression-level=9 -e cpu-clock,sched:sched_switch"]
    {
        let recorded = record(&scratch, &format!("{options} ./work spin 50"));
        assert_eq!(recorded.header.features.compression.is_some(), options.contains("-z") || options.contains("level"));
        assert_both_perfs_read(&scratch, "out.data");
        scratch.perf("inject -i out.data -o injected.data").ok();
        assert_eq!(Recorded::read(&scratch, "injected.data").samples().len(), recorded.samples().len());
    }
}

#[test]
fn a_pipe_carries_the_recording_and_not_the_workloads_output() {
    let scratch = workshop();
    for options in ["-o -", "", "--output - -z -g -e cpu-clock,sched:sched_switch"] {
        let piped =
            scratch.shell(&format!("$RPERF record {options} sh -c 'echo hello; ./work spin 50' | cat > pipe.data"));
        assert!(piped.stderr.starts_with("hello\n"), "{piped:?}");
        assert!(Recorded::read(&scratch, "pipe.data").header.is_pipe);
        assert_both_perfs_read(&scratch, "pipe.data");
    }
    assert!(!scratch.path("perf.data").exists());
}

#[test]
fn samply_imports_a_recording() {
    let scratch = workshop();
    let samples = record(&scratch, "-g ./work spin 50").samples().len() as u64;
    let samply = run(Command::new(project("scripts/install-tool")).arg("samply")).ok();
    run(&mut scratch.command(format!("{}/samply", samply.trim()), "import out.data --save-only -o profile.json")).ok();
    let profile: serde_json::Value = serde_json::from_str(&scratch.read("profile.json")).unwrap();
    let threads = profile["threads"].as_array().unwrap().iter();
    assert_eq!(threads.map(|thread| thread["samples"]["length"].as_u64().unwrap()).sum::<u64>(), samples);
}

#[test]
fn perf_unwinds_a_dwarf_recording() {
    let scratch = workshop();
    record(&scratch, "--call-graph dwarf,4096 -g ./work spin 30");
    let stacks = scratch.perf("script -F ip,sym --no-inline -i out.data").ok();
    assert!(stacks.matches(" __libc_start_main").count() > 20, "{stacks}");
}

#[test]
fn the_header_describes_the_machine_as_perfs_does() {
    let scratch = Scratch::new();
    let options = "-k mono -e {cpu-clock,faults} true";
    scratch.perf(&format!("record --no-bpf-event -o perf.data {options}")).ok();
    record(&scratch, options);
    let describe = |name: &str| {
        let shared = "hostname|os release|arch|nrcpus|cpudesc|cpuid|total memory|sibling|CPU [0-9]|node[0-9]+ cpu|\
                      group|clockid|hybrid|memory nodes| +L[0-9]| +[0-9]+ \\[";
        let perf = &*REFERENCE_PERF;
        scratch
            .shell(&format!(
                "{perf} report --header-only -I -i {name} | grep -E '^# ?(.* )?({shared})' | grep -v ' event :' | sort"
            ))
            .ok()
    };
    assert!(describe("perf.data").lines().count() > 10);
    assert_same_text("header", &describe("perf.data"), &describe("out.data"));
    let features = Recorded::read(&scratch, "out.data").header.features;
    assert_eq!(features.cmdline[1..4], ["record", "-o", "out.data"]);
    assert!(features.pmu_mappings.iter().any(|pmu| (pmu.kind, pmu.name.as_str()) == (1, "software")));
}

#[test]
fn loaded_bpf_programs_are_named_as_kallsyms_names_them() {
    let scratch = workshop();
    let _holder = Background::work(&scratch, "load-bpf");
    let recorded = record(&scratch, "true");
    let kallsyms = std::fs::read_to_string("/proc/kallsyms").unwrap();
    let describe = |record: rperf::perfdata::RawRecord<'_>| match record.parse().unwrap() {
        rperf::perfdata::Record::Ksymbol { address, name, .. } => {
            format!("{address:x} t {}\t", String::from_utf8_lossy(name))
        }
        other => panic!("{other:?}"),
    };
    let symbols: Vec<String> = recorded.records(RecordType::KSYMBOL).into_iter().map(describe).collect();
    let ours = symbols.iter().filter(|line| line.ends_with("_rperf_probe\t") && kallsyms.contains(line.as_str()));
    assert_eq!(ours.count(), 1, "{symbols:?}");
    assert!(scratch.old_perf("report --header-only -i out.data").ok().contains("_rperf_probe addr 0x"));
    scratch.perf("report --header-only -i out.data").ok();
}

#[test]
fn the_command_lines_of_wrappers_work() {
    let scratch = workshop();
    record(&scratch, "-F 997 --call-graph dwarf,64000 -g -z=3 ./work spin 60").assert_sampled_ms(60);
    let hotspot = record(&scratch, "--call-graph dwarf,8192 --aio -z --sample-cpu --mmap-pages 16M ./work spin 20");
    assert!(hotspot.samples().iter().all(|sample| sample.who.cpu >= 0) && hotspot.attr().sample_stack_user == 8192);
    record(&scratch, "--freq 1000 --event cycles ./work spin 60").assert_sampled_ms(60);
    scratch.rperf("record --call-graph=dwarf --output=perf --freq=299 --event=cycles:u ./work spin 100").ok();
    Recorded::read(&scratch, "perf").assert_sampled_ms(100);
    let help = scratch.rperf("record --help").ok();
    assert!(help.contains("--sample-cpu") && help.contains("--switch-events"));

    scratch.shell("./work spin 100000 & $RPERF record -a -F 999 -g -p $! sleep 0.2 > perf.data; kill $!").ok();
    assert!(Recorded::read(&scratch, "perf.data").maps_the_workload() && !scratch.path("perf.data.old").exists());
}
