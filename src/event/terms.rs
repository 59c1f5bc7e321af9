//! What the terms between slashes and the modifiers after them do to an event.

use super::pmu::{self, Alias, Format, Pmu};
use super::syntax::{self, Fault, MODIFIERS, Parsed, Term, fault};
use super::{Event, generic, vendor};
use crate::perfdata::attr::{AttrFlags, kind};
use crate::text::{did_you_mean, parse_cpu_list, printable};

/// The terms that any event takes.
const COMMON: [&str; 16] = [
    "name",
    "period",
    "freq",
    "time",
    "call-graph",
    "stack-size",
    "max-stack",
    "branch_type",
    "inherit",
    "no-inherit",
    "overwrite",
    "no-overwrite",
    "percore",
    "metric-id",
    "cpu",
    "config",
];

/// An event of this PMU that counts nothing yet.
pub fn on_pmu<'a>(pmu: &Pmu, at: &'a str) -> Parsed<'a, Event> {
    let Some(kind) = pmu.kind() else { return fault(at, format!("sysfs gives no type for the PMU '{}'", pmu.name)) };
    let mut event = Event { pmu: Some(pmu.name.clone()), uncore: pmu.is_uncore(), ..Event::default() };
    event.cpus = pmu.cpus().map(<[u32]>::to_vec);
    event.attr.kind = kind;
    Ok(event)
}

/// Makes `event` the one that `pmu` calls `name`, and says whether there is one. The PMU's own encoding
/// comes before the generic one. `given` are the user's terms, which may fill in parameters.
pub fn apply_name<'a>(event: &mut Event, pmu: &Pmu, name: &'a str, given: &[Term<'_>]) -> Parsed<'a, bool> {
    event.generic =
        generic::find(name).filter(|(kind, _)| if *kind == kind::SOFTWARE { pmu.name == "software" } else { pmu.core });
    let alias = pmu.alias(name);
    match (alias, event.generic, syntax::raw_code(name)) {
        (Some(alias), ..) => apply_alias(event, pmu, &alias, name, given)?,
        (_, Some((kind, config)), _) => {
            // With several kinds of core, the upper half of the config says which one is meant.
            let which = if pmu.core && pmu::is_hybrid() { u64::from(event.attr.kind) << 32 } else { 0 };
            (event.attr.kind, event.attr.config) = (kind, which | config);
        }
        (.., Some(code)) => event.attr.config = code,
        _ => match vendor::tables().or_else(|error| fault(name, error))?.event(pmu, name) {
            Some(known) => apply_alias(event, pmu, &known.alias, name, given)?,
            None => return Ok(false),
        },
    }
    Ok(true)
}

fn apply_alias<'a>(event: &mut Event, pmu: &Pmu, alias: &Alias, at: &'a str, given: &[Term<'_>]) -> Parsed<'a, ()> {
    let inside =
        |inner: Fault<'_>| Fault { at, message: format!("'{at}' stands for {}: {}", alias.terms, inner.message) };
    for term in syntax::terms(&alias.terms).map_err(inside)? {
        if term.value == Some("?") {
            if !given.iter().any(|given| given.key == term.key) {
                return fault(at, format!("'{at}' needs a value for its term '{}'", term.key));
            }
        // A vendor's suggested period would override the user's rate.
        } else if term.key != "period" && !apply_field(event, Some(pmu), term).map_err(inside)? {
            return fault(at, format!("'{at}' needs the term '{}', which this kernel's {} lacks", term.key, pmu.name));
        }
    }
    (event.scale, event.unit) = (alias.scale, printable(alias.unit.as_bytes()).into_owned());
    event.alias = Some(alias.name.clone());
    (event.per_package, event.snapshot) = (alias.per_package, alias.snapshot);
    Ok(())
}

/// Applies the user's terms. With `names_event`, one of them may be the name of an event of the PMU.
pub fn apply_terms<'a>(event: &mut Event, pmu: Option<&Pmu>, terms: &[Term<'a>], names_event: bool) -> Parsed<'a, ()> {
    let mut fields = Vec::new();
    let mut named = !names_event;
    let mut cpus = Vec::new();
    for &term in terms {
        if term.key == "cpu" {
            cpus.extend(cpus_of(term)?);
        } else if apply_setting(event, term)? {
        } else if let (Some(pmu), Some(name)) = (pmu, event_name(pmu, term)) {
            if named || !apply_name(event, pmu, name, terms)? {
                return unknown_term(Some(pmu), name, !named);
            }
            named = true;
        } else {
            fields.push(term);
        }
    }
    // Fields come last, so that they override those of a named event wherever they stand.
    let named_config = event.attr.config;
    for term in fields {
        if !apply_field(event, pmu, term)? {
            return unknown_term(pmu, term.key, false);
        }
    }
    event.generic = event.generic.filter(|_| event.attr.config == named_config);
    if !cpus.is_empty() {
        cpus.sort_unstable();
        cpus.dedup();
        (event.cpus, event.terms.has_cpus) = (Some(cpus), true);
    }
    Ok(())
}

