//! The header that arrives as records: in pipe mode, and in a recording that was never finished.

use anyhow::{Context, Result, ensure};

use super::{Blocks, Warnings};
use crate::perfdata::attr::Attr;
use crate::perfdata::bytes::{Cursor, Truncated, Word};
use crate::perfdata::features::bit;
use crate::perfdata::header::{EventDesc, Header, MAX_EVENTS};
use crate::perfdata::record::{RawRecord, RecordType};

/// Header records come first, and are far smaller than this.
const MAX_SIZE: usize = 64 << 20;
/// The size of the first `perf_event_attr`, whose size field was zero.
const OLDEST_ATTR_SIZE: u32 = 64;

/// Reads up to the first sample and fills in `header`. The blocks will be given again.
pub(super) fn read(blocks: &mut Blocks, header: &mut Header, warnings: &Warnings) -> Result<()> {
    let (mut size, mut is_complete) = (0, header.features.lists(bit::EVENT_DESC));
    while !is_complete && size < MAX_SIZE {
        let block = match blocks.read() {
            Some(Ok(block)) => block,
            Some(Err(error)) if header.events.is_empty() => return Err(error),
            end => {
                blocks.replay.extend(end);
                break;
            }
        };
        for record in RawRecord::all_in(&block.bytes) {
            match record.kind {
                RecordType::ATTR if header.is_pipe => {
                    ensure!(header.events.len() < MAX_EVENTS, "it has more than {MAX_EVENTS} events");
                    header.events.push(parse_attr(record).context("an ATTR record is damaged")?);
                }
                RecordType::SAMPLE | RecordType::FINISHED_INIT | RecordType::FINISHED_ROUND => {
                    is_complete = !header.events.is_empty();
                }
                _ => {
                    if let Err(error) = header.features.apply_record(record, &mut header.events) {
                        warnings.push(format!("{error:#}"));
                    }
                }
            }
        }
        size += block.bytes.len();
        blocks.replay.push_back(Ok(block));
    }
    if header.features.tracing_data.is_none() {
        header.features.tracing_data = blocks.framer.tracing_data.take();
    }
    ensure!(!header.events.is_empty(), "it describes no events");
    Ok(())
}

fn parse_attr(record: RawRecord<'_>) -> Result<EventDesc, Truncated> {
    let mut body = Cursor(record.body());
    let size = Attr::from_bytes(body.0).size.max(OLDEST_ATTR_SIZE);
    let attr = Attr::from_bytes(body.bytes(size.into())?);
    let ids = body.slice::<Word>(body.0.len() as u64 / 8)?.iter().map(|id| id.get()).collect();
    Ok(EventDesc { attr, ids, name: String::new() })
}
