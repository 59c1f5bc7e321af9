//! The latency histogram and the profile, from known durations.

use rperf::ftrace::{Buckets, Histogram, Profile, Reader, SortKey};

pub fn read_all(reader: &mut dyn Reader, lines: &str) -> String {
    let mut out = Vec::new();
    reader.read(lines, &mut out).unwrap();
    reader.finish(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

const TRACE: &str = " 0)     cat-90     |               |  outer() {
 0)     cat-90     |   0.400 us    |    inner [mod]();
 0)     cat-90     |   1.500 us    |    inner [mod](); /* = 0x0 */
 ------------------------------------------
 0)     cat-90     =>     sh-1
 0)     cat-90     | + 20.000 us   |    inner [mod]();
 0)     cat-90     | # 2048.100 us |  } /* outer */
";

#[test]
fn each_duration_lands_in_the_bucket_that_holds_it() {
    let mut histogram = Histogram::new(Buckets { hide_empty: true, ..Buckets::default() }).unwrap();
    let expected = "\
#   DURATION     |      COUNT | GRAPH                                          |
     0 -    1 us |          1 | ###########                                    |
     1 -    2 us |          1 | ###########                                    |
    16 -   32 us |          1 | ###########                                    |
     2 -    4 ms |          1 | ###########                                    |

# statistics  (in usec)
  total time:                 2070
    avg time:                  518
    max time:                 2048
    min time:                    0
       count:                    4
";
    assert_eq!(read_all(&mut histogram, TRACE), expected);
}

#[test]
fn linear_buckets_span_the_given_range() {
    let buckets = Buckets {
        in_nanoseconds: true,
        width: Some(600),
        first_end: Some(400),
        last_start: Some(1700),
        hide_empty: false,
    };
    let text = read_all(&mut Histogram::new(buckets).unwrap(), TRACE);
    let rows: Vec<&str> = text.lines().skip(1).take(4).map(|line| &line[..29]).collect();
    let expected = [
        "     0 -  400 ns |          0",
        "   400 - 1000 ns |          1",
        "  1.00 - 1.60 us |          1",
        "  1.60 - ...  us |          2",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn the_profile_sums_and_sorts() {
    let inner = "      21.900      7.300     20.000          3   inner [mod]\n";
    let outer = "    2048.100   2048.100   2048.100          1   outer\n";
    for (key, rows) in [
        (SortKey::Total, [outer, inner]),
        (SortKey::Average, [outer, inner]),
        (SortKey::Longest, [outer, inner]),
        (SortKey::Count, [inner, outer]),
        (SortKey::Name, [inner, outer]),
    ] {
        let text = read_all(&mut Profile::new(key), TRACE);
        assert_eq!(text.split_once('\n').unwrap().1, rows.concat(), "{key:?}");
    }
}
