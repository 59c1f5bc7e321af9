//! The value given to an option.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};

/// The parser adds the option's name to any error from these.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a>(pub &'a OsStr);

impl<'a> Value<'a> {
    pub fn text(self) -> Result<&'a str> {
        self.0.to_str().context("its value is not valid UTF-8")
    }

    pub fn string(self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    pub fn path(self) -> PathBuf {
        self.0.into()
    }

    pub fn number<T: FromStr>(self) -> Result<T> {
        parse_number(self.text()?)
    }

    /// A number that is not negative, with or without its percent sign.
    pub fn percent(self) -> Result<f64> {
        let percent: f64 = parse_number(self.text()?.trim().trim_end_matches('%'))?;
        anyhow::ensure!(percent >= 0.0, "it is not a percentage");
        Ok(percent)
    }

    /// The items of a comma-separated list, trimmed, without empty ones.
    pub fn list(self) -> Result<impl Iterator<Item = &'a str>> {
        Ok(self.text()?.split(',').map(str::trim).filter(|item| !item.is_empty()))
    }

    pub fn numbers<T: FromStr>(self) -> Result<Vec<T>> {
        let numbers: Vec<T> = self.list()?.map(parse_number).collect::<Result<_>>()?;
        anyhow::ensure!(!numbers.is_empty(), "the list is empty");
        Ok(numbers)
    }
}

fn parse_number<T: FromStr>(text: &str) -> Result<T> {
    text.trim().parse().ok().with_context(|| format!("'{text}' is not a number in the allowed range"))
}
