//! Who makes the calls, and the checks that the runner makes around them.

mod aim;
mod break_outs;
mod from_map;
mod health;
mod live;
mod lookup;
mod player;
mod recorder;
mod routes;
mod scripted;
mod setting;
mod steps;
mod variables;

pub(crate) use self::live::live;
pub(crate) use self::recorder::Recorder;
pub(crate) use self::routes::can_follow;
pub(crate) use self::scripted::scripted;
pub(crate) use self::setting::Setting;
