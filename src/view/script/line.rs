//! Appending numbers and padded text to a line, several times faster than `fmt` does.

const SPACES: [u8; 32] = [b' '; 32];
const EIGHT_DIGITS: u32 = 100_000_000;
/// A one in every byte.
const EACH: u64 = u64::from_ne_bytes([1; 8]);

pub(super) trait Line {
    fn text(&mut self, text: &str);
    fn spaces(&mut self, count: usize);
    /// Right-aligned. As in C, the width counts bytes.
    fn padded(&mut self, text: &str, width: usize);
    fn decimal(&mut self, value: impl itoa::Integer + TryInto<u32>, width: usize);
    /// With leading zeros, in `count` digits: from one to eight.
    fn zero_padded(&mut self, value: u32, count: usize);
    /// Right-aligned in 16 columns.
    fn address(&mut self, value: u64);
    /// With `0x` and no padding.
    fn hex(&mut self, value: u64);
}

impl Line for Vec<u8> {
    #[inline]
    fn text(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn spaces(&mut self, count: usize) {
        let end = self.len() + count;
        // A copy of fixed size needs no call.
        self.extend_from_slice(&SPACES);
        if count <= SPACES.len() { self.truncate(end) } else { self.resize(end, b' ') }
    }

    #[inline]
    fn padded(&mut self, text: &str, width: usize) {
        self.spaces(width.saturating_sub(text.len()));
        self.text(text);
    }

    #[inline]
    fn decimal(&mut self, value: impl itoa::Integer + TryInto<u32>, width: usize) {
        let Ok(small @ ..EIGHT_DIGITS) = value.try_into() else {
            return self.padded(itoa::Buffer::new().format(value), width);
        };
        let digits = decimal_digits(small);
        let count = 8 - (digits | 1 << 56).trailing_zeros() as usize / 8;
        self.spaces(width.saturating_sub(count));
        push_last_digits(self, digits, count);
    }

    #[inline]
    fn zero_padded(&mut self, value: u32, count: usize) {
        push_last_digits(self, decimal_digits(value), count);
    }

    #[inline]
    fn address(&mut self, value: u64) {
        // A zero digit differs from a space in one bit.
        let blanks = !(u128::MAX >> (8 * leading_zero_digits(value))) & u128::from_ne_bytes([b'0' ^ b' '; 16]);
        self.extend_from_slice(&(hex_digits(value) ^ blanks).to_be_bytes());
    }

    #[inline]
    fn hex(&mut self, value: u64) {
        let skipped = leading_zero_digits(value);
        self.text("0x");
        self.extend_from_slice(&(hex_digits(value) << (8 * skipped)).to_be_bytes());
        self.truncate(self.len() - skipped as usize);
    }
}

/// The values of eight digits, the first in the lowest byte. Each step splits all parts in two at once, with a
/// multiplication and a shift that divide by 100 and by 10.
#[inline]
fn decimal_digits(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

#[inline]
fn push_last_digits(line: &mut Vec<u8>, digits: u64, count: usize) {
    let skipped = 8 - count;
    line.extend_from_slice(&((digits + EACH * u64::from(b'0')) >> (8 * skipped)).to_le_bytes());
    line.truncate(line.len() - skipped);
}

#[inline]
fn leading_zero_digits(value: u64) -> u32 {
    (value | 1).leading_zeros() / 4
}

/// Sixteen digits, one to a byte, all computed at once.
#[inline]
fn hex_digits(value: u64) -> u128 {
    let eight = |half: u64| {
        let pairs = (half | half << 16) & 0x0000_ffff_0000_ffff;
        let bytes = (pairs | pairs << 8) & 0x00ff_00ff_00ff_00ff;
        let nibbles = (bytes | bytes << 4) & (EACH * 0xf);
        let is_letter = (nibbles + EACH * 6) >> 4 & EACH;
        u128::from(nibbles + EACH * u64::from(b'0') + is_letter * u64::from(b'a' - b'9' - 1))
    };
    eight(value >> 32) << 64 | eight(value & 0xffff_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_out_as_fmt_writes_them() {
        for value in (0..64).flat_map(|shift| [0xfedc_ba98_7654_3210 >> shift, 1 << shift, (1 << shift) - 1]) {
            let (mut line, small) = (Vec::new(), value as u32 % 1_000_000);
            line.address(value);
            line.hex(value);
            line.decimal(value, 40);
            line.decimal(value as i32 % 100_000_001, 7);
            line.zero_padded(small, 6);
            assert_eq!(
                String::from_utf8(line).unwrap(),
                format!("{value:16x}{value:#x}{value:40}{:7}{small:06}", value as i32 % 100_000_001)
            );
        }
    }
}
