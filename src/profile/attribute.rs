//! What can tell samples apart besides their stacks.

/// A field of one tracepoint event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceField {
    pub name: String,
    /// An index into the header's events.
    pub event: usize,
    /// Whether to show the bare value instead of what the event's format makes of it.
    pub is_raw: bool,
}

/// Each is a number, unless it is said to be text or a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// Text.
    Comm,
    /// The process's id, sign-extended, as are the thread's id and the CPU.
    Pid,
    Tid,
    Cpu,
    Socket,
    /// The start of the sample's slice of [`Spec::time_quantum`](super::Spec::time_quantum) nanoseconds.
    Time,
    Parallelism,
    /// One for time spent off the CPU, and zero for the rest.
    Waiting,
    /// Text: the first function in the stack that matches [`Spec::parent`](super::Spec::parent), or `[other]`.
    Parent,
    /// Text.
    Cgroup,
    CgroupDevice,
    CgroupInode,
    /// The sampled address.
    Ip,
    /// A place: the sampled one.
    Code,
    /// The size of the mapping that holds it.
    MappingSize,
    CodePageSize,
    /// The weight, the instruction latency, or the pipeline or retire latency: 0, 1 or 2.
    Weight(u8),
    Transaction,
    /// Text: the tracepoint's payload.
    Trace,
    /// Text.
    Field(TraceField),
    DataSource,
    DataAddress,
    /// A place.
    Data,
    PhysicalAddress,
    DataPageSize,
    /// A place.
    BranchFrom,
    /// A place.
    BranchTo,
    /// The bits of a branch's flags that are in this mask.
    BranchFlags(u64),
}

impl Attribute {
    pub(super) fn is_text(&self) -> bool {
        matches!(self, Self::Comm | Self::Parent | Self::Cgroup | Self::Trace | Self::Field(_))
    }

    pub(super) fn is_frame(&self) -> bool {
        matches!(self, Self::Code | Self::Data | Self::BranchFrom | Self::BranchTo)
    }
}
