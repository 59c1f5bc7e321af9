//! Names that come from outside rperf.

use std::borrow::Cow;
use std::fmt::Write;

/// Turns a name from a profiled program into text that cannot drive a terminal or break a line.
/// Control characters and invalid UTF-8 become `\xNN`.
pub fn printable(name: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(name)
        && (name.iter().all(|byte| (b' '..=b'~').contains(byte)) || !text.contains(needs_escape))
    {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(name.len() + 8);
    for chunk in name.utf8_chunks() {
        for character in chunk.valid().chars() {
            if needs_escape(character) {
                escape(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(character);
            }
        }
        escape(&mut text, chunk.invalid());
    }
    Cow::Owned(text)
}

/// Besides controls: line separators, what reorders the text around it, and what XML forbids.
fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn escape(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        let _ = write!(text, "\\x{byte:02x}");
    }
}

/// The bytes before the first NUL, or all of them.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// Up to `most` candidates that `word` could be a misspelling of, closest first.
pub fn nearest<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>, most: usize) -> Vec<String> {
    let word = word.to_lowercase();
    let allowed = (word.len() / 3).clamp(1, 4);
    let mut close: Vec<(usize, String)> = candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(word.len()) <= allowed)
        .map(|candidate| {
            let candidate = candidate.as_ref();
            (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate.to_owned())
        })
        .filter(|(distance, _)| *distance <= allowed)
        .collect();
    close.sort();
    close.dedup();
    close.into_iter().take(most).map(|(_, name)| name).collect()
}

/// The end of an error message: `; did you mean 'x'?`, or nothing if no candidate is close.
pub fn did_you_mean<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> String {
    nearest(word, candidates, 1).first().map(|name| format!("; did you mean '{name}'?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_bytes_become_text() {
        assert_eq!(printable("größe<T>; 関数".as_bytes()), "größe<T>; 関数");
        assert_eq!(printable(b"a\x1b[2J\n\xff"), r"a\x1b[2J\x0a\xff");
        assert_eq!(printable("a\u{9b}b".as_bytes()), r"a\xc2\x9bb");
    }

    #[test]
    fn only_close_names_are_suggested() {
        assert_eq!(did_you_mean("cylces", ["cycles", "faults"]), "; did you mean 'cycles'?");
        assert_eq!(did_you_mean("zzz", ["cycles", "faults"]), "");
    }
}
