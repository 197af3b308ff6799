pub(crate) mod compare;
pub(crate) mod report;
pub(crate) mod serve;
pub(crate) mod show;
