use std::fs;
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rperf::symbols::{Lines, Syntax, disassemble};
use rperf::sys::files::{MappedFile, Root, check_mapped_files};

use super::*;

#[test]
fn aliases_labels_and_stubs_have_perfs_names() {
    let scratch = Scratch::new();
    let dso = map_file(&library(settings(&scratch)), &build(&scratch, ""), None);
    let start = start_of(&dso, "local").unwrap();
    let names = [0, 1, 2, 3, 4].map(|index| dso.symbol(start + 16 * index + 15).unwrap().name());
    assert_eq!(names, ["local", "__global", "plain", "last", "label"]);
    assert!(start_of(&dso, "clock@plt").is_some());
    assert!(!dso.symbol(start).unwrap().is_variable);
}

#[test]
fn a_rebuilt_binary_gives_no_names_and_symfs_gives_the_original() {
    let scratch = Scratch::new();
    let program = build(&scratch, "");
    let (id, original) = (build_id(&program), fs::read(&program).unwrap());
    build(&scratch, "-DSPIN=other");
    let plain = library(settings(&scratch));
    assert_eq!(start_of(&map_file(&plain, &program, id), "main"), None);
    assert_notice(&plain, "changed since the recording");

    scratch.write(&format!("tree{}", program.display()), &original);
    scratch.write("flat/names", &original);
    for (folder, symfs_is_flat) in [("tree", false), ("flat", true)] {
        let library = library(Settings { symfs: Some(scratch.path(folder)), symfs_is_flat, ..settings(&scratch) });
        assert!(start_of(&map_file(&library, &program, id), "spin").is_some(), "{folder}");
    }

    let hex = id.unwrap().to_string();
    scratch.write(&format!(".debug/.build-id/{}/{}/elf", &hex[..2], &hex[2..]), &original);
    assert!(start_of(&map_file(&library(settings(&scratch)), &program, id), "spin").is_some());
}

#[test]
fn a_debug_file_is_found_by_link_or_build_id_and_must_match() {
    for id_flag in ["", "-Wl,--build-id=none"] {
        let scratch = Scratch::new();
        let program = build(&scratch, &format!("-g {id_flag}"));
        let has_spin = |settings| start_of(&map_file(&library(settings), &program, None), "spin").is_some();
        scratch
            .shell("objcopy --only-keep-debug names d && objcopy -S --add-gnu-debuglink=d names && mv names kept")
            .ok();
        build(&scratch, &format!("-g -O1 {id_flag}"));
        scratch.shell("mv d right && objcopy --only-keep-debug names d && mv kept names").ok();
        assert!(!has_spin(settings(&scratch)), "another build's debug file was used");

        if let Some(hex) = build_id(&program).map(|id| id.to_string()) {
            let path = format!("root/usr/lib/debug/.build-id/{}/{}.debug", &hex[..2], &hex[2..]);
            scratch.write(&path, fs::read(scratch.path("right")).unwrap());
            scratch.write(&format!("root{}", program.display()), fs::read(&program).unwrap());
            assert!(has_spin(Settings { symfs: Some(scratch.path("root")), ..settings(&scratch) }));
        }
        scratch.shell("mkdir .debug && mv right .debug/d").ok();
        assert!(has_spin(settings(&scratch)));
    }
}

#[test]
fn a_fifo_or_a_folder_that_a_recording_names_is_not_opened() {
    let scratch = Scratch::new();
    scratch.shell("mkfifo fifo jit-1.dump && mkdir folder").ok();
    let library = library(settings(&scratch));
    for name in ["fifo", "folder", "jit-1.dump"] {
        assert!(map_file(&library, &scratch.path(name), None).symbol(0).is_none());
    }
    assert_eq!(name_at(&library.map(&code(b"//anon"), CpuMode::User, 0).unwrap(), 0x2000, 1), None);
    assert_notice(&library, "gone or unreadable");
}

#[test]
fn a_data_file_that_is_no_binary_is_no_trouble() {
    let scratch = Scratch::new();
    let (library, path) = (library(settings(&scratch)), scratch.write("table", "text"));
    let mapping = library.map(&Mmap { protection: 1, ..code(path.as_os_str().as_bytes()) }, CpuMode::User, 0).unwrap();
    assert_eq!((name_at(&mapping, 0x1000, 0), mapping.is_executable()), (None, false));
    assert_eq!(library.notices(), [""; 0]);
}

#[test]
fn no_path_leads_out_of_a_root() {
    let scratch = Scratch::new();
    let outside = scratch.write("file", "outside");
    scratch.write("root/file", "inside");
    symlink(&outside, scratch.path("root/absolute")).unwrap();
    symlink("../file", scratch.path("root/relative")).unwrap();
    let root = Root::open(&scratch.path("root")).unwrap();
    let read = |path| root.open_regular(Path::new(path)).and_then(std::io::read_to_string).ok();
    assert_eq!(read("/file").as_deref(), Some("inside"));
    for path in ["/absolute", "/relative", "/../file"] {
        assert_ne!(read(path).as_deref(), Some("outside"), "{path}");
    }
}

#[test]
fn a_file_that_shrinks_gives_an_error_not_a_signal() {
    let scratch = Scratch::new();
    let path = scratch.write("shrinking", vec![1; 1 << 20]);
    let mapped = MappedFile::new(&fs::File::open(&path).unwrap(), &path).unwrap();
    mapped.check().unwrap();
    fs::write(&path, "").unwrap();
    assert_eq!(mapped[1 << 19], 0);
    assert!(mapped.check().unwrap_err().to_string().contains("shrinking shrank"));
    assert!(check_mapped_files().is_err());
}

#[test]
fn a_damaged_binary_never_panics() {
    let scratch = Scratch::new();
    let original = fs::read(build(&scratch, "-g")).unwrap();
    // The headers at both ends decide most, so they get most of the damage.
    let place = prop_oneof![0..0x400_usize, original.len() - 0xa00..original.len(), 0..original.len()];
    let damage = prop::collection::vec((place, prop_oneof![Just(0xff_u8), any::<u8>()], 1..9_usize), 1..12);
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), cases: 300, ..Config::default() });
    let outcome = runner.run(&damage, |damage| {
        let mut bytes = original.clone();
        for (place, value, length) in damage {
            bytes[place..].iter_mut().take(length).for_each(|byte| *byte = value);
        }
        let _ = fs::remove_file(scratch.path("damaged"));
        let (dso, mut lines) =
            (map_file(&library(settings(&scratch)), &scratch.write("damaged", bytes), None), Lines::default());
        for offset in (0x1000..0x1400).step_by(48) {
            lines.frames(&dso, offset);
            if let Some(symbol) = dso.symbol(offset) {
                prop_assert!(symbol.contains(offset));
                let _ = disassemble(&dso, symbol, Syntax::Att);
            }
        }
        Ok(())
    });
    outcome.unwrap();
}
