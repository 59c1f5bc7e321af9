//! Sizes and CPU lists, as users and sysfs write them.

use anyhow::{Context, Result, ensure};

/// Far above the kernel's own limit of 8,192.
const MAX_CPU: u32 = 65_535;

/// Parses `0,2-3` into sorted, distinct numbers. An empty list is valid: sysfs has them.
pub fn parse_cpu_list(list: &str) -> Result<Vec<u32>> {
    let mut listed = Vec::new();
    for part in list.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let number = |text: &str| {
            text.trim().parse::<u32>().ok().with_context(|| format!("'{part}' is not a CPU or a range such as 0-3"))
        };
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (number(first)?, number(last)?);
        ensure!(first <= last, "the CPU range '{part}' runs backwards");
        ensure!(last <= MAX_CPU, "CPU {last} is above the limit of {MAX_CPU}");
        listed.resize(listed.len().max(last as usize + 1), false);
        listed[first as usize..=last as usize].fill(true);
    }
    Ok((0..).zip(listed).filter_map(|(cpu, listed)| listed.then_some(cpu)).collect())
}

/// Writes sorted numbers as `0,2-3`.
pub fn format_cpu_list(cpus: &[u32]) -> String {
    let ranges = cpus.chunk_by(|low, high| low.checked_add(1) == Some(*high)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(",")
}

/// Parses `512`, `64K`, `16M` or `1G` into bytes. The unit may be in either case and end in `B`.
pub fn parse_size(size: &str) -> Result<u64> {
    let upper = size.trim().to_ascii_uppercase();
    let (digits, unit) = upper.split_at(upper.find(|c: char| !c.is_ascii_digit()).unwrap_or(upper.len()));
    let shift = match unit.trim() {
        "" | "B" => Some(0),
        "K" | "KB" | "KIB" => Some(10),
        "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        _ => None,
    };
    shift
        .zip(digits.parse::<u64>().ok())
        .and_then(|(shift, count)| count.checked_mul(1 << shift))
        .with_context(|| format!("'{size}' is not a size such as 64K, 16M or 1G"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists_round_trip() {
        let cpus = parse_cpu_list("5, 0-2,1\n").unwrap();
        assert_eq!(cpus, [0, 1, 2, 5]);
        assert_eq!(format_cpu_list(&cpus), "0-2,5");
        for bad in ["3-1", "x", "0-4000000000"] {
            assert!(parse_cpu_list(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn sizes_take_units() {
        assert_eq!(parse_size("16m").unwrap(), 16 << 20);
        assert_eq!(parse_size("12").unwrap(), 12);
        assert!(parse_size("1T").is_err() && parse_size("99999999999999G").is_err());
    }
}
