//! What makes one sample depend on those before it: counter increases, deferred call chains and event switches.

use std::sync::Arc;

use anyhow::{Context, Result};
use hashbrown::HashMap;

use super::ordering::Entry;
use crate::perfdata::bytes::Word;
use crate::perfdata::read::Block;
use crate::perfdata::sample::context;
use crate::perfdata::{Attr, AttrFlags, Header, Sample};
use crate::text::did_you_mean;

/// The last value of each counter.
#[derive(Default)]
pub(super) struct Counters(HashMap<(u64, i32), u64>);

impl Counters {
    /// The id and increase of each of the sample's counters that has moved.
    pub fn increases(&mut self, attr: &Attr, sample: &Sample<'_>) -> Vec<(u64, u64)> {
        // Inherited counters share an id but count per thread.
        let tid = if attr.flags.contains(AttrFlags::INHERIT) { sample.who.tid } else { 0 };
        let increases = sample.read.iter().map(|counter| {
            let id = if counter.id == 0 { sample.who.id } else { counter.id };
            let earlier = self.0.insert((id, tid), counter.value).unwrap_or(0);
            // A smaller value is a new thread's counter under a reused tid.
            (id, counter.value.checked_sub(earlier).unwrap_or(counter.value))
        });
        increases.filter(|&(_, increase)| increase != 0).collect()
    }
}

/// A sample whose user call chain has not come yet.
pub(super) struct Waiting {
    pub entry: Entry,
    pub block: Arc<Block>,
    cookie: u64,
    kernel_chain: Vec<Word>,
}

impl Waiting {
    /// The whole chain, if `cookie` is the one that it waits for.
    pub fn join(&self, cookie: u64, user_chain: &[Word]) -> Option<Arc<[Word]>> {
        (self.cookie == cookie).then(|| [&self.kernel_chain, &[context::USER.into()][..], user_chain].concat().into())
    }
}

/// Waiting samples by thread.
#[derive(Default)]
pub(super) struct Deferred(HashMap<i32, Vec<Waiting>>);

impl Deferred {
    /// Holds the sample if its chain ends in a cookie.
    pub fn hold(&mut self, entry: Entry, block: &Block, sample: &Sample<'_>) -> bool {
        let [kernel_chain @ .., marker, cookie] = sample.callchain else { return false };
        let Some(record) = entry.record(block).filter(|_| marker.get() == context::USER_DEFERRED) else { return false };
        // A copy, since a thread can stay in the kernel while many blocks go by.
        let block = Arc::new(Block { offset: block.offset_of(entry.offset), ..record.bytes.to_vec().into() });
        let entry = Entry { offset: 0, ..entry };
        let waiting = Waiting { entry, block, cookie: cookie.get(), kernel_chain: kernel_chain.to_vec() };
        self.0.entry(entry.tid).or_default().push(waiting);
        true
    }

    pub fn take(&mut self, tid: i32) -> Vec<Waiting> {
        self.0.remove(&tid).unwrap_or_default()
    }

    pub fn take_all(&mut self) -> Vec<Waiting> {
        let mut all: Vec<Waiting> = self.0.drain().flat_map(|(_, waiting)| waiting).collect();
        all.sort_by_key(|waiting| (waiting.entry.time, waiting.block.offset));
        all
    }
}

/// Passes only the samples between those of one event and those of another.
#[derive(Clone, Debug, Default)]
pub struct EventSwitch {
    on: Option<u16>,
    off: Option<u16>,
    shows_switches: bool,
    is_discarding: bool,
}

impl EventSwitch {
    pub fn new(header: &Header, on: Option<&str>, off: Option<&str>, shows_switches: bool) -> Result<Self> {
        let names = || header.events.iter().map(|event| event.name.as_str());
        let find = |name: &str| {
            let index = names().position(|other| other == name).map(|index| index as u16);
            index.with_context(|| format!("the recording has no event '{name}'{}", did_you_mean(name, names())))
        };
        let (on, off) = (on.map(find).transpose()?, off.map(find).transpose()?);
        Ok(Self { on, off, shows_switches, is_discarding: on.is_some() })
    }

    #[inline]
    pub(super) fn passes(&mut self, event: u16) -> bool {
        if Some(event) == if self.is_discarding { self.on } else { self.off } {
            self.is_discarding = !self.is_discarding;
            return self.shows_switches;
        }
        !self.is_discarding
    }
}
