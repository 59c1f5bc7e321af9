//! C++ names in the Itanium ABI's mangling, spelled as GNU tools and therefore perf spell them.
//!
//! The `cpp_demangle` crate spells about one name in thirty differently, and drops or misplaces parts of some.

mod expressions;
mod names;
mod operators;
mod parser;
mod print;
mod print_expressions;
mod print_types;
mod tree;
mod types;

/// Deep enough for real templates, and shallow enough for a worker thread's stack.
const DEEPEST_NESTING: u32 = 400;

/// `None` if it is not a mangled name, or passes a limit.
pub fn demangle(name: &str, longest_result: usize) -> Option<String> {
    // Compilers have written a name in an unresolved scope in two ways that no look-ahead tells apart.
    let (nodes, root) = parser::parse(name, false).or_else(|| parser::parse(name, true))?;
    print::print(&nodes, root, longest_result)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A mangled name and its spelling on each line.
    const SPELLINGS: &str = include_str!("spellings.tsv");

    #[test]
    fn names_are_spelled_as_perf_spells_them() {
        for (mangled, expected) in SPELLINGS.lines().map(|line| line.split_once('\t').unwrap()) {
            assert_eq!(demangle(mangled, 4096).as_deref(), Some(expected), "{mangled}");
        }
    }

    #[test]
    fn exponential_and_circular_names_are_refused() {
        let digit = |index: usize| char::from_digit(index as u32, 36).unwrap().to_ascii_uppercase();
        let doubling: String = (0..34).map(|index| format!("S_IS{0}_S{0}_E", digit(index))).collect();
        assert_eq!(demangle(&format!("_Z1f1AIiE{doubling}"), 1 << 16), None);
        assert_eq!(demangle("_Z1fIT_EvT_", 1 << 16), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn damaged_names_end_within_the_limit(line: usize, place: usize, patch in "[A-Za-z0-9_é]{0,3}") {
            let mangled = SPELLINGS.lines().nth(line % SPELLINGS.lines().count()).unwrap().split('\t').next().unwrap();
            let (before, after) = mangled.split_at(place % mangled.len());
            let result = demangle(&format!("{before}{patch}{}", &after[1..]), 4096);
            prop_assert!(result.is_none_or(|name| name.len() <= 4096));
        }
    }
}
