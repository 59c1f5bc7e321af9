//! The values of a sample's attributes.

use super::{Hit, Pass};
use crate::machine::Thread;
use crate::perfdata::Sample;
use crate::profile::Attribute;

impl<'b> Pass<'_, 'b> {
    pub(super) fn socket(&self, sample: &Sample<'_>) -> i32 {
        let topology = self.session.header.features.cpu_topology.as_ref();
        topology.and_then(|topology| topology.places.get(sample.who.cpu as usize)).map_or(-1, |place| place.socket)
    }

    #[inline(always)]
    pub(super) fn value(&mut self, attribute: &Attribute, hit: &Hit<'_, 'b>) -> u64 {
        let Hit { item, sample, .. } = *hit;
        match attribute {
            Attribute::Comm => {
                let comm = &mut self.comms[item.thread_index];
                (*comm.get_or_insert_with(|| self.part.profile.intern_text(&item.thread.comm))).into()
            }
            Attribute::Pid | Attribute::Tid => {
                let Thread { pid, tid, comm, process_comm, .. } = item.thread;
                let (id, name) = if *attribute == Attribute::Pid { (*pid, process_comm) } else { (*tid, comm) };
                self.part.profile.name_thread(id, sample.who.time, name);
                id as u64
            }
            Attribute::Cpu => sample.who.cpu as u64,
            Attribute::Socket => self.socket(sample) as u64,
            Attribute::Time => hit.time - hit.time % self.spec.time_quantum.max(1),
            Attribute::Parallelism => item.parallelism.into(),
            Attribute::Waiting => hit.target.is_waiting.into(),
            Attribute::CgroupDevice => item.thread.cgroup_namespace.0,
            Attribute::CgroupInode => item.thread.cgroup_namespace.1,
            Attribute::Ip => hit.leaf.address,
            Attribute::MappingSize => hit.leaf.mapping.map_or(0, |mapping| mapping.end - mapping.start),
            Attribute::CodePageSize => sample.code_page_size,
            Attribute::Weight(0) => sample.weights.0,
            Attribute::Weight(1) => sample.weights.1.into(),
            Attribute::Weight(_) => sample.weights.2.into(),
            Attribute::Transaction => sample.transaction,
            Attribute::DataSource => sample.data_source,
            Attribute::DataAddress => sample.address,
            Attribute::PhysicalAddress => sample.physical_address,
            Attribute::DataPageSize => sample.data_page_size,
            Attribute::BranchFlags(mask) => hit.branch.map_or(0, |branch| branch.flags.get() & mask),
            Attribute::Code => self.place_value(hit, hit.leaf.address),
            Attribute::Data => self.place_value(hit, sample.address),
            Attribute::BranchFrom => self.place_value(hit, hit.branch.map_or(0, |branch| branch.from.get())),
            Attribute::BranchTo => self.place_value(hit, hit.branch.map_or(0, |branch| branch.to.get())),
            // It is filled in once the stack has its names.
            Attribute::Parent => 0,
            Attribute::Cgroup | Attribute::Trace | Attribute::Field(_) => self.text_value(attribute, hit),
        }
    }

    fn place_value(&mut self, hit: &Hit<'_, 'b>, address: u64) -> u64 {
        let place = match hit.branch {
            Some(_) => hit.item.frame_at_any_level(address, hit.sample.who.time),
            None => hit.item.frame(address, hit.sample.cpu_mode(), hit.sample.who.time),
        };
        let naming = self.plain_naming();
        self.part.places.push(&mut self.part.profile, &mut self.tools.lines, &place, naming, &mut self.keys);
        self.keys.pop().map_or(0, |frame| frame.0.into())
    }

    fn text_value(&mut self, attribute: &Attribute, hit: &Hit<'_, 'b>) -> u64 {
        let Hit { item, sample, .. } = *hit;
        let names = |address| item.kernel_name(address, sample.who.time);
        self.text.clear();
        match (attribute, self.session.format(item.event)) {
            (Attribute::Cgroup, _) => {
                let absent = if sample.cgroup == 0 { "N/A" } else { "unknown" };
                self.text
                    .extend_from_slice(item.system.cgroup_path(sample.cgroup).map_or(absent, |path| path).as_bytes());
            }
            (Attribute::Trace, Some(format)) if self.spec.raw_trace => {
                format.print_fields(sample.raw, &names, &mut self.text)
            }
            (Attribute::Trace, Some(format)) => format.print(sample.raw, &names, &mut self.text),
            (Attribute::Field(wanted), Some(format)) if wanted.event == item.event_index => {
                if !wanted.is_raw && !self.spec.raw_trace {
                    format.print(sample.raw, &names, &mut self.text);
                }
                match (printed_field(&self.text, &wanted.name).map(<[u8]>::to_vec), format.field(&wanted.name)) {
                    (Some(printed), _) => self.text = printed,
                    (None, field) => {
                        self.text.clear();
                        field.inspect(|field| format.print_field(field, sample.raw, &names, &mut self.text));
                    }
                }
            }
            _ => self.text.extend_from_slice(b"N/A"),
        }
        self.part.profile.intern_text(&String::from_utf8_lossy(&self.text)).into()
    }
}

/// The value in the word `name=value` of a printed tracepoint.
fn printed_field<'a>(printed: &'a [u8], name: &str) -> Option<&'a [u8]> {
    printed.split(|&byte| byte == b' ').find_map(|word| word.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}
