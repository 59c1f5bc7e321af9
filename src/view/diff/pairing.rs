//! Finding the same row in several recordings, by name.

use rayon::prelude::*;

use super::Measured;
use crate::profile::{Aspect, Cell, Key, KeyKind, Row, Table, Weight};
use crate::symbols::DsoKind;
use crate::view::flamegraph::Samples;
use crate::view::report::{Columns, Settings};

const JIT: &str = "[JIT]";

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

    pub fn measure(&self, part: Option<Part>) -> Measured {
        let base = self.columns.bases[0];
        Measured {
            period: part.map_or(0, |part| part.period),
            total: Weight { period: base.period, samples: base.samples },
        }
    }

    fn identity(&self, row: &Row, keys: &[Key]) -> Identity<'a> {
        let profile = self.samples.profile;
        // JIT code is named after its process id, which differs from run to run.
        let is_jit = profile.frame(row.frame).dso().is_some_and(|dso| dso.kind() == DsoKind::Jit);
        let mut binary = "";
        let cell = |key: &Key| match key.cell(profile, row.context, row.frame) {
            Cell::Function { name, level, is_inlined, dso, .. } => {
                binary = if is_jit { JIT } else { dso };
                Cell::Function { name, level, is_inlined, dso: "", start: 0 }
            }
            _ if is_jit && key.kind == KeyKind::Code(Aspect::Dso) => Cell::Text { order: 0, text: JIT.into() },
            cell => cell,
        };
        Identity { cells: keys.iter().map(cell).collect(), binary }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity<'a> {
    cells: Vec<Cell<'a>>,
    /// That of the function. It counts only where a recording has the name in two, so that programs can be renamed.
    binary: &'a str,
}

/// What a recording has of a row of the comparison: one of its own rows, and the period of all that belong there.
#[derive(Clone, Copy)]
pub struct Part {
    pub row: Row,
    period: u64,
}

/// Each distinct row as it is in each recording, in the order of the cells. A recording may lack the event.
pub fn pair(sides: &[Option<Side<'_>>], keys: &[Key]) -> Vec<Vec<Option<Part>>> {
    let mut all: Vec<(Identity<'_>, usize, Part)> = Vec::new();
    for (index, side) in sides.iter().enumerate().filter_map(|(index, side)| Some((index, side.as_ref()?))) {
        let part = |&row: &Row| (side.identity(&row, keys), index, Part { row, period: side.table.tree_period(&row) });
        all.par_extend(side.table.rows.par_iter().map(part));
    }
    all.par_sort_by(|left, right| left.0.cmp(&right.0));
    let gather = |equal: &[(_, usize, Part)]| {
        let mut parts = vec![None; sides.len()];
        for &(_, side, part) in equal {
            let sum = parts[side].get_or_insert(Part { period: 0, ..part });
            sum.period = sum.period.saturating_add(part.period);
        }
        parts
    };
    let mut rows = Vec::new();
    for namesakes in all.chunk_by(|left, right| left.0.cells == right.0.cells) {
        let is_ambiguous = (0..sides.len()).any(|side| {
            let mut binaries = namesakes.iter().filter(|it| it.1 == side).map(|it| it.0.binary);
            binaries.next().is_some_and(|first| binaries.any(|other| other != first))
        });
        rows.extend(namesakes.chunk_by(|left, right| !is_ambiguous || left.0.binary == right.0.binary).map(gather));
    }
    rows
}
