//! The model that the text views and the browser draw.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::function::Function;
use super::source::{Interleaving, SourcePrefix, Sources};
use crate::profile::Weight;
use crate::symbols::{Flow, Instruction, Lines, Syntax, Target, disassemble};
use crate::view::report::percent_of;

#[derive(Clone, Debug, Default)]
pub struct ListingOptions {
    pub syntax: Syntax,
    pub hides_source: bool,
    pub prefix: SourcePrefix,
}

/// What a percentage is a share of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PercentType {
    /// The whole profile, not the function.
    pub is_global: bool,
    /// The number of samples, not their periods.
    pub counts_hits: bool,
}

impl std::fmt::Display for PercentType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scope = if self.is_global { "global" } else { "local" };
        write!(formatter, "{scope} {}", if self.counts_hits { "hits" } else { "period" })
    }
}

#[derive(Clone, Debug)]
pub enum Line {
    Source(SourceLine),
    Code(CodeLine),
}

#[derive(Clone, Debug)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub number: u32,
    /// Printable, with its indentation as spaces.
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct CodeLine {
    pub instruction: Instruction,
    /// From the start of the function, which is how jumps inside it are labelled.
    pub distance: u64,
    /// One per event.
    pub weights: Vec<Weight>,
    /// The file and line that it comes from.
    pub source: Option<(Arc<str>, u32)>,
    /// For a jump inside the function, the distance of its target.
    pub jumps_to: Option<u64>,
    /// How many jumps lead here.
    pub jump_sources: u32,
}

impl CodeLine {
    /// Which way it sends execution: `↑` or `↓` inside the function, `→` out of it, `←` back to the caller.
    pub fn arrow(&self) -> char {
        match (self.jumps_to, self.instruction.flow) {
            (Some(target), _) if target <= self.distance => '↑',
            (Some(_), _) => '↓',
            (None, Flow::Jump | Flow::Call) => '→',
            (None, Flow::Return) => '←',
            (None, Flow::Next) => ' ',
        }
    }

    /// As objdump has them, with addresses and names.
    pub fn full_operands(&self) -> String {
        let with_name = |target: &Target| match target.name() {
            Some(name) => format!("{:x} <{name}>", target.address),
            None => format!("{:#x}", target.address),
        };
        let Instruction { operands, target, reference, .. } = &self.instruction;
        let reference = reference.as_ref().map(|reference| format!("        # {}", with_name(reference)));
        format!("{operands}{}{}", target.as_ref().map(with_name).unwrap_or_default(), reference.unwrap_or_default())
    }

    /// With labels and names in place of addresses.
    pub fn short_operands(&self) -> String {
        let Instruction { operands, target, reference, .. } = &self.instruction;
        match (self.jumps_to, target, reference.as_ref().and_then(Target::name)) {
            (Some(label), ..) => format!("{operands}{label:x}"),
            (_, Some(target), _) => {
                format!("{operands}{}", target.name().unwrap_or_else(|| format!("{:#x}", target.address)))
            }
            (.., Some(name)) => name_relative_operand(operands, &name).unwrap_or_else(|| operands.clone()),
            _ => operands.clone(),
        }
    }
}

/// Puts `name` in the place of `0x10(%rip)`, or of the inside of `[rip+0x10]`.
fn name_relative_operand(operands: &str, name: &str) -> Option<String> {
    if let Some((before, after)) = operands.split_once("(%rip)") {
        let kept = before.rfind([',', '*', ':']).map_or(0, |separator| separator + 1);
        return Some(format!("{}{name}{after}", &before[..kept]));
    }
    let (before, rest) = operands.split_once("[rip")?;
    Some(format!("{before}[{name}]{}", rest.split_once(']')?.1))
}

pub struct Annotation {
    pub function: Function,
    pub lines: Vec<Line>,
}

