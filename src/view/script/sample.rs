//! The fields of a sample, in perf's order.

use super::fields::Fields;
use super::line::Line;
use super::places::{Place, Role};
use super::{Layout, Printer};
use crate::perfdata::Sample;
use crate::perfdata::data_source::{DataSource, size_name};
use crate::perfdata::sample::{Branch, Registers, context};
use crate::pipeline::{Frame, Item};
use crate::symbols::DsoKind;
use crate::view::dump::{bytes_and_text, named_registers};

/// The width of the `flags` field, which only hardware traces fill.
const FLAGS_WIDTH: usize = 24;
const MEMORY_FIELDS: Fields =
    Fields::ADDR.union(Fields::DATA_SRC).union(Fields::WEIGHT).union(Fields::INS_LAT).union(Fields::RETIRE_LAT);

impl<'a> Printer<'a> {
    /// Appends everything after the prefix.
    #[inline]
    pub(super) fn sample(&mut self, layout: &Layout, item: &Item<'a>, sample: &Sample<'_>) {
        let fields = layout.fields;
        if fields.contains(Fields::PERIOD) {
            self.out.decimal(sample.period, 10);
            self.out.push(b' ');
        }
        if fields.contains(Fields::EVENT) {
            self.out.text(&layout.label);
        }
        self.before_ip(layout, item, sample);
        if fields.contains(Fields::IP) && layout.has_chain {
            self.worker.frames.resolve(item, sample, &mut self.stack);
            self.chain(fields, sample);
        } else if fields.contains(Fields::IP) {
            self.out.push(b' ');
            self.out.address(sample.ip);
            self.worker.places.print_once(self.out, &Place::new(self.script, &item.leaf(sample), Role::Leaf, fields));
        }
        self.after_ip(layout, item, sample);
        self.out.push(b'\n');
        if fields.contains(Fields::SRCCODE) {
            self.worker.code.source(self.out, &mut self.worker.places.lines, item.thread.tid, &item.leaf(sample));
        }
    }

    /// Appends the frames in `self.stack`, each on its own lines.
    pub(super) fn chain(&mut self, fields: Fields, sample: &Sample<'_>) {
        let (settings, out) = (&self.script.settings, &mut *self.out);
        out.push(b'\n');
        for (depth, frame) in self.stack.iter().take(settings.max_stack).enumerate() {
            out.push(b'\t');
            out.address(frame.address);
            let place = Place::new(self.script, frame, Role::Chain, fields);
            let goes_on = match depth {
                0 => self.worker.places.print_once(out, &place),
                _ => self.worker.places.print(out, &place),
            };
            if !goes_on {
                return;
            }
        }
        if let [.., marker, cookie] = sample.callchain
            && marker.get() == context::USER_DEFERRED
            && self.stack.len() < settings.max_stack
        {
            out.push(b'\t');
            out.address(cookie.get());
            out.text(if fields.contains(Fields::SYM) { " (cookie)" } else { "" });
            out.text(if fields.intersects(Fields::DSO | Fields::DSOFF) { " ([unknown])\n" } else { "\n" });
        }
    }

    #[inline]
    fn before_ip(&mut self, layout: &Layout, item: &Item<'a>, sample: &Sample<'_>) {
        let fields = layout.fields;
        if fields.contains(Fields::FLAGS) {
            self.out.spaces(FLAGS_WIDTH);
        }
        if fields.contains(Fields::TRACE)
            && let Some(format) = self.script.session.format(item.event)
        {
            let names = |address| item.kernel_name(address, sample.who.time);
            format.print(sample.raw, &names, self.out);
        }
        if fields.intersects(MEMORY_FIELDS) && !layout.is_branch {
            self.memory(layout, item, sample);
        }
        if fields.contains(Fields::CGROUP) {
            self.out.push(b' ');
            self.out.text(item.system.cgroup_path(sample.cgroup).map_or("unknown", |path| path));
        }
    }

    fn memory(&mut self, layout: &Layout, item: &Item<'a>, sample: &Sample<'_>) {
        let fields = layout.fields;
        if fields.contains(Fields::ADDR) {
            self.accessed_address(layout, item, sample);
        }
        if fields.contains(Fields::DATA_SRC) {
            let text = self.worker.data_sources.entry(sample.data_source).or_insert_with_key(|&bits| {
                let it = DataSource(bits);
                let path = format!("OP {}|LVL {}|SNP {}|TLB {}", it.operation(), it.level(), it.snoop(), it.tlb());
                format!("{bits:16x} |{path}|LCK {}|BLK {}", it.locked(), it.blocked())
            });
            // The column is as wide as the widest value so far.
            self.worker.data_source_width = self.worker.data_source_width.max(text.len());
            self.out.text(text);
            self.out.spaces(self.worker.data_source_width - text.len());
        }
        let (weight, instruction, retire) = sample.weights;
        let weights =
            [(Fields::WEIGHT, weight), (Fields::INS_LAT, instruction.into()), (Fields::RETIRE_LAT, retire.into())];
        weights.into_iter().filter(|(field, _)| fields.contains(*field)).for_each(|(_, it)| self.out.decimal(it, 16));
    }

