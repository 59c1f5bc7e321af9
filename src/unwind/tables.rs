//! Choosing the rule for an address in a binary.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use hashbrown::HashMap;

use super::bases::Bases;
use super::cfi::{Cfi, Context, Row};
use super::registers::{Isa, X86_64};
use super::rule::Rule;
use super::{Stop, code, flow, go, landing};
use crate::perfdata::Arch;
use crate::symbols::{Binary, Dso, Symbol};

/// How long the code at an ELF entry point can be where it has neither tables nor a sized symbol, as in `ld.so`.
const ENTRY_STUB_SIZE: u64 = 96;
/// Instructions are read once for each address, so the work must stay small.
const MAX_FUNCTION_SIZE: usize = 1 << 20;
const MAX_LABELS: usize = 256;

/// What is known about each binary and each stack, shared by all walkers and processes.
#[derive(Default)]
pub struct Tables {
    by_dso: Mutex<HashMap<u32, Entry>>,
    pub bases: Bases,
}

type Entry = (Weak<Dso>, Arc<OnceLock<Table>>);

#[derive(Debug)]
struct Table {
    cfi: Cfi,
    is_go: bool,
}

/// An address, as the walker sees it.
#[derive(Debug)]
pub(super) struct Place {
    pub rule: Rule,
    /// Whether unwind tables or a known instruction sequence show that it is code.
    pub is_described: bool,
    pub is_past_function: bool,
}

impl Place {
    fn undescribed(rule: Rule) -> Self {
        Self { rule, is_described: false, is_past_function: false }
    }
}

impl Tables {
    fn entry(&self, dso: &Arc<Dso>) -> Arc<OnceLock<Table>> {
        let mut tables = self.by_dso.lock().unwrap_or_else(PoisonError::into_inner);
        if tables.len() == tables.capacity() && !tables.contains_key(&dso.id()) {
            tables.retain(|_, (dso, _)| dso.strong_count() != 0);
            let live = tables.len();
            tables.reserve(live);
        }
        tables.entry(dso.id()).or_insert_with(|| (Arc::downgrade(dso), Arc::default())).1.clone()
    }

    pub(super) fn place(&self, isa: &Isa, dso: &Arc<Dso>, offset: u64, is_exact: bool, context: &mut Context) -> Place {
        self.visit(isa, dso, (offset, is_exact), context, |site, row| site.place(row))
            .unwrap_or_else(|stop| Place::undescribed(Rule::Stop(stop)))
    }

    /// How far above the stack pointer an x86-64 function's frame pointer is, for a thread whose registers are unknown.
    pub(super) fn frame_height(
        &self,
        dso: &Arc<Dso>,
        offset: u64,
        is_exact: bool,
        context: &mut Context,
    ) -> Option<i64> {
        let height = self.visit(&X86_64, dso, (offset, is_exact), context, |site, row| {
            site.code_in(&row?.function).and_then(|(function, into)| flow::frame_height(function, into))
        });
        height.ok()?
    }

    fn visit<T>(
        &self,
        isa: &Isa,
        dso: &Arc<Dso>,
        (offset, is_exact): (u64, bool),
        context: &mut Context,
        visitor: impl FnOnce(Site<'_>, Option<Row>) -> T,
    ) -> Result<T, Stop> {
        let binary = dso.binary().ok_or(Stop::MissingBinary)?;
        let elf = Some(binary.elf()).filter(|elf| elf.arch() == isa.arch).ok_or(Stop::OtherArchitecture)?;
        let back = u64::from(!is_exact);
        let inside = binary.address_of(offset.wrapping_sub(back)).ok_or(Stop::NoRules)?;
        let entry = self.entry(dso);
        let table = entry.get_or_init(|| Table { cfi: Cfi::new(elf), is_go: go::table(elf).is_some() });
        let from_go = || table.is_go.then(|| go::Function::at(elf, inside))??.row(isa, inside);
        let row = table.cfi.row(isa, binary, inside, context).or_else(from_go);
        Ok(visitor(Site { isa, dso, binary, table, offset, address: inside.wrapping_add(back), is_exact }, row))
    }
}

struct Site<'a> {
    isa: &'a Isa,
    dso: &'a Dso,
    binary: &'a Binary,
    table: &'a Table,
    offset: u64,
    address: u64,
    is_exact: bool,
}

