//! A `perf.data` file, through the commands that read one. Its length picks the command.

#![no_main]

const COMMANDS: [&str; 7] = [
    "script --header --show-mmap-events --show-task-events --show-switch-events --show-lost-events",
    "script",
    "report --stdio",
    "report --stdio --no-children --sort pid,cpu,dso,symbol,srcline",
    "report --header-only -I",
    "report -D",
    "report --stdio --mem-mode",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = rperf_fuzz::write("perf.data", bytes);
    let words = COMMANDS[bytes.len() % COMMANDS.len()].split(' ').map(Into::into);
    // An empty root keeps this machine's binaries, which are slow to load, out of it.
    let paths = ["--symfs".into(), rperf_fuzz::folder().into(), "-i".into(), file.into()];
    rperf::cli::main(words.chain(paths).collect());
});
