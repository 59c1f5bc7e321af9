//! `rperf annotate`.

pub mod flags;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;

use anyhow::{Result, anyhow, bail, ensure};

use self::flags::{Flags, Interface, options};
use super::framework::{Command, usage_error};
use super::shared::{Input, Loaded, Output};
use crate::notice;
use crate::perfdata::{AttrFlags, Header};
use crate::pipeline;
use crate::profile::{Detail, Spec};
use crate::symbols::Lines;
use crate::text::{did_you_mean, printable};
use crate::view::annotate::{Annotation, Function, Heading};
use crate::view::browser;
use crate::view::dump::Dump;
use crate::view::report::{self, EventGroup, percent_of};

pub static COMMAND: Command = Command {
    name: "annotate",
    summary: "Show where the samples fall in a function's instructions and source",
    usage: &["[options] [function]"],
    examples: &[
        ("rperf annotate", "Every function of perf.data, hottest first"),
        ("rperf annotate --stdio2 parse", "One function as text, with jump arrows"),
        ("rperf annotate --stdio -l -M intel parse", "Its hottest source lines first, then Intel syntax"),
        ("rperf annotate -k vmlinux schedule", "A kernel function, with source lines"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    match &options().parse_anywhere(&COMMAND, &mut flags, words)?[..] {
        [] => {}
        [name] => flags.symbol = Some(printable(name.as_encoded_bytes()).into_owned()),
        _ => return Err(usage_error("annotate takes one function; quote a name that has spaces")),
    }
    flags.shown.check()?;
    flags.shown.printer.columns = flags.columns().map_err(usage_error)?;
    flags.shown.printer.color = flags.color.is_on();

    let input = flags.profile.open_first()?;
    if flags.dumps {
        return dump(input);
    }
    let spec = Spec { leaf_detail: Detail::Address, stack_detail: None, ..flags.profile.spec(&input.session.header)? };
    let mut loaded = flags.profile.read(input, &spec, Input::with_progress)?;
    let printed = chosen_functions(&flags, &loaded).and_then(|groups| match flags.interface {
        Some(Interface::Browser) | None if browser::is_possible() => browse(&flags, &mut loaded, &groups),
        _ => print(&flags, &loaded, groups),
    });
    // The notices may explain a failure, so they come first.
    loaded.finish().and(printed).map(|()| 0)
}

fn dump(Input { session, blocks, reading }: Input) -> Result<u8> {
    let (mut out, dump) = (Output::paged()?, Dump::new(&session, &reading.path));
    let outcome =
        pipeline::run(&session, blocks, &Dump::plan(&session.header), &dump, |text| Ok(out.write_all(text.as_ref())?))?;
    report::summaries::print_stats(&mut out, &session.header, &outcome.totals, false)?;
    out.finish()?;
    reading.finish(outcome.totals).map(|()| 0)
}

fn table_settings(flags: &Flags, header: &Header) -> report::Settings {
    let groups = match flags.groups {
        Some(false) => Vec::new(),
        forced => report::Settings::groups_of(header, forced.is_some()),
    };
    report::Settings { groups, skip_empty: flags.skips_empty, percent_limit: flags.percent_limit, ..Default::default() }
}

/// Opens the hottest function that has code, or else says why the hottest has none.
fn browse(flags: &Flags, loaded: &mut Loaded, groups: &[(EventGroup, Vec<Function>)]) -> Result<()> {
    let functions = || groups.iter().flat_map(|(_, functions)| functions);
    let list = |function: &Function| Annotation::new(function.clone(), &flags.shown.listing, &mut Lines::default());
    let Some(first) = functions().find(|function| list(function).is_ok()) else {
        let failures =
            functions().filter_map(|function| Some((function.name().into(), format!("{:#}", list(function).err()?))));
        return explain_failures(flags, failures.collect(), false);
    };
    let (settings, shown) = (table_settings(flags, &loaded.session.header), flags.shown.clone());
    browser::annotate(
        std::mem::take(&mut loaded.profile),
        &loaded.session,
        settings,
        shown.listing,
        shown.printer,
        first.name(),
    )
}

/// For each event or group, the functions to show, hottest first.
fn chosen_functions(
    flags: &Flags,
    Loaded { profile, session, .. }: &Loaded,
) -> Result<Vec<(EventGroup, Vec<Function>)>> {
    let tables = table_settings(flags, &session.header).tables(profile);
    let mut chosen: Vec<_> = tables.into_iter().map(|group| (Function::all(profile, &group.events), group)).collect();
    let names: BTreeSet<String> =
        chosen.iter().flat_map(|(all, _)| all).map(|function| function.name().into()).collect();
    ensure!(!names.is_empty(), "no samples are in a named function");
    if let Some(wanted) = &flags.symbol {
        let is_exact = names.contains(wanted);
        let is_wanted = |name: &str| if is_exact { name == wanted } else { without_signature(name) == wanted };
        if !names.iter().any(|name| is_wanted(name)) {
            let hint = did_you_mean(wanted, names.iter().map(|name| without_signature(name)));
            bail!("no samples are in a function named '{wanted}'{hint}");
        }
        chosen.iter_mut().for_each(|(functions, _)| functions.retain(|function| is_wanted(function.name())));
    }
    let is_hot = |function: &Function| {
        let mut shares = function.totals.iter().zip(&function.event_totals);
        shares.any(|(own, all)| percent_of(own.period, all.period) >= flags.percent_limit)
    };
    Ok(chosen.into_iter().map(|(functions, group)| (group, functions.into_iter().filter(is_hot).collect())).collect())
}

/// `n::A::f` for `int n::A::f<int>(int) const`, which is how people name a C++ function.
fn without_signature(name: &str) -> &str {
    let (mut depth, mut start, mut end) = (0_usize, 0, name.len());
    for (index, byte) in name.bytes().enumerate() {
        let before = &name.as_bytes()[..index];
        let is_operator = ["operator", "operator<", "operator<<"].iter().any(|it| before.ends_with(it.as_bytes()));
        if is_operator && b"< ".contains(&byte) {
            continue;
        }
        let is_top = depth == 0 && !before.ends_with(b"operator");
        match byte {
            b'(' if is_top && !name[index..].starts_with("(anonymous namespace)") => {
                return name[start..end.min(index)].trim_end();
            }
            b'@' if is_top && !name.ends_with("@plt") => return &name[..index],
            b'[' if is_top && name[index..].starts_with("[abi:") => end = end.min(index),
            b'<' if is_top && index > 0 => end = end.min(index),
            b':' if is_top && before.ends_with(b":") => end = name.len(),
            b' ' if is_top => (start, end) = (index + 1, name.len()),
            _ => {}
        }
        depth = (depth + usize::from(b"<(".contains(&byte))).saturating_sub(b">)".contains(&byte).into());
    }
    name
}

fn print(flags: &Flags, loaded: &Loaded, groups: Vec<(EventGroup, Vec<Function>)>) -> Result<()> {
    let (mut out, mut debug_info, mut text) = (Output::paged()?, Lines::default(), String::new());
    let (mut failures, mut has_printed) = (Vec::new(), false);
    for (group, functions) in groups {
        let attr = loaded.session.header.events.get(group.events[0]).map(|event| &event.attr);
        let frequency = attr.filter(|attr| attr.flags.contains(AttrFlags::FREQ)).map(|attr| attr.sample_period);
        let heading = Heading { title: &group.title, is_group: group.is_group, frequency };
        for function in functions {
            let (name, dso) = (function.name().to_owned(), function.dso.clone());
            let annotation = match Annotation::new(function, &flags.shown.listing, &mut debug_info) {
                Ok(annotation) => annotation,
                Err(cause) => {
                    failures.push((name, format!("{cause:#}")));
                    continue;
                }
            };
            if flags.is_verbose {
                let file = dso.binary().map(|binary| printable(binary.elf().path().as_os_str().as_encoded_bytes()));
                notice!("rperf: {name} is in {}", file.as_deref().unwrap_or(dso.long_name()));
            }
            text.clear();
            match flags.interface {
                Some(Interface::Stdio2) => flags.shown.printer.stdio2(&annotation, &heading, &mut text)?,
                _ => flags.shown.printer.stdio(&annotation, &heading, &mut text)?,
            }
            out.write_all(text.as_bytes())?;
            has_printed = true;
        }
    }
    out.finish()?;
    explain_failures(flags, failures, has_printed)
}

/// Each cause is given once, with the hottest function that it affects. It is an error if nothing else was shown.
fn explain_failures(flags: &Flags, mut failures: Vec<(String, String)>, has_printed: bool) -> Result<()> {
    let mut causes = BTreeSet::new();
    failures.retain(|(_, cause)| !flags.skips_missing && causes.insert(cause.clone()));
    let mut messages = failures.iter().map(|(name, cause)| format!("cannot annotate {name}: {cause}"));
    let error = if has_printed { None } else { messages.next() };
    messages.filter(|_| !flags.profile.input.quiet).for_each(|message| notice!("rperf: {message}"));
    error.map_or(Ok(()), |message| Err(anyhow!(message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpp_function_is_known_by_its_bare_name() {
        for (name, expected) in [
            ("int n::A::f<int>(int) const", "n::A::f"),
            ("std::vector<int, X>::clear()", "std::vector<int, X>::clear"),
            ("(anonymous namespace)::work(char const*) [clone .cold]", "(anonymous namespace)::work"),
            ("A::operator()(int)", "A::operator()"),
            ("A::operator<(A const&)", "A::operator<"),
            ("str[abi:cxx11]()", "str"),
            ("clock_nanosleep@GLIBC_2.2.5", "clock_nanosleep"),
            ("<T as core::fmt::Debug>::fmt", "<T as core::fmt::Debug>::fmt"),
        ] {
            assert_eq!(without_signature(name), expected);
        }
    }
}
