//! The event grammar: names, terms, mistakes and limits.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rperf::event::{self, Terms};
use rperf::perfdata::AttrFlags;

use super::made_up::MadeUp;
use crate::support::RPERF;

#[test]
fn a_mistake_is_pointed_at() {
    let machine = MadeUp::new("intel");
    for (specification, mark, message) in [
        ("cs,cylces", "   ^^^^^^", "unknown event 'cylces'; did you mean 'cycles'?"),
        ("mem-load", "^^^^^^^^", "did you mean 'mem-loads'?"),
        ("cycles:uz", "        ^", "unknown modifier 'z'"),
        ("cycles:pppp", "          ^", "the highest precision is ppp"),
        ("cpu/event=0x100/", "          ^^^^^", "takes a number from 0 to 255"),
        ("cpu/umsk=1/", "    ^^^^", "did you mean 'umask'?"),
        ("cpu/mem-store/", "    ^^^^^^^^^", "did you mean 'mem-stores'?"),
        ("powr/energy-pkg/", "^^^^", "did you mean 'power'?"),
        ("cs/perod=1/", "   ^^^^^", "did you mean 'period'?"),
        ("cpu/event=1", "           ^", "expected a closing '/' at the end"),
        ("{cs,faults", "          ^", "expected a comma or '}'"),
        ("cs;faults", "  ^", "expected a comma, not ';'"),
        ("{cs,{cs}}", "    ^", "expected an event"),
        ("mem:0x10:wx", "         ^^", "r, w, rw or x"),
        ("L1-icache-stores", "^^^^^^^^^^^^^^^^", "unknown event"),
        ("l2_rqsts.miss", "^^^^^^^^^^^^^", "put its JSON files directly in"),
    ] {
        let run = machine.rperf(&format!("stat -e {specification} true"));
        assert!(run.stderr.contains(&format!("\n  {specification}\n  {mark}\n")), "{}", run.stderr);
        assert_eq!(run.fails_with(message), 129);
    }
    MadeUp::new("arm").rperf("stat -e arm_cmn/watchpoint_up/ true").fails_with("needs a value for its term 'wp_val'");
}

#[test]
fn a_term_replaces_the_aliass_own() {
    let machine = MadeUp::new("intel");
    for specification in
        ["cpu/mem-loads,ldlat=30/P", "cpu/ldlat=30,mem-loads/", "mem-loads/ldlat=30/", "cpu/event=mem-loads,ldlat=30/"]
    {
        assert!(
            machine.opened(RPERF, &format!("stat -e {specification} true"))[0]
                .starts_with("type=4 config=0x1cd,0x1e,0 ")
        );
    }
}

#[test]
fn a_name_on_several_pmus_says_which() {
    let names = MadeUp::new("hybrid").columns("-e cycles:u,mem-loads/ldlat=4/,cpu_core/r1/ true", &[2]);
    assert_eq!(
        names,
        "cpu_atom/cycles/u; cpu_core/cycles/u; cpu_atom/mem-loads,ldlat=4/; cpu_core/mem-loads,ldlat=4/; cpu_core/r1/"
    );
    let names = MadeUp::new("intel").columns("--no-merge -e imc/event=1/,cas_count_read true", &[2]);
    assert_eq!(
        names,
        "uncore_imc_0/event=1/; uncore_imc_1/event=1/; cas_count_read [uncore_imc_0]; cas_count_read [uncore_imc_1]"
    );
}

#[test]
fn settings_and_groups_are_kept() {
    let events =
        event::parse(" pair{ cs/period=0x10, call-graph=dwarf,no-inherit,name='a,b/c'/ , Faults:k }:SD ,, ").unwrap();
    let terms = Terms { period: Some(16), call_graph: Some("dwarf".into()), inherit: Some(false), ..Terms::default() };
    assert_eq!((&*events[0].name, &events[0].terms, events[0].group_name.as_deref()), ("a,b/c", &terms, Some("pair")));
    let facts = |at: usize| {
        (events[at].member, events[at].modifiers.sample_read, events[at].attr.flags.contains(AttrFlags::PINNED))
    };
    assert_eq!([facts(0), facts(1)], [(false, true, true), (true, true, false)]);
    assert_eq!(event::parse("cpu-clock/freq=99/").unwrap()[0].terms.frequency, Some(99));
}

#[test]
fn too_many_events_are_refused() {
    let error = event::parse(&"cs,".repeat(event::MOST_EVENTS + 1)).unwrap_err().to_string();
    assert!(error.starts_with("more than 65536 events") && error.len() < 300, "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_parses_or_is_pointed_at(text in r"(cs|cycles|mem:|software|name=|config|0x|r1|é|\x1b|[-{},/:=' upk19*\[]){0,12}") {
        match event::parse(&text) {
            Ok(events) => prop_assert!(!events[0].member && events.iter().all(|event| !event.name.contains('\x1b'))),
            Err(error) => prop_assert!(error.to_string().contains('^') && !error.to_string().contains('\x1b')),
        }
    }

    #[test]
    fn the_name_of_an_attribute_parses_back(
        text in "(cs|task-clock|major-faults|mem:0x[1-9a-f]{1,8}:(w|rw|x)):u?k?h?p{0,3}[GH]?",
    ) {
        let attr = event::parse(&text).unwrap()[0].attr;
        prop_assert_eq!(event::parse(&event::name_of(&attr)).unwrap()[0].attr, attr);
    }
}
