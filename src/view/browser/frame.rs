//! The lines above and below every view.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

use super::scene::Scene;
use super::{Snapshot, style};
use crate::profile::Weight;
use crate::view::report::short_count;

const PROGRESS_WIDTH: usize = 40;
/// The hints for help and for leaving, which are never dropped.
const LAST_HINTS: usize = 2;

/// perf's first line. On a narrow screen the event count gives way to the rest.
pub fn title(scene: &Scene, snapshot: &Snapshot, width: u16) -> Line<'static> {
    let mut total = Weight::default();
    for event in scene.group.events.iter().map(|&event| &scene.profile.events[event]) {
        total += Weight { period: event.total.period, samples: event.sample_records };
    }
    let (samples, plural) = (short_count(total.samples), if scene.group.is_group { "s" } else { "" });
    let mut start = format!("Samples: {samples} of event{plural} '{}'", scene.group.title);
    let pace = snapshot.activity.as_ref().and_then(|activity| activity.paces.get(scene.group.events[0]));
    start.extend(pace.map(|pace| format!(", {pace}")));
    let lost = snapshot.lost_samples;
    let losses = match &snapshot.activity {
        Some(activity) => format!(" lost: {}/{lost}", activity.newly_lost),
        None if lost > 0 => format!(" lost: {lost}"),
        None => String::new(),
    };
    let count = format!(", Event count (approx.): {}", total.period);
    let count = if start.width() + count.len() + losses.len() > width.into() { ",".to_owned() } else { count };
    vec![start.into(), count.into(), Span::styled(losses, if lost > 0 { style::ALARM } else { style::PLAIN })].into()
}

/// What narrows the view, the other events, and where the samples come from.
pub fn context(scene: &Scene, snapshot: &Snapshot, subject: &str, table: usize) -> Line<'static> {
    let activity = snapshot.activity.clone().unwrap_or_default();
    let states = [(activity.has_ended, "Ended"), (activity.is_frozen, "Frozen"), (activity.is_zeroing, "Zeroing")];
    let mut parts: Vec<Span<'_>> =
        states.into_iter().filter(|(holds, _)| *holds).map(|(_, word)| Span::styled(word, style::ALARM)).collect();
    let mut narrowing: Vec<String> = scene.zooms.iter().map(|it| format!("{}: {}", it.kind(), it.name())).collect();
    let (settings, filter) = (&scene.settings, &scene.filter);
    narrowing
        .extend(settings.elided.iter().map(|(key, value)| format!("{}: {value}", settings.layout.keys[*key].name)));
    narrowing.extend((!filter.is_empty()).then(|| format!("Filter: {filter}")));
    narrowing.extend((settings.percent_limit > 0.0).then(|| format!("Limit: {}%", settings.percent_limit)));
    narrowing.extend(settings.relative.then(|| "Relative".to_owned()));
    parts.extend(narrowing.into_iter().map(|text| Span::styled(text, style::ACCENT.patch(style::BOLD))));
    if let count @ 2.. = snapshot.tables.len() {
        let next = &snapshot.tables[(table + 1) % count].title;
        parts.push(Span::styled(format!("Event {} of {count} (Tab: {next})", table + 1), style::ACCENT));
    }
    if let count @ 1.. = snapshot.notices.len() {
        parts.push(Span::styled(format!("{count} notice{} (i)", if count == 1 { "" } else { "s" }), style::BOLD));
    }
    if snapshot.activity.is_some() {
        let (rate, kernel, idle) = (activity.samples_per_second, activity.kernel_percent, activity.idle_percent);
        parts.push(format!("{rate} samples/s  kernel: {kernel:.1}%  idle: {idle:.1}%").into());
    }
    parts.push(Span::styled(subject.to_owned(), style::FAINT));
    parts.into_iter().flat_map(|part| [part, "  ".into()]).collect()
}

/// As many hints as fit.
pub fn hints(mut hints: Vec<(&'static str, &'static str)>, width: u16) -> Line<'static> {
    let used = |hints: &[(&str, &str)]| hints.iter().map(|(keys, word)| keys.width() + word.len() + 3).sum::<usize>();
    while hints.len() > LAST_HINTS && used(&hints) > usize::from(width) + 2 {
        hints.remove(hints.len() - LAST_HINTS - 1);
    }
    let spans = |(keys, word)| [Span::styled(keys, style::ACCENT.patch(style::BOLD)), format!(" {word}  ").into()];
    hints.into_iter().flat_map(spans).collect()
}

/// Puts text at the right end of a line, if that is free.
pub fn put_right(buffer: &mut Buffer, area: Rect, text: &str) {
    let Some(x) = area.width.checked_sub(text.width() as u16 + 1) else { return };
    let end = Rect { x: area.x + x, width: area.width - x, ..area };
    if end.positions().all(|place| buffer[place].symbol() == " ") {
        Line::styled(text, style::FAINT).right_aligned().render(end, buffer);
    }
}

/// For the time before the first samples. `whole` is zero if unknown.
pub fn progress((done, whole): (u64, u64), is_live: bool) -> Line<'static> {
    let text = match whole {
        _ if is_live => "Collecting samples…".to_owned(),
        0 => format!("Reading: {} MB", done >> 20),
        _ => {
            let share = (done as f64 / whole as f64).min(1.0);
            let filled = (share * PROGRESS_WIDTH as f64) as usize;
            format!("Reading {}{} {:3.0}%", "█".repeat(filled), "░".repeat(PROGRESS_WIDTH - filled), share * 100.0)
        }
    };
    Line::raw(text).centered()
}
