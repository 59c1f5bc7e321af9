//! The tables and call trees of `report --stdio`.

mod call_graph;
mod columns;
mod graph;
mod hierarchy;
mod rows;
mod settings;
pub mod summaries;

use std::io::Write;

use anyhow::Result;

pub use self::call_graph::{CallGraph, NodeValue, Style};
pub use self::columns::{Base, Columns, RowWriter, Sized, colored, percent_of};
use self::hierarchy::Hierarchy;
pub use self::hierarchy::{level_key_counts, lineage};
use self::rows::Body;
pub use self::settings::{EventGroup, Settings};
use crate::profile::{CallTrees, Mode, Profile};

/// Prints what comes between the recording's header and the tables.
pub fn print_preamble(out: &mut dyn Write, settings: &Settings, lost_samples: u64) -> Result<()> {
    if !settings.quiet {
        for (key, value) in &settings.elided {
            writeln!(out, "# {}: {value}", settings.layout.keys[*key].name)?;
        }
        writeln!(out, "#\n# Total Lost Samples: {lost_samples}\n#")?;
    }
    Ok(())
}

/// Prints a table for each event or group.
pub fn print(out: &mut dyn Write, profile: &Profile, settings: &Settings) -> Result<()> {
    let trees = settings.call_trees(profile);
    for group in settings.tables(profile) {
        print_table(out, profile, settings, trees.as_ref(), &group)?;
        out.write_all(b"\n\n")?;
    }
    Ok(())
}

/// Prints one table, with its title and header unless the settings are quiet.
pub fn print_table(
    out: &mut dyn Write,
    profile: &Profile,
    settings: &Settings,
    trees: Option<&CallTrees>,
    group: &EventGroup,
) -> Result<()> {
    let mut print_top = |columns: &Columns, header: String| match settings.quiet {
        true => Ok(()),
        false => write!(out, "{}#\n{header}", title(settings, group, columns)),
    };
    if settings.hierarchy && !settings.layout.keys.is_empty() {
        let hierarchy = Hierarchy::new(profile, settings, trees, &group.events);
        print_top(hierarchy.columns(), hierarchy.header())?;
        hierarchy.write(out)
    } else {
        let body = Body::new(profile, settings, trees, &group.events, settings.layout.keys.len());
        print_top(&body.columns, header(settings, &body.columns))?;
        body.write(out)
    }
}

/// A count as perf shortens it, such as `348 ` or `12K`.
pub fn short_count(mut count: u64) -> String {
    let mut unit = ' ';
    for larger in ['K', 'M', 'G'] {
        if count > 1000 {
            (count, unit) = (count / 1000, larger);
        }
    }
    format!("{count}{unit}")
}

fn title(settings: &Settings, group: &EventGroup, columns: &Columns) -> String {
    let samples = short_count(columns.bases.iter().map(|base| base.samples).sum());
    let period = columns.bases.iter().fold(0_u64, |sum, base| sum.saturating_add(base.period));
    let mut lines =
        vec![format!("Samples: {samples} of event{} '{}'", if group.is_group { "s" } else { "" }, group.title)];
    lines[0].extend(settings.time_slices.iter().map(|slices| format!(" (time slices: {slices})")));
    if settings.mode == Mode::Memory {
        lines.push(format!("Total weight : {period}"));
        lines.extend(
            Some(&settings.layout.sort).filter(|sort| !sort.is_empty()).map(|sort| format!("Sort order   : {sort}")),
        );
    } else {
        lines.push(format!("Event count (approx.): {period}"));
    }
    lines.extend(settings.socket.map(|socket| format!("Processor Socket: {socket}")));
    lines.iter().map(|line| format!("# {line}\n")).collect()
}

fn header(settings: &Settings, columns: &Columns) -> String {
    let mut text = "# ".to_owned();
    for (index, sized) in columns.list.iter().enumerate() {
        text.push_str(if index == 0 { "" } else { settings.separator.as_deref().unwrap_or("  ") });
        columns.write_header(settings, sized, &mut text);
    }
    if settings.separator.is_none() {
        let dots: Vec<String> = columns.list.iter().map(|sized| ".".repeat(sized.width)).collect();
        text += &format!("\n# {}\n#", dots.join("  "));
    }
    text + "\n"
}
