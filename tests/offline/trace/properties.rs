//! Seeded properties of the `print fmt` compiler.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use rperf::tracepoint::Formats;

use super::formats::Event;
use crate::support::{Scratch, run};

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::with_cases(400) }
}

fn words(list: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(list.split(' ').collect::<Vec<_>>())
}

/// C that is defined for all values, given `-fwrapv`.
fn expression() -> impl Strategy<Value = String> {
    let leaf =
        words("@i @u @l @ul @h @b @z 1 7U 0x80000000 3000000000 5L 010 0xffffffffffffffffULL").prop_map(String::from);
    leaf.prop_recursive(5, 30, 3, |inner| {
        let cast = select(vec!["(short)", "(unsigned char)", "(long)", "(unsigned)", "(int)", "(_Bool)", "- ", "~", "!"]);
        prop_oneof![
            4 => (inner.clone(), words("+ - * & | ^ < <= > >= == != && ||"), inner.clone()).prop_map(|(a, sign, b)| format!("{a} {sign} {b}")),
            1 => (inner.clone(), words("<< >> / %"), 1..31).prop_map(|(a, sign, b)| format!("({a} {sign} {b})")),
            2 => (cast, inner.clone()).prop_map(|(cast, a)| format!("{cast}({a})")),
            1 => [inner.clone(), inner.clone(), inner].prop_map(|[a, b, c]| format!("({a} ? {b} : {c})")),
        ]
    })
}

#[test]
fn integers_print_as_the_c_compiler_prints_them() {
    let layout = (words(" - 0 + # #0 -#"), words(" 1 12 25"), words("  .0 .14"), words("lld llu llx llX llo"));
    let call = (layout, expression()).prop_map(|((flags, width, precision, letter), value)| {
        format!(r#""%{flags}{width}{precision}{letter}|", (long long)({value})"#)
    });
    let mut runner = TestRunner::new(seeded());
    let calls: Vec<String> = (0..400).map(|_| call.new_tree(&mut runner).unwrap().current()).collect();
    let body: String = calls.iter().map(|call| format!("printf({}); puts(\"\");\n", call.replace('@', ""))).collect();
    let fields = "int i = -5, z; unsigned u = 0xfffffff0; long l = -2; unsigned long ul = 0x1234567890; \
                  short h = -3; unsigned char b = 200;";
    let scratch = Scratch::new();
    scratch.write("oracle.c", format!("#include <stdio.h>\n{fields}\nint main(void) {{\n{body}}}\n"));
    run(&mut scratch.command("cc", "-w -fwrapv oracle.c -o oracle")).ok();
    let expected = run(&mut scratch.command(scratch.path("oracle"), "")).ok();
    assert_eq!(expected.lines().count(), calls.len());
    for (call, expected) in calls.iter().zip(expected.lines()) {
        assert_eq!(Event::new().print(call), expected, "{call}");
    }
}

const VALID: &str = r#""%*d %.*s %s %s %s %s %pISpc %*pb %c" , @i , @a [ @b ] , @h , __get_str ( d ) , __get_rel_str ( r ) , __print_flags ( @u , "|" , { 1 , "A" } ) , __print_array ( @a , @l , 4 ) , @z ? @comm : __print_hex ( @mac , @u ) , @v6 , @i , @a , ( { int x = ( u8 ) @l ; x ; } )"#;

fn is_harmless(text: &str) -> bool {
    !text.contains(|character: char| character.is_control() && !"\t\n".contains(character))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_payload_prints_as_harmless_text(payload in prop::collection::vec(any::<u8>(), 100..300)) {
        let mut event = Event::new();
        event.payload = payload;
        let text = event.print(VALID);
        prop_assert!(is_harmless(&text) && !text.contains('\n') && !text.starts_with("[FAILED"), "{text}");
    }

    #[test]
    fn a_scrambled_source_compiles_or_falls_back(swaps in prop::collection::vec(any::<(Index, Index)>(), 1..4)) {
        let mut tokens: Vec<&str> = VALID.split(' ').collect();
        for (to, from) in swaps {
            let from = *from.get(&tokens);
            *to.get_mut(&mut tokens) = from;
        }
        prop_assert!(is_harmless(&Event::new().print(&tokens.join(" "))));
    }

    #[test]
    fn damaged_tracing_data_is_refused_or_prints(changes in prop::collection::vec(any::<(Index, u8)>(), 1..6)) {
        let event = Event::new();
        let mut data = event.tracing_data(VALID);
        for (at, byte) in changes {
            *at.get_mut(&mut data) = byte;
        }
        let mut out = Vec::new();
        Formats::parse(&data).unwrap_or_default().iter().for_each(|format| format.print(&event.payload, &|_| None, &mut out));
        prop_assert!(is_harmless(&String::from_utf8(out).unwrap()));
    }
}
