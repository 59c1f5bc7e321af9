//! What each part of a `print fmt` prints.

use rperf::tracepoint::Formats;

use super::fixture::tracing_data;

/// An event with one field of every kind.
pub struct Event {
    declarations: String,
    pub payload: Vec<u8>,
    pub long_size: u8,
}

impl Event {
    pub fn new() -> Self {
        let mut event = Self { declarations: String::new(), payload: Vec::new(), long_size: 8 };
        let mut v6 = [0; 28];
        (v6[0], v6[3], v6[23]) = (10, 80, 1);
        event.add("int common_pid", true, &77i32.to_le_bytes());
        event.add("int i", true, &(-5i32).to_le_bytes());
        event.add("unsigned int u", false, &0xffff_fff0u32.to_le_bytes());
        event.add("long l", true, &(-2i64).to_le_bytes());
        event.add("unsigned long ul", false, &0x12_3456_7890u64.to_le_bytes());
        event.add("short h", true, &(-3i16).to_le_bytes());
        event.add("u8 b", false, &[200]);
        event.add("int z", true, &[0; 4]);
        event.add("void * fn", false, &0xff10u64.to_le_bytes());
        event.add("const char * ks", false, &0xabcdu64.to_le_bytes());
        event.add("char comm[8]", false, b"a\x1b[2J\n\0x");
        event.add("u8 mac[6]", false, &[10, 0, 2, 0xaa, 5, 6]);
        event.add("u8 id[16]", false, &[0x20, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xab, 0, 1]);
        event.add("u8 v4[8]", false, &[2, 0, 1, 2, 127, 0, 0, 1]);
        event.add("u8 v6[28]", false, &v6);
        event.add("u32 a[2]", false, &[0x3d, 0, 0, 0, 0x2c, 1, 0, 0]);
        let end = event.payload.len() as u8 + 8;
        event.add("__data_loc char[] d", false, &[end, 0, 6, 0]);
        event.add("__rel_loc char[] r", false, &[3, 0, 3, 0]);
        event.payload.extend(b"hello\0");
        event
    }

    fn add(&mut self, declaration: &str, signed: bool, value: &[u8]) {
        let (offset, size, signed) = (self.payload.len(), value.len(), u8::from(signed));
        self.declarations += &format!("\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n");
        self.payload.extend(value);
    }

    /// `@` stands for `REC->`.
    pub fn tracing_data(&self, source: &str) -> Vec<u8> {
        let text =
            format!("name: e\nID: 7\nformat:\n{}\nprint fmt: {}\n", self.declarations, source.replace('@', "REC->"));
        tracing_data(self.long_size, &[("s", &text)], "0xabcd : \"constant\\n\"\n")
    }

    pub fn print(&self, source: &str) -> String {
        let formats = Formats::parse(&self.tracing_data(source)).unwrap();
        let mut out = Vec::new();
        formats.get(7).unwrap().print(
            &self.payload,
            &|address| (address >> 8 == 0xff).then_some(("f", address & 0xff)),
            &mut out,
        );
        String::from_utf8(out).unwrap()
    }

    fn fallback_reason(&self, source: &str) -> String {
        Formats::parse(&self.tracing_data(source)).unwrap().get(7).unwrap().fallback_reason().unwrap_or_default()
    }
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(Event::new().print(source), *expected, "{source}: {}", Event::new().fallback_reason(source));
    }
}

