//! A sample's call stack, from whichever form it was recorded in.

use super::{Item, Session};
use crate::perfdata::sample::context;
use crate::perfdata::{Arch, BranchSampleType, CpuMode, Sample};
use crate::symbols::{Dso, Mapping, Symbol};
use crate::unwind::{self, Walker};

/// An address, and where it lay when it was sampled.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// As perf prints it. For a caller found by unwinding, that is inside the call instruction.
    pub address: u64,
    pub mode: CpuMode,
    pub mapping: Option<&'a Mapping>,
    /// In the mapping's DSO. Without a mapping, the address.
    pub offset: u64,
    /// Whether the address follows a call, so that the byte before it belongs to the calling line.
    pub is_return: bool,
}

impl<'a> Frame<'a> {
    #[inline]
    pub(super) fn new(address: u64, mode: CpuMode, mapping: Option<&'a Mapping>, time: u64) -> Self {
        let offset = mapping.map_or(address, |mapping| mapping.offset(address, time));
        Self { address, mode, mapping, offset, is_return: false }
    }

    /// The offset at which to look up lines and inline frames.
    #[inline]
    pub fn line_offset(&self) -> u64 {
        self.offset.saturating_sub(self.is_return.into())
    }

    pub fn symbol(&self) -> Option<&'a Symbol> {
        Self::symbol_at(&self.mapping?.dso, self.offset, self.is_return)
    }

    /// After a call that never returns, the return address is outside the caller. The byte before it is tried first,
    /// but not in the kernel, whose chains also hold the exact addresses at which it was interrupted.
    pub fn symbol_at(dso: &Dso, offset: u64, is_return: bool) -> Option<&Symbol> {
        let found = dso.symbol(offset);
        if !is_return || dso.kind().is_kernel() || found.is_some_and(|symbol| symbol.start < offset || symbol.is_label)
        {
            return found;
        }
        dso.symbol(offset.checked_sub(1)?).or(found)
    }
}

/// One worker's means to turn samples into stacks.
pub struct Frames {
    arch: Arch,
    walker: Walker,
    unwound: Vec<unwind::Frame>,
}

impl Frames {
    pub fn new(session: &Session) -> Self {
        Self { arch: session.arch, walker: Walker::new(session.unwind_tables.clone()), unwound: Vec::new() }
    }

    /// Replaces `stack` by the sample's frames, innermost first. It stays empty if the sample has no call chain.
    pub fn resolve<'a>(&mut self, item: &Item<'a>, sample: &Sample<'_>, stack: &mut Vec<Frame<'a>>) {
        stack.clear();
        let time = sample.who.time;
        let has_branch_calls =
            item.attr.branch_sample_type.contains(BranchSampleType::CALL_STACK) && !sample.branches.entries.is_empty();
        let has_snapshot = !sample.user_stack.is_empty() && !sample.user_registers.values.is_empty();
        let reaches_user = push_chain(item, sample, has_branch_calls, stack);
        if has_branch_calls && reaches_user {
            let calls = sample.branches.entries;
            let mut user_part = sample.callchain.iter().skip_while(|entry| entry.get() != context::USER).skip(1);
            let first = user_part.next().copied().filter(|address| address.get() != 0).unwrap_or(calls[0].to);
            let addresses = [first].into_iter().chain(calls.iter().map(|call| call.from));
            stack.extend(addresses.map(|address| item.frame(address.get(), CpuMode::User, time)));
        } else if has_snapshot {
            self.unwound.clear();
            self.walker.walk(self.arch, sample, |address| item.mapping(address, CpuMode::User), &mut self.unwound);
            if !self.unwound.is_empty() {
                stack.retain(|frame| frame.mode != CpuMode::User);
            }
            let mut mapping: Option<&Mapping> = None;
            for address in self.unwound.iter().map(unwind::Frame::lookup_address) {
                mapping =
                    mapping.filter(|last| last.contains(address)).or_else(|| item.mapping(address, CpuMode::User));
                stack.push(Frame::new(address, CpuMode::User, mapping, time));
            }
        }
    }
}

/// Appends the frames of the kernel's chain, and tells whether it has a user part.
fn push_chain<'a>(item: &Item<'a>, sample: &Sample<'_>, skips_user: bool, stack: &mut Vec<Frame<'a>>) -> bool {
    let (mut mode, mut is_return, mut reaches_user) = (CpuMode::User, false, false);
    let mut mapping: Option<&Mapping> = None;
    for address in sample.callchain.iter().map(|address| address.get()) {
        if address >= context::LOWEST {
            mode = match address {
                context::KERNEL => CpuMode::Kernel,
                context::USER if skips_user => return true,
                context::USER => CpuMode::User,
                context::HYPERVISOR => CpuMode::Hypervisor,
                context::GUEST | context::GUEST_KERNEL => CpuMode::GuestKernel,
                context::GUEST_USER => CpuMode::GuestUser,
                // A deferred part that never came, or damage: nothing after it can be trusted.
                _ => break,
            };
            reaches_user |= mode == CpuMode::User;
            (mapping, is_return) = (None, false);
            continue;
        }
        mapping = mapping.filter(|last| last.contains(address)).or_else(|| match mode {
            CpuMode::User if is_return => item.thread.space.find_current(address),
            _ => item.mapping(address, mode),
        });
        stack.push(Frame { is_return, ..Frame::new(address, mode, mapping, sample.who.time) });
        is_return = true;
    }
    reaches_user
}
