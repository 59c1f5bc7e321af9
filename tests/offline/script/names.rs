//! Where names come from.

use rperf::perfdata::{CpuMode, Sample};

use super::script;
use crate::support::builder::Builder;
use crate::support::{Scratch, run};

/// Links a program in which `_Z4worki` starts 0x100 bytes after `_text`, which is at `address`.
fn link(scratch: &Scratch, name: &str, address: u64) {
    let source = ".text\n.globl _text, _Z4worki\n_text: .space 0x100\n.type _Z4worki, %function\n\
        _Z4worki: .space 0x100\n.size _Z4worki, 0x100\n";
    scratch.write("code.s", source);
    let flags =
        format!("-nostdlib -static -no-pie code.s -o {name} -Wl,-e,_text,-z,max-page-size=4096,-Ttext={address:#x}");
    run(&mut scratch.command("cc", &format!("{flags},--build-id=none"))).ok();
}

#[test]
fn kernel_names_come_from_kallsyms_or_a_vmlinux() {
    let (scratch, mut builder) = (Scratch::new(), Builder::new());
    builder.stack("_Z5otherv", 1);
    assert_eq!(script(&builder, "-G -F ip,sym").ok(), " ffffffff81000110 _Z5otherv\n");
    assert_eq!(script(&builder, "-G -F ip,sym --demangle-kernel").ok(), " ffffffff81000110 other()\n");

    builder.save(&scratch, "perf.data");
    link(&scratch, "image", 0xffff_ffff_8100_0000);
    assert_eq!(
        scratch.rperf("script -G -F ip,sym,dso --vmlinux image --show-kernel-path").ok(),
        " ffffffff81000110 _Z4worki (image)\n"
    );
    assert!(!scratch.rperf("script -G -F ip,sym --vmlinux image --ignore-vmlinux").ok().contains("work"));
}

#[test]
fn programs_are_found_under_symfs_and_demangled() {
    let (scratch, mut builder) = (Scratch::new(), Builder::new());
    builder.map(CpuMode::User, 0x40_1000, 0x1000, 0x1000, b"/nowhere");
    builder.sample(Sample { misc: CpuMode::User as u16, ip: 0x40_1104, ..Sample::default() }).save(&scratch, "in");
    link(&scratch, "nowhere", 0x40_1000);
    for (options, expected) in [
        ("", "[unknown] (/nowhere+0x1104)"),
        ("--symfs . --demangle", "work(int)+0x4 (/nowhere+0x1104)"),
        ("--symfs . --no-demangle", "_Z4worki+0x4 (/nowhere+0x1104)"),
    ] {
        let printed = scratch.rperf(&format!("script --input in -G -F ip,sym,symoff,dsoff {options}")).ok();
        assert_eq!(printed, format!("           401104 {expected}\n"));
    }
}

#[test]
fn modules_go_by_their_paths_on_request() {
    const MODULE: u64 = 0xffff_ffff_c000_0000;
    let mut builder = Builder::new();
    builder.map(CpuMode::Kernel, MODULE, 0x1000, 0, b"/lib/modules/made-up.ko");
    builder.sample(Sample { misc: CpuMode::Kernel as u16, ip: MODULE, ..Sample::default() });
    assert_eq!(script(&builder, "-G -F ip,dso").ok(), " ffffffffc0000000 ([made_up])\n");
    assert_eq!(
        script(&builder, "-G -F ip,dso --show-kernel-path").ok(),
        " ffffffffc0000000 (/lib/modules/made-up.ko)\n"
    );
}

#[test]
fn hostile_names_stay_text() {
    let mut builder = Builder::new();
    builder.comm(b"a\nb\x1b").map(CpuMode::User, 0x1000, 0x1000, 0, b"/\x07");
    builder.sample(Sample { misc: CpuMode::User as u16, ip: 0x1000, ..Sample::default() });
    assert_eq!(script(&builder, "-G -F comm,ip,dso").ok(), "      a\\x0ab\\x1b              1000 (/\\x07)\n");
}

#[test]
fn where_a_module_has_been_nothing_is_named_until_the_next_one() {
    const START: u64 = 0xffff_ffff_c000_0000;
    let (mut builder, sample) =
        (Builder::new(), Sample { misc: CpuMode::Kernel as u16, ip: START + 8, ..Sample::default() });
    for name in ["[first]", "[unknown]", "[second]"] {
        builder.map(CpuMode::Kernel, START, 0x1000, 0, name.as_bytes()).sample(sample);
    }
    let run = script(&builder, "-G -F ip,dso");
    assert!(!run.stderr.contains("unknown"), "{}", run.stderr);
    assert_eq!(
        run.ok(),
        ["[first]", "[unknown]", "[second]"].map(|name| format!(" ffffffffc0000008 ({name})\n")).concat()
    );
}
