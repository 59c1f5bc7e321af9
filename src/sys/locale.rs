//! What the C library knows of wording: how the user's locale writes numbers, and what signals are called.

use std::ffi::CStr;
use std::ptr;

/// The marks of `LC_NUMERIC`.
#[derive(Clone, Debug)]
pub struct Numeric {
    pub decimal_point: String,
    pub thousands_separator: String,
    /// The sizes of the digit groups, from the right. The last one repeats.
    pub grouping: Vec<u8>,
}

impl Default for Numeric {
    /// The C locale.
    fn default() -> Self {
        Self { decimal_point: ".".into(), thousands_separator: String::new(), grouping: Vec::new() }
    }
}

impl Numeric {
    /// Reads the locale that the environment names, without making it the program's.
    pub fn from_environment() -> Self {
        // SAFETY: the locale is installed for this thread only, and is freed after it is removed again.
        // The strings of `localeconv` are NUL-terminated, and are copied while the locale lives.
        unsafe {
            let locale = libc::newlocale(libc::LC_NUMERIC_MASK, c"".as_ptr(), ptr::null_mut());
            if locale.is_null() {
                return Self::default();
            }
            let previous = libc::uselocale(locale);
            let marks = &*libc::localeconv();
            let numeric = Self {
                decimal_point: CStr::from_ptr(marks.decimal_point).to_str().unwrap_or(".").to_owned(),
                thousands_separator: CStr::from_ptr(marks.thousands_sep).to_str().unwrap_or(" ").to_owned(),
                grouping: CStr::from_ptr(marks.grouping).to_bytes().to_vec(),
            };
            libc::uselocale(previous);
            libc::freelocale(locale);
            numeric
        }
    }

    /// `value` with this many decimals.
    pub fn plain(&self, value: f64, decimals: usize) -> String {
        format!("{value:.decimals$}").replace('.', &self.decimal_point)
    }

    /// The same, with separators between the groups of digits.
    pub fn grouped(&self, value: f64, decimals: usize) -> String {
        let mut text = self.plain(value, decimals);
        let mut digits = text.bytes().take_while(u8::is_ascii_digit).count();
        for &size in self.grouping.iter().chain(self.grouping.last().into_iter().cycle()) {
            if digits <= size.into() {
                break;
            }
            digits -= usize::from(size);
            text.insert_str(digits, &self.thousands_separator);
        }
        text
    }
}

/// Such as `Segmentation fault`.
pub fn signal_description(number: i32) -> String {
    // SAFETY: the result is never null, ends in NUL, and stays valid until this thread's next call.
    unsafe { CStr::from_ptr(libc::strsignal(number)) }.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_from_the_right() {
        let marks = |grouping: &[u8]| Numeric {
            decimal_point: ",".into(),
            thousands_separator: ".".into(),
            grouping: grouping.into(),
        };
        assert_eq!(marks(&[3]).grouped(1234567.891, 2), "1.234.567,89");
        assert_eq!(marks(&[3, 2]).grouped(1234567.0, 0), "12.34.567");
        assert_eq!(marks(&[3]).grouped(123.0, 0), "123");
        assert_eq!(Numeric::default().grouped(1234.5, 1), "1234.5");
    }
}
