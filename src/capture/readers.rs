//! Which thread reads which rings, and where it runs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::sys::sysfs;
use crate::text::parse_cpu_list;

/// How CPUs are shared out among readers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// As many readers as the traffic needs, running anywhere.
    #[default]
    ByTraffic,
    /// One reader for each of these, running there.
    Cpu,
    Core,
    Package,
    Node,
    /// The CPUs that each reader serves, and those that it runs on.
    Masks(Vec<(Vec<u32>, Vec<u32>)>),
}

impl Grouping {
    /// Takes a level of the topology, or masks such as `0-3/0:4-7/4`.
    pub fn parse(text: &str) -> Result<Self> {
        let masks = |pair: &str| {
            let expected = || format!("'{pair}' is not cpu, core, package, numa or a pair of masks such as 0-3/0");
            let (served, affinity) = pair.split_once('/').with_context(expected)?;
            Ok((parse_cpu_list(served)?, parse_cpu_list(affinity)?))
        };
        Ok(match text.trim().to_ascii_lowercase().as_str() {
            "" | "cpu" => Self::Cpu,
            "core" => Self::Core,
            "package" => Self::Package,
            "numa" | "node" => Self::Node,
            pairs => Self::Masks(pairs.split(':').map(masks).collect::<Result<_>>()?),
        })
    }

    /// A key that CPUs with the same reader share.
    fn key(&self, cpu: u32) -> Result<[u32; 3]> {
        Ok(match self {
            Self::ByTraffic | Self::Cpu => [cpu, 0, 0],
            Self::Core => sysfs::core_of(cpu),
            Self::Package => [sysfs::core_of(cpu)[0], 0, 0],
            Self::Node => [sysfs::node_of(cpu), 0, 0],
            Self::Masks(masks) => {
                let reader = masks.iter().position(|(served, _)| served.contains(&cpu));
                [reader.with_context(|| format!("no mask of --threads has CPU {cpu}"))? as u32, 0, 0]
            }
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Readers {
    pub grouping: Grouping,
    pub realtime_priority: Option<u32>,
}

pub(super) struct Assignment<R> {
    pub rings: Vec<R>,
    pub affinity: Option<Vec<u32>>,
}

impl Readers {
    pub(super) fn assign<R>(
        &self,
        rings: Vec<R>,
        cpu_of: impl Fn(&R) -> Option<u32>,
        needed: usize,
    ) -> Result<Vec<Assignment<R>>> {
        let mut readers: BTreeMap<[u32; 3], Assignment<R>> = BTreeMap::new();
        let rings_each = rings.len().div_ceil(needed.max(1));
        for (index, ring) in rings.into_iter().enumerate() {
            let cpu = cpu_of(&ring).filter(|_| self.grouping != Grouping::ByTraffic);
            ensure!(cpu.is_some() || self.grouping == Grouping::ByTraffic, "--per-thread rings belong to no CPU");
            let key = cpu.map_or(Ok([(index / rings_each) as u32, 0, 0]), |cpu| self.grouping.key(cpu))?;
            let reader = readers.entry(key).or_insert(Assignment { rings: Vec::new(), affinity: None });
            reader.rings.push(ring);
            match (&self.grouping, cpu) {
                (Grouping::Masks(masks), _) => reader.affinity = Some(masks[key[0] as usize].1.clone()),
                (_, Some(cpu)) => reader.affinity.get_or_insert_default().push(cpu),
                _ => {}
            }
        }
        Ok(readers.into_values().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assigned(grouping: Grouping) -> Vec<(Vec<u32>, Option<Vec<u32>>)> {
        let readers = Readers { grouping, realtime_priority: None }.assign(vec![0, 1, 2], |&cpu| Some(cpu), 2).unwrap();
        readers.into_iter().map(|reader| (reader.rings, reader.affinity)).collect()
    }

    #[test]
    fn neighbouring_cpus_share_a_reader_unless_masks_say_otherwise() {
        assert_eq!(assigned(Grouping::ByTraffic), [(vec![0, 1], None), (vec![2], None)]);
        let masks = Grouping::parse("0,2/1:1/0").unwrap();
        assert_eq!(assigned(masks), [(vec![0, 2], Some(vec![1])), (vec![1], Some(vec![0]))]);
    }
}
