use rperf::perfdata::{AttrFlags, EventDesc};
use rperf::symbols::{Syntax, disassemble};

use super::*;

fn jit_library(scratch: &Scratch, is_monotonic: bool, saved: SavedNames) -> Library {
    let mut event = EventDesc::default();
    event.attr.flags.set(AttrFlags::USE_CLOCKID, is_monotonic);
    event.attr.clockid = 1;
    let mut header = Header { events: vec![event], ..Header::default() };
    header.features.arch = Some("x86_64".into());
    Library::new(Settings { symfs: Some(scratch.path("")), ..settings(scratch) }, &header, saved)
}

fn map_jit(library: &Library) -> Mapping {
    library.map(&code(b"/jit-7.dump"), CpuMode::User, 0);
    library.map(&code(b"//anon"), CpuMode::User, 0).unwrap()
}

fn write_map(scratch: &Scratch, text: &str) {
    scratch.write(&format!("tmp/perf-{PID}.map"), text);
}

/// `first` is at 0x2000 from time 100, and `second` from time 200, until it moves to 0x3000 at time 300.
fn dump() -> Vec<u8> {
    let record = |kind: u32, time: u64, numbers: &[u64], rest: &[u8]| {
        let body = [numbers.iter().flat_map(|number| number.to_le_bytes()).collect(), rest.to_vec()].concat();
        [&kind.to_le_bytes()[..], &(16 + body.len() as u32).to_le_bytes(), &time.to_le_bytes(), &body].concat()
    };
    [
        [0x4a69_5444_u32, 1, 40, 62, 0, 7, 0, 0, 0, 0].map(u32::to_le_bytes).as_flattened().to_vec(),
        record(0, 100, &[0, 0x2000, 0x2000, 2, 1], b"first\0\x90\xc3"),
        record(2, 150, &[0, 0], b"line tables are skipped"),
        record(0, 200, &[0, 0x2000, 0x2000, 2, 2], b"second\0\x55\xc3"),
        record(1, 300, &[0, 0x3000, 0x2000, 0x3000, 2, 2], b""),
    ]
    .concat()
}

#[test]
fn later_map_entries_win() {
    let scratch = Scratch::new();
    write_map(&scratch, "2000 100 old\n2000 10 new\n2080 10 inside \x1b[2J\n");
    let library = jit_library(&scratch, false, SavedNames::default());
    let jit = map_jit(&library);
    let names = [0x2008, 0x2010, 0x2088, 0x2100].map(|address| name_at(&jit, address, 1));
    assert_eq!(names, [Some("new"), Some("old"), Some(r"inside \x1b[2J"), None]);
    // Profiles know a function by its start.
    assert_eq!(jit.dso.symbol(jit.dso.symbol(0x2020).unwrap().start).unwrap().name(), "old");
    map_file(&library, Path::new("/usr/bin/node"), None);
    assert_notice(&library, "node --perf-basic-prof");
}

#[test]
fn a_jitdump_names_an_address_by_time_even_from_the_trailer() {
    let scratch = Scratch::new();
    scratch.write("jit-7.dump", dump());
    let check = |jit: &Mapping| {
        let places = [(0x2001, 50), (0x2001, 150), (0x2001, 250), (0x3001, 250), (0x3001, 350)];
        let names = places.map(|(address, time)| name_at(jit, address, time));
        assert_eq!(names, [None, Some("first"), Some("second"), None, Some("second")]);
        assert_eq!(jit.dso.shown_offset(jit.offset(0x2001, 150)), 0x2001);
    };
    let library = jit_library(&scratch, true, SavedNames::default());
    let jit = map_jit(&library);
    check(&jit);
    let trailer = library.trailer([(jit.dso.id(), 0x2001), (jit.dso.id(), jit.offset(0x3000, 350))]);

    let with_both = map_jit(&jit_library(&scratch, true, SavedNames::read(&trailer)));
    let second = with_both.dso.symbol(with_both.offset(0x2000, 250)).unwrap();
    let code = disassemble(&with_both.dso, second, Syntax::Att).unwrap();
    assert_eq!(
        code.iter().map(|one| (one.address, &*one.mnemonic)).collect::<Vec<_>>(),
        [(0x2000, "push"), (0x2001, "ret")]
    );

    std::fs::remove_file(scratch.path("jit-7.dump")).unwrap();
    check(&map_jit(&jit_library(&scratch, true, SavedNames::read(&trailer))));
}

#[test]
fn with_another_clock_a_reused_address_is_not_guessed() {
    let scratch = Scratch::new();
    scratch.write("jit-7.dump", dump());
    let library = jit_library(&scratch, false, SavedNames::default());
    let jit = map_jit(&library);
    assert_eq!([0x2001, 0x3001].map(|address| name_at(&jit, address, 5)), [None, Some("second")]);
    assert_notice(&library, "-k mono");
}

#[test]
fn a_jitdump_cut_anywhere_gives_what_it_holds() {
    let (scratch, whole) = (Scratch::new(), dump());
    let first_end = 40 + 16 + 40 + 8;
    for length in 0..whole.len() {
        scratch.write("jit-7.dump", &whole[..length]);
        let jit = map_jit(&jit_library(&scratch, true, SavedNames::default()));
        assert_eq!(name_at(&jit, 0x2000, 150), (length >= first_end).then_some("first"), "{length}");
    }
}

#[test]
fn a_live_map_is_followed_as_it_grows_and_is_rewritten() {
    let scratch = Scratch::new();
    let library = library(Settings { live: true, symfs: Some(scratch.path("")), ..settings(&scratch) });
    let jit = map_jit(&library);
    for (text, address, expected) in [
        ("2000 10 a\n3000 10 unfini", 0x3000, None),
        ("2000 10 a\n3000 10 unfinished\n", 0x3000, Some("unfinished")),
        ("2000 10 rewritten and longer than before\n", 0x2000, Some("rewritten and longer than before")),
    ] {
        write_map(&scratch, text);
        // Saving reads the files at once.
        library.trailer([(jit.dso.id(), address)]);
        assert_eq!(name_at(&jit, address, 1), expected);
    }
}

#[test]
fn the_dsos_of_exited_processes_are_swept() {
    let library = library(Settings::default());
    let map = |pid| library.map(&Mmap { pid, ..code(b"//anon") }, CpuMode::User, 0).unwrap();
    let (running, shown, exited) = (map(1), map(2).dso.id(), map(3).dso.id());
    library.sweep(|id| id == shown);
    assert_eq!([running.dso.id(), shown, exited].map(|id| library.dso(id).is_some()), [true, true, false]);
    assert!(map(3).dso.id() > exited);
}

#[test]
fn a_shared_memfd_holds_generated_code_and_a_private_one_a_binary() {
    let library = library(Settings::default());
    for (flags, expected) in [(libc::MAP_SHARED, "[JIT] tid 7"), (libc::MAP_PRIVATE, "memfd:code (deleted)")] {
        let mmap = Mmap { pid: 7, flags: flags as u32, ..code(b"/memfd:code (deleted)") };
        assert_eq!(library.map(&mmap, CpuMode::User, 0).unwrap().dso.short_name(), expected);
    }
}
