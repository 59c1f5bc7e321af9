//! perf's command-line syntax: bundled switches, unique prefixes, `--no-` forms and optional values.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use super::options::{Arity, Given, Options};
use super::{Command, Exit, Value, print_help, usage_error};
use crate::text::{did_you_mean, printable};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    StopAtOperand,
    Anywhere,
    KeepUnknown,
}

impl<F> Options<F> {
    /// Parses up to the first word that is not an option, or `--`, and gives the words from there on.
    pub fn parse(&self, command: &Command, flags: &mut F, words: &[OsString]) -> Result<Vec<OsString>> {
        Parser { options: self, command, flags, words, mode: Mode::StopAtOperand }.run()
    }

    /// Parses options wherever they stand, and gives the other words.
    pub fn parse_anywhere(&self, command: &Command, flags: &mut F, words: &[OsString]) -> Result<Vec<OsString>> {
        Parser { options: self, command, flags, words, mode: Mode::Anywhere }.run()
    }

    /// Takes out the options that it knows, for a command that hands the rest to another. `--` is kept.
    pub fn parse_known(&self, command: &Command, flags: &mut F, words: &[OsString]) -> Result<Vec<OsString>> {
        Parser { options: self, command, flags, words, mode: Mode::KeepUnknown }.run()
    }
}

/// The names of the options that `words` give to a command, before its first operand or mistake.
pub fn given_options(command: &Command, words: &[OsString]) -> Vec<String> {
    let mut options = Options::<Vec<String>>::default();
    for spec in (command.options)() {
        let name = spec.name();
        let note = move |given: &mut Vec<String>, _: Given<'_>| {
            given.push(name.clone());
            Ok(())
        };
        options.table.push((spec, Box::new(note)));
    }
    let mut given = Vec::new();
    // The command itself prints help, and names mistakes.
    let _ = options.ignored("-h --help", "").parse(command, &mut given, words);
    given
}

struct Parser<'a, F> {
    options: &'a Options<F>,
    command: &'a Command,
    flags: &'a mut F,
    words: &'a [OsString],
    mode: Mode,
}

impl<'a, F> Parser<'a, F> {
    fn run(mut self) -> Result<Vec<OsString>> {
        let mut rest = Vec::new();
        while let Some(word) = self.words.split_off_first() {
            match word.as_bytes() {
                b"--" => {
                    rest.extend((self.mode == Mode::KeepUnknown).then(|| word.clone()));
                    break;
                }
                [b'-', b'-', long @ ..] => rest.extend(self.long(long)?),
                [b'-', shorts @ ..] if !shorts.is_empty() => rest.extend(self.shorts(shorts)?),
                _ => {
                    rest.push(word.clone());
                    if self.mode == Mode::StopAtOperand {
                        break;
                    }
                }
            }
        }
        rest.extend_from_slice(self.words);
        Ok(rest)
    }

    /// Gives back the word if it is unknown and kept.
    fn long(&mut self, word: &'a [u8]) -> Result<Option<OsString>> {
        // memchr would first ask the CPU for its features, which is slow in a virtual machine.
        let (name, attached) = match word.iter().position(|&byte| byte == b'=') {
            Some(equals) => (printable(&word[..equals]), Some(&word[equals + 1..])),
            None => (printable(word), None),
        };
        let Some((index, negated)) = self.find_long(&name)? else {
            let longs = self.options.table.iter().flat_map(|(spec, _)| &spec.longs);
            let hint = did_you_mean(&format!("--{name}"), longs.map(|long| format!("--{long}")));
            return self.unknown(&format!("--{name}"), &hint, [b"--", word].concat());
        };
        if attached.is_some() && (negated || self.options.table[index].0.arity == Arity::None) {
            return Err(usage_error(format!("option --{name} takes no value")));
        }
        self.apply(index, negated, attached).map(|()| None)
    }

    /// Finds the option and whether it is negated: by its exact name, then by a prefix that only it has.
    fn find_long(&self, name: &str) -> Result<Option<(usize, bool)>> {
        let mut prefixed: Vec<(usize, bool, String)> = Vec::new();
        let mut opposite = None;
        for (index, (spec, _)) in self.options.table.iter().enumerate() {
            for &long in &spec.longs {
                if long == name {
                    return Ok(Some((index, false)));
                }
                let negative = long.strip_prefix("no-").map_or_else(|| format!("no-{long}"), str::to_owned);
                if negative == name || name.strip_prefix("no-") == Some(long) {
                    opposite = Some((index, true));
                } else if long.starts_with(name) {
                    prefixed.push((index, false, format!("--{long}")));
                } else if negative.starts_with(name) && !"no-".starts_with(name) {
                    prefixed.push((index, true, format!("--{negative}")));
                }
            }
        }
        prefixed.dedup_by_key(|(index, negated, _)| (*index, *negated));
        match (opposite, &prefixed[..]) {
            (Some(_), _) | (_, []) => Ok(opposite),
            (_, [(index, negated, _)]) => Ok(Some((*index, *negated))),
            _ => {
                let names: Vec<&str> = prefixed.iter().map(|(_, _, name)| name.as_str()).collect();
                Err(usage_error(format!("option --{name} is ambiguous: it could be {}", names.join(", "))))
            }
        }
    }

