//! `--graph-opts errors`, on a made-up graph and made-up BTF.

use rperf::ftrace::ErrorPaths;

use super::summaries::read_all;
use crate::support::Scratch;

const GRAPH: &str = "\
open() {
  unlock(); /* ret=0xfffffffe */
  is_ready(); /* ret=0xffffffff */
  probe() {
    check [fs](); /* ret=0xfffffff3 */
  } /* probe ret=0x0 */
  walk.isra.0() {
    lookup(); /* ret=0xfffffffffffffffe */
    unlock(); /* ret=0xfffffffffffffffe */
    size(); /* ret=0xfffffffe */
  } /* walk.isra.0 ret=0xfffffffe */
} /* open ret=0xfffffffffffffffe */
open() {
  unlock(); /* ret=0xfffffffe */
} /* open ret=0x3 */
";

const MARGIN: &str = " 0)     cat-90     |               |  ";

fn error_paths(scratch: &Scratch, graph: &str, colour: bool) -> String {
    let with_margin = |line: &str| format!("{}{line}\n", if line.starts_with("CPU") { "" } else { MARGIN });
    let lines: String = graph.lines().map(with_margin).collect();
    read_all(&mut ErrorPaths::new(scratch.path(""), colour), &lines).replace(MARGIN, "")
}

fn btf(types: &[u32], names: &str) -> Vec<u8> {
    let size = 4 * types.len() as u32;
    let words = [&[0x1_eb9f, 24, 0, size, size, names.len() as u32], types].concat();
    words.iter().flat_map(|word| word.to_le_bytes()).chain(names.bytes()).collect()
}

fn with_types() -> Scratch {
    let names = "\0open\0unlock\0is_ready\0lookup\0size\0";
    let [int, pointer, typedef, function, prototype] = [1, 2, 8, 12, 13].map(|kind| kind << 24);
    // The ids are 1: int, 2: bool, 3: long, 4: a pointer, 5: a typedef of long.
    let mut types = vec![0, int, 4, 1 << 24, 0, int, 1, 4 << 24, 0, int, 8, 1 << 24, 0, pointer, 0, 0, typedef, 3];
    let functions = [("open", 5), ("unlock", 0), ("is_ready", 2), ("lookup", 4), ("size", 3)];
    for (id, (name, returns)) in (6..).step_by(2).zip(functions) {
        types.extend([0, prototype, returns, names.find(name).unwrap() as u32, function, id]);
    }
    let scratch = Scratch::new();
    scratch.write("vmlinux", btf(&types, names));
    scratch.write("fs", btf(&[0, prototype, 1, names.len() as u32, function, 16], "check\0"));
    scratch
}

#[test]
fn types_decide_what_is_an_error() {
    let expected = "\
open() {
  probe() {
    check [fs](); /* = -EACCES */
  } /* probe */
  walk.isra.0() {
    lookup(); /* = -ENOENT */
  } /* walk.isra.0 = -ENOENT */
} /* open = -ENOENT */
";
    assert_eq!(error_paths(&with_types(), GRAPH, false), expected);
}

#[test]
fn without_types_only_what_is_passed_up_counts() {
    let graph =
        GRAPH.replacen("0xfffffffe", "0xfffffff5", 1).replace("size(); /* ret=0xfffffffe", "size(); /* ret=0x1");
    let expected = "\
open() {
  walk.isra.0() {
    lookup(); /* = -ENOENT */
  } /* walk.isra.0 = -ENOENT */
} /* open = -ENOENT */
";
    assert_eq!(error_paths(&Scratch::new(), &graph, false), expected);
}

#[test]
fn no_path_crosses_lost_events() {
    let graph = "open() {\nCPU:0 [LOST 9 EVENTS]\n  lookup(); /* = -512 */\n} /* open = 0x0 */\n";
    let expected = "CPU:0 [LOST 9 EVENTS]\n  lookup(); /* = \x1b[1;31m-ERESTARTSYS\x1b[0m */\n";
    assert_eq!(error_paths(&with_types(), graph, true), expected);
}