    fn accessed_address(&mut self, layout: &Layout, item: &Item<'a>, sample: &Sample<'_>) {
        self.out.address(sample.address);
        if layout.names_address {
            let frame = item.frame_at_any_level(sample.address, sample.who.time);
            self.worker.places.print_once(self.out, &Place::new(self.script, &frame, Role::Data, layout.fields));
        }
    }

    #[inline]
    fn after_ip(&mut self, layout: &Layout, item: &Item<'a>, sample: &Sample<'_>) {
        let fields = layout.fields;
        if layout.is_branch && fields.contains(Fields::ADDR) {
            self.out.text(" => ");
            self.accessed_address(layout, item, sample);
        }
        if fields.contains(Fields::IREGS) {
            self.registers(&sample.interrupt_registers);
        }
        if fields.contains(Fields::UREGS) {
            self.registers(&sample.user_registers);
        }
        if fields.intersects(Fields::BRSTACK | Fields::BRSTACKSYM | Fields::BRSTACKOFF) {
            sample.branches.entries.iter().for_each(|branch| self.branch(fields, item, branch, sample.who.time));
        }
        if fields.contains(Fields::BPF_OUTPUT) {
            bpf_output(self.out, sample.raw);
        }
        if fields.intersects(Fields::INSN | Fields::INSNLEN) {
            super::code::instruction(self.out, fields, &item.leaf(sample));
        }
        if fields.contains(Fields::PHYS_ADDR) {
            self.out.address(sample.physical_address);
        }
        let sizes = [(Fields::DATA_PAGE_SIZE, sample.data_page_size), (Fields::CODE_PAGE_SIZE, sample.code_page_size)];
        for (_, size) in sizes.into_iter().filter(|(field, _)| fields.contains(*field)) {
            self.out.push(b' ');
            self.out.text(&size_name(size));
        }
    }

    fn registers(&mut self, registers: &Registers<'_>) {
        if registers.abi == 0 {
            return;
        }
        self.out.text(" ABI:");
        self.out.decimal(registers.abi, 0);
        self.out.push(b' ');
        for (name, value) in named_registers(registers, &self.script.register_names) {
            self.out.padded(name, 5);
            self.out.push(b':');
            self.out.hex(value);
            self.out.push(b' ');
        }
    }

    /// `FROM/TO/PREDICTION/TRANSACTION/ABORT/CYCLES/KIND/SPECULATION`.
    fn branch(&mut self, fields: Fields, item: &Item<'a>, branch: &Branch, time: u64) {
        let is_raw = fields.contains(Fields::BRSTACK);
        let is_named = !is_raw && fields.contains(Fields::BRSTACKSYM);
        let has_binary = fields.intersects(Fields::DSO | Fields::DSOFF);
        if !is_named {
            self.out.push(b' ');
        }
        for address in [branch.from.get(), branch.to.get()] {
            let frame = (!is_raw || has_binary).then(|| item.frame_at_any_level(address, time));
            if !is_named {
                self.out.hex(frame.filter(|_| !is_raw).map_or(address, |frame| offset_in_binary(&frame)));
            }
            if let Some(frame) = frame.filter(|_| is_named || has_binary) {
                let role = if is_named { Role::NamedBranch } else { Role::Branch };
                self.worker.places.print(self.out, &Place::new(self.script, &frame, role, fields));
            }
            self.out.push(b'/');
        }
        let out = &mut *self.out;
        match (branch.is_predicted(), branch.is_mispredicted(), branch.is_not_taken()) {
            (true, ..) => out.push(b'P'),
            (_, true, _) => out.push(b'M'),
            (.., false) => out.push(b'-'),
            _ => {}
        }
        if branch.is_not_taken() {
            out.push(b'N');
        }
        let letter = |is_set, letter| if is_set { letter } else { b'-' };
        out.extend_from_slice(&[
            b'/',
            letter(branch.is_in_transaction(), b'X'),
            b'/',
            letter(branch.is_abort(), b'A'),
            b'/',
        ]);
        out.decimal(branch.cycles(), 0);
        out.push(b'/');
        out.text(branch.kind().unwrap_or_default());
        out.push(b'/');
        out.text(branch.speculation().unwrap_or("-"));
        out.push(b' ');
    }
}

fn offset_in_binary(frame: &Frame<'_>) -> u64 {
    match frame.mapping {
        Some(kernel) if kernel.dso.kind() == DsoKind::Kernel => frame.address.wrapping_sub(kernel.start),
        Some(mapping) => mapping.dso.shown_offset(frame.offset),
        None => frame.address,
    }
}

/// The payload that a BPF program wrote, as bytes and, if it is one, as a string.
fn bpf_output(out: &mut Vec<u8>, payload: &[u8]) {
    let mut text = String::from("\n");
    for (line, bytes) in payload.chunks(8).enumerate() {
        text += &format!("{:>17} {:04x}:", if line == 0 { "BPF output:" } else { "" }, line * 8);
        bytes_and_text(&mut text, bytes, 8);
        text.push('\n');
    }
    let string = crate::text::until_nul(payload);
    let is_terminated = matches!(&payload[string.len()..], [0, rest @ ..] if rest.iter().all(|byte| *byte == 0));
    if is_terminated && string.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) {
        text += &format!("      BPF string: \"{}\"\n", crate::text::printable(string));
    }
    out.text(&text);
}
