//! What the stage is to do, and the attributes on either side of it.

use crate::perfdata::attr::{kind, software};
use crate::perfdata::{Arch, Attr, AttrFlags, EventDesc, Header, SampleType};
use crate::symbols::Settings;
use crate::unwind::register_mask;

/// perf's name for the event whose periods are nanoseconds of waiting.
const OFF_CPU_NAME: &str = "offcpu-time";

pub struct Plan {
    /// The events as they were opened.
    pub header: Header,
    /// For each event, whether a call chain replaces its registers and stack snapshot.
    pub unwound: Vec<bool>,
    /// The user registers that stay in those events' samples all the same.
    pub kept_registers: u64,
    /// Which event is the [`off_cpu_event`].
    pub off_cpu: Option<usize>,
    /// Whether to note the places that were hit, for build ids and names.
    pub notes_hits: bool,
    pub settings: Settings,
}

/// Makes an event supply what unwinding needs, with a stack snapshot of `bytes`.
pub fn request_snapshot(attr: &mut Attr, bytes: u32) {
    use SampleType as S;
    attr.sample_type |= S::CALLCHAIN | S::REGS_USER | S::STACK_USER | S::TID | S::TIME;
    attr.sample_regs_user |= register_mask(Arch::host());
    attr.sample_stack_user = bytes;
}

/// The event that `--off-cpu` opens. It needs [`request_snapshot`], and a clock that user space can read.
pub fn off_cpu_event() -> Attr {
    Attr {
        kind: kind::SOFTWARE,
        config: software::CONTEXT_SWITCHES,
        sample_period: 1,
        sample_type: SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::PERIOD,
        flags: AttrFlags::CONTEXT_SWITCH | AttrFlags::EXCLUDE_CALLCHAIN_KERNEL | AttrFlags::SAMPLE_ID_ALL,
        ..Attr::default()
    }
}

impl Plan {
    pub(super) fn is_unwound(&self, event: usize) -> bool {
        self.unwound.get(event) == Some(&true) || self.off_cpu == Some(event)
    }

    /// The events as the file describes them.
    pub fn file_events(&self) -> Vec<EventDesc> {
        let mut events = self.header.events.clone();
        for (index, event) in events.iter_mut().enumerate().filter(|(index, _)| self.is_unwound(*index)) {
            let attr = &mut event.attr;
            attr.sample_regs_user &= if self.off_cpu == Some(index) { 0 } else { self.kept_registers };
            attr.sample_type.set(SampleType::REGS_USER, attr.sample_regs_user != 0);
            attr.sample_type -= SampleType::STACK_USER;
            attr.sample_stack_user = 0;
            if self.off_cpu == Some(index) {
                attr.config = software::BPF_OUTPUT;
                attr.flags -= AttrFlags::CONTEXT_SWITCH;
                event.name = OFF_CPU_NAME.to_owned();
            }
        }
        events
    }
}
