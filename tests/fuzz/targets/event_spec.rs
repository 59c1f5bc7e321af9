//! The argument of `-e`.

#![no_main]

libfuzzer_sys::fuzz_target!(|specification: &str| {
    match rperf::event::parse(specification) {
        Ok(events) => events.iter().for_each(|event| assert!(!rperf::event::name_of(&event.attr).is_empty())),
        Err(error) => assert!(!format!("{error:#}").is_empty()),
    }
});
