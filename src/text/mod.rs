//! Text that every layer needs: harmless names, suggestions, sizes, CPU lists and notices.

mod lists;
mod names;

pub use lists::{format_cpu_list, parse_cpu_list, parse_size};
pub use names::{did_you_mean, nearest, printable, until_nul};

/// Writes a line to stderr. Unlike `eprintln!` it survives a closed stderr.
#[macro_export]
macro_rules! notice {
    ($($argument:tt)*) => {{
        let line = format!("{}\n", format_args!($($argument)*));
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }};
}
