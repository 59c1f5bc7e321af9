use super::readers::{INFERNO, firefox_functions, pprof, speedscope};
use super::{weight, with_spin};
use crate::support::{Scratch, assert_same_text, run, shared_recordings};

/// The cumulative value of a function in pprof's `-top`.
fn cumulative(top: &str, function: &str) -> u64 {
    let row =
        top.lines().map(|row| row.split_whitespace().collect::<Vec<_>>()).find(|row| row.get(5) == Some(&function));
    row.unwrap_or_else(|| panic!("{function}: {top}"))[3].trim_end_matches("ns").parse().unwrap()
}

#[test]
fn folded_stacks_are_what_inferno_makes_of_perfs_script() {
    let scratch = Scratch::new();
    scratch.compile("cc -O1 -fno-omit-frame-pointer -static", "workloads/spin.c");
    scratch.perf("record -e cpu-clock:u -g -o perf.data ./spin 200").ok();
    scratch.write("script.txt", scratch.perf("script").ok());
    // Below main, libc has no frame pointers.
    let tidy = "grep ';main;.*leaf' | sed 's/;.*;main;/;main;/' | sort";
    let theirs = scratch.shell(&format!("{}/inferno-collapse-perf script.txt | {tidy}", *INFERNO)).ok();
    assert_same_text("folded", &theirs, &scratch.shell(&format!("$RPERF export --format folded | {tidy}")).ok());
}

#[test]
fn pprof_reads_stacks_lines_mappings_and_labels() {
    let scratch = with_spin();
    scratch.rperf("record -e cpu-clock -g -o perf.data ./spin 200").ok();
    scratch.rperf("export --format pprof -o cpu.pb.gz").ok();
    let (folded, top) = (scratch.rperf("export --format folded").ok(), pprof(&scratch, "-top -unit=ns cpu.pb.gz"));
    for function in ["heavy", "light", "mix"] {
        assert_eq!(cumulative(&top, function), weight(&folded, &format!(";{function}")), "{function}");
    }
    let notes = run(&mut scratch.command("readelf", "-n spin")).ok();
    let build_id = notes.split("Build ID: ").nth(1).unwrap().lines().next().unwrap();
    assert!(top.starts_with(&format!("File: spin\nBuild ID: {build_id}\nType: cpu\n")), "{top}");
    assert!(top.contains("mix (inline)") && pprof(&scratch, "-top -lines cpu.pb.gz").contains("spin.c:8"));
    let tags = pprof(&scratch, "-tags cpu.pb.gz");
    assert!([" comm: ", " pid: ", " tid: ", "): spin"].iter().all(|tag| tags.contains(tag)), "{tags}");

    // A server that has the binary must be able to name an address from the mapping alone.
    let raw = pprof(&scratch, "-raw cpu.pb.gz");
    let hex = |line: &str| u64::from_str_radix(line.split("0x").nth(1).unwrap().split([' ', '/']).next().unwrap(), 16);
    let (start, address) =
        (raw.split("Mappings\n").nth(1).unwrap(), raw.lines().find(|line| line.contains("M=1 heavy ")));
    let offset = hex(address.unwrap()).unwrap() - hex(start).unwrap();
    assert!(run(&mut scratch.command("addr2line", &format!("-f -e spin {offset:x}"))).ok().starts_with("heavy\n"));

    scratch.rperf("export --format pprof -i perf.data -i perf.data -o twice.pb.gz").ok();
    assert_eq!(cumulative(&pprof(&scratch, "-top -unit=ns twice.pb.gz"), "heavy"), 2 * weight(&folded, ";heavy"));
}

