//! Every field of a sample, as a dump shows it.

use std::fmt::{Result, Write};

use crate::perfdata::bytes::Word;
use crate::perfdata::data_source::size_name;
use crate::perfdata::sample::{Branch, ReadValues, Registers, context};
use crate::perfdata::{BranchSampleType, ReadFormat, Sample, SampleType};
use crate::pipeline::Item;
use crate::view::header::Hex;

pub(super) type RegisterNames = [Option<&'static str>; 64];

/// Appends what follows the record's name.
pub(super) fn describe(out: &mut String, item: &Item<'_>, sample: &Sample<'_>, names: &RegisterNames) -> Result {
    use SampleType as S;
    let (has, who) = (|field| item.attr.sample_type.intersects(field), &sample.who);
    write!(out, "(IP, {:#x}): {}/{}: {}", sample.misc, who.pid, who.tid, Hex(sample.ip))?;
    writeln!(out, " period: {} addr: {}", sample.period, Hex(sample.address))?;
    let (calls, has_calls) =
        (sample.branches.entries, item.attr.branch_sample_type.contains(BranchSampleType::CALL_STACK));
    if has(S::CALLCHAIN) {
        if has_calls {
            joined_chain(out, sample.callchain, calls)?;
        }
        chain(out, sample.callchain)?;
    }
    if has(S::BRANCH_STACK) && has_calls {
        numbered(out, "branch callstack", &call_addresses(calls).collect::<Vec<_>>())?;
    } else if has(S::BRANCH_STACK) {
        branches(out, sample.branches.entries)?;
    }
    registers(out, "user", &sample.user_registers, names)?;
    registers(out, "intr", &sample.interrupt_registers, names)?;
    if has(S::STACK_USER) {
        writeln!(out, "... ustack: size {}, offset {:#x}", sample.user_stack.len(), stack_offset(item, sample))?;
    }
    let (weight, latency, other_latency) = sample.weights;
    let structured = if has(S::WEIGHT_STRUCT) { format!(",{latency:#x},{other_latency:#x}") } else { String::new() };
    let lines: [(S, &dyn Fn() -> String); 6] = [
        (S::WEIGHT | S::WEIGHT_STRUCT, &|| format!("... weight: {weight}{structured}")),
        (S::DATA_SRC, &|| format!(" . data_src: {:#x}", sample.data_source)),
        (S::PHYS_ADDR, &|| format!(" .. phys_addr: {:#x}", sample.physical_address)),
        (S::DATA_PAGE_SIZE, &|| format!(" .. data page size: {}", size_name(sample.data_page_size))),
        (S::CODE_PAGE_SIZE, &|| format!(" .. code page size: {}", size_name(sample.code_page_size))),
        (S::TRANSACTION, &|| format!("... transaction: {:x}", sample.transaction)),
    ];
    lines.iter().filter(|(field, _)| has(*field)).try_for_each(|(_, line)| writeln!(out, "{}", line()))?;
    if has(S::READ) {
        read_values(out, item.attr.read_format, sample.read)?;
    }
    Ok(())
}

/// Where the stack snapshot's size field is in the record: just after the fields that come before it.
fn stack_offset(item: &Item<'_>, sample: &Sample<'_>) -> usize {
    let earlier = SampleType(SampleType::STACK_USER.0 - 1) | SampleType::IDENTIFIER;
    let (mut attr, mut body) = (*item.attr, Vec::new());
    attr.sample_type &= earlier;
    sample.write_body(&attr, &mut body);
    crate::perfdata::record::HEADER_SIZE + body.len()
}

pub(super) fn chain(out: &mut String, addresses: &[Word]) -> Result {
    writeln!(out, "... FP chain: nr:{}", addresses.len())?;
    for (index, address) in addresses.iter().enumerate() {
        let marker = match address.get() {
            context::HYPERVISOR => " (PERF_CONTEXT_HV)",
            context::KERNEL => " (PERF_CONTEXT_KERNEL)",
            context::USER => " (PERF_CONTEXT_USER)",
            context::USER_DEFERRED => " (PERF_CONTEXT_USER_DEFERRED)",
            context::GUEST => " (PERF_CONTEXT_GUEST)",
            context::GUEST_KERNEL => " (PERF_CONTEXT_GUEST_KERNEL)",
            context::GUEST_USER => " (PERF_CONTEXT_GUEST_USER)",
            _ => "",
        };
        writeln!(out, "..... {index:2}: {:016x}{marker}", address.get())?;
    }
    if matches!(addresses, [.., marker, _] if marker.get() == context::USER_DEFERRED) {
        writeln!(out, "...... (deferred)")?;
    }
    Ok(())
}

/// The innermost call's target, then each call's source.
fn call_addresses(calls: &[Branch]) -> impl Iterator<Item = u64> {
    calls.first().map(|call| call.to).into_iter().chain(calls.iter().map(|call| call.from)).map(|word| word.get())
}

/// The kernel's part of the chain, followed by the calls that the hardware recorded.
fn joined_chain(out: &mut String, addresses: &[Word], calls: &[Branch]) -> Result {
    let user = addresses.iter().position(|address| address.get() == context::USER);
    let Some(user) = user.filter(|_| !calls.is_empty()) else { return Ok(()) };
    let joined = addresses[..=user].iter().map(|address| address.get()).chain(call_addresses(calls));
    numbered(out, "LBR call chain", &joined.collect::<Vec<_>>())
}

fn numbered(out: &mut String, title: &str, addresses: &[u64]) -> Result {
    writeln!(out, "... {title}: nr:{}", addresses.len())?;
    addresses.iter().enumerate().try_for_each(|(index, address)| writeln!(out, "..... {index:2}: {address:016x}"))
}

fn branches(out: &mut String, entries: &[Branch]) -> Result {
    writeln!(out, "... branch stack: nr:{}", entries.len())?;
    for (index, branch) in entries.iter().enumerate() {
        write!(out, "..... {index:2}: {:016x} -> {:016x} {} cycles ", branch.from, branch.to, branch.cycles())?;
        let flags = [branch.is_mispredicted(), branch.is_predicted(), branch.is_abort(), branch.is_in_transaction()];
        out.extend(flags.into_iter().zip("MPAT".chars()).map(|(is_set, letter)| if is_set { letter } else { ' ' }));
        let (kind, speculation) = (branch.kind().unwrap_or_default(), branch.speculation().unwrap_or_default());
        writeln!(out, " {:x} {kind} {speculation}", branch.reserved())?;
    }
    Ok(())
}

/// Each sampled register's name and value.
pub fn named_registers<'a>(
    registers: &Registers<'a>,
    names: &'a [Option<&'static str>; 64],
) -> impl Iterator<Item = (&'static str, u64)> + use<'a> {
    let mask = registers.mask;
    let sampled = names.iter().enumerate().filter(move |(bit, _)| mask >> bit & 1 != 0);
    sampled.zip(registers.values).map(|((_, name), value)| (name.unwrap_or("unknown"), value.get()))
}

fn registers(out: &mut String, whose: &str, registers: &Registers<'_>, names: &RegisterNames) -> Result {
    let abi = match registers.abi {
        0 => return Ok(()),
        1 => "32-bit",
        2 => "64-bit",
        _ => "unknown",
    };
    writeln!(out, "... {whose} regs: mask {:#x} ABI {abi}", registers.mask)?;
    named_registers(registers, names).try_for_each(|(name, value)| writeln!(out, ".... {name:5} {value:#018x}"))
}

pub(super) fn read_values(out: &mut String, format: ReadFormat, values: ReadValues<'_>) -> Result {
    writeln!(out, "... sample_read:")?;
    let first = values.iter().next().unwrap_or_default();
    if format.contains(ReadFormat::TOTAL_TIME_ENABLED) {
        writeln!(out, "...... time enabled {:016x}", first.time_enabled)?;
    }
    if format.contains(ReadFormat::TOTAL_TIME_RUNNING) {
        writeln!(out, "...... time running {:016x}", first.time_running)?;
    }
    if format.contains(ReadFormat::GROUP) {
        writeln!(out, ".... group nr {}", values.iter().count())?;
    }
    for counter in values.iter() {
        write!(out, "..... id {:016x}, value {:016x}", counter.id, counter.value)?;
        if format.contains(ReadFormat::LOST) {
            write!(out, ", lost {}", counter.lost)?;
        }
        out.push('\n');
    }
    Ok(())
}
