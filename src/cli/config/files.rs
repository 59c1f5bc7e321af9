//! Finding and reading the configuration files.

use std::env;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::syntax::{self, Entry};
use crate::notice;
use crate::text::printable;

const SYSTEM_FILE: &str = "/etc/perfconfig";
const MOST_BYTES: u64 = 1 << 20;

pub struct Setting {
    pub key: String,
    pub value: String,
    /// The file, the line and the key, for messages.
    pub origin: String,
}

impl Setting {
    pub fn is_on(&self) -> Result<bool> {
        switch(&self.value).with_context(|| self.origin.clone())
    }
}

fn switch(value: &str) -> Result<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" | "" => Ok(false),
        other => match other.parse::<i64>() {
            Ok(number) => Ok(number != 0),
            Err(_) => bail!("'{}' is neither true nor false", printable(value.as_bytes())),
        },
    }
}

/// In the order of the files and their lines, so that a later one wins.
pub fn read() -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    for path in paths() {
        let entries = read_file(&path).with_context(|| format!("cannot read {}", path.display()))?;
        settings.extend(entries.into_iter().map(|Entry { key, value, line }| Setting {
            origin: format!("{}: line {line}: {}", path.display(), printable(key.as_bytes())),
            key,
            value,
        }));
    }
    Ok(settings)
}

fn paths() -> Vec<PathBuf> {
    if let Some(only) = env::var_os("PERF_CONFIG").filter(|path| !path.is_empty()) {
        return vec![only.into()];
    }
    let is_wanted = |variable| !env::var(variable).is_ok_and(|value| switch(&value).unwrap_or(true));
    let system = is_wanted("PERF_CONFIG_NOSYSTEM").then(|| PathBuf::from(SYSTEM_FILE));
    let home = env::var_os("HOME").filter(|home| !home.is_empty() && is_wanted("PERF_CONFIG_NOGLOBAL"));
    let user = home.map(|home| Path::new(&home).join(".perfconfig"));
    system.into_iter().chain(user).filter(|path| is_usable(path)).collect()
}

/// Under `sudo -E` the home folder is another user's, who must not steer root's commands.
fn is_usable(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else { return false };
    let is_trusted = [0, nix::unistd::geteuid().as_raw()].contains(&metadata.uid());
    if !is_trusted {
        notice!("rperf: ignoring {}, which belongs to another user", path.display());
    }
    is_trusted
}

fn read_file(path: &Path) -> Result<Vec<Entry>> {
    let file = match std::fs::File::open(path) {
        // Scripts name a missing file to mean no settings, as perf allows.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        file => file?,
    };
    let mut bytes = Vec::new();
    file.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "it is larger than {} MB", MOST_BYTES >> 20);
    ensure!(!bytes.contains(&0), "it is not UTF-8 text");
    syntax::parse(&String::from_utf8_lossy(&bytes))
}
