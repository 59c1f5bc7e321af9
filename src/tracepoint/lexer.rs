//! The C tokens of a `print fmt`.

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// With its base prefix and its suffix.
    Integer(&'a str),
    /// Between the quotes, with its escapes.
    String(&'a str),
    Character(&'a str),
    Sign(&'a str),
    End,
}

const PAIRS: [&str; 9] = ["->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];

pub(super) fn tokens(mut text: &str) -> Result<Vec<Token<'_>>> {
    let in_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return Ok(tokens) };
        let length = match first {
            '"' | '\'' => quoted_length(text.as_bytes()).context("a quote is not closed")?,
            _ if in_word(first) => text.find(|character| !in_word(character)).unwrap_or(text.len()),
            _ if PAIRS.iter().any(|pair| text.starts_with(pair)) => 2,
            _ => first.len_utf8(),
        };
        let token;
        (token, text) = text.split_at(length);
        tokens.push(match first {
            '"' => Token::String(&token[1..length - 1]),
            '\'' => Token::Character(&token[1..length - 1]),
            '0'..='9' => Token::Integer(token),
            _ if in_word(first) => Token::Word(token),
            _ => Token::Sign(token),
        });
    }
}

fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

/// Replaces the escapes that the kernel's formats use.
pub(super) fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        plain.push(match (character == '\\').then(|| characters.next()).flatten() {
            None => character,
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            Some('0') => '\0',
            Some(other) => other,
        });
    }
    plain
}
