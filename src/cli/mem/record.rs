//! `rperf mem record`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail, ensure};

use super::{Flags, option, switches};
use crate::cli::framework::{Arity, Command, Options, Spec, print_help};
use crate::cli::record;
use crate::event::memory::{self, Access};
use crate::{diagnosis, notice};

pub static COMMAND: Command = Command {
    name: "mem record",
    summary: "Sample loads and stores; record's options work too",
    usage: &["[options] [--] [<command>]"],
    examples: &[
        ("rperf mem record -t load --ldlat 100 ./app", "Only loads that take 100 cycles or more"),
        ("rperf mem record -e page-faults ./app", "The addresses of page faults, on any machine"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run: |words| run(Flags::default(), words),
};

fn options() -> Options<Flags> {
    Flags::common()
        .value("-e --event <event>", "One of those that '-e list' shows, or any other event", |flags, value| {
            value.string().map(|event| flags.events.push(event))
        })
        .value("--ldlat <cycles>", "Sample only loads that take at least this long", |flags, value| {
            value.number().map(|cycles| flags.latency = Some(cycles))
        })
        .flag("-U --all-user", "Sample only user space", |flags, on| flags.all_user = on)
        .flag("-K --all-kernel", "Sample only the kernel", |flags, on| flags.all_kernel = on)
}

pub fn run(mut flags: Flags, words: &[OsString]) -> Result<u8> {
    let specs = [options().specs(), (record::COMMAND.options)()].concat();
    let (own, workload) = words.split_at(start_of_workload(words, &specs));
    let others = options().parse_known(&COMMAND, &mut flags, own)?;
    if others.iter().any(|word| word == "-h" || word == "--help") {
        return Ok(print_help(&COMMAND).map(|()| 0)?);
    }
    let samplers = memory::samplers(flags.latency, flags.all_user || flags.all_kernel);
    if flags.events.iter().any(|event| event == "list") {
        ensure!(!samplers.is_empty(), diagnosis::no_memory_sampling());
        samplers.iter().for_each(|sampler| notice!("{:13}: available", sampler.tag));
        return Ok(0);
    }
    let mut specifications = Vec::new();
    for event in &flags.events {
        let tagged = samplers.iter().find(|sampler| sampler.tag == event);
        specifications.extend(tagged.map_or_else(|| vec![event.clone()], |sampler| sampler.specifications.clone()));
    }
    if specifications.is_empty() {
        ensure!(!samplers.is_empty(), diagnosis::no_memory_sampling());
        let is_wanted = |access| match access {
            Access::Load => !flags.no_loads,
            Access::Store => !flags.no_stores,
            Access::Both => !flags.no_loads && !flags.no_stores,
        };
        specifications.extend(samplers.into_iter().filter(|it| is_wanted(it.access)).flat_map(|it| it.specifications));
    }
    if specifications.is_empty() {
        bail!("this PMU cannot sample only {}; leave out -t", if flags.no_loads { "stores" } else { "loads" });
    }
    // The events come first, since --cgroup and --filter apply to those before them.
    let mut line: Vec<OsString> = specifications.into_iter().flat_map(|event| ["-e".into(), event.into()]).collect();
    line.extend(switches([
        (!flags.no_loads, "-W"),
        (true, "-d"),
        (flags.physical, "--phys-data"),
        (flags.page_size, "--data-page-size"),
        (flags.all_user, "--all-user"),
        (flags.all_kernel, "--all-kernel"),
    ]));
    line.extend(option("-C", flags.cpus.as_ref()));
    flags.hand_over(&record::COMMAND, &[&line, &others, workload].concat())
}

/// Where the options end. What follows is the workload's, even if it looks like one of ours.
fn start_of_workload(words: &[OsString], specs: &[Spec]) -> usize {
    let mut at = 0;
    while let Some(word) = words.get(at) {
        let spec = match word.as_bytes() {
            b"--" => break,
            [b'-', b'-', long @ ..] => {
                let named = |is: fn(&[u8], &[u8]) -> bool| {
                    specs.iter().find(|spec| spec.longs.iter().any(|it| is(it.as_bytes(), long)))
                };
                named(|name, long| name == long).or_else(|| named(<[u8]>::starts_with))
            }
            [b'-', letters @ ..] if !letters.is_empty() => {
                let spec_of = |letter: &u8| specs.iter().find(|spec| spec.short == Some((*letter).into()));
                let is_switch = |letter: &u8| spec_of(letter).is_none_or(|spec| spec.arity == Arity::None);
                letters
                    .split_last()
                    .filter(|(_, others)| others.iter().all(is_switch))
                    .and_then(|(last, _)| spec_of(last))
            }
            _ => break,
        };
        at += if matches!(spec.map(|spec| spec.arity), Some(Arity::Required(_))) { 2 } else { 1 };
    }
    at.min(words.len())
}
