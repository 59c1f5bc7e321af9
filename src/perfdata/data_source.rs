//! What a memory sample says about its access: the kernel's `perf_mem_data_src`, in perf's words.

/// A sample's `data_source` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataSource(pub u64);

const UNKNOWN: &str = "N/A";

impl DataSource {
    fn field(self, first_bit: u32, width: u32) -> u64 {
        self.0 >> first_bit & ((1 << width) - 1)
    }

    /// Such as `LOAD`.
    pub fn operation(self) -> &'static str {
        set_names(self.field(0, 5), &[UNKNOWN, "LOAD", "STORE", "PFETCH", "EXEC"]).next().unwrap_or("No")
    }

    /// Where the data came from, such as `L2 hit`.
    pub fn level(self) -> String {
        let outcome = set_names(self.field(6, 2), &["hit", "miss"]).next().unwrap_or_default();
        match self.numbered_level().or_else(|| self.flagged_levels()) {
            Some(level) => format!("{level} {outcome}"),
            None => UNKNOWN.to_owned(),
        }
    }

    fn numbered_level(self) -> Option<String> {
        let name = match self.field(33, 4) {
            1 => "L1",
            2 => "L2",
            3 => "L3",
            4 => "L4",
            5 => "L2 MHB",
            6 => "Memory-side Cache",
            7 => "Unknown level 7",
            8 => "Uncached",
            9 => "CXL",
            10 => "I/O",
            11 => "Any cache",
            12 => "LFB/MAB",
            13 => "RAM",
            14 => "PMEM",
            _ => return None,
        };
        let remote = if self.field(37, 1) == 0 { "" } else { "Remote " };
        let distance = match self.field(43, 3) {
            1 => "core, same node ",
            2 => "node, same socket ",
            3 => "socket, same board ",
            4 => "board ",
            _ => "",
        };
        Some(format!("{remote}{distance}{name}"))
    }

    /// The older encoding, with a bit per level.
    fn flagged_levels(self) -> Option<String> {
        const LEVELS: [&str; 11] = [
            "L1",
            "LFB/MAB",
            "L2",
            "L3",
            "Local RAM",
            "Remote RAM (1 hop)",
            "Remote RAM (2 hops)",
            "Remote Cache (1 hop)",
            "Remote Cache (2 hops)",
            "I/O",
            "Uncached",
        ];
        alternatives(self.field(8, 11), &LEVELS)
    }

    pub fn snoop(self) -> String {
        let bits = self.field(19, 5) | self.field(38, 2) << 5;
        alternatives(bits, &[UNKNOWN, "None", "Hit", "Miss", "HitM", "Fwd", "Peer"]).unwrap_or_else(|| UNKNOWN.into())
    }

    /// Such as `L1 or L2 hit`.
    pub fn tlb(self) -> String {
        let bits = self.field(26, 1) | self.field(29, 4) << 1;
        let mut text = alternatives(bits, &[UNKNOWN, "L1", "L2", "Walker", "Fault"]).unwrap_or_else(|| UNKNOWN.into());
        text.extend(set_names(self.field(27, 2), &[" hit", " miss"]));
        text
    }

    pub fn locked(self) -> &'static str {
        set_names(self.field(24, 2), &[UNKNOWN, "Yes"]).next().unwrap_or("No")
    }

    /// What held a load back. It starts with a space, as perf's does.
    pub fn blocked(self) -> &'static str {
        match self.field(40, 3) {
            2 => " Data",
            4 => " Addr",
            6 => " Data Addr",
            _ => " N/A",
        }
    }
}

fn set_names(bits: u64, names: &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    names.iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 != 0).map(|(_, name)| *name)
}

fn alternatives(bits: u64, names: &'static [&'static str]) -> Option<String> {
    (bits != 0).then(|| set_names(bits, names).collect::<Vec<_>>().join(" or "))
}

/// A page size or another amount of memory, such as `4K`. Zero means unknown.
pub fn size_name(mut size: u64) -> String {
    if size == 0 {
        return UNKNOWN.to_owned();
    }
    let mut units = &["B", "K", "M", "G"][..];
    while size >= 1024 && units.len() > 1 {
        (size, units) = (size / 1024, &units[1..]);
    }
    format!("{size}{}", units[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_encodings_of_the_level_are_named() {
        for (source, level) in [
            (0x1026_0000_0040, "Remote node, same socket L3 hit"),
            (0x1e_0000_0540, "L1 or L2 hit"),
            (0x4_0000_0480, "L2 miss"),
            (0x1e_0508_0021, "N/A"),
        ] {
            assert_eq!(DataSource(source).level(), level);
        }
    }

    #[test]
    fn the_other_parts_are_named() {
        let load = DataSource(0x118_6810_0242);
        assert_eq!((load.operation(), load.locked(), load.blocked()), ("LOAD", "No", " N/A"));
        assert_eq!((load.snoop().as_str(), load.tlb().as_str()), ("None", "L1 or L2 hit"));
    }

    #[test]
    fn sizes_take_the_largest_unit() {
        assert_eq!([0, 4096, 2 << 20, 1 << 30, 1 << 41].map(size_name), ["N/A", "4K", "2M", "1G", "2048G"]);
    }
}