    fn shorts(&mut self, mut letters: &'a [u8]) -> Result<Option<OsString>> {
        while let Some((&letter, rest)) = letters.split_first() {
            let table = &self.options.table;
            let Some(index) = table.iter().position(|(spec, _)| spec.short == Some(letter.into())) else {
                return self.unknown(&format!("-{}", printable(&[letter])), "", [b"-", letters].concat());
            };
            match table[index].0.arity {
                Arity::None => self.apply(index, false, None)?,
                arity => {
                    let optional = matches!(arity, Arity::Attached(_));
                    let attached = rest.strip_prefix(b"=").filter(|_| optional).unwrap_or(rest);
                    return self.apply(index, false, (!rest.is_empty()).then_some(attached)).map(|()| None);
                }
            }
            letters = rest;
        }
        Ok(None)
    }

    fn unknown(&self, name: &str, hint: &str, word: Vec<u8>) -> Result<Option<OsString>> {
        if self.mode == Mode::KeepUnknown {
            return Ok(Some(OsStr::from_bytes(&word).to_owned()));
        }
        if matches!(name, "-h" | "--help") {
            print_help(self.command)?;
            return Err(Exit(0, None).into());
        }
        Err(usage_error(format!("unknown option {name}{hint}\n'{} -h' lists the options.", self.command.invocation())))
    }

    fn apply(&mut self, index: usize, negated: bool, attached: Option<&'a [u8]>) -> Result<()> {
        let (spec, action) = &self.options.table[index];
        let next_is_value = self.words.first().is_some_and(|next| !next.as_bytes().starts_with(b"-"));
        let given = match (attached, spec.arity) {
            _ if negated => Given::Negated,
            (Some(value), _) => Given::With(Value(OsStr::from_bytes(value))),
            (None, Arity::None | Arity::Attached(_)) => Given::Bare,
            (None, Arity::Optional(_)) if !next_is_value => Given::Bare,
            (None, Arity::Required(what) | Arity::Optional(what)) => match self.words.split_off_first() {
                Some(word) => Given::With(Value(word)),
                None => return Err(usage_error(format!("option {} needs a value: <{what}>", spec.name()))),
            },
        };
        action(self.flags, given).map_err(|error| usage_error(format!("option {}: {error:#}", spec.name())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static COMMAND: Command = Command {
        name: "x",
        summary: "",
        usage: &[],
        examples: &[],
        options: Vec::new,
        subcommands: &[],
        run: |_| Ok(0),
    };

    /// The options seen, then `|`, then the words left over.
    fn parse(line: &str) -> Result<String> {
        let options = Options::<Vec<String>>::default()
            .flag("-a --all-cpus", "", |seen, on| seen.push(format!("a={on}")))
            .flag("--all-user", "", |seen, on| seen.push(format!("user={on}")))
            .flag("-i --no-inherit", "", |seen, on| seen.push(format!("i={on}")))
            .value("-e --event <event>", "", |seen, value| value.string().map(|name| seen.push(name)))
            .optional("-z --level [=n]", "", |seen, value| {
                seen.push(format!("z={:?}", value.map(Value::number::<u8>).transpose()?));
                Ok(())
            })
            .optional("-g [mode]", "", |seen, value| {
                seen.push(format!("g={}", value.map_or(Ok(""), Value::text)?));
                Ok(())
            })
            .refused("--kcore", "no reason");
        let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let mut seen = Vec::new();
        let rest = options.parse(&COMMAND, &mut seen, &words)?;
        Ok(format!("{}|{}", seen.join(" "), rest.join(" ".as_ref()).display()))
    }

    #[test]
    fn perfs_forms_parse() {
        for (line, expected) in [
            ("-aecycles ls -a", "a=true cycles|ls -a"),
            ("--ev=x --event y -- -a", "x y|-a"),
            ("--no-all-c --inherit --no-inh", "a=false i=false i=true|"),
            ("-z 3", "z=None|3"),
            ("-z=3 -z4 --level=5", "z=Some(3) z=Some(4) z=Some(5)|"),
            ("-g flat -g -a -g", "g=flat g= a=true g=|"),
        ] {
            assert_eq!(parse(line).unwrap(), expected, "{line}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (line, expected) in [
            ("--all", "could be --all-cpus, --all-user"),
            ("--evnet x", "did you mean '--event'?"),
            ("-e", "needs a value"),
            ("-z=x", "option --level: 'x' is not a number"),
            ("--all-user=1", "takes no value"),
            ("--kcore", "option --kcore: not supported"),
        ] {
            let message = parse(line).unwrap_err().to_string();
            assert!(message.contains(expected), "{line}: {message}");
        }
    }
}
