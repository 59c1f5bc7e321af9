//! The kernel's function tracers: setting one up, reading its text, summing that up, and leaving nothing behind.

mod btf;
mod controls;
mod errors;
mod functions;
mod graph;
mod latency;
mod profile;
mod session;
mod settings;
mod setup;

use std::io::{self, Write};

pub use errors::ErrorPaths;
pub use functions::list_functions;
pub use latency::{Buckets, Histogram};
pub use profile::{Profile, SortKey};
pub use session::trace;
pub use settings::{GraphOptions, Settings, Tracer};

/// What becomes of the kernel's text.
pub trait Reader {
    /// Takes the kernel's column headings.
    fn start(&mut self, _headings: &str, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// Takes whole lines, in which task names are already printable.
    fn read(&mut self, lines: &str, out: &mut dyn Write) -> io::Result<()>;

    fn finish(&mut self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

/// Prints the trace as it is.
pub struct Verbatim;

impl Reader for Verbatim {
    fn start(&mut self, headings: &str, out: &mut dyn Write) -> io::Result<()> {
        self.read(headings, out)
    }

    fn read(&mut self, lines: &str, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(lines.as_bytes())
    }
}