impl Site<'_> {
    fn place(&self, row: Option<Row>) -> Place {
        let described = |rule| Place { rule, is_described: true, is_past_function: false };
        // Reading instructions maps their pages in, so ordinary rows go without.
        let is_ordinary = matches!(&row, Some(Row { rule: Rule::Recipe(recipe), .. }) if !recipe.is_signal_frame);
        if (!is_ordinary || self.table.is_go)
            && code::is_signal_return(self.isa, self.binary.elf(), self.address, self.is_exact)
        {
            return described(Rule::SignalReturn);
        }
        // arm64 marks its entry as outermost only after the first instruction, where a new program takes its first fault.
        if self.is_exact && self.address == self.binary.elf().entry() {
            return described(Rule::Stop(Stop::Complete));
        }
        match row {
            Some(row) => Place { is_past_function: row.function.end == self.address, ..described(self.refine(row)) },
            None => {
                let starts_symbol = self.dso.symbol(self.offset).is_some_and(|symbol| symbol.start == self.offset);
                Place { is_past_function: starts_symbol && !self.is_exact, ..Place::undescribed(self.infer()) }
            }
        }
    }

    fn inside(&self) -> u64 {
        self.offset.wrapping_sub(u64::from(!self.is_exact))
    }

    fn go_name(&self) -> Option<&[u8]> {
        let function = go::Function::at(self.binary.elf(), self.address.wrapping_sub(u64::from(!self.is_exact)));
        function.map(|function| function.name).or_else(|| Some(self.dso.symbol(self.inside())?.name().as_bytes()))
    }

    /// Adds what the tables leave out about frame pointers.
    fn refine(&self, row: Row) -> Rule {
        let Rule::Recipe(mut recipe) = row.rule else { return row.rule };
        let isa = self.isa;
        let is_landing =
            |(code, _)| landing::is_landing(isa, self.binary.elf(), code, row.function.start, self.address);
        let may_throw = recipe.saves_exception_registers()
            || self.is_exact && landing::is_at_last_step(isa, self.binary.elf(), self.address);
        if may_throw && self.code_in(&row.function).is_some_and(is_landing) {
            return Rule::Stop(Stop::ExceptionLanding);
        }
        if self.table.is_go && !row.is_from_eh_frame {
            return go::refine(isa, self.go_name().unwrap_or_default(), recipe, self.is_exact);
        }
        if isa.arch == Arch::Arm64 && recipe.frame_record.is_none() {
            let length = self.address.saturating_sub(row.function.start) as usize;
            let so_far = || self.binary.elf().bytes_at(row.function.start)?.get(..length);
            recipe.frame_record = recipe.saved_pair(isa).filter(|_| so_far().is_some_and(code::has_arm64_frame));
        }
        Rule::Recipe(recipe)
    }

    /// The rule for code that has no tables.
    fn infer(&self) -> Rule {
        let (isa, elf) = (self.isa, self.binary.elf());
        if self.is_exact
            && let Some(rule) =
                code::plt_rule(isa, elf, self.address).or_else(|| code::clone_rule(isa, elf, self.address))
        {
            return rule;
        }
        let function = self.function();
        let is_entry = match function {
            Some((_, into)) if self.address.wrapping_sub(into as u64) == elf.entry() => true,
            _ => {
                elf.entry() != 0 && self.address.wrapping_sub(elf.entry()) < ENTRY_STUB_SIZE && self.is_in_entry_stub()
            }
        };
        if is_entry {
            return Rule::Stop(Stop::Complete);
        }
        let read = function.and_then(|(function, into)| match isa.arch {
            Arch::Arm64 => code::arm64_rule(function, into, self.is_exact),
            _ => flow::recipe(function, into).map(Rule::Recipe),
        });
        read.unwrap_or(if self.table.is_go { Rule::FramePointer } else { Rule::DoubtfulFramePointer })
    }

    /// Whether the address, which is just after the entry point, is in a start-up label rather than a function.
    fn is_in_entry_stub(&self) -> bool {
        self.dso.symbol(self.inside()).is_none_or(|symbol| symbol.name().starts_with("_dl_start"))
    }

    /// The instructions at these addresses, and how far into them the site is.
    fn code_in(&self, function: &Range<u64>) -> Option<(&[u8], usize)> {
        let code = self.binary.elf().bytes_at(function.start)?;
        let size =
            usize::try_from(function.end.checked_sub(function.start)?).ok()?.min(code.len()).min(MAX_FUNCTION_SIZE);
        Some((&code[..size], usize::try_from(self.address.checked_sub(function.start)?).ok()?))
    }

    /// The same for the function that its symbols show, from an entry at which the stack is as the caller left it.
    fn function(&self) -> Option<(&[u8], usize)> {
        let nearest = self.dso.symbol(self.inside())?;
        // A label in assembly code may be the target of a jump.
        let earlier = |symbol: &&Symbol| self.dso.symbol(symbol.start.checked_sub(1).filter(|_| symbol.is_label)?);
        let candidates = std::iter::successors(Some(nearest), earlier).take(MAX_LABELS);
        let enclosing = candidates.clone().find(|symbol| !symbol.is_label && symbol.contains(self.inside()));
        let entry = enclosing.or_else(|| candidates.clone().find(|symbol| symbol.is_label && symbol.binding != 'l'))?;
        // The rarely run part of a function is jumped to, with a frame already on the stack.
        let start = self.binary.address_of(entry.start).filter(|_| !entry.name().contains(".cold"))?;
        let size = entry.size.max((nearest.start - entry.start).saturating_add(nearest.size));
        self.code_in(&(start..start.saturating_add(size)))
    }
}
