//! The syntax of perf's configuration files: `[section]` lines, `name = value` lines, comments and quotes.

use anyhow::{Context, Result, bail, ensure};

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    /// `section.name`, in lower case, with `-` for `_`: perf's own manual mixes them.
    pub key: String,
    pub value: String,
    pub line: usize,
}

pub fn parse(text: &str) -> Result<Vec<Entry>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']));
    let (mut entries, mut section) = (Vec::new(), None);
    while let Some((number, line)) = lines.next() {
        let entry = parse_line(line, &mut section, &mut lines.by_ref().map(|(_, line)| line));
        let entry = entry.with_context(|| format!("line {number}"))?;
        entries.extend(entry.map(|(key, value)| Entry { key, value, line: number }));
    }
    Ok(entries)
}

fn parse_line<'a>(
    line: &'a str,
    section: &mut Option<&'a str>,
    following: &mut dyn Iterator<Item = &'a str>,
) -> Result<Option<(String, String)>> {
    let mut line = line.trim_start();
    if let Some(rest) = line.strip_prefix('[') {
        let (name, rest) = rest.split_once(']').context("the section's name has no closing ]")?;
        (*section, line) = (Some(name.trim()), rest.trim_start());
    }
    if line.is_empty() || line.starts_with(['#', ';']) {
        return Ok(None);
    }
    let is_name = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    let setting = line.split_once('=').filter(|(name, _)| is_name(name.trim()));
    let (name, value) = setting.context("it is neither '[section]' nor 'name = value'")?;
    let section = section.with_context(|| format!("'{}' needs a [section] line above it", name.trim()))?;
    let key = format!("{section}.{}", name.trim()).to_lowercase().replace('_', "-");
    Ok(Some((key, parse_value(value, following)?)))
}

fn parse_value<'a>(text: &'a str, following: &mut dyn Iterator<Item = &'a str>) -> Result<String> {
    let (mut characters, mut value, mut is_quoted) = (text.chars(), String::new(), false);
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => match characters.next() {
                None => characters = following.next().unwrap_or_default().chars(),
                Some('t') => value.push('\t'),
                Some('n') => value.push('\n'),
                Some('b') => value.push('\x08'),
                Some(itself @ ('\\' | '"')) => value.push(itself),
                Some(other) => bail!("\\{} is not an escape; write a backslash as \\\\", other.escape_debug()),
            },
            _ => value.push(character),
        }
    }
    ensure!(!is_quoted, "the value has no closing quote");
    Ok(value.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_quotes_and_continued_lines_are_read() {
        let text = "# top\n[Report] ; note\n\tSort_Order = \"sym\",\\\n dso # why\n\n[buildid]dir=\"a;\\\"b\"";
        let entries: Vec<_> = parse(text).unwrap().into_iter().map(|it| (it.key, it.value, it.line)).collect();
        assert_eq!(
            entries,
            [("report.sort-order".into(), "sym, dso".into(), 3), ("buildid.dir".into(), "a;\"b".into(), 6)]
        );
    }

    #[test]
    fn mistakes_name_their_line() {
        for (text, expected) in [
            ("[report", "line 1: the section's name has no closing ]"),
            ("\r\nchildren = no", "line 2: 'children' needs a [section]"),
            ("[report]\nchildren", "line 2: it is neither"),
            ("[a]\nb = \"c", "line 2: the value has no closing quote"),
        ] {
            let message = format!("{:#}", parse(text).unwrap_err());
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
