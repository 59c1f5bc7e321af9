use std::fs;
use std::os::unix::fs::MetadataExt;

use rperf::perfdata::record::Inode;
use rperf::perfdata::trailer::{self, Section};

use super::*;
use crate::support::project;

/// Maps the program as a recorder does, and gives its record and where `spin` starts.
fn record<'a>(library: &Library, program: &'a Path) -> (Mmap<'a>, Arc<Dso>, u64) {
    let inode = Inode { number: program.metadata().unwrap().ino(), ..Inode::default() };
    let mmap = Mmap { inode, ..code(program.as_os_str().as_bytes()) };
    let dso = library.map(&mmap, CpuMode::User, 0).unwrap().dso;
    let spin = start_of(&dso, "spin").unwrap();
    (mmap, dso, spin)
}

#[test]
fn saved_names_outlast_a_rebuild_with_or_without_a_build_id() {
    for flags in ["", "-Wl,--build-id=none"] {
        let scratch = Scratch::new();
        let (program, recorder) = (build(&scratch, flags), library(Settings { live: true, ..settings(&scratch) }));
        let (mmap, dso, spin) = record(&recorder, &program);
        let file = recorder.trailer([(dso.id(), spin + 1)]);
        let reader = || Library::new(settings(&scratch), &Header::default(), SavedNames::read(&file));
        assert!(start_of(&reader().map(&mmap, CpuMode::User, 0).unwrap().dso, "main").is_some());

        build(&scratch, &format!("-DSPIN=a_rather_longer_name_than_before {flags}"));
        let reader = reader();
        let dso = reader.map(&mmap, CpuMode::User, 0).unwrap().dso;
        assert_eq!((start_of(&dso, "spin"), start_of(&dso, "main")), (Some(spin), None), "{flags}");
        assert_notice(&reader, "the saved function names are used");
    }
}

#[test]
fn a_binary_overwritten_while_recording_saves_no_names() {
    let scratch = Scratch::new();
    let other = fs::read(build(&scratch, "-O1")).unwrap();
    let (program, recorder) = (build(&scratch, ""), library(Settings { live: true, ..settings(&scratch) }));
    let (mmap, dso, spin) = record(&recorder, &program);
    recorder.check_binaries().unwrap();
    fs::write(&program, other).unwrap();
    assert!(recorder.check_binaries().unwrap_err().to_string().contains("names was overwritten"));
    let saved = SavedNames::read(&recorder.trailer([(dso.id(), spin)]));
    let reader = Library::new(settings(&scratch), &Header::default(), saved);
    assert!(reader.map(&mmap, CpuMode::User, 0).unwrap().dso.symbol(spin).is_none());
}

#[test]
fn a_newer_or_damaged_trailer_is_reported() {
    let names = |version, bytes| trailer::write(&[Section { kind: Section::NAMES, version, bytes }]);
    for (file, cause) in [(names(2, b""), "newer rperf"), (names(1, b"\x01\0\0\0cut"), "shorter")] {
        assert_notice(&Library::new(Settings::default(), &Header::default(), SavedNames::read(&file)), cause);
    }
}

/// This file is never made anew: it stands for every recording that users already have.
#[test]
fn a_version_1_recording_keeps_its_names() {
    let scratch = Scratch::new();
    fs::copy(project("tests/offline/symbols/version-1.data"), scratch.path("perf.data")).unwrap();
    let report = scratch.rperf("report --stdio -s dso,sym").ok();
    for row in ["names [.] spin", "[kernel.kallsyms] [k] ", "[JIT] tid"] {
        let mut rows = report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        assert!(rows.any(|line| line.contains(row)), "no {row} in\n{report}");
    }
    assert!(report.contains("hotScript") && !report.contains("[k] 0x"), "{report}");
}

#[test]
fn a_binary_with_no_build_id_is_known_to_the_millisecond_or_else_to_the_second() {
    let scratch = Scratch::new();
    let program = build(&scratch, "-Wl,--build-id=none");
    let touch = |time: &str| scratch.shell(&format!("touch -d @1700000000{time} {}", program.display())).ok();
    touch(".250");
    let recorder = library(Settings { live: true, ..settings(&scratch) });
    let (mmap, dso, spin) = record(&recorder, &program);
    let file = recorder.trailer([(dso.id(), spin)]);
    for (time, is_same) in [(".2500007", true), ("", true), (".260", false)] {
        touch(time);
        let reader = Library::new(settings(&scratch), &Header::default(), SavedNames::read(&file));
        assert_eq!(reader.map(&mmap, CpuMode::User, 0).unwrap().dso.binary().is_some(), is_same, "{time}");
    }
}

#[test]
fn a_cut_in_the_trailer_is_reported() {
    let (scratch, whole) = (Scratch::new(), fs::read(project("tests/offline/symbols/version-1.data")).unwrap());
    for (missing, is_reported) in [(0, false), (1, true), (100, true)] {
        scratch.write("perf.data", &whole[..whole.len() - missing]);
        assert_eq!(scratch.rperf("report").stderr.contains("names that it carried are lost"), is_reported);
    }
}
