//! Source files, and which of their lines to show before each instruction.

use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::HashMap;
use unicode_width::UnicodeWidthStr;

use crate::sys::files::open_regular;
use crate::text::printable;

const LARGEST_FILE: u64 = 64 << 20;
/// How many lines with no code of their own, such as comments and declarations, are shown before one that has.
const CONTEXT: u32 = 5;
const TAB_STOP: usize = 8;

/// For sources that have moved since the build.
#[derive(Clone, Debug, Default)]
pub struct SourcePrefix {
    pub folder: Option<PathBuf>,
    /// How many folders to take off the front of a path first.
    pub strip: usize,
}

impl SourcePrefix {
    fn apply(&self, path: &Path) -> PathBuf {
        let Some(folder) = &self.folder else { return path.to_owned() };
        let parts: Vec<Component<'_>> = path.components().filter(|part| *part != Component::RootDir).collect();
        folder.join(parts[self.strip.min(parts.len().saturating_sub(1))..].iter().collect::<PathBuf>())
    }
}

struct SourceFile {
    text: Vec<u8>,
    line_starts: Vec<u32>,
}

/// Reads each file once.
#[derive(Default)]
pub struct Sources(HashMap<Arc<str>, Option<SourceFile>>);

impl Sources {
    /// Printable, with tabs expanded. `None` if the file or the line is missing.
    pub fn line(&mut self, path: &Arc<str>, number: u32, prefix: &SourcePrefix) -> Option<String> {
        let file = self.0.entry(path.clone()).or_insert_with(|| read(&prefix.apply(Path::new(&**path)))).as_ref()?;
        let start = *file.line_starts.get(number.checked_sub(1)? as usize)?;
        let mut shown = String::new();
        for (index, part) in file.text[start as usize..].lines().next()?.split_str("\t").enumerate() {
            if index > 0 {
                shown += &" ".repeat(TAB_STOP - shown.width() % TAB_STOP);
            }
            shown += &printable(part);
        }
        Some(shown)
    }
}

fn read(path: &Path) -> Option<SourceFile> {
    let (file, mut text) = (open_regular(path).ok()?, Vec::new());
    // Files in procfs, some of which never end, have no size.
    let size = file.metadata().ok().map(|metadata| metadata.len()).filter(|&size| size <= LARGEST_FILE)?;
    file.take(size).read_to_end(&mut text).ok()?;
    let first = if text.starts_with_str("\u{feff}") { 3 } else { 0 };
    let line_starts = [first].into_iter().chain(memchr::memchr_iter(b'\n', &text).map(|end| end as u32 + 1)).collect();
    Some(SourceFile { text, line_starts })
}

/// Follows a listing from instruction to instruction.
#[derive(Default)]
pub struct Interleaving {
    current: Option<(Arc<str>, u32)>,
    furthest: HashMap<Arc<str>, u32>,
}

impl Interleaving {
    /// The lines to show before an instruction that comes from `line`.
    pub fn step(&mut self, file: &Arc<str>, line: u32) -> Option<RangeInclusive<u32>> {
        let place = Some((file.clone(), line));
        if std::mem::replace(&mut self.current, place.clone()) == place {
            return None;
        }
        let furthest = self.furthest.entry(file.clone()).or_default();
        let first = line.saturating_sub(CONTEXT).max(furthest.saturating_add(1)).min(line);
        *furthest = line.max(*furthest);
        Some(first..=line)
    }
}
