//! Declaring a subcommand's options.

use anyhow::Result;

use super::value::Value;

/// Whether an option takes a value, with the value's name for help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    None,
    /// `<name>`: attached, or the next word.
    Required(&'static str),
    /// `[=name]`: only if attached, as in `-z=3`.
    Attached(&'static str),
    /// `[name]`: attached, or the next word unless that starts with a dash.
    Optional(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Supported,
    /// Accepted, because it cannot change results.
    Ignored,
    Refused,
}

/// What help and the docs say of an option.
#[derive(Clone, Debug)]
pub struct Spec {
    pub short: Option<char>,
    /// Without dashes. The first is the name, and the rest are aliases.
    pub longs: Vec<&'static str>,
    pub arity: Arity,
    pub support: Support,
    /// What it does, or why it is ignored or refused.
    pub help: &'static str,
}

impl Spec {
    fn new(syntax: &'static str, support: Support, help: &'static str) -> Self {
        let (names, value) = syntax.split_at(syntax.find(['<', '[']).unwrap_or(syntax.len()));
        let inside = |open: &str| value.strip_prefix(open).map(|rest| &rest[..rest.len() - 1]);
        let arity = (inside("<").map(Arity::Required))
            .or_else(|| inside("[=").map(Arity::Attached))
            .or_else(|| inside("[").map(Arity::Optional));
        let names = names.split_ascii_whitespace();
        Self {
            short: names.clone().find(|name| !name.starts_with("--")).and_then(|name| name.chars().nth(1)),
            longs: names.filter_map(|name| name.strip_prefix("--")).collect(),
            arity: arity.unwrap_or(Arity::None),
            support,
            help,
        }
    }

    /// The long form if it has one, with dashes.
    pub fn name(&self) -> String {
        self.longs.first().map_or_else(|| format!("-{}", self.short.unwrap_or('?')), |long| format!("--{long}"))
    }
}

/// How an option appeared on the command line.
#[derive(Clone, Copy)]
pub(super) enum Given<'a> {
    Bare,
    Negated,
    With(Value<'a>),
}

type Action<F> = Box<dyn Fn(&mut F, Given<'_>) -> Result<()>>;

/// A table of options that fill in the flags `F`, in command-line order.
///
/// An option's syntax is written as in help: `-e --event <event>`. See [`Arity`] for the brackets.
pub struct Options<F> {
    pub(super) table: Vec<(Spec, Action<F>)>,
}

impl<F> Default for Options<F> {
    fn default() -> Self {
        Self { table: Vec::new() }
    }
}

impl<F: 'static> Options<F> {
    fn add(mut self, spec: Spec, action: Action<F>) -> Self {
        self.table.push((spec, action));
        self
    }

    /// A switch. `set` gets `false` for its opposite: `--no-x` for `--x`, and `--x` for `--no-x`.
    pub fn flag(self, syntax: &'static str, help: &'static str, set: fn(&mut F, bool)) -> Self {
        let action = move |flags: &mut F, given: Given<'_>| {
            set(flags, !matches!(given, Given::Negated));
            Ok(())
        };
        self.add(Spec::new(syntax, Support::Supported, help), Box::new(action))
    }

    /// An option that needs a value.
    pub fn value(self, syntax: &'static str, help: &'static str, set: fn(&mut F, Value<'_>) -> Result<()>) -> Self {
        let action = move |flags: &mut F, given: Given<'_>| match given {
            Given::With(value) => set(flags, value),
            _ => anyhow::bail!("it has no --no- form"),
        };
        self.add(Spec::new(syntax, Support::Supported, help), Box::new(action))
    }

    /// An option whose value may be left out.
    pub fn optional(
        self,
        syntax: &'static str,
        help: &'static str,
        set: fn(&mut F, Option<Value<'_>>) -> Result<()>,
    ) -> Self {
        let action = move |flags: &mut F, given: Given<'_>| match given {
            Given::With(value) => set(flags, Some(value)),
            Given::Bare => set(flags, None),
            Given::Negated => anyhow::bail!("it has no --no- form"),
        };
        self.add(Spec::new(syntax, Support::Supported, help), Box::new(action))
    }

    /// Gives the option declared just before a `--no-` form.
    pub fn negated_by(mut self, unset: fn(&mut F)) -> Self {
        let Some((spec, action)) = self.table.pop() else { return self };
        let action = move |flags: &mut F, given: Given<'_>| match given {
            Given::Negated => {
                unset(flags);
                Ok(())
            }
            _ => action(flags, given),
        };
        self.add(spec, Box::new(action))
    }

    /// An option of perf's that cannot change results here.
    pub fn ignored(self, syntax: &'static str, why: &'static str) -> Self {
        self.add(Spec::new(syntax, Support::Ignored, why), Box::new(|_, _| Ok(())))
    }

    /// An option of perf's that rperf lacks. Turning it off is accepted.
    pub fn refused(self, syntax: &'static str, why: &'static str) -> Self {
        let action = move |_: &mut F, given: Given<'_>| match given {
            Given::Negated => Ok(()),
            _ => anyhow::bail!("not supported: {why}"),
        };
        self.add(Spec::new(syntax, Support::Refused, why), Box::new(action))
    }

    /// Adds a shared group of options, which fill in one part of the flags.
    /// A name that is already declared keeps its meaning, and the group's option loses that name.
    pub fn include<G: 'static>(mut self, group: Options<G>, part: fn(&mut F) -> &mut G) -> Self {
        for (mut spec, action) in group.table {
            spec.short = spec.short.filter(|&short| self.table.iter().all(|(own, _)| own.short != Some(short)));
            spec.longs.retain(|long| self.table.iter().all(|(own, _)| !own.longs.contains(long)));
            if spec.short.is_some() || !spec.longs.is_empty() {
                self = self.add(spec, Box::new(move |flags, given| action(part(flags), given)));
            }
        }
        self
    }

    /// Keeps only the named options of a shared group, respelled: `("--comms", "-c --comms <list>")`.
    pub fn pick(self, names: &[(&str, &'static str)]) -> Self {
        let respell = |(spec, action): (Spec, Action<F>)| {
            let (_, syntax) = names.iter().find(|(name, _)| *name == spec.name())?;
            Some((Spec::new(syntax, spec.support, spec.help), action))
        };
        Self { table: self.table.into_iter().filter_map(respell).collect() }
    }

    /// Drops the named options, such as `--comms`, from a shared group.
    pub fn without(mut self, names: &[&str]) -> Self {
        self.table.retain(|(spec, _)| !names.contains(&spec.name().as_str()));
        self
    }

    pub fn specs(self) -> Vec<Spec> {
        self.table.into_iter().map(|(spec, _)| spec).collect()
    }
}
