//! Finding the same row in several recordings, by name.

use rayon::prelude::*;

use super::Measured;
use crate::profile::{Aspect, Cell, Key, KeyKind, Row, Table, Weight};
use crate::symbols::DsoKind;
use crate::view::flamegraph::Samples;
use crate::view::report::{Columns, Settings};

/// One recording's table for an event.
pub struct Side<'a> {
    pub samples: Samples<'a>,
    pub table: Table,
    pub columns: Columns,
}

impl<'a> Side<'a> {
    pub fn new(samples: Samples<'a>, settings: &Settings) -> Self {
        let events = [samples.event];
        let table = Table::build(samples.profile, &settings.query(&events));
        let columns = Columns::new(samples.profile, settings, &table, &events, settings.layout.keys.len());
        Self { samples, table, columns }
    }

    pub fn measure(&self, row: Option<&Row>) -> Measured {
        let base = self.columns.bases[0];
        let period = row.map_or(0, |row| self.table.tree_period(row));
        Measured { period, total: Weight { period: base.period, samples: base.samples } }
    }

    /// What identifies each row. It leaves out what differs between runs, unless that would make two rows one.
    fn identities(&self, keys: &[Key]) -> Vec<Vec<Cell<'a>>> {
        let profile = self.samples.profile;
        let exact = |row: &Row| keys.iter().map(|key| key.cell(profile, row.context, row.frame)).collect();
        let loose = |row: &Row| {
            let is_jit = profile.frame(row.frame).dso().is_some_and(|dso| dso.kind() == DsoKind::Jit);
            let cell = |key: &Key| match key.cell(profile, row.context, row.frame) {
                // The binary counts only as a key of its own, so that a renamed program can be compared.
                Cell::Function { name, level, is_inlined, .. } => {
                    Cell::Function { name, level, is_inlined, dso: "", start: 0 }
                }
                // JIT code is named after its process id.
                _ if is_jit && key.kind == KeyKind::Code(Aspect::Dso) => Cell::Text { order: 0, text: "[JIT]".into() },
                cell => cell,
            };
            keys.iter().map(cell).collect::<Vec<_>>()
        };
        let mut identities: Vec<Vec<Cell<'a>>> = self.table.rows.iter().map(loose).collect();
        let mut order: Vec<usize> = (0..identities.len()).collect();
        order.par_sort_by(|&left, &right| identities[left].cmp(&identities[right]));
        let equal = order.chunk_by(|&left, &right| identities[left] == identities[right]);
        let clashing: Vec<usize> = equal.filter(|rows| rows.len() > 1).flatten().copied().collect();
        clashing.into_iter().for_each(|index| identities[index] = exact(&self.table.rows[index]));
        identities
    }
}

/// Each distinct row as it is in each recording, in the order of the cells. A recording may lack the event.
pub fn pair(sides: &[Option<Side<'_>>], keys: &[Key]) -> Vec<Vec<Option<Row>>> {
    let mut all: Vec<(Vec<Cell<'_>>, usize, Row)> = Vec::new();
    for (index, side) in sides.iter().enumerate().filter_map(|(index, side)| Some((index, side.as_ref()?))) {
        all.extend(side.identities(keys).into_iter().zip(&side.table.rows).map(|(cells, &row)| (cells, index, row)));
    }
    all.par_sort_by(|left, right| left.0.cmp(&right.0));
    let gather = |equal: &[(_, usize, Row)]| {
        let mut rows = vec![None; sides.len()];
        equal.iter().for_each(|&(_, index, row)| rows[index] = Some(row));
        rows
    };
    all.chunk_by(|left, right| left.0 == right.0).map(gather).collect()
}
