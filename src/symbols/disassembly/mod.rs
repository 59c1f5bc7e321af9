//! A function's instructions, with the names of what they jump to, call and read.

mod arm64;
mod code;
mod x86;

use anyhow::{Result, bail};

use super::dso::Dso;
use super::symbol::Symbol;
use crate::perfdata::Arch;

/// For x86.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
}

/// Where an instruction sends execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump,
    Call,
    Return,
}

/// An address that an instruction holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub address: u64,
    /// The symbol that it lies in, and how far into it.
    pub symbol: Option<(String, u64)>,
}

impl Target {
    fn at(address: u64) -> Self {
        Self { address, symbol: None }
    }

    /// As in `main+0x10`.
    pub fn name(&self) -> Option<String> {
        let (name, distance) = self.symbol.as_ref()?;
        Some(if *distance == 0 { name.clone() } else { format!("{name}+{distance:#x}") })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// As the ELF file has it, or else as it was in memory.
    pub address: u64,
    pub bytes: Box<[u8]>,
    /// With its prefixes.
    pub mnemonic: String,
    /// All but `target`, which follows them.
    pub operands: String,
    pub flow: Flow,
    /// Where a direct jump or call goes, or what an arm64 instruction computes from its own address.
    pub target: Option<Target>,
    /// The memory that an x86 operand reaches from the instruction pointer.
    pub reference: Option<Target>,
}

impl Instruction {
    fn undecoded(address: u64, bytes: &[u8], mnemonic: &str, operands: String) -> Self {
        let (bytes, mnemonic) = (bytes.into(), mnemonic.to_owned());
        Self { address, bytes, mnemonic, operands, flow: Flow::Next, target: None, reference: None }
    }
}

/// The instructions of `symbol`, in order and without gaps. The error says why its code is not to be had.
pub fn disassemble(dso: &Dso, symbol: &Symbol, syntax: Syntax) -> Result<Vec<Instruction>> {
    let code = code::find(dso, symbol)?;
    let mut instructions = match code.arch {
        Arch::X86_64 => x86::decode(&code.bytes, code.address, 64, syntax),
        Arch::X86 => x86::decode(&code.bytes, code.address, 32, syntax),
        Arch::Arm64 => arm64::decode(&code.bytes, code.address),
        Arch::Arm | Arch::Other => bail!("rperf disassembles only x86 and arm64 code"),
    };
    for instruction in &mut instructions {
        let next = instruction.address.wrapping_add(instruction.bytes.len() as u64);
        let is_placeholder =
            |target: &Target| code.is_unlinked && [instruction.address, next].contains(&target.address);
        for target in [&mut instruction.target, &mut instruction.reference] {
            if target.take_if(|target| is_placeholder(target)).is_some() && instruction.flow != Flow::Next {
                instruction.operands.push_str("<unlinked>");
            }
            if let Some(target) = target {
                let distance = target.address.wrapping_sub(code.address);
                let own = (distance < symbol.size).then_some((symbol, distance));
                let found = own.or_else(|| (code.symbol_at)(target.address));
                target.symbol = found.map(|(symbol, distance)| (symbol.name().to_owned(), distance));
            }
        }
    }
    Ok(instructions)
}
