//! The body of a table: its rows, each with its call tree, formatted in parallel.

use std::io::Write;

use anyhow::Result;

use super::graph::GraphWriter;
use super::{Columns, RowWriter, Settings};
use crate::profile::{Bucket, CallNode, CallTrees, Measure, Profile, Query, Row, Table};
use crate::view::parts::write_in_order;

/// How many rows without trees one thread formats at a time.
const CHUNK_ROWS: usize = 2048;
/// Twice as many chunks are held as text.
const CHUNKS_AT_ONCE: usize = 64;

/// A table with all that printing it needs.
pub(super) struct Body<'a> {
    pub profile: &'a Profile,
    pub settings: &'a Settings,
    pub trees: Option<&'a CallTrees>,
    pub table: Table,
    pub columns: Columns,
}

impl<'a> Body<'a> {
    pub fn new(
        profile: &'a Profile,
        settings: &'a Settings,
        trees: Option<&'a CallTrees>,
        events: &[usize],
        key_count: usize,
    ) -> Self {
        let has_part = |frame, part: &str| profile.frame(frame).name().is_some_and(|name| name.contains(part));
        // The upper levels of a hierarchy have no function to test, so they count only the samples that pass.
        let part = settings.symbol_filter.as_deref().filter(|_| settings.hierarchy && !settings.layout.has_children());
        let include = |bucket: &Bucket<'_>| part.is_none_or(|part| has_part(bucket.leaf, part));
        let query = Query { key_count, include: Some(&include), ..settings.query(events) };
        let (mut table, _) =
            rayon::join(|| Table::build(profile, &query), || trees.map(|trees| trees.prepare(profile)));
        if let Some(part) = &settings.symbol_filter {
            let has_symbols = settings.layout.keys[..key_count].iter().any(|key| key.name == "symbol");
            table.rows.retain(|row| !has_symbols || has_part(row.frame, part));
        }
        let columns = Columns::new(profile, settings, &table, events, key_count);
        Self { profile, settings, trees, table, columns }
    }

    pub fn is_shown(&self, row: &Row) -> bool {
        self.columns.percent(&self.table, row) >= self.settings.percent_limit
            && self.table.sum(row, 0, Measure::Samples) >= self.settings.least_samples
    }

    pub fn row_writer(&self) -> RowWriter<'_> {
        RowWriter::new(self.profile, self.settings, &self.table, &self.columns)
    }

    fn graph(&self) -> Option<GraphWriter<'_>> {
        let (profile, settings, total) = (self.profile, self.settings, self.columns.bases[0].period);
        self.trees.map(|trees| GraphWriter { profile, settings, trees, total })
    }

    /// The roots of those rows' trees that can have anything to show, each with its row's place.
    pub fn roots(&self, rows: &[Row]) -> Vec<(usize, CallNode)> {
        let Some(graph) = self.graph() else { return Vec::new() };
        let has_tree = |(_, row): &(usize, Row)| graph.can_show(self.table.tree_period(row));
        let (places, rows): (Vec<usize>, Vec<Row>) = rows.iter().copied().enumerate().filter(has_tree).unzip();
        places.into_iter().zip(self.table.tree_roots(self.profile, graph.trees, &rows)).collect()
    }

    pub fn write_tree(&self, row: &Row, root: &CallNode, out: &mut String) {
        if let Some(graph) = self.graph() {
            graph.write(root, self.table.tree_period(row), out);
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let rows: Vec<Row> = self
            .table
            .rows
            .iter()
            .copied()
            .filter(|row| self.is_shown(row))
            .take(self.settings.most_rows.unwrap_or(usize::MAX))
            .collect();
        let roots = self.roots(&rows);
        // A tree is far more work than a row, so it ends its chunk.
        let mut chunks: Vec<(&[Row], Option<&CallNode>)> = Vec::new();
        let mut start = 0;
        for (end, root) in roots.iter().map(|(place, root)| (place + 1, Some(root))).chain([(rows.len(), None)]) {
            chunks.extend(rows[start..end].chunks(CHUNK_ROWS).map(|chunk| (chunk, None)));
            if let Some(last) = chunks.last_mut().filter(|_| root.is_some()) {
                last.1 = root;
            }
            start = end;
        }
        let format = |&(rows, root): &_| self.format(rows, root);
        write_in_order(&chunks, CHUNKS_AT_ONCE, format, |text| Ok(out.write_all(text.as_bytes())?))
    }

    fn format(&self, rows: &[Row], last_root: Option<&CallNode>) -> String {
        let (mut text, mut writer) = (String::with_capacity(rows.len() * 96), self.row_writer());
        for row in rows {
            writer.write_row(row, &mut text);
            text.push('\n');
        }
        if let Some((row, root)) = rows.last().zip(last_root) {
            self.write_tree(row, root, &mut text);
        }
        text
    }
}