/// The name in a term such as `mem-loads` or `event=mem-loads`.
fn event_name<'a>(pmu: Option<&Pmu>, term: Term<'a>) -> Option<&'a str> {
    match term.value {
        None => format_of(pmu, term.key).is_none().then_some(term.key),
        Some(value) => (term.key == "event" && value.starts_with(char::is_alphabetic)).then_some(value),
    }
}

fn unknown_term<'a, T>(pmu: Option<&Pmu>, key: &'a str, could_be_event: bool) -> Parsed<'a, T> {
    let Some(pmu) = pmu else { return fault(key, format!("unknown term '{key}'{}", did_you_mean(key, COMMON))) };
    let formats = pmu.format_names();
    let mut known: Vec<&str> = formats.iter().map(String::as_str).chain(COMMON).collect();
    if could_be_event {
        known.extend(pmu.event_names().iter().map(String::as_str));
        known.extend(vendor::tables().iter().flat_map(|tables| tables.events_of(pmu)).map(|event| &*event.alias.name));
        known.extend(generic::HARDWARE.into_iter().flatten().filter(|_| pmu.core));
    }
    let what = if could_be_event { "event or term" } else { "term" };
    let own = if formats.is_empty() { String::new() } else { format!("\nIts own terms are {}.", formats.join(", ")) };
    fault(key, format!("the PMU '{}' has no {what} '{key}'{}{own}", pmu.name, did_you_mean(key, known)))
}

