//! What all stages share about one recording.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::perfdata::attr::kind;
use crate::perfdata::{Arch, EventDesc, Header};
use crate::symbols::Library;
use crate::tracepoint::{Format, Formats};
use crate::unwind::Tables;

pub struct Session {
    /// Every event in it has a name.
    pub header: Header,
    pub arch: Arch,
    pub library: Arc<Library>,
    pub formats: Formats,
    pub unwind_tables: Arc<Tables>,
}

impl Session {
    pub fn new(mut header: Header, library: Arc<Library>) -> Result<Self> {
        let formats = header.features.tracing_data.as_deref().map(Formats::parse).transpose();
        let formats = formats.context("its tracing data is damaged")?.unwrap_or_default();
        for event in header.events.iter_mut().filter(|event| event.name.is_empty()) {
            event.name = match format_of(&formats, event) {
                Some(format) => format!("{}:{}", format.system(), format.name()),
                None => crate::event::name_of(&event.attr),
            };
        }
        let arch = header.features.arch.as_deref().map_or_else(Arch::host, Arch::from_name);
        Ok(Self { header, arch, library, formats, unwind_tables: Arc::default() })
    }

    /// The format of a tracepoint event.
    pub fn format(&self, event: &EventDesc) -> Option<&Format> {
        format_of(&self.formats, event)
    }
}

fn format_of<'a>(formats: &'a Formats, event: &EventDesc) -> Option<&'a Format> {
    formats.get(event.attr.config).filter(|_| event.attr.kind == kind::TRACEPOINT)
}
