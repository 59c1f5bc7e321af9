//! Which samples the user asked for.

use hashbrown::HashSet;

use super::{Frame, TimeRanges};
use crate::machine::Thread;
use crate::perfdata::SampleId;
use crate::symbols::Dso;

/// An empty list passes everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub time: TimeRanges,
    /// Sorted.
    pub cpus: Vec<u32>,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub comms: HashSet<String>,
    /// Short or long names.
    pub dsos: HashSet<String>,
    pub symbols: HashSet<String>,
    /// Those of the symbols that can be read as addresses, and how many bytes after each it stands for too.
    pub addresses: Vec<u64>,
    pub bytes_after_address: u64,
}

impl Filter {
    /// Samples that fail this do not exist for the result. Those that fail the other tests count in its total.
    #[inline]
    pub fn passes_moment(&self, who: &SampleId) -> bool {
        self.time.contains(who.time) && self.passes_cpu(who)
    }

    #[inline]
    pub fn passes_cpu(&self, who: &SampleId) -> bool {
        self.cpus.is_empty() || self.cpus.binary_search(&(who.cpu as u32)).is_ok()
    }

    #[inline]
    pub fn passes_thread(&self, thread: &Thread) -> bool {
        (self.pids.is_empty() || self.pids.contains(&thread.pid))
            && (self.tids.is_empty() || self.tids.contains(&thread.tid))
            && (self.comms.is_empty() || self.comms.contains(&*thread.comm))
    }

    /// Whether [`Self::passes_code`] can fail, and so needs symbols to be looked up.
    #[inline]
    pub fn restricts_code(&self) -> bool {
        !self.dsos.is_empty() || !self.symbols.is_empty()
    }

    /// For the sampled instruction.
    pub fn passes_code(&self, leaf: &Frame<'_>) -> bool {
        let is_listed = |dso: &Dso| self.dsos.contains(dso.short_name()) || self.dsos.contains(dso.long_name());
        // The binary comes first, so that the other binaries' symbols are never loaded.
        (self.dsos.is_empty() || leaf.mapping.is_some_and(|mapping| is_listed(&mapping.dso)))
            && (self.symbols.is_empty() || self.is_named(leaf))
    }

    fn is_named(&self, leaf: &Frame<'_>) -> bool {
        let symbol = leaf.symbol();
        let function = symbol.map(|symbol| leaf.address.wrapping_sub(leaf.offset.wrapping_sub(symbol.start)));
        let is_hit = |&address: &u64| {
            function == Some(address) || leaf.address.wrapping_sub(address) <= self.bytes_after_address
        };
        symbol.is_some_and(|symbol| self.symbols.contains(symbol.name())) || self.addresses.iter().any(is_hit)
    }
}
