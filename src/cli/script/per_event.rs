//! `--per-event-dump`: each event's samples in a file of their own.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hashbrown::HashMap;

use crate::cli::shared::paths::open_for_text;
use crate::perfdata::Header;
use crate::view::script::Text;

struct EventFile {
    path: PathBuf,
    writer: BufWriter<File>,
    size: usize,
    samples: u64,
}

pub(super) struct EventFiles {
    files: Vec<EventFile>,
    /// Events with the same name share a file.
    file_of_event: Vec<usize>,
}

impl EventFiles {
    pub fn create(recording: &Path, header: &Header) -> Result<Self> {
        let stem = if recording == "-" { Path::new("perf.data") } else { recording.components().as_path() };
        let (mut files, mut file_of_event, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        for event in &header.events {
            let mut path = stem.to_owned();
            path.as_mut_os_string().push(format!(".{}.dump", event.name.replace('/', "_")));
            let number = *numbers.entry(path.clone()).or_insert(files.len());
            if number == files.len() {
                let file = open_for_text(&path, false)?;
                files.push(EventFile { path, writer: BufWriter::with_capacity(64 << 10, file), size: 0, samples: 0 });
            }
            file_of_event.push(number);
        }
        Ok(Self { files, file_of_event })
    }

    /// What is not a sample goes to `out`.
    pub fn write(&mut self, text: &Text, out: &mut impl Write) -> Result<()> {
        let mut written = 0;
        for (event, range) in &text.samples {
            out.write_all(&text.bytes[written..range.start])?;
            let file = &mut self.files[self.file_of_event[*event]];
            file.writer.write_all(&text.bytes[range.clone()]).with_context(|| cannot_write(&file.path))?;
            (file.size, file.samples, written) = (file.size + range.len(), file.samples + 1, range.end);
        }
        Ok(out.write_all(&text.bytes[written..])?)
    }

    pub fn finish(self, out: &mut impl Write) -> Result<()> {
        for EventFile { path, mut writer, size, samples } in self.files {
            writer.flush().with_context(|| cannot_write(&path))?;
            let megabytes = size as f64 / f64::from(1 << 20);
            writeln!(out, "[ perf script: Wrote {megabytes:.3} MB {} ({samples} samples) ]", path.display())?;
        }
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
