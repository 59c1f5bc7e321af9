//! Folded stacks: a line for each, with its frames between semicolons and then its period.

use std::io::Write;

use anyhow::Result;

use crate::view::flamegraph::{Kind, Label, Labels, Root, Samples, Stacks};

/// With `marks_kinds`, names end in the `_[k]`, `_[i]` and `_[j]` that flame graph tools colour by.
pub fn write(out: &mut dyn Write, samples: Samples<'_>, root: Root, marks_kinds: bool) -> Result<()> {
    let labels = Labels::new(&[samples.profile], root, |label| harmless(label, marks_kinds));
    let mut stacks = Stacks::default();
    for bucket in samples.buckets() {
        stacks.push(0, bucket.weight, |frames| labels.write(0, &bucket, frames));
    }
    let mut line = Vec::new();
    for stack in stacks.sorted() {
        line.clear();
        for &frame in stack.frames {
            line.extend_from_slice(labels.list[frame as usize].name.as_bytes());
            line.push(b';');
        }
        line.pop();
        writeln!(line, " {}", stack.weight(0).period)?;
        out.write_all(&line)?;
    }
    Ok(())
}

/// The format has no quoting, so what readers would take for syntax is replaced.
fn harmless(Label { mut name, kind }: Label<'_>, marks_kinds: bool) -> Label<'_> {
    if name.contains(';') {
        name = name.replace(';', ":").into();
    }
    // Readers trim lines, skip those that start with `# `, and take a number after a space for a second count.
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let ends_in_number = name.rsplit_once(char::is_whitespace).is_some_and(|(_, last)| is_number(last));
    if kind == Kind::Thread || ends_in_number || name.starts_with(|first: char| first == '#' || first.is_whitespace()) {
        name = name.replace(char::is_whitespace, "_").into();
    }
    match kind {
        Kind::Kernel if marks_kinds => name += "_[k]",
        Kind::Inlined if marks_kinds => name += "_[i]",
        Kind::Jit if marks_kinds => name += "_[j]",
        _ => {}
    }
    Label { name, kind: Kind::User }
}
