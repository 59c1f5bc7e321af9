//! Appending numbers and padded text to a line, several times faster than `fmt` does.

const SPACES: [u8; 32] = [b' '; 32];

pub(super) trait Line {
    fn text(&mut self, text: &str);
    fn spaces(&mut self, count: usize);
    /// Right-aligned. As in C, the width counts bytes.
    fn padded(&mut self, text: &str, width: usize);
    fn decimal(&mut self, value: impl itoa::Integer, width: usize);
    /// The last decimal digits, with leading zeros.
    fn zero_padded<const DIGITS: usize>(&mut self, value: u32);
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
    fn decimal(&mut self, value: impl itoa::Integer, width: usize) {
        self.padded(itoa::Buffer::new().format(value), width);
    }

    #[inline]
    fn zero_padded<const DIGITS: usize>(&mut self, mut value: u32) {
        let mut text = [0; DIGITS];
        for digit in text.iter_mut().rev() {
            (*digit, value) = (b'0' + (value % 10) as u8, value / 10);
        }
        self.extend_from_slice(&text);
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

#[inline]
fn leading_zero_digits(value: u64) -> u32 {
    (value | 1).leading_zeros() / 4
}

/// Sixteen digits, one to a byte, all computed at once.
#[inline]
fn hex_digits(value: u64) -> u128 {
    const EACH: u64 = u64::from_ne_bytes([1; 8]);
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
            line.zero_padded::<6>(small);
            assert_eq!(String::from_utf8(line).unwrap(), format!("{value:16x}{value:#x}{value:40}{small:06}"));
        }
    }
}
