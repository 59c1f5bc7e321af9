//! The formats of a distribution's kernel.

use rperf::tracepoint::Formats;

use super::NEW;
use super::fixture::tracing_data;

#[test]
fn nearly_all_compile() {
    let files = NEW.text("formats");
    let files = files.split('\x0c').filter_map(|file| file.split_once('\n'));
    let texts: Vec<_> = files.map(|(path, text)| (path.rsplit('/').nth(2).unwrap(), text)).collect();
    let formats = Formats::parse(&tracing_data(8, &texts, "")).unwrap();
    let reasons = formats.iter().filter_map(|format| Some((format.system(), format.name(), format.fallback_reason()?)));
    let fallbacks = reasons.inspect(|(system, name, reason)| println!("{system}:{name}: {reason}")).count();
    println!("{fallbacks} of {} fall back", texts.len());
    assert!(formats.iter().count() == texts.len() && texts.len() > 1000 && fallbacks * 25 < texts.len());
}
