//! `-F`: which fields each kind of event prints.

use anyhow::{Result, bail, ensure};
use bitflags::bitflags;

use crate::perfdata::attr::kind;
use crate::perfdata::{EventDesc, Header, SampleType};
use crate::text::did_you_mean;

bitflags! {
    /// Each is spelled as its name in lower case, but for `bpf-output`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Fields: u64 {
        const COMM = 1 << 0;
        const TID = 1 << 1;
        const PID = 1 << 2;
        const TIME = 1 << 3;
        const CPU = 1 << 4;
        const EVENT = 1 << 5;
        const TRACE = 1 << 6;
        const IP = 1 << 7;
        const SYM = 1 << 8;
        const DSO = 1 << 9;
        const DSOFF = 1 << 10;
        const ADDR = 1 << 11;
        const SYMOFF = 1 << 12;
        const SRCLINE = 1 << 13;
        const SRCCODE = 1 << 14;
        const PERIOD = 1 << 15;
        const IREGS = 1 << 16;
        const UREGS = 1 << 17;
        const BRSTACK = 1 << 18;
        const BRSTACKSYM = 1 << 19;
        const BRSTACKOFF = 1 << 20;
        const DATA_SRC = 1 << 21;
        const WEIGHT = 1 << 22;
        const INS_LAT = 1 << 23;
        const RETIRE_LAT = 1 << 24;
        const PHYS_ADDR = 1 << 25;
        const DATA_PAGE_SIZE = 1 << 26;
        const CODE_PAGE_SIZE = 1 << 27;
        const MISC = 1 << 28;
        const TOD = 1 << 29;
        const CGROUP = 1 << 30;
        const BPF_OUTPUT = 1 << 31;
        const INSN = 1 << 32;
        const INSNLEN = 1 << 33;
        // The rest have values only in decoded hardware traces and guests, so they are blank, as in perf.
        const FLAGS = 1 << 34;
        const CALLINDENT = 1 << 35;
        const SYNTH = 1 << 36;
        const IPC = 1 << 37;
        const MACHINE_PID = 1 << 38;
        const VCPU = 1 << 39;
    }
}

/// perf's other fields.
const REFUSED: [&str; 6] = ["brstackinsn", "brstackinsnlen", "brstackdisasm", "brcntr", "disasm", "metric"];

/// Each field that needs something recorded, that thing's name in perf's message, and how to record it.
const NEEDS: [(Fields, SampleType, &str, &str); 16] = [
    (Fields::IP, SampleType::IP, "IP", ""),
    (Fields::ADDR, SampleType::ADDR, "ADDR", "-d"),
    (Fields::DATA_SRC, SampleType::DATA_SRC, "DATA_SRC", "-d"),
    (Fields::WEIGHT, SampleType::WEIGHT.union(SampleType::WEIGHT_STRUCT), "WEIGHT", "-W"),
    (Fields::TID, SampleType::TID, "TID", ""),
    (Fields::PID, SampleType::TID, "TID", ""),
    (Fields::TIME, SampleType::TIME, "TIME", "-T"),
    (Fields::CPU, SampleType::CPU, "CPU", "--sample-cpu"),
    (Fields::IREGS, SampleType::REGS_INTR, "IREGS", "-I"),
    (Fields::UREGS, SampleType::REGS_USER, "UREGS", "--user-regs"),
    (Fields::PHYS_ADDR, SampleType::PHYS_ADDR, "PHYS_ADDR", "--phys-data"),
    (Fields::DATA_PAGE_SIZE, SampleType::DATA_PAGE_SIZE, "DATA_PAGE_SIZE", "--data-page-size"),
    (Fields::CODE_PAGE_SIZE, SampleType::CODE_PAGE_SIZE, "CODE_PAGE_SIZE", "--code-page-size"),
    (Fields::INS_LAT, SampleType::WEIGHT_STRUCT, "WEIGHT_STRUCT", "-W"),
    (Fields::RETIRE_LAT, SampleType::WEIGHT_STRUCT, "WEIGHT_STRUCT", "-W"),
    (Fields::CGROUP, SampleType::CGROUP, "CGROUP", "--all-cgroups"),
];

