//! The output of `steps.c`, as samples.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rperf::perfdata::bytes::{Cursor, Word};
use rperf::perfdata::record::Mmap;
use rperf::perfdata::sample::{Registers, context};
use rperf::perfdata::{Arch, CpuMode, Header, Sample};
use rperf::symbols::{Library, Mapping, SavedNames, Settings};
use rperf::unwind::{ABI_64, Stop, Walker, register_mask};

use crate::support::{Scratch, run};

/// Where `gregset_t` has each register that perf samples. The flags and segments do not matter.
const GREGS: [usize; 20] = [13, 11, 14, 12, 9, 8, 10, 15, 16, 17, 17, 17, 0, 1, 2, 3, 4, 5, 6, 7];

#[derive(Clone, Debug)]
pub struct Step {
    pub registers: Vec<Word>,
    pub stack: Vec<u8>,
    /// What the kernel would find by following frame pointers.
    pub chain: Vec<Word>,
    /// The instruction, then the return address of each traced call.
    pub truth: Vec<u64>,
}

impl Step {
    fn parse(cursor: &mut Cursor<'_>) -> Option<Self> {
        let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect::<Vec<_>>();
        let (gregs, callers, stack) = (words(part(cursor)?), words(part(cursor)?), part(cursor)?);
        let (mut fp, sp, pc, stack_words) = (gregs[10], gregs[15], gregs[16], words(stack));
        let mut chain = vec![context::USER, pc];
        while let Some(&[next, address, ..]) = stack_words.get((fp.wrapping_sub(sp) / 8) as usize..)
            && chain.len() < 128
        {
            chain.push(address);
            fp = next;
        }
        Some(Self {
            registers: GREGS.iter().map(|&index| gregs[index].into()).collect(),
            stack: stack.to_vec(),
            chain: chain.into_iter().map(Word::new).collect(),
            truth: [pc].into_iter().chain(callers.into_iter().rev()).collect(),
        })
    }

    /// Values that look real: its addresses of code and of the stack.
    pub fn words(&self) -> Vec<u64> {
        self.registers.iter().map(|word| word.get()).chain(self.truth.iter().copied()).collect()
    }
}

fn part<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = cursor.u64().ok()?;
    cursor.bytes(size).ok()
}

pub fn walker() -> Walker {
    Walker::new(Arc::default())
}

#[derive(Clone)]
pub struct Trace {
    pub program: PathBuf,
    pub steps: Rc<[Step]>,
    maps: String,
    mappings: Vec<Mapping>,
    _scratch: Rc<Scratch>,
}

impl Trace {
    pub fn of(flags: &str) -> Self {
        let scratch = Scratch::new();
        let program = scratch.compile(&format!("cc {flags}"), "unwind/steps.c");
        let output = run(&mut scratch.command(&program, ""));
        assert_eq!(output.status, 0, "{}", output.stderr);
        let mut cursor = Cursor(&output.bytes);
        let maps = String::from_utf8_lossy(part(&mut cursor).unwrap()).into_owned();
        let steps = std::iter::from_fn(|| Step::parse(&mut cursor)).collect();
        let trace = Self { program: program.clone(), steps, maps, mappings: Vec::new(), _scratch: Rc::new(scratch) };
        trace.with_program(&program)
    }

    /// The same run, with another file in the program's place.
    pub fn with_program(&self, program: &Path) -> Self {
        let library = Library::new(Settings::default(), &Header::default(), SavedNames::default());
        let maps = self.maps.replace(self.program.to_str().unwrap(), program.to_str().unwrap());
        let mappings = maps.lines().filter_map(|line| {
            let [range, "r-xp", offset, _, _, path] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            let number = |text| u64::from_str_radix(text, 16).unwrap();
            let (start, end) = range.split_once('-').map(|(start, end)| (number(start), number(end)))?;
            let (offset, path, protection) = (number(offset), path.as_bytes(), libc::PROT_EXEC as u32);
            library.map(
                &Mmap { start, length: end - start, offset, path, protection, ..Mmap::default() },
                CpuMode::User,
                0,
            )
        });
        Self { mappings: mappings.collect(), ..self.clone() }
    }

    pub fn mapping(&self, address: u64) -> Option<&Mapping> {
        self.mappings.iter().find(|mapping| mapping.contains(address))
    }

    pub fn place(&self, step: &Step) -> String {
        let mapping = self.mapping(step.truth[0]).unwrap();
        format!("{}+{:#x}", mapping.dso.short_name(), mapping.offset(step.truth[0], 0))
    }

    pub fn walk(&self, walker: &mut Walker, step: &Step) -> (Vec<u64>, Stop) {
        let user_registers = Registers { abi: ABI_64, mask: register_mask(Arch::X86_64), values: &step.registers };
        let sample = Sample { user_registers, user_stack: &step.stack, callchain: &step.chain, ..Sample::default() };
        let mut frames = Vec::new();
        let stop = walker.walk(Arch::X86_64, &sample, |address| self.mapping(address), &mut frames);
        (frames.iter().map(|frame| frame.address).collect(), stop)
    }
}
