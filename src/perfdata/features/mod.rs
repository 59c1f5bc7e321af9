//! Header features: what a recording says about the machine and the run.

#[derive(Clone, Debug, Default)]
pub struct Features {}
