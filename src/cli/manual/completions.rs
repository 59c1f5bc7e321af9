//! Shell completions, which clap writes from a copy of the commands' definitions.

use clap::builder::{PossibleValuesParser, ValueHint};
use clap::{Arg, ArgAction};
use clap_complete::Shell;

use crate::cli::RPERF;
use crate::cli::framework::{Arity, Command, Spec, Support};

pub fn render(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut describe(&RPERF), "rperf", &mut script);
    script
}

fn describe(command: &Command) -> clap::Command {
    let name = command.invocation().rsplit(' ').next().unwrap_or_default().to_owned();
    let options = (command.options)().into_iter().filter(|spec| spec.support == Support::Supported);
    let help = Arg::new("help").short('h').long("help").action(ArgAction::SetTrue).help("List the options");
    let mut described = clap::Command::new(name)
        .about(command.summary)
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .args(options.map(|spec| argument(&spec)))
        .subcommands(command.subcommands.iter().map(|inner| describe(inner)));
    if described.get_arguments().all(|argument| argument.get_short() != Some('h')) {
        described = described.arg(help);
    }
    match command.subcommands {
        [] => described.arg(Arg::new("arguments").num_args(0..).value_hint(ValueHint::AnyPath)),
        _ => described,
    }
}

fn argument(spec: &Spec) -> Arg {
    let mut argument = Arg::new(spec.name()).short(spec.short).help(spec.help.lines().next().unwrap_or_default());
    if let Some((&long, aliases)) = spec.longs.split_first() {
        argument = argument.long(long).visible_aliases(aliases.iter().copied());
    }
    let Arity::Required(value) = spec.arity else { return argument.action(ArgAction::Count) };
    let argument = argument.action(ArgAction::Append);
    match value {
        "file" | "path" | "old" => argument.value_hint(ValueHint::FilePath),
        _ if value.starts_with("folder") => argument.value_hint(ValueHint::DirPath),
        _ if value.contains('|') => argument.value_parser(PossibleValuesParser::new(value.split('|'))),
        _ => argument.value_hint(ValueHint::Other),
    }
}
