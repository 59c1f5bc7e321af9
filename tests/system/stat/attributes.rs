//! The attributes that a specification gives are those that the reference perf opens.

use super::made_up::MadeUp;
use crate::support::{REFERENCE_PERF, RPERF, assert_same_text};

fn compare(machine: &MadeUp, specifications: &[&str]) {
    for specification in specifications {
        let opened = |program: &str| {
            let mut lines = machine.opened(program, &format!("stat -e {specification} true"));
            lines.sort();
            lines.join("\n") + "\n"
        };
        let expected = opened(&REFERENCE_PERF);
        assert!(expected.contains("type="), "{specification}");
        assert_same_text(specification, &expected, &opened(RPERF));
    }
}

#[test]
fn an_intel_server() {
    let machine = MadeUp::new("intel").with_tables("perf/x86", "GenuineIntel-6-8F-4");
    let specifications = [
        "cycles,cpu-cycles,instructions,branches,ref-cycles,idle-cycles-backend,cs,faults,dummy,CYCLES",
        "L1-dcache-load-misses,l1d-read-miss,LLC,dTLB-stores,branch-load-misses,node-prefetches,Data-TLB-write-refs",
        "cycles:u,cycles:k,cycles:h,cycles:uk,cycles:ppI,cycles:G,cycles:H,cycles:GH,cycles:De,cycles:P,cs:S,{cs,faults}:W",
        "r1a8,r1a8:u,cpu/r1a8/,cpu/r0x1a8,cmask=2/,cpu/config=1,config1=10,config2=0x3,name=x/k,cpu//",
        "cpu/event=0xa8,umask=1,inv,edge,cmask=0xff/,cpu/cycles/,cpu/mem-loads,ldlat=31/P,mem-stores:pp,cycles/period=100/",
        "{cycles:u,instructions}:kp,named{cs,faults}:D,{cycles,msr/tsc/}",
        "mem:0x1000,mem:0x1000/2:w,mem:0x1000:x:u,mem:0x1000/8:rw/name=b/",
        "sched:sched_wak*,sched:sched_switch:k,software/config=3/",
        "imc/event=1/,uncore_imc_1/cas_count_read/,cas_count_read,uncore_imc_[01]/event=2/,power/energy-pkg/,dclk",
        "{imc/event=1/,imc/event=2/},{cycles,power/energy-pkg/}",
        "topdown-retiring,cycles,topdown-be-bound",
        "{topdown-retiring,slots}",
        "cs/cpu=1-2/ -a",
        "mem_load_retired.l3_miss,inst_retired.any,cpu_clk_unhalted.thread,cpu_clk_unhalted.ref_tsc,unc_m_cas_count.rd",
        "ocr.demand_data_rd.any_response,MEM_TRANS_RETIRED.LOAD_LATENCY_GT_4:u,cpu/l1d_pend_miss.fb_full_periods/",
        "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=31/}:P,cpu/mem-stores/P",
    ];
    compare(&machine, &specifications);
}

#[test]
fn an_intel_hybrid() {
    let specifications = [
        "cycles:u,instructions,r10,LLC-loads,mem-loads,cs",
        "cpu_atom/cycles/,cpu_core/r1a/,cpu_atom/L1-icache-loads/,cpu_core/event=0x3c/k",
        "{cycles,instructions},{cycles,cs},{cs,cycles}",
        "cycles,cpu_atom/branches/ -a",
        "{cycles,cs} -a",
        "br_inst_retired.cond",
    ];
    compare(&MadeUp::new("hybrid").with_tables("intel", "GenuineIntel-6-97-2"), &specifications);
}

#[test]
fn amd_and_arm() {
    let amd = [
        "cpu/event=0x28f,umask=3/,r20000038f,ibs_op//,ibs_op/cnt_ctl=1,ldlat=128/p,cycles:p",
        "amd_l3/event=4,umask=1/",
    ];
    compare(&MadeUp::new("amd"), &amd);
    let arm = [
        "cycles,instructions,inst_retired,r11,armv8_pmuv3_0/event=0x11,long/,armv8_pmuv3_0/cycles/,armv8_pmuv3/inst_retired/",
        "arm_cmn/watchpoint_up,wp_val=3/,hnf_cache_miss",
    ];
    compare(&MadeUp::new("arm"), &arm);
}