#[test]
fn every_reader_agrees_on_running_and_waiting() {
    let scratch = Scratch::new();
    scratch.compile("cc -O2 -g -pthread", "unwind/waiting.c");
    scratch.rperf("record --off-cpu -o perf.data ./waiting").ok();
    for format in ["folded", "pprof", "firefox", "speedscope"] {
        scratch.rperf(&format!("export --wall -c waiting --format {format} -o {format}")).ok();
    }
    let folded = scratch.read("folded");
    let (napping, all) = (weight(&folded, ";nap;"), weight(&folded, ""));
    assert!(napping >= 290_000_000 && weight(&folded, ";compute") >= 50_000_000, "{folded}");

    let top = pprof(&scratch, "-top -unit=ns -tagfocus=state=waiting pprof");
    assert!(top.contains("Type: wall") && cumulative(&top, "nap") >= 290_000_000, "{top}");
    assert!(!top.contains(" compute"), "{top}");
    assert_eq!(speedscope(&scratch, "speedscope")["profiles"][0]["endValue"], all);
    let functions = firefox_functions(&scratch, "firefox");
    let nap = functions.iter().find(|function| function["name"] == "nap").unwrap();
    assert!((nap["totalPercentage"].as_f64().unwrap() - 100.0 * napping as f64 / all as f64).abs() < 0.5, "{nap}");
    assert!(pprof(&scratch, "-raw pprof").contains("samples/count wall/nanoseconds"));
}

#[test]
fn other_machines_recordings_give_reports_total_in_every_format() {
    let scratch = Scratch::new();
    for name in ["callgraph-fp-3.8", "hw6-i686-3.4", "hybrid-raptorlake-5.15", "pipe-zstd2-fibo", "lbr-skylake-4.14"] {
        std::fs::copy(shared_recordings().join(format!("{name}.data")), scratch.path("perf.data")).unwrap();
        let report = scratch.rperf("report --no-branch-stack --no-children -g none -s comm").ok();
        let total: u64 = report.split("(approx.): ").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
        assert_eq!(weight(&scratch.rperf("export --format folded").ok(), ""), total, "{name}");
        assert!(scratch.rperf("flamegraph -o -").ok().contains(&format!("data-at=\"0 0 {total}\"")), "{name}");
        scratch.rperf("export --format pprof -o pprof").ok();
        assert!(pprof(&scratch, "-top -symbolize=none pprof").contains(&format!(" of {total} total")), "{name}");
        assert!(scratch.rperf("export --format speedscope").ok().contains(&format!("\"endValue\":{total},")), "{name}");
        assert!(scratch.rperf("export --format firefox").ok().contains("\"timeDeltas\""), "{name}");
    }
}

/// `flamegraph` and `export` take these from `report`.
#[test]
fn options_say_where_names_come_from() {
    let scratch = Scratch::new();
    let program = scratch.compile("cc -O2", "views/renamed.c");
    run(&mut scratch.command("objcopy", "--redefine-sym placeholder=_ZN5outer5innerEv renamed")).ok();
    scratch.perf("record -N -e cpu-clock:u -o perf.data ./renamed").ok();
    let folded = |options: &str| scratch.rperf(&format!("export --format folded {options}")).ok();
    assert!(folded("--demangle-kernel --ignore-vmlinux").contains(";outer::inner"));
    assert!(folded("--no-demangle").contains(";_ZN5outer5innerEv "));
    scratch.write("moved/renamed", std::fs::read(&program).unwrap());
    std::fs::remove_file(program).unwrap();
    assert!(folded("").contains(";[renamed] ") && folded("--symfs moved,flat").contains(";outer::inner"));
    assert!(scratch.rperf("diff --symfs moved,flat --no-inline perf.data perf.data").ok().contains("outer::inner"));
    scratch.rperf("flamegraph --vmlinux missing").fails_with("missing does not exist");
    std::os::unix::fs::chown(scratch.path("perf.data"), Some(crate::support::NOBODY), None).unwrap();
    scratch.rperf("flamegraph").fails_with("belongs to another user");
    assert!(!folded("--force").is_empty() && !scratch.rperf("diff -f perf.data perf.data").ok().is_empty());
}
