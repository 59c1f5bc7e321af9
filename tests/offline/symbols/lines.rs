use rperf::symbols::Lines;

use super::*;

/// The deepest stack of `function file:line` in `spin`.
fn deepest_frames(scratch: &Scratch) -> Vec<String> {
    let (dso, mut lines) = (map_file(&library(settings(scratch)), &scratch.path("names"), None), Lines::default());
    let spin = dso.symbol(start_of(&dso, "spin").unwrap()).unwrap();
    let stacks = (spin.start..spin.start + spin.size).map(|offset| lines.frames(&dso, offset).to_vec());
    let shown = stacks.max_by_key(Vec::len).unwrap().into_iter().map(|frame| {
        let file = frame.file.unwrap_or_default();
        format!("{} {}:{}", frame.function.unwrap_or_default(), file.rsplit('/').next().unwrap(), frame.line)
    });
    shown.collect()
}

const EXPECTED: [&str; 3] = ["innermost names.c:14", "middle names.c:15", "spin names.c:18"];

#[test]
fn inline_frames_come_from_every_form_of_dwarf() {
    for flags in ["-g", "-gdwarf-4", "-g -no-pie", "-g -gz=zlib", "-g -gsplit-dwarf", "-gdwarf-4 -gsplit-dwarf"] {
        let scratch = Scratch::new();
        build(&scratch, flags);
        assert_eq!(deepest_frames(&scratch), EXPECTED, "{flags}");
    }
}

#[test]
fn a_dwo_file_from_another_build_is_not_used() {
    let scratch = Scratch::new();
    build(&scratch, "-g -gsplit-dwarf");
    scratch.shell("mv names kept").ok();
    build(&scratch, "-g -gsplit-dwarf -DSPIN=other");
    scratch.shell("mv kept names").ok();
    let frames = deepest_frames(&scratch);
    assert!(frames.len() <= 1 && !frames.concat().contains("other"), "{frames:?}");
}

#[test]
fn a_swept_binary_is_let_go() {
    let (scratch, mut lines) = (Scratch::new(), Lines::default());
    let (program, library) = (build(&scratch, "-g"), library(settings(&scratch)));
    for _ in 0..5 {
        let dso = map_file(&library, &program, None);
        assert!(!lines.frames(&dso, start_of(&dso, "spin").unwrap()).is_empty());
        drop(dso);
        library.sweep(|_| false);
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains(program.to_str().unwrap()));
}
