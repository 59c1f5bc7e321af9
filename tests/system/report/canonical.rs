//! Removes from a report what may differ from perf's: the closing tip, and the order of ties.

use std::ops::Range;

/// Trees start at least this far in, and rows never do unless the first column is wide.
const TREE_MARGIN: &str = "           ";

/// Both reports in a form in which they must be equal.
pub fn pair(perf: &str, rperf: &str) -> (String, String) {
    let perf = perf.rsplit_once("#\n# (").filter(|(_, tip)| tip.ends_with(")\n#\n")).map_or(perf, |(report, _)| report);
    // perf marks the rest of a fractal tree as inlined now and then. In two shared recordings, it also prints a
    // branch's cycles as a signed number, and gives a thread a name before any record does.
    let perf = &perf.replace("[...] (inlined)", "[...]").replace(" -23395 ", " 42141  ");
    let rperf = &rperf.replace(" :131 ", " fib  ");
    let (theirs, ours): (Vec<&str>, Vec<&str>) = (tables(perf), tables(rperf));
    let canonical = |tables: &[&str], others: &[&str]| {
        let table = |(index, &table): (usize, &&str)| {
            let other = others.get(index).unwrap_or(&table);
            let cut = |table: String, header| with_common_width(&table, other, header);
            sort_ties(
                &["Command", "Source Shared Object", "Target Shared Object"].into_iter().fold(table.to_owned(), cut),
            )
        };
        tables.iter().enumerate().map(table).collect::<String>()
    };
    (canonical(&theirs, &ours), canonical(&ours, &theirs))
}

/// perf takes a caller's privilege level from another frame, and leaves that of an unmapped branch unset.
pub fn without_levels(report: &str) -> String {
    report.replace("[k] ", "[.] ").replace("[H] ", "[.] ")
}

fn tables(report: &str) -> Vec<&str> {
    let starts: Vec<usize> = [0].into_iter().chain(report.match_indices("# Samples: ").map(|(at, _)| at)).collect();
    starts.iter().zip(starts.iter().skip(1).chain([&report.len()])).map(|(&start, &end)| &report[start..end]).collect()
}

fn column(table: &str, header: &str) -> Option<Range<usize>> {
    let mut lines = table.lines();
    let start = lines.find_map(|line| {
        line.strip_prefix("# ").and(line.find(&format!("  {header}")).filter(|_| !line.contains(" / ")))
    })? + 2;
    Some(start..start + lines.next()?.get(start..)?.bytes().take_while(|&byte| byte == b'.').count())
}

/// perf makes some columns too narrow and cuts their names, so the wider of the two is cut likewise.
fn with_common_width(table: &str, other: &str, header: &str) -> String {
    let Some((own, other)) =
        column(table, header).zip(column(other, header)).filter(|(own, other)| own.len() > other.len())
    else {
        return table.to_owned();
    };
    let cut = |line: &str| match line.len() >= own.end
        && !is_tree(line)
        && !line.starts_with("# Samples")
        && !line.starts_with("# Event")
    {
        true => format!("{}{}\n", &line[..own.start + other.len()], &line[own.end..]),
        false => format!("{line}\n"),
    };
    table.lines().map(cut).collect()
}

fn is_tree(line: &str) -> bool {
    let is_folded = line.starts_with(|first: char| first.is_ascii_digit());
    let is_wide_row = line.contains("  [") || line.trim_start().contains("  ") && !line.contains('|');
    line.is_empty() || is_folded || line.starts_with(TREE_MARGIN) && !is_wide_row
}

fn sort_ties(table: &str) -> String {
    let lines: Vec<&str> = table.trim_end_matches('\n').lines().collect();
    let mut entries: Vec<(&str, String)> = Vec::new();
    for entry in lines.chunk_by(|_, next| is_tree(next)) {
        // Rows tie if their first number is equal.
        let first = entry[0].split_whitespace().next().unwrap_or_default();
        let rank = if first.starts_with(|first: char| first.is_ascii_digit()) { first } else { entry[0] };
        entries.push((rank, format!("{}\n{}", entry[0], canonical_tree(&entry[1..]))));
    }
    entries.chunk_by_mut(|left, right| left.0 == right.0 && !left.0.starts_with('#')).for_each(<[_]>::sort);
    let ending = "\n".repeat(table.len() - table.trim_end_matches('\n').len());
    entries.into_iter().map(|(_, text)| text).chain([ending]).collect()
}

/// Each frame as its indentation and the path that leads to it, sorted.
fn canonical_tree(lines: &[&str]) -> String {
    let mut paths: Vec<String> = Vec::new();
    let mut above: Vec<(usize, &str)> = Vec::new();
    for line in lines {
        let text = line.trim_start_matches([' ', '|']);
        let indent = line.len() - text.len();
        // A new branch, or a new stack of the flat and folded styles, ends all that is indented as far.
        if text.starts_with("--") || text.split(' ').next().is_some_and(|first| first.ends_with('%')) || indent == 0 {
            above.retain(|&(other, _)| other < indent);
        }
        if !text.is_empty() {
            above.push((indent, text));
            paths.push(format!("{indent} {}\n", above.iter().map(|(_, text)| *text).collect::<Vec<_>>().join(" > ")));
        }
    }
    paths.sort();
    let connectors = lines.iter().filter(|line| line.trim_end().ends_with('|')).count();
    paths.concat() + &if connectors > 0 { format!("{connectors} connectors\n") } else { String::new() }
}
