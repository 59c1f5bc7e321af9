//! An event's attribute as a list of named fields, which perf prints in several layouts.

use bitflags::Flags;

use crate::perfdata::attr::kind;
use crate::perfdata::features::PmuMapping;
use crate::perfdata::{Attr, AttrFlags, SampleType};

const KINDS: [&str; 6] = ["HARDWARE", "SOFTWARE", "TRACEPOINT", "HW_CACHE", "RAW", "BREAKPOINT"];
const HARDWARE: [&str; 10] = [
    "CPU_CYCLES",
    "INSTRUCTIONS",
    "CACHE_REFERENCES",
    "CACHE_MISSES",
    "BRANCH_INSTRUCTIONS",
    "BRANCH_MISSES",
    "BUS_CYCLES",
    "STALLED_CYCLES_FRONTEND",
    "STALLED_CYCLES_BACKEND",
    "REF_CPU_CYCLES",
];
const SOFTWARE: [&str; 12] = [
    "CPU_CLOCK",
    "TASK_CLOCK",
    "PAGE_FAULTS",
    "CONTEXT_SWITCHES",
    "CPU_MIGRATIONS",
    "PAGE_FAULTS_MIN",
    "PAGE_FAULTS_MAJ",
    "ALIGNMENT_FAULTS",
    "EMULATION_FAULTS",
    "DUMMY",
    "BPF_OUTPUT",
    "CGROUP_SWITCHES",
];

/// The fields that are not zero, in perf's order. `event` is the event's name, and `pmus` names the PMU numbers.
pub fn attr_fields(attr: &Attr, event: &str, pmus: &[PmuMapping]) -> Vec<(String, String)> {
    let pmu = |number: u32| {
        let mapped = pmus.iter().find(|pmu| pmu.kind == number).map(|pmu| pmu.name.as_str());
        mapped.or((number == kind::RAW).then_some("cpu"))
    };
    let kind_name = match KINDS.get(attr.kind as usize) {
        Some(name) if attr.kind != kind::RAW => Some(format!("PERF_TYPE_{name}")),
        _ => pmu(attr.kind).map(str::to_owned),
    };
    let explained = |number: String, name: Option<String>| match name {
        Some(name) => format!("{number} ({name})"),
        None => number,
    };

    let mut fields = Fields::default();
    fields.text("type", explained(attr.kind.to_string(), kind_name));
    fields.decimal("size", attr.size);
    fields.text("config", explained(Hex(attr.config).to_string(), config_name(attr, event, pmu)));
    fields.decimal("{ sample_period, sample_freq }", attr.sample_period);
    fields.text("sample_type", sample_type_names(attr.sample_type));
    fields.text("read_format", names(&attr.read_format).collect::<Vec<_>>().join("|"));
    let after_precise_ip = AttrFlags(!(AttrFlags::MMAP_DATA.0 - 1));
    fields.switches(attr.flags - after_precise_ip);
    fields.decimal("precise_ip", attr.precise_ip());
    fields.switches(attr.flags & after_precise_ip);
    fields.decimal("{ wakeup_events, wakeup_watermark }", attr.wakeup_events);
    fields.decimal("bp_type", attr.bp_type);
    fields.hex("{ bp_addr, config1 }", attr.config1);
    fields.hex("{ bp_len, config2 }", attr.config2);
    fields.text("branch_sample_type", names(&attr.branch_sample_type).collect::<Vec<_>>().join("|"));
    fields.hex("sample_regs_user", attr.sample_regs_user);
    fields.decimal("sample_stack_user", attr.sample_stack_user);
    fields.decimal("clockid", attr.clockid);
    fields.hex("sample_regs_intr", attr.sample_regs_intr);
    fields.decimal("aux_watermark", attr.aux_watermark);
    fields.decimal("sample_max_stack", attr.sample_max_stack);
    fields.decimal("aux_sample_size", attr.aux_sample_size);
    fields.decimal("sig_data", attr.sig_data);
    for (bit, name) in ["aux_start_paused", "aux_pause", "aux_resume"].into_iter().enumerate() {
        fields.decimal(name, attr.aux_action >> bit & 1);
    }
    fields.0
}

