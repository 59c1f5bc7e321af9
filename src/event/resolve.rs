//! Looking up what a written event stands for on this machine.

use super::pmu::{self, Pmu};
use super::syntax::{self, Item, Parsed, Term, Written, fault};
use super::terms::{apply_modifiers, apply_name, apply_terms, on_pmu};
use super::{Event, Tool, generic, grouping, vendor};
use crate::perfdata::attr::{Attr, kind, software};
use crate::sys::tracefs::Tracefs;
use crate::text::{did_you_mean, printable};

/// A few globs over every tracepoint, or a hundred events on every uncore box of a large server, stay below this.
pub const MOST_EVENTS: usize = 65_536;

pub fn all(specification: &str) -> Parsed<'_, Vec<Event>> {
    let mut events = Vec::new();
    for Item { group, events: written, modifiers } in syntax::items(specification)? {
        let mut found = Vec::new();
        for written in written {
            for mut event in one(written)? {
                apply_modifiers(&mut event, written.modifiers, modifiers)?;
                if event.is_clock() {
                    (event.scale, event.unit) = (Some(1e-6), "msec".into());
                }
                found.push(event);
            }
            if events.len() + found.len() > MOST_EVENTS {
                return fault(written.text, format!("more than {MOST_EVENTS} events"));
            }
        }
        match group {
            Some(name) => events.extend(grouping::group(found, name)),
            None => events.extend(found),
        }
    }
    Ok(grouping::lead_with_slots(events))
}