impl Annotation {
    /// The error says why the function's code is not to be had.
    pub fn new(function: Function, options: &ListingOptions, debug_info: &mut Lines) -> Result<Self> {
        let symbol = function.symbol().context("it has no name")?;
        let instructions = disassemble(&function.dso, symbol, options.syntax)?;
        let first = instructions.first().context("it has no instructions")?.address;
        let code_line = |instruction: Instruction| {
            let distance = instruction.address.wrapping_sub(first);
            let mut weights = vec![Weight::default(); function.totals.len()];
            for (_, hit) in function.weights.range(distance..distance + instruction.bytes.len() as u64) {
                weights.iter_mut().zip(hit).for_each(|(sum, &weight)| *sum += weight);
            }
            let innermost = debug_info.frames(&function.dso, function.start.wrapping_add(distance)).first();
            let source =
                innermost.filter(|frame| frame.line != 0).and_then(|frame| Some((frame.file.clone()?, frame.line)));
            let target = instruction.target.as_ref().filter(|_| instruction.flow == Flow::Jump);
            let jumps_to = target.map(|target| target.address.wrapping_sub(first)).filter(|&to| to < symbol.size);
            CodeLine { instruction, distance, weights, source, jumps_to, jump_sources: 0 }
        };
        let mut code: Vec<CodeLine> = instructions.into_iter().map(code_line).collect();
        for target in code.iter().filter_map(|line| line.jumps_to).collect::<Vec<_>>() {
            if let Ok(index) = code.binary_search_by_key(&target, |line| line.distance) {
                code[index].jump_sources += 1;
            }
        }
        Ok(Self { function, lines: interleave(code, options) })
    }

    /// The instructions, each with its index in [`Self::lines`].
    pub fn code(&self) -> impl Iterator<Item = (usize, &CodeLine)> {
        self.lines.iter().enumerate().filter_map(|(index, line)| match line {
            Line::Code(code) => Some((index, code)),
            Line::Source(_) => None,
        })
    }

    /// The index of the instruction at this distance from the start.
    pub fn line_at(&self, distance: u64) -> Option<usize> {
        self.code().find(|(_, code)| code.distance == distance).map(|(index, _)| index)
    }

    /// The indexes of the instructions that have samples, hottest first.
    pub fn hottest(&self) -> Vec<usize> {
        let mut hit: Vec<_> = self.code().filter(|(_, code)| code.weights.iter().any(|sum| sum.samples > 0)).collect();
        hit.sort_by_cached_key(|(_, code)| {
            std::cmp::Reverse(code.weights.iter().map(|sum| sum.period).collect::<Vec<_>>())
        });
        hit.into_iter().map(|(index, _)| index).collect()
    }

    /// `column` is a place among the events that the function was made with.
    pub fn percent(&self, weight: Weight, column: usize, kind: PercentType) -> f64 {
        let whole = if kind.is_global { self.function.event_totals[column] } else { self.function.totals[column] };
        let (part, whole) =
            if kind.counts_hits { (weight.samples, whole.samples) } else { (weight.period, whole.period) };
        percent_of(part, whole)
    }
}

fn interleave(code: Vec<CodeLine>, options: &ListingOptions) -> Vec<Line> {
    let (mut lines, mut sources, mut interleaving) = (Vec::new(), Sources::default(), Interleaving::default());
    for code in code {
        if let Some((file, line)) = code.source.as_ref().filter(|_| !options.hides_source) {
            lines.extend(interleaving.step(file, *line).into_iter().flatten().filter_map(|number| {
                let text = sources.line(file, number, &options.prefix)?;
                Some(Line::Source(SourceLine { file: file.clone(), number, text }))
            }));
        }
        lines.push(Line::Code(code));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_operand_takes_its_name() {
        for (operands, expected) in [
            ("0x2e79(%rip),%rsi", "sink,%rsi"),
            ("$0x1,-0x10(%rip)", "$0x1,sink"),
            ("*0x10(%rip)", "*sink"),
            ("rdx,QWORD PTR [rip+0x2eb9]", "rdx,QWORD PTR [sink]"),
        ] {
            assert_eq!(name_relative_operand(operands, "sink").unwrap(), expected);
        }
    }
}
