//! Output that is made in parallel and written in order.

use anyhow::Result;
use rayon::prelude::*;

/// Makes a part of each item, `at_once` of them side by side, while those before them are written.
pub(super) fn write_in_order<Item: Sync, Part: Send>(
    items: &[Item],
    at_once: usize,
    make: impl Fn(&Item) -> Part + Sync,
    mut write: impl FnMut(Part) -> Result<()>,
) -> Result<()> {
    let mut made = Vec::new();
    for group in items.chunks(at_once) {
        let earlier = std::mem::take(&mut made);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| made = group.par_iter().with_max_len(1).map(&make).collect());
            earlier.into_iter().try_for_each(&mut write)
        })?;
    }
    made.into_iter().try_for_each(write)
}
