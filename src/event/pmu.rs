//! The machine's performance monitoring units, as sysfs describes them. Each file is read on first use.

use std::ops::RangeInclusive;
use std::sync::{LazyLock, OnceLock};

use crate::perfdata::attr::Attr;
use crate::sys::sysfs;

const DEVICES: &str = "bus/event_source/devices";
/// Files beside an event's own, which say how to read its counts.
const COMPANIONS: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

#[derive(Debug)]
pub struct Pmu {
    pub name: String,
    /// Whether it holds a CPU's own counters, and so knows the generic hardware events.
    pub core: bool,
    event_names: OnceLock<Vec<String>>,
    cpus: OnceLock<Option<Vec<u32>>>,
    identifier: OnceLock<Option<String>>,
}

/// A name for a set of terms, from sysfs or a vendor's table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Alias {
    pub name: String,
    pub terms: String,
    pub scale: Option<f64>,
    pub unit: String,
    pub per_package: bool,
    pub snapshot: bool,
}

/// Where a term's value goes in the attribute.
#[derive(Debug, PartialEq, Eq)]
pub struct Format {
    /// 0 for `config`, 1 for `config1` and so on.
    word: usize,
    mask: u64,
}

/// Every PMU, with numbered instances in order.
pub fn all() -> &'static [Pmu] {
    static ALL: LazyLock<Vec<Pmu>> = LazyLock::new(|| {
        let mut pmus: Vec<Pmu> = sysfs::list(DEVICES).into_iter().map(Pmu::new).collect();
        pmus.sort_by(|a, b| (a.family(), a.name.len(), &a.name).cmp(&(b.family(), b.name.len(), &b.name)));
        pmus
    });
    &ALL
}

pub fn cores() -> impl Iterator<Item = &'static Pmu> + Clone {
    all().iter().filter(|pmu| pmu.core)
}

/// Whether the machine has more than one kind of core.
pub fn is_hybrid() -> bool {
    cores().count() > 1
}

pub fn named(name: &str) -> Option<&'static Pmu> {
    all().iter().find(|pmu| pmu.name == name)
}

/// The PMU of this name, or else all that [`Pmu::matches`] it.
pub fn matching(pattern: &str) -> Vec<&'static Pmu> {
    named(pattern).map_or_else(|| all().iter().filter(|pmu| pmu.matches(pattern)).collect(), |pmu| vec![pmu])
}

impl Pmu {
    fn new(name: String) -> Self {
        // A server has hundreds of PMUs, and most names tell without a look.
        let core = match &*name {
            "cpu" | "cpum_cf" => true,
            "software" | "tracepoint" | "breakpoint" | "kprobe" | "uprobe" | "msr" | "power" => false,
            name => !name.starts_with("uncore_") && sysfs::root().join(DEVICES).join(name).join("cpus").exists(),
        };
        Self { name, core, event_names: OnceLock::new(), cpus: OnceLock::new(), identifier: OnceLock::new() }
    }

    pub fn read(&self, file: &str) -> Option<String> {
        sysfs::read(&format!("{DEVICES}/{}/{file}", self.name))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let mut names = sysfs::list(&format!("{DEVICES}/{}/{folder}", self.name));
        names.sort();
        names
    }

    /// The value for [`Attr::kind`].
    pub fn kind(&self) -> Option<u32> {
        self.read("type")?.parse().ok()
    }

    /// The only CPUs on which its events open, if it has such a limit.
    pub fn cpus(&self) -> Option<&[u32]> {
        let file = if self.core { "cpus" } else { "cpumask" };
        self.cpus.get_or_init(|| sysfs::cpu_list(&format!("{DEVICES}/{}/{file}", self.name))).as_deref()
    }

    /// The model of a system PMU, which the CPU's id does not tell.
    pub fn identifier(&self) -> Option<&str> {
        self.identifier.get_or_init(|| self.read("identifier")).as_deref()
    }

