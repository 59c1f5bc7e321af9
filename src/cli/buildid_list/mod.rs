//! `rperf buildid-list`.

mod hits;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::framework::{Command, Options, usage_error};
use super::shared::{Input, InputFlags, Output};
use crate::capture::{Image, kernel_mappings};
use crate::perfdata::BuildId;
use crate::perfdata::features::bit;
use crate::pipeline::Totals;
use crate::symbols::{build_id_of, running_kernel_build_id};
use crate::sys::files::open_regular;
use crate::text::printable;

pub static COMMAND: Command = Command {
    name: "buildid-list",
    summary: "List the build ids of the binaries in a recording",
    usage: &["[options]"],
    examples: &[
        ("rperf buildid-list", "The binaries that perf.data needs for its names"),
        ("rperf buildid-list -i /bin/ls", "The build id of a program"),
        ("rperf buildid-list -k", "The build id of the running kernel"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

/// Binaries by name.
type Listing = BTreeSet<(String, Option<BuildId>)>;

#[derive(Default)]
struct Flags {
    input: InputFlags,
    with_hits: bool,
    kernel: bool,
    kernel_maps: bool,
}

fn options() -> Options<Flags> {
    let input = InputFlags::options().pick(&[("--input", "-i --input <file>"), ("--force", "-f --force")]);
    Options::<Flags>::default()
        .include(input, |flags| &mut flags.input)
        .flag("-H --with-hits", "List the binaries that samples hit, with an id or not", |flags, on| {
            flags.with_hits = on
        })
        .flag("-k --kernel", "Print the running kernel's build id", |flags, on| flags.kernel = on)
        .flag("-m --kernel-maps", "List the running kernel and its modules", |flags, on| flags.kernel_maps = on)
        .ignored("-v --verbose", "there is nothing more to say")
}

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    if let Some(word) = options().parse_anywhere(&COMMAND, &mut flags, words)?.first() {
        return Err(usage_error(format!("unexpected '{}': name a recording or a program with -i", word.display())));
    }
    let mut out = Output::paged()?;
    let program = || build_id_of(&open_regular(flags.input.paths.last()?).ok()?);
    if flags.kernel {
        writeln!(out, "{}", running_kernel_build_id().context("/sys/kernel/notes holds no build id")?)?;
    } else if flags.kernel_maps {
        let mut lines = String::new();
        kernel_mappings(Image::Code, |mmap| {
            // The kernel's path ends in the name of its first symbol.
            let name = mmap.path.split_inclusive(|byte| *byte == b']').next().unwrap_or_default();
            let (start, end) = (mmap.start, mmap.start.saturating_add(mmap.length));
            lines += &format!("{:40} {start:16x} {end:16x} {}\n", id_text(mmap.build_id), printable(name));
        });
        ensure!(!lines.is_empty(), "the kernel hides its addresses from this user; run as root");
        out.write_all(lines.as_bytes())?;
    } else if let Some(id) = program() {
        writeln!(out, "{id}")?;
    } else {
        let Input { session, blocks, reading } = flags.input.open()?;
        let features = &session.header.features;
        // Without a list in the header, the ids are in the records.
        let (listing, totals) = if flags.with_hits || !features.lists(bit::BUILD_ID) {
            hits::find(&session, blocks)?
        } else {
            let listed = features.build_ids.iter().map(|entry| (printable(&entry.path).into_owned(), Some(entry.id)));
            (listed.collect(), Totals::default())
        };
        listing.iter().try_for_each(|(name, id)| writeln!(out, "{:40} {name}", id_text(*id)))?;
        out.flush()?;
        reading.finish(totals)?;
    }
    out.finish().map(|()| 0)
}

fn id_text(id: Option<BuildId>) -> String {
    id.map(|id| id.to_string()).unwrap_or_default()
}