#[test]
fn conversions_follow_printf() {
    check(&[
        (
            r#""%d %u %x %hhx %ld %zu %Lx %c %%", @i, @i, @i, @h, @l, @ul, @ul, 'A'"#,
            "-5 4294967291 fffffffb fd -2 78187493520 1234567890 A %",
        ),
        (r#""%5d|%-5d|%05d|%+d|% d|%.3d|%.0d|", @i, @i, @i, @b, @b, @i, @z"#, "   -5|-5   |-0005|+200| 200|-005||"),
        (r#""%#x %#o %#06x %X %#x", @b, @b, @b, @b, @z"#, "0xc8 0310 0x00c8 C8 0"),
        (r#""%*d|%*d|%.*s|%-7s|", 4, @i, -4, @i, 2, __get_str(d), __get_str(d)"#, "  -5|-5  |he|hello  |"),
        (r#""a\t\"b\"" " %s", "c" "d""#, "a\t\"b\" cd"),
    ]);
}

#[test]
fn expressions_follow_c() {
    check(&[
        (r#""%d %d %d %d", 1 + 2 * 3, 10 - 2 - 3, 1 << 2 + 1, 6 & 3 ^ 1 | 8"#, "7 5 8 11"),
        (r#""%d %d %d %d %d", @h, @i < 0, @u > -1, @i / 2, @l >> 1"#, "-3 1 0 -2 -1"),
        (
            r#""%lld %lld %lld %lld %d", (u8)@l, (s8)@b, (unsigned int)@i, (gfp_mask)@b, (bool)@b"#,
            "254 -56 4294967291 200 1",
        ),
        (r#""%d %d %d %d", !@z, ~@z & 3, -@i, @b / @z"#, "1 3 5 0"),
        (r#""%s %d", @z ? "a" : @b ? "b" : "c", @z || (@b && @i)"#, "b 1"),
        (r#""%d %d %d %d", @a[1], ((u8 *)@a)[4], @a[9], *__get_str(d)"#, "300 44 0 104"),
        (r#""%d %d %d %d", sizeof(@a), sizeof(long), (REC)->b, @ent.pid"#, "8 8 200 77"),
        (r#""%d", ({ int x = (@b); int y = (128); ((x) < (y) ? (x) : (y)); })"#, "128"),
        (r#""%x %d", __builtin_constant_p(@b) ? 0 : __fswab16(@b), __builtin_expect(!!(@b), 0)"#, "c800 1"),
        (r#""%p", (((struct page *)vmemmap_base) + (@b))"#, "0xc8"),
    ]);
}

#[test]
fn helpers_name_values() {
    check(&[
        (r#""%s", __print_flags(@b & (8 | 64 | 128), "|", {0, "N"}, {8, "A"}, {64, "B"}, {UNKNOWN, "U"})"#, "A|B|0x80"),
        (r#""[%s]", __print_flags(@z, "|", {UNKNOWN, "U"}, {1, "A"})"#, "[]"),
        (
            r#""%s %s", __print_symbolic(@i, {-5, "EIO"}, { }), __print_symbolic(@b, {1, "A"}, {0, ((void *)0)})"#,
            "EIO 0xc8",
        ),
        (
            r#""%s %s", __print_symbolic(@u, {-16ULL, "WIDE"}), __print_symbolic(@z, {HI_SOFTIRQ, "HI"})"#,
            "0xfffffff0 HI",
        ),
        (r#""%s|%s", __print_hex(@mac, 3), __print_hex_str(@mac, 99)"#, "0a 00 02|0a0002aa0506"),
        (r#""%s %s", __print_array(@a, 2, sizeof(u32)), __print_dynamic_array(r, 1)"#, "{0x3d,0x12c} {0x6c,0x6f,0x0}"),
        (r#""%s %d %s %s", __get_rel_str(r), __get_dynamic_array_len(d), @ks, @fn"#, "lo 6 constant ff10"),
        (r#""%s %s %*pbl", __get_bitmask(a), __get_cpumask(a), 4, @a"#, "0000012c,0000003d 0,2-5,34-35,37,40 0,2-3"),
    ]);
}

#[test]
fn pointers_take_the_kernels_forms() {
    check(&[
        (r#""%p %px %pS %ps %pS %pe", @z, @fn, @fn, @fn, @ks, @l"#, "(nil) 0xff10 f+0x10 f 0xabcd -ENOENT"),
        (
            r#""%pI4 %pi4 %pI4 %pM %pmR", @mac, @mac, &@u, @mac, @mac"#,
            "10.0.2.170 010.000.002.170 240.255.255.255 0a:00:02:aa:05:06 0605aa02000a",
        ),
        (r#""%pI6 %pI6c", @id, @id"#, "2001:0000:0000:0000:0000:0000:00ab:0001 2001::ab:1"),
        (r#""%pISpc %pISpc %pISc", @v4, @v6, @v6"#, "127.0.0.1:258 [::1]:80 ::1"),
        (r#""%pU %pUL", @id, @id"#, "20010000-0000-0000-0000-000000ab0001 00000120-0000-0000-0000-000000AB0001"),
        (r#""%*phC %2phN %pa", 3, @mac, @mac, &@ul"#, "0a:00:02 0a00 0x0000001234567890"),
    ]);
}

#[test]
fn a_long_has_the_size_of_the_recorded_kernels() {
    assert_eq!(Event { long_size: 4, ..Event::new() }.print(r#""%lx %d", @i, sizeof(void *)"#), "fffffffb 4");
}

#[test]
fn names_cannot_drive_the_terminal() {
    check(&[(r#""%s", @comm"#, r"a\x1b[2J\x0a"), ("\"\x1b[2J%c\", 7", r"\x1b[2J\x07")]);
}

#[test]
fn what_cannot_be_evaluated_prints_as_fields() {
    let text = Event::new().print(r#""%u", jiffies_to_msecs(@u)"#);
    let start = "[FAILED TO PARSE] i=-5 u=4294967280 l=-2 ul=0x1234567890 h=-3 b=200 z=0 fn=0xff10 ks=0xabcd \
                 comm=ARRAY[61, 1b, 5b, 32, 4a, 0a, 00, 78] mac=";
    assert!(text.starts_with(start) && text.ends_with(" d=hello r=lo"), "{text}");
    for (source, reason) in [
        (r#""%lu", jiffies - @ul"#, "'jiffies'"),
        (r#""%d", @missing"#, "no field 'missing'"),
        (r#""%d %d", @i"#, "',' is missing"),
        (r#""%pM", @fn"#, "outside the payload"),
    ] {
        assert!(Event::new().fallback_reason(source).contains(reason), "{source}");
    }
}

#[test]
fn a_short_payload_shows_only_what_it_holds() {
    let mut event = Event::new();
    event.payload.truncate(10);
    assert_eq!(event.print(r#""%d %u", @i, @u"#), "[TRUNCATED] i=-5");
}

#[test]
fn limits_bound_nesting_size_and_output() {
    let nested = |open: &str, depth: usize| format!(r#""%d", {}@b{}"#, open.repeat(depth), ")".repeat(depth));
    let event = Event::new();
    assert_eq!(event.print(&nested("(", 90)), "200");
    let doubling: String = (1..60).map(|n| format!("int v{n} = v{0} + v{0};", n - 1)).collect();
    for (source, reason) in [
        (nested("(", 10_000), "levels deep"),
        (nested("1||1&&1|1^1&1==1<1<<1+1*(", 1000), "levels deep"),
        (nested("__fswab16(", 1000), "levels deep"),
        (format!(r#""%d", {}1"#, "!".repeat(10_000)), "levels deep"),
        (format!(r#""%d", @b{}"#, "+1".repeat(10_000)), "levels deep"),
        (format!(r#""%d", ({{ int v0 = @b; {doubling} v59; }})"#), "tokens"),
        (format!(r#""{}""#, "x".repeat(300_000)), "longer than"),
    ] {
        assert!(event.fallback_reason(&source).contains(reason), "{}", &source[..60]);
    }
    let wide = event.print(&format!(r#""{}"{}"#, "%999999999d".repeat(5000), ",1".repeat(5000)));
    assert!(wide.len() < 2 << 20 && wide.ends_with("..."));
}
