//! C++ and Rust names as their authors wrote them.

mod cpp;

use crate::text::printable;

/// Substitutions let a short name expand exponentially. Real names stay far below this.
const LONGEST_NAME: usize = 256 << 10;

/// The printable form of a symbol's name. A suffix such as `@plt` is kept.
pub fn display_name(raw: &[u8], should_demangle: bool) -> String {
    let (name, suffix) = raw.split_at(memchr::memchr(b'@', raw).unwrap_or(raw.len()));
    match str::from_utf8(name).ok().filter(|_| should_demangle).and_then(demangle) {
        Some(name) => printable(&[name.as_bytes(), suffix].concat()).into_owned(),
        None => printable(raw).into_owned(),
    }
}

fn demangle(name: &str) -> Option<String> {
    // rustc-demangle has limits of its own.
    let rust = is_rust(name).then(|| rustc_demangle::try_demangle(name).ok()).flatten();
    rust.map(|rust| format!("{rust:#}")).or_else(|| cpp::demangle(name, LONGEST_NAME))
}

/// Rust's older mangling is C++'s with a hash as the last part.
fn is_rust(name: &str) -> bool {
    let is_hash = |rest: &str| rest.as_bytes().get(16) == Some(&b'E');
    name.starts_with("_R") || name.starts_with("_ZN") && name.split("17h").skip(1).any(is_hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mangling_is_undone() {
        for (raw, expected) in [
            ("_ZNK1n1A1fIiEET_S2_", "int n::A::f<int>(int) const"),
            ("_ZL2stii.constprop.0", "st(int, int) [clone .constprop.0]"),
            ("_Znwm@plt", "operator new(unsigned long)@plt"),
            ("_ZN1r3foo17h0123456789abcdefE", "r::foo"),
            ("_ZN1r3foo17h0123456789abcdefE.llvm.1234", "r::foo"),
            ("_RNvCs1234_7mycrate3foo", "mycrate::foo"),
            ("memcpy@@GLIBC_2.14", "memcpy@@GLIBC_2.14"),
            ("ro", "ro"),
            ("_Z3a\x1bbv", r"a\x1bb()"),
        ] {
            assert_eq!(display_name(raw.as_bytes(), true), expected);
        }
        assert_eq!(display_name(b"_Znwm", false), "_Znwm");
    }

    #[test]
    fn a_name_nested_too_deeply_stays_mangled() {
        let name = format!("_Z1f{}i", "P".repeat(100_000));
        assert_eq!(display_name(name.as_bytes(), true), name);
    }
}
