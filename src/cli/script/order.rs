//! `--debug-mode`: finds the samples that are still out of order after sorting.

use anyhow::Result;

use crate::notice;
use crate::pipeline::{self, Batch, Plan, Session, Sink, Totals};

struct Times;

impl Sink for Times {
    type Worker = ();
    type Output = Vec<u64>;

    fn worker(&self) {}

    fn process(&self, (): &mut (), batch: &Batch<'_>) -> Result<Vec<u64>> {
        batch.items().map(|item| Ok(item.sample()?.who.time)).collect()
    }
}

pub(super) fn check(
    session: &Session,
    blocks: impl Iterator<Item = Result<crate::perfdata::read::Block>> + Send,
) -> Result<Totals> {
    let (mut previous, mut count) = (0, 0_u64);
    let outcome = pipeline::run(session, blocks, &Plan::default(), &Times, |times| {
        for time in times {
            if time < previous {
                notice!("Samples misordered, previous: {previous} this: {time}");
                count += 1;
            }
            previous = time;
        }
        Ok(())
    })?;
    notice!("Misordered timestamps: {count}");
    Ok(outcome.totals)
}
