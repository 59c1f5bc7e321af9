use super::*;

const TEXT: u64 = 0xffff_ffff_9a00_0000;
const MODULE: u64 = 0xffff_ffff_c000_0000;

fn map_kernel(library: &Library, build_id: Option<BuildId>) -> Mapping {
    let mmap = Mmap { start: TEXT, offset: TEXT, length: 1 << 24, build_id, ..code(b"[kernel.kallsyms]_text") };
    library.map(&mmap, CpuMode::Kernel, 0).unwrap()
}

#[test]
fn kallsyms_from_another_boot_is_shifted_and_names_modules() {
    let scratch = Scratch::new();
    let text = format!("ffffffff81000000 T _text\nffffffff81000100 t work\n{:x} t probe\t[snd_hda]\n", MODULE + 0x40);
    let library = library(Settings { kallsyms: Some(scratch.write("kallsyms", text)), ..settings(&scratch) });
    let kernel = map_kernel(&library, None);
    assert_eq!((name_at(&kernel, TEXT + 0x104, 0), kernel.dso.short_name()), (Some("work"), "[kernel.kallsyms]"));
    let module =
        library.map(&Mmap { start: MODULE, ..code(b"/lib/modules/1/snd-hda.ko.xz") }, CpuMode::Kernel, 0).unwrap();
    assert_eq!((name_at(&module, MODULE + 0x44, 0), module.dso.short_name()), (Some("probe"), "[snd_hda]"));
    assert_eq!(name_at(&library.map_ksymbol(0x500, 16, b"bpf_prog_1"), 0x50f, 0), Some("bpf_prog_1"));
}

#[test]
fn a_module_ends_where_the_next_one_starts() {
    let library = library(Settings::default());
    let map = |start, name| library.map(&Mmap { start, length: 0x9000, ..code(name) }, CpuMode::Kernel, 0).unwrap();
    assert_eq!(map(MODULE + 0x2000, b"[later]").end, MODULE + 0xb000);
    assert_eq!(map(MODULE, b"[earlier]").end, MODULE + 0x2000);
}

#[test]
fn another_kernel_never_takes_the_running_ones_names() {
    let scratch = Scratch::new();
    let mut header = Header::default();
    header.features.os_release = Some("0.1".into());
    let library = Library::new(settings(&scratch), &header, SavedNames::default());
    for id in [None, BuildId::new(b"another kernel")] {
        assert_eq!(name_at(&map_kernel(&library, id), TEXT + 0x10_0000, 0), None);
    }
    assert_notice(&library, "another kernel");
}

#[test]
fn a_vmlinux_is_relocated_and_must_match() {
    let scratch = Scratch::new();
    let vmlinux = scratch.path("vmlinux");
    std::fs::rename(
        build(&scratch, "-Wl,--defsym=_text=start_kernel -Dmain=start_kernel -nostartfiles -e start_kernel"),
        &vmlinux,
    )
    .unwrap();
    let with_vmlinux = || library(Settings { vmlinux: Some(vmlinux.clone()), ..settings(&scratch) });
    let kernel = map_kernel(&with_vmlinux(), build_id(&vmlinux));
    assert_eq!((name_at(&kernel, TEXT + 1, 0), kernel.dso.short_name()), (Some("start_kernel"), "[kernel.kallsyms]"));

    let library = with_vmlinux();
    assert_eq!(name_at(&map_kernel(&library, BuildId::new(b"another kernel")), TEXT + 1, 0), None);
    assert_notice(&library, "its build id is not that of the recording's kernel");
}
