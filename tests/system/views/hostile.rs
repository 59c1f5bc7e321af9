//! Names that the profiled program chooses stay text.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::readers::{INFERNO, browse, firefox_functions, pprof, speedscope};
use super::weight;
use crate::support::{RPERF, Scratch, run};

const FUNCTION: &[u8] = b"a;b]]></title><script>alert('&amp;')</script>\"\n\x1b[2J\xff (x) 12";
const SHOWN: &str = r#"a;b]]></title><script>alert('&amp;')</script>"\x0a\x1b[2J\xff (x) 12"#;
const THREAD: &[u8] = b"# <t;\"\n\x1b\xff 1";
const THREAD_SHOWN: &str = r#"# <t;"\x0a\x1b\xff 1"#;

#[test]
fn names_stay_text_in_every_output() {
    let scratch = Scratch::new();
    scratch.compile("cc -O2", "views/renamed.c");
    let renaming = [b"placeholder=", FUNCTION].concat();
    run(scratch.command("objcopy", "renamed --redefine-sym").arg(OsStr::from_bytes(&renaming))).ok();
    run(scratch.command(RPERF, "flamegraph -e cpu-clock:u -- ./renamed").arg(OsStr::from_bytes(THREAD))).ok();
    for format in ["folded", "pprof", "firefox", "speedscope"] {
        scratch.rperf(&format!("export --format {format} -o {format}")).ok();
    }

    let pages = browse(&scratch, "flamegraph.svg", &[format!("click={SHOWN}"), "type=</script>".to_owned()]);
    assert_eq!((pages[1].frame(SHOWN).unwrap().text.as_str(), pages[1].scripts), (SHOWN, 1));
    assert!(pages[0].frame(THREAD_SHOWN).is_some() && pages[2].matched.ends_with("100.00% of the zoom"));

    let folded = scratch.read("folded");
    let stack = folded.lines().find(|line| line.contains("alert")).unwrap();
    assert!(stack.starts_with(r##"#_<t:"\x0a\x1b\xff_1;"##) && stack.contains(";a:b]]>"), "{stack}");
    let drawn = scratch.shell(&format!("{}/inferno-flamegraph folded", *INFERNO));
    assert!(drawn.stderr.is_empty() && drawn.ok().contains(&format!("total_samples=\"{}\"", weight(&folded, ""))));

    let raw = pprof(&scratch, "-raw pprof");
    assert!(raw.contains(SHOWN) && raw.contains(THREAD_SHOWN), "{raw}");
    let frames = speedscope(&scratch, "speedscope")["shared"]["frames"].take();
    assert!(frames.as_array().unwrap().iter().any(|frame| frame["name"] == SHOWN), "{frames}");
    assert!(firefox_functions(&scratch, "firefox").iter().any(|function| function["name"] == SHOWN));

    let diff = scratch.rperf("diff -s comm,symbol perf.data perf.data").ok();
    assert!(diff.contains(SHOWN) && diff.contains(THREAD_SHOWN) && !diff.contains('\x1b'), "{diff}");
    let separated = scratch.rperf("diff -q -t ; -s comm,symbol perf.data perf.data").ok();
    assert!(separated.lines().all(|row| row.matches(';').count() == 3), "{separated}");
}
