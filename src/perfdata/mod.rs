//! The `perf.data` format: attributes, records, samples and header features, read and written.

pub mod attr;
pub mod branch;
pub mod bytes;
pub mod data_source;
pub mod features;
pub mod header;
pub mod read;
pub mod record;
pub mod routing;
pub mod sample;
pub mod trailer;
pub mod write;

pub use attr::{Attr, AttrFlags, BranchSampleType, ReadFormat, SampleType};
pub use header::{Arch, BuildId, EventDesc, Header, samples_kernel};
pub use record::{CpuMode, RawRecord, Record, RecordType};
pub use sample::{Sample, SampleId};
