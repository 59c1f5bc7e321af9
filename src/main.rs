#![no_main]

rperf::entry_point!(rperf::cli::main);