/// The block that `record -vv` and `stat -vv` print before they open an event.
pub fn attr_block(attr: &Attr, event: &str, pmus: &[PmuMapping]) -> String {
    let rule = "-".repeat(60);
    let lines = attr_fields(attr, event, pmus).into_iter().map(|(name, value)| format!("  {name:<32} {value}\n"));
    format!("{rule}\nperf_event_attr:\n{}{rule}", lines.collect::<String>())
}

/// The fields as `, name = value`, one after another.
pub fn attr_suffix(attr: &Attr, event: &str, pmus: &[PmuMapping]) -> String {
    attr_fields(attr, event, pmus).into_iter().map(|(name, value)| format!(", {name} = {value}")).collect()
}

fn config_name<'a>(attr: &Attr, event: &str, pmu: impl Fn(u32) -> Option<&'a str>) -> Option<String> {
    let [what, operation, result, _] = (attr.config as u32).to_le_bytes().map(usize::from);
    let generic = match attr.kind {
        kind::SOFTWARE => return Some(format!("PERF_COUNT_SW_{}", SOFTWARE.get(attr.config as usize)?)),
        kind::HARDWARE => format!("PERF_COUNT_HW_{}", HARDWARE.get(attr.config as u32 as usize)?),
        kind::HW_CACHE => format!(
            "PERF_COUNT_HW_CACHE_RESULT_{} | PERF_COUNT_HW_CACHE_OP_{} | PERF_COUNT_HW_CACHE_{}",
            ["ACCESS", "MISS"].get(result)?,
            ["READ", "WRITE", "PREFETCH"].get(operation)?,
            ["L1D", "L1I", "LL", "DTLB", "ITLB", "BPU", "NODE"].get(what)?,
        ),
        kind::TRACEPOINT => {
            let mut parts = event.split([':', '/']);
            return Some(format!("{}:{}", parts.next()?, parts.next()?));
        }
        _ => {
            let alias = event.strip_prefix(pmu(attr.kind)?)?.strip_prefix('/')?.split_once('/')?.0;
            return (!alias.is_empty() && !alias.contains(['=', ','])).then(|| alias.to_owned());
        }
    };
    // On a hybrid machine the upper half says which PMU.
    Some(match Some((attr.config >> 32) as u32).filter(|&number| number != 0).and_then(pmu) {
        Some(pmu) => format!("{pmu}/{generic}/"),
        None => generic,
    })
}

fn names(flags: &impl Flags) -> impl Iterator<Item = &'static str> {
    flags.iter_names().map(|(name, _)| name)
}

/// perf lists a few out of their bits' order, and never TRANSACTION.
fn sample_type_names(fields: SampleType) -> String {
    use SampleType as S;
    let early = S(S::WEIGHT.0 - 1);
    let runs = [early, S::IDENTIFIER | S::REGS_INTR, S::DATA_SRC, S::WEIGHT, S(!(S::PHYS_ADDR.0 - 1))];
    runs.iter().flat_map(|&run| (fields & run).iter_names().map(|(name, _)| name)).collect::<Vec<_>>().join("|")
}

/// Hexadecimal with `0x`, except for zero, as C's `%#x` writes it.
pub struct Hex(pub u64);

impl std::fmt::Display for Hex {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.0 == 0 { formatter.write_str("0") } else { write!(formatter, "{:#x}", self.0) }
    }
}

#[derive(Default)]
struct Fields(Vec<(String, String)>);

impl Fields {
    fn text(&mut self, name: &str, value: String) {
        if !matches!(value.as_str(), "" | "0") || name == "config" {
            self.0.push((name.to_owned(), value));
        }
    }

    fn decimal(&mut self, name: &str, value: impl ToString) {
        self.text(name, value.to_string());
    }

    fn hex(&mut self, name: &str, value: u64) {
        self.text(name, Hex(value).to_string());
    }

    fn switches(&mut self, flags: AttrFlags) {
        names(&flags).for_each(|name| self.decimal(&name.to_lowercase(), 1));
    }
}
