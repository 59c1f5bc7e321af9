//! What `record` tells the user. The bracketed lines are perf's, which scripts look for.

use std::path::{Path, PathBuf};

use super::flags::Flags;
use super::output::Written;
use crate::capture::stacks::Stacks;
use crate::capture::{Drain, Session};
use crate::notice;
use crate::perfdata::features::Features;
use crate::perfdata::{Attr, AttrFlags, EventDesc};
use crate::view::header::{attr_block, attr_suffix};

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

pub fn opened(flags: &Flags, session: &Session, features: &Features) {
    if flags.quiet {
        return;
    }
    for (wanted, opened) in session.stand_ins.iter().filter(|_| !flags.selection.events.is_empty()) {
        notice!("rperf: this machine cannot sample '{wanted}', so '{opened}' stands in for it");
    }
    flags.target.why_unmeasurable().inspect(|diagnosis| notice!("rperf: {diagnosis}"));
    session.notices.iter().for_each(|text| notice!("rperf: {text}"));
    if flags.verbosity > 0 {
        notice!("mmap size {}B", session.ring_size);
    }
    for EventDesc { attr, name, ids } in &session.events {
        if flags.verbosity > 0 {
            notice!("{name}: {} descriptors, stack snapshots of {} bytes", ids.len(), attr.sample_stack_user);
        }
        attributes(flags, attr, name, features);
    }
    if flags.delay.is_some() {
        notice!("Events disabled");
    }
}

pub fn attributes(flags: &Flags, attr: &Attr, name: &str, features: &Features) {
    if flags.verbosity > 1 {
        notice!("{}", attr_block(attr, name, &features.pmu_mappings));
    }
}

/// The answer to `evlist` on the control descriptor.
pub fn event_list(session: &Session, features: &Features, detail: &str) {
    for EventDesc { attr, name, .. } in &session.events {
        let rate = if attr.flags.contains(AttrFlags::FREQ) { "sample_freq" } else { "sample_period" };
        match detail {
            "-v" => notice!("{name}{}", attr_suffix(attr, name, &features.pmu_mappings)),
            "-F" => notice!("{name}: {rate}={}", attr.sample_period),
            _ => notice!("{name}"),
        }
    }
}

pub fn size_limit(flags: &Flags, size: u64) {
    if !flags.quiet {
        notice!("[ perf record: perf size limit reached ({} KB), stopping session ]", size >> 10);
    }
}

pub fn switched(flags: &Flags, written: &Written, stamped: Option<&PathBuf>) {
    if !flags.quiet {
        stamped.inspect(|path| notice!("[ perf record: Dump {} ]", path.display()));
        losses(written);
    }
}

pub fn finished(
    flags: &Flags,
    written: &Written,
    name: Option<&Path>,
    stamped: Option<&PathBuf>,
    drain: &Drain<Stacks>,
) {
    if flags.quiet {
        return;
    }
    notice!("[ perf record: Woken up {} times to write data ]", drain.wakeups().max(1));
    stamped.inspect(|path| notice!("[ perf record: Dump {} ]", path.display()));
    let name = stamped.map(PathBuf::as_path).or(name).unwrap_or(Path::new("-")).display();
    let compression = written.compressed_sizes.map_or(String::new(), |(before, after)| {
        let ratio = before as f64 / after.max(1) as f64;
        format!(", compressed (original {:.3} MB, ratio is {ratio:.3})", megabytes(before))
    });
    let (size, samples) = (megabytes(written.size), written.tally.samples);
    notice!("[ perf record: Captured and wrote {size:.3} MB {name} ({samples} samples){compression} ]");
    written.stack_summary.iter().for_each(|summary| notice!("{summary}"));
    written.notices.iter().for_each(|text| notice!("rperf: {text}"));
    if let shortened @ 1.. = drain.shortened() {
        notice!(
            "rperf: {shortened} stack snapshots were cut short while the output was behind; a lower -F avoids that"
        );
    }
    losses(written);
}

fn losses(written: &Written) {
    let tally = &written.tally;
    if let lost @ 1.. = tally.lost() {
        let share = 100.0 * lost as f64 / (lost + tally.samples) as f64;
        notice!(
            "rperf: lost {lost} samples ({share:.2}%); a lower rate avoids that, and so does a larger -m if the rings filled"
        );
    }
    if tally.throttles != 0 {
        notice!(
            "rperf: the kernel throttled sampling {} times, taking no samples for up to a tick each time; \
             a lower rate, or a higher kernel.perf_event_max_sample_rate, avoids that",
            tally.throttles
        );
    }
}