impl Fields {
    const PLACE: Self = Self::IP.union(Self::SYM).union(Self::SYMOFF).union(Self::DSO);

    fn spellings(self) -> impl Iterator<Item = (String, Self)> {
        self.iter_names().map(|(name, field)| (name.to_lowercase().replace("bpf_", "bpf-"), field))
    }

    fn parse(name: &str) -> Result<Self> {
        ensure!(!REFUSED.contains(&name), "the field '{name}' is not supported");
        match Self::all().spellings().find(|(spelling, _)| spelling.eq_ignore_ascii_case(name)) {
            Some((_, field)) => Ok(field),
            None => bail!("'{name}' is not a field{}", did_you_mean(name, Self::all().spellings().map(|it| it.0))),
        }
    }
}

/// Events of one class print the same fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Hardware,
    Software,
    Tracepoint,
    Raw,
    Breakpoint,
    Cache,
    Other,
    /// What perf makes from hardware traces. No event here is of it.
    Synthesized,
}

impl Class {
    const ALL: [(Self, &str); 8] = [
        (Self::Hardware, "hw"),
        (Self::Software, "sw"),
        (Self::Tracepoint, "trace"),
        (Self::Raw, "raw"),
        (Self::Breakpoint, "break"),
        (Self::Cache, ""),
        (Self::Other, ""),
        (Self::Synthesized, "synth"),
    ];

    fn of(event: &EventDesc, header: &Header) -> Self {
        let is_core = |name: &str| name == "cpu" || name.starts_with("cpu_") || name.starts_with("armv");
        match event.attr.kind {
            kind::HARDWARE => Self::Hardware,
            kind::SOFTWARE => Self::Software,
            kind::TRACEPOINT => Self::Tracepoint,
            kind::HW_CACHE => Self::Cache,
            kind::RAW => Self::Raw,
            kind::BREAKPOINT => Self::Breakpoint,
            pmu if header.features.pmu_mappings.iter().any(|it| it.kind == pmu && is_core(&it.name)) => Self::Raw,
            _ => Self::Other,
        }
    }

    fn defaults(self) -> Fields {
        use Fields as F;
        let memory = F::ADDR | F::DATA_SRC | F::WEIGHT | F::INS_LAT | F::RETIRE_LAT;
        let pages = F::PHYS_ADDR | F::DATA_PAGE_SIZE | F::CODE_PAGE_SIZE;
        let own = match self {
            Self::Tracepoint => F::TRACE,
            Self::Software => F::PLACE | F::PERIOD | F::BPF_OUTPUT,
            Self::Raw => F::PLACE | F::PERIOD | memory | pages,
            _ => F::PLACE | F::PERIOD,
        };
        F::COMM | F::TID | F::CPU | F::TIME | F::EVENT | own
    }

