//! The options of `annotate`, and those that it shares with the browser's commands.

use anyhow::{Result, bail, ensure};

use crate::cli::framework::{Options, Value};
use crate::cli::shared::{ColorChoice, FilterFlags, InputFlags, ProfileFlags};
use crate::symbols::Syntax;
use crate::view::annotate::{Columns, ListingOptions, PercentType, Printer};

/// How code is listed, in the browser or as text.
#[derive(Clone, Default)]
pub struct ListingFlags {
    pub listing: ListingOptions,
    pub printer: Printer,
}

impl ListingFlags {
    pub fn options() -> Options<Self> {
        Options::<Self>::default()
            .value("-M --disassembler-style <att|intel>", "The syntax of x86 instructions", |flags, value| {
                flags.listing.syntax = match value.text()?.trim().to_lowercase().as_str() {
                    "att" => Syntax::Att,
                    "intel" => Syntax::Intel,
                    other => bail!("'{other}' is neither att nor intel"),
                };
                Ok(())
            })
            .flag("--source", "Put source lines among the instructions (default)", |flags, on| {
                flags.listing.hides_source = !on;
            })
            .flag("--asm-raw", "Show each instruction's bytes", |flags, on| flags.printer.shows_bytes = on)
            .value("--prefix <folder>", "Look for source files under this folder", |flags, value| {
                flags.listing.prefix.folder = Some(value.path());
                Ok(())
            })
            .value(
                "--prefix-strip <n>",
                "With --prefix, first drop this many folders from each path",
                |flags, value| value.number().map(|count| flags.listing.prefix.strip = count),
            )
            .value(
                "--percent-type <type>",
                "What an instruction's share is of: local-period (default), global-period, local-hits or global-hits",
                |flags, value| percent_type(value).map(|kind| flags.printer.percent_type = kind),
            )
    }

    pub fn check(&self) -> Result<()> {
        let prefix = &self.listing.prefix;
        ensure!(prefix.strip == 0 || prefix.folder.is_some(), "--prefix-strip needs --prefix");
        Ok(())
    }
}

fn percent_type(value: Value<'_>) -> Result<PercentType> {
    match value.text()?.trim().to_lowercase().split_once('-') {
        Some((scope @ ("local" | "global"), unit @ ("period" | "hits"))) => {
            Ok(PercentType { is_global: scope == "global", counts_hits: unit == "hits" })
        }
        _ => bail!("it is not local-period, global-period, local-hits or global-hits"),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interface {
    Stdio,
    Stdio2,
    Browser,
}

#[derive(Clone, Default)]
pub struct Flags {
    pub profile: ProfileFlags,
    pub shown: ListingFlags,
    pub interface: Option<Interface>,
    pub color: ColorChoice,
    pub symbol: Option<String>,
    pub percent_limit: f64,
    pub shows_samples: bool,
    pub shows_period: bool,
    /// `None` keeps the recording's own groups.
    pub groups: Option<bool>,
    pub skips_empty: bool,
    pub skips_missing: bool,
    pub is_verbose: bool,
    pub dumps: bool,
}

impl Flags {
    pub fn columns(&self) -> Result<Columns> {
        Ok(match (self.shows_samples, self.shows_period) {
            (true, true) => bail!("--show-total-period and --show-nr-samples exclude each other"),
            (true, _) => Columns::Samples,
            (_, true) => Columns::Period,
            _ => Columns::Percent,
        })
    }
}

pub fn options() -> Options<Flags> {
    let filters = FilterFlags::options().pick(&[("--dsos", "-d --dsos <list>"), ("--cpu", "-C --cpu <list>")]);
    Options::<Flags>::default()
        .value("-s --symbol <name>", "Only this function", |flags, value| {
            value.string().map(|name| flags.symbol = Some(name))
        })
        .flag("--stdio", "Print text, with addresses", |flags, on| flags.interface = on.then_some(Interface::Stdio))
        .flag("--stdio2", "Print text, with labels and jump arrows", |flags, on| {
            flags.interface = on.then_some(Interface::Stdio2);
        })
        .flag("--tui", "Open the browser (default on a terminal)", |flags, on| {
            flags.interface = Some(if on { Interface::Browser } else { Interface::Stdio });
        })
        .value("--stdio-color <when>", "Colour the text: always, never or auto", |flags, value| {
            ColorChoice::parse(value).map(|choice| flags.color = choice)
        })
        .flag("-l --print-line", "First sum the samples by source line", |flags, on| {
            flags.shown.printer.names_lines = on
        })
        .flag("-P --full-paths", "Show whole paths", |flags, on| flags.shown.printer.full_paths = on)
        .flag("-n --show-nr-samples", "Show numbers of samples, not percentages", |flags, on| flags.shows_samples = on)
        .flag("--show-total-period", "Show sums of periods, not percentages", |flags, on| flags.shows_period = on)
        .value("--percent-limit <percent>", "Leave out functions below this share of all samples", |flags, value| {
            flags.percent_limit = value.number()?;
            ensure!((0.0..=100.0).contains(&flags.percent_limit), "it is not between 0 and 100");
            Ok(())
        })
        .flag("--group", "Show all events side by side", |flags, on| flags.groups = Some(on))
        .flag("--skip-empty", "Leave out the columns of events with no samples", |flags, on| flags.skips_empty = on)
        .flag("--skip-missing", "Say nothing of functions whose code is not found", |flags, on| {
            flags.skips_missing = on
        })
        .flag("-q --quiet", "Print no notices", |flags, on| flags.profile.input.quiet = on)
        .flag("-v --verbose", "Say which file each function is read from", |flags, on| flags.is_verbose = on)
        .flag("-D --dump-raw-trace", "Print every record raw", |flags, on| flags.dumps = on)
        .include(ListingFlags::options(), |flags| &mut flags.shown)
        .include(InputFlags::options(), |flags| &mut flags.profile.input)
        .include(filters, |flags| &mut flags.profile.filter)
        .ignored("-m --modules", "modules are always read")
        .ignored("--objdump <path>", "rperf disassembles by itself")
        .ignored("--addr2line <path>", "rperf reads line tables by itself")
        .refused("--itrace [=options]", "hardware trace data is not decoded")
        .refused("--data-type [=name]", "data-type profiling is not implemented")
        .refused("--code-with-type", "data-type profiling is not implemented")
        .refused("--insn-stat", "data-type profiling is not implemented")
        .refused("--type-stat", "data-type profiling is not implemented")
}
