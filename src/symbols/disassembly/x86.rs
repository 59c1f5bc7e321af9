//! x86 instructions, spelled as GNU objdump does.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter, IntelFormatter, MemorySizeOptions, Register,
};

use super::{Flow, Instruction, Syntax, Target};

fn formatter(syntax: Syntax) -> Box<dyn Formatter> {
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Att => Box::new(GasFormatter::new()),
        Syntax::Intel => Box::new(IntelFormatter::new()),
    };
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_rip_relative_addresses(true);
    options.set_show_zero_displacements(true);
    options.set_show_branch_size(false);
    if syntax == Syntax::Intel {
        options.set_memory_size_options(MemorySizeOptions::Always);
        options.set_uppercase_keywords(true);
    }
    formatter
}

pub fn decode(code: &[u8], start: u64, bits: u32, syntax: Syntax) -> Vec<Instruction> {
    let (mut formatter, mut instructions) = (formatter(syntax), Vec::new());
    let mut decoder = Decoder::with_ip(bits, code, start, DecoderOptions::NONE);
    while decoder.can_decode() {
        let (position, decoded) = (decoder.position(), decoder.decode());
        if decoded.is_invalid() {
            // The next byte is the best chance of getting back in step.
            instructions.push(Instruction::undecoded(decoded.ip(), &code[position..=position], "(bad)", String::new()));
            decoder.set_ip(decoded.ip().wrapping_add(1));
            if decoder.set_position(position + 1).is_err() {
                break;
            }
            continue;
        }
        let flow = match decoded.flow_control() {
            FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch | FlowControl::IndirectBranch => {
                Flow::Jump
            }
            FlowControl::Call | FlowControl::IndirectCall if decoded.op_count() > 0 => Flow::Call,
            FlowControl::Return => Flow::Return,
            _ => Flow::Next,
        };
        let target = Some(decoded.near_branch_target()).filter(|&address| address != 0).map(Target::at);
        let (mut mnemonic, mut operands) = (String::new(), String::new());
        formatter.options_mut().set_always_show_scale(decoded.memory_index() != Register::None);
        formatter.format_mnemonic(&decoded, &mut mnemonic);
        // These have only one size in 64-bit code.
        if ["callq", "jmpq", "pushq", "popq"].iter().any(|sized| mnemonic.ends_with(sized)) {
            mnemonic.pop();
        }
        if target.is_none() {
            formatter.format_all_operands(&decoded, &mut operands);
        }
        instructions.push(Instruction {
            address: decoded.ip(),
            bytes: code[position..decoder.position()].into(),
            mnemonic,
            operands,
            flow,
            target,
            reference: decoded.is_ip_rel_memory_operand().then(|| Target::at(decoded.ip_rel_memory_address())),
        });
    }
    instructions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_syntaxes_show_targets_and_survive_bad_bytes() {
        let code = b"\x48\x8b\x15\x10\x00\x00\x00\x06\x75\xf6\xff\xd0\xc3\x48";
        let text = |syntax| {
            decode(code, 0x1000, 64, syntax)
                .iter()
                .map(|i| format!("{} {};", i.mnemonic, i.operands))
                .collect::<String>()
        };
        assert_eq!(text(Syntax::Att), "mov 0x10(%rip),%rdx;(bad) ;jne ;call *%rax;ret ;(bad) ;");
        assert_eq!(text(Syntax::Intel), "mov rdx,QWORD PTR [rip+0x10];(bad) ;jne ;call rax;ret ;(bad) ;");
        let decoded = decode(code, 0x1000, 64, Syntax::Att);
        assert_eq!(decoded[0].reference, Some(Target::at(0x1017)));
        assert_eq!((decoded[2].flow, &decoded[2].target), (Flow::Jump, &Some(Target::at(0x1000))));
    }
}