fn cpus_of(term: Term<'_>) -> Parsed<'_, Vec<u32>> {
    let value = text_of(term)?;
    match pmu::named(value) {
        Some(pmu) => pmu.cpus().map_or_else(crate::sys::sysfs::online_cpus, |cpus| Ok(cpus.to_vec())),
        None => parse_cpu_list(value),
    }
    .or_else(|error| fault(value, error))
}

fn text_of(term: Term<'_>) -> Parsed<'_, &str> {
    term.value.map_or_else(|| fault(term.key, format!("the term '{}' needs a value", term.key)), Ok)
}

/// A term with no value is 1.
fn number_of(term: Term<'_>, least: u64, most: u64) -> Parsed<'_, u64> {
    let Some(value) = term.value else { return Ok(1) };
    match syntax::number(value) {
        Some(number) if (least..=most).contains(&number) => Ok(number),
        _ => fault(value, format!("the term '{}' takes a number from {least} to {most}", term.key)),
    }
}

fn format_of(pmu: Option<&Pmu>, key: &str) -> Option<Format> {
    Format::parse(key).or_else(|| pmu?.format(key))
}

/// Stores a term that is part of the event's encoding, and says whether it is one.
fn apply_field<'a>(event: &mut Event, pmu: Option<&Pmu>, term: Term<'a>) -> Parsed<'a, bool> {
    let Some(format) = format_of(pmu, term.key) else { return Ok(false) };
    if let (Some(pmu), kind::HARDWARE | kind::HW_CACHE) = (pmu, event.attr.kind) {
        return fault(
            term.key,
            format!("a generic event takes no '{}'; use the event's code on {}", term.key, pmu.name),
        );
    }
    format.store(&mut event.attr, number_of(term, 0, format.largest())?);
    Ok(true)
}

/// Stores a term that says how to measure, and says whether it is one.
fn apply_setting<'a>(event: &mut Event, term: Term<'a>) -> Parsed<'a, bool> {
    let switch = || number_of(term, 0, 1).map(|on| on == 1);
    let terms = &mut event.terms;
    match term.key {
        "name" => event.name = printable(text_of(term)?.as_bytes()).into_owned(),
        "metric-id" => terms.metric_id = Some(text_of(term)?.to_owned()),
        "period" => (terms.period, terms.frequency) = (Some(number_of(term, 0, i64::MAX as u64)?), None),
        "freq" => (terms.frequency, terms.period) = (Some(number_of(term, 0, u32::MAX.into())?), None),
        "time" => terms.time = Some(switch()?),
        "call-graph" => match text_of(term)? {
            mode @ ("auto" | "fp" | "dwarf" | "lbr" | "no") => terms.call_graph = Some(mode.to_owned()),
            other => return fault(other, "the term 'call-graph' takes auto, fp, dwarf, lbr or no"),
        },
        "stack-size" => terms.stack_size = Some(number_of(term, 1, 65528)? as u32),
        "max-stack" => terms.max_stack = Some(number_of(term, 0, u16::MAX.into())? as u16),
        "branch_type" => terms.branch_type = Some(text_of(term)?.to_owned()),
        "inherit" | "no-inherit" => terms.inherit = Some(switch()? == (term.key == "inherit")),
        "overwrite" | "no-overwrite" => terms.overwrite = Some(switch()? == (term.key == "overwrite")),
        "percore" => terms.percore = switch()?,
        "nr" | "aux-output" | "aux-action" | "aux-sample-size" | "ratio-to-prev" => {
            return fault(term.key, format!("the term '{}' is not supported", term.key));
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Applies an event's own modifiers together with its group's. Only a leader can be pinned or exclusive.
pub fn apply_modifiers<'a>(event: &mut Event, own: &'a str, of_group: &'a str) -> Parsed<'a, ()> {
    let mut precision = 0;
    for (letter, at) in
        [own, of_group].into_iter().flat_map(|text| text.char_indices().map(|(at, c)| (c, &text[at..=at])))
    {
        precision += u8::from(letter == 'p');
        match letter {
            'p' if precision > 3 => return fault(at, "the highest precision is ppp"),
            'b' => return fault(at, "the modifier 'b' is not supported: it needs BPF"),
            'R' => return fault(at, "the modifier 'R' is not supported: it needs retirement latency sampling"),
            _ if !MODIFIERS.contains(letter) => {
                return fault(at, format!("unknown modifier '{letter}'; the modifiers are u k h I G H p P S D W e"));
            }
            _ => {}
        }
    }
    let has = |letter: char| own.contains(letter) || of_group.contains(letter);
    let mut keep_only = |levels: &[(char, AttrFlags)]| {
        let given = levels.iter().any(|(letter, _)| has(*letter));
        levels.iter().for_each(|(letter, flag)| event.attr.flags.set(*flag, given && !has(*letter)));
        given
    };
    event.modifiers.privilege =
        keep_only(&[('u', AttrFlags::EXCLUDE_USER), ('k', AttrFlags::EXCLUDE_KERNEL), ('h', AttrFlags::EXCLUDE_HV)]);
    event.modifiers.virtualization = keep_only(&[('G', AttrFlags::EXCLUDE_GUEST), ('H', AttrFlags::EXCLUDE_HOST)]);
    for (letter, flag) in [('I', AttrFlags::EXCLUDE_IDLE), ('D', AttrFlags::PINNED), ('e', AttrFlags::EXCLUSIVE)] {
        event.attr.flags.set(flag, has(letter));
    }
    event.attr.set_precise_ip(precision);
    (event.modifiers.precise_max, event.modifiers.sample_read, event.modifiers.weak) = (has('P'), has('S'), has('W'));
    Ok(())
}
