//! Following the kernel's modules, for which it writes no records.
//!
//! They are looked at after each round, so a change is known to lie between the ends of two rounds. A module gets its
//! range for all the time in which it can have been there, unless another can have had that range too. Then neither does.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

use super::synthesize::{Module, describe_module, loaded_modules};
use crate::perfdata::Attr;

/// Two cheap signs of a change: the number of device events so far, and of folders for modules.
struct Signs {
    events: File,
    folders: File,
}

impl Signs {
    fn open() -> Option<Self> {
        Some(Self { events: File::open("/sys/kernel/uevent_seqnum").ok()?, folders: File::open("/sys/module").ok()? })
    }

    fn read(&self) -> Option<([u8; 24], u64)> {
        let mut digits = [0; 24];
        self.events.read_at(&mut digits, 0).ok()?;
        Some((digits, self.folders.metadata().ok()?.nlink()))
    }
}

pub(super) struct ModuleWatch {
    /// What lays out the records.
    attr: Attr,
    signs: Option<Signs>,
    /// `None` while a module is on its way in or out, which the signs may not show again.
    last_signs: Option<([u8; 24], u64)>,
    history: History,
}

impl ModuleWatch {
    /// `None` for a kernel that has no modules.
    pub fn new(attr: Attr) -> Option<Self> {
        let signs = Signs::open();
        let last_signs = signs.as_ref().and_then(Signs::read);
        let (loaded, is_settled) = loaded_modules()?;
        let history = History { loaded, ..History::default() };
        Some(Self { attr, signs, last_signs: last_signs.filter(|_| is_settled), history })
    }

    /// Gives the records that belong to the round that ends. `newest` is the latest time so far, if the rings tell.
    pub fn end_round(&mut self, newest: Option<u64>) -> Vec<u8> {
        let signs = self.signs.as_ref().and_then(Signs::read);
        let look = (signs.is_none() || signs != self.last_signs).then(loaded_modules).flatten();
        if let Some((_, is_settled)) = look {
            self.last_signs = signs.filter(|_| is_settled);
        }
        let changes = self.history.end_round(look.map(|(modules, _)| modules), newest);
        changes.iter().flat_map(|it| describe_module(&self.attr, &it.module, it.is_loaded, it.time)).collect()
    }
}

struct Change {
    module: Module,
    is_loaded: bool,
    time: u64,
}

#[derive(Default)]
struct History {
    loaded: Vec<Module>,
    /// Changes that are sure to have happened only by the end of the next round.
    leaving: Vec<Module>,
    arriving: Vec<Module>,
    /// No later than the last look.
    since: u64,
}

impl History {
    /// `loaded` is `None` if nothing has changed.
    fn end_round(&mut self, loaded: Option<Vec<Module>>, newest: Option<u64>) -> Vec<Change> {
        let missing = |from: &[Module], among: &[Module]| -> Vec<Module> {
            from.iter().filter(|module| !among.iter().any(|other| other.is(module))).cloned().collect()
        };
        let (gone, new) = loaded.map_or_else(Default::default, |loaded| {
            let earlier = std::mem::replace(&mut self.loaded, loaded);
            (missing(&earlier, &self.loaded), missing(&self.loaded, &earlier))
        });
        let meets = |module: &Module, others: &[Module]| others.iter().any(|other| other.overlaps(module));
        let mut changes = Vec::new();
        let mut note = |modules: Vec<Module>, is_loaded, time| {
            changes.extend(modules.into_iter().map(|module| Change { module, is_loaded, time }));
        };
        let (mut replaced, still_leaving) = self.leaving.drain(..).partition::<Vec<_>, _>(|old| meets(old, &new));
        let (just_replaced, leaving) = gone.iter().cloned().partition::<Vec<_>, _>(|old| meets(old, &new));
        replaced.extend(just_replaced);
        let (arriving, unopposed) = new.into_iter().partition::<Vec<_>, _>(|module| meets(module, &replaced));
        note(replaced, false, self.since);
        note(unopposed, true, self.since);
        let arrived = missing(&std::mem::replace(&mut self.arriving, arriving), &gone);
        self.leaving = leaving;
        match newest {
            Some(newest) => {
                note(still_leaving, false, newest);
                note(arrived, true, newest);
                self.since = newest;
            }
            None => self.leaving.extend(still_leaving),
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each look lists modules by letter, of which only `c` has a place of its own. Rounds end at 10, 20 and so on.
    fn changes(looks: &[&str], has_times: bool) -> String {
        let module = |name: char| Module::made_up(&name.to_string(), if name == 'c' { 0x9000 } else { 0x1000 });
        let mut history = History { loaded: vec![module('a')], ..History::default() };
        let rounds = (1..).zip(looks).flat_map(|(round, look)| {
            history.end_round(Some(look.chars().map(module).collect()), has_times.then_some(10 * round))
        });
        let texts = rounds.map(|it| format!("{}{}@{}", if it.is_loaded { '+' } else { '-' }, it.module.name, it.time));
        texts.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_range_has_no_module_while_two_can_have_had_it() {
        for (looks, expected) in [
            (&["a", "ac", "c", "c", "c"][..], "+c@10 -a@40"),
            (&["a", "b", "b"], "-a@10 +b@30"),
            (&["a", "", "b", "b"], "-a@20 +b@40"),
            (&["", "", "b"], "-a@20 +b@20"),
            (&["b", "d", "d"], "-a@0 -b@10 +d@30"),
        ] {
            assert_eq!(changes(looks, true), expected, "{looks:?}");
        }
        assert_eq!(changes(&["c", "c", "c", "bc", "bc"], false), "+c@0 -a@0");
    }
}
