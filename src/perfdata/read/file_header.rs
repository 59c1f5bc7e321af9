//! The header of a recording in file form, with its attribute and feature sections.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};

use super::Warnings;
use crate::perfdata::attr::Attr;
use crate::perfdata::bytes::{Cursor, Truncated, Word};
use crate::perfdata::header::{EventDesc, Header, MAX_EVENTS};
use crate::perfdata::trailer;

const SIZE: u64 = 104;
/// The size before the feature bitmap was added.
const SIZE_WITHOUT_FEATURES: u64 = 72;
const SECTION_SIZE: u64 = 16;
const ATTR_SIZES: std::ops::RangeInclusive<u64> = 64..=4096;

#[derive(Clone, Copy)]
struct Extent {
    offset: u64,
    size: u64,
}

impl Extent {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, Truncated> {
        Ok(Self { offset: cursor.u64()?, size: cursor.u64()? })
    }
}

/// Reads sections, which together may not be much larger than the file: they could all name the same bytes.
struct Sections<'a> {
    file: &'a File,
    length: u64,
    budget: u64,
}

impl Sections<'_> {
    fn holds(&self, extent: Extent) -> bool {
        extent.offset.checked_add(extent.size).is_some_and(|end| end <= self.length)
    }

    fn read(&mut self, extent: Extent) -> Result<Vec<u8>> {
        ensure!(self.holds(extent) || extent.size == 0, "it reaches past the end of the file");
        self.budget = self.budget.checked_sub(extent.size).context("it overlaps other sections")?;
        let mut bytes = vec![0; usize::try_from(extent.size)?];
        self.file.read_exact_at(&mut bytes, extent.offset)?;
        Ok(bytes)
    }
}

/// Gives the header, and the offset at which the attribute section ends.
pub(super) fn read(file: &File, length: u64, warnings: &Warnings) -> Result<(Header, u64)> {
    let mut sections = Sections { file, length, budget: length.saturating_mul(2) };
    let bytes = sections.read(Extent { offset: 0, size: SIZE.min(length) })?;
    let fields = Fields::parse(&bytes).ok().context("it is cut short inside its header")?;
    ensure!(fields.size >= SIZE_WITHOUT_FEATURES, "its header is damaged: it claims a size of {}", fields.size);

    let events = read_events(&mut sections, &fields).context("its list of events is cut short or damaged")?;
    let Extent { offset, size } = fields.data;
    let mut header = Header { events, data_offset: offset.min(length), data_size: size, ..Header::default() };
    let feature_bits = (0..256).filter(|bit| fields.features[bit / 8] >> (bit % 8) & 1 != 0);
    let feature_bits: Vec<usize> = feature_bits.collect();
    let rest = length - header.data_offset;
    if !sections.holds(fields.data) {
        warnings.push(format!("the file is cut short: it holds {rest} of its {size} bytes of records"));
        header.data_size = rest;
    } else if size == 0 && (rest > 0 && !holds_feature_table(&mut sections, offset, feature_bits.len()))
        || feature_bits.is_empty() && fields.size >= SIZE
    {
        warnings.push("the recording was not finished; this is what had been written".to_owned());
        header.data_size = rest;
    } else {
        read_features(&mut sections, &feature_bits, &mut header, warnings);
    }
    Ok((header, fields.attrs.offset.saturating_add(fields.attrs.size)))
}

struct Fields {
    size: u64,
    attr_size: u64,
    attrs: Extent,
    data: Extent,
    features: [u8; 32],
}

impl Fields {
    fn parse(bytes: &[u8]) -> Result<Self, Truncated> {
        let mut cursor = Cursor(bytes);
        let (_magic, size, attr_size) = (cursor.u64()?, cursor.u64()?, cursor.u64()?);
        let (attrs, data) = (Extent::parse(&mut cursor)?, Extent::parse(&mut cursor)?);
        let _event_types = Extent::parse(&mut cursor)?;
        let features = if size >= SIZE { cursor.read()? } else { [0; 32] };
        Ok(Self { size, attr_size, attrs, data, features })
    }
}

fn read_events(sections: &mut Sections<'_>, fields: &Fields) -> Result<Vec<EventDesc>> {
    let attr_size = fields.attr_size.saturating_sub(SECTION_SIZE);
    if !ATTR_SIZES.contains(&attr_size) {
        bail!("an attribute cannot have {attr_size} bytes");
    }
    ensure!(fields.attrs.size / fields.attr_size <= MAX_EVENTS as u64, "it has more than {MAX_EVENTS} events");
    let table = sections.read(fields.attrs)?;
    let read_event = |entry: &[u8]| {
        let mut cursor = Cursor(entry);
        let attr = Attr::from_bytes(cursor.bytes(attr_size)?);
        let ids = sections.read(Extent::parse(&mut cursor)?)?;
        let ids = Cursor(&ids).slice::<Word>(ids.len() as u64 / 8)?.iter().map(|id| id.get()).collect();
        Ok(EventDesc { attr, ids, name: String::new() })
    };
    table.chunks_exact(fields.attr_size as usize).map(read_event).collect()
}

/// Tells a finished recording with no records from one that was killed before its data size was written.
fn holds_feature_table(sections: &mut Sections<'_>, offset: u64, count: usize) -> bool {
    let first = sections.read(Extent { offset, size: SECTION_SIZE });
    count > 0 && first.is_ok_and(|first| Extent::parse(&mut Cursor(&first)).is_ok_and(|first| sections.holds(first)))
}

fn read_features(sections: &mut Sections<'_>, bits: &[usize], header: &mut Header, warnings: &Warnings) {
    let table = Extent { offset: header.data_offset + header.data_size, size: bits.len() as u64 * SECTION_SIZE };
    let cut_short = || warnings.push("the file is cut short after its records: some header features are lost".into());
    let mut end = table.offset + table.size;
    let Ok(table) = sections.read(table) else { return cut_short() };
    let mut table = Cursor(&table);
    for &bit in bits {
        let Ok(extent) = Extent::parse(&mut table) else { return cut_short() };
        let Ok(bytes) = sections.read(extent) else { return cut_short() };
        end = end.max(extent.offset.saturating_add(extent.size));
        if let Err(error) = header.features.parse_one(bit as _, &bytes, &mut header.events) {
            warnings.push(format!("{error:#}"));
        }
    }
    let size = sections.length.saturating_sub(end).min(SECTION_SIZE);
    let [first, last] =
        [end, sections.length - size].map(|offset| sections.read(Extent { offset, size }).unwrap_or_default());
    if trailer::is_cut(&first, &last) {
        warnings.push("the file is cut short after its header features: the names that it carried are lost".into());
    }
}