    pub fn is_uncore(&self) -> bool {
        !self.core && self.cpus().is_some()
    }

    /// The name without the number, or the address in hexadecimal, that tells its instances apart.
    pub fn family(&self) -> &str {
        let is_instance = |suffix: &str| {
            suffix.bytes().all(|byte| byte.is_ascii_digit() || (suffix.len() > 2 && byte.is_ascii_hexdigit()))
        };
        self.name.rsplit_once('_').filter(|(_, suffix)| is_instance(suffix)).map_or(&self.name, |(family, _)| family)
    }

    /// Whether a glob names it or its family, with or without `uncore_`.
    pub fn matches(&self, pattern: &str) -> bool {
        let glob = pattern.contains(['*', '?', '[']).then(|| glob::Pattern::new(pattern).ok()).flatten();
        let unnumbered = self.name.trim_end_matches(|c: char| c.is_ascii_digit());
        let mut names = [&*self.name, self.family(), unnumbered]
            .into_iter()
            .flat_map(|name| [name, name.trim_start_matches("uncore_")]);
        names.any(|name| glob.as_ref().map_or_else(|| name.eq_ignore_ascii_case(pattern), |glob| glob.matches(name)))
    }

    pub fn format_names(&self) -> Vec<String> {
        self.list("format")
    }

    pub fn format(&self, term: &str) -> Option<Format> {
        Format::parse(&self.read(&format!("format/{term}"))?)
    }

    /// The events that the kernel names.
    pub fn event_names(&self) -> &[String] {
        self.event_names.get_or_init(|| {
            let mut names = self.list("events");
            names.retain(|name| !COMPANIONS.iter().any(|suffix| name.ends_with(suffix)));
            names
        })
    }

    pub fn has_event(&self, name: &str) -> bool {
        self.event_names().iter().any(|known| known == name)
    }

    pub fn alias(&self, name: &str) -> Option<Alias> {
        let name = self.event_names().iter().find(|known| known.eq_ignore_ascii_case(name))?;
        let [scale, unit, per_package, snapshot] =
            COMPANIONS.map(|suffix| self.read(&format!("events/{name}{suffix}")));
        Some(Alias {
            name: name.clone(),
            terms: self.read(&format!("events/{name}"))?,
            scale: scale.and_then(|scale| scale.parse().ok()),
            unit: unit.unwrap_or_default(),
            per_package: per_package.is_some_and(|flag| flag != "0"),
            snapshot: snapshot.is_some_and(|flag| flag != "0"),
        })
    }
}

impl Format {
    /// Parses `config:0-7,32-35`. A bare `config1` is the whole word.
    pub fn parse(text: &str) -> Option<Self> {
        let (word, ranges) = text.split_once(':').unwrap_or((text, "0-63"));
        let word = ["config", "config1", "config2", "config3", "config4"].iter().position(|name| *name == word)?;
        let bits = |range: &str| -> Option<RangeInclusive<u32>> {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(first.parse().ok()?..=last.parse().ok().filter(|last| *last < 64)?)
        };
        let mask =
            ranges.split(',').try_fold(0, |mask, range| Some(bits(range)?.fold(mask, |mask, bit| mask | 1 << bit)))?;
        (mask != 0).then_some(Self { word, mask })
    }

    pub fn largest(&self) -> u64 {
        u64::MAX >> self.mask.count_zeros()
    }

    /// Spreads `value` over the field's bits, from the lowest up, in place of what they held.
    pub fn store(&self, attr: &mut Attr, value: u64) {
        let words = [&mut attr.config, &mut attr.config1, &mut attr.config2, &mut attr.config3, &mut attr.config4];
        let places = (0..64).filter(|bit| self.mask >> bit & 1 == 1);
        let spread = places.zip(0..).fold(0, |spread, (place, bit)| spread | (value >> bit & 1) << place);
        *words[self.word] = *words[self.word] & !self.mask | spread;
    }
}
