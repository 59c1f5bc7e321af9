//! A function's instructions and source lines, with the samples at each.

mod function;
mod listing;
mod source;
mod text;

pub use function::Function;
pub use listing::{Annotation, CodeLine, Line, ListingOptions, PercentType, SourceLine};
pub use source::SourcePrefix;
pub use text::{Columns, Heading, Printer};
