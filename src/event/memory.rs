//! The events that sample memory accesses on this machine.

use super::pmu::{self, Pmu};

/// Loads that take fewer cycles are not sampled on Intel, unless the user says otherwise.
const USUAL_LATENCY: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    /// The PMU cannot tell them apart until it has taken the sample.
    Both,
}

/// A way to sample, and the event on each PMU that offers it.
#[derive(Clone, Debug)]
pub struct Sampler {
    /// Its name for `mem record -e`.
    pub tag: &'static str,
    pub access: Access,
    pub specifications: Vec<String>,
}

/// `one_level` says that only the kernel or only user space is wanted.
pub fn samplers(latency: Option<u32>, one_level: bool) -> Vec<Sampler> {
    let on_cores = |event: &str, write: &dyn Fn(&Pmu, &str) -> String| {
        pmu::cores().filter(|pmu| pmu.has_event(event)).map(|pmu| write(pmu, &pmu.name)).collect()
    };
    let loads = on_cores("mem-loads", &|pmu, name| {
        let threshold = pmu.format("ldlat").map(|_| format!(",ldlat={}", latency.unwrap_or(USUAL_LATENCY)));
        let loads = format!("{name}/mem-loads{}/", threshold.unwrap_or_default());
        // Some cores give a data source only while this auxiliary event leads the group.
        if pmu.has_event("mem-loads-aux") {
            format!("{{{name}/mem-loads-aux/,{loads}}}:P")
        } else {
            format!("{loads}P")
        }
    });
    let stores = on_cores("mem-stores", &|_, name| format!("{name}/mem-stores/P"));
    let operations = pmu::named("ibs_op").map(|pmu| {
        let threshold =
            (pmu.read("caps/ldlat").as_deref() == Some("1")).then(|| format!("ldlat={}", latency.unwrap_or(0)));
        // The hardware samples every level, so the kernel has to drop the unwanted ones.
        let filter = pmu.format("swfilt").filter(|_| one_level).map(|_| "swfilt=1".to_owned());
        format!("ibs_op/{}/", threshold.into_iter().chain(filter).collect::<Vec<_>>().join(","))
    });
    let all = [
        Sampler { tag: "ldlat-loads", access: Access::Load, specifications: loads },
        Sampler { tag: "ldlat-stores", access: Access::Store, specifications: stores },
        Sampler { tag: "mem-ldst", access: Access::Both, specifications: operations.into_iter().collect() },
    ];
    all.into_iter().filter(|sampler| !sampler.specifications.is_empty()).collect()
}