fn one(written: Written<'_>) -> Parsed<'_, Vec<Event>> {
    let terms = syntax::terms(written.terms.unwrap_or(""))?;
    let mut events = match (written.name, written.second) {
        (_, "") => return named(written, &terms),
        ("mem", _) => vec![breakpoint(written)?],
        _ => tracepoints(written)?,
    };
    events.iter_mut().try_for_each(|event| apply_terms(event, None, &terms, false))?;
    Ok(events)
}

fn plain(name: String, kind: u32, config: u64) -> Event {
    Event { name, attr: Attr { kind, config, ..Attr::default() }, ..Event::default() }
}

fn breakpoint(written: Written<'_>) -> Parsed<'_, Event> {
    const READ_WRITE: u32 = 3;
    const EXECUTE: u32 = 4;
    let mut event = plain(printable(written.text.as_bytes()).into_owned(), kind::BREAKPOINT, 0);
    let Some(address) = syntax::number(written.second) else {
        return fault(written.second, "a breakpoint's address is a number, such as 0x404028");
    };
    let access = written.access.chars().try_fold(0, |bits, letter| Some(bits | 1 << "rwx".find(letter)?));
    event.attr.bp_type = match access {
        Some(0) => READ_WRITE,
        Some(bits @ ..=EXECUTE) => bits,
        _ => return fault(written.access, "a breakpoint's access is r, w, rw or x"),
    };
    event.attr.config1 = address;
    event.attr.config2 = match (written.length, syntax::number(written.length)) {
        // x86 wants the size of a word here, and arm64 that of an instruction.
        ("", _) if event.attr.bp_type == EXECUTE && cfg!(target_arch = "x86_64") => 8,
        ("", _) => 4,
        (_, Some(length @ 1..)) => length,
        _ => return fault(written.length, "a breakpoint's length is a number of bytes: 1, 2, 4 or 8"),
    };
    Ok(event)
}

fn tracepoints(written: Written<'_>) -> Parsed<'_, Vec<Event>> {
    let find = || -> anyhow::Result<Vec<Event>> {
        let tracefs = Tracefs::find()?;
        let found = tracefs.matching(written.name, written.second)?;
        let is_glob = written.text.contains(['*', '?', '[']);
        let event = |tracepoint: &crate::sys::tracefs::Tracepoint| {
            let name = if is_glob { format!("{}:{}", tracepoint.system, tracepoint.name) } else { written.text.into() };
            Ok(plain(printable(name.as_bytes()).into_owned(), kind::TRACEPOINT, tracefs.id(tracepoint)?))
        };
        found.iter().map(event).collect()
    };
    find().or_else(|error| {
        // In `cycles:uz` the mistake is the modifier.
        if named(Written { terms: None, ..written }, &[]).is_ok() {
            apply_modifiers(&mut Event::default(), written.second, "")?;
        }
        fault(written.text, error)
    })
}

fn named<'a>(written: Written<'a>, terms: &[Term<'a>]) -> Parsed<'a, Vec<Event>> {
    let name = written.name;
    let typed = || printable(written.text.as_bytes()).into_owned();
    let tool_name = if name == "tool" { written.terms.unwrap_or(name) } else { name };
    if let Some(tool) = Tool::ALL.into_iter().find(|tool| tool.name().eq_ignore_ascii_case(tool_name)) {
        let event = plain(typed(), kind::SOFTWARE, software::DUMMY);
        return Ok(vec![Event { tool: Some(tool), unit: "ns".into(), ..event }]);
    }
    let generic = generic::find(name);
    let fixed = generic.or_else(|| syntax::raw_code(name).map(|code| (kind::RAW, code)));
    if let Some((kind, config)) = fixed.filter(|(kind, _)| *kind == kind::SOFTWARE || pmu::cores().next().is_none()) {
        let mut event = Event { generic, ..plain(typed(), kind, config) };
        apply_terms(&mut event, None, terms, false)?;
        return Ok(vec![event]);
    }
    let pmus = if written.terms.is_some() && fixed.is_none() { pmu::matching(name) } else { Vec::new() };
    let (mut events, by_pmu) = match pmus.is_empty() {
        true => (on_each_pmu_that_has(written, terms, fixed.map(|(kind, _)| kind))?, false),
        false => (on_pmus(&pmus, written, terms)?, true),
    };
    let several = events.len() > 1;
    for event in &mut events {
        let pmu = event.pmu.as_deref().unwrap_or_default();
        let on_hybrid_core = pmu::is_hybrid() && pmu::named(pmu).is_some_and(|pmu| pmu.core);
        let renamed = !event.name.is_empty();
        let shared = if renamed { event.name.clone() } else { typed() };
        let inside = printable(written.terms.unwrap_or("").as_bytes());
        event.name = match (by_pmu, renamed) {
            (true, false) if several => format!("{pmu}/{inside}/{}", written.modifiers),
            (false, false) if on_hybrid_core => {
                format!("{pmu}/{name}{}{inside}/{}", if inside.is_empty() { "" } else { "," }, written.modifiers)
            }
            _ if several => format!("{shared} [{pmu}]"),
            _ => shared.clone(),
        };
        event.shared_name = several.then_some(shared);
    }
    Ok(events)
}

/// `pmu/terms/`. A glob may match PMUs that lack the event, as long as one has it.
fn on_pmus<'a>(pmus: &[&Pmu], written: Written<'a>, terms: &[Term<'a>]) -> Parsed<'a, Vec<Event>> {
    let (mut events, mut first_fault) = (Vec::new(), None);
    for &pmu in pmus {
        let mut event = on_pmu(pmu, written.name)?;
        match apply_terms(&mut event, Some(pmu), terms, true) {
            Ok(()) => events.push(event),
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    first_fault.filter(|_| events.is_empty()).map_or(Ok(events), Err)
}

/// `name` or `name/terms/`. `fixed` is the type of a generic or raw event.
fn on_each_pmu_that_has<'a>(written: Written<'a>, terms: &[Term<'a>], fixed: Option<u32>) -> Parsed<'a, Vec<Event>> {
    let name = written.name;
    let in_sysfs = |pmu: &&Pmu| pmu.event_names().iter().any(|known| known.eq_ignore_ascii_case(name));
    let mut pmus: Vec<&Pmu> = match fixed {
        // A raw code means something else on each kind of core, so it goes to the kernel's default one.
        Some(kind::RAW) => pmu::cores().min_by_key(|pmu| pmu.kind() != Some(kind::RAW)).into_iter().collect(),
        Some(_) => pmu::cores().collect(),
        None => pmu::all().iter().filter(in_sysfs).collect(),
    };
    if pmus.is_empty() {
        let tables = vendor::tables().or_else(|error| fault(name, error))?;
        pmus = pmu::all().iter().filter(|pmu| tables.event(pmu, name).is_some()).collect();
    }
    if pmus.is_empty() {
        return unknown(written);
    }
    let event = |pmu: &Pmu| {
        let mut event = on_pmu(pmu, name)?;
        apply_name(&mut event, pmu, name, terms)?;
        if fixed == Some(kind::RAW) {
            event.attr.kind = kind::RAW;
        }
        apply_terms(&mut event, Some(pmu), terms, false).map(|()| event)
    };
    pmus.into_iter().map(event).collect()
}

fn unknown<T>(written: Written<'_>) -> Parsed<'_, T> {
    let name = written.name;
    let tables = vendor::tables().or_else(|error| fault(name, error))?;
    let mut known = generic::names();
    known.extend(Tool::ALL.map(|tool| tool.name().to_owned()));
    known.extend(pmu::all().iter().flat_map(Pmu::event_names).cloned());
    known.extend(tables.events.iter().map(|event| event.alias.name.clone()));
    let message = if tables.events.iter().any(|event| event.alias.name.eq_ignore_ascii_case(name)) {
        format!("the event '{name}' is in the vendor's table, but this machine has no PMU for it")
    } else if written.terms.is_some() {
        let mut families: Vec<&str> = pmu::all().iter().map(Pmu::family).collect();
        families.dedup();
        let short = families.iter().map(|family| family.trim_start_matches("uncore_"));
        let hint = did_you_mean(name, families.iter().copied().chain(short).chain(known.iter().map(String::as_str)));
        format!("unknown PMU or event '{name}'{hint}\nThis machine's PMUs are {}.", families.join(", "))
    } else {
        let hint = did_you_mean(name, known);
        let advice = match hint.is_empty() && tables.events.is_empty() && name.contains(['.', '_']) {
            true => tables.advice(),
            false => "'rperf list' shows the events.".into(),
        };
        format!("unknown event '{name}'{hint}\n{advice}")
    };
    fault(name, message)
}
