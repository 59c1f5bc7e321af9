use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rperf::perfdata::bytes::Word;
use rperf::perfdata::sample::context;
use rperf::perfdata::{CpuMode, Sample};
use rperf::symbols::{Library, Settings};

use crate::support::builder::Builder;
use crate::support::{Scratch, assert_same_text};

const BASE: u64 = 0x1000_0000;

/// A recording with samples spread evenly over a binary's code.
fn sweep(scratch: &Scratch, binary: &Path, samples: u64) {
    let path = binary.as_os_str().as_bytes();
    let library = Library::new(Settings::default(), &Default::default(), Default::default());
    let dso = library.map(&rperf::perfdata::record::Mmap { path, ..Default::default() }, CpuMode::User, 0).unwrap().dso;
    let found = dso.binary().unwrap();
    let mut builder = Builder::new();
    builder.map(CpuMode::User, BASE, 1 << 28, 0, path);
    for section in [".plt", ".plt.got", ".plt.sec", ".text"].iter().filter_map(|name| found.elf().section(name)) {
        let (start, size) = (found.offset_of(section.address).unwrap(), section.data.len() as u64);
        for offset in (start..start + size).step_by((size / samples).max(3) as usize) {
            let (ip, misc) = (BASE + offset, CpuMode::User as u16);
            let callchain = &[context::USER, ip].map(Word::new);
            builder.sample(Sample { misc, ip, period: 1, callchain, ..Sample::default() });
        }
    }
    builder.save(scratch, "perf.data");
}

#[track_caller]
fn assert_like_perf(scratch: &Scratch, what: &str, options: &str) -> String {
    let command = format!("script -i perf.data {options}");
    let ours = scratch.rperf(&command).ok();
    assert_same_text(what, &scratch.perf(&command).ok(), &ours);
    ours
}

#[test]
fn each_linkers_layout() {
    for flags in
        ["", "-no-pie", "-static", "-fuse-ld=gold", "-fuse-ld=lld", "-fcf-protection -Wl,-z,ibtplt", "-s -rdynamic"]
    {
        let scratch = Scratch::new();
        sweep(&scratch, &scratch.compile(&format!("cc -O2 {flags}"), "symbols/names.c"), 4000);
        assert!(assert_like_perf(&scratch, flags, "-F ip,sym,symoff,dso").contains("@plt"), "{flags}");
    }
}

#[test]
fn the_c_and_cpp_libraries_and_a_rust_program() {
    let scratch = Scratch::new();
    let library = |name| scratch.shell(&format!("realpath $(cc -print-file-name={name})")).ok().trim().to_owned();
    scratch.write("rust.rs", "fn main() { println!(\"{:?}\", std::env::args().collect::<Vec<_>>()) }");
    let mut rustc = std::process::Command::new("rustc");
    crate::support::run(rustc.arg(scratch.path("rust.rs")).arg("-o").arg(scratch.path("rust"))).ok();
    for binary in [library("libc.so.6").into(), library("libstdc++.so.6").into(), scratch.path("rust")] {
        sweep(&scratch, &binary, 10_000);
        assert_like_perf(&scratch, &binary.display().to_string(), "-F ip,sym,symoff -G");
    }
    assert!(assert_like_perf(&scratch, "mangled", "-F ip,sym -G --no-demangle").contains(" _"));
    // Rust's own library has code that belongs to a file, but to no one line of it.
    assert!(scratch.rperf("report -s srcline -g none -q").ok().contains(".rs:0\n"));
}

#[test]
fn mini_debug_info() {
    let scratch = Scratch::new();
    let program = scratch.compile("cc -O2", "symbols/names.c");
    scratch
        .shell(
            "objcopy --only-keep-debug names mini && xz mini && objcopy -S --add-section .gnu_debugdata=mini.xz names",
        )
        .ok();
    sweep(&scratch, &program, 1000);
    assert!(scratch.rperf("script -i perf.data -F ip,sym").ok().contains(" spin\n"));
}

/// perf finds the lines of a program only if it is not position-independent.
#[test]
fn lines_from_dwz_dwp_and_zstd() {
    for (flags, afterwards) in [
        ("-g", "cp names twin && dwz -m shared -M shared names twin"),
        ("-g", "cp names twin && dwz -5 -m shared -M $PWD/shared names twin"),
        ("-gdwarf-4 -gsplit-dwarf", "dwp -o names.dwp *.dwo && rm *.dwo"),
        ("-g", "objcopy --compress-debug-sections=zstd names"),
    ] {
        let scratch = Scratch::new();
        let program = scratch.compile(&format!("cc -O2 -no-pie {flags}"), "symbols/names.c");
        sweep(&scratch, &program, 100);
        let before = scratch.rperf("script -i perf.data -F ip,sym,srcline").ok();
        assert!(before.contains(" innermost") && before.contains("names.c:14"), "{before}");
        if !flags.contains("split") {
            assert_like_perf(&scratch, flags, "-F ip,sym,srcline -S spin");
        }
        scratch.shell(afterwards).ok();
        assert_same_text(afterwards, &before, &scratch.rperf("script -i perf.data -F ip,sym,srcline").ok());
    }
}

#[test]
fn the_kernel_and_the_vdso_with_a_cold_and_a_warm_cache() {
    let scratch = Scratch::new();
    scratch.write(
        "clock.c",
        "#include <time.h>\nint main() { while (clock() < CLOCKS_PER_SEC / 5) for (int i = 0; i < 99; i++) time(0); }",
    );
    scratch.shell("cc -O2 clock.c -o clock").ok();
    scratch.perf("record -q -g -e cpu-clock -o perf.data ./clock").ok();
    for state in ["cold", "warm"] {
        let text = assert_like_perf(&scratch, state, "-F ip,sym,symoff,dso --no-inline");
        assert!(text.contains("do_syscall_64") && text.contains("time+0x"), "{text}");
    }
    assert_eq!(scratch.shell("stat -c %a .cache/rperf .cache/rperf/*kernel*").ok(), "700\n600\n");
}
