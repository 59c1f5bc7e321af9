//! The options that say what to measure, shared by the commands that capture.

use anyhow::{Context, Result, ensure};
use nix::unistd::User;

use crate::capture::Target;
use crate::cli::framework::{Options, Value};
use crate::event::Event;
use crate::text::parse_cpu_list;

/// `-a`, `-C`, `-p`, `-t` and `-u`. The caller fills in the command, and calls [`Target::settle`].
pub fn options() -> Options<Target> {
    Options::<Target>::default()
        .flag("-a --all-cpus", "Measure everything that runs, on all CPUs", |target, on| target.all_cpus = on)
        .value("-C --cpu <cpus>", "Measure everything that runs on these CPUs, as in 0,2-3", |target, value| {
            let cpus = parse_cpu_list(value.text()?)?;
            ensure!(!cpus.is_empty(), "the list is empty");
            target.cpus = Some(cpus);
            Ok(())
        })
        .value("-p --pid <pids>", "Measure these running processes, with all their threads", |target, value| {
            ids(value).map(|pids| target.pids.extend(pids))
        })
        .value("-t --tid <tids>", "Measure these running threads", |target, value| {
            ids(value).map(|tids| target.tids.extend(tids))
        })
        .value("-u --uid <user>", "Measure this user's processes, and those that they start", |target, value| {
            user_id(value.text()?.trim()).map(|uid| target.uid = Some(uid))
        })
}

/// Spaces separate too, as in `-p "$(pidof x)"`.
fn ids(value: Value<'_>) -> Result<Vec<i32>> {
    let id = |word: &str| word.parse().ok().filter(|&id| id > 0).with_context(|| format!("'{word}' is not a task id"));
    let ids: Vec<i32> = value.list()?.flat_map(str::split_whitespace).map(id).collect::<Result<_>>()?;
    ensure!(!ids.is_empty(), "the list is empty");
    Ok(ids)
}

fn user_id(user: &str) -> Result<u32> {
    let named = User::from_name(user).ok().flatten().map(|user| user.uid.as_raw());
    named.or_else(|| user.parse().ok()).with_context(|| format!("there is no user '{user}'"))
}

/// Carries out `-G`: each name goes to the next of the events given so far that has no cgroup, and an empty name skips
/// one. A single name goes to all of them.
pub fn assign_cgroups(events: &mut [Event], names: &str) -> Result<()> {
    ensure!(!events.is_empty(), "it applies to the events before it, so give -e first");
    let names: Vec<&str> = names.split(',').map(str::trim).collect();
    let assigned = events.iter().rposition(|event| event.cgroup.is_some()).map_or(0, |last| last + 1);
    let open = &mut events[assigned..];
    ensure!(names.len() <= open.len(), "there are more cgroups than events before it");
    let repeats = if names.len() == 1 { open.len() } else { names.len() };
    for (event, name) in open.iter_mut().zip(names.iter().cycle().take(repeats)) {
        event.cgroup = (!name.is_empty()).then(|| (*name).to_owned());
    }
    Ok(())
}
