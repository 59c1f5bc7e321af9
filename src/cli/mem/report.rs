//! `rperf mem report`.

use std::ffi::OsString;

use anyhow::Result;

use super::{Flags, dump, option, switches};
use crate::cli::framework::{Command, Options, print_help};
use crate::cli::report;

pub static COMMAND: Command = Command {
    name: "mem report",
    summary: "Show sampled memory accesses by their latency; report's options work too",
    usage: &["[options]"],
    examples: &[
        ("rperf mem report --stdio -s mem", "How much latency each level of memory caused"),
        ("rperf mem report -D -x,", "Every sample, as CSV"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run: |words| run(Flags::default(), words),
};

const LOAD_KEYS: &str = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked";
/// Stores have no latency.
const STORE_KEYS: &str = "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked";

pub fn options() -> Options<Flags> {
    Flags::common()
        .value("-i --input <file>", "The recording to read: perf.data by default", |flags, value| {
            flags.input = Some(value.0.into());
            Ok(())
        })
        .value(
            "-s --sort <keys>",
            "Report's keys, and mem, snoop, tlb, locked, symbol_daddr and the like",
            |flags, value| {
                flags.sort = Some(value.0.into());
                Ok(())
            },
        )
        .flag("-D --dump-raw-samples", "Write one line for each sample", |flags, on| flags.dump = on)
        .flag("-U --hide-unresolved", "Leave out samples that are in no known function", |flags, on| {
            flags.hide_unresolved = on
        })
        .value("-x --field-separator <text>", "Put this between the columns", |flags, value| {
            value.string().map(|text| flags.separator = Some(text))
        })
        .refused("-T --type-profile", "data-type profiling is not built")
}

pub fn run(mut flags: Flags, words: &[OsString]) -> Result<u8> {
    let others = options().parse_known(&COMMAND, &mut flags, words)?;
    if others.iter().any(|word| word == "-h" || word == "--help") {
        return Ok(print_help(&COMMAND).map(|()| 0)?);
    }
    let mut line: Vec<OsString> = switches([(flags.force, "--force")]).collect();
    line.extend([option("--input", flags.input.as_ref()), option("--cpu", flags.cpus.as_ref())].concat());
    if flags.dump {
        return dump::run(&flags, &[line, others].concat());
    }
    let added: Vec<OsString> =
        switches([(flags.physical, ",phys_daddr"), (flags.page_size, ",data_page_size")]).collect();
    let keys = (flags.no_loads || !added.is_empty()).then(|| {
        let usual = OsString::from(if flags.no_loads { STORE_KEYS } else { LOAD_KEYS });
        [usual].into_iter().chain(added).collect()
    });
    line.extend(switches([(true, "--mem-mode"), (true, "-n"), (flags.hide_unresolved, "--hide-unresolved")]));
    line.extend(option("--sort", flags.sort.as_ref().or(keys.as_ref())));
    line.extend(option("--field-separator", flags.separator.clone().map(Into::into).as_ref()));
    flags.hand_over(&report::COMMAND, &[line, others].concat())
}
