//! arm64 instructions.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::{Flow, Instruction, Target};

pub fn decode(code: &[u8], start: u64) -> Vec<Instruction> {
    let words = code.as_chunks::<4>().0.iter().enumerate();
    words.map(|(index, word)| decode_one(word, start.wrapping_add(4 * index as u64))).collect()
}

fn decode_one(word: &[u8; 4], address: u64) -> Instruction {
    use Opcode::*;
    let Ok(decoded) = InstDecoder::default().decode(&mut U8Reader::new(word)) else {
        return Instruction::undecoded(address, word, ".inst", format!("{:#010x}", u32::from_le_bytes(*word)));
    };
    let flow = match decoded.opcode {
        B | Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ | BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::Jump,
        BL | BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::Call,
        RET | RETAA | RETAB | ERET | ERETAA | ERETAB => Flow::Return,
        _ => Flow::Next,
    };
    let base = if decoded.opcode == ADRP { address & !0xfff } else { address };
    let target = decoded.operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(distance) => Some(Target::at(base.wrapping_add_signed(*distance))),
        _ => None,
    });
    // The decoder writes a relative operand last, as `$+0x10`.
    let text = decoded.to_string();
    let text = text.split('$').next().unwrap_or_default();
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
    Instruction { flow, target, ..Instruction::undecoded(address, word, mnemonic, operands.to_owned()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_operands_become_addresses() {
        let code = [0x9100_0420_u32, 0xb5ff_ffe0, 0x9400_0004, 0xb000_0001, 0xd65f_03c0].map(u32::to_le_bytes);
        let decoded = decode(code.as_flattened(), 0x1000);
        let seen: Vec<_> = decoded
            .iter()
            .map(|i| (&*i.mnemonic, &*i.operands, i.flow, i.target.as_ref().map(|t| t.address)))
            .collect();
        let expected = [
            ("add", "x0, x1, #0x1", Flow::Next, None),
            ("cbnz", "x0, ", Flow::Jump, Some(0x1000)),
            ("bl", "", Flow::Call, Some(0x1018)),
            ("adrp", "x1, ", Flow::Next, Some(0x2000)),
            ("ret", "", Flow::Return, None),
        ];
        assert_eq!(seen, expected);
    }
}
