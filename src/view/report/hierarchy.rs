//! `--hierarchy`: a table for each prefix of the sort keys, with each row below the one that it refines.

use std::io::Write;

use anyhow::Result;
use hashbrown::HashMap;

use super::columns::pad;
use super::rows::Body;
use super::{Columns, Settings, Sized};
use crate::profile::{CallNode, CallTrees, Column, Layout, Profile, Row, Table};

const INDENT: usize = 3;

/// How many keys tell rows apart at each level.
pub fn level_key_counts(layout: &Layout) -> Vec<usize> {
    let lengths = layout.keys.chunk_by(|left, right| left.level == right.level).map(<[_]>::len);
    let ends = lengths.scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    ends.collect()
}

/// What a row has in common with its parent and its siblings: its cells under the first `key_count` keys.
pub fn lineage(table: &Table, layout: &Layout, key_count: usize, row: &Row) -> Vec<u32> {
    (0..key_count).map(|key| table.rank(layout, key, row)).collect()
}

struct Level<'a> {
    body: Body<'a>,
    /// Its own keys are those from `first_key` up to `key_count`.
    first_key: usize,
    key_count: usize,
    /// Places in its table, by their parent's lineage.
    rows: HashMap<Vec<u32>, Vec<usize>>,
}

impl Level<'_> {
    /// The places of its measures, or of its own keys, among its columns.
    fn positions(&self, keys: bool) -> impl Iterator<Item = usize> {
        let wanted = move |sized: &Sized| match sized.column {
            Column::Measure(_) => !keys,
            Column::Key(key) => keys && key >= self.first_key,
        };
        self.body.columns.list.iter().enumerate().filter(move |(_, sized)| wanted(sized)).map(|(position, _)| position)
    }
}

pub(super) struct Hierarchy<'a> {
    settings: &'a Settings,
    levels: Vec<Level<'a>>,
    /// By place in the last level's table.
    roots: HashMap<usize, CallNode>,
}

impl<'a> Hierarchy<'a> {
    /// The layout has at least one key.
    pub fn new(profile: &'a Profile, settings: &'a Settings, trees: Option<&'a CallTrees>, events: &[usize]) -> Self {
        let mut levels: Vec<Level<'a>> = Vec::new();
        for key_count in level_key_counts(&settings.layout) {
            let first_key = levels.last().map_or(0, |above| above.key_count);
            // A tracepoint's field makes no level in another event's table.
            if first_key > 0 && !settings.layout.keys[first_key..key_count].iter().any(|key| key.applies_to(events[0]))
            {
                continue;
            }
            let body = Body::new(profile, settings, trees, events, key_count);
            let mut rows = HashMap::<_, Vec<usize>>::new();
            for (place, row) in body.table.rows.iter().enumerate() {
                rows.entry(lineage(&body.table, &settings.layout, first_key, row)).or_default().push(place);
            }
            levels.push(Level { body, first_key, key_count, rows });
        }
        let roots = levels.last().map(|last| last.body.roots(&last.body.table.rows)).unwrap_or_default();
        Self { settings, levels, roots: roots.into_iter().collect() }
    }

    pub fn columns(&self) -> &Columns {
        &self.levels[0].body.columns
    }

    pub fn header(&self) -> String {
        let (top, indent) = (&self.levels[0], (self.levels.len() - 1) * INDENT);
        let separator = self.settings.separator.as_deref();
        let (mut line, mut dots) = ("# ".to_owned(), format!("# {}", ".".repeat(indent)));
        pad(&mut line, if separator.is_some() { 0 } else { indent });
        for (index, sized) in top.positions(false).map(|position| &top.body.columns.list[position]).enumerate() {
            top.body.columns.write_header(self.settings, sized, &mut line);
            line.push_str(separator.unwrap_or("  "));
            dots += &".".repeat(sized.width + if index == 0 { 0 } else { 2 });
        }
        let keys_of = |level: &Level<'_>| level.positions(true).map(|at| level.body.columns.list[at].clone()).collect();
        let keys: Vec<Vec<Sized>> = self.levels.iter().map(keys_of).collect();
        let name = |level: &Vec<Sized>| level.iter().map(|key| key.header.trim()).collect::<Vec<_>>().join("+");
        let names = keys.iter().map(name).filter(|name| !name.is_empty()).collect::<Vec<_>>().join(" / ");
        let width = |(depth, level): (usize, &Vec<Sized>)| {
            (depth * INDENT + level.iter().map(|key| key.width + 1).sum::<usize>()).saturating_sub(1)
        };
        let width = keys.iter().enumerate().map(width).fold(names.len(), usize::max);
        match separator {
            Some(_) => format!("{line}{names}\n"),
            None => format!("{line}{names}\n{dots}  {}\n#\n", ".".repeat(width)),
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.write_level(0, &[], out)
    }

    fn write_level(&self, depth: usize, parent: &[u32], out: &mut dyn Write) -> Result<()> {
        let Some(level) = self.levels.get(depth) else { return Ok(()) };
        let Some(places) = level.rows.get(parent) else { return Ok(()) };
        let (body, indent) = (&level.body, (self.levels.len() - 1) * INDENT);
        let separator = self.settings.separator.as_deref();
        let (mut text, mut writer, mut has_shown) = (String::new(), body.row_writer(), false);
        let shown = places.iter().map(|&place| (place, &body.table.rows[place])).filter(|(_, row)| body.is_shown(row));
        for (place, row) in shown.take(self.settings.most_rows.unwrap_or(usize::MAX)) {
            text.clear();
            pad(&mut text, depth * INDENT);
            writer.write_columns(row, level.positions(false), &mut text);
            pad(&mut text, if separator.is_some() { 0 } else { indent });
            for position in level.positions(true) {
                let mut cell = String::new();
                writer.write_cell(row, position, &mut cell);
                text.extend([separator.unwrap_or("  "), cell.trim_start()]);
            }
            text.push('\n');
            if let Some(root) = self.roots.get(&place).filter(|_| depth + 1 == self.levels.len()) {
                body.write_tree(row, root, &mut text);
            }
            out.write_all(text.as_bytes())?;
            self.write_level(depth + 1, &lineage(&body.table, &self.settings.layout, level.key_count, row), out)?;
            has_shown = true;
        }
        if !has_shown && depth > 0 {
            let numbers: usize = level.positions(false).map(|position| body.columns.list[position].width + 2).sum();
            writeln!(
                out,
                "{:1$}no entry >= {2:.2}%",
                "",
                numbers + (depth + self.levels.len()) * INDENT - 1,
                self.settings.percent_limit
            )?;
        }
        Ok(())
    }
}