    fn invalid(self) -> Fields {
        match self {
            Self::Tracepoint => Fields::empty(),
            Self::Software => Fields::TRACE,
            _ => Fields::TRACE | Fields::BPF_OUTPUT,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Choice {
    fields: Fields,
    /// Those that the user named, which are an error rather than left out if they were not recorded.
    named: Fields,
    is_default: bool,
}

/// The effect of all `-F` options so far.
#[derive(Clone, Debug)]
pub struct FieldChoices([Choice; Class::ALL.len()]);

impl Default for FieldChoices {
    fn default() -> Self {
        Self(Class::ALL.map(|(class, _)| Choice { fields: class.defaults(), named: Fields::empty(), is_default: true }))
    }
}

impl FieldChoices {
    /// Applies one `-F`: `[class:]field,...` replaces the fields, and `+field` or `-field` changes them.
    pub fn apply(&mut self, option: &str) -> Result<()> {
        let (only, list) = match option.split_once(':') {
            Some((prefix, list)) => {
                match Class::ALL.iter().find(|(_, name)| !name.is_empty() && *name == prefix.trim()) {
                    Some((class, _)) => (Some(*class), list),
                    None => bail!("'{prefix}' is not a kind of event: hw, sw, trace, raw or break"),
                }
            }
            None => (None, option),
        };
        let items: Vec<&str> = list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        ensure!(only.is_some() || !items.is_empty(), "the list of fields is empty");
        let change_count = items.iter().filter(|item| item.starts_with(['+', '-'])).count();
        ensure!(change_count == 0 || change_count == items.len(), "either all fields start with + or -, or none");

        for (class, _) in Class::ALL.into_iter().filter(|(class, _)| only.is_none_or(|only| only == *class)) {
            let choice = &mut self.0[class as usize];
            choice.is_default = false;
            if change_count == 0 {
                (choice.fields, choice.named) = Default::default();
            }
            for item in &items {
                let field = Fields::parse(item.strip_prefix(['+', '-']).unwrap_or(item))?;
                if class.invalid().contains(field) {
                    ensure!(only.is_none(), "that kind of event has no field '{item}'");
                    continue;
                }
                choice.fields.set(field, !item.starts_with('-'));
                choice.named.set(field, !item.starts_with('-'));
            }
        }
        Ok(())
    }

    /// The fields of each event. As in perf, the first event of a class decides what the class can print.
    pub(super) fn resolve(&self, header: &Header, shows_chains: bool) -> Result<Vec<Fields>> {
        let mut fields = self.0.map(|choice| choice.fields);
        for (class, _) in Class::ALL {
            let (choice, fields) = (&self.0[class as usize], &mut fields[class as usize]);
            let mut events = header.events.iter().filter(|it| Class::of(it, header) == class && !it.attr.is_dummy());
            let is_chained = |event: &EventDesc| event.attr.sample_type.contains(SampleType::CALLCHAIN);
            if choice.is_default && shows_chains && events.clone().any(is_chained) {
                *fields |= Fields::PLACE;
            }
            if let Some(event) = events.next() {
                *fields = choice.recorded(*fields, event, header)?;
            }
        }
        Ok(header.events.iter().map(|event| fields[Class::of(event, header) as usize]).collect())
    }

    /// Whether the event prints perf's own choice of fields.
    pub(super) fn is_default(&self, event: &EventDesc, header: &Header) -> bool {
        self.0[Class::of(event, header) as usize].is_default
    }
}

impl Choice {
    /// Those of `fields` that the event's samples can fill.
    fn recorded(&self, mut fields: Fields, event: &EventDesc, header: &Header) -> Result<Fields> {
        for (field, needed, attribute, option) in NEEDS {
            if event.attr.sample_type.intersects(needed) {
                continue;
            }
            // perf2bolt looks for these very words.
            if let Some((name, _)) = (self.named & field).spellings().next() {
                let hint = if option.is_empty() { String::new() } else { format!("\nRecord with {option} to get it.") };
                let event = &event.name;
                bail!(
                    "Samples for '{event}' event do not have {attribute} attribute set. Cannot print '{name}' field.{hint}"
                );
            }
            fields -= field;
        }
        let lacks = |field, needed| self.named.intersects(field) && !fields.contains(needed);
        ensure!(!lacks(Fields::SYMOFF, Fields::SYM), "the field 'symoff' needs 'sym'");
        ensure!(!lacks(Fields::SRCLINE | Fields::SRCCODE, Fields::IP), "the fields 'srcline' and 'srccode' need 'ip'");
        ensure!(
            !fields.contains(Fields::TOD) || header.features.clock_data.is_some(),
            "the field 'tod' needs the recording's clock data; record with -k, as in -k monotonic"
        );
        Ok(fields)
    }
}
