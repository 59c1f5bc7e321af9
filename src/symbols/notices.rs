//! Telling the user why something has no name, and what would give it one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::dso::{Dso, Source};
use super::jit::Jit;
use super::locate::Trouble;
use super::origin::{DsoKind, Origin};

/// How each runtime is made to name its code, by the start of a file that it maps.
const RUNTIMES: [(&[&str], &str); 7] = [
    (&["node", "libnode"], "node --perf-basic-prof"),
    (&["libjvm"], "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or jcmd PID Compiler.perfmap"),
    (&["libcoreclr"], "DOTNET_PerfMapEnabled=1"),
    (&["beam"], "erl +JPperf true"),
    (&["ruby", "libruby"], "ruby --yjit-perf"),
    (&["julia", "libjulia"], "ENABLE_JITPROFILING=1 julia"),
    (&["wasmtime"], "wasmtime --profile=perfmap"),
];

pub fn about(origin: &Origin, dsos: &[Arc<Dso>]) -> Vec<String> {
    let damage = origin.saved.damage.iter();
    let damage = damage.map(|cause| format!("the names saved in the recording cannot be read: {cause}"));
    damage.chain(about_files(origin, dsos)).chain(about_kernel(origin, dsos)).chain(about_jits(dsos)).collect()
}

/// The first few names, and how many more there are.
fn listing<'a>(dsos: impl Iterator<Item = &'a Arc<Dso>>) -> Option<String> {
    const SHOWN: usize = 3;
    let names: BTreeSet<&str> = dsos.map(|dso| dso.long_name()).collect();
    let shown = names.iter().take(SHOWN).copied().collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => None,
        1..=SHOWN => Some(shown),
        count => Some(format!("{shown} and {} more", count - SHOWN)),
    }
}

fn about_files(origin: &Origin, dsos: &[Arc<Dso>]) -> Vec<String> {
    let stacks = match origin.needs_unwinding {
        true => "; dwarf call stacks end there, where those of 'record -g' would last",
        false => "",
    };
    let mut notices = Vec::new();
    let files = || dsos.iter().filter(|dso| dso.holds_code.load(Ordering::Relaxed) && dso.long_name().starts_with('/'));
    for (trouble, what) in [(Trouble::Missing, "gone or unreadable"), (Trouble::Changed, "changed since the recording")]
    {
        for (has_names, effect) in [
            (true, "the saved function names are used, without inline frames, lines or disassembly"),
            (false, "no function names; --symfs DIR gives a folder with the original files"),
        ] {
            let affected =
                files().filter(|dso| dso.troubles()[1] == Some(trouble) && dso.has_saved_names() == has_names);
            notices.extend(listing(affected).map(|names| format!("{what}: {names}: {effect}{stacks}")));
        }
    }
    notices
}

fn about_kernel(origin: &Origin, dsos: &[Arc<Dso>]) -> Vec<String> {
    let (settings, mut notices) = (&origin.settings, Vec::new());
    for dso in dsos {
        let Source::Kernel(kernel) = &dso.source else { continue };
        let [of_names, of_file] = dso.troubles();
        if let (Some(path), Some(trouble), false) = (&settings.vmlinux, of_file, settings.ignore_vmlinux) {
            let cause = match trouble {
                Trouble::Changed => "its build id is not that of the recording's kernel",
                _ => "it is not a readable kernel image with symbols",
            };
            notices.push(format!("{} is not used: {cause}", path.display()));
        }
        notices.extend(match (of_names, &settings.kallsyms) {
            (Some(Trouble::UnusableKallsyms), Some(path)) => {
                Some(format!("{} is not used: it is not a readable copy of kallsyms with addresses", path.display()))
            }
            _ if dso.has_saved_names() => None,
            (Some(Trouble::KernelRestricted), _) => Some(
                "kernel functions have no names, because /proc/kallsyms hides its addresses from this user; \
                 run as root, or: sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
                    .to_owned(),
            ),
            (Some(_), _) => Some(
                "kernel functions have no names, because the recording is of another kernel; \
                 give its image with -k, or its symbols with --kallsyms"
                    .to_owned(),
            ),
            (None, _) => (dso.has_loaded_names() && !kernel.has_reference() && !settings.live).then(|| {
                "the recording does not say where the kernel was loaded, so kernel names hold only for the same boot"
                    .to_owned()
            }),
        });
    }
    let is_nameless =
        |dso: &&Arc<Dso>| dso.kind() == DsoKind::Module && dso.troubles()[0].is_some() && !dso.has_saved_names();
    // A reason for the kernel is one for its modules too.
    let modules = listing(dsos.iter().filter(is_nameless)).filter(|_| notices.is_empty());
    notices.extend(
        modules.map(|names| format!("no function names for {names}: neither loaded nor found under /lib/modules")),
    );
    notices
}

fn about_jits(dsos: &[Arc<Dso>]) -> Vec<String> {
    let with = |flag: fn(&Jit) -> &AtomicBool| {
        listing(dsos.iter().filter(|dso| dso.jit().is_some_and(|(jit, _)| flag(jit).load(Ordering::Relaxed))))
    };
    let foreign = with(|jit| &jit.has_foreign_file).map(|names| {
        format!("the JIT names in {names} or its jitdump are not used, because another user owns them; -f uses them")
    });
    let ambiguous = with(|jit| &jit.was_ambiguous).map(|_| {
        "some JIT code has no name, because its address was reused; record with -k mono to tell the uses apart"
            .to_owned()
    });
    let unnamed = with(|jit| &jit.has_unnamed_code).map(|names| {
        let is_seen =
            |starts: &[&str]| dsos.iter().any(|dso| starts.iter().any(|start| dso.short_name().starts_with(start)));
        let flags: Vec<&str> = RUNTIMES.iter().filter(|(starts, _)| is_seen(starts)).map(|(_, flag)| *flag).collect();
        let how =
            if flags.is_empty() { "the runtime's option for perf maps or jitdump".into() } else { flags.join("; ") };
        format!("some samples are in generated code that is not named in {names}; to name it, use {how}")
    });
    foreign.or(ambiguous).or(unnamed).into_iter().collect()
}
