//! Which binaries the samples of a recording hit, callers included.

use anyhow::Result;
use hashbrown::HashSet;

use super::Listing;
use crate::perfdata::read::Block;
use crate::pipeline::{self, Batch, Frames, Plan, Session, Sink, Totals};

struct Hits<'a>(&'a Session);

impl Sink for Hits<'_> {
    type Worker = (Frames, HashSet<u32>);
    type Output = ();

    fn worker(&self) -> Self::Worker {
        (Frames::new(self.0), HashSet::new())
    }

    fn process(&self, (frames, dsos): &mut Self::Worker, batch: &Batch<'_>) -> Result<()> {
        let mut stack = Vec::new();
        for item in batch.items() {
            let sample = item.sample()?;
            frames.resolve(&item, &sample, &mut stack);
            stack.push(item.leaf(&sample));
            dsos.extend(stack.iter().filter_map(|frame| Some(frame.mapping?.dso.id())));
        }
        Ok(())
    }
}

pub(super) fn find(session: &Session, blocks: impl Iterator<Item = Result<Block>> + Send) -> Result<(Listing, Totals)> {
    let outcome = pipeline::run(session, blocks, &Plan::default(), &Hits(session), Ok)?;
    let dsos = outcome.workers.into_iter().flat_map(|(_, ids)| ids).filter_map(|id| session.library.dso(id));
    Ok((dsos.map(|dso| (dso.long_name().to_owned(), dso.recorded_build_id())).collect(), outcome.totals))
}
