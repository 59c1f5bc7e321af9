//! `rperf manual`: man pages and shell completions, from the definitions that parse the command line.

mod completions;
mod pages;

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use clap_complete::Shell;

use super::RPERF;
use super::framework::{Command, Options, usage_error};
use super::shared::Output;

/// Each shell, with where it looks under a `share` folder.
const SHELLS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/rperf"),
    (Shell::Zsh, "zsh/site-functions/_rperf"),
    (Shell::Fish, "fish/vendor_completions.d/rperf.fish"),
];

pub static COMMAND: Command = Command {
    name: "manual",
    summary: "Write the man pages and the shell completions",
    usage: &["FOLDER", "--completions SHELL"],
    examples: &[
        ("rperf manual ~/.local/share", "Install both for this user"),
        ("source <(rperf manual --completions bash)", "Complete rperf's options in this shell"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

fn options() -> Options<Option<Shell>> {
    Options::default().value("--completions <bash|zsh|fish>", "Print one shell's completions", |chosen, value| {
        let name = value.text()?.trim().to_lowercase();
        let shell = SHELLS.into_iter().find(|(shell, _)| shell.to_string() == name);
        *chosen = Some(shell.with_context(|| format!("'{name}' is not bash, zsh or fish"))?.0);
        Ok(())
    })
}

fn run(words: &[OsString]) -> Result<u8> {
    let mut shell = None;
    match (&options().parse_anywhere(&COMMAND, &mut shell, words)?[..], shell) {
        ([], Some(shell)) => {
            let mut out = Output::plain()?;
            out.write_all(&completions::render(shell))?;
            out.finish()?;
        }
        ([folder], None) => {
            let folder = Path::new(folder);
            write_pages(&RPERF, folder)?;
            SHELLS.iter().try_for_each(|&(shell, path)| write(&folder.join(path), &completions::render(shell)))?;
        }
        _ => return Err(usage_error("give either a folder, such as ~/.local/share, or --completions SHELL")),
    }
    Ok(0)
}

fn write_pages(command: &Command, folder: &Path) -> Result<()> {
    write(&folder.join(format!("man/man1/{}.1", pages::name(command))), pages::render(command).as_bytes())?;
    command.subcommands.iter().try_for_each(|inner| write_pages(inner, folder))
}

fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, contents));
    written.with_context(|| format!("cannot write to {}", path.display()))
}
